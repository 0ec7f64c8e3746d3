//! Idle, planning or executing: one state for both ways in, and how it is read back from a session.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::outline::{self, StepId};
use super::progress::{Progress, TrackedStep};
use crate::diff::notes::LineMap;
use crate::features::WorkflowId;
use crate::pi::session::Session;
use crate::text::Digest;

pub const ENTRY: &str = "pi-suite-plan";
/// pi-plan stores its state under this name.
pub const PI_PLAN_ENTRY: &str = "plan-mode-state";
const VERSION: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PlanSource {
    /// The plan comes as a `<proposed_plan>` in an answer.
    Conversation,
    /// The plan is a Markdown file in the project.
    File,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PlanPhase {
    #[default]
    Idle,
    Planning(PlanSource),
    Executing,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// Absolute. A conversational plan has none.
    pub path: Option<PathBuf>,
    pub text: Arc<str>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    /// Counted from 0. A note on the whole plan has none.
    pub lines: Option<RangeInclusive<usize>>,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PlanState {
    v: u32,
    pub phase: PlanPhase,
    /// The latest plan. It stays until another replaces it.
    pub plan: Option<Plan>,
    /// What it was at the submission before, or before it changed on disk.
    pub previous: Option<Arc<str>>,
    /// It is not what the agent submitted.
    pub edited: bool,
    /// Not yet sent.
    pub notes: Vec<Note>,
    /// The workflow whose rounds follow once the plan is implemented.
    pub then_review: Option<WorkflowId>,
    pub progress: Progress,
    /// The plan has ended by itself. Its guidance and its tool stay until the user changes a mode, because taking them
    /// away would make the provider read the whole conversation again.
    pub keeps_guidance: bool,
    /// The tools that planning took away, and those that it added. A move in pi's tree brings back the set of that
    /// moment, so these outlast planning.
    pub hidden_tools: BTreeSet<String>,
    pub added_tools: BTreeSet<String>,
    /// These are the messages that pi-suite has sent in the user's role after a review.
    pub review_messages: Vec<Digest>,
}

impl Default for PlanState {
    fn default() -> Self {
        Self {
            v: VERSION,
            phase: PlanPhase::Idle,
            plan: None,
            previous: None,
            edited: false,
            notes: Vec::new(),
            then_review: None,
            progress: Progress::default(),
            keeps_guidance: false,
            hidden_tools: BTreeSet::new(),
            added_tools: BTreeSet::new(),
            review_messages: Vec::new(),
        }
    }
}

/// Why a conversation's stored plan state cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    #[error(transparent)]
    Damaged(#[from] serde_json::Error),
    #[error("it is from a newer pi-suite")]
    Newer,
}

/// pi-plan's entry.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PlanModeState {
    enabled: bool,
    latest_plan: Option<Arc<str>>,
}

/// pi-revdiff-plan's entry. `{cleared: true}` has none of these fields.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RevdiffState {
    phase: Option<String>,
    last_submitted_path: Option<PathBuf>,
    saved_tools: Option<Vec<String>>,
}

impl PlanState {
    pub fn source(&self) -> Option<PlanSource> {
        match self.phase {
            PlanPhase::Planning(source) => Some(source),
            _ => None,
        }
    }

    /// The plan's text, which is empty if there is no plan.
    pub fn text(&self) -> Arc<str> {
        self.plan.as_ref().map(|plan| Arc::clone(&plan.text)).unwrap_or_default()
    }

    pub fn steps(&self) -> Vec<TrackedStep> {
        self.progress.steps(&self.text())
    }

    /// How many of the steps are ticked or skipped, as in "2/5".
    pub fn fraction(&self) -> String {
        let steps = self.steps();
        format!("{}/{}", steps.iter().filter(|step| !step.is_open()).count(), steps.len())
    }

    /// Whether the plan has steps, and none of them is open.
    pub fn is_complete(&self) -> bool {
        let steps = self.steps();
        !steps.is_empty() && !steps.iter().any(TrackedStep::is_open)
    }

    /// Whether the model has the guidance and the tool for carrying out a plan.
    pub fn is_guided(&self) -> bool {
        self.phase == PlanPhase::Executing || self.keeps_guidance
    }

    /// Starts to carry out the plan. Its steps are numbered from 0 in their present order.
    pub fn approve(&mut self, then_review: Option<WorkflowId>) {
        self.phase = PlanPhase::Executing;
        self.then_review = then_review;
        self.forget_review();
        self.progress = Progress::default();
        self.progress.number_new_steps(&self.text());
    }

    /// Takes in the plan's file as it is now, while the plan is carried out.
    pub fn follow(&mut self, plan: Plan) {
        self.progress.number_new_steps(&plan.text);
        self.plan = Some(plan);
    }

    /// Ticks or unticks the boxes of these steps, in a plan that has no file.
    pub fn set_boxes(&mut self, steps: &[StepId], ticked: bool) {
        let Some(plan) = &mut self.plan else { return };
        plan.text = outline::with_ticks(&plan.text, steps, ticked).into();
    }

    /// The plan has come to its end with no word from the user.
    pub fn end(&mut self) {
        self.phase = PlanPhase::Idle;
        self.keeps_guidance = true;
    }

    /// The user has left plan mode, or has stopped the tracking.
    pub fn leave(&mut self) {
        self.phase = PlanPhase::Idle;
        self.then_review = None;
        self.keeps_guidance = false;
    }

    fn forget_review(&mut self) {
        self.previous = None;
        self.edited = false;
        self.notes.clear();
    }

    pub fn start(&mut self, source: PlanSource) {
        if self.source().is_none() {
            self.then_review = None;
            self.keeps_guidance = false;
            self.progress = Progress::default();
            self.hidden_tools.clear();
            self.added_tools.clear();
        }
        if self.plan.take_if(|plan| plan.path.is_some() != (source == PlanSource::File)).is_some() {
            self.forget_review();
        }
        self.phase = PlanPhase::Planning(source);
    }

    /// The agent's new plan. Submitting the same one again keeps the comparison with the one before.
    pub fn submit(&mut self, plan: Plan) {
        if self.plan.as_ref() != Some(&plan) {
            self.previous = self.plan.as_ref().map(|old| Arc::clone(&old.text));
            self.revise(&plan.text);
        }
        self.plan = Some(plan);
        self.edited = false;
    }

    /// Replaces the plan's text. Notes stay with their lines.
    pub fn revise(&mut self, text: &Arc<str>) {
        let Some(plan) = &mut self.plan else { return };
        if !self.notes.is_empty() {
            let map = LineMap::between(plan.text.as_bytes(), text.as_bytes());
            for lines in self.notes.iter_mut().filter_map(|note| note.lines.as_mut()) {
                *lines = map.follow(lines).lines;
            }
        }
        plan.text = Arc::clone(text);
    }

    /// From the current branch, or `None` if that says nothing. A file's text has yet to be read again.
    /// A record that cannot be read gives an error, since it may have said "planning".
    pub fn restore(session: &Session) -> Result<Option<Self>, RestoreError> {
        let branch = session.branch();
        let last = |name| branch.iter().rev().find_map(|entry| entry.custom(name)).map(|data| data.get());
        // An old extension that is still installed goes on writing its own entries, so ours win.
        if let Some(ours) = last(ENTRY) {
            let mut state: Self = serde_json::from_str(ours)?;
            if state.v != VERSION {
                return Err(RestoreError::Newer);
            }
            if state.phase == PlanPhase::Executing {
                state.progress.adopt_positions(&state.text());
            }
            return Ok(Some(state));
        }
        let talk: Option<PlanModeState> = last(PI_PLAN_ENTRY).map(serde_json::from_str).transpose()?;
        let file: Option<RevdiffState> = last("revdiff-plan-state").map(serde_json::from_str).transpose()?;
        Ok(match (talk.filter(|talk| talk.enabled), file) {
            (Some(talk), _) => Some(Self {
                phase: PlanPhase::Planning(PlanSource::Conversation),
                plan: talk.latest_plan.map(|text| Plan { path: None, text }),
                hidden_tools: ["edit", "write"].map(str::to_owned).into(),
                ..Self::default()
            }),
            (None, Some(file)) => Some(Self {
                phase: match file.phase.as_deref() {
                    Some("planning") => PlanPhase::Planning(PlanSource::File),
                    Some("executing") if file.last_submitted_path.is_some() => PlanPhase::Executing,
                    _ => return Ok(None),
                },
                plan: file.last_submitted_path.map(|path| Plan { path: Some(path), text: "".into() }),
                hidden_tools: file.saved_tools.into_iter().flatten().collect(),
                ..Self::default()
            }),
            (None, None) => None,
        })
    }
}
