//! A workflow resolved for one run: every step in order, with its text. Later edits to the stores do not reach it.

use std::fmt::{self, Display};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::definition::StepOptions;
use super::{Number, Step, StepKind, Store, Stores, command_line};
use crate::text;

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
    /// Go back to the answer to this message.
    Return(Arc<str>),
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

    pub fn text(&self) -> &str {
        match self {
            Self::Send(text) | Self::Return(text) | Self::Run { line: text, .. } => text,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlannedStep {
    pub phase: Phase,
    /// Such as "msg 6".
    pub label: String,
    pub action: Action,
    pub options: StepOptions,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Program {
    /// Such as "Workflow 1".
    pub title: String,
    /// 0 when the loop is empty.
    pub rounds: u8,
    pub finally_on_error: bool,
    pub steps: Vec<PlannedStep>,
}

impl Program {
    /// Fails, before anything is sent, if any step could not be carried out.
    pub fn resolve(stores: &Stores, number: Number, rounds: Option<u8>) -> Result<Self, String> {
        let workflow = stores.workflow(number)?;
        let rounds = if workflow.repeated.is_empty() { 0 } else { rounds.unwrap_or(workflow.rounds) };
        let sections = [(Phase::Start, &workflow.start)]
            .into_iter()
            .chain((1..=rounds).map(|round| (Phase::Round(round), &workflow.repeated)))
            .chain([(Phase::Finally, &workflow.finally)]);
        let plan = |phase, step: &Step| {
            let action = Action::resolve(stores, step.kind, step.number)?;
            Ok(PlannedStep {
                phase,
                label: format!("{} {}", step.kind, step.number),
                action,
                options: step.options.clone(),
            })
        };
        let steps = sections.flat_map(|(phase, steps)| steps.iter().map(move |step| plan(phase, step)));
        let steps: Vec<_> =
            steps.collect::<Result<_, String>>().map_err(|why| format!("Workflow {number} cannot run. {why}"))?;
        if steps.is_empty() {
            return Err(format!("Workflow {number} has no steps."));
        }
        Ok(Self { title: format!("Workflow {number}"), rounds, finally_on_error: workflow.finally_on_error, steps })
    }

    /// "start", "round 1/2" or "finally".
    pub fn phase_name(&self, phase: Phase) -> String {
        match phase {
            Phase::Start => "start".to_owned(),
            Phase::Round(round) => format!("round {round}/{}", self.rounds),
            Phase::Finally => "finally".to_owned(),
        }
    }

    /// The indices and texts of the messages that are skipped when the conversation already has them.
    pub fn start_messages(&self) -> impl Iterator<Item = (usize, &str)> {
        self.steps.iter().enumerate().filter_map(|(index, step)| match (&step.action, step.phase) {
            (Action::Send(text), Phase::Start) => Some((index, &**text)),
            _ => None,
        })
    }

    /// The text of a dry run, in a conversation that holds the first `answered` start messages.
    pub fn describe(&self, answered: usize) -> String {
        let skipped: Vec<usize> = self.start_messages().take(answered).map(|(index, _)| index).collect();
        let mut lines = vec![format!("{}, dry run: nothing is sent or run.", self.title)];
        let mut phase = None;
        for (index, step) in self.steps.iter().enumerate().filter(|(_, step)| !matches!(step.phase, Phase::Round(2..)))
        {
            if phase.replace(step.phase) != Some(step.phase) {
                lines.push(match step.phase {
                    Phase::Start => "start".to_owned(),
                    Phase::Round(_) => format!("loop, {}", text::count(self.rounds.into(), "round")),
                    Phase::Finally if self.finally_on_error => "finally, also after a failure".to_owned(),
                    Phase::Finally => "finally".to_owned(),
                });
            }
            let note = if skipped.contains(&index) { " [already answered]" } else { "" };
            lines.push(format!("  {step}{note}"));
        }
        lines.join("\n")
    }
}

impl Display for PlannedStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:<7} ", self.label)?;
        match &self.action {
            Action::Send(message) => write!(f, "{}", text::preview(message, 60)),
            Action::Run { line, .. } => write!(f, "{line}"),
            Action::Return(message) => write!(f, "back to the answer to: {}", text::preview(message, 36)),
        }?;
        self.options.notes().iter().try_for_each(|note| write!(f, " [{note}]"))
    }
}
