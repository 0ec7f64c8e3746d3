//! The messages about which tools the model has, and whether a call may run.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Question;

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ToolCall {
    pub id: Question,
    pub name: String,
    #[cfg_attr(test, ts(type = "unknown"))]
    pub input: Value,
    pub stage: Stage,
    /// The user's messages on this branch, for a tool in [`SetActiveTools::with_messages`].
    pub messages: Vec<String>,
}

/// When the bridge asks about a call. It asks twice about a tool that it intercepts, and once about any other.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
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
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ShellSettings {
    pub prefix: String,
    pub path: Option<PathBuf>,
}

/// The default lets the call through as it is.
#[derive(Debug, Clone, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Gate {
    block: Option<String>,
    /// Fields that replace the call's own, at [`Stage::Executing`]. A command then runs without pi's prefix.
    #[cfg_attr(test, ts(type = "object | null"))]
    input: Option<Value>,
    lock: Option<Lock>,
}

/// If a later extension changes this field of the input, the call is blocked for this reason.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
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
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SetActiveTools {
    /// When this is given, all other tools are switched off.
    pub keep: Option<BTreeSet<String>>,
    pub guard: Option<Guard>,
    pub add: BTreeSet<String>,
    pub remove: BTreeSet<String>,
    pub extras: Extras,
    /// The built-in tools that the bridge stands in for from the next prompt on.
    pub intercept: Vec<&'static str>,
    /// The tools whose calls come with the user's messages.
    pub with_messages: Vec<&'static str>,
}

/// While there is a guard, no tool runs without the host's answer, and that answer may wait for the user.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Guard {
    /// The bridge blocks a call for this reason if it cannot reach the host.
    pub refusal_without_link: String,
}

/// The tools in `add` are switched on only if all those in `needs` are on.
#[derive(Debug, Clone, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Extras {
    pub add: Vec<&'static str>,
    pub needs: Vec<&'static str>,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ToolsChanged {
    pub all: Vec<ToolSummary>,
    pub hidden: Vec<String>,
    pub added: Vec<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ToolSummary {
    pub name: String,
    pub description: String,
    pub active: bool,
    /// Whether it is pi's own, and no other extension has replaced it.
    pub builtin: bool,
}
