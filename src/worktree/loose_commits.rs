//! The commits of a worktree that are not on its branch: those made on a detached HEAD or on another branch, and those
//! that only its reflogs still hold.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use bstr::ByteSlice;

use super::{Repository, Worktree};
use crate::git::{self, CommitTitle, Git, GitError, LoggedMove, ObjectId};

/// These refs are private to one work tree, and go with it.
const PRIVATE_REFS: [&str; 3] = ["refs/worktree", "refs/bisect", "refs/rewritten"];

fn is_switch(logged: &LoggedMove) -> bool {
    logged.message.starts_with(b"checkout: ")
}

fn made_a_commit(logged: &LoggedMove) -> bool {
    let only_moves =
        is_switch(logged) || logged.message.starts_with(b"reset: ") || logged.message.ends_with(b"Fast-forward");
    !only_moves && !logged.message.is_empty()
}

impl Repository {
    /// git's own folder for this worktree, which outlasts a folder that was deleted by hand.
    pub(super) fn git_folder_of(&self, worktree: &Worktree) -> Option<PathBuf> {
        let store = worktree.folder.parent()?.canonicalize().ok()?;
        let is_its_own = |folder: &PathBuf| {
            // The file holds the path of the worktree's `.git`, which may be relative.
            let top = folder
                .join(git::path_of(fs::read(folder.join("gitdir")).unwrap_or_default().trim_ascii_end()))
                .with_file_name("");
            top.ends_with(&worktree.name)
                && top.parent().and_then(|above| above.canonicalize().ok()).as_ref() == Some(&store)
        };
        fs::read_dir(self.git_folder.join("worktrees")).ok()?.flatten().map(|entry| entry.path()).find(is_its_own)
    }

    fn git_of(&self, worktree: &Worktree) -> Option<Git> {
        Some(self.git().in_git_folder(&self.git_folder_of(worktree)?))
    }

    /// The commits that HEAD is on, or was on when it switched away, and that neither the branch nor its base has.
    pub(super) fn commits_off_branch(&self, worktree: &Worktree) -> Result<Vec<CommitTitle>, GitError> {
        let Some(git) = self.git_of(worktree) else { return Ok(Vec::new()) };
        let moves = git.moves_of("HEAD")?;
        let made_here: HashSet<&ObjectId> =
            moves.iter().filter(|logged| made_a_commit(logged)).map(|logged| &logged.to).collect();
        let head = git.head()?;
        let mut tips = Vec::from_iter(&head);
        for pair in moves.windows(2) {
            let [later, earlier] = pair else { continue };
            let left_own_branch = later.message.starts_with_str(format!("checkout: moving from {} to ", worktree.name));
            if is_switch(later) && !left_own_branch && made_here.contains(&earlier.to) {
                tips.push(&earlier.to);
            }
        }
        let mut known = self.landed_tips(worktree)?;
        known.extend(git.tip_of(&worktree.name)?);
        git.commits_beyond(&tips, &Vec::from_iter(&known))
    }

    /// Puts a ref on every commit that would be unreachable once git has forgotten the worktree, and with `drops_branch`
    /// also its branch. Commits that a squash stands for need none. Returns the names of the new refs.
    pub(super) fn keep_loose_commits(&self, worktree: &Worktree, drops_branch: bool) -> Result<Vec<String>, GitError> {
        let branch = format!("refs/heads/{}", worktree.name);
        let mut moves = if drops_branch { self.git().moves_of(&branch)? } else { Vec::new() };
        let mut commits = Vec::new();
        if let Some(git) = self.git_of(worktree) {
            moves.extend(git.moves_of("HEAD")?);
            commits.extend(git.head()?);
            commits.extend(git.references(&PRIVATE_REFS)?.into_iter().map(|reference| reference.id));
        }
        commits.extend(moves.into_iter().map(|logged| logged.to));
        if commits.is_empty() {
            return Ok(Vec::new());
        }
        let squashed = self.landed_tips(worktree)?.pop();
        let mut names = Vec::new();
        for tip in self.git().unreferenced_tips(&commits, squashed.as_ref(), drops_branch.then_some(&branch))? {
            let name = format!("refs/pi-suite/kept/{}/{}", worktree.name, self.git().short_id(&tip)?);
            self.git().set_reference(&name, &tip)?;
            names.push(name);
        }
        Ok(names)
    }
}
