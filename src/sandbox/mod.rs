//! Confines a process in the kernel. A [`Policy`] says what it may do, both in plan mode and for a plan's items.

mod denial;
mod for_items;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod namespace;
mod places;
mod policy;
mod refusal;
mod relay;
mod seatbelt;
#[cfg(target_os = "linux")]
mod seccomp;
mod secrets;
#[cfg(test)]
mod tests;
mod trial;

use std::error::Error;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

pub use self::for_items::{ItemSandbox, ItemSurroundings, STATE_VARIABLE};
pub use self::policy::{Access, Mechanism, Policy};
pub use self::refusal::{NO_CONTROL, NO_PUSH, Refusal};
pub use self::secrets::{BLANK, Blanker, Secrets};
pub use self::trial::{check, mechanism_for_items, probe};
use crate::pi::protocol::ShellSettings;

/// The first argument of a pi-suite that is to confine a command.
pub const ARGUMENT: &str = "__confine";
const ALLOWLISTED: &str = "allowlisted";
const CLOSED: &str = "closed";
const BY_POLICY: &str = "policy";
/// A shell's status for a command that it found and could not run.
const NOT_RUN: u8 = 126;

/// Keeps programs that read from updating caches, logs and themselves on the way.
const QUIET: &str = "export GIT_OPTIONAL_LOCKS=0 GIT_PAGER=cat PYTHONDONTWRITEBYTECODE=1 RUSTUP_AUTO_INSTALL=0 \
    GOTOOLCHAIN=local COREPACK_ENABLE_AUTO_PIN=0 npm_config_logs_max=0 npm_config_update_notifier=false";
/// `git diff` rewrites the index whatever GIT_OPTIONAL_LOCKS says, and `python -m` prefers the project's modules to
/// its own. Both settings can change an answer, so they are left out where the kernel stops the write.
const UNCONFINED: &str = "export PYTHONSAFEPATH=1 \"GIT_CONFIG_KEY_${GIT_CONFIG_COUNT:-0}=diff.autoRefreshIndex\" \
    \"GIT_CONFIG_VALUE_${GIT_CONFIG_COUNT:-0}=false\" \"GIT_CONFIG_COUNT=$((${GIT_CONFIG_COUNT:-0} + 1))\"";

/// Each of these defines a bash function `git` that stands in for the program.
const SANDBOXED_GIT: &str = concat!(include_str!("git-subcommand.bash"), include_str!("git-sandboxed.bash"));
const UNCONFINED_GIT: &str = concat!(include_str!("git-subcommand.bash"), include_str!("git-unconfined.bash"));
/// A shell command's word for bash, even where pi's shell is another.
const BASH: &str = "\"${BASH:-bash}\"";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confinement {
    /// No writes.
    Allowlisted,
    /// No writes, and no network, outside sockets or signals to other processes.
    Closed,
    /// There is no sandbox, so only the environment changes.
    None,
}

/// Why commands cannot be confined on this machine.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoSandbox {
    #[error("PI_SUITE_NO_SANDBOX is set")]
    SwitchedOff,
    #[error("the sandbox needs Linux")]
    NotLinux,
    #[error("the sandbox could not be tested: {0}")]
    Untestable(String),
    /// The trial failed, and this is what it printed.
    #[error("{0}")]
    Failed(String),
}

/// Whether the user wants neither a sandbox nor mounts.
pub fn is_switched_off() -> bool {
    std::env::var_os("PI_SUITE_NO_SANDBOX").is_some()
}

/// Why the confining process did not run its command, or why its trial failed.
#[derive(Debug, thiserror::Error)]
enum ConfineError {
    #[error("the sandbox was given the wrong arguments")]
    Usage,
    #[cfg(target_os = "linux")]
    #[error("namespaces are not available: {0}")]
    Namespaces(io::Error),
    #[error("Landlock of Linux 6.2 or newer is not available: {0}")]
    Landlock(Box<dyn Error>),
    #[cfg(target_os = "linux")]
    #[error("seccomp is not available: {0}")]
    Seccomp(Box<dyn Error>),
    #[error("the sandbox's private folder cannot be written: {0}")]
    PrivateFolder(io::Error),
    #[error("cannot run {}: {error}", program.display())]
    Spawn { program: OsString, error: io::Error },
    #[error("the sandbox stops {0}: {1}")]
    Stops(&'static str, io::Error),
    #[error("the sandbox does not stop {0}")]
    Leaks(&'static str),
}

/// The text for pi's shell that runs the user's prefix and `command` under `confinement`. `program` is pi-suite itself.
pub fn wrap(program: &Path, command: &str, shell: &ShellSettings, confinement: Confinement, scratch: &Path) -> String {
    let prefix = &shell.prefix;
    let program = quoted(&program.to_string_lossy());
    let scratch = quoted(&scratch.to_string_lossy());
    let environment = format!("{QUIET} PI_SUITE_SCRATCH={scratch}");
    let (mode, functions) = match confinement {
        Confinement::Allowlisted if command.contains("git") => (ALLOWLISTED, SANDBOXED_GIT),
        Confinement::Allowlisted => (ALLOWLISTED, ""),
        Confinement::Closed => (CLOSED, ""),
        Confinement::None => {
            let functions = if command.contains("diff") { UNCONFINED_GIT } else { "" };
            // Only the verdict protects the project here, so the prefix's aliases must not change what the words mean.
            return format!("{prefix}\n{environment}\n{UNCONFINED}\nexec {}", new_bash(functions, command));
        }
    };
    let confined = match &shell.path {
        _ if prefix.is_empty() => new_bash(functions, command),
        // The prefix is written for the user's shell, and the command was judged as bash.
        Some(path) if !path.ends_with("bash") => {
            let script = format!("{prefix}\nexec {}", new_bash(functions, command));
            format!("{} -c {}", quoted(&path.to_string_lossy()), quoted(&script))
        }
        _ => new_bash(functions, &format!("{prefix}\n{command}")),
    };
    format!("{environment}\nexec {program} {ARGUMENT} {mode} {scratch} {confined}")
}

/// The words that run `script` in a new bash, which inherits the functions that `functions` exports.
fn new_bash(functions: &str, script: &str) -> String {
    if functions.is_empty() {
        return format!("{BASH} -c -- {}", quoted(script));
    }
    let starter = format!("{functions}exec \"$BASH\" -c -- \"$0\"");
    format!("{BASH} -c {} {}", quoted(&starter), quoted(script))
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// `args` are the mode, its scratch folder or its policy, a program and its arguments. This is a `main`, so it does print.
pub fn confine(mut args: impl Iterator<Item = OsString>) -> ExitCode {
    let mode = args.next().unwrap_or_default();
    let outcome = match mode.to_str() {
        Some(ALLOWLISTED) => run(false, args),
        Some(CLOSED) => run(true, args),
        Some(BY_POLICY) => run_by_policy(args),
        Some(trial::MODE) => trial::attempt(args).map(|()| 0),
        Some(trial::MODE_FOR_ITEMS) => trial::attempt_as_item().map(|()| 0),
        _ => Err(ConfineError::Usage),
    };
    ExitCode::from(outcome.unwrap_or_else(|reason| {
        let _ = writeln!(io::stderr(), "{reason}");
        NOT_RUN
    }))
}

fn run(closed: bool, mut args: impl Iterator<Item = OsString>) -> Result<u8, ConfineError> {
    let (Some(scratch), Some(program)) = (args.next(), args.next()) else {
        return Err(ConfineError::Usage);
    };
    let private = PathBuf::from(scratch).join("tmp");
    fs::create_dir_all(&private).map_err(ConfineError::PrivateFolder)?;
    restrict_for_planning(&private, closed)?;

    let mut command = Command::new(&program);
    command.args(args).env("TMPDIR", &private);
    let ended = relay::run(command, closed).map_err(|error| ConfineError::Spawn { program, error })?;
    if let Some(denial) = ended.denial {
        let _ = writeln!(io::stderr(), "\n{}", denial.note(&private, closed));
    }
    Ok(ended.status)
}

/// Becomes the program, so this returns only if that fails.
fn run_by_policy(mut args: impl Iterator<Item = OsString>) -> Result<u8, ConfineError> {
    let policy = args.next().and_then(|policy| serde_json::from_slice::<Policy>(policy.as_encoded_bytes()).ok());
    let (Some(policy), Some(program)) = (policy, args.next()) else { return Err(ConfineError::Usage) };
    let mut command = Command::new(&program);
    if policy.mechanism == Mechanism::Seatbelt {
        command = Command::new(seatbelt::PROGRAM);
        command.args(["-p", &seatbelt::profile(&policy)]).arg(&program);
    } else {
        restrict(&policy)?;
    }
    for name in &policy.hidden_variables {
        command.env_remove(name);
    }
    Err(ConfineError::Spawn { program, error: command.args(args).envs(policy.added_variables).exec() })
}

#[cfg(target_os = "linux")]
fn restrict(policy: &Policy) -> Result<(), ConfineError> {
    if policy.mechanism == Mechanism::Landlock {
        return landlock::restrict(policy).map_err(ConfineError::Landlock);
    }
    namespace::restrict(policy).map_err(ConfineError::Namespaces)?;
    if policy.keeps_signals_in {
        // Most kernels have this, and the files are safe without it.
        let _ = landlock::keep_signals_in();
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn restrict(_policy: &Policy) -> Result<(), ConfineError> {
    Err(ConfineError::Landlock(NoSandbox::NotLinux.into()))
}

/// While planning, only a private folder may be written, and everything may be read.
fn restrict_for_planning(private: &Path, closed: bool) -> Result<(), ConfineError> {
    let mut policy = Policy { keeps_signals_in: closed, ..Policy::new(Mechanism::Landlock) };
    policy.set(private, Access::Write);
    policy.set("/dev/null", Access::Write);
    restrict(&policy)?;
    #[cfg(target_os = "linux")]
    seccomp::restrict(closed, closed && landlock::can_keep_signals_in()).map_err(ConfineError::Seccomp)?;
    Ok(())
}
