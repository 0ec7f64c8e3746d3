//! The dialog to type in: a message, a command, the value of a setting, or a workflow file's name or text.

use std::sync::Arc;

use pi_suite::features::workflow::{Number, Store, save};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::dialog::{self, Dialog, DialogAction};
use super::files::OpenFile;
use super::settings::{ROUNDS, WorkflowSetting};
use super::workflow::{StepPlace, WorkflowRow};
use super::{Editor, EditorError, EditorResult, done};
use crate::panels::Request;
use crate::theme;
use crate::widgets::{self, Field, Key, KeyTable, Typed};

const MIN_FIELD_ROWS: u16 = 3;

/// What the typed text is for.
pub(super) enum TextFor {
    /// A new entry has no text that it was opened with.
    Entry {
        store: Store,
        number: Number,
        name: String,
        opened_with: Option<Arc<str>>,
    },
    /// In a workflow file, a new message or command is first given a name.
    EntryName,
    /// A setting of the workflow itself has no step.
    Setting {
        step: Option<StepPlace>,
        setting: WorkflowSetting,
    },
    FileName,
    File(OpenFile),
}

pub(super) struct TextDialog {
    pub subject: TextFor,
    pub field: Field,
    shown_at_first: String,
    warning: Option<EditorError>,
}

impl TextDialog {
    pub fn open(subject: TextFor, field: Field) -> Option<Dialog> {
        Some(Dialog::Text(Box::new(Self { subject, shown_at_first: field.text(), field, warning: None })))
    }

    /// Whether the text may have many lines, and be too much work to drop at one key.
    pub fn is_long(&self) -> bool {
        matches!(self.subject, TextFor::Entry { .. } | TextFor::File(_))
    }

    /// Returns a long text that the user has changed. No draft holds that change yet.
    pub fn unsaved(&self) -> Option<String> {
        Some(self.field.text()).filter(|text| self.is_long() && *text != self.shown_at_first)
    }

    pub fn keys(&self) -> KeyTable<DialogAction> {
        let label = match self.subject {
            TextFor::Entry { .. } | TextFor::EntryName | TextFor::Setting { setting: ROUNDS, .. } => "ok",
            TextFor::Setting { .. } => "ok; empty turns it off",
            TextFor::FileName | TextFor::File(_) => "save",
        };
        let keys = KeyTable::prompt(DialogAction::Submit, label, DialogAction::Cancel, DialogAction::Type);
        if self.is_long() { keys.new_line().on(Key::ctrl('g'), DialogAction::OpenInEditor, "$EDITOR") } else { keys }
    }

    pub fn enter(&mut self, typed: Typed) {
        self.field.enter(typed);
        self.warning = None;
    }

    /// Returns the dialog that is open afterwards. That is still this one the first time that it would drop work.
    pub fn cancel(mut self: Box<Self>) -> Option<Dialog> {
        if self.unsaved().is_some() && !matches!(self.warning, Some(EditorError::AboutToDiscard)) {
            self.warning = Some(EditorError::AboutToDiscard);
            return Some(Dialog::Text(self));
        }
        matches!(self.subject, TextFor::File(_)).then(Dialog::files)
    }

    /// Draws the field in a frame, with the warning below it, and returns where the cursor goes.
    pub fn draw(&self, within: Rect, buffer: &mut Buffer) -> Option<Position> {
        let title = match &self.subject {
            TextFor::Entry { store, name, .. } => format!("{} {name}", store.noun()),
            TextFor::EntryName => "Its name".to_owned(),
            TextFor::Setting { setting, .. } => setting.label.to_owned(),
            TextFor::FileName => "Save into the project as".to_owned(),
            TextFor::File(file) => format!("{}.json", file.name),
        };
        let width = dialog::text_width(within);
        let warning = match &self.warning {
            Some(warning) => widgets::wrap(&warning.to_string(), width, "", theme::warning()),
            None => Vec::new(),
        };
        let rows = self.field.rows(width).max(MIN_FIELD_ROWS).saturating_add(warning.len() as u16);
        let (above, below) = widgets::split_bottom(dialog::draw_frame(&title, rows, within, buffer), warning.len());
        widgets::draw_lines(warning, below, buffer);
        self.field.draw(above, buffer)
    }
}

impl Editor {
    /// The dialog stays open if its text is refused. A file's stays open until the file holds that text, so a save that
    /// fails loses nothing.
    pub(super) fn submit_text(&mut self, mut dialog: Box<TextDialog>) -> Vec<Request> {
        let text = dialog.field.text();
        let result = match &mut dialog.subject {
            TextFor::Entry { store, number, opened_with, .. } => {
                self.accept_entry(*store, *number, opened_with.clone(), &text)
            }
            &mut TextFor::Setting { step, setting } => {
                self.change_setting(WorkflowRow::Setting(step, setting), step, setting, Some(&text))
            }
            TextFor::EntryName => self.open_named_entry(&text),
            TextFor::FileName => self.save_into_project(text.trim().trim_end_matches(".json")),
            TextFor::File(_) if text == dialog.shown_at_first => {
                self.dialog = Some(Dialog::files());
                return Vec::new();
            }
            TextFor::File(file) => self.save_file(file, &text),
        };
        let requests = match result {
            Ok(requests) if matches!(dialog.subject, TextFor::File(_)) => requests,
            Ok(requests) => return requests,
            Err(error) => {
                dialog.warning = Some(error);
                Vec::new()
            }
        };
        self.dialog = Some(Dialog::Text(dialog));
        requests
    }

    fn open_named_entry(&mut self, name: &str) -> EditorResult {
        let store = self.store();
        if let Some(open) = &mut self.file {
            let number = open.file.number_for(store, name.trim())?;
            self.open_entry(number)?;
        }
        Ok(Vec::new())
    }

    fn accept_entry(
        &mut self,
        store: Store,
        number: Number,
        opened_with: Option<Arc<str>>,
        text: &str,
    ) -> EditorResult {
        save::check_entry(store, text)?;
        let is_new = opened_with.is_none();
        // While the dialog was open, someone else may have taken the new number.
        let is_taken = is_new && self.file.is_none() && self.entries(store).get(number).is_some();
        let number = if is_taken { self.entries(store).next_number() } else { number };
        self.entries_mut(store).set_from(number, opened_with, Some(text.into()));
        self.go_to(number);
        let verb = if is_new { "Added" } else { "Changed" };
        done(format!("{verb} {}. s saves it.", self.noun_and_name(store, number)))
    }
}
