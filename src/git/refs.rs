//! Refs and their logs: listing them, moving them, and finding the commits that none of them holds.

use std::collections::HashSet;
use std::path::Path;

use bstr::{BString, ByteSlice};

use super::{Git, GitError, ObjectId};

pub struct Reference {
    /// The whole name, such as `refs/heads/main`.
    pub name: BString,
    pub id: ObjectId,
}

/// One move of a ref.
pub struct LoggedMove {
    pub to: ObjectId,
    /// git's words for it, such as `commit: Fix the parser`.
    pub message: BString,
}

impl Git {
    /// The refs below these prefixes, such as `refs/tags`.
    pub fn references(&self, prefixes: &[&str]) -> Result<Vec<Reference>, GitError> {
        let output = self.quick("for-each-ref").arg("--format=%(objectname) %(refname)").args(prefixes).bytes()?;
        let parse = |line: &[u8]| id_and_rest(line).map(|(id, name)| Reference { name, id });
        output.lines().map(parse).collect()
    }

    /// The moves of a ref, the newest first. A ref that points at nothing has none.
    pub fn moves_of(&self, reference: &str) -> Result<Vec<LoggedMove>, GitError> {
        if self.resolve(reference)?.is_none() {
            return Ok(Vec::new());
        }
        let log = self.quick("log").args(["--walk-reflogs", "--no-show-signature", "--format=%H %gs", reference, "--"]);
        let parse = |line: &[u8]| id_and_rest(line).map(|(to, message)| LoggedMove { to, message });
        log.bytes()?.lines().map(parse).collect()
    }

    /// Whether a ref below one of these prefixes reaches the commit. One that the repository lacks is on none.
    pub fn is_on_a_ref(&self, commit: &ObjectId, prefixes: &[&str]) -> Result<bool, GitError> {
        match self.quick("for-each-ref").args(["--count=1", "--contains"]).arg(commit).args(prefixes).bytes() {
            Err(GitError::Failed(_)) => Ok(false),
            found => Ok(!found?.is_empty()),
        }
    }

    /// The fewest of `commits` that reach all of them which are reached neither by `known` nor by any ref but `except`.
    pub fn unreferenced_tips(
        &self,
        commits: &[ObjectId],
        known: Option<&ObjectId>,
        except: Option<&str>,
    ) -> Result<Vec<ObjectId>, GitError> {
        let mut revisions: Vec<String> = commits.iter().map(ObjectId::to_string).collect();
        revisions.extend(known.map(|known| format!("^{known}")));
        for reference in
            self.references(&[])?.iter().filter(|reference| except.is_none_or(|name| reference.name != name))
        {
            revisions.push(format!("^{}", reference.id));
        }
        let output = self.quick("rev-list").args(["--parents", "--stdin"]).records(revisions, b'\n').bytes()?;
        let parents: HashSet<&[u8]> = output.lines().flat_map(|line| line.split_str(" ").skip(1)).collect();
        let listed = output.lines().filter_map(|line| line.split_str(" ").next());
        listed.filter(|commit| !parents.contains(commit)).map(ObjectId::parse).collect()
    }

    pub fn set_reference(&self, name: &str, id: &ObjectId) -> Result<(), GitError> {
        self.slow("update-ref").arg(name).arg(id).run()
    }

    /// Removes the refs below this prefix, such as `refs/pi-suite/20260314-221500-9f3a`.
    pub fn delete_references(&self, prefix: &str) -> Result<(), GitError> {
        let lines = self.references(&[prefix])?.into_iter().map(|reference| format!("delete {}", reference.name));
        self.slow("update-ref").arg("--stdin").records(lines, b'\n').run_if_given_input()
    }

    /// Moves a branch in one step, and only if it is at `from`, or with no `from` if it does not exist yet. With no
    /// branch, it moves a detached HEAD. No index and no file changes.
    pub fn move_branch(
        &self,
        branch: Option<&str>,
        from: Option<&ObjectId>,
        to: &ObjectId,
        reason: &str,
    ) -> Result<(), GitError> {
        let name = branch.map_or("HEAD".to_owned(), |branch| format!("refs/heads/{branch}"));
        let from = from.map_or("", ObjectId::as_str);
        self.slow("update-ref").args(["--no-deref", "-m", reason, &name, to.as_str(), from]).run()
    }

    /// Copies the commit that another work tree is on, and keeps it on a ref below `refs/pi-suite/commits`.
    pub fn fetch_head_of(&self, other: &Path, commit: &ObjectId) -> Result<(), GitError> {
        let options = ["--quiet", "--no-write-fetch-head", "--no-tags", "--no-recurse-submodules", "--no-auto-gc"];
        let git = self.with_settings(&["protocol.file.allow=always"]);
        git.slow("fetch").args(options).arg(other).arg(format!("+HEAD:refs/pi-suite/commits/{commit}")).run()
    }

    /// Fails if the branch is checked out, or is being rebased or bisected, in any work tree.
    pub fn require_branch_unused(&self, branch: &str) -> Result<(), GitError> {
        let options = ["--dry-run", "--quiet", "--no-write-fetch-head", "--no-tags", "--no-recurse-submodules"];
        let fetch = self.slow("fetch").args(options).arg("--no-auto-gc");
        fetch.args([".", &format!("refs/heads/{branch}:refs/heads/{branch}")]).run()
    }
}

fn id_and_rest(line: &[u8]) -> Result<(ObjectId, BString), GitError> {
    let (id, rest) = line.split_once_str(" ").unwrap_or((line, b""));
    Ok((ObjectId::parse(id)?, rest.into()))
}
