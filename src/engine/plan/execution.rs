//! Tracks an approved plan's steps until all are ticked.

use serde_json::Value;

use super::After;
use crate::engine::Engine;
use crate::engine::commands::{Call, Refusal};
use crate::pi::protocol::{Level, Question, Reply, ToolOutcome};
use crate::pi::session::Answer;
use crate::plan::file::Job;
use crate::plan::{Plan, PlanPhase, Way, markdown, prompts};
use crate::workflow::Number;

pub fn abort(engine: &mut Engine, _: &str) -> Result<(), Refusal> {
    match engine.plan.state.phase {
        PlanPhase::Executing => engine.leave_plan("The plan is no longer tracked. Its ticks stay as they are."),
        PlanPhase::Planning(_) => super::exit(engine, "")?,
        PlanPhase::Idle => engine.notify(Level::Info, "No plan is being carried out."),
    }
    Ok(())
}

pub fn status(engine: &mut Engine, _: &str) -> Result<(), Refusal> {
    let state = &engine.plan.state;
    let mut lines = vec![format!(
        "Phase: {}",
        match state.phase {
            PlanPhase::Idle => "idle",
            PlanPhase::Planning(_) => "planning",
            PlanPhase::Executing => "executing",
        }
    )];
    lines.extend(engine.plan_path().map(|path| format!("Plan: {path}")));
    let items = state.items();
    lines.extend(
        state
            .plan
            .iter()
            .map(|_| format!("Progress: {}/{}", items.iter().filter(|item| item.done).count(), items.len())),
    );
    lines.extend(
        items
            .iter()
            .enumerate()
            .filter(|(_, item)| !item.done)
            .map(|(index, item)| format!("  {index}. {}", item.text)),
    );
    engine.notify(Level::Info, &lines.join("\n"));
    Ok(())
}

impl Engine {
    /// The text of an assistant message that has just ended.
    pub(in crate::engine) fn on_said(&mut self, text: &str) {
        match self.plan.state.phase {
            PlanPhase::Planning(Way::Conversation) => self.on_proposal(text),
            // With no marker too: the agent may have ticked the file itself.
            PlanPhase::Executing => self.tick(markdown::done_markers(text), None),
            _ => {}
        }
    }

    pub(in crate::engine) fn mark_done(&mut self, id: Question, input: &Value) {
        let refusal = match (self.plan.state.phase, input["index"].as_u64()) {
            (PlanPhase::Executing, Some(index)) => return self.tick(vec![index as usize], Some((id, index as usize))),
            (PlanPhase::Executing, None) => "Give the step's number, counted from 0, as index.",
            _ => "No plan is being carried out, so there is nothing to tick.",
        };
        self.reply(id, Reply::Tool(ToolOutcome::refusal(refusal)));
    }

    fn tick(&mut self, indices: Vec<usize>, call: Option<(Question, usize)>) {
        if let Some(path) = self.plan_path() {
            return self.plan_job(Job::Tick(path, indices), After::Tick(call));
        }
        let (items, mut text) = (
            self.plan.state.items(),
            self.plan.state.plan.as_ref().map(|plan| plan.text.to_string()).unwrap_or_default(),
        );
        indices
            .iter()
            .filter_map(|&index| items.get(index))
            .for_each(|item| text.replace_range(item.offset..=item.offset, "x"));
        self.on_ticked(call, Ok(Plan { path: None, text: text.into() }));
    }

    pub(super) fn on_ticked(&mut self, call: Option<(Question, usize)>, plan: Result<Plan, String>) {
        let executing = self.plan.state.phase == PlanPhase::Executing;
        if let Ok(Plan { path: Some(path), text }) = &plan
            && self.plan.state.plan.as_ref().is_some_and(|known| known.text != *text)
        {
            self.note_own_write(path.into());
        }
        if let Some(plan) = plan.clone().ok().filter(|_| executing) {
            self.plan.state.plan = Some(plan);
        }
        if let Some((id, index)) = call {
            let (steps, remaining) = (self.plan.state.items().len(), prompts::remaining(&self.plan.state));
            self.reply(
                id,
                Reply::Tool(match &plan {
                    Err(why) => ToolOutcome::refusal(&format!("The step was not ticked: {why}.")),
                    Ok(_) if index >= steps => {
                        ToolOutcome::refusal(&format!("The plan has no step {index}. {remaining}"))
                    }
                    Ok(_) => ToolOutcome::result(&format!("Step {index} is ticked.\n{remaining}")),
                }),
            );
        }
        match plan {
            _ if !executing => {}
            Err(why) => self.leave_plan(&format!("The plan is no longer tracked: {why}.")),
            Ok(_) if self.plan.state.is_complete() => {
                let then_review = self.plan.state.then_review;
                self.leave_plan("The plan is complete: every step is ticked.");
                self.plan.state.then_review = then_review;
            }
            Ok(_) => {}
        }
        self.review_if_due();
    }

    pub(in crate::engine) fn settle_plan(&mut self) {
        (self.plan.waiting, self.plan.settled) = (None, true);
        self.offer_proposal();
        self.review_if_due();
    }

    /// The review rounds follow once the plan is done and the turn that did it has ended well.
    fn review_if_due(&mut self) {
        let state = &mut self.plan.state;
        let Some(number) = state.then_review.take_if(|_| self.plan.settled && state.phase == PlanPhase::Idle) else {
            return;
        };
        if !matches!(self.session.exchanges().last(), Some(exchange) if matches!(exchange.answer, Answer::Complete(_)))
        {
            return self.notify(
                Level::Warning,
                "The implementing turn did not finish, so the review rounds were not started.",
            );
        }
        self.after_reading_stores(Call::Review(Number(number)));
    }
}
