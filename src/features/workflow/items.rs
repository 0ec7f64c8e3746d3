//! The program of a run that works through a plan item by item. The `conductor` module carries it out.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::PlannedStep;
use crate::config::sandbox::Allowances;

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
    /// The project's command for a fresh checkout, such as `npm ci`, if the user has agreed to it.
    #[serde(default)]
    pub set_up: Option<String>,
    #[serde(default)]
    pub sandbox: SandboxChoice,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SandboxChoice {
    #[default]
    On,
    /// The project has asked for these, and the user has agreed.
    Widened(Allowances),
    Off,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ItemSource {
    File {
        path: PathBuf,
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
