//! Reads and completes `/workflow NAME key=value`.

use std::sync::Arc;

use super::template::is_key;
use super::{FileRun, NamedWorkflow, Values};
use crate::features::Problem;
use crate::features::workflow::Stores;
use crate::pi::protocol::Completion;
use crate::text;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ArgumentError {
    #[error("\"{}\" is not key=value. A value with spaces stands in quotes, as in key=\"two words\"", text::preview(.0, 40))]
    NotAPair(String),
    #[error("{0} is given twice")]
    Twice(String),
    #[error("The quote after {0}= must be closed at the end of the value")]
    Unclosed(String),
}

/// What is to be done with the workflow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Run,
    /// `--yes` agrees to the file for this run, and to dropping a paused run.
    RunAgreed,
    DryRun,
    /// Ask for the user's agreement, and run nothing.
    Agree,
}

pub struct FileCall {
    pub workflow: Arc<NamedWorkflow>,
    pub run: FileRun,
    pub intent: Intent,
}

/// Adds one `key=value` whose quotes, if any, a shell has taken off.
pub fn add_pair(values: &mut Values, pair: &str) -> Result<(), ArgumentError> {
    let (key, value) =
        pair.split_once('=').filter(|(key, _)| is_key(key)).ok_or_else(|| ArgumentError::NotAPair(pair.to_owned()))?;
    match values.insert(key.to_owned(), value.to_owned()) {
        Some(_) => Err(ArgumentError::Twice(key.to_owned())),
        None => Ok(()),
    }
}

/// Splits at whitespace. A quote counts only right after `key=`, so `who=O'Brien` needs no care.
pub(super) fn split(args: &str) -> Result<Vec<String>, ArgumentError> {
    let mut words = Vec::new();
    let mut rest = args.trim_start();
    while !rest.is_empty() {
        let quoted = rest.split_once('=').filter(|(key, value)| is_key(key) && value.starts_with(['"', '\'']));
        if let Some((key, value)) = quoted {
            let (value, after) = read_quoted(value).ok_or_else(|| ArgumentError::Unclosed(key.to_owned()))?;
            words.push(format!("{key}={value}"));
            rest = after.trim_start();
        } else {
            let (word, after) = text::first_word(rest);
            words.push(word.to_owned());
            rest = after;
        }
    }
    Ok(words)
}

/// Returns what stands in the quotes that `text` begins with, and the text after them.
fn read_quoted(text: &str) -> Option<(String, &str)> {
    let mut chars = text.char_indices().peekable();
    let (_, quote) = chars.next()?;
    let mut value = String::new();
    crate::features::workflow::command_line::read_quoted(quote, &mut chars, &mut value).ok()?;
    match chars.next() {
        None => Some((value, "")),
        Some((at, next)) if next.is_whitespace() => Some((value, &text[at..])),
        Some(_) => None,
    }
}

fn is_switch(word: &str) -> bool {
    matches!(word, "dry" | "--dry-run" | "--yes" | "--agree")
}

impl FileCall {
    /// Returns `None` if the arguments name no workflow file.
    pub fn parse(args: &str, stores: &Stores) -> Result<Option<Self>, Problem> {
        let plain: Vec<&str> = args.split_whitespace().filter(|word| !is_switch(word)).collect();
        let Some(entry) = plain.first().and_then(|name| stores.file_called(name)) else { return Ok(None) };
        // A numbered workflow's name may have several words, of which the first is a file's name too.
        let names_numbered = |words: &[&str]| words.len() > 1 && stores.find_workflow(&words.join(" ")).is_ok();
        if names_numbered(&plain) || names_numbered(&plain[..plain.len() - 1]) {
            return Ok(None);
        }
        let workflow = entry.workflow.clone()?;
        let words = split(args).map_err(Problem::usage)?;
        let mut run = FileRun::default();
        for word in words.iter().filter(|word| !is_switch(word)).skip(1) {
            match word.parse() {
                Ok(rounds) if run.rounds.is_none() => run.rounds = Some(rounds),
                _ => add_pair(&mut run.values, word).map_err(Problem::usage)?,
            }
        }
        let has = |switch: &str| words.iter().any(|word| word == switch);
        let intent = if has("dry") || has("--dry-run") {
            Intent::DryRun
        } else if has("--agree") {
            Intent::Agree
        } else if has("--yes") {
            Intent::RunAgreed
        } else {
            Intent::Run
        };
        Ok(Some(Self { workflow, run, intent }))
    }
}

/// Offers the keys that the arguments typed so far lack. Each completion holds the whole of the arguments.
pub fn key_choices(stores: &Stores, typed: &str) -> Vec<Completion> {
    let Some((before, _)) = typed.rsplit_once(' ') else { return Vec::new() };
    let Ok(Some(call)) = FileCall::parse(before, stores) else { return Vec::new() };
    let mut choices = Vec::new();
    for (key, param) in call.workflow.params.iter().filter(|(key, _)| !call.run.values.contains_key(key)) {
        let about = match &param.default {
            Some(default) => format!("{} (by default {default:?})", param.description),
            None => param.description.clone(),
        };
        choices.push(Completion::new(&format!("{before} {key}="), &about));
    }
    choices
}
