//! Makes changes on other files than those that they were made on. No file, index or branch of the user's is touched.

use super::{ConductorError, TaskScope, candidate};
use crate::checkpoint::TreeChange;
use crate::features::conductor::item::Measured;
use crate::features::conductor::task::Done;
use crate::git::{MergedTree, ObjectId};

/// Returns the files, and the paths at which they have the markers of a conflict.
pub(super) fn apply(
    scope: &TaskScope,
    onto: &ObjectId,
    changes: &[TreeChange],
) -> Result<(ObjectId, Vec<String>), ConductorError> {
    let git = scope.git();
    let (mut files, mut conflicts) = (onto.clone(), Vec::new());
    for change in changes {
        let common = git.trial_commit(&change.old, &[])?;
        let (ours, theirs) = (git.trial_commit(&files, &[&common])?, git.trial_commit(&change.new, &[&common])?);
        files = match git.merge_commits(&ours, &theirs)? {
            MergedTree::Clean(merged) => merged,
            MergedTree::Conflict { files, marked } => {
                // The next capture writes the plan anew.
                conflicts.extend(files.iter().map(ToString::to_string).filter(|path| !change.except.contains(path)));
                marked
            }
        };
    }
    conflicts.sort();
    conflicts.dedup();
    Ok((files, conflicts))
}

/// Makes earlier work, or its opposite, on the item's base. What that work did to the plan is left out.
pub(super) fn apply_to_base(scope: &TaskScope, changes: &[TreeChange]) -> Result<Done, ConductorError> {
    let base = scope.base()?.clone();
    let changes = changes.iter().map(|change| without_plan(scope, change)).collect::<Result<Vec<_>, _>>()?;
    let (files, conflicts) = apply(scope, &base.tree, &changes)?;
    Ok(Done::Moved { base, files, conflicts })
}

fn without_plan(scope: &TaskScope, change: &TreeChange) -> Result<TreeChange, ConductorError> {
    let git = scope.git().without_hooks();
    let folder = tempfile::tempdir_in(&scope.place.scratch)?;
    let index = git.with_scratch_index(&folder.path().join("index"));
    index.read_tree(&change.old)?;
    let differences = change.differences(&git)?;
    index.set_entries(&differences.iter().map(|found| (&found.path, found.new.clone())).collect::<Vec<_>>())?;
    Ok(TreeChange { new: index.write_tree()?, ..change.clone() })
}

/// If the item is a mend, returns what these files have of the mended item: all that a drop would take out of them.
pub(super) fn whole_of_mended(scope: &TaskScope, files: &ObjectId) -> Result<Option<Measured>, ConductorError> {
    let Some(reversal) = &scope.brief.reversal_of_mended else { return Ok(None) };
    let mend = candidate::change_to(scope, files)?;
    // git may have removed the work of a commit that the user has rewritten, and that must not hold the mend up.
    let Ok((without, conflicts)) = apply(scope, files, &[&[mend.opposite()], &reversal[..]].concat()) else {
        return Ok(None);
    };
    if !conflicts.is_empty() {
        return Ok(None);
    }
    let whole = TreeChange { old: without, ..mend };
    candidate::pin(scope, &whole, "whole")?;
    Ok(candidate::measure(scope, whole)?.0)
}
