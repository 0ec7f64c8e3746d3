//! Does the jobs of `/agents`.

use std::fs;
use std::path::{Path, PathBuf};

use super::launch::{self, LaunchError};
use super::lister::in_checkout;
use crate::config::paths::Paths;
use crate::detach::launch::{DetachedStartError, host_command, start_detached};
use crate::features::Problem;
use crate::features::agents::{AgentAnswer, AgentChoice, AgentJob, AgentTask, RunRequest};
use crate::features::report::MarkdownStyle;
use crate::features::report::io::store::ReportStore;
use crate::features::work::Workplace;
use crate::os::Environment;
use crate::pi::install::Pi;
use crate::pi::trust;
use crate::worktree::merge::Method;
use crate::worktree::proposal::MergeCheck;
use crate::worktree::remove::{Obstacle, Unsaved};
use crate::worktree::start::{Start, Started};
use crate::worktree::{Repository, WorktreeError};

const MAX_OUTPUT_LINES: usize = 30;

#[derive(Debug, thiserror::Error)]
enum AgentJobError {
    #[error("no run has left a report there")]
    NoReport,
    #[error("{printed}{cause}")]
    NotPrepared { printed: String, cause: WorktreeError },
}

/// New worktrees start from the user's checkout, also if this agent is in a worktree.
pub struct Checkout {
    here: Environment,
    paths: Paths,
    pi: Pi,
}

impl Checkout {
    pub fn of(place: &Workplace) -> Self {
        Self { here: in_checkout(&place.environment, &place.paths), paths: place.paths.clone(), pi: place.pi.clone() }
    }

    pub fn repository(&self) -> Result<Repository, WorktreeError> {
        Repository::of(&self.here, &self.paths)
    }

    pub fn perform(&self, job: AgentJob) -> Result<AgentAnswer, Problem> {
        match job {
            AgentJob::Start { worktree, task } => self.start(worktree, task),
            AgentJob::TrustSetup { setup, then } => {
                setup.subject.trust(&self.paths)?;
                self.perform(*then)
            }
            AgentJob::Stop(agent) if agent.is_live() => {
                agent.stop()?;
                Ok(AgentAnswer::Done(format!("Stopped {}.", agent.name)))
            }
            AgentJob::Stop(agent) => {
                agent.dismiss(&self.paths)?;
                Ok(AgentAnswer::Done(format!("{} is off the list.", agent.name)))
            }
            AgentJob::Report { folder, conversation } => self.report(&folder, conversation.as_deref()),
            AgentJob::ProposeMerge(name) => self.propose_merge(name),
            AgentJob::Merge(proposal, method) => Ok(AgentAnswer::Done(self.repository()?.merge(&proposal, method)?)),
            AgentJob::ProposeRemoval(name) => self.propose_removal(name),
            AgentJob::Remove(name, unsaved) => Ok(AgentAnswer::Done(self.repository()?.remove(&name, unsaved)?)),
        }
    }

    fn report(&self, folder: &Path, conversation: Option<&str>) -> Result<AgentAnswer, Problem> {
        let store = ReportStore::new(&self.paths);
        let mut reports = store.of_project(folder).reports.into_iter();
        let found = reports
            .find(|stored| stored.worktree.is_none() && conversation.is_none_or(|id| stored.report.conversation == id));
        let report = found.ok_or(AgentJobError::NoReport)?.report;
        // Without its mark, the report only stays on the list as unread.
        let _ = store.mark_read(&report);
        let style = MarkdownStyle { is_full: false, home: Some(&self.paths.home), needs_id: true };
        Ok(AgentAnswer::Text { title: "Report".to_owned(), text: report.markdown(style) })
    }

    fn propose_merge(&self, name: String) -> Result<AgentAnswer, Problem> {
        let proposal = match self.repository()?.propose_merge(&name, &MergeCheck::OfLastRun) {
            Ok(proposal) if proposal.is_empty() => {
                return Ok(AgentAnswer::Done(proposal.nothing_to_merge()));
            }
            Ok(proposal) => Box::new(proposal),
            Err(error) => {
                let Some(prompt) = error.resolving_prompt() else { return Err(error.into()) };
                let title = format!("Have an agent resolve it in {name}?");
                let job = AgentJob::Start { worktree: name, task: AgentTask::Prompt(prompt) };
                return Ok(AgentAnswer::ask(title, error.to_string(), "resolve", job));
            }
        };
        let choices = vec![
            AgentChoice { key: "y", label: "merge", job: AgentJob::Merge(proposal.clone(), Method::Merge) },
            AgentChoice { key: "o", label: "as one commit", job: AgentJob::Merge(proposal.clone(), Method::Squash) },
        ];
        Ok(AgentAnswer::Ask { title: proposal.question(), text: proposal.describe(), choices })
    }

    fn propose_removal(&self, name: String) -> Result<AgentAnswer, Problem> {
        let repository = self.repository()?;
        let obstacles = repository.obstacles(&repository.find(&name)?)?;
        if obstacles.is_empty() {
            let text = "It holds nothing that would be lost.".to_owned();
            return Ok(AgentAnswer::ask(
                format!("Remove {name}?"),
                text,
                "remove",
                AgentJob::Remove(name, Unsaved::Refuse),
            ));
        }
        let has_agent = obstacles.iter().any(|obstacle| matches!(obstacle, Obstacle::Agent(_)));
        let refusal = WorktreeError::NotRemovable { name: name.clone(), obstacles };
        if has_agent {
            return Err(Problem::from(refusal).with_hint("\nStop the agent in the list first."));
        }
        let title = format!("{name} holds work");
        let text = format!("{refusal}\n\nD deletes the folder with all in it. Its commits are kept.");
        let discard =
            AgentChoice { key: "D", label: "delete it anyway", job: AgentJob::Remove(name, Unsaved::Discard) };
        Ok(AgentAnswer::Ask { title, text, choices: vec![discard] })
    }

    fn start(&self, name: String, task: AgentTask) -> Result<AgentAnswer, Problem> {
        if let Some(setup) = self.repository()?.setup_to_agree_to(&name)? {
            let text = setup.consent_text();
            let job = AgentJob::TrustSetup { setup, then: Box::new(AgentJob::Start { worktree: name, task }) };
            return Ok(AgentAnswer::ask("Trust the set-up command?".to_owned(), text, "trust it, and start", job));
        }
        let args = match &task {
            AgentTask::Run(request) => return self.start_run(name, request),
            AgentTask::Prompt(prompt) => vec!["tui", "--", prompt],
            AgentTask::Reopen => vec!["tui", "--continue"],
        };
        let mut started = prepare(&mut self.repository()?, &name, &[])?;
        let agent = self.start_host(&started, &args)?;
        if matches!(task, AgentTask::Reopen) {
            return Ok(AgentAnswer::Opened(agent));
        }
        // pi asks this before it tells extensions anything, so the agent is not listed as waiting.
        if trust::has_untrusted_resources(&self.paths, &started.folder, &started.worktree.folder) {
            started
                .notes
                .insert(0, "Go to it now: pi may ask whether you trust the project, and waits until then.".to_owned());
        }
        Ok(AgentAnswer::Done(format!("Started {name}. {}", started.notes.join("\n"))))
    }

    /// Gives a message to the worktree's agent. If that has exited, its last conversation is opened again for it.
    pub fn tell_worktree(&self, name: &str, message: String) -> Result<(), Problem> {
        let mut repository = self.repository()?;
        if let Some(agent) = repository.live_agents_in(&repository.find(name)?).first() {
            return Ok(agent.tell(message)?);
        }
        let started = prepare(&mut repository, name, &[])?;
        self.start_host(&started, &["tui", "--continue", "--", &message])?;
        Ok(())
    }

    /// Returns the agent's name.
    fn start_host(&self, started: &Started, args: &[&str]) -> Result<String, DetachedStartError> {
        let mut host = host_command(&started.folder, args);
        self.here.at(&started.folder).apply_to(&mut host);
        host.env("PWD", &started.folder);
        start_detached(host, &self.pi, |_| {})
    }

    /// Returns once the run has begun, and a plan has passed its evening check.
    fn start_run(&self, name: String, request: &RunRequest) -> Result<AgentAnswer, Problem> {
        let mut checked = match launch::check(request, &self.here, &self.paths) {
            Ok(checked) => checked,
            Err(LaunchError::NeedsConsent(needs)) => {
                let mut agreed = request.clone();
                for consent in &needs {
                    agreed.agreed.add(consent);
                }
                let title = format!("Agree, and start {name}?");
                let job = AgentJob::Start { worktree: name, task: AgentTask::Run(Box::new(agreed)) };
                return Ok(AgentAnswer::ask(title, LaunchError::NeedsConsent(needs).to_string(), "agree", job));
            }
            Err(error) => return Err(error.into()),
        };
        let mut repository = self.repository()?;
        let files = checked.files_for(&repository, &name)?;
        let started = prepare(&mut repository, &name, &files)?;
        checked.move_into(&repository, started)?;
        let mut said = String::new();
        match launch::start_detached(&checked.ready(), &checked.here, &self.pi, |text| said += &format!("{text}\n")) {
            Err(DetachedStartError::Ended { ending, message }) => {
                let message = last_lines((said + &message).as_bytes());
                return Err(DetachedStartError::Ended { ending, message }.into());
            }
            started => started?,
        };
        Ok(AgentAnswer::Done(format!("Started {name}. {}", checked.warnings.join("\n"))))
    }
}

/// Makes the worktree ready. If that fails, the cause comes with the end of what the set-up command has printed.
fn prepare(repository: &mut Repository, name: &str, files: &[PathBuf]) -> Result<Started, Problem> {
    let log = tempfile::NamedTempFile::new()?;
    match repository.start(&Start { name, files, agreed: None, setup_output: Some(log.as_file()) }) {
        Ok(started) => Ok(started),
        Err(cause) => Err(AgentJobError::NotPrepared { printed: last_lines(&fs::read(log.path())?), cause }.into()),
    }
}

fn last_lines(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    lines[lines.len().saturating_sub(MAX_OUTPUT_LINES)..].concat()
}
