//! The two dialogs to type in: one for a message or a command, and one for the value of a setting.

use std::sync::Arc;

use crossterm::event::{KeyCode, KeyModifiers};
use pi_suite::features::workflow::save::{self, EntryError};
use pi_suite::features::workflow::{Number, Store};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};

use super::dialog::{self, Dialog};
use super::settings::WorkflowSetting;
use super::workflow::{StepPlace, WorkflowRow};
use super::{Editor, EditorError, EditorResult, done};
use crate::keymap::Key;
use crate::panels::Request;
use crate::theme;
use crate::widgets::{self, Field};

const MIN_FIELD_ROWS: u16 = 3;

pub(super) struct EntryDialog {
    store: Store,
    number: Number,
    /// The entry's text when the dialog opened. A new entry has none.
    opened_with: Option<Arc<str>>,
    pub field: Field,
    warning: Option<EntryWarning>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum EntryWarning {
    #[error("Esc again drops what you typed.")]
    AboutToDiscard,
    #[error("It {0}.")]
    Refused(EntryError),
}

impl EntryDialog {
    pub fn new(store: Store, number: Number, text: Option<Arc<str>>) -> Self {
        let field = Field::lines(text.as_deref().unwrap_or_default());
        Self { store, number, opened_with: text, field, warning: None }
    }

    /// Returns the text if the user has changed it. No draft holds that change yet.
    pub fn unsaved(&self) -> Option<String> {
        let text = self.field.text();
        if text == self.opened_with.as_deref().unwrap_or_default() { None } else { Some(text) }
    }

    pub fn draw(&mut self, within: Rect, buffer: &mut Buffer) -> Option<Position> {
        let title = format!("{} {}", self.store.noun(), self.number);
        draw_field(&title, &mut self.field, self.warning.as_ref(), within, buffer)
    }
}

pub(super) struct SettingDialog {
    /// The step that the setting belongs to. A setting of the workflow itself has none.
    step: Option<StepPlace>,
    setting: WorkflowSetting,
    pub field: Field,
    error: Option<EditorError>,
}

impl SettingDialog {
    pub fn new(step: Option<StepPlace>, setting: WorkflowSetting, text: &str) -> Self {
        Self { step, setting, field: Field::line(text), error: None }
    }

    pub fn draw(&mut self, within: Rect, buffer: &mut Buffer) -> Option<Position> {
        draw_field(self.setting.label, &mut self.field, self.error.as_ref(), within, buffer)
    }
}

/// Draws a field in a frame, with the warning below it, and returns where the cursor goes.
pub(super) fn draw_field(
    title: &str,
    field: &mut Field,
    warning: Option<&impl ToString>,
    within: Rect,
    buffer: &mut Buffer,
) -> Option<Position> {
    let width = dialog::text_width(within);
    let warning_lines = match warning {
        Some(warning) => widgets::wrap(&warning.to_string(), width, "", theme::warning()),
        None => Vec::new(),
    };
    let warning_rows = warning_lines.len() as u16;
    let rows = field.rows(width).max(MIN_FIELD_ROWS).saturating_add(warning_rows);
    let inside = dialog::draw_frame(title, rows, within, buffer);
    let [above, below] = inside.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(warning_rows)]));
    widgets::draw_lines(warning_lines, below, buffer);
    field.draw(above, buffer)
}

impl Editor {
    pub(super) fn entry_dialog_key(&mut self, mut entry: Box<EntryDialog>, key: Key) -> EditorResult {
        let mut requests = Vec::new();
        match key {
            _ if dialog::is_cancel(key) => {
                if entry.unsaved().is_none() || entry.warning == Some(EntryWarning::AboutToDiscard) {
                    return Ok(Vec::new());
                }
                entry.warning = Some(EntryWarning::AboutToDiscard);
            }
            Key(KeyCode::Enter, KeyModifiers::NONE) => match save::check_entry(entry.store, &entry.field.text()) {
                Ok(()) => return self.accept_entry(*entry),
                Err(error) => entry.warning = Some(EntryWarning::Refused(error)),
            },
            Key(KeyCode::Char('g'), KeyModifiers::CONTROL) => requests.push(Request::Edit(entry.field.text())),
            _ => {
                entry.field.key(key);
                entry.warning = None;
            }
        }
        self.dialog = Some(Dialog::Entry(entry));
        Ok(requests)
    }

    fn accept_entry(&mut self, entry: EntryDialog) -> EditorResult {
        let EntryDialog { store, mut number, opened_with, field, .. } = entry;
        let is_new = opened_with.is_none();
        // While the dialog was open, someone else may have taken the new number.
        if is_new && self.entries(store).get(number).is_some() {
            number = self.entries(store).next_number();
        }
        self.entries_mut(store).set_from(number, opened_with, Some(field.text().into()));
        self.go_to(number);
        let verb = if is_new { "Added" } else { "Changed" };
        done(format!("{verb} {} {number}. s saves it.", store.noun().to_lowercase()))
    }

    pub(super) fn setting_dialog_key(&mut self, mut dialog: Box<SettingDialog>, key: Key) -> Vec<Request> {
        if key.0 == KeyCode::Enter {
            let row = WorkflowRow::Setting(dialog.step, dialog.setting);
            match self.change_setting(row, dialog.step, dialog.setting, Some(&dialog.field.text())) {
                Ok(requests) => return requests,
                Err(error) => dialog.error = Some(error),
            }
        } else {
            dialog.field.key(key);
            dialog.error = None;
        }
        self.dialog = Some(Dialog::Setting(dialog));
        Vec::new()
    }
}
