//! The reviewer: a plan with search, notes, editing, and the changes since the last submission.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use crossterm::event::{KeyCode, KeyModifiers};
use pi_suite::features::plan::{Decision, Note, PlanState, markdown};
use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::{Line, Span};

use super::{decide, draw_footer, highlight, leave_unless_planning, warning_lines};
use crate::keymap::Key;
use crate::panels::{Hint, Panel, Request, View};
use crate::theme;
use crate::widgets::{self, Field, ListCursor, NoteKey, Notepad, Page};

/// The line number, and a mark.
const GUTTER: u16 = 6;

/// A note on the whole plan has no lines.
type NotedLines = Option<RangeInclusive<usize>>;

#[derive(Default)]
enum ReviewerMode {
    #[default]
    Reading,
    Changes(Page),
    /// `warned` is whether Esc has been pressed once. `sent` is the text that is being saved.
    Editing {
        from: Arc<str>,
        field: Box<Field>,
        warned: bool,
        sent: Option<Arc<str>>,
    },
    Approving,
}

#[derive(Default)]
pub struct PlanReviewer {
    text: Arc<str>,
    /// The text's rows, and the width that they are for.
    rows: (Vec<Vec<Vec<Span<'static>>>>, u16),
    /// These are made anew whenever the rows are.
    warnings: Vec<Line<'static>>,
    cursor: ListCursor,
    notepad: Notepad<NotedLines>,
    mode: ReviewerMode,
    /// The source line of each row, as last drawn.
    drawn: Vec<usize>,
}

impl PlanReviewer {
    pub fn new(view: View) -> Self {
        let mut review = Self::default();
        review.sync(view);
        // An approval was turned down because the file had changed.
        if let Some(previous) = view.features.plan.unseen_change() {
            review.show_changes(previous);
        }
        review
    }

    fn show_changes(&mut self, before: &str) {
        let changes = pi_suite::diff::compare(before.as_bytes(), self.text.as_bytes(), &mut { usize::MAX });
        self.mode = ReviewerMode::Changes(Page::changes(&changes));
    }

    fn on_note_key(&mut self, state: &PlanState, key: NoteKey<NotedLines>) -> Vec<Request> {
        let cursor = self.cursor.index;
        let here = state.notes.iter().find(|note| note.lines.as_ref().is_some_and(|lines| lines.contains(&cursor)));
        let lines = match (key, here) {
            (NoteKey::Used, _) => return Vec::new(),
            (NoteKey::OnLine, Some(note)) => note.lines.clone(),
            (NoteKey::OnLine, None) => Some(cursor..=cursor),
            (NoteKey::OnRange(lines), _) => Some(lines),
            (NoteKey::OnWhole, _) => None,
            (NoteKey::Keep(lines, text), _) => return set_note(state, &lines, &text),
            (NoteKey::Delete, Some(note)) => return set_note(state, &note.lines, ""),
            (NoteKey::Delete, None) => return Request::warning("This line has no note."),
            (NoteKey::Send, _) if state.notes.is_empty() && !state.edited => {
                return Request::warning("There are no notes. c adds one.");
            }
            (NoteKey::Send, _) => return vec![Request::Leave, decide(Decision::SendNotes(None))],
            (NoteKey::Find(search), _) => {
                let lines: Vec<&str> = self.text.lines().collect();
                let found = search.rows(cursor, lines.len()).find(|&line| self.notepad.find_in(lines[line]).is_some());
                let Some(line) = found else { return Request::warning("Nothing matches.") };
                self.cursor.index = line;
                return Vec::new();
            }
        };
        let text = state.notes.iter().find(|note| note.lines == lines).map_or("", |note| &note.text);
        let label = if lines.is_some() { "Note:" } else { "Plan:" };
        self.notepad.write(lines, label, text);
        Vec::new()
    }

    fn read(&mut self, view: View, key: Key) -> Vec<Request> {
        let state = view.features.plan.state();
        if let Some(note_key) = self.notepad.key(key, self.cursor.index) {
            return self.on_note_key(state, note_key);
        }
        match key.0 {
            _ if key.1 != KeyModifiers::NONE => {}
            KeyCode::Esc | KeyCode::Char('q') => return vec![Request::Leave, decide(Decision::Close)],
            KeyCode::Char('d') => match state.previous.clone() {
                Some(previous) => self.show_changes(&previous),
                None => return Request::warning("This is the first version of the plan."),
            },
            KeyCode::Char('e') => {
                let cursor = self.text.split_inclusive('\n').take(self.cursor.index).map(str::len).sum();
                self.mode = ReviewerMode::Editing {
                    from: Arc::clone(&self.text),
                    field: Box::new(Field::around(&self.text, cursor)),
                    warned: false,
                    sent: None,
                };
            }
            KeyCode::Char('A') => self.mode = ReviewerMode::Approving,
            _ => drop(self.cursor.key(key, self.text.lines().count())),
        }
        Vec::new()
    }

    /// The rows near the cursor with their notes, each with its source line, and the range of the cursor's own.
    fn lines(&mut self, state: &PlanState, area: Rect) -> (Vec<(usize, Line<'static>)>, Range<usize>) {
        self.cursor.select(self.cursor.index, self.rows.0.len());
        self.cursor.view.reveal(self.cursor.index..self.cursor.index + 1, area.height);
        let near = self.cursor.view.visible(self.rows.0.len(), area.height);
        let (mut lines, mut own) = (Vec::new(), 0..0);
        let notes = |wanted: Option<usize>| {
            let notes = state.notes.iter().filter(move |note| note.lines.as_ref().map(|lines| *lines.end()) == wanted);
            notes.flat_map(|note| widgets::note_lines(&note.text, area.width))
        };
        lines.extend(notes(None).filter(|_| near.start == 0).map(|line| (0, line)));
        for (number, rows) in self.rows.0.iter().enumerate().skip(near.start).take(near.len()) {
            let noted = state.notes.iter().any(|note| note.lines.as_ref().is_some_and(|lines| lines.contains(&number)));
            let (selected, start) = (self.notepad.selected(self.cursor.index).contains(&number), lines.len());
            let found = |row: &[Span]| {
                self.notepad.find_in(&row.iter().map(|span| &*span.content).collect::<String>()).is_some()
            };
            for (index, row) in rows.iter().enumerate() {
                let label = if index == 0 { format!("{:>4}", number + 1) } else { "    ".to_owned() };
                let mark = widgets::row_mark(selected, noted);
                let gutter = [Span::styled(label, if selected { theme::SELECTED } else { theme::DIM }), mark];
                let row = row.iter().map(|span| {
                    if found(row) { span.clone().patch_style(theme::PLAIN.underlined()) } else { span.clone() }
                });
                lines.push((number, gutter.into_iter().chain(row).collect()));
            }
            lines.extend(notes(Some(number)).map(|line| (number, line)));
            if number == self.cursor.index {
                own = start..lines.len();
            }
        }
        (lines, own)
    }

    fn draw_plan(&mut self, state: &PlanState, area: Rect, buffer: &mut Buffer) {
        let width = area.width.saturating_sub(GUTTER);
        if self.rows.1 != width || self.rows.0.is_empty() {
            self.rows = (highlight::rows(&self.text, width), width);
            self.warnings = warning_lines(&self.text, area.width);
        }
        let area = draw_footer(self.warnings.clone(), area, buffer);
        let (lines, own) = self.lines(state, area);
        // Wrapped lines and notes take more rows than the scrolling has counted.
        let hidden = own.end.saturating_sub(area.height.into()).min(own.start);
        self.drawn = lines[hidden..].iter().map(|(number, _)| *number).collect();
        widgets::draw_lines(lines.into_iter().skip(hidden).map(|(_, line)| line), area, buffer);
    }
}

/// An empty text deletes the note.
fn set_note(state: &PlanState, lines: &NotedLines, text: &str) -> Vec<Request> {
    let mut notes = state.notes.clone();
    if let Some(replaced) = notes.iter().position(|note| note.lines == *lines) {
        notes.remove(replaced);
    }
    if !text.trim().is_empty() {
        notes.push(Note { lines: lines.clone(), text: text.trim().to_owned() });
    }
    notes.sort_by_key(|note| note.lines.as_ref().map(|lines| *lines.start()));
    vec![decide(Decision::SetNotes(notes))]
}

impl Panel for PlanReviewer {
    fn title(&self, view: View) -> String {
        let notes = view.features.plan.state().notes.len();
        let what = match self.mode {
            ReviewerMode::Changes(..) => "Changes".to_owned(),
            ReviewerMode::Editing { .. } => "Editing".to_owned(),
            _ if notes > 0 => format!("Review, {}", text::count(notes, "note")),
            _ => "Review".to_owned(),
        };
        format!("{what} · {}", markdown::title(&self.text))
    }

    fn hints(&self, _view: View) -> Vec<Hint> {
        match self.mode {
            _ if let Some(hints) = self.notepad.hints() => hints,
            ReviewerMode::Reading => vec![
                ("c", "note, on the line or the range"),
                ("s", "send notes"),
                ("A", "approve"),
                ("e", "edit, the plan"),
                ("q", "close, with no decision"),
                ("v", "range: start or end one"),
                ("C", "note on the whole plan"),
                ("x", "delete the note"),
                ("d", "changes, since the last submission"),
                ("/ n N", "search"),
                ("j k", "move"),
            ],
            ReviewerMode::Changes(..) => vec![("Esc", "back, to the plan"), ("j k", "scroll")],
            ReviewerMode::Editing { .. } => vec![("Ctrl+S", "keep"), ("Esc", "cancel"), ("Ctrl+G", "$EDITOR")],
            ReviewerMode::Approving => {
                vec![("y", "approve"), ("f", "in a fresh context"), ("i", "item by item"), ("n", "not yet")]
            }
        }
    }

    fn draw(&mut self, view: View, _focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let state = view.features.plan.state();
        let below = match &mut self.mode {
            ReviewerMode::Editing { field, .. } => return field.draw(area, buffer),
            ReviewerMode::Changes(page) => {
                page.draw(area, buffer);
                return None;
            }
            ReviewerMode::Reading => self.notepad.rows(area),
            ReviewerMode::Approving => 1,
        };
        let [plan, below] = area.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(below)]));
        self.draw_plan(state, plan, buffer);
        if !matches!(self.mode, ReviewerMode::Approving) {
            return self.notepad.draw(below, buffer);
        }
        let question = match state.notes.len() {
            0 => "Approve the plan?".to_owned(),
            notes => format!("Approve the plan, with {}?", text::count(notes, "note")),
        };
        widgets::draw_lines([Line::styled(question, theme::warning().bold())], below, buffer);
        None
    }

    fn key(&mut self, view: View, key: Key) -> Vec<Request> {
        let control = |letter| key == Key(KeyCode::Char(letter), KeyModifiers::CONTROL);
        let requests = match (&mut self.mode, key.0) {
            (ReviewerMode::Reading, _) => return self.read(view, key),
            (ReviewerMode::Approving, KeyCode::Char(letter @ ('y' | 'f'))) => {
                vec![Request::Leave, decide(Decision::Approve { fresh: letter == 'f', then_review: None })]
            }
            (ReviewerMode::Approving, KeyCode::Char('i')) => vec![Request::Leave, Request::command("plan:run")],
            (ReviewerMode::Editing { field, .. }, _) if control('g') => return vec![Request::Edit(field.text())],
            (ReviewerMode::Editing { field, .. }, _) if control('s') && field.text().trim().is_empty() => {
                return Request::warning("A plan cannot be empty.");
            }
            (ReviewerMode::Editing { from, field, sent, .. }, _) if control('s') && field.text() != **from => {
                return vec![decide(Decision::Edit {
                    from: Arc::clone(from),
                    to: Arc::clone(sent.insert(field.text().into())),
                })];
            }
            (ReviewerMode::Editing { from, field, warned: warned @ false, .. }, KeyCode::Esc)
                if field.text() != **from =>
            {
                *warned = true;
                return Request::warning("Esc again drops your edit. Ctrl+S keeps it.");
            }
            (ReviewerMode::Editing { .. }, _) if control('s') => Vec::new(),
            (ReviewerMode::Approving, _)
            | (_, KeyCode::Esc)
            | (ReviewerMode::Changes(..), KeyCode::Char('d' | 'q')) => Vec::new(),
            (ReviewerMode::Changes(page), _) => {
                page.key(key);
                return Vec::new();
            }
            (ReviewerMode::Editing { field, .. }, _) => {
                field.key(key);
                return Vec::new();
            }
        };
        self.mode = ReviewerMode::Reading;
        requests
    }

    fn is_asking(&self, _view: View) -> bool {
        matches!(self.mode, ReviewerMode::Approving)
    }

    fn is_typing(&self) -> bool {
        self.notepad.is_typing() || !matches!(self.mode, ReviewerMode::Reading | ReviewerMode::Changes(..))
    }

    fn paste(&mut self, text: &str) {
        match &mut self.mode {
            ReviewerMode::Editing { field, .. } => field.paste(text),
            _ => self.notepad.paste(text),
        }
    }

    fn click(&mut self, _view: View, at: Position) {
        self.cursor.index = self.drawn.get(usize::from(at.y)).copied().unwrap_or(self.cursor.index);
    }

    fn sync(&mut self, view: View) -> Vec<Request> {
        let state = view.features.plan.state();
        let mut requests = if self.unsaved().is_some() { Vec::new() } else { leave_unless_planning(view) };
        let Some(plan) = state.plan.as_ref().filter(|plan| plan.text != self.text) else { return requests };
        let seen = std::mem::replace(&mut self.text, Arc::clone(&plan.text));
        self.rows.0.clear();
        match &mut self.mode {
            ReviewerMode::Editing { sent, .. } if sent.as_ref() == Some(&plan.text) => {
                self.mode = ReviewerMode::Reading;
            }
            ReviewerMode::Editing { from, .. } => {
                *from = Arc::clone(&plan.text);
                requests = Request::warning("The plan has changed meanwhile. Ctrl+S replaces it with your version.");
            }
            _ if self.notepad.is_typing() => {}
            _ if !seen.is_empty() => self.show_changes(&seen),
            _ => {}
        }
        requests
    }

    fn edited(&mut self, text: String) {
        if let ReviewerMode::Editing { field, .. } = &mut self.mode {
            field.replace(&text);
        }
    }

    fn unsaved(&self) -> Option<String> {
        match &self.mode {
            ReviewerMode::Editing { from, field, .. } => Some(field.text()).filter(|text| *text != **from),
            _ => self.notepad.unsaved(),
        }
    }
}
