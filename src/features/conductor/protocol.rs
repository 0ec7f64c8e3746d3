//! What the conductor and a worker say to each other, as JSON on a socket that is the worker's standard input.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{ItemReport, Verdict};
use crate::config::paths::Paths;
use crate::features::run::state::{ListedStep, PauseReason};
use crate::features::workflow::Program;
use crate::features::workflow::waiting::ModelName;
use crate::pi::args::Args;
use crate::pi::install::Pi;
use crate::pi::protocol::Level;
use crate::pi::session::{EntryId, Usage};
use crate::sandbox::{ItemSandbox, Refusal};

/// The first argument of a pi-suite that is to be a worker.
pub const ARGUMENT: &str = "__worker";

/// The conductor's first message.
#[derive(Debug, Serialize, Deserialize)]
pub struct WorkerSetup {
    pub pi: Pi,
    pub args: Args,
    pub paths: Paths,
    /// A terminal attaches to the worker by this name, on the list of agents in `list_paths`.
    pub name: String,
    pub list_paths: Paths,
    /// The run has no terminal, so nobody would answer an extension's question.
    pub declines_dialogs: bool,
    pub sandbox: Option<ItemSandbox>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ToWorker {
    Assign(Box<Assignment>),
    Pause {
        at_once: bool,
    },
    /// End a wait for the provider, or take back a pause that has not begun.
    PressOn,
    /// Another worker has been told to wait for this model until then.
    Outage(ModelName, Timestamp),
}

/// The worker answers each with [`FromWorker::Halted`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub program: Program,
    /// The worker goes on with the unfinished run of its conversation. It starts `program` only if there is none.
    pub resumes: bool,
    pub role: Role,
    /// This goes into the system prompt, where a provider's cache keeps it from one item to the next.
    pub plan: String,
    /// A model has answered since the run began or was resumed.
    pub has_model_answered: bool,
    /// Each is as in [`ToWorker::Outage`].
    pub outages: Vec<(ModelName, Timestamp)>,
}

/// Who the model is in an assignment. That decides which tools it has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Agent,
    #[default]
    Reviewer,
    Verifier,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum FromWorker {
    /// pi has opened its conversation, which it keeps in this file.
    Ready {
        session: Option<PathBuf>,
    },
    /// The step with this index in the assignment has a new status.
    Step(usize, Box<ListedStep>),
    /// This model has begun the first answer of the assignment.
    Answering(String),
    /// The model has called a tool, as in "bash: cargo test".
    Doing(String),
    /// A step's command has printed this.
    Output(Vec<u8>),
    Used {
        usage: Usage,
        turn_goes_on: bool,
    },
    Waits {
        wait: SignedDuration,
        reason: String,
    },
    /// The provider has told it to wait for this model until then.
    Outage(ModelName, Timestamp),
    /// An extension has opened a dialog with this title, or has closed it.
    Dialog(Option<String>),
    Refused(Refusal),
    Notice(Level, String),
    Alert(String),
    Report(ItemReport),
    Verdict(Verdict),
    Answer(Arc<str>),
    /// The context of the assignment that is ending has this as its last entry.
    ContextEnd(EntryId),
    Halted(TurnEnd),
    /// The user has resumed the assignment in the worker's own pi.
    Resumed,
    /// The worker has ended by itself, for this reason.
    Gone(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum TurnEnd {
    Finished,
    /// A review's `until` command never passed.
    MissedGoal,
    /// The agent has spoilt its turn, as with an answer that is cut off.
    Spoilt(String),
    /// The provider will not go on with this conversation.
    Refused(String),
    /// The provider or a command has failed.
    Failed(String),
    Paused(PauseReason),
    Stopped,
}
