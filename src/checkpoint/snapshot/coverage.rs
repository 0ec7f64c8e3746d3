//! Which part of a work tree its checkpoints cover.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Folders;

/// This ends a loop of symbolic links.
const MOST_LINKS: usize = 8;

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
        let home = resolve(&folders.home, MOST_LINKS);
        let covered = if home.starts_with(top) && working_folder.starts_with(top) { working_folder } else { top };
        let relative = |path: &Path| Some(path.strip_prefix(top).ok()?.as_os_str().as_bytes().to_vec());

        let stores = folders.data.join(super::STORES);
        let ours = [folders.data.as_path(), &stores, repository];
        let mut left_out = Vec::new();
        for path in folders.left_out.iter().map(PathBuf::as_path).chain(ours) {
            let path = resolve(&working_folder.join(path), MOST_LINKS);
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

    /// Whether everything below `folder` is covered, which spares asking about each name in it.
    pub fn covers_all_in(&self, folder: &[u8]) -> bool {
        self.covers(folder) && !self.left_out.iter().any(|left_out| is_within(left_out, folder))
    }
}

/// Whether `path` is `folder` or lies below it.
pub fn is_within(path: &[u8], folder: &[u8]) -> bool {
    folder.is_empty() || path.strip_prefix(folder).is_some_and(|rest| matches!(rest.first(), None | Some(b'/')))
}

/// Follows the links in as much of the path as exists.
fn resolve(path: &Path, links_left: usize) -> PathBuf {
    if let Ok(real) = fs::canonicalize(path) {
        return real;
    }
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => match fs::read_link(path) {
            Ok(target) if links_left > 0 => resolve(&parent.join(target), links_left - 1),
            _ => resolve(parent, links_left).join(name),
        },
        _ => path.to_owned(),
    }
}
