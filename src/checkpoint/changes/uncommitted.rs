//! How the present files differ from HEAD. git checks the old versions out, so its filters and line endings apply.

use std::collections::BTreeMap;
use std::path::Path;

use super::compare::{Lookup, Pair};
use crate::checkpoint::CheckpointError;
use crate::checkpoint::snapshot::listing::{Node, Skip, on_disk};
use crate::checkpoint::snapshot::take::{self, Content};
use crate::checkpoint::snapshot::{Checkpoint, Checkpoints, Store};
use crate::git::{FileMode, Git, GitError, PathState, StatusScope};

/// A larger old version is not read.
const LARGEST_FILE: u64 = 64 << 20;

/// What HEAD has at a path that has changed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum InHead {
    Nothing,
    SameMode,
    OtherMode,
}

pub fn pairs(checkpoints: &Checkpoints, store: &Store, now: &Checkpoint) -> Result<Vec<Pair>, CheckpointError> {
    let git = checkpoints.git_at(b"");
    let mut paths = changed_paths(&git)?;
    paths.retain(|path, _| checkpoints.covers(path));
    let scratch = tempfile::tempdir().map_err(CheckpointError::io("write in", &std::env::temp_dir()))?;
    let old_files = scratch.path().join("files");
    check_out(&git, &paths, &scratch.path().join("index"), &old_files)?;

    let mut present = Lookup::new(store, now.top);
    let mut pairs = Vec::new();
    for (path, in_head) in paths {
        let to = present.node(&path)?;
        let mut from = None;
        if in_head != InHead::Nothing {
            let file = on_disk(&old_files, &path);
            from = Some(match (take::read(&file, LARGEST_FILE).map_err(CheckpointError::io("read", &file))?, to) {
                // git keeps only whether a file may be run, so the other bits are taken to be unchanged.
                (Content::File(bytes, _), Some(Node::File(_, mode))) if in_head == InHead::SameMode => {
                    Node::File(store.write(&bytes)?, mode)
                }
                (Content::File(bytes, mode), _) => Node::File(store.write(&bytes)?, mode),
                (Content::Link(target), _) => Node::Link(store.write(&target)?),
                _ => Node::Skipped(Skip::Oversized),
            });
        }
        if from != to {
            pairs.push(Pair { path, from, to });
        }
    }
    Ok(pairs)
}

fn changed_paths(git: &Git) -> Result<BTreeMap<Vec<u8>, InHead>, GitError> {
    let mut paths = BTreeMap::new();
    for entry in git.status(StatusScope::OwnFiles)? {
        let in_head = match entry.mode_in_head {
            FileMode::SUBMODULE => continue,
            // A path that ends with a slash is a repository of its own.
            _ if entry.path.ends_with(b"/") => continue,
            FileMode::ABSENT => InHead::Nothing,
            mode if mode == entry.mode_in_files => InHead::SameMode,
            _ => InHead::OtherMode,
        };
        // After `git rm --cached`, a file is listed both as removed and as untracked.
        if entry.state != PathState::Untracked || !paths.contains_key(entry.path.as_slice()) {
            paths.insert(entry.path.into(), in_head);
        }
    }
    Ok(paths)
}

/// Writes HEAD's versions into `folder`, through an index of our own.
fn check_out(git: &Git, paths: &BTreeMap<Vec<u8>, InHead>, index: &Path, folder: &Path) -> Result<(), GitError> {
    let in_head = paths.iter().filter(|(_, in_head)| **in_head != InHead::Nothing);
    let in_head: Vec<_> = in_head.map(|(path, _)| path).collect();
    if in_head.is_empty() {
        return Ok(());
    }
    let Some(head) = git.head()? else { return Ok(()) };
    let scratch = git.with_scratch_index(index);
    scratch.read_tree(&head)?;
    scratch.export_files(&in_head, folder)
}
