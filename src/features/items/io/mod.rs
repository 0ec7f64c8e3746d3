//! Reads and ticks the plan of a run that goes item by item, and looks at the project before one starts.

pub(crate) mod commit;

use std::path::Path;
use std::sync::Arc;

use crate::features::items::check;
use crate::features::items::jobs::{BoxEdit, ItemJob, ItemJobDone};
use crate::features::items::listing::Listing;
use crate::features::items::setup::{NoCommits, SetupError, Survey};
use crate::features::plan::file::{self, PlanFileError};
use crate::features::workflow::ItemSource;
use crate::git::{Git, GitError};
use crate::os::Environment;

pub fn perform(job: ItemJob, environment: &Environment, has_checkpoints: bool) -> Result<ItemJobDone, SetupError> {
    match job {
        ItemJob::Survey { file, check_program } => {
            if let Some(program) = check_program {
                require_program(&program, environment)?;
            }
            Ok(ItemJobDone::Surveyed(survey(file.as_deref(), environment, has_checkpoints)?))
        }
        ItemJob::Plan(path, edit) => Ok(ItemJobDone::Read(edit_boxes(&path, edit)?)),
    }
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
        let text = file::read(&environment.folder.join(plan))?.text;
        let path = environment.folder.join(plan).canonicalize().map_err(|_| PlanFileError::Missing(plan.into()))?;
        let in_checkpoints = top.and_then(|top| path_in_checkpoints(&path, &git.at(&top)));
        found = Some((ItemSource::File { path, in_checkpoints }, text));
    }
    Ok(Survey { file: found, proposed_check: check::proposed_for(&environment.folder), no_commits })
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
    let text = file::read(path)?.text;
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
    file::set_boxes(path, &boxes, ticked).map_err(|error| PlanFileError::unwritable(path, &error))?;
    Ok(file::read(path)?.text)
}
