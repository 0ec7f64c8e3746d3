//! `/wal`: saves a conversation as a script, and loads one to replay it or to import it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::files::{self, Done, Job, Script};
use super::{Recording, Step};
use crate::config::file::FileError;
use crate::engine::queue::Owner;
use crate::features::{Ask, Context, Feature, Panel, Refusal};
use crate::pi::protocol::{Level, Ticket};
use crate::text::{self, Digest};

const OWNER: Owner = Owner("the WAL file");

#[derive(Debug, thiserror::Error)]
enum WalError {
    #[error("The file is missing")]
    NoFile,
    #[error("Say what to do")]
    NoAction,
    #[error("This conversation has no prompt and no !command yet.")]
    NothingToRecord,
}

pub enum WalCommand {
    Preview,
    /// With no path, the file goes to the default place.
    Save(Option<PathBuf>),
    DryRun(PathBuf),
    Run {
        file: PathBuf,
        said_yes: bool,
    },
    /// With a name, the script becomes a workflow file of the project, and otherwise a numbered workflow.
    Import {
        file: PathBuf,
        name: Option<String>,
    },
}

impl WalCommand {
    pub fn parse(args: &str) -> Result<Self, Refusal> {
        let (verb, rest) = text::first_word(args);
        let (name, rest) = match text::first_word(rest) {
            ("--as", rest) if verb == "import" => {
                let (name, rest) = text::first_word(rest);
                (Some(name.to_owned()), rest)
            }
            _ => (None, rest),
        };
        let (flag, rest) = match text::first_word(rest) {
            (flag @ ("--yes" | "--dry-run"), rest) => (flag, rest),
            _ => ("", rest),
        };
        let path = text::unquoted(rest).unwrap_or(rest);
        let path = (!path.is_empty()).then(|| PathBuf::from(path));
        match (verb, flag, path) {
            ("preview", "", None) => Ok(Self::Preview),
            ("save", "", path) => Ok(Self::Save(path)),
            ("run", "--dry-run", Some(file)) => Ok(Self::DryRun(file)),
            ("run", flag, Some(file)) => Ok(Self::Run { file, said_yes: flag == "--yes" }),
            ("import", "", Some(file)) => Ok(Self::Import { file, name }),
            ("run" | "import", _, None) => Err(Refusal::usage(WalError::NoFile)),
            ("", ..) => Err(Refusal::usage(WalError::NoAction)),
            _ => Err(Refusal::unknown(args)),
        }
    }

    pub fn runs_steps(&self) -> bool {
        matches!(self, Self::Run { .. })
    }
}

/// What the feature needs from the host, or has for another feature.
pub enum WalRequest {
    File(Ticket, Job),
    Describe(Script),
    /// The user has agreed to the script. `said_yes` is whether they did so with `--yes`.
    Replay {
        script: Script,
        said_yes: bool,
    },
    Import(Script, Option<String>),
    /// The file of a resumed run is no longer as it was.
    SourceChanged,
}

/// What a job on a file is for.
enum Purpose {
    Command(WalCommand),
    Saving(Recording),
    /// The digest is the one that a resumed run's file had.
    Compare(Digest),
    Trusting,
}

/// What a yes to the open question leads to.
enum Proposal {
    Overwrite(Recording, PathBuf),
    Replay(Script),
}

#[derive(Default)]
pub struct Wal {
    jobs: HashMap<Ticket, Purpose>,
    requests: Vec<WalRequest>,
    proposal: Option<Proposal>,
    preview: Arc<Recording>,
    has_saved: bool,
}

/// What the user agrees to by running the script.
pub fn consent_text(script: &Script) -> String {
    let mut commands = Vec::new();
    for step in &script.steps {
        if let Step::Shell(line) = step {
            commands.push(format!("\n$ {}", text::spelt_out(line)));
        }
    }
    let prompts = text::count(script.steps.len() - commands.len(), "prompt");
    let runs = text::count(commands.len(), "shell command");
    format!("{} sends the agent {prompts}, and runs {runs} as you.\n{}", script.path.display(), commands.concat())
}

impl Wal {
    /// What `/wal preview` found.
    pub fn preview(&self) -> &Arc<Recording> {
        &self.preview
    }

    pub fn has_saved(&self) -> bool {
        self.has_saved
    }

    pub fn take_requests(&mut self) -> Vec<WalRequest> {
        std::mem::take(&mut self.requests)
    }

    fn request(&mut self, cx: &mut Context, job: Job, purpose: Purpose) {
        let ticket = cx.ticket();
        self.jobs.insert(ticket, purpose);
        self.requests.push(WalRequest::File(ticket, job));
    }

    pub fn execute(&mut self, cx: &mut Context, command: WalCommand) -> Result<(), Refusal> {
        let job = match &command {
            WalCommand::DryRun(file) | WalCommand::Run { file, .. } | WalCommand::Import { file, .. } => {
                Job::Load(file.clone())
            }
            // The engine keeps no texts of a session that has a file, so that file is read again.
            WalCommand::Preview | WalCommand::Save(_) => {
                match (Recording::of(cx.session()), cx.info().and_then(|info| info.file.clone())) {
                    (None, Some(file)) => Job::Record(file, cx.session().position()),
                    (recording, _) => return self.on_recorded(cx, command, recording.unwrap_or_default()),
                }
            }
        };
        self.request(cx, job, Purpose::Command(command));
        Ok(())
    }

    /// With no path, the file goes to the default place. One that exists is replaced only after a question.
    pub fn save(&mut self, cx: &mut Context, recording: Recording, path: Option<PathBuf>) {
        let session = cx.info().and_then(|info| info.file.as_deref());
        let path = path.unwrap_or_else(|| files::default_path(session, cx.now()));
        self.request(
            cx,
            Job::Save { path, steps: recording.steps.clone(), overwrite: false },
            Purpose::Saving(recording),
        );
    }

    pub fn compare(&mut self, cx: &mut Context, file: PathBuf, digest: Digest) {
        self.request(cx, Job::Load(file), Purpose::Compare(digest));
    }

    pub fn on_file(&mut self, cx: &mut Context, ticket: Ticket, done: Result<Done, FileError>) {
        let Some(purpose) = self.jobs.remove(&ticket) else { return };
        let result = match (purpose, done) {
            (Purpose::Compare(digest), done) => {
                if !matches!(done, Ok(Done::Loaded(script)) if script.digest == digest) {
                    self.requests.push(WalRequest::SourceChanged);
                }
                Ok(())
            }
            (_, Err(error)) => Err(error.into()),
            (Purpose::Command(command), Ok(Done::Recorded(recording))) => self.on_recorded(cx, command, recording),
            (Purpose::Command(command), Ok(Done::Loaded(script))) => self.on_loaded(cx, &command, script),
            (Purpose::Saving(recording), Ok(Done::Saved(path))) => {
                self.has_saved = true;
                let mut lines =
                    vec![format!("Saved {} to {}", text::count(recording.steps.len(), "step"), path.display())];
                lines.extend(recording.omission());
                cx.notify(Level::Info, &lines.join("\n"));
                Ok(())
            }
            (Purpose::Saving(recording), Ok(Done::Exists(path))) => {
                let text = format!("{} exists already.", path.display());
                self.proposal = Some(Proposal::Overwrite(recording, path));
                let ask = Ask { title: "Replace the file?".to_owned(), text, answers: &[("y", "replace")] };
                cx.ask(OWNER, ask, "Choose another path.")
            }
            (_, Ok(_)) => Ok(()),
        };
        cx.report(result);
    }

    fn on_recorded(&mut self, cx: &mut Context, command: WalCommand, recording: Recording) -> Result<(), Refusal> {
        if recording.steps.is_empty() {
            return Err(WalError::NothingToRecord.into());
        }
        if let WalCommand::Save(path) = command {
            self.save(cx, recording, path);
        } else if cx.is_interactive() {
            self.preview = Arc::new(recording);
            cx.open(Panel::Recording)?;
        } else {
            cx.notify(Level::Info, &super::write(&recording.steps));
        }
        Ok(())
    }

    fn on_loaded(&mut self, cx: &mut Context, command: &WalCommand, script: Script) -> Result<(), Refusal> {
        let request = match *command {
            WalCommand::Run { said_yes, .. } if said_yes || script.trusted => WalRequest::Replay { script, said_yes },
            WalCommand::Run { .. } => {
                let ask =
                    Ask { title: "Run this file?".to_owned(), text: consent_text(&script), answers: &[("y", "run")] };
                self.proposal = Some(Proposal::Replay(script));
                return cx.ask(OWNER, ask, "To agree: /wal run --yes FILE");
            }
            WalCommand::Import { ref name, .. } => WalRequest::Import(script, name.clone()),
            _ => WalRequest::Describe(script),
        };
        self.requests.push(request);
        Ok(())
    }
}

impl Feature for Wal {
    fn owner(&self) -> Option<Owner> {
        Some(OWNER)
    }

    fn on_answer(&mut self, cx: &mut Context, key: Option<char>) {
        match self.proposal.take().filter(|_| key.is_some()) {
            Some(Proposal::Overwrite(recording, path)) => {
                let job = Job::Save { path, steps: recording.steps.clone(), overwrite: true };
                self.request(cx, job, Purpose::Saving(recording));
            }
            // The steps that were shown are run, whatever the file holds by now.
            Some(Proposal::Replay(script)) => {
                self.requests.push(WalRequest::Replay { script: script.clone(), said_yes: false });
                self.request(cx, Job::Trust(script), Purpose::Trusting);
            }
            None => {}
        }
    }

    fn is_busy(&self) -> bool {
        !self.jobs.is_empty()
    }
}
