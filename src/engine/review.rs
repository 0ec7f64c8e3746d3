//! Joins the review to the timeline, which knows the turns of each range and carries out reverts.

use super::{Effect, Engine, Features, Show};
use crate::checkpoint::{Change, CheckpointJob, Compared};
use crate::features::items::summary::reported_items;
use crate::features::report::ReportedItem;
use crate::features::review::{Range, ReviewAction, ReviewError, ReviewJob};
use crate::features::timeline::{self, SpanKind, Turn};
use crate::features::{Context, Refusal};
use crate::pi::protocol::{Level, Ticket};
use crate::text;

pub(super) fn command(features: &mut Features, cx: &mut Context, args: &str) -> Result<(), Refusal> {
    let range = match args {
        "" => Range::Conversation,
        "review" => Range::SinceReview,
        "turn" => Range::LastTurn,
        "run" => Range::Run,
        "uncommitted" => Range::Uncommitted,
        _ => match text::first_word(args) {
            ("item", number) if !number.is_empty() => {
                let item = items_of_run(features).into_iter().find(|item| item.number.to_string() == number);
                range_of(&item.ok_or_else(|| ReviewError::NoSuchItem(text::preview(number, 20)))?)
            }
            _ => return Err(Refusal::unknown(args)),
        },
    };
    features.review.open(cx, range)
}

fn items_of_run(features: &Features) -> Vec<ReportedItem> {
    features.runs.run().map(reported_items).unwrap_or_default()
}

fn range_of(item: &ReportedItem) -> Range {
    Range::Item { subject: item.name(), number: item.number }
}

/// Leaves out the user's own commands and reverts. A rewind stays if it took back one of the rows before it.
fn agents_rows(turns: Vec<Turn>) -> Vec<Turn> {
    let mut rows: Vec<Turn> = Vec::new();
    for turn in turns {
        let counts = match turn.kind() {
            SpanKind::Rewind { to, .. } => rows.iter().any(|row| row.key == *to),
            _ => turn.span.as_ref().is_some_and(|span| !span.is_users_command()),
        };
        if counts {
            rows.push(turn);
        }
    }
    rows
}

impl Engine {
    /// The ranges that the user can switch between.
    pub fn review_ranges(&self) -> Vec<Range> {
        let mut ranges = vec![Range::Conversation, Range::SinceReview, Range::LastTurn];
        if !self.rows_of(&Range::Run).is_empty() {
            ranges.push(Range::Run);
        }
        ranges.push(Range::Uncommitted);
        ranges.extend(items_of_run(&self.features).iter().map(range_of));
        ranges
    }

    /// What the user should know before they trust the items in the range, such as that one changed existing tests.
    pub fn review_cautions(&self) -> Vec<String> {
        let range = self.features.review.range();
        let mut items = match range {
            Range::Conversation | Range::Run | Range::Item { .. } => items_of_run(&self.features),
            Range::ReportedItem { .. } => {
                self.features.reports.shown().map(|report| report.items.clone()).unwrap_or_default()
            }
            _ => Vec::new(),
        };
        if let Range::Item { number, .. } | Range::ReportedItem { number, .. } = range {
            items.retain(|item| item.number == *number);
        }
        let mut cautions = Vec::new();
        for item in &items {
            cautions.extend(item.cautions.iter().map(|caution| format!("Item {}: {caution}", item.number)));
        }
        cautions
    }

    fn rows_of(&self, range: &Range) -> Vec<Turn> {
        let mut turns = timeline::turns_after(self.session(), None, self.features.timeline.unstored_spans().cloned());
        match range {
            Range::Conversation => return agents_rows(turns),
            Range::SinceReview => {
                if let Some(review) = &self.features.review.record().last_review {
                    let was_over = |span: &timeline::Span| span.ended.is_some_and(|ended| ended <= review.at);
                    turns.retain(|turn| !turn.span.as_ref().is_some_and(was_over));
                }
                return agents_rows(turns);
            }
            Range::LastTurn => turns.retain(|turn| turn.number == Some(1)),
            Range::Run => {
                let latest = turns.iter().rev().find_map(Turn::origin).map(|origin| origin.began);
                turns.retain(|turn| turn.origin().is_some_and(|origin| Some(origin.began) == latest));
            }
            Range::Rows { keys, .. } => turns.retain(|turn| keys.contains(&turn.key)),
            Range::Uncommitted
            | Range::Item { .. }
            | Range::ReportedItem { .. }
            | Range::Step { .. }
            | Range::Rewind(_) => turns.clear(),
        }
        turns
    }

    /// What the turns and commands in the range did to the files.
    pub fn changes_of(&self, range: &Range) -> Vec<Change> {
        match (range, self.features.reports.shown()) {
            (Range::Item { number, .. }, _) => return self.changes_of_item(*number),
            (Range::ReportedItem { number, .. }, Some(report)) => {
                return self.changes_of_reported_item(report, *number);
            }
            (Range::Step { index, .. }, Some(report)) if let Some(step) = report.step_details.get(*index) => {
                return self.changes_of_step(report, step);
            }
            _ => {}
        }
        let mut rows = self.rows_of(range);
        // Of a turn that was running during the review, only what came after the review is new.
        if let (Range::SinceReview, Some(review)) = (range, &self.features.review.record().last_review)
            && let Some(span) = rows.first_mut().and_then(|row| row.span.as_mut())
            && span.started < review.at
            && review.files.is_some()
        {
            span.before.clone_from(&review.files);
        }
        timeline::changes(&rows)
    }

    pub(super) fn serve_review(&mut self, ticket: Ticket, job: ReviewJob) {
        let compared = match job {
            ReviewJob::Stage(pick) => return self.effects.push(Effect::Checkpoint(ticket, CheckpointJob::Stage(pick))),
            ReviewJob::FollowNotes => Compared::Recorded(Vec::new()),
            ReviewJob::Compare(Range::Uncommitted) => Compared::Uncommitted,
            ReviewJob::Compare(range) if range.is_of_present_files() => Compared::Standing(self.changes_of(&range)),
            ReviewJob::Compare(range) => Compared::Recorded(self.changes_of(&range)),
        };
        let anchors = self.features.review.record().anchors();
        self.effects.push(Effect::Checkpoint(ticket, CheckpointJob::Compare(compared, anchors)));
    }

    pub(super) fn on_review_action(&mut self, action: ReviewAction) {
        if let Err(refusal) = self.try_review_action(action) {
            self.shared.context().show(Show::Notice(Level::Warning, refusal.message(None)));
        }
    }

    fn revert_range(&mut self) -> Result<(), Refusal> {
        let range = self.features.review.range().clone();
        let run_began = match range {
            Range::Item { .. } => self.features.runs.run().and_then(|run| run.notes.began),
            Range::ReportedItem { .. } => self.features.reports.shown().map(|report| report.began),
            _ => None,
        };
        let (rows, changes) = (self.rows_of(&range), self.changes_of(&range));
        let cx = &mut self.shared.context();
        match run_began {
            Some(since) => self.features.timeline.revert_item(cx, &range.to_string(), changes, since),
            None => self.features.timeline.revert_rows(cx, &rows),
        }
    }

    fn try_review_action(&mut self, action: ReviewAction) -> Result<(), Refusal> {
        let is_working = self.turn_is_running || self.features.runs.active_run().is_some();
        let Features { review, timeline, .. } = &mut self.features;
        let cx = &mut self.shared.context();
        match action {
            ReviewAction::Open(range) => review.open(cx, range)?,
            ReviewAction::Refresh => review.refresh(cx),
            ReviewAction::Close => review.close(),
            ReviewAction::Edit(edit) => review.edit(cx, edit),
            ReviewAction::SendNotes => review.send_notes(cx)?,
            ReviewAction::MarkReviewed => review.mark_reviewed(cx),
            ReviewAction::Revert(pick) => timeline.revert_pick(cx, pick)?,
            ReviewAction::RevertRange => self.revert_range()?,
            ReviewAction::UndoRevert => timeline.undo_revert(cx)?,
            ReviewAction::Stage(_) | ReviewAction::Commit(_) if is_working => return Err(ReviewError::Working.into()),
            ReviewAction::Stage(pick) => review.stage(cx, pick),
            ReviewAction::Commit(message) => review.commit(cx, message)?,
        }
        Ok(())
    }
}
