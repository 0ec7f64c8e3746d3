//! Reads the text of a workflow file. Each flaw is reported with its line.

use std::path::Path;

use serde_json::{Map, Value};

use super::inline_script::{self, CodeError};
use super::template::{self, Template};
use super::{Command, Message, NamedWorkflow, Param, suggestion};
use crate::config::file::FileError;
use crate::config::json::Document;
use crate::config::trust::Subject;
use crate::features::workflow::command_line::{self, SplitError};
use crate::features::workflow::{DefinitionError, Number, Section, Workflow, rules, stores};
use crate::text::{self, Digest};

/// The most that a workflow file or one of its message files may hold.
pub const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_PARAMS: usize = 20;
const MAX_ENTRIES: usize = 1000;
/// A file has these keys besides those of a numbered workflow.
pub const OWN_KEYS: [&str; 4] = ["description", "params", "messages", "commands"];

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum NameError {
    #[error("a workflow file's name is made of letters, digits, - and _")]
    Characters,
    #[error(transparent)]
    Rule(#[from] DefinitionError),
}

#[derive(Debug, thiserror::Error)]
enum Flaw {
    #[error("{0:?} must be an object, {{ … }}, with at most {1} entries")]
    NotAnObject(&'static str, usize),
    #[error("the workflow is named after its file, so leave \"name\" out")]
    HasName,
    #[error("{:?} cannot be a name. Use up to 60 letters, digits, - and _, and begin a parameter with a letter", text::preview(.0, 70))]
    BadName(String),
    #[error("a message is text in double quotes, or {{ \"file\": \"review.md\" }}")]
    NotAMessage,
    #[error("{0} must be text in double quotes")]
    NotText(&'static str),
    #[error("the message is empty")]
    EmptyMessage,
    #[error("there is no parameter for {{{{{key}}}}}. {hint} For the braces themselves, write {{{{{{{{{key}}}}}")]
    UnknownPlaceholder { key: String, hint: String },
    #[error("write {{{{{0}}}}} without spaces")]
    SpacedPlaceholder(String),
    #[error("there is no {noun} {:?}. {hint}", .name.chars().take(70).collect::<String>())]
    UnknownEntry { noun: &'static str, name: String, hint: String },
    #[error("the command cannot run: {0}")]
    Split(#[from] SplitError),
    #[error(transparent)]
    Code(#[from] CodeError),
}

/// Gives the text of the message file at a path, as the workflow spells it.
pub type ReadMessage<'a> = &'a mut dyn FnMut(&str) -> Result<String, FileError>;

pub fn check_name(name: &str) -> Result<(), NameError> {
    if !name.chars().all(template::is_name_character) {
        return Err(NameError::Characters);
    }
    Ok(rules::check_name(name)?)
}

/// Checks a text that is about to be saved. Its message files are not looked at.
pub fn check_text(path: &Path, text: &str) -> Result<(), FileError> {
    parse(path, text, &mut |file| Ok(template::escape(file))).map(drop)
}

pub fn parse(path: &Path, text: &str, read_message: ReadMessage) -> Result<NamedWorkflow, FileError> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    check_name(&name).map_err(|why| FileError::new(path, why))?;
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(too_large(path));
    }
    let document = Document::parse(path, text)?;
    if document.fields.contains_key("name") {
        return Err(document.error(&["name"], Flaw::HasName));
    }
    let description = match document.fields.get("description") {
        Some(Value::String(description)) => description.clone(),
        Some(Value::Null) | None => String::new(),
        Some(_) => return Err(document.error(&["description"], Flaw::NotText("the description"))),
    };
    let params = read_params(&document)?;

    let mut contents = vec![text.to_owned()];
    let mut messages = Vec::new();
    for (name, value) in entries(&document, "messages", MAX_ENTRIES)? {
        let at = ["messages", name];
        let text = match (value, value["file"].as_str()) {
            (Value::String(text), _) => text.clone(),
            (Value::Object(fields), Some(file)) if fields.len() == 1 => {
                let content = read_message(file).map_err(|why| document.error(&at, why))?;
                let text = content.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim_end().to_owned();
                contents.push(content);
                text
            }
            _ => return Err(document.error(&at, Flaw::NotAMessage)),
        };
        let template = read_message_text(&text, &params).map_err(|flaw| document.error(&at, flaw))?;
        messages.push(Message { name: name.to_owned(), template });
    }
    let mut commands = Vec::new();
    for (name, value) in entries(&document, "commands", MAX_ENTRIES)? {
        let at = ["commands", name];
        let line = value.as_str().ok_or_else(|| document.error(&at, Flaw::NotText("a command")))?;
        let words = read_command(line, &params).map_err(|flaw| document.error(&at, flaw))?;
        commands.push(Command { name: name.to_owned(), line: line.into(), words });
    }

    let workflow = read_steps(&document, &messages, &commands)?;
    let subject = Subject::new(path, Digest::of(Value::from(contents).to_string()));
    let path = path.to_owned();
    Ok(NamedWorkflow { name, path, description, params, workflow, messages, commands, subject, is_trusted: false })
}

pub fn too_large(path: &Path) -> FileError {
    FileError::new(path, format_args!("is larger than {} MB", MAX_FILE_BYTES >> 20))
}

pub fn is_entry_name(name: &str) -> bool {
    (1..=60).contains(&name.len()) && name.chars().all(template::is_name_character)
}

/// Lists the named entries under `key`, without those that stand in for comments.
fn entries<'a>(document: &'a Document, key: &'static str, most: usize) -> Result<Vec<(&'a str, &'a Value)>, FileError> {
    let fields = match document.fields.get(key) {
        None => return Ok(Vec::new()),
        Some(Value::Object(fields)) if fields.len() <= most => fields,
        Some(_) => return Err(document.error(&[key], Flaw::NotAnObject(key, most))),
    };
    let mut entries = Vec::new();
    for (name, value) in fields.iter().filter(|(name, _)| !name.starts_with("//")) {
        if !is_entry_name(name) {
            return Err(document.error(&[key, name], Flaw::BadName(name.clone())));
        }
        entries.push((name.as_str(), value));
    }
    Ok(entries)
}

fn read_params(document: &Document) -> Result<Vec<(String, Param)>, FileError> {
    let mut params = Vec::new();
    for (key, value) in entries(document, "params", MAX_PARAMS)? {
        if !template::is_key(key) {
            return Err(document.error(&["params", key], Flaw::BadName(key.to_owned())));
        }
        params.push((key.to_owned(), document.decode(&["params", key], value)?));
    }
    Ok(params)
}

fn check_placeholders(text: &str, params: &[(String, Param)]) -> Result<(), Flaw> {
    let known = || params.iter().map(|(key, _)| key.as_str());
    if let Some(key) = Template::parse(text).keys().find(|key| !known().any(|known| known == *key)) {
        return Err(Flaw::UnknownPlaceholder { key: key.to_owned(), hint: suggestion(key, known()) });
    }
    // Other template languages allow `{{ key }}`. Here it would silently stay text.
    for after_braces in text.replace("{{{{", "").split("{{").skip(1) {
        if let Some((inside, _)) = after_braces.split_once("}}")
            && let Some(key) = known().find(|key| *key == inside.trim() && *key != inside)
        {
            return Err(Flaw::SpacedPlaceholder(key.to_owned()));
        }
    }
    Ok(())
}

fn read_message_text(text: &str, params: &[(String, Param)]) -> Result<Template, Flaw> {
    if text.trim().is_empty() {
        return Err(Flaw::EmptyMessage);
    }
    check_placeholders(text, params)?;
    Ok(Template::parse(text))
}

fn read_command(line: &str, params: &[(String, Param)]) -> Result<Vec<Template>, Flaw> {
    check_placeholders(line, params)?;
    let mut words = Vec::new();
    for word in command_line::split(line)? {
        // Taking the quotes out may have joined a placeholder together.
        check_placeholders(&word, params)?;
        words.push(Template::parse(&word));
    }
    inline_script::check(&words)?;
    Ok(words)
}

/// Reads the fields that the file shares with a numbered workflow, with each name replaced by its entry's index.
fn read_steps(document: &Document, messages: &[Message], commands: &[Command]) -> Result<Workflow, FileError> {
    let messages: Vec<&str> = messages.iter().map(|message| message.name.as_str()).collect();
    let commands: Vec<&str> = commands.iter().map(|command| command.name.as_str()).collect();
    let number_names = |step: &mut Value, at: &[&str]| {
        for (kind, noun, names) in
            [("msg", "message", &messages), ("tree", "message", &messages), ("cmd", "command", &commands)]
        {
            let Some(reference) = step.get_mut(kind) else { continue };
            let name = reference.as_str().map_or_else(|| reference.to_string(), str::to_owned);
            let Some(index) = names.iter().position(|known| *known == name) else {
                let hint = suggestion(&name, names.iter().copied());
                return Err(document.error(at, Flaw::UnknownEntry { noun, name, hint }));
            };
            *reference = index.into();
        }
        Ok(())
    };

    let mut fields: Map<String, Value> = document.fields.clone();
    fields.retain(|key, _| !OWN_KEYS.contains(&key.as_str()));
    rules::check_spelling(&fields, &OWN_KEYS).map_err(|flaw| document.error(&flaw.keys, flaw.cause))?;
    for section in Section::ALL.map(Section::key) {
        let steps = fields.get_mut(section).and_then(Value::as_array_mut);
        for (index, step) in steps.into_iter().flatten().enumerate() {
            number_names(step, &[section, &index.to_string()])?;
        }
    }
    if let Some(until) = fields.get_mut("until") {
        number_names(until, &["until"])?;
    }
    // How many rounds are allowed depends on the other fields.
    let rounds = fields.remove("rounds");
    let mut workflow = stores::read_workflow(document, &[], &Value::Object(fields))?;
    if let Some(rounds) = rounds {
        let rounds: Number = document.decode(&["rounds"], &rounds)?;
        workflow.rounds = workflow.check_rounds_in_file(rounds).map_err(|why| document.error(&["rounds"], why))?;
    }
    Ok(workflow)
}
