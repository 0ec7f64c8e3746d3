//! What the model is told about plans: its tools, the system prompt's section, and the user's decisions.

use std::collections::BTreeSet;

use serde_json::json;

use super::gate::{MARK_DONE, SUBMIT};
use super::{PlanPhase, PlanSource, PlanState};
use crate::pi::protocol::ToolInfo;

pub const UNDECIDED: &str = "The review was closed without a decision, so the plan is neither approved nor rejected. Stop here. \
                             When the user wants to go on, call revdiff_submit_plan again.";
pub const NOBODY: &str =
    "Nobody can review a plan in this mode, so it is not approved. Say where the plan is, and stop.";
pub const HANDED_OVER: &str = "The plan is approved, and will be implemented in a fresh context. Do nothing more here.";

pub const EXECUTION: &str = include_str!("../../../assets/prompts/plan-execution.md");
const ENDED: &str = "The plan has ended: all its steps are done.";
const UNTRACKED: &str = "No plan is being carried out now, so there is nothing to tick.";

pub fn tools() -> Vec<ToolInfo> {
    let one = |name: &str, schema| json!({"type": "object", "properties": {name: schema}, "required": [name]});
    vec![
        ToolInfo {
            name: SUBMIT,
            description: "Hand a Markdown plan file to the user for review, and wait for their decision.",
            parameters: one("filePath", json!({"type": "string", "description": "A .md or .mdx file in the project"})),
            active: false,
        },
        ToolInfo {
            name: MARK_DONE,
            description: "Tick one step of the approved plan, once it is really finished.",
            parameters: one(
                "index",
                json!({"type": "integer", "description": "The step's number in the list of open steps. Numbers start at 0"}),
            ),
            active: false,
        },
    ]
}

/// `selected` are the tools that the user has switched on.
pub fn section(state: &PlanState, selected: &BTreeSet<String>) -> Option<String> {
    let planning = include_str!("../../../assets/prompts/plan.md");
    match state.phase {
        PlanPhase::Planning(PlanSource::File) => {
            Some([planning, include_str!("../../../assets/prompts/plan-file.md")].concat())
        }
        PlanPhase::Planning(PlanSource::Conversation) => {
            let may_write = ["edit", "write"].iter().any(|tool| selected.contains(*tool));
            let writing = if may_write {
                "You have a tool that changes files. Use it only for a change that the user explicitly asks for.\n"
            } else {
                ""
            };
            Some([planning, writing, include_str!("../../../assets/prompts/plan-conversation.md")].concat())
        }
        PlanPhase::Executing | PlanPhase::Idle => state.is_guided().then(|| EXECUTION.to_owned()),
    }
}

/// The moving state of an approved plan: where it is, and its open steps under their headings.
pub fn remaining(state: &PlanState) -> String {
    if state.phase != PlanPhase::Executing {
        return if state.is_complete() { ENDED.to_owned() } else { UNTRACKED.to_owned() };
    }
    let path = state.plan.as_ref().and_then(|plan| plan.path.as_ref());
    let place = path.map(|path| format!(" in {}", path.display())).unwrap_or_default();
    let mut text = format!("You are carrying out the approved plan{place}. ");
    let steps = state.steps();
    if steps.is_empty() {
        return text + "It has no steps to tick.";
    }
    text += &format!("As soon as a step is finished, call {MARK_DONE} with its number. These remain:");
    let mut headings: &[String] = &[];
    for tracked in steps.iter().filter(|tracked| tracked.is_open()) {
        if tracked.step.headings != headings {
            headings = &tracked.step.headings;
            text += &format!("\nUnder \"{}\":", headings.join(" > "));
        }
        text += &format!("\n{}{}. {}", "  ".repeat(tracked.step.depth), tracked.number, tracked.step.text);
    }
    text
}

/// With the lines that each is about.
pub fn notes(state: &PlanState) -> String {
    let plan: Vec<&str> = state.plan.iter().flat_map(|plan| plan.text.lines()).collect();
    let each = state.notes.iter().map(|note| match &note.lines {
        None => format!("On the whole plan:\n{}", note.text),
        Some(lines) => {
            let (first, last) = (lines.start() + 1, lines.end() + 1);
            let place = if first == last { format!("line {first}") } else { format!("lines {first} to {last}") };
            crate::diff::notes::cite(&place, "markdown", plan.get(lines.clone()).unwrap_or_default(), &note.text)
        }
    });
    each.collect::<Vec<_>>().join("\n\n")
}

/// The plan itself, where the model does not have it as it now stands.
fn text_if_new(state: &PlanState, fresh: bool) -> Option<String> {
    let plan = state.plan.as_ref().filter(|_| fresh || state.edited)?;
    let lead = if fresh { "This is the plan" } else { "The plan was edited in the review. It now reads" };
    Some(format!("{lead}:\n\n{}", plan.text.trim_end()))
}

pub fn revision(state: &PlanState, notes: &str) -> String {
    let again = if state.source() == Some(PlanSource::File) {
        format!("call {SUBMIT} again")
    } else {
        "propose the whole plan again".to_owned()
    };
    let parts = [
        Some(format!("The plan is not approved yet. Take in these notes, then {again}.")),
        text_if_new(state, false),
        Some(notes.to_owned()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

pub fn approval(state: &PlanState, fresh: bool) -> String {
    let notes = (!state.notes.is_empty()).then(|| format!("Follow these notes as you do:\n\n{}", notes(state)));
    [Some("Implement the plan.".to_owned()), text_if_new(state, fresh), notes]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("\n\n")
}
