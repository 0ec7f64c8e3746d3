//! Writes edits into the stores. Only the edited items change, so two pi-suites can save different ones.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::draft::Edits;
use super::stores::{self, parse_entries, parse_workflows};
use super::{Number, Store, Workflow, command_line};
use crate::config::file::{self, FileError};
use crate::config::json::Document;
use crate::config::patch;

#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    /// To the messages or the commands.
    Entries(Store, Edits<Arc<str>>),
    Workflows(Edits<Workflow>),
}

/// Nothing is written if the file cannot be parsed, has changed in an edited item, or would break a reference.
pub fn save(folder: &Path, change: &Change) -> Result<(), FileError> {
    let path_of = |store: Store| folder.join(store.file_name());
    let text_of = |store: Store| file::read(&path_of(store)).map(Option::unwrap_or_default);
    match change {
        Change::Entries(store, edits) => {
            let path = path_of(*store);
            file::update(&path, |text| {
                let refuse = |cause: String| FileError::new(&path, cause);
                for (number, edit) in edits {
                    match &edit.to {
                        Some(text) => check_entry(*store, text)
                            .map_err(|why| refuse(format!("{} {number} {why}", store.noun())))?,
                        None => {
                            let workflows = parse_workflows(&path_of(Store::Workflows), &text_of(Store::Workflows)?)?;
                            check_unused(*store, *number, &workflows).map_err(refuse)?;
                        }
                    }
                }
                apply(&path, *store, &text.unwrap_or_default(), edits, parse_entries).map(Some)
            })
        }
        Change::Workflows(edits) => {
            let path = path_of(Store::Workflows);
            file::update(&path, |text| {
                for store in [Store::Messages, Store::Commands] {
                    let edited = edits.iter().filter_map(|(number, edit)| Some((number, edit.to.as_ref()?)));
                    let mut needed =
                        edited.flat_map(|(number, it)| it.references().map(move |to| (number, to))).peekable();
                    let Some(_) = needed.peek() else { continue };
                    let entries = parse_entries(&path_of(store), &text_of(store)?)?;
                    if let Some((workflow, (_, number))) =
                        needed.find(|(_, (of, n))| *of == store && !entries.contains_key(n))
                    {
                        let noun = store.noun();
                        let cause = format!(
                            "workflow {workflow} needs {noun} {number}. Add and save it in the {noun}s tab first"
                        );
                        return Err(FileError::new(&path, cause));
                    }
                }
                let text = numbered_form(&path, text.unwrap_or_default())?;
                apply(&path, Store::Workflows, &text, edits, parse_workflows).map(Some)
            })
        }
    }
}

/// The error continues a sentence that begins with the entry's name.
pub fn check_entry(store: Store, text: &str) -> Result<(), String> {
    match store {
        _ if text.trim().is_empty() => Err("is empty".to_owned()),
        Store::Commands => command_line::split(text).map(drop).map_err(|error| format!("cannot run: {error}")),
        _ => Ok(()),
    }
}

/// The workflows that refer to an entry.
pub fn users_of<'a>(
    store: Store,
    number: Number,
    workflows: impl IntoIterator<Item = (&'a Number, &'a Workflow)>,
) -> impl Iterator<Item = Number> {
    let users =
        workflows.into_iter().filter(move |(_, workflow)| workflow.references().any(|to| to == (store, number)));
    users.map(|(user, _)| *user)
}

fn check_unused(store: Store, number: Number, workflows: &stores::Workflows) -> Result<(), String> {
    match users_of(store, number, workflows).next() {
        Some(user) => Err(format!(
            "{} {number} is still used by workflow {user}. Remove it there and save the Workflow tab first",
            store.noun()
        )),
        None => Ok(()),
    }
}

/// A file in the older form becomes workflow 1 of a numbered one, comments and all.
fn numbered_form(path: &Path, text: String) -> Result<String, FileError> {
    if !stores::is_single(&Document::parse(path, &text)?) {
        return Ok(text);
    }
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let single = text.trim_start_matches('\u{feff}').trim().replace('\n', "\n  ");
    Ok(format!("{{{newline}  \"1\": {single}{newline}}}{newline}"))
}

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
        if ![&edit.from, &edit.to].map(Option::as_ref).contains(&present.get(number)) {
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
    let keys = Document::parse(path, text)?.fields.into_iter().map(|(key, _)| key);
    let keys: BTreeMap<Number, String> = keys.filter_map(|key| Some((key.trim().parse().ok()?, key))).collect();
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
        Err(error) => Err(FileError { line: None, ..error }),
    }
}
