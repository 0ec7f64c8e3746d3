//! Compares and merges the lines of a file with git's own algorithm. Line endings and encodings stay as they are.

use git2::{FileFavor, MergeFileInput, MergeFileOptions, Patch};

use super::Body;

/// Like git, we take a file for binary if it has a zero byte this near its start.
const BINARY_PROBE: usize = 8000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hunk {
    /// The numbers of its first line in the old and in the new version, counted from 1.
    pub old_start: u32,
    pub new_start: u32,
    pub lines: Vec<Line>,
}

impl Hunk {
    /// The place of its first line in the new version, counted from 0.
    pub fn first_new_line(&self) -> usize {
        (self.new_start as usize).saturating_sub(1)
    }

    /// The new version of the file, with this hunk taken back and every other hunk kept.
    pub fn reversed_in(&self, new: &[u8]) -> Vec<u8> {
        let lines = || new.split_inclusive(|&byte| byte == b'\n');
        let length = self.lines.iter().filter(|line| line.kind != LineKind::Removed).count();
        let old_lines = self.lines.iter().filter(|line| line.kind != LineKind::Added).map(|line| &*line.bytes);
        let start = self.first_new_line();
        lines().take(start).chain(old_lines).chain(lines().skip(start + length)).collect::<Vec<_>>().concat()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    pub kind: LineKind,
    /// The bytes include the line's ending. Only a file's last line can lack one.
    pub bytes: Box<[u8]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    Unchanged,
    Added,
    Removed,
}

fn is_binary(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(BINARY_PROBE)].contains(&0)
}

/// The lines are kept only if they take at most `room` bytes, and `room` shrinks by what they take.
pub fn compare(old: &[u8], new: &[u8], room: &mut usize) -> Body {
    if old == new {
        return Body::Lines(Vec::new());
    }
    if is_binary(old) || is_binary(new) {
        return Body::Binary;
    }
    compare_text(old, new, room).unwrap_or(Body::Unknown)
}

fn compare_text(old: &[u8], new: &[u8], room: &mut usize) -> Result<Body, git2::Error> {
    let patch = Patch::from_buffers(old, None, new, None, None)?;
    let (unchanged, added, removed) = patch.line_stats()?;
    let size = patch.size(true, false, false) + (unchanged + added + removed) * size_of::<Line>();
    if size > *room {
        return Ok(Body::Counted { added, removed });
    }
    *room -= size;

    let mut hunks = Vec::new();
    for number in 0..patch.num_hunks() {
        let (header, length) = patch.hunk(number)?;
        let mut lines = Vec::with_capacity(length);
        for index in 0..length {
            let line = patch.line_in_hunk(number, index)?;
            let kind = match line.origin() {
                ' ' => LineKind::Unchanged,
                '+' => LineKind::Added,
                '-' => LineKind::Removed,
                // This is git's remark that the line before has no ending, which its bytes show anyway.
                _ => continue,
            };
            lines.push(Line { kind, bytes: line.content().into() });
        }
        hunks.push(Hunk { old_start: header.old_start(), new_start: header.new_start(), lines });
    }
    Ok(Body::Lines(hunks))
}

/// What a merge does where the present file has changed in the same place.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnConflict {
    Refuse,
    Overwrite,
}

/// Makes the change from `base` to `wanted` in `present`, and keeps all else that `present` has.
/// Returns `None` if the file is binary, or if there is a conflict that may not be overwritten.
pub fn merge(base: &[u8], wanted: &[u8], present: &[u8], on_conflict: OnConflict) -> Option<Vec<u8>> {
    if [base, wanted, present].into_iter().any(is_binary) {
        return None;
    }
    let [base, present, wanted] = [base, present, wanted].map(|bytes| {
        let mut input = MergeFileInput::new();
        input.content(bytes);
        input
    });
    let mut options = MergeFileOptions::new();
    if on_conflict == OnConflict::Overwrite {
        options.favor(FileFavor::Theirs);
    }
    let merged = git2::merge_file(&base, &present, &wanted, Some(&mut options)).ok()?;
    merged.is_automergeable().then(|| merged.content().to_vec())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn apply(old: &[u8], hunks: &[Hunk]) -> Vec<u8> {
        let old_lines: Vec<&[u8]> = old.split_inclusive(|&byte| byte == b'\n').collect();
        let mut new = Vec::new();
        let mut next = 0;
        for hunk in hunks {
            let start = (hunk.old_start as usize).saturating_sub(1);
            new.extend(old_lines[next..start].concat());
            next = start + hunk.lines.iter().filter(|line| line.kind != LineKind::Added).count();
            for line in hunk.lines.iter().filter(|line| line.kind != LineKind::Removed) {
                new.extend(&line.bytes);
            }
        }
        new.extend(old_lines[next..].concat());
        new
    }

    fn text() -> impl Strategy<Value = Vec<u8>> {
        prop::collection::vec(prop::sample::select(&b"ab\xe9\t\r\n\n\n"[..]), 0..80)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_hunks_turn_the_old_bytes_into_the_new(old in text(), new in text()) {
            let Body::Lines(hunks) = compare(&old, &new, &mut { usize::MAX }) else { panic!("it is text") };
            prop_assert_eq!(&apply(&old, &hunks), &new);
            prop_assert_eq!(merge(&new, &old, &new, OnConflict::Refuse), Some(old));
        }
    }

    #[test]
    fn lines_that_do_not_fit_are_counted() {
        assert_eq!(compare(b"a\nb\n", b"a\nc\nd", &mut 10), Body::Counted { added: 2, removed: 1 });
        assert_eq!(compare(b"a", b"\0", &mut 0), Body::Binary);
    }

    #[test]
    fn overwriting_a_conflict_keeps_the_edits_elsewhere() {
        let (base, wanted, present) = (b"agent\n2\n3\n4\n", b"1\n2\n3\n4\n", b"mine\n2\n3\nmine too\n");
        assert_eq!(merge(base, wanted, present, OnConflict::Refuse), None);
        assert_eq!(merge(base, wanted, present, OnConflict::Overwrite).unwrap(), b"1\n2\n3\nmine too\n");
    }
}
