//! Carries out the step that the runner has handed over. Each has one thing done, and then asks `sequence` what follows.

use std::sync::Arc;

use super::history::{self, is_rewind, latest_attempt, own_changes};
use super::{Done, ItemRequest, Items, Partners};
use crate::checkpoint::{CheckpointDone, CheckpointJob, NoCheckpoint, Reason};
use crate::features::Context;
use crate::features::items::commit::{CommitRequest, Committed, PlanTicks, PreparedCommit};
use crate::features::items::jobs::{BoxEdit, ItemJob, ItemJobDone};
use crate::features::items::listing::Listing;
use crate::features::items::marks;
use crate::features::items::sequence::{self, ItemInRun};
use crate::features::run::{Run, Status};
use crate::features::timeline::{TakenBack, Turn};
use crate::features::workflow::{Action, Item, ItemPlan, ItemSource, ItemState, ItemStep, TickedBox};
use crate::pi::protocol::{Level, Ticket};
use crate::text;

const SUBJECT_CHARS: usize = 120;

pub(super) struct StepAtWork {
    /// The runner's ticket for this beginning of the step.
    handed_over: Ticket,
    awaited: Awaited,
}

#[derive(PartialEq)]
enum Awaited {
    Host(Ticket),
    Rewind,
}

/// The rows of the current item.
fn turns_of(cx: &Context, partners: &Partners, run: &Run, item: usize) -> Vec<Turn> {
    history::turns_of_item(partners.timeline.turns_after(cx, run.items[item].mark.as_ref()), run, item)
}

/// The rows that began after the last step that the runner handed over before the step at `index`.
fn since_last_look(turns: Vec<Turn>, run: &Run, index: usize) -> Vec<Turn> {
    let last_look = run.program.steps[..index].iter().rposition(|step| matches!(step.action, Action::Item(_)));
    turns.into_iter().filter(|turn| turn.origin().and_then(|origin| origin.index) > last_look).collect()
}

/// The ticks that the user made meanwhile stay, if the checkpoints show that the agent cannot have made them.
fn take_back_ticks(turns: Vec<Turn>, run: &Run, index: usize, before: &[TickedBox]) -> BoxEdit {
    if history::left_plan_alone(&since_last_look(turns, run, index), run) {
        BoxEdit::Nothing
    } else {
        BoxEdit::UntickAllBut(before.to_vec())
    }
}

fn commit_request(turns: &[Turn], run: &Run) -> Option<CommitRequest> {
    let ticked = run.items.iter().filter(|item| matches!(item.state, ItemState::Done | ItemState::Working));
    let items = ticked.map(|item| item.id.0.clone()).collect();
    let ticks = history::plan_in_checkpoints(run).map(|path| PlanTicks { path: path.to_owned(), items });
    let changes = own_changes(turns, run);
    (!changes.is_empty()).then_some(CommitRequest { changes, ticks })
}

fn fail(cx: &mut Context, partners: &mut Partners, why: &dyn std::fmt::Display) {
    partners.runs.end_item_step(cx, |_| Status::Failed(why.to_string().trim_end_matches('.').to_owned()));
}

/// Ends the current step, after `decide` has changed its item and added the steps that follow.
fn decide(cx: &mut Context, partners: &mut Partners, decide: impl FnOnce(&mut ItemInRun)) {
    let mut news = None;
    partners.runs.end_item_step(cx, |run| {
        if let (Some(plan), Some(index)) = (run.item_plan().cloned(), run.current_item()) {
            decide(&mut ItemInRun { run, plan: &plan, index });
            news = news_of(index, &run.items[index]);
        }
        Status::Done
    });
    if let Some((level, text)) = news.filter(|(level, _)| *level != Level::Info || !cx.is_interactive()) {
        cx.notify(level, &text);
    }
}

/// What the user is told once an item has ended.
fn news_of(index: usize, item: &Item) -> Option<(Level, String)> {
    if item.state == ItemState::Working {
        return None;
    }
    let mut headline = format!("Item {} {}: {}", index + 1, item.state.name(), text::preview(&item.title, 80));
    if let Some(commit) = &item.commit {
        headline += &format!(" ({commit})");
    }
    let details: Vec<String> = item.state.reason().into_iter().chain(item.cautions()).collect();
    let level = if details.is_empty() { Level::Info } else { Level::Warning };
    Some((level, [headline].into_iter().chain(details).collect::<Vec<_>>().join("\n  ")))
}

impl Items {
    /// Returns whether anything happened.
    pub(super) fn advance_step(&mut self, cx: &mut Context, partners: &mut Partners) -> bool {
        let handed_over = partners.runs.handed_over();
        self.at_work.take_if(|work| Some(work.handed_over) != handed_over);
        let is_active = partners.runs.active_run().is_some_and(|run| run.item_plan().is_some());
        self.owes_tidying |= is_active;
        if let Some(result) = partners.timeline.take_result_for_run() {
            if self.at_work.take_if(|work| work.awaited == Awaited::Rewind).is_some() {
                on_set_aside(cx, partners, result);
            }
            return true;
        }
        // The last turn's changes must have been compared, and a rewind must have ended.
        if !partners.timeline.is_at_rest() || self.at_work.is_some() {
            return false;
        }
        match handed_over {
            Some(handed_over) => {
                self.at_work = self.begin_step(cx, partners).map(|awaited| StepAtWork { handed_over, awaited });
                true
            }
            None if self.owes_tidying && !is_active => {
                self.owes_tidying = false;
                self.tidy_up(cx, partners);
                true
            }
            None => false,
        }
    }

    /// Returns what the step now waits for, unless it is over already.
    fn begin_step(&mut self, cx: &mut Context, partners: &mut Partners) -> Option<Awaited> {
        let run = partners.runs.run()?;
        let (plan, step, index) = (Arc::clone(run.item_plan()?), run.current_item_step()?.clone(), run.current()?);
        let Some(item) = run.current_item() else { return self.edit_plan(cx, partners, &plan, BoxEdit::Nothing) };
        let (id, turns) = (run.items[item].id.clone(), turns_of(cx, partners, run, item));
        let job = match step {
            ItemStep::Choose { .. } | ItemStep::AfterCheck { .. } => {
                return self.edit_plan(cx, partners, &plan, BoxEdit::Nothing);
            }
            ItemStep::AfterTry(before) | ItemStep::AfterReview(before) => {
                let edit = take_back_ticks(turns, run, index, &before);
                return self.edit_plan(cx, partners, &plan, edit);
            }
            ItemStep::Tick => return self.edit_plan(cx, partners, &plan, BoxEdit::Tick(id)),
            ItemStep::Untick => return self.edit_plan(cx, partners, &plan, BoxEdit::Untick(id)),
            ItemStep::SetAside(_) => return set_aside(cx, partners, &turns),
            ItemStep::Measure(_) => Some(CheckpointJob::Diff(own_changes(latest_attempt(&turns), run))),
            ItemStep::Commit => commit_request(&turns, run).map(CheckpointJob::PrepareCommit),
            ItemStep::AfterCommit => commit_request(&turns, run).map(CheckpointJob::ConcludeCommit),
        };
        let Some(job) = job else {
            fail(cx, partners, &"the item has no checkpoint, so its changes cannot be told from yours");
            return None;
        };
        Some(Awaited::Host(self.request(cx, ItemRequest::Checkpoint(job))))
    }

    fn edit_plan(
        &mut self,
        cx: &mut Context,
        partners: &mut Partners,
        plan: &ItemPlan,
        edit: BoxEdit,
    ) -> Option<Awaited> {
        let listing = match &plan.source {
            ItemSource::File { path, .. } => {
                return Some(Awaited::Host(self.request(cx, ItemRequest::Job(ItemJob::Plan(path.clone(), edit)))));
            }
            ItemSource::Text(text) => Listing::of_plan(Arc::clone(text)),
            ItemSource::Checklist => {
                match edit {
                    BoxEdit::Tick(id) => partners.checklist.set_done(cx, &id.0, true),
                    BoxEdit::Untick(id) => partners.checklist.set_done(cx, &id.0, false),
                    BoxEdit::Nothing | BoxEdit::UntickAllBut(_) => {}
                }
                Listing::of_checklist(partners.checklist.list())
            }
        };
        on_plan_read(cx, partners, &listing);
        None
    }

    pub(super) fn on_step_answered(&mut self, cx: &mut Context, partners: &mut Partners, ticket: Ticket, done: Done) {
        let handed_over = partners.runs.handed_over();
        let is_awaited =
            |work: &mut StepAtWork| work.awaited == Awaited::Host(ticket) && Some(work.handed_over) == handed_over;
        if self.at_work.take_if(is_awaited).is_none() {
            return;
        }
        let Some(step) = partners.runs.run().and_then(Run::current_item_step).cloned() else { return };
        match (step, done) {
            (_, Done::Job(Ok(ItemJobDone::Read(text)))) => on_plan_read(cx, partners, &Listing::of_plan(text)),
            (ItemStep::Measure(ending), Done::Checkpoint(done)) => on_measured(cx, partners, ending, done),
            (_, Done::Checkpoint(Ok(CheckpointDone::CommitPrepared(prepared)))) => commit(cx, partners, prepared),
            (_, Done::Checkpoint(Ok(CheckpointDone::Committed(committed)))) => on_committed(cx, partners, committed),
            (_, Done::Job(Err(why))) => fail(cx, partners, &why),
            (_, Done::Checkpoint(Err(NoCheckpoint::Failed(why)))) => fail(cx, partners, &why),
            (_, Done::Checkpoint(Err(why))) => fail(cx, partners, &why),
            (_, Done::Job(Ok(_)) | Done::Checkpoint(Ok(_))) => {
                fail(cx, partners, &"the answer was to another question");
            }
        }
    }

    /// A run that halts may never be resumed. So the agent's ticks do not wait for that, and neither does git's index.
    fn tidy_up(&mut self, cx: &mut Context, partners: &mut Partners) {
        let Some(run) = partners.runs.run().filter(|_| partners.runs.belongs_to(cx.conversation())) else { return };
        let last = run.program.steps.len() - 1;
        let step = &run.program.steps[last];
        let (Action::Item(pending), Some(item), Some(plan)) = (&step.action, step.item, run.item_plan()) else {
            return;
        };
        if run.steps[last].status == Status::Done {
            return;
        }
        let turns = turns_of(cx, partners, run, item);
        let request = match (pending, &plan.source) {
            (ItemStep::AfterTry(before) | ItemStep::AfterReview(before), ItemSource::File { path, .. }) => {
                Some(ItemRequest::Job(ItemJob::Plan(path.clone(), take_back_ticks(turns, run, last, before))))
            }
            (ItemStep::AfterCommit, _) => {
                commit_request(&turns, run).map(CheckpointJob::ConcludeCommit).map(ItemRequest::Checkpoint)
            }
            _ => None,
        };
        if let Some(request) = request {
            self.request(cx, request);
        }
    }
}

fn on_plan_read(cx: &mut Context, partners: &mut Partners, listing: &Listing) {
    let Some(run) = partners.runs.run() else { return };
    let (Some(plan), Some(step)) = (run.item_plan().cloned(), run.current_item_step().cloned()) else { return };
    let Some(item) = run.current_item() else {
        let mark = cx.session().position().last;
        return partners.runs.end_item_step(cx, |run| {
            if listing.entries.is_empty() {
                return Status::Failed("it has no items any more".to_owned());
            }
            sequence::choose(run, &plan, listing, mark);
            Status::Done
        });
    };
    let turns = since_last_look(turns_of(cx, partners, run, item), run, run.current().unwrap_or_default());
    let may_have_edited_plan = !history::left_plan_alone(&turns, run) && !turns.is_empty();
    decide(cx, partners, |at| {
        let gone = |items: &[Item]| items.iter().filter(|item| item.state == ItemState::Gone).count();
        let gone_before = gone(&at.run.items);
        listing.update(&mut at.run.items);
        if may_have_edited_plan && gone(&at.run.items) > gone_before {
            at.item().warn("Other items were reworded or left the plan while the agent had it in hand".to_owned());
        }
        match step {
            ItemStep::AfterTry(_) => at.after_try(listing),
            ItemStep::AfterReview(_) => at.after_review(listing),
            ItemStep::AfterCheck { is_reviewed } => at.after_check(listing, is_reviewed),
            ItemStep::Tick => at.after_tick(listing),
            _ => at.after_untick(listing),
        }
    });
}

fn on_measured(
    cx: &mut Context,
    partners: &mut Partners,
    ending: ItemState,
    done: Result<CheckpointDone, NoCheckpoint>,
) {
    decide(cx, partners, |at| {
        let check = match at.plan.check.as_ref().map(|check| &check.action) {
            Some(Action::Run { argv, .. }) => &argv[..],
            _ => &[],
        };
        let changes = match done {
            Ok(CheckpointDone::Diff(diff)) => Some(marks::measure(&diff, check)),
            _ => None,
        };
        at.after_measure(changes, ending);
    });
}

fn commit(cx: &mut Context, partners: &mut Partners, prepared: PreparedCommit) {
    let Some(item) = partners.runs.current_item_mut() else { return };
    for (path, reason) in prepared.left_out {
        let why = match reason {
            Reason::Conflict => "its change there builds on uncommitted work".to_owned(),
            reason => reason.to_string(),
        };
        item.warn(format!("{path} is not in its commit: {why}"));
    }
    let Some(index) = prepared.index else { return partners.runs.end_item_step(cx, |_| Status::Done) };
    let subject = text::preview(&item.title.replace("**", ""), SUBJECT_CHARS);
    let summary = item.report.as_ref().map(|report| report.summary.clone()).unwrap_or_default();
    let message =
        format!("--message={}\n\n{summary}", if subject.is_empty() { "Do an item of the plan" } else { &subject });
    let variable = format!("GIT_INDEX_FILE={}", index.display());
    let argv = ["env", &variable, "git", "commit", "--quiet", &message].map(str::to_owned).to_vec();
    partners.runs.continue_as_command(cx, "git commit".into(), argv);
}

fn on_committed(cx: &mut Context, partners: &mut Partners, committed: Committed) {
    decide(cx, partners, |at| {
        for path in &committed.index_kept {
            at.item().warn(format!("What you have staged for {path} lacks this commit's change, so check it with git"));
        }
        at.after_commit(committed.new);
        if at.item().state == ItemState::Done && at.item().commit.is_none() {
            at.item().commit = committed.by_agent;
        }
    });
}

fn set_aside(cx: &mut Context, partners: &mut Partners, turns: &[Turn]) -> Option<Awaited> {
    let run = partners.runs.run()?;
    let index = run.current()?;
    let is_this_steps = |turn: &&Turn| is_rewind(turn) && turn.origin().and_then(|origin| origin.index) == Some(index);
    let result = match turns.last().filter(is_this_steps).and_then(|turn| turn.span.as_ref()) {
        Some(span) if span.is_unfinished_rewind() => {
            partners.timeline.finish_for_run(cx, &turns[0], span.clone());
            return Some(Awaited::Rewind);
        }
        Some(_) => TakenBack::Done(Vec::new()),
        // An item that was skipped before its first turn has changed nothing.
        None if turns.is_empty() => TakenBack::Done(Vec::new()),
        None => {
            let (changes, origin) = (own_changes(turns, run), history::origin_at(run, index));
            if partners.timeline.take_back_for_run(cx, &turns[0], changes, origin) {
                return Some(Awaited::Rewind);
            }
            TakenBack::NoCheckpoint
        }
    };
    on_set_aside(cx, partners, result);
    None
}

fn on_set_aside(cx: &mut Context, partners: &mut Partners, result: TakenBack) {
    let Some(ItemStep::SetAside(ending)) = partners.runs.run().and_then(Run::current_item_step).cloned() else {
        return;
    };
    let (what_stayed, was_taken_back) = match result {
        TakenBack::Done(what_stayed) => (what_stayed, true),
        TakenBack::NoCheckpoint => (Vec::new(), false),
        TakenBack::Failed(why) => return fail(cx, partners, &why),
    };
    decide(cx, partners, |at| {
        for line in what_stayed {
            at.item().warn(line);
        }
        if let Some(why) = at.after_set_aside(ending, was_taken_back)
            && let Some(progress) = at.run.progress_mut()
        {
            progress.warning = Some(format!("the run ends here, as {why}"));
        }
    });
}
