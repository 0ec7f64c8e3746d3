//! What the pane shows: the screen or its history, with the selection, as cells or as text.

use std::ops::Range;
use std::rc::Rc;

use pi_suite::pi::terminal::ImageProtocol;
use ratatui::layout::Position;

use super::Pane;
use super::cell::{Cell, mend_halves, plain_text, write_styled};
use super::images::{Image, ImageSupport, Lines, Placement};
use super::style::Style;
use crate::tty::sequence::push_csi;

/// A line's number in the history's count, and a column.
pub(super) type Point = (usize, u16);

#[derive(Clone, Copy, PartialEq)]
pub struct Selection {
    pub anchor: Point,
    /// `None` until the pointer moves, since a click selects nothing.
    pub head: Option<Point>,
}

impl Selection {
    fn ends(self) -> Option<(Point, Point)> {
        self.head.map(|head| (self.anchor.min(head), self.anchor.max(head)))
    }

    fn columns(self, line: usize, cells: &[Cell]) -> Range<usize> {
        let Some((first, last)) = self.ends().filter(|(first, last)| (first.0..=last.0).contains(&line)) else {
            return 0..0;
        };
        let end = if line == last.0 { cells.len().min(usize::from(last.1) + 1) } else { cells.len() };
        let start = if line == first.0 { end.min(usize::from(first.1)) } else { 0 };
        let starts_in_wide_cell = start > 0 && cells.get(start).is_some_and(|cell| cell.width == 0);
        if starts_in_wide_cell { start - 1..end } else { start..end }
    }
}

impl Pane {
    /// Moves the view back into the history by `lines`, or towards the end when negative.
    pub fn scroll(&mut self, lines: i32) {
        let grid = &mut self.emulator.grid;
        let (start, end) = (grid.history().start(), grid.history().end());
        let old_top = self.scrolled_to.unwrap_or(end).max(start);
        let top = old_top.saturating_add_signed(-(lines as isize)).max(start);
        let is_in_history = top < end && !grid.screen().alternate_screen();
        self.scrolled_to = is_in_history.then_some(top);
        grid.touch_all();
    }

    /// How many lines the view is above the end.
    pub fn scrolled(&self) -> usize {
        self.emulator.grid.history().end() - self.top_line()
    }

    pub fn scroll_to_end(&mut self) {
        if self.scrolled_to.take().is_some() {
            self.emulator.grid.touch_all();
        }
    }

    /// The rows in view as plain text, without trailing blanks.
    #[cfg(test)]
    pub fn text(&self) -> String {
        let lines = (self.top_line()..).take(self.size().1.into());
        let rows: Vec<_> = lines.map(|line| plain_text(&self.line(line).0).trim_end().to_owned()).collect();
        rows.join("\n").trim_end().to_owned()
    }

    /// The primary screen's history and rows with their styles, links and images, each line ended by CRLF.
    pub fn transcript(&self, support: ImageSupport) -> Vec<u8> {
        let grid = &self.emulator.grid;
        let mut out = Vec::new();
        for (number, line) in (grid.history().start()..).zip(grid.history().lines()) {
            out.extend_from_slice(&line.styled);
            self.write_images(number, support, &mut out);
            out.extend_from_slice(if line.wrapped { b"" } else { b"\r\n" });
        }
        let screen = grid.primary_screen();
        let (cols, rows) = self.size();
        let mut cells = vec![Cell::default(); cols.into()];
        for row in 0..rows {
            grid.read_row(&screen, row, &mut cells);
            if screen.row_wrapped(row) {
                write_styled(&cells, &mut out);
            } else {
                let len = cells.iter().rposition(|cell| !cell.is_blank()).map_or(0, |last| last + 1);
                write_styled(&cells[..len], &mut out);
                self.write_images(grid.history().end() + usize::from(row), support, &mut out);
                out.extend_from_slice(b"\r\n");
            }
        }
        out.truncate(out.trim_ascii_end().len());
        if !out.is_empty() {
            out.extend_from_slice(b"\r\n");
        }
        out
    }

    /// Writes the images that are due on a line of the transcript, as pi does: kitty's on its first line, and iTerm2's
    /// from its last, once the lines that it needs are there.
    fn write_images(&self, line: usize, support: ImageSupport, out: &mut Vec<u8>) {
        for (placement, image) in self.emulator.images.on(Lines { is_alternate: false, range: line..line + 1 }) {
            let (cols, rows, protocol) = (placement.cols, placement.rows(), image.protocol_for(support));
            let is_iterm2 = protocol == Some(ImageProtocol::Iterm2);
            if line != if is_iterm2 { placement.lines.range.end - 1 } else { placement.lines.range.start } {
                continue;
            }
            push_csi(out, &[u32::from(placement.column) + 1], b'G');
            if is_iterm2 && rows > 1 {
                push_csi(out, &[u32::from(rows) - 1], b'A');
            }
            match protocol {
                Some(ImageProtocol::Kitty) => image.write_kitty(&format!("a=T,C=1,c={cols},r={rows}"), out),
                Some(ImageProtocol::Iterm2) => image.write_iterm2(cols, rows, out),
                None => out.extend(image.placeholder().bytes()),
            }
        }
    }

    /// The images that have a part in view, each after the row of the view that it begins on, which may be above it.
    pub fn images_in_view(&self) -> impl Iterator<Item = (isize, &Placement, &Rc<Image>)> {
        let view = self.emulator.lines_from(self.top_line());
        let top = view.range.start as isize;
        self.emulator
            .images
            .on(view)
            .map(move |(placement, image)| (placement.lines.range.start as isize - top, placement, image))
    }

    /// Where the child's cursor is, and whether it shows.
    pub fn cursor(&self) -> (Position, bool) {
        let grid = &self.emulator.grid;
        let (col, row) = grid.cursor();
        (Position::new(col.min(self.size().0 - 1), row), !grid.screen().hide_cursor() && self.scrolled_to.is_none())
    }

    /// Whether a row of the view may have changed since the last call.
    pub fn take_dirty(&mut self, row: u16) -> bool {
        self.emulator.grid.take_dirty(row)
    }

    /// From this column on, a row of the view is blank. It may be so sooner.
    pub fn blank_from(&self, row: u16) -> u16 {
        if self.scrolled_to.is_some() || self.selection.is_some() {
            u16::MAX
        } else {
            self.emulator.grid.blank_from(row)
        }
    }

    /// Fills `cells` from the left of a row of the view.
    pub fn read_row(&self, row: u16, cells: &mut [Cell]) {
        let line = self.top_line() + usize::from(row);
        self.read_line(line, cells);
        if let Some(selection) = self.selection {
            let columns = selection.columns(line, cells);
            for cell in cells[columns].iter_mut().filter(|cell| cell.width > 0) {
                cell.style.attributes ^= Style::INVERSE;
            }
        }
    }

    pub(super) fn top_line(&self) -> usize {
        self.scrolled_to.unwrap_or(self.emulator.grid.history().end())
    }

    pub(super) fn select(&mut self, selection: Option<Selection>) {
        self.selection = selection;
        self.emulator.grid.touch_all();
    }

    /// The cells on both sides of `point`, in its line, whose texts all belong to the run. `None` if its own does not.
    pub(super) fn run_around(&self, (line, column): Point, belongs: impl Fn(&str) -> bool) -> Option<Selection> {
        let cells = self.line(line).0;
        let is_in_run = |column: &u16| {
            // The right half of a wide cell has no text of its own.
            let owner = cells.get(..=usize::from(*column)).and_then(|cells| cells.iter().rfind(|cell| cell.width > 0));
            owner.is_some_and(|cell| belongs(cell.glyph.as_str(&mut [0; 4])))
        };
        let first = (0..=column).rev().take_while(is_in_run).last()?;
        let last = (column..u16::MAX).take_while(is_in_run).last()?;
        Some(Selection { anchor: (line, first), head: Some((line, last)) })
    }

    pub(super) fn selected_text(&self) -> String {
        let mut text = String::new();
        let Some(selection) = self.selection else { return text };
        let Some((first, last)) = selection.ends() else { return text };
        for line in first.0.max(self.emulator.grid.history().start())..=last.0 {
            let (cells, wrapped) = self.line(line);
            let part = plain_text(&cells[selection.columns(line, &cells)]);
            text.push_str(if wrapped { &part } else { part.trim_end() });
            if !wrapped && line != last.0 {
                text.push('\n');
            }
        }
        text
    }

    /// A line's cells, and whether it runs on in the next.
    fn line(&self, line: usize) -> (Vec<Cell>, bool) {
        let grid = &self.emulator.grid;
        if let Some(stored) = grid.history().get(line) {
            return (stored.cells(), stored.wrapped);
        }
        let mut cells = vec![Cell::default(); self.size().0.into()];
        self.read_line(line, &mut cells);
        (cells, self.screen_row(line).is_some_and(|row| grid.screen().row_wrapped(row)))
    }

    fn read_line(&self, line: usize, cells: &mut [Cell]) {
        let grid = &self.emulator.grid;
        if let Some(row) = self.screen_row(line) {
            return grid.read_row(grid.screen(), row, cells);
        }
        let mut stored = grid.history().get(line).map(|line| line.cells()).unwrap_or_default().into_iter();
        cells.fill_with(|| stored.next().unwrap_or_default());
        mend_halves(cells);
    }

    fn screen_row(&self, line: usize) -> Option<u16> {
        u16::try_from(line.checked_sub(self.emulator.grid.history().end())?).ok()
    }
}
