//! Plan mode in a conversation: the ways in and out, and keeping pi's tools in step with the phase.

mod execution;
mod gate;
mod review;
mod tools;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

pub use review::Decision;
use serde_json::Value;
pub use tools::ShellGuard;

use self::execution::FileState;
use self::tools::ToolSync;
use crate::engine::queue::{Job, JobError, JobResult, Loss, Owner};
use crate::features::plan::gate::{MARK_DONE, TOOLS_FILE};
use crate::features::plan::{self, PlanPhase, PlanSource, PlanState, io, prompts};
use crate::features::workflow::{Library, StoreJob};
use crate::features::{Context, Feature, Opening, Panel, Problem, Show, Topic, WorkflowId};
use crate::pi::protocol::{Level, Question, Ticket, ToolInfo};

const OWNER: Owner = Owner("the plan");
/// The results of these two owners' requests are about the plan of one branch, and are dropped when pi leaves it.
const PLAN_FILE: Owner = Owner("the plan's file");
const TICKS: Owner = Owner("the plan's ticks");

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("Nothing is run while plan mode is on. Approve the plan, or leave with /plan:exit.")]
    Planning,
    #[error("A plan file is being carried out. Leave it first with /revdiff-plan-abort.")]
    FileInUse,
    #[error("There is no plan yet. Tell the agent what to plan.")]
    NoPlan,
}

/// A change of mode. It waits until pi is idle, and a later one replaces it.
#[derive(Debug, Clone, PartialEq)]
enum Switch {
    Enter { source: PlanSource, prompt: Option<String>, tools: bool },
    Exit,
    Implement { fresh: bool, then_review: Option<WorkflowId> },
}

#[derive(Default)]
pub struct Planner {
    state: PlanState,
    /// As the session last had it.
    stored: PlanState,
    /// This comes from `--plan` or `--revdiff-plan`.
    flag: Option<PlanSource>,
    has_applied_flag: bool,
    switch: Option<(Ticket, Switch)>,
    /// The move to a fresh context, and the message that follows it.
    clearing: Option<(Ticket, String)>,
    /// The `revdiff_submit_plan` call that waits for the review.
    waiting: Option<Question>,
    /// A plan was proposed in this turn.
    proposed: bool,
    /// No turn has begun since the last one settled.
    settled: bool,
    /// A turn has begun, or a plan has been approved, since pi-suite started.
    has_prompted: bool,
    /// A turn has ended, and the user has yet to be told what the plan still waits for.
    owes_waiting_notice: bool,
    file_state: FileState,
    /// The file that is being watched.
    watched: Option<PathBuf>,
    /// The plan as the user last saw it, when an approval was turned down because the file had changed.
    unseen: Option<Arc<str>>,
    tools: tools::Tools,
    /// The messages that pi has yet to take, each with its label.
    messages: HashMap<Ticket, &'static str>,
}

impl Planner {
    /// `/plan`, with the planning request if one was typed.
    pub fn command(&mut self, cx: &mut Context, prompt: &str) -> Result<(), Problem> {
        let source = self.state.source().filter(|_| self.switch.is_none());
        if source.is_some() && prompt.is_empty() {
            return self.open_plan_menu(cx, true);
        }
        self.enter(
            cx,
            source.unwrap_or(PlanSource::Conversation),
            (!prompt.is_empty()).then(|| prompt.to_owned()),
            false,
        )
    }

    pub fn choose_tools(&mut self, cx: &mut Context) -> Result<(), Problem> {
        cx.require_panels()?;
        self.enter(cx, self.state.source().unwrap_or(PlanSource::Conversation), None, true)
    }

    pub fn exit(&mut self, cx: &mut Context) -> Result<(), Problem> {
        if self.state.source().is_none() && self.switch.is_none() {
            cx.notify(Level::Info, "Plan mode is not on.");
            return Ok(());
        }
        self.switch(cx, Switch::Exit)
    }

    pub fn toggle_file_planning(&mut self, cx: &mut Context) -> Result<(), Problem> {
        self.toggle(cx, PlanSource::File)
    }

    /// Starts in plan mode, as `--plan` and `--revdiff-plan` do.
    pub fn plan_from_start(&mut self, source: PlanSource) {
        self.flag = Some(source);
    }

    pub fn state(&self) -> &PlanState {
        &self.state
    }

    /// Whether plan mode will be on after the switch that is waiting, if one is.
    pub fn pending_switch(&self) -> Option<bool> {
        self.switch.as_ref().map(|(_, switch)| matches!(switch, Switch::Enter { .. }))
    }

    pub fn permit_runs(&self) -> Result<(), PlanError> {
        if self.pending_switch() == Some(true) || self.state.source().is_some() {
            Err(PlanError::Planning)
        } else {
            Ok(())
        }
    }

    fn toggle(&mut self, cx: &mut Context, source: PlanSource) -> Result<(), Problem> {
        let is_finished =
            source == PlanSource::File && self.state.phase == PlanPhase::Executing && self.state.is_complete();
        let is_on = self.pending_switch().unwrap_or(self.state.source().is_some());
        if is_on || is_finished { self.switch(cx, Switch::Exit) } else { self.enter(cx, source, None, false) }
    }

    fn enter(
        &mut self,
        cx: &mut Context,
        source: PlanSource,
        prompt: Option<String>,
        tools: bool,
    ) -> Result<(), Problem> {
        let state = &self.state;
        if state.phase == PlanPhase::Executing && state.plan.as_ref().is_some_and(|plan| plan.path.is_some()) {
            return Err(PlanError::FileInUse.into());
        }
        self.switch(cx, Switch::Enter { source, prompt, tools })
    }

    fn switch(&mut self, cx: &mut Context, switch: Switch) -> Result<(), Problem> {
        cx.require_pi()?;
        if let Some((ticket, replaced)) = self.switch.take() {
            cx.cancel(ticket);
            if let Switch::Enter { prompt: Some(prompt), .. } = replaced {
                cx.notify(Level::Warning, &format!("This planning request was replaced, and not sent:\n{prompt}"));
            }
        }
        self.await_switch(cx, switch);
        Ok(())
    }

    /// Implementing may take a move and a message, with nothing in between. Plan mode comes on even during a run's command.
    fn await_switch(&mut self, cx: &mut Context, switch: Switch) {
        let job = if matches!(switch, Switch::Implement { .. }) { Job::Claim } else { Job::AwaitIdle };
        self.switch = Some((cx.queue(OWNER, job), switch));
    }

    fn carry_out(&mut self, cx: &mut Context, switch: Switch) {
        match switch {
            Switch::Enter { source, prompt, tools } => {
                if self.state.source() != Some(source) {
                    self.state.start(source);
                    cx.notify(Level::Info, "Plan mode is on: the agent can read, and cannot change your code.");
                }
                self.set_active_tools(cx, ToolSync::All);
                if let Some(prompt) = prompt {
                    self.send(cx, prompt.into(), "The planning request");
                }
                if tools {
                    cx.show(Show::Open(Panel::PlanTools));
                }
            }
            Switch::Exit => self.leave_plan(cx, "Plan mode is off."),
            Switch::Implement { fresh, then_review } => self.implement(cx, fresh, then_review),
        }
    }

    /// `label` names the message if it cannot be sent.
    fn send(&mut self, cx: &mut Context, text: Arc<str>, label: &'static str) {
        self.messages.insert(cx.queue(OWNER, Job::FollowUp(text)), label);
    }

    fn leave_plan(&mut self, cx: &mut Context, told: &str) {
        self.state.leave();
        self.set_active_tools(cx, ToolSync::All);
        cx.notify(Level::Info, told);
    }

    /// The session gets the state whenever it has changed.
    fn record(&mut self, cx: &mut Context) {
        self.watch_plan(cx);
        if cx.is_linked() && self.state != self.stored {
            self.stored = self.state.clone();
            cx.store(plan::ENTRY, &self.stored);
        }
    }

    /// Watches the plan's file for as long as the plan is carried out.
    fn watch_plan(&mut self, cx: &mut Context) {
        let state = &self.state;
        let executing = state.plan.as_ref().filter(|_| state.phase == PlanPhase::Executing);
        let wanted = executing.and_then(|plan| plan.path.as_ref());
        if wanted != self.watched.as_ref() {
            self.watched = wanted.cloned();
            // The file may have been saved before the watch began.
            cx.request(OWNER, io::watch_plan(wanted.cloned()), |features, cx, _| features.plan.on_file_saved(cx));
        }
    }

    /// The notes, and the edit of a plan with no file, that the session lacks because pi was down when they were made.
    pub fn unstored_review(&self) -> Option<String> {
        let Self { state, stored, .. } = self;
        let mut parts = Vec::new();
        if state.edited && self.plan_path().is_none() && state.plan != stored.plan {
            parts.push(state.text().to_string());
        }
        if !state.notes.is_empty() && state.notes != stored.notes {
            parts.push(prompts::notes(state));
        }
        (!parts.is_empty()).then(|| parts.join("\n\n"))
    }

    fn restore_plan(&mut self, cx: &mut Context) {
        let restored = PlanState::restore(cx.session());
        let mut state = restored.as_ref().ok().cloned().flatten().unwrap_or_default();
        self.stored = state.clone();
        match (&restored, self.flag) {
            (Err(_), _) => state.start(PlanSource::Conversation),
            (restored, Some(source)) if !self.has_applied_flag || matches!(restored, Ok(None)) => {
                state.start(source);
                self.has_applied_flag = true;
            }
            _ => {}
        }
        self.state = state;
        self.file_state = FileState::InPlace;
        cx.abandon(PLAN_FILE);
        cx.abandon(TICKS);
        if let Err(why) = restored {
            cx.notify(
                Level::Warning,
                &format!("The stored plan state cannot be read, so plan mode is on to be safe: {why}"),
            );
        }
        self.set_active_tools(cx, ToolSync::All);
        self.refresh_plan(cx);
    }

    /// The plan's file, if it has one.
    fn plan_path(&self) -> Option<String> {
        Some(self.state.plan.as_ref()?.path.as_ref()?.to_string_lossy().into_owned())
    }

    fn refresh_plan(&mut self, cx: &mut Context) {
        if let Some(path) = self.plan_path().filter(|_| self.state.phase != PlanPhase::Idle) {
            cx.request(PLAN_FILE, io::read_plan(path), |features, cx, plan| {
                let planner = &mut features.plan;
                if planner.state.phase == PlanPhase::Executing {
                    planner.on_resumed_file_read(cx, plan);
                } else if let Ok(plan) = plan {
                    planner.notice_change(plan);
                }
            });
        }
    }
}

impl Feature for Planner {
    fn owner(&self) -> Option<Owner> {
        Some(OWNER)
    }

    fn on_job(&mut self, cx: &mut Context, ticket: Ticket, result: JobResult) {
        if let Some(label) = self.messages.remove(&ticket) {
            cx.report_sending(label, result);
        } else if let Some((_, message)) = self.clearing.take_if(|(awaited, _)| *awaited == ticket) {
            match result {
                Err(JobError::Lost(Loss::Conversation)) => return cx.report_sending("The approval", result),
                Ok(()) | Err(JobError::Lost(_)) => {}
                Err(_) => cx.notify(
                    Level::Warning,
                    "The context could not be cleared, so the plan is implemented in this one.",
                ),
            }
            self.send(cx, message.into(), "The approval");
        } else if !matches!(result, Err(JobError::Lost(_)))
            && let Some((_, switch)) = self.switch.take_if(|(awaited, _)| *awaited == ticket)
        {
            self.carry_out(cx, switch);
        }
    }

    fn restore_state(&mut self, cx: &mut Context) {
        self.restore_plan(cx);
    }

    fn carry_state(&mut self, cx: &mut Context) {
        self.stored = PlanState::restore(cx.session()).ok().flatten().unwrap_or_default();
        self.set_active_tools(cx, ToolSync::All);
    }

    fn on_opened(&mut self, cx: &mut Context, opening: &Opening) {
        // A switch that was lost with pi is asked for again if the same conversation returns.
        if let Some((ticket, switch)) = self.switch.take() {
            cx.cancel(ticket);
            if *opening != Opening::Anew {
                self.await_switch(cx, switch);
            }
        }
        if *opening != Opening::Anew {
            self.refresh_plan(cx);
        }
        cx.read_prefs(TOOLS_FILE, |features, cx, prefs| features.plan.on_plan_prefs(cx, &prefs));
    }

    fn on_loss(&mut self, cx: &mut Context, _loss: Loss) {
        self.waiting = None;
        self.unlink_tools(cx);
    }

    fn on_turn_began(&mut self, cx: &mut Context) {
        self.settled = false;
        self.has_prompted = true;
        // The menu that a plan opens lists the workflows, and must not gain a row under the user's keys.
        if self.state.source().is_some() && cx.is_interactive() {
            Library::request(cx, StoreJob::Load);
        }
        if self.state.phase != PlanPhase::Idle {
            self.set_active_tools(cx, ToolSync::Differences);
        }
    }

    fn on_turn_ended(&mut self, cx: &mut Context, _aborted: bool) {
        self.settle_plan(cx);
        self.drop_waiting_calls(cx);
    }

    fn advance(&mut self, cx: &mut Context) {
        self.record(cx);
        self.ask_about_next_file(cx);
        let is_implementing = matches!(self.switch, Some((_, Switch::Implement { .. }))) || self.clearing.is_some();
        if !is_implementing && self.messages.is_empty() {
            cx.release(OWNER);
        }
    }

    fn tools(&self) -> Vec<ToolInfo> {
        prompts::tools()
    }

    fn on_tool(&mut self, cx: &mut Context, id: Question, name: &str, input: &Value) {
        if name == MARK_DONE { self.mark_done(cx, id, input) } else { self.submit_plan(cx, id, input) }
    }

    fn section(&self, _active_tools: &[String]) -> Option<(&'static str, String)> {
        Some(("plan", prompts::section(&self.state, &self.tools.selected)?))
    }

    fn topic(&mut self, _cx: &mut Context, _active_tools: &[String]) -> Option<Topic> {
        Some(self.plan_topic())
    }
}
