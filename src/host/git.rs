//! Asks the user's own git, which alone knows their sparse checkout, split index and filters.

use std::process::Command;

use crate::engine::WorkTree;
use crate::text;

/// `git` is the bare program, placed in the project.
pub fn work_tree(mut git: Command) -> Result<WorkTree, String> {
    git.args(["--no-optional-locks", "status", "--porcelain"]).env("LC_ALL", "C");
    let output = git.output().map_err(|error| format!("git cannot be run: {error}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    match (output.status.success(), output.stdout.is_empty()) {
        (true, true) => Ok(WorkTree::Clean),
        (true, false) => Ok(WorkTree::Changed),
        _ if complaint.contains("not a git repository") => Ok(WorkTree::NotGit),
        _ => Err(format!("git status failed: {}", text::preview(&complaint, 300))),
    }
}
