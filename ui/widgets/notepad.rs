//! Notes and search over a list of rows, as the plan's reviewer and the review of changes both have them: the keys,
//! the range that is being selected, and the prompt below the rows.

use std::ops::RangeInclusive;

use crossterm::event::{KeyCode, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::{Field, wrap};
use crate::keymap::Key;
use crate::theme;

/// About how many columns the prompt's label takes.
const LABEL_COLUMNS: u16 = 6;

/// What a key asks of the panel. `Place` is what the panel's notes are about.
pub enum NoteKey<Place> {
    /// The key has been dealt with.
    Used,
    /// The panel answers these three with [`Notepad::write`]. On a line, that is the note which is there already.
    OnLine,
    OnRange(RangeInclusive<usize>),
    OnWhole,
    /// An empty text deletes the note.
    Keep(Place, String),
    Delete,
    Send,
    Find(NoteSearch),
}

#[derive(Clone, Copy)]
pub struct NoteSearch {
    /// A new search may match the cursor's own row.
    is_new: bool,
    backwards: bool,
}

impl NoteSearch {
    /// The rows to try in turn, from the cursor and round the end.
    pub fn rows(self, cursor: usize, len: usize) -> impl Iterator<Item = usize> {
        let first = usize::from(!self.is_new);
        (first..len + first).map(move |by| (cursor + if self.backwards { len - by } else { by }) % len)
    }
}

enum Prompt<Place> {
    Search,
    Note { place: Place, label: &'static str },
}

pub struct Notepad<Place> {
    /// The other end of a range that is being selected.
    range_start: Option<usize>,
    /// It is in lower case.
    query: String,
    prompt: Option<(Prompt<Place>, Field)>,
}

impl<Place> Default for Notepad<Place> {
    fn default() -> Self {
        Self { range_start: None, query: String::new(), prompt: None }
    }
}

impl<Place> Notepad<Place> {
    /// Returns `None` for a key that is the panel's own.
    pub fn key(&mut self, key: Key, cursor: usize) -> Option<NoteKey<Place>> {
        if self.is_typing() {
            return Some(self.key_in_prompt(key));
        }
        let Key(code, KeyModifiers::NONE) = key else { return None };
        match code {
            KeyCode::Esc if self.is_selecting() => self.range_start = None,
            KeyCode::Char('v') => self.range_start = self.range_start.xor(Some(cursor)),
            KeyCode::Char('/') => self.prompt = Some((Prompt::Search, Field::line(""))),
            KeyCode::Char('c') if self.is_selecting() => return Some(NoteKey::OnRange(self.selected(cursor))),
            KeyCode::Char('c') => return Some(NoteKey::OnLine),
            KeyCode::Char('C') => return Some(NoteKey::OnWhole),
            KeyCode::Char('x') => return Some(NoteKey::Delete),
            KeyCode::Char('s') => return Some(NoteKey::Send),
            KeyCode::Char(letter @ ('n' | 'N')) => {
                return Some(NoteKey::Find(NoteSearch { is_new: false, backwards: letter == 'N' }));
            }
            _ => return None,
        }
        Some(NoteKey::Used)
    }

    fn key_in_prompt(&mut self, key: Key) -> NoteKey<Place> {
        let Some((prompt, mut field)) = self.prompt.take() else { return NoteKey::Used };
        match (prompt, key) {
            // Esc keeps a note too. Only an explicit cancel loses words.
            (Prompt::Note { place, .. }, Key(KeyCode::Enter | KeyCode::Esc, KeyModifiers::NONE)) => {
                return NoteKey::Keep(place, field.text().trim().to_owned());
            }
            (Prompt::Search, Key(KeyCode::Enter, _)) => {
                self.query = field.text().to_lowercase();
                return NoteKey::Find(NoteSearch { is_new: true, backwards: false });
            }
            (Prompt::Search, Key(KeyCode::Esc, _)) | (_, Key(KeyCode::Char('c'), KeyModifiers::CONTROL)) => {}
            (prompt, _) => {
                field.key(key);
                self.prompt = Some((prompt, field));
            }
        }
        NoteKey::Used
    }

    /// Opens the prompt for the note on `place`, which says `text` so far.
    pub fn write(&mut self, place: Place, label: &'static str, text: &str) {
        self.prompt = Some((Prompt::Note { place, label }, Field::lines(text)));
        self.range_start = None;
    }

    pub fn selected(&self, cursor: usize) -> RangeInclusive<usize> {
        let other_end = self.range_start.unwrap_or(cursor);
        cursor.min(other_end)..=cursor.max(other_end)
    }

    pub fn is_selecting(&self) -> bool {
        self.range_start.is_some()
    }

    pub fn end_selection(&mut self) {
        self.range_start = None;
    }

    pub fn is_typing(&self) -> bool {
        self.prompt.is_some()
    }

    pub fn is_writing_note(&self) -> bool {
        matches!(self.prompt, Some((Prompt::Note { .. }, _)))
    }

    /// The bytes of `text` at which the query first stands, in any case.
    pub fn find_in(&self, text: &str) -> Option<std::ops::Range<usize>> {
        if self.query.is_empty() {
            return None;
        }
        let query = self.query.as_bytes();
        // A search may go through 100,000 lines, so the usual case copies none of them.
        let start = if query.is_ascii() {
            let is_match = |part: &[u8]| part[0].to_ascii_lowercase() == query[0] && part.eq_ignore_ascii_case(query);
            text.as_bytes().windows(query.len()).position(is_match)?
        } else {
            text.to_lowercase().find(&self.query)?
        };
        // A few letters have another length in lower case, so the place may be slightly off.
        Some(text.floor_char_boundary(start)..text.ceil_char_boundary(start + self.query.len()))
    }

    /// The keys of the prompt, if one is open.
    pub fn hints(&self) -> Option<Vec<(&'static str, &'static str)>> {
        Some(match self.prompt.as_ref()?.0 {
            Prompt::Search => vec![("Enter", "find"), ("Esc", "cancel")],
            Prompt::Note { .. } => vec![("Enter", "keep"), ("Ctrl+J", "new line"), ("Ctrl+C", "cancel")],
        })
    }

    /// How many rows the prompt takes at the bottom of `area`.
    pub fn rows(&self, area: Rect) -> u16 {
        match &self.prompt {
            None => 0,
            Some((Prompt::Search, _)) => 1,
            Some((_, field)) => field.rows(area.width.saturating_sub(LABEL_COLUMNS)).min(area.height / 2),
        }
    }

    pub fn draw(&self, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        match self.prompt.as_ref()? {
            (Prompt::Search, field) => field.draw_prompted("/", area, buffer),
            (Prompt::Note { label, .. }, field) => field.draw_prompted(label, area, buffer),
        }
    }

    pub fn paste(&mut self, text: &str) {
        if let Some((_, field)) = &mut self.prompt {
            field.paste(text);
        }
    }

    pub fn unsaved(&self) -> Option<String> {
        let (_, field) = self.prompt.as_ref().filter(|_| self.is_writing_note())?;
        Some(field.text()).filter(|text| !text.is_empty())
    }
}

/// A note as it stands below its line.
pub fn note_lines(text: &str, width: u16) -> Vec<Line<'static>> {
    wrap(text, width, "    ✎ ", theme::warning())
}

/// The mark beside a row that is selected, or that has a note.
pub fn row_mark(is_selected: bool, has_note: bool) -> Span<'static> {
    if is_selected {
        return Span::styled("▶ ", theme::accent());
    }
    Span::styled(if has_note { "┆ " } else { "  " }, theme::warning())
}
