//! What the user asks of the review. The timeline carries out its reverts.

use super::{NotedItem, Range, Ranges, Review, ReviewAction, ReviewError};
use crate::checkpoint::Compared;
use crate::features::conductor::{ItemOrder, Remedy, RunOrders};
use crate::features::{Context, Features, Problem, remedies};
use crate::text;

pub fn command(features: &mut Features, cx: &mut Context, args: &str) -> Result<(), Problem> {
    let range = match args {
        "" => Range::Conversation,
        "review" => Range::SinceReview,
        "turn" => Range::LastTurn,
        "run" => Range::Run,
        "uncommitted" => Range::Uncommitted,
        _ => match text::first_word(args) {
            ("item", number) if !number.is_empty() => return open_item(features, cx, number.to_owned()),
            _ => return Err(Problem::unknown(args)),
        },
    };
    features.review.open(cx, range)
}

fn open_item(features: &mut Features, cx: &mut Context, number: String) -> Result<(), Problem> {
    remedies::commands::with_run(features, cx, move |features, cx, run| {
        let item = remedies::items_of(features, run).into_iter().find(|item| item.number.to_string() == number);
        let item = item.ok_or_else(|| ReviewError::NoSuchItem(text::preview(&number, 20)))?;
        features.review.open(cx, Range::of_item(run, &item))
    })
}

pub fn act(features: &mut Features, cx: &mut Context, action: ReviewAction) -> Result<(), Problem> {
    let Features { review, timeline, .. } = features;
    match action {
        ReviewAction::Open(range) => review.open(cx, range)?,
        ReviewAction::Refresh => review.refresh(),
        ReviewAction::Close => review.close(cx),
        ReviewAction::Edit(edit) => review.edit(cx, edit),
        ReviewAction::SendNotes => review.send_notes(cx)?,
        ReviewAction::TakeNotes(message) => Review::take_notes(cx, message),
        ReviewAction::MarkReviewed => review.mark_reviewed(cx),
        ReviewAction::Revert(pick) => timeline.revert_pick(cx, pick)?,
        ReviewAction::RevertRange => revert_range(features, cx)?,
        ReviewAction::UndoRevert => timeline.undo_revert(cx)?,
        ReviewAction::Stage(_) | ReviewAction::Commit(_) if cx.underway().turn || cx.underway().run => {
            return Err(ReviewError::Working.into());
        }
        ReviewAction::Stage(pick) => Review::stage(cx, pick),
        ReviewAction::Commit(message) => review.commit(cx, message)?,
    }
    Ok(())
}

fn revert_range(features: &mut Features, cx: &mut Context) -> Result<(), Problem> {
    let range = features.review.range().clone();
    if let Some(NotedItem { run, number }) = range.item() {
        let orders = RunOrders { run, orders: vec![ItemOrder { number, remedy: Remedy::Drop }] };
        remedies::order(features, cx, orders, |_, cx, taken| cx.report_in_panel(taken));
        return Ok(());
    }
    let run_began = features.conductor.run().map(|run| run.began).filter(|_| matches!(range, Range::Run));
    let ranges = Ranges { features, session: cx.session() };
    let (rows, changes) = (ranges.rows_of(&range), ranges.changes_of(&range));
    match run_began {
        Some(since) => features.timeline.revert_items(cx, &range.to_string(), changes, since),
        None => features.timeline.revert_rows(cx, &rows),
    }
}

/// Has the open range compared again if what is shown may be out of date.
pub fn advance(features: &mut Features, cx: &mut Context) {
    let landed = features.conductor.run().map_or(0, |run| run.landed_paths.len());
    let revision = features.timeline.revision() + landed as u64;
    if features.review.is_current(revision) {
        return;
    }
    let range = features.review.range();
    let ranges = Ranges { features, session: cx.session() };
    let compared = match range {
        Range::Worktree(name) => return features.review.compare_worktree(cx, name.clone(), revision),
        Range::Uncommitted => Compared::Uncommitted,
        _ if range.is_of_present_files() => Compared::Remaining(ranges.changes_of(range)),
        _ => Compared::Recorded(ranges.changes_of(range)),
    };
    features.review.compare(cx, compared, revision);
}
