//! What `/agents` does to an agent or a worktree. Each job may take long, and ends in one answer.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{fs, io};

use serde_json::Value;

use super::rows::in_checkout;
use crate::config::file::FileError;
use crate::config::paths::Paths;
use crate::detach::launch::{self, DetachedStartError};
use crate::detach::{AgentError, ListedAgent};
use crate::features::report::io::store::ReportStore;
use crate::os::{Environment, process};
use crate::pi::install::Pi;
use crate::pi::trust;
use crate::worktree::merge::{Method, Proposal};
use crate::worktree::remove::{Obstacle, Unsaved};
use crate::worktree::start::{SetupCommand, Start};
use crate::worktree::{Repository, WorktreeError};

/// Each refusal of `pi-suite run` that the user's agreement would lift names this option.
const AGREEING: &str = "add --yes";
const MAX_OUTPUT_LINES: usize = 30;

#[derive(Debug, Clone)]
pub enum Task {
    Prompt(String),
    /// These are arguments of `pi-suite run`.
    Run(Vec<String>),
    /// The worktree's last conversation is opened, for the user to go to.
    Reopen,
}

#[derive(Debug, Clone)]
pub enum Job {
    Start { worktree: String, task: Task },
    TrustSetup { setup: SetupCommand, then: Box<Job> },
    Stop(Box<ListedAgent>),
    Report { folder: PathBuf, conversation: Option<String> },
    Changes(String),
    ProposeMerge(String),
    Merge(Box<Proposal>, Method),
    ProposeRemoval(String),
    Remove(String, Unsaved),
}

#[derive(Debug, Clone)]
pub struct Choice {
    pub key: &'static str,
    pub label: &'static str,
    pub job: Job,
}

#[derive(Debug, Clone)]
pub enum Answer {
    Done(String),
    Failed(String),
    Text {
        title: String,
        text: String,
    },
    Patch {
        title: String,
        text: String,
    },
    Ask {
        title: String,
        text: String,
        choices: Vec<Choice>,
    },
    /// The agent of this name is ready for the terminal.
    Opened(String),
}

impl Answer {
    /// A question with one way to agree.
    pub fn ask(title: String, text: String, label: &'static str, job: Job) -> Self {
        Self::Ask { title, text, choices: vec![Choice { key: "y", label, job }] }
    }
}

#[derive(Debug, thiserror::Error)]
enum JobError {
    #[error(transparent)]
    Worktree(#[from] WorktreeError),
    #[error(transparent)]
    Agent(#[from] AgentError),
    #[error(transparent)]
    Start(#[from] DetachedStartError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("no run has left a report there")]
    NoReport,
}

/// Where jobs are done. New worktrees start from the user's checkout, also if this agent is in a worktree.
pub(super) struct Place {
    here: Environment,
    paths: Paths,
    pi: Pi,
}

impl Place {
    pub fn new(here: &Environment, paths: &Paths, pi: &Pi) -> Self {
        Self { here: here.clone(), paths: paths.clone(), pi: pi.clone() }
    }

    pub fn perform(mut self, job: Job) -> Answer {
        self.here = in_checkout(&self.here, &self.paths);
        self.attempt(job).unwrap_or_else(|error| Answer::Failed(error.to_string()))
    }

    fn repository(&self) -> Result<Repository, WorktreeError> {
        Repository::of(&self.here, &self.paths)
    }

    fn attempt(&self, job: Job) -> Result<Answer, JobError> {
        match job {
            Job::Start { worktree, task } => self.start(worktree, task),
            Job::TrustSetup { setup, then } => {
                setup.subject.trust(&self.paths)?;
                self.attempt(*then)
            }
            Job::Stop(agent) if agent.is_live() => {
                agent.stop()?;
                Ok(Answer::Done(format!("Stopped {}.", agent.name)))
            }
            Job::Stop(agent) => {
                agent.dismiss(&self.paths)?;
                Ok(Answer::Done(format!("{} is off the list.", agent.name)))
            }
            Job::Report { folder, conversation } => self.report(&folder, conversation.as_deref()),
            Job::Changes(name) => {
                let patch = self.repository()?.changes(&name)?;
                let text = if patch.is_empty() { "It has changed nothing.".to_owned() } else { patch };
                Ok(Answer::Patch { title: format!("Changes in {name}"), text })
            }
            Job::ProposeMerge(name) => self.propose_merge(name),
            Job::Merge(proposal, method) => Ok(Answer::Done(self.repository()?.merge(&proposal, method)?)),
            Job::ProposeRemoval(name) => self.propose_removal(name),
            Job::Remove(name, unsaved) => Ok(Answer::Done(self.repository()?.remove(&name, unsaved)?)),
        }
    }

    fn report(&self, folder: &Path, conversation: Option<&str>) -> Result<Answer, JobError> {
        let store = ReportStore::new(&self.paths);
        let mut reports = store.of_project(folder).reports.into_iter();
        let found = reports.find(|stored| conversation.is_none_or(|id| stored.report.conversation == id));
        let report = found.ok_or(JobError::NoReport)?.report;
        // Without its mark, the report only stays on the list as unread.
        let _ = store.mark_read(&report);
        Ok(Answer::Text { title: "Report".to_owned(), text: report.markdown() })
    }

    fn propose_merge(&self, name: String) -> Result<Answer, JobError> {
        let proposal = match self.repository()?.propose_merge(&name) {
            Ok(proposal) if proposal.is_empty() => return Ok(Answer::Done(format!("{name} has nothing to merge."))),
            Ok(proposal) => Box::new(proposal),
            Err(error) => {
                let Some(prompt) = error.resolving_prompt() else { return Err(error.into()) };
                let title = format!("Have an agent resolve it in {name}?");
                let job = Job::Start { worktree: name, task: Task::Prompt(prompt) };
                return Ok(Answer::ask(title, error.to_string(), "resolve", job));
            }
        };
        let choices = vec![
            Choice { key: "y", label: "merge", job: Job::Merge(proposal.clone(), Method::Merge) },
            Choice { key: "s", label: "as one commit", job: Job::Merge(proposal.clone(), Method::Squash) },
        ];
        Ok(Answer::Ask { title: proposal.question(), text: proposal.describe(), choices })
    }

    fn propose_removal(&self, name: String) -> Result<Answer, JobError> {
        let repository = self.repository()?;
        let obstacles = repository.obstacles(&repository.find(&name)?)?;
        if obstacles.is_empty() {
            let text = "It holds nothing that would be lost.".to_owned();
            return Ok(Answer::ask(format!("Remove {name}?"), text, "remove", Job::Remove(name, Unsaved::Refuse)));
        }
        let has_agent = obstacles.iter().any(|obstacle| matches!(obstacle, Obstacle::Agent(_)));
        let refusal = WorktreeError::NotRemovable { name: name.clone(), obstacles };
        if has_agent {
            return Ok(Answer::Failed(format!("{refusal}\n\nStop the agent first, with s in the list.")));
        }
        let title = format!("{name} holds work");
        let text = format!("{refusal}\n\nD deletes the folder with all in it. A branch with unmerged commits is kept.");
        let discard = Choice { key: "D", label: "delete it anyway", job: Job::Remove(name, Unsaved::Discard) };
        Ok(Answer::Ask { title, text, choices: vec![discard] })
    }

    fn start(&self, name: String, task: Task) -> Result<Answer, JobError> {
        let mut repository = self.repository()?;
        if let Some(setup) = repository.setup_to_agree_to(&name)? {
            let text = setup.consent_text();
            let job = Job::TrustSetup { setup, then: Box::new(Job::Start { worktree: name, task }) };
            return Ok(Answer::ask("Trust the set-up command?".to_owned(), text, "trust it, and start", job));
        }
        let args = match &task {
            Task::Run(args) => return self.start_run(name, args),
            Task::Prompt(prompt) => vec!["tui", "--", prompt],
            Task::Reopen => vec!["tui", "--continue"],
        };
        let log = tempfile::NamedTempFile::new()?;
        let start = Start { name: &name, files: &[], agreed: None, setup_output: Some(log.as_file()) };
        let mut started = match repository.start(&start) {
            Ok(started) => started,
            Err(error) => return Ok(Answer::Failed(last_lines(&fs::read(log.path())?) + &error.to_string())),
        };
        let mut host = launch::host_command(&started.folder, args);
        self.here.at(&started.folder).apply_to(&mut host);
        host.env("PWD", &started.folder);
        let agent = launch::start_detached(host, &self.pi)?;
        if matches!(task, Task::Reopen) {
            return Ok(Answer::Opened(agent));
        }
        // pi asks this before it tells extensions anything, so the agent is not listed as waiting.
        if trust::has_untrusted_resources(&self.paths, &started.folder, &started.worktree.folder) {
            started
                .notes
                .insert(0, "Go to it now: pi may ask whether you trust the project, and waits until then.".to_owned());
        }
        Ok(Answer::Done(format!("Started {name}. {}", started.notes.join("\n"))))
    }

    /// `pi-suite run` does its own checks, and returns once the run has begun.
    fn start_run(&self, name: String, args: &[String]) -> Result<Answer, JobError> {
        let mut run = self.here.command(process::this_program());
        let output =
            run.args(["run", "--detach", "--json", "--worktree", &name]).args(args).stdin(Stdio::null()).output()?;
        let said = String::from_utf8_lossy(&output.stderr).into_owned();
        if output.status.success() {
            let events =
                serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().map_while(Result::ok);
            let notes: Vec<String> = events.filter_map(|event| event["text"].as_str().map(str::to_owned)).collect();
            return Ok(Answer::Done(format!("Started {name}. {}", notes.join("\n"))));
        }
        if said.contains(AGREEING) && !args.iter().any(|arg| arg == "--yes") {
            let agreeing = [&["--yes".to_owned()], args].concat();
            let title = format!("Agree, and start {name}?");
            return Ok(Answer::ask(title, said, "agree", Job::Start { worktree: name, task: Task::Run(agreeing) }));
        }
        Ok(Answer::Failed(last_lines(&output.stderr)))
    }
}

fn last_lines(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    lines[lines.len().saturating_sub(MAX_OUTPUT_LINES)..].concat()
}
