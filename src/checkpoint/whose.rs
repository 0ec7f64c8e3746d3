//! Whose the changes between two checkpoints are.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::diff::FilePath;

/// With more doubtful files than this, the whole span is in doubt and none is named.
const NAMED_DOUBTS: usize = 20_000;
/// A build may write thousands of ignored files. Those nearest to the top are named.
const NAMED_IGNORED_EDITS: usize = 50;

/// Names a span: a turn, a command or a rewind, with the checkpoints around it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SpanId(pub String);

impl Display for SpanId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Why a change that appeared during a span is not simply the span's to take back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Doubt {
    /// Nothing that the span ran could have made it.
    ByUser,
    /// It was made between two tools, by the user or by a program in the background.
    OutsideTools,
    OtherAgent,
    /// The file is older than the span, and came from a place that no checkpoint covers.
    MovedIn,
    /// The span's end was not seen, or too much changed to keep track.
    Untracked,
}

/// Whose the changes during a span are. By default all are the span's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Authorship {
    files: BTreeMap<String, Doubt>,
    /// This holds for each file that is not named.
    others: Option<Doubt>,
    /// This holds for the changes to git's index.
    pub index: Option<Doubt>,
    /// The ignored files that the span wrote. No checkpoint has their content, so a rewind can only name them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ignored_edits: Vec<String>,
}

impl Authorship {
    pub fn new(files: impl IntoIterator<Item = (FilePath, Doubt)>, index: Option<Doubt>) -> Self {
        let files: BTreeMap<_, _> = files.into_iter().map(|(path, doubt)| (path.to_text(), doubt)).collect();
        if files.len() > NAMED_DOUBTS { Self::unknown() } else { Self { files, index, ..Self::default() } }
    }

    pub fn unknown() -> Self {
        Self { others: Some(Doubt::Untracked), index: Some(Doubt::Untracked), ..Self::default() }
    }

    pub fn doubt(&self, path: &[u8]) -> Option<Doubt> {
        self.files.get(&*String::from_utf8_lossy(path)).copied().or(self.others)
    }

    pub fn ignored_edits(&self) -> &[String] {
        &self.ignored_edits
    }

    pub fn set_ignored_edits(&mut self, paths: &[FilePath]) {
        self.ignored_edits = paths.iter().take(NAMED_IGNORED_EDITS).map(FilePath::to_text).collect();
    }

    pub fn is_certain(&self) -> bool {
        *self == Self::default()
    }
}
