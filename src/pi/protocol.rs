//! What the bridge and the host say to each other, one JSON object a line. `assets/bridge/protocol.ts` is the other end.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::session::EntryId;

pub const VERSION: u32 = 1;
/// Holds the socket's path until the bridge has read it.
pub const ADDRESS_VARIABLE: &str = "PI_SUITE_SOCKET";

/// Pairs something that the host asked for with its result.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ticket(pub u64);

/// Pairs a question of the bridge's with its reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Question(pub u64);

#[derive(Debug, Clone, Deserialize, strum::IntoStaticStr)]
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
    /// Every tool that the model's last message called has ended.
    ToolsEnded,
    /// pi is about to run a `!command`, and waits for the reply.
    UserShell {
        id: Question,
        command: String,
    },
    /// The text of an assistant message that has ended well.
    Said {
        text: String,
    },
    /// What a [`ToBridge::Retool`] with `keep` has changed.
    Retooled(Retooled),
    /// The model has called one of our tools.
    Tool {
        id: Question,
        name: String,
        input: Value,
    },
    Settled {
        aborted: bool,
    },
    /// Esc was pressed in pi's editor while pi had nothing to abort.
    Escape,
    /// What pi is set to. It comes before the result of each [`ToBridge::AwaitIdle`].
    Model(ModelChoice),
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
    /// The result of a [`ToBridge`] with a ticket.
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
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
pub enum Done {
    Ok,
    /// pi began something else first. Nothing was done.
    Busy,
    Failed(String),
}

#[derive(Debug, Clone, Deserialize)]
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
    pub position: Position,
    /// The entries so far, when there is no file to read them from.
    pub lines: Vec<String>,
    #[serde(default)]
    pub rivals: Vec<super::rivals::Rival>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Thinking {
    Off,
    Minimal,
    Low,
    Medium,
    High,
    XHigh,
    Max,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelChoice {
    /// As `provider/id`.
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
pub struct Position {
    pub leaf: Option<EntryId>,
    pub last: Option<EntryId>,
}

#[derive(Debug, Clone, Serialize, strum::IntoStaticStr)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ToBridge {
    Reply {
        id: Question,
        value: Reply,
    },
    /// Done once pi is neither answering nor compacting and, with `shell`, could run a `!command`.
    AwaitIdle {
        ticket: Ticket,
        shell: bool,
    },
    /// Runs a `!command`. Done once it has ended.
    Shell {
        ticket: Ticket,
        command: Arc<str>,
    },
    /// Gives the model this text, without starting a turn.
    Share {
        text: String,
    },
    /// Done once pi has taken the message. With `queue`, a busy pi takes it as a follow-up.
    /// `typeable` is whether it may go through stdin. The user's keys are then held until [`FromBridge::Release`].
    Deliver {
        ticket: Ticket,
        text: Arc<str>,
        typeable: bool,
        queue: bool,
    },
    Navigate {
        ticket: Ticket,
        target: EntryId,
    },
    /// Sets what is given, once pi is idle. pi's saved defaults do not change.
    Choose {
        ticket: Ticket,
        model: Option<String>,
        thinking: Option<Thinking>,
    },
    Retool(Retool),
    Append {
        name: &'static str,
        data: Value,
    },
    Notify {
        level: Level,
        text: String,
    },
    /// Does what Esc does to a turn.
    Abort,
    /// The same for a `!command`.
    AbortShell,
}

impl ToBridge {
    pub fn deliver(ticket: Ticket, text: Arc<str>, queue: bool) -> Self {
        Self::Deliver { ticket, typeable: survives_typing(&text), text, queue }
    }
}

#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum Reply {
    Nothing,

    Welcome {
        commands: Vec<CommandInfo>,
        tools: Vec<ToolInfo>,
    },
    Prompt {
        /// Parts of the system prompt, by name.
        sections: BTreeMap<&'static str, String>,
        briefing: Option<Briefing>,
    },
    Briefing(Option<Briefing>),
    Tool(ToolOutcome),
    Gate(Gate),
    Completions(Vec<Completion>),
}

/// A hidden message that tells the model the state that it lacks, in the form of pi's custom messages.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Briefing {
    pub custom_type: &'static str,
    pub content: String,
    pub display: bool,
    pub details: Value,
}

impl Briefing {
    pub const ENTRY: &str = "pi-suite-briefing";
    /// Every briefing's text begins with this.
    pub const OPENING: &str = "<pi-suite>";
}

#[derive(Debug, Clone, Serialize)]
pub struct CommandInfo {
    pub name: &'static str,
    pub description: String,
}

#[derive(Debug, Clone, Serialize)]
pub struct ToolInfo {
    pub name: &'static str,
    pub description: &'static str,
    /// A JSON Schema.
    pub parameters: Value,
    /// Whether the model is offered it from the start.
    pub active: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct ToolOutcome {
    pub text: String,
    /// Stored with the result. Its `summary`, or else the text's first line, is what the transcript shows.
    pub details: Value,
    pub is_error: bool,
    pub ends_turn: bool,
}

impl ToolOutcome {
    pub fn result(text: &str) -> Self {
        Self { text: text.to_owned(), details: Value::Null, is_error: false, ends_turn: false }
    }

    pub fn refusal(text: &str) -> Self {
        Self { is_error: true, ..Self::result(text) }
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct ToolCall {
    pub id: Question,
    pub name: String,
    pub input: Value,
    pub stage: Stage,
    /// The user's messages on this branch, for a tool in [`Retool::with_messages`].
    pub messages: Vec<String>,
}

/// When the bridge asks about a call. It asks twice about a tool that it intercepts, and once about any other.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Other extensions have yet to see the call, and there will be no second question.
    Only,
    /// Other extensions have yet to see the call, and may change or block it.
    Announced,
    /// The input is final, and the tool runs next.
    Executing(ShellSettings),
}

/// pi's `shellCommandPrefix` and `shellPath`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct ShellSettings {
    pub prefix: String,
    pub path: Option<PathBuf>,
}

/// The default lets the call through as it is.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Gate {
    block: Option<String>,
    /// Fields that replace the call's own, at [`Stage::Executing`]. A command then runs without pi's prefix.
    input: Option<Value>,
    lock: Option<Lock>,
}

/// If a later extension changes this field of the input, the call is blocked for this reason.
#[derive(Debug, Clone, Serialize)]
struct Lock {
    field: &'static str,
    reason: String,
}

impl Gate {
    pub fn block(reason: String) -> Self {
        Self { block: Some(reason), ..Self::default() }
    }

    pub fn rewrite(input: Value) -> Self {
        Self { input: Some(input), ..Self::default() }
    }

    pub fn lock(field: &'static str, reason: String) -> Self {
        Self { lock: Some(Lock { field, reason }), ..Self::default() }
    }
}

/// Changes the active tools.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Retool {
    /// When this is given, all other tools go, and every tool is blocked should the link be lost.
    pub keep: Option<BTreeSet<String>>,
    pub add: BTreeSet<String>,
    pub remove: BTreeSet<String>,
    pub extras: Extras,
    /// The built-in tools that the bridge stands in for from the next prompt on.
    pub intercept: Vec<&'static str>,
    /// The tools whose calls come with the user's messages.
    pub with_messages: Vec<&'static str>,
}

/// The tools in `add` are switched on only if all those in `needs` are on.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Extras {
    pub add: Vec<&'static str>,
    pub needs: Vec<&'static str>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Retooled {
    pub all: Vec<ToolSummary>,
    pub hidden: Vec<String>,
    pub added: Vec<String>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct ToolSummary {
    pub name: String,
    pub description: String,
    pub active: bool,
    /// Whether it is pi's own, and no other extension has replaced it.
    pub builtin: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Completion {
    /// Replaces all of the command's arguments.
    pub value: String,
    pub label: String,
    pub description: String,
}

impl Completion {
    pub fn new(value: &str, description: &str) -> Self {
        Self { label: value.to_owned(), value: value.to_owned(), description: crate::text::preview(description, 70) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
    Error,
}

/// Whether pi's editor, given `text` as a paste and then Enter, submits exactly that text as a message.
fn survives_typing(text: &str) -> bool {
    // JavaScript's trim() also takes U+FEFF.
    let trimmed = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    !text.is_empty()
        && trimmed.len() == text.len()
        && !text.starts_with(['/', '!'])
        && !text.ends_with('\\')
        && !text.contains(|c: char| c.is_control() && c != '\n')
        && !text.contains("[paste #")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_text_that_the_editor_keeps_is_typed() {
        for text in ["Review it.", "two\n\nlines", "漢字 and a \\ inside"] {
            assert!(survives_typing(text), "{text:?}");
        }
        for text in ["", " a", "a\n", "a\tb", "a\r\nb", "/new", "!ls", "a\\", "\x1b[201~", "\u{feff}a", "[paste #1]"] {
            assert!(!survives_typing(text), "{text:?}");
        }
    }
}
