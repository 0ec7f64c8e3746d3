//! Runs the user's commit hooks in a workspace. The commit itself is made in the user's repository, which signs it.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::check::{Check, CheckFailure, DEFAULT_LIMIT, Supervisor};
use super::{Workspace, WorkspaceError, folder};
use crate::git::{self, Git, GitError, ObjectId, hook_argv};

const MESSAGE_FILE: &str = ".git/COMMIT_EDITMSG";
/// These hooks come before a commit, in this order and with these arguments.
const BEFORE_COMMIT: [(&str, &[&str]); 3] =
    [("pre-commit", &[]), ("prepare-commit-msg", &[MESSAGE_FILE, "message"]), ("commit-msg", &[MESSAGE_FILE])];
const AFTER_COMMIT: &str = "post-commit";

pub struct Hooks {
    /// The folder in which the user's git looks for them.
    folder: PathBuf,
    are_in_settings: bool,
}

pub enum HookVerdict {
    Refused(CheckFailure),
    /// A hook may have changed the message, and the files too. Then `tree` is the new capture.
    Accepted {
        message: String,
        tree: Option<ObjectId>,
    },
}

impl Hooks {
    /// `git` is at the top of the user's checkout.
    pub fn of(git: &Git) -> Result<Self, GitError> {
        Ok(Self { folder: git.path_in_git_folder("hooks")?, are_in_settings: git.has_hooks_in_settings()? })
    }

    fn has(&self, hook: &str) -> bool {
        self.are_in_settings || self.folder.join(hook).exists()
    }

    /// The hooks see the captured files as staged, on top of `base`.
    pub fn run_before_commit(
        &self,
        workspace: &mut Workspace,
        base: &ObjectId,
        message: &str,
        supervisor: &Supervisor,
    ) -> Result<HookVerdict, WorkspaceError> {
        let due: Vec<_> = BEFORE_COMMIT.into_iter().filter(|(hook, _)| self.has(hook)).collect();
        if due.is_empty() {
            return Ok(HookVerdict::Accepted { message: message.to_owned(), tree: None });
        }
        let hooks = self.install(workspace, base)?;
        workspace.put_file(MESSAGE_FILE.as_ref(), Some(format!("{message}\n").as_bytes()))?;
        let mut refusal = None;
        for (hook, args) in due {
            refusal = run(workspace, &hooks, hook, args, supervisor)?;
            if refusal.is_some() {
                break;
            }
        }
        let added: BTreeSet<PathBuf> = workspace.repository.own_git().tracked()?.iter().map(git::path_of).collect();
        let tree = workspace.capture_edits(base, |path| added.contains(path))?;
        let message = workspace.read_file(MESSAGE_FILE.as_ref()).unwrap_or_else(|| message.into());
        let message = String::from_utf8_lossy(&message).trim().to_owned();
        Ok(refusal.map_or(HookVerdict::Accepted { message, tree }, HookVerdict::Refused))
    }

    /// As with `git commit`, this hook's status is of no account.
    pub fn run_after_commit(
        &self,
        workspace: &mut Workspace,
        commit: &ObjectId,
        supervisor: &Supervisor,
    ) -> Result<(), WorkspaceError> {
        if self.has(AFTER_COMMIT) {
            let hooks = self.install(workspace, commit)?;
            run(workspace, &hooks, AFTER_COMMIT, &[], supervisor)?;
            if workspace.capture_edits(commit, |_| false)?.is_some() {
                workspace.check_out(commit)?;
            }
        }
        Ok(())
    }

    /// Puts the workspace on a commit, and returns the folder of its hooks. A hook that finds the project from its own
    /// path must find the copy, so those from inside the checkout are the copy's.
    fn install(&self, workspace: &Workspace, commit: &ObjectId) -> Result<PathBuf, WorkspaceError> {
        workspace.swap_git_folder(commit)?;
        let checkouts = &workspace.original.checkouts;
        let Some(below) = checkouts.iter().find_map(|top| self.folder.strip_prefix(top).ok()) else {
            return Ok(self.folder.clone());
        };
        if !below.starts_with(".git") && workspace.has(below) {
            return Ok(below.to_owned());
        }
        let copy = workspace.files().join(".git/hooks");
        folder::remove(&copy)?;
        fs::create_dir(&copy)?;
        for entry in walkdir::WalkDir::new(&self.folder).min_depth(1).into_iter().flatten() {
            let Ok(name) = entry.path().strip_prefix(&self.folder) else { continue };
            let link = fs::read_link(entry.path()).ok().filter(|target| copy.join(target).exists());
            match link {
                Some(target) => symlink(target, copy.join(name))?,
                None if entry.path().is_dir() => fs::create_dir(copy.join(name))?,
                None if entry.path().is_file() => drop(fs::copy(entry.path(), copy.join(name))?),
                None => {}
            }
        }
        Ok(".git/hooks".into())
    }
}

fn run(
    workspace: &Workspace,
    hooks: &Path,
    hook: &str,
    args: &[&str],
    supervisor: &Supervisor,
) -> Result<Option<CheckFailure>, WorkspaceError> {
    let argv = hook_argv(hooks, hook, args);
    let check = Check { line: hook.to_owned(), argv, folder: PathBuf::new(), limit: DEFAULT_LIMIT };
    Ok(check.run_in(workspace, supervisor)?.failure)
}
