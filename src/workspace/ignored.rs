//! Gives a workspace the user's ignored files and folders, such as `.env` and `node_modules`.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::{WorkspaceError, python, retarget};
use crate::git::{self, Git};

/// An ignored folder of the user's, which the workspace has so far only as an empty folder.
pub(super) struct IgnoredFolder {
    pub users: PathBuf,
    /// Its path from the top of the project.
    pub path: PathBuf,
}

/// Copies the ignored files that lie outside ignored folders, and returns those folders.
pub(super) fn bring_files(
    git: &Git,
    checkouts: &[PathBuf],
    files: &Path,
) -> Result<Vec<IgnoredFolder>, WorkspaceError> {
    let mut folders = Vec::new();
    let mut brought = BTreeSet::new();
    for checkout in checkouts {
        let mut due: BTreeSet<PathBuf> =
            git.at(checkout).all_ignored()?.iter().map(|path| git::path_of(path).components().collect()).collect();
        while let Some(path) = due.pop_first() {
            let (users, copy) = (checkout.join(&path), files.join(&path));
            // Python would take a stale compiled file for the source that it was made from.
            let is_unwanted = path.ends_with("__pycache__") || files.starts_with(&users);
            if is_unwanted || path.ancestors().any(|above| brought.contains(above)) || !has_room(files, &path) {
                continue;
            }
            let Ok(found) = users.symlink_metadata() else { continue };
            if found.is_dir() && copy.is_dir() {
                // The commit has files in this folder, so only the rest of it comes from the user.
                due.extend(fs::read_dir(&users)?.flatten().map(|entry| path.join(entry.file_name())));
            } else if copy.symlink_metadata().is_err() {
                fs::create_dir_all(copy.with_file_name(""))?;
                if found.is_dir() {
                    fs::create_dir(&copy)?;
                    folders.push(IgnoredFolder { users, path: path.clone() });
                } else {
                    copy_entry(&users, &found, &copy, checkouts, files)?;
                }
                brought.insert(path);
            }
        }
    }
    Ok(folders)
}

/// Whether nothing but plain folders stands on the way to `path`, and `path` itself is no link.
fn has_room(files: &Path, path: &Path) -> bool {
    let is_in_the_way = |above: &Path| files.join(above).symlink_metadata().is_ok_and(|found| !found.is_dir());
    !path.ancestors().any(is_in_the_way)
}

/// Copies the folders where they cannot be mounted. A file system that can clone files stores no second copy.
pub(super) fn copy_folders(folders: &[IgnoredFolder], checkouts: &[PathBuf], files: &Path) -> io::Result<()> {
    let mut due: Vec<_> = folders.iter().map(|folder| (folder.users.clone(), files.join(&folder.path))).collect();
    while let Some((users, copy)) = due.pop() {
        fs::create_dir_all(&copy)?;
        for entry in fs::read_dir(users).into_iter().flatten().flatten() {
            let Ok(found) = entry.metadata() else { continue };
            let target = copy.join(entry.file_name());
            if found.is_dir() {
                due.push((entry.path(), target));
            } else {
                copy_entry(&entry.path(), &found, &target, checkouts, files)?;
            }
        }
    }
    for folder in folders {
        python::retarget_environment(&files.join(&folder.path), checkouts, files)?;
    }
    Ok(())
}

/// A file that has just vanished is passed over, and so is one that the user cannot read either.
fn copy_entry(users: &Path, found: &Metadata, copy: &Path, checkouts: &[PathBuf], files: &Path) -> io::Result<()> {
    let copy_it = || {
        if found.is_symlink() {
            // No write through a link may reach the user's checkout.
            let target = fs::read_link(users)?;
            symlink(git::path_of(retarget(git::bytes_of(&target), checkouts, files)), copy)?;
        } else if found.is_file() {
            fs::copy(users, copy)?;
            // Build tools go by this time.
            File::open(copy)?.set_modified(found.modified()?)?;
        }
        io::Result::Ok(())
    };
    match copy_it() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => Ok(()),
        copied => copied,
    }
}
