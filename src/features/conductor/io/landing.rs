//! Takes a candidate that has passed to the user: its commit to their branch, or its change into their files.
//!
//! Landing twice is harmless, so a run that was killed in the middle simply lands again.

use super::branch::{Move, Tips};
use super::workbench::{ItemWorkspace, Present, Workbench};
use super::{ConductorError, TaskScope, candidate, merging, plan_file};
use crate::features::conductor::item::Base;
use crate::features::conductor::task::{Done, Landing, LandingPlace};
use crate::git::{FileMode, ObjectId};
use crate::workspace::{WorkspaceError, uncommitted};

/// A file may be saved, or a branch be moved, in the very moment of a landing. It is then tried this often.
const TRIES: usize = 5;

pub(super) fn land(
    scope: &TaskScope,
    bench: &mut Workbench,
    commit: Option<ObjectId>,
    may_follow: bool,
) -> Result<Done, ConductorError> {
    let attempt = scope.attempt()?;
    let Some(files) = &attempt.files else { return Ok(Done::Landed(Landing::default())) };
    // Nothing that can fail comes between the landing and the news of it.
    let (measured, paths) = candidate::measure(scope, candidate::change_to(scope, files)?)?;
    let mut landing = Landing { measured, paths, whole: merging::whole_of_mended(scope, files)?, ..Landing::default() };
    let obstacle = match &commit {
        Some(commit) => {
            landing.short_id = Some(scope.git().short_id(commit)?);
            land_commit(scope, bench, commit, may_follow, &mut landing)?
        }
        None if landing.measured.is_some() => land_in_files(scope, files, &mut landing)?,
        None => None,
    };
    if let Some(done) = obstacle {
        return Ok(done);
    }
    if let Some(to) = attempt.plan_moves_to.as_ref().filter(|_| landing.place == LandingPlace::Users) {
        match plan_file::follow_move(scope, to) {
            Ok(file) => landing.plan_file = file,
            Err(error) => landing.warnings.push(format!("Your plan could not be moved to {}: {error}", to.display())),
        }
    }
    Ok(Done::Landed(landing))
}

/// Returns what has happened instead, unless the change has landed.
fn land_in_files(scope: &TaskScope, files: &ObjectId, landing: &mut Landing) -> Result<Option<Done>, ConductorError> {
    let git = scope.git();
    let change = candidate::change_to(scope, files)?;
    candidate::pin(scope, &change, "work")?;
    for moved in change.differences(&git)?.iter().filter(|found| found.new.mode == FileMode::SUBMODULE) {
        let (path, commit) = (&moved.path, &moved.new.id);
        landing.warnings.push(format!(
            "It needs the submodule {path} at {commit}, and your own checkout of that was left as it is"
        ));
    }
    let mut tries = 1;
    loop {
        match uncommitted::merge_into_files(&scope.place.paths, &git, change.differences(&git)?) {
            Err(WorkspaceError::SavedMeanwhile(_)) if tries < TRIES => tries += 1,
            merged => {
                let clashes = merged?.err().map(|paths| paths.iter().map(|path| path.display().to_string()).collect());
                return Ok(clashes.map(Done::Clashed));
            }
        }
    }
}

/// Returns what has happened instead, unless the commit has landed.
fn land_commit(
    scope: &TaskScope,
    bench: &mut Workbench,
    commit: &ObjectId,
    may_follow: bool,
    landing: &mut Landing,
) -> Result<Option<Done>, ConductorError> {
    let base = scope.base()?;
    let mut why = "your branch kept moving".to_owned();
    for tries in 1..=TRIES {
        let tips = Tips::read(scope)?;
        if let Some(tip) = &tips.of_run
            && tips.is_rewritten(scope)?
        {
            return Ok(Some(Done::Rewritten(tip.clone())));
        }
        let moved_tip = tips.of_run.as_ref().filter(|tip| Some(*tip) != base.parent());
        if let Some(tip) = moved_tip {
            if scope.git().is_ancestor(commit, tip)? {
                landing.place = if tips.is_waiting { LandingPlace::Waiting(None) } else { LandingPlace::Users };
                landing.later_tip = Some(tip.clone());
                return Ok(None);
            }
            if may_follow || tips.is_waiting {
                let tip = Base { commit: tip.clone(), tree: scope.git().tree_of(tip)?, is_made_up: false };
                return follow(scope, tip).map(Some);
            }
        }
        let moved = if moved_tip.is_some() || tries == TRIES {
            Move::Refused(why.clone())
        } else {
            tips.move_users(scope, commit)?
        };
        match moved {
            Move::Done => {}
            Move::Overtaken => continue,
            Move::Refused(reason) => match tips.move_waiting(scope, commit) {
                Move::Done => landing.place = LandingPlace::Waiting(Some(reason).filter(|_| !tips.is_waiting)),
                Move::Overtaken => continue,
                Move::Refused(reason) => {
                    why = reason;
                    break;
                }
            },
        }
        let ItemWorkspace { workspace, hooks, .. } = bench.prepared()?;
        let supervisor = scope.supervisor(Some(workspace));
        if let Err(error) = hooks.run_after_commit(workspace, commit, &supervisor) {
            landing.warnings.push(format!("Your post-commit hook could not be run: {error}"));
        }
        return Ok(None);
    }
    Err(ConductorError::NotLanded { commit: commit.to_string(), branch: scope.brief.waiting_branch.clone(), why })
}

/// Merges the candidate onto the run's tip, or in a run with no commits onto the user's files as they are.
pub(super) fn catch_up(scope: &TaskScope, bench: &mut Workbench) -> Result<Done, ConductorError> {
    match bench.present(scope)? {
        Present::Rewritten(tip) => Ok(Done::Rewritten(tip)),
        Present::At(start) if start.base.tree == scope.base()?.tree => Ok(Done::Unmoved),
        Present::At(start) => follow(scope, start.base),
    }
}

/// Makes the item's change on another tip, as a cherry-pick would. So nothing returns that the user has taken away.
fn follow(scope: &TaskScope, tip: Base) -> Result<Done, ConductorError> {
    let (files, conflicts) = merging::apply(scope, &tip.tree, &[candidate::change_to(scope, scope.files()?)?])?;
    Ok(Done::Moved { base: tip, files, conflicts })
}
