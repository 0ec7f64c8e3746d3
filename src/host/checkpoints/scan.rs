//! Walks the work tree without reading a file. git is asked only about names that it does not track.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{mem, panic, thread};

use super::coverage::Coverage;
use super::listing::{Skip, join, on_disk};
use super::users_git;
use crate::host::Place;
use crate::timeline::CheckpointError;

const MOST_THREADS: usize = 8;
const FOLDERS_PER_THREAD: usize = 4;

/// Changes whenever the file does.
pub type Stamp = u64;
/// The stamp of a file so fresh that a second write could leave its times as they are. It matches nothing.
pub const UNSETTLED: Stamp = 0;

#[derive(Clone, Copy)]
pub enum Seen {
    /// Or a link.
    File {
        stamp: Stamp,
        size: u64,
    },
    Folder {
        mode: u32,
    },
    Skipped(Skip),
    Gone,
}

pub struct Folder {
    pub path: Vec<u8>,
    /// Sorted by name.
    pub entries: Vec<(Vec<u8>, Seen)>,
}

pub struct Scan {
    pub head: Vec<u8>,
    /// Each comes after its parent.
    pub folders: Vec<Folder>,
}

/// The number of a folder, and of an entry in it.
type Slot = (usize, usize);

struct Visit<'a> {
    path: Vec<u8>,
    slot: Option<Slot>,
    /// The tracked paths below it.
    tracked: &'a [&'a [u8]],
}

#[derive(Default)]
struct Visited<'a> {
    entries: Vec<(Vec<u8>, Seen)>,
    tracked_folders: Vec<(usize, &'a [&'a [u8]])>,
    untracked: Vec<usize>,
}

pub fn scan(place: &Place, coverage: &Coverage, keep: &BTreeSet<Vec<u8>>) -> Result<Scan, CheckpointError> {
    thread::scope(|scope| {
        let head = scope.spawn(|| users_git::head(place));
        let folders = walk(place, coverage, keep)?;
        Ok(Scan { folders, head: head.join().unwrap_or_else(|cause| panic::resume_unwind(cause))? })
    })
}

fn walk(place: &Place, coverage: &Coverage, keep: &BTreeSet<Vec<u8>>) -> Result<Vec<Folder>, CheckpointError> {
    let began = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let tracked = users_git::tracked(place)?;
    let mut tracked: Vec<&[u8]> = tracked.split(|&byte| byte == 0).filter(|path| !path.is_empty()).collect();
    tracked.extend(keep.iter().map(Vec::as_slice));
    tracked.sort();
    let (mut folders, mut untracked) = (Vec::<Folder>::new(), Vec::<Slot>::new());
    let mut due = vec![Visit { path: Vec::new(), slot: None, tracked: &tracked }];
    while !due.is_empty() {
        let visits = mem::take(&mut due);
        for (visit, result) in in_parallel(&visits, |visit| read(&place.folder, visit, coverage, began)) {
            let mut instead = |seen| visit.slot.map(|(folder, entry)| folders[folder].entries[entry].1 = seen);
            match result {
                Ok(Some(Visited { entries, tracked_folders, untracked: unknown })) => {
                    let number = folders.len();
                    due.extend(tracked_folders.into_iter().map(|(entry, tracked)| Visit {
                        path: join(&visit.path, &entries[entry].0),
                        slot: Some((number, entry)),
                        tracked,
                    }));
                    untracked.extend(unknown.into_iter().map(|entry| (number, entry)));
                    folders.push(Folder { path: visit.path.clone(), entries });
                }
                Ok(None) => drop(instead(Seen::Skipped(Skip::Repository))),
                Err(error) => {
                    instead(missed(&error)).ok_or_else(|| CheckpointError::io("read", &place.folder)(error))?
                }
            }
        }
        if due.is_empty() {
            due = sort_out(place, coverage, &mut folders, &mem::take(&mut untracked))?;
        }
    }
    Ok(folders)
}

/// Marks those of `untracked` that are ignored, and returns the folders among the rest.
fn sort_out(
    place: &Place,
    coverage: &Coverage,
    folders: &mut [Folder],
    untracked: &[Slot],
) -> Result<Vec<Visit<'static>>, CheckpointError> {
    let path = |&(folder, entry): &Slot| join(&folders[folder].path, &folders[folder].entries[entry].0);
    let paths: Vec<_> = untracked.iter().map(path).collect();
    let ignored = users_git::ignored(place, paths.iter().cloned())?;
    let mut due = Vec::new();
    for (&(folder, entry), path) in untracked.iter().zip(paths) {
        let seen = &mut folders[folder].entries[entry].1;
        if coverage.tracked_only || ignored.contains(&path) {
            *seen = Seen::Skipped(Skip::Ignored);
        } else if matches!(seen, Seen::Folder { .. }) {
            due.push(Visit { path, slot: Some((folder, entry)), tracked: &[] });
        }
    }
    Ok(due)
}

/// `None` for a nested repository.
fn read<'a>(top: &Path, visit: &Visit<'a>, coverage: &Coverage, began: Duration) -> io::Result<Option<Visited<'a>>> {
    let mut visited = Visited::default();
    for entry in fs::read_dir(on_disk(top, &visit.path))? {
        let entry = entry?;
        let name = entry.file_name().into_vec();
        if name == b".git" {
            if visit.slot.is_some() {
                return Ok(None);
            }
            continue;
        }
        let seen = entry.metadata().map_or_else(|error| missed(&error), |metadata| see(&metadata, began));
        if coverage.lists(&join(&visit.path, &name)) {
            visited.entries.push((name, seen));
        }
    }
    visited.entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    let prefix = visit.path.len() + usize::from(visit.slot.is_some());
    for (entry, (name, seen)) in visited.entries.iter().enumerate() {
        if matches!(seen, Seen::Folder { .. }) {
            let start = [name, &b"/"[..]].concat();
            let rest = &visit.tracked[visit.tracked.partition_point(|path| path[prefix..] < start[..])..];
            match &rest[..rest.partition_point(|path| path[prefix..].starts_with(&start))] {
                [] => visited.untracked.push(entry),
                below => visited.tracked_folders.push((entry, below)),
            }
        } else if visit.tracked.binary_search_by(|path| path[prefix..].cmp(name)).is_err() {
            visited.untracked.push(entry);
        }
    }
    Ok(Some(visited))
}

fn missed(error: &io::Error) -> Seen {
    if error.kind() == io::ErrorKind::NotFound { Seen::Gone } else { Seen::Skipped(Skip::Unreadable) }
}

fn see(metadata: &Metadata, began: Duration) -> Seen {
    if metadata.is_dir() {
        Seen::Folder { mode: metadata.mode() & 0o7777 }
    } else if metadata.is_file() || metadata.is_symlink() {
        Seen::File { stamp: stamp(metadata, began), size: metadata.len() }
    } else {
        Seen::Skipped(Skip::Special)
    }
}

pub fn stamp(file: &Metadata, began: Duration) -> Stamp {
    // A file system that keeps no fractions may tick as rarely as every two seconds.
    let tick = Duration::from_millis(if file.ctime_nsec() == 0 { 3000 } else { 100 });
    if Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32) + tick > began {
        return UNSETTLED;
    }
    let mut hasher = DefaultHasher::new();
    [file.ctime(), file.ctime_nsec(), file.mtime(), file.mtime_nsec()].hash(&mut hasher);
    [file.ino(), file.len(), file.mode().into()].hash(&mut hasher);
    hasher.finish()
}

/// In no particular order.
fn in_parallel<T: Sync, R: Send>(jobs: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<(&T, R)> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let mine = std::iter::from_fn(|| jobs.get(next.fetch_add(1, Ordering::Relaxed)));
        mine.map(|job| (job, work(job))).collect::<Vec<_>>()
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let threads = cores.min(MOST_THREADS).min(jobs.len() / FOLDERS_PER_THREAD);
    thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(worker)).collect();
        let mut results = worker();
        for other in others {
            results.extend(other.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
        results
    })
}
