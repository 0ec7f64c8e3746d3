//! Reads and ticks the plan of a run that goes item by item, and looks at the project before one starts.

pub(crate) mod commit;

use std::path::Path;
use std::sync::Arc;

use crate::checkpoint::snapshot;
use crate::features::items::check;
use crate::features::items::jobs::{BoxEdit, ItemJob, ItemJobDone};
use crate::features::items::listing::Listing;
use crate::features::items::setup::{NoCommits, SetupError, Survey};
use crate::features::plan::file::{self, PlanFileError};
use crate::features::workflow::ItemSource;
use crate::git;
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
    let top = snapshot::locate(environment).ok().flatten().map(|[top, _]| top);
    let knows = |role: &str| git::ask(environment, &["var", role], b"").is_ok();
    let no_commits = match top {
        None => Some(NoCommits::OutsideGit),
        Some(_) if !has_checkpoints => Some(NoCommits::NoCheckpoints),
        Some(_) if !knows("GIT_AUTHOR_IDENT") || !knows("GIT_COMMITTER_IDENT") => Some(NoCommits::NoIdentity),
        Some(_) => None,
    };
    let mut found = None;
    if let Some(plan) = plan {
        let text = file::read(&environment.folder.join(plan))?.text;
        let path = environment.folder.join(plan).canonicalize().map_err(|_| PlanFileError::Missing(plan.into()))?;
        let in_checkpoints = top.and_then(|top| path_in_checkpoints(&path, &top, environment));
        found = Some((ItemSource::File { path, in_checkpoints }, text));
    }
    Ok(Survey { file: found, proposed_check: check::proposed_for(&environment.folder), no_commits })
}

fn path_in_checkpoints(path: &Path, top: &Path, environment: &Environment) -> Option<String> {
    let from_top = path.strip_prefix(top.canonicalize().ok()?).ok()?.to_str()?;
    let ignored = git::ask_allowing_none(&environment.at(top), &["check-ignore", "--", from_top], b"").ok()?;
    ignored.is_empty().then(|| from_top.to_owned())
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
