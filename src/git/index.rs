//! Writing an index: the user's own, or a scratch index that stands in for it. git runs a hook after each such write.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use super::{Git, GitError, ObjectId, TreeEntry};

impl Git {
    /// The same git with a new, empty index at `file`. The caller removes that file.
    pub fn with_scratch_index(&self, file: &Path) -> Self {
        // An earlier use may have left these behind.
        let _ = fs::remove_file(file.with_added_extension("lock"));
        let _ = fs::remove_file(file);
        // A split index would put its shared part into the user's repository.
        self.with_variable("GIT_INDEX_FILE", file).with_settings(&["core.splitIndex=false"])
    }

    /// The same with a copy of the present index. That knows which files are unchanged, so git need not read them all.
    pub fn with_copy_of_index(&self, file: &Path) -> Result<Self, GitError> {
        let original = self.path_in_git_folder("index")?;
        let scratch = self.with_scratch_index(file);
        copy_index(&original, file).map_err(GitError::IndexNotCopied)?;
        Ok(scratch)
    }

    /// Gives the index exactly the entries of a tree or a commit. No file changes.
    pub fn read_tree(&self, tree: &ObjectId) -> Result<(), GitError> {
        self.slow("read-tree").args(["--reset", "-i"]).arg(tree).run()
    }

    pub fn write_tree(&self) -> Result<ObjectId, GitError> {
        self.slow("write-tree").id()
    }

    /// Stages each of these paths as it is in the work tree, or its removal.
    pub fn stage(&self, paths: &[impl AsRef<[u8]>]) -> Result<(), GitError> {
        let call = self.slow("update-index").args(["--add", "--remove", "--replace", "-z", "--stdin"]);
        call.records(paths, 0).run_if_given_input()
    }

    /// Puts entries into the index, whatever the work tree has. An absent entry removes its path.
    pub fn set_entries(&self, entries: &[(impl AsRef<[u8]>, TreeEntry)]) -> Result<(), GitError> {
        let lines = entries.iter().map(|(path, entry)| {
            let header = format!("{:o} {}\t", entry.mode.0, entry.id);
            [header.as_bytes(), path.as_ref()].concat()
        });
        let call = self.slow("update-index").args(["--add", "--replace", "-z", "--index-info"]);
        call.records(lines, 0).run_if_given_input()
    }

    pub fn remove_entries(&self, paths: &[impl AsRef<[u8]>]) -> Result<(), GitError> {
        self.slow("update-index").args(["--force-remove", "-z", "--stdin"]).records(paths, 0).run_if_given_input()
    }

    /// Does what `git add -N` does, also for an ignored file.
    pub fn intend_to_add(&self, paths: &[impl AsRef<[u8]>]) -> Result<(), GitError> {
        let call = self.slow("add").args(["-N", "-f", "--pathspec-from-file=-", "--pathspec-file-nul"]);
        call.env("GIT_LITERAL_PATHSPECS", "1").records(paths, 0).run_if_given_input()
    }

    /// Makes the index and the files exactly those of a tree or a commit. Untracked files stay, unless they are in the way.
    pub fn check_out(&self, tree: &ObjectId) -> Result<(), GitError> {
        let git = self.with_settings(&["checkout.workers=0", "index.sparse=false"]);
        git.slow("read-tree").args(["--reset", "-u", "--no-recurse-submodules"]).arg(tree).run()
    }

    /// Takes the index and the files from one commit to another, as a switch of branches does. git changes nothing if
    /// that would touch an uncommitted change. A path whose entry is already that of `new` is left alone.
    pub fn carry_forward(&self, old: &ObjectId, new: &ObjectId) -> Result<(), GitError> {
        let carry = || self.slow("read-tree").args(["-m", "-u", "--no-recurse-submodules"]).args([old, new]).run();
        match carry() {
            Err(GitError::Failed(words)) if words.contains("not uptodate") => {
                // git takes a file that was only touched for one that was changed, until it has looked at them all.
                self.refresh_index()?;
                carry()
            }
            carried => carried,
        }
    }

    /// Notes the present times of the files that are unchanged. This holds the index's lock.
    pub fn refresh_index(&self) -> Result<(), GitError> {
        self.slow("update-index").args(["-q", "--unmerged", "--refresh"]).answer().map(drop)
    }

    /// Overwrites these files with the index's versions.
    pub fn restore_files(&self, paths: &[impl AsRef<[u8]>]) -> Result<(), GitError> {
        self.slow("checkout-index").args(["-u", "-f", "-z", "--stdin"]).records(paths, 0).run_if_given_input()
    }

    /// Writes the index's versions of these files below `folder`, with their filters and line endings.
    pub fn export_files(&self, paths: &[impl AsRef<[u8]>], folder: &Path) -> Result<(), GitError> {
        let call = self.slow("checkout-index").arg("--prefix").arg(folder.join("")).args(["-z", "--stdin"]);
        call.records(paths, 0).run_if_given_input()
    }
}

/// Copies an index so that git trusts the copy exactly as far as the original.
pub fn copy_index(original: &Path, copy: &Path) -> io::Result<()> {
    let written_at = match fs::metadata(original) {
        // A repository has no index until something is staged.
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        found => found?.modified()?,
    };
    fs::copy(original, copy)?;
    // git compares this time with each file's, to know whether it may trust the entry.
    File::options().write(true).open(copy)?.set_modified(written_at)
}
