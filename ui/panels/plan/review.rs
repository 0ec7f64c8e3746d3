//! The reviewer: a plan with search, notes, editing, and the changes since the last submission.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use crossterm::event::{KeyCode, KeyModifiers};
use pi_suite::pi::protocol::Level;
use pi_suite::plan::Decision;
use pi_suite::plan::{Note, PlanState, markdown};
use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::{Line, Span};

use super::{decide, draw_footer, highlight, leave_unless_planning, warning_lines};
use crate::keymap::Key;
use crate::panels::{Hint, Panel, Request, View};
use crate::theme;
use crate::widgets::{self, Field, Page, Selection};

/// The line number, and a mark.
const GUTTER: u16 = 6;

#[derive(Default)]
enum Mode {
    #[default]
    Reading,
    Changes(Page),
    Searching(Field),
    Noting(Option<RangeInclusive<usize>>, Field),
    /// `warned` is whether Esc has been pressed once. `sent` is the text that is being saved.
    Editing {
        from: Arc<str>,
        field: Field,
        warned: bool,
        sent: Option<Arc<str>>,
    },
    Approving,
}

#[derive(Default)]
pub struct Review {
    text: Arc<str>,
    /// The text's rows, and the width that they are for.
    rows: (Vec<Vec<Vec<Span<'static>>>>, u16),
    /// These are made anew whenever the rows are.
    warnings: Vec<Line<'static>>,
    cursor: Selection,
    /// The other end of a range that is being selected.
    anchor: Option<usize>,
    query: String,
    mode: Mode,
    /// The source line of each row, as last drawn.
    drawn: Vec<usize>,
}

fn warn(text: &str) -> Vec<Request> {
    vec![Request::Notice(Level::Warning, text.to_owned())]
}

impl Review {
    pub fn new(view: View) -> Self {
        let mut review = Self::default();
        review.sync(view);
        // An approval was turned down because the file had changed.
        if let Some(previous) = view.features.plan.unseen_change() {
            review.show_changes(previous);
        }
        review
    }

    fn range(&self) -> RangeInclusive<usize> {
        let (here, there) = (self.cursor.index, self.anchor.unwrap_or(self.cursor.index));
        here.min(there)..=here.max(there)
    }

    fn show_changes(&mut self, before: &str) {
        let changes = pi_suite::diff::compare(before.as_bytes(), self.text.as_bytes(), &mut { usize::MAX });
        self.mode = Mode::Changes(Page::changes(&changes));
    }

    /// To the next line that holds the query, in any case, round the end.
    fn find(&mut self, skip: usize, backwards: bool) -> Vec<Request> {
        let (lines, query): (Vec<&str>, _) = (self.text.lines().collect(), self.query.to_lowercase());
        let places = (skip..lines.len() + skip)
            .map(|by| (self.cursor.index + if backwards { lines.len() * 2 - by } else { by }) % lines.len());
        match places.into_iter().find(|&place| !query.is_empty() && lines[place].to_lowercase().contains(&query)) {
            Some(place) => self.cursor.index = place,
            None => return warn("Nothing matches."),
        }
        Vec::new()
    }

    fn read(&mut self, view: View, key: Key) -> Vec<Request> {
        let state = view.features.plan.state();
        let here = |note: &&Note| note.lines.as_ref().is_some_and(|lines| lines.contains(&self.cursor.index));
        match key.0 {
            _ if key.1 != KeyModifiers::NONE => {}
            KeyCode::Esc if self.anchor.is_some() => self.anchor = None,
            KeyCode::Esc | KeyCode::Char('q') => return vec![Request::Leave, decide(Decision::Close)],
            KeyCode::Char('v') => self.anchor = self.anchor.xor(Some(self.cursor.index)),
            KeyCode::Char(letter @ ('c' | 'C')) => {
                let existing =
                    state.notes.iter().find(here).filter(|_| self.anchor.is_none()).and_then(|note| note.lines.clone());
                let lines = (letter == 'c').then(|| existing.unwrap_or(self.range()));
                let text = state.notes.iter().find(|note| note.lines == lines).map_or("", |note| &note.text);
                self.mode = Mode::Noting(lines, Field::lines(text));
                self.anchor = None;
            }
            KeyCode::Char('x') => {
                return state
                    .notes
                    .iter()
                    .find(here)
                    .map_or(warn("This line has no note."), |note| set_note(state, &note.lines, ""));
            }
            KeyCode::Char('/') => self.mode = Mode::Searching(Field::line("")),
            KeyCode::Char(letter @ ('n' | 'N')) => return self.find(1, letter == 'N'),
            KeyCode::Char('d') => match state.previous.clone() {
                Some(previous) => self.show_changes(&previous),
                None => return warn("This is the first version of the plan."),
            },
            KeyCode::Char('e') => {
                let cursor = self.text.split_inclusive('\n').take(self.cursor.index).map(str::len).sum();
                self.mode = Mode::Editing {
                    from: Arc::clone(&self.text),
                    field: Field::around(&self.text, cursor),
                    warned: false,
                    sent: None,
                };
            }
            KeyCode::Char('s') if state.notes.is_empty() && !state.edited => {
                return warn("There are no notes. c adds one.");
            }
            KeyCode::Char('s') => return vec![Request::Leave, decide(Decision::SendNotes(None))],
            KeyCode::Char('A') => self.mode = Mode::Approving,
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
            notes.flat_map(|note| widgets::wrap(&note.text, area.width, "    ✎ ", theme::warning()))
        };
        lines.extend(notes(None).filter(|_| near.start == 0).map(|line| (0, line)));
        for (number, rows) in self.rows.0.iter().enumerate().skip(near.start).take(near.len()) {
            let noted = state.notes.iter().any(|note| note.lines.as_ref().is_some_and(|lines| lines.contains(&number)));
            let (selected, start) = (self.range().contains(&number), lines.len());
            let found = |row: &[Span]| {
                !self.query.is_empty()
                    && row
                        .iter()
                        .map(|span| &*span.content)
                        .collect::<String>()
                        .to_lowercase()
                        .contains(&self.query.to_lowercase())
            };
            for (index, row) in rows.iter().enumerate() {
                let label = if index == 0 { format!("{:>4}", number + 1) } else { "    ".to_owned() };
                let mark = if selected {
                    Span::styled("▶ ", theme::accent())
                } else {
                    Span::styled(if noted { "┆ " } else { "  " }, theme::warning())
                };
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
fn set_note(state: &PlanState, lines: &Option<RangeInclusive<usize>>, text: &str) -> Vec<Request> {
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

impl Panel for Review {
    fn title(&self, view: View) -> String {
        let notes = view.features.plan.state().notes.len();
        let what = match self.mode {
            Mode::Changes(..) => "Changes".to_owned(),
            Mode::Editing { .. } => "Editing".to_owned(),
            _ if notes > 0 => format!("Review, {}", text::count(notes, "note")),
            _ => "Review".to_owned(),
        };
        format!("{what} · {}", markdown::title(&self.text))
    }

    fn hints(&self, _view: View) -> Vec<Hint> {
        match self.mode {
            Mode::Reading => vec![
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
            Mode::Changes(..) => vec![("Esc", "back, to the plan"), ("j k", "scroll")],
            Mode::Searching(_) => vec![("Enter", "find"), ("Esc", "cancel")],
            Mode::Noting(..) => vec![("Enter", "keep"), ("Ctrl+J", "new line"), ("Ctrl+C", "cancel")],
            Mode::Editing { .. } => vec![("Ctrl+S", "keep"), ("Esc", "cancel"), ("Ctrl+G", "$EDITOR")],
            Mode::Approving => {
                vec![("y", "approve"), ("f", "in a fresh context"), ("i", "item by item"), ("n", "not yet")]
            }
        }
    }

    fn draw(&mut self, view: View, _focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let state = view.features.plan.state();
        let below = match &mut self.mode {
            Mode::Editing { field, .. } => return field.draw(area, buffer),
            Mode::Changes(page) => {
                page.draw(area, buffer);
                return None;
            }
            Mode::Reading => 0,
            Mode::Searching(_) | Mode::Approving => 1,
            Mode::Noting(_, field) => field.rows(area.width.saturating_sub(GUTTER)).min(area.height / 2),
        };
        let [plan, below] = area.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(below)]));
        self.draw_plan(state, plan, buffer);
        match &self.mode {
            Mode::Searching(field) => field.draw_prompted("/", below, buffer),
            Mode::Noting(lines, field) => {
                field.draw_prompted(if lines.is_some() { "Note:" } else { "Plan:" }, below, buffer)
            }
            _ => {
                let with = if state.notes.is_empty() {
                    String::new()
                } else {
                    format!(", with {}", text::count(state.notes.len(), "note"))
                };
                widgets::draw_lines(
                    [Line::styled(format!("Approve the plan{with}?"), theme::warning().bold())],
                    below,
                    buffer,
                );
                None
            }
        }
    }

    fn key(&mut self, view: View, key: Key) -> Vec<Request> {
        let control = |letter| key == Key(KeyCode::Char(letter), KeyModifiers::CONTROL);
        let requests = match (&mut self.mode, key.0) {
            (Mode::Reading, _) => return self.read(view, key),
            (Mode::Approving, KeyCode::Char(letter @ ('y' | 'f'))) => {
                vec![Request::Leave, decide(Decision::Approve { fresh: letter == 'f', then_review: None })]
            }
            (Mode::Approving, KeyCode::Char('i')) => vec![Request::Leave, Request::command("plan:run")],
            // Esc keeps a note too. Only an explicit cancel loses words.
            (Mode::Noting(lines, field), KeyCode::Enter | KeyCode::Esc) if key.1.is_empty() => {
                set_note(view.features.plan.state(), lines, &field.text())
            }
            (Mode::Searching(field), KeyCode::Enter) => {
                self.query = field.text();
                self.find(0, false)
            }
            (Mode::Editing { field, .. }, _) if control('g') => return vec![Request::Edit(field.text())],
            (Mode::Editing { field, .. }, _) if control('s') && field.text().trim().is_empty() => {
                return warn("A plan cannot be empty.");
            }
            (Mode::Editing { from, field, sent, .. }, _) if control('s') && field.text() != **from => {
                return vec![decide(Decision::Edit {
                    from: Arc::clone(from),
                    to: Arc::clone(sent.insert(field.text().into())),
                })];
            }
            (Mode::Editing { from, field, warned: warned @ false, .. }, KeyCode::Esc) if field.text() != **from => {
                *warned = true;
                return warn("Esc again drops your edit. Ctrl+S keeps it.");
            }
            (Mode::Editing { .. }, _) if control('s') => Vec::new(),
            (Mode::Noting(..), _) if control('c') => Vec::new(),
            (Mode::Approving, _) | (_, KeyCode::Esc) | (Mode::Changes(..), KeyCode::Char('d' | 'q')) => Vec::new(),
            (Mode::Changes(page), _) => {
                page.key(key);
                return Vec::new();
            }
            (Mode::Searching(field) | Mode::Noting(_, field) | Mode::Editing { field, .. }, _) => {
                field.key(key);
                return Vec::new();
            }
        };
        self.mode = Mode::Reading;
        requests
    }

    fn is_asking(&self, _view: View) -> bool {
        matches!(self.mode, Mode::Approving)
    }

    fn is_typing(&self) -> bool {
        !matches!(self.mode, Mode::Reading | Mode::Changes(..))
    }

    fn paste(&mut self, text: &str) {
        if let Mode::Searching(field) | Mode::Noting(_, field) | Mode::Editing { field, .. } = &mut self.mode {
            field.paste(text);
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
            Mode::Editing { sent, .. } if sent.as_ref() == Some(&plan.text) => self.mode = Mode::Reading,
            Mode::Editing { from, .. } => {
                *from = Arc::clone(&plan.text);
                requests = warn("The plan has changed meanwhile. Ctrl+S replaces it with your version.");
            }
            Mode::Noting(..) => {}
            _ if !seen.is_empty() => self.show_changes(&seen),
            _ => {}
        }
        requests
    }

    fn edited(&mut self, text: String) {
        if let Mode::Editing { field, .. } = &mut self.mode {
            field.replace(&text);
        }
    }

    fn unsaved(&self) -> Option<String> {
        match &self.mode {
            Mode::Noting(_, field) => Some(field.text()).filter(|text| !text.is_empty()),
            Mode::Editing { from, field, .. } => Some(field.text()).filter(|text| *text != **from),
            _ => None,
        }
    }
}
