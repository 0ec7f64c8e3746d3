//! The last checkpoint with each file's stamp, so that the next reads only what changed. Losing it costs only time.

use std::collections::HashMap;
use std::fs;

use git2::Oid;
use sha2::{Digest, Sha256};

use super::intake::Holders;
use super::listing::{self, Listing, Node, field, number, put_field};
use super::stamp::{self, Stamp};
use super::store::Store;
use crate::os::atomic::{self, Durability};

const FILE: &str = "stamps";
const VERSION: &[u8] = b"stamps 2\n";
/// Up to here, a new process reads the files again faster than each checkpoint could rewrite the cache.
const MOST_UNSAVED_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Cache {
    pub folders: HashMap<Vec<u8>, Known>,
    /// Between them, these have every object that `folders` names.
    pub holders: Holders,
    /// How much was read since the last save.
    pub unsaved_bytes: u64,
}

pub struct Known {
    pub id: Oid,
    pub listing: Listing,
    /// There is one for each entry of the listing.
    pub stamps: Vec<Stamp>,
}

impl Known {
    /// `guess` is the entry's position, unless the folder gained or lost an entry.
    pub fn unchanged(&self, guess: usize, name: &[u8], stamp: Stamp) -> Option<Node> {
        let at = match self.listing.get(guess) {
            Some((known, _)) if known == name => guess,
            _ => self.listing.binary_search_by(|(known, _)| known[..].cmp(name)).ok()?,
        };
        stamp::matches(*self.stamps.get(at)?, stamp).then(|| self.listing[at].1)
    }
}

impl Cache {
    pub fn load(store: &Store) -> Self {
        fs::read(store.folder().join(FILE)).ok().and_then(|bytes| Self::decode(&bytes, store)).unwrap_or_default()
    }

    fn decode(bytes: &[u8], store: &Store) -> Option<Self> {
        let (body, checksum) = bytes.split_last_chunk::<32>()?;
        if Sha256::digest(body)[..] != checksum[..] {
            return None;
        }
        let bytes = &mut body.strip_prefix(VERSION)?;
        let mut cache = Self::default();
        for _ in 0..number(bytes)? {
            cache.holders.loose.insert(listing::id(bytes)?, listing::long_number(bytes)?);
        }
        for _ in 0..number(bytes)? {
            let name = String::from_utf8(field(bytes)?.to_vec()).ok()?;
            cache.holders.packs.insert(name, listing::long_number(bytes)?);
        }
        while !bytes.is_empty() {
            let path = field(bytes)?.to_vec();
            let id = listing::id(bytes)?;
            let stamps = field(bytes)?.as_chunks().0.iter().copied().map(Stamp::from_le_bytes).collect();
            // The files of a folder whose listing was pruned or damaged are read again.
            if let Ok(listing) = store.listing(id) {
                cache.folders.insert(path, Known { id, listing, stamps });
            }
        }
        Some(cache)
    }

    fn encode(&self) -> Vec<u8> {
        let mut bytes = VERSION.to_vec();
        bytes.extend((self.holders.loose.len() as u32).to_le_bytes());
        for (id, stamp) in &self.holders.loose {
            bytes.extend(id.as_bytes());
            bytes.extend(stamp.to_le_bytes());
        }
        bytes.extend((self.holders.packs.len() as u32).to_le_bytes());
        for (name, stamp) in &self.holders.packs {
            put_field(&mut bytes, name.as_bytes());
            bytes.extend(stamp.to_le_bytes());
        }
        for (path, known) in &self.folders {
            put_field(&mut bytes, path);
            bytes.extend(known.id.as_bytes());
            let stamps: Vec<u8> = known.stamps.iter().flat_map(|stamp| stamp.to_le_bytes()).collect();
            put_field(&mut bytes, &stamps);
        }
        bytes.extend(Sha256::digest(&bytes));
        bytes
    }

    pub fn save_if_worthwhile(&mut self, store: &Store) {
        let path = store.folder().join(FILE);
        if self.unsaved_bytes > MOST_UNSAVED_BYTES && atomic::replace(&path, &self.encode(), Durability::Cached).is_ok()
        {
            self.unsaved_bytes = 0;
        }
    }
}
