//! What notes on a plan and notes on a diff share: how they follow their lines, and how they quote them.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffOp, DiffTag};

use super::ContentId;

/// The lines of one version of a file on which a note was written.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Anchor {
    pub path: String,
    pub version: ContentId,
    /// These are counted from 0.
    pub lines: RangeInclusive<usize>,
}

/// Where some lines stand in another version of their text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Followed {
    pub lines: RangeInclusive<usize>,
    /// One of them has been changed or deleted, so `lines` is only the nearest place.
    pub is_outdated: bool,
}

/// Tells where the lines of one version of a text are in another.
pub struct LineMap {
    steps: Vec<DiffOp>,
    last_line: usize,
}

impl LineMap {
    pub fn between(old: &[u8], new: &[u8]) -> Self {
        let [old, new] = [old, new].map(|text| text.split_inclusive(|&byte| byte == b'\n').collect::<Vec<_>>());
        Self {
            steps: similar::capture_diff_slices(Algorithm::Myers, &old, &new),
            last_line: new.len().saturating_sub(1),
        }
    }

    pub fn follow(&self, lines: &RangeInclusive<usize>) -> Followed {
        let start = self.place_of(*lines.start());
        let end = self.place_of(*lines.end()).max(start);
        let is_kept = |line| self.step_of(line).is_some_and(|step| step.tag() == DiffTag::Equal);
        Followed { lines: start..=end, is_outdated: !lines.clone().all(is_kept) }
    }

    fn step_of(&self, line: usize) -> Option<&DiffOp> {
        self.steps.iter().find(|step| step.old_range().contains(&line))
    }

    fn place_of(&self, line: usize) -> usize {
        let Some(step) = self.step_of(line) else { return self.last_line };
        let offset = (line - step.old_range().start).min(step.new_range().len().saturating_sub(1));
        (step.new_range().start + offset).min(self.last_line)
    }
}

/// A note as the model reads it: where it is, the lines that it is about, and its text. pi shows a message as
/// Markdown, so the lines stand in a block of this `language`, which no fence among them can end.
pub fn cite(place: &str, language: &str, quoted: &[impl AsRef<str>], text: &str) -> String {
    if quoted.is_empty() {
        return format!("On {place}:\n{text}");
    }
    let lines: Vec<&str> = quoted.iter().map(AsRef::as_ref).collect();
    format!("On {place}:\n{}\n{text}", crate::text::fenced(language, &lines.join("\n")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fence_among_the_quoted_lines_does_not_end_the_quote() {
        assert_eq!(cite("a.md:1", "diff", &["+```sh", "-x"], "Why?"), "On a.md:1:\n````diff\n+```sh\n-x\n````\nWhy?");
    }

    #[test]
    fn lines_are_followed_past_an_insertion_and_are_outdated_by_an_edit() {
        let map = LineMap::between(b"a\nb\nc\nd\n", b"new\nnew\na\nb\nC\n");
        assert_eq!(map.follow(&(0..=1)), Followed { lines: 2..=3, is_outdated: false });
        assert_eq!(map.follow(&(1..=3)), Followed { lines: 3..=4, is_outdated: true });
    }
}
