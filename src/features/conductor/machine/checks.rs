//! The checks before and after an item, and the way of its files from there to the commit.

use super::{Conductor, OpenTask};
use crate::features::conductor::evidence::{Baseline, FailedCheck};
use crate::features::conductor::item::{Stage, Verification};
use crate::features::conductor::task::{Checked, Task, WhichCheck};
use crate::features::conductor::{Item, ItemKind, ItemState, prompts};
use crate::features::run::state::Status;
use crate::features::workflow::{ReviewAfter, VerifierChoice};
use crate::git::ObjectId;
use crate::pi::protocol::Level;

const FAILS_ALREADY: &str = "it fails already, before the first item. An item counts as done only if it passes";

impl Conductor {
    /// The next check that is due before an item's first try. The run's check is repeated only if it counts tests, and
    /// the files are not those that it saw last.
    pub(super) fn check_before(&mut self, number: usize) -> Option<Task> {
        let (tree, baseline) = (self.base_tree(number), &self.run.overall.baseline);
        if baseline.tests.is_some() && baseline.tree != tree && !self.workers[number].has_counted_tests {
            return Some(Task::CheckBefore(WhichCheck::Runs));
        }
        if !self.workers[number].has_counted_tests {
            self.take_baseline(number);
        }
        if self.item(number)?.evidence.own_check.is_some() {
            return Some(Task::CheckBefore(WhichCheck::ItemsOwn));
        }
        self.attempt(number)?.is_measured = true;
        None
    }

    fn base_tree(&mut self, number: usize) -> Option<ObjectId> {
        Some(self.attempt(number)?.base.as_ref()?.tree.clone())
    }

    /// Numbers that are about other files than the item's base would credit it with the user's changes.
    pub(super) fn take_baseline(&mut self, number: usize) {
        let (tree, baseline) = (self.base_tree(number), self.run.overall.baseline.clone());
        if let Some(item) = self.item(number) {
            item.evidence.failed_before = baseline.fails;
            item.evidence.tests_before = baseline.tests.filter(|_| baseline.tree == tree);
        }
    }

    /// Returns the status of the task's step.
    pub(super) fn on_checked(&mut self, number: usize, open: &OpenTask, checked: Checked) -> Status {
        let failure = checked.failure.clone();
        if let Some(failure) = failure.clone().filter(|_| open.task == Task::FirstCheck && !self.run.plan().allows_red)
        {
            return self.on_unexpected_red(open, failure);
        }
        match open.task {
            Task::FirstCheck => self.on_first_check(number, open, &checked),
            Task::CheckBefore(which) => self.on_checked_before(number, which, checked),
            Task::OldTests => self.on_old_tests(number, checked),
            _ => self.on_candidate_checked(number, checked),
        }
        match failure {
            Some(failure) => self.tolerated(open, failure.cause(), failure.output),
            None => Status::Done,
        }
    }

    fn set_baseline(&mut self, number: usize, checked: &Checked) {
        let tree = self.base_tree(number);
        self.run.overall.baseline = Baseline { tree, fails: checked.failure.is_some(), tests: checked.tests };
    }

    fn on_first_check(&mut self, number: usize, open: &OpenTask, checked: &Checked) {
        self.run.overall.has_had_first_check = true;
        self.set_baseline(number, checked);
        self.warn_of_flakes(open, &checked.flakes);
        if let (Some(_), Some(step)) = (&checked.failure, open.step) {
            self.run.steps[step].progress.warning = Some(FAILS_ALREADY.to_owned());
            self.notify(Level::Warning, format!("check: {FAILS_ALREADY}."));
        }
    }

    /// The first check and the last belong to no item, so their steps tell of a flake.
    pub(super) fn warn_of_flakes(&mut self, open: &OpenTask, flakes: &[FailedCheck]) {
        if let (Some(flake), Some(step)) = (flakes.first(), open.step) {
            self.run.steps[step].progress.warning = Some(flake.as_flake());
        }
    }

    fn on_checked_before(&mut self, number: usize, which: WhichCheck, checked: Checked) {
        if which == WhichCheck::Runs {
            self.set_baseline(number, &checked);
            self.take_baseline(number);
            self.workers[number].has_counted_tests = true;
        }
        let Some(Item { evidence, attempt: Some(attempt), .. }) = self.item(number) else { return };
        evidence.note_flakes(checked.flakes);
        if let Some(own) = evidence.own_check.as_mut().filter(|_| which == WhichCheck::ItemsOwn) {
            own.passed_before = checked.failure.is_none();
            own.failing_before = checked.failure.map(|failure| failure.failing).unwrap_or_default();
            attempt.is_measured = true;
        }
    }

    fn on_candidate_checked(&mut self, number: usize, checked: Checked) {
        let has_runs_check = self.run.plan().check.is_some();
        let Some(Item { evidence, kind, attempt: Some(attempt), .. }) = self.item(number) else { return };
        let Checked { failure, flakes, tests, edited, test_files } = checked;
        evidence.check_passes = Some(failure.is_none());
        evidence.note_flakes(flakes);
        evidence.tests_after = tests.filter(|_| has_runs_check);
        evidence.old_tests = None;
        // A drop takes the item's tests out with its code.
        evidence.test_files = if kind.is_drop() { Vec::new() } else { test_files };
        if let Some(own) = &mut evidence.own_check {
            own.passes = failure.is_none() && edited.is_none();
        }
        let has_edited = edited.is_some();
        if has_edited {
            attempt.set_files(edited);
        }
        if let Some(failure) = failure {
            let is_own = evidence.own_check.as_ref().is_some_and(|own| own.command == failure.command);
            let check = if is_own { "its own check" } else { "the check" };
            let (mut problem, reason) = (failure.in_full(), format!("{check} {}", failure.cause()));
            let is_free = attempt.has_unseen_merge
                && !attempt.is_as_ordered()
                && !std::mem::replace(&mut attempt.has_clashed, true);
            if attempt.has_unseen_merge {
                problem = prompts::red_together(&self.run, &problem);
            }
            if is_free {
                self.set_stage(number, Stage::Try(Some(problem)));
            } else {
                self.try_again(number, &problem, reason);
            }
        } else if has_edited {
            self.set_stage(number, Stage::Check { is_repeat: true });
        } else if !evidence.test_files.is_empty() {
            self.set_stage(number, Stage::OldTests);
        } else {
            attempt.is_checked = true;
            self.pass_on(number);
        }
    }

    fn on_old_tests(&mut self, number: usize, checked: Checked) {
        let Some(Item { evidence, attempt: Some(attempt), .. }) = self.item(number) else { return };
        evidence.note_flakes(checked.flakes);
        evidence.old_tests = checked.failure;
        attempt.is_checked = true;
        self.pass_on(number);
    }

    /// Takes the files to the first of the check, the review, the verifier, the commit and the landing that they need.
    pub(super) fn pass_on(&mut self, number: usize) {
        let plan = self.run.plan().clone();
        let has_review = plan.review.as_ref().is_some_and(|review| review.after == ReviewAfter::EachItem);
        let Some(Item { evidence, kind, attempt: Some(attempt), last_problem, .. }) = self.item(number) else { return };
        let is_doubt_settled =
            attempt.verification == Verification::PassedDespiteDoubt || attempt.is_as_ordered() || kind.is_drop();
        let doubt = evidence.doubt().filter(|_| !is_doubt_settled);
        // The fixes of a review have no text to be compared with.
        let is_unread =
            attempt.verification == Verification::Due && *kind != ItemKind::WholeReview && !attempt.is_as_ordered();
        let stage = match doubt {
            _ if (plan.check.is_some() || evidence.own_check.is_some()) && !attempt.is_checked => {
                // What a hook has made is committed as it is.
                Stage::Check { is_repeat: attempt.hooked_message.is_some() }
            }
            _ if has_review && !attempt.is_reviewed && !attempt.is_applied => Stage::Review,
            Some(doubt) if plan.verifier == VerifierChoice::Off => {
                *last_problem = evidence.old_tests.as_ref().map(FailedCheck::in_full);
                Stage::SetAside(ItemState::Blocked(format!("{doubt}. Does the item ask for that?")))
            }
            Some(_) => Stage::Verify,
            None if is_unread && plan.verifier != VerifierChoice::Off => Stage::Verify,
            None if plan.commits => Stage::Commit,
            None => Stage::Land(None),
        };
        self.set_stage(number, stage);
    }
}
