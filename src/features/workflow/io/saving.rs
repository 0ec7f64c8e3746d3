//! Writes edits into the stores. Only the edited items change, so two pi-suites can save different ones.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use crate::config::file::{self, FileError};
use crate::config::json::Document;
use crate::config::patch;
use crate::features::workflow::draft::Edits;
use crate::features::workflow::save::{Change, check_entry, users_of};
use crate::features::workflow::stores::{self, WorkflowFile, parse_entries, parse_workflows};
use crate::features::workflow::{Number, Store, Workflow, Workflows};

/// Nothing is written if the file cannot be parsed, has changed in an edited item, or would break a reference.
pub fn save(folder: &Path, change: &Change) -> Result<(), FileError> {
    match change {
        Change::Entries(store, edits) => save_entries(folder, *store, edits),
        Change::Workflows(edits) => save_workflows(folder, edits),
    }
}

fn save_entries(folder: &Path, store: Store, edits: &Edits<Arc<str>>) -> Result<(), FileError> {
    let path = folder.join(store.file_name());
    file::update(&path, |text| {
        for (&number, edit) in edits {
            let Some(entry) = &edit.to else {
                check_unused(folder, store, number)?;
                continue;
            };
            if let Err(cause) = check_entry(store, entry) {
                return Err(FileError::new(&path, format_args!("{} {number} {cause}", store.noun())));
            }
        }
        apply(&path, store, &text.unwrap_or_default(), edits, parse_entries).map(Some)
    })
}

fn save_workflows(folder: &Path, edits: &Edits<Workflow>) -> Result<(), FileError> {
    let path = folder.join(Store::Workflows.file_name());
    file::update(&path, |text| {
        check_references(folder, Store::Messages, edits)?;
        check_references(folder, Store::Commands, edits)?;
        let text = numbered_form(&path, text.unwrap_or_default())?;
        apply(&path, Store::Workflows, &text, edits, |path, text| parse_for_edits(path, text, edits)).map(Some)
    })
}

/// An invalid workflow stays in the file as it is. An edit may neither replace one nor make one.
fn parse_for_edits(path: &Path, text: &str, edits: &Edits<Workflow>) -> Result<Workflows, FileError> {
    let mut file = WorkflowFile::parse(path, text)?;
    match edits.keys().find_map(|number| file.invalid.remove(number)) {
        Some(invalid) => Err(invalid.error),
        None => Ok(file.valid),
    }
}

/// Refuses to delete an entry that a saved workflow uses.
fn check_unused(folder: &Path, store: Store, number: Number) -> Result<(), FileError> {
    let workflows_path = folder.join(Store::Workflows.file_name());
    let workflows = parse_workflows(&workflows_path, &file::read(&workflows_path)?.unwrap_or_default())?;
    let Some(user) = users_of(store, number, &workflows).next() else { return Ok(()) };
    let noun = store.noun();
    let cause =
        format!("{noun} {number} is still used by workflow {user}. Remove it there and save the Workflow tab first");
    Err(FileError::new(&folder.join(store.file_name()), cause))
}

/// Refuses an edited workflow that needs an entry which is not saved in `store`.
fn check_references(folder: &Path, store: Store, edits: &Edits<Workflow>) -> Result<(), FileError> {
    let mut references = Vec::new();
    for (number, edit) in edits {
        if let Some(workflow) = &edit.to {
            references.extend(workflow.references().map(|reference| (number, reference)));
        }
    }
    // A workflow can be deleted even while the files of entries are broken.
    if references.is_empty() {
        return Ok(());
    }
    let entries_path = folder.join(store.file_name());
    let entries = parse_entries(&entries_path, &file::read(&entries_path)?.unwrap_or_default())?;
    for (workflow, (needed_store, entry)) in references {
        if needed_store == store && !entries.contains_key(&entry) {
            let noun = store.noun();
            let cause = format!("workflow {workflow} needs {noun} {entry}. Add and save it in the {noun}s tab first");
            return Err(FileError::new(&folder.join(Store::Workflows.file_name()), cause));
        }
    }
    Ok(())
}

/// A file in the older form becomes workflow 1 of a numbered one, comments and all.
fn numbered_form(path: &Path, text: String) -> Result<String, FileError> {
    if !stores::is_single_workflow(&Document::parse(path, &text)?) {
        return Ok(text);
    }
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let single = text.trim_start_matches('\u{feff}').trim().replace('\n', "\n  ");
    Ok(format!("{{{newline}  \"1\": {single}{newline}}}{newline}"))
}

/// Returns `text` with the edits made in it. Comments, layout and all other items stay as they are.
pub(super) fn apply<T: Clone + PartialEq + Serialize>(
    path: &Path,
    store: Store,
    text: &str,
    edits: &Edits<T>,
    parse: impl Fn(&Path, &str) -> Result<BTreeMap<Number, T>, FileError>,
) -> Result<String, FileError> {
    let present = parse(path, text)?;
    let mut wanted = present.clone();
    for (number, edit) in edits {
        let in_file = present.get(number);
        if in_file != edit.from.as_ref() && in_file != edit.to.as_ref() {
            return Err(FileError::new(
                path,
                format_args!("{} {number} has just been changed by someone else", store.noun()),
            ));
        }
        match &edit.to {
            Some(item) => wanted.insert(*number, item.clone()),
            None => wanted.remove(number),
        };
    }
    // The user may have written 1 as "01".
    let mut keys: BTreeMap<Number, String> = BTreeMap::new();
    for (key, _) in Document::parse(path, text)?.fields {
        if let Ok(number) = key.trim().parse() {
            keys.insert(number, key);
        }
    }
    let as_json = |item: Option<&T>| item.and_then(|item| serde_json::to_value(item).ok());
    let written = patch::rewrite(path, text, |object| {
        for number in edits.keys() {
            let key = keys.get(number).cloned().unwrap_or_else(|| number.to_string());
            patch::change(object, &key, as_json(present.get(number)).as_ref(), as_json(wanted.get(number)).as_ref());
        }
    })?;
    match parse(path, &written) {
        Ok(read) if read == wanted => Ok(written),
        Ok(_) => Err(FileError::new(path, "the edit would not read back as it was made")),
        // The line is left out, because it counts in a text that was never written.
        Err(error) => Err(FileError { line: None, ..error }),
    }
}
