//! The arguments of the three tools.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{ChecklistError, Status};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Create {
    pub title: Option<String>,
    pub mode: Option<Mode>,
    pub tasks: Vec<Patch>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Replace,
    Append,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Read {
    pub status: Option<Filter>,
    pub include_done: Option<bool>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Filter {
    Planned,
    Ready,
    Blocked,
    Ongoing,
    Done,
    Cancelled,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Update {
    pub updates: Vec<Patch>,
}

/// A new task, or changes to one. What is left out stays as it is.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a task, such as {\"title\": \"…\"}")]
pub struct Patch {
    pub id: Option<String>,
    pub title: Option<String>,
    pub notes: Option<String>,
    pub status: Option<Status>,
    /// Ids, or whole titles.
    pub depends_on: Option<Vec<String>>,
    pub subtasks: Option<Vec<Patch>>,
    pub meta: Option<Map<String, Value>>,
}

/// The error names the argument that is wrong.
pub fn parse<T: DeserializeOwned>(input: &Value) -> Result<T, ChecklistError> {
    serde_path_to_error::deserialize(input).map_err(|error| ChecklistError::InvalidArguments {
        path: error.path().to_string(),
        cause: error.inner().to_string(),
    })
}
