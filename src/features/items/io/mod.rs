//! Looks at the project before a plan's run starts.

mod conductor;
pub mod proposed_check;
mod specifications;

use std::path::{Path, PathBuf};

pub use self::conductor::{kill_strays, listen_to_conductor, read_setup, tell_conductor};
use crate::config::paths::Paths;
use crate::config::sandbox::ProjectWish;
use crate::config::setup::SetupCommand;
use crate::config::trust::Subject;
use crate::features::items::setup::{NoCommits, ProjectSetUp, SetupError, Survey};
use crate::features::plan::io::{self, PlanFileError};
use crate::features::work::{Lane, Work};
use crate::features::workflow::ItemSource;
use crate::features::{self, Problem};
use crate::git::Git;
use crate::os::Environment;
use crate::sandbox;

/// This fails if the plan cannot be read, or if the check's program cannot be found.
pub(super) fn survey_project(plan: Option<PathBuf>, check_program: Option<String>) -> Work<Survey, Problem> {
    Work::new("survey project", Lane::Files, move |place, _| {
        if let Some(program) = check_program {
            require_program(&program, &place.environment)?;
        }
        Ok(survey(plan.as_deref(), &place.environment, &place.paths)?)
    })
}

pub fn require_program(program: &str, environment: &Environment) -> Result<(), SetupError> {
    match which::which_in(program, std::env::var_os("PATH"), &environment.folder) {
        Ok(_) => Ok(()),
        Err(_) => Err(SetupError::NoSuchProgram(program.to_owned())),
    }
}

pub fn survey(plan: Option<&Path>, environment: &Environment, paths: &Paths) -> Result<Survey, SetupError> {
    let top = features::conductor::io::top_of(environment)?;
    let no_commits = match top {
        None => Some(NoCommits::OutsideGit),
        Some(_) if !Git::new(environment).knows_identity()? => Some(NoCommits::NoIdentity),
        Some(_) => None,
    };
    let wish = ProjectWish::of_project(top.as_ref().unwrap_or(&environment.folder))?;
    let sandbox_wish = wish.map(|wish| (wish.clone(), wish.subject.is_trusted(paths)));
    let set_up = top.map(|top| SetupCommand::of_project(&top)).transpose()?.flatten();
    let set_up =
        set_up.map(|command| ProjectSetUp { is_trusted: command.subject.is_trusted(paths), line: command.line });
    let (mut file, mut specifications) = (None, Vec::new());
    if let Some(plan) = plan {
        let text = io::read(&environment.folder.join(plan))?.text;
        let path = environment.folder.join(plan).canonicalize().map_err(|_| PlanFileError::Missing(plan.into()))?;
        specifications = specifications::beside(&path);
        file = Some((ItemSource::File { path }, text));
    }
    let proposed_check = proposed_check::proposed_for(&environment.folder);
    Ok(Survey {
        file,
        specifications,
        proposed_check,
        no_commits,
        set_up,
        sandbox: sandbox::mechanism_for_items(),
        sandbox_wish,
    })
}

pub(super) fn remember_agreement(subject: Subject) -> Work<(), Problem> {
    Work::new("trust", Lane::Files, move |place, _| Ok(subject.trust(&place.paths)?))
}

/// Gives the file that one of pi's tools would really open for this path.
pub(super) fn locate(given: String) -> Work<PathBuf, Problem> {
    Work::new("locate", Lane::Files, move |place, _| {
        Ok(io::locate(&given, &place.environment.folder, &place.paths.home)?)
    })
}
