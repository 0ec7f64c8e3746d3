//! Gives a workspace the user's ignored files and folders, such as `.env` and `node_modules`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::plain::retarget;
use super::{Original, WorkspaceError, has_folders_above, python};
use crate::git::{self, Git};

/// A folder within both of these limits is copied even where it could be an overlay. Builds often remove their output,
/// as in `rm -r dist`, and an overlay can only be emptied.
const COPIED_ENTRIES: usize = 1000;
const COPIED_BYTES: u64 = 32 << 20;
/// A folder with more entries than this is taken for dependencies or a build's output, and not for the user's secrets.
const PRIVATE_FOLDER_ENTRIES: usize = 30;
const LARGEST_SECRET: u64 = 1 << 20;
/// Python would take a stale compiled file for the source that it was made from.
const UNWANTED: &str = python::COMPILED_FOLDER;

pub(super) struct IgnoredFolder {
    pub users: PathBuf,
    /// Its path from the top of the project.
    pub path: PathBuf,
}

/// What a workspace has got from the user's checkout, and not from a commit.
pub(super) struct Brought {
    /// The user's file for each ignored file that lies outside the ignored folders.
    files: BTreeMap<PathBuf, PathBuf>,
    copied_folders: Vec<IgnoredFolder>,
    /// The copy has only an empty folder for each of these.
    large_folders: Vec<IgnoredFolder>,
    /// The paths of all of those.
    paths: BTreeSet<PathBuf>,
    /// The user's ignored files that may hold keys, by their size.
    private_files: BTreeMap<u64, Vec<PathBuf>>,
    completed: SystemTime,
}

impl Brought {
    pub fn bring(git: &Git, original: &Original, files: &Path) -> Result<Self, WorkspaceError> {
        let mut brought = Self {
            files: BTreeMap::new(),
            copied_folders: Vec::new(),
            large_folders: Vec::new(),
            paths: BTreeSet::new(),
            private_files: BTreeMap::new(),
            completed: SystemTime::now(),
        };
        for checkout in &original.checkouts {
            let ignored = git.at(checkout).all_ignored()?;
            let mut due: BTreeSet<PathBuf> =
                ignored.iter().map(|path| git::path_of(path).components().collect()).collect();
            due.extend(original.also_brought.iter().cloned());
            while let Some(path) = due.pop_first() {
                let (users, copy) = (checkout.join(&path), files.join(&path));
                let is_unwanted =
                    path.ends_with(UNWANTED) || original.own_folders.iter().any(|own| own.starts_with(&users));
                if is_unwanted || brought.covers(&path) || !has_folders_above(files, &path) {
                    continue;
                }
                let Ok(found) = users.symlink_metadata() else { continue };
                match copy.symlink_metadata() {
                    // The commit has files in this folder, so only the rest of it comes from the user.
                    Ok(present) if present.is_dir() && found.is_dir() => {
                        due.extend(fs::read_dir(&users)?.flatten().map(|entry| path.join(entry.file_name())));
                    }
                    Ok(_) => {}
                    Err(_) => brought.add(users, &found, path, original, files)?,
                }
            }
        }
        brought.completed = SystemTime::now();
        Ok(brought)
    }

    fn add(
        &mut self,
        users: PathBuf,
        found: &Metadata,
        path: PathBuf,
        original: &Original,
        files: &Path,
    ) -> io::Result<()> {
        let copy = files.join(&path);
        fs::create_dir_all(copy.with_file_name(""))?;
        self.paths.insert(path.clone());
        if !found.is_dir() {
            copy_entry(&users, found, &copy, &original.checkouts, files)?;
            self.note_private(&users, found);
            self.files.insert(path, users);
            return Ok(());
        }
        let entries: Vec<_> = walk(&users).take(COPIED_ENTRIES + 1).collect();
        let bytes: u64 = entries.iter().map(|(_, found)| found.len()).sum();
        let folder = IgnoredFolder { users, path };
        if entries.len() > COPIED_ENTRIES || bytes > COPIED_BYTES {
            self.large_folders.push(folder);
            return fs::create_dir(copy);
        }
        if entries.len() <= PRIVATE_FOLDER_ENTRIES {
            for (file, found) in &entries {
                self.note_private(file, found);
            }
        }
        copy_folder(&folder.users, &copy, &original.checkouts, files)?;
        self.copied_folders.push(folder);
        Ok(())
    }

    fn note_private(&mut self, users: &Path, found: &Metadata) {
        // An ignored link often leads to a file of keys that several projects share.
        let followed = if found.is_symlink() { fs::metadata(users).ok() } else { Some(found.clone()) };
        if let Some(file) = followed.filter(|file| file.is_file() && file.len() <= LARGEST_SECRET) {
            self.private_files.entry(file.len()).or_default().push(users.to_owned());
        }
    }

    /// Copies the folders that could not be mounted. A file system that can clone files stores no second copy.
    pub fn finish_plain_copy(&mut self, original: &Original, files: &Path) -> io::Result<()> {
        for folder in std::mem::take(&mut self.large_folders) {
            copy_folder(&folder.users, &files.join(&folder.path), &original.checkouts, files)?;
            self.copied_folders.push(folder);
        }
        for folder in &self.copied_folders {
            python::retarget_environment(&files.join(&folder.path), &original.checkouts, files)?;
        }
        self.completed = SystemTime::now();
        Ok(())
    }

    pub fn large_folders(&self) -> &[IgnoredFolder] {
        &self.large_folders
    }

    pub fn folders(&self) -> impl Iterator<Item = &IgnoredFolder> {
        self.copied_folders.iter().chain(&self.large_folders)
    }

    /// Whether this path is one that was brought, or lies below one.
    pub fn covers(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.paths.contains(above))
    }

    /// Returns the user's ignored file that has the same bytes as this file, if one has. Blank files are no secret.
    pub fn private_twin_of(&self, file: &Path) -> Option<&Path> {
        let size = file.symlink_metadata().ok().filter(Metadata::is_file)?.len();
        let candidates = self.private_files.get(&size)?;
        let bytes = fs::read(file).ok().filter(|bytes| bytes.iter().any(u8::is_ascii_alphanumeric))?;
        candidates.iter().find(|users| fs::read(users).is_ok_and(|secret| secret == bytes)).map(PathBuf::as_path)
    }

    /// Copies each ignored file again that has been removed from the copy.
    pub fn restore_files(&self, original: &Original, files: &Path) -> io::Result<()> {
        for (path, users) in &self.files {
            let copy = files.join(path);
            if let (Err(_), Ok(found)) = (copy.symlink_metadata(), users.symlink_metadata())
                && copy.with_file_name("").is_dir()
                && has_folders_above(files, path)
            {
                copy_entry(users, &found, &copy, &original.checkouts, files)?;
            }
        }
        Ok(())
    }

    /// `copy` is the user's repository with the copy as its work tree.
    pub fn changed(&self, copy: &Git, workspace: &Path, files: &Path) -> Result<Vec<String>, WorkspaceError> {
        let is_new = |found: &Metadata| {
            let since_1970 = Duration::new(found.ctime().max(0) as u64, found.ctime_nsec() as u32);
            SystemTime::UNIX_EPOCH + since_1970 > self.completed
        };
        let has_changed = |path: &Path| files.join(path).symlink_metadata().ok().is_none_or(|found| is_new(&found));
        let mut changed = BTreeSet::new();
        for (path, users) in &self.files {
            if has_changed(path) && fs::read(files.join(path)).ok() != fs::read(users).ok() {
                changed.insert(path.display().to_string());
            }
        }
        for IgnoredFolder { path, .. } in &self.copied_folders {
            if has_changed(path) || walk(&files.join(path)).any(|(_, found)| is_new(&found)) {
                changed.insert(format!("{}/", path.display()));
            }
        }
        for (number, IgnoredFolder { path, .. }) in self.large_folders.iter().enumerate() {
            if walk(&workspace.join(format!("layers/{number}/upper"))).next().is_some() {
                changed.insert(format!("{}/", path.display()));
            }
        }
        for ignored in copy.all_ignored()? {
            let path = git::path_of(&ignored);
            let holds_brought = self.paths.iter().any(|brought| brought.starts_with(&path));
            if !self.covers(&path) && !holds_brought && !path.iter().any(|name| name == UNWANTED) {
                changed.insert(ignored.to_string());
            }
        }
        Ok(changed.into_iter().collect())
    }
}

/// Lists all that lies below a folder, each folder before what is in it. What cannot be read is left out.
fn walk(top: &Path) -> impl Iterator<Item = (PathBuf, Metadata)> + use<> {
    let entries = walkdir::WalkDir::new(top).min_depth(1).into_iter().flatten();
    entries.filter_map(|entry| Some((entry.path().to_owned(), entry.metadata().ok()?)))
}

pub(super) fn copy_folder(folder: &Path, top: &Path, checkouts: &[PathBuf], files: &Path) -> io::Result<()> {
    fs::create_dir_all(top)?;
    for (users, found) in walk(folder) {
        let Ok(below) = users.strip_prefix(folder) else { continue };
        if found.is_dir() {
            fs::create_dir(top.join(below))?;
        } else {
            copy_entry(&users, &found, &top.join(below), checkouts, files)?;
        }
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
