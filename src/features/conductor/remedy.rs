//! What the user can order for an item once they have seen how it went, and when they can.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::item::Stage;
use super::{Item, ItemState, PlanRun};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Remedy {
    /// Have it worked on again with these words, which may be none.
    Mend(String),
    Drop,
    /// Land its set-aside work without the verifier's yes.
    Accept,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ItemOrder {
    /// The number by which the user knows the item.
    pub number: usize,
    pub remedy: Remedy,
}

/// Orders for the run that began at this time. With none, the run is to go on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunOrders {
    pub run: Timestamp,
    pub orders: Vec<ItemOrder>,
}

#[derive(Debug, thiserror::Error)]
pub enum RemedyError {
    #[error("The run has no item {0}.")]
    NoSuchItem(usize),
    #[error("Item {0} was ticked without this run. Untick it and resume, to have it done.")]
    NotOfThisRun(usize),
    #[error("Item {0} is at work. Steer its worker, or skip it first.")]
    AtWork(usize),
    #[error("Item {0} is dropped already.")]
    AlreadyDropped(usize),
    #[error("Item {0} is being dropped.")]
    BeingDropped(usize),
    #[error("Item {0} has no work that is set aside, so there is nothing to accept.")]
    NothingToAccept(usize),
    #[error("Item {0} worked in your own files, as this folder is not in git. So its changes are not known.")]
    OutsideGit(usize),
    #[error("Item {0} is from an earlier pi-suite. Restore or revert it by hand, or have it worked on again.")]
    FromEarlierVersion(usize),
}

impl PlanRun {
    pub fn permit(&self, &ItemOrder { number, ref remedy }: &ItemOrder) -> Result<(), RemedyError> {
        let index = number.wrapping_sub(1);
        let item = self.items.get(index).filter(|item| !item.is_follow_up() && item.state != ItemState::Gone);
        let item = item.ok_or(RemedyError::NoSuchItem(number))?;
        let carrier = &self.items[self.carrier_of(index)];
        let may_have_landed = matches!(carrier.stage(), Some(Stage::Land(_) | Stage::Tick));
        let is_due_drop = |(_, other): (usize, &Item)| other.kind.is_drop() && other.is_undone();
        match (&item.state, remedy) {
            (ItemState::AlreadyDone, _) => Err(RemedyError::NotOfThisRun(number)),
            (ItemState::Working, _) if self.is_active() || may_have_landed => Err(RemedyError::AtWork(number)),
            _ if self.follow_ups_of(self.carrier_of(index)).any(is_due_drop) => Err(RemedyError::BeingDropped(number)),
            (_, Remedy::Mend(_)) => Ok(()),
            (ItemState::Dropped, _) => Err(RemedyError::AlreadyDropped(number)),
            (ItemState::Done, Remedy::Drop) => self.require_known_work(carrier, number),
            (_, Remedy::Drop) => Ok(()),
            (_, Remedy::Accept) => {
                let set_aside = &self.items[self.acceptable(index).ok_or(RemedyError::NothingToAccept(number))?];
                self.require_known_work(set_aside, number)
            }
        }
    }

    fn require_known_work(&self, item: &Item, number: usize) -> Result<(), RemedyError> {
        if self.project.top.is_none() {
            return Err(RemedyError::OutsideGit(number));
        }
        if !item.work.is_empty() && item.tree_change().is_none() {
            return Err(RemedyError::FromEarlierVersion(number));
        }
        Ok(())
    }

    /// The index of what accepting this item would land: the item that carries its work, or its latest mend.
    pub(super) fn acceptable(&self, index: usize) -> Option<usize> {
        let is_done = self.items[index].state == ItemState::Done;
        let found = if is_done { self.follow_ups_of(index).next_back()?.0 } else { self.carrier_of(index) };
        let item = &self.items[found];
        // An item that has changed nothing may be true already, whatever the verifier says.
        let has_result = !item.work.is_empty() || item.verdict.is_some();
        (item.state.is_set_aside() && !item.kind.is_drop() && has_result).then_some(found)
    }
}
