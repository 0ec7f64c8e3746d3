//! Turns a scan into a checkpoint, storing the files that changed.
//!
//! A file that is new to us is always read, whatever git's index says of it. git calls a file clean when it would come
//! out the same after filters and line endings, and a checkpoint needs the raw bytes.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use nix::fcntl::OFlag;

use super::cache::{Cache, Known};
use super::intake::Intake;
use super::listing::{self, Node, Skip, join, on_disk};
use super::loose::id_of;
use super::record::Checkpoint;
use super::scan::Scanner;
use super::stamp::UNSETTLED;
use super::store::Store;
use super::walk::{Folder, Seen};
use super::{MEGABYTE, largest_file};
use crate::checkpoint::CheckpointError;
use crate::config::settings::CheckpointLimits;
use crate::diff::CheckpointId;
use crate::os::parallel::in_parallel;

const PROGRESS_EVERY: Duration = Duration::from_millis(100);
/// Opening a file costs about as much as reading this many bytes.
const COST_OF_OPENING: u64 = 4096;
/// For less than this, it is not worth holding on to a pack of the user's, with all the history in it.
const LEAST_COST_TO_LINK: u64 = MEGABYTE / 4;
/// About this much is in memory at a time.
const COST_OF_A_BATCH: u64 = 8 * MEGABYTE;

pub enum Content {
    File(Vec<u8>, u32),
    Link(Vec<u8>),
    Skipped(Skip),
}

/// Follows no link and waits on no pipe, even one that has just taken the file's place.
pub fn read(path: &Path, largest: u64) -> io::Result<Content> {
    let kind = fs::symlink_metadata(path)?;
    if kind.is_symlink() {
        return Ok(Content::Link(fs::read_link(path)?.into_os_string().into_vec()));
    } else if !kind.is_file() {
        return Ok(Content::Skipped(Skip::Special));
    }
    let file = File::options().read(true).custom_flags((OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK).bits()).open(path)?;
    let mut bytes = Vec::with_capacity(kind.len().min(largest) as usize);
    let size = file.take(largest + 1).read_to_end(&mut bytes)? as u64;
    Ok(if size > largest { Content::Skipped(Skip::Oversized) } else { Content::File(bytes, kind.mode() & 0o7777) })
}

/// A file that has to be read, by the number of its folder in the scan and its own number there.
struct Unread {
    folder: usize,
    entry: usize,
    cost: u64,
}

/// A checkpoint in the making.
struct Taking<'a> {
    top: &'a Path,
    limits: CheckpointLimits,
    intake: Intake<'a>,
    folders: Vec<Folder>,
    /// For each entry of each folder, its node once that is known. What has vanished never gets one.
    nodes: Vec<Vec<Option<Node>>>,
}

pub(super) fn take(
    store: &Store,
    scanner: &mut Scanner,
    folders: Vec<Folder>,
    cache: &mut Cache,
    limits: CheckpointLimits,
    progress: &mut dyn FnMut(usize, usize),
) -> Result<CheckpointId, CheckpointError> {
    let top = scanner.top().to_owned();
    let intake = Intake::new(store.folder(), &cache.holders)?;
    let mut taking = Taking { top: &top, limits, intake, folders, nodes: Vec::new() };

    let unread = taking.reuse_unchanged(cache);
    let cost = unread.iter().map(|file| file.cost).sum::<u64>();
    if limits.enabled && cost >= LEAST_COST_TO_LINK {
        taking.intake.use_packs_in(&scanner.object_folders());
    }
    taking.read_all(&unread, progress)?;
    let known = taking.write_listings(cache)?;
    let top = known.get(&b""[..]).ok_or_else(|| CheckpointError::io("read", &top)(io::ErrorKind::NotFound.into()))?.id;

    let mut repositories = Vec::new();
    for repository in scanner.repositories() {
        if limits.enabled {
            repository.copy_staged(&mut taking.intake, largest_file(limits))?;
        }
        repositories.extend(repository.state.clone());
    }
    cache.holders = taking.intake.finish()?;
    cache.folders = known;
    cache.unsaved_bytes += cost;
    store.record(&Checkpoint { top, repositories })
}

impl Taking<'_> {
    /// Fills in the nodes that are known without reading, and returns the files that are left.
    fn reuse_unchanged(&mut self, cache: &Cache) -> Vec<Unread> {
        let mut unread = Vec::new();
        for (number, folder) in self.folders.iter().enumerate() {
            let known = cache.folders.get(&folder.path);
            let mut nodes = Vec::with_capacity(folder.entries.len());
            for (entry, (name, seen)) in folder.entries.iter().enumerate() {
                nodes.push(match *seen {
                    Seen::File { stamp, size } => {
                        let node = known.and_then(|known| known.unchanged(entry, name, stamp));
                        let content = node.and_then(Node::content);
                        if content.is_some_and(|id| !self.limits.enabled || self.intake.still_holds(id)) {
                            node
                        } else {
                            unread.push(Unread { folder: number, entry, cost: size + COST_OF_OPENING });
                            None
                        }
                    }
                    Seen::Oversized(fingerprint) => Some(Node::Oversized(fingerprint)),
                    Seen::Skipped(why) => Some(Node::Skipped(why)),
                    Seen::Folder { .. } | Seen::Gone => None,
                });
            }
            self.nodes.push(nodes);
        }
        unread
    }

    fn read_all(&mut self, unread: &[Unread], progress: &mut dyn FnMut(usize, usize)) -> Result<(), CheckpointError> {
        let largest = largest_file(self.limits);
        let mut told = Instant::now();
        let mut done = 0;
        while done < unread.len() {
            if told.elapsed() >= PROGRESS_EVERY {
                progress(done, unread.len());
                told = Instant::now();
            }
            let batch = first_batch(&unread[done..]);
            let results = in_parallel(batch, |file| {
                let folder = &self.folders[file.folder];
                read_node(&on_disk(self.top, &join(&folder.path, &folder.entries[file.entry].0)), largest)
            });
            for (file, result) in results {
                let Some((node, bytes)) = result else { continue };
                if let Some(id) = node.content().filter(|_| self.limits.enabled) {
                    self.intake.keep_as(id, bytes)?;
                }
                self.nodes[file.folder][file.entry] = Some(node);
            }
            done += batch.len();
        }
        Ok(())
    }

    /// Works from the bottom up, since a listing names those of its folders.
    fn write_listings(&mut self, cache: &Cache) -> Result<HashMap<Vec<u8>, Known>, CheckpointError> {
        let mut written = HashMap::<Vec<u8>, Known>::with_capacity(self.folders.len());
        for (folder, nodes) in self.folders.drain(..).zip(self.nodes.drain(..)).rev() {
            let mut listing = Vec::with_capacity(nodes.len());
            let mut stamps = Vec::with_capacity(nodes.len());
            for ((name, seen), mut node) in folder.entries.into_iter().zip(nodes) {
                if let Seen::Folder { mode } = seen {
                    node = written.get(&join(&folder.path, &name)).map(|below| Node::Folder(below.id, mode));
                }
                if let Some(node) = node {
                    listing.push((name, node));
                    stamps.push(if let Seen::File { stamp, .. } = seen { stamp } else { UNSETTLED });
                }
            }
            let id = match cache.folders.get(&folder.path) {
                Some(known) if known.listing == listing && self.intake.still_holds(known.id) => known.id,
                _ => self.intake.keep(listing::encode(&listing))?,
            };
            written.insert(folder.path, Known { id, listing, stamps });
        }
        Ok(written)
    }
}

fn first_batch(unread: &[Unread]) -> &[Unread] {
    let mut cost = 0;
    for (number, file) in unread.iter().enumerate() {
        cost += file.cost;
        if cost >= COST_OF_A_BATCH {
            return &unread[..=number];
        }
    }
    unread
}

/// The node of a file, with its content if it has any. Returns `None` if the file is gone.
fn read_node(path: &Path, largest: u64) -> Option<(Node, Vec<u8>)> {
    match read(path, largest) {
        Ok(Content::File(bytes, mode)) => Some((Node::File(id_of(&bytes), mode), bytes)),
        Ok(Content::Link(target)) => Some((Node::Link(id_of(&target)), target)),
        Ok(Content::Skipped(why)) => Some((Node::Skipped(why), Vec::new())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(_) => Some((Node::Skipped(Skip::Unreadable), Vec::new())),
    }
}
