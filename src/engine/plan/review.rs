//! From a submitted plan to the user's decision on it.

use std::sync::Arc;

use serde_json::Value;

use super::execution::FileFate;
use super::{After, Switch};
use crate::engine::commands::{Call, Refusal};
use crate::engine::{Effect, Engine, Panel, Show};
use crate::pi::protocol::{Level, Question, Reply, ToBridge, ToolOutcome};
use crate::plan::file::{self, Job, PlanFileError};
use crate::plan::{Note, Plan, PlanSource, StepId, StepStatus, markdown, prompts};

/// What the user does about plan mode in a panel or with a key.
#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    Toggle,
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
        then_review: Option<u32>,
    },
    /// End the review with no decision.
    Close,
    Save,
    /// Tick, untick or skip a step of the plan that is being carried out.
    Mark(StepId, StepStatus),
}

impl Engine {
    /// Whether the agent is waiting for a review.
    pub fn review_is_awaited(&self) -> bool {
        self.plan.waiting.is_some()
    }

    /// The plan as the user last saw it, if they have yet to see how its file has changed.
    pub fn unseen_change(&self) -> Option<&str> {
        self.plan.unseen.as_deref()
    }

    pub(in crate::engine) fn decide(&mut self, decision: Decision) -> Result<(), Refusal> {
        // What the user writes while pi is down is stored when it is back.
        if !matches!(decision, Decision::SetNotes(_) | Decision::Edit { .. } | Decision::Close) {
            self.require_pi()?;
        }
        self.plan.unseen = None;
        let planning = self.plan.state.way().is_some();
        match (decision, self.plan.state.plan.clone().filter(|_| planning)) {
            (Decision::Toggle, _) => self.toggle(PlanSource::Conversation)?,
            (Decision::SelectTool(name, on), _) => self.select_tool(name, on),
            (Decision::Close, _) => drop(self.answer_submission(prompts::UNDECIDED, true)),
            (Decision::Mark(step, status), _) => self.mark_by_hand(step, status),
            // A second press of approve comes here.
            (_, None) if !planning => {}
            (_, None) => return Err("There is no plan yet. Tell the agent what to plan.".into()),
            (Decision::Review, _) => {
                self.refresh_plan();
                self.open(Panel::Review)?;
            }
            (Decision::SetNotes(notes), _) => self.plan.state.notes = notes,
            (Decision::Edit { from, to }, Some(plan)) => match self.plan_path() {
                Some(path) => self.plan_job(Job::Write { path, from, to: Arc::clone(&to) }, After::Edit(to)),
                None => self.on_plan_written(&to, Ok(Plan { text: Arc::clone(&to), ..plan })),
            },
            (Decision::SendNotes(others), _) => {
                let message = prompts::revision(
                    &self.plan.state,
                    &others.clone().unwrap_or_else(|| prompts::notes(&self.plan.state)),
                );
                if !self.answer_submission(&message, false) {
                    self.send(message.into(), "Your notes");
                }
                self.plan.state.notes.retain(|_| others.is_some());
                self.plan.state.edited = false;
            }
            (Decision::Approve { fresh, then_review }, Some(plan)) => match self.plan_path() {
                Some(path) => self.plan_job(Job::Read(path), After::Approve { fresh, then_review }),
                None => self.on_approval_checked(fresh, then_review, Ok(plan)),
            },
            (Decision::Save, Some(plan)) => self.plan_job(Job::Save(plan.text), After::Save),
        }
        Ok(())
    }

    /// The menu lists the workflows, so it opens once they are read. `asked` is whether the user asked for it.
    pub(super) fn open_plan_menu(&mut self, asked: bool) -> Result<(), Refusal> {
        self.require_panels()?;
        self.after_reading_stores(Call::Wait);

        self.effects.push(Effect::Show(if asked { Show::Open(Panel::PlanMenu) } else { Show::Offer(Panel::PlanMenu) }));
        Ok(())
    }

    /// Takes a `<proposed_plan>` out of an answer.
    pub(super) fn on_proposal(&mut self, answer: &str) {
        match markdown::proposed_plan(answer) {
            Some(text) if text.len() > file::MAX_BYTES => {
                self.notify(Level::Warning, "The proposed plan is larger than 1 MB.")
            }
            Some(text) => {
                self.plan.state.submit(Plan { path: None, text: text.into() });
                self.plan.proposed = true;
            }
            None => {}
        }
    }

    pub(super) fn offer_proposal(&mut self) {
        if std::mem::take(&mut self.plan.proposed) && self.plan.switch.is_none() && self.open_plan_menu(false).is_ok() {
            self.effects.push(Effect::Show(Show::Alert("A plan is ready".to_owned())));
        }
    }

    pub(in crate::engine) fn submit_plan(&mut self, id: Question, input: &Value) {
        match (self.plan.state.way(), input["filePath"].as_str()) {
            (Some(PlanSource::File), Some(path)) => self.plan_job(Job::Read(path.to_owned()), After::Submit(id)),
            (Some(PlanSource::File), None) => {
                self.reply(id, Reply::Tool(ToolOutcome::refusal("Give the plan's path as filePath.")))
            }
            _ => self.reply(id, Reply::Tool(ToolOutcome::refusal("No plan file is being asked for."))),
        }
    }

    pub(super) fn on_submitted(&mut self, id: Question, plan: Result<Plan, PlanFileError>) {
        let plan = match plan {
            Ok(plan) => plan,
            Err(why) => {
                return self
                    .reply(id, Reply::Tool(ToolOutcome::refusal(&format!("The plan was not submitted: {why}."))));
            }
        };
        self.plan.state.submit(plan);
        self.plan.waiting = Some(id);
        if self.interactive {
            self.effects.extend(
                [Show::Alert("A plan is ready for review".to_owned()), Show::Offer(Panel::Review)].map(Effect::Show),
            );
        } else {
            self.answer_submission(prompts::NOBODY, false);
        }
    }

    /// Returns whether the agent was waiting.
    fn answer_submission(&mut self, text: &str, ends_turn: bool) -> bool {
        let waiting = self.plan.waiting.take();
        let outcome = ToolOutcome { ends_turn, ..ToolOutcome::result(text) };
        waiting.map(|id| self.reply(id, Reply::Tool(outcome))).is_some()
    }

    /// Takes in the file as it is now. Returns whether that is news.
    pub(super) fn notice_change(&mut self, now: Plan) -> bool {
        let state = &mut self.plan.state;
        let Some(seen) = state.plan.as_ref().map(|plan| Arc::clone(&plan.text)) else { return false };
        if seen != now.text && !seen.is_empty() {
            state.previous = Some(Arc::clone(&seen));
            state.edited = true;
        }
        state.revise(&now.text);
        state.plan = Some(now.clone());
        seen != now.text
    }

    pub(super) fn on_plan_written(&mut self, text: &Arc<str>, written: Result<Plan, PlanFileError>) {
        match written {
            Ok(_) => {
                self.plan.state.revise(text);
                self.plan.state.edited = true;
            }
            Err(why) => {
                self.effects.push(Effect::Show(Show::Notice(Level::Error, format!("Your edit is not saved: {why}"))));
                self.refresh_plan();
            }
        }
    }

    pub(super) fn on_approval_checked(
        &mut self,
        fresh: bool,
        then_review: Option<u32>,
        plan: Result<Plan, PlanFileError>,
    ) {
        let problem = match plan {
            _ if self.plan.state.way().is_none() => return,
            Err(why) => Some(format!("Not approved: {why}.")),
            Ok(plan) => self
                .notice_change(plan)
                .then(|| "Not approved: the plan has changed on disk. Look at the change first.".to_owned()),
        };
        if let Some(problem) = problem {
            self.plan.unseen = self.plan.state.previous.clone();
            return self
                .effects
                .extend([Show::Notice(Level::Warning, problem), Show::Open(Panel::Review)].map(Effect::Show));
        }
        if let Some(call) = self.plan.waiting.take_if(|_| !fresh) {
            let approval = prompts::approval(&self.plan.state, false);
            self.begin_execution(then_review);
            // The system prompt cannot change in the middle of a turn, so the guidance comes with the result.
            let told = format!(
                "The plan is approved, and you have all your tools again. {approval}\n\n{}\n{}",
                prompts::EXECUTION,
                prompts::remaining(&self.plan.state)
            );
            self.reply(call, Reply::Tool(self.plan_topic().told_by(ToolOutcome::result(&told))));
        } else {
            self.answer_submission(prompts::HANDED_OVER, true);
            let _ = self.switch(Switch::Implement { fresh, then_review });
        }
    }

    /// pi is idle.
    pub(super) fn implement(&mut self, fresh: bool, then_review: Option<u32>) {
        if self.plan.state.way().is_none() {
            return;
        }
        let message = prompts::approval(&self.plan.state, fresh);
        self.begin_execution(then_review);
        match self.session.branch().first().map(|root| root.id.clone()).filter(|_| fresh) {
            Some(target) => {
                self.plan.clearing = Some((self.request(|ticket| ToBridge::Navigate { ticket, target }), message))
            }

            None => self.send(message.into(), "The approval"),
        }
    }

    fn begin_execution(&mut self, then_review: Option<u32>) {
        self.plan.state.approve(then_review);
        self.plan.file_fate = FileFate::InPlace;
        self.plan.settled = false;
        self.plan.has_prompted = true;
        self.retool(true);
    }
}
