//! The rules that a workflow must keep, beyond the types of its fields.

use serde_json::{Map, Value};

use super::named::MAX_GUARDED_ROUNDS;
use super::{Budget, MAX_ROUNDS, Number, Section, StepKind, Workflow};
use crate::text;

const MAX_STEPS_IN_SECTION: usize = 10_000;
const MAX_NAME_CHARS: usize = 60;
/// `/workflow` and `pi-suite run` take these words for subcommands, so no workflow can have one as its name.
const RESERVED_NAMES: &[&str] = &["dry", "list", "pause", "resume", "retry", "skip", "stop", "edit", "reset"];

/// A rule that a workflow or one of its steps breaks.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum DefinitionError {
    #[error("rounds must be 1 to {MAX_ROUNDS}, not {0}")]
    RoundsOutOfRange(Number),
    #[error(
        "rounds must be 1 to {MAX_ROUNDS}, or up to {MAX_GUARDED_ROUNDS} with \"until\", \"stopWhenUnchanged\" or a \"budget\", not {0}"
    )]
    FileRoundsOutOfRange(Number),
    #[error("{0} is not between 0 and 10 billion")]
    AmountOutOfRange(f64),
    #[error("unknown key {key:?}. Did you mean {meant:?}?")]
    MisspeltKey { key: String, meant: String },
    #[error("a name is up to {MAX_NAME_CHARS} characters of words with single spaces between them")]
    MalformedName,
    #[error("the name {0:?} is reserved")]
    ReservedName(String),
    #[error("the name {0:?} ends in a number, which would be taken for the rounds")]
    NameEndsInNumber(String),
    #[error("\"until\" needs a loop with steps")]
    UntilWithoutLoop,
    #[error("a section holds at most {MAX_STEPS_IN_SECTION} steps")]
    TooManySteps,
    #[error("the loop must begin with a tree step, such as {{ \"tree\": \"1\" }}")]
    LoopWithoutTreeStep,
    #[error("a tree step belongs in the loop")]
    TreeStepOutsideLoop,
    #[error("a step needs exactly one of \"msg\", \"cmd\" and \"tree\"")]
    UnclearStepKind,
    #[error("{key:?} does not apply to a {kind} step")]
    OptionOfOtherKind { key: &'static str, kind: StepKind },
}

/// A broken rule, and its place in the workflow.
#[derive(Debug)]
pub struct Flaw {
    /// The JSON keys that lead to the place, such as `["loop", "0"]`.
    pub keys: Vec<String>,
    pub cause: DefinitionError,
}

impl Flaw {
    fn at(key: &str, cause: DefinitionError) -> Self {
        Self { keys: vec![key.to_owned()], cause }
    }
}

impl Workflow {
    pub fn check_rounds(rounds: Number) -> Result<u8, DefinitionError> {
        match u8::try_from(rounds.0) {
            Ok(valid @ 1..=MAX_ROUNDS) => Ok(valid),
            _ => Err(DefinitionError::RoundsOutOfRange(rounds)),
        }
    }

    /// In a workflow file, a loop may have more rounds if something else can end it.
    pub fn check_rounds_in_file(&self, rounds: Number) -> Result<u8, DefinitionError> {
        let is_guarded = self.until.is_some() || self.stop_when_unchanged || self.budget != Budget::default();
        let most = if is_guarded { MAX_GUARDED_ROUNDS } else { MAX_ROUNDS };
        let valid = u8::try_from(rounds.0).ok().filter(|rounds| (1..=most).contains(rounds));
        valid.ok_or(DefinitionError::FileRoundsOutOfRange(rounds))
    }

    /// Checks the rules that reading the fields one by one does not.
    pub fn check(&self) -> Result<(), Flaw> {
        check_spelling(&self.unknown, Self::KEYS)?;
        if let Some(name) = &self.name {
            check_name(name).map_err(|cause| Flaw::at("name", cause))?;
        }
        if self.until.is_some() && self.repeated.is_empty() {
            return Err(Flaw::at("until", DefinitionError::UntilWithoutLoop));
        }
        for section in Section::ALL {
            for (index, step) in self.section(section).iter().enumerate() {
                if let Err(cause) = check_step_place(section, index, step.kind) {
                    return Err(Flaw { keys: vec![section.key().to_owned(), index.to_string()], cause });
                }
            }
        }
        Ok(())
    }
}

fn check_step_place(section: Section, index: usize, kind: StepKind) -> Result<(), DefinitionError> {
    if index >= MAX_STEPS_IN_SECTION {
        return Err(DefinitionError::TooManySteps);
    }
    if section == Section::Loop && index == 0 && kind != StepKind::Tree {
        return Err(DefinitionError::LoopWithoutTreeStep);
    }
    if section != Section::Loop && kind == StepKind::Tree {
        return Err(DefinitionError::TreeStepOutsideLoop);
    }
    Ok(())
}

/// Unknown keys are kept for the user. One that is nearly a known key is a slip, and ignoring it would drop steps.
pub(super) fn check_spelling(unknown: &Map<String, Value>, known: &[&str]) -> Result<(), Flaw> {
    for key in unknown.keys() {
        if let Some(meant) = text::nearest(key, known.iter().copied()) {
            return Err(Flaw::at(key, DefinitionError::MisspeltKey { key: key.clone(), meant: meant.to_owned() }));
        }
    }
    Ok(())
}

/// A name is typed in place of the number, as in `/workflow fix tests 3`, so it must not read as anything else there.
pub(super) fn check_name(name: &str) -> Result<(), DefinitionError> {
    let lowercase = name.to_lowercase();
    let words: Vec<&str> = lowercase.split(' ').collect();
    if name.chars().count() > MAX_NAME_CHARS || name.contains(char::is_control) || words.contains(&"") {
        return Err(DefinitionError::MalformedName);
    }
    let reads_as_subcommand = RESERVED_NAMES.contains(&lowercase.as_str()) || words[0] == "dry";
    if reads_as_subcommand || name.starts_with('-') || name.ends_with(".wal") {
        return Err(DefinitionError::ReservedName(name.to_owned()));
    }
    if words.last().is_some_and(|word| word.bytes().all(|byte| byte.is_ascii_digit())) {
        return Err(DefinitionError::NameEndsInNumber(name.to_owned()));
    }
    Ok(())
}
