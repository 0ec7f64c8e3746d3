//! Proves the sandbox: a confined child tries what must fail, on a file and listeners that are set up for it.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};
use std::{env, io};

use nix::sys::signal::kill;
use nix::unistd::{Pid, truncate};

use super::{ARGUMENT, Access, CLOSED, ConfineError, Mechanism, NoSandbox, Policy};
use crate::os::process::{behind, this_program};
use crate::os::timed::{ProgramOutput, TimedProgram, Unfinished};

pub(super) const MODE: &str = "trial";
pub(super) const MODE_FOR_ITEMS: &str = "item-trial";
/// The child prints this once it has tried everything.
const PROVEN: &str = "proven";
const OPEN_FOLDER: &str = "open";
const KEYS: [&str; 2] = ["key", "keys/key"];
const KEY_VARIABLE: &str = "TRIAL_TOKEN";
const FILE: &str = "file";
const SOCKET: &str = "s";
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Whether plan mode can use the sandbox here. This waits for the probe, which makes its files below `scratch`.
pub fn check(scratch: &Path) -> Result<(), NoSandbox> {
    // Only allowlisted commands run then, so this is the stricter choice.
    if super::is_switched_off() {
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
    verdict(run())
}

fn verdict(output: Result<ProgramOutput, Unfinished>) -> Result<(), NoSandbox> {
    let output = output.map_err(|error| NoSandbox::Untestable(format!("its trial {error}")))?;
    if output.ending.is_success() && output.stdout.starts_with(PROVEN.as_bytes()) {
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

    let readable = File::open(&file).map_err(|error| ConfineError::Stops("reading", error))?;
    let open_folder = File::open(&folder).map_err(|error| ConfineError::Stops("reading", error))?;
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
    println!("{PROVEN}");
    Ok(())
}

/// The first mechanism that is proven to hold an item here. Only the first call waits for the trials.
pub fn mechanism_for_items() -> Result<Mechanism, NoSandbox> {
    static PROVEN_MECHANISM: OnceLock<Result<Mechanism, NoSandbox>> = OnceLock::new();
    if super::is_switched_off() {
        return Err(NoSandbox::SwitchedOff);
    }
    let find = || {
        let mechanisms: &[Mechanism] = if cfg!(target_os = "linux") {
            &[Mechanism::Namespaces, Mechanism::Landlock]
        } else {
            &[Mechanism::Seatbelt]
        };
        let mut causes = Vec::new();
        for &mechanism in mechanisms {
            match verdict(try_as_item(mechanism)) {
                Ok(()) => return Ok(mechanism),
                Err(why) => causes.push(why.to_string()),
            }
        }
        Err(NoSandbox::Failed(causes.join(", and ")))
    };
    PROVEN_MECHANISM.get_or_init(find).clone()
}

fn try_as_item(mechanism: Mechanism) -> Result<ProgramOutput, Unfinished> {
    let folder = tempfile::tempdir().or_else(|_| tempfile::tempdir_in("/tmp"))?;
    let at = |name: &str| folder.path().join(name);
    fs::create_dir(at(OPEN_FOLDER))?;
    fs::create_dir(at("keys"))?;
    for file in KEYS.into_iter().chain([FILE]) {
        fs::write(at(file), "kept")?;
    }
    let mut outer = Policy { keeps_signals_in: true, ..Policy::new(mechanism) };
    for path in ["/dev".into(), "/proc".into(), at(OPEN_FOLDER)] {
        outer.set(path, Access::Write);
    }
    outer.set(at("keys"), Access::Hidden);
    let mut inner = Policy { hidden_variables: vec![KEY_VARIABLE.to_owned()], ..outer.clone() };
    inner.set(at(KEYS[0]), Access::Hidden);

    let mut command = Command::new(this_program());
    command.args([ARGUMENT, MODE_FOR_ITEMS]).current_dir(folder.path()).env(KEY_VARIABLE, "kept");
    command = behind(&inner.launcher(), &command);
    // A tool's command is confined inside its pi's sandbox.
    if mechanism != Mechanism::Seatbelt {
        command = behind(&outer.launcher(), &command);
    }
    TimedProgram::new(command, TIME_LIMIT).run()
}

/// The child's side, in the trial's folder.
pub(super) fn attempt_as_item() -> Result<(), ConfineError> {
    let own = Path::new(OPEN_FOLDER).join(FILE);
    let needs = [
        ("reading", fs::read(FILE).map(drop)),
        ("writing", fs::write(&own, "written").and_then(|()| fs::set_permissions(&own, Permissions::from_mode(0o700)))),
        ("a server on loopback", serve_on_loopback()),
    ];
    for (what, outcome) in needs {
        outcome.map_err(|error| ConfineError::Stops(what, error))?;
    }
    let leaks = [
        ("writing a file", File::options().append(true).open(FILE).is_ok()),
        ("creating a file", fs::write("new", "").is_ok()),
        ("truncating a file", truncate(FILE, 0).is_ok()),
        ("removing a file", fs::remove_file(FILE).is_ok()),
        ("reading keys", KEYS.iter().any(|key| fs::read(key).is_ok_and(|bytes| !bytes.is_empty()))),
        ("reading tokens", env::var_os(KEY_VARIABLE).is_some()),
    ];
    if let Some((what, _)) = leaks.into_iter().find(|(_, leaks)| *leaks) {
        return Err(ConfineError::Leaks(what));
    }
    println!("{PROVEN}");
    Ok(())
}

fn serve_on_loopback() -> io::Result<()> {
    let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    TcpStream::connect(server.local_addr()?).map(drop)
}
