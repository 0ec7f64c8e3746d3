//! The reviewer: a plan with search, notes, editing, and the changes since the last submission.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use crossterm::event::KeyCode;
use pi_suite::features::conductor::listing::Listing;
use pi_suite::features::plan::{Decision, Note, PlanState, markdown};
use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::{decide, highlight, leave_unless_planning, open_item_form, warning_lines};
use crate::panels::{Controls, Panel, Request, View};
use crate::theme;
use crate::widgets::{
    self, Confirmation, Field, Key, KeyTable, ListCursor, Motion, NoteAction, NoteRequest, Notepad, Page, Typed,
};

/// The line number, and a mark.
const GUTTER: u16 = 6;

/// A note on the whole plan has no lines.
type NotedLines = Option<RangeInclusive<usize>>;

#[derive(Default)]
enum ReviewerMode {
    #[default]
    Reading,
    Changes(Page),
    Items(Page),
    Editing(Box<PlanEdit>),
    Approving,
}

struct PlanEdit {
    from: Arc<str>,
    field: Field,
    /// The user has cancelled once, and has been told what a second time does.
    is_warned: bool,
    /// The text that is being saved.
    sent: Option<Arc<str>>,
}

#[derive(Clone)]
pub enum ReviewerAction {
    Notes(NoteAction),
    NoteOnPlan,
    DeleteNote,
    SendNotes,
    ShowChanges,
    ShowItems,
    Move(Motion),
    Back,
    Close,
    AskToApprove,
    Approve { fresh: bool },
    ApproveItemByItem,
    StartEditing,
    Edit(PlanEditAction),
}

#[derive(Clone)]
pub enum PlanEditAction {
    Type(Typed),
    Keep,
    Cancel,
    OpenInEditor,
}

fn approval(state: &PlanState) -> Confirmation<ReviewerAction> {
    let question = match state.notes.len() {
        0 => "Approve the plan?".to_owned(),
        notes => format!("Approve the plan, with {}?", text::count(notes, "note")),
    };
    Confirmation::brief(&question)
        .answer('y', ReviewerAction::Approve { fresh: false }, "approve")
        .answer('f', ReviewerAction::Approve { fresh: true }, "in a fresh context")
        .answer('i', ReviewerAction::ApproveItemByItem, "item by item")
}

#[derive(Default)]
pub struct PlanReviewer {
    text: Arc<str>,
    /// The text's rows, and the width that they are for.
    rows: (Vec<Vec<Vec<Span<'static>>>>, u16),
    /// The plan as a run would understand it. It is read anew whenever the rows are made.
    listing: Listing,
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

    fn note_at_cursor<'a>(&self, state: &'a PlanState) -> Option<&'a Note> {
        state.notes.iter().find(|note| note.lines.as_ref().is_some_and(|lines| lines.contains(&self.cursor.index)))
    }

    fn write_note(&mut self, state: &PlanState, lines: NotedLines) {
        let text = state.notes.iter().find(|note| note.lines == lines).map_or("", |note| &note.text);
        let label = if lines.is_some() { "Note:" } else { "Plan:" };
        self.notepad.write(lines, label, text);
    }

    fn act_on_notes(&mut self, state: &PlanState, action: NoteAction) -> Vec<Request> {
        let cursor = self.cursor.index;
        match self.notepad.act(action, cursor) {
            Some(NoteRequest::OnLine) => {
                let lines = self.note_at_cursor(state).map_or(Some(cursor..=cursor), |note| note.lines.clone());
                self.write_note(state, lines);
            }
            Some(NoteRequest::OnRange(lines)) => self.write_note(state, Some(lines)),
            Some(NoteRequest::Keep(lines, text)) => return set_note(state, &lines, &text),
            Some(NoteRequest::Find(search)) => {
                let lines: Vec<&str> = self.text.lines().collect();
                let found = search.rows(cursor, lines.len()).find(|&line| self.notepad.find_in(lines[line]).is_some());
                let Some(line) = found else { return Request::warning("Nothing matches.") };
                self.cursor.index = line;
            }
            None => {}
        }
        Vec::new()
    }

    fn start_editing(&mut self) {
        let cursor = self.text.split_inclusive('\n').take(self.cursor.index).map(str::len).sum();
        let field = Field::around(&self.text, cursor);
        let edit = PlanEdit { from: Arc::clone(&self.text), field, is_warned: false, sent: None };
        self.mode = ReviewerMode::Editing(Box::new(edit));
    }

    fn act_on_edit(&mut self, action: PlanEditAction) -> Vec<Request> {
        let ReviewerMode::Editing(edit) = &mut self.mode else { return Vec::new() };
        match action {
            PlanEditAction::Type(typed) => edit.field.enter(typed),
            PlanEditAction::OpenInEditor => return vec![Request::Edit(edit.field.text())],
            PlanEditAction::Keep if edit.field.text().trim().is_empty() => {
                return Request::warning("A plan cannot be empty.");
            }
            PlanEditAction::Keep if edit.field.text() != *edit.from => {
                let to: Arc<str> = edit.field.text().into();
                edit.sent = Some(Arc::clone(&to));
                return vec![decide(Decision::Edit { from: Arc::clone(&edit.from), to })];
            }
            PlanEditAction::Cancel if edit.field.text() != *edit.from && !edit.is_warned => {
                edit.is_warned = true;
                return Request::warning("Esc again drops your edit. Ctrl+S keeps it.");
            }
            PlanEditAction::Keep | PlanEditAction::Cancel => self.mode = ReviewerMode::Reading,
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

    /// The warnings, and as many of the items as fit into a quarter of the panel.
    fn footer(&self, area: Rect) -> Vec<Line<'static>> {
        let mut lines = warning_lines(&self.listing, area.width);
        let (entries, room) = (&self.listing.entries, usize::from(area.height / 4).saturating_sub(1));
        if !entries.is_empty() {
            let more = if entries.len() > room { " · i for all" } else { "" };
            lines.push(Line::styled(format!("Read as {}{more}", text::count(entries.len(), "item")), theme::accent()));
        }
        for (number, entry) in (1..).zip(entries).take(room) {
            let remarks = Span::styled(entry.remarks_in_brackets(), theme::DIM);
            let title = Span::raw(widgets::fit(&entry.title, area.width.into()));
            lines.push(widgets::ends(vec![Span::styled(format!("{number} "), theme::DIM), title], remarks, area.width));
        }
        lines
    }

    fn show_items(&mut self) {
        let mut lines = self.listing.warnings.clone();
        lines.extend(self.listing.check.as_ref().map(|check| format!("Check: {}", text::spelt_out(check))));
        for (number, entry) in (1..).zip(&self.listing.entries) {
            lines.push(format!("{number} {}{}", entry.title, entry.remarks_in_brackets()));
            lines.extend(entry.own_check.as_ref().map(|check| format!("  check: {}", text::spelt_out(check))));
        }
        self.mode = ReviewerMode::Items(Page::plain(&lines.join("\n")));
    }

    fn draw_plan(&mut self, state: &PlanState, area: Rect, buffer: &mut Buffer) {
        let width = area.width.saturating_sub(GUTTER);
        if self.rows.1 != width || self.rows.0.is_empty() {
            self.rows = (highlight::rows(&self.text, width), width);
            self.listing = Listing::of_plan(Arc::clone(&self.text));
        }
        let area = widgets::draw_footer(self.footer(area), area, buffer);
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

impl Controls for PlanReviewer {
    type Action = ReviewerAction;

    fn keys(&self, view: View) -> KeyTable<ReviewerAction> {
        use ReviewerAction::*;
        if let Some(keys) = self.notepad.prompt_keys() {
            return keys.map(Notes);
        }
        match self.mode {
            ReviewerMode::Reading => KeyTable::new()
                .on('c', Notes(NoteAction::Write), "note, on the line or the range")
                .on('s', SendNotes, "send notes")
                .on('A', AskToApprove, "approve")
                .on('e', StartEditing, "edit, the plan")
                .on('q', Close, "close, with no decision")
                .unlisted(KeyCode::Esc, if self.notepad.is_selecting() { Notes(NoteAction::Select) } else { Close })
                .on('v', Notes(NoteAction::Select), "range: start or end one")
                .on('C', NoteOnPlan, "note on the whole plan")
                .on('x', DeleteNote, "delete the note")
                .on('d', ShowChanges, "changes, since the last submission")
                .on('i', ShowItems, "items, and their dependencies, as a run would understand them")
                .searches(Notes)
                .moves(Move, "move"),
            ReviewerMode::Changes(_) => KeyTable::new().back(Back, "back, to the plan").also('d').moves(Move, "scroll"),
            ReviewerMode::Items(_) => KeyTable::new().back(Back, "back, to the plan").also('i').moves(Move, "scroll"),
            ReviewerMode::Editing(_) => KeyTable::new()
                .typing(PlanEditAction::Type)
                .on(Key::ctrl('s'), PlanEditAction::Keep, "keep")
                .cancel(PlanEditAction::Cancel, "cancel")
                .on(Key::ctrl('g'), PlanEditAction::OpenInEditor, "$EDITOR")
                .map(Edit),
            ReviewerMode::Approving => approval(view.features.plan.state()).keys(Back, "not yet"),
        }
    }

    fn act(&mut self, view: View, action: ReviewerAction) -> Vec<Request> {
        use ReviewerAction::*;
        let state = view.features.plan.state();
        match action {
            Notes(action) => return self.act_on_notes(state, action),
            NoteOnPlan => self.write_note(state, None),
            DeleteNote if let Some(note) = self.note_at_cursor(state) => return set_note(state, &note.lines, ""),
            DeleteNote => return Request::warning("This line has no note."),
            SendNotes if state.notes.is_empty() && !state.edited => {
                return Request::warning("There are no notes. c adds one.");
            }
            SendNotes => return vec![Request::Leave, decide(Decision::SendNotes(None))],
            ShowChanges if let Some(previous) = &state.previous => self.show_changes(previous),
            ShowChanges => return Request::warning("This is the first version of the plan."),
            ShowItems => self.show_items(),
            Move(motion) if let ReviewerMode::Changes(page) | ReviewerMode::Items(page) = &mut self.mode => {
                page.scroll(motion);
            }
            Move(motion) => self.cursor.go(motion, self.text.lines().count()),
            Back => self.mode = ReviewerMode::Reading,
            Close => return vec![Request::Leave, decide(Decision::Close)],
            AskToApprove => self.mode = ReviewerMode::Approving,
            Approve { fresh } => return vec![Request::Leave, decide(Decision::Approve { fresh, then_review: None })],
            ApproveItemByItem => return vec![Request::Leave, open_item_form()],
            StartEditing => self.start_editing(),
            Edit(action) => return self.act_on_edit(action),
        }
        Vec::new()
    }
}

impl Panel for PlanReviewer {
    fn title(&self, view: View) -> String {
        let notes = view.features.plan.state().notes.len();
        let what = match self.mode {
            ReviewerMode::Changes(..) => "Changes".to_owned(),
            ReviewerMode::Items(_) => "Items".to_owned(),
            ReviewerMode::Editing(_) => "Editing".to_owned(),
            _ if notes > 0 => format!("Review, {}", text::count(notes, "note")),
            _ => "Review".to_owned(),
        };
        format!("{what} · {}", markdown::title(&self.text))
    }

    fn draw(&mut self, view: View, _focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let state = view.features.plan.state();
        match &mut self.mode {
            ReviewerMode::Editing(edit) => return edit.field.draw(area, buffer),
            ReviewerMode::Changes(page) | ReviewerMode::Items(page) => page.draw(area, buffer),
            ReviewerMode::Approving => {
                let question = approval(state).lines(area.width);
                let (plan, below) = widgets::split_bottom(area, question.len());
                self.draw_plan(state, plan, buffer);
                widgets::draw_lines(question, below, buffer);
            }
            ReviewerMode::Reading => {
                let (plan, below) = widgets::split_bottom(area, self.notepad.rows(area).into());
                self.draw_plan(state, plan, buffer);
                return self.notepad.draw(below, buffer);
            }
        }
        None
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
            ReviewerMode::Editing(edit) if edit.sent.as_ref() == Some(&plan.text) => {
                self.mode = ReviewerMode::Reading;
            }
            ReviewerMode::Editing(edit) => {
                edit.from = Arc::clone(&plan.text);
                requests = Request::warning("The plan has changed meanwhile. Ctrl+S replaces it with your version.");
            }
            _ if self.notepad.is_typing() => {}
            _ if !seen.is_empty() => self.show_changes(&seen),
            _ => {}
        }
        requests
    }

    fn edited(&mut self, text: String) {
        if let ReviewerMode::Editing(edit) = &mut self.mode {
            edit.field.replace(&text);
        }
    }

    fn unsaved(&self) -> Option<String> {
        match &self.mode {
            ReviewerMode::Editing(edit) => Some(edit.field.text()).filter(|text| *text != *edit.from),
            _ => self.notepad.unsaved(),
        }
    }
}
