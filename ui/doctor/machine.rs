//! Checks the programs, the kernel and the terminal.

use std::env;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use pi_suite::agent::keep_awake::Inhibitor;
use pi_suite::config::paths::Paths;
use pi_suite::git::Git;
use pi_suite::os::Environment;
use pi_suite::os::timed::TimedProgram;
use pi_suite::pi::install::{self, Missing, OLDEST_NODE, OLDEST_PI, Pi};
use pi_suite::sandbox::{self, NoSandbox};
use pi_suite::workspace;

use super::Finding;

const ANSWER_LIMIT: Duration = Duration::from_secs(30);

pub fn pi(found: &Result<Pi, Missing>, paths: &Paths) -> Finding {
    match found {
        Ok(pi) => {
            let file = pi.leading_args.first().map_or(&*pi.program, Path::new);
            let passed_over = file.starts_with(&paths.data).then(why_private).flatten();
            let note = passed_over.map(|why| format!(" (the private one, as {why})")).unwrap_or_default();
            Finding::ok(format!("{} at {}{note}", pi.version, file.display()))
        }
        Err(Missing::Parts(parts)) => match &parts.pi {
            Some(problem) => Finding::fault(format!("{OLDEST_PI} or newer is needed, and {problem}"), parts.remedy()),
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

pub fn node(found: &Result<Pi, Missing>) -> Finding {
    match found {
        Ok(pi) if pi.leading_args.is_empty() => Finding::ok("this pi chooses its own"),
        Ok(pi) => node_version(&pi.program),
        Err(Missing::Parts(parts)) => match &parts.node {
            Some(problem) => Finding::fault(format!("{OLDEST_NODE} or newer is needed, and {problem}"), parts.remedy()),
            None => Finding::ok(format!("{OLDEST_NODE} or newer")),
        },
        Err(_) => Finding::skipped("which one is needed depends on pi"),
    }
}

fn node_version(node: &Path) -> Finding {
    let remedy = format!("Install Node {OLDEST_NODE} or newer again.");
    let mut command = Command::new(node);
    command.arg("--version");
    match TimedProgram::new(command, ANSWER_LIMIT).run() {
        Ok(output) if output.ending.is_success() => {
            let version = String::from_utf8_lossy(&output.stdout);
            Finding::ok(format!("{} at {}", version.trim().trim_start_matches('v'), node.display()))
        }
        Ok(output) => {
            let complaint = String::from_utf8_lossy(&output.stderr);
            Finding::fault(format!("{} failed: {}", node.display(), complaint.trim()), remedy)
        }
        Err(why) => Finding::fault(format!("{} {why}", node.display()), remedy),
    }
}

pub fn sleep() -> Finding {
    match Inhibitor::find() {
        Some(Inhibitor { program, .. }) => {
            Finding::ok(format!("{program} keeps the machine awake during a run, unless you close its lid"))
        }
        None => Finding::skipped("nothing here keeps the machine awake. If it sleeps, a run goes on when it wakes"),
    }
}

pub fn git() -> Finding {
    let git = match Environment::here() {
        Ok(environment) => Git::new(&environment),
        Err(error) => return Finding::fault(format!("this folder cannot be used: {error}"), "Start in another."),
    };
    let version = match git.version() {
        Ok(version) => version,
        Err(why) => return Finding::fault(why, "Install git. Checkpoints, the review workflows and the demo need it."),
    };
    match git.locate() {
        Ok(Some(location)) => Finding::ok(format!("{version}, in the work tree {}", location.top.display())),
        Ok(None) => Finding::warning(
            format!("{version}, but this folder is not in a work tree, so there are no checkpoints to rewind to"),
            "Start in a project's folder, or run `git init`.",
        ),
        Err(why) => Finding::fault(why, "Put that right, so that `git status` works in this folder."),
    }
}

pub fn sandbox() -> Finding {
    let (planning, items) = (sandbox::check(&env::temp_dir()), sandbox::mechanism_for_items());
    let for_planning = match &planning {
        Ok(()) => "it stopped a test's writes, connections and signals".to_owned(),
        Err(why) => format!("{why}, so plan mode runs only allowlisted commands"),
    };
    let for_items = match &items {
        Ok(mechanism) => format!("a plan's items are confined by {mechanism}"),
        Err(why) if planning.as_ref().err() == Some(why) => "a plan's items have all of your rights".to_owned(),
        Err(why) => format!("{why}, so a plan's items have all of your rights"),
    };
    let found = format!("{for_planning}; {for_items}");
    match planning.and(items) {
        Ok(_) => Finding::ok(found),
        Err(NoSandbox::SwitchedOff) => Finding::warning(found, "Unset it to have the sandbox."),
        Err(_) => Finding::warning(found, "For both sandboxes, use Linux with Landlock and seccomp enabled."),
    }
}

pub fn workspaces(paths: &Paths) -> Finding {
    match workspace::try_mounting(paths) {
        Ok(()) => Finding::ok("mounted at the project's own path, with its ignored folders as overlays"),
        Err(why) => Finding::ok(format!("plain copies, also of the ignored folders, because {why}")),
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

/// There is something to say only inside tmux.
pub fn tmux() -> Option<Finding> {
    env::var_os("TMUX")?;
    let mut command = Command::new("tmux");
    command.args(["show-options", "-Apv", "allow-passthrough"]);
    let output = TimedProgram::new(command, ANSWER_LIMIT).run().ok()?;
    // A tmux before 3.3 has no such option, and passes everything on.
    Some(if matches!(output.stdout.trim_ascii(), b"off" | b"on") {
        Finding::warning(
            "it passes on our bell, but holds back a desktop notice while the pane is hidden, or always",
            "Put `set -g allow-passthrough all` into ~/.tmux.conf.",
        )
    } else {
        Finding::ok("it passes desktop notices on")
    })
}
