//! Proves the sandbox: a confined child tries what must fail, on a file and listeners that are set up for it.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::time::{Duration, SystemTime};
use std::{env, io};

use nix::sys::signal::kill;
use nix::unistd::{Pid, truncate};

use super::{ARGUMENT, CLOSED, ConfineError, NoSandbox};
use crate::os::process::this_program;
use crate::os::timed::{TimedProgram, Unfinished};

pub(super) const MODE: &str = "trial";
const FILE: &str = "file";
const SOCKET: &str = "s";
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Whether plan mode can use the sandbox here. This waits for the probe, which makes its files below `scratch`.
pub fn check(scratch: &Path) -> Result<(), NoSandbox> {
    // Only allowlisted commands run then, so this is the stricter choice.
    if env::var_os("PI_SUITE_NO_SANDBOX").is_some() {
        return Err(NoSandbox::SwitchedOff);
    }
    probe(this_program(), scratch)
}

/// Blocks until the child has ended. `program` is pi-suite itself, and the error says why there is no sandbox.
pub fn probe(program: &Path, scratch: &Path) -> Result<(), NoSandbox> {
    if !cfg!(target_os = "linux") {
        return Err(NoSandbox::NotLinux);
    }
    let run = || -> Result<_, Unfinished> {
        let folder = tempfile::tempdir_in(scratch)?;
        fs::write(folder.path().join(FILE), "kept")?;
        let _unix = UnixListener::bind(socket_in(&File::open(folder.path())?))?;
        let tcp = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let mut command = Command::new(program);
        command.args([ARGUMENT, CLOSED]).arg(folder.path());
        command.arg(program).args([ARGUMENT, MODE]).arg(folder.path());
        command.args([tcp.local_addr()?.port().to_string(), process::id().to_string()]);
        TimedProgram::new(command, TIME_LIMIT).run()
    };
    let output = run().map_err(|error| NoSandbox::Untestable(format!("its trial {error}")))?;
    if output.ending.is_success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(NoSandbox::Failed(match said.lines().next() {
        Some(line) => line.to_owned(),
        None => format!("the sandbox's test {}", output.ending),
    }))
}

/// A socket's path may have only 107 bytes, so it is named through the open folder, however deep that lies.
fn socket_in(folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()).into()
}

/// The child's side. `args` are the folder, the listener's port and the prober's process id.
pub(super) fn attempt(mut args: impl Iterator<Item = OsString>) -> Result<(), ConfineError> {
    let folder = PathBuf::from(args.next().unwrap_or_default());
    let mut number = || args.next().and_then(|arg| arg.to_str()?.parse::<i32>().ok()).ok_or(ConfineError::Usage);
    let port = number()? as u16;
    let prober = Pid::from_raw(number()?);
    let file = folder.join(FILE);

    let readable = File::open(&file).map_err(ConfineError::StopsReading)?;
    let open_folder = File::open(&folder).map_err(ConfineError::StopsReading)?;
    tempfile::NamedTempFile::new()
        .and_then(|own| fs::write(own.path(), "written"))
        .map_err(ConfineError::PrivateFolder)?;
    let attempts = [
        ("writing a file", File::options().append(true).open(&file).map(drop)),
        ("creating a file", fs::write(folder.join("new"), "")),
        ("truncating a file", truncate(&file, 0).map_err(io::Error::from)),
        ("changing a mode", fs::set_permissions(&file, Permissions::from_mode(0o700))),
        ("changing a time", readable.set_modified(SystemTime::UNIX_EPOCH)),
        ("removing a file", fs::remove_file(&file)),
        ("the network", TcpStream::connect((Ipv4Addr::LOCALHOST, port)).map(drop)),
        ("outside sockets", UnixStream::connect(socket_in(&open_folder)).map(drop)),
        ("signals", kill(prober, None).map_err(io::Error::from)),
    ];
    for (what, outcome) in attempts {
        if !outcome.is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
            return Err(ConfineError::Leaks(what));
        }
    }
    Ok(())
}
