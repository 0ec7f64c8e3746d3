//! What `/agents` can do to an agent or a worktree. Each job may take long, and ends in one answer.

use std::path::PathBuf;

use super::RunRequest;
use crate::config::setup::SetupCommand;
use crate::detach::ListedAgent;
use crate::features::Problem;
use crate::worktree::merge::Method;
use crate::worktree::proposal::Proposal;
use crate::worktree::remove::Unsaved;

#[derive(Debug, Clone)]
pub enum AgentTask {
    Prompt(String),
    Run(Box<RunRequest>),
    /// The worktree's last conversation is opened, for the user to go to.
    Reopen,
}

#[derive(Debug, Clone)]
pub enum AgentJob {
    Start { worktree: String, task: AgentTask },
    TrustSetup { setup: SetupCommand, then: Box<AgentJob> },
    Stop(Box<ListedAgent>),
    Report { folder: PathBuf, conversation: Option<String> },
    ProposeMerge(String),
    Merge(Box<Proposal>, Method),
    ProposeRemoval(String),
    Remove(String, Unsaved),
}

#[derive(Debug, Clone)]
pub struct AgentChoice {
    pub key: &'static str,
    pub label: &'static str,
    pub job: AgentJob,
}

#[derive(Debug, Clone)]
pub enum AgentAnswer {
    Done(String),
    Failed(Problem),
    Text {
        title: String,
        text: String,
    },
    Ask {
        title: String,
        text: String,
        choices: Vec<AgentChoice>,
    },
    /// The agent of this name is ready for the terminal.
    Opened(String),
}

impl AgentAnswer {
    /// A question with one way to agree.
    pub fn ask(title: String, text: String, label: &'static str, job: AgentJob) -> Self {
        Self::Ask { title, text, choices: vec![AgentChoice { key: "y", label, job }] }
    }
}
