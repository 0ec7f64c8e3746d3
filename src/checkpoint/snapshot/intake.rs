//! Makes sure that the store has a sound copy of each object of a new checkpoint, writing as little as it can.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use git2::Oid;

use super::pack::{self, Offer, PACKS, Pack};
use super::pack_writer::PackWriter;
use super::stamp::{self, Stamp};
use super::{MEGABYTE, loose};
use crate::checkpoint::CheckpointError;

/// More new objects than this, or more bytes of them, go into a pack.
const MOST_NEW_LOOSE: usize = 100;
const MOST_NEW_LOOSE_BYTES: u64 = 32 * MEGABYTE;
/// Each checkpoint looks at every loose object that it needs. Beyond this number, they are stored again in a pack.
const MOST_NEEDED_LOOSE: usize = 1000;

/// The files of the store that hold a checkpoint's objects, each with the stamp that it had when it was sound.
#[derive(Default, Clone)]
pub struct Holders {
    pub loose: HashMap<Oid, Stamp>,
    pub packs: HashMap<String, Stamp>,
}

pub struct Intake<'a> {
    store: &'a Path,
    /// The last checkpoint's holders that are unchanged.
    trusted: Holders,
    /// Whether that is all of them.
    intact: bool,
    holders: Holders,
    packs: Vec<Pack>,
    offers: Vec<Offer>,
    /// The new objects wait here until it is clear whether there are enough for a pack.
    waiting: HashMap<Oid, Vec<u8>>,
    writer: Option<PackWriter>,
}

impl<'a> Intake<'a> {
    /// `last` are the holders of the last checkpoint.
    pub fn new(store: &'a Path, last: &Holders) -> Result<Self, CheckpointError> {
        let packs = Pack::all(store)?;
        let mut trusted = last.clone();
        if trusted.loose.len() > MOST_NEEDED_LOOSE && pack::possible_in(store) {
            trusted.loose.clear();
        }
        trusted.loose.retain(|&id, old| stamp::of_stored(&loose::path(store, id)) == Some(*old));
        trusted.packs.retain(|name, old| packs.iter().any(|pack| pack.name == *name && pack.stamp() == Some(*old)));
        let intact = trusted.loose.len() == last.loose.len() && trusted.packs.len() == last.packs.len();
        let holders = Holders { packs: trusted.packs.clone(), loose: HashMap::new() };
        Ok(Self { store, trusted, intact, holders, packs, offers: Vec::new(), waiting: HashMap::new(), writer: None })
    }

    /// From now on, an object in a pack in one of the user's `objects` folders is held by linking that pack.
    pub fn use_packs_in(&mut self, objects: &[PathBuf]) {
        self.offers = Offer::all(self.store, objects);
    }

    /// Like [`Self::holds`], and quicker, for an object of the last checkpoint.
    pub fn still_holds(&mut self, id: Oid) -> bool {
        self.holds_loose(id) || self.intact || self.holds(id)
    }

    pub fn holds(&mut self, id: Oid) -> bool {
        self.holds_loose(id)
            || self.waiting.contains_key(&id)
            || self.writer.as_ref().is_some_and(|writer| writer.contains(id))
            || self.holds_packed(id)
    }

    fn holds_loose(&mut self, id: Oid) -> bool {
        let Some(&stamp) = self.trusted.loose.get(&id) else { return false };
        self.holders.loose.insert(id, stamp);
        true
    }

    fn holds_packed(&mut self, id: Oid) -> bool {
        loop {
            if let Some(found) = self.packs.iter().position(|pack| pack.contains(id)) {
                let pack = &self.packs[found];
                if self.holders.packs.contains_key(&pack.name) {
                    return true;
                }
                if let Some(stamp) = pack.stamp().filter(|_| pack.is_sound()) {
                    self.holders.packs.insert(pack.name.clone(), stamp);
                    return true;
                }
                self.packs.remove(found);
            } else if let Some(found) = self.offers.iter().position(|offer| offer.pack.contains(id)) {
                self.packs.insert(0, self.offers.remove(found).accept());
            } else {
                return false;
            }
        }
    }

    /// Stores `bytes`, unless they are held already.
    pub fn keep(&mut self, bytes: Vec<u8>) -> Result<Oid, CheckpointError> {
        let id = loose::id_of(&bytes);
        self.keep_as(id, bytes)?;
        Ok(id)
    }

    /// Like [`Self::keep`], for bytes whose id is known.
    pub fn keep_as(&mut self, id: Oid, bytes: Vec<u8>) -> Result<(), CheckpointError> {
        if self.holds(id) {
            return Ok(());
        }
        self.waiting.insert(id, bytes);
        let many = self.writer.is_some()
            || self.waiting.len() > MOST_NEW_LOOSE
            || self.waiting.values().map(|bytes| bytes.len() as u64).sum::<u64>() > MOST_NEW_LOOSE_BYTES;
        if !many {
            Ok(())
        } else if pack::possible_in(self.store) {
            self.write_packed().map_err(|error| self.cannot_pack(error))
        } else {
            self.write_loose()
        }
    }

    fn write_packed(&mut self) -> io::Result<()> {
        let writer = match &mut self.writer {
            Some(writer) => writer,
            None => self.writer.insert(PackWriter::new(self.store)?),
        };
        for (id, bytes) in self.waiting.drain() {
            writer.add(id, &bytes)?;
        }
        Ok(())
    }

    fn write_loose(&mut self) -> Result<(), CheckpointError> {
        for (id, bytes) in self.waiting.drain() {
            loose::write(self.store, id, &bytes)?;
            let stamp = stamp::of_stored(&loose::path(self.store, id)).ok_or_else(|| CheckpointError::damaged(id))?;
            self.holders.loose.insert(id, stamp);
        }
        Ok(())
    }

    fn cannot_pack(&self, error: io::Error) -> CheckpointError {
        CheckpointError::io("write in", &self.store.join(PACKS))(error)
    }

    /// Once this has succeeded, every object that was kept or found to be held can be read.
    pub fn finish(mut self) -> Result<Holders, CheckpointError> {
        self.write_loose()?;
        if let Some(writer) = self.writer.take() {
            let pack = writer.finish().map_err(|error| self.cannot_pack(error))?;
            let stamp = pack.stamp().ok_or_else(|| CheckpointError::damaged(&pack.name))?;
            self.holders.packs.insert(pack.name, stamp);
        }
        Ok(self.holders)
    }
}
