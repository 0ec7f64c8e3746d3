//! The host's replies to the bridge's questions.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::{Gate, Guard, Watch};

/// The bridge knows which of these each question gets. That table is in `reference.rs`, where a test holds it true.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(untagged)]
pub enum Reply {
    Nothing,
    Welcome(Welcome),
    Prompt(PromptReply),
    Briefing(Option<Briefing>),
    Tool(ToolOutcome),
    Gate(Gate),
    Amendment(super::Amendment),
    Completions(Vec<Completion>),
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Welcome {
    pub commands: Vec<CommandInfo>,
    pub tools: Vec<ToolInfo>,
    /// This guard holds until the first [`SetActiveTools`](super::SetActiveTools), since the user may be planning.
    pub guard: Guard,
    pub settings: BridgeSettings,
}

/// The choices that the bridge needs at moments when it cannot ask the host.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct BridgeSettings {
    /// The bridge gives up on a message, or on a reload, of which pi has given no sign for this long.
    pub silence_ms: u32,
    /// The host is sent the text of each assistant message that has one of these as pi's `stopReason`.
    pub said_stop_reasons: Vec<&'static str>,
    /// The model is told this when the user presses Esc while a tool call waits for the host.
    pub interrupted: &'static str,
    /// Each program that is started during a tool call is started behind these words, if there are any.
    pub tool_launcher: Vec<String>,
}

impl Default for BridgeSettings {
    fn default() -> Self {
        Self {
            silence_ms: 30_000,
            // An answer that was cut off or has failed must not propose a plan or tick a step.
            said_stop_reasons: vec!["stop", "toolUse"],
            interrupted: "The user interrupted this.",
            tool_launcher: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct PromptReply {
    /// These are parts of the system prompt, by name.
    #[cfg_attr(test, ts(type = "Record<string, string>"))]
    pub sections: BTreeMap<&'static str, String>,
    pub briefing: Option<Briefing>,
    pub watch: Option<Watch>,
}

/// A hidden message that tells the model the state that it lacks, in the form of pi's custom messages.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Briefing {
    pub custom_type: &'static str,
    pub content: String,
    pub display: bool,
    #[cfg_attr(test, ts(type = "unknown"))]
    pub details: Value,
}

impl Briefing {
    pub const ENTRY: &str = "pi-suite-briefing";
    /// Every briefing's text begins with this.
    pub const OPENING: &str = "<pi-suite>";
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct CommandInfo {
    pub name: &'static str,
    pub description: String,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ToolInfo {
    pub name: &'static str,
    pub description: &'static str,
    /// This is a JSON Schema.
    #[cfg_attr(test, ts(type = "object"))]
    pub parameters: Value,
    /// Whether the model is offered it from the start.
    pub active: bool,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ToolOutcome {
    pub text: String,
    /// Stored with the result. Its `summary`, or else the text's first line, is what the transcript shows.
    #[cfg_attr(test, ts(type = "{ summary?: string } | null"))]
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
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
