//! Carries out the step that the runner has handed over. Each has one thing done, and then asks `sequence` what follows.

use std::sync::Arc;

use super::STEPS;
use super::history::{self, is_rewind, latest_attempt, own_changes};
use crate::checkpoint::{NoCheckpoint, Reason};
use crate::diff::FileDiff;
use crate::features::items::commit::{CommitRequest, Committed, PlanTicks, PreparedCommit};
use crate::features::items::io::{self, BoxEdit};
use crate::features::items::listing::Listing;
use crate::features::items::marks;
use crate::features::items::sequence::{self, ItemInRun};
use crate::features::run::{Run, Status, origin_at};
use crate::features::timeline::io::CheckpointWork;
use crate::features::timeline::{TakenBack, Turn};
use crate::features::work::Then;
use crate::features::workflow::{Action, Item, ItemPlan, ItemSource, ItemState, ItemStep, TickedBox};
use crate::features::{Context, Features};
use crate::pi::protocol::Level;
use crate::text;

const SUBJECT_CHARS: usize = 120;

/// The rows of the current item.
fn turns_of(cx: &Context, features: &Features, run: &Run, item: usize) -> Vec<Turn> {
    history::turns_of_item(features.timeline.turns_after(cx, run.items[item].mark.as_ref()), run, item)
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

fn fail(cx: &mut Context, features: &mut Features, why: &dyn std::fmt::Display) {
    features.runs.end_item_step(cx, |_| Status::Failed(why.to_string().trim_end_matches('.').to_owned()));
}

/// Ends the current step, after `decide` has changed its item and added the steps that follow.
fn decide(cx: &mut Context, features: &mut Features, decide: impl FnOnce(&mut ItemInRun)) {
    let mut news = None;
    features.runs.end_item_step(cx, |run| {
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

/// Returns whether anything happened.
pub(super) fn advance(features: &mut Features, cx: &mut Context) -> bool {
    let handed_over = features.runs.handed_over();
    let is_active = features.runs.active_run().is_some_and(|run| run.item_plan().is_some());
    let items = &mut features.items;
    items.owes_tidying |= is_active;
    // The last turn's changes must have been compared, and a rewind must have ended.
    if !features.timeline.is_at_rest(cx) {
        return false;
    }
    if handed_over.is_some() && handed_over != items.at_work {
        items.at_work = handed_over;
        begin_step(cx, features);
        return true;
    }
    if items.owes_tidying && !is_active && handed_over.is_none() {
        items.owes_tidying = false;
        tidy_up(cx, features);
        return true;
    }
    false
}

/// Has `go_on` take a result, unless the step that asked for it has been interrupted by then.
fn in_step<T: 'static>(features: &Features, go_on: impl FnOnce(&mut Context, &mut Features, T) + 'static) -> Then<T> {
    let asked_by = features.runs.handed_over();
    Box::new(move |features, cx, result| {
        if features.runs.handed_over() == asked_by {
            go_on(cx, features, result);
        }
    })
}

fn begin_step(cx: &mut Context, features: &mut Features) {
    let Some(run) = features.runs.run() else { return };
    let (Some(plan), Some(step), Some(index)) = (run.item_plan().cloned(), run.current_item_step(), run.current())
    else {
        return;
    };
    let Some(item) = run.current_item() else { return edit_plan(cx, features, &plan, BoxEdit::Nothing) };
    let (id, turns) = (run.items[item].id.clone(), turns_of(cx, features, run, item));
    match step.clone() {
        ItemStep::Choose { .. } | ItemStep::AfterCheck { .. } => edit_plan(cx, features, &plan, BoxEdit::Nothing),
        ItemStep::AfterTry(before) | ItemStep::AfterReview(before) => {
            let edit = take_back_ticks(turns, run, index, &before);
            edit_plan(cx, features, &plan, edit);
        }
        ItemStep::Tick => edit_plan(cx, features, &plan, BoxEdit::Tick(id)),
        ItemStep::Untick => edit_plan(cx, features, &plan, BoxEdit::Untick(id)),
        ItemStep::SetAside(_) => set_aside(cx, features, &turns),
        ItemStep::Measure(ending) => {
            let then = in_step(features, |cx, features, diff| on_measured(cx, features, ending, diff));
            cx.request(STEPS, io::diff(own_changes(latest_attempt(&turns), run)), then);
        }
        ItemStep::Commit => commit_step(cx, features, commit_request(&turns, run).map(io::prepare_commit), commit),
        ItemStep::AfterCommit => {
            commit_step(cx, features, commit_request(&turns, run).map(io::conclude_commit), on_committed);
        }
    }
}

fn commit_step<T: 'static>(
    cx: &mut Context,
    features: &mut Features,
    work: Option<CheckpointWork<T>>,
    go_on: fn(&mut Context, &mut Features, T),
) {
    let Some(work) = work else {
        return fail(cx, features, &"the item has no checkpoint, so its changes cannot be told from yours");
    };
    let then = in_step(features, move |cx, features, result| match result {
        Ok(done) => go_on(cx, features, done),
        Err(NoCheckpoint::Failed(why)) => fail(cx, features, &why),
        Err(why) => fail(cx, features, &why),
    });
    cx.request(STEPS, work, then);
}

fn edit_plan(cx: &mut Context, features: &mut Features, plan: &ItemPlan, edit: BoxEdit) {
    let listing = match &plan.source {
        ItemSource::File { path, .. } => {
            let then = in_step(features, |cx, features, text| match text {
                Ok(text) => on_plan_read(cx, features, &Listing::of_plan(text)),
                Err(why) => fail(cx, features, &why),
            });
            cx.request(STEPS, io::edit_plan(path.clone(), edit), then);
            return;
        }
        ItemSource::Text(text) => Listing::of_plan(Arc::clone(text)),
        ItemSource::Checklist => {
            match edit {
                BoxEdit::Tick(id) => features.checklist.set_done(cx, &id.0, true),
                BoxEdit::Untick(id) => features.checklist.set_done(cx, &id.0, false),
                BoxEdit::Nothing | BoxEdit::UntickAllBut(_) => {}
            }
            Listing::of_checklist(features.checklist.list())
        }
    };
    on_plan_read(cx, features, &listing);
}

/// A run that halts may never be resumed. So the agent's ticks do not wait for that, and neither does git's index.
fn tidy_up(cx: &mut Context, features: &Features) {
    let Some(run) = features.runs.run().filter(|_| features.runs.belongs_to(cx.conversation())) else { return };
    let last = run.program.steps.len() - 1;
    let step = &run.program.steps[last];
    let (Action::Item(pending), Some(item), Some(plan)) = (&step.action, step.item, run.item_plan()) else {
        return;
    };
    if run.steps[last].status == Status::Done {
        return;
    }
    let turns = turns_of(cx, features, run, item);
    match (pending, &plan.source) {
        (ItemStep::AfterTry(before) | ItemStep::AfterReview(before), ItemSource::File { path, .. }) => {
            cx.request(STEPS, io::edit_plan(path.clone(), take_back_ticks(turns, run, last, before)), |_, _, _| {});
        }
        (ItemStep::AfterCommit, _) if let Some(request) = commit_request(&turns, run) => {
            cx.request(STEPS, io::conclude_commit(request), |_, _, _| {});
        }
        _ => {}
    }
}

fn on_plan_read(cx: &mut Context, features: &mut Features, listing: &Listing) {
    let Some(run) = features.runs.run() else { return };
    let (Some(plan), Some(step)) = (run.item_plan().cloned(), run.current_item_step().cloned()) else { return };
    let Some(item) = run.current_item() else {
        let mark = cx.session().position().last;
        return features.runs.end_item_step(cx, |run| {
            if listing.entries.is_empty() {
                return Status::Failed("it has no items any more".to_owned());
            }
            sequence::choose(run, &plan, listing, mark);
            Status::Done
        });
    };
    let turns = since_last_look(turns_of(cx, features, run, item), run, run.current().unwrap_or_default());
    let may_have_edited_plan = !history::left_plan_alone(&turns, run) && !turns.is_empty();
    decide(cx, features, |at| {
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
    features: &mut Features,
    ending: ItemState,
    diff: Result<Vec<FileDiff>, NoCheckpoint>,
) {
    decide(cx, features, |at| {
        let check = match at.plan.check.as_ref().map(|check| &check.action) {
            Some(Action::Run { argv, .. }) => &argv[..],
            _ => &[],
        };
        at.after_measure(diff.ok().map(|diff| marks::measure(&diff, check)), ending);
    });
}

fn commit(cx: &mut Context, features: &mut Features, prepared: PreparedCommit) {
    let Some(item) = features.runs.current_item_mut() else { return };
    for (path, reason) in prepared.left_out {
        let why = match reason {
            Reason::Conflict => "its change there builds on uncommitted work".to_owned(),
            reason => reason.to_string(),
        };
        item.warn(format!("{path} is not in its commit: {why}"));
    }
    let Some(index) = prepared.index else { return features.runs.end_item_step(cx, |_| Status::Done) };
    let subject = text::preview(&item.title.replace("**", ""), SUBJECT_CHARS);
    let summary = item.report.as_ref().map(|report| report.summary.clone()).unwrap_or_default();
    let message =
        format!("--message={}\n\n{summary}", if subject.is_empty() { "Do an item of the plan" } else { &subject });
    let variable = format!("GIT_INDEX_FILE={}", index.display());
    let argv = ["env", &variable, "git", "commit", "--quiet", &message].map(str::to_owned).to_vec();
    features.runs.continue_as_command(cx, "git commit".into(), argv);
}

fn on_committed(cx: &mut Context, features: &mut Features, committed: Committed) {
    decide(cx, features, |at| {
        for path in &committed.index_kept {
            at.item().warn(format!("What you have staged for {path} lacks this commit's change, so check it with git"));
        }
        at.after_commit(committed.new);
        if at.item().state == ItemState::Done && at.item().commit.is_none() {
            at.item().commit = committed.by_agent;
        }
    });
}

fn set_aside(cx: &mut Context, features: &mut Features, turns: &[Turn]) {
    let Some((run, index)) = features.runs.run().and_then(|run| Some((run, run.current()?))) else { return };
    let is_this_steps = |turn: &&Turn| is_rewind(turn) && turn.origin().and_then(|origin| origin.index) == Some(index);
    let then = in_step(features, on_set_aside);
    match turns.last().filter(is_this_steps).and_then(|turn| turn.span.as_ref()) {
        Some(span) if span.is_unfinished_rewind() => {
            features.timeline.finish_for_run(cx, &turns[0], span.clone(), then);
        }
        None if !turns.is_empty() => {
            features.timeline.take_back_for_run(cx, &turns[0], own_changes(turns, run), origin_at(run, index), then);
        }
        // Its changes are back already, or it was skipped before its first turn.
        _ => on_set_aside(cx, features, TakenBack::Done(Vec::new())),
    }
}

fn on_set_aside(cx: &mut Context, features: &mut Features, result: TakenBack) {
    let Some(ItemStep::SetAside(ending)) = features.runs.run().and_then(Run::current_item_step).cloned() else {
        return;
    };
    let (what_stayed, was_taken_back) = match result {
        TakenBack::Done(what_stayed) => (what_stayed, true),
        TakenBack::NoCheckpoint => (Vec::new(), false),
        TakenBack::Failed(why) => return fail(cx, features, &why),
    };
    decide(cx, features, |at| {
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
