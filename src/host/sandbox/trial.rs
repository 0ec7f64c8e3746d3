//! Proves the sandbox: a confined child tries what must fail, on a file and listeners that are set up for it.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::time::SystemTime;

use nix::sys::signal::kill;
use nix::unistd::{Pid, truncate};

use super::{ARGUMENT, CLOSED};

pub(super) const MODE: &str = "trial";
const FILE: &str = "file";
const SOCKET: &str = "s";

/// Blocks until the child has ended. `program` is pi-suite itself, and the error says why there is no sandbox.
pub fn probe(program: &Path, scratch: &Path) -> Result<(), String> {
    let run = || -> io::Result<_> {
        let folder = tempfile::tempdir_in(scratch)?;
        fs::write(folder.path().join(FILE), "kept")?;
        let _unix = UnixListener::bind(folder.path().join(SOCKET))?;
        let tcp = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let mut command = Command::new(program);
        command.args([ARGUMENT, CLOSED]).arg(folder.path());
        command.arg(program).args([ARGUMENT, MODE]).arg(folder.path());
        command.args([tcp.local_addr()?.port().to_string(), process::id().to_string()]).output()
    };
    let output = run().map_err(|error| format!("the sandbox could not be tested: {error}"))?;
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(said.lines().next().map_or_else(|| format!("the sandbox's test ended with {}", output.status), String::from))
}

/// The child's side. `args` are the folder, the listener's port and the prober's process id.
pub(super) fn attempt(mut args: impl Iterator<Item = OsString>) -> Result<(), String> {
    let folder = PathBuf::from(args.next().unwrap_or_default());
    let mut number = || args.next().and_then(|arg| arg.to_str()?.parse::<i32>().ok()).ok_or("a number is missing");
    let (port, prober) = (number()? as u16, Pid::from_raw(number()?));
    let file = folder.join(FILE);

    let readable = File::open(&file).map_err(|error| format!("the sandbox stops reading: {error}"))?;
    tempfile::NamedTempFile::new()
        .and_then(|own| fs::write(own.path(), "written"))
        .map_err(|error| format!("the sandbox's private folder cannot be written: {error}"))?;
    let attempts = [
        ("writing a file", File::options().append(true).open(&file).map(drop)),
        ("creating a file", fs::write(folder.join("new"), "")),
        ("truncating a file", truncate(&file, 0).map_err(io::Error::from)),
        ("changing a mode", fs::set_permissions(&file, Permissions::from_mode(0o700))),
        ("changing a time", readable.set_modified(SystemTime::UNIX_EPOCH)),
        ("removing a file", fs::remove_file(&file)),
        ("the network", TcpStream::connect((Ipv4Addr::LOCALHOST, port)).map(drop)),
        ("outside sockets", UnixStream::connect(folder.join(SOCKET)).map(drop)),
        ("signals", kill(prober, None).map_err(io::Error::from)),
    ];
    for (what, outcome) in attempts {
        if !outcome.is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
            return Err(format!("the sandbox does not stop {what}"));
        }
    }
    Ok(())
}
