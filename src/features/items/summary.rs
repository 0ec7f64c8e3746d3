//! A run's items as the report and the panels tell of them.

use crate::features::report::{ItemStatus, ReportedItem};
use crate::features::run::Run;
use crate::features::workflow::ItemState;

/// The run's items, in the order of the plan.
pub fn reported_items(run: &Run) -> Vec<ReportedItem> {
    let costs = run.item_costs();
    let mut reported = Vec::new();
    for (index, item) in run.listed_items() {
        let changes = item.changes.clone().unwrap_or_default();
        reported.push(ReportedItem {
            number: index + 1,
            title: item.title.clone(),
            status: match item.state {
                ItemState::Waiting | ItemState::HeldUp(_) | ItemState::Gone => ItemStatus::NotBegun,
                ItemState::Working => ItemStatus::Unfinished,
                ItemState::Done | ItemState::AlreadyDone => ItemStatus::Done,
                ItemState::Failed(_) => ItemStatus::Failed,
                ItemState::Blocked(_) => ItemStatus::Blocked,
                ItemState::Skipped => ItemStatus::Skipped,
            },
            reason: item.state.reason(),
            summary: item.report.as_ref().map(|report| report.summary.clone()),
            tries: item.tries,
            seconds: costs[index].time.as_secs_f64(),
            tokens: costs[index].usage.tokens,
            cost: costs[index].usage.cost,
            files: changes.files,
            added: changes.added,
            removed: changes.removed,
            changed_tests: changes.changed_tests,
            commit: item.commit.clone(),
            cautions: item.cautions(),
        });
    }
    reported
}
