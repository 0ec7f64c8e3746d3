//! What the agent is told about an item.

use std::path::Path;

use serde_json::json;

use super::listing::Listing;
use super::{Item, ItemKind, ItemState, MAX_TRIES, PlanRun};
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

/// All that an agent with a fresh context needs for an item. `plan_copy` is a file in which it can read the plan.
pub fn briefing(run: &PlanRun, listing: &Listing, item: &Item, plan_copy: Option<&Path>) -> String {
    let plan = run.plan();
    let text = listing.find(&item.id).map_or(&item.title, |entry| &entry.text);
    let mut parts = vec![match item.kind {
        ItemKind::Planned => format!("Implement this item of the plan, and no other:\n\n<item>\n{text}\n</item>"),
        ItemKind::WholeReview => "This plan has been implemented item by item, and then reviewed.".to_owned(),
    }];
    parts.extend(item.hint.as_ref().map(|hint| format!("An earlier attempt at it did not succeed.\n{hint}")));
    if item.attempt.as_ref().is_some_and(|attempt| attempt.has_changes()) {
        parts.push(
            "The work on it was interrupted. What was done so far is in the files, so go on from there.".to_owned(),
        );
    }
    parts.push(whole_plan(listing, plan_copy));
    if !plan.notes.is_empty() {
        parts.push(format!("The user's notes on the plan:\n\n{}", plan.notes));
    }
    parts.extend(earlier_items(run));
    let check = match &plan.check {
        Some(check) => format!(
            " pi-suite then ends whatever you have left running, and runs the check itself: {}",
            check.action.text()
        ),
        None => String::new(),
    };
    let place = match run.project.top {
        Some(_) => {
            "You work unattended in a private copy of the project, so ask no questions. Only its files count, \
                    apart from the ignored ones, so declare any package that you install."
        }
        None => "You work unattended, so ask no questions. Changes that you find are not yours to undo.",
    };
    parts.push(format!(
        "{place} Do not tick or edit the plan, do not commit, and do not weaken a test to make it pass. When you have \
         finished, or cannot go on, call {REPORT_TOOL}.{check}"
    ));
    parts.join("\n\n")
}

fn whole_plan(listing: &Listing, plan_copy: Option<&Path>) -> String {
    match plan_copy {
        Some(path) if listing.text.len() > QUOTED_PLAN_BYTES => {
            format!("The whole plan is in {}. Read the parts that bear on this item.", path.display())
        }
        _ => format!("The whole plan, for reference:\n\n<plan>\n{}\n</plan>", listing.text.trim()),
    }
}

fn earlier_items(run: &PlanRun) -> Option<String> {
    let mut lines: Vec<String> = run.items.iter().rev().filter_map(outcome).take(TOLD_ITEMS).collect();
    lines.reverse();
    (!lines.is_empty()).then(|| format!("How the latest items went:\n{}", lines.join("\n")))
}

fn outcome(item: &Item) -> Option<String> {
    let told = match &item.state {
        ItemState::Done => format!("Done. {}", item.report.as_ref().map_or("", |report| &report.summary)),
        state if state.is_set_aside() => {
            format!("Not done, and its changes were set aside. {}", state.reason().unwrap_or_default())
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

/// The files have something that no commit may have, or can have.
pub fn objections(objections: &[String]) -> String {
    format!("Your changes cannot be taken as they are:\n- {}", objections.join("\n- "))
}

/// The branch has moved, and the item's changes have been merged onto it with conflicts in these files.
pub fn conflicts(files: &[String]) -> String {
    format!(
        "Others have committed meanwhile, and your changes have been merged with theirs. These files have conflicts:\n- {}\n\n\
         Resolve them so that both sides' intent is kept, remove the markers, and call {REPORT_TOOL}.",
        files.join("\n- ")
    )
}

/// A review that has no context of its item goes back to the answer to this between its rounds.
pub fn before_review(run: &PlanRun, listing: &Listing, item: &Item, plan_copy: Option<&Path>) -> String {
    let opening = match item.kind {
        ItemKind::Planned => {
            format!("The uncommitted changes implement one item of a plan, and a review follows: {}", item.title)
        }
        ItemKind::WholeReview if run.plan().commits => {
            "This plan has been implemented item by item, and a review follows. Each item is one of the latest commits."
                .to_owned()
        }
        ItemKind::WholeReview => "This plan has been implemented item by item, and a review follows. Its changes are \
                                  in the latest commit, with whatever else the user had not committed."
            .to_owned(),
    };
    let closing = "Read the code that it led to. Change nothing yet.".to_owned();
    let parts = [Some(opening), Some(whole_plan(listing, plan_copy)), earlier_items(run), Some(closing)];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}
