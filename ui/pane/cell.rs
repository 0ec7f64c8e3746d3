//! One column of one row, and rows of them as styled text.

use std::rc::Rc;

use super::style::Style;
use super::width::{cluster_width, is_spacing_mark, joins};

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

    /// Whether the cell holds a sign, such as a vowel, that belongs to the letter before it.
    pub fn is_spacing_mark(&self) -> bool {
        match &self.glyph {
            Glyph::Char(char) => is_spacing_mark(*char),
            Glyph::Cluster(text) => text.starts_with(is_spacing_mark),
        }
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

/// Appends the cells that a terminal fills with `text`.
pub fn push_cells(cells: &mut Vec<Cell>, mut text: &str, style: &Style) {
    while !text.is_empty() {
        let next_cluster = text.char_indices().skip(1).find(|&(at, char)| !joins(&text[..at], char));
        let (cluster, rest) = text.split_at(next_cluster.map_or(text.len(), |(at, _)| at));
        let width = cluster_width(cluster);
        cells.push(Cell { glyph: Glyph::new(cluster), width, style: style.clone() });
        if width == 2 {
            cells.push(Cell::right_half());
        }
        text = rest;
    }
}
