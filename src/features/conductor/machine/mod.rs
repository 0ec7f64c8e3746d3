//! The conductor's state machine. It does nothing itself: it gives orders, and is told what came of them.

mod checks;
mod choosing;
mod controls;
mod evening;
mod gangway;
mod leads;
mod remedies;
mod results;
mod steps;
mod tasks;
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
use super::task::Task;
use super::{Item, PlanRun};
use crate::features::Show;
use crate::features::run::state::{Outcome, PauseReason, RunState};
use crate::features::workflow::waiting::ModelName;
use crate::git::ObjectId;
use crate::os::output::Output;
use crate::pi::protocol::Level;
use crate::pi::session::EntryId;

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
    /// The last check has been run, and nothing has landed since.
    is_last_check_done: bool,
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
            is_last_check_done: false,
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
            steps::cut_short(step);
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

    /// Pauses or ends the run, once no worker has anything left to do for that.
    fn settle(&mut self) {
        if !self.run.is_active() || self.workers.iter().any(|worker| worker.task.is_some()) {
            return;
        }
        let has_succeeded = self.run.undone_items() == 0 && self.run.failed_last_check().is_none();
        self.run.overall.state = match self.halting.take() {
            Some(Halting::Fail) => RunState::Ended(Outcome::Failed),
            Some(Halting::Trouble(why)) => RunState::Paused(PauseReason::Other(why)),
            _ if self.has_concluded => match self.run.overall.before_follow_ups.take() {
                Some(halted @ (RunState::Paused(_) | RunState::Ended(Outcome::Stopped))) => halted,
                _ => RunState::Ended(if has_succeeded { Outcome::Succeeded } else { Outcome::Failed }),
            },
            Some(Halting::Stop) => RunState::Ended(Outcome::Stopped),
            Some(Halting::Pause(reason)) => RunState::Paused(reason),
            None => return,
        };
    }
}
