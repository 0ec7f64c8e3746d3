//! How a view, the agent or another feature controls the conversation's run.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RunControl {
    Start(WorkflowId),
    /// Run the workflow's rounds on work that has been done.
    Review(WorkflowId),
    /// Show the workflow file of this name, and remember the user's yes.
    AskConsent(String),
    /// The run pauses after its current step.
    Pause,
    PauseNow,
    /// The run stops after its current step.
    Stop,
    StopNow,
    /// Go on at the step that was interrupted or has failed.
    Resume,
    /// Go on after that step, or after the one that is running.
    Skip,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum WorkflowId {
    Numbered(u32),
    /// The name of a workflow file, without `.json`.
    File(String),
}
