//! The workflow files that have been found: those of the project, and the user's own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::NamedWorkflow;
use crate::config::file::FileError;

#[derive(Debug, Clone, PartialEq)]
pub struct FileEntry {
    pub name: String,
    pub path: PathBuf,
    /// This is `None` if the file cannot be read.
    pub text: Option<Arc<str>>,
    /// The file and its message files, with links followed.
    pub sources: Vec<PathBuf>,
    pub workflow: Result<Arc<NamedWorkflow>, FileError>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct WorkflowFiles {
    /// The keys are the names in lower case.
    pub(in crate::features::workflow) entries: BTreeMap<String, FileEntry>,
    /// A new file of the project goes here.
    pub(in crate::features::workflow) project_folder: PathBuf,
    /// A change in one of these folders may change a workflow. They need not exist.
    pub watched: BTreeSet<PathBuf>,
    /// The folders that could not be listed.
    pub(in crate::features::workflow) unreadable: Vec<FileError>,
}

impl WorkflowFiles {
    pub fn get(&self, name: &str) -> Option<&FileEntry> {
        self.entries.get(&name.to_lowercase())
    }

    pub fn all(&self) -> impl Iterator<Item = &FileEntry> {
        self.entries.values()
    }

    pub fn valid(&self) -> impl Iterator<Item = &Arc<NamedWorkflow>> {
        self.all().filter_map(|entry| entry.workflow.as_ref().ok())
    }

    pub fn errors(&self) -> impl Iterator<Item = &FileError> {
        self.all().filter_map(|entry| entry.workflow.as_ref().err()).chain(&self.unreadable)
    }

    /// Returns where a new file of the project goes.
    pub fn new_path(&self, name: &str) -> PathBuf {
        self.project_folder.join(format!("{name}.json"))
    }
}
