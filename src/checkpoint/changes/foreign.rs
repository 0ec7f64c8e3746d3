//! Changes that were made somewhere else: in another work tree, or between two of git's trees. Their files are copied
//! into this work tree's store, so that they are shown and merged like any other change.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::ChangeTracker;
use super::compare::{self, Lookup, Pair, has_content};
use crate::checkpoint::rewind::graft::{self, Edits};
use crate::checkpoint::snapshot::Store;
use crate::checkpoint::snapshot::listing::{Node, Skip};
use crate::checkpoint::{AnyChange, Authorship, Change, CheckpointError, NoCheckpoint, TreeChange};
use crate::diff::{CheckpointId, FileDiff};
use crate::git::{FileMode, Git, ObjectId, RawDifference, TreeEntry};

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

    /// Makes up two checkpoints for each change between trees. They follow on each other, as those of spans do.
    pub fn as_spans(&mut self, changes: Vec<AnyChange>) -> Result<Vec<Change>, NoCheckpoint> {
        let mut spans = Vec::new();
        let mut made_up = Vec::new();
        for change in changes {
            match change {
                AnyChange::Span(span) => spans.push(span),
                AnyChange::Trees(trees) => made_up.push((spans.len() + made_up.len(), trees)),
            }
        }
        if made_up.is_empty() {
            return Ok(spans);
        }
        self.open(None)?;
        let now = self.take(&BTreeSet::new())?;
        let checkpoints = self.checkpoints()?;
        let (git, store) = (checkpoints.git_at(b""), checkpoints.store()?);
        let mut files = store.find(&now)?;
        let mut present = Lookup::new(&store, files.top);
        let pairs = made_up.iter().map(|(_, trees)| pairs_as_files(&git, &store, trees, &mut present));
        let pairs = pairs.collect::<Result<Vec<_>, _>>()?;

        let mut apply = |edits: Edits| {
            let id = graft::record(&store, &files, &edits)?;
            files = store.find(&id)?;
            Ok::<_, CheckpointError>(id)
        };
        apply(pairs.iter().rev().flatten().map(|pair| (pair.path.clone(), pair.from)).collect())?;
        for ((place, _), pairs) in made_up.iter().zip(&pairs) {
            let before = apply(pairs.iter().map(|pair| (pair.path.clone(), pair.from)).collect())?;
            let after = apply(pairs.iter().map(|pair| (pair.path.clone(), pair.to)).collect())?;
            spans.insert(*place, Change::between(before, after, Authorship::default()));
        }
        Ok(spans)
    }
}

/// The diff of a change, with no need of checkpoints. It is worked out in a folder below `scratch`.
pub fn diff_of_trees(git: &Git, scratch: &Path, change: &TreeChange) -> Result<Vec<FileDiff>, CheckpointError> {
    let folder = tempfile::tempdir_in(scratch).map_err(CheckpointError::io("write in", scratch))?;
    let store = Store::share(folder.path())?;
    let pairs = pairs_of(git, &store, &change.differences(git)?)?;
    Ok(compare::diff(&store, &pairs, compare::DIFF_ROOM))
}

/// The pairs of a change as a checkout has them, with its line endings and its permissions.
fn pairs_as_files(
    git: &Git,
    store: &Store,
    change: &TreeChange,
    present: &mut Lookup,
) -> Result<Vec<Pair>, CheckpointError> {
    let mut differences = change.differences(git)?;
    differences.retain(|found| found.old.mode != FileMode::SUBMODULE && found.new.mode != FileMode::SUBMODULE);
    let mut pairs = pairs_of(git, store, &differences)?;
    for (pair, difference) in pairs.iter_mut().zip(&differences) {
        let present = present.node(&pair.path)?;
        // A file that has git's very bytes goes through no filter, and asking git costs a process.
        let is_plain = [pair.from, pair.to]
            .iter()
            .any(|side| has_content(*side) && side.and_then(Node::content) == present.and_then(Node::content));
        for (side, entry) in [(&mut pair.from, &difference.old), (&mut pair.to, &difference.new)] {
            let Some(Node::File(id, mode)) = side else { continue };
            if !is_plain {
                *id = store.write(&git.read_as_file(&entry.id, &difference.path)?)?;
            }
            if let Some(Node::File(_, present_mode)) = present
                && FileMode::of_file(present_mode) == entry.mode
            {
                *mode = present_mode;
            }
        }
    }
    Ok(pairs)
}

/// One pair for each of git's differences, with its blobs as they are.
pub fn pairs_of(git: &Git, store: &Store, differences: &[RawDifference]) -> Result<Vec<Pair>, CheckpointError> {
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
    for difference in differences {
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
