//! Reads and ticks the plan of a run that goes item by item, and looks at the project before one starts.

pub(crate) mod commit;
pub mod proposed_check;
mod work;

use std::path::Path;
use std::sync::Arc;

pub(super) use self::work::{conclude_commit, diff, edit_plan, prepare_commit, survey_project};
use crate::features::items::listing::Listing;
use crate::features::items::setup::{NoCommits, SetupError, Survey};
use crate::features::plan::io::{self, PlanFileError};
use crate::features::workflow::{ItemId, ItemSource, TickedBox};
use crate::git::{Git, GitError};
use crate::os::Environment;

#[derive(Debug)]
pub enum BoxEdit {
    Nothing,
    Tick(ItemId),
    Untick(ItemId),
    UntickAllBut(Vec<TickedBox>),
}

pub fn require_program(program: &str, environment: &Environment) -> Result<(), SetupError> {
    match which::which_in(program, std::env::var_os("PATH"), &environment.folder) {
        Ok(_) => Ok(()),
        Err(_) => Err(SetupError::NoSuchProgram(program.to_owned())),
    }
}

pub fn survey(plan: Option<&Path>, environment: &Environment, has_checkpoints: bool) -> Result<Survey, SetupError> {
    let git = Git::new(environment);
    let (top, no_commits) = match git.locate() {
        Ok(None) => (None, Some(NoCommits::OutsideGit)),
        Ok(Some(location)) => (Some(location.top), obstacle_to_commits(&git, has_checkpoints)),
        Err(error) => (None, Some(git_failed(&error))),
    };
    let mut found = None;
    if let Some(plan) = plan {
        let text = io::read(&environment.folder.join(plan))?.text;
        let path = environment.folder.join(plan).canonicalize().map_err(|_| PlanFileError::Missing(plan.into()))?;
        let in_checkpoints = top.and_then(|top| path_in_checkpoints(&path, &git.at(&top)));
        found = Some((ItemSource::File { path, in_checkpoints }, text));
    }
    Ok(Survey { file: found, proposed_check: proposed_check::proposed_for(&environment.folder), no_commits })
}

fn obstacle_to_commits(git: &Git, has_checkpoints: bool) -> Option<NoCommits> {
    if !has_checkpoints {
        return Some(NoCommits::NoCheckpoints);
    }
    match git.knows_identity() {
        Ok(true) => None,
        Ok(false) => Some(NoCommits::NoIdentity),
        Err(error) => Some(git_failed(&error)),
    }
}

fn git_failed(error: &GitError) -> NoCommits {
    NoCommits::GitFailed(error.to_string())
}

fn path_in_checkpoints(path: &Path, at_top: &Git) -> Option<String> {
    let from_top = path.strip_prefix(at_top.folder().canonicalize().ok()?).ok()?.to_str()?;
    at_top.ignored(&[from_top]).ok()?.is_empty().then(|| from_top.to_owned())
}

fn edit_boxes(path: &Path, edit: BoxEdit) -> Result<Arc<str>, PlanFileError> {
    let text = io::read(path)?.text;
    let listing = || Listing::of_plan(Arc::clone(&text));
    let (boxes, ticked) = match edit {
        BoxEdit::Nothing => return Ok(text),
        BoxEdit::Tick(item) => (listing().boxes_of(&[item]), true),
        BoxEdit::Untick(item) => (listing().boxes_of(&[item]), false),
        BoxEdit::UntickAllBut(before) => (listing().new_ticks(&before), false),
    };
    if boxes.is_empty() {
        return Ok(text);
    }
    io::set_boxes(path, &boxes, ticked).map_err(|error| PlanFileError::unwritable(path, &error))?;
    Ok(io::read(path)?.text)
}
