//! What a run asks about the project's files.

use crate::diff::{CheckpointId, Look, Scan};
use crate::features::Problem;
use crate::features::timeline::io::{CheckpointWork, tracker};
use crate::features::work::{Lane, Work};
use crate::git::{Git, WorkTree};

/// This works with checkpoints switched off too.
pub fn look(since: Option<CheckpointId>, scan: Scan) -> CheckpointWork<Look> {
    Work::new("look at files", Lane::Checkpoints, move |place, kept| tracker(place, kept).look(since.as_ref(), scan))
}

pub fn check_work_tree() -> Work<WorkTree, Problem> {
    Work::new("check work tree", Lane::Apart, |place, _| Ok(Git::new(&place.environment).work_tree()?))
}
