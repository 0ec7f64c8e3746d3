//! What a report says of each item, if its run went through a plan item by item.

use serde::{Deserialize, Serialize};

use crate::checkpoint::AnyChange;
use crate::features::conductor::{Evidence, ItemState, PlanRun, Verdict};
use crate::text;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReportedItem {
    /// The N of `/plan:retry N`.
    pub number: usize,
    pub title: String,
    pub status: ItemStatus,
    pub reason: Option<String>,
    /// The agent's own account of it.
    pub summary: Option<String>,
    /// What the agent has assumed or doubts.
    #[serde(default)]
    pub decisions: Vec<String>,
    #[serde(default)]
    pub evidence: Evidence,
    #[serde(default)]
    pub verdict: Option<Verdict>,
    /// The models that have worked on it, in that order.
    #[serde(default)]
    pub models: Vec<String>,
    pub tries: u8,
    pub seconds: f64,
    pub tokens: u64,
    pub cost: f64,
    /// The verifier's share of the tokens and the cost.
    #[serde(default)]
    pub verifier_tokens: u64,
    #[serde(default)]
    pub verifier_cost: f64,
    pub files: usize,
    pub added: usize,
    pub removed: usize,
    /// The files that say what is checked, if the check fails with them as they were.
    pub changed_tests: Vec<String>,
    pub commit: Option<String>,
    /// Each is a reason to look at the item before trusting it.
    pub cautions: Vec<String>,
    /// What it did to the files, from which any conversation shows its diff and brings it back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub work: Vec<AnyChange>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ItemStatus {
    #[default]
    #[serde(rename = "not begun")]
    #[strum(to_string = "not begun")]
    NotBegun,
    Unfinished,
    Done,
    Failed,
    Blocked,
    Skipped,
    #[serde(rename = "for a person")]
    #[strum(to_string = "for a person")]
    ForPerson,
}

impl ReportedItem {
    pub fn is_set_aside(&self) -> bool {
        matches!(self.status, ItemStatus::Failed | ItemStatus::Blocked | ItemStatus::Skipped)
    }

    /// Such as "Item 2 (Parse dates)".
    pub fn name(&self) -> String {
        format!("Item {} ({})", self.number, text::preview(&self.title, 60))
    }

    /// Such as "+12 -3", or nothing if no file changed.
    pub fn counts_text(&self) -> String {
        if self.files == 0 { String::new() } else { format!("+{} -{}", self.added, self.removed) }
    }

    pub fn time_text(&self) -> String {
        if self.tries == 0 { String::new() } else { super::duration_text(self.seconds) }
    }

    /// What is known of the item. Each statement comes after its source: "Measured", "Judged" or "Claimed".
    pub fn statements(&self) -> Vec<(&'static str, String)> {
        let mut statements: Vec<_> = self.evidence.sentences().into_iter().map(|fact| ("Measured", fact)).collect();
        if !self.models.is_empty() {
            statements.push(("Measured", format!("the work is that of {}", self.models.join(", then "))));
        }
        statements.extend(self.verdict.as_ref().map(|Verdict { status, reason }| {
            let is_true_already = self.evidence.is_unchanged && self.status == ItemStatus::Done;
            ("Judged", if is_true_already { format!("true already: {reason}") } else { format!("{status}: {reason}") })
        }));
        let summary = self.summary.iter().filter(|summary| Some(*summary) != self.reason.as_ref());
        statements.extend(summary.chain(&self.decisions).map(|claim| ("Claimed", claim.clone())));
        statements
    }

    /// Its lines under "What needs you".
    pub fn needs(&self) -> Vec<String> {
        let mut needs = Vec::new();
        match (&self.reason, self.status) {
            (Some(why), ItemStatus::Failed) => needs.push(format!("{} failed: {why}", self.name())),
            (Some(why), status) => needs.push(format!("{} is {status}: {why}", self.name())),
            (None, ItemStatus::Skipped) => needs.push(format!("{} was skipped", self.name())),
            (None, ItemStatus::ForPerson) => {
                needs.push(format!("{} is for a person, and was left to you", self.name()));
            }
            (None, _) => {}
        }
        for caution in &self.cautions {
            needs.push(format!("{}: {caution}", self.name()));
        }
        needs
    }
}

/// The run's items, in the order of the plan.
pub fn reported_items(run: &PlanRun) -> Vec<ReportedItem> {
    let costs = run.item_costs();
    let mut reported = Vec::new();
    for (index, item) in run.listed_items() {
        let changes = item.changes.clone().unwrap_or_default();
        reported.push(ReportedItem {
            number: index + 1,
            title: item.title.clone(),
            status: match item.state {
                ItemState::Waiting
                | ItemState::HeldUp(_)
                | ItemState::Dropped(_)
                | ItemState::Gone
                | ItemState::LeftOut => ItemStatus::NotBegun,
                ItemState::Working => ItemStatus::Unfinished,
                ItemState::Done | ItemState::AlreadyDone => ItemStatus::Done,
                ItemState::Failed(_) => ItemStatus::Failed,
                ItemState::Blocked(_) => ItemStatus::Blocked,
                ItemState::Skipped => ItemStatus::Skipped,
                ItemState::ForPerson => ItemStatus::ForPerson,
            },
            reason: item.state.reason(),
            summary: item.report.as_ref().map(|report| report.summary.clone()),
            decisions: item.decisions.clone(),
            evidence: item.evidence.clone(),
            verdict: item.verdict.clone(),
            models: costs[index].models.clone(),
            tries: item.tries,
            seconds: costs[index].time.as_secs_f64(),
            tokens: costs[index].usage.tokens,
            cost: costs[index].usage.cost,
            verifier_tokens: costs[index].verifier.tokens,
            verifier_cost: costs[index].verifier.cost,
            files: changes.files,
            added: changes.added,
            removed: changes.removed,
            changed_tests: item
                .evidence
                .test_files
                .iter()
                .filter(|_| item.evidence.old_tests.is_some())
                .cloned()
                .collect(),
            commit: item.commit.clone(),
            cautions: item.warnings.clone(),
            work: item.work.clone(),
        });
    }
    reported
}
