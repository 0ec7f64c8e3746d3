//! What a tool call may do while planning. Tools are allowed by name, and everything else is refused.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::PlanSource;
use super::shell::{self, Verdict};
use super::state::{ENTRY, PI_PLAN_ENTRY};
use crate::pi::protocol::{Guard, Stage, ToolCall};
use crate::pi::session::{Kind, Session};
use crate::sandbox::Confinement;
use crate::text::Digest;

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

/// While planning, a call that cannot be judged must not run.
pub fn guard() -> Guard {
    Guard { refusal_without_link: refusal("the link to pi-suite is lost") }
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

/// What a stored plan state says about the messages that follow it.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReviewRecord {
    #[serde(alias = "latestPlan")]
    plan: Option<IgnoredAny>,
    review_messages: Option<Vec<Digest>>,
}

/// Leaves out the messages that were sent after a review, because they quote the agent's own plan. pi-plan and
/// earlier versions kept no record of those, so whatever was sent while they held a plan is left out too.
pub fn users_own<'a>(messages: &'a [String], session: &Session) -> Vec<&'a str> {
    let mut left_out: HashSet<Digest> = HashSet::new();
    let mut is_unrecorded = false;
    for entry in session.branch() {
        if let Some(data) = entry.custom(ENTRY).or(entry.custom(PI_PLAN_ENTRY)) {
            let record: ReviewRecord = serde_json::from_str(data.get()).unwrap_or_default();
            is_unrecorded = record.plan.is_some() && record.review_messages.is_none();
            left_out.extend(record.review_messages.unwrap_or_default());
        } else if is_unrecorded && let Kind::User { text, .. } = &entry.kind {
            left_out.insert(text.clone());
        }
    }
    let mut own = Vec::new();
    for message in messages {
        let sent = Digest::of(message);
        if !left_out.iter().any(|typed| session.is_message(&sent, typed)) {
            own.push(message.as_str());
        }
    }
    own
}

/// Whether the user wrote the file's path in this message, in full or from the project's folder.
pub fn names_file(message: &str, file: &Path, project: &Path) -> bool {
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
    use crate::features::plan::PlanState;
    use crate::pi::protocol::{Question, ShellSettings};
    use crate::pi::session::tests::Transcript;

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
    }

    #[test]
    fn a_review_message_is_known_by_its_record_and_not_by_its_words() {
        let messages = ["before", "old notes", "notes", "Implement the plan. Begin with a.rs"].map(str::to_owned);
        let mut pi = Transcript::default();
        pi.answered(&messages[0]);
        let unrecorded = json!({"v": 1, "plan": {"text": "Change a.rs"}});
        pi.add("custom", json!({"customType": ENTRY, "data": unrecorded}));
        pi.answered(&messages[1]);
        let mut state = PlanState::default();
        state.review_messages.push(Digest::of(&messages[2]));
        pi.add("custom", json!({"customType": ENTRY, "data": state}));
        pi.answered(&messages[2]);
        pi.answered(&messages[3]);
        assert_eq!(users_own(&messages, &pi.session()), [&messages[0], &messages[3]]);
    }
}
