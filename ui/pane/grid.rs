//! The vt100 screen, with its panics contained, its stand-ins resolved and its changed rows noted.

use std::num::NonZeroU16;

use pi_suite::os::worker;
use vt100::capture::RowContents;

use super::cell::{Cell, Glyph, mend_halves};
use super::history::History;
use super::placeholders::Placeholders;
use super::style::{Color, Style};

#[derive(Default)]
struct Store {
    history: History,
    placeholders: Placeholders,
}

impl vt100::Callbacks for Store {
    fn on_scroll(&mut self, row: RowContents<'_>, alternate_screen: bool) {
        if !alternate_screen {
            self.history.push(&row, &self.placeholders);
        }
    }
}

#[derive(Clone, Copy)]
struct RowState {
    is_dirty: bool,
    /// From this column on, the row is known to be blank. pi pads each row with spaces, and most of a screen is that.
    blank_from: u16,
}

const UNKNOWN_ROW: RowState = RowState { is_dirty: true, blank_from: u16::MAX };

pub struct Grid {
    parser: vt100::Parser<Store>,
    rows: Vec<RowState>,
    panicked: bool,
}

impl Grid {
    pub fn new(cols: u16, rows: u16) -> Self {
        let (rows, cols) = usable_size(cols, rows);
        let parser = vt100::Parser::new_with_callbacks(rows, cols, 0, Store::default());
        Self { parser, rows: vec![UNKNOWN_ROW; usize::from(rows.get())], panicked: false }
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.parser.screen()
    }

    pub fn history(&self) -> &History {
        &self.parser.callbacks().history
    }

    pub fn clear_history(&mut self) {
        self.parser.callbacks_mut().history.clear();
    }

    pub fn placeholders(&mut self) -> &mut Placeholders {
        &mut self.parser.callbacks_mut().placeholders
    }

    /// Columns and rows.
    pub fn size(&self) -> (u16, u16) {
        let (rows, cols) = self.screen().size();
        (cols.get(), rows.get())
    }

    /// Column and row. The column is one past the last while a wrap is pending.
    pub fn cursor(&self) -> (u16, u16) {
        let (row, col) = self.screen().cursor_position();
        (col, row)
    }

    pub fn resize(&mut self, cols: u16, rows: u16) {
        let (rows, cols) = usable_size(cols, rows);
        // Unless it forgets what scrolled off, vt100 grows by putting blank rows between the history and the screen.
        self.process(if self.screen().alternate_screen() { b"\x1b[?47l\x1b[3J\x1b[?47h" } else { b"\x1b[3J" });
        self.contain(|parser| parser.set_size(rows, cols));
        self.rows = vec![UNKNOWN_ROW; usize::from(self.size().1)];
    }

    /// Takes whole sequences and characters only.
    pub fn process(&mut self, bytes: &[u8]) {
        self.contain(|parser| parser.process(bytes));
    }

    fn contain(&mut self, action: impl FnOnce(&mut vt100::Parser<Store>)) {
        if worker::contain(|| action(&mut self.parser)).is_err() {
            // The parser stopped inside a sequence, and the cursor's row holds the broken wide cell that it met.
            let (rows, cols) = self.screen().size();
            let store = std::mem::take(self.parser.callbacks_mut());
            let mut parser = vt100::Parser::new_with_callbacks(rows, cols, 0, store);
            std::mem::swap(parser.screen_mut(), self.parser.screen_mut());
            parser.process(b"\x1b[2K");
            self.parser = parser;
            self.panicked = true;
            self.touch_all();
        }
    }

    /// Whether something on screen was lost since the last call.
    pub fn take_damaged(&mut self) -> bool {
        std::mem::take(&mut self.panicked) | std::mem::take(&mut self.placeholders().overflowed)
    }

    pub fn touch_cursor_row(&mut self) {
        self.touch_cursor_row_before(u16::MAX);
    }

    /// Notes a change in the cursor's row that has left the cells from `column` on as they were.
    pub fn touch_cursor_row_before(&mut self, column: u16) {
        let row = usize::from(self.cursor().1);
        if let Some(row) = self.rows.get_mut(row) {
            *row = RowState { is_dirty: true, blank_from: row.blank_from.max(column) };
        }
    }

    pub fn note_blank_cursor_row(&mut self) {
        let row = usize::from(self.cursor().1);
        if let Some(row) = self.rows.get_mut(row) {
            *row = RowState { is_dirty: true, blank_from: 0 };
        }
    }

    pub fn touch_all(&mut self) {
        self.rows.fill(UNKNOWN_ROW);
    }

    pub fn take_dirty(&mut self, row: u16) -> bool {
        self.rows.get_mut(usize::from(row)).is_some_and(|row| std::mem::take(&mut row.is_dirty))
    }

    pub fn blank_from(&self, row: u16) -> u16 {
        self.rows.get(usize::from(row)).map_or(0, |row| row.blank_from)
    }

    /// Fills `cells` from the left of a row of `screen`, which is this grid's or a copy of it.
    pub fn read_row(&self, screen: &vt100::Screen, row: u16, cells: &mut [Cell]) {
        for (col, cell) in (0..).zip(cells.iter_mut()) {
            *cell = screen.cell(row, col).map_or_else(Cell::default, |stored| self.resolve(stored));
        }
        mend_halves(cells);
    }

    /// The column and content of the cell that ends at the cursor.
    pub fn cell_before_cursor(&self) -> Option<(u16, Cell)> {
        let (col, row) = self.cursor();
        let mut cells = (0..col).rev().take(2).filter_map(|col| Some((col, self.screen().cell(row, col)?)));
        cells.find(|(_, stored)| !stored.is_wide_continuation()).map(|(col, stored)| (col, self.resolve(stored)))
    }

    /// A copy of the screen with the primary grid in view.
    pub fn primary_screen(&self) -> vt100::Screen {
        let mut parser = vt100::Parser::default();
        parser.screen_mut().clone_from(self.screen());
        parser.process(b"\x1b[?47l");
        parser.screen().clone()
    }

    fn resolve(&self, stored: &vt100::Cell) -> Cell {
        if stored.is_wide_continuation() {
            return Cell::right_half();
        }
        let bg = color(stored.bgcolor());
        let placeholders = &self.parser.callbacks().placeholders;
        let Some(char) = stored.has_contents().then(|| stored.contents().chars().next()).flatten() else {
            return Cell { glyph: Glyph::Char(' '), width: 1, style: Style { bg, ..Style::default() } };
        };
        let attributes = (u16::from(stored.bold()) * Style::BOLD)
            | (u16::from(stored.dim()) * Style::DIM)
            | (u16::from(stored.italic()) * Style::ITALIC)
            | (u16::from(stored.inverse()) * Style::INVERSE);
        let underline = u8::from(stored.underline());
        let style = Style { fg: color(stored.fgcolor()), bg, attributes, underline, ..Style::default() };
        Cell {
            glyph: placeholders.glyph(char),
            width: 1 + u8::from(stored.is_wide()),
            style: placeholders.style(style),
        }
    }
}

fn color(color: vt100::Color) -> Color {
    match color {
        vt100::Color::Default => Color::Default,
        vt100::Color::Idx(index) => Color::Indexed(index),
        vt100::Color::Rgb(red, green, blue) => Color::Rgb(red, green, blue),
    }
}

/// Rows and columns, with room for one wide character.
fn usable_size(cols: u16, rows: u16) -> (NonZeroU16, NonZeroU16) {
    let non_zero = |count| NonZeroU16::new(count).unwrap_or(NonZeroU16::MIN);
    (non_zero(rows), non_zero(cols.max(2)))
}
