//! A workflow file in the shape of the three numbered stores, so that the editor works on both alike.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use jsonc_parser::cst::CstInputValue;
use serde_json::{Map, Value, json};

use super::parse::{self, check_text};
use super::{FileEntry, NamedWorkflow};
use crate::config::file::FileError;
use crate::config::json::Document;
use crate::config::patch;
use crate::features::workflow::{Number, Section, Store, StoreJob, Workflow};

/// A file's steps with its messages and commands, which have the numbers of an [`EditableFile`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FileParts {
    /// The description is among its unknown keys.
    pub workflow: Workflow,
    pub messages: BTreeMap<Number, Arc<str>>,
    pub commands: BTreeMap<Number, Arc<str>>,
}

#[derive(Debug, thiserror::Error)]
#[error("Use up to 60 letters, digits, - and _.")]
pub struct BadEntryName;

pub struct EditableFile {
    pub name: String,
    /// A name's number is its place here, from 1. Names are only added, so a number keeps its meaning when the file
    /// changes on disk.
    names: Vec<(Store, String)>,
    /// Each text that a message has had in a file of its own, with that file's path. Undo can bring any of them back.
    message_files: BTreeMap<(Number, Arc<str>), String>,
    /// The texts that the file has had, with what each holds, since somebody else last wrote it.
    versions: Vec<(FileParts, String)>,
}

impl EditableFile {
    pub fn new(name: String) -> Self {
        Self { name, names: Vec::new(), message_files: BTreeMap::new(), versions: Vec::new() }
    }

    pub fn name_of(&self, number: Number) -> Option<&str> {
        self.names.get((number.0 as usize).checked_sub(1)?).map(|(_, name)| name.as_str())
    }

    /// The file of its own from which the message has this text, if it has one.
    pub fn message_file(&self, number: Number, text: &Arc<str>) -> Option<&str> {
        self.message_files.get(&(number, Arc::clone(text))).map(String::as_str)
    }

    /// A name that is new gets the next number.
    pub fn number_for(&mut self, store: Store, name: &str) -> Result<Number, BadEntryName> {
        if parse::is_entry_name(name) { Ok(self.number_for_valid(store, name)) } else { Err(BadEntryName) }
    }

    fn number_for_valid(&mut self, store: Store, name: &str) -> Number {
        let entry = (store, name.to_owned());
        let index = self.names.iter().position(|known| *known == entry).unwrap_or_else(|| {
            self.names.push(entry);
            self.names.len() - 1
        });
        Number(index as u32 + 1)
    }

    pub fn read(&mut self, entry: &FileEntry) -> Result<FileParts, FileError> {
        let named: Arc<NamedWorkflow> = entry.workflow.clone()?;
        let fields = Value::Object(Document::parse(&entry.path, entry.text.as_deref().unwrap_or_default())?.fields);
        let mut parts = FileParts { workflow: named.workflow.clone(), ..FileParts::default() };
        for message in &named.messages {
            let number = self.number_for_valid(Store::Messages, &message.name);
            let value = &fields["messages"][&message.name];
            let text: Arc<str> = value.as_str().map_or_else(|| message.template.to_string().into(), Arc::from);
            match value["file"].as_str() {
                Some(path) => self.message_files.insert((number, Arc::clone(&text)), path.to_owned()),
                None => self.message_files.remove(&(number, Arc::clone(&text))),
            };
            parts.messages.insert(number, text);
        }
        for command in &named.commands {
            parts.commands.insert(self.number_for_valid(Store::Commands, &command.name), command.line.clone());
        }
        let mut renumber = |store: Store, index: &mut Number| {
            let at = index.0 as usize;
            let name = if store == Store::Commands { &named.commands[at].name } else { &named.messages[at].name };
            *index = self.number_for_valid(store, name);
        };
        for section in Section::ALL {
            for step in parts.workflow.section_mut(section) {
                renumber(step.kind.store(), &mut step.number);
            }
        }
        if let Some(until) = &mut parts.workflow.until {
            renumber(Store::Commands, &mut until.cmd);
        }
        if !named.description.is_empty() {
            parts.workflow.unknown.insert("description".to_owned(), named.description.clone().into());
        }
        Ok(parts)
    }

    /// Returns the job that makes the file hold `edited`. All else in it stays as it is written, comments too.
    pub fn write(&mut self, entry: &FileEntry, edited: &FileParts) -> Result<StoreJob, FileError> {
        let (on_disk, old_text) = (self.read(entry)?, entry.text.as_deref().unwrap_or_default());
        if self.versions.iter().all(|(_, text)| text != old_text) {
            self.versions = vec![(on_disk.clone(), old_text.to_owned())];
        }
        // An undo past a save also brings back the comments of what that save has deleted.
        let text = match self.versions.iter().find(|(parts, _)| parts == edited) {
            Some((_, text)) => text.clone(),
            None => self.patch(&entry.path, old_text, &on_disk, edited)?,
        };
        self.versions.push((edited.clone(), text.clone()));
        Ok(StoreJob::WriteFile { path: entry.path.clone(), from: entry.text.clone(), text })
    }

    fn patch(&self, path: &Path, text: &str, old: &FileParts, new: &FileParts) -> Result<String, FileError> {
        let (old, new) = (self.fields(old), self.fields(new));
        let text = patch::rewrite(path, text, |file| {
            for key in Section::ALL.map(Section::key) {
                // Steps that are added to a list are indented as the file is.
                if old[key] != new[key] && file.get(key).is_none() {
                    file.append(key, CstInputValue::Array(Vec::new()));
                }
            }
            patch::change_fields(file, &old, &new);
        })?;
        check_text(path, &text).map_err(|error| FileError { line: None, ..error })?;
        Ok(text)
    }

    /// The parts as the file spells them, with names for numbers.
    pub fn fields(&self, parts: &FileParts) -> Map<String, Value> {
        let name = |number: Number| self.name_of(number).map_or_else(|| number.to_string(), str::to_owned);
        let name_reference = |owner: &mut Value| {
            for kind in ["msg", "cmd", "tree"] {
                if let Some(number) = owner[kind].as_str().and_then(|digits| digits.parse().ok()) {
                    owner[kind] = name(number).into();
                }
            }
        };
        let as_written = |(&number, text): (&Number, &Arc<str>)| match self.message_file(number, text) {
            Some(path) => (name(number), json!({ "file": path })),
            None => (name(number), json!(text)),
        };
        let mut fields = Map::new();
        for (key, entries) in [("messages", &parts.messages), ("commands", &parts.commands)] {
            fields.insert(key.to_owned(), entries.iter().map(as_written).collect());
        }
        if let Value::Object(workflow) = json!(parts.workflow) {
            fields.extend(workflow);
        }
        for section in Section::ALL {
            fields[section.key()].as_array_mut().into_iter().flatten().for_each(name_reference);
        }
        fields.get_mut("until").into_iter().for_each(name_reference);
        fields
    }
}
