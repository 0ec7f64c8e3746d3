//! One column of one row, and rows of them as styled text.

use std::rc::Rc;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::style::Style;

const JOINER: char = '\u{200d}';

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Glyph {
    Char(char),
    /// Several characters drawn as one.
    Cluster(Rc<str>),
}

impl Glyph {
    pub fn new(text: &str) -> Self {
        let mut chars = text.chars();
        match (chars.next(), chars.next()) {
            (first, None) => Self::Char(first.unwrap_or(' ')),
            _ => Self::Cluster(text.into()),
        }
    }

    pub fn as_str<'a>(&'a self, buffer: &'a mut [u8; 4]) -> &'a str {
        match self {
            Self::Char(char) => char.encode_utf8(buffer),
            Self::Cluster(text) => text,
        }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Char(char) if char.is_ascii() => out.push(*char as u8),
            _ => out.extend_from_slice(self.as_str(&mut [0; 4]).as_bytes()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cell {
    pub glyph: Glyph,
    /// 1 or 2, or 0 for the right half of a wide cell.
    pub width: u8,
    pub style: Style,
}

impl Default for Cell {
    fn default() -> Self {
        Self { glyph: Glyph::Char(' '), width: 1, style: Style::default() }
    }
}

impl Cell {
    pub fn right_half() -> Self {
        Self { width: 0, ..Self::default() }
    }

    pub fn is_blank(&self) -> bool {
        *self == Self::default()
    }
}

/// Turns each half of a wide cell that has lost its other half into a space.
pub fn mend_halves(cells: &mut [Cell]) {
    for at in 0..cells.len() {
        let is_cut = match cells[at].width {
            0 => at == 0 || cells[at - 1].width != 2,
            2 => cells.get(at + 1).is_none_or(|next| next.width != 0),
            _ => false,
        };
        if is_cut {
            cells[at].glyph = Glyph::Char(' ');
            cells[at].width = 1;
        }
    }
}

pub fn plain_text(cells: &[Cell]) -> String {
    let mut text = String::new();
    for cell in cells.iter().filter(|cell| cell.width > 0) {
        text.push_str(cell.glyph.as_str(&mut [0; 4]));
    }
    text
}

/// Writes a row so that it starts and ends in the default style.
pub fn write_styled(cells: &[Cell], out: &mut Vec<u8>) {
    let mut pen = Style::default();
    for cell in cells.iter().filter(|cell| cell.width > 0) {
        pen.switch_to(&cell.style, out);
        cell.glyph.write(out);
    }
    pen.switch_to(&Style::default(), out);
}

/// Whether `next` is drawn in the same cell as the `cluster` before it.
pub fn joins(cluster: &str, next: char) -> bool {
    match next {
        _ if next.width() == Some(0) => true,
        _ if is_flag_letter(next) => cluster.len() == 4 && cluster.starts_with(is_flag_letter),
        _ if is_skin_tone(next) => format!("{cluster}{next}").width() == 2,
        _ => cluster.ends_with(JOINER) && cluster.starts_with(is_pictograph) && is_pictograph(next),
    }
}

/// Whether `char` has a width and still may join the cell before it, other than after a joiner.
pub fn is_modifier(char: char) -> bool {
    is_flag_letter(char) || is_skin_tone(char)
}

pub fn cluster_width(cluster: &str) -> u8 {
    let base = cluster.chars().next().and_then(UnicodeWidthChar::width).unwrap_or(1);
    cluster.width().max(base).clamp(1, 2) as u8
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
