//! Changes that were made somewhere else: in another work tree, or between two of git's trees. Their files are copied
//! into this work tree's store, so that they are shown and merged like any other change.

use std::collections::{BTreeSet, HashMap};

use super::ChangeTracker;
use super::compare::{self, Lookup, Pair};
use crate::checkpoint::rewind::graft::{self, Edits};
use crate::checkpoint::snapshot::Store;
use crate::checkpoint::snapshot::listing::{Node, Skip};
use crate::checkpoint::{Change, CheckpointError, NoCheckpoint};
use crate::diff::CheckpointId;
use crate::git::{FileMode, Git, ObjectId, TreeEntry};

/// A larger blob is not read, and about this many bytes of blobs are in memory at a time.
const MOST_BYTES: u64 = 64 << 20;

impl ChangeTracker {
    /// Returns the same changes with checkpoints of this work tree, even if they were recorded in another.
    pub(super) fn adopt(&mut self, changes: &[Change]) -> Result<Vec<Change>, NoCheckpoint> {
        let Some(first) = changes.first() else { return Ok(Vec::new()) };
        let Some(other) = self.open(Some(&first.before))?.other_store_holding(&first.before)? else {
            return Ok(changes.to_vec());
        };
        let mut paths = BTreeSet::new();
        for change in changes {
            let after = change.after.as_ref().ok_or(CheckpointError::Pruned)?;
            let pairs = compare::pairs(&other, Some(other.find(&change.before)?.top), Some(other.find(after)?.top))?;
            paths.extend(pairs.into_iter().filter(Pair::is_file_change).map(|pair| pair.path));
        }

        let now = self.take(&BTreeSet::new())?;
        let store = self.checkpoints()?.store()?;
        let now = store.find(&now)?;
        let copy = |checkpoint: &CheckpointId| {
            let mut lookup = Lookup::new(&other, other.find(checkpoint)?.top);
            let mut edits = Edits::new();
            for path in &paths {
                let node = lookup.node(path)?.filter(|node| node.listing().is_none());
                if let Some(content) = node.and_then(Node::content) {
                    store.write(&other.read(content)?)?;
                }
                edits.insert(path.clone(), node);
            }
            graft::record(&store, &now, &edits)
        };
        let mut adopted = changes.to_vec();
        for change in &mut adopted {
            change.before = copy(&change.before)?;
            change.after = change.after.as_ref().map(copy).transpose()?;
        }
        Ok(adopted)
    }
}

/// How two of git's trees or commits differ.
pub fn pairs_of_trees(git: &Git, store: &Store, old: &ObjectId, new: &ObjectId) -> Result<Vec<Pair>, CheckpointError> {
    let differences = git.diff_trees(old, new)?;
    let entries = differences.iter().flat_map(|difference| [&difference.old, &difference.new]);
    let blobs = entries.filter(|entry| entry.mode.is_file() || entry.mode == FileMode::LINK);
    let copies = copy_blobs(git, store, &blobs.map(|entry| &entry.id).collect::<Vec<_>>())?;

    let node_of = |entry: &TreeEntry| -> Result<Option<Node>, CheckpointError> {
        Ok(match (entry.mode, copies.get(&entry.id)) {
            (FileMode::ABSENT, _) => None,
            (FileMode::SUBMODULE, _) => {
                Some(Node::File(store.write(format!("Submodule at {}\n", entry.id).as_bytes())?, 0o644))
            }
            (_, None) => Some(Node::Skipped(Skip::Oversized)),
            (FileMode::LINK, Some(&copy)) => Some(Node::Link(copy)),
            (mode, Some(&copy)) => Some(Node::File(copy, mode.0 & 0o777)),
        })
    };
    let mut pairs = Vec::new();
    for difference in &differences {
        pairs.push(Pair {
            path: difference.path.to_vec(),
            from: node_of(&difference.old)?,
            to: node_of(&difference.new)?,
        });
    }
    Ok(pairs)
}

fn copy_blobs(git: &Git, store: &Store, ids: &[&ObjectId]) -> Result<HashMap<ObjectId, git2::Oid>, CheckpointError> {
    let sizes = git.blob_sizes(ids)?;
    let mut batches = vec![Vec::new()];
    let mut bytes_in_batch = 0;
    for (id, &size) in sizes.iter().filter(|(_, size)| **size <= MOST_BYTES) {
        bytes_in_batch += size;
        match batches.last_mut() {
            Some(batch) if bytes_in_batch <= MOST_BYTES => batch.push(id),
            _ => {
                batches.push(vec![id]);
                bytes_in_batch = size;
            }
        }
    }
    let mut copies = HashMap::new();
    for batch in batches {
        for (id, bytes) in git.read_blobs(&batch)? {
            copies.insert(id, store.write(&bytes)?);
        }
    }
    Ok(copies)
}
