//! What a worker does for its conductor. It carries each assignment out as a run of steps, and tells how that goes.

use std::collections::VecDeque;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::confined::ToolSandbox;
use super::io;
use crate::engine::queue::Owner;
use crate::features::conductor::prompts::tools::{self, REPORT_TOOL, VERDICT_TOOL, VERIFIERS_TOOLS};
use crate::features::conductor::protocol::{Assignment, FromWorker, Role, ToWorker, TurnEnd};
use crate::features::conductor::{ItemReport, Verdict, VerdictStatus};
use crate::features::run::{self, Agreed, Outcome, RunStart, RunState, Runs, TurnFault};
use crate::features::workflow::Source;
use crate::features::{Context, Feature, Features, Problem, Show};
use crate::pi::protocol::{Activity, Level, Question, Reply, Stage, ToolCall, ToolInfo, ToolOutcome};
use crate::pi::session::Usage;
use crate::sandbox::Policy;
use crate::text;

const OWNER: Owner = Owner("the conductor");
/// A longer summary is cut.
const SUMMARY_CHARACTERS: usize = 2000;
const SENTENCE_CHARACTERS: usize = 600;
const DOING_CHARACTERS: usize = 200;

/// In any pi-suite but a worker, this does nothing.
#[derive(Default)]
pub struct Serving {
    role: Option<WorkerRole>,
    sandbox: Option<ToolSandbox>,
    /// The conversation that the conductor has been told of.
    announced: Option<String>,
    /// These wait until pi is ready.
    orders: VecDeque<ToWorker>,
    /// The conductor waits for the end of the assignment that began or was resumed at this time.
    at_work_since: Option<Timestamp>,
    /// Who the model is in the latest assignment.
    models_role: Role,
    /// The plan, as the latest assignment has it for the system prompt.
    plan: Option<String>,
    /// The conductor has been told that a model answers the latest assignment.
    has_told_of_answer: bool,
    usage_told: Usage,
    dialogs_to_decline: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WorkerRole {
    /// The user can be called to answer an extension's question.
    Attended,
    Unattended,
}

pub(super) fn tell(cx: &mut Context, message: FromWorker) {
    cx.request(OWNER, io::tell_conductor(message), |_, _, _| {});
}

impl Serving {
    pub fn become_worker(&mut self, role: WorkerRole, sandbox: Option<ToolSandbox>) {
        self.role = Some(role);
        self.sandbox = sandbox;
    }

    pub fn sandbox(&self) -> Option<&ToolSandbox> {
        self.sandbox.as_ref()
    }

    pub fn plan_section(&self) -> Option<(&'static str, String)> {
        Some(("plan", self.plan.clone()?))
    }

    pub fn is_worker(&self) -> bool {
        self.role.is_some()
    }

    /// This grows with each dialog that nobody will answer. Only a view can press Esc in pi.
    pub fn dialogs_to_decline(&self) -> usize {
        self.dialogs_to_decline
    }

    pub(super) fn take_order(&mut self, order: ToWorker) {
        self.orders.push_back(order);
    }

    pub fn on_tool_call(&self, cx: &mut Context, call: &ToolCall) {
        if self.is_worker()
            && ![REPORT_TOOL, VERDICT_TOOL].contains(&&*call.name)
            && !matches!(call.stage, Stage::Executing(_))
        {
            let subject = ["command", "pattern", "path"].iter().find_map(|field| call.input[field].as_str());
            let doing = subject.map_or(call.name.clone(), |subject| format!("{}: {subject}", call.name));
            tell(cx, FromWorker::Doing(text::preview(&doing, DOING_CHARACTERS)));
        }
    }

    /// Why the call may not run, if the verifier has made it. Another extension may have switched its tool on.
    pub fn refusal_for_verifier(&self, call: &ToolCall) -> Option<String> {
        let is_refused = self.models_role == Role::Verifier && !VERIFIERS_TOOLS.contains(&&*call.name);
        is_refused.then(|| format!("The verifier can only read. Its tools are {}.", VERIFIERS_TOOLS.join(", ")))
    }

    pub fn on_activity(&mut self, cx: &mut Context, activity: &Activity) {
        match (activity, self.role) {
            (Activity::DialogOpened { title }, Some(role)) => {
                let title = text::preview(title.as_deref().unwrap_or("an extension has opened a dialog"), 80);
                if role == WorkerRole::Attended {
                    return tell(cx, FromWorker::Dialog(Some(title)));
                }
                self.dialogs_to_decline += 1;
                cx.notify(Level::Warning, &format!("An extension's question was declined, as nobody is here: {title}"));
            }
            (Activity::AnswerGrew { model }, Some(_)) if !self.has_told_of_answer => {
                self.has_told_of_answer = true;
                tell(cx, FromWorker::Answering(model.clone()));
            }
            (Activity::DialogClosed, Some(WorkerRole::Attended)) => tell(cx, FromWorker::Dialog(None)),
            _ => {}
        }
    }

    fn announce_conversation(&mut self, cx: &mut Context) {
        if self.announced.is_none() {
            cx.request(OWNER, io::listen_to_conductor(), |_, cx, listening| cx.report(listening));
        }
        self.announced = Some(cx.conversation().to_owned());
        self.usage_told = cx.session().usage();
        let session = cx.info().and_then(|info| Some(info.cwd.join(info.file.as_ref()?)));
        tell(cx, FromWorker::Ready { session });
    }

    fn tell_usage(&mut self, cx: &mut Context) {
        let all = cx.session().usage();
        if all != self.usage_told && self.announced.as_deref() == Some(cx.conversation()) {
            let usage = all.since(std::mem::replace(&mut self.usage_told, all));
            let turn_goes_on = cx.session().is_in_mid_turn();
            tell(cx, FromWorker::Used { usage, turn_goes_on });
        }
    }
}

/// Passes on what a view of this pi-suite is shown.
pub fn relay(features: &Features, cx: &mut Context, show: &Show) {
    let Some(run) = features.runs.run().filter(|_| features.serving.at_work_since.is_some()) else { return };
    let message = match show.clone() {
        Show::Step(update) => {
            let step = run.listed_step(update.index);
            if let Some(sandbox) = features.serving.sandbox() {
                sandbox.on_command_output(cx, &step.progress.output);
            }
            FromWorker::Step(update.index, Box::new(step))
        }
        Show::Output(bytes) => FromWorker::Output(bytes),
        Show::Wait { wait, reason, .. } => FromWorker::Waits { wait, reason },
        Show::Notice(level @ (Level::Warning | Level::Error), text) => FromWorker::Notice(level, text),
        Show::Alert(text) => FromWorker::Alert(text),
        _ => return,
    };
    tell(cx, message);
}

/// Does whatever is due, as [`Feature::advance`] does for a feature that needs no other. Returns whether it did.
pub fn advance(features: &mut Features, cx: &mut Context) -> bool {
    if !features.serving.is_worker() || !cx.is_linked() {
        return false;
    }
    let serving = &mut features.serving;
    if serving.announced.as_deref() != Some(cx.conversation()) {
        serving.announce_conversation(cx);
    }
    serving.tell_usage(cx);
    if let Some((model, until)) = features.runs.providers().and_then(|providers| providers.news.take()) {
        tell(cx, FromWorker::Outage(model, until));
    }
    let is_assignment_active = features.runs.active_run().is_some_and(|run| run.program.source == Source::Assignment);
    match serving.at_work_since {
        Some(since) if !features.runs.is_busy() => {
            serving.at_work_since = None;
            tell_of_end(cx, end_of(&features.runs), since, serving.models_role);
        }
        None if is_assignment_active => {
            serving.at_work_since = Some(cx.now());
            tell(cx, FromWorker::Resumed);
        }
        _ => {}
    }
    let Some(order) = serving.orders.pop_front() else { return false };
    // An assignment that has ended meanwhile needs no pause and no push, and says so itself.
    match order {
        ToWorker::Assign(assignment) => match begin(features, cx, *assignment) {
            Ok(()) => features.serving.at_work_since = Some(cx.now()),
            Err(problem) => tell(cx, FromWorker::Halted(TurnEnd::Failed(problem.to_string()))),
        },
        ToWorker::Pause { at_once } => drop(features.runs.pause(cx, at_once)),
        ToWorker::PressOn if is_assignment_active => drop(features.runs.resume(cx, false)),
        ToWorker::PressOn => {}
        ToWorker::Outage(model, until) => {
            if let Some(providers) = features.runs.providers() {
                providers.outages.share(model, until);
            }
        }
    }
    true
}

fn begin(features: &mut Features, cx: &mut Context, assignment: Assignment) -> Result<(), Problem> {
    features.serving.models_role = assignment.role;
    features.serving.plan = Some(assignment.plan);
    features.serving.has_told_of_answer = false;
    let is_verifier = assignment.role == Role::Verifier;
    features.plan.offer_tool(cx, REPORT_TOOL, !is_verifier);
    features.plan.offer_tool(cx, VERDICT_TOOL, is_verifier);
    features.plan.offer_only(cx, is_verifier.then_some(&VERIFIERS_TOOLS));
    let own = features.runs.run().filter(|run| assignment.resumes && run.program.source == Source::Assignment);
    let goes_on = match own.map(run::Run::is_active) {
        Some(true) => true,
        Some(false) => features.runs.resume(cx, false).is_ok(),
        None => false,
    };
    if !goes_on {
        run::start(features, cx, RunStart::of(assignment.program, Agreed::Everything))?;
    }
    if let Some(providers) = features.runs.providers() {
        providers.has_answered = assignment.has_model_answered;
        // The conductor knows whether the user has ended a wait since the last assignment.
        providers.outages.end_waits(cx.now());
        for (model, until) in assignment.outages {
            providers.outages.share(model, until);
        }
    }
    Ok(())
}

fn end_of(runs: &Runs) -> TurnEnd {
    let Some(run) = runs.run() else { return TurnEnd::Stopped };
    match (&run.state, run.failure()) {
        (RunState::Paused(reason), _) => TurnEnd::Paused(reason.clone()),
        (_, Some((_, why))) => match runs.turn_fault() {
            Some(TurnFault::Spoilt) => TurnEnd::Spoilt(why.to_owned()),
            Some(TurnFault::Refused) => TurnEnd::Refused(why.to_owned()),
            None => TurnEnd::Failed(why.to_owned()),
        },
        (RunState::Ended(Outcome::Succeeded), _) => TurnEnd::Finished,
        (RunState::Ended(Outcome::Failed), _) => TurnEnd::MissedGoal,
        (RunState::Ended(Outcome::Stopped) | RunState::Active, _) => TurnEnd::Stopped,
    }
}

fn tell_of_end(cx: &mut Context, end: TurnEnd, since: Timestamp, role: Role) {
    if let Some(answer) =
        cx.session().last_answer().filter(|answer| answer.written.as_millisecond() >= since.as_millisecond())
        && role != Role::Verifier
    {
        tell(cx, FromWorker::Answer(answer.text.clone()));
    }
    if let Some(leaf) = cx.session().position().leaf {
        tell(cx, FromWorker::ContextEnd(leaf));
    }
    // A turn that is resumed may still need its server.
    if !matches!(end, TurnEnd::Paused(_)) {
        cx.request(OWNER, io::kill_strays(), |_, _, _| {});
    }
    tell(cx, FromWorker::Halted(end));
}

impl Feature for Serving {
    fn tools(&self) -> Vec<ToolInfo> {
        self.role.iter().flat_map(|_| [tools::report_tool(), tools::verdict_tool()]).collect()
    }

    fn section(&self, _active_tools: &[String]) -> Option<(&'static str, String)> {
        self.sandbox
            .as_ref()
            .filter(|_| self.models_role != Role::Verifier)
            .map(|_| ("sandbox", Policy::RULES.to_owned()))
    }

    fn on_tool(&mut self, cx: &mut Context, id: Question, name: &str, input: &Value) {
        let ending = match (name, self.models_role) {
            (REPORT_TOOL, Role::Agent) => read_report(input),
            (VERDICT_TOOL, Role::Verifier) => read_verdict(input),
            _ => Err("No item is waiting for that.".to_owned()),
        };
        let outcome = match ending {
            Ok((summary, message)) => {
                tell(cx, message);
                let details = serde_json::json!({ "summary": summary });
                ToolOutcome { details, ends_turn: true, ..ToolOutcome::result("Noted. End your turn now.") }
            }
            Err(why) => ToolOutcome::refusal(&why),
        };
        cx.reply(id, Reply::Tool(outcome));
    }
}

/// Gives the line for pi's transcript, and the message for the conductor.
fn read_report(input: &Value) -> Result<(String, FromWorker), String> {
    let mut report = ItemReport::deserialize(input).map_err(|why| format!("That is no report: {why}."))?;
    let sentence = |text: &String| Some(text::preview(text, SENTENCE_CHARACTERS)).filter(|line| !line.is_empty());
    report.summary = text::preview(&report.summary, SUMMARY_CHARACTERS);
    report.subject = report.subject.as_ref().and_then(sentence);
    report.decisions = report.decisions.iter().filter_map(sentence).collect();
    Ok((report.summary.clone(), FromWorker::Report(report)))
}

fn read_verdict(input: &Value) -> Result<(String, FromWorker), String> {
    let mut verdict = Verdict::deserialize(input).map_err(|why| format!("That is no verdict: {why}."))?;
    verdict.reason = text::preview(&verdict.reason, SUMMARY_CHARACTERS);
    if verdict.reason.is_empty() && verdict.status == VerdictStatus::Unmet {
        return Err("Give a reason, which quotes the part of the item that is missing.".to_owned());
    }
    Ok((format!("{}: {}", verdict.status, verdict.reason), FromWorker::Verdict(verdict)))
}
