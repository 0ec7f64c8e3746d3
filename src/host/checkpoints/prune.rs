//! Removes checkpoints by age and size, and then the objects that only they used.

use std::collections::{HashMap, HashSet};
use std::fs::{self, DirEntry, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use git2::Oid;

use super::MEGABYTE;
use super::store::{REPOSITORY, Store, TAKEN};
use crate::config::settings::CheckpointLimits;
use crate::timeline::CheckpointError;

/// Exists while objects are being removed, so that the next prune finishes the job.
const SWEEPING: &str = "sweeping";

/// A folder that is missing has none.
fn entries(folder: &Path) -> Result<Vec<DirEntry>, CheckpointError> {
    match fs::read_dir(folder).and_then(Iterator::collect) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        result => result.map_err(CheckpointError::io("read", folder)),
    }
}

fn too_old(time: SystemTime, limits: CheckpointLimits) -> bool {
    time.elapsed().is_ok_and(|age| age > Duration::from_hours(24 * u64::from(limits.max_days)))
}

/// The newest first.
fn taken(folder: &Path) -> Result<Vec<(SystemTime, Oid)>, CheckpointError> {
    let read =
        |mark: &DirEntry| Some((mark.metadata().ok()?.modified().ok()?, mark.file_name().to_str()?.parse().ok()?));
    let mut taken: Vec<_> = entries(&folder.join(TAKEN))?.iter().filter_map(read).collect();
    taken.sort_unstable_by(|a, b| b.cmp(a));
    Ok(taken)
}

fn objects_folder(folder: &Path) -> PathBuf {
    folder.join(REPOSITORY).join("objects")
}

fn object_path(folder: &Path, id: Oid) -> PathBuf {
    let name = id.to_string();
    objects_folder(folder).join(&name[..2]).join(&name[2..])
}

/// With the room that each takes on disk.
fn objects(folder: &Path) -> Result<HashMap<Oid, u64>, CheckpointError> {
    let mut objects = HashMap::new();
    for group in entries(&objects_folder(folder))?.iter().filter(|group| group.file_name().len() == 2) {
        objects.extend(entries(&group.path())?.iter().filter_map(|object| {
            let id = format!("{}{}", group.file_name().display(), object.file_name().display()).parse::<Oid>().ok()?;
            Some((id, object.metadata().ok()?.blocks() * 512))
        }));
    }
    Ok(objects)
}

/// The objects of a checkpoint, but for those below the listings in `walked`, which it adds to.
fn used_by(store: &Store, checkpoint: Oid, walked: &mut HashSet<Oid>) -> Result<HashSet<Oid>, CheckpointError> {
    let (mut used, mut due) = (HashSet::from([checkpoint]), vec![store.checkpoint(checkpoint)?.top]);
    while let Some(listing) = due.pop() {
        if walked.insert(listing) {
            used.insert(listing);
            for (_, node) in store.listing(listing)? {
                used.extend(node.content());
                due.extend(node.listing());
            }
        }
    }
    Ok(used)
}

pub fn prune(folder: &Path, limits: CheckpointLimits) -> Result<(), CheckpointError> {
    let room = u64::from(limits.max_megabytes) * MEGABYTE;
    let sweeping = folder.join(SWEEPING);
    if !sweeping.exists()
        && !taken(folder)?.iter().skip(1).any(|&(time, _)| too_old(time, limits))
        && objects(folder)?.values().sum::<u64>() <= room
    {
        return Ok(());
    }

    let store = Store::own(folder)?;
    let (taken, mut unused) = (taken(folder)?, objects(folder)?);
    let (mut walked, mut size, mut kept) = (HashSet::new(), 0, 0);
    for &(time, id) in &taken {
        let used = used_by(&store, id, &mut walked)?;
        size += used.iter().filter_map(|id| unused.get(id)).sum::<u64>();
        if kept > 0 && (size > room || too_old(time, limits)) {
            break;
        }
        for id in used {
            unused.remove(&id);
        }
        kept += 1;
    }

    // A full disk, which may refuse this, is the best reason to go on.
    drop(File::create(&sweeping));
    let marks = taken[kept..].iter().map(|&(_, id)| store.mark(id));
    for path in marks.chain(unused.into_keys().map(|id| object_path(folder, id))) {
        fs::remove_file(&path).map_err(CheckpointError::io("remove", &path))?;
    }
    for entry in entries(folder)?.into_iter().chain(entries(&objects_folder(folder))?) {
        // The drafts of a process that was killed.
        if entry.file_name().to_string_lossy().trim_start_matches('.').starts_with("tmp") {
            drop(fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path())));
        }
    }
    drop(fs::remove_file(sweeping));
    Ok(())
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
