//! The three files: `workflow.json`, `messages.json` and `commands.json`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::{Number, Section, Workflow};
use crate::config::file::FileError;
use crate::config::json::Document;
use crate::text;

pub type Entries = BTreeMap<Number, Arc<str>>;
pub type Workflows = BTreeMap<Number, Workflow>;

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

    /// What one of its items is called at the start of a sentence.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Messages => "Message",
            Self::Commands => "Command",
            Self::Workflows => "Workflow",
        }
    }
}

/// Each file's content, or why it is unusable. One broken file does not stop what needs only another.
#[derive(Debug, Clone, PartialEq)]
pub struct Stores {
    pub folder: PathBuf,
    pub messages: Result<Entries, FileError>,
    pub commands: Result<Entries, FileError>,
    pub workflows: Result<Workflows, FileError>,
}

impl Stores {
    pub fn parse(folder: &Path, text_of: impl Fn(Store) -> Result<String, FileError>) -> Self {
        let path = |store: Store| folder.join(store.file_name());
        let entries = |store| parse_entries(&path(store), &text_of(store)?);
        Self {
            folder: folder.to_owned(),
            messages: entries(Store::Messages),
            commands: entries(Store::Commands),
            workflows: text_of(Store::Workflows).and_then(|text| parse_workflows(&path(Store::Workflows), &text)),
        }
    }

    /// The messages or the commands.
    pub fn entries(&self, store: Store) -> Result<&Entries, String> {
        if store == Store::Commands { &self.commands } else { &self.messages }.as_ref().map_err(ToString::to_string)
    }

    pub fn entry(&self, store: Store, number: Number) -> Result<&Arc<str>, String> {
        match self.entries(store)?.get(&number) {
            Some(text) if text.trim().is_empty() => Err(self.complaint(store, number, "is empty")),
            Some(text) => Ok(text),
            None => Err(self.complaint(store, number, "does not exist")),
        }
    }

    pub fn all_workflows(&self) -> Result<&Workflows, String> {
        self.workflows.as_ref().map_err(ToString::to_string)
    }

    pub fn workflow(&self, number: Number) -> Result<&Workflow, String> {
        self.all_workflows()?.get(&number).ok_or_else(|| self.complaint(Store::Workflows, number, "does not exist"))
    }

    /// By its number or its name.
    pub fn find_workflow(&self, which: &str) -> Result<Number, String> {
        let is_named = |workflow: &Workflow| {
            workflow.name.as_ref().is_some_and(|name| name.to_lowercase() == which.to_lowercase())
        };
        which.parse().or_else(|_| {
            let named = self.all_workflows()?.iter().find(|(_, workflow)| is_named(workflow));
            named
                .map(|(number, _)| *number)
                .ok_or_else(|| format!("No workflow has the number or name \"{}\"", text::preview(which, 60)))
        })
    }

    fn complaint(&self, store: Store, number: Number, what: &str) -> String {
        let remedy = match store {
            Store::Messages => format!("/change-msg {number} \"content\""),
            Store::Commands => format!("/change-cmd {number} \"content\""),
            Store::Workflows => "/workflow-edit (press w)".to_owned(),
        };
        let file = self.folder.join(store.file_name());
        format!("{} {number} {what}. Create it with {remedy}, or in {}.", store.noun(), file.display())
    }
}

/// The values under keys of digits. Other keys, such as `$schema`, are the user's own.
fn numbered<T>(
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
    numbered(&document, |key, value| match value {
        Value::String(text) => Ok(text.as_str().into()),
        _ => Err(document.error(&[key], format_args!("entry {key} must be text in double quotes"))),
    })
}

/// Whether the file is in the older form, with the fields of workflow 1 at the top level.
pub(super) fn is_single(document: &Document) -> bool {
    let keys = || document.fields.keys();
    keys().all(|key| key.trim().parse::<Number>().is_err())
        && keys().any(|key| text::nearest(key, Workflow::KEYS.iter().copied()).is_some())
}

pub(super) fn parse_workflows(path: &Path, text: &str) -> Result<Workflows, FileError> {
    let document = Document::parse(path, text)?;
    let read = |at: &[&str], value: &Value| {
        let workflow: Workflow = document.decode(at, value)?;
        workflow.check().map_err(|flaw| {
            let keys: Vec<&str> = at.iter().copied().chain(flaw.keys.iter().map(String::as_str)).collect();
            document.error(&keys, flaw.cause)
        })?;
        Ok(workflow)
    };
    if is_single(&document) {
        return Ok([(Number(1), read(&[], &Value::Object(document.fields.clone()))?)].into());
    }
    if let Some(key) = Section::ALL.map(Section::key).iter().find(|key| document.fields.contains_key(**key)) {
        return Err(document.error(&[key], format_args!("{key:?} belongs inside one of the numbered workflows")));
    }
    let workflows = numbered(&document, |key, value| read(&[key], value))?;
    let mut names = BTreeMap::new();
    for (number, name) in workflows.iter().filter_map(|(number, workflow)| Some((number, workflow.name.as_ref()?))) {
        if let Some(first) = names.insert(name.to_lowercase(), number) {
            return Err(
                document.error(&[&number.to_string(), "name"], format_args!("workflow {first} is called {name:?} too"))
            );
        }
    }
    Ok(workflows)
}
