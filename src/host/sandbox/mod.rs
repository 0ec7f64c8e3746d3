//! Confines a command in the kernel, so that it can write to one private folder and nowhere else.

#[cfg(target_os = "linux")]
mod kernel;
mod relay;
mod trial;

#[cfg(not(target_os = "linux"))]
mod kernel {
    pub fn restrict(_private: &std::path::Path, _closed: bool) -> Result<(), String> {
        Err("the sandbox needs Linux".into())
    }
}

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

pub use trial::probe;

pub use crate::plan::gate::Confinement;

/// The first argument of a pi-suite that is to confine a command.
pub const ARGUMENT: &str = "__confine";
const ALLOWLISTED: &str = "allowlisted";
const CLOSED: &str = "closed";
/// A shell's status for a command that it found and could not run.
const NOT_RUN: u8 = 126;

/// Keeps programs that read from updating caches, logs and themselves on the way.
const QUIET: &str = "export GIT_OPTIONAL_LOCKS=0 GIT_PAGER=cat PYTHONDONTWRITEBYTECODE=1 RUSTUP_AUTO_INSTALL=0 \
    GOTOOLCHAIN=local COREPACK_ENABLE_AUTO_PIN=0 npm_config_logs_max=0 npm_config_update_notifier=false";
/// `git diff` rewrites the index whatever GIT_OPTIONAL_LOCKS says, and `python -m` prefers the project's modules to
/// its own. Both settings can change an answer, so they are left out where the kernel stops the write.
const UNCONFINED: &str = "export PYTHONSAFEPATH=1 \"GIT_CONFIG_KEY_${GIT_CONFIG_COUNT:-0}=diff.autoRefreshIndex\" \
    \"GIT_CONFIG_VALUE_${GIT_CONFIG_COUNT:-0}=false\" \"GIT_CONFIG_COUNT=$((${GIT_CONFIG_COUNT:-0} + 1))\"";

/// The shell text that runs `command` under `confinement`. `program` is pi-suite itself.
pub fn wrap(program: &Path, command: &str, confinement: Confinement, scratch: &Path) -> String {
    // A new bash, because the command was judged as bash, without the aliases and functions of the shell around it.
    let shell = format!("\"${{BASH:-bash}}\" -c -- {}", quoted(command));
    let [program, scratch] = [program, scratch].map(|path| quoted(&path.to_string_lossy()));
    let mode = match confinement {
        Confinement::Allowlisted => ALLOWLISTED,
        Confinement::Closed => CLOSED,
        Confinement::None if command.contains("diff") => {
            let script = quoted(&format!("{}exec \"$BASH\" -c -- \"$0\"", include_str!("git.bash")));
            let shell = format!("\"${{BASH:-bash}}\" -c {script} {}", quoted(command));
            return format!("{QUIET}\n{UNCONFINED}\nexport PI_SUITE_SCRATCH={scratch}\nexec {shell}");
        }
        Confinement::None => return format!("{QUIET}\n{UNCONFINED}\nexec {shell}"),
    };
    format!("{QUIET}\nexec {program} {ARGUMENT} {mode} {scratch} {shell}")
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// `args` are the mode, the scratch folder, a program and its arguments. This is a `main`, so it does print.
pub fn confine(mut args: impl Iterator<Item = OsString>) -> ExitCode {
    let mode = args.next().unwrap_or_default();
    let outcome = match mode.to_str() {
        Some(ALLOWLISTED) => run(false, args),
        Some(CLOSED) => run(true, args),
        Some(trial::MODE) => trial::attempt(args).map(|()| 0),
        _ => Err(format!("{} is not a mode of the sandbox", mode.display())),
    };
    ExitCode::from(outcome.unwrap_or_else(|reason| {
        let _ = writeln!(io::stderr(), "{reason}");
        NOT_RUN
    }))
}

fn run(closed: bool, mut args: impl Iterator<Item = OsString>) -> Result<u8, String> {
    let (Some(scratch), Some(program)) = (args.next(), args.next()) else {
        return Err("the sandbox was given no command".into());
    };
    let private = PathBuf::from(scratch).join("tmp");
    fs::create_dir_all(&private).map_err(|error| format!("cannot create {}: {error}", private.display()))?;
    kernel::restrict(&private, closed)?;

    let mut command = Command::new(&program);
    command.args(args).env("TMPDIR", &private);
    let ended = relay::run(command, closed).map_err(|error| format!("cannot run {}: {error}", program.display()))?;
    if ended.denied {
        let closed = if closed { " This one also has no network and cannot signal other processes." } else { "" };
        let _ = writeln!(
            io::stderr(),
            "\n[Plan mode denied this, unless the same error occurs outside it. While planning, a command may write \
             only under $TMPDIR ({}) and cannot change modes or times.{closed} Put the change in the plan.]",
            private.display()
        );
    }
    Ok(ended.status)
}
