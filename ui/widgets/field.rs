//! A place to type, on one line or on many.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::Line;
use ratatui::widgets::Widget;
use tui_textarea::{CursorMove, TextArea, WrapMode};
use unicode_width::UnicodeWidthStr;

use super::{Key, Typed};
use crate::theme;

/// The text area wraps all its text again after each key. So of a long text it holds only this many bytes on either
/// side of the cursor, and is refilled when the cursor has used up half of them.
const REACH: usize = 12 << 10;

pub struct Field {
    before: String,
    area: TextArea<'static>,
    after: String,
    single_line: bool,
}

impl Field {
    /// Long input wraps, but holds no line break.
    pub fn line(text: &str) -> Self {
        Self { single_line: true, ..Self::lines(text) }
    }

    pub fn lines(text: &str) -> Self {
        Self::around(text, text.len())
    }

    /// A field of many lines, with the cursor at the byte `cursor`.
    pub fn around(text: &str, cursor: usize) -> Self {
        let start = text.floor_char_boundary(cursor.saturating_sub(REACH));
        let end = text.ceil_char_boundary(cursor + REACH);
        let mut area = TextArea::from(text[start..end].split('\n'));
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.set_cursor_line_style(theme::PLAIN);
        // The terminal's own cursor marks the place, which input methods need.
        area.set_cursor_style(theme::PLAIN);
        let ahead = &text[start..cursor];
        let column = ahead.rsplit('\n').next().unwrap_or_default().chars().count();
        area.move_cursor(CursorMove::Jump(ahead.matches('\n').count() as u16, column as u16));
        Self { before: text[..start].to_owned(), area, after: text[end..].to_owned(), single_line: false }
    }

    pub fn text(&self) -> String {
        [&*self.before, &self.area.lines().join("\n"), &self.after].concat()
    }

    pub fn replace(&mut self, text: &str) {
        self.refill(text, text.len());
    }

    fn refill(&mut self, text: &str, cursor: usize) {
        *self = Self { single_line: self.single_line, ..Self::around(text, cursor) };
    }

    /// How many bytes the text area holds before the cursor, and after it.
    fn bytes_around_cursor(&self) -> (usize, usize) {
        let lines = self.area.lines();
        let cursor = self.area.cursor();
        let length = |lines: &[String]| lines.iter().map(|line| line.len() + 1).sum::<usize>();
        let ahead =
            length(&lines[..cursor.0]) + lines[cursor.0].chars().take(cursor.1).map(char::len_utf8).sum::<usize>();
        (ahead, length(lines) - 1 - ahead)
    }

    pub fn enter(&mut self, typed: Typed) {
        match typed {
            Typed::Key(key) => self.key(key),
            Typed::Paste(text) => self.paste(&text),
        }
    }

    fn key(&mut self, key: Key) {
        match key {
            Key(KeyCode::Enter | KeyCode::Tab, _) | Key(KeyCode::Char('j' | 'm'), KeyModifiers::CONTROL)
                if self.single_line => {}
            Key(KeyCode::Char('j'), KeyModifiers::CONTROL) => self.area.insert_newline(),
            Key(KeyCode::Char('u'), KeyModifiers::CONTROL) => drop(self.area.delete_line_by_head()),
            Key(KeyCode::Char('z'), KeyModifiers::CONTROL) => drop(self.area.undo()),
            Key(KeyCode::Home, KeyModifiers::CONTROL) => self.refill(&self.text(), 0),
            Key(KeyCode::End, KeyModifiers::CONTROL) => self.replace(&self.text()),
            Key(code, modifiers) => drop(self.area.input(KeyEvent::new(code, modifiers))),
        }
        let (ahead, behind) = self.bytes_around_cursor();
        if (ahead < REACH / 2 && !self.before.is_empty()) || (behind < REACH / 2 && !self.after.is_empty()) {
            self.refill(&self.text(), self.before.len() + ahead);
        }
    }

    fn paste(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let text = if self.single_line { text.trim_matches('\n').replace('\n', " ") } else { text };
        let (ahead, behind) = self.bytes_around_cursor();
        if ahead + text.len() + behind < 3 * REACH {
            self.area.insert_str(text);
            return;
        }
        let mut whole = self.text();
        let cursor = self.before.len() + ahead;
        whole.insert_str(cursor, &text);
        self.refill(&whole, cursor + text.len());
    }

    /// About how many rows show it all, with one to spare for words that wrap early.
    pub fn rows(&self, width: u16) -> u16 {
        let rows = self.area.lines().iter().map(|line| line.width() * 9 / 8 / usize::from(width.max(1)) + 1);
        (rows.sum::<usize>() + 1).try_into().unwrap_or(u16::MAX)
    }

    /// Returns where the cursor is.
    pub fn draw(&self, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        if area.is_empty() {
            return None;
        }
        self.area.render(area, buffer);
        let (cursor, (top, left)) = (self.area.screen_cursor(), self.area.scroll_offset());
        let (row, col) = ((cursor.row as u16).saturating_sub(top), (cursor.col as u16).saturating_sub(left));
        Some(Position::new(area.x + col.min(area.width - 1), area.y + row.min(area.height - 1)))
    }

    pub fn draw_prompted(&self, prompt: &str, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let [left, right] =
            area.layout(&Layout::horizontal([Constraint::Length(prompt.width() as u16 + 1), Constraint::Fill(1)]));
        super::draw_lines([Line::styled(prompt, theme::accent())], left, buffer);
        self.draw(right, buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_is_edited_like_a_short_one() {
        let line = "語".repeat(1500) + "\r\n\t";
        let mut field = Field::lines(&line.repeat(20));
        for _ in 0..15 {
            field.key(Key(KeyCode::Up, KeyModifiers::NONE));
        }
        field.key('x'.into());
        field.paste(&"y".repeat(50_000));
        field.key('z'.into());
        assert_eq!(
            field.text(),
            [line.repeat(5), "x".into(), "y".repeat(50_000), "z".into(), line.repeat(15)].concat()
        );
    }
}
