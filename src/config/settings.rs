//! pi-suite's own settings.

use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::file::{self, FileError};
use super::json::Document;
use super::sandbox::Allowances;

pub const FILE: &str = "settings.json";

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Settings {
    pub reviewer: Reviewer,
    pub checkpoints: CheckpointLimits,
    /// This is run when a run ends, pauses or needs an answer.
    pub notify: Option<CommandLine>,
    pub sandbox: Allowances,
}

/// A program and its arguments, which no shell reads.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub struct CommandLine {
    pub program: String,
    pub args: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error(r#"it must be a list of strings, the program first, such as ["notify-send", "pi-suite"]"#)]
pub struct NotACommandLine;

impl TryFrom<Value> for CommandLine {
    type Error = NotACommandLine;

    fn try_from(value: Value) -> Result<Self, NotACommandLine> {
        let words: Vec<String> = serde_json::from_value(value).map_err(|_| NotACommandLine)?;
        match words.split_first() {
            Some((program, args)) if !program.is_empty() => Ok(Self { program: program.clone(), args: args.to_vec() }),
            _ => Err(NotACommandLine),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct CheckpointLimits {
    pub enabled: bool,
    pub max_days: u32,
    /// This limits the size of one project's checkpoints.
    pub max_megabytes: u32,
    /// A larger file is in no checkpoint.
    pub max_file_megabytes: u32,
}

impl Default for CheckpointLimits {
    fn default() -> Self {
        Self { enabled: true, max_days: 14, max_megabytes: 1024, max_file_megabytes: 20 }
    }
}

/// Who shows a plan file for review.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reviewer {
    #[default]
    BuiltIn,
    Revdiff,
}

impl Settings {
    pub fn load(folder: &Path) -> Result<Self, FileError> {
        read(&folder.join(FILE))
    }
}

/// Reads any file of settings. One that is missing is an empty one.
pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Result<T, FileError> {
    let text = file::read(path)?.unwrap_or_default();
    let document = Document::parse(path, &text)?;
    let fields = document.settings().map(|(key, value)| (key.clone(), value.clone())).collect();
    document.decode(&[], &Value::Object(fields))
}
