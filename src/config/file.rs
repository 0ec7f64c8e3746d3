//! Reading users' text files, and replacing them atomically under a lock.

use std::fmt::{self, Display};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use crate::os::atomic::{Durability, FileDraft};
use crate::os::lock::FileLock;

/// The largest file that is read whole.
pub const MAX_BYTES: u64 = 64 << 20;
const MAX_LINKS: usize = 40;

/// What is wrong with a file, and where.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct FileError {
    pub path: PathBuf,
    pub line: Option<usize>,
    pub cause: String,
}

impl FileError {
    pub fn new(path: &Path, cause: impl Display) -> Self {
        Self { path: path.to_owned(), line: None, cause: cause.to_string() }
    }
}

impl Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}, line {line}: {}", self.path.display(), self.cause),
            None => write!(f, "{}: {}", self.path.display(), self.cause),
        }
    }
}

/// The file's text, or `None` when there is no such file.
pub fn read(path: &Path) -> Result<Option<String>, FileError> {
    let failed = |error: io::Error| FileError::new(path, format_args!("cannot be read: {error}"));
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(failed(error)),
        Ok(meta) if !meta.is_file() => return Err(FileError::new(path, "is not a regular file")),
        Ok(meta) if meta.len() > MAX_BYTES => {
            return Err(FileError::new(path, format_args!("is larger than {} MB", MAX_BYTES >> 20)));
        }
        Ok(_) => {}
    }
    let mut text = String::new();
    File::open(path).and_then(|mut file| file.read_to_string(&mut text)).map_err(failed)?;
    Ok(Some(text))
}

/// Gives `change` the file's present text and writes what it returns, unless that is `None`.
///
/// Other pi-suites wait meanwhile, a symlink stays a symlink, and a failure leaves the old file whole.
/// `change` must not update another file: the lock is on the folder.
pub fn update(
    path: &Path,
    change: impl FnOnce(Option<String>) -> Result<Option<String>, FileError>,
) -> Result<(), FileError> {
    let failed = |error: io::Error| FileError::new(path, format_args!("cannot be written: {error}"));
    let target = link_target(path);
    let folder = target.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder).map_err(failed)?;
    // The file itself is replaced on each write, so a lock on it would not hold.
    let _lock = File::open(folder).and_then(FileLock::on).map_err(failed)?;
    match change(read(path)?)? {
        Some(text) => replace(&target, folder, &text).map_err(failed),
        None => Ok(()),
    }
}

/// Where `path` leads, also when nothing is there yet.
pub fn link_target(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(next) = fs::read_link(&path) else { break };
        path.pop();
        path.push(next);
    }
    path
}

fn replace(target: &Path, folder: &Path, text: &str) -> io::Result<()> {
    let mut draft = FileDraft::like(target, folder)?;
    draft.file().write_all(text.as_bytes())?;
    draft.put_at(target, Durability::Flushed)
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_symlink_and_its_targets_mode_survive() {
        let dir = tempfile::tempdir().unwrap();
        let (link, target) = (dir.path().join("link"), dir.path().join("dotfiles/real"));
        std::os::unix::fs::symlink("dotfiles/real", &link).unwrap();
        update(&link, |_| Ok(Some("one".into()))).unwrap();
        fs::set_permissions(&target, Permissions::from_mode(0o600)).unwrap();
        update(&link, |old| Ok(Some(old.unwrap() + " two"))).unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(&target).unwrap(), "one two");
        assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o600);
    }

    #[test]
    fn writers_at_the_same_time_lose_nothing() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("file");
        std::thread::scope(|scope| {
            for _ in 0..16 {
                scope.spawn(|| update(&path, |old| Ok(Some(old.unwrap_or_default() + "x"))).unwrap());
            }
        });
        assert_eq!(read(&path).unwrap().unwrap().len(), 16);
    }

    #[test]
    fn a_read_only_or_oversized_file_is_refused() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("file");
        fs::write(&path, "mine").unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o444)).unwrap();
        assert!(update(&path, |_| Ok(Some("ours".into()))).unwrap_err().cause.contains("read-only"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "mine");
        let big = dir.path().join("big");
        File::create(&big).unwrap().set_len(MAX_BYTES + 1).unwrap();
        assert_eq!(read(&big).unwrap_err().cause, "is larger than 64 MB");
    }
}
