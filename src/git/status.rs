//! What the work tree holds that is not committed, and what is ignored. None of this writes the index.

use std::collections::BTreeSet;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::thread;

use bstr::{BString, ByteSlice};

use super::{FileMode, Git, GitError, fields};

/// Whether git sees uncommitted changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorkTree {
    Changed,
    Clean,
    NotGit,
}

#[derive(Debug, Clone, Copy)]
pub enum StatusScope {
    /// An untracked folder is one entry, and so is a submodule that has changed in any way.
    Brief,
    /// Each untracked file is an entry, and submodules are passed over.
    OwnFiles,
    /// Each untracked file is an entry, and so is each changed submodule, ignored file and ignored folder.
    Everything,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PathState {
    /// The index differs from HEAD. The file may differ from both.
    Staged,
    Unstaged,
    Untracked,
    Ignored,
    Conflicted,
}

#[derive(Debug, PartialEq, Eq)]
pub struct StatusEntry {
    /// The path starts at the top of the work tree. That of a folder or a nested repository ends with a slash.
    pub path: BString,
    pub state: PathState,
    /// The index differs from HEAD, and the file from the index.
    pub is_partly_staged: bool,
    /// For an untracked or ignored path, both modes are [`FileMode::ABSENT`].
    pub mode_in_head: FileMode,
    pub mode_in_files: FileMode,
}

/// What differs between the files and the index, apart from what is ignored.
#[derive(Debug, Default)]
pub struct Disturbed {
    /// These are in the index, and have been changed, touched or deleted.
    pub tracked: Vec<BString>,
    /// A folder with nothing tracked in it, even an empty one, is one path that ends with a slash.
    pub untracked: Vec<BString>,
}

impl Git {
    /// Unlike [`Self::status`], this does not look at HEAD, and runs no git in a submodule.
    pub fn disturbed(&self) -> Result<Disturbed, GitError> {
        let changed = self.slow("diff-files").args(["-z", "--name-only", "--no-renames", "--ignore-submodules=dirty"]);
        let new = self.slow("ls-files").args(["-z", "--others", "--directory", "--exclude-standard"]);
        // Each walks the whole work tree, so they run side by side.
        let (tracked, untracked) = thread::scope(|scope| {
            let listing = scope.spawn(|| new.paths());
            (changed.paths(), listing.join().unwrap_or_else(|panic| resume_unwind(panic)))
        });
        let mut tracked = tracked?;
        // A path with a conflict is listed twice.
        tracked.dedup();
        Ok(Disturbed { tracked, untracked: untracked? })
    }

    /// Each untracked file that is not ignored. A nested repository is one path that ends with a slash.
    pub fn untracked_files(&self) -> Result<Vec<BString>, GitError> {
        self.slow("ls-files").args(["-z", "--others", "--exclude-standard"]).paths()
    }

    pub fn status(&self, scope: StatusScope) -> Result<Vec<StatusEntry>, GitError> {
        self.status_of(scope, &[])
    }

    /// Looks only at and below these paths, if there are any. The settings that hide some changes are overruled.
    pub fn status_of(&self, scope: StatusScope, paths: &[&Path]) -> Result<Vec<StatusEntry>, GitError> {
        let options: &[&str] = match scope {
            StatusScope::Brief => &["--ignore-submodules=none"],
            StatusScope::OwnFiles => &["--untracked-files=all", "--ignore-submodules=all"],
            StatusScope::Everything => &["--untracked-files=all", "--ignore-submodules=none", "--ignored=matching"],
        };
        // Unlike an option, a setting also reaches the `git status` that git runs in each submodule.
        let git = self.with_settings(&["status.showUntrackedFiles=normal", "diff.ignoreSubmodules=none"]);
        let status =
            git.slow("status").env("GIT_LITERAL_PATHSPECS", "1").args(["--porcelain=v2", "-z", "--no-renames"]);
        parse_status(&status.args(options).arg("--").args(paths).bytes()?)
    }

    pub fn work_tree(&self) -> Result<WorkTree, GitError> {
        match self.status(StatusScope::Brief) {
            Ok(changes) if changes.is_empty() => Ok(WorkTree::Clean),
            Ok(_) => Ok(WorkTree::Changed),
            Err(GitError::NotARepository) => Ok(WorkTree::NotGit),
            Err(error) => Err(error),
        }
    }

    /// The paths in the index, sorted.
    pub fn tracked(&self) -> Result<Vec<BString>, GitError> {
        self.quick("ls-files").arg("-z").paths()
    }

    /// What is not tracked at or below these places. A folder that has nothing tracked is one path.
    pub fn untracked_in(&self, places: &[PathBuf]) -> Result<Vec<BString>, GitError> {
        self.slow("ls-files").args(["-z", "--others", "--directory", "--no-empty-directory", "--"]).args(places).paths()
    }

    /// Every untracked file below a folder, ignored or not.
    pub fn untracked_files_in(&self, folder: &Path) -> Result<Vec<BString>, GitError> {
        self.slow("ls-files").env("GIT_LITERAL_PATHSPECS", "1").args(["-z", "--others", "--"]).arg(folder).paths()
    }

    /// The ignored files and folders. A folder in which everything is ignored is one path.
    pub fn all_ignored(&self) -> Result<Vec<BString>, GitError> {
        self.slow("ls-files").args(["-z", "--others", "--ignored", "--exclude-standard", "--directory"]).paths()
    }

    /// The untracked files that match the patterns in a file, which has the form of a `.gitignore`.
    pub fn untracked_matching(&self, patterns_file: &str) -> Result<Vec<BString>, GitError> {
        self.slow("ls-files").args(["-z", "--others", "--ignored", "--exclude-from", patterns_file]).paths()
    }

    /// Those of `paths` that git ignores. A tracked file is never ignored.
    pub fn ignored(&self, paths: &[impl AsRef<[u8]>]) -> Result<BTreeSet<BString>, GitError> {
        self.check_ignore(&[], paths)
    }

    /// Those of `paths` that an ignore rule matches, tracked or not. This does not read the index, and so is faster.
    pub fn matching_ignore_rules(&self, paths: &[impl AsRef<[u8]>]) -> Result<BTreeSet<BString>, GitError> {
        self.check_ignore(&["--no-index"], paths)
    }

    fn check_ignore(&self, options: &[&str], paths: &[impl AsRef<[u8]>]) -> Result<BTreeSet<BString>, GitError> {
        if paths.is_empty() {
            return Ok(BTreeSet::new());
        }
        // Without "./", a name that starts with a colon would be read as an instruction.
        let paths = paths.iter().map(|path| [b"./", path.as_ref()].concat());
        let output = self.quick("check-ignore").args(options).args(["-z", "--stdin"]).records(paths, 0).answer()?;
        Ok(fields(&output.unwrap_or_default()).filter_map(|path| path.strip_prefix(b"./")).map(BString::from).collect())
    }
}

/// Reads "Porcelain Format Version 2" of git's manual. A line that starts with `#` is a header.
pub(super) fn parse_status(output: &[u8]) -> Result<Vec<StatusEntry>, GitError> {
    fields(output).filter(|line| !line.starts_with(b"#")).map(parse_line).collect()
}

fn parse_line(line: &[u8]) -> Result<StatusEntry, GitError> {
    // The path is the last word, and may itself hold spaces.
    let word_count = match line.first() {
        Some(b'1') => 9,
        Some(b'u') => 11,
        _ => 2,
    };
    let (path, state, in_head, in_files) = match line.splitn_str(word_count, " ").collect::<Vec<_>>()[..] {
        [b"1", [b'.', _], _, head, _, files, _, _, path] => (path, PathState::Unstaged, head, files),
        [b"1", _, _, head, _, files, _, _, path] => (path, PathState::Staged, head, files),
        [b"u", _, _, _, head, _, files, _, _, _, path] => (path, PathState::Conflicted, head, files),
        [b"?", path] => (path, PathState::Untracked, &b"0"[..], &b"0"[..]),
        [b"!", path] => (path, PathState::Ignored, &b"0"[..], &b"0"[..]),
        _ => return Err(GitError::unreadable(line)),
    };
    let mode_in_head = FileMode::parse(in_head)?;
    let mode_in_files = FileMode::parse(in_files)?;
    let is_partly_staged = state == PathState::Staged && line.get(3) != Some(&b'.');
    Ok(StatusEntry { path: path.into(), state, is_partly_staged, mode_in_head, mode_in_files })
}
