//! What each key does in the review.

use crossterm::event::{KeyCode, KeyModifiers};
use pi_suite::engine::Event;
use pi_suite::features::review::{Edit, Range, ReviewAction, ReviewNote};
use pi_suite::text;

use super::section::DiffRow;
use super::{Changes, ChangesMode};
use crate::keymap::Key;
use crate::panels::{Hint, Request, View};
use crate::widgets::{Field, ListCursor, NoteKey};

const CONTEXT_STEP: isize = 10;
const SHIFT_STEP: usize = 20;
/// About how many columns of a row are not its line's text.
const GUTTER: usize = 14;

const REVIEWING: [Hint; 15] = [
    ("c", "note, on the line or the range"),
    ("s", "send notes"),
    ("r", "revert hunk"),
    ("Space", "viewed: mark the file, and go on"),
    ("d", "range: choose which changes to show"),
    ("v", "select: start or end a range of lines"),
    ("C", "note on the file"),
    ("x", "delete the note"),
    ("A", "mark as reviewed, with no notes"),
    ("R", "revert the file"),
    ("T", "revert the whole turn, or all the turns shown"),
    ("u", "undo the last revert"),
    ("a S", "stage the hunk, or the file"),
    ("m", "commit what is staged"),
    ("e", "open the line in $EDITOR"),
];
const READING: [Hint; 10] = [
    ("] [", "hunk: the next or the previous"),
    ("q", "close"),
    ("} {", "file: the next or the previous"),
    ("Tab", "file list"),
    ("/ n N", "search"),
    ("Enter", "fold or unfold the file, or open a gap"),
    ("+ -", "more or less context"),
    ("|", "side by side, or not"),
    ("j k h l", "move"),
    ("Ctrl+R", "compare again"),
];

pub fn tell(action: ReviewAction) -> Request {
    Request::Tell(Event::Review(action))
}

fn close() -> Vec<Request> {
    vec![Request::Leave, tell(ReviewAction::Close)]
}

fn is_read_only(view: View) -> bool {
    matches!(view.features.review.range(), Range::Rewind(_))
}

impl Changes {
    pub(super) fn hints_now(&self, view: View) -> Vec<Hint> {
        match self.mode {
            _ if let Some(hints) = self.notepad.hints() => hints,
            ChangesMode::Reading if is_read_only(view) => READING.to_vec(),
            // The line has room for the first few, which are the main ones of both kinds.
            ChangesMode::Reading => [&REVIEWING[..5], &READING[..], &REVIEWING[5..]].concat(),
            ChangesMode::Files => vec![("Enter", "read"), ("Space", "viewed"), ("j k", "move"), ("q", "close")],
            ChangesMode::Ranges(..) => vec![("Enter", "show"), ("Esc", "back"), ("j k", "move")],
            ChangesMode::Asking(..) => vec![("y", "yes"), ("n", "no")],
            ChangesMode::Committing(_) => vec![("Enter", "commit"), ("Ctrl+J", "new line"), ("Esc", "cancel")],
        }
    }

    pub(super) fn on_key(&mut self, view: View, key: Key) -> Vec<Request> {
        match (std::mem::take(&mut self.mode), key) {
            (ChangesMode::Reading, _) => return self.read(view, key),
            (ChangesMode::Asking(_, action), Key(KeyCode::Char('y'), KeyModifiers::NONE)) => return vec![tell(action)],
            (ChangesMode::Asking(..), _) | (_, Key(KeyCode::Esc, _)) => {}
            (ChangesMode::Committing(field), Key(KeyCode::Enter, KeyModifiers::NONE)) => {
                return vec![tell(ReviewAction::Commit(field.text()))];
            }
            (ChangesMode::Committing(mut field), _) => {
                field.key(key);
                self.mode = ChangesMode::Committing(field);
            }
            (ChangesMode::Ranges(mut ranges, list), Key(KeyCode::Enter, _)) => {
                return vec![tell(ReviewAction::Open(ranges.swap_remove(list.index)))];
            }
            (ChangesMode::Ranges(..), Key(KeyCode::Char('q' | 'd'), _)) => {}
            (ChangesMode::Ranges(ranges, mut list), _) => {
                list.key(key, ranges.len());
                self.mode = ChangesMode::Ranges(ranges, list);
            }
            (ChangesMode::Files, Key(KeyCode::Enter | KeyCode::Tab, _)) => {}
            (ChangesMode::Files, Key(KeyCode::Char('q'), _)) => return close(),
            (ChangesMode::Files, _) => {
                self.mode = ChangesMode::Files;
                if key == Key::plain(' ') && !is_read_only(view) {
                    return self.toggle_viewed(view);
                }
                self.file_list.index = self.document.current_file().unwrap_or_default();
                if self.file_list.key(key, self.document.sections.len()) {
                    self.document.go_to_file(self.file_list.index);
                }
            }
        }
        Vec::new()
    }

    fn read(&mut self, view: View, key: Key) -> Vec<Request> {
        if let Some(note_key) = self.notepad.key(key, self.document.cursor.index) {
            return self.on_note_key(view, note_key);
        }
        if self.document.cursor.key(key, self.document.len()) {
            return Vec::new();
        }
        self.notepad.end_selection();
        match key {
            Key(KeyCode::Char('r'), KeyModifiers::CONTROL) => vec![tell(ReviewAction::Refresh)],
            Key(KeyCode::Esc | KeyCode::Char('q'), KeyModifiers::NONE) => close(),
            Key(code, KeyModifiers::NONE) if self.look(code) || is_read_only(view) => Vec::new(),
            Key(KeyCode::Char(letter), KeyModifiers::NONE) => self.act(view, letter),
            _ => Vec::new(),
        }
    }

    /// Returns whether the key was one that only changes what is in view.
    fn look(&mut self, code: KeyCode) -> bool {
        let document = &mut self.document;
        let Some(file) = document.current_file() else { return false };
        match code {
            KeyCode::Tab => self.mode = ChangesMode::Files,
            KeyCode::Char(']') => document.go_to_hunk(false),
            KeyCode::Char('[') => document.go_to_hunk(true),
            KeyCode::Char('}') => document.go_to_file(file + 1),
            KeyCode::Char('{') if document.cursor.index > document.start_of(file) => document.go_to_file(file),
            KeyCode::Char('{') => document.go_to_file(file.saturating_sub(1)),
            KeyCode::Char('+' | '=') => document.add_context(file, CONTEXT_STEP),
            KeyCode::Char('-') => document.add_context(file, -CONTEXT_STEP),
            KeyCode::Enter if matches!(document.current_row(), Some(DiffRow::Gap { .. })) => {
                document.add_context(file, CONTEXT_STEP);
            }
            KeyCode::Enter => document.set_folded(file, !document.sections[file].is_folded),
            KeyCode::Char('|') => self.wants_split = Some(!self.is_split()),
            KeyCode::Left | KeyCode::Char('h') => self.shift = self.shift.saturating_sub(SHIFT_STEP),
            KeyCode::Right | KeyCode::Char('l') => self.shift += SHIFT_STEP,
            _ => return false,
        }
        true
    }

    fn act(&mut self, view: View, letter: char) -> Vec<Request> {
        let review = &view.features.review;
        let comparison = &self.document.comparison;
        match letter {
            ' ' => return self.toggle_viewed(view),
            'd' => self.mode = ChangesMode::Ranges(view.engine.ranges().all(), ListCursor::default()),
            'A' => return vec![tell(ReviewAction::MarkReviewed)],
            'r' | 'R' | 'a' | 'S' => {
                let Some(pick) = self.document.pick(letter.is_lowercase()) else {
                    return Request::warning("The cursor is in no hunk. ] moves to the next one.");
                };
                self.mode = match letter {
                    'r' | 'R' => ChangesMode::Asking(format!("Revert {pick}?"), ReviewAction::Revert(Box::new(pick))),
                    _ => ChangesMode::Asking(format!("Stage {pick}?"), ReviewAction::Stage(Box::new(pick))),
                };
            }
            'T' if review.range().is_revertible() => {
                let question = format!("Revert all of “{}”, and keep what came after it?", review.range());
                self.mode = ChangesMode::Asking(question, ReviewAction::RevertRange);
            }
            'T' => return Request::warning("This range is not a turn. Open one from /timeline, or choose one with d."),
            'u' => self.mode = ChangesMode::Asking("Undo the last revert?".to_owned(), ReviewAction::UndoRevert),
            'm' if comparison.staged.is_empty() => {
                return Request::warning("Nothing is staged. a stages a hunk, and S a file.");
            }
            'm' => self.mode = ChangesMode::Committing(Box::new(Field::lines(review.refused_message()))),
            'e' => return self.open_in_editor(),
            _ => {}
        }
        Vec::new()
    }

    fn open_in_editor(&self) -> Vec<Request> {
        let Some(file) = self.document.current_file().map(|file| self.document.file(file)) else { return Vec::new() };
        if file.new.is_none() {
            return Request::warning(&format!("{} has been deleted.", file.path));
        }
        let path = pi_suite::checkpoint::snapshot::listing::on_disk(&self.document.comparison.top, &file.path.0);
        vec![Request::EditFile { path, line: self.document.current_line() }]
    }

    pub(super) fn toggle_viewed(&mut self, view: View) -> Vec<Request> {
        let Some(index) = self.document.current_file() else { return Vec::new() };
        let file = self.document.file(index);
        let path = file.path.to_text();
        if view.features.review.record().is_viewed(file) {
            self.document.set_folded(index, false);
            return vec![tell(ReviewAction::Edit(Edit::NotViewed { path }))];
        }
        let version = file.contents.new_id.clone();
        self.document.set_folded(index, true);
        self.document.go_to_file(index + 1);
        vec![tell(ReviewAction::Edit(Edit::Viewed { path, version }))]
    }

    fn on_note_key(&mut self, view: View, key: NoteKey<ReviewNote>) -> Vec<Request> {
        let keep = |note, text| vec![tell(ReviewAction::Edit(Edit::Note(ReviewNote { text, ..note })))];
        let document = &mut self.document;
        let cursor = document.cursor.index;
        let note = match key {
            NoteKey::Find(search) => {
                let Some(end) = document.find(search, &self.notepad) else {
                    return Request::warning("Nothing matches.");
                };
                let sides = if self.is_split() { 2 } else { 1 };
                self.shift = (end + GUTTER).saturating_sub(usize::from(self.diff_area.width) / sides);
                None
            }
            _ if is_read_only(view) => None,
            NoteKey::Used => None,
            NoteKey::OnLine => document.note_at_cursor().cloned().or_else(|| document.note_on_rows(cursor..=cursor)),
            NoteKey::OnRange(rows) => document.note_on_rows(rows),
            NoteKey::OnWhole => document.note_on_file(),
            NoteKey::Keep(note, text) => return keep(note, text),
            NoteKey::Delete => {
                return match document.note_at_cursor() {
                    Some(note) => keep(note.clone(), String::new()),
                    None => self.offer_to_delete_other_note(),
                };
            }
            NoteKey::Send if document.notes.is_empty() => return vec![tell(ReviewAction::SendNotes)],
            NoteKey::Send => return vec![Request::Leave, tell(ReviewAction::Close), tell(ReviewAction::SendNotes)],
        };
        if let Some(note) = note {
            let earlier = self.document.notes.iter().find(|earlier| earlier.place == note.place);
            let label = if note.quote.is_empty() { "File:" } else { "Note:" };
            self.notepad.write(note, label, earlier.map_or("", |earlier| &earlier.text));
        }
        Vec::new()
    }

    /// A note whose file has left the diff has no row to put the cursor on.
    fn offer_to_delete_other_note(&mut self) -> Vec<Request> {
        let Some(note) = self.notes_on_other_files().next() else { return Request::warning("This line has no note.") };
        let question = format!("Delete the note “{}” on {}?", text::preview(&note.text, 30), note.place.path);
        let deletion = Edit::Note(ReviewNote { text: String::new(), ..note.clone() });
        self.mode = ChangesMode::Asking(question, ReviewAction::Edit(deletion));
        Vec::new()
    }
}
