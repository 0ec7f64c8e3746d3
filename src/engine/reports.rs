//! Keeps the run's report current. It is built from the run, the timeline's spans and the agent's last answer.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{Effect, Engine};
use crate::checkpoint::{Authorship, Change, SpanId};
use crate::features::report::{
    self, CheckpointPair, FileReport, Outcome, Report, ReportedItem, StepCounts, StepReport, StepStatus,
};
use crate::features::run::{Run, RunState, Status, StatusKind};
use crate::features::timeline::{self, Span};
use crate::features::workflow::{self, Action};
use crate::features::{Feature, Show, items, run};
use crate::pi::session::Session;
use crate::text;

/// Changes to an active run are gathered for this long, or for a millisecond a step if that is longer. So no report is
/// built between two steps for their sake, and a long run spends no greater share of its time on it than a short one.
const SAVE_DELAY: SignedDuration = SignedDuration::from_millis(250);
const STEP_TEXT_CHARACTERS: usize = 80;
/// Of a command that was allowed to fail, the report keeps this many lines.
const TOLERATED_LINES: usize = 20;

/// What is gathered for the report of one run.
pub(super) struct Draft {
    began: Timestamp,
    conversation: String,
    project: PathBuf,
    session_file: Option<PathBuf>,
    /// The latest state of the run's spans, by the index of their step.
    spans: BTreeMap<usize, BTreeMap<SpanId, Span>>,
    answer: Option<Arc<str>>,
    /// How many of the session's entries have been looked through.
    entries_seen: usize,
    stage: Stage,
}

#[derive(PartialEq)]
enum Stage {
    /// The run is active. If it has changed since its report was stored, the report is due at this time.
    Active { due: Option<Timestamp> },
    /// The run has paused or ended with this headline, and its last checkpoints are still being compared.
    Closing(String),
    /// The report is complete. A run that was only found in the conversation starts here, and keeps its stored report.
    Closed(String),
    /// pi-suite is exiting, and has stored its last report.
    Exited,
}

impl Engine {
    /// Stores the report when it is due, and has the user notified. It is called once after each event.
    pub(super) fn keep_report(&mut self) {
        self.update_draft();
        for job in self.features.reports.take_jobs() {
            self.effects.push(Effect::Report(job));
        }
    }

    pub(super) fn report_deadline(&self) -> Option<Timestamp> {
        match self.report_draft.as_ref()?.stage {
            Stage::Active { due } => due,
            Stage::Closing(_) | Stage::Closed(_) | Stage::Exited => None,
        }
    }

    /// pi-suite is about to exit, so the report is completed with what is known.
    pub(super) fn close_report(&mut self) {
        let Some(run) = self.features.runs.run() else { return };
        let Some(draft) = self.report_draft.as_mut() else { return };
        if matches!(std::mem::replace(&mut draft.stage, Stage::Exited), Stage::Closed(_) | Stage::Exited) {
            return;
        }
        let mut report = draft.build(run, self.shared.now);
        if run.is_active() {
            report.mark_interrupted();
        }
        self.features.reports.publish(report);
        self.features.reports.notify_of_end();
    }

    fn update_draft(&mut self) {
        let now = self.shared.now;
        let features = &mut self.features;
        let Some(run) = features.runs.run() else { return };
        let Some(began) = run.notes.began else { return };
        let headline = if run.is_active() { None } else { Some(run.headline()) };

        self.report_draft.take_if(|draft| draft.began != began);
        let draft = self.report_draft.get_or_insert_with(|| Draft::new(began, headline.clone()));
        match &draft.stage {
            Stage::Closed(told) if Some(told) == headline.as_ref() && !draft.conversation.is_empty() => return,
            Stage::Exited => return,
            _ => {}
        }

        let mut has_changed = false;
        if features.runs.belongs_to(&self.shared.conversation) {
            if let Some(info) = self.shared.info().filter(|info| info.id == self.shared.conversation) {
                draft.conversation.clone_from(&info.id);
                draft.project.clone_from(&info.cwd);
                draft.session_file = info.file.as_ref().map(|file| info.cwd.join(file));
            }
            has_changed = draft.read_new_entries(&self.shared.session);
            for span in features.timeline.unstored_spans() {
                draft.add_span(span);
            }
        } else {
            draft.entries_seen = 0;
        }

        let mut alerts = Vec::new();
        for effect in &self.effects {
            if let Effect::Show(Show::Alert(text)) = effect
                && run.is_active()
            {
                alerts.push(text);
            }
        }
        let stage = match (headline, &draft.stage) {
            (Some(headline), Stage::Closed(told)) if *told == headline => return,
            (Some(headline), _) if features.runs.is_busy() || features.timeline.is_busy() => Stage::Closing(headline),
            (Some(headline), _) => Stage::Closed(headline),
            (None, Stage::Active { due: Some(due) }) if *due > now && alerts.is_empty() => return,
            (None, Stage::Active { due: None }) if alerts.is_empty() => {
                if has_changed {
                    let delay = SAVE_DELAY.max(SignedDuration::from_millis(run.steps.len() as i64));
                    draft.stage = Stage::Active { due: now.checked_add(delay).ok() };
                }
                return;
            }
            (None, _) => Stage::Active { due: None },
        };
        if stage == draft.stage && alerts.is_empty() {
            return;
        }
        draft.stage = stage;
        features.reports.publish(draft.build(run, now));
        for alert in alerts {
            features.reports.notify_of_alert(alert);
        }
        if matches!(draft.stage, Stage::Closed(_)) {
            features.reports.notify_of_end();
        }
    }

    /// Whether the conversation's run finished before the conversation was opened, so that its report is all there is.
    pub fn has_only_a_report(&self) -> bool {
        let runs = &self.features.runs;
        let has_run = runs.active_run().is_some() || runs.belongs_to(&self.shared.conversation);
        !has_run && self.features.reports.conversation_has_report()
    }

    /// What the latest attempt at the run's item with this number did to the files.
    pub fn changes_of_item(&self, number: usize) -> Vec<Change> {
        let Some(run) = self.features.runs.run() else { return Vec::new() };
        items::changes_of_item(timeline::turns(self.session()), run, number - 1)
    }

    /// The same for an item of a report, whose run may be long gone.
    pub fn changes_of_reported_item(&self, report: &Report, number: usize) -> Vec<Change> {
        if self.features.runs.run().is_some_and(|run| run.notes.began == Some(report.began)) {
            return self.changes_of_item(number);
        }
        let steps: Vec<&StepReport> = report.step_details.iter().filter(|step| step.item == Some(number)).collect();
        let mut attempts = steps.rsplit(|step| step.step == workflow::SET_ASIDE);
        let latest = attempts.find(|attempt| !attempt.is_empty()).unwrap_or_default();
        let turns = latest.iter().filter(|step| step.tokens > 0);
        turns.flat_map(|step| self.changes_of_step(report, step)).collect()
    }

    /// What a step of a report did to the files. The open conversation knows best, and any other goes by the report.
    pub fn changes_of_step(&self, report: &Report, step: &StepReport) -> Vec<Change> {
        let mut turns = timeline::turns(self.session());
        turns.retain(|turn| {
            turn.origin().is_some_and(|origin| origin.began == report.began && origin.index == Some(step.index))
        });
        if !turns.is_empty() {
            return timeline::changes(&turns);
        }
        let mut changes = Vec::new();
        for CheckpointPair { before, after } in step.checkpoints.iter().cloned() {
            changes.push(Change {
                before,
                after: Some(after),
                authorship: Authorship::default(),
                reversed_from: None,
                is_incidental: false,
            });
        }
        changes
    }
}

impl Draft {
    /// `headline` is that of a run that is not active.
    fn new(began: Timestamp, headline: Option<String>) -> Self {
        Self {
            began,
            conversation: String::new(),
            project: PathBuf::new(),
            session_file: None,
            spans: BTreeMap::new(),
            answer: None,
            entries_seen: 0,
            stage: headline.map_or(Stage::Active { due: Some(began) }, Stage::Closed),
        }
    }

    /// Returns whether there were any. Each change to a run is an entry, so without one the report is current.
    fn read_new_entries(&mut self, session: &Session) -> bool {
        let new_entries = session.entries().get(self.entries_seen..).unwrap_or_default();
        self.entries_seen = session.entries().len();
        for span in new_entries.iter().filter_map(Span::stored_in) {
            self.add_span(&span);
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

    fn build(&self, run: &Run, now: Timestamp) -> Report {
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
        let items = items::summary::reported_items(run);
        let shown_steps = (0..run.steps.len()).filter(|&index| run.shows(index));
        Report {
            v: report::VERSION,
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
