//! A workflow resolved for one run: every step in order, with its text. Later edits to the stores do not reach it.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::command_line::{self, SplitError};
use super::named::{FileRun, ValueError};
use super::options::{Budget, OnFail, ToolTimeout, is_default};
use super::{
    ItemPlan, Number, Step, StepKind, StepOptions, Store, StoreError, Stores, Workflow, anchor, tell, waiting,
};
use crate::features::WorkflowId;
use crate::pi::session::{EntryId, Session};
use crate::text::{self, Digest};

/// Why a workflow, or a single step, cannot be made ready to run.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ResolveError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("Command {number} in {} cannot run: {cause}", .file.display())]
    BadCommand { number: Number, file: PathBuf, cause: SplitError },
    #[error("Workflow {workflow} cannot run. {cause}")]
    BadStep { workflow: Number, cause: Box<ResolveError> },
    #[error("Workflow {0} has no steps.")]
    NoSteps(Number),
    #[error("Workflow {0} has no rounds.")]
    NoRounds(Number),
    #[error("Workflow {name} cannot run. {cause}")]
    File { name: String, cause: ValueError },
    #[error("You have not agreed to the workflow {0} as it is now. To see it and agree: /workflow {0} --agree")]
    NotTrusted(String),
    #[error("Only a workflow is in the stores.")]
    NotStored,
}

/// The part of a run that a step belongs to. Rounds count from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    Start,
    Round(u8),
    Finally,
    /// The steps of a plan that is worked through item by item, apart from those of a review.
    Items,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    /// Send this message, and wait for the answer.
    Send(Arc<str>),
    /// Run a stored command. `line` is its text, and `argv` is that text split into words.
    Run { line: Arc<str>, argv: Vec<String> },
    /// Have pi run this as a `!command`.
    Shell(Arc<str>),
    /// Go back to the answer to this message.
    Return(Arc<str>),
    /// Send the failure of the step before.
    Tell,
    /// Leave the loop if the round has changed no file.
    Compare,
    /// Start a fresh context.
    Clear,
    /// Go back to the context that ends at this entry.
    Reenter(EntryId),
}

impl Action {
    /// Looks up the message or command that a step names.
    pub fn resolve(stores: &Stores, kind: StepKind, number: Number) -> Result<Self, ResolveError> {
        let text = stores.entry(kind.store(), number)?.clone();
        match kind {
            StepKind::Msg => Ok(Self::Send(text)),
            StepKind::Tree => Ok(Self::Return(text)),
            StepKind::Cmd => match command_line::split(&text) {
                Ok(argv) => Ok(Self::Run { line: text, argv }),
                Err(cause) => Err(ResolveError::BadCommand { number, file: stores.path(Store::Commands), cause }),
            },
        }
    }

    pub fn asks_model(&self) -> bool {
        matches!(self, Self::Send(_) | Self::Tell)
    }

    /// Returns what the action does, as a list of steps shows it.
    pub fn text(&self) -> &str {
        match self {
            Self::Send(text) | Self::Shell(text) | Self::Run { line: text, .. } => text,
            Self::Return(_) => "back to its answer",
            Self::Tell => "give the agent the failure",
            Self::Compare => "leave the loop if no file changed",
            Self::Clear => "start a fresh context",
            Self::Reenter(_) => "back to an earlier context",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannedStep {
    pub phase: Phase,
    /// The step's short name, such as "msg 6".
    pub label: String,
    pub action: Action,
    pub options: StepOptions,
    /// This step is the `until` command: passing leaves the loop, and failing does not fail the run yet.
    pub is_goal: bool,
    /// This step runs a command again, after the agent has been told of its failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_recheck: bool,
    /// A value may have made the message's first word, so pi must not take it for a template or a skill.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_literal: bool,
}

impl PlannedStep {
    pub fn new(phase: Phase, label: impl Into<String>, action: Action) -> Self {
        Self {
            phase,
            label: label.into(),
            action,
            options: StepOptions::default(),
            is_goal: false,
            is_recheck: false,
            is_literal: false,
        }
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
    /// A workflow file, with the values that the run began with.
    File {
        name: String,
        run: FileRun,
    },
    /// A replay of a `.wal` file.
    Wal {
        path: PathBuf,
        digest: Digest,
    },
    /// A plan or a checklist, item by item.
    Items(Arc<ItemPlan>),
    /// What a worker is to do for one item of a plan.
    Assignment,
}

impl Source {
    pub fn review(workflow: &WorkflowId) -> Self {
        match workflow {
            WorkflowId::Numbered(number) => Self::Review(Number(*number)),
            WorkflowId::File(name) => Self::File { name: name.clone(), run: FileRun::review() },
        }
    }

    pub fn item_plan(&self) -> Option<&Arc<ItemPlan>> {
        if let Self::Items(plan) = self { Some(plan) } else { None }
    }

    /// Whether the steps follow work that was not begun by the workflow's own start.
    pub fn is_review(&self) -> bool {
        matches!(self, Self::Review(_) | Self::Assignment | Self::File { run: FileRun { is_review: true, .. }, .. })
    }

    /// Makes the program from the stores as they are now.
    pub fn resolve(&self, stores: &Stores) -> Result<Program, ResolveError> {
        match *self {
            Self::Workflow { number, rounds } => Program::resolve(stores, number, rounds),
            Self::File { ref name, ref run } => stores.file(name)?.program(run),
            Self::Wal { .. } | Self::Items(_) | Self::Assignment => Err(ResolveError::NotStored),
            Self::Review(number) => {
                let mut program = Program::resolve(stores, number, None)?;
                if program.rounds == 0 {
                    return Err(ResolveError::NoRounds(number));
                }
                program.source = self.clone();
                program.steps.retain(|step| step.phase != Phase::Start);
                Ok(program)
            }
        }
    }

    /// Whether both name the same workflow or the same file, even if the rounds or the content differ.
    pub fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Workflow { number, .. } | Self::Review(number),
                Self::Workflow { number: other, .. } | Self::Review(other),
            ) => number == other,
            (Self::File { name, .. }, Self::File { name: other, .. }) => name == other,
            (Self::Wal { path, .. }, Self::Wal { path: other, .. }) => path == other,
            (Self::Items(plan), Self::Items(other)) => plan.source == other.source,
            _ => false,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Program {
    pub source: Source,
    /// The run's name, such as "Workflow 1".
    pub title: String,
    /// How often the loop runs. This is 0 when the loop is empty.
    pub rounds: u8,
    pub finally_on_error: bool,
    pub budget: Budget,
    pub wait_on_rate_limit: bool,
    #[serde(default)]
    pub tool_timeout: ToolTimeout,
    /// These take over in turn while a step's model is limited or down.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fallback_models: Vec<String>,
    pub steps: Vec<PlannedStep>,
}

impl Program {
    /// Makes a program with no loop and no options.
    pub fn of_steps(source: Source, title: String, steps: Vec<PlannedStep>) -> Self {
        Self {
            source,
            title,
            rounds: 0,
            finally_on_error: false,
            budget: Budget::default(),
            wait_on_rate_limit: true,
            tool_timeout: ToolTimeout::default(),
            fallback_models: Vec::new(),
            steps,
        }
    }

    /// Makes the program for a workflow. It fails, before anything is sent, if any step could not be carried out.
    pub fn resolve(stores: &Stores, number: Number, rounds: Option<u8>) -> Result<Self, ResolveError> {
        let workflow = stores.workflow(number)?;
        let source = Source::Workflow { number, rounds };
        let look_up = |kind, entry: Number| {
            let action = Action::resolve(stores, kind, entry)?;
            Ok(Resolved { name: entry.to_string(), action, is_literal: false })
        };
        let program = Self::plan(source, workflow.title(number), workflow, rounds, &look_up)
            .map_err(|cause| ResolveError::BadStep { workflow: number, cause: Box::new(cause) })?;
        if program.steps.is_empty() {
            return Err(ResolveError::NoSteps(number));
        }
        Ok(program)
    }

    /// Makes the program for a workflow of either kind. `look_up` knows its messages and commands.
    pub(super) fn plan<E>(
        source: Source,
        title: String,
        workflow: &Workflow,
        rounds: Option<u8>,
        look_up: LookUp<E>,
    ) -> Result<Self, E> {
        let rounds = if workflow.repeated.is_empty() { 0 } else { rounds.unwrap_or(workflow.rounds) };
        let steps = plan_workflow(look_up, workflow, rounds)?;
        Ok(Self {
            source,
            title,
            rounds,
            finally_on_error: workflow.finally_on_error,
            budget: workflow.budget,
            wait_on_rate_limit: workflow.wait_on_rate_limit,
            tool_timeout: workflow.tool_timeout,
            fallback_models: workflow.fallback_models.clone(),
            steps,
        })
    }

    /// Whether `newer` would run differently. Version 0.1 stored every run as not waiting unless it was asked to, so
    /// a `newer` that waits is no sign of an edit.
    pub fn differs_from(&self, mut newer: Self) -> bool {
        newer.wait_on_rate_limit &= self.wait_on_rate_limit;
        *self != newer
    }

    /// The models that may be needed late in the run: the fallbacks, and all that a plan names.
    pub fn other_models(&self) -> Vec<&str> {
        let of_plan = self.source.item_plan().into_iter().flat_map(|plan| plan.other_models());
        of_plan.chain(self.fallback_models.iter().map(String::as_str)).collect()
    }

    /// Returns "start", "round 1/2" or "finally". The steps of a replay are in "replay".
    pub fn phase_name(&self, phase: Phase) -> String {
        match phase {
            Phase::Start if matches!(self.source, Source::Wal { .. }) => "replay".to_owned(),
            Phase::Start => "start".to_owned(),
            Phase::Round(round) => format!("round {round}/{}", self.rounds),
            Phase::Finally => "finally".to_owned(),
            Phase::Items => "items".to_owned(),
        }
    }

    /// Names a step and its phase, as in "msg 6 (round 1/2)".
    pub fn place(&self, index: usize) -> String {
        format!("{} ({})", self.steps[index].label, self.phase_name(self.steps[index].phase))
    }

    /// Lists the indices and texts of the messages that are skipped when the conversation already has them.
    pub fn start_messages(&self) -> impl Iterator<Item = (usize, &str)> {
        self.steps.iter().enumerate().filter_map(|(index, step)| match (&step.action, step.phase) {
            (Action::Send(text), Phase::Start) => Some((index, &**text)),
            _ => None,
        })
    }

    /// Counts the start messages that the conversation holds already. A replay sends every step.
    pub fn answered_in(&self, session: &Session) -> usize {
        match self.source {
            Source::Wal { .. } => 0,
            _ => anchor::already_answered(session, self.start_messages().map(|(_, text)| text)),
        }
    }

    pub fn describe_fallbacks(&self) -> Option<String> {
        let models = text::inert(&self.fallback_models.join(", then "));
        (!models.is_empty()).then(|| format!("falls back on {models}"))
    }

    /// Returns the text of a dry run, in a conversation that holds the first `answered` start messages.
    pub fn describe(&self, answered: usize) -> String {
        let mut lines = vec![format!("{}, dry run: nothing is sent or run.", self.title)];
        if self.budget != Budget::default() {
            lines.push(format!("budget: {}", self.budget.describe()));
        }
        if self.wait_on_rate_limit {
            lines.push(format!("waits out rate limits and outages, up to {} h a step", waiting::MAX_WAIT.as_hours()));
        } else {
            lines.push("fails at a rate limit or an outage".to_owned());
        }
        lines.extend(self.describe_fallbacks());
        lines.push(match self.tool_timeout.limit() {
            Some(limit) => format!("ends a tool call after {}", text::duration(limit)),
            None => "sets no time limit for a tool call".to_owned(),
        });
        lines.extend(self.step_lines(answered));
        text::inert(&lines.join("\n"))
    }

    /// Lists the steps under the names of their phases.
    pub(super) fn step_lines(&self, answered: usize) -> Vec<String> {
        let skipped: Vec<usize> = self.start_messages().take(answered).map(|(index, _)| index).collect();
        let mut lines = Vec::new();
        let mut phase = None;
        for (index, step) in self.steps.iter().enumerate() {
            // The loop is shown once, and follow-ups show as a note on the command before them.
            if matches!(step.phase, Phase::Round(2..)) || step.is_follow_up() {
                continue;
            }
            if phase != Some(step.phase) {
                phase = Some(step.phase);
                lines.push(match step.phase {
                    Phase::Start | Phase::Items => self.phase_name(step.phase),
                    Phase::Round(_) => format!("loop, {}", text::count(self.rounds.into(), "round")),
                    Phase::Finally if self.finally_on_error => "finally, also after a failure".to_owned(),
                    Phase::Finally => "finally".to_owned(),
                });
            }
            let note = if skipped.contains(&index) { " [already answered]" } else { "" };
            lines.push(format!("  {step}{note}"));
        }
        lines
    }
}

/// The message or command that a step names.
pub(super) struct Resolved {
    pub name: String,
    pub action: Action,
    pub is_literal: bool,
}

type LookUp<'a, E> = &'a dyn Fn(StepKind, Number) -> Result<Resolved, E>;

/// Lists every step of a run in order, with the loop written out once for each round.
fn plan_workflow<E>(look_up: LookUp<E>, workflow: &Workflow, rounds: u8) -> Result<Vec<PlannedStep>, E> {
    let until_command = workflow.until.map(|until| until.cmd);
    let mut steps = plan_section(look_up, &workflow.start, Phase::Start, until_command)?;
    for round in 1..=rounds {
        let phase = Phase::Round(round);
        steps.extend(plan_section(look_up, &workflow.repeated, phase, until_command)?);
        if let Some(until) = workflow.until {
            steps.push(plan_until(look_up, workflow, until.cmd, phase)?);
        }
        if workflow.stop_when_unchanged && round < rounds {
            steps.push(PlannedStep::new(phase, "check", Action::Compare));
        }
    }
    steps.extend(plan_section(look_up, &workflow.finally, Phase::Finally, None)?);
    Ok(steps)
}

/// `until_command` is the command that `until` runs at some time after this section.
fn plan_section<E>(
    look_up: LookUp<E>,
    section: &[Step],
    phase: Phase,
    until_command: Option<Number>,
) -> Result<Vec<PlannedStep>, E> {
    let mut steps = Vec::new();
    for Step { kind, number, options, .. } in section {
        let Resolved { name, action, is_literal } = look_up(*kind, *number)?;
        let mut step = PlannedStep::new(phase, format!("{kind} {name}"), action);
        step.is_literal = is_literal;
        step.options = options.clone();
        steps.push(step.clone());
        if options.on_fail == OnFail::Tell {
            steps.extend(tell::follow_ups(&step, until_command == Some(*number)));
        }
    }
    Ok(steps)
}

fn plan_until<E>(look_up: LookUp<E>, workflow: &Workflow, command: Number, phase: Phase) -> Result<PlannedStep, E> {
    let mut until = PlannedStep::new(phase, "until", look_up(StepKind::Cmd, command)?.action);
    until.is_goal = true;
    // A test that hangs in the loop would hang here too, so it gets the timeout that it has there.
    let in_loop = workflow.repeated.iter().find(|step| step.kind == StepKind::Cmd && step.number == command);
    until.options.timeout = in_loop.and_then(|step| step.options.timeout);
    Ok(until)
}

impl Display for PlannedStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A name is set off from the text after it, since both are words.
        let is_named = self.label.split_once(' ').is_some_and(|(_, entry)| entry.parse::<Number>().is_err());
        write!(f, "{:<7} ", if is_named { format!("{}:", self.label) } else { self.label.clone() })?;
        match &self.action {
            Action::Send(message) => write!(f, "{}", text::preview(message, 60))?,
            Action::Return(message) => write!(f, "back to the answer to: {}", text::preview(message, 36))?,
            action => write!(f, "{}", text::spelt_out(action.text()))?,
        }
        for note in self.options.notes() {
            write!(f, " [{note}]")?;
        }
        Ok(())
    }
}
