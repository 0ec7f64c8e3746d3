//! How one feature names a workflow for another.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum WorkflowId {
    Numbered(u32),
    /// The name of a workflow file, without `.json`.
    File(String),
}
