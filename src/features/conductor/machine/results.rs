//! What follows from the end of each task.

use jiff::Timestamp;

use super::{Conductor, OpenTask, PiContext, Worker};
use crate::checkpoint::AnyChange;
use crate::features::conductor::evidence::Baseline;
use crate::features::conductor::item::{Attempt, Base, Landed, Measured, SavedConversation, Stage};
use crate::features::conductor::task::{Done, Landing, LandingPlace, Task};
use crate::features::conductor::{Item, ItemKind, ItemState, LastCheck, SandboxUse, prompts};
use crate::features::run::state::{SkipReason, Status, command_report};
use crate::features::workflow::VerifierChoice;
use crate::git::ObjectId;
use crate::pi::protocol::Level;
use crate::text;
use crate::workspace::check::CheckFailure;

impl Conductor {
    /// An error is the machine's. It pauses the run, and costs no try.
    pub fn on_done(&mut self, number: usize, result: Result<Done, String>, now: Timestamp) {
        let worker = &mut self.workers[number];
        let Some(open) = worker.task.take() else { return };
        (worker.live.step, worker.live.alert_at) = (None, None);
        match open.task {
            Task::Close => self.on_closed(number),
            // If the files cannot be kept, trying again would never end.
            Task::Keep => worker.is_kept = true,
            Task::Follow if result.is_err() => worker.landings_seen = None,
            // The workspace may still have the old tests, which must never be taken for the item's work.
            Task::OldTests if result.is_err() => (worker.is_prepared, worker.must_close) = (false, true),
            _ => {}
        }
        // A command that was ended has not done its work, whatever status it chose to leave with.
        if (open.is_cut && open.task.runs_commands()) || (self.is_set_aside(number) && open.task == Task::Capture) {
            if let Some(step) = open.step {
                self.end_step(step, Status::Skipped(SkipReason::Interrupted), now);
            }
            return;
        }
        match result {
            Ok(done) => self.take_result(number, &open, done, now),
            Err(why) => self.on_task_failed(number, &open, why, now),
        }
    }

    pub(super) fn on_task_failed(&mut self, number: usize, open: &OpenTask, why: String, now: Timestamp) {
        if !self.run.is_active() {
            return self.notify(Level::Warning, why);
        }
        let step = open.step.unwrap_or_else(|| self.begin_step(number, &open.task, now));
        if !self.is_part_of_evening(&open.task) {
            return self.pause_at(step, &why, now);
        }
        self.end_step(step, Status::Failed(why.trim_end_matches('.').to_owned()), now);
        self.fail_evening_check(step);
    }

    fn take_result(&mut self, number: usize, open: &OpenTask, done: Done, now: Timestamp) {
        let mut status = Status::Done;
        match (done, &open.task) {
            (Done::PlanRead { listing, .. }, _) if listing.entries.is_empty() => {
                let why = listing.refusal.map_or("has no items any more".to_owned(), |refusal| refusal.to_string());
                return self.on_task_failed(number, open, format!("it {why}"), now);
            }
            (Done::PlanRead { listing, file }, Task::ReadPlan { ticks, .. }) => {
                self.on_plan_read(listing, file, ticks, now);
            }
            (Done::Prepared { base, workspace, is_plan_committed, changed_ignored, sandbox }, _) => {
                self.note_sandbox(sandbox);
                self.run.overall.is_plan_committed = is_plan_committed;
                self.run.overall.changed_ignored.extend(changed_ignored);
                if number == 0 && workspace.is_some() && self.workers[number].workspace.is_none() {
                    self.note_in_evening("the workspace is ready");
                }
                self.on_prepared(number, base, workspace);
            }
            (Done::Captured { files, plan_moves_to, objections, is_unchanged }, _) => {
                self.count_finished_turn(number);
                if let Some(attempt) = self.attempt(number) {
                    // After a clean merge, a capture only writes the plan's ticks anew.
                    let verification = std::mem::take(&mut attempt.is_just_merged).then_some(attempt.verification);
                    attempt.set_files(files);
                    attempt.verification = verification.unwrap_or(attempt.verification);
                    attempt.plan_moves_to = plan_moves_to;
                }
                self.on_captured(number, &objections, is_unchanged);
            }
            (Done::CanCommit, _) => {
                self.can_commit = true;
                self.note_in_evening("git can commit as you");
            }
            (Done::Checked(checked), _) => {
                let began = open.step.and_then(|step| self.run.steps[step].progress.started);
                self.gangway.on_checked(now.duration_since(began.unwrap_or(now)), now);
                status = self.on_checked(number, open, checked);
            }
            (Done::Quoted(diff), _) => self.workers[number].quoted = Some(diff),
            (Done::CommitRefused(failure), _) => status = self.on_commit_refused(number, open, failure),
            (Done::HooksEdited { files, message }, _) => {
                if let Some(attempt) = self.attempt(number) {
                    attempt.set_files(Some(files));
                    attempt.hooked_message = Some(message);
                }
                self.pass_on(number);
            }
            (Done::Committed(commit), _) => self.set_stage(number, Stage::Land(commit)),
            (Done::Landed(landing), Task::Land { commit, .. }) => self.on_landed(number, landing, commit.clone(), now),
            (Done::Moved { base, files, conflicts }, task) => self.on_moved(number, task, base, files, &conflicts),
            (Done::Clashed(files), _) => {
                let why = format!("it clashes with what you have changed meanwhile in {}", files.join(", "));
                self.set_stage(number, Stage::SetAside(ItemState::Blocked(why)));
            }
            (Done::Kept(kept), _) => self.on_kept(number, kept),
            (Done::Rewritten(tip), _) => {
                self.unaudited_tip = Some(tip);
                self.workers[number].landings_seen = None;
                status = Status::Skipped(SkipReason::Interrupted);
            }
            (Done::Audited { dropped, rewritten }, _) => self.on_audited(&dropped, &rewritten),
            (Done::Closed(changed), _) => self.run.overall.changed_ignored.extend(changed),
            (Done::LastChecked { check, output, flakes, is_waiting }, _) => {
                self.warn_of_flakes(open, &flakes);
                self.run.overall.why_waiting.take_if(|_| !is_waiting);
                status = self.on_last_check(open, check, output);
            }
            (Done::PlanRead { .. } | Done::Landed(_) | Done::Unmoved, _) => {}
        }
        if let Some(step) = open.step {
            self.end_step(step, status, now);
        }
    }

    /// Whoever starts a run is told if it has no sandbox. It may also lose it, if it is resumed in another way.
    fn note_sandbox(&mut self, sandbox: SandboxUse) {
        match (&self.run.overall.sandbox, &sandbox) {
            (Some(SandboxUse::None(_)), _) => return,
            (Some(SandboxUse::Proven(_)), SandboxUse::None(_)) => self.notify(Level::Warning, format!("{sandbox}.")),
            _ => {}
        }
        self.run.overall.sandbox = Some(sandbox);
    }

    fn on_closed(&mut self, number: usize) {
        self.forget_pi(number);
        self.workers[number] = Worker::default();
    }

    fn on_prepared(&mut self, number: usize, base: Option<Base>, workspace: Option<String>) {
        self.workers[number].is_prepared = self.workers[number].item.is_some();
        self.workers[number].workspace = workspace;
        let is_new = self.attempt(number).is_some_and(|attempt| attempt.base.is_none());
        if let Some(base) = base.as_ref().filter(|_| is_new) {
            let overall = &mut self.run.overall;
            overall.first_tree.get_or_insert_with(|| base.tree.clone());
            // Another worker may have landed since this tip was read.
            if overall.last_tip.is_none() {
                overall.last_tip = base.parent().cloned();
            }
        }
        if let Some(attempt) = self.attempt(number) {
            attempt.base = base;
        }
    }

    /// Gives the step its command's output, and returns its status.
    pub(super) fn tolerated(&mut self, open: &OpenTask, what_happened: String, output: String) -> Status {
        if let Some(step) = open.step {
            self.run.steps[step].progress.output = output;
        }
        Status::Tolerated(what_happened)
    }

    /// With no verifier, nobody can tell whether an item that has changed nothing was true already.
    fn on_captured(&mut self, number: usize, objections: &[String], is_unchanged: bool) {
        if objections.is_empty() && self.pass_to_next_item(number) {
            return;
        }
        let is_unverified = self.run.plan().verifier == VerifierChoice::Off;
        let Some(Item { evidence, kind, attempt: Some(attempt), .. }) = self.item(number) else { return };
        // After a move, the user's own commit may have all that the item did.
        evidence.is_unchanged = is_unchanged && attempt.moves == 0 && *kind != ItemKind::WholeReview;
        match objections.first() {
            Some(first) => self.try_again(number, &prompts::objections(objections), first.clone()),
            None if evidence.is_unchanged && is_unverified && !attempt.is_applied => {
                self.try_again(number, prompts::NOTHING_CHANGED, "it changed nothing".to_owned());
            }
            None => self.pass_on(number),
        }
    }

    fn on_commit_refused(&mut self, number: usize, open: &OpenTask, failure: CheckFailure) -> Status {
        let CheckFailure { what_happened, output } = &failure;
        let problem = command_report("git commit", Some(what_happened), output) + prompts::AFTER_HOOK;
        let last_line = text::preview(output.lines().last().unwrap_or_default(), 120);
        self.try_again(number, &problem, format!("git commit {what_happened}: {last_line}"));
        self.tolerated(open, failure.what_happened, failure.output)
    }

    fn on_landed(&mut self, number: usize, landing: Landing, commit: Option<ObjectId>, now: Timestamp) {
        let Some(index) = self.workers[number].item else { return };
        let Landing { measured, whole, paths, short_id, place, later_tip, plan_file, warnings } = landing;
        self.gangway.landings += 1;
        self.forget_last_check();
        self.run.landed_paths.extend(paths);
        let overall = &mut self.run.overall;
        overall.plan_file = plan_file.or(overall.plan_file.take());
        if commit.is_some() {
            overall.last_tip = later_tip.or(commit.clone());
            match place {
                LandingPlace::Users => overall.why_waiting = None,
                LandingPlace::Waiting(None) if overall.why_waiting.is_some() => {}
                LandingPlace::Waiting(why) => {
                    overall.why_waiting = Some(why.unwrap_or_else(|| "they could not land on your branch".to_owned()));
                    self.notify(Level::Warning, self.run.waiting_advice().unwrap_or_default());
                }
            }
        }
        self.take_measure(index, measured);
        let item = &mut self.run.items[index];
        item.landed = Some(Landed { at: now, commit });
        (item.commit, item.whole) = (short_id, whole);
        let tree = item.attempt.as_ref().and_then(|attempt| attempt.files.clone());
        self.run.overall.baseline = Baseline { tree, fails: false, tests: item.evidence.tests_after };
        for warning in warnings {
            item.warn(warning);
        }
        self.land_leads(index);
        self.set_stage(number, Stage::Tick);
        if let ItemKind::Drop(dropped) = self.run.items[index].kind {
            self.on_dropped(dropped);
        }
    }

    fn take_measure(&mut self, index: usize, measured: Option<Measured>) {
        let item = &mut self.run.items[index];
        item.work = Vec::from_iter(measured.as_ref().map(|measured| AnyChange::Trees(measured.change.clone())));
        item.changes = measured.map(|measured| measured.changes);
    }

    /// A conflict with the user's commit costs no try, and nor does the first clash with other items.
    fn on_moved(&mut self, number: usize, task: &Task, base: Base, files: ObjectId, conflicts: &[String]) {
        let most = self.run.plan().tries.most;
        let Some(Item { tries, attempt: Some(attempt), .. }) = self.item(number) else { return };
        if matches!(attempt.stage, Stage::SetAside(_)) {
            return;
        }
        let reason = format!("it conflicts with what has landed, in {}", conflicts.join(", "));
        let costs_try =
            !conflicts.is_empty() && *task == Task::Follow && std::mem::replace(&mut attempt.has_clashed, true);
        // The work that is set aside must not have the markers of a conflict.
        if costs_try && *tries >= most {
            return self.try_again(number, &prompts::conflicts(conflicts), reason);
        }
        *attempt = Attempt {
            base: Some(base),
            files: Some(files),
            stage: if conflicts.is_empty() { Stage::Capture } else { Stage::Try(Some(prompts::conflicts(conflicts))) },
            is_checked: false,
            hooked_message: None,
            moves: attempt.moves + u8::from(matches!(task, Task::Land { .. })),
            had_conflicts: attempt.had_conflicts || !conflicts.is_empty(),
            is_just_merged: conflicts.is_empty(),
            has_unseen_merge: conflicts.is_empty(),
            ..attempt.clone()
        };
        if costs_try {
            self.try_again(number, &prompts::conflicts(conflicts), reason);
        }
        self.workers[number].is_prepared = false;
        self.take_baseline(number);
    }

    fn on_kept(&mut self, number: usize, kept: Option<(ObjectId, Option<Measured>)>) {
        self.count_finished_turn(number);
        let worker = &self.workers[number];
        let Some(index) = worker.item else { return };
        let saved = worker.session.clone().filter(|_| matches!(worker.context, PiContext::Item(_))).map(|session| {
            SavedConversation { session, workspace: worker.workspace.clone(), has_open_turn: worker.has_open_turn }
        });
        let has_had_turn = worker.context != PiContext::Other;
        let (files, measured) = kept.unzip();
        if let Some(measured) = measured.flatten() {
            self.take_measure(index, Some(measured));
        }
        let Some(attempt) = self.attempt(number) else { return };
        attempt.saved = saved;
        match attempt.stage.clone() {
            Stage::SetAside(ending) => self.set_aside(index, ending),
            // The landing may have happened, and only its own commit can tell. The workspace no longer has that.
            Stage::Land(_) | Stage::Tick => self.workers[number].is_prepared = false,
            Stage::Apply => {}
            // The checks that come before the first try are still due.
            Stage::Try(None) | Stage::Review if !has_had_turn && attempt.files.is_none() => {}
            Stage::Try(_) | Stage::Review => attempt.set_files(files),
            Stage::Verify if files.is_some() && files == attempt.files => {}
            Stage::Capture | Stage::Check { .. } | Stage::OldTests | Stage::Verify | Stage::Commit => {
                attempt.set_files(files);
                attempt.stage = Stage::Capture;
                self.workers[number].has_open_turn = false;
            }
        }
    }

    fn set_aside(&mut self, index: usize, ending: ItemState) {
        self.set_leads_aside(index, &ending);
        let is_in_place = self.run.project.top.is_none();
        let in_a_row = &mut self.run.overall.set_aside_in_a_row;
        match ending {
            // Nothing has landed, so only the last check can find that the branch was reset meanwhile.
            _ if self.run.items[index].is_follow_up() => self.forget_last_check(),
            // Neither a question nor the user's reset says anything about the items that follow.
            ItemState::Blocked(_) | ItemState::Lost(_) => {}
            ItemState::Skipped if !is_in_place => *in_a_row = 0,
            _ => *in_a_row = in_a_row.saturating_add(1),
        }
        let item = &mut self.run.items[index];
        item.state = ending;
        (item.attempt, item.is_accepted) = (None, false);
        if is_in_place {
            item.warn("Its changes are still in your files, as this folder is not in git".to_owned());
        }
        let (level, news) = self.run.news_of(index);
        self.notify(level, news);
        self.release(index, true);
        self.is_listing_fresh = false;
    }

    fn on_last_check(&mut self, open: &OpenTask, check: Option<LastCheck>, output: String) -> Status {
        self.is_last_check_done = true;
        let failure = check.as_ref().and_then(|check| check.failure.clone());
        self.run.overall.last_check = check;
        let (Some(why), Some(step)) = (failure, open.step) else { return Status::Done };
        self.run.steps[step].progress.output = output;
        Status::Failed(why)
    }
}
