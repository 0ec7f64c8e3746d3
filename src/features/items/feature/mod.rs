//! Items in a conversation: the form that starts a run, the agent's report, and the steps that the runner hands over.

pub mod commands;
mod history;
mod steps;

use serde_json::Value;

pub use self::commands::{Draft, ItemAction, act};
pub use self::history::changes_of_item;
use super::prompts::{self, REPORT_TOOL};
use crate::config::prefs::Prefs;
use crate::engine::queue::Owner;
use crate::features::workflow::{ItemReport, ItemSource};
use crate::features::{Context, Feature, Features, Opening};
use crate::pi::protocol::{Question, Reply, Ticket, ToolInfo, ToolOutcome};

const STEPS: Owner = Owner("the plan's items");
const FORM: Owner = Owner("the form for a plan");
/// A longer summary is cut.
const SUMMARY_CHARS: usize = 2000;

#[derive(Default)]
pub struct Items {
    /// The runner's ticket for the step that has been begun.
    at_work: Option<Ticket>,
    /// A run of items has been active, and has not been tidied up after.
    owes_tidying: bool,
    draft: Option<Draft>,
    /// The user's last choices, by the project's folder.
    remembered: Prefs,
}

/// Does whatever is due, as [`Feature::advance`] does for a feature that needs no other. Returns whether it did.
pub fn advance(features: &mut Features, cx: &mut Context) -> bool {
    let has_stepped = steps::advance(features, cx);
    let source = features.runs.active_run().and_then(|run| run.item_plan()).map(|plan| &plan.source);
    features.checklist.set_read_only(source == Some(&ItemSource::Checklist));
    features.plan.offer_tool(cx, REPORT_TOOL, source.is_some());
    has_stepped
}

fn take_report(features: &mut Features, cx: &mut Context, id: Question, report: ItemReport) {
    let details = serde_json::json!({ "summary": report.summary });
    let outcome = if features.runs.take_item_report(cx, report) {
        ToolOutcome { details, ends_turn: true, ..ToolOutcome::result("Noted. End your turn now.") }
    } else {
        ToolOutcome::refusal("No item is waiting for a report.")
    };
    cx.reply(id, Reply::Tool(outcome));
}

impl Feature for Items {
    fn on_opened(&mut self, cx: &mut Context, opening: &Opening) {
        if *opening == Opening::Anew {
            self.draft = None;
            cx.abandon(FORM);
        }
    }

    fn is_busy(&self) -> bool {
        self.owes_tidying
    }

    fn tools(&self) -> Vec<ToolInfo> {
        vec![prompts::report_tool()]
    }

    fn on_tool(&mut self, cx: &mut Context, id: Question, _name: &str, input: &Value) {
        match serde_json::from_value::<ItemReport>(input.clone()) {
            Ok(mut report) => {
                report.summary = crate::text::preview(&report.summary, SUMMARY_CHARS);
                cx.then(move |features, cx| take_report(features, cx, id, report));
            }
            Err(why) => cx.reply(id, Reply::Tool(ToolOutcome::refusal(&format!("That is no report: {why}.")))),
        }
    }
}
