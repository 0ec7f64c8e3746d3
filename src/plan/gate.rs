//! What a tool call may do while planning. Tools are allowed by name, and everything else is refused.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Way;
use super::shell::{self, Verdict};

pub const SUBMIT: &str = "revdiff_submit_plan";
pub const MARK_DONE: &str = "revdiff_mark_done";
/// In pi's agent folder: `{"tool name": true}` for each tool that the user has selected.
pub const TOOLS_FILE: &str = "extensions/plan-tools.json";
pub const SAFE_TOOLS: [&str; 5] = ["read", "bash", "grep", "find", "ls"];
const FILE_TOOLS: [&str; 2] = ["edit", "write"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confinement {
    /// No writes.
    Allowlisted,
    /// No writes, and no network, outside sockets or signals to other processes.
    Closed,
    /// There is no sandbox, so only the environment changes.
    None,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Ruling {
    Allow,
    /// With the reason for the model.
    Refuse(String),
    Shell {
        command: String,
        confinement: Confinement,
    },
    /// Allowed if this path leads to Markdown inside the project.
    Markdown {
        path: String,
        must_exist: bool,
    },
}

/// The tools that the model is offered. `chosen` are pi-suite's own and those that the user selected.
pub fn offered(way: Way, chosen: &BTreeSet<String>) -> BTreeSet<String> {
    let for_files = FILE_TOOLS.into_iter().chain([SUBMIT]).filter(|_| way == Way::File);
    SAFE_TOOLS.into_iter().chain(for_files).map(str::to_owned).chain(chosen.iter().cloned()).collect()
}

pub fn rule(way: Way, chosen: &BTreeSet<String>, sandboxed: bool, tool: &str, input: &Value) -> Ruling {
    let refuse = |why: String| Ruling::Refuse(format!("Plan mode refused this: {why}. Nothing was changed."));
    match (tool, input["command"].as_str(), input["path"].as_str()) {
        _ if !offered(way, chosen).contains(tool) => {
            refuse(format!("{tool} is off until the plan is approved. Put the change in the plan"))
        }
        ("bash", None, _) => refuse("bash needs a command".to_owned()),
        ("bash", Some(command), _) => match shell::judge(command) {
            Verdict::Write(why) => refuse(why),
            Verdict::Unknown(why) if !sandboxed => {
                refuse(format!("{why}, and with no sandbox here only known read-only commands run"))
            }
            verdict => {
                let confinement = match verdict {
                    _ if !sandboxed => Confinement::None,
                    Verdict::Read => Confinement::Allowlisted,
                    _ => Confinement::Closed,
                };
                Ruling::Shell { command: command.to_owned(), confinement }
            }
        },
        ("edit" | "write", _, path) if way == Way::File => {
            Ruling::Markdown { path: path.unwrap_or_default().to_owned(), must_exist: tool == "edit" }
        }
        _ => Ruling::Allow,
    }
}
