//! State + Event -> Effects. The engine routes each event to the features, and carries out their orders. Nothing here
//! touches the outside world or reads a clock.

mod calls;
pub mod commands;
mod conversation;
mod event;
mod programs;
pub mod queue;
#[cfg(test)]
pub(crate) mod tests;
mod turns;

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use self::calls::{Call, Calls};
pub use self::event::{Effect, Event};
use self::programs::RunningProgram;
use crate::engine::queue::{Loss, Owner, Queue};
use crate::features::conductor::{self, PlanRun};
use crate::features::items::confined::ToolSandbox;
use crate::features::items::serving::{self, WorkerRole};
use crate::features::plan::PlanSource;
use crate::features::report::Reports;
use crate::features::review::Ranges;
use crate::features::wal::Wal;
use crate::features::work::{Finished, Holds};
use crate::features::workflow::{Library, StoreJob};
use crate::features::{
    Ask, OpenQuestion, Order, Shared, Unavailable, Underway, checklist, items, remedies, report, review, run, wal,
};
pub use crate::features::{Features, Panel, Show};
use crate::pi::protocol::{
    self, BridgeSettings, FromBridge, Level, Question, Reply, SessionInfo, Ticket, ToBridge, Welcome,
};
use crate::pi::session::Session;
use crate::sandbox::Secrets;

#[derive(Default)]
pub struct Engine {
    shared: Shared,
    features: Features,
    effects: Vec<Effect>,
    calls: Calls,
    programs: HashMap<Ticket, RunningProgram>,
    restoration: conversation::Restoration,
    turn_is_running: bool,
    secrets: Secrets,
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

    /// Has this pi-suite serve the conductor on its standard input.
    pub fn become_worker(&mut self, role: WorkerRole, sandbox: Option<ToolSandbox>) {
        self.features.serving.become_worker(role, sandbox);
        self.features.checklist.withhold_tools();
    }

    /// A run's report keeps these options of pi's, so that they hold when it is resumed.
    pub fn remember_pi_options(&mut self, options: Vec<String>) {
        self.shared.pi_options = options;
    }

    /// In a run, these are blanked in the output of tools and of `!commands`.
    pub fn keep_secret(&mut self, secrets: Secrets) {
        self.secrets = secrets;
    }

    pub fn handle(&mut self, event: Event, now: Timestamp) -> Vec<Effect> {
        let slept = if let Event::Slept(time) = event { time } else { SignedDuration::ZERO };
        let awake = now.duration_since(self.shared.now) - slept;
        self.features.runs.count_time(awake);
        self.features.conductor.count_time(awake);
        self.shared.now = now;
        self.route(event);
        self.settle();
        report::keep_current(&mut self.features, &mut self.shared.context());
        self.carry_out_orders();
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
            Event::Answer(key) => self.on_answer(key),
            Event::Start(start) => {
                let result = run::start(features, cx, *start);
                cx.report(result);
            }
            Event::Run(control) => self.calls.push(Call::Control(control)),
            Event::ResumeAmended(amendment) => {
                let result = run::resume_amended(features, cx, &amendment);
                cx.report(result);
            }
            Event::Slept(time) => {
                features.runs.on_slept(time);
                features.conductor.on_slept(time);
            }
            Event::ManualStep(kind, number) => self.calls.push(Call::ManualStep(kind, number)),
            Event::Values(values) => {
                let result = run::take_values(features, cx, values);
                cx.report(result);
            }
            Event::Store(job) => Library::request_from_editor(cx, job),
            Event::LookAtStores => Library::request(cx, StoreJob::Look),
            Event::Review(action) => {
                let result = review::act(features, cx, action);
                cx.report_in_panel(result);
            }
            Event::Rewind(action) => {
                let result = features.timeline.act(cx, action);
                cx.report(result);
            }
            Event::Checklist(edit) => features.checklist.on_hand_edit(cx, edit),
            Event::UndoChecklistEdit => features.checklist.on_undo(cx),
            Event::OpenTaskForm => {
                let result = features.checklist.open_task_form(cx, "");
                cx.report(result);
            }
            Event::ChecklistSetting(word) => features.checklist.on_setting(cx, word),
            Event::Plan(decision) => {
                let result = features.plan.decide(cx, decision);
                cx.report_in_panel(result);
            }
            Event::Items(action) => {
                let result = items::act(features, cx, action);
                cx.report(result);
            }
            Event::Remedy(action) => remedies::act(features, cx, action),
            Event::SaveWal(recording, path) => Wal::save(cx, recording, path),
            Event::OpenReport => {
                let result = Reports::open(cx, "");
                cx.report(result);
            }
            Event::Agents(action) => features.agents.act(cx, action),
            Event::Finished(ticket, finished) => self.on_finished(ticket, finished),
            Event::News(news) => news.0(features, cx),
            Event::Output(ticket, bytes) => self.on_output(ticket, bytes),
            Event::Exited(ticket, ending) => self.on_exited(ticket, ending),
            Event::Quitting => features.conductor.shut_down(),
            Event::Exiting => report::close(features, cx),
            Event::Trouble(text) => cx.notify(Level::Warning, &text),
            Event::Tick => {}
        }
    }

    fn on_finished(&mut self, ticket: Ticket, finished: Finished) {
        if let Some(then) = self.shared.requests.remove(&ticket).and_then(|request| request.then) {
            then(&mut self.features, &mut self.shared.context(), finished);
        }
    }

    fn on_bridge(&mut self, message: FromBridge) {
        let cx = &mut self.shared.context();
        match message {
            FromBridge::Hello { id, version } => self.on_hello(id, version),
            FromBridge::Session(info) => self.on_session(info),
            FromBridge::Moved(position) => self.on_moved(&position),
            FromBridge::Done { ticket, result } => self.shared.queue.on_done(ticket, result),
            FromBridge::Command { id, name, args } => self.calls.push(Call::Command { id: Some(id), name, args }),
            FromBridge::Complete { id, name, prefix } => self.calls.push(Call::Complete { id, name, prefix }),
            FromBridge::Ping { id } => self.calls.push(Call::Ping(id)),
            FromBridge::Prompt { id, typed, prompt, tools } => self.on_prompt(id, &typed, &prompt, &tools),
            FromBridge::Compacted { id, tools } => self.on_compacted(id, &tools),
            FromBridge::QueuedPrompt { id, typed, prompt } => self.on_queued_prompt(id, &typed, &prompt),
            FromBridge::Gate(call) => self.before_tool(call),
            FromBridge::Tool { id, name, input } => self.on_tool(id, &name, &input),
            FromBridge::Activity { activity } => self.on_activity(activity),
            FromBridge::CallResult(result) => self.on_call_result(result),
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
            FromBridge::Catalog(catalog) => self.shared.catalog = catalog,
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
            settings: BridgeSettings {
                tool_launcher: self.features.serving.sandbox().map(ToolSandbox::launcher).unwrap_or_default(),
                ..BridgeSettings::default()
            },
        };
        cx.reply(id, Reply::Welcome(welcome));
    }

    fn on_answer(&mut self, key: char) {
        let Some(OpenQuestion { ask, then, .. }) = self.shared.question.take() else { return };
        let agrees = ask.answers.iter().any(|(answer, _)| answer.starts_with(key));
        then(&mut self.features, &mut self.shared.context(), agrees);
    }

    /// Lets the consequences of an event run their course, and only then starts the next job. So whatever a feature
    /// stores reaches pi before the job that follows from it.
    fn settle(&mut self) {
        loop {
            self.take_stock();
            for feature in self.features.all_mut() {
                feature.advance(&mut self.shared.context());
            }
            self.take_stock();
            if !(self.deliver_job_result() || self.carry_out_orders() || self.advance_together() || self.take_call()) {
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

    fn take_stock(&mut self) {
        let Shared { requests, queue, .. } = &self.shared;
        let is_held = |what: Holds| requests.values().any(|request| request.holds == what);
        self.shared.underway = Underway {
            turn: self.turn_is_running,
            run: self.features.runs.active_run().is_some(),
            plan_run: self.features.conductor.run().is_some_and(PlanRun::is_active),
            command: !self.programs.is_empty(),
            storing: is_held(Holds::Commands),
            chores: !queue.is_empty() || is_held(Holds::Exit) || self.features.all().iter().any(|it| it.is_busy()),
        };
    }

    /// Advances the features that are built on others. Returns whether that led to anything.
    fn advance_together(&mut self) -> bool {
        let cx = &mut self.shared.context();
        run::pause_for_planning(&mut self.features, cx);
        let has_stepped = conductor::advance(&mut self.features, cx) | serving::advance(&mut self.features, cx);
        review::advance(&mut self.features, cx);
        wal::notice_resumed_replay(&mut self.features, cx);
        has_stepped || !self.shared.orders.is_empty()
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
                Order::Show(show) => {
                    if let Show::Alert(alert) = &show {
                        self.features.reports.on_alert(alert);
                    }
                    serving::relay(&self.features, &mut self.shared.context(), &show);
                    self.effects.push(Effect::Show(show));
                }
                Order::Spawn { owner, ticket, line, argv } => self.prepare_program(owner, ticket, &line, argv),
                Order::Kill(ticket) => self.kill_program(ticket),
                Order::KillMarked(marks) => self.effects.push(Effect::KillMarked(marks)),
                Order::ClearProgram(ticket) => self.start_program(ticket),
                Order::ClearTool(call) => self.features.plan.gate(&mut self.shared.context(), call),
                Order::Work(ticket, errand) => self.effects.push(Effect::Work(ticket, errand)),
                Order::Control(control) => self.calls.push(Call::Control(control)),
                Order::Then(then) => then(&mut self.features, &mut self.shared.context(), ()),
            }
        }
        any
    }

    fn release_replies(&mut self) {
        let mut replies = Vec::new();
        if self.underway().is_nothing() {
            replies.append(&mut self.held_replies);
        }
        if !self.shared.context().awaits_checkpoints() {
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
        features.iter().filter_map(|feature| feature.deadline(self.shared.now)).min()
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
        self.shared.question.as_ref().map(|question| &question.ask)
    }

    pub fn underway(&self) -> Underway {
        self.shared.underway
    }

    /// The requests of `owner` that have not finished.
    pub fn requests_of(&self, owner: Owner) -> Vec<Ticket> {
        self.shared.requests.iter().filter(|(_, request)| request.owner == owner).map(|(ticket, _)| *ticket).collect()
    }

    /// The ranges that the review can show.
    pub fn ranges(&self) -> Ranges<'_> {
        Ranges { features: &self.features, session: self.session() }
    }

    /// Whether the conversation's run finished before the conversation was opened, so that its report is all there is.
    pub fn has_only_a_report(&self) -> bool {
        let Features { runs, conductor, .. } = &self.features;
        let conversation = &self.shared.conversation;
        let has_run = self.underway().has_run() || runs.belongs_to(conversation) || conductor.belongs_to(conversation);
        !has_run && self.features.reports.conversation_has_report()
    }

    /// Whether any of pi-suite's commands or runs has been refused or has failed.
    pub fn is_troubled(&self) -> bool {
        self.shared.troubled
    }
}
