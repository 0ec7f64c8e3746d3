//! What the user, or a project, allows a plan's items beyond the sandbox's defaults.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::file::FileError;
use super::settings;
use super::trust::Subject;
use crate::text::{self, Digest};

const PROJECT_FILE: &str = ".pi-suite/settings.json";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Allowances {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub write: Vec<WholePath>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<WholePath>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<String>,
}

/// A path that begins at the root or at `~`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "PathBuf")]
pub struct WholePath(pub PathBuf);

#[derive(Debug, thiserror::Error)]
#[error("the path {0:?} must begin with / or ~/")]
pub struct NotWhole(PathBuf);

impl TryFrom<PathBuf> for WholePath {
    type Error = NotWhole;

    fn try_from(path: PathBuf) -> Result<Self, NotWhole> {
        if path.is_absolute() || path.starts_with("~") { Ok(Self(path)) } else { Err(NotWhole(path)) }
    }
}

impl Allowances {
    /// The line of a settings file that gives these.
    pub fn line(&self) -> String {
        let json = serde_json::to_string(self).unwrap_or_default();
        text::spelt_out(&format!("\"sandbox\": {}", json.replace("\":[", "\": [")))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ProjectSettings {
    sandbox: Allowances,
}

/// What a project asks for. It holds only once the user has agreed.
#[derive(Debug, Clone, PartialEq)]
pub struct ProjectWish {
    pub allowances: Allowances,
    pub subject: Subject,
}

impl ProjectWish {
    pub fn of_project(top: &Path) -> Result<Option<Self>, FileError> {
        let path = top.join(PROJECT_FILE);
        let ProjectSettings { sandbox: allowances } = settings::read(&path)?;
        let subject = Subject::new(&path, Digest::of(allowances.line()));
        Ok((allowances != Allowances::default()).then_some(Self { allowances, subject }))
    }

    pub fn consent_text(&self) -> String {
        format!("{PROJECT_FILE} asks for a wider sandbox for the plan's items:\n  {}", self.allowances.line())
    }
}
