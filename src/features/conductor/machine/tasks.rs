//! Which task each worker gets next.

use jiff::Timestamp;

use super::{Conductor, Halting, LONG_SILENCE, OpenTask, Order, PiContext, Worker};
use crate::features::conductor::item::Stage;
use crate::features::conductor::task::Task;
use crate::os::output::Output;

/// The work of one item follows a tip that moves under it no more often than this.
const MOST_MOVES: u8 = 5;

impl Conductor {
    /// Returns whether anything has changed that bears on another worker.
    pub(super) fn give_tasks(&mut self, now: Timestamp) -> bool {
        let before = (self.halting.is_some(), self.has_concluded);
        let mut has_changed = self.clear_gangway(now);
        for number in 0..self.workers.len() {
            self.alert_about_silence(number, now);
            if self.workers[number].task.is_none()
                && let Some(task) = self.next_task(number)
            {
                self.begin_task(number, task, now);
                has_changed = true;
            }
        }
        has_changed || before != (self.halting.is_some(), self.has_concluded)
    }

    fn next_task(&mut self, number: usize) -> Option<Task> {
        if self.halting.is_none() && self.run.is_active() {
            let task = self.task_of_active_run(number);
            if self.halting.is_none() {
                return task;
            }
        }
        self.task_before_rest(number)
    }

    fn task_of_active_run(&mut self, number: usize) -> Option<Task> {
        if self.workers[number].must_close {
            return Some(Task::Close);
        }
        if let Some(tip) = self.unaudited_tip.clone() {
            // A reading that is under way could tick an item after the audit has unticked it.
            self.unless_begun(self.reading())?;
            return self.unless_begun(Task::Audit { landed: self.landed_commits(), tip });
        }
        let has_item = self.workers[number].item.is_some();
        if self.listing.is_none() || (!has_item && !self.is_listing_fresh) {
            return self.unless_begun(self.reading());
        }
        if !has_item && !self.choose_item(number) {
            return self.concluding_task(number);
        }
        self.task_of_item(number)
    }

    fn task_of_item(&mut self, number: usize) -> Option<Task> {
        let has_check = self.run.plan().check.is_some();
        let is_first_check_due = has_check && !self.run.overall.has_had_first_check;
        let is_trial_commit_due = self.run.plan().commits && !self.can_commit;
        let Worker { is_prepared, has_finished_turn, .. } = self.workers[number];
        let attempt = self.attempt(number)?;
        let saved = attempt.saved.take();
        let (stage, has_base, is_untouched) = (attempt.stage.clone(), attempt.base.is_some(), attempt.files.is_none());
        let (may_follow, is_measured) = (attempt.moves < MOST_MOVES, attempt.is_measured);
        match stage {
            Stage::Tick => self.unless_begun(self.reading()),
            Stage::SetAside(_) if is_prepared || !has_base => Some(Task::Keep),
            _ if !is_prepared => Some(Task::Prepare(saved)),
            _ if is_trial_commit_due && !matches!(stage, Stage::Land(_) | Stage::SetAside(_)) => {
                self.unless_begun(Task::TrialCommit)
            }
            Stage::Apply => self.applying_task(number),
            Stage::Try(_) | Stage::Review if has_finished_turn => Some(Task::Capture),
            Stage::Try(None) if is_first_check_due && is_untouched => self.in_turn_for(number, Task::FirstCheck),
            Stage::Try(None) | Stage::Review if is_untouched && !is_measured => match self.check_before(number) {
                Some(check) => self.in_turn_for(number, check),
                None => self.task_of_item(number),
            },
            Stage::Try(_) | Stage::Review | Stage::Verify if self.set_aside_for_cost(number) => Some(Task::Keep),
            Stage::Try(_) | Stage::Review | Stage::Verify if self.pause_for_budget(false) => None,
            Stage::Try(_) | Stage::Review | Stage::Verify => self.quoting(number).or_else(|| self.turn(number)),
            Stage::OldTests => self.on_present_tip(number, Task::OldTests),
            Stage::Capture => Some(Task::Capture),
            Stage::Check { is_repeat } => self.on_present_tip(number, Task::Check { keeps_edits: !is_repeat }),
            Stage::Commit => self.on_present_tip(number, Task::Commit),
            // A commit may have landed just before a kill, which only its landing can tell.
            Stage::Land(commit @ Some(_)) => self.in_turn_for(number, Task::Land { commit, may_follow }),
            Stage::Land(None) => self.on_present_tip(number, Task::Land { commit: None, may_follow }),
            Stage::SetAside(_) => Some(Task::Keep),
        }
    }

    pub(super) fn is_finishing(&self) -> bool {
        let has_failed = matches!(self.halting, Some(Halting::Trouble(_) | Halting::Fail));
        self.run.is_active() && !has_failed && self.unaudited_tip.is_none()
    }

    /// An item that has only to land or to be set aside does so. Any other has its files kept.
    fn task_before_rest(&mut self, number: usize) -> Option<Task> {
        let is_finishing = self.is_finishing();
        let stage = self.attempt(number).map(|attempt| attempt.stage.clone());
        let worker = &self.workers[number];
        match stage {
            Some(Stage::Tick) if is_finishing => return self.task_of_item(number),
            Some(Stage::Land(_) | Stage::SetAside(_)) if is_finishing && worker.is_prepared => {
                return self.task_of_item(number);
            }
            Some(_) if worker.is_prepared && !worker.is_kept => return Some(Task::Keep),
            _ => {}
        }
        let is_pausing = matches!(self.halting, Some(Halting::Pause(_) | Halting::Trouble(_))) || !self.run.is_active();
        (worker.is_open && (!is_pausing || self.is_shutting_down)).then_some(Task::Close)
    }

    /// Only one worker at a time reads the plan, tries a commit, and so on.
    fn unless_begun(&self, task: Task) -> Option<Task> {
        let is_same_kind = |open: &OpenTask| std::mem::discriminant(&open.task) == std::mem::discriminant(&task);
        let is_begun = self.workers.iter().filter_map(|worker| worker.task.as_ref()).any(is_same_kind);
        (!is_begun).then_some(task)
    }

    fn begin_task(&mut self, number: usize, task: Task, now: Timestamp) {
        let is_shown = match task {
            Task::Keep => self.is_set_aside(number),
            Task::LastCheck => self.run.plan().check.is_some(),
            _ => task.runs_commands(),
        };
        let step = is_shown.then(|| self.begin_step(number, &task, now));
        let is_from_present_tip = self.attempt(number).is_some_and(|attempt| attempt.base.is_none());
        let worker = &mut self.workers[number];
        match &task {
            Task::Follow => worker.landings_seen = Some(self.gangway.landings),
            Task::Prepare(saved) => {
                if is_from_present_tip {
                    worker.landings_seen = Some(self.gangway.landings);
                }
                worker.is_open = true;
                if let Some(saved) = saved {
                    worker.context = PiContext::Item(None);
                    worker.has_open_turn = saved.has_open_turn;
                    worker.session = Some(saved.session.clone());
                }
            }
            _ if task.runs_commands() => worker.live.alert_at = now.checked_add(LONG_SILENCE).ok(),
            _ => {}
        }
        worker.is_kept &= matches!(task, Task::Close | Task::ReadPlan { .. } | Task::TrialCommit);
        worker.live.step = step;
        worker.live.output = Output::default();
        worker.live.doings.clear();
        worker.task = Some(OpenTask { task: task.clone(), step, is_cut: false });
        self.orders.push(Order::Task(number, task));
    }
}
