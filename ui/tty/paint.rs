//! Brings the real terminal up to date with the pane and the panels, writing only the cells that changed.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect, Size};

use super::chrome::Chrome;
use super::images::ImageLayer;
use super::sequence::push_csi;
use crate::pane::Pane;
use crate::pane::cell::{Cell, Glyph, mend_halves};
use crate::pane::style::Style;

/// The shortest run of blanks that is cheaper to erase than to write.
const ERASE_FROM: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cursor {
    Pane,
    At(Position),
    Hidden,
}

pub struct Frame<'a> {
    pub pane: &'a mut Pane,
    /// The visible part of the pane, from the origin. It may be smaller than the pane, or empty.
    pub pane_area: Rect,
    /// The panels and the status line, as large as the terminal; `None` when unchanged since the last paint.
    pub chrome: Option<&'a Buffer>,
    /// Where the chrome lies over the pane.
    pub covered: &'a [Rect],
    pub cursor: Cursor,
}

#[derive(Default)]
pub struct Painter {
    size: Size,
    /// What the terminal shows, row by row; empty when that is unknown.
    shown: Vec<Vec<Cell>>,
    /// For each row, the column from which the pane's part of it was blank when it was painted.
    blank_from: Vec<u16>,
    chrome: Chrome,
    pub images: ImageLayer,
    pane_area: Rect,
    covered: Vec<Rect>,
    cursor: Option<(Position, bool)>,
    row: Vec<Cell>,
}

impl Painter {
    /// Has the next paint clear the terminal and write everything.
    pub fn invalidate(&mut self) {
        self.shown.clear();
    }

    /// Appends one synchronized update to `out`, or nothing if nothing changed.
    pub fn paint(&mut self, mut frame: Frame, out: &mut Vec<u8>) {
        let all_rows = self.adopt_layout(&frame);
        let start = out.len();
        out.extend_from_slice(b"\x1b[?2026h");
        // A terminal without synchronized updates would show the cursor darting about.
        if self.cursor.is_none_or(|(_, visible)| visible) {
            out.extend_from_slice(b"\x1b[?25l");
        }
        let body = out.len();
        if self.shown.is_empty() {
            // Terminals differ in what the erasure does to images.
            self.images.clear(out);
            out.extend_from_slice(b"\x1b[0m\x1b[2J");
            self.shown = vec![vec![Cell::default(); self.size.width.into()]; self.size.height.into()];
        }
        let images_changed = self.images.arrange(frame.pane, self.pane_area, &self.covered, &mut self.shown, out);
        self.paint_rows(&mut frame, all_rows || images_changed, out);
        if images_changed {
            self.images.draw(out);
        }

        let cursor = self.place_cursor(&frame);
        let (position, visible) = cursor;
        if out.len() == body && self.cursor == Some(cursor) {
            out.truncate(start);
            return;
        }
        push_csi(out, &[u32::from(position.y) + 1, u32::from(position.x) + 1], b'H');
        if visible {
            out.extend_from_slice(b"\x1b[?25h");
        }
        out.extend_from_slice(b"\x1b[?2026l");
        self.cursor = Some(cursor);
    }

    /// Takes in the frame's chrome and areas, and tells whether every row must be composed anew.
    fn adopt_layout(&mut self, frame: &Frame) -> bool {
        if let Some(buffer) = frame.chrome {
            self.chrome.update(buffer);
        }
        let size = self.chrome.size().unwrap_or(frame.pane_area.as_size());
        if size != self.size {
            self.size = size;
            self.invalidate();
        }
        if self.shown.is_empty() {
            self.cursor = None;
        }
        let pane_area = frame.pane_area.intersection(Rect::from((Position::ORIGIN, size)));
        let moved = pane_area != self.pane_area || frame.covered != self.covered;
        self.pane_area = pane_area;
        frame.covered.clone_into(&mut self.covered);
        moved || self.shown.is_empty()
    }

    fn paint_rows(&mut self, frame: &mut Frame, all_rows: bool, out: &mut Vec<u8>) {
        let mut writer = CellWriter { out, pen: Style::default(), at: None };
        self.row.resize(self.size.width.into(), Cell::default());
        self.blank_from.resize(self.size.height.into(), u16::MAX);
        for y in 0..self.size.height {
            let pane_changed = frame.pane.take_dirty(y);
            let is_whole = self.chrome.take_dirty(y) || all_rows;
            if !pane_changed && !is_whole {
                continue;
            }
            let text_width = self.note_text_width(frame.pane, y);
            let width = if !is_whole && self.has_only_text(y, text_width) {
                frame.pane.read_row(y, &mut self.row[..text_width.into()]);
                text_width
            } else {
                self.compose(frame.pane, y);
                self.size.width
            };
            let (shown, row) = (&mut self.shown[usize::from(y)][..width.into()], &mut self.row[..width.into()]);
            let starts_chrome = |x| x == self.pane_area.width || self.covered.iter().any(|area| area.x == x);
            writer.update_row(y, shown, row, starts_chrome);
            shown.swap_with_slice(row);
        }
        writer.pen.switch_to(&Style::default(), writer.out);
    }

    /// Returns how many columns of row `y` hold pi's text now, or did when it was last painted. The blanks after them
    /// have not changed. One more column is counted, for a last glyph that the terminal draws wider than we do.
    fn note_text_width(&mut self, pane: &Pane, y: u16) -> u16 {
        let now = pane.blank_from(y);
        let before = std::mem::replace(&mut self.blank_from[usize::from(y)], now);
        now.max(before).saturating_add(1)
    }

    /// Whether nothing but pi's text can be in the first `width` columns of row `y`.
    fn has_only_text(&self, y: u16, width: u16) -> bool {
        self.covered.is_empty() && self.images.is_empty() && self.pane_area.contains(Position::new(width, y))
    }

    /// Fills `self.row` with the pane's row `y`, and with the chrome beside it and over it.
    fn compose(&mut self, pane: &Pane, y: u16) {
        let pane_width = if y < self.pane_area.height { self.pane_area.width } else { 0 };
        pane.read_row(y, &mut self.row[..pane_width.into()]);
        self.images.mask(y, &mut self.row);
        let Some(chrome) = self.chrome.row(y) else { return mend_halves(&mut self.row) };
        let covers = self.covered.iter().filter(|area| (area.top()..area.bottom()).contains(&y));
        for (left, right) in covers.map(|area| (area.left(), area.right())).chain([(pane_width, self.size.width)]) {
            let span = usize::from(left.min(self.size.width))..usize::from(right.min(self.size.width));
            self.row[span.clone()].clone_from_slice(&chrome[span.clone()]);
            mend_halves(&mut self.row[span]);
        }
        mend_halves(&mut self.row);
    }

    fn place_cursor(&self, frame: &Frame) -> (Position, bool) {
        let (in_pane, shows) = frame.pane.cursor();
        match frame.cursor {
            Cursor::At(position) => (position, true),
            Cursor::Hidden => (in_pane, false),
            Cursor::Pane => {
                let is_covered = self.covered.iter().any(|area| area.contains(in_pane));
                (in_pane, shows && self.pane_area.contains(in_pane) && !is_covered)
            }
        }
    }
}

/// Writes cells, knowing the terminal's style and, when it can be trusted, its cursor.
struct CellWriter<'a> {
    out: &'a mut Vec<u8>,
    pen: Style,
    at: Option<(usize, u16)>,
}

impl CellWriter<'_> {
    fn update_row(&mut self, y: u16, old: &[Cell], new: &[Cell], starts_chrome: impl Fn(u16) -> bool) {
        // Cells before this column may have been overdrawn by a glyph that the terminal finds wider than we do.
        let mut overdrawn_until = 0;
        let mut x = 0;
        while let Some(cell) = new.get(x) {
            // Most cells are narrow letters that have stayed as they were.
            let is_plain = |cells: &[Cell]| cells.get(x + 1).is_none_or(|next| !next.is_spacing_mark());
            if cell.width == 1 && x >= overdrawn_until && *cell == old[x] && is_plain(new) && is_plain(old) {
                x += 1;
                continue;
            }
            // Some terminals keep a spacing mark in its letter's cell, so the two are only ever written together.
            let letter_end = x + usize::from(cell.width.max(1));
            let end = letter_end + new.iter().skip(letter_end).take_while(|cell| cell.is_spacing_mark()).count();
            let is_unchanged = new[x..end] == old[x..end] && !old.get(end).is_some_and(Cell::is_spacing_mark);
            if cell.width == 0 || (x >= overdrawn_until && is_unchanged) {
                x = end;
                continue;
            }
            if self.at != Some((x, y)) || starts_chrome(x as u16) {
                push_csi(self.out, &[u32::from(y) + 1, x as u32 + 1], b'H');
            }
            self.pen.switch_to(&cell.style, self.out);
            let blanks = new[x..].iter().take_while(|cell| cell.is_blank()).count();
            let stale = (0..blanks).rposition(|offset| !old[x + offset].is_blank()).map_or(0, |last| last + 1);
            if stale >= ERASE_FROM {
                push_csi(self.out, &[blanks as u32], b'X');
                self.at = None;
                x += blanks;
                continue;
            }
            let cells = &new[x..end];
            let reach = if end > letter_end { Some(cells.len()) } else { widest_drawing(cell) };
            if reach.is_some() && cells.len() > 1 {
                // Drawn narrow, the glyph would leave what was in its other columns.
                // If a wide glyph began there, its other half goes too: tmux would later clear ours along with it.
                let halved = old.get(end).is_some_and(|cell| cell.width == 0);
                push_csi(self.out, &[cells.len() as u32 + u32::from(halved)], b'X');
            }
            cell.glyph.write(self.out);
            for mark in &new[letter_end..end] {
                self.pen.switch_to(&mark.style, self.out);
                mark.glyph.write(self.out);
            }
            overdrawn_until = overdrawn_until.max(x + reach.unwrap_or(0));
            x = end;
            self.at = reach.is_none().then_some((x, y));
        }
    }
}

/// For a glyph whose width terminals disagree on, the most columns that any of them gives it.
fn widest_drawing(cell: &Cell) -> Option<usize> {
    match &cell.glyph {
        Glyph::Cluster(text) => Some(2 * text.chars().count()),
        Glyph::Char('\u{2600}'..='\u{27bf}' | '\u{1f000}'..) => Some(2),
        Glyph::Char('\u{2000}'..='\u{2bff}') if cell.width == 2 => Some(2),
        Glyph::Char(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_glyph_that_moves_one_column_left_leaves_no_half_behind() {
        let (mut painter, mut pane) = (Painter::default(), Pane::new(2, 2));
        let [_, moved] = ["a ☑️ x", "a☑️ x "].map(|line| {
            let (chrome, mut out) = (Buffer::with_lines([line]), Vec::new());
            let frame = Frame {
                pane: &mut pane,
                pane_area: Rect::ZERO,
                chrome: Some(&chrome),
                covered: &[],
                cursor: Cursor::Hidden,
            };
            painter.paint(frame, &mut out);
            String::from_utf8(out).unwrap()
        });
        assert!(moved.contains("\x1b[1;2H\x1b[3X☑️"), "{moved:?}");
    }
}
