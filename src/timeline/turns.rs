//! A conversation's turns, commands and rewinds in the order in which they happened, on whichever branch.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{CheckpointId, FileChange};
use crate::pi::session::{EntryId, Kind, Session, Usage};

pub const ENTRY: &str = "pi-suite-span";
const VERSION: u32 = 1;
/// The session names no more files than this for one turn. The totals and the diff have them all.
const NAMED_FILES: usize = 100;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Deed {
    Turn,
    Command(String),
    /// To before the row with this key.
    Rewind {
        to: String,
        files: bool,
        conversation: bool,
    },
}

/// The step of a run that something was.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// Tells one run from the next.
    pub began: Timestamp,
    pub run: String,
    pub phase: String,
    pub step: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub files: usize,
    pub added: usize,
    pub removed: usize,
    pub named: Vec<FileChange>,
}

impl Tally {
    pub fn of(mut changes: Vec<FileChange>) -> Self {
        let (added, removed) =
            changes.iter().fold((0, 0), |(added, removed), file| (added + file.added, removed + file.removed));
        let files = changes.len();
        changes.truncate(NAMED_FILES);
        Self { files, added, removed, named: changes }
    }
}

/// A stretch of time between two checkpoints. It is stored again as more becomes known, and its last entry wins.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Span {
    v: u32,
    pub id: String,
    pub deed: Deed,
    pub origin: Option<Origin>,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    /// The newest entry, and the leaf, when it began.
    pub mark: Option<EntryId>,
    pub leaf: Option<EntryId>,
    pub before: Option<CheckpointId>,
    pub after: Option<CheckpointId>,
    pub tally: Option<Tally>,
}

impl Span {
    pub fn begin(serial: u64, deed: Deed, origin: Option<Origin>, session: &Session, started: Timestamp) -> Self {
        let (id, position) = (format!("{}-{serial}", started.as_millisecond()), session.position());
        let (ended, before, after, tally) = Default::default();
        Self {
            v: VERSION,
            id,
            deed,
            origin,
            started,
            ended,
            mark: position.last,
            leaf: position.leaf,
            before,
            after,
            tally,
        }
    }

    pub fn ended_at(self, now: Timestamp) -> Self {
        Self { ended: Some(now), ..self }
    }
}

/// One row of the timeline.
#[derive(Debug, Clone, PartialEq)]
pub struct Turn {
    pub key: String,
    /// The start of its prompt, its command line, or what was rewound.
    pub about: String,
    pub took: Option<SignedDuration>,
    pub usage: Usage,
    /// A tree step or a rewind has moved the conversation away from it.
    pub left_behind: bool,
    /// The N of `/rewind N`. Only a turn that has not been rewound has one.
    pub number: Option<usize>,
    /// Moving there takes the conversation back to before it.
    pub back_to: Option<EntryId>,
    /// A turn from before pi-suite has none.
    pub span: Option<Span>,
}

impl Turn {
    pub fn deed(&self) -> &Deed {
        self.span.as_ref().map_or(&Deed::Turn, |span| &span.deed)
    }

    pub fn origin(&self) -> Option<&Origin> {
        self.span.as_ref()?.origin.as_ref()
    }
}

/// Oldest first.
pub fn turns(session: &Session) -> Vec<Turn> {
    let mut spans = spans_by_mark(session);
    let on_branch: HashSet<&EntryId> = session.branch().into_iter().map(|entry| &entry.id).collect();
    let mut rows: Vec<Turn> = Vec::new();
    // The span whose prompt comes next; and the row of the latest prompt, with its time.
    let (mut begun, mut current): (Option<Span>, Option<(usize, Timestamp)>) = (None, None);
    for entry in [None].into_iter().chain(session.entries().iter().map(Some)) {
        if let Some(entry) = entry {
            // A message that was queued into a running turn shares its checkpoints.
            let ended = current.and_then(|(row, _)| rows[row].span.as_ref()?.ended);
            let opening = match &entry.kind {
                Kind::User { preview, .. } if begun.is_some() || ended.is_none_or(|ended| entry.written > ended) => {
                    Some((&**preview, Some(entry.id.clone())))
                }
                Kind::Assistant(_) => {
                    begun.as_ref().map(|span| ("A turn that an extension started", span.leaf.clone()))
                }
                _ => None,
            };
            if let Some((about, back_to)) = opening {
                current = Some((rows.len(), entry.written));
                rows.push(Turn {
                    key: entry.id.to_string(),
                    about: about.to_owned(),
                    took: None,
                    usage: Usage::default(),
                    left_behind: !on_branch.contains(&entry.id),
                    number: None,
                    back_to,
                    span: begun.take(),
                });
            }

            if let Some((row, started)) = current {
                rows[row].usage += entry.usage;
                if matches!(entry.kind, Kind::Assistant(_)) {
                    rows[row].took = Some(entry.written.duration_since(started));
                }
            }
        }
        for span in spans.remove(&entry.map(|entry| entry.id.clone())).unwrap_or_default() {
            let about = match &span.deed {
                Deed::Turn => {
                    begun = Some(span);
                    continue;
                }
                Deed::Command(line) => line.clone(),
                Deed::Rewind { to, .. } => {
                    format!("to before: {}", rows.iter().rfind(|row| row.key == *to).map_or("", |row| &row.about))
                }
            };
            let (took, back_to) = (span.ended.map(|ended| ended.duration_since(span.started)), span.leaf.clone());
            let left_behind =
                matches!(span.deed, Deed::Command(_)) && back_to.as_ref().is_some_and(|leaf| !on_branch.contains(leaf));
            rows.push(Turn {
                key: span.id.clone(),
                about,
                took,
                usage: Usage::default(),
                left_behind,
                number: None,
                back_to,
                span: Some(span),
            });
        }
    }
    number(&mut rows);
    rows
}

/// A span that cannot be read only costs its turn the diff.
fn spans_by_mark(session: &Session) -> HashMap<Option<EntryId>, Vec<Span>> {
    let stored =
        session.entries().iter().filter_map(|entry| serde_json::from_str::<Span>(entry.custom(ENTRY)?.get()).ok());
    let mut spans: HashMap<_, Vec<Span>> = HashMap::new();
    for span in stored.filter(|span| span.v == VERSION) {
        let same_mark = spans.entry(span.mark.clone()).or_default();
        same_mark.retain(|earlier| earlier.id != span.id);
        same_mark.push(span);
        same_mark.sort_by_key(|span| span.started);
    }
    spans
}

/// Counts back through the turns that still stand. A rewind takes its turns out, and undoing it brings them back.
fn number(rows: &mut [Turn]) {
    // For each row, the last turn that stood before it.
    let (mut before, mut last): (Vec<Option<usize>>, _) = (Vec::new(), None);
    for (index, row) in rows.iter().enumerate() {
        before.push(last);
        last = match row.deed() {
            Deed::Turn => Some(index),
            Deed::Rewind { to, conversation: true, .. } => {
                rows[..index].iter().rposition(|row| row.key == *to).map_or(last, |to| before[to])
            }
            _ => last,
        };
    }
    for (number, index) in (1..).zip(std::iter::successors(last, |&index| before[index])) {
        rows[index].number = Some(number);
    }
}
