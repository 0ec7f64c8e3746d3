//! Builds a run's report from the run, the timeline's spans and the agent's last answer.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::needs::needs_of_items;
use super::{CheckpointPair, FileReport, Need, Outcome, Report, StepCounts, StepReport, StepStatus, reported_items};
use crate::checkpoint::SpanId;
use crate::features::Context;
use crate::features::conductor::PlanRun;
use crate::features::run::state::{ListedStep, run_id};
use crate::features::run::{self, LatestRun, Run, RunState, Status, StatusKind};
use crate::features::timeline::{Span, Timeline};
use crate::features::workflow::Action;
use crate::text;

const STEP_TEXT_CHARACTERS: usize = 80;
/// Of a command that was allowed to fail, the report keeps this many lines.
const TOLERATED_LINES: usize = 20;

/// Where a run belongs. It stays there when a pi-suite with another conversation mends one of its items.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RunHome {
    pub conversation: String,
    pub project: PathBuf,
    pub session_file: Option<PathBuf>,
    pub pi_options: Vec<String>,
}

/// What is gathered for the report of one run.
pub(super) struct ReportDraft {
    pub began: Timestamp,
    home: RunHome,
    /// The latest state of the run's spans, by the index of their step.
    spans: BTreeMap<usize, BTreeMap<SpanId, Span>>,
    answer: Option<Arc<str>>,
    /// How many of the session's entries have been looked through.
    entries_seen: usize,
}

impl ReportDraft {
    pub fn new(began: Timestamp, home: RunHome) -> Self {
        Self { began, home, spans: BTreeMap::new(), answer: None, entries_seen: 0 }
    }

    pub fn knows_its_conversation(&self) -> bool {
        !self.home.conversation.is_empty()
    }

    /// The run's conversation is not open, so its entries are read from the start when it is again.
    pub fn leave_conversation(&mut self) {
        self.entries_seen = 0;
    }

    /// Takes in what the run's conversation has gained, and returns whether that is any entry. Each change to a run is
    /// an entry, so without one the report is current.
    pub fn gather(&mut self, cx: &Context, timeline: &Timeline) -> bool {
        if let Some(info) = cx.info().filter(|info| info.id == cx.conversation()) {
            self.home = RunHome {
                conversation: info.id.clone(),
                project: info.cwd.clone(),
                session_file: info.file.as_ref().map(|file| info.cwd.join(file)),
                pi_options: cx.pi_options().to_vec(),
            };
        }
        let session = cx.session();
        let new_entries = session.entries().get(self.entries_seen..).unwrap_or_default();
        self.entries_seen = session.entries().len();
        for span in new_entries.iter().filter_map(Span::stored_in) {
            self.add_span(&span);
        }
        for span in timeline.unstored_spans() {
            self.add_span(span);
        }
        if let Some(answer) = session.last_answer().filter(|answer| answer.written >= self.began) {
            self.answer = Some(Arc::clone(&answer.text));
        }
        !new_entries.is_empty()
    }

    fn add_span(&mut self, span: &Span) {
        if let Some(origin) = span.origin.as_ref().filter(|origin| origin.began == self.began)
            && let Some(index) = origin.index
            && span.tally.is_some()
        {
            self.spans.entry(index).or_default().entry(span.id.clone()).or_insert_with(|| span.clone());
        }
    }

    pub fn build(&self, run: LatestRun, now: Timestamp) -> Report {
        let outcome = match run.state() {
            RunState::Active => Outcome::Running,
            RunState::Paused(_) => Outcome::Paused,
            RunState::Ended(run::Outcome::Succeeded) => Outcome::Succeeded,
            RunState::Ended(run::Outcome::Failed) => Outcome::Failed,
            RunState::Ended(run::Outcome::Stopped) => Outcome::Stopped,
        };
        let (title, spent, current_step) = (run.program().title.clone(), run.spent(), run.place());
        let summary = match &current_step {
            Some(step) if run.is_active() => format!("{title} is running, at {step}"),
            _ => run.headline(),
        };
        let plan = run.plan_run();
        let has_more_to_do = plan.is_some_and(|plan| plan.undone_items() > 0 || plan.failed_last_check().is_some());
        let can_go_on = !matches!(run.state(), RunState::Ended(_)) || run.has_failed_step() || has_more_to_do;
        let items = plan.map(reported_items).unwrap_or_default();
        let check = plan.and_then(|plan| plan.plan().check.as_ref());
        let (step_details, run_needs, changed_files): (Vec<StepReport>, _, _) = match run {
            LatestRun::Steps(run) => {
                let shown = (0..run.steps.len()).filter(|&index| run.shows(index));
                let steps = shown.map(|index| self.with_changes(build_step(&run.listed_step(index), index, now)));
                (steps.collect(), needs_of_steps(run), run.changed.clone())
            }
            LatestRun::Plan(conductor) => {
                let run = conductor.run();
                let steps = run.steps.iter().enumerate().map(|(index, step)| StepReport {
                    item: step.item.map(|item| run.number_of(item)),
                    ..build_step(step, index, now)
                });
                (steps.collect(), needs_of_plan(run), run.changed_files().filter(|_| !run.is_active()))
            }
        };
        let count = |status: StepStatus| step_details.iter().filter(|step| step.status == status).count();
        let RunHome { conversation, project, session_file, pi_options } = self.home.clone();
        Report {
            v: super::VERSION,
            id: run_id(self.began),
            title,
            outcome,
            summary,
            needs_you: run_needs.iter().cloned().chain(needs_of_items(&items).iter().map(Need::line)).collect(),
            run_needs,
            resume: session_file.as_deref().filter(|_| can_go_on).and_then(resume_command),
            current_step,
            project,
            conversation,
            session_file,
            pi_options,
            began: self.began,
            updated: now,
            steps: StepCounts {
                done: count(StepStatus::Done),
                skipped: count(StepStatus::Skipped),
                allowed_to_fail: count(StepStatus::AllowedToFail),
                failed: count(StepStatus::Failed),
            },
            seconds: spent.time.as_secs_f64(),
            tokens: spent.usage.tokens,
            cost: spent.usage.cost,
            cached_share: spent.usage.cached_share(),
            changed_files,
            totals: run.totals(),
            answer: plan.map_or(&self.answer, |plan| &plan.overall.answer).clone(),
            items,
            check: check.map(|check| check.action.text().to_owned()),
            check_seconds: check.and_then(|check| check.options.timeout).map(|limit| limit.seconds().as_secs_f64()),
            last_check: plan.and_then(|plan| plan.overall.last_check.clone()),
            waiting_branch: plan.filter(|plan| plan.overall.why_waiting.is_some()).map(PlanRun::waiting_branch),
            changed_ignored: plan.into_iter().flat_map(|plan| plan.overall.changed_ignored.iter().cloned()).collect(),
            sandbox: plan.and_then(|plan| plan.overall.sandbox.clone()),
            refused: plan.map(|plan| plan.overall.refused.clone()).unwrap_or_default(),
            step_details,
        }
    }

    fn with_changes(&self, mut step: StepReport) -> StepReport {
        for span in self.spans.get(&step.index).into_iter().flat_map(BTreeMap::values) {
            add_changes(&mut step, span);
        }
        step
    }
}

fn build_step(listed: &ListedStep, index: usize, now: Timestamp) -> StepReport {
    let progress = &listed.progress;
    StepReport {
        index,
        phase: listed.phase.clone(),
        step: listed.label.clone(),
        text: text::preview(&listed.text, STEP_TEXT_CHARACTERS),
        status: match progress.status.kind() {
            StatusKind::Waiting => StepStatus::Waiting,
            StatusKind::Running => StepStatus::Running,
            StatusKind::Done => StepStatus::Done,
            StatusKind::Skipped | StatusKind::Unneeded => StepStatus::Skipped,
            StatusKind::Tolerated => StepStatus::AllowedToFail,
            StatusKind::Failed => StepStatus::Failed,
        },
        reason: progress.status.reason(),
        warning: progress.warning.clone(),
        seconds: progress.time(now).map(|time| time.as_secs_f64()),
        tokens: progress.usage.tokens,
        cost: progress.usage.cost,
        waited_seconds: progress.waited.as_secs_f64(),
        retries: progress.retries,
        output: match progress.status {
            Status::Failed(_) => progress.output.clone(),
            Status::Tolerated(_) => text::last_lines(&progress.output, TOLERATED_LINES).to_owned(),
            _ => String::new(),
        },
        ..StepReport::default()
    }
}

/// The lines under "What needs you", for a plan's run and apart from its items.
fn needs_of_plan(run: &PlanRun) -> Vec<String> {
    let mut needs = run.needs();
    if let RunState::Paused(why) = &run.overall.state {
        needs.push(format!("The run is paused: {why}"));
    }
    for step in &run.steps {
        needs.extend(step.progress.warning.as_ref().map(|warning| format!("{}: {warning}", step.place())));
    }
    needs
}

/// The same for a run of steps.
fn needs_of_steps(run: &Run) -> Vec<String> {
    let mut needs = Vec::new();
    if let Some((index, why)) = run.failure() {
        needs.push(format!("{} failed: {why}", run.program.place(index)));
    } else if run.state == RunState::Ended(run::Outcome::Failed) && run.misses_goal() {
        needs.push("The until command never passed".to_owned());
    }
    if let RunState::Paused(why) = &run.state {
        needs.push(format!("The run is paused: {why}"));
    }
    for (index, progress) in run.steps.iter().enumerate() {
        // The run itself deals with an `until` command that fails, and with a failure that the agent is told of.
        let is_told = run.program.steps.get(index + 1).is_some_and(|next| next.action == Action::Tell);
        if let Status::Tolerated(why) = &progress.status
            && !run.program.steps[index].is_goal
            && !is_told
        {
            needs.push(format!("{} failed, and the run went on: {why}", run.program.place(index)));
        }
        if let Some(warning) = &progress.warning {
            needs.push(format!("{}: {warning}", run.program.place(index)));
        }
    }
    needs
}

/// Adds what one try at a step did to the files.
fn add_changes(step: &mut StepReport, span: &Span) {
    let (Some(tally), Some(before), Some(after)) = (&span.tally, &span.before, &span.after) else { return };
    step.checkpoints.push(CheckpointPair { before: before.clone(), after: after.clone() });
    step.more_files += tally.files.saturating_sub(tally.named.len());
    for file in &tally.named {
        match step.files.iter_mut().find(|known| known.path == file.path) {
            Some(known) => {
                known.added += file.added;
                known.removed += file.removed;
            }
            None => step.files.push(FileReport { path: file.path.clone(), added: file.added, removed: file.removed }),
        }
    }
}

fn resume_command(session_file: &Path) -> Option<String> {
    let file = shlex::try_quote(session_file.to_str()?).ok()?;
    Some(format!("pi-suite run --resume -- --session {file}"))
}
