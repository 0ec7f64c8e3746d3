//! The gangway is the way from a finished turn to the branch. One worker at a time is on it, and the others queue.
//!
//! So no two of our checks run at once, which could fail each other on a port. And the tip on which an item is checked
//! is still the tip when it lands, so it is checked only once.

use std::collections::{HashMap, VecDeque};

use jiff::{SignedDuration, Timestamp};

use super::Conductor;
use crate::features::conductor::item::Stage;
use crate::features::conductor::task::Task;

#[derive(Default)]
pub(super) struct Gangway {
    /// The first of these workers is on it.
    queue: VecDeque<usize>,
    /// While a model reads its work, that worker keeps its place until then.
    pub kept_until: Option<Timestamp>,
    /// How many items have landed since this pi-suite took the run up.
    pub landings: usize,
}

impl Gangway {
    /// A worker that leaves the gangway for its verifier may have to repeat its check. So it stays for as long as that
    /// check took, and the others lose no more time than it would.
    pub fn on_checked(&mut self, took: SignedDuration, now: Timestamp) {
        self.kept_until = now.checked_add(took).ok();
    }

    /// When the queue may move, even if nothing happens.
    pub fn deadline(&self, now: Timestamp) -> Option<Timestamp> {
        self.kept_until.filter(|until| self.queue.len() > 1 && *until > now)
    }
}

impl Conductor {
    /// Gives the task once the worker is on the gangway.
    pub(super) fn in_turn_for(&mut self, number: usize, task: Task) -> Option<Task> {
        let queue = &mut self.gangway.queue;
        if !queue.contains(&number) {
            queue.push_back(number);
        }
        (queue.front() == Some(&number)).then_some(task)
    }

    /// The same for a task on the item's candidate, which is first merged with whatever has landed meanwhile.
    pub(super) fn on_present_tip(&mut self, number: usize, task: Task) -> Option<Task> {
        let is_behind = self.workers.len() > 1 && self.workers[number].landings_seen != Some(self.gangway.landings);
        self.in_turn_for(number, if is_behind { Task::Follow } else { task })
    }

    /// Takes the workers out of the queue that have no more need of it. Returns whether there were any.
    pub(super) fn clear_gangway(&mut self, now: Timestamp) -> bool {
        let mut queue = std::mem::take(&mut self.gangway.queue);
        let (length, first) = (queue.len(), queue.front().copied());
        queue.retain(|&number| self.needs_gangway(number, Some(number) == first, now));
        if queue.front().copied() != first {
            self.gangway.kept_until = None;
        }
        self.gangway.queue = queue;
        self.gangway.queue.len() < length
    }

    fn needs_gangway(&self, number: usize, is_on_it: bool, now: Timestamp) -> bool {
        let task = self.workers[number].task.as_ref().map(|open| &open.task);
        if task.is_some_and(|task| task.runs_commands() || matches!(task, Task::Follow | Task::Land { .. })) {
            return true;
        }
        let Some(attempt) = self.item_of(number).and_then(|(_, item)| item.attempt.as_ref()) else { return false };
        match attempt.stage {
            Stage::Land(_) => self.is_finishing() && (self.workers[number].is_prepared || self.halting.is_none()),
            _ if self.halting.is_some() || !self.run.is_active() => false,
            Stage::Check { .. } | Stage::OldTests | Stage::Commit => true,
            Stage::Capture => is_on_it,
            Stage::Verify => is_on_it && self.gangway.kept_until.is_some_and(|until| until > now),
            // It waits for a check that comes before its first try.
            Stage::Try(None) | Stage::Review => task.is_none() && attempt.files.is_none() && !attempt.is_measured,
            Stage::Apply | Stage::Try(Some(_)) | Stage::Tick | Stage::SetAside(_) => false,
        }
    }

    pub(super) fn waits_for_gangway(&self) -> HashMap<usize, String> {
        let mut items = self.gangway.queue.iter().filter_map(|&number| self.workers[number].item);
        let Some(first) = items.next() else { return HashMap::new() };
        items.map(|index| (index, format!("waits for the check of {}", self.run.phase_of(first)))).collect()
    }
}
