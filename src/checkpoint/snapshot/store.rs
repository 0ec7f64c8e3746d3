//! One work tree's private repository, and the lock on it.
//!
//! Objects arrive by rename. A checkpoint exists once an empty file in `taken/` names it, which is made after its
//! objects and removed before them. So work that stops at any point leaves at worst unused objects.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::fs::{self, DirEntry, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use git2::{Oid, Repository, RepositoryInitOptions};

use super::listing::{self, Listing};
use super::loose;
use super::pack::Pack;
use super::record::Checkpoint;
use crate::checkpoint::CheckpointError;
use crate::diff::CheckpointId;
use crate::os::atomic;
use crate::os::folders::make_private;

pub const REPOSITORY: &str = "repository";
pub const TAKEN: &str = "taken";

pub struct Store {
    folder: PathBuf,
    /// The packs as they were when an object was last missed.
    packs: RefCell<Vec<Pack>>,
    _lock: File,
}

/// An object, and the files that it was read from.
struct Fetched {
    bytes: Vec<u8>,
    files: Vec<PathBuf>,
}

/// A folder that is missing has none.
pub(super) fn entries(folder: &Path) -> Result<Vec<DirEntry>, CheckpointError> {
    match fs::read_dir(folder).and_then(Iterator::collect) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        result => result.map_err(CheckpointError::io("read", folder)),
    }
}

/// The checkpoints of the store in `folder`, each with when it was last taken, the newest first.
pub(super) fn taken(folder: &Path) -> Result<Vec<(SystemTime, Oid)>, CheckpointError> {
    let read =
        |mark: &DirEntry| Some((mark.metadata().ok()?.modified().ok()?, mark.file_name().to_str()?.parse().ok()?));
    let mut taken: Vec<_> = entries(&folder.join(TAKEN))?.iter().filter_map(read).collect();
    taken.sort_unstable_by(|a, b| b.cmp(a));
    Ok(taken)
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
    /// A shared lock is enough for everything but removing.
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
        Ok(Self { folder: folder.to_owned(), packs: RefCell::default(), _lock: lock })
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Writing the bytes of a damaged object repairs it.
    pub fn write(&self, bytes: &[u8]) -> Result<Oid, CheckpointError> {
        let id = loose::id_of(bytes);
        loose::write(&self.folder, id, bytes)?;
        Ok(id)
    }

    /// What this returns has been checked against `id`.
    pub fn read(&self, id: Oid) -> Result<Vec<u8>, CheckpointError> {
        Ok(self.fetch(id)?.bytes)
    }

    fn fetch(&self, id: Oid) -> Result<Fetched, CheckpointError> {
        if let Some(fetched) = self.fetch_packed(id) {
            return Ok(fetched);
        }
        if let Some(bytes) = loose::read(&self.folder, id)? {
            return Ok(Fetched { bytes, files: vec![loose::path(&self.folder, id)] });
        }
        self.packs.replace(Pack::all(&self.folder)?);
        self.fetch_packed(id).ok_or_else(|| CheckpointError::damaged(id))
    }

    fn fetch_packed(&self, id: Oid) -> Option<Fetched> {
        self.packs.borrow().iter().find_map(|pack| Some(Fetched { bytes: pack.read(id)?, files: pack.files().into() }))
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
        self.checkpoint(self.marked(id)?)
    }

    fn marked(&self, id: &CheckpointId) -> Result<Oid, CheckpointError> {
        id.0.parse().ok().filter(|&id| self.mark(id).exists()).ok_or(CheckpointError::Pruned)
    }

    /// The paths of the files and links in the newest checkpoint, as far as it can be read.
    pub(super) fn newest_paths(&self) -> Result<Vec<Vec<u8>>, CheckpointError> {
        let newest = taken(&self.folder)?.into_iter().find_map(|(_, id)| self.checkpoint(id).ok());
        let mut due = Vec::from_iter(newest.map(|checkpoint| (Vec::new(), checkpoint.top)));
        let mut paths = Vec::new();
        while let Some((folder, id)) = due.pop() {
            for (name, node) in self.listing(id).unwrap_or_default() {
                let path = listing::join(&folder, &name);
                if let Some(below) = node.listing() {
                    due.push((path, below));
                } else if node.content().is_some() {
                    paths.push(path);
                }
            }
        }
        Ok(paths)
    }

    /// Reads `objects` and the checkpoint's record and listings back, verifies them, and flushes them to the disk.
    pub fn secure(&self, checkpoint: &CheckpointId, objects: &[Oid]) -> Result<(), CheckpointError> {
        let record = self.marked(checkpoint)?;
        let mut files = BTreeSet::from([self.mark(record)]);
        for &id in objects.iter().chain([&record]) {
            files.extend(self.fetch(id)?.files);
        }
        let mut due = vec![self.checkpoint(record)?.top];
        let mut walked = HashSet::new();
        while let Some(id) = due.pop() {
            if walked.insert(id) {
                let fetched = self.fetch(id)?;
                let listing = listing::decode(&fetched.bytes).ok_or_else(|| CheckpointError::damaged(id))?;
                due.extend(listing.iter().filter_map(|(_, node)| node.listing()));
                files.extend(fetched.files);
            }
        }
        self.flush(files)
    }

    /// Flushes files of the store, and the folders that lead to them from the data folder.
    pub(super) fn flush(&self, files: impl IntoIterator<Item = PathBuf>) -> Result<(), CheckpointError> {
        let data = self.folder.ancestors().nth(2).unwrap_or(&self.folder);
        let mut paths = BTreeSet::new();
        for file in files {
            paths.extend(file.ancestors().take_while(|path| path.starts_with(data)).map(Path::to_owned));
        }
        for path in paths.iter().rev() {
            File::open(path)
                .and_then(|opened| atomic::flush_to_drive(&opened))
                .map_err(CheckpointError::io("flush", path))?;
        }
        // On macOS only this call empties the drive's own cache, and it is too slow to make for each file.
        File::open(&self.folder)
            .and_then(|folder| atomic::flush(&folder))
            .map_err(CheckpointError::io("flush", &self.folder))
    }
}
