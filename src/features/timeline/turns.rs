//! A conversation's turns, commands and rewinds in the order in which they happened, on whichever branch.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};

use super::{Origin, Span, SpanKind, SpanOutcome};
use crate::diff::CheckpointId;
use crate::pi::session::{Entry, EntryId, Kind, Session, Stop, Usage};

/// One row of the timeline.
#[derive(Debug, Clone, PartialEq)]
pub struct Turn {
    pub key: String,
    /// The start of its prompt, its command line, or what was rewound.
    pub about: String,
    pub took: Option<SignedDuration>,
    pub usage: Usage,
    /// This is `None` while it runs.
    pub outcome: Option<SpanOutcome>,
    /// A tree step or a rewind has moved the conversation away from it.
    pub left_behind: bool,
    /// The N of `/rewind N`. Only a turn that has not been rewound has one.
    pub number: Option<usize>,
    /// Moving there takes the conversation back to before it.
    pub back_to: Option<EntryId>,
    /// A turn from before pi-suite has no span.
    pub span: Option<Span>,
}

impl Turn {
    pub fn kind(&self) -> &SpanKind {
        self.span.as_ref().map_or(&SpanKind::Turn, |span| &span.kind)
    }

    pub fn origin(&self) -> Option<&Origin> {
        self.span.as_ref()?.origin.as_ref()
    }
}

/// Returns the rows, oldest first.
pub fn turns(session: &Session) -> Vec<Turn> {
    turns_after(session, None, [])
}

/// The rows that began after the entry `mark`, as if the session also held the `newer` spans.
pub fn turns_after(session: &Session, mark: Option<&EntryId>, newer: impl IntoIterator<Item = Span>) -> Vec<Turn> {
    let entries = session.after(mark);
    let mut spans = spans_by_mark(entries.iter().filter_map(Span::stored_in).chain(newer));
    let on_branch = session.branch().into_iter().map(|entry| &entry.id).collect();
    let mut list = RowList { rows: Vec::new(), on_branch, awaiting_prompt: None, latest_prompt: None };
    for span in spans.remove(&mark.cloned()).unwrap_or_default() {
        list.add_span(span);
    }
    for entry in entries {
        list.add_entry(entry);
        for span in spans.remove(&Some(entry.id.clone())).unwrap_or_default() {
            list.add_span(span);
        }
    }
    number(&mut list.rows);
    list.rows
}

/// Whether a span was last stored without its end. This is far quicker than listing the rows.
pub fn has_open_span(session: &Session) -> bool {
    let mut open = HashSet::new();
    for span in session.entries().iter().filter_map(Span::stored_in) {
        if span.lacks_its_end() || span.is_unfinished_rewind() {
            open.insert(span.id);
        } else {
            open.remove(&span.id);
        }
    }
    !open.is_empty()
}

/// The place of a rewind that was cut off, unless a turn or another rewind has followed it.
pub fn unfinished_rewind(turns: &[Turn]) -> Option<usize> {
    let last = turns.iter().rposition(|turn| !matches!(turn.kind(), SpanKind::Command(_)))?;
    turns[last].span.as_ref()?.is_unfinished_rewind().then_some(last)
}

/// The checkpoint before the first step of the run that began at this time.
pub fn first_checkpoint_of_run(session: &Session, began: Timestamp) -> Option<CheckpointId> {
    let spans = session.entries().iter().filter_map(Span::stored_in);
    spans.filter(|span| span.origin.as_ref().is_some_and(|origin| origin.began == began)).find_map(|span| span.before)
}

struct RowList<'a> {
    rows: Vec<Turn>,
    on_branch: HashSet<&'a EntryId>,
    /// The span of a turn whose prompt comes next.
    awaiting_prompt: Option<Span>,
    /// The row of the latest prompt, and when that was written.
    latest_prompt: Option<(usize, Timestamp)>,
}

impl RowList<'_> {
    fn add_entry(&mut self, entry: &Entry) {
        match (&entry.kind, &self.awaiting_prompt) {
            (Kind::User { preview, .. }, _) if !self.is_follow_up(entry) => {
                self.add_prompt(entry, preview, Some(entry.id.clone()));
            }
            (Kind::GoOn, Some(span)) => self.add_prompt(entry, "Going on after an interruption", span.leaf.clone()),
            (Kind::Assistant(_), Some(span)) => {
                self.add_prompt(entry, "A turn that an extension started", span.leaf.clone());
            }
            _ => {}
        }
        let Some((row, started)) = self.latest_prompt else { return };
        let row = &mut self.rows[row];
        row.usage += entry.usage;
        if let Kind::Assistant(stop) = &entry.kind {
            row.took = Some(entry.written.duration_since(started));
            row.outcome = match stop {
                Stop::Finished => Some(SpanOutcome::Done),
                Stop::Aborted => Some(SpanOutcome::Interrupted),
                Stop::Length | Stop::Error(_) => match row.span.as_ref().and_then(|span| span.outcome) {
                    Some(SpanOutcome::Interrupted) => Some(SpanOutcome::Interrupted),
                    _ => Some(SpanOutcome::Failed),
                },
                Stop::ToolUse => row.span.as_ref().and_then(|span| span.outcome),
            };
        }
    }

    /// A message that was queued into a running turn shares that turn's row and checkpoints.
    fn is_follow_up(&self, message: &Entry) -> bool {
        let ended = self.latest_prompt.and_then(|(row, _)| self.rows[row].span.as_ref()?.ended);
        self.awaiting_prompt.is_none() && ended.is_some_and(|ended| message.written <= ended)
    }

    fn add_prompt(&mut self, entry: &Entry, about: &str, back_to: Option<EntryId>) {
        let span = self.awaiting_prompt.take();
        self.latest_prompt = Some((self.rows.len(), entry.written));
        self.rows.push(Turn {
            key: entry.id.to_string(),
            about: about.to_owned(),
            took: None,
            usage: Usage::default(),
            outcome: span.as_ref().and_then(|span| span.outcome),
            left_behind: !self.on_branch.contains(&entry.id),
            number: None,
            back_to,
            span,
        });
    }

    fn add_span(&mut self, span: Span) {
        let (about, left_behind) = match &span.kind {
            SpanKind::Turn => {
                self.awaiting_prompt = Some(span);
                return;
            }
            SpanKind::Command(line) => {
                (line.clone(), span.leaf.as_ref().is_some_and(|leaf| !self.on_branch.contains(leaf)))
            }
            SpanKind::Rewind { .. } if let Some(reverted) = &span.reverted => (reverted.describe(), false),
            SpanKind::Rewind { to, .. } => {
                let target = self.rows.iter().rfind(|row| row.key == *to);
                match target {
                    Some(row) if matches!(row.kind(), SpanKind::Rewind { to, .. } if *to != row.key) => {
                        ("to before an earlier rewind".to_owned(), false)
                    }
                    _ => (format!("to before: {}", target.map_or("", |row| &row.about)), false),
                }
            }
        };
        self.rows.push(Turn {
            key: span.id.to_string(),
            about,
            took: span.ended.map(|ended| ended.duration_since(span.started)),
            usage: Usage::default(),
            outcome: span.outcome.or(span.is_unfinished_rewind().then_some(SpanOutcome::Interrupted)),
            left_behind,
            number: None,
            back_to: span.leaf.clone(),
            span: Some(span),
        });
    }
}

/// The latest state of each span, by the entry after which it began.
fn spans_by_mark(states: impl Iterator<Item = Span>) -> HashMap<Option<EntryId>, Vec<Span>> {
    let mut spans: HashMap<_, Vec<Span>> = HashMap::new();
    for span in states {
        let same_mark = spans.entry(span.mark.clone()).or_default();
        same_mark.retain(|earlier| earlier.id != span.id);
        same_mark.push(span);
        same_mark.sort_by_key(|span| span.started);
    }
    spans
}

/// Counts back through the turns that still stand. A rewind takes its turns out, and undoing it brings them back.
fn number(rows: &mut [Turn]) {
    // For each row, this holds the last turn that stood before it.
    let mut standing_before: Vec<Option<usize>> = Vec::new();
    let mut last_standing = None;
    for (index, row) in rows.iter().enumerate() {
        standing_before.push(last_standing);
        match row.kind() {
            SpanKind::Turn => last_standing = Some(index),
            SpanKind::Rewind { to, conversation: true, .. }
                if !row.span.as_ref().is_some_and(Span::is_unfinished_rewind) =>
            {
                if let Some(target) = rows[..index].iter().rposition(|row| row.key == *to) {
                    last_standing = standing_before[target];
                }
            }
            _ => {}
        }
    }
    for (number, index) in (1..).zip(std::iter::successors(last_standing, |&index| standing_before[index])) {
        rows[index].number = Some(number);
    }
}
