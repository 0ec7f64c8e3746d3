//! Turns a scan into a checkpoint, storing the files that changed.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use nix::fcntl::OFlag;

use super::cache::{Cache, Known};
use super::listing::{self, Node, Skip, join, on_disk};
use super::record::{Checkpoint, RepositoryState};
use super::scan::{Scan, Seen, UNSETTLED};
use super::store::Store;
use crate::timeline::{CheckpointError, CheckpointId};

const PROGRESS_EVERY: Duration = Duration::from_millis(100);
/// Opening a file costs about as much as reading this many bytes.
const COST_OF_OPENING: u64 = 4096;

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

fn keep(store: &Store, path: &Path, largest: u64) -> Result<Option<Node>, CheckpointError> {
    Ok(Some(match read(path, largest) {
        Ok(Content::File(bytes, mode)) => Node::File(store.write(&bytes)?, mode),
        Ok(Content::Link(target)) => Node::Link(store.write(&target)?),
        Ok(Content::Skipped(why)) => Node::Skipped(why),
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(_) => Node::Skipped(Skip::Unreadable),
    }))
}

pub(super) fn take(
    store: &Store,
    top: &Path,
    scan: Scan,
    cache: &mut Cache,
    largest: u64,
    progress: &mut dyn FnMut(usize, usize),
) -> Result<CheckpointId, CheckpointError> {
    let intact = cache.checkpoint.is_some_and(|id| store.mark(id).exists());
    let stored = |id| intact || store.has(id);

    let mut to_store = 0;
    let mut settled = Vec::with_capacity(scan.folders.len());
    for folder in &scan.folders {
        let known = cache.folders.get(&folder.path);
        let nodes = folder.entries.iter().enumerate().map(|(at, (name, seen))| match *seen {
            Seen::File { size, .. } if size > largest => Some(Node::Skipped(Skip::Oversized)),
            Seen::File { stamp, .. } => {
                let node = known.and_then(|known| known.unchanged(at, name, stamp));
                let node = node.filter(|node| node.content().is_some_and(stored));
                to_store += usize::from(node.is_none());
                node
            }
            Seen::Skipped(why) => Some(Node::Skipped(why)),
            Seen::Folder { .. } | Seen::Gone => None,
        });
        settled.push(nodes.collect::<Vec<_>>());
    }

    let (mut done, mut told) = (0, Instant::now());
    let mut folders = HashMap::<Vec<u8>, Known>::with_capacity(scan.folders.len());
    for (folder, nodes) in scan.folders.into_iter().zip(settled).rev() {
        let (mut listing, mut stamps) = (Vec::with_capacity(nodes.len()), Vec::with_capacity(nodes.len()));
        for ((name, seen), node) in folder.entries.into_iter().zip(nodes) {
            let node = match (node, seen) {
                (None, Seen::File { size, .. }) => {
                    if told.elapsed() >= PROGRESS_EVERY {
                        progress(done, to_store);
                        told = Instant::now();
                    }
                    done += 1;
                    cache.unsaved_bytes += size + COST_OF_OPENING;
                    keep(store, &on_disk(top, &join(&folder.path, &name)), largest)?
                }
                (_, Seen::Folder { mode }) => {
                    folders.get(&join(&folder.path, &name)).map(|below| Node::Folder(below.id, mode))
                }
                _ => node,
            };
            if let Some(node) = node {
                listing.push((name, node));
                stamps.push(if let Seen::File { stamp, .. } = seen { stamp } else { UNSETTLED });
            }
        }
        let id = match cache.folders.get(&folder.path) {
            Some(known) if known.listing == listing && stored(known.id) => known.id,
            _ => store.write(&listing::encode(&listing))?,
        };
        folders.insert(folder.path, Known { id, listing, stamps });
    }

    let top = folders.get(&b""[..]).ok_or_else(|| CheckpointError::io("read", top)(io::ErrorKind::NotFound.into()))?.id;
    let head = Some(String::from_utf8_lossy(&scan.head).trim().to_owned()).filter(|head| !head.is_empty());
    let repositories = vec![RepositoryState { head, ..RepositoryState::default() }];
    let id = store.record(&Checkpoint { top, repositories })?;
    cache.checkpoint = id.0.parse().ok();
    cache.folders = folders;
    Ok(id)
}
