//! Items that share a check and a commit. A lead writes tests that fail, and a later item makes them pass.
//!
//! The later item's attempt carries them all: each lead has a turn in its workspace, and then ends as that item does.

use super::Conductor;
use crate::features::conductor::item::{Attempt, Stage};
use crate::features::conductor::{Item, ItemState};

impl Conductor {
    /// The index of the item whose turn it is on this worker.
    pub(super) fn speaker(&self, number: usize) -> Option<usize> {
        self.item_of(number).map(|(index, item)| item.lead_at_work().unwrap_or(index))
    }

    /// A lead's turn has been captured, so the next item gets its own. Returns whether it was a lead's.
    pub(super) fn pass_to_next_item(&mut self, number: usize) -> bool {
        let Some(attempt) = self.attempt(number).filter(|attempt| attempt.leads_done < attempt.leads.len()) else {
            return false;
        };
        attempt.leads_done += 1;
        self.set_stage(number, Stage::Try(None));
        true
    }

    /// The item has landed, so its leads are due for their ticks.
    pub(super) fn land_leads(&mut self, index: usize) {
        let Item { landed, commit, attempt, verdict, evidence, is_accepted, .. } = self.run.items[index].clone();
        for lead in attempt.into_iter().flat_map(|attempt| attempt.leads) {
            let lead = &mut self.run.items[lead];
            (lead.landed, lead.commit, lead.verdict) = (landed.clone(), commit.clone(), verdict.clone());
            (lead.evidence.check_passes, lead.is_accepted) = (evidence.check_passes, is_accepted);
            lead.attempt = Some(Attempt::new(Stage::Tick));
        }
    }

    pub(super) fn set_leads_aside(&mut self, index: usize, ending: &ItemState) {
        let why = format!("it shares its commit with item {}, which is not done", index + 1);
        for lead in self.run.items.iter_mut().filter(|it| it.leads_to == Some(index) && it.state == ItemState::Working)
        {
            lead.state = match ending {
                ItemState::Skipped | ItemState::Lost(_) => ending.clone(),
                _ => ItemState::Failed(why.clone()),
            };
        }
    }

    /// A lead is due again if the attempt that carried it has gone, as it has if the user finished that item by hand.
    pub(super) fn free_stray_leads(&mut self) {
        let items = &mut self.run.items;
        for index in 0..items.len() {
            let is_carried = items[index].leads_to.is_some_and(|last| items[last].attempt.is_some());
            if items[index].state == ItemState::Working && items[index].attempt.is_none() && !is_carried {
                items[index].state = ItemState::Waiting;
            }
        }
    }
}
