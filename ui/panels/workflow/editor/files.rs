//! Workflow files in the editor: their list, and opening and saving one.

use std::path::PathBuf;
use std::sync::Arc;

use pi_suite::engine::Event;
use pi_suite::features::workflow::named::{self, FileEntry, FileRun, export};
use pi_suite::features::workflow::{StoreJob, Stores};
use pi_suite::features::{RunControl, WorkflowId};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::dialog::{self, Dialog};
use super::text_dialog::{TextDialog, TextFor};
use super::{Editor, EditorError, EditorResult};
use crate::panels::Request;
use crate::theme;
use crate::widgets::{self, Field, ListCursor, Page};

const BOM: &str = "\u{feff}";
const NO_FILES: &str = "There are no workflow files yet. P in the Workflow tab saves that workflow into the project.";

#[derive(Clone, Copy)]
pub enum WorkflowFileAction {
    EditSteps,
    EditText,
    Run,
    DryRun,
}

/// The file whose text is being edited.
pub(super) struct OpenFile {
    pub name: String,
    path: PathBuf,
    /// The file's text as the user last knew it.
    on_disk: Arc<str>,
}

impl OpenFile {
    fn to_edit(&self) -> String {
        self.on_disk.trim_start_matches(BOM).replace("\r\n", "\n")
    }

    /// Returns the typed text with the file's own line ends and byte order mark.
    fn to_save(&self, typed: &str) -> String {
        let mark = if self.on_disk.starts_with(BOM) { BOM } else { "" };
        let line_end = if self.on_disk.contains("\r\n") { "\r\n" } else { "\n" };
        format!("{mark}{}", typed.replace('\n', line_end))
    }
}

pub(super) fn all(stores: Option<&Stores>) -> Vec<FileEntry> {
    stores.iter().flat_map(|stores| stores.files.all()).cloned().collect()
}

pub(super) fn draw_list(files: &[FileEntry], cursor: &mut ListCursor, within: Rect, buffer: &mut Buffer) {
    let inside = dialog::draw_frame("Workflow files", u16::MAX, within, buffer);
    if files.is_empty() {
        return widgets::draw_advice(NO_FILES, inside, buffer);
    }
    let (list, detail) = widgets::with_detail(inside, files.len());
    cursor.draw(files.len(), true, list, buffer, |index| {
        let about = match &files[index].workflow {
            Ok(workflow) => workflow.about().into(),
            Err(_) => Span::styled("invalid", theme::error()),
        };
        let name = Span::styled(format!("{} ", widgets::fit(&files[index].name, 60)), theme::accent());
        widgets::row(vec![name, about], list.width)
    });
    let about = match &files[cursor.index].workflow {
        Ok(workflow) => workflow.consent_text(),
        Err(error) => error.to_string(),
    };
    widgets::draw_detail(&about, detail, buffer);
}

impl Editor {
    fn text_of_file(&self, name: &str) -> Option<Arc<str>> {
        self.stores.as_ref()?.files.get(name)?.text.clone()
    }

    pub(super) fn act_on_file(&mut self, index: usize, action: WorkflowFileAction) -> EditorResult {
        let Some(file) = all(self.stores.as_deref()).into_iter().nth(index) else { return Ok(Vec::new()) };
        self.act_on_entry_of_file(file, action)
    }

    pub(super) fn act_on_entry_of_file(&mut self, file: FileEntry, action: WorkflowFileAction) -> EditorResult {
        match action {
            WorkflowFileAction::Run => {
                self.dialog = None;
                return Ok(vec![Request::Tell(Event::Run(RunControl::Start(WorkflowId::File(file.name))))]);
            }
            WorkflowFileAction::DryRun => {
                let program = file.workflow?.preview(&FileRun::default())?;
                let in_list = if let Some(Dialog::Files(cursor)) = self.dialog { Some(cursor) } else { None };
                self.dialog = Some(Dialog::DryRun(Page::plain(&program.describe(0)), in_list));
            }
            WorkflowFileAction::EditSteps if file.workflow.is_ok() => return self.open_file(file),
            // A file that is invalid has no steps to show.
            WorkflowFileAction::EditSteps | WorkflowFileAction::EditText => {
                if let Some(on_disk) = file.text {
                    let open = OpenFile { name: file.name, path: file.path, on_disk };
                    let field = Field::around(&open.to_edit(), 0);
                    self.dialog = TextDialog::open(TextFor::File(open), field);
                }
            }
        }
        Ok(Vec::new())
    }

    pub(super) fn save_file(&mut self, file: &mut OpenFile, typed: &str) -> EditorResult {
        let text = file.to_save(typed);
        named::check_text(&file.path, &text)?;
        let from = self.text_of_file(&file.name);
        if let Some(theirs) = from.clone().filter(|theirs| *theirs != file.on_disk) {
            file.on_disk = theirs;
            return Err(EditorError::FileChangedOnDisk);
        }
        self.saving = true;
        Ok(vec![Request::Tell(Event::Store(StoreJob::WriteFile { path: file.path.clone(), from, text }))])
    }

    pub(super) fn close_saved_file(&mut self) {
        if let Some(Dialog::Text(dialog)) = &self.dialog
            && let TextFor::File(file) = &dialog.subject
            && let Some(typed) = dialog.unsaved()
            && self.text_of_file(&file.name).is_some_and(|on_disk| *on_disk == file.to_save(&typed))
        {
            self.dialog = Some(Dialog::files());
        }
    }

    pub(super) fn save_into_project(&mut self, name: &str) -> EditorResult {
        let job = export::into_project(name, &self.workflow(), &self.edited_stores()?)?;
        self.saving = true;
        Ok(vec![Request::Tell(Event::Store(job))])
    }
}
