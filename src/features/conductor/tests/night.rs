//! The conductor against a model of git, of the workers and of the user, in which anything may happen at any moment.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;

use super::listing;
use crate::features::conductor::evidence::FailedCheck;
use crate::features::conductor::item::Base;
use crate::features::conductor::journal::{self, Journal};
use crate::features::conductor::listing::Listing;
use crate::features::conductor::machine::Order;
use crate::features::conductor::protocol::{FromWorker, Role, ToWorker, TurnEnd};
use crate::features::conductor::run::Project;
use crate::features::conductor::task::{Checked, Done, Landing, Task};
use crate::features::conductor::{
    Conductor, Halting, Item, ItemKind, ItemOrder, ItemReport, ItemState, LastCheck, PlanRun, Remedy, ReportedStatus,
    SandboxUse, Verdict, VerdictStatus,
};
use crate::features::run::state::{Outcome, PauseReason, RunState};
use crate::features::workflow::{Action, ItemId, ItemPlan, ItemSource, Phase, PlannedStep, Program, Source};
use crate::git::ObjectId;
use crate::pi::session::tests::seeded;
use crate::workspace::check::CheckFailure;

const NOW: Timestamp = Timestamp::UNIX_EPOCH;
const PLAN: &str =
    "- [ ] Write a failing test\n- [ ] b\n- [ ] c, after item 2\n- [ ] d\n  Check: `own`\n- [ ] e, after item 3\n";

#[derive(Clone)]
struct Commit {
    parent: Option<ObjectId>,
    tree: ObjectId,
    items: Vec<ItemId>,
    /// It takes the work of these out again.
    dropped: Vec<ItemId>,
}

struct Night {
    conductor: Conductor,
    now: Timestamp,
    journal: Journal,
    lines: Vec<Vec<u8>>,
    tasks: BTreeMap<usize, Task>,
    paused_turns: BTreeSet<usize>,
    /// The tree that each workspace has.
    files: BTreeMap<usize, ObjectId>,
    commits: BTreeMap<ObjectId, Commit>,
    branch: Vec<ObjectId>,
    passed: BTreeSet<ObjectId>,
    /// The trees that the verifier has accepted, and the clean merges of those.
    verified: BTreeSet<ObjectId>,
    plan: Listing,
    ticked: Vec<ItemId>,
    /// An item that was dropped is being done again. A reset behind its drop would now bring the old work back.
    has_revived_item: bool,
    last_id: u32,
    prompt_sizes: Vec<usize>,
}

impl Night {
    fn new(plan: &str, jobs: u8) -> Self {
        let check =
            PlannedStep::new(Phase::Items, "check", Action::Run { line: "check".into(), argv: vec!["check".into()] });
        let source = ItemSource::File { path: "/p/PLAN.md".into() };
        let choices = ItemPlan {
            source,
            check: Some(check),
            commits: true,
            review: None,
            notes: String::new(),
            done_before: Vec::new(),
            set_up: None,
            sandbox: Default::default(),
            runs_own_checks: true,
            own_check_timeout: None,
            verifier: Default::default(),
            tries: Default::default(),
            selection: Default::default(),
            specifications: Vec::new(),
            allows_red: false,
            jobs: Some(jobs),
        };
        let program = Program::of_steps(Source::Items(Arc::new(choices)), "PLAN.md".to_owned(), Vec::new());
        let run = PlanRun::new(NOW, program, Project { top: Some("/p".into()), ..Project::default() }).unwrap();
        let mut night = Self {
            conductor: Conductor::new(run),
            now: NOW,
            journal: Journal::default(),
            lines: Vec::new(),
            tasks: BTreeMap::new(),
            paused_turns: BTreeSet::new(),
            files: BTreeMap::new(),
            commits: BTreeMap::new(),
            branch: Vec::new(),
            passed: BTreeSet::new(),
            verified: BTreeSet::new(),
            plan: listing(plan),
            ticked: Vec::new(),
            has_revived_item: false,
            last_id: 0,
            prompt_sizes: Vec::new(),
        };
        night.commit_as_user();
        night.advance();
        night
    }

    fn new_id(&mut self) -> ObjectId {
        self.last_id += 1;
        ObjectId::parse(format!("{:040x}", self.last_id).as_bytes()).unwrap()
    }

    fn commit_as_user(&mut self) {
        let (id, tree) = (self.new_id(), self.new_id());
        let parent = self.branch.last().cloned();
        self.commits.insert(id.clone(), Commit { parent, tree, items: Vec::new(), dropped: Vec::new() });
        self.branch.push(id);
    }

    fn tip(&self) -> Base {
        let commit = self.branch.last().unwrap().clone();
        Base { tree: self.commits[&commit].tree.clone(), commit, is_made_up: false }
    }

    fn items_on_branch(&self) -> Vec<ItemId> {
        let mut items = Vec::new();
        for commit in self.branch.iter().map(|commit| &self.commits[commit]) {
            items.retain(|id| !commit.dropped.contains(id));
            items.extend(commit.items.clone());
        }
        items
    }

    fn is_rewritten(&self) -> bool {
        self.conductor.run().overall.last_tip.as_ref().is_some_and(|last| !self.branch.contains(last))
    }

    fn advance(&mut self) {
        for order in self.conductor.advance(self.now) {
            match order {
                Order::Task(worker, task) => assert!(self.tasks.insert(worker, task).is_none(), "one task at a time"),
                Order::Tell(worker, ToWorker::Pause { .. }) => drop(self.paused_turns.insert(worker)),
                _ => {}
            }
        }
        let is_exclusive = |task: &&Task| task.runs_commands() || matches!(task, Task::Follow | Task::Land { .. });
        assert!(self.tasks.values().filter(is_exclusive).count() <= 1, "{:?}", self.tasks);
        self.assert_that_items_at_work_may_be_together();
        self.lines.extend(self.journal.update(self.conductor.run()).map(|record| serde_json::to_vec(&record).unwrap()));
        assert!(!self.conductor.run().is_active() || !self.tasks.is_empty(), "the run stalls");
    }

    fn assert_that_items_at_work_may_be_together(&self) {
        let (entries, items) = (&self.plan.entries, &self.conductor.run().items);
        let mut files = BTreeSet::new();
        let is_scheduled = |item: &&Item| item.leads_to.is_none() && !item.is_follow_up() && !item.is_accepted;
        for item in items.iter().filter(|item| item.attempt.is_some()).filter(is_scheduled) {
            assert!(entries[item.position].files().iter().all(|file| files.insert(file)), "two items have one file");
        }
    }

    fn kill(&mut self) {
        self.lines.push(b"{\"items\": [[0, {\"torn".to_vec());
        let run = journal::replay(self.lines.iter().cloned()).unwrap();
        self.journal = Journal::knowing(&run);
        self.conductor = Conductor::of_stored(run);
        (self.tasks, self.paused_turns, self.files) = Default::default();
    }

    /// Does a task. With `luck` 0 it goes well.
    fn perform(&mut self, worker: usize, task: Task, luck: u8) -> Result<Done, String> {
        let item = self.conductor.item_of(worker).map(|(_, item)| item.clone());
        let attempt = item.as_ref().and_then(|item| item.attempt.clone());
        let (base, files) = attempt.map_or((None, None), |attempt| (attempt.base, attempt.files));
        let failure = CheckFailure { what_happened: "exited with status 1".to_owned(), output: String::new() };
        let failed = Checked {
            failure: Some(FailedCheck {
                command: "check".to_owned(),
                what_happened: failure.what_happened.clone(),
                failing: Vec::new(),
                output: String::new(),
            }),
            ..Checked::default()
        };
        Ok(match task {
            _ if luck == 9 && task != Task::Close => return Err("the disk is full".to_owned()),
            Task::ReadPlan { ticks, .. } => {
                self.ticked.extend(ticks);
                let unticks = self.conductor.owed_unticks();
                self.ticked.retain(|id| !unticks.contains(id));
                Done::PlanRead { listing: listing(&self.plan.with_ticks(&self.ticked)), file: None }
            }
            Task::Prepare(_) if base.is_none() && self.is_rewritten() => Done::Rewritten(self.tip().commit),
            Task::Prepare(_) => {
                let base = base.unwrap_or_else(|| self.tip());
                self.files.insert(worker, files.unwrap_or(base.tree.clone()));
                Done::Prepared {
                    base: Some(base),
                    workspace: None,
                    is_plan_committed: false,
                    changed_ignored: BTreeSet::new(),
                    sandbox: SandboxUse::None("this is a model".to_owned()),
                }
            }
            Task::FirstCheck | Task::OldTests if luck == 1 => Done::Checked(failed),
            Task::FirstCheck | Task::CheckBefore(_) | Task::OldTests => Done::Checked(Checked::default()),
            Task::TrialCommit => Done::CanCommit,
            Task::Apply(_) => {
                let ordered = self.new_id();
                self.verified.insert(ordered.clone());
                let Done::Moved { files, conflicts, .. } = self.follow(&ordered, luck) else { unreachable!() };
                Done::Moved { base: base.unwrap(), files, conflicts }
            }
            Task::Quote(_) => Done::Quoted(String::new()),
            Task::Capture => {
                let objections = if luck == 1 { vec!["a key".to_owned()] } else { Vec::new() };
                Done::Captured {
                    files: Some(self.files[&worker].clone()),
                    plan_moves_to: None,
                    objections,
                    is_unchanged: false,
                }
            }
            Task::Check { .. } if matches!(luck, 1..=3) => Done::Checked(failed),
            Task::Check { keeps_edits } => {
                self.passed.insert(self.files[&worker].clone());
                let edited = (keeps_edits && luck == 4).then(|| self.edit_by_tool(worker));
                let test_files = if luck > 15 { vec!["test".to_owned()] } else { Vec::new() };
                Done::Checked(Checked { edited, test_files, ..Checked::default() })
            }
            Task::Commit if luck == 1 => Done::CommitRefused(failure),
            Task::Commit if luck == 2 => {
                Done::HooksEdited { files: self.edit_by_tool(worker), message: "Hooked".to_owned() }
            }
            Task::Commit => {
                assert_ne!(files, base.clone().map(|base| base.tree), "a commit lacks the agent's work");
                Done::Committed(Some(self.commit(&item.unwrap(), base, files.unwrap())))
            }
            Task::Follow if self.is_rewritten() => Done::Rewritten(self.tip().commit),
            Task::Follow if base == Some(self.tip()) => Done::Unmoved,
            Task::Follow => self.follow(&files.unwrap(), luck),
            Task::Land { commit, .. } => self.land(commit.unwrap(), luck),
            Task::Keep => Done::Kept(base.map(|_| (self.files[&worker].clone(), None))),
            Task::Audit { landed, .. } => {
                let lost = landed.into_iter().filter(|(_, commit)| !self.branch.contains(commit));
                let dropped: Vec<ItemId> = lost.map(|(id, _)| id).collect();
                self.ticked.retain(|id| !dropped.contains(id));
                Done::Audited { dropped, rewritten: Vec::new() }
            }
            Task::Close => {
                self.files.remove(&worker);
                Done::Closed(BTreeSet::new())
            }
            Task::LastCheck if self.is_rewritten() => Done::Rewritten(self.tip().commit),
            Task::LastCheck => Done::LastChecked {
                check: Some(LastCheck { commit: None, failure: None }),
                output: String::new(),
                flakes: Vec::new(),
                is_waiting: false,
            },
            Task::Turn { .. } => unreachable!(),
        })
    }

    fn commit(&mut self, item: &Item, base: Option<Base>, tree: ObjectId) -> ObjectId {
        let id = self.new_id();
        let run = self.conductor.run();
        let dropped = match item.kind {
            ItemKind::Drop(index) => run.sharing_commit_with(index),
            _ => Vec::new(),
        };
        let commit = Commit {
            dropped: dropped.into_iter().map(|index| run.items[index].id.clone()).collect(),
            parent: base.map(|base| base.commit),
            tree,
            items: run.leads_of(item).into_iter().chain([item]).map(|item| item.id.clone()).collect(),
        };
        self.commits.insert(id.clone(), commit);
        id
    }

    fn edit(&mut self, worker: usize) -> ObjectId {
        let tree = self.new_id();
        self.files.insert(worker, tree.clone());
        tree
    }

    /// What the check or a hook makes of files that the user has ordered needs no verifier either.
    fn edit_by_tool(&mut self, worker: usize) -> ObjectId {
        let is_applied = self.conductor.item_of(worker).unwrap().1.attempt.as_ref().unwrap().is_applied;
        let is_wanted = is_applied && self.verified.contains(&self.files[&worker]);
        let tree = self.edit(worker);
        self.verified.extend(is_wanted.then(|| tree.clone()));
        tree
    }

    fn follow(&mut self, tree: &ObjectId, luck: u8) -> Done {
        let conflicts = if matches!(luck, 1..=4) { vec!["file".to_owned()] } else { Vec::new() };
        let files = self.new_id();
        if conflicts.is_empty() && self.verified.contains(tree) {
            self.verified.insert(files.clone());
        }
        Done::Moved { base: self.tip(), files, conflicts }
    }

    fn land(&mut self, id: ObjectId, luck: u8) -> Done {
        let commit = self.commits[&id].clone();
        if self.is_rewritten() {
            return Done::Rewritten(self.tip().commit);
        }
        if self.branch.contains(&id) {
            return Done::Landed(Landing { later_tip: Some(self.tip().commit), ..Landing::default() });
        }
        if commit.parent.as_ref() != self.branch.last() {
            return self.follow(&commit.tree, luck);
        }
        let (entries, landed) = (&self.plan.entries, [self.items_on_branch(), commit.items.clone()].concat());
        for entry in entries.iter().filter(|entry| commit.items.contains(&entry.id)) {
            let is_met = |needed: &usize| landed.contains(&entries[*needed].id);
            assert!(entry.depends_on.iter().all(is_met), "an item lands before what it depends on");
        }
        assert!(self.passed.contains(&commit.tree), "a commit lands whose very files have not passed");
        assert!(self.verified.contains(&commit.tree), "a commit lands whose very files were not verified");
        assert!(self.items_on_branch().iter().all(|id| !commit.items.contains(id)), "an item lands twice");
        self.branch.push(id);
        Done::Landed(Landing::default())
    }

    /// Ends the task of one of the busy workers. Unless it `is_heard`, pi-suite is killed before it learns of that.
    fn finish_task(&mut self, which: usize, luck: u8, is_heard: bool) {
        let Some(&worker) = self.tasks.keys().nth(which % self.tasks.len().max(1)) else { return };
        match self.tasks.remove(&worker).unwrap() {
            Task::Turn { assignment, .. } if assignment.role == Role::Verifier => self.verify(worker, luck),
            Task::Turn { assignment, .. } => {
                self.prompt_sizes.push(assignment.program.steps.iter().map(|step| step.action.text().len()).sum());
                self.edit(worker);
                if luck != 9 {
                    self.conductor.on_worker(worker, FromWorker::Answering("model".to_owned()), self.now);
                }
                let status = if luck == 1 { ReportedStatus::Blocked } else { ReportedStatus::Done };
                let end = match luck {
                    _ if self.paused_turns.remove(&worker) => TurnEnd::Paused(PauseReason::Asked),
                    2 => TurnEnd::Finished,
                    3 => TurnEnd::Spoilt("cut off".to_owned()),
                    4 => TurnEnd::Refused("filtered".to_owned()),
                    9 => TurnEnd::Failed("no credit".to_owned()),
                    _ => {
                        self.conductor.on_worker(
                            worker,
                            FromWorker::Report(ItemReport {
                                status,
                                summary: "s".repeat(400),
                                subject: None,
                                decisions: Vec::new(),
                            }),
                            self.now,
                        );
                        TurnEnd::Finished
                    }
                };
                self.conductor.on_worker(worker, FromWorker::Halted(end), self.now);
            }
            task => {
                let result = self.perform(worker, task, luck);
                self.conductor.on_done(worker, result, self.now);
            }
        }
        if !is_heard {
            self.kill();
        }
    }

    fn verify(&mut self, worker: usize, luck: u8) {
        let status = match luck {
            1 | 2 => Some(VerdictStatus::Unmet),
            3..=5 | 9 => None,
            _ => Some(VerdictStatus::Met),
        };
        if status == Some(VerdictStatus::Met) {
            self.verified.insert(self.files[&worker].clone());
        }
        if let Some(status) = status {
            self.conductor.on_worker(worker, FromWorker::Verdict(Verdict { status, reason: "r".to_owned() }), self.now);
        }
        let end = match luck {
            _ if self.paused_turns.remove(&worker) => TurnEnd::Paused(PauseReason::Asked),
            5 => TurnEnd::Spoilt("cut off".to_owned()),
            9 => TurnEnd::Failed("no credit".to_owned()),
            _ => TurnEnd::Finished,
        };
        self.conductor.on_worker(worker, FromWorker::Halted(end), self.now);
    }

    fn resume(&mut self) {
        if !self.conductor.is_busy() && self.conductor.run().overall.state != RunState::Ended(Outcome::Succeeded) {
            self.conductor.reopen_failed_items();
            self.conductor.resume();
        }
    }

    fn order(&mut self, number: usize, remedy: Remedy) {
        let order = ItemOrder { number, remedy };
        let run = self.conductor.run();
        let is_active = run.is_active();
        if run.permit(&order).is_err() || (!is_active && self.conductor.is_busy()) {
            return;
        }
        self.has_revived_item |= run.items[number - 1].state == ItemState::Dropped;
        self.conductor.take_orders(&[order]);
        if !is_active {
            self.conductor.resume();
        }
    }

    /// From here on all goes well.
    fn run_to_its_end(&mut self) {
        for _ in 0..10_000 {
            self.resume();
            self.advance();
            let state = &self.conductor.run().overall.state;
            if !self.conductor.is_busy() && matches!(state, RunState::Ended(Outcome::Succeeded | Outcome::Failed)) {
                return;
            }
            self.finish_task(0, 0, true);
            self.advance();
            let is_only_skipped = self
                .conductor
                .run()
                .items
                .iter()
                .all(|item| !item.state.is_set_aside() || item.state == ItemState::Skipped || item.is_follow_up());
            let has_ended = self.conductor.run().overall.state == RunState::Ended(Outcome::Failed)
                && self.conductor.run().overall.failure.is_none();
            if has_ended && is_only_skipped && !self.conductor.is_busy() {
                return;
            }
        }
        panic!("the run does not end");
    }
}

#[test]
fn the_last_of_200_prompts_is_at_most_3_kb_larger_than_the_first() {
    let plan: String = (100..300).map(|number| format!("- [ ] {number} {}\n", "t".repeat(100))).collect();
    let mut night = Night::new(&plan, 1);
    night.run_to_its_end();
    let sizes = night.prompt_sizes;
    assert!(sizes.len() == 200 && sizes[199] <= sizes[0] + 3000, "{} and {}", sizes[0], sizes[199]);
}

/// [`PLAN`], and then items that may be marked, may name a file, and may depend on earlier ones.
fn plans() -> impl Strategy<Value = String> {
    prop::collection::vec((prop::bool::weighted(0.15), 0..6_u8, 0..20_usize, 0..20_usize), 0..6).prop_map(|items| {
        let mut plan = PLAN.to_owned();
        for ((is_marked, file, first, second), number) in items.into_iter().zip(6..) {
            let mark = if is_marked { "[P] " } else { "" };
            plan += &format!("- [ ] {mark}Work {number} on file{file}.rs\n");
            for needed in [first, second].into_iter().filter(|needed| (1..number).contains(needed)) {
                plan += &format!("  Depends on: item {needed}\n");
            }
        }
        plan
    })
}

impl Night {
    /// Has the user, a worker or the machine do one thing.
    fn happen(&mut self, (event, which, luck): (u8, usize, u8)) {
        self.now += SignedDuration::from_secs(luck.into());
        let is_active = self.conductor.run().is_active();
        match event {
            0 => self.kill(),
            1 => self.finish_task(which, luck, false),
            2 | 3 => self.commit_as_user(),
            4 if is_active && self.branch.len() > 1 && !self.has_revived_item => drop(self.branch.pop()),
            5 if is_active => self.conductor.halt(Halting::Pause(PauseReason::Asked), which < 2),
            6 if is_active => self.conductor.halt(Halting::Stop, which < 2),
            7 if is_active && which == 0 => drop(self.conductor.skip(None)),
            8 if which < 2 => self.order(usize::from(luck % 7) + 1, Remedy::Mend("words".to_owned())),
            8 if which == 2 => self.order(usize::from(luck % 7) + 1, Remedy::Drop),
            8..=12 if !is_active || event == 8 => self.order(usize::from(luck % 7) + 1, Remedy::Accept),
            13..=20 if !is_active => self.order(usize::from(luck % 7) + 1, Remedy::Drop),
            _ if !self.conductor.is_busy() => self.resume(),
            _ => self.finish_task(which, luck, true),
        }
        self.advance();
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn whatever_happens_only_checked_and_verified_trees_land_and_an_item_is_done_if_the_branch_has_it(
        jobs in 1..5_u8,
        plan in plans(),
        events in prop::collection::vec((0..60_u8, 0..4_usize, 0..25_u8), 0..400),
    ) {
        let mut night = Night::new(&plan, jobs);
        for event in events {
            night.happen(event);
            prop_assert!(night.conductor.run().items.iter().all(|item| item.tries <= 3));
        }
        night.run_to_its_end();

        let run = night.conductor.run();
        prop_assert_eq!(&journal::replay(night.lines.iter().cloned()).unwrap(), run);
        let on_branch = night.items_on_branch();
        for item in run.items.iter().filter(|item| item.state != ItemState::Gone) {
            prop_assert_eq!(item.state.is_done(), on_branch.contains(&item.id), "{:?}", item);
            prop_assert!(item.is_follow_up() || item.state.is_done() == night.ticked.contains(&item.id), "{:?}", item);
        }
        let is_settled = |item: &Item| on_branch.contains(&item.id) || item.state == ItemState::Dropped;
        let has_all = night.plan.entries.iter().all(|entry| run.items.iter().any(|it| it.id == entry.id && is_settled(it)));
        prop_assert_eq!(run.overall.state == RunState::Ended(Outcome::Succeeded), has_all);
        prop_assert!(night.files.is_empty(), "a workspace is left");
    }
}
