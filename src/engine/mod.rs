//! State + Event -> Effects. The engine routes each event to the features, and passes on what one has for another.
//! Nothing here touches the outside world or reads a clock.

mod calls;
pub mod commands;
mod conversation;
mod event;
mod handoffs;
mod programs;
pub mod queue;
mod reports;
mod review;
#[cfg(test)]
mod tests;
mod turns;
pub mod wal;

use std::collections::HashMap;

use jiff::Timestamp;

use self::calls::{Call, Calls};
pub use self::commands::Features;
pub use self::event::{Effect, Event};
use self::programs::Program;
use crate::engine::queue::{Loss, Queue};
use crate::features::plan::PlanSource;
use crate::features::workflow::StoreJob;
use crate::features::{Ask, Feature, Order, Shared, Unavailable, checklist};
pub use crate::features::{Panel, Show};
use crate::pi::protocol::{
    self, BridgeSettings, FromBridge, Level, Question, Reply, SessionInfo, Ticket, ToBridge, Welcome,
};
use crate::pi::session::Session;

#[derive(Default)]
pub struct Engine {
    shared: Shared,
    features: Features,
    effects: Vec<Effect>,
    calls: Calls,
    programs: HashMap<Ticket, Program>,
    standing: conversation::Standing,
    report_draft: Option<reports::Draft>,
    turn_is_running: bool,
    /// A pi with no terminal exits once it has these replies, so they wait until the work is done.
    held_replies: Vec<Question>,
    /// pi is about to exit, and waits for this reply until the last checkpoint has been stored.
    exit_question: Option<Question>,
    pi_signal: Option<i32>,
}

impl Engine {
    /// `interactive` is whether pi has a terminal of ours, with panels beside it.
    pub fn new(interactive: bool) -> Self {
        let mut engine = Self { shared: Shared::new(interactive), ..Self::default() };
        engine.features.plan.allow_tools(&checklist::tools::NAMES);
        engine
    }

    /// Starts in plan mode, as `--plan` and `--revdiff-plan` do.
    pub fn plan_from_start(&mut self, source: PlanSource) {
        self.features.plan.plan_from_start(source);
    }

    pub fn handle(&mut self, event: Event, now: Timestamp) -> Vec<Effect> {
        self.features.runs.count_time(now.duration_since(self.shared.now));
        self.shared.now = now;
        self.route(event);
        self.settle();
        self.keep_report();
        std::mem::take(&mut self.effects)
    }

    fn route(&mut self, event: Event) {
        let features = &mut self.features;
        let cx = &mut self.shared.context();
        match event {
            Event::Bridge(message) => self.on_bridge(message),
            Event::Unlinked => self.on_loss(Loss::Link),
            Event::PiEnded => self.on_pi_ended(),
            Event::Conversation(id) => self.on_conversation(id),
            Event::Ownership(other) => self.on_ownership(other),
            Event::Entries(entries) => self.on_entries(entries),
            Event::Command(line) => self.calls.push(Call::from_line(&line)),
            Event::Start(program, if_paused) => {
                let started = handoffs::start_run(features, cx, *program, if_paused);
                cx.report(started);
            }
            Event::Answer(key) => self.on_answer(key),
            Event::Output(ticket, bytes) => self.on_output(ticket, bytes),
            Event::Exited(ticket, ending) => self.on_exited(ticket, ending),
            Event::Store(job) => features.library.request_from_editor(job),
            Event::LookAtStores => features.library.request(StoreJob::Look),
            Event::Values(values) => features.launcher.on_values(values),
            Event::Stored(level, text) => features.library.on_stored(cx, level, &text),
            Event::Stores(ticket, stores) => {
                features.library.on_read(stores);
                if let Some(ticket) = ticket {
                    self.calls.on_stores_read(ticket);
                }
            }
            Event::Prefs(ticket, read) => self.on_prefs(ticket, read),
            Event::Checkpoint(ticket, done) => self.on_checkpoint(ticket, done),
            Event::CheckpointProgress(done, all) => features.timeline.set_progress(Some((done, all))),
            Event::Changes(ticket, result) => features.runs.on_files(cx, ticket, handoffs::work_tree_seen(result)),
            Event::Review(action) => self.on_review_action(action),
            Event::Rewind(action) => {
                let result = features.timeline.act(cx, action);
                cx.report(result);
            }
            Event::SaveWal(recording, path) => features.wal.save(cx, recording, path),
            Event::Wal(ticket, done) => features.wal.on_file(cx, ticket, done),
            Event::Checklist(edit) => features.checklist.on_hand_edit(cx, edit),
            Event::ChecklistSetting(word) => features.checklist.on_setting(cx, word),
            Event::Plan(decision) => features.plan.decide(cx, decision),
            Event::PlanFile(ticket, result) => features.plan.on_file(cx, ticket, result),
            Event::Items(action) => features.items.act(cx, action),
            Event::ItemJobDone(ticket, done) => features.items.on_job_done(ticket, done),
            Event::PlanFileSaved => features.plan.on_file_saved(cx),
            Event::Sandbox(result) => features.plan.on_sandbox(cx, result),
            Event::Reports(purpose, project) => features.reports.on_loaded(cx, purpose, &project),
            Event::Exiting => self.close_report(),
            Event::Trouble(text) => cx.notify(Level::Warning, &text),
            Event::Tick => {}
        }
    }

    fn on_bridge(&mut self, message: FromBridge) {
        let cx = &mut self.shared.context();
        match message {
            FromBridge::Hello { id, version } => self.on_hello(id, version),
            FromBridge::Session(info) => self.on_session(info),
            FromBridge::Moved(position) => self.on_moved(&position),
            FromBridge::Done { ticket, result } => self.shared.queue.on_done(ticket, result),
            FromBridge::Command { id, name, args } => self.calls.push(Call::Run { id: Some(id), name, args }),
            FromBridge::Complete { id, name, prefix } => self.calls.push(Call::Complete { id, name, prefix }),
            FromBridge::Ping { id } => self.calls.push(Call::Ping(id)),
            FromBridge::Prompt { id, typed, prompt, tools } => self.on_prompt(id, &typed, &prompt, &tools),
            FromBridge::Compacted { id, tools } => self.on_compacted(id, &tools),
            FromBridge::QueuedPrompt { id, typed, prompt } => self.on_queued_prompt(id, &typed, &prompt),
            FromBridge::Gate(call) => self.before_tool(call),
            FromBridge::Tool { id, name, input } => self.on_tool(id, &name, &input),
            FromBridge::Activity { activity } => self.on_activity(activity),
            FromBridge::CallResult(result) => self.features.runs.on_call_result(cx, result),
            FromBridge::ToolsEnded => {
                self.features.timeline.on_tools_ended(cx);
                self.features.runs.on_tools_ended();
            }
            FromBridge::UserShell { id, command } => self.before_shell_command(id, &command),
            FromBridge::Said { text } => self.features.plan.on_said(cx, &text),
            FromBridge::ToolsChanged(changed) => self.features.plan.on_tools_changed(cx, changed),
            FromBridge::Settled { aborted } => self.on_turn_ended(aborted),
            FromBridge::Escape => self.features.runs.on_escape(cx),
            FromBridge::Model(model) => self.shared.model = model,
            FromBridge::Pricing(pricing) => self.shared.pricing = pricing,
            FromBridge::ProviderError(error) => self.features.runs.on_provider_error(error),
            FromBridge::Signalled { signal } => self.pi_signal = Some(signal),
            FromBridge::Finish { id } => self.exit_question = Some(id),
            // The agent deals with these.
            FromBridge::Entries { .. } | FromBridge::Type { .. } | FromBridge::Release | FromBridge::Draft { .. } => {}
        }
    }

    fn on_hello(&mut self, id: Question, version: u32) {
        let cx = &mut self.shared.context();
        let mut commands = commands::for_bridge();
        if version != protocol::VERSION {
            commands.clear();
            cx.notify(Level::Error, "pi loaded the bridge of another pi-suite version. Restart pi-suite.");
        }
        let tools = self.features.all().iter().flat_map(|feature| feature.tools()).collect();
        let welcome = Welcome {
            commands,
            tools,
            guard: crate::features::plan::gate::guard(),
            settings: BridgeSettings::default(),
        };
        cx.reply(id, Reply::Welcome(welcome));
    }

    fn on_answer(&mut self, key: char) {
        let Some((owner, ask)) = self.shared.question.take() else { return };
        let agrees = ask.answers.iter().any(|(answer, _)| answer.starts_with(key));
        if let Some(feature) = self.features.owned_by(owner) {
            feature.on_answer(&mut self.shared.context(), agrees.then_some(key));
        }
    }

    /// Lets the consequences of an event run their course, and only then starts the next job. So whatever a feature
    /// stores reaches pi before the job that follows from it.
    fn settle(&mut self) {
        loop {
            for feature in self.features.all_mut() {
                feature.advance(&mut self.shared.context());
            }
            if !(self.deliver_job_result() || self.carry_out_orders() || self.hand_over() || self.take_call()) {
                break;
            }
        }
        if self.shared.is_linked()
            && let Some(request) = self.shared.queue.start_next()
        {
            self.effects.push(Effect::Bridge(request));
        }
        self.release_replies();
    }

    /// Returns whether there was a result.
    fn deliver_job_result(&mut self) -> bool {
        let Some(job) = self.shared.queue.take_finished() else { return false };
        if let Some(feature) = self.features.owned_by(job.owner) {
            feature.on_job(&mut self.shared.context(), job.ticket, job.result);
        }
        true
    }

    /// Turns what features have asked of their context into effects. Returns whether there was anything.
    fn carry_out_orders(&mut self) -> bool {
        let orders = std::mem::take(&mut self.shared.orders);
        let any = !orders.is_empty();
        for order in orders {
            match order {
                Order::Bridge(message) => self.effects.push(Effect::Bridge(message)),
                Order::Show(show) => self.effects.push(Effect::Show(show)),
                Order::Spawn { owner, ticket, line, argv } => self.prepare_program(owner, ticket, &line, argv),
                Order::Kill(ticket) => self.kill_program(ticket),
                Order::KillMarked(marks) => self.effects.push(Effect::KillMarked(marks)),
                Order::Prefs { owner, file, changes } => self.use_prefs(owner, file, changes),
            }
        }
        any
    }

    fn release_replies(&mut self) {
        let mut replies = Vec::new();
        if !self.is_working() && !self.turn_is_running {
            replies.append(&mut self.held_replies);
        }
        if !self.features.timeline.is_busy() {
            replies.extend(self.exit_question.take());
        }
        for id in replies {
            self.effects.push(Effect::Bridge(ToBridge::Reply { id, value: Reply::Nothing }));
        }
    }

    pub fn features(&self) -> &Features {
        &self.features
    }

    pub fn queue(&self) -> &Queue {
        &self.shared.queue
    }

    /// Fails if another pi-suite has this conversation, or has changed it behind our pi.
    pub fn require_ownership(&self) -> Result<(), Unavailable> {
        self.shared.require_ownership()
    }

    pub fn is_interactive(&self) -> bool {
        self.shared.interactive
    }

    /// The time of the last event.
    pub fn now(&self) -> Timestamp {
        self.shared.now
    }

    /// When the engine next needs an event, if only [`Event::Tick`].
    pub fn deadline(&self) -> Option<Timestamp> {
        let features = self.features.all();
        features.iter().filter_map(|feature| feature.deadline(self.shared.now)).chain(self.report_deadline()).min()
    }

    pub fn session(&self) -> &Session {
        &self.shared.session
    }

    /// The conversation that pi has open, or had when it ended.
    pub fn info(&self) -> Option<&SessionInfo> {
        self.shared.info()
    }

    /// The signal that made pi shut down, if one did.
    pub fn pi_signal(&self) -> Option<i32> {
        self.pi_signal
    }

    pub fn question(&self) -> Option<&Ask> {
        self.shared.question.as_ref().map(|(_, ask)| ask)
    }

    pub fn is_turn_running(&self) -> bool {
        self.turn_is_running
    }

    /// Whether something that the user asked for is still going on.
    pub fn is_working(&self) -> bool {
        !self.shared.queue.is_empty()
            || self.is_storing()
            || self.features.all().iter().any(|feature| feature.is_busy())
    }

    /// Whether the stores or a settings file are being read or written.
    pub fn is_storing(&self) -> bool {
        !self.calls.is_empty()
    }

    /// Whether any of pi-suite's commands or runs has been refused or has failed.
    pub fn is_troubled(&self) -> bool {
        self.shared.troubled
    }
}
