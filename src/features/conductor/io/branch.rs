//! The run's branch: where its tip is, moving it, and finding out what it has lost.
//!
//! Commits that cannot land on the user's branch wait on one of the run's own. git alone says whether they still do.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use super::{ConductorError, TaskScope, plan_file};
use crate::features::conductor::listing::Listing;
use crate::features::conductor::task::Done;
use crate::features::workflow::ItemId;
use crate::git::{self, GitError, ObjectId};
use crate::text;
use crate::workspace::landing::Landing;
use crate::workspace::{WorkspaceError, uncommitted};

/// Editors and the user's own git hold the index for a moment now and then.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);
const LOCK_PAUSE: Duration = Duration::from_millis(100);
const NAMED_CLASHES: usize = 5;

pub(super) struct Tips {
    /// There is none if the branch has no commit or is gone, or if the user has left a detached HEAD.
    users: Option<ObjectId>,
    waiting: Option<ObjectId>,
    /// The commit that the next item builds on.
    pub of_run: Option<ObjectId>,
    /// The waiting branch has commits that the user's lacks.
    pub is_waiting: bool,
}

pub(super) enum Move {
    Done,
    /// The branch is no longer where it was read.
    Overtaken,
    /// This continues "as …".
    Refused(String),
}

impl Tips {
    pub fn read(scope: &TaskScope) -> Result<Self, GitError> {
        let (git, brief) = (scope.git(), scope.brief);
        let waiting = git.tip_of(&brief.waiting_branch)?;
        let users = match &brief.project.branch {
            Some(branch) => git.tip_of(branch)?,
            None if git.branch()?.is_none() => git.head()?,
            None => None,
        };
        let is_waiting = match (&waiting, &users) {
            (Some(waiting), Some(users)) => !git.is_ancestor(waiting, users)?,
            (waiting, _) => waiting.is_some(),
        };
        let of_run = if is_waiting { waiting.clone() } else { users.clone().or(brief.overall.last_tip.clone()) };
        Ok(Self { users, waiting, of_run, is_waiting })
    }

    pub fn is_rewritten(&self, scope: &TaskScope) -> Result<bool, GitError> {
        match (&scope.brief.overall.last_tip, &self.of_run) {
            (Some(last), Some(tip)) if last != tip => Ok(!scope.git().is_ancestor(last, tip)?),
            _ => Ok(false),
        }
    }

    /// Moves the user's branch forward to `commit`, which builds on the run's tip. Commits that wait come along.
    pub fn move_users(&self, scope: &TaskScope, commit: &ObjectId) -> Result<Move, ConductorError> {
        let git = scope.git();
        match &self.users {
            None if scope.brief.overall.last_tip.is_some() && !self.is_unborn(scope)? => {
                return Ok(Move::Refused("the branch or commit that the run began on is gone".to_owned()));
            }
            Some(users) if self.is_waiting && !git.is_ancestor(users, commit)? => {
                return Ok(Move::Refused("your branch has moved on".to_owned()));
            }
            _ => {}
        }
        let moved = move_branch(scope, scope.brief.project.branch.as_deref(), self.users.as_ref(), commit);
        if matches!(moved, Move::Done) && self.waiting.is_some() {
            // git refuses if the user has checked it out, and then it is theirs.
            let _ = git.delete_branch(&scope.brief.waiting_branch);
        }
        Ok(moved)
    }

    fn is_unborn(&self, scope: &TaskScope) -> Result<bool, GitError> {
        Ok(scope.brief.project.branch.is_some() && scope.git().branch()? == scope.brief.project.branch)
    }

    pub fn move_waiting(&self, scope: &TaskScope, commit: &ObjectId) -> Move {
        move_branch(scope, Some(&scope.brief.waiting_branch), self.waiting.as_ref(), commit)
    }
}

fn move_branch(scope: &TaskScope, branch: Option<&str>, from: Option<&ObjectId>, to: &ObjectId) -> Move {
    let deadline = Instant::now() + LOCK_PATIENCE;
    loop {
        return match try_to_move(scope, branch, from, to) {
            Ok(moved) => moved,
            Err(WorkspaceError::BranchMoved(_)) => Move::Overtaken,
            Err(WorkspaceError::Unfinished { operation, .. }) => {
                Move::Refused(format!("you were in the middle of a {operation}"))
            }
            Err(error) if error.to_string().contains(".lock") && Instant::now() < deadline => {
                thread::sleep(LOCK_PAUSE);
                continue;
            }
            Err(error) => Move::Refused(text::preview(&error.to_string(), 200)),
        };
    }
}

fn try_to_move(
    scope: &TaskScope,
    branch: Option<&str>,
    from: Option<&ObjectId>,
    to: &ObjectId,
) -> Result<Move, WorkspaceError> {
    let (git, paths) = (scope.git(), &scope.place.paths);
    let checkout = match branch {
        Some(branch) if git.branch()?.as_deref() != Some(branch) => {
            git.checkout_on(branch)?.map(|top| git.at_other(&top, &top.join(".git")))
        }
        _ => Some(git.clone()),
    };
    let mut carried = Vec::new();
    if let Some(checkout) = &checkout {
        // A tick must never clash with the user's edit of a line beside it.
        let tick = |path: &Path, users: &[u8]| {
            (Some(path) == plan_file::path_in_project(scope))
                .then(|| plan_file::with_ticks(scope, users, &scope.brief.owed_ticks))
        };
        let old = from.cloned().map_or_else(|| git.empty_tree(), Ok)?;
        match uncommitted::carry(paths, checkout, (&old, to), tick)? {
            Ok(files) => carried = files,
            Err(clashes) => {
                let named: Vec<String> =
                    clashes.iter().take(NAMED_CLASHES).map(|path| path.display().to_string()).collect();
                return Ok(Move::Refused(format!("they clash with your uncommitted work in {}", named.join(", "))));
            }
        }
    }
    let reason = format!(
        "pi-suite: {}",
        scope.item().map_or("the plan's commits".to_owned(), |item| text::preview(&item.title, 80))
    );
    Landing { branch, from, to, reason: &reason, carried }.carry_out(paths, &git, checkout.as_ref())?;
    Ok(Move::Done)
}

/// An item whose commit the branch lacks is still there after a rebase, an amendment or a squash, and not after a reset.
pub(super) fn audit(scope: &TaskScope, landed: &[(ItemId, ObjectId)], tip: &ObjectId) -> Result<Done, ConductorError> {
    let git = scope.git();
    let (mut dropped, mut rewritten) = (Vec::new(), Vec::new());
    let last_tip = scope.brief.overall.last_tip.as_ref().filter(|last| git.tree_of(last).is_ok());
    let without_equal = match last_tip {
        Some(last) if git.tree_of(last)? == git.tree_of(tip)? => Vec::new(),
        Some(last) => git.commits_dropped(last, tip)?,
        None => landed.iter().map(|(_, commit)| commit.clone()).collect(),
    };
    let plan = plan_at(scope, tip)?;
    for (id, commit) in landed {
        if git.is_ancestor(commit, tip)? {
            continue;
        }
        let is_ticked = plan.find(id).is_some_and(|entry| entry.is_finished);
        if without_equal.contains(commit) && !is_ticked { &mut dropped } else { &mut rewritten }.push(id.clone());
    }
    plan_file::untick(scope, &dropped)?;
    Ok(Done::Audited { dropped, rewritten })
}

/// The listing is empty if the commit has no plan.
fn plan_at(scope: &TaskScope, commit: &ObjectId) -> Result<Listing, GitError> {
    let git = scope.git();
    let wanted = plan_file::path_in_project(scope).map(git::bytes_of);
    let found =
        git.entries_where(commit, |path, mode| mode.is_file() && wanted.is_some_and(|wanted| wanted == path))?;
    let bytes = found.values().next().map(|entry| git.read_blob(&entry.id)).transpose()?.unwrap_or_default();
    Ok(Listing::of_plan(String::from_utf8_lossy(&bytes).into()))
}
