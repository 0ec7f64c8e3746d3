//! All that is known of a plan's run. The journal holds exactly this.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::evidence::Baseline;
use super::{Item, ItemKind, ItemState};
use crate::checkpoint::TreeChange;
use crate::features::run::state::{ListedStep, RunState, Spent, run_id};
use crate::features::workflow::{Amendment, ItemPlan, ItemSource, Program};
use crate::git::ObjectId;
use crate::pi::catalog::{Catalog, KnownModel};
use crate::pi::protocol::ModelChoice;
use crate::pi::session::Usage;
use crate::sandbox::Mechanism;

#[derive(Debug, Clone, PartialEq)]
pub struct PlanRun {
    pub began: Timestamp,
    pub program: Program,
    plan: Arc<ItemPlan>,
    pub project: Project,
    pub overall: Overall,
    pub spent: Spent,
    /// Every item that the plan has had.
    pub items: Vec<Item>,
    /// Each step is added as it begins.
    pub steps: Vec<ListedStep>,
    /// The paths that each landing has changed, one after the other.
    pub landed_paths: Vec<String>,
}

/// Where the run works, as it was found at the start.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Project {
    /// The folder of the user's pi, in which the check runs.
    pub folder: PathBuf,
    /// The top of the work tree. Outside git there is none, and items work in place.
    pub top: Option<PathBuf>,
    /// The run's branch. There is none if HEAD was detached.
    pub branch: Option<String>,
    /// The run's own folder, outside every workspace.
    pub store: PathBuf,
}

impl Project {
    /// The folder of the workers' conversations.
    pub fn sessions(&self) -> PathBuf {
        self.store.join("sessions")
    }
}

/// What holds for the run as a whole.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Overall {
    pub state: RunState,
    /// The index of the step whose failure ended the run. That is the provider's, or one in the evening check.
    pub failure: Option<usize>,
    /// Why the run ended before its items did.
    pub given_up: Option<String>,
    /// How many items have failed since the last that was done.
    pub set_aside_in_a_row: u8,
    /// No model has answered since the run began or was resumed.
    #[serde(default)]
    pub is_in_evening_check: bool,
    /// The tokens of the smallest context among the run's models.
    #[serde(default)]
    pub smallest_window: Option<u32>,
    /// The budget counts from here. Resuming a run that has used it up grants it again.
    pub budget_from: Spent,
    pub model: ModelChoice,
    /// The plan's file, which may have moved.
    pub plan_file: Option<PathBuf>,
    /// The commit that the last item began at has that file.
    pub is_plan_committed: bool,
    /// The files that the first item began with.
    pub first_tree: Option<ObjectId>,
    /// The newest commit of the run's branch that the run has seen.
    pub last_tip: Option<ObjectId>,
    /// Why the commits are on [`PlanRun::waiting_branch`], if they are.
    pub why_waiting: Option<String>,
    pub has_had_first_check: bool,
    #[serde(default)]
    pub baseline: Baseline,
    /// What the last reading of the plan was unsure of, or left out.
    #[serde(default)]
    pub plan_warnings: Vec<String>,
    pub last_check: Option<LastCheck>,
    /// The ignored files and folders that were changed in a workspace.
    pub changed_ignored: BTreeSet<String>,
    /// If any part of the run has had no sandbox, this says so.
    #[serde(default)]
    pub sandbox: Option<SandboxUse>,
    /// What the sandbox has refused, and to whom.
    #[serde(default)]
    pub refused: Vec<String>,
    /// While this is set, the run does only follow-ups. It was in this state before them.
    #[serde(default)]
    pub before_follow_ups: Option<RunState>,
    /// The last complete answer of any worker.
    pub answer: Option<Arc<str>>,
}

impl Overall {
    /// How many bytes of one text a prompt may quote, up to `most`. That is a quarter of the window, at three a token.
    pub fn quotable(&self, most: usize) -> usize {
        self.smallest_window.map_or(most, |tokens| most.min(tokens as usize / 4 * 3))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SandboxUse {
    #[serde(rename = "mechanism")]
    Proven(Mechanism),
    /// There is no sandbox, for this reason.
    None(String),
}

/// The check of what the run has left, in a fresh workspace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastCheck {
    /// The short hash of the commit. A run that makes no commits has the user's files checked.
    pub commit: Option<String>,
    /// Such as "npm ci exited with status 1".
    pub failure: Option<String>,
}

/// What the steps of one item took, over all its attempts.
#[derive(Debug, Clone, Default)]
pub struct ItemCost {
    pub time: SignedDuration,
    pub usage: Usage,
    /// The verifier's share of that.
    pub verifier: Usage,
    /// The models that have worked on it, apart from the verifier's.
    pub models: Vec<String>,
}

/// The label of a step in which the agent is sent one of the conductor's own messages.
pub const AGENT: &str = "agent";
/// The label of the verifier's steps.
pub const VERIFIER: &str = "verifier";

impl PlanRun {
    /// Returns `None` unless the program is that of a plan.
    pub fn new(began: Timestamp, program: Program, project: Project) -> Option<Self> {
        let plan = Arc::clone(program.source.item_plan()?);
        let overall = Overall {
            state: RunState::Active,
            failure: None,
            given_up: None,
            set_aside_in_a_row: 0,
            is_in_evening_check: true,
            smallest_window: None,
            budget_from: Spent::default(),
            model: ModelChoice::default(),
            plan_file: if let ItemSource::File { path } = &plan.source { Some(path.clone()) } else { None },
            is_plan_committed: false,
            first_tree: None,
            last_tip: None,
            why_waiting: None,
            has_had_first_check: false,
            baseline: Baseline::default(),
            plan_warnings: Vec::new(),
            last_check: None,
            changed_ignored: BTreeSet::new(),
            sandbox: None,
            refused: Vec::new(),
            before_follow_ups: None,
            answer: None,
        };
        let (items, steps, landed_paths) = Default::default();
        Some(Self { began, program, plan, project, overall, spent: Spent::default(), items, steps, landed_paths })
    }

    pub fn id(&self) -> String {
        run_id(self.began)
    }

    pub fn plan(&self) -> &Arc<ItemPlan> {
        &self.plan
    }

    pub fn is_active(&self) -> bool {
        self.overall.state == RunState::Active
    }

    /// The run's own model, and all others that it names.
    pub fn models<'a>(&self, catalog: &'a Catalog) -> Vec<&'a KnownModel> {
        let names = self.program.other_models().into_iter().map(Some).chain([self.overall.model.model.as_deref()]);
        names.filter_map(|name| catalog.chosen(name)).collect()
    }

    pub fn has_failed_evening_check(&self) -> bool {
        self.overall.is_in_evening_check && self.overall.failure.is_some() && !self.does_only_follow_ups()
    }

    /// A budget counts from the moment at which it is set.
    pub fn amend(&mut self, amendment: &Amendment) {
        self.program.amend(amendment);
        if let Some(plan) = self.program.source.item_plan() {
            self.plan = Arc::clone(plan);
        }
        if amendment.sets_budget() {
            self.overall.budget_from = self.spent;
        }
    }

    /// The branch on which the commits wait if they cannot land on the user's.
    pub fn waiting_branch(&self) -> String {
        format!("pi-suite-{}", self.id())
    }

    /// The name by which a terminal attaches to a worker.
    pub fn worker_name(&self, worker: usize) -> String {
        format!("worker-{}-{}", worker + 1, self.id())
    }

    /// This file has the plan as it was last read.
    pub fn plan_copy(&self) -> Option<PathBuf> {
        let ItemSource::File { path } = &self.plan.source else { return None };
        Some(self.project.store.join("plan").join(path.file_name().map(Path::new)?))
    }

    pub fn undone_items(&self) -> usize {
        self.items.iter().filter(|item| item.is_undone()).count()
    }

    pub fn does_only_follow_ups(&self) -> bool {
        self.overall.before_follow_ups.is_some()
    }

    /// The number by which the user knows the item with this index. A follow-up has that of its item.
    pub fn number_of(&self, index: usize) -> usize {
        self.items[index].kind.follows().unwrap_or(index) + 1
    }

    /// The item's mends and drops with their indices, the oldest first.
    pub fn follow_ups_of(&self, index: usize) -> impl DoubleEndedIterator<Item = (usize, &Item)> {
        let items = self.items.iter().enumerate();
        items.filter(move |(_, item)| item.kind.follows() == Some(index) && item.state != ItemState::Gone)
    }

    /// The index of the item whose commit has this one's work. That is its own, unless it is a lead.
    pub fn carrier_of(&self, index: usize) -> usize {
        self.items[index].leads_to.unwrap_or(index)
    }

    /// The indices of the item and of those that share its commit.
    pub fn sharing_commit_with(&self, index: usize) -> Vec<usize> {
        let carrier = self.carrier_of(index);
        (0..self.items.len()).filter(|&other| self.carrier_of(other) == carrier).collect()
    }

    /// All that has landed for a done item: the item that carries its commit, and then the mends.
    pub fn landed_for(&self, index: usize) -> Vec<&Item> {
        let follow_ups = self.sharing_commit_with(index).into_iter().flat_map(|member| self.follow_ups_of(member));
        let mut landed: Vec<&Item> = follow_ups.map(|(_, item)| item).filter(|item| item.landed.is_some()).collect();
        landed.sort_by_key(|item| item.landed.as_ref().map(|landed| landed.at));
        landed.insert(0, &self.items[self.carrier_of(index)]);
        landed
    }

    /// All of that as one change, or else the item's own.
    pub fn work_in_one(&self, index: usize) -> Option<&TreeChange> {
        let landed = self.landed_for(index);
        landed.last()?.whole.as_ref().map(|whole| &whole.change).or(landed[0].tree_change())
    }

    /// The changes that take all of that out again.
    pub fn reversal_of(&self, index: usize) -> Vec<TreeChange> {
        self.landed_for(index).iter().rev().filter_map(|item| item.tree_change()).map(TreeChange::opposite).collect()
    }

    /// The items that come before this one and share its commit.
    pub fn leads_of(&self, item: &Item) -> Vec<&Item> {
        item.attempt.iter().flat_map(|attempt| &attempt.leads).map(|&index| &self.items[index]).collect()
    }

    /// The items of this run with their indices, in the order of the plan. A review of the whole is among them only if
    /// there is something to see.
    pub fn listed_items(&self) -> Vec<(usize, &Item)> {
        let is_listed = |item: &Item| match item.kind {
            ItemKind::Planned => true,
            ItemKind::WholeReview => !item.state.is_done() || !item.work.is_empty(),
            ItemKind::Mend(_) | ItemKind::Drop(_) => false,
        };
        let mut listed: Vec<_> =
            self.items.iter().enumerate().filter(|(_, item)| item.state.counts() && is_listed(item)).collect();
        listed.sort_by_key(|(_, item)| item.position);
        listed
    }

    /// One for each of [`Self::items`].
    pub fn item_costs(&self) -> Vec<ItemCost> {
        let mut costs = vec![ItemCost::default(); self.items.len()];
        for step in &self.steps {
            if let Some(cost) = step.item.and_then(|item| costs.get_mut(item)) {
                cost.time += step.progress.took.unwrap_or_default();
                cost.usage += step.progress.usage;
                if step.label == VERIFIER {
                    cost.verifier += step.progress.usage;
                    continue;
                }
                for model in &step.progress.models {
                    if !cost.models.contains(model) {
                        cost.models.push(model.clone());
                    }
                }
            }
        }
        costs
    }

    pub fn verifier_usage(&self) -> Usage {
        let mut usage = Usage::default();
        for cost in self.item_costs() {
            usage += cost.verifier;
        }
        usage
    }

    /// Outside git, these are not known.
    pub fn changed_files(&self) -> Option<Vec<String>> {
        let sorted: BTreeSet<&String> = self.landed_paths.iter().collect();
        self.project.top.as_ref().map(|_| sorted.into_iter().cloned().collect())
    }

    /// Why the budget pauses the run, if it does.
    pub fn over_budget(&self) -> Option<String> {
        let from = self.overall.budget_from;
        self.program.budget.reached(self.spent.usage.since(from.usage), self.spent.time - from.time)
    }

    /// Until the budget's minutes are used up.
    pub fn time_left(&self) -> Option<SignedDuration> {
        Some(self.program.budget.minutes?.minutes() - (self.spent.time - self.overall.budget_from.time))
    }
}
