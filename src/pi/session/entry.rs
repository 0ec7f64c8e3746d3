//! One line of a session file, cut down to what pi-suite asks of it.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::usage::{ReportedUsage, SubagentDetails, Usage};
use crate::pi::protocol::Briefing;
use crate::text::{self, Digest};

/// Custom entries whose names start otherwise belong to other extensions, and their data is not kept.
const OUR_ENTRIES: &[&str] = &["pi-suite-", "pi-checklist", "plan-mode-state", "revdiff-plan-state"];
/// The same for the details of tools' results.
const OUR_TOOLS: &str = "checklist_";
/// How many characters of each prompt are kept, for lists.
const PREVIEW: usize = 100;
/// A run sends this in place of a step's message when the answer broke off after tool calls. It goes as a user's message,
/// because pi 1.3.0 does not prepare a turn that any other kind starts. Sessions hold this text, so it must not change.
pub const GO_ON: &str = "<pi-suite>You were interrupted. Go on with the last request from where you stopped, and do not \
                         repeat what is done. A tool call with no result may or may not have run.</pi-suite>";

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct EntryId(Arc<str>);

impl Display for EntryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<&str> for EntryId {
    fn from(id: &str) -> Self {
        Self(id.into())
    }
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub id: EntryId,
    pub parent: Option<EntryId>,
    pub written: Timestamp,
    pub usage: Usage,
    pub kind: Kind,
    /// Only for a prompt or a `!command` that was read with its text.
    pub said: Option<Box<Said>>,
    /// The text of a complete answer. The session takes it out, and keeps only the last.
    pub answer: Option<Arc<str>>,
    /// The topics whose state this briefing or tool result told the model, each with that state's fingerprint.
    pub told: BTreeMap<String, Digest>,
}

#[derive(Debug, Clone)]
pub struct Said {
    pub text: String,
    pub images: usize,
}

/// Texts are not kept, so that memory follows the number of entries and not the size of the file.
#[derive(Debug, Clone)]
pub enum Kind {
    User {
        text: Digest,
        preview: Box<str>,
        submitted: Timestamp,
    },
    /// The message [`GO_ON`]. It is no prompt, and what follows it belongs to the answer before it.
    GoOn,
    Assistant(Stop),
    ToolResult(Option<Box<RawValue>>),
    Custom {
        name: Box<str>,
        data: Box<RawValue>,
    },
    /// A `!command`. A `hidden` one was a `!!command`, and a cancelled one has no status.
    Shell {
        command: Digest,
        status: Option<i32>,
        cancelled: bool,
        hidden: bool,
    },
    /// Our hidden message about the features' state.
    Briefing,
    /// A summary that takes the place of earlier messages.
    Compaction,
    /// Anything else that the model sees: a branch's summary, or an extension's message.
    Context,
    Other,
}

impl Kind {
    /// Whether this is part of the conversation itself. A briefing only accompanies it.
    pub fn is_message(&self) -> bool {
        !matches!(self, Self::Custom { .. } | Self::Briefing | Self::Other)
    }
}

/// Why an assistant message ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stop {
    Finished,
    ToolUse,
    Length,
    Aborted,
    Error(Box<str>),
}

impl Stop {
    /// Keeps the beginning of a provider's message, as one line.
    pub fn error(message: &str) -> Self {
        Self::Error(text::preview(message, 500).into())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    id: EntryId,
    parent_id: Option<EntryId>,
    // Other entry types may use these names for other things, so each is read only where it is known.
    #[serde(borrow)]
    timestamp: Option<&'a RawValue>,
    message: Option<&'a RawValue>,
    usage: Option<&'a RawValue>,
    custom_type: Option<&'a RawValue>,
    data: Option<&'a RawValue>,
    details: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message<'a> {
    role: &'a str,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    timestamp: Option<&'a RawValue>,
    usage: Option<&'a RawValue>,
    stop_reason: Option<&'a str>,
    error_message: Option<&'a RawValue>,
    tool_name: Option<&'a RawValue>,
    details: Option<&'a RawValue>,
    command: Option<&'a RawValue>,
    exit_code: Option<&'a RawValue>,
    cancelled: Option<&'a RawValue>,
    exclude_from_context: Option<&'a RawValue>,
}

#[derive(Deserialize, Default)]
struct Details {
    told: BTreeMap<String, Digest>,
}

#[derive(Deserialize)]
struct Block {
    text: Option<String>,
}

fn read<'a, T: Deserialize<'a>>(raw: Option<&'a RawValue>) -> Option<T> {
    serde_json::from_str(raw?.get()).ok()
}

impl Entry {
    /// `Ok(None)` is the file's header.
    pub fn parse(line: &[u8], with_text: bool) -> Result<Option<Self>, serde_json::Error> {
        let line: Line = serde_json::from_slice(line)?;
        let written = read(line.timestamp).unwrap_or_default();
        let message: Option<Message> = read(line.message.filter(|_| line.kind == "message"));
        let usage = match &message {
            Some(message) => message.usage(),
            None => read::<ReportedUsage>(line.usage).unwrap_or_default().into(),
        };
        let said = message
            .as_ref()
            .filter(|message| with_text && matches!(message.role, "user" | "bashExecution"))
            .map(|message| Box::new(message.said()));
        let answer = message
            .as_ref()
            .filter(|message| message.stop_reason == Some("stop"))
            .map(|message| message.said().text.into());
        let details: Details =
            read(message.as_ref().map_or(line.details, |message| message.details)).unwrap_or_default();
        let kind = match (line.kind, message) {
            ("session", _) => return Ok(None),
            (_, Some(message)) => message.kind(written),
            ("compaction", _) => Kind::Compaction,
            ("custom_message", _) if read(line.custom_type) == Some(Briefing::ENTRY) => Kind::Briefing,
            ("branch_summary" | "custom_message", _) => Kind::Context,
            ("custom", _) => match (read::<Box<str>>(line.custom_type), line.data) {
                (Some(name), Some(data)) if OUR_ENTRIES.iter().any(|ours| name.starts_with(ours)) => {
                    Kind::Custom { name, data: data.to_owned() }
                }
                _ => Kind::Other,
            },
            _ => Kind::Other,
        };
        Ok(Some(Self { id: line.id, parent: line.parent_id, written, usage, kind, said, answer, told: details.told }))
    }

    /// Puts `typed` in the place of a prompt's text. Its digest stays that of what the model was sent.
    pub(super) fn show_as(&mut self, typed: String) {
        if let Kind::User { preview, .. } = &mut self.kind {
            *preview = text::preview(&typed, PREVIEW).into();
        }
        if let Some(said) = &mut self.said {
            said.text = typed;
        }
    }

    /// The data of a custom entry called `wanted`.
    pub fn custom(&self, wanted: &str) -> Option<&RawValue> {
        match &self.kind {
            Kind::Custom { name, data } if &**name == wanted => Some(data),
            _ => None,
        }
    }
}

impl Message<'_> {
    /// A tool that reports its usage to pi may repeat it in its details, so those count only where it reports none.
    fn usage(&self) -> Usage {
        let reported = Usage::from(read::<ReportedUsage>(self.usage).unwrap_or_default());
        if reported == Usage::default() && self.role == "toolResult" {
            return read::<SubagentDetails>(self.details).map(Usage::from).unwrap_or_default();
        }
        reported
    }

    fn kind(&self, written: Timestamp) -> Kind {
        match self.role {
            "user" => {
                let submitted = read(self.timestamp).and_then(|ms| Timestamp::from_millisecond(ms).ok());
                let text = self.said().text;
                if text == GO_ON {
                    return Kind::GoOn;
                }
                Kind::User {
                    text: Digest::of(&text),
                    preview: text::preview(&text, PREVIEW).into(),
                    submitted: submitted.unwrap_or(written),
                }
            }
            "assistant" => Kind::Assistant(match self.stop_reason.unwrap_or("none") {
                "stop" => Stop::Finished,
                "toolUse" => Stop::ToolUse,
                "length" => Stop::Length,
                "aborted" => Stop::Aborted,
                other => {
                    let reason = read(self.error_message).unwrap_or_else(|| format!("the answer ended with {other:?}"));
                    Stop::error(&reason)
                }
            }),
            "toolResult" => {
                let is_ours = read::<String>(self.tool_name).is_some_and(|name| name.starts_with(OUR_TOOLS));
                Kind::ToolResult(self.details.filter(|_| is_ours).map(ToOwned::to_owned))
            }
            "bashExecution" => Kind::Shell {
                command: Digest::of(self.said().text.trim()),
                status: read(self.exit_code),
                cancelled: read(self.cancelled) == Some(true),
                hidden: read(self.exclude_from_context) == Some(true),
            },
            "system" => Kind::Other,
            _ => Kind::Context,
        }
    }

    fn said(&self) -> Said {
        if let Some(text) = read(self.command).or_else(|| read(self.content)) {
            return Said { text, images: 0 };
        }
        let blocks: Vec<Block> = read(self.content).unwrap_or_default();
        let texts: Vec<&str> = blocks.iter().filter_map(|block| block.text.as_deref()).collect();
        Said { images: blocks.len() - texts.len(), text: texts.join("\n") }
    }
}
