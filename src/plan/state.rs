//! Idle, planning or executing: one state for both ways in, and how it is read back from a session.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use similar::{DiffTag, TextDiff};

use super::markdown::{self, Item};
use crate::pi::session::Session;

pub const ENTRY: &str = "pi-suite-plan";
const VERSION: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Way {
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
    Planning(Way),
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
    pub then_review: Option<u32>,
    /// The tools that planning took away, and those that it added. A move in pi's tree brings back the set of that
    /// moment, so these outlast planning.
    pub hidden_tools: BTreeSet<String>,
    pub added_tools: BTreeSet<String>,
}

impl Default for PlanState {
    fn default() -> Self {
        let (phase, plan, previous, edited, notes, then_review, hidden_tools, added_tools) = Default::default();
        Self { v: VERSION, phase, plan, previous, edited, notes, then_review, hidden_tools, added_tools }
    }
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
    pub fn way(&self) -> Option<Way> {
        match self.phase {
            PlanPhase::Planning(way) => Some(way),
            _ => None,
        }
    }

    pub fn items(&self) -> Vec<Item> {
        self.plan.as_ref().map(|plan| markdown::items(&plan.text)).unwrap_or_default()
    }

    /// A plan with no items is never complete.
    pub fn is_complete(&self) -> bool {
        let items = self.items();
        !items.is_empty() && items.iter().all(|item| item.done)
    }

    pub fn start(&mut self, way: Way) {
        if self.way().is_none() {
            self.then_review = None;

            self.hidden_tools.clear();
            self.added_tools.clear();
        }
        if self.plan.take_if(|plan| plan.path.is_some() != (way == Way::File)).is_some() {
            (self.previous, self.edited, self.notes) = Default::default();
        }
        self.phase = PlanPhase::Planning(way);
    }

    /// The agent's new plan. Submitting the same one again keeps the comparison with the one before.
    pub fn submit(&mut self, plan: Plan) {
        if self.plan.as_ref() != Some(&plan) {
            self.previous = self.plan.as_ref().map(|old| Arc::clone(&old.text));
            self.revise(&plan.text);
        }
        (self.plan, self.edited) = (Some(plan), false);
    }

    /// Replaces the plan's text. Notes stay with their lines.
    pub fn revise(&mut self, text: &Arc<str>) {
        let Some(plan) = &mut self.plan else { return };
        if !self.notes.is_empty() {
            let diff = TextDiff::from_lines(&*plan.text, &**text);
            let last = text.lines().count().saturating_sub(1);
            let moved = |line: usize| {
                let (tag, old, new) =
                    diff.ops().iter().map(|op| op.as_tag_tuple()).find(|(_, old, _)| old.contains(&line))?;
                Some(
                    new.start
                        + if tag == DiffTag::Equal {
                            line - old.start
                        } else {
                            (line - old.start).min(new.len().saturating_sub(1))
                        },
                )
            };
            for lines in self.notes.iter_mut().filter_map(|note| note.lines.as_mut()) {
                let [start, end] = [*lines.start(), *lines.end()].map(|line| moved(line).unwrap_or(last).min(last));
                *lines = start..=end.max(start);
            }
        }
        plan.text = Arc::clone(text);
    }

    /// From the current branch, or `None` if that says nothing. A file's text has yet to be read again.
    /// A record that cannot be read gives an error, since it may have said "planning".
    pub fn restore(session: &Session) -> Result<Option<Self>, String> {
        let branch = session.branch();
        let last = |name| branch.iter().rev().find_map(|entry| entry.custom(name)).map(|data| data.get());
        let damaged = |error: serde_json::Error| error.to_string();
        // An old extension that is still installed goes on writing its own entries, so ours win.
        if let Some(ours) = last(ENTRY) {
            let state: Self = serde_json::from_str(ours).map_err(damaged)?;
            return if state.v == VERSION { Ok(Some(state)) } else { Err("it is from a newer pi-suite".to_owned()) };
        }
        let talk: Option<PlanModeState> =
            last("plan-mode-state").map(serde_json::from_str).transpose().map_err(damaged)?;
        let file: Option<RevdiffState> =
            last("revdiff-plan-state").map(serde_json::from_str).transpose().map_err(damaged)?;
        Ok(match (talk.filter(|talk| talk.enabled), file) {
            (Some(talk), _) => Some(Self {
                phase: PlanPhase::Planning(Way::Conversation),
                plan: talk.latest_plan.map(|text| Plan { path: None, text }),
                hidden_tools: ["edit", "write"].map(str::to_owned).into(),
                ..Self::default()
            }),
            (None, Some(file)) => Some(Self {
                phase: match file.phase.as_deref() {
                    Some("planning") => PlanPhase::Planning(Way::File),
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
