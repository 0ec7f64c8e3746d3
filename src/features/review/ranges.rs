//! Finds the rows of the timeline, and their changes, that a range stands for.

use super::Range;
use crate::checkpoint::{Authorship, Change};
use crate::features::report::{CheckpointPair, Report, ReportedItem, StepReport, reported_items};
use crate::features::timeline::{self, SpanKind, Turn};
use crate::features::workflow::SET_ASIDE;
use crate::features::{Features, items};
use crate::pi::session::Session;

/// The ranges of one conversation.
#[derive(Clone, Copy)]
pub struct Ranges<'a> {
    pub features: &'a Features,
    pub session: &'a Session,
}

impl Range {
    pub fn of_item(item: &ReportedItem) -> Self {
        Self::Item { subject: item.name(), number: item.number }
    }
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

impl Ranges<'_> {
    pub(super) fn items_of_run(&self) -> Vec<ReportedItem> {
        self.features.runs.run().map(reported_items).unwrap_or_default()
    }

    /// The ranges that the user can switch between.
    pub fn all(&self) -> Vec<Range> {
        let mut ranges = vec![Range::Conversation, Range::SinceReview, Range::LastTurn];
        if !self.rows_of(&Range::Run).is_empty() {
            ranges.push(Range::Run);
        }
        ranges.push(Range::Uncommitted);
        ranges.extend(self.items_of_run().iter().map(Range::of_item));
        ranges
    }

    /// What the user should know before they trust the items in the range, such as that one changed existing tests.
    pub fn cautions(&self) -> Vec<String> {
        let range = self.features.review.range();
        let mut items = match range {
            Range::Conversation | Range::Run | Range::Item { .. } => self.items_of_run(),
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
            Range::Run => {
                let latest = turns.iter().rev().find_map(Turn::origin).map(|origin| origin.began);
                turns.retain(|turn| turn.origin().is_some_and(|origin| Some(origin.began) == latest));
            }
            Range::Rows { keys, .. } => turns.retain(|turn| keys.contains(&turn.key)),
            Range::Uncommitted
            | Range::Item { .. }
            | Range::ReportedItem { .. }
            | Range::Step { .. }
            | Range::Worktree(_)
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

    /// What the latest attempt at the run's item with this number did to the files.
    fn changes_of_item(&self, number: usize) -> Vec<Change> {
        let Some(run) = self.features.runs.run() else { return Vec::new() };
        items::changes_of_item(timeline::turns(self.session), run, number - 1)
    }

    /// The same for an item of a report, whose run may be long gone.
    fn changes_of_reported_item(&self, report: &Report, number: usize) -> Vec<Change> {
        if self.features.runs.run().is_some_and(|run| run.notes.began == Some(report.began)) {
            return self.changes_of_item(number);
        }
        let steps: Vec<&StepReport> = report.step_details.iter().filter(|step| step.item == Some(number)).collect();
        let mut attempts = steps.rsplit(|step| step.step == SET_ASIDE);
        let latest = attempts.find(|attempt| !attempt.is_empty()).unwrap_or_default();
        let turns = latest.iter().filter(|step| step.tokens > 0);
        turns.flat_map(|step| self.changes_of_step(report, step)).collect()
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
