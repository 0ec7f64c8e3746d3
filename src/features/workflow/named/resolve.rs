//! From a workflow file and its values to a program.

use serde::{Deserialize, Serialize};

use super::template::Template;
use super::{Command, NamedWorkflow, Values, suggestion};
use crate::features::workflow::program::Resolved;
use crate::features::workflow::{Action, Number, Phase, Program, ResolveError, Section, Source, StepKind};
use crate::text;

/// Linux takes no argument above 128 KB.
const MAX_VALUE_BYTES: usize = 100_000;
/// A run's steps are stored as one line of the session, so their number and their texts are limited.
const MAX_RUN_STEPS: usize = 10_000;
const MAX_RUN_BYTES: usize = 4 << 20;

/// How a workflow file is run. The run stores this with its steps.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct FileRun {
    pub values: Values,
    pub rounds: Option<Number>,
    /// The start is left out, as after a plan.
    pub is_review: bool,
}

impl FileRun {
    pub fn review() -> Self {
        Self { is_review: true, ..Self::default() }
    }
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ValueError {
    #[error("It has no parameter {:?}. {hint}", text::preview(.key, 60))]
    UnknownKey { key: String, hint: String },
    #[error("It needs a value for {}. Add {}=…", .0.join(" and "), .0.join("=… "))]
    Missing(Vec<String>),
    #[error("The value of {0} is longer than {MAX_VALUE_BYTES} bytes.")]
    TooLong(String),
    #[error("The command {0} would get a NUL character, which no argument can hold.")]
    Nul(String),
    #[error("The message {0} would be empty.")]
    EmptyMessage(String),
    #[error("With all its rounds, it has more than {MAX_RUN_STEPS} steps or {} MB of text.", MAX_RUN_BYTES >> 20)]
    TooLarge,
    #[error("Its {0}.")]
    Rounds(#[from] crate::features::workflow::DefinitionError),
    #[error("It has no steps.")]
    NoSteps,
    #[error("A review needs a loop, and a default for each parameter.")]
    CannotReview,
}

impl NamedWorkflow {
    /// Makes the program. It fails, before anything is sent, if a value is missing or any step could not be done.
    pub fn program(&self, run: &FileRun) -> Result<Program, ResolveError> {
        self.plan(run).map_err(|cause| ResolveError::File { name: self.name.clone(), cause })
    }

    /// Makes the program for a dry run, in which a missing value shows as its placeholder.
    pub fn preview(&self, run: &FileRun) -> Result<Program, ResolveError> {
        let mut shown = run.clone();
        for key in self.missing(&run.values) {
            shown.values.insert(key.to_owned(), format!("{{{{{key}}}}}"));
        }
        self.program(&shown)
    }

    fn plan(&self, run: &FileRun) -> Result<Program, ValueError> {
        if run.is_review && !self.can_review() {
            return Err(ValueError::CannotReview);
        }
        let values = self.with_defaults(&run.values)?;
        let rounds = run.rounds.map(|rounds| self.workflow.check_rounds_in_file(rounds)).transpose()?;
        self.check_size(&values, rounds.unwrap_or(self.workflow.rounds))?;
        let source = Source::File { name: self.name.clone(), run: FileRun { values: values.clone(), ..run.clone() } };
        let look_up = |kind, number| self.resolve_step(kind, number, &values);
        let mut program = Program::plan(source, self.title(), &self.workflow, rounds, &look_up)?;
        if run.is_review {
            program.steps.retain(|step| step.phase != Phase::Start);
        }
        if program.steps.is_empty() { Err(ValueError::NoSteps) } else { Ok(program) }
    }

    fn with_defaults(&self, given: &Values) -> Result<Values, ValueError> {
        let known = || self.params.iter().map(|(key, _)| key.as_str());
        if let Some(key) = given.keys().find(|key| !known().any(|known| known == *key)) {
            return Err(ValueError::UnknownKey { key: key.clone(), hint: suggestion(key, known()) });
        }
        let mut values = Values::new();
        for (key, param) in &self.params {
            let Some(value) = given.get(key).or(param.default.as_ref()) else {
                return Err(ValueError::Missing(self.missing(given).into_iter().map(str::to_owned).collect()));
            };
            if value.len() > MAX_VALUE_BYTES {
                return Err(ValueError::TooLong(key.clone()));
            }
            values.insert(key.clone(), value.clone());
        }
        Ok(values)
    }

    /// Measures the run before any of it is built.
    fn check_size(&self, values: &Values, rounds: u8) -> Result<(), ValueError> {
        let size_of = |template: &Template| template.parts(values).map(str::len).sum::<usize>();
        let mut uses = Vec::new();
        for section in Section::ALL {
            let times = if section == Section::Loop { usize::from(rounds) } else { 1 };
            uses.extend(self.workflow.section(section).iter().map(|step| (step.kind, step.number, times)));
        }
        if let Some(until) = self.workflow.until {
            uses.push((StepKind::Cmd, until.cmd, rounds.into()));
        }
        let mut steps = 0;
        let mut bytes = 0;
        for (kind, Number(index), times) in uses {
            steps += times;
            bytes += times
                * match kind {
                    StepKind::Cmd => self.commands[index as usize].words.iter().map(size_of).sum(),
                    StepKind::Msg | StepKind::Tree => size_of(&self.messages[index as usize].template),
                };
            if steps > MAX_RUN_STEPS || bytes > MAX_RUN_BYTES {
                return Err(ValueError::TooLarge);
            }
        }
        Ok(())
    }

    fn resolve_step(&self, kind: StepKind, Number(index): Number, values: &Values) -> Result<Resolved, ValueError> {
        if kind == StepKind::Cmd {
            let command = &self.commands[index as usize];
            return Ok(Resolved { name: command.name.clone(), action: command.fill(values)?, is_literal: false });
        }
        let message = &self.messages[index as usize];
        let text: String = message.template.parts(values).collect();
        if text.trim().is_empty() {
            return Err(ValueError::EmptyMessage(message.name.clone()));
        }
        let action = if kind == StepKind::Msg { Action::Send(text.into()) } else { Action::Return(text.into()) };
        Ok(Resolved { name: message.name.clone(), action, is_literal: !message.template.has_fixed_first_word() })
    }
}

impl Command {
    fn fill(&self, values: &Values) -> Result<Action, ValueError> {
        let argv: Vec<String> = self.words.iter().map(|word| word.parts(values).collect()).collect();
        if !self.line.contains("{{") {
            return Ok(Action::Run { line: self.line.clone(), argv });
        }
        // The line is only shown. Its quotes tell the reader where each argument ends.
        let line = shlex::try_join(argv.iter().map(String::as_str)).map_err(|_| ValueError::Nul(self.name.clone()))?;
        Ok(Action::Run { line: line.into(), argv })
    }
}
