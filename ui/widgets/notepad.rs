//! Notes and search over a list of rows, as the plan's reviewer and the review of changes both have them: the actions,
//! the range that is being selected, and the prompt below the rows.

use std::ops::RangeInclusive;

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::{Field, Key, KeyTable, Typed, wrap};
use crate::theme;

/// About how many columns the prompt's label takes.
const LABEL_COLUMNS: u16 = 6;

#[derive(Clone)]
pub enum NoteAction {
    /// Write a note on the cursor's line, or on the selected range.
    Write,
    /// Start a range, or end it.
    Select,
    Search,
    FindNext,
    FindPrevious,
    Type(Typed),
    Submit,
    Cancel,
}

/// What an action asks of the panel. `Place` is what the panel's notes are about.
pub enum NoteRequest<Place> {
    /// The panel answers these two with [`Notepad::write`]. On a line, that is the note which is there already.
    OnLine,
    OnRange(RangeInclusive<usize>),
    /// An empty text deletes the note.
    Keep(Place, String),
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

enum NotePrompt<Place> {
    Search,
    Note { place: Place, label: &'static str },
}

pub struct Notepad<Place> {
    /// The other end of a range that is being selected.
    range_start: Option<usize>,
    /// It is in lower case.
    query: String,
    prompt: Option<(NotePrompt<Place>, Field)>,
}

impl<Place> Default for Notepad<Place> {
    fn default() -> Self {
        Self { range_start: None, query: String::new(), prompt: None }
    }
}

impl<Place> Notepad<Place> {
    /// Returns the keys of the prompt, if one is open.
    pub fn prompt_keys(&self) -> Option<KeyTable<NoteAction>> {
        use NoteAction::*;
        Some(match self.prompt.as_ref()?.0 {
            NotePrompt::Search => KeyTable::prompt(Submit, "find", Cancel, Type),
            // Esc keeps a note too. Only an explicit cancel loses words.
            NotePrompt::Note { .. } => KeyTable::new()
                .typing(Type)
                .on(KeyCode::Enter, Submit, "keep")
                .also(KeyCode::Esc)
                .new_line()
                .on(Key::ctrl('c'), Cancel, "cancel"),
        })
    }

    pub fn act(&mut self, action: NoteAction, cursor: usize) -> Option<NoteRequest<Place>> {
        let find = |is_new, backwards| Some(NoteRequest::Find(NoteSearch { is_new, backwards }));
        match action {
            NoteAction::Write if self.is_selecting() => return Some(NoteRequest::OnRange(self.selected(cursor))),
            NoteAction::Write => return Some(NoteRequest::OnLine),
            NoteAction::Select => self.range_start = self.range_start.xor(Some(cursor)),
            NoteAction::Search => self.prompt = Some((NotePrompt::Search, Field::line(""))),
            NoteAction::FindNext => return find(false, false),
            NoteAction::FindPrevious => return find(false, true),
            NoteAction::Type(typed) => self.prompt.as_mut()?.1.enter(typed),
            NoteAction::Cancel => self.prompt = None,
            NoteAction::Submit => match self.prompt.take()? {
                (NotePrompt::Note { place, .. }, field) => {
                    return Some(NoteRequest::Keep(place, field.text().trim().to_owned()));
                }
                (NotePrompt::Search, field) => {
                    self.query = field.text().to_lowercase();
                    return find(true, false);
                }
            },
        }
        None
    }

    pub fn is_typing(&self) -> bool {
        self.prompt.is_some()
    }

    /// Opens the prompt for the note on `place`, which says `text` so far.
    pub fn write(&mut self, place: Place, label: &'static str, text: &str) {
        self.prompt = Some((NotePrompt::Note { place, label }, Field::lines(text)));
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

    pub fn is_writing_note(&self) -> bool {
        matches!(self.prompt, Some((NotePrompt::Note { .. }, _)))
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

    /// How many rows the prompt takes at the bottom of `area`.
    pub fn rows(&self, area: Rect) -> u16 {
        match &self.prompt {
            None => 0,
            Some((NotePrompt::Search, _)) => 1,
            Some((_, field)) => field.rows(area.width.saturating_sub(LABEL_COLUMNS)).min(area.height / 2),
        }
    }

    pub fn draw(&self, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        match self.prompt.as_ref()? {
            (NotePrompt::Search, field) => field.draw_prompted("/", area, buffer),
            (NotePrompt::Note { label, .. }, field) => field.draw_prompted(label, area, buffer),
        }
    }

    pub fn unsaved(&self) -> Option<String> {
        let (_, field) = self.prompt.as_ref().filter(|_| self.is_writing_note())?;
        Some(field.text()).filter(|text| !text.is_empty())
    }
}

impl<A: Clone + 'static> KeyTable<A> {
    /// `/` asks for a text to find, and `n` and `N` go to its next and its previous place.
    pub fn searches(self, action: fn(NoteAction) -> A) -> Self {
        self.on('/', action(NoteAction::Search), "search")
            .and('n', action(NoteAction::FindNext))
            .and('N', action(NoteAction::FindPrevious))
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
