//! Reads how a repository's index differs from HEAD, and copies the staged blobs into the store.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use git2::Oid;

use super::MEGABYTE;
use super::intake::Intake;
use super::record::Staged;
use crate::checkpoint::CheckpointError;
use crate::git::{FileMode, Git, GitError, IntentToAdd, ObjectId};

/// git is asked for about this much at a time.
const BYTES_PER_CALL: u64 = 32 * MEGABYTE;

pub type Differences = BTreeMap<Vec<u8>, Staged>;

/// No entry of the result has a copy yet.
pub fn differences(git: &Git, head: Option<&ObjectId>) -> Result<Differences, GitError> {
    let base = match head {
        Some(head) => head.clone(),
        None => git.empty_tree()?,
    };
    let mut differences = diff_index(git, &base, IntentToAdd::AsEmptyFile)?;
    // What `git add -N` put in the index looks like an empty file, until git is told to hide it.
    let is_empty = |staged: &Staged| matches!(staged, Staged::Entry { id, .. } if id.is_empty_blob());
    if differences.values().any(is_empty) {
        let real = diff_index(git, &base, IntentToAdd::Hidden)?;
        for (path, staged) in &mut differences {
            if is_empty(staged) && real.get(path) != Some(staged) {
                *staged = Staged::IntentToAdd;
            }
        }
    }
    Ok(differences)
}

fn diff_index(git: &Git, base: &ObjectId, intent_to_add: IntentToAdd) -> Result<Differences, GitError> {
    let mut differences = Differences::new();
    for difference in git.diff_index(base, intent_to_add)? {
        let staged = if difference.is_unmerged { Staged::Unmerged } else { difference.new.into() };
        differences.insert(difference.path.into(), staged);
    }
    Ok(differences)
}

/// For each staged blob's id in the user's repository, its copy. A blob that is too large, or missing, has none.
#[derive(Default)]
pub struct Copies(HashMap<ObjectId, Option<Oid>>);

impl Copies {
    /// Gives each entry its copy. git is asked only about the blobs that were not staged last time.
    pub fn fill_in(
        &mut self,
        differences: &mut Differences,
        git: &Git,
        intake: &mut Intake,
        largest: u64,
    ) -> Result<(), CheckpointError> {
        let mut copies = HashMap::new();
        let mut unknown = BTreeSet::new();
        for staged in differences.values() {
            let Staged::Entry { id, mode, .. } = staged else { continue };
            let known = if *mode == FileMode::SUBMODULE { Some(None) } else { self.0.get(id).copied() };
            if let Some(copy) = known.filter(|copy| copy.is_none_or(|copy| intake.holds(copy))) {
                copies.insert(id.clone(), copy);
            } else {
                unknown.insert(id);
                copies.insert(id.clone(), None);
            }
        }

        let mut wanted = Vec::new();
        let mut wanted_bytes = 0;
        let sizes = git.blob_sizes(&Vec::from_iter(unknown))?;
        for (id, &size) in &sizes {
            if size > largest {
                continue;
            }
            // With SHA-1 the id is ours too, and the file in the work tree is often the same blob.
            if let Some(same) = id.as_str().parse().ok().filter(|&same| id.is_sha1() && intake.holds(same)) {
                copies.insert(id.clone(), Some(same));
                continue;
            }
            wanted.push(id);
            wanted_bytes += size;
            if wanted_bytes > BYTES_PER_CALL {
                copy_blobs(git, &wanted, intake, &mut copies)?;
                wanted.clear();
                wanted_bytes = 0;
            }
        }
        copy_blobs(git, &wanted, intake, &mut copies)?;

        for staged in differences.values_mut() {
            if let Staged::Entry { id, copy, .. } = staged {
                *copy = copies.get(id).copied().flatten();
            }
        }
        self.0 = copies;
        Ok(())
    }
}

fn copy_blobs(
    git: &Git,
    ids: &[&ObjectId],
    intake: &mut Intake,
    copies: &mut HashMap<ObjectId, Option<Oid>>,
) -> Result<(), CheckpointError> {
    for (id, bytes) in git.read_blobs(ids)? {
        copies.insert(id, Some(intake.keep(bytes)?));
    }
    Ok(())
}
