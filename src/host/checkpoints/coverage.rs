//! Which part of a work tree its checkpoints cover.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Folders;

/// All paths are relative to the top of the work tree.
pub struct Coverage {
    /// The covered folder. It is the whole work tree, unless that holds the user's home folder.
    folder: Vec<u8>,
    /// In the home folder itself, untracked files are the user's whole life, keys included.
    pub tracked_only: bool,
    left_out: Vec<Vec<u8>>,
}

impl Coverage {
    /// `top` and `working_folder` have no links in them.
    pub fn new(top: &Path, working_folder: &Path, repository: &Path, folders: &Folders) -> Self {
        let home = resolve(&folders.home);
        let covered = if home.starts_with(top) && working_folder.starts_with(top) { working_folder } else { top };
        let relative = |path: &Path| Some(path.strip_prefix(top).ok()?.as_os_str().as_bytes().to_vec());

        let stores = folders.data.join(super::STORES);
        let ours = [folders.data.as_path(), &stores, repository];
        let mut left_out = Vec::new();
        for path in folders.left_out.iter().map(PathBuf::as_path).chain(ours) {
            let path = resolve(&working_folder.join(path));
            if !covered.starts_with(&path) {
                left_out.extend(relative(&path));
            }
        }
        Self { folder: relative(covered).unwrap_or_default(), tracked_only: home.starts_with(covered), left_out }
    }

    pub fn covers(&self, path: &[u8]) -> bool {
        is_within(path, &self.folder) && !self.left_out.iter().any(|left_out| is_within(path, left_out))
    }

    /// The folders that lead down to the covered one are listed too, with nothing else in them.
    pub fn lists(&self, path: &[u8]) -> bool {
        self.covers(path) || is_within(&self.folder, path)
    }
}

/// Whether `path` is `folder` or lies below it.
pub fn is_within(path: &[u8], folder: &[u8]) -> bool {
    folder.is_empty() || path.strip_prefix(folder).is_some_and(|rest| matches!(rest.first(), None | Some(b'/')))
}

/// Follows the links in as much of the path as exists.
fn resolve(path: &Path) -> PathBuf {
    if let Ok(real) = fs::canonicalize(path) {
        return real;
    }
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.to_owned(),
    }
}
