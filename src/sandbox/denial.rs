//! Recognises a denial in a confined command's output, and tells the model its cause and a way that works.

use std::path::Path;

/// The more specific kinds come first, and the first one that is seen is explained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Denial {
    Sqlite,
    GitFilter,
    PartialClone,
    Other,
}

const SIGNS: [(&str, Denial); 11] = [
    ("attempt to write a readonly database", Denial::Sqlite),
    ("unable to open database file", Denial::Sqlite),
    ("clean filter '", Denial::GitFilter),
    ("from promisor remote", Denial::PartialClone),
    ("permission denied", Denial::Other),
    ("operation not permitted", Denial::Other),
    ("eacces", Denial::Other),
    ("eperm", Denial::Other),
    ("could not resolve", Denial::Other),
    ("couldn't connect", Denial::Other),
    ("failure in name resolution", Denial::Other),
];
/// More than the longest sign, which may arrive in two reads.
pub const OVERLAP: usize = 48;

impl Denial {
    /// `output` must be in lower case.
    pub fn seen_in(output: &str) -> Option<Self> {
        let starts_word = |at: usize| !output[..at].ends_with(char::is_alphabetic);
        let seen = SIGNS.iter().find(|(sign, _)| output.match_indices(sign).any(|(at, _)| starts_word(at)));
        seen.map(|(_, denial)| *denial)
    }

    pub fn note(self, private: &Path, closed: bool) -> String {
        let limits = if closed { " This one also has no network and cannot signal other processes." } else { "" };
        let advice = match self {
            Self::Sqlite => {
                "SQLite creates files beside a database in WAL mode even to read it. Query a copy: \
                 cp DB* \"$TMPDIR\", then open the one in $TMPDIR."
            }
            Self::GitFilter => {
                "A git filter, such as LFS, writes while git compares files. For LFS, run git as a command of its own. \
                 Otherwise switch the filter off, and its files may show as changed: \
                 git -c filter.NAME.process= -c filter.NAME.clean= -c filter.NAME.required=false status."
            }
            Self::PartialClone => {
                "This partial clone has to fetch objects that it lacks. Run git as a command of its own, which can \
                 fetch them, or ask for no contents: git log --name-status --no-renames."
            }
            Self::Other => "Put the change in the plan.",
        };
        format!(
            "[Plan mode denied this, unless the same error occurs outside it. While planning, a command may write \
             only under $TMPDIR ({}) and cannot change modes or times.{limits} {advice}]",
            private.display()
        )
    }
}
