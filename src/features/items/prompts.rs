//! What the agent is told about an item.

use serde_json::json;

use super::listing::{Listed, Listing};
use super::sequence::MAX_TRIES;
use crate::features::run::Run;
use crate::features::workflow::{Item, ItemPlan, ItemSource, ItemState};
use crate::pi::protocol::ToolInfo;
use crate::text;

pub const REPORT_TOOL: &str = "plan_item_report";
/// A longer plan that has a file is not quoted, and the agent reads what it needs from there.
const QUOTED_PLAN_BYTES: usize = 60_000;
/// A prompt tells of no more items than this, so it does not grow as the run goes on.
const TOLD_ITEMS: usize = 20;
const TITLE_CHARS: usize = 80;
const SUMMARY_CHARS: usize = 300;

pub const NO_REPORT: &str = "Your turn ended without a call to plan_item_report. Nobody is here to answer a question, \
                             so decide for yourself, or report that the item is blocked.";

pub fn report_tool() -> ToolInfo {
    ToolInfo {
        name: REPORT_TOOL,
        description: "End your work on the present item of the plan. Call it last, and by itself.",
        parameters: json!({
            "type": "object",
            "properties": {
                "status": {
                    "type": "string",
                    "enum": ["done", "blocked"],
                    "description": "done if the whole item is implemented; blocked if it cannot be without the user",
                },
                "summary": {
                    "type": "string",
                    "description": "In one or two sentences: what later items need to know, or what blocks this one",
                },
            },
            "required": ["status", "summary"],
        }),
        active: false,
    }
}

pub fn first_try(run: &Run, plan: &ItemPlan, listing: &Listing, entry: &Listed, hint: Option<&str>) -> String {
    let mut parts = vec![format!("Implement this item of the plan, and no other:\n\n<item>\n{}\n</item>", entry.text)];
    parts.extend(hint.map(|hint| format!("An earlier attempt at it did not succeed.\n{hint}")));
    parts.push(whole_plan(plan, listing));
    if !plan.notes.is_empty() {
        parts.push(format!("The user's notes on the plan:\n\n{}", plan.notes));
    }
    parts.extend(earlier_items(run));
    let check = match &plan.check {
        Some(check) => format!(" pi-suite then runs the check itself: {}", check.action.text()),
        None => String::new(),
    };
    parts.push(format!(
        "You work unattended, so ask no questions. Do not tick or edit the plan, do not commit, and do not weaken a \
         test to make it pass. Uncommitted changes that you find are not yours to undo. When you have finished, or \
         cannot go on, call {REPORT_TOOL}.{check}"
    ));
    parts.join("\n\n")
}

fn whole_plan(plan: &ItemPlan, listing: &Listing) -> String {
    match &plan.source {
        ItemSource::File { path, .. } if listing.text.len() > QUOTED_PLAN_BYTES => {
            format!("The whole plan is in {}. Read the parts that bear on this item.", path.display())
        }
        _ => format!("The whole plan, for reference:\n\n<plan>\n{}\n</plan>", listing.text.trim()),
    }
}

fn earlier_items(run: &Run) -> Option<String> {
    let mut lines: Vec<String> = run.items.iter().rev().filter_map(outcome).take(TOLD_ITEMS).collect();
    lines.reverse();
    (!lines.is_empty()).then(|| format!("How the latest items went:\n{}", lines.join("\n")))
}

fn outcome(item: &Item) -> Option<String> {
    let told = match &item.state {
        ItemState::Done => format!("Done. {}", item.report.as_ref().map_or("", |report| &report.summary)),
        state if state.is_set_aside() => {
            format!("Not done, and its changes were taken back. {}", state.reason().unwrap_or_default())
        }
        _ => return None,
    };
    Some(format!("- {}: {}", text::preview(&item.title, TITLE_CHARS), text::preview(&told, SUMMARY_CHARS)))
}

/// `problem` says what went wrong with the try before, and `number` counts from 1.
pub fn next_try(problem: &str, number: u8) -> String {
    format!(
        "{problem}\n\nThe item is not done yet. Finish it, and call {REPORT_TOOL}. This is try {number} of {MAX_TRIES}."
    )
}

/// The review of a whole plan goes back to the answer to this between its rounds.
pub fn before_whole_review(run: &Run, plan: &ItemPlan, listing: &Listing) -> String {
    let place = if plan.commits { "Each item is one of the latest commits." } else { "The changes are not committed." };
    let opening = format!("This plan has been implemented item by item, and a review follows. {place}");
    let closing = "Read the code that it led to. Change nothing yet.".to_owned();
    let parts = [Some(opening), Some(whole_plan(plan, listing)), earlier_items(run), Some(closing)];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}
