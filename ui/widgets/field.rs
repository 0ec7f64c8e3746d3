//! A place to type, on one line or on many.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::widgets::Widget;
use tui_textarea::{CursorMove, TextArea, WrapMode};

use crate::keymap::Key;
use crate::theme;

pub struct Field {
    area: TextArea<'static>,
    single_line: bool,
}

impl Field {
    /// Long input wraps, but holds no line break.
    pub fn line(text: &str) -> Self {
        Self { single_line: true, ..Self::lines(text) }
    }

    pub fn lines(text: &str) -> Self {
        let mut area = TextArea::from(text.split('\n'));
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.set_cursor_line_style(theme::PLAIN);
        // The terminal's own cursor marks the place, which input methods need.
        area.set_cursor_style(theme::PLAIN);
        area.move_cursor(CursorMove::Bottom);
        area.move_cursor(CursorMove::End);
        Self { area, single_line: false }
    }

    pub fn text(&self) -> String {
        self.area.lines().join("\n")
    }

    pub fn key(&mut self, key: Key) {
        match key {
            Key(KeyCode::Enter | KeyCode::Tab, _) | Key(KeyCode::Char('j' | 'm'), KeyModifiers::CONTROL)
                if self.single_line => {}
            Key(KeyCode::Char('j'), KeyModifiers::CONTROL) => self.area.insert_newline(),
            Key(KeyCode::Char('u'), KeyModifiers::CONTROL) => drop(self.area.delete_line_by_head()),
            Key(KeyCode::Char('z'), KeyModifiers::CONTROL) => drop(self.area.undo()),
            Key(code, modifiers) => drop(self.area.input(KeyEvent::new(code, modifiers))),
        }
    }

    pub fn paste(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        self.area.insert_str(if self.single_line { text.trim_matches('\n').replace('\n', " ") } else { text });
    }

    /// Returns where the cursor is.
    pub fn draw(&self, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        if area.is_empty() {
            return None;
        }
        self.area.render(area, buffer);
        let (cursor, (top, left)) = (self.area.screen_cursor(), self.area.scroll_offset());
        // The text area counts its scrolling in 16 bits.
        let (row, col) = ((cursor.row as u16).wrapping_sub(top), (cursor.col as u16).wrapping_sub(left));
        Some(Position::new(area.x + col.min(area.width - 1), area.y + row.min(area.height - 1)))
    }
}
