//! Workflow files: each is a whole workflow, with its own named messages and commands, and with parameters.
//!
//! Reading a file gives its messages and commands numbers, so its steps are an ordinary [`Workflow`].

pub mod arguments;
pub mod editable;
pub mod export;
mod files;
mod inline_script;
pub(super) mod parse;
mod resolve;
mod template;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

pub use self::files::{FileEntry, WorkflowFiles};
pub use self::parse::{NameError, check_name, check_text};
pub use self::resolve::{FileRun, ValueError};
use self::template::Template;
use super::Workflow;
use crate::config::trust::Subject;
use crate::text;

/// The most rounds of a loop that something else than their number can end.
pub const MAX_GUARDED_ROUNDS: u8 = 100;

/// The text for each parameter, by its name.
pub type Values = BTreeMap<String, String>;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a parameter, such as { \"default\": \"brief\" }")]
pub struct Param {
    /// Shown in the form, and beside a completion.
    pub description: String,
    /// The value when none is given. A parameter without one is asked for.
    pub default: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
struct Message {
    name: String,
    template: Template,
}

#[derive(Debug, Clone, PartialEq)]
struct Command {
    name: String,
    line: Arc<str>,
    /// The line is split before any value is put in, so no value can add or end a word.
    words: Vec<Template>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct NamedWorkflow {
    pub name: String,
    pub path: PathBuf,
    pub description: String,
    /// These are in the file's order.
    pub params: Vec<(String, Param)>,
    /// A step's number is an index into `messages` or `commands`.
    workflow: Workflow,
    messages: Vec<Message>,
    commands: Vec<Command>,
    /// The file together with its message files, which is what the user agrees to.
    pub subject: Subject,
    /// The user has agreed to it, or it lies in their own folder.
    pub is_trusted: bool,
}

impl NamedWorkflow {
    pub fn title(&self) -> String {
        format!("Workflow {}", self.name)
    }

    /// Returns the parameters as they are typed, such as `issue=… [tone=…]`.
    pub fn usage(&self) -> String {
        let mut words = Vec::new();
        for (key, param) in &self.params {
            words.push(if param.default.is_some() { format!("[{key}=…]") } else { format!("{key}=…") });
        }
        words.join(" ")
    }

    /// Returns one line on what it does.
    pub fn about(&self) -> String {
        if self.description.is_empty() { self.workflow.outline() } else { text::preview(&self.description, 100) }
    }

    /// A review has a loop, and nobody is there to give it values.
    pub fn can_review(&self) -> bool {
        !self.workflow.repeated.is_empty() && self.missing(&Values::new()).is_empty()
    }

    /// Lists the parameters that have neither a value nor a default.
    pub fn missing(&self, values: &Values) -> Vec<&str> {
        let missing = self.params.iter().filter(|(key, param)| param.default.is_none() && !values.contains_key(key));
        missing.map(|(key, _)| key.as_str()).collect()
    }

    /// Returns all that the user agrees to by running it. No command or message is shortened.
    pub fn consent_text(&self) -> String {
        let mut lines = vec![format!("{} sends the agent messages, and runs commands as you.", self.path.display())];
        if !self.commands.is_empty() {
            lines.push("\nCommands".to_owned());
        }
        for command in &self.commands {
            lines.push(format!("  {}: $ {}", command.name, command.line));
        }
        for (key, param) in &self.params {
            if let Some(default) = &param.default {
                lines.push(format!("  {{{{{key}}}}} is {default:?} unless you give a value"));
            }
        }
        lines.push("\nSteps".to_owned());
        match self.preview(&FileRun::default()) {
            Ok(program) => lines.extend(program.step_lines(0).iter().map(|line| format!("  {line}"))),
            Err(why) => lines.push(why.to_string()),
        }
        for message in &self.messages {
            lines.push(format!("\nMessage {}", message.name));
            lines.extend(message.template.to_string().split('\n').map(|line| format!("  {line}")));
        }
        text::spelt_out(&lines.join("\n"))
    }
}

/// Ends a sentence about an unknown name with the nearest known one, or else with all of them.
fn suggestion<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match text::nearest(unknown, known.iter().copied()) {
        Some(meant) => format!("Did you mean {meant:?}?"),
        None if known.is_empty() => "The file has none.".to_owned(),
        None => format!("The file has: {}.", text::preview(&known.join(", "), 200)),
    }
}
