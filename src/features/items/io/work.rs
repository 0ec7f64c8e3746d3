//! The work that items request.

use std::path::PathBuf;
use std::sync::Arc;

use super::{BoxEdit, commit, edit_boxes, require_program, survey};
use crate::checkpoint::Change;
use crate::diff::FileDiff;
use crate::features::Problem;
use crate::features::items::commit::{CommitRequest, Committed, PreparedCommit};
use crate::features::items::setup::Survey;
use crate::features::timeline::io::{CheckpointWork, tracker, with_checkpoints};
use crate::features::work::{Lane, Work};

/// This fails if the plan cannot be read, or if the check's program cannot be found.
pub fn survey_project(plan: Option<PathBuf>, check_program: Option<String>) -> Work<Survey, Problem> {
    Work::new("survey project", Lane::Files, move |place, _| {
        if let Some(program) = check_program {
            require_program(&program, &place.environment)?;
        }
        Ok(survey(plan.as_deref(), &place.environment, place.settings.checkpoints.enabled)?)
    })
}

/// Changes these boxes of the plan, and no other byte, and then gives its text.
pub fn edit_plan(path: PathBuf, edit: BoxEdit) -> Work<Arc<str>, Problem> {
    Work::new("edit plan", Lane::Files, move |_, _| Ok(edit_boxes(&path, edit)?))
}

pub fn diff(changes: Vec<Change>) -> CheckpointWork<Vec<FileDiff>> {
    with_checkpoints("measure item", move |tracker| tracker.diff(&changes))
}

pub fn prepare_commit(request: CommitRequest) -> CheckpointWork<PreparedCommit> {
    Work::new("prepare commit", Lane::Checkpoints, move |place, kept| {
        let tracker = tracker(place, kept);
        tracker.require_enabled()?;
        let now = tracker.take_last_scan()?;
        Ok(commit::prepare(tracker.lend()?, &request, &now, &place.scratch.join("commit-index"))?)
    })
}

/// `git commit` has run, so the user's index must follow.
pub fn conclude_commit(request: CommitRequest) -> CheckpointWork<Committed> {
    with_checkpoints("conclude commit", move |tracker| Ok(commit::conclude(tracker.lend()?, &request)?))
}
