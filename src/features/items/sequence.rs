//! What follows each step of an item. These functions change the run, and touch nothing else.
//!
//! ```text
//! Choose → clear → agent → AfterTry → check → AfterCheck → Measure → Tick → Commit → AfterCommit → Choose
//!                    ↑__________|_________________|____________________________Untick ←____|
//!                           after the third try: Measure → SetAside → Choose
//! ```

use std::sync::Arc;

use super::listing::Listing;
use super::prompts;
use crate::features::run::{Run, Status, command_report};
use crate::features::workflow::{
    Action, Item, ItemChanges, ItemPlan, ItemState, ItemStep, OnFail, Phase, PlannedStep, ReportedStatus, ReviewAfter,
};
use crate::pi::session::EntryId;
use crate::text;

pub const MAX_TRIES: u8 = 3;

pub fn item_step(step: ItemStep) -> PlannedStep {
    PlannedStep::new(Phase::Items, step.label(), Action::Item(step))
}

fn message(text: String) -> PlannedStep {
    PlannedStep::new(Phase::Items, "agent", Action::Send(text.into()))
}

fn clear() -> PlannedStep {
    PlannedStep::new(Phase::Items, "clear", Action::Clear)
}

/// A failure of this step does not end the run, since the step after it decides what follows.
fn allowed_to_fail(mut step: PlannedStep) -> PlannedStep {
    step.options.on_fail = OnFail::Continue;
    step
}

/// Begins the first item that is ready. With none, the run ends, after the review of the whole if there is one.
pub fn choose(run: &mut Run, plan: &Arc<ItemPlan>, listing: &Listing, mark: Option<EntryId>) {
    let indices = listing.update(&mut run.items);
    for item in &mut run.items {
        if item.state == ItemState::Waiting && plan.done_before.contains(&item.id) {
            item.state = ItemState::AlreadyDone;
        }
    }
    let first_unmet = |items: &[Item], position: usize| {
        listing.entries[position].depends_on.iter().copied().find(|&needed| !items[indices[needed]].state.is_done())
    };
    let waiting: Vec<usize> =
        (0..indices.len()).filter(|&at| run.items[indices[at]].state == ItemState::Waiting).collect();
    if let Some(&position) = waiting.iter().find(|&&position| first_unmet(&run.items, position).is_none()) {
        let index = indices[position];
        let prompt =
            prompts::first_try(run, plan, listing, &listing.entries[position], run.items[index].hint.as_deref());
        let item = &mut run.items[index];
        *item = Item {
            state: ItemState::Working,
            mark: item.mark.take().or(mark),
            tries: 1,
            ..Item::new(item.id.clone(), item.title.clone(), position)
        };
        let after_try = item_step(ItemStep::AfterTry(listing.ticked_boxes()));
        return ItemInRun { run, plan, index }.then([clear(), message(prompt), after_try]);
    }

    for position in waiting {
        if let Some(needed) = first_unmet(&run.items, position) {
            let title = if needed == position { "a cancelled task" } else { &listing.entries[needed].title };
            run.items[indices[position]].state = ItemState::HeldUp(title.to_owned());
        }
    }
    if let Some(review) = plan.review.as_ref().filter(|review| review.after == ReviewAfter::WholePlan)
        && run.undone_items() == 0
    {
        let opening = message(prompts::before_whole_review(run, plan, listing));
        let mut steps: Vec<PlannedStep> = [clear(), opening].into_iter().chain(review.steps.clone()).collect();
        steps.extend(plan.check.clone());
        run.append(steps);
    }
}

/// The item that the current step belongs to.
pub struct ItemInRun<'a> {
    pub run: &'a mut Run,
    pub plan: &'a ItemPlan,
    pub index: usize,
}

impl ItemInRun<'_> {
    pub fn item(&mut self) -> &mut Item {
        &mut self.run.items[self.index]
    }

    fn then(&mut self, steps: impl IntoIterator<Item = PlannedStep>) {
        let item = Some(self.index);
        self.run.append(steps.into_iter().map(|step| PlannedStep { item, ..step }));
    }

    fn end_as(&mut self, state: ItemState) {
        self.then([item_step(ItemStep::Measure(state))]);
    }

    /// Why the step that stands `back` places before the current one failed, with its output, if it did.
    fn failure_before(&self, back: usize) -> Option<(String, String)> {
        let progress = &self.run.steps[self.run.current()?.checked_sub(back)?];
        match &progress.status {
            Status::Done => None,
            status => Some((status.reason().unwrap_or_default(), progress.output.clone())),
        }
    }

    /// Returns whether the user has skipped the item, which is then on its way to being set aside.
    fn is_skipped(&mut self) -> bool {
        let is_asked = self.item().is_skip_asked;
        if is_asked {
            self.end_as(ItemState::Skipped);
        }
        is_asked
    }

    /// `problem` is for the agent, and `reason` for the user.
    fn try_again(&mut self, listing: &Listing, problem: &str, reason: String) {
        if self.item().tries >= MAX_TRIES {
            return self.end_as(ItemState::Failed(reason));
        }
        let item = self.item();
        item.tries += 1;
        item.report = None;
        let prompt = prompts::next_try(problem, item.tries);
        self.then([message(prompt), item_step(ItemStep::AfterTry(listing.ticked_boxes()))]);
    }

    pub fn after_try(&mut self, listing: &Listing) {
        if self.is_skipped() {
            return;
        }
        match (self.item().report.clone(), self.failure_before(1)) {
            (Some(report), _) if report.status == ReportedStatus::Done => self.check(listing, false),
            (Some(report), _) => self.end_as(ItemState::Blocked(report.summary)),
            (None, Some((why, _))) => self.try_again(listing, &format!("Your turn was ended early: {why}."), why),
            (None, None) => self.try_again(listing, prompts::NO_REPORT, "the agent gave no report".to_owned()),
        }
    }

    pub fn after_review(&mut self, listing: &Listing) {
        if !self.is_skipped() {
            self.check(listing, true);
        }
    }

    fn check(&mut self, listing: &Listing, is_reviewed: bool) {
        match self.plan.check.clone() {
            Some(check) => self.then([allowed_to_fail(check), item_step(ItemStep::AfterCheck { is_reviewed })]),
            None => self.after_pass(listing, is_reviewed),
        }
    }

    pub fn after_check(&mut self, listing: &Listing, is_reviewed: bool) {
        if self.is_skipped() {
            return;
        }
        let Some((why, output)) = self.failure_before(1) else { return self.after_pass(listing, is_reviewed) };
        let line = self.plan.check.as_ref().map_or("", |check| check.action.text());
        self.try_again(listing, &command_report(line, Some(&why), &output), format!("the check {why}"));
    }

    fn after_pass(&mut self, listing: &Listing, is_reviewed: bool) {
        match self.plan.review.as_ref().filter(|review| review.after == ReviewAfter::EachItem && !is_reviewed) {
            Some(review) => {
                let after_review = item_step(ItemStep::AfterReview(listing.ticked_boxes()));
                self.then(review.steps.iter().cloned().chain([after_review]));
            }
            None => self.end_as(ItemState::Done),
        }
    }

    pub fn after_measure(&mut self, changes: Option<ItemChanges>, ending: ItemState) {
        self.item().changes = changes;
        match ending {
            ItemState::Done if self.item().is_skip_asked => {
                self.then([item_step(ItemStep::SetAside(ItemState::Skipped))]);
            }
            ItemState::Done => self.then([item_step(ItemStep::Tick)]),
            ending => self.then([item_step(ItemStep::SetAside(ending))]),
        }
    }

    pub fn after_tick(&mut self, listing: &Listing) {
        let id = self.item().id.clone();
        if listing.find(&id).is_none() {
            self.item().warn("It had left the plan, so nothing was ticked".to_owned());
        }
        if !self.plan.commits {
            return self.finish();
        }
        let mut commit = allowed_to_fail(item_step(ItemStep::Commit));
        commit.options.timeout = Some(super::setup::DEFAULT_TIMEOUT);
        self.then([commit, item_step(ItemStep::AfterCommit)]);
    }

    /// `commit` is the new commit, if there is one. A hook may fail after git has made it.
    pub fn after_commit(&mut self, commit: Option<String>) {
        if commit.is_none() && self.failure_before(1).is_some() {
            return self.then([item_step(ItemStep::Untick)]);
        }
        self.item().commit = commit;
        self.finish();
    }

    pub fn after_untick(&mut self, listing: &Listing) {
        if self.is_skipped() {
            return;
        }
        let (why, output) = self.failure_before(2).unwrap_or_default();
        let problem = command_report("git commit", Some(&why), &output) + "\n\nDo not bypass or change a hook.";
        let last_line = text::preview(output.lines().last().unwrap_or_default(), 120);
        self.try_again(listing, &problem, format!("git commit {why}: {last_line}"));
    }

    fn finish(&mut self) {
        self.item().state = ItemState::Done;
        self.run.append([item_step(ItemStep::Choose { follows_failure: false })]);
    }

    /// Returns why the run ends here, if it does.
    pub fn after_set_aside(&mut self, ending: ItemState, was_taken_back: bool) -> Option<&'static str> {
        let followed_failure = self.run.program.steps.iter().rev().find_map(|step| match step.action {
            Action::Item(ItemStep::Choose { follows_failure }) => Some(follows_failure),
            _ => None,
        });
        let is_failure = ending != ItemState::Skipped;
        self.item().state = ending;
        if !was_taken_back {
            self.item().warn("Its changes are still in your files, as there is no checkpoint to go back to".to_owned());
            return Some("its changes cannot be taken back");
        }
        if is_failure && followed_failure == Some(true) {
            return Some("two items in a row were set aside");
        }
        self.run.append([item_step(ItemStep::Choose { follows_failure: is_failure })]);
        None
    }
}
