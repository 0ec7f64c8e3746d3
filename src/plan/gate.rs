//! What a tool call may do while planning. Tools are allowed by name, and everything else is refused.

use std::collections::BTreeSet;
use std::path::Path;

use super::PlanSource;
use super::shell::{self, Verdict};
use crate::pi::protocol::{Stage, ToolCall};

pub const SUBMIT: &str = "revdiff_submit_plan";
pub const MARK_DONE: &str = "revdiff_mark_done";
/// In pi's agent folder: `{"tool name": true}` for each tool that the user has selected.
pub const TOOLS_FILE: &str = "extensions/plan-tools.json";
pub const BASH: &str = "bash";
/// These stay on while planning, if the user has them on.
pub const READ_TOOLS: [&str; 2] = ["read", BASH];
/// Planning adds these where both [`READ_TOOLS`] are on, since they can then show nothing new.
pub const SEARCH_TOOLS: [&str; 3] = ["grep", "find", "ls"];
pub const FILE_TOOLS: [&str; 2] = ["edit", "write"];
/// The messages that pi-suite sends after a review begin like this. They quote the agent's own plan.
const REVIEW_MESSAGES: [&str; 2] = ["The plan is not approved", "Implement the plan."];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confinement {
    /// No writes.
    Allowlisted,
    /// No writes, and no network, outside sockets or signals to other processes.
    Closed,
    /// There is no sandbox, so only the environment changes.
    None,
}

/// Why commands cannot be confined on this machine.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoSandbox {
    #[error("PI_SUITE_NO_SANDBOX is set")]
    SwitchedOff,
    #[error("the sandbox needs Linux")]
    NotLinux,
    #[error("the sandbox could not be tested: {0}")]
    Untestable(String),
    /// The trial failed, and this is what it printed.
    #[error("{0}")]
    Failed(String),
}

/// What a path must lead to, for `edit` or `write` to be allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathRule {
    MarkdownInProject,
    NamedByUser,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Ruling {
    Allow,
    Refuse { reason: String },
    Shell { command: String, confinement: Confinement },
    File { path: String, rule: PathRule },
}

/// The tools that the model may be offered. `chosen` are pi-suite's own and those that the user selected.
pub fn offered(way: PlanSource, chosen: &BTreeSet<String>) -> BTreeSet<String> {
    let mut names = [&READ_TOOLS[..], &SEARCH_TOOLS].concat();
    if way == PlanSource::File {
        names.extend(FILE_TOOLS);
        names.push(SUBMIT);
    }
    names.into_iter().map(str::to_owned).chain(chosen.iter().cloned()).collect()
}

/// Words a refusal for the model.
pub fn refusal(why: &str) -> String {
    format!("Plan mode refused this: {why}. Nothing was changed.")
}

fn refuse(why: &str) -> Ruling {
    Ruling::Refuse { reason: refusal(why) }
}

pub fn rule(way: PlanSource, chosen: &BTreeSet<String>, has_sandbox: bool, call: &ToolCall) -> Ruling {
    let tool = call.name.as_str();
    if !offered(way, chosen).contains(tool) {
        refuse(&format!("{tool} is off until the plan is approved. Put the change in the plan"))
    } else if tool == BASH {
        rule_on_command(call, has_sandbox)
    } else if FILE_TOOLS.contains(&tool) {
        rule_on_path(call, way)
    } else {
        Ruling::Allow
    }
}

fn rule_on_command(call: &ToolCall, has_sandbox: bool) -> Ruling {
    let Some(command) = call.input["command"].as_str() else { return refuse("bash needs a command") };
    if let Stage::Executing(settings) = &call.stage
        && !has_sandbox
        && let Verdict::Write(why) = shell::judge(&settings.prefix)
    {
        return refuse(&format!("in pi's shellCommandPrefix, {why}, and there is no sandbox here to stop it"));
    }
    let confinement = match shell::judge(command) {
        Verdict::Write(why) => return refuse(&why),
        Verdict::Unknown(why) if call.stage == Stage::Only => {
            return refuse(&format!("{why}, and while another extension runs bash only known read-only commands run"));
        }
        Verdict::Unknown(why) if !has_sandbox => {
            return refuse(&format!("{why}, and with no sandbox here only known read-only commands run"));
        }
        Verdict::Unknown(_) => Confinement::Closed,
        Verdict::Read if has_sandbox => Confinement::Allowlisted,
        Verdict::Read => Confinement::None,
    };
    Ruling::Shell { command: command.to_owned(), confinement }
}

fn rule_on_path(call: &ToolCall, way: PlanSource) -> Ruling {
    let Some(path) = call.input["path"].as_str() else { return refuse(&format!("{} needs a path", call.name)) };
    // Another extension's tool gets the path as the model spelt it, and may read these spellings differently.
    if call.stage == Stage::Only && (path.starts_with(['@', '~']) || path.starts_with("file:") || path.contains("../"))
    {
        return refuse(&format!("{path} is not a plain path. Give it from the project's folder"));
    }
    let rule = match way {
        PlanSource::File => PathRule::MarkdownInProject,
        PlanSource::Conversation => PathRule::NamedByUser,
    };
    Ruling::File { path: path.to_owned(), rule }
}

/// Whether the user wrote the file's path in this message, in full or from the project's folder.
pub fn names_file(message: &str, file: &Path, project: &Path) -> bool {
    if REVIEW_MESSAGES.iter().any(|start| message.starts_with(start)) {
        return false;
    }
    // pi puts the text of a skill or an attached file before the user's own words.
    let own_words = message.rsplit("</skill>").next().unwrap_or_default();
    let own_words = own_words.rsplit("</file>").next().unwrap_or_default();
    let mut spellings = vec![file.display().to_string()];
    if let Ok(relative) = file.strip_prefix(project) {
        spellings.push(relative.display().to_string());
        spellings.push(format!("./{}", relative.display()));
    }
    spellings.iter().any(|spelling| has_whole_path(own_words, spelling))
}

/// `a.rs` is a whole path in "fix a.rs.", and is not one in "src/a.rs" or "a.rs.bak".
fn has_whole_path(text: &str, path: &str) -> bool {
    let continues_path = |c: char| c.is_ascii_alphanumeric() || "/._-~".contains(c);
    text.match_indices(path).any(|(start, _)| {
        let after = text[start + path.len()..].trim_start_matches('.');
        !text[..start].ends_with(continues_path) && !after.starts_with(continues_path)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::pi::protocol::{Question, ShellSettings};
    use crate::plan::{PlanState, prompts};

    fn call(tool: &str, stage: Stage) -> ToolCall {
        let input = json!({"path": "a", "command": "ls"});
        ToolCall { id: Question(1), name: tool.to_owned(), input, stage, messages: Vec::new() }
    }

    #[test]
    fn tools_are_allowed_by_name_and_a_plan_file_stays_markdown() {
        let ruling = |way, chosen: &str, tool| rule(way, &[chosen.to_owned()].into(), true, &call(tool, Stage::Only));
        let file = |rule| Ruling::File { path: "a".to_owned(), rule };
        for tool in ["write", "powershell", "codemode", "mcp__x__y", SUBMIT] {
            assert!(matches!(ruling(PlanSource::Conversation, "edit", tool), Ruling::Refuse { .. }), "{tool}");
        }
        assert_eq!(ruling(PlanSource::Conversation, "deploy", "deploy"), Ruling::Allow);
        assert_eq!(ruling(PlanSource::Conversation, "edit", "edit"), file(PathRule::NamedByUser));
        assert_eq!(ruling(PlanSource::File, "write", "write"), file(PathRule::MarkdownInProject));
    }

    #[test]
    fn a_prefix_that_writes_needs_the_sandbox() {
        let runs = |prefix: &str, has_sandbox| {
            let stage = Stage::Executing(ShellSettings { prefix: prefix.to_owned(), path: None });
            matches!(rule(PlanSource::File, &BTreeSet::new(), has_sandbox, &call(BASH, stage)), Ruling::Shell { .. })
        };
        assert!(runs("date >> log", true));
        assert!(!runs("date >> log", false));
        assert!(runs("source ~/.aliases", false));
        assert!(runs("", false));
    }

    #[test]
    fn a_message_names_a_file_only_by_its_whole_path_in_the_users_own_words() {
        let names = |message: &str| names_file(message, Path::new("/p/src/a.rs"), Path::new("/p"));
        for message in ["fix src/a.rs.", "`./src/a.rs:12`", "@src/a.rs", "(/p/src/a.rs)", "请修改src/a.rs文件"] {
            assert!(names(message), "{message}");
        }
        for message in ["a.rs", "old/src/a.rs", "../src/a.rs", "src/a.rs.bak", "<skill>src/a.rs</skill> go"] {
            assert!(!names(message), "{message}");
        }
        let state = PlanState::default();
        assert!(!names(&prompts::revision(&state, "> Change src/a.rs")));
        assert!(!names(&(prompts::approval(&state, true) + " src/a.rs")));
    }
}
