//! Finds what a rewind cannot take back in git: commits, and a deleted repository.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::history::{History, has_own_repository};
use super::index::path_in_repository;
use crate::checkpoint::Remark;
use crate::checkpoint::snapshot::{Checkpoint, Checkpoints};

const MOST_COMMITS: usize = 20;

pub fn remarks(checkpoints: &Checkpoints, history: &History, now: &Checkpoint, since: Timestamp) -> Vec<Remark> {
    let Some(then) = history.intervals.first().map(|interval| &interval.before) else { return Vec::new() };
    // A checkpoint also lacks the state of a repository that is there and cannot be read.
    if has_own_repository(then) && !has_own_repository(now) && !checkpoints.top().join(".git").exists() {
        return vec![Remark::RepositoryDeleted];
    }
    let mut head_moved = false;
    let mut commits = Vec::new();
    for repository in &now.repositories {
        let folder = &repository.folder;
        let Some(earlier) = then.repositories.iter().find(|earlier| earlier.folder == *folder) else { continue };
        // A turn may have committed on a branch that has been left since.
        let states = history.intervals.iter().flat_map(|interval| &interval.after.repositories).chain([repository]);
        let heads = states.filter(|state| state.folder == *folder && state.head != earlier.head);
        let tips: BTreeSet<_> = heads.filter_map(|state| state.head.as_ref()).collect();
        if tips.is_empty() {
            continue;
        }
        head_moved = true;
        let paths = history.steps.keys().filter_map(|path| path_in_repository(now, folder, path)).collect();
        let found = checkpoints.git_at(folder).commits_changing(&paths, &tips, earlier.head.as_ref(), since);
        // If git no longer has one of the commits, the user still hears that HEAD has moved.
        commits.extend(found.unwrap_or_default().iter().map(ToString::to_string));
    }
    if commits.len() > MOST_COMMITS {
        let more = commits.len() - MOST_COMMITS;
        commits.truncate(MOST_COMMITS);
        commits.push(format!("and {more} more"));
    }
    match commits.is_empty() {
        false => vec![Remark::CommitsHoldIt(commits)],
        true if head_moved => vec![Remark::HeadMoved],
        true => Vec::new(),
    }
}
