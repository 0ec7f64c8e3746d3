//! How many columns a terminal gives a character, and which characters share a cell.

use icu_properties::CodePointMapData;
use icu_properties::props::GeneralCategory;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub const JOINER: char = '\u{200d}';
/// No script before Devanagari has a spacing mark.
const FIRST_SPACING_MARK: char = '\u{903}';

/// The columns that pi and tmux give `char`, or `None` for a control character.
///
/// unicode-width, which vt100 and ratatui follow, gives none to some signs that are drawn beside their letter, such as
/// the vowel of Bengali "কা". Whatever came next would overwrite them.
pub fn char_width(char: char) -> Option<usize> {
    let width = char.width()?;
    Some(match char {
        // These are Khmer signs that unicode-width counts as the several letters that they stand for.
        '\u{17a4}' | '\u{17d8}' => 1,
        _ if width > 0 => width,
        // The Malayalam dot reph is a letter that stands before its syllable.
        '\u{d4e}' => 1,
        _ => usize::from(is_spacing_mark(char)),
    })
}

/// Whether `char` belongs to the letter before it and still takes a column of its own.
pub fn is_spacing_mark(char: char) -> bool {
    match char {
        ..FIRST_SPACING_MARK => false,
        // These are the voicing marks of halfwidth katakana.
        '\u{ff9e}' | '\u{ff9f}' => true,
        _ => CodePointMapData::<GeneralCategory>::new().get(char) == GeneralCategory::SpacingMark,
    }
}

/// Whether `next` is drawn in the same cell as the `cluster` before it.
pub fn joins(cluster: &str, next: char) -> bool {
    match next {
        _ if char_width(next) == Some(0) => true,
        _ if is_flag_letter(next) => cluster.len() == 4 && cluster.starts_with(is_flag_letter),
        _ if is_skin_tone(next) => format!("{cluster}{next}").width() == 2,
        _ => cluster.ends_with(JOINER) && cluster.starts_with(is_pictograph) && is_pictograph(next),
    }
}

/// Whether `char` has a width and still may join the cell before it, other than after a joiner.
pub fn is_modifier(char: char) -> bool {
    is_flag_letter(char) || is_skin_tone(char)
}

/// The width of the one cell that holds `cluster`, which is 1 or 2.
pub fn cluster_width(cluster: &str) -> u8 {
    let Some(first) = cluster.chars().next() else { return 1 };
    let base = char_width(first).unwrap_or(1);
    // What follows the first character can only widen an emoji, as the selector in "❤️" does.
    let is_widened = cluster.width() > first.width().unwrap_or(1).max(1);
    if base == 2 || is_widened { 2 } else { 1 }
}

fn is_flag_letter(char: char) -> bool {
    matches!(char, '\u{1f1e6}'..='\u{1f1ff}')
}

fn is_skin_tone(char: char) -> bool {
    matches!(char, '\u{1f3fb}'..='\u{1f3ff}')
}

fn is_pictograph(char: char) -> bool {
    matches!(char, '\u{2190}'..='\u{2bff}' | '\u{1f000}'..='\u{1faff}')
}
