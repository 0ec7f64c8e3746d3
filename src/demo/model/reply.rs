//! What a script has the model answer.

use std::time::Duration;

use serde_json::{Value, json};

use crate::features::conductor::prompts::tools::VERDICT_TOOL;

/// What the model answers.
#[derive(Debug, Clone)]
pub struct Reply {
    pub(super) text: String,
    pub(super) tools: Vec<(String, Value)>,
    pub(super) ending: Ending,
    pub(super) chunk_chars: usize,
    pub(super) delay: Duration,
    pub(super) cached_percent: usize,
    /// These lines are added to the headers of an HTTP error.
    pub(super) error_headers: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Complete,
    CutOff,
    Refused,
    /// An error comes as an event of the stream.
    Broken,
    Stalled,
    Dropped,
    HungUp,
    Error(u16),
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            tools: Vec::new(),
            ending: Ending::Complete,
            chunk_chars: usize::MAX,
            delay: Duration::ZERO,
            cached_percent: 0,
            error_headers: String::new(),
        }
    }

    /// One tool call with no text.
    pub fn tool(name: impl Into<String>, arguments: Value) -> Self {
        Self::text("").and_tool(name, arguments)
    }

    /// The verifier's finding, which is "met" or "unmet".
    pub fn verdict(status: &str, reason: &str) -> Self {
        Self::tool(VERDICT_TOOL, json!({"status": status, "reason": reason}))
    }

    /// An HTTP error in place of a stream.
    pub fn error(status: u16, message: impl Into<String>) -> Self {
        Self { ending: Ending::Error(status), ..Self::text(message) }
    }

    /// Adds a header to an HTTP error.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.error_headers += &format!("{name}: {value}\r\n");
        self
    }

    /// The connection closes with no response at all.
    pub fn hang_up() -> Self {
        Self { ending: Ending::HungUp, ..Self::text("") }
    }

    /// Text that ends at the output limit.
    pub fn cut_off(text: impl Into<String>) -> Self {
        Self { ending: Ending::CutOff, ..Self::text(text) }
    }

    /// Text after which the connection closes in mid-stream.
    pub fn dropped(text: impl Into<String>) -> Self {
        Self { ending: Ending::Dropped, ..Self::text(text) }
    }

    /// The provider's filter ends the answer.
    pub fn refusal() -> Self {
        Self { ending: Ending::Refused, ..Self::text("") }
    }

    /// Text after which the stream tells of an overload.
    pub fn broken(text: impl Into<String>) -> Self {
        Self { ending: Ending::Broken, ..Self::text(text) }
    }

    /// A stream of nothing but keep-alives, until pi hangs up.
    pub fn stalled() -> Self {
        Self { ending: Ending::Stalled, ..Self::text("") }
    }

    /// Adds a tool call after the text and any earlier calls.
    pub fn and_tool(mut self, name: impl Into<String>, arguments: Value) -> Self {
        self.tools.push((name.into(), arguments));
        self
    }

    /// Streams the text in pieces of `chunk_chars`, waiting `delay` before each piece and each tool call.
    pub fn paced(self, chunk_chars: usize, delay: Duration) -> Self {
        Self { chunk_chars: chunk_chars.max(1), delay, ..self }
    }

    /// Reports this share of the request's tokens as read from the provider's cache.
    pub fn cached(self, percent: usize) -> Self {
        Self { cached_percent: percent, ..self }
    }
}
