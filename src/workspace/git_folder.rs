//! Fills a workspace with a commit's files, and gives it a git folder of its own.
//!
//! The user's repository writes the files, so their filters, line endings and sparse checkout apply. The new git folder
//! borrows that repository's objects and reads its settings. It shares no ref, index, stash or hook with it.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::WorkspaceError;
use crate::git::{self, FileMode, Git, ObjectId, Reference, RepositoryLayout};

pub(super) struct CopiedRepository<'a> {
    /// git at the top of the user's work tree, or of one of its submodules.
    pub users: Git,
    pub files: PathBuf,
    /// This folder has a link to each of `checkouts`, under its number.
    pub links: &'a Path,
    pub checkouts: &'a [PathBuf],
}

impl CopiedRepository<'_> {
    /// `index` is where the index that matches the new files is left.
    pub fn fill(&self, commit: &ObjectId, index: &Path) -> Result<(), WorkspaceError> {
        fs::create_dir_all(&self.files)?;
        let layout = self.users.layout()?;
        self.users.at_other(&self.files, &layout.git_folder).with_scratch_index(index).check_out(commit)?;
        self.write_git_folder(&layout, commit, index)?;
        if self.files.join(".gitmodules").exists() {
            self.fill_submodules(commit, index)?;
        }
        Ok(())
    }

    /// A submodule that the user has not checked out stays empty, as it is for them.
    fn fill_submodules(&self, commit: &ObjectId, index: &Path) -> Result<(), WorkspaceError> {
        for (path, entry) in self.users.entries_where(commit, |_, mode| mode == FileMode::SUBMODULE)? {
            let files = self.files.join(git::path_of(&path));
            let mut places =
                self.checkouts.iter().filter_map(|checkout| Some(checkout.join(files.strip_prefix(self.top()).ok()?)));
            let users = places.find_map(|top| {
                let git = self.users.at_other(&top, &top.join(".git"));
                git.tree_of(&entry.id).is_ok().then_some(git)
            });
            if let Some(users) = users.filter(|_| files.is_dir()) {
                Self { users, files, ..*self }.fill(&entry.id, &index.with_extension("submodule"))?;
            }
        }
        Ok(())
    }

    fn top(&self) -> PathBuf {
        self.links.with_file_name("files")
    }

    fn write_git_folder(
        &self,
        users: &RepositoryLayout,
        commit: &ObjectId,
        index: &Path,
    ) -> Result<(), WorkspaceError> {
        let folder = self.files.join(".git");
        for below in ["objects/info", "refs/heads", "info"] {
            fs::create_dir_all(folder.join(below))?;
        }
        let objects = self.reachable(&users.objects)?;
        fs::write(folder.join("objects/info/alternates"), [git::bytes_of(&objects).as_bytes(), b"\n"].concat())?;
        fs::write(folder.join("config"), self.config(users, commit)?)?;

        let mut packed = Vec::new();
        for Reference { name, id } in self.users.references(&["refs/heads", "refs/tags", "refs/remotes"])? {
            packed.extend([id.as_str().as_bytes(), b" ", &name, b"\n"].concat());
        }
        fs::write(folder.join("packed-refs"), packed)?;
        match self.users.branch()? {
            Some(branch) => {
                let reference = folder.join("refs/heads").join(&branch);
                fs::create_dir_all(reference.with_file_name(""))?;
                fs::write(reference, format!("{commit}\n"))?;
                fs::write(folder.join("HEAD"), format!("ref: refs/heads/{branch}\n"))?;
            }
            None => fs::write(folder.join("HEAD"), format!("{commit}\n"))?,
        }

        git::copy_index(index, &folder.join("index"))?;
        for name in ["shallow", "info/exclude", "info/attributes"] {
            copy_if_present(&users.common_folder.join(name), &folder.join(name))?;
        }
        Ok(copy_if_present(&users.git_folder.join("info/sparse-checkout"), &folder.join("info/sparse-checkout"))?)
    }

    /// git takes a repository's format and the place of its work tree only from this file itself, and not from one that
    /// it includes.
    fn config(&self, users: &RepositoryLayout, commit: &ObjectId) -> io::Result<Vec<u8>> {
        let mut config = b"[include]\n".to_vec();
        for file in [users.common_folder.join("config"), users.git_folder.join("config.worktree")] {
            if file.exists() {
                let path = self.reachable(&file)?;
                let quoted = git::bytes_of(&path).replace("\\", "\\\\").replace("\"", "\\\"").replace("\n", "\\n");
                config.extend([b"path = \"", &quoted[..], b"\"\n"].concat());
            }
        }
        let format = if commit.is_sha1() { "sha1" } else { "sha256" };
        config.extend(
            format!("[core]\nrepositoryFormatVersion = 1\nbare = false\n[extensions]\nobjectFormat = {format}\n")
                .bytes(),
        );
        config.extend(b"[gc]\nauto = 0\n[maintenance]\nauto = false\n");
        Ok(config)
    }

    /// A path that leads to this file of the user's, also where the copy is mounted over their checkout.
    fn reachable(&self, path: &Path) -> io::Result<PathBuf> {
        let path = path.canonicalize()?;
        for (number, checkout) in self.checkouts.iter().enumerate() {
            if let Ok(below) = path.strip_prefix(checkout) {
                return Ok(self.links.join(number.to_string()).join(below));
            }
        }
        Ok(path)
    }
}

fn copy_if_present(from: &Path, to: &Path) -> io::Result<()> {
    match fs::copy(from, to) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}
