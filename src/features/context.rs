//! What a feature may read and do. It reaches the rest of pi-suite through this alone.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use crate::config::prefs::Prefs;
use crate::engine::queue::{Job, JobError, JobResult, Owner, Queue};
use crate::features::{Ask, Panel, Refusal, Show, Unavailable};
use crate::pi::owner::OtherOwner;
use crate::pi::protocol::{Level, ModelChoice, ProcessMark, Question, Reply, SessionInfo, Ticket, ToBridge};
use crate::pi::provider::Pricing;
use crate::pi::session::Session;
use crate::text;

/// The state that the engine keeps for all features.
#[derive(Default)]
pub struct Shared {
    pub now: Timestamp,
    /// pi has a terminal of ours, so there are panels, and notices go into its transcript.
    pub interactive: bool,
    pub link: Link,
    /// The id of the conversation that pi has open, or had when it ended.
    pub conversation: String,
    pub ownership: Ownership,
    pub session: Session,
    pub model: ModelChoice,
    pub pricing: Pricing,
    pub queue: Queue,
    /// The question that the user has yet to answer, and whose it is.
    pub question: Option<(Owner, Ask)>,
    /// What features have asked for, which the engine has yet to carry out.
    pub orders: Vec<Order>,
    /// A command was refused, or something failed.
    pub troubled: bool,
    last_ticket: u64,
}

#[derive(Default)]
pub enum Link {
    /// pi has not opened a conversation yet.
    #[default]
    Awaited,
    Open(SessionInfo),
    Lost(SessionInfo),
}

/// Only a conversation's one owner may run or rewind it.
#[derive(Default)]
pub enum Ownership {
    #[default]
    Ours,
    /// With whether that owner has stored anything since our pi read the conversation.
    Others { owner: OtherOwner, has_written: bool },
    /// The other owner has gone, but our pi does not know what it did.
    Outdated,
}

pub enum Order {
    Bridge(ToBridge),
    Show(Show),
    /// Run a program in the project, with no shell and no input, once the checkpoint before it is safe.
    Spawn {
        owner: Owner,
        ticket: Ticket,
        line: Arc<str>,
        argv: Vec<String>,
    },
    /// End that program and all that it started.
    Kill(Ticket),
    /// Kill the processes that the tool calls with these marks have started.
    KillMarked(Vec<ProcessMark>),
    /// Read a settings file in pi's folder, or set these fields in it.
    Prefs {
        owner: Owner,
        file: PathBuf,
        changes: Option<Prefs>,
    },
}

impl Shared {
    pub fn new(interactive: bool) -> Self {
        Self { interactive, ..Self::default() }
    }

    pub fn context(&mut self) -> Context<'_> {
        Context(self)
    }

    pub fn info(&self) -> Option<&SessionInfo> {
        match &self.link {
            Link::Awaited => None,
            Link::Open(info) | Link::Lost(info) => Some(info),
        }
    }

    pub fn is_linked(&self) -> bool {
        matches!(self.link, Link::Open(_))
    }

    pub fn require_ownership(&self) -> Result<(), Unavailable> {
        match &self.ownership {
            Ownership::Ours => Ok(()),
            Ownership::Others { owner, .. } => {
                Err(Unavailable::OwnedByAnother { command: owner.command.clone(), pid: owner.pid })
            }
            Ownership::Outdated => Err(Unavailable::Outdated),
        }
    }
}

pub struct Context<'a>(&'a mut Shared);

impl Context<'_> {
    /// The time of the event that is being handled.
    pub fn now(&self) -> Timestamp {
        self.0.now
    }

    pub fn session(&self) -> &Session {
        &self.0.session
    }

    pub fn conversation(&self) -> &str {
        &self.0.conversation
    }

    pub fn info(&self) -> Option<&SessionInfo> {
        self.0.info()
    }

    /// What pi was set to when it was last idle for a claim.
    pub fn model(&self) -> &ModelChoice {
        &self.0.model
    }

    pub fn pricing(&self) -> &Pricing {
        &self.0.pricing
    }

    pub fn is_interactive(&self) -> bool {
        self.0.interactive
    }

    /// Whether the bridge is connected, so that entries can be stored.
    pub fn is_linked(&self) -> bool {
        self.0.is_linked()
    }

    pub fn require_pi(&self) -> Result<(), Unavailable> {
        if self.is_linked() { Ok(()) } else { Err(Unavailable::Pi) }
    }

    pub fn require_panels(&self) -> Result<(), Unavailable> {
        if self.is_interactive() { Ok(()) } else { Err(Unavailable::Panels) }
    }

    pub fn require_ownership(&self) -> Result<(), Unavailable> {
        self.0.require_ownership()
    }

    /// A number that pairs a request with its result.
    pub fn ticket(&mut self) -> Ticket {
        self.0.last_ticket += 1;
        Ticket(self.0.last_ticket)
    }

    /// The result comes to [`super::Feature::on_job`].
    pub fn queue(&mut self, owner: Owner, job: Job) -> Ticket {
        let ticket = self.ticket();
        self.0.queue.push(owner, ticket, job);
        ticket
    }

    pub fn cancel(&mut self, job: Ticket) {
        self.0.queue.cancel(job);
    }

    pub fn release(&mut self, owner: Owner) {
        self.0.queue.release(owner);
    }

    pub fn queue_holder(&self) -> Option<Owner> {
        self.0.queue.holder()
    }

    /// What the program does comes to [`super::Feature::on_program`].
    pub fn spawn(&mut self, owner: Owner, line: Arc<str>, argv: Vec<String>) -> Ticket {
        let ticket = self.ticket();
        self.0.orders.push(Order::Spawn { owner, ticket, line, argv });
        ticket
    }

    pub fn kill(&mut self, program: Ticket) {
        self.0.orders.push(Order::Kill(program));
    }

    pub fn kill_marked(&mut self, marks: Vec<ProcessMark>) {
        self.0.orders.push(Order::KillMarked(marks));
    }

    /// `file` is a path in pi's folder. Its fields come to [`super::Feature::on_prefs`], and later commands wait for that.
    pub fn read_prefs(&mut self, owner: Owner, file: impl Into<PathBuf>) {
        self.0.orders.push(Order::Prefs { owner, file: file.into(), changes: None });
    }

    /// Later commands wait until the file is written.
    pub fn write_prefs(&mut self, owner: Owner, file: impl Into<PathBuf>, changes: Prefs) {
        self.0.orders.push(Order::Prefs { owner, file: file.into(), changes: Some(changes) });
    }

    /// This is for what pi does at once and does not answer, such as an abort. Anything else is a job for the queue.
    pub fn tell_bridge(&mut self, message: ToBridge) {
        self.0.orders.push(Order::Bridge(message));
    }

    pub fn reply(&mut self, id: Question, value: Reply) {
        self.tell_bridge(ToBridge::Reply { id, value });
    }

    /// Appends a custom entry to pi's session.
    pub fn store(&mut self, name: &'static str, data: &impl Serialize) {
        if let Ok(data) = serde_json::to_value(data) {
            self.tell_bridge(ToBridge::Append { name, data });
        }
    }

    pub fn show(&mut self, show: Show) {
        self.0.orders.push(Order::Show(show));
    }

    /// Tells the user, in pi's transcript if there is one.
    pub fn notify(&mut self, level: Level, text: &str) {
        self.0.troubled |= level == Level::Error;
        let text = text::inert(text);
        if self.is_interactive() && self.is_linked() {
            self.tell_bridge(ToBridge::Notify { level, text });
        } else {
            self.show(Show::Notice(level, text));
        }
    }

    /// Tells the user of a refusal that did not come from a slash command.
    pub fn report(&mut self, result: Result<(), Refusal>) {
        if let Err(refusal) = result {
            self.notify(Level::Error, &refusal.message(None));
        }
    }

    /// Tells the user if a message did not go out. `label` names it, as in "Message 3".
    pub fn report_sending(&mut self, label: &str, result: JobResult) {
        match result {
            Ok(()) => {}
            Err(JobError::Lost(loss)) => {
                self.notify(Level::Warning, &format!("{label} may not have been sent: {loss}."));
            }
            Err(why) => self.notify(Level::Error, &format!("{label} could not be sent: {why}")),
        }
    }

    pub fn open(&mut self, panel: Panel) -> Result<(), Refusal> {
        self.require_panels()?;
        self.show(Show::Open(panel));
        Ok(())
    }

    /// The question that the user has yet to answer, whoever asked it.
    pub fn question(&self) -> Option<&Ask> {
        self.0.question.as_ref().map(|(_, ask)| ask)
    }

    /// Asks a question that the agent caused, unless another is open.
    pub fn offer_question(&mut self, owner: Owner, ask: Ask) {
        if self.0.question.is_none() {
            self.0.question = Some((owner, ask));
            self.show(Show::Offer(Panel::Question));
        }
    }

    pub fn withdraw_question(&mut self, owner: Owner) {
        self.0.question.take_if(|(asker, _)| *asker == owner);
    }

    /// The answer comes to [`super::Feature::on_answer`]. `hint` says what to do where there is nobody to ask.
    pub fn ask(&mut self, owner: Owner, ask: Ask, hint: &'static str) -> Result<(), Refusal> {
        if !self.is_interactive() {
            return Err(Unavailable::NobodyToAsk { question: ask.text, hint }.into());
        }
        self.0.question = Some((owner, ask));
        self.open(Panel::Question)
    }
}
