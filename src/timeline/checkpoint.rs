//! What is known about checkpoints outside their store.

use serde::{Deserialize, Serialize};

/// The same files at the same HEAD always get the same id.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CheckpointId(pub String);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Fate {
    Created,
    Changed,
    Deleted,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    /// From the top of the work tree, for showing.
    pub path: String,
    pub fate: Fate,
    /// Lines. Both are 0 for a binary file, or a change of mode.
    pub added: usize,
    pub removed: usize,
}

/// What going back to a checkpoint does, or did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Restoration {
    pub changes: Vec<FileChange>,
    /// Each path that is not put back, and why.
    pub left_alone: Vec<(String, String)>,
    pub head_moved: bool,
}
