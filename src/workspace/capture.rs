//! Turns the files of a workspace into one of git's trees. Only the files count, and not what git was told about them.

use std::fmt::{self, Display};
use std::fs;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};

use super::repository::{CopiedRepository, CopiedSubmodule};
use super::{Workspace, WorkspaceError, folder, has_folders_above, python};
use crate::git::{self, Disturbed, Git, GitError, ObjectId};

pub struct Capture {
    pub tree: ObjectId,
    /// The workspace has these, and the tree has not.
    pub withheld: Vec<Withheld>,
}

/// Something that must not be committed, or cannot be. It is displayed as advice for the agent.
#[derive(Debug, Clone, PartialEq)]
pub enum Withheld {
    /// The user ignores this path, and the workspace no longer does.
    Unignored(PathBuf),
    /// This file has the bytes of an ignored file of the user's, which has this name.
    Secret {
        path: PathBuf,
        of: PathBuf,
    },
    Repository(PathBuf),
    /// This submodule has changes that none of its commits holds.
    InSubmodule(PathBuf),
}

impl Display for Withheld {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unignored(path) => write!(f, "{} is private to the user, and must stay ignored", path.display()),
            Self::Secret { path, of } => write!(
                f,
                "{} has the content of the ignored file {}, which may hold keys and is never committed",
                path.display(),
                of.display()
            ),
            Self::Repository(path) => {
                write!(f, "{} is a git repository of its own, so a commit would lack its files", path.display())
            }
            Self::InSubmodule(path) => {
                write!(f, "the submodule {} has uncommitted changes, which a commit would lack", path.display())
            }
        }
    }
}

/// The paths that differ from an index.
pub(super) struct Differing {
    pub tracked: Vec<BString>,
    /// The path of a nested repository ends with a slash.
    pub untracked: Vec<BString>,
    /// The outermost folders in which nothing is tracked.
    new_folders: Vec<PathBuf>,
}

impl Differing {
    /// `is_foreign` tells the folders that need no closer look.
    pub fn find(git: &Git, is_foreign: impl Fn(&Path) -> bool) -> Result<Self, GitError> {
        let Disturbed { tracked, mut untracked } = git.disturbed()?;
        let folders = untracked.extract_if(.., |path| path.ends_with(b"/"));
        let new_folders: Vec<PathBuf> = folders.map(git::path_of).filter(|folder| !is_foreign(folder)).collect();
        // git does not list a folder that stands where a tracked file stood.
        let is_folder = |path: &BString| git.folder().join(git::path_of(path)).is_dir();
        if !new_folders.is_empty() || tracked.iter().any(is_folder) {
            untracked = git.untracked_files()?;
        }
        Ok(Self { tracked, untracked, new_folders })
    }

    /// Gives the index these paths as they are in the files.
    pub fn stage(self, git: &Git) -> Result<(), GitError> {
        let (present, unreachable): (Vec<BString>, Vec<BString>) =
            self.tracked.into_iter().partition(|path| has_folders_above(git.folder(), &git::path_of(path)));
        git.remove_entries(&unreachable)?;
        let new = self.untracked.iter().map(|path| path.trim_end_with(|letter| letter == '/'));
        git.stage(&present.iter().map(|path| path.as_bytes()).chain(new).collect::<Vec<_>>())
    }

    fn is_empty(&self) -> bool {
        self.tracked.is_empty() && self.untracked.is_empty()
    }
}

impl Workspace {
    /// The files that are not ignored and that the last capture did not have.
    pub fn new_files(&self) -> Result<Vec<PathBuf>, GitError> {
        Ok(self.repository.copy().untracked_files()?.iter().map(git::path_of).collect())
    }

    /// Captures all that `git add --all` would. `base` is the commit that the work began at.
    pub fn capture(&mut self, base: &ObjectId) -> Result<Capture, WorkspaceError> {
        self.brought.restore_files(&self.original, self.files())?;
        let mut differing = self.differing()?;
        let mut withheld = self.withhold(&mut differing, base)?;
        let top = self.files().to_owned();
        for submodule in &mut self.repository.submodules {
            if !capture_submodule(submodule)? {
                let path = submodule.repository.files().strip_prefix(&top).unwrap_or(&top);
                withheld.push(Withheld::InSubmodule(path.to_owned()));
            }
        }
        Ok(Capture { tree: self.write_tree(differing)?, withheld })
    }

    /// Captures what a check or a hook has done to the tracked files, with those new files that are wanted, and removes
    /// the other new files. Returns `None` if no file of the last capture has been touched.
    pub fn capture_edits(
        &mut self,
        base: &ObjectId,
        is_wanted: impl Fn(&Path) -> bool,
    ) -> Result<Option<ObjectId>, WorkspaceError> {
        let mut differing = self.differing()?;
        let unwanted = differing.untracked.extract_if(.., |path| !is_wanted(&git::path_of(path)));
        for path in unwanted.map(git::path_of).filter(|path| !self.brought.covers(path)) {
            folder::remove(&self.files().join(path))?;
        }
        clean_submodules(&self.repository)?;
        let has_withheld = !self.withhold(&mut differing, base)?.is_empty();
        if differing.is_empty() && !has_withheld {
            self.remove_empty_folders(&differing.new_folders);
            return Ok(None);
        }
        let tree = self.write_tree(differing)?;
        if has_withheld {
            self.check_out(&tree)?;
        }
        Ok(Some(tree))
    }

    fn differing(&self) -> Result<Differing, GitError> {
        let is_overlay = |folder: &Path| self.brought.large_folders().iter().any(|large| large.path == folder);
        Differing::find(self.repository.copy(), is_overlay)
    }

    fn write_tree(&mut self, mut differing: Differing) -> Result<ObjectId, GitError> {
        self.remove_empty_folders(&std::mem::take(&mut differing.new_folders));
        for path in differing.tracked.iter().map(git::path_of).filter(|path| has_folders_above(self.files(), path)) {
            python::forget_compiled(&self.files().join(path));
        }
        differing.stage(self.repository.copy())?;
        Ok(self.captured.insert(self.repository.copy().write_tree()?).clone())
    }

    /// A commit holds no empty folder, so the check must not see one.
    fn remove_empty_folders(&self, folders: &[PathBuf]) {
        for folder in folders {
            let is_entered = |entry: &walkdir::DirEntry| {
                let path = entry.path().strip_prefix(self.files()).unwrap_or(entry.path());
                entry.file_type().is_dir() && entry.file_name() != ".git" && !self.brought.covers(path)
            };
            let found: Vec<_> = walkdir::WalkDir::new(self.files().join(folder))
                .into_iter()
                .filter_entry(is_entered)
                .flatten()
                .collect();
            for inner in found.iter().rev() {
                // This fails for each folder that holds anything.
                let _ = fs::remove_dir(inner.path());
            }
        }
    }

    /// Takes out of `differing` what may not be captured.
    fn withhold(&self, differing: &mut Differing, base: &ObjectId) -> Result<Vec<Withheld>, WorkspaceError> {
        let submodules = self.read_file(Path::new(".gitmodules")).unwrap_or_default();
        let mut withheld = Vec::new();
        for (paths, are_new) in [(&mut differing.tracked, false), (&mut differing.untracked, true)] {
            for name in std::mem::take(paths) {
                let path: PathBuf = git::path_of(&name).components().collect();
                let is_submodule = || submodules.contains_str([b"path = ", git::bytes_of(&path).as_bytes()].concat());
                let reason = if are_new && self.brought.covers(&path) {
                    if self.original.also_brought.iter().any(|brought| path.starts_with(brought)) {
                        continue;
                    }
                    let outermost = path.ancestors().filter(|above| self.brought.covers(above)).last();
                    Some(Withheld::Unignored(outermost.unwrap_or(&path).to_owned()))
                } else if name.ends_with(b"/") && !is_submodule() {
                    Some(Withheld::Repository(path))
                } else {
                    self.secret_at(path, base)?
                };
                match reason {
                    Some(reason) if withheld.last() == Some(&reason) => {}
                    Some(reason) => withheld.push(reason),
                    None => paths.push(name),
                }
            }
        }
        Ok(withheld)
    }

    /// What the base has committed already, as `.env.example` may be, is no secret.
    fn secret_at(&self, path: PathBuf, base: &ObjectId) -> Result<Option<Withheld>, WorkspaceError> {
        let Some(twin) = self.brought.private_twin_of(&self.files().join(&path)) else { return Ok(None) };
        let git = self.repository.copy();
        let id = git.id_as_file(&fs::read(twin)?, git::bytes_of(&path))?;
        if git.entries_where(base, |_, _| true)?.values().any(|entry| entry.id == id) {
            return Ok(None);
        }
        let of = self.original.checkouts.iter().find_map(|checkout| twin.strip_prefix(checkout).ok()).unwrap_or(twin);
        Ok(Some(Withheld::Secret { path, of: of.to_owned() }))
    }
}

/// Gives the user's submodule the commit that its copy is on. Returns whether the files are those of that commit.
fn capture_submodule(submodule: &mut CopiedSubmodule) -> Result<bool, WorkspaceError> {
    let repository = &mut submodule.repository;
    if !repository.files().is_dir() {
        return Ok(true);
    }
    let Ok(Some(head)) = repository.own_git().head() else { return Ok(false) };
    if head != submodule.commit && repository.users.tree_of(&head).is_err() {
        repository.users.fetch_head_of(repository.files(), &head)?;
    }
    let mut is_committed = true;
    for inner in &mut repository.submodules {
        is_committed &= capture_submodule(inner)?;
    }
    Differing::find(repository.copy(), |_| false)?.stage(repository.copy())?;
    is_committed &= repository.copy().write_tree()? == repository.users.tree_of(&head)?;
    submodule.commit = head;
    Ok(is_committed)
}

/// Takes back whatever has changed in a submodule since it was captured.
fn clean_submodules(repository: &CopiedRepository) -> Result<(), WorkspaceError> {
    for CopiedSubmodule { repository, commit } in
        repository.submodules.iter().filter(|it| it.repository.files().is_dir())
    {
        let differing = Differing::find(repository.copy(), |_| false)?;
        for path in &differing.untracked {
            folder::remove(&repository.files().join(git::path_of(path)))?;
        }
        if !differing.tracked.is_empty() {
            repository.copy().check_out(commit)?;
        }
        clean_submodules(repository)?;
    }
    Ok(())
}
