//! The last checkpoint with each file's stamp, so that the next reads only what changed. Losing it costs only time.

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::path::Path;

use git2::Oid;
use sha2::{Digest, Sha256};

use super::listing::{self, Listing, Node};
use super::scan::{Stamp, UNSETTLED};

const FILE: &str = "stamps";
/// Up to here, a new process reads the files again faster than each checkpoint could rewrite the cache.
const MOST_UNSAVED_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Cache {
    /// While this exists, so does every object named here.
    pub checkpoint: Option<Oid>,
    pub folders: HashMap<Vec<u8>, Known>,
    /// What was read since the last save.
    pub unsaved_bytes: u64,
}

pub struct Known {
    pub id: Oid,
    pub listing: Listing,
    /// One for each entry of the listing.
    pub stamps: Vec<Stamp>,
}

impl Known {
    /// `guess` is its position, unless the folder gained or lost an entry.
    pub fn unchanged(&self, guess: usize, name: &[u8], stamp: Stamp) -> Option<Node> {
        let at = match self.listing.get(guess) {
            Some((known, _)) if known == name => guess,
            _ => self.listing.binary_search_by(|(known, _)| known[..].cmp(name)).ok()?,
        };
        (stamp != UNSETTLED && self.stamps.get(at) == Some(&stamp)).then(|| self.listing[at].1)
    }
}

impl Cache {
    pub fn load(store: &Path) -> Self {
        fs::read(store.join(FILE)).ok().and_then(|bytes| Self::decode(&bytes)).unwrap_or_default()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (mut bytes, _) =
            bytes.split_last_chunk::<32>().filter(|(body, sum)| Sha256::digest(body)[..] == sum[..])?;
        let bytes = &mut bytes;
        let mut cache = Self { checkpoint: Some(listing::id(bytes)?), ..Self::default() };
        while !bytes.is_empty() {
            let (path, id) = (listing::field(bytes)?.to_vec(), listing::id(bytes)?);
            let listing = listing::decode(listing::field(bytes)?)?;
            let stamps = listing::field(bytes)?.as_chunks().0.iter().copied().map(Stamp::from_le_bytes).collect();
            cache.folders.insert(path, Known { id, listing, stamps });
        }
        Some(cache)
    }

    pub fn save_if_worthwhile(&mut self, store: &Path) {
        let Some(checkpoint) = self.checkpoint.filter(|_| self.unsaved_bytes > MOST_UNSAVED_BYTES) else { return };
        let mut bytes = checkpoint.as_bytes().to_vec();
        for (path, known) in &self.folders {
            listing::put_field(&mut bytes, path);
            bytes.extend(known.id.as_bytes());
            listing::put_field(&mut bytes, &listing::encode(&known.listing));
            let stamps: Vec<u8> = known.stamps.iter().flat_map(|stamp| stamp.to_le_bytes()).collect();
            listing::put_field(&mut bytes, &stamps);
        }
        bytes.extend(Sha256::digest(&bytes));
        if let Ok(mut draft) = tempfile::NamedTempFile::new_in(store)
            && draft.write_all(&bytes).is_ok()
            && draft.persist(store.join(FILE)).is_ok()
        {
            self.unsaved_bytes = 0;
        }
    }
}
