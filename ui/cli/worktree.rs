//! `pi-suite worktree`, and what `--worktree` does for `tui` and `run`.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use pi_suite::config::paths::Paths;
use pi_suite::features::agents::is_plan;
use pi_suite::features::workflow;
use pi_suite::os::Environment;
use pi_suite::os::parallel::in_parallel;
use pi_suite::worktree::merge::Method;
use pi_suite::worktree::proposal::MergeCheck;
use pi_suite::worktree::remove::{Obstacle, Unsaved};
use pi_suite::worktree::start::{Start, Started};
use pi_suite::worktree::{Repository, WorktreeError};
use pi_suite::{detach, text};

use super::{Failure, print, tui};

pub const EXAMPLES: &str = "Examples:
  pi-suite run PLAN.md --check 'cargo test' --commit --worktree parser --detach
                                           Start a run in a worktree of its own
  pi-suite tui --worktree docs             Work with pi in another
  pi-suite worktree list                   See how they stand
  pi-suite worktree merge parser --squash  Land one as a single commit
  pi-suite worktree remove parser          Remove its folder and its branch";

#[derive(clap::Subcommand)]
pub enum Command {
    /// List this project's worktrees
    List {
        /// Print JSON, one line for each worktree
        #[arg(long)]
        json: bool,
    },
    /// Show a worktree's commits and changes, check them, and land them on the branch that it came from
    Merge {
        name: String,
        /// Land them as one commit
        #[arg(long)]
        squash: bool,
        /// Do not ask, and commit what is uncommitted in the worktree
        #[arg(long)]
        yes: bool,
        /// The command that the merged files must pass. By default, the check of the worktree's last plan
        #[arg(long, value_name = "COMMAND")]
        check: Option<String>,
        /// Land them without a check
        #[arg(long, conflicts_with = "check")]
        no_check: bool,
    },
    /// Remove a worktree and its branch, unless work would be lost
    Remove {
        name: String,
        /// Delete the folder whatever it holds. Its commits are kept
        #[arg(long)]
        force: bool,
    },
}

#[derive(Debug, thiserror::Error)]
enum MergeError {
    #[error("nothing was merged, since there is nobody to ask. To agree, add --yes.")]
    NobodyToAsk,
    #[error("nothing was merged")]
    Declined,
}

pub fn run(command: &Command) -> Result<ExitCode, Failure> {
    let paths = Paths::of_user()?;
    let repository = Repository::of(&Environment::here()?, &paths)?;
    match command {
        Command::List { json } => list(&repository, &paths, *json),
        Command::Merge { name, squash, yes, check, no_check } => {
            let check = match check {
                Some(line) => MergeCheck::Given(line.clone()),
                None if *no_check => MergeCheck::NoCheck,
                None => MergeCheck::OfLastRun,
            };
            merge(&repository, name, if *squash { Method::Squash } else { Method::Merge }, &check, *yes)
        }
        Command::Remove { name, force } => {
            remove(&repository, name, if *force { Unsaved::Discard } else { Unsaved::Refuse })
        }
    }
}

fn list(repository: &Repository, paths: &Paths, json: bool) -> Result<ExitCode, Failure> {
    let worktrees = repository.worktrees()?;
    if worktrees.is_empty() && !json {
        eprintln!("This project has no worktrees. Start one with: pi-suite tui --worktree NAME");
    }
    let agents = detach::list(paths).agents;
    let mut summaries = in_parallel(&worktrees, |worktree| repository.summarize(worktree));
    summaries.sort_by_key(|(worktree, _)| &worktree.name);
    for (worktree, summary) in summaries {
        if json {
            print(&(serde_json::to_string(&summary)? + "\n"))?;
            continue;
        }
        let mut entry =
            format!("{} (from {}): {summary}\n  {}\n", summary.name, summary.base, summary.folder.display());
        for agent in agents.iter().filter(|agent| agent.project.starts_with(&worktree.folder)) {
            let state = agent.outcome.map_or(agent.state.to_string(), |outcome| outcome.to_string());
            entry += &format!("  agent {}: {state}\n", agent.name);
        }
        print(&text::inert(&entry))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn merge(
    repository: &Repository,
    name: &str,
    method: Method,
    check: &MergeCheck,
    is_agreed: bool,
) -> Result<ExitCode, Failure> {
    let proposal = match repository.propose_merge(name, check) {
        Ok(proposal) => proposal,
        Err(error) => return offer_to_resolve(name, error, is_agreed),
    };
    if proposal.is_empty() {
        print(&format!("{}\n", proposal.nothing_to_merge()))?;
        return Ok(ExitCode::SUCCESS);
    }
    print(&format!("{}\n\n", proposal.describe()))?;
    if !is_agreed && !can_ask() {
        return Err(MergeError::NobodyToAsk.into());
    }
    if !is_agreed && !agrees(&proposal.question())? {
        return Err(MergeError::Declined.into());
    }
    if proposal.check.is_some() && proposal.moves_branch() {
        print("Checking the merged files…\n")?;
    }
    let result = repository.merge(&proposal, method)?;
    print(&text::inert(&format!("{result}\nTo remove the worktree: pi-suite worktree remove {name}\n")))?;
    Ok(ExitCode::SUCCESS)
}

/// The status is a failure even after the agent has done its part, since nothing has been merged.
fn offer_to_resolve(name: &str, error: WorktreeError, asks_nothing: bool) -> Result<ExitCode, Failure> {
    let Some(prompt) = error.resolving_prompt() else { return Err(error.into()) };
    eprintln!("pi-suite: {}", text::inert(&error.to_string()));
    if !asks_nothing && can_ask() && agrees("Have the agent resolve it in the worktree?")? {
        tui::run([tui::WORKTREE, name, &prompt].map(OsString::from))?;
        eprintln!("Once it is resolved: pi-suite worktree merge {name}");
    } else {
        let prompt = text::inert(&shlex::try_quote(&prompt)?);
        eprintln!("To have the agent resolve it in the worktree:\n  pi-suite tui --worktree {name} {prompt}");
    }
    Ok(ExitCode::FAILURE)
}

fn remove(repository: &Repository, name: &str, unsaved: Unsaved) -> Result<ExitCode, Failure> {
    match repository.remove(name, unsaved) {
        Ok(result) => print(&format!("{result}\n"))?,
        Err(ref error @ WorktreeError::NotRemovable { ref obstacles, .. }) => {
            let hint = match obstacles.first() {
                Some(Obstacle::Agent(agent)) => format!("End the agent with: pi-suite stop {agent}"),
                _ => "Merge or move what you want to keep. With --force, the folder goes whatever it holds.".to_owned(),
            };
            eprintln!("pi-suite: {}", text::inert(&format!("{error}\n{hint}")));
            return Ok(ExitCode::FAILURE);
        }
        Err(error) => return Err(error.into()),
    }
    Ok(ExitCode::SUCCESS)
}

/// How a set-up command that is not trusted yet may be agreed to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    Given,
    AskIfPossible,
}

/// Makes the worktree ready, with `files` in it. Nothing is made unless its set-up command is agreed to.
pub fn start(
    repository: &mut Repository,
    name: &str,
    files: &[PathBuf],
    consent: Consent,
    paths: &Paths,
) -> Result<Started, WorktreeError> {
    let setup = repository.setup_to_agree_to(name)?;
    if let Some(setup) = setup.as_ref().filter(|_| consent == Consent::AskIfPossible) {
        let question = format!("{}\nTrust it, until it changes?", setup.consent_text());
        if !can_ask() || !agrees(&question).unwrap_or(false) {
            return Err(WorktreeError::SetupNeedsConsent(setup.consent_text()));
        }
        setup.subject.trust(paths)?;
    }
    repository.start(&Start { name, files, agreed: setup.as_ref(), setup_output: None })
}

/// Moves this process into a worktree, with the plans and workflows that pi's first messages name. Returns the notes.
pub fn enter_for_messages(name: &str, messages: &[&str], paths: &Paths) -> Result<Vec<String>, Failure> {
    let mut files = Vec::new();
    for message in messages {
        match text::first_word(message) {
            ("/workflow", rest) => {
                files.extend(workflow::io::read(paths, &std::env::current_dir()?).files_of(text::first_word(rest).0));
            }
            ("/plan:run", file) => {
                files.extend(text::unquoted(file).ok().filter(|file| is_plan(file)).map(PathBuf::from));
            }
            _ => files.extend(message.strip_prefix('@').filter(|file| is_plan(file)).map(PathBuf::from)),
        }
    }
    let mut repository = Repository::of(&Environment::here()?, paths)?;
    let started = start(&mut repository, name, &files, Consent::AskIfPossible, paths)?;
    std::env::set_current_dir(started.folder)?;
    Ok(started.notes)
}

fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

fn agrees(question: &str) -> io::Result<bool> {
    super::setup::user_agrees(&text::inert(question))
}
