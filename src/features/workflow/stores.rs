//! The three files: `workflow.json`, `messages.json` and `commands.json`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::named::{FileEntry, NamedWorkflow, WorkflowFiles};
use super::{Number, Section, Workflow};
use crate::config::file::FileError;
use crate::config::json::Document;
use crate::features::WorkflowId;
use crate::text;

/// The messages or the commands, by number.
pub type Entries = BTreeMap<Number, Arc<str>>;
pub type Workflows = BTreeMap<Number, Workflow>;
pub type InvalidWorkflows = BTreeMap<Number, InvalidWorkflow>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Store {
    Messages,
    Commands,
    Workflows,
}

impl Store {
    /// Entries come first, since workflows refer to them.
    pub const ALL: [Self; 3] = [Self::Messages, Self::Commands, Self::Workflows];

    pub fn file_name(self) -> &'static str {
        match self {
            Self::Messages => "messages.json",
            Self::Commands => "commands.json",
            Self::Workflows => "workflow.json",
        }
    }

    /// Returns what one of the store's items is called at the start of a sentence.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Messages => "Message",
            Self::Commands => "Command",
            Self::Workflows => "Workflow",
        }
    }
}

/// Why a message, command or workflow cannot be had.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{} {number} does not exist. {}", .store.noun(), how_to_create(.store, .number, .file))]
    Missing { store: Store, number: Number, file: PathBuf },
    #[error("{} {number} is empty. {}", .store.noun(), how_to_create(.store, .number, .file))]
    Empty { store: Store, number: Number, file: PathBuf },
    #[error("No workflow has the number or name \"{}\"", text::preview(.0, 60))]
    UnknownWorkflow(String),
    #[error("No workflow is called \"{}\". The nearest name is \"{meant}\"", text::preview(.typed, 60))]
    MisspeltWorkflow { typed: String, meant: String },
}

fn how_to_create(store: &Store, number: &Number, file: &Path) -> String {
    let command = match store {
        Store::Messages => format!("/change-msg {number} \"content\""),
        Store::Commands => format!("/change-cmd {number} \"content\""),
        Store::Workflows => "/workflow-edit (press w)".to_owned(),
    };
    format!("Create it with {command}, or in {}.", file.display())
}

/// Each file's content, or why it is unusable. One broken file does not stop what needs only another.
#[derive(Debug, Clone, PartialEq)]
pub struct Stores {
    pub folder: PathBuf,
    pub messages: Result<Entries, FileError>,
    pub commands: Result<Entries, FileError>,
    /// These are the valid workflows. A flaw in one does not stop the others.
    pub workflows: Result<Workflows, FileError>,
    pub invalid_workflows: InvalidWorkflows,
    pub files: WorkflowFiles,
}

#[derive(Debug, Clone, PartialEq)]
pub struct InvalidWorkflow {
    name: Option<String>,
    pub error: FileError,
}

impl Stores {
    pub fn parse(folder: &Path, text_of: impl Fn(Store) -> Result<String, FileError>) -> Self {
        let path = |store: Store| folder.join(store.file_name());
        let entries = |store| parse_entries(&path(store), &text_of(store)?);
        let file = text_of(Store::Workflows).and_then(|text| WorkflowFile::parse(&path(Store::Workflows), &text));
        let (workflows, invalid_workflows) = match file {
            Ok(file) => (Ok(file.valid), file.invalid),
            Err(error) => (Err(error), InvalidWorkflows::new()),
        };
        Self {
            folder: folder.to_owned(),
            messages: entries(Store::Messages),
            commands: entries(Store::Commands),
            workflows,
            invalid_workflows,
            files: WorkflowFiles::default(),
        }
    }

    /// A file with a name that is not allowed, such as `1.json` or `list.json`, takes nothing's place.
    pub fn file_called(&self, name: &str) -> Option<&FileEntry> {
        self.files.get(name).filter(|_| super::named::check_name(name).is_ok())
    }

    pub fn file(&self, name: &str) -> Result<&Arc<NamedWorkflow>, StoreError> {
        let entry = self.file_called(name).ok_or_else(|| self.unknown_workflow(name))?;
        entry.workflow.as_ref().map_err(|error| error.clone().into())
    }

    /// Lists the files that the workflow of this name is made of. A numbered workflow has none of its own.
    pub fn files_of(&self, name: &str) -> Vec<std::path::PathBuf> {
        self.file_called(name).map(|entry| entry.sources.clone()).unwrap_or_default()
    }

    /// Finds a workflow of either kind. A file comes before a numbered workflow of the same name.
    pub fn identify(&self, which: &str) -> Result<WorkflowId, StoreError> {
        match self.file_called(which) {
            Some(entry) => Ok(WorkflowId::File(entry.name.clone())),
            None => Ok(WorkflowId::Numbered(self.find_workflow(which)?.0)),
        }
    }

    fn unknown_workflow(&self, which: &str) -> StoreError {
        match text::nearest(which, self.files.valid().map(|workflow| workflow.name.as_str())) {
            Some(meant) => StoreError::MisspeltWorkflow { typed: which.to_owned(), meant: meant.to_owned() },
            None => StoreError::UnknownWorkflow(which.to_owned()),
        }
    }

    pub fn path(&self, store: Store) -> PathBuf {
        self.folder.join(store.file_name())
    }

    /// Returns the commands for [`Store::Commands`], and otherwise the messages.
    pub fn entries(&self, store: Store) -> Result<&Entries, StoreError> {
        let entries = if store == Store::Commands { &self.commands } else { &self.messages };
        entries.as_ref().map_err(|error| StoreError::File(error.clone()))
    }

    pub fn entry(&self, store: Store, number: Number) -> Result<&Arc<str>, StoreError> {
        match self.entries(store)?.get(&number) {
            Some(text) if text.trim().is_empty() => Err(StoreError::Empty { store, number, file: self.path(store) }),
            Some(text) => Ok(text),
            None => Err(StoreError::Missing { store, number, file: self.path(store) }),
        }
    }

    pub fn all_workflows(&self) -> Result<&Workflows, StoreError> {
        self.workflows.as_ref().map_err(|error| StoreError::File(error.clone()))
    }

    pub fn workflow(&self, number: Number) -> Result<&Workflow, StoreError> {
        if let Some(invalid) = self.invalid_workflows.get(&number) {
            return Err(invalid.error.clone().into());
        }
        let store = Store::Workflows;
        self.all_workflows()?.get(&number).ok_or_else(|| StoreError::Missing { store, number, file: self.path(store) })
    }

    /// Turns a workflow's number or name into its number. A number is returned whether or not it is in use.
    pub fn find_workflow(&self, which: &str) -> Result<Number, StoreError> {
        if let Ok(number) = which.parse() {
            return Ok(number);
        }
        let wanted = which.to_lowercase();
        for (number, workflow) in self.all_workflows()? {
            if workflow.name.as_ref().is_some_and(|name| name.to_lowercase() == wanted) {
                return Ok(*number);
            }
        }
        for (number, invalid) in &self.invalid_workflows {
            if invalid.name.as_ref().is_some_and(|name| name.to_lowercase() == wanted) {
                return Ok(*number);
            }
        }
        Err(self.unknown_workflow(which))
    }

    /// Returns a warning for each invalid workflow.
    pub fn warnings(&self) -> Vec<String> {
        let invalid = self.invalid_workflows.iter();
        let numbered = invalid.map(|(number, invalid)| format!("Workflow {number} is invalid: {}", invalid.error));
        numbered.chain(self.files.errors().map(|error| format!("A workflow file is invalid: {error}"))).collect()
    }
}

/// Reads the values under keys of digits. Other keys, such as `$schema`, are the user's own.
fn read_numbered<T>(
    document: &Document,
    read: impl Fn(&str, &Value) -> Result<T, FileError>,
) -> Result<BTreeMap<Number, T>, FileError> {
    let mut items = BTreeMap::new();
    for (key, value) in &document.fields {
        let Ok(number) = key.trim().parse::<Number>() else { continue };
        if items.insert(number, read(key, value)?).is_some() {
            return Err(document.error(&[key], format_args!("the number {number} appears twice")));
        }
    }
    Ok(items)
}

pub(super) fn parse_entries(path: &Path, text: &str) -> Result<Entries, FileError> {
    let document = Document::parse(path, text)?;
    read_numbered(&document, |key, value| match value {
        Value::String(text) => Ok(text.as_str().into()),
        _ => Err(document.error(&[key], format_args!("entry {key} must be text in double quotes"))),
    })
}

/// Whether the file is in the older form, with the fields of workflow 1 at the top level.
pub(super) fn is_single_workflow(document: &Document) -> bool {
    let has_number = document.fields.keys().any(|key| key.trim().parse::<Number>().is_ok());
    let is_workflow_key = |key: &String| text::nearest(key, Workflow::KEYS.iter().copied()).is_some();
    !has_number && document.fields.keys().any(is_workflow_key)
}

/// Reads the workflows, and refuses the file if any of them is invalid.
pub(super) fn parse_workflows(path: &Path, text: &str) -> Result<Workflows, FileError> {
    let mut file = WorkflowFile::parse(path, text)?;
    match file.invalid.pop_first() {
        Some((_, invalid)) => Err(invalid.error),
        None => Ok(file.valid),
    }
}

#[derive(Default)]
pub(super) struct WorkflowFile {
    pub valid: Workflows,
    pub invalid: InvalidWorkflows,
}

impl WorkflowFile {
    /// It fails only for a flaw that belongs to no numbered workflow.
    pub fn parse(path: &Path, text: &str) -> Result<Self, FileError> {
        let document = Document::parse(path, text)?;
        let mut file = Self::default();
        if is_single_workflow(&document) {
            file.valid.insert(Number(1), read_workflow(&document, &[], &Value::Object(document.fields.clone()))?);
            return Ok(file);
        }
        for key in Section::ALL.map(Section::key) {
            if document.fields.contains_key(key) {
                return Err(
                    document.error(&[key], format_args!("{key:?} belongs inside one of the numbered workflows"))
                );
            }
        }
        let readings = read_numbered(&document, |key, value| {
            let name = value["name"].as_str().map(str::to_owned);
            Ok(read_workflow(&document, &[key], value).map_err(|error| InvalidWorkflow { name, error }))
        })?;
        for (number, reading) in readings {
            match reading {
                Ok(workflow) => {
                    file.valid.insert(number, workflow);
                }
                Err(invalid) => {
                    file.invalid.insert(number, invalid);
                }
            }
        }
        file.set_namesakes_aside(&document);
        Ok(file)
    }

    /// Two workflows with one name are both invalid, since nobody can tell which of them the name means.
    fn set_namesakes_aside(&mut self, document: &Document) {
        let mut numbers_by_name = BTreeMap::new();
        for (&number, workflow) in &self.valid {
            let Some(name) = &workflow.name else { continue };
            if let Some(first) = numbers_by_name.insert(name.to_lowercase(), number) {
                let cause = format!("workflow {first} is called {name:?} too");
                let error = document.error(&[&number.to_string(), "name"], cause);
                let invalid = InvalidWorkflow { name: Some(name.clone()), error };
                self.invalid.insert(first, invalid.clone());
                self.invalid.insert(number, invalid);
            }
        }
        self.valid.retain(|number, _| !self.invalid.contains_key(number));
    }
}

/// Reads and checks one workflow. `keys` lead to it in the document, so that an error can name its line.
pub(super) fn read_workflow(document: &Document, keys: &[&str], value: &Value) -> Result<Workflow, FileError> {
    let workflow: Workflow = document.decode(keys, value)?;
    if let Err(flaw) = workflow.check() {
        let mut keys = keys.to_vec();
        keys.extend(flaw.keys.iter().map(String::as_str));
        return Err(document.error(&keys, flaw.cause));
    }
    Ok(workflow)
}
