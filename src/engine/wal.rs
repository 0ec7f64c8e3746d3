//! `/wal`: saves a conversation as a script, replays one as a run, or turns one into a workflow.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::commands::{Call, Refusal};
use super::store_commands::unquoted;
use super::{Ask, Effect, Engine, Panel, StoreJob, Then};
use crate::config::file::FileError;
use crate::pi::protocol::{Level, Ticket};
use crate::text::{self, Digest};
use crate::wal::files::{self, Done, Job, Script};
use crate::wal::{self, Recording, Step};
use crate::workflow::draft::Draft;
use crate::workflow::save::Change;
use crate::workflow::{
    self, Action, Number, OnFail, Phase, PlannedStep, Program, Source, StepKind, Store, Stores, Workflow, command_line,
};

/// What a job is for.
enum After {
    Preview,
    Save(Option<PathBuf>),
    Saving(Recording),
    Run {
        agreed: bool,
    },
    Dry,
    Import,
    /// Say so if a resumed run's file no longer has this digest.
    Compare(Digest),
    Nothing,
}

#[derive(Default)]
pub(super) struct State {
    jobs: HashMap<Ticket, After>,
    preview: Arc<Recording>,
    imported: Option<Number>,
    saved: bool,
}

pub fn command(engine: &mut Engine, args: &str) -> Result<(), Refusal> {
    let (verb, rest) = args.split_once(char::is_whitespace).map_or((args, ""), |(verb, rest)| (verb, rest.trim()));
    let (flag, rest) = ["--yes", "--dry-run"]
        .iter()
        .find_map(|flag| Some((*flag, rest.strip_prefix(flag)?.trim())))
        .unwrap_or(("", rest));
    let path = Some(unquoted(rest).unwrap_or(rest)).filter(|path| !path.is_empty()).map(PathBuf::from);
    match (verb, flag, path) {
        ("preview", "", None) => engine.record(After::Preview),
        ("save", "", path) => engine.record(After::Save(path)),
        ("run", "--dry-run", Some(path)) => engine.wal_job(Job::Load(path), After::Dry),
        ("run", flag, Some(path)) => {
            engine.refuse_while_planning()?;
            engine.wal_job(Job::Load(path), After::Run { agreed: flag == "--yes" });
        }
        ("import", "", Some(path)) => engine.wal_job(Job::Load(path), After::Import),
        ("run" | "import", _, None) => return Err(Refusal::Usage("The file is missing".to_owned())),
        ("", ..) => return Err(Refusal::Usage("Say what to do".to_owned())),
        _ => return Err(Refusal::unknown(args)),
    }
    Ok(())
}

/// A shell step that fails does not stop the replay, as it did not stop the recording.
pub fn program_of(script: &Script) -> Program {
    let plan = |(step, number): (&Step, usize)| match step {
        Step::Prompt(text) => PlannedStep::new(Phase::Start, format!("say {number}"), Action::Send(Arc::clone(text))),
        Step::Shell(line) => {
            let mut step = PlannedStep::new(Phase::Start, format!("sh {number}"), Action::Shell(Arc::clone(line)));
            step.options.on_fail = OnFail::Continue;
            step
        }
    };
    let name = text::preview(&script.path.file_name().unwrap_or_default().to_string_lossy(), 60);
    let source = Source::Wal { path: script.path.clone(), digest: script.digest.clone() };
    Program::of_steps(source, format!("Replay of {name}"), script.steps.iter().zip(1..).map(plan).collect())
}

/// What the user agrees to by running it.
pub fn consent_text(script: &Script) -> String {
    let commands = script.steps.iter().filter_map(|step| match step {
        Step::Shell(line) => Some(format!("\n$ {}", text::spelt_out(line))),
        Step::Prompt(_) => None,
    });
    let commands: Vec<String> = commands.collect();
    let (prompts, runs) =
        (text::count(script.steps.len() - commands.len(), "prompt"), text::count(commands.len(), "shell command"));
    format!("{} sends the agent {prompts}, and runs {runs} as you.\n{}", script.path.display(), commands.concat())
}

/// The new entries, the new workflow, and its number.
fn as_workflow(script: &Script, stores: &Stores) -> Result<(Vec<Change>, Number), workflow::StoreError> {
    let mut drafts = [Draft::default(), Draft::default()];
    let mut known: [HashMap<Arc<str>, Number>; 2] = Default::default();
    for store in [Store::Messages, Store::Commands] {
        drafts[store as usize].rebase(stores.entries(store)?.clone());
        known[store as usize] =
            stores.entries(store)?.iter().rev().map(|(number, text)| (Arc::clone(text), *number)).collect();
    }
    let step = |step: &Step| {
        let (kind, text) = match step {
            Step::Prompt(text) => (StepKind::Msg, Arc::clone(text)),
            Step::Shell(line) => (StepKind::Cmd, command_line::meaning_of(line).into()),
        };
        let draft = &mut drafts[kind.store() as usize];
        let number = *known[kind.store() as usize].entry(Arc::clone(&text)).or_insert_with(|| {
            let number = draft.next_number();
            draft.set(number, Some(text));
            number
        });
        let mut step = workflow::Step::new(kind, number);
        if kind == StepKind::Cmd {
            (step.options.share, step.options.on_fail) = (true, OnFail::Continue);
        }
        step
    };
    let workflow = Workflow { start: script.steps.iter().map(step).collect(), ..Workflow::default() };
    let mut workflows = Draft::default();
    workflows.rebase(stores.all_workflows()?.clone());
    let number = workflows.next_number();
    workflows.set(number, Some(workflow));
    let entries = [Store::Messages, Store::Commands].map(|store| (store, drafts[store as usize].edits().clone()));
    let entries =
        entries.into_iter().filter(|(_, edits)| !edits.is_empty()).map(|(store, edits)| Change::Entries(store, edits));
    Ok((entries.chain([Change::Workflows(workflows.edits().clone())]).collect(), number))
}

impl Engine {
    /// What `/wal preview` found.
    pub fn recording(&self) -> &Arc<Recording> {
        &self.wal.preview
    }

    /// The workflow that `/wal import` made last.
    pub fn imported(&self) -> Option<Number> {
        self.wal.imported
    }

    pub(super) fn wal_is_busy(&self) -> bool {
        !self.wal.jobs.is_empty()
    }

    fn wal_job(&mut self, job: Job, after: After) {
        let ticket = self.ticket();
        self.wal.jobs.insert(ticket, after);
        self.effects.push(Effect::Wal(ticket, job));
    }

    /// The engine keeps no texts of a session that has a file, so that is read again.
    fn record(&mut self, after: After) {
        match (Recording::of(&self.session), self.info.as_ref().and_then(|info| info.file.clone())) {
            (None, Some(file)) => self.wal_job(Job::Record(file, self.session.position()), after),
            (recording, _) => {
                let result = self.after_wal(after, Done::Recorded(recording.unwrap_or_default()));
                self.report(result, "");
            }
        }
    }

    pub(super) fn save_wal(&mut self, recording: Recording, path: Option<PathBuf>, overwrite: bool) {
        let session = self.info.as_ref().and_then(|info| info.file.as_deref());
        let path = path.unwrap_or_else(|| files::default_path(session, self.now));
        self.wal_job(Job::Save { path, steps: recording.steps.clone(), overwrite }, After::Saving(recording));
    }

    pub(super) fn compare_wal(&mut self, path: PathBuf, digest: Digest) {
        self.wal_job(Job::Load(path), After::Compare(digest));
    }

    pub fn has_saved_wal(&self) -> bool {
        self.wal.saved
    }

    pub(super) fn on_wal(&mut self, ticket: Ticket, done: Result<Done, FileError>) {
        let result = match (self.wal.jobs.remove(&ticket), done) {
            (Some(After::Compare(_)), Err(_)) => return self.mention_change(),
            (Some(after), Ok(done)) => self.after_wal(after, done),
            (_, done) => done.map(drop).map_err(|error| error.to_string().into()),
        };
        self.report(result, "");
    }

    fn after_wal(&mut self, after: After, done: Done) -> Result<(), Refusal> {
        match (after, done) {
            (_, Done::Recorded(recording)) if recording.steps.is_empty() => {
                return Err("This conversation has no prompt and no !command yet.".into());
            }
            (After::Save(path), Done::Recorded(recording)) => self.save_wal(recording, path, false),
            (_, Done::Recorded(recording)) if !self.interactive => {
                self.notify(Level::Info, &wal::write(&recording.steps))
            }
            (_, Done::Recorded(recording)) => {
                self.wal.preview = Arc::new(recording);
                self.open(Panel::Recording)?;
            }
            (After::Saving(recording), Done::Saved(path)) => {
                self.wal.saved = true;
                let saved = format!("Saved {} to {}", text::count(recording.steps.len(), "step"), path.display());
                self.notify(
                    Level::Info,
                    &[saved].into_iter().chain(recording.omission()).collect::<Vec<_>>().join("\n"),
                );
            }
            (After::Saving(recording), Done::Exists(path)) => {
                let text = format!("{} exists already.", path.display());
                let ask = Ask {
                    title: "Replace the file?".to_owned(),
                    text,
                    answers: &[("y", "replace")],
                    then: Then::Overwrite(recording, path),
                };
                self.ask(ask, "Choose another path.")?;
            }
            (After::Dry, Done::Loaded(script)) => self.notify(Level::Info, &program_of(&script).describe(0)),
            (After::Run { agreed }, Done::Loaded(script)) if agreed || script.trusted => {
                self.start_program(program_of(&script))?
            }
            (After::Run { .. }, Done::Loaded(script)) => {
                let ask = Ask {
                    title: "Run this file?".to_owned(),
                    text: consent_text(&script),
                    answers: &[("y", "run")],
                    then: Then::Replay(script),
                };
                self.ask(ask, "To agree: /wal run --yes FILE")?;
            }
            (After::Import, Done::Loaded(script)) => self.after_reading_stores(Call::Import(script)),
            (After::Compare(digest), Done::Loaded(script)) if script.digest != digest => self.mention_change(),
            _ => {}
        }
        Ok(())
    }

    /// Runs the steps that were shown, whatever the file holds by now.
    pub(super) fn replay(&mut self, script: Script) -> Result<(), Refusal> {
        self.start_program(program_of(&script))?;
        self.wal_job(Job::Trust(script), After::Nothing);
        Ok(())
    }

    pub(super) fn import(&mut self, script: &Script) -> Result<(), Refusal> {
        let (changes, number) = as_workflow(script, self.stores()?)?;
        self.calls.push_front((None, Call::Imported(number)));
        self.store(StoreJob::Save { changes, what: format!("{} as workflow {number}", script.path.display()) });
        Ok(())
    }

    pub(super) fn show_import(&mut self, number: Number) {
        if self.stores().is_ok_and(|stores| stores.workflow(number).is_ok()) && self.open(Panel::Editor).is_ok() {
            self.wal.imported = Some(number);
        }
    }
}
