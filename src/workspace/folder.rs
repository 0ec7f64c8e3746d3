//! The folder that holds one workspace. It is locked while it is in use, so that one which a kill has left is known.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::config::paths::Paths;
use crate::os::folders::{self, make_private};
use crate::os::lock::FileLock;

const PARENT: &str = "workspaces";

/// Dropping this removes the folder.
pub(super) struct WorkspaceFolder {
    path: PathBuf,
    _lock: FileLock,
}

impl WorkspaceFolder {
    /// The folder gets a random name if none is given, or if that one is taken.
    pub fn create(paths: &Paths, name: Option<&str>) -> io::Result<Self> {
        make_private(&paths.data.join(PARENT))?;
        let parent = paths.data.join(PARENT).canonicalize()?;
        // A folder that is not locked yet must not be taken for an abandoned one.
        let _parent_lock = FileLock::on(File::open(&parent)?)?;
        let path = match name.map(|name| parent.join(name)) {
            Some(named) if fs::create_dir(&named).is_ok() => named,
            _ => tempfile::Builder::new().prefix("").tempdir_in(parent)?.keep(),
        };
        Ok(Self { _lock: FileLock::on(File::open(&path)?)?, path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn agents_git(&self) -> PathBuf {
        self.path.join("agents-git")
    }

    /// Makes the links to the checkouts and the empty folder for the copy, and returns that folder.
    pub fn lay_out(&self, checkouts: &[PathBuf]) -> io::Result<PathBuf> {
        let mut files = self.path.join("root");
        files.extend(checkouts[0].iter().skip(1));
        fs::create_dir_all(&files)?;
        symlink(&files, self.path.join("files"))?;
        fs::create_dir(self.path.join("outside"))?;
        for (number, checkout) in checkouts.iter().enumerate() {
            symlink(checkout, self.link_to_checkout(number))?;
        }
        Ok(files)
    }

    /// A path that leads to this file of the user's, also where the copy is mounted over their checkout.
    pub fn way_to(&self, checkouts: &[PathBuf], path: &Path) -> io::Result<PathBuf> {
        let path = path.canonicalize()?;
        for (number, checkout) in checkouts.iter().enumerate() {
            if let Ok(below) = path.strip_prefix(checkout) {
                return Ok(self.link_to_checkout(number).join(below));
            }
        }
        Ok(path)
    }

    fn link_to_checkout(&self, number: usize) -> PathBuf {
        self.path.join("outside").join(number.to_string())
    }
}

impl Drop for WorkspaceFolder {
    fn drop(&mut self) {
        // What cannot be removed now is tried again at the next start.
        let _ = folders::remove_all(&self.path);
    }
}

/// Removes whatever stands at a path, if anything does.
pub(super) fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => folders::remove_all(path),
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

pub(super) fn remove_abandoned(paths: &Paths) -> io::Result<()> {
    let parent = paths.data.join(PARENT);
    let mut abandoned = Vec::new();
    {
        let _parent_lock = FileLock::on(File::open(&parent)?)?;
        for entry in fs::read_dir(&parent)? {
            let path = entry?.path();
            if let Ok(Some(lock)) = File::open(&path).and_then(|folder| FileLock::try_on(&folder)) {
                abandoned.push(WorkspaceFolder { path, _lock: lock });
            }
        }
    }
    drop(abandoned);
    Ok(())
}
