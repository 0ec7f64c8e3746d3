//! The content of a project's files at one moment, as far as it differs from one commit.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::text::Digest;

/// Two of these with the same `base` are equal exactly when the files are, whatever was staged or committed between.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Files {
    pub base: String,
    /// Each path's hash, which is empty for a deleted file.
    pub differing: BTreeMap<String, String>,
}

impl Files {
    pub fn digest(&self) -> Digest {
        Digest::of(format!("{self:?}"))
    }

    pub fn changed_since(&self, earlier: &Self) -> Vec<String> {
        let paths: BTreeSet<&String> = self.differing.keys().chain(earlier.differing.keys()).collect();
        paths.into_iter().filter(|path| self.differing.get(*path) != earlier.differing.get(*path)).cloned().collect()
    }
}
