//! Reading the plan, choosing the next item, and what is left to do when there is none.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use jiff::Timestamp;

use super::{Conductor, Halting, PiContext};
use crate::features::conductor::evidence::OwnCheck;
use crate::features::conductor::item::{Attempt, Stage};
use crate::features::conductor::listing::{Listed, Listing, OwedTick};
use crate::features::conductor::schedule::{Obstacle, Schedule, Standing};
use crate::features::conductor::task::Task;
use crate::features::conductor::{Item, ItemKind, ItemState};
use crate::features::run::state::{ListedStep, PauseReason, Progress, Status};
use crate::features::workflow::{ItemId, ReviewAfter, command_line};
use crate::git::ObjectId;
use crate::pi::protocol::Level;

impl Conductor {
    pub(super) fn reading(&self) -> Task {
        let is_in_place = self.run.project.top.is_none();
        let was_with_agent = |item: &Item| item.stage().is_some_and(|stage| *stage != Stage::Tick);
        Task::ReadPlan {
            ticks: self.owed_ticks().into_iter().map(|tick| tick.id).collect(),
            takes_ticks_back: is_in_place && self.run.items.iter().any(was_with_agent),
        }
    }

    /// The items that have landed, and that the user's plan does not show as finished yet.
    pub fn owed_ticks(&self) -> Vec<OwedTick> {
        let is_owed =
            |item: &&Item| item.stage() == Some(&Stage::Tick) || (item.state == ItemState::Done && !item.is_ticked);
        let tick = |item: &Item| OwedTick { id: item.id.clone(), wording: item.wording.clone() };
        self.run.items.iter().filter(is_owed).map(tick).collect()
    }

    /// The items that the user has dropped, and that their plan may still show as finished.
    pub fn owed_unticks(&self) -> Vec<ItemId> {
        let owed = self.run.items.iter().filter(|item| item.state == ItemState::Dropped && item.is_ticked);
        owed.map(|item| item.id.clone()).collect()
    }

    /// Whether the user has unticked an item that this run has done.
    pub fn has_unticked_item(&self, listing: &Listing) -> bool {
        let is_open = |item: &Item| listing.find(&item.id).is_some_and(|entry| !entry.is_finished);
        self.run.items.iter().any(|item| item.state == ItemState::Done && item.is_ticked && is_open(item))
    }

    /// Notes which of the done and the dropped items the user's plan shows as finished.
    pub fn note_ticks(&mut self, listing: &Listing) {
        let is_owed =
            |item: &&mut Item| item.state == if item.is_ticked { ItemState::Dropped } else { ItemState::Done };
        for item in self.run.items.iter_mut().filter(is_owed) {
            item.is_ticked = listing.find(&item.id).is_some_and(|entry| entry.is_finished);
        }
    }

    /// `ticks` are the items that the reading was asked to tick.
    pub(super) fn on_plan_read(&mut self, listing: Listing, file: Option<PathBuf>, ticks: &[ItemId], now: Timestamp) {
        self.run.overall.plan_file = file;
        let gone = |items: &[Item]| items.iter().filter(|item| item.state == ItemState::Gone).count();
        let gone_before = gone(&self.run.items);
        self.run.overall.plan_warnings.clone_from(&listing.warnings);
        let known = self.run.items.len();
        let indices = listing.update(&mut self.run.items);
        self.leave_new_items_out(&listing, &indices, known);
        let has_lost_items = gone(&self.run.items) > gone_before && self.run.project.top.is_none();
        if !self.run.does_only_follow_ups() {
            self.follow_users_ticks(&listing, &indices);
        }
        self.free_stray_leads();
        for index in 0..self.run.items.len() {
            let item = &mut self.run.items[index];
            // An item that has been reworded has another id now, and is ticked by the next reading.
            if item.stage() == Some(&Stage::Tick) && ticks.contains(&item.id) {
                if has_lost_items {
                    item.warn("Other items were reworded or left the plan while the agent had it in hand".to_owned());
                }
                self.finish_item(index, &listing, now);
            }
        }
        self.note_ticks(&listing);
        if self.listing.replace(listing).is_none() {
            self.call_off_items_that_lack_another(|stage| !matches!(stage, Stage::Land(_) | Stage::Tick));
        }
        self.is_listing_fresh = true;
        self.is_none_ready = false;
    }

    /// The user's selection is applied as an item is first seen. The items from the index `known` on are new.
    fn leave_new_items_out(&mut self, listing: &Listing, indices: &[usize], known: usize) {
        let plan = self.run.plan().clone();
        let taken: HashSet<&ItemId> = plan.selection.taken.iter().collect();
        for (entry, &index) in listing.entries.iter().zip(indices) {
            let is_open_to_choice = index >= known && !entry.is_finished && !taken.contains(&entry.id);
            if is_open_to_choice && plan.selection.is_closed {
                self.run.items[index].state = ItemState::LeftOut;
            } else if is_open_to_choice && entry.is_for_person {
                self.run.items[index].state = ItemState::ForPerson;
            }
        }
    }

    /// While the run was not active, the user may have unticked an item, or finished one by hand. At any time, they may
    /// have added to one that is done.
    fn follow_users_ticks(&mut self, listing: &Listing, indices: &[usize]) {
        let is_resumed = self.listing.is_none();
        for (entry, &index) in listing.entries.iter().zip(indices) {
            let item = &mut self.run.items[index];
            let is_in_workspace =
                |attempt: &Attempt| attempt.base.is_some() && !matches!(attempt.stage, Stage::Land(_) | Stage::Tick);
            let is_reopened = item.state == ItemState::Done && item.is_ticked && !entry.is_finished;
            if is_reopened && (is_resumed || !entry.has_wording(item.wording.as_ref())) {
                self.do_again(index, entry);
            } else if is_resumed && entry.is_finished && item.attempt.as_ref().is_some_and(is_in_workspace) {
                item.state = ItemState::AlreadyDone;
                item.attempt = None;
                self.release(index, true);
            }
        }
    }

    /// Gives the entry of a done item to a new one. The done item leaves the plan, and can still be dropped.
    fn do_again(&mut self, index: usize, entry: &Listed) {
        let done = &mut self.run.items[index];
        let again = Item::new(entry.id.clone(), entry.title.clone(), done.position);
        (done.id, done.is_ticked) = (ItemId(format!("redone-{index}")), true);
        self.run.items.push(Item { wording: Some(entry.wording().clone()), redoes: Some(index), ..again });
    }

    fn finish_item(&mut self, index: usize, listing: &Listing, now: Timestamp) {
        let (phase, next_number) = (self.run.phase_of(index), self.run.items.len() + 1);
        let item = &mut self.run.items[index];
        item.state = ItemState::Done;
        (item.attempt, item.hint, item.last_problem) = (None, None, None);
        match listing.find(&item.id) {
            Some(entry) if entry.is_finished => {
                let progress = Progress { status: Status::Done, started: Some(now), ..Progress::default() };
                let (label, text) = ("tick".to_owned(), "the item's boxes".to_owned());
                self.add_step(ListedStep { item: Some(index), phase, label, text, progress });
            }
            Some(entry) if !entry.has_wording(item.wording.as_ref()) => {
                item.warn(format!(
                    "The plan was reworded during its work, so item {next_number} does what it says now"
                ));
                self.do_again(index, entry);
            }
            None if item.kind == ItemKind::Planned => {
                item.warn("It had left the plan, so nothing was ticked".to_owned());
            }
            _ => {}
        }
        if !self.run.items[index].is_follow_up() {
            (self.run.overall.set_aside_in_a_row, self.run.overall.given_up) = (0, None);
        }
        self.release(index, false);
        let (level, news) = self.run.news_of(index);
        self.notify(level, news);
    }

    /// Frees the item's worker. If the item has not landed, whatever it did to ignored files goes with the workspace.
    pub(super) fn release(&mut self, index: usize, is_spoilt: bool) {
        self.is_none_ready = false;
        for worker in self.workers.iter_mut().filter(|worker| worker.item == Some(index)) {
            worker.item = None;
            worker.is_prepared = false;
            worker.context = PiContext::Other;
            worker.has_counted_tests = false;
            worker.landings_seen = None;
            worker.quoted = None;
            worker.has_open_turn = false;
            worker.has_finished_turn = false;
            worker.must_close = is_spoilt && worker.is_open;
        }
    }

    /// Gives the worker an item that was interrupted, or else begins the first that is ready. Returns whether it has one.
    pub(super) fn choose_item(&mut self, number: usize) -> bool {
        if self.workers.iter().filter_map(|worker| worker.task.as_ref()).any(|open| open.task == Task::LastCheck) {
            return false;
        }
        let is_held = |index: &usize| self.workers.iter().any(|worker| worker.item == Some(*index));
        let interrupted = (0..self.run.items.len()).find(|index| self.is_under_way(*index) && !is_held(index));
        if let Some(index) = interrupted {
            // Its conversation is opened by a worker that starts afresh.
            self.workers[number].must_close = self.workers[number].is_open;
            self.workers[number].item = Some(index).filter(|_| !self.workers[number].must_close);
            return self.workers[number].item.is_some();
        }
        let Some(mut leads) = self.items_to_begin() else { return false };
        let Some(index) = leads.pop().filter(|_| !self.pause_for_budget(false)) else { return false };
        let own_check = match self.run.items[index].kind {
            ItemKind::Mend(mended) => self.own_check_of(&[mended]),
            _ => self.own_check_of(&[&leads[..], &[index]].concat()),
        };
        for &lead in &leads {
            self.begin_item(lead).leads_to = Some(index);
        }
        let item = self.begin_item(index);
        item.attempt = Some(match item.kind {
            ItemKind::Planned | ItemKind::Mend(_) => Attempt { leads, ..Attempt::new(Stage::Try(None)) },
            ItemKind::WholeReview => Attempt::new(Stage::Review),
            ItemKind::Drop(_) => Attempt::of_order(),
        });
        item.evidence.own_check = own_check;
        self.workers[number].item = Some(index);
        self.is_listing_fresh = false;
        true
    }

    /// Whether the item has an attempt that is to go on now.
    fn is_under_way(&self, index: usize) -> bool {
        let item = &self.run.items[index];
        item.attempt.is_some() && (item.is_follow_up() || !self.run.does_only_follow_ups())
    }

    /// The item that is to begin, after its leads. What the user has ordered comes before the plan.
    fn items_to_begin(&mut self) -> Option<Vec<usize>> {
        if let Some(follow_up) = self.due_follow_up() {
            return Some(vec![follow_up]);
        }
        let ready = self.first_ready_items().or_else(|| Some(vec![self.due_review()?]))?;
        (!self.run.does_only_follow_ups() && !self.gives_up()).then_some(ready)
    }

    fn begin_item(&mut self, index: usize) -> &mut Item {
        self.forget_follow_ups(index);
        let is_in_place = self.run.project.top.is_none();
        let item = &mut self.run.items[index];
        *item = Item {
            // Outside git the agent can reword the plan itself, which must not have the item done again without end.
            wording: item.wording.take().filter(|_| !(is_in_place && item.redoes.is_some())),
            redoes: item.redoes,
            kind: item.kind,
            state: ItemState::Working,
            tries: 1,
            depends_on: std::mem::take(&mut item.depends_on),
            hint: item.hint.take(),
            asked: std::mem::take(&mut item.asked),
            // An earlier attempt stays within reach until this one has something to take its place.
            work: std::mem::take(&mut item.work),
            changes: item.changes.take(),
            ..Item::new(item.id.clone(), item.title.clone(), item.position)
        };
        item
    }

    /// One command for the own checks of these items.
    fn own_check_of(&self, indices: &[usize]) -> Option<OwnCheck> {
        let listing = self.listing.as_ref().filter(|_| self.run.plan().runs_own_checks)?;
        let command_of = |&index: &usize| listing.find(&self.run.items[index].id)?.own_check.clone();
        let command = match &indices.iter().filter_map(command_of).collect::<Vec<_>>()[..] {
            [only] => only.clone(),
            several => command_line::all_of(several)?,
        };
        Some(OwnCheck { command, ..OwnCheck::default() })
    }

    fn schedule<'a>(&self, listing: &'a Listing) -> Schedule<'a> {
        let mut standings = vec![Standing::Out; listing.entries.len()];
        for item in self.run.items.iter().filter(|item| item.state != ItemState::Gone) {
            if listing.entries.get(item.position).is_some_and(|entry| entry.id == item.id) {
                standings[item.position] = match item.state {
                    ItemState::Waiting => Standing::Waiting,
                    ItemState::Working => Standing::AtWork,
                    ItemState::Done | ItemState::AlreadyDone => Standing::Done,
                    _ => Standing::Out,
                };
            }
        }
        Schedule::new(&listing.entries, standings, self.workers.len())
    }

    /// The item that is to begin, after its leads. This also marks the items that wait for one which will not be done.
    fn first_ready_items(&mut self) -> Option<Vec<usize>> {
        let listing = self.listing.as_ref().filter(|_| !self.is_none_ready)?;
        let done_before = &self.run.plan().done_before.clone();
        let indices = listing.update(&mut self.run.items);
        for item in
            self.run.items.iter_mut().filter(|it| it.state == ItemState::Waiting && done_before.contains(&it.id))
        {
            item.state = ItemState::AlreadyDone;
        }
        let schedule = self.schedule(listing);
        if let Some(together) = schedule.next() {
            return Some(together.iter().map(|&position| indices[position]).collect());
        }
        self.is_none_ready = true;
        if self.run.items.iter().all(|item| item.attempt.is_none()) {
            for position in schedule.waiting() {
                let needed = match schedule.obstacle(position) {
                    Some(Obstacle::Needs(needed)) if needed != position => &listing.entries[needed].title,
                    _ => "a cancelled task",
                };
                self.run.items[indices[position]].state = ItemState::HeldUp(needed.to_owned());
            }
        }
        None
    }

    /// In a run with several jobs, what the items wait for, by their indices. Such as "waits for item 2".
    pub fn waits(&self) -> HashMap<usize, String> {
        let Some(listing) = self.listing.as_ref().filter(|_| self.workers.len() > 1 && self.run.is_active()) else {
            return HashMap::new();
        };
        let listed = self.run.items.iter().zip(0..).filter(|(item, _)| item.state != ItemState::Gone);
        let indices: HashMap<usize, usize> = listed.map(|(item, index)| (item.position, index)).collect();
        let name = |position: usize| self.run.phase_of(indices.get(&position).copied().unwrap_or_default());
        let schedule = self.schedule(listing);
        let mut waits = self.waits_for_gangway();
        for position in schedule.waiting() {
            let wait = match schedule.obstacle(position) {
                Some(Obstacle::Needs(other)) => format!("needs {}", name(other)),
                Some(Obstacle::ComesAfter(other)) => format!("comes after {}", name(other)),
                Some(Obstacle::SharesFile(other, file)) => format!("shares {file} with {}", name(other)),
                None => continue,
            };
            waits.extend(indices.get(&position).map(|&index| (index, wait)));
        }
        waits
    }

    /// The review of the whole is due once every item is done.
    fn due_review(&mut self) -> Option<usize> {
        self.run.plan().review.as_ref().filter(|review| review.after == ReviewAfter::WholePlan)?;
        let items = &mut self.run.items;
        if items.iter().any(|item| item.kind == ItemKind::Planned && item.is_undone()) {
            return None;
        }
        if items.iter().all(|item| item.kind != ItemKind::WholeReview) {
            let review = Item::new(ItemId("review".to_owned()), "Review the whole plan".to_owned(), usize::MAX);
            items.push(Item { kind: ItemKind::WholeReview, ..review });
        }
        items.iter().position(|item| item.kind == ItemKind::WholeReview && item.state.is_due())
    }

    /// Whether the run ends although an item is ready.
    fn gives_up(&mut self) -> bool {
        let in_a_row = self.run.overall.set_aside_in_a_row;
        let why = match self.run.project.top {
            None if in_a_row >= 1 => "a failed item's changes cannot be taken back outside git",
            Some(_) if in_a_row >= 3 => "three items in a row have failed",
            _ => return false,
        };
        if self.run.overall.given_up.replace(why.to_owned()).is_none() {
            self.notify(Level::Warning, format!("The run ends here, as {why}."));
        }
        true
    }

    /// With no item left, every workspace is removed, and what has landed is checked once more.
    pub(super) fn concluding_task(&mut self, number: usize) -> Option<Task> {
        if self.workers[number].must_close {
            return Some(Task::Close);
        }
        if self.has_concluded || self.halting.is_some() || (0..self.run.items.len()).any(|at| self.is_under_way(at)) {
            return None;
        }
        if self.workers[number].is_open {
            return Some(Task::Close);
        }
        if self.workers.iter().any(|worker| worker.is_open || worker.task.is_some()) {
            return None;
        }
        let has_landed = self.run.items.iter().any(|item| item.landed.is_some());
        self.has_concluded = self.is_last_check_done || !has_landed || self.run.project.top.is_none();
        (!self.has_concluded).then_some(Task::LastCheck)
    }

    /// The branch may no longer be as the last check saw it.
    pub(super) fn forget_last_check(&mut self) {
        (self.run.overall.last_check, self.is_last_check_done) = (None, false);
    }

    pub(super) fn landed_commits(&self) -> Vec<(ItemId, ObjectId)> {
        let commit_of = |item: &Item| Some((item.id.clone(), item.landed.as_ref()?.commit.clone()?));
        self.run.items.iter().filter_map(commit_of).collect()
    }

    /// An item at work must not land without those that it depends on, which the user may have taken back. Its changes
    /// are kept for its next attempt. `is_open` says whether an item at a stage is sure not to have landed.
    pub(super) fn call_off_items_that_lack_another(&mut self, is_open: impl Fn(&Stage) -> bool) {
        let Some(listing) = &self.listing else { return };
        let schedule = self.schedule(listing);
        for index in 0..self.run.items.len() {
            let item = &self.run.items[index];
            let positions: Vec<usize> =
                self.run.leads_of(item).into_iter().chain([item]).map(|it| it.position).collect();
            let is_at_work = item.stage().is_some_and(|stage| is_open(stage) && !matches!(stage, Stage::SetAside(_)));
            if !is_at_work {
                continue;
            }
            let lacks_another = listing.find(&item.id).is_some() && schedule.needed_by(&positions).is_some();
            let ending = lacks_another.then(|| ItemState::Lost("an item that it needs is no longer done".to_owned()));
            if let Some(ending) = ending.or_else(|| self.ending_of_stray_follow_up(item))
                && let Some(attempt) = &mut self.run.items[index].attempt
            {
                attempt.stage = Stage::SetAside(ending);
            }
        }
    }

    /// An item whose commit has gone is due again, and the run pauses, since the user may not want that.
    pub(super) fn on_audited(&mut self, dropped: &[ItemId], rewritten: &[ItemId]) {
        self.run.overall.last_tip = self.unaudited_tip.take();
        self.forget_last_check();
        let branch = self.run.project.branch.clone().unwrap_or_else(|| "HEAD".to_owned());
        let mut numbers = Vec::new();
        let being_redone: HashSet<usize> =
            self.run.items.iter().filter(|item| item.landed.is_none()).filter_map(|item| item.redoes).collect();
        for (index, item) in self.run.items.iter_mut().enumerate() {
            if dropped.contains(&item.id) && being_redone.contains(&index) {
                // A reset also takes the tick away, for which another item has taken this one's place already.
                (item.state, item.landed, item.commit) = (ItemState::Gone, None, None);
            } else if dropped.contains(&item.id) {
                let commit = item.commit.take().unwrap_or_default();
                let why = format!("its commit {commit} is no longer on {branch}");
                item.state = match item.state {
                    ItemState::Dropped => ItemState::Dropped,
                    _ if item.is_follow_up() => ItemState::Failed(why),
                    _ => ItemState::Lost(why),
                };
                (item.landed, item.attempt, item.is_ticked) = (None, None, false);
                numbers.push(index);
            } else if let Some(landed) = item.landed.as_mut().filter(|_| rewritten.contains(&item.id)) {
                landed.commit = None;
                item.commit = None;
                item.warn(format!("Its commit has been rewritten on {branch}"));
            }
        }
        for &index in &numbers {
            self.release(index, false);
            if let ItemKind::Drop(dropped) = self.run.items[index].kind {
                self.on_drop_lost(dropped);
            }
        }
        self.call_off_items_that_lack_another(|stage| *stage != Stage::Tick);
        if !numbers.is_empty() {
            let numbers: Vec<String> = numbers.iter().map(|&index| self.run.number_of(index).to_string()).collect();
            let reason = format!("{branch} was reset, and no longer has the commit of item {}", numbers.join(", "));
            self.halt(Halting::Pause(PauseReason::Other(reason)), false);
        }
    }
}
