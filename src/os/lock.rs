//! Locks on files. The kernel releases one when its holder dies, so a lock that is held also shows that its holder lives.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;

/// Dropping this releases the lock.
pub struct FileLock(File);

impl FileLock {
    /// Waits for the lock on the file at `path`, which is made if it is missing.
    pub fn at(path: &Path) -> io::Result<Self> {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        Self::on(File::options().read(true).write(true).create(true).truncate(false).open(path)?)
    }

    /// Waits for the lock on an open file or folder. Over NFS, a file must be open for writing.
    pub fn on(file: File) -> io::Result<Self> {
        file.lock()?;
        Ok(Self(file))
    }

    /// Returns `None` if another holds the lock.
    pub fn try_on(file: &File) -> io::Result<Option<Self>> {
        let file = file.try_clone()?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn file(&self) -> &File {
        &self.0
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough while a child process has a copy of the descriptor.
        let _ = self.0.unlock();
    }
}

/// Whether a live process holds the lock on this file.
pub fn is_held(file: &File) -> io::Result<bool> {
    match file.try_lock_shared() {
        Ok(()) => file.unlock().map(|()| false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Returns when the holder of the lock on this file has released it or died.
pub fn wait_for_release(file: &File) -> io::Result<()> {
    file.lock_shared()?;
    file.unlock()
}
