//! What the editor shows in the middle of its panel: a text to type, a list to pick from, a question, or a dry run.
//!
//! A dialog is taken out of the editor while it handles a key, so it closes unless its handler puts it back.

use crossterm::event::{KeyCode, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Position, Rect};

use super::confirm::Confirm;
use super::files::{self, FileName, FileText};
use super::picker::Picker;
use super::text_dialogs::{EntryDialog, SettingDialog};
use super::{Editor, EditorResult};
use crate::keymap::Key;
use crate::panels::Hint;
use crate::panels::frame::column::{FRAME_COLUMNS, FRAME_ROWS};
use crate::widgets::{self, ListCursor, Page};

pub(super) enum Dialog {
    Entry(Box<EntryDialog>),
    Setting(Box<SettingDialog>),
    Picker(Box<Picker>),
    Confirm(Confirm),
    DryRun(Page),
    Files(ListCursor),
    FileText(Box<FileText>),
    FileName(Box<FileName>),
}

impl Dialog {
    pub fn hints(&self) -> Vec<Hint> {
        match self {
            Self::Entry(_) => vec![("Enter", "ok"), ("Esc", "cancel"), ("Ctrl+J", "new line"), ("Ctrl+G", "$EDITOR")],
            Self::Files(_) => files::LIST_HINTS.to_vec(),
            Self::FileText(_) => {
                vec![("Enter", "save"), ("Esc", "cancel"), ("Ctrl+J", "new line"), ("Ctrl+G", "$EDITOR")]
            }
            Self::FileName(_) => vec![("Enter", "save"), ("Esc", "cancel")],
            Self::Setting(_) => vec![("Enter", "ok; empty turns it off"), ("Esc", "cancel")],
            Self::Picker(_) => vec![("Enter", "pick"), ("Esc", "cancel"), ("type", "to search"), ("↑ ↓", "choose")],
            Self::Confirm(confirm) => confirm.hints(),
            Self::DryRun(_) => vec![("Esc", "back"), ("j k", "scroll")],
        }
    }
}

pub(super) fn is_cancel(key: Key) -> bool {
    matches!(key, Key(KeyCode::Esc, _) | Key(KeyCode::Char('c'), KeyModifiers::CONTROL))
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
    pub(super) fn dialog_key(&mut self, dialog: Dialog, key: Key) -> EditorResult {
        match dialog {
            // These dialogs handle Esc themselves, because they warn before they drop what was typed.
            Dialog::Entry(entry) => self.entry_dialog_key(entry, key),
            Dialog::FileText(file) => self.file_text_key(file, key),
            _ if is_cancel(key) => Ok(Vec::new()),
            Dialog::Files(selection) => self.file_list_key(selection, key),
            Dialog::FileName(name) => Ok(self.file_name_key(name, key)),
            Dialog::Setting(setting) => Ok(self.setting_dialog_key(setting, key)),
            Dialog::Picker(picker) => self.picker_key(picker, key),
            Dialog::Confirm(confirm) => self.confirm_key(confirm, key),
            Dialog::DryRun(mut page) => {
                if !matches!(key.0, KeyCode::Char('q') | KeyCode::Enter) {
                    page.key(key);
                    self.dialog = Some(Dialog::DryRun(page));
                }
                Ok(Vec::new())
            }
        }
    }

    pub(super) fn paste_into_dialog(&mut self, text: &str) {
        let Some(mut dialog) = self.dialog.take() else { return };
        match &mut dialog {
            Dialog::Entry(entry) => entry.field.paste(text),
            Dialog::Setting(setting) => setting.field.paste(text),
            Dialog::Picker(picker) => {
                picker.query.paste(text);
                self.search(picker);
            }
            Dialog::FileText(file) => file.field.paste(text),
            Dialog::FileName(name) => name.field.paste(text),
            Dialog::Confirm(_) | Dialog::DryRun(_) | Dialog::Files(_) => {}
        }
        self.dialog = Some(dialog);
    }

    /// Draws the open dialog, if there is one, and returns where the cursor goes.
    pub(super) fn draw_dialog(&mut self, within: Rect, buffer: &mut Buffer) -> Option<Position> {
        let mut dialog = self.dialog.take()?;
        let cursor = match &mut dialog {
            Dialog::Entry(entry) => entry.draw(within, buffer),
            Dialog::Setting(setting) => setting.draw(within, buffer),
            Dialog::FileText(file) => file.draw(within, buffer),
            Dialog::FileName(name) => name.draw(within, buffer),
            Dialog::Files(selection) => {
                self.draw_file_list(selection, within, buffer);
                None
            }
            Dialog::Picker(picker) => self.draw_picker(picker, within, buffer),
            Dialog::Confirm(confirm) => {
                self.draw_confirm(*confirm, within, buffer);
                None
            }
            Dialog::DryRun(page) => {
                let inside = draw_frame("Dry run", u16::MAX, within, buffer);
                page.draw(inside, buffer);
                None
            }
        };
        self.dialog = Some(dialog);
        cursor
    }
}
