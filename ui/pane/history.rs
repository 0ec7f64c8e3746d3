//! The rows that have scrolled off the primary screen, kept as styled text.

use std::collections::VecDeque;
use std::fmt;

use vt100::capture::{BasicFormattedCaptureState, RowContents};

use super::cell::{Cell, push_cells};
use super::placeholders::Placeholders;
use super::style::Style;
use crate::tty::sequence::{Csi, Sequence, scan, string_body};

const MAX_BYTES: usize = 8 << 20;
/// What a line costs beside its text: its slot in the queue and the allocator's smallest block.
const LINE_OVERHEAD: usize = 64;

pub struct Line {
    /// The text starts and ends in the default style.
    pub styled: Box<[u8]>,
    /// The text runs on in the next row.
    pub wrapped: bool,
}

impl Line {
    pub fn cells(&self) -> Vec<Cell> {
        let mut cells = Vec::new();
        for_each_run(&String::from_utf8_lossy(&self.styled), |text, style| push_cells(&mut cells, text, style));
        cells
    }
}

/// Lines are numbered from the first that ever scrolled off, so a number keeps its meaning as old ones go.
#[derive(Default)]
pub struct History {
    lines: VecDeque<Line>,
    start: usize,
    bytes: usize,
}

impl History {
    pub fn start(&self) -> usize {
        self.start
    }

    /// The number of the screen's top row.
    pub fn end(&self) -> usize {
        self.start + self.lines.len()
    }

    pub fn get(&self, number: usize) -> Option<&Line> {
        self.lines.get(number.checked_sub(self.start)?)
    }

    pub fn lines(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter()
    }

    pub fn clear(&mut self) {
        *self = Self { start: self.end(), ..Self::default() };
    }

    pub fn push(&mut self, row: &RowContents, placeholders: &Placeholders) {
        let mut stored = String::with_capacity(256);
        let mut state = BasicFormattedCaptureState::new();
        let mut next = FirstByte(None);
        // A String takes every write. vt100 shows that a row wrapped only by putting no newline before the next.
        let _ = row.write_formatted_basic(&mut stored, &mut state);
        let _ = row.write_formatted_basic(&mut next, &mut state);

        let mut styled = Vec::with_capacity(stored.len());
        let mut pen = Style::default();
        for_each_run(&stored, |text, style| {
            pen.switch_to(&placeholders.style(style.clone()), &mut styled);
            if text.is_ascii() {
                styled.extend_from_slice(text.as_bytes());
            } else {
                for char in text.chars() {
                    placeholders.glyph(char).write(&mut styled);
                }
            }
        });
        pen.switch_to(&Style::default(), &mut styled);

        self.bytes += styled.len() + LINE_OVERHEAD;
        self.lines.push_back(Line { styled: styled.as_slice().into(), wrapped: next.0 != Some(b'\n') });
        while self.bytes > MAX_BYTES
            && let Some(oldest) = self.lines.pop_front()
        {
            self.bytes -= oldest.styled.len() + LINE_OVERHEAD;
            self.start += 1;
        }
    }
}

/// Notes the first byte written and refuses the rest.
struct FirstByte(Option<u8>);

impl fmt::Write for FirstByte {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 = self.0.or(text.bytes().next());
        Err(fmt::Error)
    }
}

fn for_each_run(mut styled: &str, mut visit: impl FnMut(&str, &Style)) {
    let mut style = Style::default();
    loop {
        let (text, rest) = styled.split_at(styled.find('\x1b').unwrap_or(styled.len()));
        if !text.is_empty() {
            visit(text, &style);
        }
        let Some((kind, len)) = scan(rest.as_bytes(), 0) else { return };
        let raw = &rest.as_bytes()[..len];
        match kind {
            Sequence::Csi => style.apply_sgr(Csi::parse(raw)),
            Sequence::String => style.apply_link(string_body(raw).strip_prefix(b"8;").unwrap_or_default()),
            Sequence::Escape | Sequence::Broken => {}
        }
        styled = &rest[len..];
    }
}
