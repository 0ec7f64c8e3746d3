//! Pausing, stopping, skipping and resuming a plan's run.

use jiff::Timestamp;

use super::{Conductor, Halting, OpenTask, Order, Worker};
use crate::features::conductor::ItemState;
use crate::features::conductor::item::Stage;
use crate::features::conductor::protocol::ToWorker;
use crate::features::conductor::task::Task;
use crate::features::run::state::{PauseReason, RunState, Status};
use crate::features::workflow::Amendment;
use crate::pi::protocol::ModelChoice;

#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    #[error("{0} is running.")]
    StillRunning(String),
    #[error("No workflow is running.")]
    NotRunning,
    #[error("The run has ended, and has no item to go on with.")]
    NothingLeft,
    #[error("No item is at work that could be skipped.")]
    NothingToSkip,
    #[error("That run belongs to another conversation. Open it with pi's /resume first.")]
    Elsewhere,
}

impl Conductor {
    /// Halts after the tasks that are under way, or `at_once` by cutting them short. A failure outweighs all else,
    /// and a stop a pause.
    pub fn halt(&mut self, halting: Halting, at_once: bool) {
        match (&self.halting, &halting) {
            (_, Halting::Pause(_) | Halting::Trouble(_) | Halting::Fail) if !self.run.is_active() => return,
            (None, _) | (Some(Halting::Pause(_)), Halting::Stop) | (_, Halting::Fail) => self.halting = Some(halting),
            (Some(Halting::Pause(_) | Halting::Stop), Halting::Trouble(_)) => self.halting = Some(halting),
            _ => {}
        }
        for number in 0..self.workers.len() {
            self.wind_down(number, at_once);
        }
    }

    pub(super) fn wind_down(&mut self, number: usize, at_once: bool) {
        let Some(OpenTask { task, is_cut, .. }) = self.workers[number].task.as_mut().filter(|open| !open.is_cut) else {
            return;
        };
        *is_cut = at_once;
        match task {
            Task::Turn { .. } => self.orders.push(Order::Tell(number, ToWorker::Pause { at_once })),
            _ if at_once => self.orders.push(Order::Interrupt(number)),
            _ => {}
        }
    }

    /// Returns whether the budget is used up.
    pub(super) fn pause_for_budget(&mut self, at_once: bool) -> bool {
        let Some(why) = self.run.over_budget() else { return false };
        if self.halting.is_none() || at_once {
            self.halt(Halting::Pause(PauseReason::Other(why)), at_once);
        }
        true
    }

    /// Pauses the run for a cause that is no task's, such as a journal that cannot be written.
    pub fn pause_for_trouble(&mut self, why: &str, now: Timestamp) {
        if self.run.is_active() {
            let step = self.begin_step(0, &self.reading(), now);
            self.pause_at(step, why, now);
        }
    }

    pub(super) fn pause_at(&mut self, step: usize, why: &str, now: Timestamp) {
        let why = why.trim_end_matches('.').to_owned();
        self.end_step(step, Status::Failed(why.clone()), now);
        self.halt(Halting::Trouble(why), true);
    }

    /// Only a run that has just been found is amended, so it has no worker yet.
    pub fn amend(&mut self, amendment: &Amendment) {
        self.run.amend(amendment);
        self.workers.resize_with(self.run.plan().jobs(), Worker::default);
    }

    pub fn set_smallest_window(&mut self, tokens: Option<u32>) {
        self.run.overall.smallest_window = tokens;
    }

    /// pi-suite is about to exit, or to forget this run.
    pub fn shut_down(&mut self) {
        self.is_shutting_down = true;
        self.halt(Halting::Pause(PauseReason::FoundActive), true);
    }

    /// Goes on with a run that is still active: it ends a wait, or takes back a pause that has not begun.
    pub fn press_on(&mut self) -> Result<(), ControlError> {
        let is_cut = self.workers.iter().any(|worker| worker.task.as_ref().is_some_and(|open| open.is_cut));
        let may_be_taken_back = matches!(self.halting, Some(Halting::Pause(_) | Halting::Stop)) && !is_cut;
        if !may_be_taken_back && self.retries_at().is_none() {
            return Err(ControlError::StillRunning(self.run.program.title.clone()));
        }
        self.halting.take_if(|_| may_be_taken_back);
        self.outages.clear();
        self.orders.extend((0..self.workers.len()).map(|number| Order::Tell(number, ToWorker::PressOn)));
        Ok(())
    }

    /// Sets the item with this index aside, or else the first that is at work, unless it is landing already.
    pub fn skip(&mut self, wanted: Option<usize>) -> Result<(), ControlError> {
        let may_be_skipped = |stage: &Stage| !matches!(stage, Stage::Land(_) | Stage::Tick | Stage::SetAside(_));
        let mut at_work =
            (0..self.run.items.len()).filter(|&at| self.run.items[at].stage().is_some_and(may_be_skipped));
        let index = at_work
            .find(|&at| wanted.is_none_or(|wanted| wanted + 1 == self.run.number_of(at)))
            .ok_or(ControlError::NothingToSkip)?;
        if let Some(attempt) = &mut self.run.items[index].attempt {
            attempt.stage = Stage::SetAside(ItemState::Skipped);
        }
        if let Some(number) = self.workers.iter().position(|worker| worker.item == Some(index)) {
            self.wind_down(number, true);
        }
        Ok(())
    }

    /// Makes the items due again that failed or were blocked, if the run has had nothing else left to do.
    pub fn reopen_failed_items(&mut self) {
        let has_concluded = matches!(self.run.overall.state, RunState::Ended(_)) && self.run.overall.failure.is_none();
        if has_concluded && !self.run.does_only_follow_ups() {
            for item in self.run.items.iter_mut().filter(|item| !item.is_follow_up()) {
                if matches!(item.state, ItemState::Failed(_) | ItemState::Blocked(_)) {
                    item.reopen("");
                }
            }
        }
    }

    /// Workers that start from now on use this model, and those that run another are ended.
    pub fn choose_model(&mut self, model: ModelChoice) {
        if model != self.run.overall.model {
            self.run.overall.model = model;
            for worker in &mut self.workers {
                worker.must_close = worker.is_open;
            }
        }
    }

    /// Goes on with a run that is not active.
    pub fn resume(&mut self) {
        if self.run.over_budget().is_some() {
            self.run.overall.budget_from = self.run.spent;
        }
        // A failure that has been tried again no longer says how the run stands.
        for step in &mut self.run.steps {
            if let Status::Failed(why) = &step.progress.status {
                step.progress.status = Status::Tolerated(why.clone());
            }
        }
        let overall = &mut self.run.overall;
        if overall.before_follow_ups.is_none() {
            if matches!(overall.state, RunState::Ended(_)) {
                overall.set_aside_in_a_row = 0;
            }
            (overall.given_up, overall.last_check) = (None, None);
        }
        (overall.state, overall.failure) = (RunState::Active, None);
        self.is_last_check_done = overall.last_check.is_some();
        overall.is_in_evening_check = true;
        self.can_commit = false;
        self.outages.clear();
        (self.listing, self.unaudited_tip) = (None, None);
        self.has_concluded = false;
    }
}
