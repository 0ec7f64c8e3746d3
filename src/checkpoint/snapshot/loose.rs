//! Objects that have a file each, in git's format.
//!
//! libgit2 is not used for these, because it never writes over a damaged object.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use git2::Oid;
use sha1::{Digest, Sha1};

use super::store::{REPOSITORY, entries};
use crate::checkpoint::CheckpointError;
use crate::os::atomic::{Durability, FileDraft};

fn header(bytes: &[u8]) -> String {
    format!("blob {}\0", bytes.len())
}

/// The id that git gives a blob of these bytes. libgit2 takes several times as long to work it out.
pub fn id_of(bytes: &[u8]) -> Oid {
    let digest = Sha1::new().chain_update(header(bytes)).chain_update(bytes).finalize();
    Oid::from_bytes(&digest).expect("a SHA-1 digest has the length of an id")
}

pub fn folder(store: &Path) -> PathBuf {
    store.join(REPOSITORY).join("objects")
}

pub fn path(store: &Path, id: Oid) -> PathBuf {
    let name = id.to_string();
    folder(store).join(&name[..2]).join(&name[2..])
}

/// Returns `None` if the object is missing or damaged.
pub fn read(store: &Path, id: Oid) -> Result<Option<Vec<u8>>, CheckpointError> {
    let path = path(store, id);
    let compressed = match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        result => result.map_err(CheckpointError::io("read", &path))?,
    };
    let bytes = decode(&compressed).filter(|bytes| id_of(bytes) == id);
    if bytes.is_none() {
        // A new stamp makes the next checkpoint look at the object, even if the disk itself spoiled it.
        let _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
    }
    Ok(bytes)
}

fn decode(compressed: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    ZlibDecoder::new(compressed).read_to_end(&mut bytes).ok()?;
    let header_end = bytes.iter().position(|&byte| byte == 0)?;
    bytes.drain(..=header_end);
    Some(bytes)
}

/// Leaves a sound copy as it is, since that one may have been flushed to the disk.
pub fn write(store: &Path, id: Oid, bytes: &[u8]) -> Result<(), CheckpointError> {
    if let Ok(Some(_)) = read(store, id) {
        return Ok(());
    }
    let path = path(store, id);
    let attempt = || -> io::Result<()> {
        let mut draft = FileDraft::private_in(&folder(store))?;
        let mut encoder = ZlibEncoder::new(draft.file(), Compression::fast());
        encoder.write_all(header(bytes).as_bytes())?;
        encoder.write_all(bytes)?;
        encoder.finish()?;
        fs::create_dir_all(path.parent().unwrap_or(store))?;
        draft.put_at(&path, Durability::Cached)
    };
    attempt().map_err(CheckpointError::io("write", &path))
}

/// Every loose object, with the room that it takes on the disk.
pub fn sizes(store: &Path) -> Result<HashMap<Oid, u64>, CheckpointError> {
    let mut sizes = HashMap::new();
    for group in entries(&folder(store))?.iter().filter(|group| group.file_name().len() == 2) {
        for object in entries(&group.path())? {
            let name = format!("{}{}", group.file_name().display(), object.file_name().display());
            if let (Ok(id), Ok(file)) = (name.parse(), object.metadata()) {
                sizes.insert(id, file.blocks() * 512);
            }
        }
    }
    Ok(sizes)
}
