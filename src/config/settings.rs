//! pi-suite's own settings.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::file::{self, FileError};
use super::json::Document;

pub const FILE: &str = "settings.json";

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Settings {
    pub reviewer: Reviewer,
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
        let path = folder.join(FILE);
        let text = file::read(&path)?.unwrap_or_default();
        let document = Document::parse(&path, &text)?;
        document
            .decode(&[], &Value::Object(document.settings().map(|(key, value)| (key.clone(), value.clone())).collect()))
    }
}
