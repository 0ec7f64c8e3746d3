//! What a run stores when it works through a plan item by item. The rules for that are in the `items` module.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::PlannedStep;
use crate::pi::session::EntryId;
use crate::text;

/// The label of the step that ends an attempt which did not succeed.
pub const SET_ASIDE: &str = "set aside";

/// The user's choices for such a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ItemPlan {
    pub source: ItemSource,
    /// The step that decides whether an item is done. With none, the agent's word decides.
    pub check: Option<PlannedStep>,
    pub commits: bool,
    pub review: Option<ItemReview>,
    /// The reviewer's notes on the plan, which every item gets.
    pub notes: String,
    /// The items that have no box, and were finished before this run.
    pub done_before: Vec<ItemId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ItemSource {
    File {
        path: PathBuf,
        /// The path from the top of the work tree, if checkpoints hold the file.
        in_checkpoints: Option<String>,
    },
    /// An approved plan that has no file.
    Text(Arc<str>),
    Checklist,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ItemReview {
    pub after: ReviewAfter,
    pub steps: Vec<PlannedStep>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ReviewAfter {
    EachItem,
    WholePlan,
}

/// Finds an item in its plan or checklist, wherever it has been moved to.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ItemId(pub String);

/// An item keeps its index in the run for good, and the user knows it by that index plus one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    pub id: ItemId,
    pub title: String,
    /// Where it stood in the plan when that was last read.
    pub position: usize,
    pub state: ItemState,
    /// The newest entry of the conversation when the item was first begun.
    pub mark: Option<EntryId>,
    pub tries: u8,
    /// What the agent has reported in the latest try.
    pub report: Option<ItemReport>,
    /// What the user wants the next attempt to know.
    pub hint: Option<String>,
    pub is_skip_asked: bool,
    pub changes: Option<ItemChanges>,
    /// The short hash of its commit.
    pub commit: Option<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ItemState {
    Waiting,
    Working,
    Done,
    /// It was ticked without this run.
    AlreadyDone,
    Failed(String),
    Blocked(String),
    Skipped,
    /// It was not begun, because the item with this title is not done.
    HeldUp(String),
    /// It left the plan before it was begun.
    Gone,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ItemReport {
    pub status: ReportedStatus,
    pub summary: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ReportedStatus {
    Done,
    Blocked,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ItemChanges {
    pub files: usize,
    pub added: usize,
    pub removed: usize,
    /// The tests that were there before, and that the item changed or deleted.
    pub changed_tests: Vec<String>,
}

/// A ticked box, as short digests of its id and of its text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TickedBox(pub String, pub String);

/// A step that the runner hands to the `items` feature. Each does one thing, and then adds the steps that follow.
/// Doing one twice is harmless, so a run that was killed simply does its last one again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ItemStep {
    /// Read the plan, and begin the next item.
    Choose {
        follows_failure: bool,
    },
    /// Take back the agent's ticks, which are all but these, and read its report.
    AfterTry(Vec<TickedBox>),
    AfterCheck {
        is_reviewed: bool,
    },
    /// Take back the ticks that the review made, which are all but these.
    AfterReview(Vec<TickedBox>),
    /// Count the item's changes. It is then ticked if it is to end as done, and otherwise set aside.
    Measure(ItemState),
    Tick,
    Commit,
    /// Bring git's index up to date with the commit.
    AfterCommit,
    /// Take the tick back, because the commit was refused.
    Untick,
    SetAside(ItemState),
}

impl ItemStep {
    /// Whether it does something that the user would look for in a list of steps.
    pub fn is_shown(&self) -> bool {
        matches!(self, Self::Tick | Self::Commit | Self::SetAside(_))
    }

    pub fn label(&self) -> &'static str {
        match self {
            Self::Tick => "tick",
            Self::Commit | Self::AfterCommit => "commit",
            Self::SetAside(_) => SET_ASIDE,
            Self::Measure(_) => "diff",
            _ => "plan",
        }
    }

    pub fn text(&self) -> &'static str {
        match self {
            Self::Tick => "the item's boxes",
            Self::Commit | Self::AfterCommit | Self::SetAside(_) | Self::Measure(_) => "the item's changes",
            _ => "read the plan",
        }
    }
}

impl Item {
    pub fn new(id: ItemId, title: String, position: usize) -> Self {
        Self {
            id,
            title,
            position,
            state: ItemState::Waiting,
            mark: None,
            tries: 0,
            report: None,
            hint: None,
            is_skip_asked: false,
            changes: None,
            commit: None,
            warnings: Vec::new(),
        }
    }

    /// What the user should look at before they trust the item.
    pub fn cautions(&self) -> Vec<String> {
        let mut cautions = Vec::new();
        if let Some(changes) = self.changes.as_ref().filter(|changes| !changes.changed_tests.is_empty()) {
            cautions.push(format!("It changed or deleted existing tests: {}", changes.changed_tests.join(", ")));
        }
        cautions.extend(self.warnings.iter().cloned());
        cautions
    }

    /// Makes the item due for another attempt, which is told how this one ended.
    pub fn reopen(&mut self, users_hint: &str) {
        let mut told = Vec::from_iter(self.state.reason().map(|why| format!("The reason: {why}")));
        if !users_hint.is_empty() {
            told.push(format!("The user says: {users_hint}"));
        }
        self.hint = Some(told.join("\n"));
        self.state = ItemState::Waiting;
    }

    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

impl ItemState {
    pub fn is_done(&self) -> bool {
        matches!(self, Self::Done | Self::AlreadyDone)
    }

    pub fn is_set_aside(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Blocked(_) | Self::Skipped)
    }

    /// Whether the item is a part of this run's work.
    pub fn counts(&self) -> bool {
        !matches!(self, Self::AlreadyDone | Self::Gone)
    }

    /// Its name in `--json` and in a summary.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Waiting | Self::HeldUp(_) => "not begun",
            Self::Working => "unfinished",
            Self::Done => "done",
            Self::AlreadyDone => "already done",
            Self::Failed(_) => "failed",
            Self::Blocked(_) => "blocked",
            Self::Skipped => "skipped",
            Self::Gone => "removed",
        }
    }

    pub fn reason(&self) -> Option<String> {
        match self {
            Self::Failed(why) | Self::Blocked(why) => Some(why.clone()),
            Self::HeldUp(title) => Some(format!("it depends on “{}”", text::preview(title, 60))),
            _ => None,
        }
    }
}
