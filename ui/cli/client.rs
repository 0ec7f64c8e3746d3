//! The process that the user has started, while a host has its terminal.

use std::io;
use std::os::fd::AsFd;
use std::process::{Command, ExitCode};

use pi_suite::config::paths::Paths;
use pi_suite::detach::client::{Client, Parting};
use pi_suite::detach::connection::Connection;
use pi_suite::detach::{self, ListedAgent, State, launch};
use pi_suite::os::outlet::{EXIT_PATIENCE, Outlet};
use pi_suite::os::process::Ending;
use pi_suite::pi::install::Pi;
use pi_suite::text;

use super::Failure;
use super::setup::{self, Install};
use crate::tty;

/// The host that is to get the terminal.
pub enum Target {
    Live(Connection),
    New { command: Box<Command>, pi: Pi },
}

#[derive(Debug, thiserror::Error)]
enum ReopenError {
    #[error("{0} is ending, or runs in print mode, so nobody can attach to it now")]
    StillRunning(String),
    #[error("{0} has exited, and its conversation is not stored. pi-suite report, in its project, shows what it did.")]
    NoConversation(String),
    #[error("{name} has exited, and its folder {folder} is gone")]
    NoFolder { name: String, folder: String },
}

#[derive(Debug, thiserror::Error)]
#[error("{cause}\nTo return: pi-suite attach {from}")]
struct SwitchError {
    cause: Failure,
    from: String,
}

impl Target {
    /// An agent that has exited gets a new host on its conversation.
    pub fn of(agent: &ListedAgent, paths: &Paths, install: Install) -> Result<Self, Failure> {
        if agent.is_live() {
            return Ok(Self::Live(agent.connect()?));
        }
        let name = agent.name.clone();
        if agent.state == State::Working {
            return Err(ReopenError::StillRunning(name).into());
        }
        let Some(session) = agent.session_file.as_ref().filter(|file| file.exists()) else {
            return Err(ReopenError::NoConversation(name).into());
        };
        if !agent.project.is_dir() {
            return Err(ReopenError::NoFolder { name, folder: agent.project.display().to_string() }.into());
        }
        let mut command = launch::host_command(&agent.project, ["tui", "--session"]);
        command.arg(session).args(agent.pi_options()).env("PWD", &agent.project);
        Ok(Self::New { command: Box::new(command), pi: setup::get_pi(paths, install)? })
    }

    fn named(name: &str, paths: &Paths) -> Result<Self, Failure> {
        Self::of(&detach::find(paths, name)?, paths, Install::No)
    }
}

/// Gives the terminal to `target`, and then to each agent that it is handed over to.
pub fn run(mut target: Target, paths: &Paths) -> Result<ExitCode, Failure> {
    let mut client = Client::new(tty::RESET)?;
    let mut came_from = None;
    let (ending, message) = loop {
        let (host, connection) = match target {
            Target::Live(connection) => (None, connection),
            Target::New { command, pi } => {
                let (host, connection) = launch::start(*command, &pi)?;
                (Some(host), connection)
            }
        };
        match client.attach(connection, came_from.take())? {
            Parting::Exit { ending, message } => break (ending, message),
            Parting::SwitchTo { to, from } => {
                came_from = Some(from.clone());
                target = Target::named(&to, paths).map_err(|cause| SwitchError { cause, from })?;
            }
            Parting::HostVanished => {
                let known = host.and_then(launch::HostProcess::wait).filter(|ending| !ending.is_success());
                let how = known.as_ref().map_or("has ended unexpectedly".to_owned(), Ending::to_string);
                let message = format!("pi-suite: the agent's process {how}. pi-suite ls shows a run that can go on.");
                break (known.unwrap_or(Ending::Exit(1)), message);
            }
        }
    };
    drop(client);
    Ok(exit_as(&ending, &message))
}

/// Prints the message, if there is one and the terminal takes it.
pub fn exit_as(ending: &Ending, message: &str) -> ExitCode {
    if !message.is_empty()
        && let Ok(stderr) = Outlet::new(io::stderr().as_fd(), None)
    {
        let _ = stderr.write(format!("{}\n", text::inert(message)).as_bytes());
        stderr.drain(EXIT_PATIENCE);
    }
    // Ending as pi did lets a shell tell an interrupt from an exit, and stop the script around it.
    if let Ending::Signal(signal) = ending {
        signal_hook::low_level::emulate_default_handler(*signal).unwrap_or_default();
    }
    ending.code().into()
}
