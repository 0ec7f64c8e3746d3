//! One work tree's private repository, and the lock on it.
//!
//! Objects arrive by rename. A checkpoint exists once an empty file in `taken/` names it, which is made after its
//! objects and removed before them. So work that stops at any point leaves at worst unused objects.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use git2::{ObjectType, Oid, Repository, RepositoryInitOptions};

use super::listing::{self, Listing};
use super::record::Checkpoint;
use crate::timeline::{CheckpointError, CheckpointId};

pub const REPOSITORY: &str = "repository";
pub const TAKEN: &str = "taken";

pub struct Store {
    folder: PathBuf,
    repository: Repository,
    _lock: File,
}

pub fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    fs::set_permissions(folder, Permissions::from_mode(0o700))
}

/// Whether the store in `folder` has the checkpoint. This neither locks nor creates the store.
pub(super) fn holds(folder: &Path, checkpoint: &CheckpointId) -> bool {
    checkpoint.0.parse::<Oid>().is_ok_and(|id| folder.join(TAKEN).join(id.to_string()).exists())
}

/// Locks the folder itself, which another process may drop while this one waits.
fn lock(folder: &Path, how: fn(&File) -> io::Result<()>) -> io::Result<File> {
    loop {
        let attempt = make_private(folder).and_then(|()| {
            let lock = File::open(folder)?;
            how(&lock)?;
            Ok((lock.metadata()?.ino() == fs::metadata(folder)?.ino()).then_some(lock))
        });
        match attempt {
            Ok(Some(lock)) => return Ok(lock),
            Ok(None) => {}
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::NotFound => make_private(folder)?,
            Err(error) => return Err(error),
        }
    }
}

impl Store {
    /// For all but removing.
    pub fn share(folder: &Path) -> Result<Self, CheckpointError> {
        Self::open(folder, File::lock_shared)
    }

    pub fn own(folder: &Path) -> Result<Self, CheckpointError> {
        Self::open(folder, File::lock)
    }

    fn open(folder: &Path, how: fn(&File) -> io::Result<()>) -> Result<Self, CheckpointError> {
        let lock = lock(folder, how).map_err(CheckpointError::io("lock", folder))?;
        let path = folder.join(REPOSITORY);
        if !path.exists() {
            let draft = tempfile::tempdir_in(folder).map_err(CheckpointError::io("write in", folder))?;
            Repository::init_opts(draft.path(), RepositoryInitOptions::new().bare(true).external_template(false))?;
            // Another process may have been faster.
            make_private(draft.path())
                .and_then(|()| fs::rename(draft.path(), &path))
                .or_else(|error| if path.exists() { Ok(()) } else { Err(error) })
                .map_err(CheckpointError::io("create", &path))?;
        }
        Ok(Self { repository: Repository::open_bare(path)?, folder: folder.to_owned(), _lock: lock })
    }

    pub fn write(&self, bytes: &[u8]) -> Result<Oid, CheckpointError> {
        self.repository.odb().and_then(|objects| objects.write(ObjectType::Blob, bytes)).map_err(CheckpointError::Store)
    }

    pub fn read(&self, id: Oid) -> Result<Vec<u8>, CheckpointError> {
        self.repository.odb().and_then(|objects| Ok(objects.read(id)?.data().to_vec())).map_err(CheckpointError::Store)
    }

    pub fn has(&self, id: Oid) -> bool {
        self.repository.odb().is_ok_and(|objects| objects.exists(id))
    }

    pub fn listing(&self, id: Oid) -> Result<Listing, CheckpointError> {
        listing::decode(&self.read(id)?).ok_or_else(|| CheckpointError::damaged(id))
    }

    pub fn mark(&self, id: Oid) -> PathBuf {
        self.folder.join(TAKEN).join(id.to_string())
    }

    /// Taking the same checkpoint again makes it the newest.
    pub fn record(&self, checkpoint: &Checkpoint) -> Result<CheckpointId, CheckpointError> {
        let id = self.write(&checkpoint.encode())?;
        let mark = self.mark(id);
        make_private(&self.folder.join(TAKEN))
            .and_then(|()| File::create(&mark)?.set_modified(SystemTime::now()))
            .map_err(CheckpointError::io("write", &mark))?;
        Ok(CheckpointId(id.to_string()))
    }

    pub fn checkpoint(&self, id: Oid) -> Result<Checkpoint, CheckpointError> {
        Checkpoint::decode(&self.read(id)?).ok_or_else(|| CheckpointError::damaged(id))
    }

    pub fn find(&self, id: &CheckpointId) -> Result<Checkpoint, CheckpointError> {
        let id = id.0.parse().ok().filter(|&id| self.mark(id).exists());
        self.checkpoint(id.ok_or(CheckpointError::Pruned)?)
    }

    /// Reads `objects` back and verifies them, and flushes them and the checkpoint to the disk.
    pub fn secure(&self, checkpoint: &CheckpointId, objects: &[Oid]) -> Result<(), CheckpointError> {
        self.find(checkpoint)?;
        for &id in objects {
            self.read(id)?;
        }
        nix::unistd::sync();
        Ok(())
    }
}
