//! Reads the arguments of the workflow commands, and offers their completions.

use super::named::arguments::FileCall;
use super::{Number, Program, Store, Stores, Workflow};
use crate::features::{Problem, RunControl};
use crate::pi::protocol::Completion;
use crate::text;

/// The words that a mistyped workflow name may have been meant as, each with the command that it stands for.
const NEAR_MISSES: [(&str, &str); 9] = [
    ("stop", "/workflow-stop"),
    ("edit", "/workflow-edit"),
    ("reset", "/workflow-reset"),
    ("dry", "/workflow dry"),
    ("list", "/workflow list"),
    ("pause", "/workflow pause"),
    ("resume", "/workflow resume"),
    ("retry", "/workflow retry"),
    ("skip", "/workflow skip"),
];

#[derive(Debug, thiserror::Error)]
pub enum ArgumentError {
    #[error("A number is missing")]
    NoNumber,
    #[error("Only a workflow file takes key=value. In /workflow-edit, P saves a numbered workflow as one.")]
    TakesNoValues,
    #[error("/workflow takes no \"{word}\". Did you mean {meant}?")]
    NearMiss { word: String, meant: &'static str },
}

pub enum WorkflowCommand {
    Start { program: Program, said_yes: bool },
    DryRun(Program),
    File(FileCall),
    List,
    Control(RunControl),
}

impl WorkflowCommand {
    pub fn parse(args: &str, stores: &Stores) -> Result<Self, Problem> {
        if let Some(call) = FileCall::parse(args, stores)? {
            return Ok(Self::File(call));
        }
        let mut words: Vec<&str> = args.split_whitespace().collect();
        let said_yes = text::take_flag(&mut words, "--yes");
        let is_dry = text::take_flag(&mut words, "--dry-run") || take_word_dry(&mut words);
        let (number, rounds) = match words[..] {
            ["list"] if !is_dry => return Ok(Self::List),
            ["pause"] if !is_dry => return Ok(Self::Control(RunControl::Pause)),
            ["pause", "now"] if !is_dry => return Ok(Self::Control(RunControl::PauseNow)),
            ["resume" | "retry"] if !is_dry => return Ok(Self::Control(RunControl::Resume)),
            ["skip"] if !is_dry => return Ok(Self::Control(RunControl::Skip)),
            [] => (Number(1), None),
            [ref name @ .., last] => match last.parse::<Number>() {
                Ok(rounds) if !name.is_empty() => {
                    let rounds = Workflow::check_rounds(rounds).map_err(Problem::usage)?;
                    (workflow_number(stores, &name.join(" "))?, Some(rounds))
                }
                _ => (workflow_number(stores, &words.join(" "))?, None),
            },
        };
        let program = Program::resolve(stores, number, rounds)?;
        Ok(if is_dry { Self::DryRun(program) } else { Self::Start { program, said_yes } })
    }
}

/// The word counts only at either end, since a name may hold it.
fn take_word_dry(words: &mut Vec<&str>) -> bool {
    if words.first() == Some(&"dry") {
        words.remove(0);
        return true;
    }
    words.pop_if(|last| *last == "dry").is_some()
}

fn workflow_number(stores: &Stores, word: &str) -> Result<Number, Problem> {
    stores.all_workflows()?;
    if let Some((first, _)) = word.split_once('=').filter(|_| stores.find_workflow(word).is_err())
        && let Some((name, _)) = first.rsplit_once(' ')
    {
        stores.find_workflow(name).map_err(Problem::usage)?;
        return Err(ArgumentError::TakesNoValues.into());
    }
    stores.find_workflow(word).map_err(|unknown| {
        let nearest = text::nearest(word, NEAR_MISSES.map(|(word, _)| word));
        match NEAR_MISSES.iter().find(|(word, _)| Some(*word) == nearest) {
            Some((_, meant)) => ArgumentError::NearMiss { word: word.to_owned(), meant }.into(),
            None => Problem::usage(unknown),
        }
    })
}

pub fn number(args: &str) -> Result<Number, Problem> {
    if args.is_empty() {
        return Err(Problem::usage(ArgumentError::NoNumber));
    }
    args.parse().map_err(Problem::usage)
}

pub fn list(stores: &Stores) -> Result<String, Problem> {
    let mut rows = Vec::new();
    match stores.all_workflows() {
        Ok(workflows) => rows.extend(workflows.iter().map(|(number, workflow)| summary(*number, workflow))),
        Err(error) if stores.files.all().next().is_none() => return Err(error.into()),
        Err(error) => rows.push(error.to_string()),
    }
    for file in stores.files.valid() {
        let call = format!("{} {}", file.title(), file.usage());
        let note = if file.is_trusted { "" } else { " (asks before it runs)" };
        rows.push(format!("{}: {}{note}", call.trim_end(), file.about()));
    }
    rows.extend(stores.warnings());
    Ok(if rows.is_empty() { "There are no workflows.".to_owned() } else { rows.join("\n") })
}

fn summary(number: Number, workflow: &Workflow) -> String {
    format!("{}: {}", workflow.title(number), workflow.outline())
}

pub fn workflow_choices(stores: &Stores) -> Vec<Completion> {
    let mut choices = Vec::new();
    for (number, workflow) in stores.all_workflows().into_iter().flatten() {
        let about = summary(*number, workflow);
        for name in [number.to_string()].into_iter().chain(workflow.name.clone()) {
            choices.push(Completion::new(&name, &about));
            choices.push(Completion::new(&format!("dry {name}"), &about));
        }
    }
    choices.retain(|choice| stores.file_called(choice.value.trim_start_matches("dry ")).is_none());
    for file in stores.files.valid() {
        choices.push(Completion::new(&file.name, &file.about()));
        choices.push(Completion::new(&format!("dry {}", file.name), &file.about()));
    }
    choices
}

pub fn entry_choices(stores: &Stores, store: Store) -> Vec<Completion> {
    let entries = stores.entries(store).into_iter().flatten();
    entries.map(|(number, text)| Completion::new(&number.to_string(), text)).collect()
}
