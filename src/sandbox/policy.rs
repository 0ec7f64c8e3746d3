//! What a confined process may do, as a value.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{ARGUMENT, BY_POLICY};
use crate::os::process::this_program;

/// Whatever no rule names may be read and not written. The network is not the policy's concern.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    pub mechanism: Mechanism,
    /// The rule for the longest path wins. No path leads through a link.
    pub rules: BTreeMap<PathBuf, Access>,
    pub hidden_variables: Vec<String>,
    pub added_variables: Vec<(String, String)>,
    /// Where the kernel can see to it, a process signals only those that were confined together with it.
    pub keeps_signals_in: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum Mechanism {
    #[strum(to_string = "namespaces")]
    Namespaces,
    Landlock,
    Seatbelt,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    Hidden,
    Read,
    /// What the folder has may be read, and the folders by which pi locks its files may be made in it.
    Lock,
    Write,
}

impl Policy {
    pub fn new(mechanism: Mechanism) -> Self {
        Self {
            mechanism,
            rules: BTreeMap::new(),
            hidden_variables: Vec::new(),
            added_variables: Vec::new(),
            keeps_signals_in: false,
        }
    }

    /// A path that does not exist gets no rule.
    pub(super) fn set(&mut self, path: impl AsRef<Path>, access: Access) {
        if let Ok(real) = path.as_ref().canonicalize() {
            self.rules.insert(real, access);
        }
    }

    pub fn access_to(&self, path: &Path) -> Access {
        path.ancestors().find_map(|above| self.rules.get(above)).copied().unwrap_or(Access::Read)
    }

    pub fn hidden_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.rules.iter().filter(|(_, access)| **access == Access::Hidden).map(|(path, _)| path)
    }

    /// A program that is started behind these words is confined. If the policy cannot be written out, it does not run.
    pub fn launcher(&self) -> Vec<String> {
        let policy = serde_json::to_string(self).unwrap_or_default();
        vec![this_program().to_string_lossy().into_owned(), ARGUMENT.to_owned(), BY_POLICY.to_owned(), policy]
    }
}
