//! The conductor's state machine. It does nothing itself: it gives orders, and is told what came of them.

mod checks;
mod choosing;
mod controls;
mod evening;
mod gangway;
mod leads;
mod results;
mod tries;
mod turns;

use std::collections::HashMap;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};

pub use self::controls::ControlError;
use self::gangway::Gangway;
use super::item::{Attempt, Stage};
use super::listing::Listing;
use super::protocol::ToWorker;
use super::task::{Task, WhichCheck};
use super::{Item, PlanRun};
use crate::features::Show;
use crate::features::run::state::{ListedStep, Outcome, PauseReason, Progress, RunState, SkipReason, Status};
use crate::features::workflow::waiting::ModelName;
use crate::git::ObjectId;
use crate::os::output::Output;
use crate::pi::protocol::Level;
use crate::pi::session::EntryId;
use crate::text;

/// The work of one item follows a tip that moves under it no more often than this.
const MOST_MOVES: u8 = 5;
/// A check that prints nothing for this long may be stuck, so the user is alerted.
const LONG_SILENCE: SignedDuration = SignedDuration::from_mins(10);

pub struct Conductor {
    run: PlanRun,
    workers: Vec<Worker>,
    halting: Option<Halting>,
    /// The plan as it was last read since the run began or was resumed.
    listing: Option<Listing>,
    /// No item has begun or been set aside since then.
    is_listing_fresh: bool,
    /// No item could begin when that was last asked, and nothing has changed since.
    is_none_ready: bool,
    gangway: Gangway,
    /// The models that a worker has been told to wait for, and until when.
    outages: HashMap<ModelName, Timestamp>,
    /// The last alert of any worker. Others that meet the same trouble are not passed on.
    last_alert: Option<String>,
    /// The branch has been rewritten to this commit, and nothing begins or lands until that is understood.
    unaudited_tip: Option<ObjectId>,
    /// git has made a commit as the user since the run began or was resumed.
    can_commit: bool,
    has_concluded: bool,
    /// The workers are ended even if the run is only paused.
    is_shutting_down: bool,
    orders: Vec<Order>,
}

/// What the run is coming to, once its workers have come to rest.
#[derive(Debug, Clone, PartialEq)]
pub enum Halting {
    Pause(PauseReason),
    Stop,
    /// The machine has failed in this way. The run pauses, and nothing is tried meanwhile but to keep the work.
    Trouble(String),
    Fail,
}

#[derive(Debug)]
pub enum Order {
    /// The worker with this number gets one task at a time.
    Task(usize, Task),
    Tell(usize, ToWorker),
    /// End the command that the worker's task is running.
    Interrupt(usize),
    Show(Show),
}

#[derive(Default)]
struct Worker {
    item: Option<usize>,
    task: Option<OpenTask>,
    /// It may have a workspace or a process.
    is_open: bool,
    /// Its workspace has the files of its item.
    is_prepared: bool,
    /// Those files have not changed since they were last kept.
    is_kept: bool,
    /// Its workspace or its pi is of no use for what comes next.
    must_close: bool,
    context: PiContext,
    /// The run's check has been repeated before its item.
    has_counted_tests: bool,
    /// Its item's base has the work of this many of [`Gangway::landings`], if that is known.
    landings_seen: Option<usize>,
    /// The diff that its next turn is to be given.
    quoted: Option<String>,
    /// Its assignment was interrupted, and can be resumed.
    has_open_turn: bool,
    /// Its turn is over, and only its workspace has the work. The item's stage moves on once that is captured, so a
    /// kill has the turn done again.
    has_finished_turn: bool,
    session: Option<PathBuf>,
    workspace: Option<String>,
    /// The run's index for each step of its assignment.
    steps: HashMap<usize, usize>,
    live: Live,
}

/// What the context of a worker's pi is about.
#[derive(Debug, Clone, Default, PartialEq)]
enum PiContext {
    #[default]
    Other,
    /// It is the agent's on the worker's item, and ended at this entry after the last turn.
    Item(Option<EntryId>),
    /// It is the verifier's. The agent's can be entered again at this entry.
    Verifier(Option<EntryId>),
}

struct OpenTask {
    task: Task,
    /// The step that stands for it, if the user is shown one.
    step: Option<usize>,
    /// It has been told to end.
    is_cut: bool,
}

/// What a worker is doing at this moment.
#[derive(Default)]
pub struct Live {
    /// The step that is running, or that waits for the provider.
    pub step: Option<usize>,
    /// The agent's latest tool calls, the oldest first.
    pub doings: Vec<String>,
    pub output: Output,
    pub retries_at: Option<Timestamp>,
    /// The title of a dialog that waits for the user in the worker's pi.
    pub dialog: Option<String>,
    /// A terminal can attach to the worker.
    pub has_pi: bool,
    alert_at: Option<Timestamp>,
}

impl Conductor {
    pub fn new(run: PlanRun) -> Self {
        Self {
            workers: std::iter::repeat_with(Worker::default).take(run.plan().jobs()).collect(),
            run,
            halting: None,
            listing: None,
            is_listing_fresh: false,
            is_none_ready: false,
            gangway: Gangway::default(),
            outages: HashMap::new(),
            last_alert: None,
            unaudited_tip: None,
            can_commit: false,
            has_concluded: false,
            is_shutting_down: false,
            orders: Vec::new(),
        }
    }

    /// Takes up a run that another pi-suite has left, in whatever way.
    pub fn of_stored(mut run: PlanRun) -> Self {
        if run.is_active() {
            run.overall.state = RunState::Paused(PauseReason::FoundActive);
        }
        for step in &mut run.steps {
            cut_short(step);
        }
        Self::new(run)
    }

    pub fn run(&self) -> &PlanRun {
        &self.run
    }

    pub fn halting(&self) -> Option<&Halting> {
        self.halting.as_ref()
    }

    /// The number of each worker, the index of its item if it has one, and what it is doing.
    pub fn workers(&self) -> impl Iterator<Item = (usize, Option<usize>, &Live)> {
        self.workers.iter().enumerate().map(|(number, worker)| (number, worker.item, &worker.live))
    }

    pub fn item_of(&self, worker: usize) -> Option<(usize, &Item)> {
        self.workers[worker].item.map(|index| (index, &self.run.items[index]))
    }

    pub fn retries_at(&self) -> Option<Timestamp> {
        self.workers.iter().filter_map(|worker| worker.live.retries_at).min()
    }

    pub fn is_busy(&self) -> bool {
        self.run.is_active() || self.workers.iter().any(|worker| worker.task.is_some())
    }

    /// When [`Self::advance`] is next needed, even if nothing happens.
    pub fn deadline(&self, now: Timestamp) -> Option<Timestamp> {
        let budget = self.run.time_left().filter(|left| left.is_positive() && self.run.is_active());
        let alerts = self.workers.iter().filter_map(|worker| worker.live.alert_at);
        alerts.chain(budget.and_then(|left| now.checked_add(left).ok())).chain(self.gangway.deadline(now)).min()
    }

    pub fn count_time(&mut self, passed: SignedDuration) {
        if self.run.is_active() {
            self.run.spent.time += passed.max(SignedDuration::ZERO);
        }
    }

    /// Time asleep is no silence of a command.
    pub fn on_slept(&mut self, time: SignedDuration) {
        for Worker { live, .. } in &mut self.workers {
            live.alert_at = live.alert_at.and_then(|due| due.checked_add(time).ok());
        }
    }

    /// Gives each idle worker its next task, and returns all orders since the last call.
    pub fn advance(&mut self, now: Timestamp) -> Vec<Order> {
        if self.run.is_active() && self.run.time_left().is_some_and(|left| !left.is_positive()) {
            self.pause_for_budget(true);
        }
        // What one worker finds may halt the run or free the gangway, which gives those before it something to do.
        while self.give_tasks(now) {}
        self.settle();
        std::mem::take(&mut self.orders)
    }

    /// Returns whether anything has changed that bears on another worker.
    fn give_tasks(&mut self, now: Timestamp) -> bool {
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

    fn is_finishing(&self) -> bool {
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

    /// Adds the step that stands for a task, and returns its index.
    fn begin_step(&mut self, number: usize, task: &Task, now: Timestamp) -> usize {
        let own_check = self.item_of(number).and_then(|(_, item)| item.evidence.own_check.as_ref());
        let own_check = own_check.map_or("", |own| &own.command);
        let check = self.run.plan().check.as_ref().map_or(own_check, |check| check.action.text());
        let (label, text) = match task {
            Task::FirstCheck | Task::Check { .. } | Task::LastCheck => ("check", check),
            Task::CheckBefore(WhichCheck::Runs) => ("check before", check),
            Task::CheckBefore(WhichCheck::ItemsOwn) => ("check before", own_check),
            Task::OldTests => ("old tests", check),
            Task::ReadPlan { .. } => ("plan", "read the plan"),
            Task::Prepare(_) | Task::Capture | Task::Quote(_) | Task::Close => ("workspace", "the private copy"),
            Task::Turn { .. } => ("agent", "the worker's pi"),
            Task::TrialCommit => ("commit", "can git commit as you?"),
            Task::Commit => ("commit", "the item's changes"),
            Task::Follow | Task::Land { .. } | Task::Audit { .. } => ("land", "the item's changes"),
            Task::Keep if self.is_set_aside(number) => ("set aside", "the item's changes"),
            Task::Keep => ("keep", "the item's changes"),
        };
        let item = self.workers[number].item.filter(|_| !matches!(task, Task::TrialCommit | Task::FirstCheck));
        let phase = match (item, task) {
            (Some(index), _) => self.run.phase_of(index),
            (None, Task::TrialCommit | Task::FirstCheck) => "start".to_owned(),
            (None, Task::LastCheck) => "end".to_owned(),
            (None, _) => "items".to_owned(),
        };
        let progress = Progress { status: Status::Running, started: Some(now), ..Progress::default() };
        let text = text::preview(text, ListedStep::TEXT_CHARACTERS);
        self.add_step(ListedStep { item, phase, label: label.to_owned(), text, progress })
    }

    fn add_step(&mut self, step: ListedStep) -> usize {
        self.run.steps.push(step);
        self.show_step(self.run.steps.len() - 1);
        self.run.steps.len() - 1
    }

    fn end_step(&mut self, index: usize, status: Status, now: Timestamp) {
        let progress = &mut self.run.steps[index].progress;
        progress.took = progress.started.map(|started| now.duration_since(started));
        progress.status = status;
        self.show_step(index);
    }

    fn show_step(&mut self, index: usize) {
        self.orders.push(Order::Show(Show::Step(self.run.steps[index].update(index))));
    }

    fn notify(&mut self, level: Level, text: String) {
        self.orders.push(Order::Show(Show::Notice(level, text)));
    }

    fn item(&mut self, number: usize) -> Option<&mut Item> {
        self.run.items.get_mut(self.workers[number].item?)
    }

    fn attempt(&mut self, number: usize) -> Option<&mut Attempt> {
        self.item(number)?.attempt.as_mut()
    }

    fn is_set_aside(&self, number: usize) -> bool {
        self.item_of(number).is_some_and(|(_, item)| matches!(item.stage(), Some(Stage::SetAside(_))))
    }

    /// An item that is to be set aside stays so, whatever its last task has found.
    fn set_stage(&mut self, number: usize, stage: Stage) {
        if let Some(attempt) = self.attempt(number).filter(|attempt| !matches!(attempt.stage, Stage::SetAside(_))) {
            attempt.stage = stage;
        }
    }

    /// Alerts once for each long silence of a command.
    fn alert_about_silence(&mut self, number: usize, now: Timestamp) {
        let live = &mut self.workers[number].live;
        if live.alert_at.take_if(|time| *time <= now).is_some()
            && let Some(step) = live.step
        {
            let (place, minutes) = (self.run.steps[step].place(), LONG_SILENCE.as_mins());
            let text = format!("{}: {place} has printed nothing for {minutes} minutes", self.run.program.title);
            self.notify(Level::Warning, format!("{text}."));
            self.orders.push(Order::Show(Show::Alert(text)));
        }
    }

    /// Pauses or ends the run, once no worker has anything left to do for that.
    fn settle(&mut self) {
        if !self.run.is_active() || self.workers.iter().any(|worker| worker.task.is_some()) {
            return;
        }
        let has_succeeded = self.run.undone_items() == 0 && self.run.failed_last_check().is_none();
        self.run.overall.state = match self.halting.take() {
            Some(Halting::Fail) => RunState::Ended(Outcome::Failed),
            Some(Halting::Trouble(why)) => RunState::Paused(PauseReason::Other(why)),
            _ if self.has_concluded => {
                RunState::Ended(if has_succeeded { Outcome::Succeeded } else { Outcome::Failed })
            }
            Some(Halting::Stop) => RunState::Ended(Outcome::Stopped),
            Some(Halting::Pause(reason)) => RunState::Paused(reason),
            None => return,
        };
    }
}

/// A step that is not over will never be, since its worker has gone.
fn cut_short(step: &mut ListedStep) {
    if matches!(step.progress.status, Status::Waiting | Status::Running) {
        step.progress.status = Status::Skipped(SkipReason::Interrupted);
    }
}
