//! Text as it is shown to people, and text as it is compared.

use std::fmt::Write;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// `text` with no escape sequence and no control character but the line feed, so a terminal can only print it.
pub fn inert(text: &str) -> String {
    let spaced = text.replace("\r\n", "\n").replace('\r', "\n").replace('\t', "    ");
    // Line by line, so that an unterminated sequence cannot hide the lines after it.
    let lines = spaced.split('\n').map(|line| {
        let mut line = if line.contains('\x1b') { strip_ansi_escapes::strip_str(line) } else { line.to_owned() };
        line.retain(|c| !is_unprintable(c));
        line
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// `text` with its control characters written as escapes, for a command of which nothing may be hidden.
pub fn spelt_out(text: &str) -> String {
    let spell = |c: char| if c == '\n' || !is_unprintable(c) { c.to_string() } else { c.escape_default().to_string() };
    text.chars().map(spell).collect()
}

/// A control character, or one that reorders the text around it.
fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The start of `text` on one inert line of at most `most` characters. The cost does not grow with `text`.
pub fn preview(text: &str, most: usize) -> String {
    let text = text.trim();
    let head = &text[..text.floor_char_boundary(most * 8)];
    let line = inert(head).split_whitespace().collect::<Vec<_>>().join(" ");
    if head.len() == text.len() && line.chars().count() <= most {
        return line;
    }
    line.chars().take(most.saturating_sub(1)).chain(['…']).collect()
}

pub fn last_lines(text: &str, most: usize) -> &str {
    text.rmatch_indices('\n').nth(most - 1).map_or(text, |(line_break, _)| &text[line_break + 1..])
}

/// Puts text into a Markdown code block that nothing in it can close. `label` names its language.
pub fn fenced(label: &str, text: &str) -> String {
    let fence = "`".repeat(longest_run_of_backticks(text).max(2) + 1);
    format!("{fence}{label}\n{text}\n{fence}")
}

pub fn longest_run_of_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or_default()
}

/// "1 step", "2 steps".
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// "0.1s", "41s", "3m05s", "1h02m".
pub fn duration(time: SignedDuration) -> String {
    match time.as_secs() {
        ..10 => format!("{:.1}s", time.as_secs_f64().max(0.0)),
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => format!("{}m{:02}s", s / 60, s % 60),
        s => format!("{}h{:02}m", s / 3600, s / 60 % 60),
    }
}

/// The first word of a command's arguments, and the rest of them.
pub fn first_word(args: &str) -> (&str, &str) {
    args.split_once(char::is_whitespace).map_or((args, ""), |(word, rest)| (word, rest.trim()))
}

/// Removes `flag` from a command's words, and returns whether it was there.
pub fn take_flag(words: &mut Vec<&str>, flag: &str) -> bool {
    words.extract_if(.., |word| *word == flag).count() > 0
}

#[derive(Debug, thiserror::Error)]
pub enum QuoteError {
    #[error("The {0} quote is not closed")]
    Unclosed(char),
    #[error("Content with {0} in it must stand in the other kind of quotes, or be written in /workflow-edit.")]
    Nested(char),
}

/// An argument may stand in double quotes, in single quotes, or bare. There are no escapes.
pub fn unquoted(argument: &str) -> Result<&str, QuoteError> {
    let Some(quote) = argument.chars().next().filter(|c| matches!(c, '"' | '\'')) else { return Ok(argument) };
    match argument[1..].strip_suffix(quote) {
        Some(inside) if !inside.contains(quote) => Ok(inside),
        None if !argument[1..].contains(quote) => Err(QuoteError::Unclosed(quote)),
        _ => Err(QuoteError::Nested(quote)),
    }
}

/// The one of `known` that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let bare = |s: &str| s.to_lowercase().replace(['_', '-', ' '], "");
    let word = bare(word);
    let scored = known.into_iter().map(|name| (strsim::osa_distance(&word, &bare(name)), name));
    scored.filter(|(distance, name)| *distance <= if name.len() > 6 { 2 } else { 1 }).min().map(|(_, name)| name)
}

/// A SHA-256 in hexadecimal.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(Box<str>);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        let mut hex = String::with_capacity(64);
        for byte in Sha256::digest(bytes) {
            let _ = write!(hex, "{byte:02x}");
        }
        Self(hex.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_sequences_are_removed_and_hide_nothing() {
        assert_eq!(inert("a\x1b[31mb\x07\u{9b}c\r\nd\te"), "abc\nd    e");
        assert_eq!(inert("\x1b]0;never closed\nnext"), "\nnext");
    }

    #[test]
    fn a_preview_is_one_short_line() {
        assert_eq!(preview("  one\n\ntwo ", 20), "one two");
        assert_eq!(preview(&"語".repeat(1000), 3), "語語…");
    }

    #[test]
    fn durations_shorten_as_they_grow() {
        let shown = [100, 41_000, 185_000, 3_720_000].map(|ms| duration(SignedDuration::from_millis(ms)));
        assert_eq!(shown, ["0.1s", "41s", "3m05s", "1h02m"]);
    }

    #[test]
    fn slips_are_told_from_other_words() {
        let known = ["loop", "finallyOnError"];
        assert_eq!(nearest("lop", known), Some("loop"));
        assert_eq!(nearest("finally_on_errors", known), Some("finallyOnError"));
        assert_eq!(nearest("note", known), None);
    }
}
