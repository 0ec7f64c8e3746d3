//! Finds an item's work among the rows of the timeline.

use crate::checkpoint::{Change, Doubt};
use crate::diff::FilePath;
use crate::features::run::Run;
use crate::features::timeline::{self, SpanKind, Turn};
use crate::features::workflow::ItemSource;

/// Those of `turns` that were steps of the item, over all its attempts.
pub fn turns_of_item(mut turns: Vec<Turn>, run: &Run, item: usize) -> Vec<Turn> {
    turns.retain(|turn| {
        let origin = turn.origin().filter(|origin| Some(origin.began) == run.notes.began);
        let step = origin.and_then(|origin| run.program.steps.get(origin.index?));
        step.is_some_and(|step| step.item == Some(item))
    });
    turns
}

pub fn is_rewind(turn: &Turn) -> bool {
    matches!(turn.kind(), SpanKind::Rewind { .. })
}

/// The rows of the item's latest attempt, without the rewinds that set it aside or restored it.
pub fn latest_attempt(turns: &[Turn]) -> &[Turn] {
    turns.rsplit(is_rewind).find(|attempt| !attempt.is_empty()).unwrap_or_default()
}

/// What the item's latest attempt did to the files, whether or not it has been set aside. `turns` are all the rows.
pub fn changes_of_item(turns: Vec<Turn>, run: &Run, item: usize) -> Vec<Change> {
    own_changes(latest_attempt(&turns_of_item(turns, run, item)), run)
}

/// The plan is the user's, so no change to it is the item's. What a check leaves behind is not the item's either.
pub fn own_changes(turns: &[Turn], run: &Run) -> Vec<Change> {
    let mut changes = timeline::changes_of_agent(turns);
    if let Some(plan) = plan_in_checkpoints(run) {
        for change in &mut changes {
            change.authorship.credit_to_user(plan);
        }
    }
    changes
}

pub fn plan_in_checkpoints(run: &Run) -> Option<&str> {
    match &run.item_plan()?.source {
        ItemSource::File { in_checkpoints, .. } => in_checkpoints.as_deref(),
        _ => None,
    }
}

/// Whether the checkpoints show that none of these turns can have written the plan.
pub fn left_plan_alone(turns: &[Turn], run: &Run) -> bool {
    let Some(plan) = plan_in_checkpoints(run) else { return false };
    let shown = FilePath::from(plan).to_string();
    turns.iter().filter(|turn| *turn.kind() == SpanKind::Turn).all(|turn| {
        let Some(span) = &turn.span else { return false };
        let is_users = matches!(span.authorship.doubt(plan.as_bytes()), Some(Doubt::ByUser | Doubt::OutsideTools));
        let is_unchanged = span.tally.as_ref().is_some_and(|tally| {
            tally.named.len() == tally.files && tally.named.iter().all(|file| !file.path.ends_with(&shown))
        });
        is_users || is_unchanged
    })
}
