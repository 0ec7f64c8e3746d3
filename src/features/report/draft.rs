//! Builds a run's report from the run, the timeline's spans and the agent's last answer.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use super::{
    CheckpointPair, FileReport, Outcome, Report, ReportedItem, StepCounts, StepReport, StepStatus, reported_items,
};
use crate::checkpoint::SpanId;
use crate::features::Context;
use crate::features::run::{self, Run, RunState, Status, StatusKind};
use crate::features::timeline::{Span, Timeline};
use crate::features::workflow::Action;
use crate::text;

const STEP_TEXT_CHARACTERS: usize = 80;
/// Of a command that was allowed to fail, the report keeps this many lines.
const TOLERATED_LINES: usize = 20;

/// What is gathered for the report of one run.
pub(super) struct ReportDraft {
    pub began: Timestamp,
    conversation: String,
    project: PathBuf,
    session_file: Option<PathBuf>,
    /// The latest state of the run's spans, by the index of their step.
    spans: BTreeMap<usize, BTreeMap<SpanId, Span>>,
    answer: Option<Arc<str>>,
    /// How many of the session's entries have been looked through.
    entries_seen: usize,
}

impl ReportDraft {
    pub fn new(began: Timestamp) -> Self {
        Self {
            began,
            conversation: String::new(),
            project: PathBuf::new(),
            session_file: None,
            spans: BTreeMap::new(),
            answer: None,
            entries_seen: 0,
        }
    }

    pub fn knows_its_conversation(&self) -> bool {
        !self.conversation.is_empty()
    }

    /// The run's conversation is not open, so its entries are read from the start when it is again.
    pub fn leave_conversation(&mut self) {
        self.entries_seen = 0;
    }

    /// Takes in what the run's conversation has gained, and returns whether that is any entry. Each change to a run is
    /// an entry, so without one the report is current.
    pub fn gather(&mut self, cx: &Context, timeline: &Timeline) -> bool {
        if let Some(info) = cx.info().filter(|info| info.id == cx.conversation()) {
            self.conversation.clone_from(&info.id);
            self.project.clone_from(&info.cwd);
            self.session_file = info.file.as_ref().map(|file| info.cwd.join(file));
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

    pub fn build(&self, run: &Run, now: Timestamp) -> Report {
        let outcome = match run.state {
            RunState::Active => Outcome::Running,
            RunState::Paused(_) => Outcome::Paused,
            RunState::Ended(run::Outcome::Succeeded) => Outcome::Succeeded,
            RunState::Ended(run::Outcome::Failed) => Outcome::Failed,
            RunState::Ended(run::Outcome::Stopped) => Outcome::Stopped,
        };
        let current_step = run.current().map(|index| run.program.place(index));
        let summary = match &current_step {
            Some(step) if run.is_active() => format!("{} is running, at {step}", run.program.title),
            _ => run.headline(),
        };
        let can_go_on = current_step.is_some() || run.failure().is_some() || run.undone_items() > 0;
        let items = reported_items(run);
        let check = run.item_plan().and_then(|plan| plan.check.as_ref());
        let shown_steps = (0..run.steps.len()).filter(|&index| run.shows(index));
        Report {
            v: super::VERSION,
            id: Report::id_for(self.began),
            title: run.program.title.clone(),
            outcome,
            summary,
            needs_you: needs_of(run, &items),
            resume: self.session_file.as_deref().filter(|_| can_go_on).and_then(resume_command),
            current_step,
            project: self.project.clone(),
            conversation: self.conversation.clone(),
            session_file: self.session_file.clone(),
            began: self.began,
            updated: now,
            steps: StepCounts {
                done: run.count(StatusKind::Done),
                skipped: run.count(StatusKind::Skipped),
                allowed_to_fail: run.count(StatusKind::Tolerated),
                failed: run.count(StatusKind::Failed),
            },
            seconds: run.spent.time.as_secs_f64(),
            tokens: run.spent.usage.tokens,
            cost: run.spent.usage.cost,
            cached_share: run.spent.usage.cached_share(),
            changed_files: run.changed.clone(),
            totals: run.totals(),
            answer: self.answer.clone(),
            items,
            check: check.map(|check| check.action.text().to_owned()),
            check_seconds: check.and_then(|check| check.options.timeout).map(|limit| limit.seconds().as_secs_f64()),
            step_details: shown_steps.map(|index| self.build_step(run, index, now)).collect(),
        }
    }

    fn build_step(&self, run: &Run, index: usize, now: Timestamp) -> StepReport {
        let planned = &run.program.steps[index];
        let progress = &run.steps[index];
        let mut step = StepReport {
            index,
            phase: run.program.stage_of(index),
            item: planned.item.map(|item| item + 1),
            step: planned.label.clone(),
            text: text::preview(planned.action.text(), STEP_TEXT_CHARACTERS),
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
            seconds: run.time_of(index, now).map(|time| time.as_secs_f64()),
            tokens: progress.usage.tokens,
            cost: progress.usage.cost,
            waited_seconds: progress.waited.as_secs_f64(),
            retries: progress.retries,
            output: match progress.status {
                Status::Failed(_) => progress.output.clone(),
                Status::Tolerated(_) => last_lines(&progress.output, TOLERATED_LINES).to_owned(),
                _ => String::new(),
            },
            ..StepReport::default()
        };
        for span in self.spans.get(&index).into_iter().flat_map(BTreeMap::values) {
            add_changes(&mut step, span);
        }
        step
    }
}

/// The lines under "What needs you".
fn needs_of(run: &Run, items: &[ReportedItem]) -> Vec<String> {
    let mut needs = Vec::new();
    if let Some((index, why)) = run.failure() {
        needs.push(format!("{} failed: {why}", run.program.place(index)));
    } else if run.state == RunState::Ended(run::Outcome::Failed) && run.misses_goal() {
        needs.push("The until command never passed".to_owned());
    }
    if let RunState::Paused(why) = &run.state {
        needs.push(format!("The run is paused: {why}"));
    }
    needs.extend(items.iter().flat_map(ReportedItem::needs));
    if run.item_plan().is_some_and(|plan| plan.check.is_none()) {
        needs.push("No check was run, so each item is done by the agent's word alone".to_owned());
    }
    for (index, progress) in run.steps.iter().enumerate() {
        // The run itself deals with an `until` command that fails, and with a failure that the agent is told of.
        let is_told = run.program.steps.get(index + 1).is_some_and(|next| next.action == Action::Tell);
        if let Status::Tolerated(why) = &progress.status
            && !run.program.steps[index].is_goal
            && !is_told
            && run.item_plan().is_none()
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

fn last_lines(text: &str, most: usize) -> &str {
    text.rmatch_indices('\n').nth(most - 1).map_or(text, |(line_break, _)| &text[line_break + 1..])
}
