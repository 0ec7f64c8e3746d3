//! The copy of one repository in a workspace: the project's own, or that of a submodule.
//!
//! The user's repository writes and reads the files, so their filters, line endings and sparse checkout apply. The
//! copy's own git folder is only for what runs in the workspace. It borrows that repository's objects and reads its
//! settings, and shares no ref, index, stash or hook with it.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::folder::{self, WorkspaceFolder};
use super::{Original, WorkspaceError};
use crate::git::{self, FileMode, Git, ObjectId, Reference, RepositoryLayout};
use crate::sandbox::NO_PUSH;
use crate::text::Digest;

pub(super) struct CopiedRepository {
    /// git at the top of the user's work tree, or of one of its submodules.
    pub users: Git,
    /// The same repository, with the copy as its work tree and with an index of ours.
    copy: Git,
    index: PathBuf,
    branch: Option<String>,
    /// The files of a new git folder that do not depend on its commit.
    template: Vec<(&'static str, Vec<u8>)>,
    pub submodules: Vec<CopiedSubmodule>,
}

pub(super) struct CopiedSubmodule {
    pub repository: CopiedRepository,
    pub commit: ObjectId,
}

impl CopiedRepository {
    pub fn fill(
        original: &Original,
        workspace: &WorkspaceFolder,
        users: Git,
        files: &Path,
        commit: &ObjectId,
    ) -> Result<Self, WorkspaceError> {
        fs::create_dir_all(files)?;
        let layout = users.layout()?;
        let is_project = users.folder() == original.checkouts[0];
        let mut index = workspace.path().join("index");
        if !is_project {
            index.set_extension(&Digest::of(git::bytes_of(files)).as_str()[..16]);
        }
        let mut repository = Self {
            copy: users.at_other(files, &layout.git_folder).with_scratch_index(&index),
            template: template(&users, &layout, commit, |path| workspace.way_to(&original.checkouts, path))?,
            branch: original.branch.clone().filter(|_| is_project),
            submodules: Vec::new(),
            users,
            index,
        };
        for (_, config) in
            repository.template.iter_mut().filter(|(name, _)| *name == "config" && original.refuses_pushes)
        {
            config.extend(format!("[url \"{NO_PUSH}://\"]\npushInsteadOf =\n").bytes());
        }
        repository.check_out(original, workspace, commit)?;
        repository.write_git_folder(commit)?;
        Ok(repository)
    }

    pub fn files(&self) -> &Path {
        self.copy.folder()
    }

    pub fn copy(&self) -> &Git {
        &self.copy
    }

    /// git with the copy's own git folder, in which anything may have been written. It must be asked only to read.
    pub fn own_git(&self) -> Git {
        self.users.at_other(self.files(), &self.files().join(".git"))
    }

    /// A submodule that the user has not checked out stays empty, as it is for them.
    pub fn check_out(
        &mut self,
        original: &Original,
        workspace: &WorkspaceFolder,
        tree: &ObjectId,
    ) -> Result<(), WorkspaceError> {
        self.copy.check_out(tree)?;
        if self.submodules.is_empty() && !self.files().join(".gitmodules").exists() {
            return Ok(());
        }
        let mut earlier = std::mem::take(&mut self.submodules);
        for (path, entry) in self.users.entries_where(tree, |_, mode| mode == FileMode::SUBMODULE)? {
            let path = git::path_of(&path);
            let files = self.files().join(&path);
            let is_current =
                |found: &mut CopiedSubmodule| found.repository.files() == files && found.commit == entry.id;
            if let Some(current) = earlier.extract_if(.., is_current).next() {
                self.submodules.push(current);
            } else if let Some(users) = self.users_submodule(original, &path, &entry.id).filter(|_| files.is_dir()) {
                folder::remove(&files)?;
                let repository = Self::fill(original, workspace, users, &files, &entry.id)?;
                self.submodules.push(CopiedSubmodule { repository, commit: entry.id });
            }
        }
        earlier.retain(|gone| self.submodules.iter().all(|kept| kept.repository.files() != gone.repository.files()));
        for gone in earlier {
            folder::remove(gone.repository.files())?;
        }
        Ok(())
    }

    /// Finds the submodule in the first of the user's checkouts where it has this commit.
    fn users_submodule(&self, original: &Original, path: &Path, commit: &ObjectId) -> Option<Git> {
        let own_top = original.checkouts.iter().find_map(|top| self.users.folder().strip_prefix(top).ok())?;
        original.checkouts.iter().find_map(|checkout| {
            let top = checkout.join(own_top).join(path);
            let git = self.users.at_other(&top, &top.join(".git"));
            git.tree_of(commit).is_ok().then_some(git)
        })
    }

    pub fn write_git_folder(&self, commit: &ObjectId) -> Result<(), WorkspaceError> {
        let folder = self.files().join(".git");
        folder::remove(&folder)?;
        for below in ["objects/info", "refs/heads", "info"] {
            fs::create_dir_all(folder.join(below))?;
        }
        for (name, bytes) in &self.template {
            fs::write(folder.join(name), bytes)?;
        }
        match &self.branch {
            Some(branch) => {
                let reference = folder.join("refs/heads").join(branch);
                fs::create_dir_all(reference.with_file_name(""))?;
                fs::write(reference, format!("{commit}\n"))?;
                fs::write(folder.join("HEAD"), format!("ref: refs/heads/{branch}\n"))?;
            }
            None => fs::write(folder.join("HEAD"), format!("{commit}\n"))?,
        }
        Ok(git::copy_index(&self.index, &folder.join("index"))?)
    }
}

/// `way_to` gives the path by which a file of the user's is reached from inside the workspace.
fn template(
    users: &Git,
    layout: &RepositoryLayout,
    commit: &ObjectId,
    way_to: impl Fn(&Path) -> io::Result<PathBuf>,
) -> Result<Vec<(&'static str, Vec<u8>)>, WorkspaceError> {
    let alternates = [git::bytes_of(&way_to(&layout.objects)?).as_bytes(), b"\n"].concat();
    let mut packed = Vec::new();
    for Reference { name, id } in users.references(&["refs/heads", "refs/tags", "refs/remotes"])? {
        packed.extend([id.as_str().as_bytes(), b" ", &name, b"\n"].concat());
    }
    let mut files = vec![
        ("objects/info/alternates", alternates),
        ("packed-refs", packed),
        ("config", config(layout, commit, way_to)?),
    ];
    let shared = ["shallow", "info/exclude", "info/attributes"].map(|name| (name, &layout.common_folder));
    for (name, git_folder) in shared.into_iter().chain([("info/sparse-checkout", &layout.git_folder)]) {
        match fs::read(git_folder.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            read => files.push((name, read?)),
        }
    }
    Ok(files)
}

/// git takes a repository's format and the place of its work tree only from this file itself, and not from one that it
/// includes.
fn config(
    users: &RepositoryLayout,
    commit: &ObjectId,
    way_to: impl Fn(&Path) -> io::Result<PathBuf>,
) -> io::Result<Vec<u8>> {
    let mut config = b"[include]\n".to_vec();
    for file in [users.common_folder.join("config"), users.git_folder.join("config.worktree")] {
        if file.exists() {
            let path = way_to(&file)?;
            let quoted = git::bytes_of(&path).replace("\\", "\\\\").replace("\"", "\\\"").replace("\n", "\\n");
            config.extend([b"path = \"", &quoted[..], b"\"\n"].concat());
        }
    }
    let format = if commit.is_sha1() { "sha1" } else { "sha256" };
    config.extend(
        format!("[core]\nrepositoryFormatVersion = 1\nbare = false\n[extensions]\nobjectFormat = {format}\n").bytes(),
    );
    config.extend(b"[gc]\nauto = 0\n[maintenance]\nauto = false\n");
    Ok(config)
}
