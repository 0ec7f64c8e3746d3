//! The tools that the user has selected for plan mode, as [`TOOLS_FILE`](super::gate::TOOLS_FILE) stores them.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::config::prefs::Prefs;

#[derive(Debug, Default)]
pub struct ToolChoice {
    pub selected: BTreeSet<String>,
    /// These fields are passed over, and the others still apply.
    pub flaws: Vec<NotABoolean>,
}

#[derive(Debug, thiserror::Error)]
#[error("{tool:?} must be true or false")]
pub struct NotABoolean {
    tool: String,
}

impl ToolChoice {
    pub fn from_prefs(prefs: &Prefs) -> Self {
        let mut choice = Self::default();
        for (tool, value) in prefs {
            match value {
                Value::Bool(true) => drop(choice.selected.insert(tool.clone())),
                Value::Bool(false) => {}
                _ => choice.flaws.push(NotABoolean { tool: tool.clone() }),
            }
        }
        choice
    }
}
