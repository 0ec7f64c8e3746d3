//! What a feature may read and do. It reaches the rest of pi-suite through this alone.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::shared::{OpenQuestion, OpenRequest, Order, Shared, Underway};
use super::work::{Finished, Holds, Lane, Work};
use super::{Ask, Features, Panel, Problem, RunControl, Show, Unavailable, io};
use crate::config::file::FileError;
use crate::config::prefs::Prefs;
use crate::engine::queue::{Job, JobError, JobResult, Owner};
use crate::os::worker::Crash;
use crate::pi::catalog::Catalog;
use crate::pi::protocol::{Level, ModelChoice, ProcessMark, Question, Reply, SessionInfo, Ticket, ToBridge};
use crate::pi::session::Session;
use crate::text;

const PREFS: Owner = Owner("the settings");

pub struct Context<'a>(pub(super) &'a mut Shared);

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

    /// What pi is set to.
    pub fn model(&self) -> &ModelChoice {
        &self.0.model
    }

    pub fn catalog(&self) -> &Catalog {
        &self.0.catalog
    }

    pub fn pi_options(&self) -> &[String] {
        &self.0.pi_options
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
        self.order(Order::Spawn { owner, ticket, line, argv });
        ticket
    }

    pub fn kill(&mut self, program: Ticket) {
        self.order(Order::Kill(program));
    }

    pub fn kill_marked(&mut self, marks: Vec<ProcessMark>) {
        self.order(Order::KillMarked(marks));
    }

    /// Has `work` done outside. Its result goes to `then`, and to nothing else.
    pub fn request<T: 'static, E: From<Crash> + 'static>(
        &mut self,
        owner: Owner,
        work: Work<T, E>,
        then: impl FnOnce(&mut Features, &mut Context, Result<T, E>) + 'static,
    ) -> Ticket {
        let ticket = self.ticket();
        let Work { errand, holds, .. } = work;
        let then = move |features: &mut Features, cx: &mut Context, finished: Finished| {
            then(features, cx, finished.into_result());
        };
        self.0.requests.insert(ticket, OpenRequest { owner, lane: errand.lane, holds, then: Some(Box::new(then)) });
        self.order(Order::Work(ticket, errand));
        ticket
    }

    /// Whether `owner` is still to get the result of a request.
    pub fn awaits(&self, owner: Owner) -> bool {
        self.0.requests.values().any(|request| request.owner == owner && request.then.is_some())
    }

    /// The work that `owner` has requested is still done, and its results are dropped.
    pub fn abandon(&mut self, owner: Owner) {
        for request in self.0.requests.values_mut().filter(|request| request.owner == owner) {
            request.then = None;
        }
    }

    /// Whether the checkpoints have yet to catch up with what has happened.
    pub fn awaits_checkpoints(&self) -> bool {
        self.0.requests.values().any(|request| request.lane == Lane::Checkpoints && request.holds != Holds::Nothing)
    }

    pub fn underway(&self) -> Underway {
        self.0.underway
    }

    pub fn control_run(&mut self, control: RunControl) {
        self.order(Order::Control(control));
    }

    /// Goes on with other features at hand, as soon as the one that is at work has returned.
    pub fn then(&mut self, go_on: impl FnOnce(&mut Features, &mut Context) + 'static) {
        self.order(Order::Then(Box::new(|features, cx, ()| go_on(features, cx))));
    }

    pub(super) fn order(&mut self, order: Order) {
        self.0.orders.push(order);
    }

    /// `file` is a path in pi's folder. `take` gets its fields, and returns what is wrong with them.
    pub fn read_prefs(&mut self, file: impl AsRef<Path>, take: fn(&mut Features, &mut Context, Prefs) -> Vec<String>) {
        let Some(path) = self.info().map(|info| info.agent_dir.join(file)) else { return };
        self.request(PREFS, io::read_prefs(path.clone()), move |features, cx, read| match read {
            Ok(prefs) => {
                for flaw in take(features, cx, prefs) {
                    cx.warn_of_prefs(&FileError::new(&path, flaw).into());
                }
            }
            Err(problem) => cx.warn_of_prefs(&problem),
        });
    }

    /// Sets these fields of a file in pi's folder.
    pub fn write_prefs(&mut self, file: impl AsRef<Path>, changes: Prefs) {
        let Some(path) = self.info().map(|info| info.agent_dir.join(file)) else { return };
        self.request(PREFS, io::write_prefs(path, changes), |_, cx, written| {
            if let Err(problem) = written {
                cx.warn_of_prefs(&problem);
            }
        });
    }

    fn warn_of_prefs(&mut self, problem: &Problem) {
        self.notify(Level::Warning, &format!("{problem}. The file is left as it is."));
    }

    /// This is for what pi does at once and does not answer, such as an abort. Anything else is a job for the queue.
    pub fn tell_bridge(&mut self, message: ToBridge) {
        self.order(Order::Bridge(message));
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
        self.order(Order::Show(show));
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

    /// Warns with `text`, unless the user has been told of all these topics before, in any conversation.
    pub fn warn_once(&mut self, topics: Vec<String>, text: String) {
        self.request(PREFS, io::note_as_said(topics), move |_, cx, is_new| {
            if is_new.unwrap_or(true) {
                cx.notify(Level::Warning, &text);
            }
        });
    }

    /// Tells the user of a problem that did not come from a slash command.
    pub fn report(&mut self, result: Result<(), Problem>) {
        if let Err(problem) = result {
            self.notify(Level::Error, &problem.to_string());
        }
    }

    /// The same for what the user has asked of a panel, which may cover pi's transcript.
    pub fn report_in_panel(&mut self, result: Result<(), Problem>) {
        if let Err(problem) = result {
            self.show(Show::Notice(Level::Warning, problem.to_string()));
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

    pub fn open(&mut self, panel: Panel) -> Result<(), Problem> {
        self.require_panels()?;
        self.show(Show::Open(panel));
        Ok(())
    }

    /// The question that the user has yet to answer, whoever asked it.
    pub fn question(&self) -> Option<&Ask> {
        self.0.question.as_ref().map(|question| &question.ask)
    }

    /// Asks a question that the agent caused, unless another is open. `then` is told whether the user agrees.
    pub fn offer_question(&mut self, ask: Ask, then: impl FnOnce(&mut Features, &mut Context, bool) + 'static) {
        if self.0.question.is_none() {
            self.0.question = Some(OpenQuestion { ask, is_offered: true, then: Box::new(then) });
            self.show(Show::Offer(Panel::Question));
        }
    }

    pub fn withdraw_offered_question(&mut self) {
        self.0.question.take_if(|question| question.is_offered);
    }

    /// `if_agreed` follows a yes. `hint` says what to do where there is nobody to ask.
    pub fn ask(
        &mut self,
        ask: Ask,
        hint: &str,
        if_agreed: impl FnOnce(&mut Features, &mut Context) -> Result<(), Problem> + 'static,
    ) -> Result<(), Problem> {
        if !self.is_interactive() {
            return Err(Problem::from(Unavailable::NobodyToAsk(ask.text)).with_hint(hint));
        }
        let then = |features: &mut Features, cx: &mut Context, agrees: bool| {
            if agrees {
                let result = if_agreed(features, cx);
                cx.report(result);
            }
        };
        self.0.question = Some(OpenQuestion { ask, is_offered: false, then: Box::new(then) });
        self.open(Panel::Question)
    }
}
