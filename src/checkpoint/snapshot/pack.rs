//! A file of many objects: one that we wrote, or a hard link to one in the user's repository.
//!
//! Each pack has a folder to itself in `packs/`, where libgit2 reads it as an object database of its own. So a pack
//! arrives by one rename, a damaged one hides no other, and libgit2 never writes near one, which would touch its mtime.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use git2::{Odb, OdbLookupFlags, Oid};
use sha1::{Digest, Sha1};
use tempfile::TempDir;

use super::stamp::{self, Stamp};
use super::store::entries;
use crate::checkpoint::CheckpointError;
use crate::os::folders::make_private;

pub const PACKS: &str = "packs";
pub const DATA: &str = "pack/objects.pack";
pub const INDEX: &str = "pack/objects.idx";
/// How an index of version 2 starts.
pub const INDEX_HEADER: &[u8; 8] = b"\xfftOc\0\0\0\x02";
pub const CHECKSUM_LENGTH: u64 = 20;
/// A symbolic link to the user's pack, which only a linked pack has.
const SOURCE: &str = "source";
/// This file appears once an object could not be read.
const DAMAGED: &str = "damaged";

pub struct Pack {
    pub name: String,
    pub folder: PathBuf,
    objects: OnceCell<Option<Odb<'static>>>,
}

/// libgit2 takes the folder of a pack only as UTF-8, so a store with any other path keeps its objects loose.
pub fn possible_in(store: &Path) -> bool {
    store.to_str().is_some()
}

/// Makes the folder in which a pack is put together.
pub fn draft(store: &Path) -> io::Result<TempDir> {
    make_private(&store.join(PACKS))?;
    let draft = tempfile::tempdir_in(store.join(PACKS))?;
    fs::create_dir(draft.path().join("pack"))?;
    Ok(draft)
}

impl Pack {
    pub fn at(folder: PathBuf) -> Self {
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self { name, folder, objects: OnceCell::new() }
    }

    pub fn all(store: &Path) -> Result<Vec<Self>, CheckpointError> {
        let mut packs: Vec<_> = entries(&store.join(PACKS))?.iter().map(|entry| Self::at(entry.path())).collect();
        // The name of a draft starts with a dot.
        packs.retain(|pack| !pack.name.starts_with('.'));
        Ok(packs)
    }

    fn objects(&self) -> Option<&Odb<'static>> {
        let open = || {
            let objects = Odb::new().ok()?;
            objects.add_disk_alternate(self.folder.to_str()?).ok()?;
            Some(objects)
        };
        self.objects.get_or_init(open).as_ref()
    }

    /// A pack that was cut short contains nothing.
    pub fn contains(&self, id: Oid) -> bool {
        self.objects().is_some_and(|objects| objects.exists_ext(id, OdbLookupFlags::NO_REFRESH))
    }

    /// Returns `None` if the object is missing or damaged.
    pub fn read(&self, id: Oid) -> Option<Vec<u8>> {
        let objects = self.objects().filter(|_| self.contains(id))?;
        let bytes = objects.read(id).ok().map(|object| object.data().to_vec());
        if bytes.is_none() {
            let _ = File::create(self.folder.join(DAMAGED));
        }
        bytes
    }

    pub fn files(&self) -> [PathBuf; 2] {
        [self.folder.join(DATA), self.folder.join(INDEX)]
    }

    pub fn is_linked(&self) -> bool {
        self.folder.join(SOURCE).is_symlink()
    }

    /// Whether the user's repository still has this very file, so that it costs us no room.
    pub fn is_shared(&self) -> bool {
        match (fs::metadata(self.folder.join(SOURCE)), fs::metadata(self.folder.join(DATA))) {
            (Ok(theirs), Ok(ours)) => theirs.dev() == ours.dev() && theirs.ino() == ours.ino(),
            _ => false,
        }
    }

    pub fn size(&self) -> u64 {
        self.files().iter().filter_map(|path| fs::metadata(path).ok()).map(|file| file.len()).sum()
    }

    /// Returns `None` if the pack is known to be damaged.
    pub fn stamp(&self) -> Option<Stamp> {
        if self.folder.join(DAMAGED).exists() {
            return None;
        }
        // git touches the mtime of its packs as it works.
        if self.is_linked() {
            return Some(self.size());
        }
        let [data, index] = self.files();
        Some(stamp::digest([stamp::of_stored(&data)?, stamp::of_stored(&index)?]))
    }

    /// Reads a pack of our own from end to end. A linked one may hold gigabytes of history, and git flushed it.
    pub fn is_sound(&self) -> bool {
        self.is_linked() || self.files().iter().all(|path| ends_with_its_checksum(path).unwrap_or(false))
    }

    /// Every object, with the room that it takes in the pack. A damaged index lists nothing.
    pub fn sizes(&self) -> Result<Vec<(Oid, u64)>, CheckpointError> {
        let [data, index] = self.files();
        let files = fs::metadata(data).and_then(|data| Ok((data.len(), fs::read(index)?)));
        let (length, index) = match files {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            result => result.map_err(CheckpointError::io("read", &self.folder))?,
        };
        let mut offsets = offsets(&index).unwrap_or_default();
        offsets.sort_unstable();
        let mut end = length.saturating_sub(CHECKSUM_LENGTH);
        let mut sizes = Vec::new();
        for (offset, id) in offsets.into_iter().rev() {
            sizes.push((id, end.saturating_sub(offset)));
            end = end.min(offset);
        }
        Ok(sizes)
    }
}

/// Where each object starts, from an index as gitformat-pack(5) describes it.
fn offsets(index: &[u8]) -> Option<Vec<(u64, Oid)>> {
    let mut rest = index.strip_prefix(INDEX_HEADER)?;
    let count = u32::from_be_bytes(*rest.split_off(..256 * 4)?.last_chunk()?) as usize;
    let (ids, _) = rest.split_off(..count * 20)?.as_chunks::<20>();
    let _checksums = rest.split_off(..count * 4)?;
    let (short_offsets, _) = rest.split_off(..count * 4)?.as_chunks::<4>();
    let (long_offsets, _) = rest.as_chunks::<8>();
    let mut offsets = Vec::new();
    for (id, short) in ids.iter().zip(short_offsets) {
        let short = u32::from_be_bytes(*short);
        let offset = match short.checked_sub(1 << 31) {
            Some(number) => u64::from_be_bytes(*long_offsets.get(number as usize)?),
            None => short.into(),
        };
        offsets.push((offset, Oid::from_bytes(id).ok()?));
    }
    Some(offsets)
}

/// The SHA-1 of all that `reader` has left.
pub fn checksum(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut reader = BufReader::with_capacity(1 << 16, reader);
    let mut hasher = Sha1::new();
    while !reader.fill_buf()?.is_empty() {
        hasher.update(reader.buffer());
        reader.consume(reader.buffer().len());
    }
    Ok(hasher.finalize().to_vec())
}

fn ends_with_its_checksum(path: &Path) -> io::Result<bool> {
    let mut file = File::open(path)?;
    let expected = checksum((&file).take(file.metadata()?.len().saturating_sub(CHECKSUM_LENGTH)))?;
    let mut found = Vec::new();
    file.read_to_end(&mut found)?;
    Ok(found == expected)
}

/// A pack of the user's that is linked, but is not part of the store until it is accepted.
pub struct Offer {
    pub pack: Pack,
    destination: PathBuf,
    _draft: TempDir,
}

impl Offer {
    /// Links the packs in the user's `objects` folders that the store lacks. One that cannot be linked is passed over,
    /// so that the files are copied, which costs less than copying their history.
    pub fn all(store: &Path, objects: &[PathBuf]) -> Vec<Self> {
        let mut offers = Vec::new();
        for folder in objects {
            for entry in entries(&folder.join("pack")).unwrap_or_default() {
                offers.extend(Self::link(store, &entry.path()));
            }
        }
        offers
    }

    fn link(store: &Path, source: &Path) -> Option<Self> {
        let (_, checksum) = source.file_name()?.to_str()?.strip_suffix(".pack")?.rsplit_once('-')?;
        let destination = store.join(PACKS).join(format!("linked-{checksum}"));
        // A repository that uses SHA-256 has longer names, and none of our ids.
        if checksum.len() != 40 || destination.exists() {
            return None;
        }
        // A hard link to a symbolic link would keep nothing alive.
        let index = fs::canonicalize(source.with_extension("idx")).ok()?;
        let source = fs::canonicalize(source).ok()?;
        let mut header = [0; 8];
        File::open(&index).ok()?.read_exact(&mut header).ok()?;
        if header != *INDEX_HEADER {
            return None;
        }
        let draft = draft(store).ok()?;
        fs::hard_link(&source, draft.path().join(DATA)).ok()?;
        fs::hard_link(index, draft.path().join(INDEX)).ok()?;
        symlink(source, draft.path().join(SOURCE)).ok()?;
        Some(Self { pack: Pack::at(draft.path().to_owned()), destination, _draft: draft })
    }

    pub fn accept(self) -> Pack {
        // Another process may have been faster. If this fails otherwise, the pack contains nothing.
        let _ = fs::rename(&self.pack.folder, &self.destination);
        Pack::at(self.destination)
    }
}
