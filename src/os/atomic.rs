//! Replaces a file in one step, so that a reader sees all of the old bytes or all of the new, also after a kill.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use nix::libc::{EINVAL, ENOTSUP, ENOTTY, EOPNOTSUPP};
use tempfile::NamedTempFile;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// The write waits for the disk.
    Flushed,
    /// A power cut may lose the file. This suits one that can be made again, or that is soon written again.
    Cached,
}

/// Replaces one of pi-suite's own files. Only the user can read it, or enter a folder that is made for it.
pub fn replace(path: &Path, bytes: &[u8], durability: Durability) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut draft = FileDraft::private_in(folder)?;
    draft.file().write_all(bytes)?;
    draft.put_at(path, durability)
}

/// A file that is still being written under another name. Dropping this removes it.
pub struct FileDraft(NamedTempFile);

impl FileDraft {
    /// The draft's name begins with `.tmp`, and only the user can read it.
    pub fn private_in(folder: &Path) -> io::Result<Self> {
        NamedTempFile::new_in(folder).map(Self)
    }

    /// The draft has the mode of the file at `target`, or that of any new file. A read-only file is refused.
    pub fn like(target: &Path, folder: &Path) -> io::Result<Self> {
        let old = fs::metadata(target).ok().map(|meta| meta.permissions());
        if old.as_ref().is_some_and(Permissions::readonly) {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "the file is read-only"));
        }
        let mode = old.clone().unwrap_or_else(|| Permissions::from_mode(0o666));
        let draft = tempfile::Builder::new().prefix(".pi-suite-").permissions(mode).tempfile_in(folder)?;
        if let Some(old) = old {
            // The umask may have taken some of these permissions away when the draft was created.
            draft.as_file().set_permissions(old)?;
        }
        Ok(Self(draft))
    }

    pub fn file(&mut self) -> &mut File {
        self.0.as_file_mut()
    }

    pub fn put_at(self, path: &Path, durability: Durability) -> io::Result<()> {
        if durability == Durability::Flushed {
            flush(self.0.as_file())?;
        }
        self.0.persist(path)?;
        Ok(())
    }
}

/// Waits until the file is on the disk. On macOS, network and FUSE file systems refuse the call that does that, and some
/// file systems cannot flush a folder at all. They get as much as they can do.
pub fn flush(file: &File) -> io::Result<()> {
    match file.sync_all() {
        Err(error) if is_unsupported(&error) => flush_to_drive(file),
        result => result,
    }
}

/// Hands the file to the drive. On macOS it may then still be in the drive's own cache.
pub fn flush_to_drive(file: &File) -> io::Result<()> {
    match nix::unistd::fsync(file).map_err(io::Error::from) {
        Err(error) if is_unsupported(&error) => Ok(()),
        result => result,
    }
}

fn is_unsupported(error: &io::Error) -> bool {
    error.raw_os_error().is_some_and(|code| [EINVAL, ENOTSUP, EOPNOTSUPP, ENOTTY].contains(&code))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cannot_be_flushed_is_no_failure() {
        let device = File::open("/dev/null").unwrap();
        assert!(device.sync_all().is_err() && flush(&device).is_ok());
    }
}
