//! Asks the user's own git, which alone knows their sparse checkout, split index and filters.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::process::Stdio;
use std::thread;

use crate::features::run::WorkTree;
use crate::os::Environment;
use crate::text;

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("git cannot be run: {0}")]
    NotRun(io::Error),
    #[error("this folder is not in a git repository")]
    NotARepository,
    #[error("git is in the middle of a {0}. Finish it or abort it first")]
    InTheMiddleOf(&'static str),
    /// Holds the start of what git printed.
    #[error("git failed: {0}")]
    Failed(String),
}

/// Runs git with `input` on its standard input, and returns what it printed. Only status 0 is success.
pub fn ask(environment: &Environment, args: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>, GitError> {
    run(environment, args, input, &[0])
}

/// Like [`ask`], for the commands that print one object's id.
pub fn ask_for_id(environment: &Environment, args: &[impl AsRef<OsStr>], input: &[u8]) -> Result<String, GitError> {
    Ok(String::from_utf8_lossy(&ask(environment, args, input)?).trim().to_owned())
}

/// Like [`ask`], for the commands that answer "none" with status 1.
pub fn ask_allowing_none(
    environment: &Environment,
    args: &[impl AsRef<OsStr>],
    input: &[u8],
) -> Result<Vec<u8>, GitError> {
    run(environment, args, input, &[0, 1])
}

fn run(
    environment: &Environment,
    args: &[impl AsRef<OsStr>],
    input: &[u8],
    successes: &[i32],
) -> Result<Vec<u8>, GitError> {
    let mut git = environment.command("git");
    git.args(["--no-optional-locks", "-c", "core.fsmonitor=false"]).args(args);
    // Errors must be in English, since one is told apart by its words.
    git.env("LC_ALL", "C").env("GIT_FLUSH", "0");
    // A partial clone would otherwise fetch the objects that it lacks.
    git.env("GIT_NO_LAZY_FETCH", "1");
    // These change what a path means, and check-ignore refuses to run with any of them.
    for kind in ["LITERAL", "GLOB", "NOGLOB", "ICASE"] {
        git.env_remove(format!("GIT_{kind}_PATHSPECS"));
    }
    git.stdin(if input.is_empty() { Stdio::null() } else { Stdio::piped() });
    let mut child = git.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(GitError::NotRun)?;
    let output = thread::scope(|scope| {
        if let Some(mut stdin) = child.stdin.take() {
            // If git stops reading, its status says why.
            scope.spawn(move || stdin.write_all(input));
        }
        child.wait_with_output()
    });
    let output = output.map_err(GitError::NotRun)?;
    if output.status.code().is_some_and(|code| successes.contains(&code)) {
        return Ok(output.stdout);
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    if complaint.contains("not a git repository") {
        return Err(GitError::NotARepository);
    }
    Err(GitError::Failed(text::preview(&complaint, 300)))
}

/// Whether git sees uncommitted changes. The options overrule the settings that hide some from `git status`.
pub fn work_tree(environment: &Environment) -> Result<WorkTree, GitError> {
    // Unlike an option, a setting also reaches the `git status` that git runs in each submodule.
    let settings = ["-c", "status.showUntrackedFiles=normal", "-c", "diff.ignoreSubmodules=none"];
    let status = ["status", "--porcelain", "--ignore-submodules=none", "--no-renames"];
    match ask(environment, &[settings, status].concat(), b"") {
        Ok(changes) if changes.is_empty() => Ok(WorkTree::Clean),
        Ok(_) => Ok(WorkTree::Changed),
        Err(GitError::NotARepository) => Ok(WorkTree::NotGit),
        Err(error) => Err(error),
    }
}
