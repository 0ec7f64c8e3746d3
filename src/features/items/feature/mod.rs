//! Items in a conversation: the form that starts a run, the agent's report, and the steps that the runner hands over.

mod commands;
mod history;
mod steps;

use std::path::Path;

use serde_json::Value;

use self::commands::Surveying;
pub use self::commands::{Draft, ItemAction};
pub use self::history::{changes_of_item, origin_at};
use self::steps::StepAtWork;
use super::jobs::{ItemJob, ItemJobDone};
use super::prompts::{self, REPORT_TOOL};
use super::setup::SetupError;
use crate::checkpoint::{CheckpointDone, CheckpointJob, NoCheckpoint};
use crate::config::prefs::Prefs;
use crate::engine::queue::Owner;
use crate::features::checklist::ChecklistFeature;
use crate::features::plan::Planner;
use crate::features::run::Runs;
use crate::features::timeline::Timeline;
use crate::features::workflow::{ItemReport, ItemSource, Library};
use crate::features::{Context, Feature, Opening};
use crate::pi::protocol::{Question, Reply, Ticket, ToolInfo, ToolOutcome};

const OWNER: Owner = Owner("the plan's items");
/// A longer summary is cut.
const SUMMARY_CHARS: usize = 2000;

/// The features that items are built on.
pub struct Partners<'a> {
    pub runs: &'a mut Runs,
    pub timeline: &'a mut Timeline,
    pub checklist: &'a mut ChecklistFeature,
    pub plan: &'a mut Planner,
    pub library: &'a Library,
}

/// What items need from the host.
pub enum ItemRequest {
    Job(ItemJob),
    Checkpoint(CheckpointJob),
}

/// What the host has answered.
enum Done {
    Job(Result<ItemJobDone, SetupError>),
    Checkpoint(Result<CheckpointDone, NoCheckpoint>),
}

#[derive(Default)]
pub struct Items {
    /// The engine takes these, and passes them to the host.
    requests: Vec<(Ticket, ItemRequest)>,
    /// The requests that the host has yet to answer.
    unanswered: Vec<Ticket>,
    answers: Vec<(Ticket, Done)>,
    /// The calls of the report tool that have yet to get their result.
    reports: Vec<(Question, ItemReport)>,
    at_work: Option<StepAtWork>,
    /// A run of items has been active, and has not been tidied up after.
    owes_tidying: bool,
    surveying: Option<(Ticket, Surveying)>,
    draft: Option<Draft>,
    /// The user's last choices, by the project's folder.
    remembered: Prefs,
}

impl Items {
    pub fn take_requests(&mut self) -> Vec<(Ticket, ItemRequest)> {
        std::mem::take(&mut self.requests)
    }

    pub fn awaits(&self, ticket: Ticket) -> bool {
        self.unanswered.contains(&ticket)
    }

    pub fn on_job_done(&mut self, ticket: Ticket, done: Result<ItemJobDone, SetupError>) {
        self.answers.push((ticket, Done::Job(done)));
    }

    pub fn on_checkpoint(&mut self, ticket: Ticket, done: Result<CheckpointDone, NoCheckpoint>) {
        self.answers.push((ticket, Done::Checkpoint(done)));
    }

    fn request(&mut self, cx: &mut Context, request: ItemRequest) -> Ticket {
        let ticket = cx.ticket();
        self.requests.push((ticket, request));
        self.unanswered.push(ticket);
        ticket
    }

    /// Does whatever is due, as [`Feature::advance`] does for a feature that needs no other. Returns whether it did.
    pub fn advance_with(&mut self, cx: &mut Context, partners: &mut Partners) -> bool {
        let mut any = !self.reports.is_empty() || !self.answers.is_empty();
        for (id, report) in std::mem::take(&mut self.reports) {
            let details = serde_json::json!({ "summary": report.summary });
            let outcome = if partners.runs.take_item_report(cx, report) {
                ToolOutcome { details, ends_turn: true, ..ToolOutcome::result("Noted. End your turn now.") }
            } else {
                ToolOutcome::refusal("No item is waiting for a report.")
            };
            cx.reply(id, Reply::Tool(outcome));
        }
        for (ticket, done) in std::mem::take(&mut self.answers) {
            self.unanswered.retain(|other| *other != ticket);
            match (self.surveying.take_if(|(awaited, _)| *awaited == ticket), done) {
                (Some((_, purpose)), Done::Job(done)) => self.on_surveyed(cx, partners, purpose, done),
                (_, done) => self.on_step_answered(cx, partners, ticket, done),
            }
        }
        any |= self.advance_step(cx, partners);

        let source = partners.runs.active_run().and_then(|run| run.item_plan()).map(|plan| &plan.source);
        partners.checklist.set_read_only(source == Some(&ItemSource::Checklist));
        partners.plan.offer_tool(cx, REPORT_TOOL, source.is_some());
        any
    }
}

impl Feature for Items {
    fn owner(&self) -> Option<Owner> {
        Some(OWNER)
    }

    fn on_opened(&mut self, _cx: &mut Context, opening: &Opening) {
        if *opening == Opening::Anew {
            self.draft = None;
            self.surveying = None;
        }
    }

    fn on_prefs(&mut self, _cx: &mut Context, _file: &Path, prefs: Prefs) -> Vec<String> {
        self.remembered = prefs;
        Vec::new()
    }

    fn is_busy(&self) -> bool {
        !self.unanswered.is_empty() || self.owes_tidying
    }

    fn tools(&self) -> Vec<ToolInfo> {
        vec![prompts::report_tool()]
    }

    fn on_tool(&mut self, cx: &mut Context, id: Question, _name: &str, input: &Value) {
        match serde_json::from_value::<ItemReport>(input.clone()) {
            Ok(mut report) => {
                report.summary = crate::text::preview(&report.summary, SUMMARY_CHARS);
                self.reports.push((id, report));
            }
            Err(why) => cx.reply(id, Reply::Tool(ToolOutcome::refusal(&format!("That is no report: {why}.")))),
        }
    }
}
