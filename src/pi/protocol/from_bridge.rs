//! What the bridge reports and asks.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Activity, CallResult, Question, Thinking, Ticket, ToolCall, ToolsChanged};
use crate::pi::catalog::Catalog;
use crate::pi::provider::ProviderError;
use crate::pi::replaced_extensions::ReplacedExtension;
use crate::pi::session::EntryId;

#[derive(Debug, Clone, Deserialize, strum::IntoStaticStr)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FromBridge {
    Hello {
        id: Question,
        version: u32,
    },
    /// A conversation was opened, or the bridge came back to it.
    Session(SessionInfo),
    /// Its reply follows all that the host has to ask because of earlier messages.
    Ping {
        id: Question,
    },
    /// pi with no terminal is about to exit, and waits for what is yet to be stored.
    Finish {
        id: Question,
    },
    /// The leaf moved in the tree.
    Moved(Position),
    /// Entries that pi has not written to a file, as the lines it would write.
    Entries {
        lines: Vec<String>,
    },
    /// A turn starts. `typed` became `prompt` through a template, a skill or another extension.
    Prompt {
        id: Question,
        typed: String,
        prompt: String,
        tools: Vec<String>,
    },
    /// pi has compacted the conversation, and will ask the model again without a new prompt.
    Compacted {
        id: Question,
        tools: Vec<String>,
    },
    /// A queued message joins the running turn, and `typed` became `prompt`. pi stores it after the reply.
    QueuedPrompt {
        id: Question,
        typed: String,
        prompt: String,
    },
    /// The model has called any tool, which waits for the reply.
    Gate(ToolCall),
    /// Dialogs are always reported, and calls only in a turn with a [`Watch`](super::Watch).
    Activity {
        activity: Activity,
    },
    CallResult(CallResult),
    /// Every tool that the model's last message called has ended.
    ToolsEnded,
    /// pi is about to run a `!command`, and waits for the reply.
    UserShell {
        id: Question,
        command: String,
    },
    /// This is the text of an assistant message that ended for one of the reasons that the welcome lists.
    Said {
        text: String,
    },
    /// A request to set the active tools that had `keep` has changed these.
    ToolsChanged(ToolsChanged),
    /// The model has called one of our tools.
    Tool {
        id: Question,
        name: String,
        #[cfg_attr(test, ts(type = "unknown"))]
        input: Value,
    },
    Settled {
        aborted: bool,
    },
    /// Esc was pressed in pi's editor while pi had nothing to abort.
    Escape,
    /// What pi is set to. It comes with each change, and before the result of each [`AwaitIdle`](super::ToBridge::AwaitIdle).
    Model(ModelChoice),
    /// It comes before a conversation is announced, before each command, and with each change of model.
    Catalog(Catalog),
    /// A request to the model has failed. pi may yet try it again by itself.
    ProviderError(ProviderError),
    /// pi got this signal. It will exit with status 0 all the same.
    Signalled {
        signal: i32,
    },
    Command {
        id: Question,
        name: String,
        args: String,
    },
    Complete {
        id: Question,
        name: String,
        prefix: String,
    },
    /// This is the result of a request with a ticket.
    Done {
        ticket: Ticket,
        result: Done,
    },

    /// Paste this into pi's stdin, with Enter.
    Type {
        text: String,
    },
    /// A typeable message no longer needs the user's keys held.
    Release,
    /// The answer to [`ReadDraft`](super::ToBridge::ReadDraft).
    Draft {
        text: String,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, strum::IntoStaticStr)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Done {
    Ok,
    /// pi began something else first. Nothing was done.
    Busy,
    Failed(Failure),
}

/// Why the bridge could not do what the host asked.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, thiserror::Error)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    #[error("pi has no model that it is signed in to. Use /login or /model.")]
    NotSignedIn,
    /// pi stayed idle for [`BridgeSettings::silence_ms`](super::BridgeSettings::silence_ms) after a message.
    #[error("pi did not start a turn. Its reason, if it gave one, is in the transcript.")]
    NoTurn,
    #[error("pi has no model {0} that it is signed in to")]
    UnknownModel(String),
    #[error("several providers have {name}: write it as {example}")]
    AmbiguousModel { name: String, example: String },
    #[error("another extension cancelled the move")]
    MoveCancelled,
    #[error("pi has no editor to run it in here. Use pi-suite run.")]
    NoEditor,
    #[error("this version of pi gives no way to run a !command")]
    NoSubmitHandler,
    /// pi raised an error with this message.
    #[error("{0}")]
    Error(String),
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SessionInfo {
    pub id: String,
    /// `None` under `--no-session`. The file may not exist yet.
    pub file: Option<PathBuf>,
    pub cwd: PathBuf,
    pub agent_dir: PathBuf,
    /// In print and JSON mode, pi exits as soon as a command has returned.
    pub one_shot: bool,
    /// Whether pi is neither answering nor compacting.
    #[serde(default)]
    pub idle: bool,
    /// Whether pi loads the project's own extensions, skills and settings.
    #[serde(default)]
    pub trusted: bool,
    pub position: Position,
    /// The entries so far, when there is no file to read them from.
    pub lines: Vec<String>,
    #[serde(default)]
    pub replaced_extensions: Vec<ReplacedExtension>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ModelChoice {
    /// The model is written as `provider/id`.
    pub model: Option<String>,
    #[serde(default, deserialize_with = "known_level")]
    pub thinking: Option<Thinking>,
}

/// A level that only a newer pi has must not break the link.
fn known_level<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Thinking>, D::Error> {
    Ok(serde_json::from_value(Value::deserialize(deserializer)?).ok())
}

/// The leaf, as of the time when `last` was the newest entry.
#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Position {
    pub leaf: Option<EntryId>,
    pub last: Option<EntryId>,
}
