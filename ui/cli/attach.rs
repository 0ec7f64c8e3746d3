//! `pi-suite attach`, and the offer to attach when a conversation that is being opened has a live agent.

use std::io::{self, ErrorKind, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use pi_suite::config::paths::Paths;
use pi_suite::detach::{self, ListedAgent};
use pi_suite::pi::args::Args;
use pi_suite::pi::folders;
use pi_suite::text;

use super::client::{self, Target};
use super::setup::Install;
use super::{Failure, ls};

#[derive(Debug, thiserror::Error)]
enum AttachError {
    #[error("attach needs a terminal. Over ssh, use ssh -t.")]
    NoTerminal,
    #[error("there is no agent to attach to. pi-suite tui -c opens this folder's last conversation.")]
    NoAgents,
    #[error("no agent was chosen")]
    NotChosen,
}

pub fn run(name: Option<&str>) -> Result<ExitCode, Failure> {
    if !(io::stdin().is_terminal() && io::stdout().is_terminal()) {
        return Err(AttachError::NoTerminal.into());
    }
    let paths = Paths::of_user()?;
    let agent = match name {
        Some(name) => detach::find(&paths, name)?,
        None => choose(&paths)?,
    };
    client::run(Target::of(&agent, &paths, Install::Ask)?, &paths)
}

fn choose(paths: &Paths) -> Result<ListedAgent, Failure> {
    // A folder that has been removed is no project's.
    let here = std::env::current_dir().unwrap_or_default();
    if let Some(agent) = only_one_in(&detach::live(paths).agents, &here) {
        return Ok(agent);
    }
    let mut all = detach::list(paths).agents;
    match all.len() {
        0 => return Err(AttachError::NoAgents.into()),
        1 => return Ok(all.remove(0)),
        _ => {}
    }
    if let Some(agent) = only_one_in(&all, &here) {
        return Ok(agent);
    }
    for (number, line) in ls::table(&all, &paths.home).iter().enumerate() {
        let label = if number == 0 { String::new() } else { number.to_string() };
        eprintln!("{label:>2}  {line}");
    }
    let answer = ask(&format!("Attach to which? [1-{}] ", all.len()))?;
    match answer.parse::<usize>() {
        Ok(number) if (1..=all.len()).contains(&number) => Ok(all.remove(number - 1)),
        _ if answer.is_empty() => Err(AttachError::NotChosen.into()),
        _ => Ok(detach::find(paths, &answer)?),
    }
}

fn only_one_in(agents: &[ListedAgent], folder: &Path) -> Option<ListedAgent> {
    let mut in_project = agents.iter().filter(|agent| agent.is_in_project_of(folder));
    let first = in_project.next()?;
    in_project.next().is_none().then(|| first.clone())
}

fn ask(question: &str) -> io::Result<String> {
    eprint!("{question}");
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer)? == 0 {
        return Err(io::Error::new(ErrorKind::UnexpectedEof, "no answer was given"));
    }
    Ok(answer.trim().to_owned())
}

/// Returns the live agent of the conversation that `pi_args` open, if there is one and the user wants to attach to it.
pub fn offer(pi_args: &Args, paths: &Paths) -> io::Result<Option<ListedAgent>> {
    if !pi_args.chooses_conversation() || !io::stderr().is_terminal() {
        return Ok(None);
    }
    let mut live = detach::live(paths).agents;
    if live.is_empty() {
        return Ok(None);
    }
    let Some(session) = session_named_by(pi_args, paths) else { return Ok(None) };
    live.retain(|agent| {
        agent.session_file.as_ref().and_then(|file| file.canonicalize().ok()).as_ref() == Some(&session)
    });
    // Of several that have it open, the owner is the one that is named after it.
    let is_owner = |agent: &ListedAgent| {
        agent.conversation.as_ref().is_some_and(|id| agent.name == detach::name_for(&agent.project, id))
    };
    let Some(agent) = live.into_iter().find(is_owner).filter(ListedAgent::answers) else { return Ok(None) };

    eprintln!("This conversation is open in {} ({}).", text::inert(&agent.name), agent.state);
    if !pi_args.are_only_options() {
        eprintln!("If you attach, the message on your command line is not sent.");
    }
    let answer = ask("Attach to it? With n, it is opened a second time. [Y/n] ")?;
    Ok(matches!(answer.to_lowercase().as_str(), "" | "y" | "yes").then_some(agent))
}

/// Where only pi can tell, as with `--resume`, the offer is made once the conversation is open.
fn session_named_by(pi_args: &Args, paths: &Paths) -> Option<PathBuf> {
    if pi_args.has(&["--session-dir", "--agent-dir", "--fork"]) {
        return None;
    }
    let here = std::env::current_dir().ok()?;
    let file = match pi_args.value("--session") {
        Some(wanted) => folders::find_session(wanted.to_str()?, &here, &paths.home),
        None if pi_args.has(&["-c", "--continue"]) => folders::latest_session(&here, &paths.home),
        None => return None,
    };
    file.ok()?.canonicalize().ok()
}
