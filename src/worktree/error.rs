//! Why a worktree is not made, merged or removed.

use std::path::PathBuf;

use super::remove::Obstacle;
use crate::config::file::FileError;
use crate::features::workflow::command_line::SplitError;
use crate::git::GitError;
use crate::text;
use crate::workspace::WorkspaceError;
use crate::workspace::check::CheckFailure;

const MAX_LISTED: usize = 20;

#[derive(Debug, thiserror::Error)]
pub enum WorktreeError {
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Workspace(#[from] WorkspaceError),
    #[error("{0} is set, which would lead git in a worktree back to your checkout. Unset it.")]
    Redirected(&'static str),
    #[error("worktrees need git 2.38 or newer, and a repository with no line break in its path")]
    UnusablePath,
    #[error("{0:?} cannot name a worktree. Use up to 64 letters, digits, - and _, and begin with a letter or digit.")]
    BadName(String),
    #[error("this project has no worktree named {0}. pi-suite worktree list shows them.")]
    Unknown(String),

    #[error("this repository has no commit yet, so there is nothing to start a worktree from")]
    NoCommit,
    #[error("your checkout is on no branch, so the work would have none to land on. Make one with git switch -c.")]
    NoBranch,
    #[error("a branch named {0} exists, and pi-suite has no worktree for it. Choose another name.")]
    ForeignBranch(String),
    #[error("{} exists, and is not a worktree of this project. Choose another name.", .0.display())]
    ForeignFolder(PathBuf),
    #[error("{} lies inside this checkout. Set XDG_DATA_HOME to a folder outside it.", .0.display())]
    StoreInCheckout(PathBuf),
    #[error("{0}\nTo agree, add --yes to pi-suite run, or start from a terminal.")]
    SetupNeedsConsent(String),
    #[error(
        "the set-up command {what_happened}. The worktree {name} is kept, and its next start runs the command again."
    )]
    SetupFailed { name: String, what_happened: String },

    #[error("{0} is still at work in the worktree. Wait for it, or end it with: pi-suite stop {0}")]
    AgentAtWork(String),
    #[error("the branch {0} no longer exists")]
    BranchGone(String),
    #[error("the worktree has left its branch {0}. Switch back to it there.")]
    OffBranch(String),
    #[error(
        "these files in the worktree have a conflict that is not resolved, so nothing was merged:\n{}\n\
         If their conflict markers are meant to be there, commit the files yourself.",
        path_lines(.0)
    )]
    Unresolved(Vec<PathBuf>),
    #[error(
        "the worktree's run is in the middle of {item}, which has not passed its check, so nothing was merged.\n\
         To let it finish: pi-suite run --resume --worktree {name}"
    )]
    InMidItem { name: String, item: String },
    #[error(
        "the repository at {} has a commit that only the worktree holds, so nothing was merged.\n\
         Push that commit, or fetch it into your checkout's copy of that repository, and merge again.",
        text::spelt_out(&.0.to_string_lossy())
    )]
    InnerCommit(PathBuf),
    #[error("the check cannot run: {0}")]
    BadCheck(#[from] SplitError),
    #[error("the check of the worktree's last run is no longer known. Merge with --check COMMAND, or with --no-check.")]
    CheckForgotten,
    #[error("nothing was merged, because the check {} on the merged files:\n$ {}\n{}", failure.what_happened, text::spelt_out(line), failure.output)]
    CheckFailed { line: String, failure: CheckFailure },
    #[error("{name} conflicts with {base}, so nothing was changed:\n{}", path_lines(files))]
    Conflict { name: String, base: String, files: Vec<PathBuf> },
    #[error(
        "the merge would touch files that you have not committed, so nothing was changed:\n{}\n\
         Commit, stash or move them, and merge again. If they then conflict, the agent can resolve that.",
        path_lines(.0)
    )]
    Overlap(Vec<PathBuf>),
    #[error("the worktree has changed since its changes were shown, so nothing was merged. Merge again.")]
    ChangedMeanwhile,
    #[error("{name} is not removed, because it has:\n{}", indented(obstacles.iter().map(Obstacle::to_string)))]
    NotRemovable { name: String, obstacles: Vec<Obstacle> },
}

impl WorktreeError {
    /// For a conflict, returns the message that has an agent resolve it in the worktree.
    pub fn resolving_prompt(&self) -> Option<String> {
        let Self::Conflict { base, .. } = self else { return None };
        Some(format!(
            "Commit any unfinished work here, other than an uncommitted plan. Then merge the branch {base} into this \
             branch, resolve the conflicts so that the intent of both sides is kept, check the result, and commit the \
             merge. Change nothing outside this folder."
        ))
    }
}

pub(super) fn path_lines(paths: &[PathBuf]) -> String {
    indented(paths.iter().map(|path| path.display().to_string()))
}

/// Puts each entry on a line of its own, and counts those that are too many to show.
pub(super) fn indented(entries: impl ExactSizeIterator<Item = String>) -> String {
    let left_out = entries.len().saturating_sub(MAX_LISTED);
    let mut lines: Vec<String> =
        entries.take(MAX_LISTED).map(|entry| format!("  {}", text::spelt_out(&entry))).collect();
    if left_out > 0 {
        lines.push(format!("  and {left_out} more"));
    }
    lines.join("\n")
}
