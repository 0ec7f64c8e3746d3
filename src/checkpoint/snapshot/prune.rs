//! Removes checkpoints by age and size, and then the objects that only they used.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use git2::Oid;

use super::pack::{Offer, PACKS, Pack};
use super::pack_writer::PackWriter;
use super::store::{Store, entries, taken};
use super::{MEGABYTE, loose};
use crate::checkpoint::CheckpointError;
use crate::config::settings::CheckpointLimits;

/// This file exists while objects are being removed, so that the next prune finishes the job.
const SWEEPING: &str = "sweeping";
/// Each pack costs an open file. Beyond this number, the smaller half of those that only we hold are merged.
const MOST_PACKS: usize = 32;

fn too_old(time: SystemTime, limits: CheckpointLimits) -> bool {
    time.elapsed().is_ok_and(|age| age > Duration::from_hours(24 * u64::from(limits.max_days)))
}

fn room(limits: CheckpointLimits) -> u64 {
    u64::from(limits.max_megabytes) * MEGABYTE
}

fn is_crowded(folder: &Path, limits: CheckpointLimits) -> Result<bool, CheckpointError> {
    let packs: Vec<_> = Pack::all(folder)?.iter().filter(|pack| !pack.is_shared()).map(Pack::size).collect();
    let size = loose::sizes(folder)?.values().chain(&packs).sum::<u64>();
    Ok(size > room(limits) || packs.len() > MOST_PACKS)
}

/// `users_objects` are the folders in which the user's repositories keep their objects.
pub fn prune(folder: &Path, limits: CheckpointLimits, users_objects: &[PathBuf]) -> Result<(), CheckpointError> {
    let sweeping = folder.join(SWEEPING);
    let any_too_old = taken(folder)?.iter().skip(1).any(|&(time, _)| too_old(time, limits));
    if !sweeping.exists() && !any_too_old && !is_crowded(folder, limits)? {
        return Ok(());
    }

    let store = Store::own(folder)?;
    // A full disk, which may refuse this, is the best reason to go on.
    let _ = File::create(&sweeping);
    remove_drafts(folder)?;
    // After `git gc`, the user's new pack has most of what we need from the old one.
    for offer in Offer::all(folder, users_objects) {
        offer.accept();
    }
    let any_abandoned = Pack::all(folder)?.iter().any(|pack| pack.is_linked() && !pack.is_shared());
    sweep(&store, limits)?;
    // An object that was a delta in a pack of the user's shows its true size only once it has been copied.
    if any_abandoned && is_crowded(folder, limits)? {
        sweep(&store, limits)?;
    }
    let _ = fs::remove_file(sweeping);
    Ok(())
}

/// Removes what a process was writing when it was killed.
fn remove_drafts(folder: &Path) -> Result<(), CheckpointError> {
    for place in [folder.to_owned(), loose::folder(folder), folder.join(PACKS)] {
        for entry in entries(&place)? {
            if entry.file_name().to_string_lossy().trim_start_matches('.').starts_with("tmp") {
                let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
            }
        }
    }
    Ok(())
}

/// A pack that only we hold, with the size of each object in it.
struct OurPack {
    pack: Pack,
    sizes: Vec<(Oid, u64)>,
}

/// Everything in a store.
struct Inventory {
    loose: HashMap<Oid, u64>,
    /// The largest comes first.
    ours: Vec<OurPack>,
    shared: Vec<Pack>,
}

fn sweep(store: &Store, limits: CheckpointLimits) -> Result<(), CheckpointError> {
    let inventory = Inventory::of(store.folder())?;
    let used = remove_checkpoints(store, &inventory, limits)?;
    // Removing comes before copying, since the disk may be full.
    for &id in inventory.loose.keys().filter(|id| !used.contains(id)) {
        remove_loose(store, id)?;
    }
    let (leaving, mut staying) = inventory.sort_packs(&used, limits);
    for pack in &inventory.shared {
        if used.iter().any(|&id| pack.contains(id)) {
            staying.push(pack);
        } else {
            remove_pack(pack)?;
        }
    }

    let mut files: Vec<_> = staying.iter().flat_map(|pack| pack.files()).collect();
    let in_leaving = leaving.iter().flat_map(|ours| &ours.sizes).map(|&(id, _)| id);
    if let Some(pack) = copy_into_pack(store, in_leaving.filter(|&id| used.contains(&id) && !readable(&staying, id)))? {
        files.extend(pack.files());
    }
    // A rewind may count on the copies that are about to go being on the disk.
    store.flush(files)?;
    for ours in leaving {
        remove_pack(&ours.pack)?;
    }
    for &id in inventory.loose.keys().filter(|&&id| used.contains(&id) && readable(&staying, id)) {
        remove_loose(store, id)?;
    }
    Ok(())
}

fn readable(packs: &[&Pack], id: Oid) -> bool {
    packs.iter().any(|pack| pack.read(id).is_some())
}

fn remove_loose(store: &Store, id: Oid) -> Result<(), CheckpointError> {
    let path = loose::path(store.folder(), id);
    fs::remove_file(&path).map_err(CheckpointError::io("remove", &path))
}

fn remove_pack(pack: &Pack) -> Result<(), CheckpointError> {
    fs::remove_dir_all(&pack.folder).map_err(CheckpointError::io("remove", &pack.folder))
}

/// Damage is no reason to stop pruning, while a failure to read may pass.
fn unless_damaged<T>(result: Result<T, CheckpointError>) -> Result<Option<T>, CheckpointError> {
    match result {
        Err(CheckpointError::Damaged { .. }) => Ok(None),
        result => result.map(Some),
    }
}

/// Returns `None` if there was nothing to copy.
fn copy_into_pack(store: &Store, ids: impl Iterator<Item = Oid>) -> Result<Option<Pack>, CheckpointError> {
    let mut ids = ids.peekable();
    if ids.peek().is_none() {
        return Ok(None);
    }
    let cannot_write = CheckpointError::io("write in", store.folder());
    let mut writer = PackWriter::new(store.folder()).map_err(&cannot_write)?;
    for id in ids {
        if let Some(bytes) = unless_damaged(store.read(id))? {
            writer.add(id, &bytes).map_err(&cannot_write)?;
        }
    }
    writer.finish().map(Some).map_err(cannot_write)
}

/// Removes the marks of the checkpoints that are too old or do not fit, and returns the objects that the others use.
fn remove_checkpoints(
    store: &Store,
    inventory: &Inventory,
    limits: CheckpointLimits,
) -> Result<HashSet<Oid>, CheckpointError> {
    let mut sizes = inventory.loose.clone();
    sizes.extend(inventory.ours.iter().flat_map(|ours| ours.sizes.iter().copied()));
    let taken = taken(store.folder())?;
    let mut used = HashSet::new();
    let mut walked = HashSet::new();
    let mut size = 0;
    let mut kept = 0;
    for &(time, id) in &taken {
        let mut more = used_by(store, id, &mut walked)?;
        more.retain(|id| !used.contains(id));
        size += more.iter().filter(|&&id| !inventory.is_shared(id)).filter_map(|id| sizes.get(id)).sum::<u64>();
        if kept > 0 && (size > room(limits) || too_old(time, limits)) {
            break;
        }
        used.extend(more);
        kept += 1;
    }
    for &(_, id) in &taken[kept..] {
        let mark = store.mark(id);
        fs::remove_file(&mark).map_err(CheckpointError::io("remove", &mark))?;
    }
    Ok(used)
}

/// The objects of a checkpoint, but for those below the listings in `walked`, which it adds to.
fn used_by(store: &Store, id: Oid, walked: &mut HashSet<Oid>) -> Result<HashSet<Oid>, CheckpointError> {
    let mut used = HashSet::from([id]);
    let Some(checkpoint) = unless_damaged(store.checkpoint(id))? else { return Ok(used) };
    used.extend(checkpoint.repositories.iter().flat_map(|repository| repository.copies()));
    let mut due = vec![checkpoint.top];
    while let Some(listing) = due.pop() {
        if walked.insert(listing) {
            used.insert(listing);
            for (_, node) in unless_damaged(store.listing(listing))?.unwrap_or_default() {
                used.extend(node.content());
                due.extend(node.listing());
            }
        }
    }
    Ok(used)
}

impl Inventory {
    fn of(folder: &Path) -> Result<Self, CheckpointError> {
        let mut inventory = Self { loose: loose::sizes(folder)?, ours: Vec::new(), shared: Vec::new() };
        for pack in Pack::all(folder)? {
            if pack.is_shared() && pack.stamp().is_some() {
                inventory.shared.push(pack);
            } else {
                inventory.ours.push(OurPack { sizes: pack.sizes()?, pack });
            }
        }
        inventory.ours.sort_by_cached_key(|ours| Reverse(ours.pack.size()));
        Ok(inventory)
    }

    fn is_shared(&self, id: Oid) -> bool {
        self.shared.iter().any(|pack| pack.contains(id))
    }

    /// Divides our packs into those to remove and those to keep. Removing one means copying what is needed from it, so
    /// a pack that is mostly needed stays while there is room for the rest of it.
    fn sort_packs(&self, used: &HashSet<Oid>, limits: CheckpointLimits) -> (Vec<&OurPack>, Vec<&Pack>) {
        let mut unclaimed: HashSet<Oid> = used.iter().copied().filter(|&id| !self.is_shared(id)).collect();
        let mut needs = Vec::new();
        for ours in &self.ours {
            let is_damaged = ours.pack.stamp().is_none();
            let mut needed = 0;
            for &(id, size) in &ours.sizes {
                if !is_damaged && ours.pack.contains(id) && unclaimed.remove(&id) {
                    needed += size;
                }
            }
            needs.push(needed);
        }
        let needed_loose = unclaimed.iter().filter_map(|id| self.loose.get(id));
        let mut spare = room(limits).saturating_sub(needed_loose.chain(&needs).sum());

        let mut leaving = Vec::new();
        let mut staying = Vec::new();
        for (ours, needed) in self.ours.iter().zip(needs) {
            let waste = ours.sizes.iter().map(|(_, size)| size).sum::<u64>() - needed;
            let one_too_many = self.ours.len() > MOST_PACKS && staying.len() >= MOST_PACKS / 2;
            if waste >= needed || waste > spare || one_too_many {
                leaving.push(ours);
            } else {
                spare -= waste;
                staying.push(&ours.pack);
            }
        }
        (leaving, staying)
    }
}

/// Drops the stores beside `own` that have no recent checkpoint. One that is busy or resists is left for next time.
pub fn drop_abandoned(own: &Path, limits: CheckpointLimits) {
    let stores = own.parent().and_then(|stores| entries(stores).ok()).unwrap_or_default();
    for store in stores.iter().filter(|store| store.path() != own && store.file_type().is_ok_and(|kind| kind.is_dir()))
    {
        drop(drop_if_abandoned(&store.path(), limits));
    }
}

fn drop_if_abandoned(folder: &Path, limits: CheckpointLimits) -> io::Result<()> {
    let lock = File::open(folder)?;
    lock.try_lock()?;
    let metadata = lock.metadata()?;
    let taken = taken(folder).map_err(io::Error::other)?;
    let last_used = taken.first().map_or(metadata.modified()?, |&(time, _)| time);
    if !too_old(last_used, limits) || metadata.ino() != fs::metadata(folder)?.ino() {
        return Ok(());
    }
    // Under another name, a half-removed store is never used again, and is still removed by a later prune.
    let doomed = folder.with_extension("dropped");
    fs::rename(folder, &doomed)?;
    fs::remove_dir_all(doomed)
}
