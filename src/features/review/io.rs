//! The review's work on checkpoints.

use crate::checkpoint::Compared;
use crate::diff::notes::Anchor;
use crate::diff::{Comparison, Pick, Staging};
use crate::features::timeline::io::{CheckpointWork, with_checkpoints};
use crate::features::work::Holds;

/// It also follows the lines of the notes with these anchors.
pub fn compare(compared: Compared, anchors: Vec<Anchor>) -> CheckpointWork<Comparison> {
    with_checkpoints("compare", move |tracker| tracker.compare(compared, anchors)).holding(Holds::Nothing)
}

pub fn stage(pick: Box<Pick>) -> CheckpointWork<Staging> {
    with_checkpoints("stage", move |tracker| tracker.stage(&pick))
}
