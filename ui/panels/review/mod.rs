//! The review of changes: a diff across the whole window, with notes, reverting, staging and committing.

mod document;
mod draw;
mod keys;
mod section;
mod syntax;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;
use std::sync::Arc;

use pi_suite::features::review::{Range, ReviewAction, ReviewNote, Shown};
use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::Line;

use self::document::DiffDocument;
use self::draw::{DiffPainter, MARK_COLUMNS};
use self::keys::ChangesAction;
pub use self::keys::tell;
use self::section::Shape;
use super::{Panel, Request, View};
use crate::theme;
use crate::widgets::{self, Confirmation, Field, ListCursor, Notepad};

/// In a narrower panel the file list shows only while it has the keys.
const LEAST_WIDTH_FOR_LIST: u16 = 100;
const MOST_CAUTION_ROWS: usize = 4;
const LIST_WIDTH: u16 = 30;
/// A diff of this width is shown side by side, unless the user has chosen.
const LEAST_WIDTH_FOR_SPLIT: u16 = 120;

#[derive(Default)]
enum ChangesMode {
    #[default]
    Reading,
    /// The keys move in the file list.
    Files,
    Ranges(Vec<Range>, ListCursor),
    /// The question, and what a yes does.
    Asking(Box<Confirmation<ChangesAction>>, ReviewAction),
    Committing(Box<Field>),
}

#[derive(Default)]
pub struct Changes {
    document: DiffDocument,
    notepad: Notepad<ReviewNote>,
    mode: ChangesMode,
    file_list: ListCursor,
    wants_split: Option<bool>,
    /// The added and the removed lines of all files.
    totals: (usize, usize),
    /// Where the panel and its two parts were last drawn.
    origin: Position,
    list_area: Rect,
    diff_area: Rect,
}

impl Changes {
    pub fn new(view: View) -> Self {
        let mut changes = Self::default();
        changes.sync(view);
        changes
    }

    fn is_split(&self) -> bool {
        self.wants_split.unwrap_or(self.diff_area.width >= LEAST_WIDTH_FOR_SPLIT)
    }

    fn notes_on_other_files(&self) -> impl Iterator<Item = &ReviewNote> {
        let is_placed =
            |index| self.document.sections.iter().flat_map(|section| &section.notes).any(|note| note.index == index);
        self.document.notes.iter().enumerate().filter(move |(index, _)| !is_placed(*index)).map(|(_, note)| note)
    }

    /// The rows that carry the cursor's mark. While a question is about a hunk, they are all of that hunk's.
    fn marked_rows(&self) -> RangeInclusive<usize> {
        let cursor = self.document.cursor.index;
        let hunk_at = |row| {
            let (file, row) = self.document.locate(row)?;
            Some((file, self.document.sections[file].hunk_at(row)?))
        };
        match &self.mode {
            ChangesMode::Asking(_, ReviewAction::Revert(pick) | ReviewAction::Stage(pick)) if pick.hunk().is_some() => {
                let is_in_hunk = |row: &usize| hunk_at(*row) == hunk_at(cursor);
                let first = (0..cursor).rev().take_while(is_in_hunk).last().unwrap_or(cursor);
                first..=(cursor..self.document.len()).take_while(is_in_hunk).last().unwrap_or(cursor)
            }
            _ => self.notepad.selected(cursor),
        }
    }

    /// What stands above the diff, or in its place.
    fn head_lines(&self, view: View, width: u16) -> Vec<Line<'static>> {
        let review = &view.features.review;
        let cautions = view.engine.ranges().cautions();
        let mut lines = Vec::new();
        for caution in &cautions {
            lines.extend(widgets::wrap(&format!("! {caution}"), width, "", theme::warning()));
        }
        if lines.len() > MOST_CAUTION_ROWS {
            lines.truncate(MOST_CAUTION_ROWS - 1);
            lines.push(Line::styled("… /report has the rest", theme::warning()));
        }
        let absence = match review.shown() {
            Shown::Closed | Shown::Comparing => Some("Comparing…".to_owned()),
            Shown::Unavailable(why) => Some(why.to_string()),
            Shown::Files(_) if self.document.len() > 0 => None,
            Shown::Files(_) if review.range().worktree().is_some() => Some("It has changed nothing.".to_owned()),
            Shown::Files(_) => Some(format!("No changes: {}. d chooses another range.", review.range())),
        };
        if let Some(absence) = absence {
            lines.extend(widgets::wrap(&absence, width, "", theme::PLAIN));
        }
        let place_of = |note: &ReviewNote| match note.place.item.filter(|item| Some(*item) != self.document.item) {
            Some(item) => format!("item {}", item.number),
            None => note.place.path.clone(),
        };
        let others: Vec<String> = self.notes_on_other_files().map(place_of).collect();
        if !others.is_empty() && matches!(review.shown(), Shown::Files(_)) {
            let remark = format!("✎ {} outside this diff: {}", text::count(others.len(), "note"), others.join(", "));
            lines.push(Line::styled(widgets::fit(&remark, width.into()), theme::warning()));
        }
        lines
    }

    /// The question, or what a commit will hold.
    fn foot_lines(&self, width: u16) -> Vec<Line<'static>> {
        match &self.mode {
            ChangesMode::Asking(question, _) => question.lines(width),
            ChangesMode::Committing(_) => {
                let staged = &self.document.comparison.staged;
                let names: Vec<String> = staged.iter().take(20).map(ToString::to_string).collect();
                let summary = format!("Commit {}: {}", text::count(staged.len(), "staged file"), names.join(", "));
                vec![Line::styled(widgets::fit(&summary, width.into()), theme::warning())]
            }
            _ => Vec::new(),
        }
    }

    fn draw_diff(&mut self, view: View, focused: bool, area: Rect, buffer: &mut Buffer) {
        let is_in_list = matches!(self.mode, ChangesMode::Files);
        let has_room = area.width >= LEAST_WIDTH_FOR_LIST;
        self.list_area = Rect::ZERO;
        self.diff_area = area;
        if has_room {
            let parts = Layout::horizontal([Constraint::Length(LIST_WIDTH), Constraint::Fill(1)]).spacing(1);
            [self.list_area, self.diff_area] = area.layout(&parts);
        } else if is_in_list {
            self.list_area = area;
        }
        let shape = Shape { width: self.diff_area.width.saturating_sub(MARK_COLUMNS), is_split: self.is_split() };
        // A selection is made of rows, which must keep their numbers.
        if shape != self.document.shape() || !self.notepad.is_selecting() {
            self.document.set_shape(shape, self.diff_area.height);
        }
        let record = view.features.review.record();
        let painter = DiffPainter { record, notepad: &self.notepad, selected: self.marked_rows() };
        if has_room || !is_in_list {
            painter.draw(&mut self.document, self.diff_area, buffer);
        }
        painter.draw_files(&self.document, &mut self.file_list, focused && is_in_list, self.list_area, buffer);
    }
}

impl Panel for Changes {
    fn title(&self, view: View) -> String {
        let review = &view.features.review;
        let mut parts = vec!["Changes".to_owned(), text::preview(&review.range().to_string(), 40)];
        if let Some(file) = self.document.current_file() {
            let (added, removed) = self.totals;
            parts.push(format!("file {} of {}", file + 1, self.document.sections.len()));
            parts.push(format!("+{added} -{removed}"));
            if self.list_area.is_empty() && self.document.cursor.view.top > self.document.start_of(file) {
                parts.push(self.document.file(file).path.to_string());
            }
        }
        if !review.record().notes.is_empty() {
            parts.insert(2, text::count(review.record().notes.len(), "note"));
        }
        parts.join(" · ")
    }

    fn draw(&mut self, view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        self.origin = area.as_position();
        if let ChangesMode::Ranges(ranges, list) = &mut self.mode {
            let line = |index: usize| Line::raw(widgets::fit(&ranges[index].to_string(), area.width.into()));
            list.draw(ranges.len(), focused, area, buffer, line);
            return None;
        }
        let head = self.head_lines(view, area.width);
        let foot = self.foot_lines(area.width);
        let prompt_rows = match &self.mode {
            ChangesMode::Committing(field) => field.rows(area.width).min(area.height / 2),
            _ => self.notepad.rows(area),
        };
        let [head_area, diff_area, foot_area, prompt_area] = area.layout(&Layout::vertical([
            Constraint::Length(head.len() as u16),
            Constraint::Fill(1),
            Constraint::Length(foot.len() as u16),
            Constraint::Length(prompt_rows),
        ]));
        widgets::draw_lines(head, head_area, buffer);
        self.draw_diff(view, focused, diff_area, buffer);
        widgets::draw_lines(foot, foot_area, buffer);
        match &self.mode {
            ChangesMode::Committing(field) => field.draw_prompted("Message:", prompt_area, buffer),
            _ => self.notepad.draw(prompt_area, buffer),
        }
    }

    fn takes_whole_window(&self) -> bool {
        true
    }

    fn has_more_to_draw(&self) -> bool {
        self.document.colours.is_awaiting()
    }

    fn click(&mut self, _view: View, at: Position) {
        let at = Position::new(self.origin.x + at.x, self.origin.y + at.y);
        match &mut self.mode {
            ChangesMode::Ranges(ranges, list) => list.click(at.y - self.origin.y, ranges.len()),
            ChangesMode::Asking(..) | ChangesMode::Committing(_) => {}
            _ if self.list_area.contains(at) => {
                self.document.go_to_file(self.file_list.view.top + usize::from(at.y - self.list_area.y));
            }
            _ if self.diff_area.contains(at) => {
                self.mode = ChangesMode::Reading;
                self.document.cursor.click(at.y - self.diff_area.y, self.document.len());
            }
            _ => {}
        }
    }

    /// The rows stay as they are while the user selects some, writes on them, or is asked about them.
    fn sync(&mut self, view: View) -> Vec<Request> {
        let review = &view.features.review;
        let is_asking = matches!(self.mode, ChangesMode::Asking(..));
        if self.notepad.is_selecting() || self.notepad.is_writing_note() || is_asking {
            return Vec::new();
        }
        self.document.item = review.range().item();
        match review.shown() {
            Shown::Files(comparison) if !Arc::ptr_eq(comparison, &self.document.comparison) => {
                self.document.replace(Arc::clone(comparison), review.record());
                let counts = comparison.files.iter().map(|file| file.body.counts());
                self.totals = counts.fold((0, 0), |sum, (added, removed)| (sum.0 + added, sum.1 + removed));
            }
            Shown::Files(_) => {}
            _ if self.document.len() > 0 => {
                self.document.replace(Arc::default(), review.record());
                self.document.cursor = ListCursor::default();
            }
            _ => {}
        }
        self.document.set_notes(&review.record().notes);
        Vec::new()
    }

    fn unsaved(&self) -> Option<String> {
        match &self.mode {
            ChangesMode::Committing(field) => Some(field.text()).filter(|text| !text.is_empty()),
            _ => self.notepad.unsaved(),
        }
    }
}
