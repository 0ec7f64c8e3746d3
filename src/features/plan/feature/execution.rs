//! Tracks an approved plan's steps until none is open, and then starts the review that the user asked for.

use serde_json::Value;

use super::{PLAN_FILE, Planner, TICKS};
use crate::features::plan::io::{self, PlanFileError, Ticked};
use crate::features::plan::{Plan, PlanPhase, PlanSource, StepId, StepStatus, TrackedStep, markdown, prompts};
use crate::features::{Context, Problem, RunControl, Topic};
use crate::pi::protocol::{Level, Question, Reply, ToolOutcome};
use crate::pi::session::Answer;
use crate::text;

/// A notice names at most this many open steps.
const MOST_NAMED_STEPS: usize = 3;

/// A change to the status of some steps. With no steps, it only takes in the plan's file as it is now.
struct Marking {
    steps: Vec<StepId>,
    status: StepStatus,
    by: Marker,
}

enum Marker {
    /// The agent called the tool with this step number, and waits for the result.
    Tool {
        call: Question,
        number: usize,
    },
    /// The agent ended a message, which may hold `[DONE:n]`.
    Answer,
    User,
}

/// What has become of the plan's file.
#[derive(Default)]
pub(super) enum FileState {
    #[default]
    InPlace,
    /// It was moved to a folder such as `done/`, and is followed there.
    Archived,
    Lost(PlanFileError),
}

impl Planner {
    pub fn abort(&mut self, cx: &mut Context) -> Result<(), Problem> {
        match self.state.phase {
            PlanPhase::Executing => self.leave_plan(cx, "The plan is no longer tracked. Its ticks stay as they are."),
            PlanPhase::Planning(_) => self.exit(cx)?,
            PlanPhase::Idle => cx.notify(Level::Info, "No plan is being carried out."),
        }
        Ok(())
    }

    pub fn show_status(&self, cx: &mut Context) -> Result<(), Problem> {
        let state = &self.state;
        let phase = match state.phase {
            PlanPhase::Idle => "idle",
            PlanPhase::Planning(_) => "planning",
            PlanPhase::Executing => "executing",
        };
        let mut lines = vec![format!("Phase: {phase}")];
        if let Some(path) = self.plan_path() {
            lines.push(format!("Plan: {path}"));
        }
        if state.plan.is_some() {
            lines.push(format!("Progress: {}", state.fraction()));
        }
        for (position, tracked) in state.steps().iter().enumerate() {
            if tracked.is_open() {
                lines.push(format!("  {}. {}", position + 1, tracked.step.text));
            }
        }
        cx.notify(Level::Info, &lines.join("\n"));
        Ok(())
    }

    /// The open steps, which the model is told whenever its context lacks them.
    pub(super) fn plan_topic(&self) -> Topic {
        let text = prompts::remaining(&self.state);
        if self.state.phase == PlanPhase::Executing { Topic::state("plan", text) } else { Topic::blank("plan", text) }
    }

    /// Takes in the text of an assistant message that has just ended.
    pub fn on_said(&mut self, cx: &mut Context, text: &str) {
        match self.state.phase {
            PlanPhase::Planning(PlanSource::Conversation) => self.on_proposal(cx, text),
            // The file is read even if there is no marker, because the agent may have ticked or moved it.
            PlanPhase::Executing => {
                let steps = self.steps_numbered(&markdown::done_markers(text));
                self.mark(cx, Marking { steps, status: StepStatus::Done, by: Marker::Answer });
            }
            _ => {}
        }
    }

    pub(super) fn mark_done(&mut self, cx: &mut Context, call: Question, input: &Value) {
        if self.state.phase != PlanPhase::Executing {
            // The watcher may have seen the agent tick the last box in the file just before this call.
            let number = input["index"].as_u64();
            let is_done = |step: &TrackedStep| Some(step.number as u64) == number && step.status == StepStatus::Done;
            let outcome = if self.state.is_guided() && self.state.steps().iter().any(is_done) {
                ToolOutcome::result(&format!("That step is ticked already. {}", prompts::remaining(&self.state)))
            } else {
                ToolOutcome::refusal("No plan is being carried out, so there is nothing to tick.")
            };
            return cx.reply(call, Reply::Tool(outcome));
        }
        let Some(number) = input["index"].as_u64().and_then(|index| usize::try_from(index).ok()) else {
            return cx.reply(call, Reply::Tool(ToolOutcome::refusal("Give the step's number as index.")));
        };
        let steps = self.steps_numbered(&[number]);
        self.mark(cx, Marking { steps, status: StepStatus::Done, by: Marker::Tool { call, number } });
    }

    pub(super) fn mark_by_hand(&mut self, cx: &mut Context, step: StepId, status: StepStatus) {
        if self.state.phase == PlanPhase::Executing {
            self.mark(cx, Marking { steps: vec![step], status, by: Marker::User });
        }
    }

    fn steps_numbered(&self, numbers: &[usize]) -> Vec<StepId> {
        numbers.iter().filter_map(|&number| self.state.progress.step_numbered(number)).cloned().collect()
    }

    fn mark(&mut self, cx: &mut Context, marking: Marking) {
        let ticked = marking.status == StepStatus::Done;
        match self.plan_path() {
            Some(path) => {
                let ticking = io::tick_plan(path, self.state.text(), marking.steps.clone(), ticked);
                cx.request(TICKS, ticking, |features, cx, result| {
                    if let Ok(Ticked { plan: Plan { path: Some(file), .. }, wrote: true }) = &result
                        && !matches!(marking.by, Marker::User)
                    {
                        features.timeline.note_own_write(cx, file.clone());
                    }
                    features.plan.on_marked(cx, marking, result);
                });
            }
            None => {
                self.state.set_boxes(&marking.steps, ticked);
                self.finish_marking(cx, marking);
            }
        }
    }

    /// The plan's file has been ticked, or could not be.
    fn on_marked(&mut self, cx: &mut Context, marking: Marking, result: Result<Ticked, PlanFileError>) {
        match result {
            Ok(Ticked { plan, .. }) => {
                self.follow_file(plan);
                self.finish_marking(cx, marking);
            }
            // The step that moved or deleted the file can still be ticked, in the text that was last read.
            Err(error @ PlanFileError::Missing(_)) => {
                self.file_state = FileState::Lost(error);
                self.finish_marking(cx, marking);
            }
            Err(error) => {
                let told = format!("The step was not ticked: {error}.");
                match marking.by {
                    Marker::Tool { call, .. } => cx.reply(call, Reply::Tool(ToolOutcome::refusal(&told))),
                    _ if marking.steps.is_empty() => {}
                    _ => cx.notify(Level::Warning, &told),
                }
                if !matches!(error, PlanFileError::Unwritable { .. }) {
                    self.file_state = FileState::Lost(error);
                }
                self.conclude_plan(cx);
            }
        }
    }

    fn finish_marking(&mut self, cx: &mut Context, Marking { steps, status, by }: Marking) {
        let has_boxes_to_tick = !matches!(self.file_state, FileState::Lost(_));
        let mut found = self.state.steps();
        found.retain(|tracked| steps.contains(&tracked.step.id));
        for TrackedStep { step, .. } in &found {
            // A tick in a box is not recorded a second time, so that unticking the box in an editor reopens the step.
            let is_in_box = status == StepStatus::Done && step.mark.is_some() && has_boxes_to_tick;
            self.state.progress.mark(&step.id, if is_in_box { StepStatus::Open } else { status });
        }
        if matches!(by, Marker::User) {
            self.notice_idleness(cx);
        }
        self.conclude_plan(cx);
        if let Marker::Tool { call, number } = by {
            let remaining = prompts::remaining(&self.state);
            let outcome = match found.first() {
                Some(ticked) => {
                    let told = format!("Step {number} is ticked: {}\n{remaining}", ticked.step.text);
                    self.plan_topic().told_by(ToolOutcome::result(&told))
                }
                None if steps.is_empty() => {
                    ToolOutcome::refusal(&format!("The plan has no step {number}. {remaining}"))
                }
                None => ToolOutcome::refusal(&format!(
                    "Nothing was ticked: the plan was edited, and step {number} is no longer in it as it was. {remaining}"
                )),
            };
            cx.reply(call, Reply::Tool(outcome));
        }
    }

    /// The watcher has seen a save.
    pub fn on_file_saved(&mut self, cx: &mut Context) {
        if let Some(path) = self.watched.as_ref().map(|path| path.to_string_lossy().into_owned()) {
            cx.request(PLAN_FILE, io::read_plan(path), |features, cx, plan| features.plan.on_saved_file_read(cx, plan));
        }
    }

    /// A file that cannot be read after a save may be in the middle of another one, so that ends nothing.
    fn on_saved_file_read(&mut self, cx: &mut Context, result: Result<Plan, PlanFileError>) {
        if let Ok(plan) = result
            && self.state.plan.as_ref().is_some_and(|known| known.path == plan.path && known.text != plan.text)
        {
            self.follow_file(plan);
            self.notice_idleness(cx);
        }
        self.conclude_plan(cx);
    }

    /// The file has been read because a conversation was opened, or its link came back.
    pub(super) fn on_resumed_file_read(&mut self, cx: &mut Context, result: Result<Plan, PlanFileError>) {
        match result {
            Ok(plan) => {
                // Another extension's record may spell the same path in another way.
                self.state.follow(plan);
                self.file_state = FileState::InPlace;
                self.conclude_plan(cx);
            }
            Err(error) => self.give_up_plan(cx, &error),
        }
    }

    fn follow_file(&mut self, plan: Plan) {
        if self.state.phase != PlanPhase::Executing {
            return;
        }
        if self.state.plan.as_ref().is_some_and(|known| known.path != plan.path) {
            self.file_state = FileState::Archived;
        } else if matches!(self.file_state, FileState::Lost(_)) {
            self.file_state = FileState::InPlace;
        }
        self.state.follow(plan);
    }

    pub(super) fn settle_plan(&mut self, cx: &mut Context) {
        self.waiting = None;
        self.settled = true;
        self.owes_waiting_notice = true;
        self.offer_proposal(cx);
        self.conclude_plan(cx);
    }

    /// In a resumed conversation no turn has settled yet, but the user's own tick may still complete the plan.
    fn notice_idleness(&mut self, cx: &mut Context) {
        self.settled |= !self.has_prompted && last_turn_finished(cx);
    }

    /// Ends the plan if nothing is left of it, and starts the review if that is due.
    fn conclude_plan(&mut self, cx: &mut Context) {
        if self.state.phase == PlanPhase::Executing {
            if self.state.is_complete() {
                self.end_plan(cx, &completion_notice(&self.state.steps()));
            } else if self.settled && !cx.awaits(TICKS) {
                self.conclude_turn(cx);
            }
        }
        self.review_if_due(cx);
    }

    /// A turn has ended, and its ticks have not completed the plan.
    fn conclude_turn(&mut self, cx: &mut Context) {
        let is_first_look = std::mem::take(&mut self.owes_waiting_notice);
        let mut open = self.state.steps();
        let has_steps = !open.is_empty();
        open.retain(TrackedStep::is_open);
        match &self.file_state {
            FileState::Lost(error @ PlanFileError::Missing(_)) if open.len() <= 1 => {
                self.end_plan(cx, &format!("The plan has ended with its last step: {error}."));
            }
            FileState::Lost(error) => self.give_up_plan(cx, &error.clone()),
            FileState::Archived if has_steps => {
                self.end_plan(cx, &format!("The plan has ended: its file was put away. Not ticked: {}.", names(&open)));
            }
            _ if !is_first_look => {}
            _ if !has_steps && last_turn_finished(cx) => self.end_plan(cx, "The plan has ended with its turn."),
            _ if has_steps && self.state.then_review.is_some() => {
                let told =
                    format!("The review waits for: {}. You can tick or skip steps in the plan's panel.", names(&open));
                cx.notify(Level::Warning, &told);
            }
            _ => {}
        }
    }

    /// The user has changed no mode, so the system prompt and the tools stay as they are.
    fn end_plan(&mut self, cx: &mut Context, told: &str) {
        self.state.end();
        cx.notify(Level::Info, told);
    }

    fn give_up_plan(&mut self, cx: &mut Context, error: &PlanFileError) {
        let review = if self.state.then_review.take().is_some() { " Its review was not started." } else { "" };
        self.state.end();
        cx.notify(Level::Warning, &format!("The plan is no longer tracked: {error}.{review}"));
    }

    /// The review rounds follow once the plan is done and the turn that did it has ended well.
    fn review_if_due(&mut self, cx: &mut Context) {
        if !self.settled || self.state.phase != PlanPhase::Idle {
            return;
        }
        let Some(workflow) = self.state.then_review.take() else { return };
        if last_turn_finished(cx) {
            cx.control_run(RunControl::Review(workflow));
        } else {
            cx.notify(Level::Warning, "The implementing turn did not finish, so the review rounds were not started.");
        }
    }
}

fn last_turn_finished(cx: &Context) -> bool {
    cx.session().exchanges().last().is_some_and(|exchange| matches!(exchange.answer, Answer::Complete(_)))
}

fn completion_notice(steps: &[TrackedStep]) -> String {
    match steps.iter().filter(|step| step.status == StepStatus::Skipped).count() {
        0 => "The plan is complete: every step is ticked.".to_owned(),
        skipped => format!("The plan is complete, with {} skipped.", text::count(skipped, "step")),
    }
}

fn names(steps: &[TrackedStep]) -> String {
    let named = steps.iter().take(MOST_NAMED_STEPS);
    let mut names: Vec<String> = named.map(|tracked| format!("“{}”", text::preview(&tracked.step.text, 60))).collect();
    if steps.len() > MOST_NAMED_STEPS {
        names.push(format!("and {} more", steps.len() - MOST_NAMED_STEPS));
    }
    names.join(", ")
}
