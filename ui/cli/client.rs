//! The process that the user has started, while a host has its terminal.

use std::io;
use std::os::fd::AsFd;
use std::process::{Command, ExitCode};

use pi_suite::agent::client::{Client, Parting};
use pi_suite::agent::launch;
use pi_suite::host::outlet::{EXIT_PATIENCE, Outlet};
use pi_suite::host::process::Ending;
use pi_suite::pi::install::Pi;
use pi_suite::text;

use super::Failure;
use crate::tty;

/// Starts a host, and gives it the terminal.
pub fn start(command: Command, pi: &Pi) -> Result<ExitCode, Failure> {
    let mut client = Client::new(tty::RESET)?;
    let (host, connection) = launch::start(command, pi)?;
    let parting = client.attach(connection, None)?;
    drop(client);
    match parting {
        Parting::Exit { ending, message } => Ok(exit_as(&ending, &message)),
        Parting::HostVanished | Parting::SwitchTo { .. } => {
            let ending = host.wait().unwrap_or(Ending::Exit(1));
            Ok(exit_as(&ending, &format!("pi-suite: the agent's process {ending}.")))
        }
    }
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
