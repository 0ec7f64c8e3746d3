//! Counts an item's changes, and finds those that could make a check pass without the work being right.

use super::ItemChanges;
use crate::checkpoint::Tally;
use crate::diff::{Body, FileDiff, FileKind, LineKind};

/// An item names no more changed tests than this.
const NAMED_TESTS: usize = 20;
const TEST_WORDS: [&str; 7] = ["test", "tests", "spec", "specs", "e2e", "conftest", "snap"];
const SCRIPT_ENDINGS: [&str; 7] = [".sh", ".bash", ".py", ".js", ".mjs", ".ts", ".rb"];
/// Some languages keep tests beside the code. Removing a line that starts like this weakens such a test.
const TEST_LINES: [&str; 5] = ["#[test]", "#[tokio::test", "assert_eq!", "assert_ne!", "assert!"];

/// `check` is the check's command line. A script that it names counts as a test.
pub fn measure(diff: &[FileDiff], check: &[String]) -> ItemChanges {
    let Tally { files, added, removed, named } = Tally::of(diff);
    let mut changes = ItemChanges { files, added, removed, named, changed_tests: Vec::new() };
    for file in diff {
        let old_path = file.renamed_from.as_ref().unwrap_or(&file.path);
        let is_test = is_test_path(&old_path.to_text()) || (is_script(file) && is_named_by(check, &old_path.to_text()));
        if file.old.is_some() && (is_test || weakens_inline_test(file)) && changes.changed_tests.len() < NAMED_TESTS {
            changes.changed_tests.push(old_path.to_string());
        }
    }
    changes
}

fn is_test_path(path: &str) -> bool {
    let mut words = path.split(|c: char| !c.is_alphanumeric());
    words.any(|word| {
        TEST_WORDS.contains(&word.to_lowercase().as_str()) || word.ends_with("Test") || word.ends_with("Tests")
    })
}

fn is_script(file: &FileDiff) -> bool {
    let may_be_run = matches!(file.old, Some(FileKind::File(mode)) if mode & 0o100 != 0);
    may_be_run || SCRIPT_ENDINGS.iter().any(|ending| file.path.0.ends_with(ending.as_bytes()))
}

fn is_named_by(check: &[String], path: &str) -> bool {
    let mut words = check.iter().flat_map(|argument| argument.split_whitespace());
    words.any(|word| format!("/{path}").ends_with(&format!("/{}", word.trim_start_matches("./"))))
}

fn weakens_inline_test(file: &FileDiff) -> bool {
    let Body::Lines(hunks) = &file.body else { return false };
    hunks.iter().flat_map(|hunk| &hunk.lines).any(|line| {
        let text = line.bytes.trim_ascii_start();
        match line.kind {
            LineKind::Removed => TEST_LINES.iter().any(|start| text.starts_with(start.as_bytes())),
            LineKind::Added => text.starts_with(b"#[ignore"),
            _ => false,
        }
    })
}
