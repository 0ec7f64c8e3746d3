//! The evening check: all that a run does until a model has begun to answer. The user is still there, so what goes
//! wrong in it ends the run at once.

use super::{Conductor, Halting, OpenTask};
use crate::features::conductor::ItemState;
use crate::features::conductor::evidence::FailedCheck;
use crate::features::conductor::item::{Attempt, Stage};
use crate::features::conductor::run::AGENT;
use crate::features::conductor::task::Task;
use crate::features::run::state::Status;
use crate::pi::protocol::Level;

impl Conductor {
    pub fn is_in_evening_check(&self) -> bool {
        self.run.overall.is_in_evening_check
    }

    pub(super) fn note_in_evening(&mut self, proven: &str) {
        if self.is_in_evening_check() && !self.run.does_only_follow_ups() {
            self.notify(Level::Info, format!("Evening check: {proven}."));
        }
    }

    pub(super) fn on_answering(&mut self, model: &str) {
        self.note_in_evening(&format!("{model} has begun to answer, so the run can be left alone"));
        self.run.overall.is_in_evening_check = false;
        self.last_alert = None;
    }

    /// Whether a failure of this task is one of the evening check. A resumed run may have other work to do first.
    pub(super) fn is_part_of_evening(&self, task: &Task) -> bool {
        let is_preparation = matches!(task, Task::ReadPlan { .. } | Task::Prepare(_) | Task::TrialCommit);
        self.is_in_evening_check() && (is_preparation || matches!(task, Task::FirstCheck | Task::Turn { .. }))
    }

    /// The check fails before any item, and the user has not said that it may. Returns the status of its step.
    pub(super) fn on_unexpected_red(&mut self, open: &OpenTask, failure: FailedCheck) -> Status {
        let (files, mend) =
            if self.run.plan().commits { ("the last commit", "Commit a fix") } else { ("your files", "Mend that") };
        let why = format!(
            "it fails already on {files}, where it {}. {mend} and resume. If the plan is to make it pass, start with \
             --allow-red, or with Red in the form",
            failure.cause()
        );
        if let Some(step) = open.step {
            self.run.steps[step].progress.output = failure.output;
            self.fail_evening_check(step);
        }
        Status::Failed(why)
    }

    pub(super) fn fail_evening_check(&mut self, step: usize) {
        self.run.overall.failure.get_or_insert(step);
        self.halt(Halting::Fail, true);
        for number in 0..self.workers.len() {
            self.give_untouched_item_back(number);
        }
    }

    /// An item that has not reached the model begins anew when the run is resumed, and so from the mended files.
    fn give_untouched_item_back(&mut self, number: usize) {
        let Some((index, item)) = self.item_of(number) else { return };
        let has_had_turn = self.run.steps.iter().any(|step| step.item == Some(index) && step.label == AGENT);
        let is_new = |attempt: &Attempt| attempt.stage == Stage::Try(None) && attempt.files.is_none();
        if has_had_turn || self.is_in_turn(number) || !item.attempt.as_ref().is_some_and(is_new) {
            return;
        }
        let item = &mut self.run.items[index];
        (item.state, item.attempt, item.tries) = (ItemState::Waiting, None, 0);
        self.free_stray_leads();
        self.release(index, true);
        if self.run.items.iter().all(|item| item.tries == 0) {
            (self.run.overall.first_tree, self.run.overall.last_tip) = (None, None);
        }
    }
}
