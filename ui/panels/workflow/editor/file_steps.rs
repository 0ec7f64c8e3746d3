//! Editing a workflow file step by step. Its steps, messages and commands take the place of the three stores.

use std::sync::Arc;

use pi_suite::config::file::FileError;
use pi_suite::engine::Event;
use pi_suite::features::workflow::named::FileEntry;
use pi_suite::features::workflow::named::editable::{EditableFile, FileParts};
use pi_suite::features::workflow::{Number, Store, Stores, Workflows};

use super::{Editor, EditorError, EditorResult};
use crate::panels::Request;

/// The number under which the file's steps are edited.
const THE_WORKFLOW: Number = Number(1);

pub(super) struct FileInEditor {
    pub file: EditableFile,
    /// The file as it was last found.
    pub entry: FileEntry,
    /// The editor of the numbered workflows, with its unsaved edits. Closing the file goes back to it.
    pub outer: Editor,
}

impl FileInEditor {
    /// Returns stores that hold only this file.
    pub fn as_stores(&mut self, all: &Stores) -> Stores {
        let gone = || FileError::new(&self.entry.path, "has been removed");
        let found = all.files.get(&self.file.name).filter(|entry| entry.path == self.entry.path);
        self.entry = found.cloned().unwrap_or_else(|| FileEntry { workflow: Err(gone()), ..self.entry.clone() });
        let parts = self.file.read(&self.entry);
        Stores {
            folder: all.folder.clone(),
            messages: parts.clone().map(|parts| parts.messages),
            commands: parts.clone().map(|parts| parts.commands),
            workflows: parts.map(|parts| Workflows::from([(THE_WORKFLOW, parts.workflow)])),
            invalid_workflows: Default::default(),
            files: Default::default(),
        }
    }
}

impl Editor {
    pub(super) fn open_file(&mut self, entry: FileEntry) -> EditorResult {
        let stores: Arc<Stores> = self.library.clone().ok_or(EditorError::StoresNotRead)?;
        let outer = std::mem::take(self);
        self.file = Some(Box::new(FileInEditor { file: EditableFile::new(entry.name.clone()), entry, outer }));
        Ok(self.rebase(&stores))
    }

    /// Leaves the file, or else the editor.
    pub(super) fn close(&mut self) -> Vec<Request> {
        let Some(open) = self.file.take() else { return vec![Request::Leave] };
        let stores = self.library.take();
        *self = open.outer;
        stores.map(|stores| self.rebase(&stores)).unwrap_or_default()
    }

    /// What the user knows a workflow, a message or a command by.
    pub(super) fn name_of(&self, store: Store, number: Number) -> String {
        match &self.file {
            Some(open) if store == Store::Workflows => open.file.name.clone(),
            Some(open) if let Some(name) = open.file.name_of(number) => name.to_owned(),
            _ => number.to_string(),
        }
    }

    /// The number for a name or a number that the user has typed.
    pub(super) fn typed_reference(&mut self, store: Store, typed: &str) -> Result<String, EditorError> {
        let Some(open) = self.file.as_mut().filter(|_| !typed.trim().is_empty()) else { return Ok(typed.to_owned()) };
        Ok(open.file.number_for(store, typed.trim())?.to_string())
    }

    pub(super) fn edited_parts(&self) -> FileParts {
        FileParts { workflow: self.workflow(), messages: self.messages.items(), commands: self.commands.items() }
    }

    /// Saves all three tabs, since they are one file.
    pub(super) fn save_steps_of_file(&mut self) -> EditorResult {
        let edited = self.edited_parts();
        let Some(open) = &mut self.file else { return Ok(Vec::new()) };
        let job = open.file.write(&open.entry, &edited)?;
        self.saving = true;
        Ok(vec![Request::Tell(Event::Store(job))])
    }
}
