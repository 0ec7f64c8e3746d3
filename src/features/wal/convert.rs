//! Turns a WAL script into the steps of a run, or into a stored workflow.

use std::collections::HashMap;
use std::sync::Arc;

use super::Script;
use crate::config::trust::Subject;
use crate::features::Problem;
use crate::features::run::Consent;
use crate::features::wal::Step;
use crate::features::workflow::draft::Draft;
use crate::features::workflow::named::export;
use crate::features::workflow::save::Change;
use crate::features::workflow::{
    self, Action, Entries, Number, OnFail, Phase, PlannedStep, Program, Source, StepKind, Store, StoreJob, Stores,
    Workflow, command_line,
};
use crate::text;

impl Script {
    /// A shell step that fails does not stop the replay, as it did not stop the recording. But nothing comes
    /// after the last step to put it right, so its failure is the replay's.
    pub fn program(&self) -> Program {
        let mut steps = Vec::new();
        for (step, number) in self.steps.iter().zip(1..) {
            steps.push(match step {
                Step::Prompt(text) => {
                    PlannedStep::new(Phase::Start, format!("say {number}"), Action::Send(Arc::clone(text)))
                }
                Step::Shell(line) => {
                    let mut step =
                        PlannedStep::new(Phase::Start, format!("sh {number}"), Action::Shell(Arc::clone(line)));
                    if number < self.steps.len() {
                        step.options.on_fail = OnFail::Continue;
                    }
                    step
                }
            });
        }
        let name = text::preview(&self.path.file_name().unwrap_or_default().to_string_lossy(), 60);
        let source = Source::Wal { path: self.path.clone(), digest: self.digest.clone() };
        Program::of_steps(source, format!("Replay of {name}"), steps)
    }

    /// What the user agrees to by running it, unless they have done so before.
    pub fn consent(&self) -> Option<Consent> {
        let mut commands = Vec::new();
        for step in &self.steps {
            if let Step::Shell(line) = step {
                commands.push(format!("\n$ {}", text::spelt_out(line)));
            }
        }
        let prompts = text::count(self.steps.len() - commands.len(), "prompt");
        let runs = text::count(commands.len(), "shell command");
        (!self.trusted).then(|| Consent {
            title: "Run this file?".to_owned(),
            text: format!(
                "{} sends the agent {prompts}, and runs {runs} as you.\n{}",
                self.path.display(),
                commands.concat()
            ),
            answers: &[("y", "run")],
            hint: "To agree: /wal run --yes FILE",
            subject: Some(Subject::new(&self.path, self.digest.clone())),
        })
    }
}

/// The messages or the commands, with those that an import adds.
struct ImportedEntries {
    draft: Draft<Arc<str>>,
    numbers: HashMap<Arc<str>, Number>,
}

impl ImportedEntries {
    fn new(stored: &Entries) -> Self {
        let mut draft = Draft::default();
        draft.rebase(stored.clone());
        // Of two entries with the same text, the one with the lower number is used.
        Self { draft, numbers: stored.iter().rev().map(|(number, text)| (Arc::clone(text), *number)).collect() }
    }

    fn number_of(&mut self, text: Arc<str>) -> Number {
        if let Some(number) = self.numbers.get(&text) {
            return *number;
        }
        let number = self.draft.next_number();
        self.draft.set(number, Some(Arc::clone(&text)));
        self.numbers.insert(text, number);
        number
    }
}

fn workflow_of(script: &Script, messages: &mut ImportedEntries, commands: &mut ImportedEntries) -> Workflow {
    let mut workflow = Workflow::default();
    for step in &script.steps {
        workflow.start.push(match step {
            Step::Prompt(text) => workflow::Step::new(StepKind::Msg, messages.number_of(Arc::clone(text))),
            Step::Shell(line) => {
                let mut step =
                    workflow::Step::new(StepKind::Cmd, commands.number_of(command_line::meaning_of(line).into()));
                step.options.share = true;
                step.options.on_fail = OnFail::Continue;
                step
            }
        });
    }
    workflow
}

/// Returns the job that saves the script as a new workflow file of the project.
pub(super) fn import_as_file(stores: &Stores, script: &Script, name: &str) -> Result<StoreJob, Problem> {
    let mut messages = ImportedEntries::new(&Entries::new());
    let mut commands = ImportedEntries::new(&Entries::new());
    let workflow = workflow_of(script, &mut messages, &mut commands);
    let mut stores = stores.clone();
    stores.messages = Ok(messages.draft.items());
    stores.commands = Ok(commands.draft.items());
    Ok(export::into_project(name, &workflow, &stores)?)
}

/// Returns the job that saves the script as a new workflow, and that workflow's number.
pub(super) fn import(stores: &Stores, script: &Script) -> Result<(StoreJob, Number), Problem> {
    let mut messages = ImportedEntries::new(stores.entries(Store::Messages)?);
    let mut commands = ImportedEntries::new(stores.entries(Store::Commands)?);
    let workflow = workflow_of(script, &mut messages, &mut commands);
    let mut workflows = Draft::default();
    workflows.rebase(stores.all_workflows()?.clone());
    workflows.reserve(stores.invalid_workflows.keys().copied());
    let number = workflows.next_number();
    workflows.set(number, Some(workflow));

    let mut changes = Vec::new();
    for (store, entries) in [(Store::Messages, messages), (Store::Commands, commands)] {
        if !entries.draft.edits().is_empty() {
            changes.push(Change::Entries(store, entries.draft.edits().clone()));
        }
    }
    changes.push(Change::Workflows(workflows.edits().clone()));
    Ok((StoreJob::Save { changes, what: format!("{} as workflow {number}", script.path.display()) }, number))
}
