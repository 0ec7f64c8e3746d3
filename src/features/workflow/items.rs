//! The program of a run that works through a plan item by item. The `conductor` module carries it out.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Amount, PlannedStep};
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
    /// The user has agreed to the commands in the items' `Check:` lines.
    #[serde(default)]
    pub runs_own_checks: bool,
    /// How many seconds such a command may take, if the user has chosen that.
    #[serde(default)]
    pub own_check_timeout: Option<Amount>,
    #[serde(default)]
    pub verifier: VerifierChoice,
    #[serde(default)]
    pub tries: Tries,
    #[serde(default)]
    pub selection: Selection,
    /// The files beside the plan that specify its work.
    #[serde(default)]
    pub specifications: Vec<PathBuf>,
    /// The check is expected to fail before the first item.
    #[serde(default)]
    pub allows_red: bool,
    /// How many items may be at work at once, if the user has chosen that.
    #[serde(default)]
    pub jobs: Option<u8>,
}

/// Which items the agent gets. By default those are all but the ones for a person.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Selection {
    /// The user has chosen these, even if they are for a person.
    pub taken: Vec<ItemId>,
    /// No other item is done, not even one that is added to the plan later.
    pub is_closed: bool,
}

impl ItemPlan {
    /// Each job is a pi and a workspace of its own.
    pub const MOST_JOBS: u8 = 16;

    pub fn jobs(&self) -> usize {
        self.jobs.unwrap_or(1).max(1).into()
    }

    /// The models that the run names, besides its own.
    pub fn other_models(&self) -> Vec<&str> {
        let review = self.review.iter().flat_map(|review| &review.steps).map(|step| step.options.model.as_deref());
        review.chain([self.verifier.model(), self.tries.escalate_model.as_deref()]).flatten().collect()
    }
}

/// Who reads an item's work once its check has passed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum VerifierChoice {
    #[default]
    RunsModel,
    Model(String),
    Off,
}

impl VerifierChoice {
    pub fn model(&self) -> Option<&str> {
        if let Self::Model(model) = self { Some(model) } else { None }
    }
}

/// How much is spent on an item before it is set aside.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tries {
    pub most: u8,
    /// The last try is a fresh context on this model.
    pub escalate_model: Option<String>,
    /// In US dollars.
    pub max_cost: Option<Amount>,
}

impl Tries {
    /// The user can ask for no more than this many.
    pub const LIMIT: u8 = 20;
}

impl Default for Tries {
    fn default() -> Self {
        Self { most: 3, escalate_model: None, max_cost: None }
    }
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
