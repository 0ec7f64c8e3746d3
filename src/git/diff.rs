//! How two trees differ, or a tree and the index.

use bstr::{BString, ByteSlice};

use super::call::GitCall;
use super::{Git, GitError, ObjectId, TreeEntry, fields};

/// One path that differs. A renamed file is two of these.
#[derive(Debug, PartialEq, Eq)]
pub struct RawDifference {
    pub path: BString,
    pub old: TreeEntry,
    pub new: TreeEntry,
    /// The index holds a conflict here, and so has no `new` entry.
    pub is_unmerged: bool,
}

/// How a diff shows what `git add -N` has put into the index.
#[derive(Debug, Clone, Copy)]
pub enum IntentToAdd {
    AsEmptyFile,
    Hidden,
}

impl Git {
    /// Each side is a tree or a commit.
    pub fn diff_trees(&self, old: &ObjectId, new: &ObjectId) -> Result<Vec<RawDifference>, GitError> {
        raw_diff(self.quick("diff-tree").arg("-r").args([old, new]))
    }

    /// How the index differs from a tree or a commit.
    pub fn diff_index(&self, old: &ObjectId, intent_to_add: IntentToAdd) -> Result<Vec<RawDifference>, GitError> {
        let option = match intent_to_add {
            IntentToAdd::AsEmptyFile => "--ita-visible-in-index",
            IntentToAdd::Hidden => "--ita-invisible-in-index",
        };
        raw_diff(self.quick("diff-index").args(["--cached", option]).arg(old))
    }

    /// git's table of the changed files and their numbers of lines, for the user to read.
    pub fn diff_statistics(&self, old: &ObjectId, new: &ObjectId) -> Result<String, GitError> {
        self.slow("diff-tree").args(["-r", "-M", "--stat=72", "--stat-count=40"]).args([old, new]).text()
    }

    /// The files in which a line that opens a conflict has been added or removed.
    pub fn files_with_new_markers(&self, old: &ObjectId, new: &ObjectId) -> Result<Vec<BString>, GitError> {
        self.slow("diff-tree").args(["-r", "-z", "--name-only", "-G^<<<<<<< "]).args([old, new]).paths()
    }
}

fn raw_diff(call: GitCall) -> Result<Vec<RawDifference>, GitError> {
    parse_raw_diff(
        &call.args(["--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none", "--"]).bytes()?,
    )
}

/// Each path comes after a field such as `:100644 100755 <old id> <new id> M`.
pub(super) fn parse_raw_diff(output: &[u8]) -> Result<Vec<RawDifference>, GitError> {
    let mut differences = Vec::new();
    let mut fields = fields(output);
    while let Some(header) = fields.next() {
        let words: Vec<&[u8]> = header.split_str(" ").collect();
        let ([[b':', old_mode @ ..], new_mode, old_id, new_id, letter], Some(path)) = (&words[..], fields.next())
        else {
            return Err(GitError::unreadable(header));
        };
        differences.push(RawDifference {
            path: path.into(),
            old: TreeEntry::parse(old_mode, old_id)?,
            new: TreeEntry::parse(new_mode, new_id)?,
            is_unmerged: letter == b"U",
        });
    }
    Ok(differences)
}
