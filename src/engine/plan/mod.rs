//! Plan mode in a conversation: the ways in and out, and keeping pi's tools in step with the phase.

mod execution;
mod gate;
mod review;
mod tools;

use std::collections::HashMap;
use std::path::PathBuf;

pub use review::Decision;
pub use tools::ShellGuard;

use self::execution::{FileFate, Marking};
use super::commands::Refusal;
use super::{Effect, Engine, Panel, Show};
use crate::pi::protocol::{Done, Level, Question, Ticket};
use crate::plan::file::{Job, Outcome, PlanFileError};
use crate::plan::{self, PlanPhase, PlanSource, PlanState, prompts};

/// A change of mode. It waits until pi is idle, and a later one replaces it.
#[derive(Debug, Clone, PartialEq)]
enum Switch {
    Enter { way: PlanSource, prompt: Option<String>, tools: bool },
    Exit,
    Implement { fresh: bool, then_review: Option<u32> },
}

/// What a job on a plan file is for.
enum After {
    Gate(Question),
    Submit(Question),
    Mark(Marking),
    Refresh,
    /// The watcher has seen a save.
    Saved,
    Approve {
        fresh: bool,
        then_review: Option<u32>,
    },
    Edit(std::sync::Arc<str>),
    Save,
}

#[derive(Default)]
pub(super) struct Planner {
    state: PlanState,
    /// As the session last had it.
    stored: PlanState,
    /// From `--plan` or `--revdiff-plan`, and whether it has been applied once.
    flag: Option<(PlanSource, bool)>,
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
    file_fate: FileFate,
    /// The file that the host is watching.
    watched: Option<PathBuf>,
    /// The plan as the user last saw it, when an approval was turned down because the file had changed.
    unseen: Option<std::sync::Arc<str>>,
    jobs: HashMap<Ticket, After>,
    tools: tools::Tools,
}

pub fn plan(engine: &mut Engine, prompt: &str) -> Result<(), Refusal> {
    match engine.plan.state.way().filter(|_| engine.plan.switch.is_none()) {
        Some(_) if prompt.is_empty() => engine.open_plan_menu(true),
        way => engine.enter(
            way.unwrap_or(PlanSource::Conversation),
            Some(prompt.to_owned()).filter(|prompt| !prompt.is_empty()),
            false,
        ),
    }
}

pub fn tools(engine: &mut Engine, _: &str) -> Result<(), Refusal> {
    engine.require_panels()?;
    engine.enter(engine.plan.state.way().unwrap_or(PlanSource::Conversation), None, true)
}

pub fn exit(engine: &mut Engine, _: &str) -> Result<(), Refusal> {
    if engine.plan.state.way().is_none() && engine.plan.switch.is_none() {
        engine.notify(Level::Info, "Plan mode is not on.");
        return Ok(());
    }
    engine.switch(Switch::Exit)
}

pub fn toggle_file_way(engine: &mut Engine, _: &str) -> Result<(), Refusal> {
    engine.toggle(PlanSource::File)
}

pub use execution::{abort, status};

impl Engine {
    /// Starts in plan mode, as `--plan` and `--revdiff-plan` do.
    pub fn plan_from_start(&mut self, way: PlanSource) {
        self.plan.flag = Some((way, false));
    }

    pub fn plan_state(&self) -> &PlanState {
        &self.plan.state
    }

    /// Whether plan mode will be on after the switch that is waiting, if one is.
    pub fn plan_switch(&self) -> Option<bool> {
        self.plan.switch.as_ref().map(|(_, switch)| matches!(switch, Switch::Enter { .. }))
    }

    pub(super) fn plan_is_busy(&self) -> bool {
        self.plan.switch.is_some() || self.plan.clearing.is_some() || !self.plan.jobs.is_empty()
    }

    pub(super) fn is_clearing(&self) -> bool {
        self.plan.clearing.is_some()
    }

    pub(super) fn refuse_while_planning(&self) -> Result<(), Refusal> {
        match self.plan_switch().unwrap_or(false) || self.plan.state.way().is_some() {
            true => Err("Nothing is run while plan mode is on. Approve the plan, or leave with /plan:exit.".into()),
            false => Ok(()),
        }
    }

    pub(super) fn toggle(&mut self, way: PlanSource) -> Result<(), Refusal> {
        let finished =
            way == PlanSource::File && self.plan.state.phase == PlanPhase::Executing && self.plan.state.is_complete();
        match self.plan_switch().unwrap_or(self.plan.state.way().is_some()) || finished {
            true => self.switch(Switch::Exit),
            false => self.enter(way, None, false),
        }
    }

    fn enter(&mut self, way: PlanSource, prompt: Option<String>, tools: bool) -> Result<(), Refusal> {
        let state = &self.plan.state;
        if state.phase == PlanPhase::Executing && state.plan.as_ref().is_some_and(|plan| plan.path.is_some()) {
            return Err("A plan file is being carried out. Leave it first with /revdiff-plan-abort.".into());
        }
        self.switch(Switch::Enter { way, prompt, tools })
    }

    fn switch(&mut self, switch: Switch) -> Result<(), Refusal> {
        self.require_pi()?;
        if matches!(switch, Switch::Enter { .. }) {
            self.hold_run("plan mode was switched on");
        }
        if let Some((_, Switch::Enter { prompt: Some(prompt), .. })) = self.plan.switch.take() {
            self.notify(Level::Warning, &format!("This planning request was replaced, and not sent:\n{prompt}"));
        }
        self.plan.switch = Some((self.await_idle(), switch));
        Ok(())
    }

    pub(super) fn on_plan_done(&mut self, ticket: Ticket, result: &Done) {
        if let Some((_, message)) = self.plan.clearing.take_if(|(ours, _)| *ours == ticket) {
            if *result != Done::Ok {
                self.notify(
                    Level::Warning,
                    "The context could not be cleared, so the plan is implemented in this one.",
                );
            }
            self.send(message.into(), "The approval");
        }
        match self.plan.switch.take_if(|(ours, _)| *ours == ticket) {
            None => {}
            Some((_, Switch::Enter { way, prompt, tools })) => {
                if self.plan.state.way() != Some(way) {
                    self.plan.state.start(way);
                    self.notify(Level::Info, "Plan mode is on: the agent can read, and cannot change your code.");
                }
                self.retool(true);
                if let Some(prompt) = prompt {
                    self.send(prompt.into(), "The planning request");
                }
                if tools {
                    self.effects.push(Effect::Show(Show::Open(Panel::PlanTools)));
                }
            }
            Some((_, Switch::Exit)) => self.leave_plan("Plan mode is off."),
            Some((_, Switch::Implement { fresh, then_review })) => self.implement(fresh, then_review),
        }
    }

    fn leave_plan(&mut self, told: &str) {
        self.plan.state.leave();
        self.retool(true);
        self.notify(Level::Info, told);
    }

    pub(super) fn plan_section(&mut self) -> Option<String> {
        self.plan.settled = false;
        self.plan.has_prompted = true;
        if self.plan.state.phase != PlanPhase::Idle {
            self.retool(false);
        }
        prompts::section(&self.plan.state, &self.plan.tools.selected)
    }

    /// Called after every event. The session gets the state whenever it has changed.
    pub(super) fn record_plan(&mut self) {
        self.watch_plan();
        if self.linked && self.plan.state != self.plan.stored {
            self.plan.stored = self.plan.state.clone();
            self.append(plan::ENTRY, &self.plan.stored.clone());
        }
    }

    /// Has the host watch the plan's file for as long as the plan is carried out.
    fn watch_plan(&mut self) {
        let state = &self.plan.state;
        let executing = state.plan.as_ref().filter(|_| state.phase == PlanPhase::Executing);
        let wanted = executing.and_then(|plan| plan.path.as_ref());
        if wanted != self.plan.watched.as_ref() {
            self.plan.watched = wanted.cloned();
            self.effects.push(Effect::WatchPlan(wanted.cloned()));
        }
    }

    /// The notes, and the edit of a plan with no file, that the session lacks because pi was down when they were made.
    pub fn unstored_review(&self) -> Option<String> {
        let Planner { state, stored, .. } = &self.plan;
        let mut parts = Vec::new();
        if state.edited && self.plan_path().is_none() && state.plan != stored.plan {
            parts.push(state.text().to_string());
        }
        if !state.notes.is_empty() && state.notes != stored.notes {
            parts.push(prompts::notes(state));
        }
        (!parts.is_empty()).then(|| parts.join("\n\n"))
    }

    pub(super) fn restore_plan(&mut self) {
        let restored = PlanState::restore(&self.session);
        let mut state = restored.as_ref().ok().cloned().flatten().unwrap_or_default();
        self.plan.stored = state.clone();
        match (&restored, &mut self.plan.flag) {
            (Err(_), _) => state.start(PlanSource::Conversation),
            (restored, Some((way, applied))) if !*applied || matches!(restored, Ok(None)) => {
                state.start(*way);
                *applied = true;
            }
            _ => {}
        }
        self.plan.state = state;
        self.plan.file_fate = FileFate::InPlace;
        self.plan.jobs.retain(|_, after| matches!(after, After::Gate(_) | After::Save));
        if let Err(why) = restored {
            self.notify(
                Level::Warning,
                &format!("The stored plan state cannot be read, so plan mode is on to be safe: {why}"),
            );
        }
        self.retool(true);
        self.refresh_plan();
    }

    pub(super) fn carry_plan(&mut self) {
        self.plan.stored = PlanState::restore(&self.session).ok().flatten().unwrap_or_default();
        self.retool(true);
    }

    /// What was asked of the bridge will not be answered. A switch is asked for again if the same conversation returns.
    pub(super) fn unlink_plan(&mut self) {
        self.plan.waiting = None;
        self.unlink_tools();
    }

    pub(super) fn relink_plan(&mut self, same_conversation: bool) {
        if let Some((_, message)) = self.plan.clearing.take().filter(|_| same_conversation) {
            self.send(message.into(), "The approval");
        }
        if let Some((_, switch)) = self.plan.switch.take().filter(|_| same_conversation) {
            self.plan.switch = Some((self.await_idle(), switch));
        }
        if same_conversation {
            self.refresh_plan();
        }
    }

    fn plan_job(&mut self, job: Job, after: After) {
        let ticket = self.ticket();
        self.plan.jobs.insert(ticket, after);
        self.effects.push(Effect::PlanFile(ticket, job));
    }

    /// The plan's file, if it has one.
    fn plan_path(&self) -> Option<String> {
        Some(self.plan.state.plan.as_ref()?.path.as_ref()?.to_string_lossy().into_owned())
    }

    fn refresh_plan(&mut self) {
        if let Some(path) = self.plan_path().filter(|_| self.plan.state.phase != PlanPhase::Idle) {
            self.plan_job(Job::Read(path), After::Refresh);
        }
    }

    pub(super) fn on_plan_file(&mut self, ticket: Ticket, result: Result<Outcome, PlanFileError>) {
        let Some(after) = self.plan.jobs.remove(&ticket) else { return };
        let plan = result.as_ref().map(|outcome| outcome.plan.clone()).map_err(PlanFileError::clone);
        match after {
            After::Gate(id) => self.on_path_judged(id, plan),
            After::Submit(id) => self.on_submitted(id, plan),
            After::Mark(marking) => self.on_marked(marking, result),
            After::Saved => self.on_saved_file_read(plan),
            After::Refresh if self.plan.state.phase == PlanPhase::Executing => self.on_resumed_file_read(plan),
            After::Refresh => {
                if let Ok(plan) = plan {
                    self.notice_change(plan);
                }
            }
            After::Approve { fresh, then_review } => self.on_approval_checked(fresh, then_review, plan),
            After::Edit(text) => self.on_plan_written(&text, plan),
            After::Save => match plan {
                Ok(saved) => {
                    let path = saved.path.unwrap_or_default();
                    self.notify(Level::Info, &format!("The plan is saved as {}", path.display()));
                }
                Err(error) => self.notify(Level::Error, &format!("The plan is not saved: {error}")),
            },
        }
    }
}
