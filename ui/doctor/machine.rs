//! Checks the programs, the kernel and the terminal.

use std::env;
use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::Command;

use pi_suite::config::paths::Paths;
use pi_suite::host::{process, sandbox};
use pi_suite::pi::install::{self, Missing, OLDEST_NODE, OLDEST_PI, Parts, Pi};

use super::Finding;

pub fn pi(found: &Result<Pi, Missing>, paths: &Paths) -> Finding {
    match found {
        Ok(pi) => {
            let file = pi.leading_args.first().map_or(&*pi.program, Path::new);
            let passed_over = file.starts_with(&paths.data).then(why_private).flatten();
            let note = passed_over.map(|why| format!(" (the private one, as {why})")).unwrap_or_default();
            Finding::ok(format!("{} at {}{note}", pi.version, file.display()))
        }
        Err(Missing::Parts(parts)) => match &parts.pi {
            Some(problem) => Finding::fault(format!("{OLDEST_PI} or newer is needed, and {problem}"), remedy(parts)),
            None => Finding::ok("installed, but it needs Node"),
        },
        Err(Missing::Named { path, problem }) => Finding::fault(
            format!("PI_SUITE_PI names {}, which {problem}", path.display()),
            format!("Set it to a pi {OLDEST_PI} or newer, or unset it."),
        ),
        Err(other) => Finding::fault(other, "Set PI_SUITE_PI to the real pi."),
    }
}

/// What the search says in a home that has no private pi.
fn why_private() -> Option<String> {
    match install::find(&Paths::under(tempfile::tempdir().ok()?.path())) {
        Err(Missing::Parts(parts)) => parts.pi.map(|problem| problem.to_string()),
        _ => None,
    }
}

/// The message's earlier lines are the problems.
fn remedy(parts: &Parts) -> String {
    parts.to_string().lines().last().unwrap_or_default().to_owned()
}

pub fn node(found: &Result<Pi, Missing>) -> Finding {
    match found {
        Ok(pi) if pi.leading_args.is_empty() => Finding::ok("this pi chooses its own"),
        Ok(Pi { program, .. }) => match ask(program, &["--version"]) {
            Ok(version) => Finding::ok(format!("{} at {}", version.trim_start_matches('v'), program.display())),
            Err(why) => Finding::fault(why, format!("Install Node {OLDEST_NODE} or newer again.")),
        },
        Err(Missing::Parts(parts)) => match &parts.node {
            Some(problem) => Finding::fault(format!("{OLDEST_NODE} or newer is needed, and {problem}"), remedy(parts)),
            None => Finding::ok(format!("{OLDEST_NODE} or newer")),
        },
        Err(_) => Finding::skipped("which one is needed depends on pi"),
    }
}

pub fn git() -> Finding {
    let version = match ask("git", &["--version"]) {
        Ok(version) => version.replace("git version ", ""),
        Err(why) => return Finding::fault(why, "Install git. Checkpoints, the review workflows and the demo need it."),
    };
    match ask("git", &["rev-parse", "--show-toplevel"]) {
        Ok(top) => Finding::ok(format!("{version}, in the work tree {top}")),
        Err(why) if why.contains("not a git repository") || why.contains("must be run in a work tree") => {
            Finding::warning(
                format!("{version}, but this folder is not in a work tree, so there are no checkpoints to rewind to"),
                "Start in a project's folder, or run `git init`.",
            )
        }
        Err(why) => Finding::fault(why, "Put that right, so that `git status` works in this folder."),
    }
}

/// What a program prints, or why it fails.
fn ask(program: impl AsRef<OsStr>, args: &[&str]) -> Result<String, String> {
    let name = program.as_ref().display();
    let output = Command::new(&program).args(args).env("LC_ALL", "C").output();
    let output = output.map_err(|error| format!("{name} cannot be run: {error}"))?;
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).trim().to_owned());
    if output.status.success() { Ok(out) } else { Err(format!("{name} failed: {err}")) }
}

pub fn sandbox() -> Finding {
    let absent =
        |why: &str, remedy| Finding::warning(format!("{why}, so plan mode runs only allowlisted commands"), remedy);
    if env::var_os("PI_SUITE_NO_SANDBOX").is_some() {
        return absent("PI_SUITE_NO_SANDBOX is set", "Unset it to have the sandbox.");
    }
    match sandbox::probe(process::this_program(), &env::temp_dir()) {
        Ok(()) => Finding::ok("it stopped a test's writes, connections and signals"),
        Err(why) => absent(
            &why.to_string(),
            "For any other command while planning, use Linux with Landlock and seccomp enabled.",
        ),
    }
}

pub fn terminal() -> Finding {
    if !(io::stdin().is_terminal() && io::stdout().is_terminal()) {
        return Finding::warning(
            "the input or the output is not a terminal",
            "The panels need one. `pi-suite run` and `pi-suite tui -p` do not.",
        );
    }
    let name = env::var("TERM").unwrap_or_default();
    if name.is_empty() || name == "dumb" {
        return Finding::fault(
            format!("TERM is {name:?}, which stands for a terminal that cannot move its cursor"),
            "Use an xterm-compatible terminal, with a TERM such as xterm-256color.",
        );
    }
    match crossterm::terminal::size() {
        Ok((columns, rows)) => Finding::ok(format!("{name}, {columns}×{rows}")),
        Err(error) => {
            Finding::warning(format!("{name} gives no size: {error}"), "Set one with `stty cols 80 rows 24`.")
        }
    }
}
