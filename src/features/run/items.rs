//! A run's items: which one is at work, and what each has cost.

use std::sync::Arc;

use jiff::SignedDuration;

use super::Run;
use crate::features::timeline::Origin;
use crate::features::workflow::{Action, Item, ItemPlan, ItemState, ItemStep, Source};
use crate::pi::session::Usage;
use crate::text;

/// What the steps of one item took, over all its attempts.
#[derive(Debug, Clone, Copy, Default)]
pub struct ItemCost {
    pub time: SignedDuration,
    pub usage: Usage,
}

impl Run {
    pub fn item_plan(&self) -> Option<&Arc<ItemPlan>> {
        match &self.program.source {
            Source::Items(plan) => Some(plan),
            _ => None,
        }
    }

    /// The index of the item that the current step belongs to.
    pub fn current_item(&self) -> Option<usize> {
        self.current_step()?.item
    }

    pub fn current_item_step(&self) -> Option<&ItemStep> {
        match &self.current_step()?.action {
            Action::Item(step) => Some(step),
            _ => None,
        }
    }

    /// Makes the items that failed or were blocked due again, if nothing else is left of the run.
    pub(super) fn reopen_failed_items(&mut self) {
        if self.current().is_some() || self.failure().is_some() {
            return;
        }
        for item in &mut self.items {
            if matches!(item.state, ItemState::Failed(_) | ItemState::Blocked(_) | ItemState::Working) {
                item.reopen("");
            }
        }
    }

    pub fn undone_items(&self) -> usize {
        self.items.iter().filter(|item| item.state.counts() && !item.state.is_done()).count()
    }

    /// The items of this run with their indices, in the order of the plan.
    pub fn listed_items(&self) -> Vec<(usize, &Item)> {
        let mut listed: Vec<_> = self.items.iter().enumerate().filter(|(_, item)| item.state.counts()).collect();
        listed.sort_by_key(|(_, item)| item.position);
        listed
    }

    /// One for each of [`Self::items`].
    pub fn item_costs(&self) -> Vec<ItemCost> {
        let mut costs = vec![ItemCost::default(); self.items.len()];
        for (step, progress) in self.program.steps.iter().zip(&self.steps) {
            if let Some(cost) = step.item.and_then(|item| costs.get_mut(item)) {
                cost.time += progress.took.unwrap_or_default();
                cost.usage += progress.usage;
            }
        }
        costs
    }

    /// Such as "5 items: 3 done, 1 failed, 1 blocked".
    pub fn item_tally(&self) -> String {
        let listed = self.listed_items();
        let mut tallies = Vec::new();
        for name in ["done", "failed", "blocked", "skipped", "unfinished", "not begun"] {
            let count = listed.iter().filter(|(_, item)| item.state.name() == name).count();
            if count > 0 || name == "done" {
                tallies.push(format!("{count} {name}"));
            }
        }
        format!("{}: {}", text::count(listed.len(), "item"), tallies.join(", "))
    }
}

/// The origin of a span that belongs to the step at `index`.
pub fn origin_at(run: &Run, index: usize) -> Option<Origin> {
    Some(Origin {
        began: run.notes.began?,
        run: run.program.title.clone(),
        phase: run.program.stage_of(index),
        step: run.program.steps[index].label.clone(),
        index: Some(index),
    })
}
