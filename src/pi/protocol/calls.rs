//! The messages with which a run watches tool calls and dialogs.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Question;

/// This is pi's id of a tool call.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct CallId(pub String);

/// Every process that one shell call starts has this random value in its environment.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ProcessMark(pub String);

impl AsRef<str> for ProcessMark {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl ProcessMark {
    pub const VARIABLE: &str = "PI_SUITE_CALL";
}

/// Has the bridge report the calls of one turn, and ask about each result.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Watch {
    /// The bridge stands in for these built-in shell tools, so that it can end one call of theirs and no other.
    pub intercept: Vec<&'static str>,
    /// Their processes get the [`ProcessMark`] in this variable.
    pub mark_variable: &'static str,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// A call has passed the gate. One that the bridge stands in for is reported again, with a mark, when it executes.
    CallBegan {
        call: CallId,
        tool: String,
        mark: Option<ProcessMark>,
    },
    CallEnded {
        call: CallId,
    },
    /// A request is on its way to the model. pi gives it up after this many seconds without a byte, if ever.
    RequestBegan {
        idle_seconds: Option<f64>,
    },
    /// This model has added to its answer. That is reported at once, and then no more than a few times a second.
    AnswerGrew {
        model: String,
    },
    RequestEnded,
    /// An extension waits for the user. Dialogs that overlap are reported as one.
    DialogOpened {
        title: Option<String>,
    },
    DialogClosed,
}

/// The model is about to be given a call's result, which may be a refusal.
#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct CallResult {
    pub id: Question,
    pub call: CallId,
    pub tool: String,
    #[cfg_attr(test, ts(type = "unknown"))]
    pub input: Value,
    /// Results with the same content have the same digest.
    pub digest: String,
    pub text: String,
    /// What pi stores beside the text, as JSON.
    pub details: String,
}

/// What is to be changed in a call's result.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Amendment {
    /// This is added at its end.
    pub note: Option<String>,
    /// Each of these is replaced by `blank`.
    pub secrets: Vec<String>,
    pub blank: &'static str,
}
