//! Commits and branches: reading history, making commits, merging, and moving a branch.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::path::Path;

use bstr::{BString, ByteSlice};
use jiff::Timestamp;

use super::call::GitCall;
use super::{Git, GitError, ObjectId, fields};

/// A commit as the user is shown it, such as `738bd99 Fix the parser`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommitTitle {
    pub short_id: String,
    pub subject: String,
}

impl CommitTitle {
    fn parse(line: &[u8]) -> Self {
        let (short_id, subject) = line.split_once_str(" ").unwrap_or((line, b""));
        Self { short_id: short_id.to_str_lossy().into(), subject: subject.to_str_lossy().into() }
    }
}

impl Display for CommitTitle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.short_id, self.subject)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum MergedTree {
    Clean(ObjectId),
    /// There may be no files, if no one file is to blame.
    Conflict {
        files: Vec<BString>,
        /// This tree has both sides of each conflict, between markers.
        marked: ObjectId,
    },
}

impl Git {
    /// Returns `None` before the first commit.
    pub fn head(&self) -> Result<Option<ObjectId>, GitError> {
        self.resolve("HEAD")
    }

    /// Returns `None` if there is no such branch.
    pub fn tip_of(&self, branch: &str) -> Result<Option<ObjectId>, GitError> {
        // `git rev-parse` would also take a tag of this name, and this pattern also matches the branches below it.
        let reference = format!("refs/heads/{branch}");
        let found = self.quick("for-each-ref").args(["--format=%(refname) %(objectname)", &reference]).bytes()?;
        let start = format!("{reference} ");
        found.lines().find_map(|line| line.strip_prefix(start.as_bytes())).map(ObjectId::parse).transpose()
    }

    pub(super) fn resolve(&self, reference: &str) -> Result<Option<ObjectId>, GitError> {
        let found = self.quick("rev-parse").args(["--quiet", "--verify", reference]).answer()?;
        found.map(|id| ObjectId::parse(&id)).transpose()
    }

    /// The branch that the work tree is on, if it is on one.
    pub fn branch(&self) -> Result<Option<String>, GitError> {
        let reference = self.quick("symbolic-ref").args(["--quiet", "HEAD"]).answer()?.unwrap_or_default();
        Ok(reference.trim_ascii().strip_prefix(b"refs/heads/").map(|name| name.to_str_lossy().into()))
    }

    pub fn short_id(&self, commit: &ObjectId) -> Result<String, GitError> {
        self.quick("rev-parse").arg("--short").arg(commit).text()
    }

    /// A commit that git no longer has is no ancestor.
    pub fn is_ancestor(&self, commit: &ObjectId, of: &ObjectId) -> Result<bool, GitError> {
        match self.quick("merge-base").arg("--is-ancestor").args([commit, of]).answer() {
            Err(GitError::Failed(_)) => Ok(false),
            answer => Ok(answer?.is_some()),
        }
    }

    /// Returns `None` if the two have no history in common.
    pub fn merge_base(&self, one: &ObjectId, other: &ObjectId) -> Result<Option<ObjectId>, GitError> {
        self.quick("merge-base").args([one, other]).answer()?.map(|id| ObjectId::parse(&id)).transpose()
    }

    /// The commits that one of `tips` reaches and none of `known` does, the oldest first.
    pub fn commits_beyond(&self, tips: &[&ObjectId], known: &[&ObjectId]) -> Result<Vec<CommitTitle>, GitError> {
        if tips.is_empty() {
            return Ok(Vec::new());
        }
        let log = self.quick("log").args(["--reverse", "--no-show-signature", "--format=%h %s"]);
        Ok(log.args(tips).arg("--not").args(known).arg("--").bytes()?.lines().map(CommitTitle::parse).collect())
    }

    /// The commits since that time which change one of `paths`, and which `tips` reach and `known` does not. The newest
    /// comes first.
    pub fn commits_changing(
        &self,
        paths: &BTreeSet<Vec<u8>>,
        tips: &BTreeSet<&ObjectId>,
        known: Option<&ObjectId>,
        since: Timestamp,
    ) -> Result<Vec<CommitTitle>, GitError> {
        let revisions = tips.iter().map(ToString::to_string).chain(known.map(|known| format!("^{known}")));
        let list = self.quick("rev-list").arg(format!("--max-age={}", since.as_second())).arg("--stdin");
        let commits = list.records(revisions, b'\n').bytes()?;
        let format = ["--stdin", "-r", "--root", "-z", "--name-only", "--no-renames", "--abbrev", "--format=%x01%h %s"];
        let output = self.quick("diff-tree").args(format).input(&commits).bytes()?;

        let mut found = Vec::new();
        for commit in output.split_str("\x01") {
            let mut fields = fields(commit);
            let title = fields.next().unwrap_or_default();
            // git puts a line feed between a commit's title and its first path.
            if fields.any(|path| paths.contains(path.strip_prefix(b"\n").unwrap_or(path))) {
                found.push(CommitTitle::parse(title));
            }
        }
        Ok(found)
    }

    /// Whether git has a name and an address to put into a commit.
    pub fn knows_identity(&self) -> Result<bool, GitError> {
        for role in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            match self.quick("var").arg(role).run() {
                Err(GitError::Failed(_)) => return Ok(false),
                known => known?,
            }
        }
        Ok(true)
    }

    /// Commits the index, with the user's hooks.
    pub fn commit(&self, message: &str) -> Result<(), GitError> {
        self.slow("commit").args(["--quiet", "--message", message]).run()
    }

    /// Makes a commit as the user, and signs it if they sign theirs. No hook runs, and no branch moves.
    pub fn commit_tree(&self, tree: &ObjectId, parents: &[&ObjectId], message: &str) -> Result<ObjectId, GitError> {
        let mut call = with_content(self.slow("commit-tree"), tree, parents, message);
        // Unlike `git commit`, this command does not read the setting itself.
        let setting = self.quick("config").args(["--type=bool", "commit.gpgSign"]).answer()?;
        if setting.is_some_and(|value| value == b"true\n") {
            call = call.arg("--gpg-sign");
        }
        call.id()
    }

    /// Makes a commit at which no branch of the user's will ever point, and which therefore needs nobody's name.
    pub fn trial_commit(&self, tree: &ObjectId, parents: &[&ObjectId]) -> Result<ObjectId, GitError> {
        let git = self.with_settings(&["user.name=pi-suite", "user.email=pi-suite@localhost"]);
        with_content(git.quick("commit-tree"), tree, parents, "Uncommitted work").id()
    }

    /// Merges two commits among git's objects. No branch, index or file changes.
    pub fn merge_commits(&self, ours: &ObjectId, theirs: &ObjectId) -> Result<MergedTree, GitError> {
        let call = self.slow("merge-tree").args(["--write-tree", "-z", "--name-only"]).args([ours, theirs]);
        let output = call.finish(&[0, 1])?;
        // The tree comes first. A conflict adds its files, an empty field, and then messages.
        let mut fields = output.stdout.split_str("\0");
        let tree = ObjectId::parse(fields.next().unwrap_or_default())?;
        if output.ending.is_success() {
            return Ok(MergedTree::Clean(tree));
        }
        let files = fields.take_while(|field| !field.is_empty()).map(BString::from).collect();
        Ok(MergedTree::Conflict { files, marked: tree })
    }

    /// The commits of `earlier` whose change no commit of `tip` makes, as after a reset and unlike after a rebase.
    pub fn commits_dropped(&self, earlier: &ObjectId, tip: &ObjectId) -> Result<Vec<ObjectId>, GitError> {
        let listing = self.slow("cherry").args([tip, earlier]).bytes()?;
        listing.lines().filter_map(|line| line.strip_prefix(b"+ ")).map(ObjectId::parse).collect()
    }

    /// Whether the settings name a hook, as newer versions of git allow.
    pub fn has_hooks_in_settings(&self) -> Result<bool, GitError> {
        Ok(self.quick("config").args(["--get-regexp", r"^hook\..*\.event$"]).answer()?.is_some())
    }

    /// Runs the hook that follows a merge. Its status is of no account, as with `git merge`.
    pub fn run_post_merge_hook(&self) {
        let _ = self.slow("hook").args(["run", "--ignore-missing", "post-merge", "--", "0"]).run();
    }

    /// Deletes a branch, merged or not. git refuses one that is checked out.
    pub fn delete_branch(&self, branch: &str) -> Result<(), GitError> {
        self.slow("branch").args(["-D", "--", branch]).run()
    }
}

fn with_content(mut call: GitCall, tree: &ObjectId, parents: &[&ObjectId], message: &str) -> GitCall {
    for parent in parents {
        call = call.arg("-p").arg(parent);
    }
    call.args(["-m", message]).arg(tree)
}

/// The command that commits the index, for a caller that shows what the user's hooks print while they run.
pub fn commit_argv(message: &str) -> Vec<String> {
    ["git", "commit", "--message", message].map(String::from).into()
}

/// The command that runs one of the hooks in `folder` as a commit would, for a caller that runs it in a workspace.
pub fn hook_argv(folder: &Path, hook: &str, args: &[&str]) -> Vec<String> {
    let setting = format!("core.hooksPath={}", folder.display());
    let start = ["env", "GIT_EDITOR=:", "git", "-c", &setting, "hook", "run", "--ignore-missing", hook, "--"];
    start.iter().chain(args).map(ToString::to_string).collect()
}
