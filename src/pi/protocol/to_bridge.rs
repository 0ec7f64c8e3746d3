//! What the host asks the bridge to do.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CallId, Question, Reply, SetActiveTools, Thinking, Ticket};
use crate::pi::session::EntryId;

#[derive(Debug, Clone, Serialize, strum::IntoStaticStr)]
#[cfg_attr(test, derive(ts_rs::TS))]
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
    /// Done once pi has taken the message. With `queue`, a busy pi takes it as a follow-up. A `literal` one is not expanded.
    /// `typeable` is whether it may go through stdin. The user's keys are then held until [`Release`](super::FromBridge::Release).
    Deliver {
        ticket: Ticket,
        text: Arc<str>,
        typeable: bool,
        queue: bool,
        literal: bool,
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
    SetActiveTools(SetActiveTools),
    Append {
        name: &'static str,
        #[cfg_attr(test, ts(type = "unknown"))]
        data: Value,
    },
    /// Has pi write the conversation's file now, which it otherwise does at the first message.
    Save,
    Notify {
        level: Level,
        text: String,
    },
    /// Aborts one call that was reported with a mark. The turn goes on.
    EndCall {
        call: CallId,
    },
    /// Each of these is replaced by `blank` in the output of the `!command` that is about to run.
    BlankShell {
        secrets: Vec<String>,
        blank: &'static str,
    },
    /// Does what Esc does to a turn.
    Abort,
    /// Does what Esc does to a `!command`.
    AbortShell,
    /// Asks for the text in pi's editor.
    ReadDraft,
    /// Puts this text into pi's editor, ahead of any that is there.
    RestoreDraft {
        text: String,
    },
}

impl ToBridge {
    pub fn deliver(ticket: Ticket, text: Arc<str>, queue: bool) -> Self {
        Self::Deliver { ticket, typeable: survives_typing(&text), text, queue, literal: false }
    }

    pub fn deliver_literal(ticket: Ticket, text: Arc<str>) -> Self {
        Self::Deliver { ticket, typeable: survives_typing(&text), text, queue: false, literal: true }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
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
