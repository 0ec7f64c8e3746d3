//! Finds what a rewind cannot take back in git: commits, and a deleted repository.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::history::{History, has_own_repository};
use super::index::path_in_repository;
use crate::checkpoint::Remark;
use crate::checkpoint::snapshot::{Checkpoint, Checkpoints};
use crate::git::{self, GitError};
use crate::os::Environment;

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
        let mut revisions: BTreeSet<String> = heads.filter_map(|state| state.head.clone()).collect();
        if revisions.is_empty() {
            continue;
        }
        head_moved = true;
        revisions.extend(earlier.head.iter().map(|head| format!("^{head}")));
        let paths = history.steps.keys().filter_map(|path| path_in_repository(now, folder, path)).collect();
        // If git no longer has one of the commits, the user still hears that HEAD has moved.
        commits.extend(commits_changing(&checkpoints.git_at(folder), &revisions, since, &paths).unwrap_or_default());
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

fn commits_changing(
    environment: &Environment,
    revisions: &BTreeSet<String>,
    since: Timestamp,
    paths: &BTreeSet<Vec<u8>>,
) -> Result<Vec<String>, GitError> {
    let revisions: String = revisions.iter().map(|revision| format!("{revision}\n")).collect();
    let since = format!("--max-age={}", since.as_second());
    let commits = git::ask(environment, &["rev-list", &since, "--stdin"], revisions.as_bytes())?;
    let args =
        ["diff-tree", "--stdin", "-r", "--root", "-z", "--name-only", "--no-renames", "--abbrev", "--format=%x01%h %s"];
    let output = git::ask(environment, &args, &commits)?;

    let mut found = Vec::new();
    for commit in output.split(|&byte| byte == 1) {
        let mut fields = commit.split(|&byte| byte == 0);
        let title = fields.next().unwrap_or_default();
        // git puts a line feed between a commit's title and its first path.
        if fields.any(|path| paths.contains(path.strip_prefix(b"\n").unwrap_or(path))) {
            found.push(String::from_utf8_lossy(title).into_owned());
        }
    }
    Ok(found)
}
