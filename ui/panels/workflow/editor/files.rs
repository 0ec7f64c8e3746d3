//! The editor's dialogs for workflow files: their list, the text of one, and the name for a new one.

use std::path::PathBuf;
use std::sync::Arc;

use crossterm::event::{KeyCode, KeyModifiers};
use pi_suite::engine::Event;
use pi_suite::features::workflow::StoreJob;
use pi_suite::features::workflow::named::{self, FileEntry, FileRun, export};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use super::dialog::{self, Dialog};
use super::text_dialogs::draw_field;
use super::{Editor, EditorError, EditorResult};
use crate::keymap::Key;
use crate::panels::{Hint, Request};
use crate::theme;
use crate::widgets::{self, Field, ListCursor, Page};

pub const LIST_HINTS: &[Hint] = &[("e", "edit, also Enter"), ("R", "run"), ("D", "dry run"), ("Esc", "back")];
const NO_FILES: &str = "There are no workflow files yet. P in the Workflow tab saves that workflow into the project.";

pub(super) struct FileText {
    name: String,
    path: PathBuf,
    /// The file's text as the user last knew it.
    on_disk: Arc<str>,
    /// What the field showed at first, which is that text with plain line ends.
    shown_at_first: String,
    pub field: Field,
    warning: Option<FileWarning>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum FileWarning {
    #[error("Esc again drops what you typed.")]
    AboutToDiscard,
    #[error("The file has changed on disk too. Enter again replaces it with your text.")]
    ChangedOnDisk,
    #[error("{0}")]
    Invalid(pi_suite::config::file::FileError),
}

impl FileText {
    pub fn unsaved(&self) -> Option<String> {
        Some(self.field.text()).filter(|text| *text != self.shown_at_first)
    }

    /// Returns the typed text with the line ends that the file has.
    fn to_save(&self) -> String {
        if self.on_disk.contains("\r\n") { self.field.text().replace('\n', "\r\n") } else { self.field.text() }
    }

    pub fn draw(&mut self, within: Rect, buffer: &mut Buffer) -> Option<Position> {
        draw_field(&format!("{}.json", self.name), &mut self.field, self.warning.as_ref(), within, buffer)
    }
}

pub(super) struct FileName {
    pub field: Field,
    error: Option<EditorError>,
}

impl FileName {
    pub fn draw(&mut self, within: Rect, buffer: &mut Buffer) -> Option<Position> {
        draw_field("Save into the project as", &mut self.field, self.error.as_ref(), within, buffer)
    }
}

impl Editor {
    fn files(&self) -> Vec<FileEntry> {
        self.stores.iter().flat_map(|stores| stores.files.all()).cloned().collect()
    }

    fn text_of_file(&self, name: &str) -> Option<Arc<str>> {
        self.stores.as_ref()?.files.get(name)?.text.clone()
    }

    pub(super) fn file_list_key(&mut self, mut selection: ListCursor, key: Key) -> EditorResult {
        if key.0 == KeyCode::Char('q') {
            return Ok(Vec::new());
        }
        let files = self.files();
        selection.select(selection.index, files.len());
        selection.key(key, files.len());
        let selected = files.get(selection.index);
        self.dialog = Some(Dialog::Files(selection));
        let Some(file) = selected else { return Ok(Vec::new()) };
        match (key.0, &file.text) {
            (KeyCode::Char('R'), _) => {
                self.dialog = None;
                return Ok(vec![Request::command(format!("workflow {}", file.name))]);
            }
            (KeyCode::Char('D'), _) => {
                let program = file.workflow.clone()?.preview(&FileRun::default())?;
                self.dialog = Some(Dialog::DryRun(Page::plain(&program.describe(0))));
            }
            (KeyCode::Char('e') | KeyCode::Enter, Some(text)) => {
                let field = Field::around(&text.replace("\r\n", "\n"), 0);
                self.dialog = Some(Dialog::FileText(Box::new(FileText {
                    name: file.name.clone(),
                    path: file.path.clone(),
                    on_disk: Arc::clone(text),
                    shown_at_first: field.text(),
                    field,
                    warning: None,
                })));
            }
            _ => {}
        }
        Ok(Vec::new())
    }

    pub(super) fn draw_file_list(&self, selection: &mut ListCursor, within: Rect, buffer: &mut Buffer) {
        let inside = dialog::draw_frame("Workflow files", u16::MAX, within, buffer);
        let files = self.files();
        if files.is_empty() {
            return widgets::draw_lines(widgets::wrap(NO_FILES, inside.width, "", theme::DIM), inside, buffer);
        }
        let (list, detail) = widgets::with_detail(inside, files.len());
        let mut lines = Vec::new();
        for index in selection.visible(files.len(), list.height) {
            let about = match &files[index].workflow {
                Ok(workflow) => workflow.about().into(),
                Err(_) => Span::styled("invalid", theme::error()),
            };
            let name = Span::styled(format!("{} ", widgets::fit(&files[index].name, 60)), theme::accent());
            let line = widgets::ends(vec![name, about], Span::default(), list.width);
            lines.push(widgets::selected_if(index == selection.index, true, line));
        }
        widgets::draw_lines(lines, list, buffer);
        let about = match &files[selection.index].workflow {
            Ok(workflow) => workflow.consent_text(),
            Err(error) => error.to_string(),
        };
        widgets::draw_detail(&about, detail, buffer);
    }

    /// The dialog stays open until the file holds its text, so a save that fails loses nothing.
    pub(super) fn file_text_key(&mut self, mut file: Box<FileText>, key: Key) -> EditorResult {
        let mut requests = Vec::new();
        let is_enter = key == Key(KeyCode::Enter, KeyModifiers::NONE);
        let is_discarded = dialog::is_cancel(key) && file.warning == Some(FileWarning::AboutToDiscard);
        if is_discarded || (file.unsaved().is_none() && (is_enter || dialog::is_cancel(key))) {
            self.dialog = Some(Dialog::Files(ListCursor::default()));
            return Ok(requests);
        }
        if dialog::is_cancel(key) {
            file.warning = Some(FileWarning::AboutToDiscard);
        } else if is_enter {
            requests = self.save_file_text(&mut file);
        } else if key == Key(KeyCode::Char('g'), KeyModifiers::CONTROL) {
            requests.push(Request::Edit(file.field.text()));
        } else {
            file.field.key(key);
            file.warning = None;
        }
        self.dialog = Some(Dialog::FileText(file));
        Ok(requests)
    }

    fn save_file_text(&mut self, file: &mut FileText) -> Vec<Request> {
        let text = file.to_save();
        if let Err(error) = named::check_text(&file.path, &text) {
            file.warning = Some(FileWarning::Invalid(error));
            return Vec::new();
        }
        let from = self.text_of_file(&file.name);
        if let Some(theirs) = from.clone().filter(|theirs| *theirs != file.on_disk) {
            file.on_disk = theirs;
            file.warning = Some(FileWarning::ChangedOnDisk);
            return Vec::new();
        }
        self.saving = true;
        vec![Request::Tell(Event::Store(StoreJob::WriteFile { path: file.path.clone(), from, text }))]
    }

    pub(super) fn close_saved_file(&mut self) {
        if let Some(Dialog::FileText(file)) = &self.dialog
            && file.unsaved().is_some()
            && self.text_of_file(&file.name).is_some_and(|on_disk| *on_disk == file.to_save())
        {
            self.dialog = Some(Dialog::Files(ListCursor::default()));
        }
    }

    pub(super) fn ask_for_file_name(&mut self) {
        let name = self.workflow().name.unwrap_or_default().replace(' ', "-");
        self.dialog = Some(Dialog::FileName(Box::new(FileName { field: Field::line(&name), error: None })));
    }

    pub(super) fn file_name_key(&mut self, mut dialog: Box<FileName>, key: Key) -> Vec<Request> {
        if key.0 == KeyCode::Enter {
            match self.save_into_project(dialog.field.text().trim().trim_end_matches(".json")) {
                Ok(requests) => return requests,
                Err(error) => dialog.error = Some(error),
            }
        } else {
            dialog.field.key(key);
            dialog.error = None;
        }
        self.dialog = Some(Dialog::FileName(dialog));
        Vec::new()
    }

    fn save_into_project(&mut self, name: &str) -> EditorResult {
        let job = export::into_project(name, &self.workflow(), &self.edited_stores()?)?;
        self.saving = true;
        Ok(vec![Request::Tell(Event::Store(job))])
    }
}
