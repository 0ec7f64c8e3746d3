//! The command that a project wants run in each fresh checkout, such as `npm ci`.

use std::path::Path;

use serde::Deserialize;

use super::file::FileError;
use super::settings;
use super::trust::Subject;
use crate::text::{self, Digest};

const FILE: &str = ".pi-suite/worktree.json";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WorktreeSettings {
    setup: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SetupCommand {
    /// A shell runs this at the top of the checkout.
    pub line: String,
    pub subject: Subject,
}

impl SetupCommand {
    pub fn of_project(top: &Path) -> Result<Option<Self>, FileError> {
        let path = top.join(FILE);
        let settings: WorktreeSettings = settings::read(&path)?;
        Ok(settings.setup.map(|line| Self { subject: Subject::new(&path, Digest::of(&line)), line }))
    }

    pub fn consent_text(&self) -> String {
        let line = text::spelt_out(&self.line);
        format!("{FILE} runs this command as you, in each new worktree and before a plan's last check:\n  $ {line}")
    }
}
