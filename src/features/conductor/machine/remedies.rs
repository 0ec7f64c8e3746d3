//! Carries out what the user orders for an item.
//!
//! An item that is done stays so while it is mended or dropped. That work is a follow-up: an item of its own, outside
//! the plan, which takes the same way through the check to a commit. So no commit is ever rewritten.

use super::Conductor;
use crate::features::conductor::item::{Attempt, Stage};
use crate::features::conductor::task::Task;
use crate::features::conductor::{Item, ItemKind, ItemOrder, ItemState, Remedy, prompts};
use crate::features::workflow::ItemId;

const NO_LONGER_DONE: &str = "the item is no longer done";

impl Conductor {
    /// The orders must have been permitted. A run that is not active is to be resumed next, and then does only the
    /// follow-ups, unless an item that is not done is to be finished.
    pub fn take_orders(&mut self, orders: &[ItemOrder]) {
        let mut goes_on = false;
        for ItemOrder { number, remedy } in orders {
            let index = number - 1;
            let is_done = self.run.items[index].state == ItemState::Done;
            goes_on |= !is_done && *remedy != Remedy::Drop;
            match remedy {
                Remedy::Mend(words) if is_done => self.add_follow_up(ItemKind::Mend(index), words),
                Remedy::Mend(words) => self.reopen(index, words),
                Remedy::Drop if is_done => self.add_follow_up(ItemKind::Drop(self.run.carrier_of(index)), ""),
                Remedy::Drop => self.drop_undone(index),
                Remedy::Accept => self.accept(index),
            }
        }
        (self.has_concluded, self.is_none_ready) = (false, false);
        if goes_on {
            self.run.overall.before_follow_ups = None;
        } else if !self.run.is_active() {
            let overall = &mut self.run.overall;
            overall.before_follow_ups.get_or_insert(overall.state.clone());
            // An item that was paused waits with its files kept, as it does after a kill.
            let held = self.workers.iter().filter_map(|worker| worker.item);
            for index in held.filter(|&index| !self.run.items[index].is_follow_up()).collect::<Vec<_>>() {
                self.release(index, true);
            }
        }
    }

    /// The item and those that share its commit, as far as they are not done.
    fn undone_with(&self, index: usize) -> Vec<usize> {
        let mut sharing = self.run.sharing_commit_with(index);
        sharing.retain(|&other| !self.run.items[other].state.is_done());
        sharing
    }

    fn reopen(&mut self, index: usize, words: &str) {
        for index in self.undone_with(index) {
            self.release(index, true);
            self.run.items[index].reopen(words);
        }
    }

    fn drop_undone(&mut self, index: usize) {
        for index in self.undone_with(index) {
            self.release(index, true);
            let item = &mut self.run.items[index];
            (item.state, item.attempt) = (ItemState::Dropped, None);
        }
    }

    /// The item's last follow-up is taken up again if it was set aside, so that an answer reaches its question.
    fn add_follow_up(&mut self, kind: ItemKind, words: &str) {
        let Some(followed) = kind.follows() else { return };
        let latest = self.run.follow_ups_of(followed).next_back().map(|(index, _)| index);
        let items = &mut self.run.items;
        if let Some(set_aside) = latest.map(|index| &mut items[index]).filter(|item| item.state.is_set_aside()) {
            if set_aside.kind == kind {
                return set_aside.reopen(words);
            }
            set_aside.state = ItemState::Gone;
        }
        let id = ItemId(format!("follow-up-{}", items.len()));
        let mut follow_up = Item { kind, ..Item::new(id, items[followed].title.clone(), usize::MAX) };
        follow_up.reopen(words);
        items.push(follow_up);
    }

    fn accept(&mut self, index: usize) {
        let Some(index) = self.run.acceptable(index) else { return };
        let mut leads = self.undone_with(index);
        leads.retain(|&lead| lead != index);
        for &lead in &leads {
            self.run.items[lead].state = ItemState::Working;
        }
        let item = &mut self.run.items[index];
        item.hint = Some(prompts::accepted(item));
        item.is_accepted = true;
        item.state = ItemState::Working;
        item.attempt = Some(Attempt { leads_done: leads.len(), leads, ..Attempt::of_order() });
        self.call_off_items_that_lack_another(|stage| *stage == Stage::Apply);
    }

    /// Follow-ups are done one at a time, in the order in which the user has asked for them.
    pub(super) fn due_follow_up(&mut self) -> Option<usize> {
        let items = &mut self.run.items;
        if items.iter().any(|item| item.is_follow_up() && item.attempt.is_some()) {
            return None;
        }
        for index in 0..items.len() {
            match items[index].kind.follows().filter(|_| items[index].state.is_due()) {
                Some(followed) if items[followed].state == ItemState::Done => return Some(index),
                Some(_) => items[index].state = ItemState::Failed(NO_LONGER_DONE.to_owned()),
                None => {}
            }
        }
        None
    }

    pub(super) fn applying_task(&self, number: usize) -> Option<Task> {
        let (_, item) = self.item_of(number)?;
        Some(Task::Apply(match item.kind {
            ItemKind::Drop(dropped) => self.run.reversal_of(dropped),
            _ => item.tree_change().into_iter().cloned().collect(),
        }))
    }

    /// The drop of the item with this index has landed.
    pub(super) fn on_dropped(&mut self, index: usize) {
        for index in self.run.sharing_commit_with(index) {
            let item = &mut self.run.items[index];
            (item.state, item.is_ticked) = (ItemState::Dropped, true);
        }
        self.call_off_items_that_lack_another(|stage| !matches!(stage, Stage::Land(_) | Stage::Tick));
    }

    /// The branch has lost that drop. The item is done again, unless its own commit has gone too.
    pub(super) fn on_drop_lost(&mut self, index: usize) {
        for index in self.run.sharing_commit_with(index) {
            let item = &mut self.run.items[index];
            if item.landed.is_some() && item.attempt.is_none() {
                (item.state, item.is_ticked) = (ItemState::Done, false);
            }
        }
    }

    /// How a follow-up at work must end, if its item is no longer done.
    pub(super) fn ending_of_stray_follow_up(&self, item: &Item) -> Option<ItemState> {
        let followed = &self.run.items[item.kind.follows()?];
        (followed.state != ItemState::Done).then(|| ItemState::Failed(NO_LONGER_DONE.to_owned()))
    }

    /// An item begins anew, and so its earlier mends and its drop say nothing about it any more.
    pub(super) fn forget_follow_ups(&mut self, index: usize) {
        let is_over = |item: &&mut Item| item.kind.follows() == Some(index) && item.attempt.is_none();
        for item in self.run.items.iter_mut().filter(is_over) {
            (item.state, item.landed) = (ItemState::Gone, None);
        }
    }
}
