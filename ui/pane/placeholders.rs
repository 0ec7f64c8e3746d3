//! Stand-ins that carry through vt100 what it would lose or mismeasure.
//!
//! A cluster becomes one unassigned character of the same width. A style becomes "dim", with its number as the
//! foreground colour. Everything that vt100 keeps by itself stands for itself.

use std::collections::HashMap;
use std::hash::Hash;

use unicode_width::UnicodeWidthChar;

use super::cell::Glyph;
use super::style::{Color, Style};
use super::width::char_width;

const NARROW: u32 = 0x10_0000;
const WIDE: u32 = 0x3_8000;
const MAX_ENTRIES: u32 = 0x4000;
const MAX_BYTES: usize = 1 << 20;

struct Table<T> {
    values: Vec<T>,
    numbers: HashMap<T, u32>,
    bytes: usize,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { values: Vec::new(), numbers: HashMap::new(), bytes: 0 }
    }
}

impl<T: Clone + Eq + Hash> Table<T> {
    fn intern(&mut self, value: &T, bytes: usize, overflowed: &mut bool) -> u32 {
        if let Some(number) = self.numbers.get(value) {
            return *number;
        }
        if self.values.len() == MAX_ENTRIES as usize || self.bytes > MAX_BYTES {
            *self = Self::default();
            *overflowed = true;
        }
        let number = self.values.len() as u32;
        self.values.push(value.clone());
        self.numbers.insert(value.clone(), number);
        self.bytes += bytes;
        number
    }
}

#[derive(Default)]
pub struct Placeholders {
    clusters: Table<Glyph>,
    styles: Table<Style>,
    /// A full table was emptied, so cells on screen may now stand for the wrong thing.
    pub overflowed: bool,
}

impl Placeholders {
    /// Whether a character of the child's needs a stand-in although it is alone in its cell.
    pub fn is_needed_for(char: char) -> bool {
        char == char::REPLACEMENT_CHARACTER || cluster_number(char).is_some() || char.width() != char_width(char)
    }

    pub fn for_cluster(&mut self, cluster: &str, width: u8) -> char {
        let number = self.clusters.intern(&Glyph::new(cluster), cluster.len(), &mut self.overflowed);
        char::from_u32(number + if width == 2 { WIDE } else { NARROW }).expect("both ranges hold only characters")
    }

    pub fn glyph(&self, char: char) -> Glyph {
        let Some(number) = cluster_number(char) else { return Glyph::Char(char) };
        self.clusters.values.get(number).cloned().unwrap_or(Glyph::Char(' '))
    }

    pub fn for_style(&mut self, style: &Style) -> Style {
        let is_kept = style.attributes & !(Style::BOLD | Style::ITALIC | Style::INVERSE) == 0
            && style.underline <= 1
            && style.underline_color == Color::Default
            && style.link.is_none();
        if is_kept {
            return style.clone();
        }
        let bytes = style.link.as_ref().map_or(0, |link| link.len());
        let [_, _, high, low] = self.styles.intern(style, bytes, &mut self.overflowed).to_be_bytes();
        Style { fg: Color::Rgb(0, high, low), attributes: Style::DIM, ..Style::default() }
    }

    pub fn style(&self, stored: Style) -> Style {
        match stored.fg {
            Color::Rgb(_, high, low) if stored.attributes & Style::DIM != 0 => {
                self.styles.values.get(usize::from(u16::from_be_bytes([high, low]))).cloned().unwrap_or_default()
            }
            _ => stored,
        }
    }
}

fn cluster_number(char: char) -> Option<usize> {
    let base = u32::from(char) & !(MAX_ENTRIES - 1);
    (base == NARROW || base == WIDE).then(|| (u32::from(char) - base) as usize)
}
