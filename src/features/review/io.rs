//! The review's work on checkpoints and worktrees.

use crate::checkpoint::Compared;
use crate::diff::notes::Anchor;
use crate::diff::{Comparison, Pick, Staging};
use crate::features::Problem;
use crate::features::agents::io::Checkout;
use crate::features::timeline::io::{CheckpointWork, tracker, with_checkpoints};
use crate::features::work::{Holds, Lane, Work};

/// It also follows the lines of the notes with these anchors.
pub fn compare(compared: Compared, anchors: Vec<Anchor>) -> CheckpointWork<Comparison> {
    with_checkpoints("compare", move |tracker| tracker.compare(compared, anchors)).holding(Holds::Nothing)
}

pub fn stage(pick: Box<Pick>) -> CheckpointWork<Staging> {
    with_checkpoints("stage", move |tracker| tracker.stage(&pick))
}

/// This works with checkpoints switched off too, since git has both sides.
pub fn compare_worktree(name: String, anchors: Vec<Anchor>) -> Work<Comparison, Problem> {
    let work = Work::new("compare worktree", Lane::Checkpoints, move |place, kept| {
        let repository = Checkout::of(place).repository()?;
        let worktree = repository.find(&name)?;
        let [old, new] = repository.changes(&worktree)?;
        Ok(tracker(place, kept).compare_trees(&old, &new, worktree.folder, anchors)?)
    });
    work.holding(Holds::Nothing)
}

pub fn tell_worktree(name: String, message: String) -> Work<(), Problem> {
    Work::new("tell worktree", Lane::Apart, move |place, _| Checkout::of(place).tell_worktree(&name, message))
}
