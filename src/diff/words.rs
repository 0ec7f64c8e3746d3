//! Finds the words in which two versions of a line differ.

use std::ops::Range;

use similar::{Algorithm, DiffTag};

/// Longer lines are not compared, since that is done while drawing.
const LONGEST_LINE: usize = 600;
/// Lines that share less than this are different lines, and marks on them would be noise.
const LEAST_PERCENT_SHARED: usize = 40;

/// Runs of letters and digits are words, and any other character is a word by itself.
fn words(line: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut rest = line;
    while let Some(first) = rest.chars().next() {
        let letters = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        let (word, after) = rest.split_at(letters.max(first.len_utf8()));
        words.push(word);
        rest = after;
    }
    words
}

/// The bytes of `line` that `other` lacks.
pub fn changed_words(line: &str, other: &str) -> Vec<Range<usize>> {
    if line.len().max(other.len()) > LONGEST_LINE {
        return Vec::new();
    }
    let own_words = words(line);
    let mut changed = Vec::new();
    let mut shared = 0;
    let mut start = 0;
    for step in similar::capture_diff_slices(Algorithm::Myers, &own_words, &words(other)) {
        let end = start + own_words[step.old_range()].iter().map(|word| word.len()).sum::<usize>();
        if step.tag() == DiffTag::Equal {
            shared += line[start..end].trim().len();
        } else if end > start {
            changed.push(start..end);
        }
        start = end;
    }
    if shared * 200 < (line.trim().len() + other.trim().len()) * LEAST_PERCENT_SHARED {
        return Vec::new();
    }
    changed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_changed_words_of_similar_lines_are_marked() {
        let line = "let größe = parse(text, 10);";
        let marked: Vec<_> =
            changed_words(line, "let size = parse(text, 16);").into_iter().map(|at| &line[at]).collect();
        assert_eq!(marked, ["größe", "10"]);
        assert!(changed_words(line, "return None").is_empty());
    }
}
