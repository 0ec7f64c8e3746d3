//! What the editor shows in the middle of its panel: a text to type, a list to pick from, a question, or a dry run.

use crossterm::event::KeyCode;
use pi_suite::features::workflow::Step;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Position, Rect};

use super::confirm::EditorQuestion;
use super::files::{self, WorkflowFileAction};
use super::picker::{PickFor, Picker};
use super::text_dialog::{TextDialog, TextFor};
use super::{Editor, EditorResult};
use crate::panels::Request;
use crate::panels::frame::column::{FRAME_COLUMNS, FRAME_ROWS};
use crate::widgets::{self, Key, KeyTable, ListCursor, Motion, Page, Typed};

pub(super) enum Dialog {
    Text(Box<TextDialog>),
    Picker(Box<Picker>),
    Question(EditorQuestion),
    /// One that was opened from the list of files goes back to that row.
    DryRun(Page, Option<ListCursor>),
    Files(ListCursor),
}

impl Dialog {
    pub fn files() -> Self {
        Self::Files(ListCursor::default())
    }
}

#[derive(Clone)]
pub enum DialogAction {
    Type(Typed),
    Move(Motion),
    /// Take the text or the selected item, or agree to the question.
    Submit,
    /// Settle a conflict for the version on disk.
    TakeTheirs,
    OpenInEditor,
    OnFile(WorkflowFileAction),
    Cancel,
}

/// Returns the width that is left for a dialog's text, inside its borders and padding.
pub(super) fn text_width(within: Rect) -> u16 {
    within.width.saturating_sub(FRAME_COLUMNS)
}

/// Draws a dialog's frame around `rows` lines, or as many as fit, and returns the area inside it.
pub(super) fn draw_frame(title: &str, rows: u16, within: Rect, buffer: &mut Buffer) -> Rect {
    let area = within.centered_vertically(Constraint::Max(rows.saturating_add(FRAME_ROWS)));
    widgets::frame(title, true, area, buffer)
}

impl Editor {
    /// The step that the open dialog would change.
    pub(super) fn step_in_dialog(&self) -> Option<Step> {
        let place = match self.dialog.as_ref()? {
            Dialog::Picker(picker) if let PickFor::ReplaceStep(place, _) = picker.purpose => place,
            Dialog::Text(text) if let TextFor::Setting { step, .. } = text.subject => step?,
            _ => return None,
        };
        self.workflow().section(place.section).get(place.index).cloned()
    }

    pub(super) fn dialog_keys(&self, dialog: &Dialog) -> KeyTable<DialogAction> {
        use DialogAction::*;
        let keys = KeyTable::new();
        match dialog {
            Dialog::Text(text) => text.keys(),
            Dialog::Picker(_) => keys.on(KeyCode::Enter, Submit, "pick").cancel(Cancel, "cancel").filters(Type, Move),
            Dialog::Question(question) => self.confirmation(*question).keys(Cancel, question.refusal()),
            Dialog::DryRun(..) => {
                keys.back(Cancel, "back").also(KeyCode::Enter).also(Key::ctrl('c')).moves(Move, "scroll")
            }
            Dialog::Files(_) => keys
                .on('e', OnFile(WorkflowFileAction::EditSteps), "edit, step by step, also Enter")
                .also(KeyCode::Enter)
                .on('E', OnFile(WorkflowFileAction::EditText), "text: edit it as it is written")
                .on('R', OnFile(WorkflowFileAction::Run), "run")
                .on('D', OnFile(WorkflowFileAction::DryRun), "dry run")
                .back(Cancel, "back")
                .also(Key::ctrl('c'))
                .moves(Move, "move"),
        }
    }

    pub(super) fn act_in_dialog(&mut self, action: DialogAction) -> EditorResult {
        use DialogAction::*;
        match (action, &mut self.dialog) {
            (Type(typed), Some(Dialog::Text(text))) => text.enter(typed),
            (OpenInEditor, Some(Dialog::Text(text))) => return Ok(vec![Request::Edit(text.field.text())]),
            (Move(motion), Some(Dialog::Picker(picker))) => picker.list.go(motion),
            (Move(motion), Some(Dialog::DryRun(page, _))) => page.scroll(motion),
            (Move(motion), Some(Dialog::Files(cursor))) => cursor.go(motion, files::all(self.stores.as_deref()).len()),
            (OnFile(action), &mut Some(Dialog::Files(cursor))) => return self.act_on_file(cursor.index, action),
            // For the other actions the dialog is taken out, so it closes unless it is put back.
            (action, dialog) => match (action, dialog.take()) {
                (Submit, Some(Dialog::Text(text))) => return Ok(self.submit_text(text)),
                (Cancel, Some(Dialog::Text(text))) => self.dialog = text.cancel(),
                (Cancel, Some(Dialog::DryRun(_, in_list))) => self.dialog = in_list.map(Dialog::Files),
                (Submit, Some(Dialog::Picker(picker))) => return self.pick(picker),
                (Type(typed), Some(Dialog::Picker(mut picker))) => {
                    picker.list.query.enter(typed);
                    self.search(picker);
                }
                (Submit, Some(Dialog::Question(question))) => return self.agree(question),
                (TakeTheirs, Some(Dialog::Question(EditorQuestion::Conflict(number)))) => {
                    return self.settle_conflict(number, false);
                }
                _ => {}
            },
        }
        Ok(Vec::new())
    }

    /// Draws the open dialog, if there is one, and returns where the cursor goes.
    pub(super) fn draw_dialog(&mut self, within: Rect, buffer: &mut Buffer) -> Option<Position> {
        let mut dialog = self.dialog.take()?;
        let mut cursor = None;
        match &mut dialog {
            Dialog::Text(text) => cursor = text.draw(within, buffer),
            Dialog::Picker(picker) => cursor = self.draw_picker(picker, within, buffer),
            Dialog::Files(selection) => {
                files::draw_list(&files::all(self.stores.as_deref()), selection, within, buffer);
            }
            Dialog::DryRun(page, _) => page.draw(draw_frame("Dry run", u16::MAX, within, buffer), buffer),
            Dialog::Question(question) => {
                let lines = self.confirmation(*question).lines(text_width(within));
                let inside = draw_frame(question.title(), lines.len() as u16, within, buffer);
                widgets::draw_lines(lines, inside, buffer);
            }
        }
        self.dialog = Some(dialog);
        cursor
    }
}
