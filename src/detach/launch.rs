//! Starts a host: a pi-suite process with one agent and no terminal of its own.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{io, thread};

use nix::unistd;

use crate::detach::connection::{Connection, Visitor};
use crate::detach::messages::{Hello, Request, ToClient};
use crate::os::process::{self, Ending};
use crate::pi::install::Pi;

/// The first argument of a pi-suite that is to be a host.
pub const ARGUMENT: &str = "__host";

/// `args` are a command line of `tui` or of `run`, such as `["tui", "Fix the test"]` or `["run", "PLAN.md"]`.
pub fn host_command(folder: &Path, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new(process::this_program());
    command.arg(ARGUMENT).args(args).current_dir(folder);
    command
}

/// A host that this process has started. Dropping this lets it go on.
pub struct HostProcess(Option<Child>);

impl HostProcess {
    pub fn wait(mut self) -> Option<Ending> {
        self.0.take()?.wait().ok().map(Ending::from)
    }
}

impl Drop for HostProcess {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            thread::spawn(move || child.wait());
        }
    }
}

/// Starts a [`host_command`]. The host waits for a hello on the connection before it starts `pi`.
pub fn start(mut command: Command, pi: &Pi) -> io::Result<(HostProcess, Connection)> {
    let (ours, theirs) = UnixStream::pair()?;
    let child = command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let connection = Connection::of_pair(ours);
    connection.send(pi)?;
    Ok((HostProcess(Some(child)), connection))
}

#[derive(Debug, thiserror::Error)]
pub enum DetachedStartError {
    /// The message is whole, as the host would have printed it.
    #[error("{message}")]
    Ended { ending: Ending, message: String },
    #[error("the agent's process could not be started: {0}")]
    Io(#[from] io::Error),
}

/// Starts a [`host_command`] in the background, and returns the agent's name once it is listed. For `run`, that is
/// when the run has begun, and for a plan when its evening check has passed.
pub fn start_detached(
    command: Command,
    pi: &Pi,
    mut on_progress: impl FnMut(&str),
) -> Result<String, DetachedStartError> {
    let (_host, mut connection) = start(command, pi)?;
    connection.send(&Hello::new(Request::Start))?;
    loop {
        match connection.wait_for_message()? {
            ToClient::Started { name } => return Ok(name),
            ToClient::Ended { ending, message } => return Err(DetachedStartError::Ended { ending, message }),
            ToClient::Progress { text } => on_progress(&text),
            _ => {}
        }
    }
}

/// Leaves the starter's session, where a hang-up or a key could reach us. Returns the pi to start, and the starter.
pub fn become_host() -> io::Result<(Pi, Visitor)> {
    unistd::setsid()?;
    let mut connection = Connection::of_pair(io::stdin().as_fd().try_clone_to_owned()?.into());
    unistd::dup2_stdin(File::open("/dev/null")?)?;
    let pi = connection.wait_for_message()?;
    let starter = connection.into_visitor().ok_or(io::ErrorKind::ConnectionAborted)?;
    Ok((pi, starter))
}
