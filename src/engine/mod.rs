//! State + Event -> Effects. The features meet here, and nothing here touches the outside world or reads a clock.

mod briefing;
mod checklist;
pub mod commands;
mod conversation;
mod errands;
mod event;
mod output;
mod plan;
mod runner;
mod store_commands;
mod timeline;
mod unsent_checklist;
pub mod wal;
mod workflow_commands;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

pub use event::{Effect, Event, Panel, PrefsFile, Show, StoreJob, WorkTree};
pub use plan::{Decision, ShellGuard};
pub use timeline::{RewindAction, RewindOffer};

use self::commands::{Call, Refusal};
use self::errands::Errand;
use self::runner::Runner;
use crate::pi::protocol::{self, Done, FromBridge, Level, ModelChoice, Question, Reply, SessionInfo, Ticket, ToBridge};
use crate::pi::session::Session;
use crate::text;
use crate::timeline::{Origin, SpanOutcome};
use crate::wal::Recording;
use crate::wal::files::Script;
use crate::workflow::{Run, Stores};

/// A question to the user, answered with one key.
#[derive(Debug, Clone)]
pub struct Ask {
    pub title: String,
    pub text: String,
    /// Each key that agrees, and what it does. The first is `y`.
    pub answers: &'static [(&'static str, &'static str)],
    then: Then,
}

/// What a yes leads to.
#[derive(Debug, Clone)]
enum Then {
    Reset,
    Overwrite(Recording, PathBuf),
    Replay(Script),
    /// The agent may change this file while planning.
    ChangeFile(PathBuf),
}

#[derive(Default)]
pub struct Engine {
    now: Timestamp,
    effects: Vec<Effect>,
    tickets: u64,
    /// pi has a terminal of ours, so notices go into its transcript.
    interactive: bool,
    /// The bridge is connected and has a conversation.
    linked: bool,
    info: Option<SessionInfo>,
    pi_signal: Option<i32>,
    model: ModelChoice,
    conversation: String,
    session: Session,
    /// The features' state has been taken from this conversation.
    restored: bool,
    /// pi has ended, and no other has opened a conversation yet.
    ended: Option<conversation::Ended>,
    checklist: checklist::State,
    /// The checklist is also in the file where it waits for a first message.
    holds_unsent_checklist: bool,
    plan: plan::Planner,
    wal: wal::State,
    timeline: timeline::State,
    stores: Option<Arc<Stores>>,
    ask: Option<Ask>,
    /// Their results are shown beside the editor, and not in pi's transcript.
    saves_from_editor: usize,
    /// Calls that wait for the stores to be read, and those behind them.
    calls: VecDeque<(Option<Ticket>, Call)>,
    /// Commands that must not return while their work goes on, because pi would exit.
    unanswered: Vec<Question>,
    runner: Option<Runner>,
    errands: Vec<(Ticket, Errand)>,
    /// A command was refused, or failed.
    troubled: bool,
    has_run_steps: bool,
}

impl Engine {
    pub fn new(interactive: bool) -> Self {
        Self { interactive, ..Self::default() }
    }

    pub fn handle(&mut self, event: Event, now: Timestamp) -> Vec<Effect> {
        self.clock_run(now);
        self.now = now;
        match event {
            Event::Bridge(message) => self.on_bridge(message),
            Event::Unlinked => self.on_unlinked(),
            Event::PiEnded => self.on_pi_ended(),
            Event::Conversation(id) => self.on_conversation(id),
            Event::Entries(entries) => self.on_entries(entries),
            Event::Command(line) => self.call(Call::from_line(&line)),
            Event::Start(program) => {
                let started = self.start_program(*program);
                self.report(started, "");
            }
            Event::Store(job) => {
                self.saves_from_editor += 1;
                self.store(job);
            }
            Event::Stored(level, text) => self.on_stored(level, &text),
            Event::Stores(ticket, stores) => self.on_stores(ticket, stores),
            Event::Answer(key) => self.on_answer(key),
            Event::Diff(changes) => self.ask_diff(changes),
            Event::Rewind(action) => {
                let result = self.act_on_rewind(action);
                self.report(result, "");
            }
            Event::Checkpoint(ticket, done) => self.on_checkpoint(ticket, done),
            Event::CheckpointProgress(done, all) => self.on_checkpoint_progress(done, all),
            Event::SaveWal(recording, path) => self.save_wal(recording, path, false),
            Event::Wal(ticket, done) => self.on_wal(ticket, done),

            Event::Output(ticket, bytes) => {
                self.on_step_output(ticket, &bytes);
                self.on_errand_output(ticket, &bytes);
            }
            Event::Exited(ticket, result) => self.on_exited(ticket, &result),

            Event::Changes(ticket, result) => self.on_changes(ticket, result),
            Event::Tick => {}
            Event::Checklist(edit) => self.on_hand_edit(edit),
            Event::ChecklistSetting(word) => drop(self.set_checklist(word)),
            Event::Prefs(ticket, file, read) => self.on_prefs(ticket, file, read),
            Event::Plan(decision) => {
                if let Err(Refusal::Because(why) | Refusal::Usage(why)) = self.decide(decision) {
                    self.effects.push(Effect::Show(Show::Notice(Level::Warning, why)));
                }
            }
            Event::PlanFile(ticket, result) => self.on_plan_file(ticket, result),
            Event::PlanFileSaved => self.on_plan_file_saved(),
            Event::Sandbox(result) => self.on_sandbox(result),
            Event::Trouble(text) => self.notify(Level::Warning, &text),
        }
        self.record_plan();
        self.advance_run();
        if !self.is_working() {
            for id in std::mem::take(&mut self.unanswered) {
                self.reply(id, Reply::Nothing);
            }
        }
        std::mem::take(&mut self.effects)
    }

    pub fn is_interactive(&self) -> bool {
        self.interactive
    }

    /// The time of the last event.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The conversation that pi has open, or had when it ended.
    pub fn info(&self) -> Option<&SessionInfo> {
        self.info.as_ref()
    }

    /// The signal that made pi shut down, if one did.
    pub fn pi_signal(&self) -> Option<i32> {
        self.pi_signal
    }

    pub fn question(&self) -> Option<&Ask> {
        self.ask.as_ref()
    }

    /// The latest run, whether or not it is over.
    pub fn run(&self) -> Option<&Run> {
        self.runner.as_ref().map(|runner| &runner.run)
    }

    /// Whether something that the user asked for is still going on.
    pub fn is_working(&self) -> bool {
        self.run_is_busy()
            || self.plan_is_busy()
            || self.wal_is_busy()
            || self.timeline_is_busy()
            || !self.errands.is_empty()
            || !self.calls.is_empty()
    }

    /// Whether a run has been started or resumed, and not merely found in the conversation.
    pub fn has_run_steps(&self) -> bool {
        self.has_run_steps
    }

    /// Whether any of pi-suite's commands or runs has been refused or has failed.
    pub fn is_troubled(&self) -> bool {
        self.troubled
    }

    fn on_bridge(&mut self, message: FromBridge) {
        match message {
            FromBridge::Hello { id, version } => {
                let commands = if version == protocol::VERSION { commands::for_bridge() } else { Vec::new() };
                if commands.is_empty() {
                    self.notify(Level::Error, "pi loaded the bridge of another pi-suite version. Restart pi-suite.");
                }
                self.reply(id, Reply::Welcome { commands, tools: conversation::tools() });
            }
            FromBridge::Session(info) => self.on_session(info),
            FromBridge::Moved(position) => self.on_moved(&position),
            FromBridge::Prompt { id, typed, prompt, tools } => self.on_prompt(id, &typed, &prompt, &tools),
            FromBridge::Compacted { id, tools } => self.brief_after_compaction(id, &tools),
            FromBridge::QueuedPrompt { id, typed, prompt } => self.on_queued_prompt(id, &typed, &prompt),
            FromBridge::Gate(call) => self.before_tool(call),
            FromBridge::ToolsEnded => self.on_tools_ended(),
            FromBridge::UserShell { id, command } => self.before_typed_command(id, &command),
            FromBridge::Finish { id } => self.before_exit(id),
            FromBridge::Said { text } => self.on_said(&text),
            FromBridge::Retooled(retooled) => self.on_retooled(retooled),
            FromBridge::Tool { id, name, input } => self.on_tool(id, &name, &input),
            FromBridge::Settled { aborted } => {
                self.end_turn(if aborted { SpanOutcome::Interrupted } else { SpanOutcome::Done });
                self.settle_checklist();
                self.on_settled(aborted);
                self.settle_plan();
                self.drop_waiting_calls();
            }

            FromBridge::Ping { id } => self.call(Call::Ping(id)),
            FromBridge::Escape => self.on_escape(),
            FromBridge::Model(model) => self.model = model,
            FromBridge::Signalled { signal } => self.pi_signal = Some(signal),
            FromBridge::Command { id, name, args } => self.call(Call::Run { id: Some(id), name, args }),
            FromBridge::Complete { id, name, prefix } => self.call(Call::Complete { id, name, prefix }),
            FromBridge::Done { ticket, result } => self.on_done(ticket, &result),
            // The host deals with these.
            FromBridge::Entries { .. } | FromBridge::Type { .. } | FromBridge::Release => {}
        }
    }

    fn on_done(&mut self, ticket: Ticket, result: &Done) {
        self.on_step_done(ticket, result);
        self.on_errand_done(ticket, result);
        self.on_plan_done(ticket, result);
        self.on_rewind_done(ticket, result);
    }

    fn on_unlinked(&mut self) {
        self.linked = false;
        self.unanswered.clear();
        self.forget_step_request();
        self.drop_errand_requests();
        self.unlink_plan();
        self.unlink_timeline();
    }

    fn ticket(&mut self) -> Ticket {
        self.tickets += 1;
        Ticket(self.tickets)
    }

    /// Sends the bridge a request with a new ticket.
    fn request(&mut self, request: impl FnOnce(Ticket) -> ToBridge) -> Ticket {
        let ticket = self.ticket();
        self.effects.push(Effect::Bridge(request(ticket)));
        ticket
    }

    /// It starts once the checkpoint before it is safe.
    fn spawn(&mut self, line: &str, argv: Vec<String>, origin: Option<Origin>) -> Ticket {
        let ticket = self.ticket();
        self.begin_command(ticket, line, origin, Effect::Spawn(ticket, argv));
        ticket
    }

    /// Ends a command. The host reports the end also of one that it never started.
    fn kill(&mut self, ticket: Ticket) {
        self.withhold(ticket);
        self.mark_interrupted(ticket);
        self.effects.push(Effect::Kill(ticket));
    }

    fn on_exited(&mut self, ticket: Ticket, result: &Result<(), String>) {
        self.end_span(ticket, if result.is_ok() { SpanOutcome::Done } else { SpanOutcome::Failed });
        self.on_step_exited(ticket, result);
        self.on_errand_exited(ticket, result);
    }

    fn reply(&mut self, id: Question, value: Reply) {
        self.effects.push(Effect::Bridge(ToBridge::Reply { id, value }));
    }

    fn append(&mut self, name: &'static str, data: &impl Serialize) {
        if let Ok(data) = serde_json::to_value(data) {
            self.effects.push(Effect::Bridge(ToBridge::Append { name, data }));
        }
    }

    fn notify(&mut self, level: Level, text: &str) {
        self.troubled |= level == Level::Error;
        let text = text::inert(text);
        self.effects.push(match self.interactive && self.linked {
            true => Effect::Bridge(ToBridge::Notify { level, text }),
            false => Effect::Show(Show::Notice(level, text)),
        });
    }

    fn on_stored(&mut self, level: Level, text: &str) {
        match self.saves_from_editor.checked_sub(1) {
            Some(left) => {
                self.saves_from_editor = left;
                self.effects.push(Effect::Show(Show::Notice(level, text.to_owned())));
            }
            None => self.notify(level, text),
        }
    }

    fn reveal(&mut self, panel: Panel) {
        self.effects.push(Effect::Show(Show::Reveal(panel)));
    }

    fn require_panels(&self) -> Result<(), Refusal> {
        if self.interactive { Ok(()) } else { Err("That needs the terminal interface: run pi-suite tui.".into()) }
    }

    fn open(&mut self, panel: Panel) -> Result<(), Refusal> {
        self.require_panels()?;

        self.effects.push(Effect::Show(Show::Open(panel)));
        Ok(())
    }

    /// `otherwise` says what to do where there is nobody to ask.
    fn ask(&mut self, ask: Ask, otherwise: &str) -> Result<(), Refusal> {
        self.open(Panel::Question).map_err(|_| format!("{}\n{otherwise}", ask.text))?;
        self.ask = Some(ask);
        Ok(())
    }

    fn on_answer(&mut self, key: char) {
        let Some(ask) = self.ask.take() else { return };
        let agreed = ask.answers.iter().any(|(answer, _)| answer.starts_with(key));
        match ask.then {
            Then::ChangeFile(file) => self.on_file_answer(file, agreed),
            _ if !agreed => {}
            Then::Reset => self.store(StoreJob::Reset),
            Then::Overwrite(recording, path) => self.save_wal(recording, Some(path), true),
            Then::Replay(script) => {
                let started = self.replay(script);
                self.report(started, "");
            }
        }
        self.ask_about_next_file();
    }
}
