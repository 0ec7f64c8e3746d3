//! The conductor in a conversation: keeping its run's journal, and having its orders done.

mod controls;
mod finding;

use std::collections::{HashMap, VecDeque};

use jiff::{SignedDuration, Timestamp};

pub use self::controls::{control, give_orders, skip, start};
pub use self::finding::visit;
use super::io::{self, Brief};
use super::journal::Journal;
use super::listing::Listing;
use super::machine::Order;
use super::protocol::FromWorker;
use super::stored::Pointer;
use super::task::{Done, Task};
use super::{Conductor, PlanRun};
use crate::engine::queue::Owner;
use crate::features::run::state::{Outcome, RUN_ENTRY, RunState};
use crate::features::workflow::{Amendment, ItemId, ItemSource};
use crate::features::{Context, Feature, Features, Opening, Panel, RunControl, Show};
use crate::os::timed::Interrupt;
use crate::pi::protocol::{Level, ModelChoice, ToBridge};

const OWNER: Owner = Owner("the plan's run");
const OPENER: Owner = Owner("the plan's journal");
const CLAIMER: Owner = Owner("the claim on the plan");

#[derive(Default)]
pub struct Conducting {
    current: Option<Current>,
    /// This grows with each change to the run.
    revision: u64,
}

struct Current {
    conductor: Conductor,
    /// The conversation that the run belongs to. The run goes on when pi leaves it.
    conversation: String,
    journal: Journal,
    journal_state: JournalState,
    /// The run has only been found, and another pi-suite may still be at it. So nothing is written.
    is_only_read: bool,
    /// These orders wait until the journal has all that led to them.
    due: VecDeque<Order>,
    interrupts: HashMap<usize, Interrupt>,
    /// The state that the user was last told of.
    announced: RunState,
    /// The user's pi had this model when the run was last started, resumed or found.
    users_model: Option<ModelChoice>,
    is_trusted: bool,
    /// The checklist as it was last seen, if that is the run's plan.
    checklist: Listing,
}

#[derive(Clone, Copy, PartialEq)]
enum JournalState {
    /// Its file has this many bytes.
    Written(u64),
    Writing,
    /// Nothing more is written until the run is resumed.
    Broken,
}

/// Does whatever is due, as [`Feature::advance`] does for a feature that needs no other. Returns whether it did.
pub fn advance(features: &mut Features, cx: &mut Context) -> bool {
    let Features { conductor: Conducting { current, revision }, checklist, .. } = features;
    let Some(current) = current else {
        checklist.set_read_only(false);
        return false;
    };
    let has_checklist = current.conductor.run().plan().source == ItemSource::Checklist && current.is_at_home(cx);
    checklist.set_read_only(has_checklist && current.conductor.run().is_active());
    if has_checklist {
        for id in current.checklist.done_by(&current.conductor.owed_ticks()) {
            checklist.set_done(cx, &id.0, true);
        }
        for id in current.conductor.owed_unticks() {
            checklist.set_done(cx, &id.0, false);
        }
        current.checklist = Listing::of_checklist(checklist.list());
        current.conductor.note_ticks(&current.checklist);
    }

    let orders = current.conductor.advance(cx.now());
    current.due.extend(orders);
    if !current.is_only_read && current.journal_state != JournalState::Writing && current.write_journal(cx) {
        *revision += 1;
    }
    if current.journal_state == JournalState::Writing {
        return false;
    }
    let has_orders = !current.due.is_empty();
    while let Some(order) = current.due.pop_front() {
        current.carry_out(cx, order);
    }
    current.announce(cx);
    has_orders
}

impl Current {
    fn is_at_home(&self, cx: &Context) -> bool {
        cx.is_linked() && self.conversation == cx.conversation() && cx.require_ownership().is_ok()
    }

    fn begin(&mut self, cx: &mut Context) {
        self.is_only_read = false;
        self.users_model = Some(cx.model().clone());
        self.is_trusted = cx.info().is_some_and(|info| info.trusted);
        let smallest = self.conductor.run().models(cx.catalog()).iter().filter_map(|model| model.window).min();
        self.conductor.set_smallest_window(smallest);
        self.store_pointer(cx);
        cx.show(Show::Reveal(Panel::Run));
    }

    /// The conversation must be found again even if the user never sends it a message.
    fn store_pointer(&self, cx: &mut Context) {
        if self.is_at_home(cx) {
            cx.store(RUN_ENTRY, &Pointer::to(self.conductor.run(), &self.conversation));
            cx.tell_bridge(ToBridge::Save);
        }
    }

    /// Returns whether the run has changed.
    fn write_journal(&mut self, cx: &mut Context) -> bool {
        let Some(record) = self.journal.update(self.conductor.run()) else { return false };
        if self.journal_state == JournalState::Broken {
            return true;
        }
        self.journal_state = JournalState::Writing;
        cx.request(OWNER, io::append(self.conductor.run(), record), |features, cx, written| {
            let Some(current) = &mut features.conductor.current else { return };
            current.journal_state =
                written.as_ref().map_or(JournalState::Broken, |bytes| JournalState::Written(*bytes));
            if let Err(problem) = written {
                current.conductor.pause_for_trouble(&problem.to_string(), cx.now());
            }
        });
        true
    }

    fn carry_out(&mut self, cx: &mut Context, order: Order) {
        match order {
            Order::Task(worker, task) => self.begin_task(cx, worker, task),
            Order::Tell(worker, message) => {
                cx.request(OWNER, io::tell(worker, message), |_, _, _| {});
            }
            Order::Interrupt(worker) => {
                let interrupt = self.interrupts.get(&worker).cloned().unwrap_or_default();
                cx.request(OWNER, io::interrupt(interrupt), |_, _, _| {});
            }
            // The run panel shows these.
            Order::Show(Show::Step(_) | Show::Output(_) | Show::Notice(Level::Info, _)) if cx.is_interactive() => {}
            Order::Show(Show::Wait { line, .. }) if cx.is_interactive() => cx.notify(Level::Warning, &line),
            Order::Show(Show::Notice(level, text)) => cx.notify(level, &text),
            Order::Show(show) => cx.show(show),
        }
    }

    fn begin_task(&mut self, cx: &mut Context, worker: usize, task: Task) {
        let result = match (&task, &self.conductor.run().plan().source) {
            (Task::Land { .. }, _) if self.journal_state == JournalState::Broken => {
                Err("nothing lands that the journal does not know of".to_owned())
            }
            (Task::ReadPlan { .. }, ItemSource::Text(text)) => {
                Ok(Done::PlanRead { listing: Listing::of_plan(text.clone()), file: None })
            }
            (Task::ReadPlan { .. }, ItemSource::Checklist) => {
                Ok(Done::PlanRead { listing: self.checklist.clone(), file: None })
            }
            _ => return self.request_task(cx, worker, task),
        };
        self.conductor.on_done(worker, result, cx.now());
    }

    fn request_task(&mut self, cx: &mut Context, worker: usize, task: Task) {
        let interrupt = Interrupt::default();
        self.interrupts.insert(worker, interrupt.clone());
        let brief = Brief::of(cx, &self.conductor, worker, interrupt, self.is_trusted);
        cx.request(OWNER, io::perform(brief, task), move |features, cx, done| {
            if let Ok(Some(Done::Audited { dropped, .. })) = &done {
                untick_tasks(features, cx, dropped);
            }
            // A turn has no result here, since its worker says when it has ended.
            if let (Some(current), Some(result)) = (&mut features.conductor.current, done.transpose()) {
                current.conductor.on_done(worker, result.map_err(|problem| problem.to_string()), cx.now());
            }
        });
    }

    /// Tells the user once that the run has paused or ended, and lets another pi-suite have the plan.
    fn announce(&mut self, cx: &mut Context) {
        let run = self.conductor.run();
        if std::mem::replace(&mut self.announced, run.overall.state.clone()) == run.overall.state {
            return;
        }
        let (level, is_expected) = match &run.overall.state {
            RunState::Active => return,
            RunState::Paused(reason) => (Level::Warning, reason.is_users_doing()),
            RunState::Ended(Outcome::Failed) => (Level::Error, false),
            RunState::Ended(outcome) => (Level::Info, *outcome == Outcome::Stopped),
        };
        let hint = if cx.is_interactive() && level != Level::Info { advice_for(run) } else { "" };
        let headline = run.headline();
        cx.notify(level, &format!("{}.{hint}\n{}", headline.trim_end_matches('.'), run.totals().join(" · ")));
        if !is_expected {
            cx.show(Show::Alert(headline));
        }
        self.store_pointer(cx);
        unlock(cx);
    }
}

/// Whoever is about to resume the run counts on the claim, and lets go of it if nothing comes of that.
fn unlock(cx: &mut Context) {
    if !cx.awaits(CLAIMER) {
        cx.request(OWNER, io::unlock(), |_, _, _| {});
    }
}

/// What the user can do about a run that is not active. It begins with a space.
fn advice_for(run: &PlanRun) -> &'static str {
    match run.overall.state {
        RunState::Ended(Outcome::Failed) if run.overall.failure.is_none() => " /report says what needs you.",
        RunState::Ended(Outcome::Failed) if !run.has_failed_evening_check() => {
            " See /workflow retry and /workflow skip."
        }
        _ => " Go on with /workflow resume.",
    }
}

fn untick_tasks(features: &mut Features, cx: &mut Context, dropped: &[ItemId]) {
    let is_of_checklist =
        |current: &Current| current.conductor.run().plan().source == ItemSource::Checklist && current.is_at_home(cx);
    if features.conductor.current.as_ref().is_some_and(is_of_checklist) {
        for id in dropped {
            features.checklist.set_done(cx, &id.0, false);
        }
    }
}

impl Conducting {
    pub fn get(&self) -> Option<&Conductor> {
        self.current.as_ref().map(|current| &current.conductor)
    }

    pub fn run(&self) -> Option<&PlanRun> {
        self.get().map(Conductor::run)
    }

    /// The name of the worker that has the item with this number, or else of any that has a pi.
    pub fn worker_to_watch(&self, item: Option<usize>) -> Option<String> {
        let conductor = self.get()?;
        let with_pi = conductor.workers().filter(|(.., live)| live.has_pi);
        let (worker, ..) =
            with_pi.min_by_key(|(_, index, _)| index.map(|index| conductor.run().number_of(index)) != item)?;
        Some(conductor.run().worker_name(worker))
    }

    /// The check counts as over once the journal has that, and the user has been told.
    pub fn is_in_evening_check(&self) -> bool {
        self.current.as_ref().is_some_and(|Current { conductor, due, .. }| {
            let has_succeeded = conductor.run().overall.state == RunState::Ended(Outcome::Succeeded);
            (conductor.is_in_evening_check() && !has_succeeded) || !due.is_empty()
        })
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn belongs_to(&self, conversation: &str) -> bool {
        self.current.as_ref().is_some_and(|current| current.conversation == conversation)
    }

    /// Whether orders for the run that began at this time can be carried out here. A checklist is in its conversation.
    pub fn holds(&self, cx: &Context, began: Timestamp) -> bool {
        let run = self.run().filter(|run| run.began == began);
        run.is_some_and(|run| run.plan().source != ItemSource::Checklist || run.is_active() || self.is_at_home(cx))
    }

    pub fn is_at_home(&self, cx: &Context) -> bool {
        self.current.as_ref().is_some_and(|current| current.is_at_home(cx))
    }

    pub fn count_time(&mut self, passed: SignedDuration) {
        if let Some(current) = &mut self.current {
            current.conductor.count_time(passed);
        }
    }

    pub fn on_slept(&mut self, time: SignedDuration) {
        if let Some(current) = &mut self.current {
            current.conductor.on_slept(time);
        }
    }

    /// The journal's next record holds the whole run, and so its new program.
    pub fn amend(&mut self, amendment: &Amendment) {
        if let Some(current) = &mut self.current {
            current.conductor.amend(amendment);
            current.journal = Journal::default();
        }
    }

    /// pi-suite is about to exit, so the run pauses with its files kept, and its workspaces are removed.
    pub fn shut_down(&mut self) {
        if let Some(current) = &mut self.current {
            current.conductor.shut_down();
        }
    }

    /// Lets go of a run that is not active. Its journal stays.
    pub fn forget(&mut self, cx: &mut Context) {
        if let Some(current) = self.current.take() {
            cx.abandon(OWNER);
            for (worker, ..) in current.conductor.workers() {
                cx.request(OPENER, io::dismiss(worker), |_, _, _| {});
            }
        }
    }

    /// Takes in what a worker of the run that began at this time has said.
    pub(super) fn hear(&mut self, cx: &mut Context, began: Timestamp, worker: usize, message: FromWorker) {
        let Some(current) = self.current.as_mut().filter(|current| current.conductor.run().began == began) else {
            return;
        };
        if message == FromWorker::Resumed && !current.conductor.run().is_active() {
            cx.control_run(RunControl::Resume);
        }
        current.conductor.on_worker(worker, message, cx.now());
    }

    fn adopt(&mut self, cx: &mut Context, conductor: Conductor, journal: Journal, journal_bytes: u64) -> &mut Current {
        self.forget(cx);
        self.current.insert(Current {
            announced: conductor.run().overall.state.clone(),
            conductor,
            conversation: cx.conversation().to_owned(),
            journal,
            journal_state: JournalState::Written(journal_bytes),
            is_only_read: false,
            due: VecDeque::new(),
            interrupts: HashMap::new(),
            users_model: None,
            is_trusted: false,
            checklist: Listing::default(),
        })
    }
}

impl Feature for Conducting {
    fn on_opened(&mut self, cx: &mut Context, opening: &Opening) {
        if let (Opening::InPlaceOf(earlier), Some(current)) = (opening, &mut self.current)
            && current.conversation == *earlier
        {
            current.conversation = cx.conversation().to_owned();
            current.store_pointer(cx);
        }
        self.look_for_run(cx);
    }

    fn is_busy(&self) -> bool {
        let is_busy = |current: &Current| {
            let has_chores = !current.due.is_empty() || current.journal_state == JournalState::Writing;
            has_chores || current.conductor.is_busy()
        };
        self.current.as_ref().is_some_and(is_busy)
    }

    fn deadline(&self, now: Timestamp) -> Option<Timestamp> {
        self.get()?.deadline(now)
    }
}
