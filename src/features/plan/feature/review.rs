//! From a submitted plan to the user's decision on it.

use std::sync::Arc;

use serde_json::Value;

use super::execution::FileState;
use super::tools::ToolSync;
use super::{OWNER, PLAN_FILE, PlanError, Planner, Switch};
use crate::engine::queue::{AfterMove, Job};
use crate::features::plan::io::{self, PlanFileError};
use crate::features::plan::{Note, Plan, PlanPhase, PlanSource, StepId, StepStatus, markdown, prompts};
use crate::features::workflow::{Library, StoreJob};
use crate::features::{Context, Panel, Problem, Show, WorkflowId};
use crate::pi::protocol::{Level, Question, Reply, ToolOutcome};
use crate::text::Digest;

/// What the user does about plan mode in a panel or with a key.
#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    Toggle,
    Exit,
    /// Stop tracking the plan that is being carried out.
    Abort,
    ChooseTools,
    SelectTool(String, bool),
    /// Open the reviewer.
    Review,
    SetNotes(Vec<Note>),
    /// The text that was edited, and what it became.
    Edit {
        from: Arc<str>,
        to: Arc<str>,
    },
    /// Send the notes back: these from another reviewer, or else those of ours.
    SendNotes(Option<String>),
    Approve {
        fresh: bool,
        then_review: Option<WorkflowId>,
    },
    /// End the review with no decision.
    Close,
    Save,
    /// Tick, untick or skip a step of the plan that is being carried out.
    Mark(StepId, StepStatus),
}

impl Planner {
    /// Whether the agent is waiting for a review.
    pub fn review_is_awaited(&self) -> bool {
        self.waiting.is_some()
    }

    /// The plan as the user last saw it, if they have yet to see how its file has changed.
    pub fn unseen_change(&self) -> Option<&str> {
        self.unseen.as_deref()
    }

    /// The plan that has been proposed or approved, unless it is over.
    pub fn plan_at_hand(&self) -> Option<&Plan> {
        self.state.plan.as_ref().filter(|plan| self.state.phase != PlanPhase::Idle && !plan.text.is_empty())
    }

    /// A run has taken the plan over, and does the ticking from here on.
    pub fn hand_over(&mut self, cx: &mut Context) -> Result<(), Problem> {
        if self.state.phase == PlanPhase::Idle {
            return Ok(());
        }
        self.answer_submission(cx, prompts::HANDED_OVER, true);
        self.switch(cx, Switch::Exit)
    }

    pub fn decide(&mut self, cx: &mut Context, decision: Decision) -> Result<(), Problem> {
        // What the user writes while pi is down is stored when it is back.
        if !matches!(decision, Decision::SetNotes(_) | Decision::Edit { .. } | Decision::Close) {
            cx.require_pi()?;
        }
        self.unseen = None;
        let planning = self.state.source().is_some();
        match (decision, self.state.plan.clone().filter(|_| planning)) {
            (Decision::Toggle, _) => self.toggle(cx, PlanSource::Conversation)?,
            (Decision::Exit, _) => self.exit(cx)?,
            (Decision::Abort, _) => self.abort(cx)?,
            (Decision::ChooseTools, _) => self.choose_tools(cx)?,
            (Decision::SelectTool(name, on), _) => self.select_tool(cx, name, on),
            (Decision::Close, _) => {
                self.answer_submission(cx, prompts::UNDECIDED, true);
            }
            (Decision::Mark(step, status), _) => self.mark_by_hand(cx, step, status),
            // A second press of approve comes here.
            (_, None) if !planning => {}
            (_, None) => return Err(PlanError::NoPlan.into()),
            (Decision::Review, _) => {
                self.refresh_plan(cx);
                cx.open(Panel::Review)?;
            }
            (Decision::SetNotes(notes), _) => self.state.notes = notes,
            (Decision::Edit { from, to }, Some(_)) => match self.plan_path() {
                Some(path) => {
                    cx.request(PLAN_FILE, io::write_plan(path, from, Arc::clone(&to)), move |features, cx, written| {
                        features.plan.on_plan_written(cx, &to, written);
                    });
                }
                None => self.on_plan_written(cx, &to, Ok(())),
            },
            (Decision::SendNotes(others), _) => {
                let message =
                    prompts::revision(&self.state, &others.clone().unwrap_or_else(|| prompts::notes(&self.state)));
                if !self.answer_submission(cx, &message, false) {
                    self.state.review_messages.push(Digest::of(&message));
                    self.send(cx, message.into(), "Your notes");
                }
                self.state.notes.retain(|_| others.is_some());
                self.state.edited = false;
            }
            (Decision::Approve { fresh, then_review }, Some(plan)) => match self.plan_path() {
                Some(path) => {
                    cx.request(PLAN_FILE, io::read_plan(path), move |features, cx, plan| {
                        features.plan.on_approval_checked(cx, fresh, then_review, plan);
                    });
                }
                None => self.on_approval_checked(cx, fresh, then_review, Ok(plan)),
            },
            (Decision::Save, Some(plan)) => {
                cx.request(OWNER, io::save_plan(plan.text), |_, cx, saved| match saved {
                    Ok(path) => cx.notify(Level::Info, &format!("The plan is saved as {}", path.display())),
                    Err(error) => cx.notify(Level::Error, &format!("The plan is not saved: {error}")),
                });
            }
        }
        Ok(())
    }

    /// The menu lists the workflows, so it opens once they are read. `asked` is whether the user asked for it.
    pub(super) fn open_plan_menu(&mut self, cx: &mut Context, asked: bool) -> Result<(), Problem> {
        cx.require_panels()?;
        Library::request(cx, StoreJob::Load);
        cx.show(if asked { Show::Open(Panel::PlanMenu) } else { Show::Offer(Panel::PlanMenu) });
        Ok(())
    }

    /// Takes a `<proposed_plan>` out of an answer.
    pub(super) fn on_proposal(&mut self, cx: &mut Context, answer: &str) {
        match markdown::proposed_plan(answer) {
            Some(text) if text.len() > io::MAX_BYTES => {
                cx.notify(Level::Warning, "The proposed plan is larger than 1 MB.");
            }
            Some(text) => {
                self.state.submit(Plan { path: None, text: text.into() });
                self.proposed = true;
            }
            None => {}
        }
    }

    pub(super) fn offer_proposal(&mut self, cx: &mut Context) {
        if std::mem::take(&mut self.proposed) && self.switch.is_none() && self.open_plan_menu(cx, false).is_ok() {
            cx.show(Show::Alert("A plan is ready".to_owned()));
        }
    }

    pub(super) fn submit_plan(&mut self, cx: &mut Context, id: Question, input: &Value) {
        match (self.state.source(), input["filePath"].as_str()) {
            (Some(PlanSource::File), Some(path)) => {
                let reading = io::read_plan(path.to_owned());
                cx.request(PLAN_FILE, reading, move |features, cx, plan| features.plan.on_submitted(cx, id, plan));
            }
            (Some(PlanSource::File), None) => {
                cx.reply(id, Reply::Tool(ToolOutcome::refusal("Give the plan's path as filePath.")));
            }
            _ => cx.reply(id, Reply::Tool(ToolOutcome::refusal("No plan file is being asked for."))),
        }
    }

    fn on_submitted(&mut self, cx: &mut Context, id: Question, plan: Result<Plan, PlanFileError>) {
        let plan = match plan {
            Ok(plan) => plan,
            Err(why) => {
                return cx.reply(id, Reply::Tool(ToolOutcome::refusal(&format!("The plan was not submitted: {why}."))));
            }
        };
        self.state.submit(plan);
        self.waiting = Some(id);
        if cx.is_interactive() {
            cx.show(Show::Alert("A plan is ready for review".to_owned()));
            cx.show(Show::Offer(Panel::Review));
        } else {
            self.answer_submission(cx, prompts::NOBODY, false);
        }
    }

    /// Returns whether the agent was waiting.
    fn answer_submission(&mut self, cx: &mut Context, text: &str, ends_turn: bool) -> bool {
        let waiting = self.waiting.take();
        let outcome = ToolOutcome { ends_turn, ..ToolOutcome::result(text) };
        waiting.map(|id| cx.reply(id, Reply::Tool(outcome))).is_some()
    }

    /// Takes in the file as it is now. Returns whether that is news.
    pub(super) fn notice_change(&mut self, now: Plan) -> bool {
        let state = &mut self.state;
        let Some(seen) = state.plan.as_ref().map(|plan| Arc::clone(&plan.text)) else { return false };
        if seen != now.text && !seen.is_empty() {
            state.previous = Some(Arc::clone(&seen));
            state.edited = true;
        }
        state.revise(&now.text);
        state.plan = Some(now.clone());
        seen != now.text
    }

    fn on_plan_written(&mut self, cx: &mut Context, text: &Arc<str>, written: Result<(), PlanFileError>) {
        match written {
            Ok(()) => {
                self.state.revise(text);
                self.state.edited = true;
            }
            Err(why) => {
                cx.show(Show::Notice(Level::Error, format!("Your edit is not saved: {why}")));
                self.refresh_plan(cx);
            }
        }
    }

    fn on_approval_checked(
        &mut self,
        cx: &mut Context,
        fresh: bool,
        then_review: Option<WorkflowId>,
        plan: Result<Plan, PlanFileError>,
    ) {
        let problem = match plan {
            _ if self.state.source().is_none() => return,
            Err(why) => Some(format!("Not approved: {why}.")),
            Ok(plan) => self
                .notice_change(plan)
                .then(|| "Not approved: the plan has changed on disk. Look at the change first.".to_owned()),
        };
        if let Some(problem) = problem {
            self.unseen = self.state.previous.clone();
            cx.show(Show::Notice(Level::Warning, problem));
            return cx.show(Show::Open(Panel::Review));
        }
        if let Some(call) = self.waiting.take_if(|_| !fresh) {
            let approval = prompts::approval(&self.state, false);
            self.begin_execution(cx, then_review);
            // The system prompt cannot change in the middle of a turn, so the guidance comes with the result.
            let told = format!(
                "The plan is approved, and you have all your tools again. {approval}\n\n{}\n{}",
                prompts::EXECUTION,
                prompts::remaining(&self.state)
            );
            cx.reply(call, Reply::Tool(self.plan_topic().told_by(ToolOutcome::result(&told))));
        } else {
            self.answer_submission(cx, prompts::HANDED_OVER, true);
            let _ = self.switch(cx, Switch::Implement { fresh, then_review });
        }
    }

    /// pi is idle.
    pub(super) fn implement(&mut self, cx: &mut Context, fresh: bool, then_review: Option<WorkflowId>) {
        if self.state.source().is_none() {
            return;
        }
        let message = prompts::approval(&self.state, fresh);
        self.state.review_messages.push(Digest::of(&message));
        self.begin_execution(cx, then_review);
        match cx.session().branch().first().map(|root| root.id.clone()).filter(|_| fresh) {
            Some(target) => {
                self.clearing = Some((cx.queue(OWNER, Job::Move(target, AfterMove::CarryState)), message));
            }

            None => self.send(cx, message.into(), "The approval"),
        }
    }

    fn begin_execution(&mut self, cx: &mut Context, then_review: Option<WorkflowId>) {
        self.state.approve(then_review);
        self.file_state = FileState::InPlace;
        self.settled = false;
        self.has_prompted = true;
        self.set_active_tools(cx, ToolSync::All);
    }
}
