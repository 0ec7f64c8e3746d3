//! A workflow resolved for one run: every step in order, with its text. Later edits to the stores do not reach it.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::options::{Budget, OnFail};
use super::{Number, Step, StepKind, StepOptions, Store, Stores, anchor, command_line, rate_limit};
use crate::pi::session::Session;
use crate::text::{self, Digest};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    Start,
    Round(u8),
    Finally,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Send(Arc<str>),
    Run {
        line: Arc<str>,
        argv: Vec<String>,
    },
    /// Have pi run this as a `!command`.
    Shell(Arc<str>),
    /// Go back to the answer to this message.
    Return(Arc<str>),
    /// Send the failure of the step before.
    Tell,
    /// Leave the loop if the round has changed no file.
    Compare,
}

impl Action {
    pub fn resolve(stores: &Stores, kind: StepKind, number: Number) -> Result<Self, String> {
        let text = stores.entry(kind.store(), number)?.clone();
        Ok(match kind {
            StepKind::Msg => Self::Send(text),
            StepKind::Tree => Self::Return(text),
            StepKind::Cmd => {
                let file = stores.folder.join(Store::Commands.file_name());
                let refusal = |error| format!("Command {number} in {} cannot run: {error}", file.display());
                Self::Run { argv: command_line::split(&text).map_err(refusal)?, line: text }
            }
        })
    }

    /// What it does, for a list of steps.
    pub fn text(&self) -> &str {
        match self {
            Self::Send(text) | Self::Shell(text) | Self::Run { line: text, .. } => text,
            Self::Return(_) => "back to its answer",
            Self::Tell => "give the agent the failure",
            Self::Compare => "leave the loop if no file changed",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannedStep {
    pub phase: Phase,
    /// Such as "msg 6".
    pub label: String,
    pub action: Action,
    pub options: StepOptions,
    /// It is the `until` command: passing leaves the loop, and failing does not fail the run yet.
    pub is_goal: bool,
}

impl PlannedStep {
    pub fn new(phase: Phase, label: impl Into<String>, action: Action) -> Self {
        Self { phase, label: label.into(), action, options: StepOptions::default(), is_goal: false }
    }
}

/// What a program was made from, by which a resumed run can tell that this has changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Workflow {
        number: Number,
        rounds: Option<u8>,
    },
    /// A workflow without its start, after a plan.
    Review(Number),
    Wal {
        path: PathBuf,
        digest: Digest,
    },
}

impl Source {
    pub fn resolve(&self, stores: &Stores) -> Result<Program, String> {
        match *self {
            Self::Workflow { number, rounds } => Program::resolve(stores, number, rounds),
            Self::Wal { .. } => Err("A replay is not in the stores.".to_owned()),
            Self::Review(number) => {
                let mut program = Program { source: self.clone(), ..Program::resolve(stores, number, None)? };
                program.steps.retain(|step| step.phase != Phase::Start);
                if program.rounds == 0 { Err(format!("Workflow {number} has no rounds.")) } else { Ok(program) }
            }
        }
    }

    /// Whatever the rounds, or the content by now.
    pub fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Workflow { number, .. } | Self::Review(number),
                Self::Workflow { number: other, .. } | Self::Review(other),
            ) => number == other,
            (Self::Wal { path, .. }, Self::Wal { path: other, .. }) => path == other,
            _ => false,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Program {
    pub source: Source,
    /// Such as "Workflow 1".
    pub title: String,
    /// 0 when the loop is empty.
    pub rounds: u8,
    pub finally_on_error: bool,
    pub budget: Budget,
    pub wait_on_rate_limit: bool,
    pub steps: Vec<PlannedStep>,
}

impl Program {
    /// With no loop and no options.
    pub fn of_steps(source: Source, title: String, steps: Vec<PlannedStep>) -> Self {
        Self {
            source,
            title,
            rounds: 0,
            finally_on_error: false,
            budget: Budget::default(),
            wait_on_rate_limit: false,
            steps,
        }
    }

    /// Fails, before anything is sent, if any step could not be carried out.
    pub fn resolve(stores: &Stores, number: Number, rounds: Option<u8>) -> Result<Self, String> {
        let workflow = stores.workflow(number)?;
        let source = Source::Workflow { number, rounds };
        let rounds = if workflow.repeated.is_empty() { 0 } else { rounds.unwrap_or(workflow.rounds) };
        let resolve = |kind, entry| {
            Action::resolve(stores, kind, entry).map_err(|why| format!("Workflow {number} cannot run. {why}"))
        };
        let sections = [(Phase::Start, &workflow.start)]
            .into_iter()
            .chain((1..=rounds).map(|round| (Phase::Round(round), &workflow.repeated)))
            .chain([(Phase::Finally, &workflow.finally)]);
        let mut steps = Vec::new();
        for (phase, section) in sections {
            for Step { kind, number, options, .. } in section {
                let step = PlannedStep::new(phase, format!("{kind} {number}"), resolve(*kind, *number)?);
                steps.push(PlannedStep { options: options.clone(), ..step });
                steps.extend((options.on_fail == OnFail::Tell).then(|| PlannedStep::new(phase, "tell", Action::Tell)));
            }
            let Phase::Round(round) = phase else { continue };
            if let Some(until) = workflow.until {
                // A test that hangs in the loop would hang here too.
                let twin = section.iter().find(|step| (step.kind, step.number) == (StepKind::Cmd, until.cmd));
                let options =
                    StepOptions { timeout: twin.and_then(|step| step.options.timeout), ..StepOptions::default() };
                let step = PlannedStep::new(phase, "until", resolve(StepKind::Cmd, until.cmd)?);
                steps.push(PlannedStep { is_goal: true, options, ..step });
            }
            if workflow.stop_when_unchanged && round < rounds {
                steps.push(PlannedStep::new(phase, "check", Action::Compare));
            }
        }
        if steps.is_empty() {
            return Err(format!("Workflow {number} has no steps."));
        }
        Ok(Self {
            source,
            title: workflow.title(number),
            rounds,
            finally_on_error: workflow.finally_on_error,
            budget: workflow.budget,
            wait_on_rate_limit: workflow.wait_on_rate_limit,
            steps,
        })
    }

    /// "start", "round 1/2" or "finally".
    pub fn phase_name(&self, phase: Phase) -> String {
        match phase {
            Phase::Start if matches!(self.source, Source::Wal { .. }) => "replay".to_owned(),
            Phase::Start => "start".to_owned(),
            Phase::Round(round) => format!("round {round}/{}", self.rounds),
            Phase::Finally => "finally".to_owned(),
        }
    }

    /// "msg 6 (round 1/2)".
    pub fn place(&self, index: usize) -> String {
        format!("{} ({})", self.steps[index].label, self.phase_name(self.steps[index].phase))
    }

    /// The indices and texts of the messages that are skipped when the conversation already has them.
    pub fn start_messages(&self) -> impl Iterator<Item = (usize, &str)> {
        self.steps.iter().enumerate().filter_map(|(index, step)| match (&step.action, step.phase) {
            (Action::Send(text), Phase::Start) => Some((index, &**text)),
            _ => None,
        })
    }

    /// How many of the start messages the conversation holds already. A replay sends every step.
    pub fn answered_in(&self, session: &Session) -> usize {
        match self.source {
            Source::Wal { .. } => 0,
            _ => anchor::already_answered(session, self.start_messages().map(|(_, text)| text)),
        }
    }

    /// The text of a dry run, in a conversation that holds the first `answered` start messages.
    pub fn describe(&self, answered: usize) -> String {
        let skipped: Vec<usize> = self.start_messages().take(answered).map(|(index, _)| index).collect();
        let mut lines = vec![format!("{}, dry run: nothing is sent or run.", self.title)];
        lines.extend((self.budget != Budget::default()).then(|| format!("budget: {}", self.budget.describe())));
        lines.extend(
            self.wait_on_rate_limit
                .then(|| format!("waits out rate limits, up to {} h for a step", rate_limit::MAX_WAIT.as_hours())),
        );
        let mut phase = None;
        for (index, step) in self.steps.iter().enumerate() {
            if matches!(step.phase, Phase::Round(2..)) || step.action == Action::Tell {
                continue;
            }
            if phase.replace(step.phase) != Some(step.phase) {
                lines.push(match step.phase {
                    Phase::Start => self.phase_name(Phase::Start),
                    Phase::Round(_) => format!("loop, {}", text::count(self.rounds.into(), "round")),
                    Phase::Finally if self.finally_on_error => "finally, also after a failure".to_owned(),
                    Phase::Finally => "finally".to_owned(),
                });
            }
            let note = if skipped.contains(&index) { " [already answered]" } else { "" };
            lines.push(format!("  {step}{note}"));
        }
        text::inert(&lines.join("\n"))
    }
}

impl Display for PlannedStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:<7} ", self.label)?;
        match &self.action {
            Action::Send(message) => write!(f, "{}", text::preview(message, 60)),
            Action::Return(message) => write!(f, "back to the answer to: {}", text::preview(message, 36)),
            action => write!(f, "{}", text::spelt_out(action.text())),
        }?;
        self.options.notes().iter().try_for_each(|note| write!(f, " [{note}]"))
    }
}
