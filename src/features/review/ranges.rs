//! Finds the rows of the timeline, and their changes, that a range stands for.

use super::Range;
use crate::checkpoint::{AnyChange, Authorship, Change};
use crate::features::conductor::{self, LandedChange};
use crate::features::report::{CheckpointPair, Report, StepReport};
use crate::features::timeline::{self, SpanKind, Turn};
use crate::features::{Features, remedies};
use crate::pi::session::Session;

/// The ranges of one conversation.
#[derive(Clone, Copy)]
pub struct Ranges<'a> {
    pub features: &'a Features,
    pub session: &'a Session,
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

/// A rewind knows the changes that it took back by their place in the list, so those places move too.
fn insert(changes: &mut Vec<AnyChange>, place: usize, change: AnyChange) {
    for later in &mut changes[place..] {
        if let AnyChange::Span(Change { reversed_from: Some(from), .. }) = later
            && *from >= place
        {
            *from += 1;
        }
    }
    changes.insert(place, change);
}

impl Ranges<'_> {
    /// The ranges that the user can switch between.
    pub fn all(&self) -> Vec<Range> {
        let mut ranges = vec![Range::Conversation, Range::SinceReview, Range::LastTurn];
        if !self.rows_of(&Range::Run).is_empty() || !self.landed_in(&Range::Run).is_empty() {
            ranges.push(Range::Run);
        }
        ranges.push(Range::Uncommitted);
        let own_run = self.features.conductor.run().map(|run| run.began);
        if let Some(run) = self.features.review.range().item().map(|item| item.run).or(own_run) {
            ranges.extend(remedies::items_of(self.features, run).iter().map(|item| Range::of_item(run, item)));
        }
        ranges
    }

    /// What the user should know before they trust the items in the range, such as that one changed existing tests.
    pub fn cautions(&self) -> Vec<String> {
        let numbered = |number: usize, cautions: &[String]| -> Vec<String> {
            cautions.iter().map(|caution| format!("Item {number}: {caution}")).collect()
        };
        match (self.features.review.range(), self.features.conductor.run()) {
            (Range::Item(range), _) => numbered(range.item.number, &range.cautions),
            (Range::Conversation | Range::Run, Some(run)) => {
                run.listed_items().iter().flat_map(|(index, item)| numbered(index + 1, &item.warnings)).collect()
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn rows_of(&self, range: &Range) -> Vec<Turn> {
        let mut turns = timeline::turns_after(self.session, None, self.features.timeline.unstored_spans().cloned());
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
            Range::Run if self.features.conductor.run().is_some() => turns.clear(),
            Range::Run => {
                let latest = turns.iter().rev().find_map(Turn::origin).map(|origin| origin.began);
                turns.retain(|turn| turn.origin().is_some_and(|origin| Some(origin.began) == latest));
            }
            Range::Rows { keys, .. } => turns.retain(|turn| keys.contains(&turn.key)),
            Range::Uncommitted | Range::Item(_) | Range::Step { .. } | Range::Worktree(_) | Range::Rewind(_) => {
                turns.clear();
            }
        }
        turns
    }

    /// What plans have landed in the range. Their items worked elsewhere, so the timeline has no rows for them.
    fn landed_in(&self, range: &Range) -> Vec<LandedChange> {
        let latest = self.features.conductor.run();
        let since = self.features.review.record().last_review.as_ref().map(|review| review.at);
        match range {
            Range::Run => latest.map(|run| run.landed_changes(None)).unwrap_or_default(),
            Range::Conversation => conductor::landed_in(self.session, latest, None),
            Range::SinceReview => conductor::landed_in(self.session, latest, since),
            _ => Vec::new(),
        }
    }

    /// What the turns, the commands and the items in the range did to the files, the oldest first.
    pub fn changes_of(&self, range: &Range) -> Vec<AnyChange> {
        match (range, self.features.reports.shown()) {
            (Range::Item(item), _) => return item.changes.clone(),
            (Range::Step { index, .. }, Some(report)) if let Some(step) = report.step_details.get(*index) => {
                return self.changes_of_step(report, step).into_iter().map(AnyChange::Span).collect();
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
        let mut changes: Vec<AnyChange> = timeline::changes(&rows).into_iter().map(AnyChange::Span).collect();
        for landed in self.landed_in(range).into_iter().rev() {
            let earlier_rows =
                rows.iter().take_while(|row| row.span.as_ref().is_none_or(|span| span.started < landed.at)).count();
            insert(&mut changes, timeline::changes(&rows[..earlier_rows]).len(), AnyChange::Trees(landed.change));
        }
        changes
    }

    /// What a step of a report did to the files. The open conversation knows best, and any other goes by the report.
    fn changes_of_step(&self, report: &Report, step: &StepReport) -> Vec<Change> {
        let mut turns = timeline::turns(self.session);
        turns.retain(|turn| {
            turn.origin().is_some_and(|origin| origin.began == report.began && origin.index == Some(step.index))
        });
        if !turns.is_empty() {
            return timeline::changes(&turns);
        }
        let mut changes = Vec::new();
        for CheckpointPair { before, after } in step.checkpoints.iter().cloned() {
            changes.push(Change::between(before, after, Authorship::default()));
        }
        changes
    }
}
