//! Notes and viewed marks. The session holds each edit as an entry, so a mark costs the same however many there are.
//! They are about the files, so they count on every branch of the conversation.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::diff::notes::{self, Anchor, Followed};
use crate::diff::{CheckpointId, Comparison, ContentId, FileDiff, FilePath};
use crate::pi::session::Session;

pub const ENTRY: &str = "pi-suite-review";
const VERSION: u32 = 1;

/// What a note is about. With neither an anchor nor removed lines, that is the whole file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub path: String,
    /// A note on removed lines is anchored at the line that follows them, if the file still has lines.
    pub anchor: Option<Anchor>,
    /// The lines of the old version, counted from 0, if the note is on removed lines alone.
    pub removed: Option<RangeInclusive<usize>>,
    /// The note was written on this item's diff, and so has that item mended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<NotedItem>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NotedItem {
    /// When its run began.
    pub run: Timestamp,
    pub number: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReviewNote {
    pub place: Place,
    /// The lines as the diff showed them, each after its sign.
    pub quote: Vec<String>,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastReview {
    pub at: Timestamp,
    pub files: Option<CheckpointId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Edit {
    /// It replaces the note in the same place. An empty text only deletes that.
    Note(ReviewNote),
    /// The mark holds until the file has other content. A deleted file has no version.
    Viewed {
        path: String,
        version: Option<ContentId>,
    },
    NotViewed {
        path: String,
    },
    /// A review has ended, and these notes have reached the agent.
    Reviewed {
        review: LastReview,
        sent: Vec<ReviewNote>,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredEdit {
    v: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    worktree: Option<String>,
    edit: Edit,
}

impl StoredEdit {
    pub fn new(worktree: Option<String>, edit: Edit) -> Self {
        Self { v: VERSION, worktree, edit }
    }
}

/// The record of each worktree by its name, and that of the conversation's own files under `None`.
pub(super) type Records = BTreeMap<Option<String>, Record>;

pub(super) fn stored_in(session: &Session) -> Records {
    let mut records = Records::new();
    for data in session.entries().iter().filter_map(|entry| entry.custom(ENTRY)) {
        if let Ok(StoredEdit { v: VERSION, worktree, edit }) = serde_json::from_str(data.get()) {
            records.entry(worktree).or_default().apply(edit);
        }
    }
    records
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Record {
    pub notes: Vec<ReviewNote>,
    viewed: BTreeMap<String, Option<ContentId>>,
    pub last_review: Option<LastReview>,
}

impl Record {
    pub(super) const EMPTY: &Self = &Self { notes: Vec::new(), viewed: BTreeMap::new(), last_review: None };

    pub(super) fn apply(&mut self, edit: Edit) {
        match edit {
            Edit::Note(note) => {
                self.notes.retain(|other| other.place != note.place);
                if !note.text.is_empty() {
                    self.notes.push(note);
                }
            }
            Edit::Viewed { path, version } => drop(self.viewed.insert(path, version)),
            Edit::NotViewed { path } => drop(self.viewed.remove(&path)),
            Edit::Reviewed { review, sent } => {
                self.notes.retain(|note| !sent.contains(note));
                self.last_review = Some(review);
            }
        }
    }

    pub fn is_viewed(&self, file: &FileDiff) -> bool {
        self.viewed.get(&*String::from_utf8_lossy(&file.path.0)) == Some(&file.contents.new_id)
    }

    pub fn anchors(&self) -> Vec<Anchor> {
        self.notes.iter().filter_map(|note| note.place.anchor.clone()).collect()
    }
}

/// The one message that carries all of `notes`. `present` says where their lines are now. Without it, they are cited
/// as the diff had them.
pub(super) fn message(notes: &[ReviewNote], present: Option<&Comparison>) -> String {
    let mut cited = Vec::new();
    for note in notes {
        let followed = note.place.anchor.as_ref().and_then(|anchor| match present {
            Some(present) => present.notes_in_project.get(anchor).cloned(),
            None => Some(Followed { lines: anchor.lines.clone(), is_outdated: false }),
        });
        let followed = followed.as_ref();
        let mut place = FilePath::from(&*note.place.path).to_string();
        if let Some(followed) = followed {
            place += &format!(":{}", followed.lines.start() + 1);
            if followed.lines.end() > followed.lines.start() {
                place += &format!("-{}", followed.lines.end() + 1);
            }
        }
        if note.place.removed.is_some() {
            place += " (removed lines)";
        } else if note.place.anchor.is_some() && followed.is_none_or(|followed| followed.is_outdated) {
            place += " (outdated: these lines have changed since the note was written)";
        }
        let line = followed.map(|followed| *followed.lines.start());
        cited.push((&note.place.path, line, notes::cite(&place, "diff", &note.quote, &note.text)));
    }
    cited.sort();
    let cited: Vec<String> = cited.into_iter().map(|(.., text)| text).collect();
    format!(
        "I have reviewed the changes. Please address each of these notes. Paths start at the top of the repository.\n\n{}",
        cited.join("\n\n")
    )
}
