//! `pi-suite run --worktree NAME`: the run is checked in the user's folder, and then moves into the worktree.

use std::path::{Path, PathBuf};

use pi_suite::config::paths::Paths;
use pi_suite::features::workflow::Program;
use pi_suite::os::Environment;
use pi_suite::pi::trust;
use pi_suite::worktree::start::Started;
use pi_suite::worktree::{Repository, WorktreeError};

use super::printer::Printer;
use super::{Options, UsageError, plan, workflow};
use crate::cli::Failure;
use crate::cli::worktree::{self, Consent};

const UNTRUSTED: &str = "pi does not trust this project, so it runs without the project's extensions, skills and \
                         settings. Trust it in pi-suite tui in your checkout, or add -- --approve.";

/// The worktree of a run, once it is ready.
pub struct Place {
    folder: PathBuf,
    /// Where the run's plan is for an agent that works there.
    plan: Option<PathBuf>,
}

/// Returns `None` if the command line names no worktree.
pub fn prepare(options: &Options, paths: &Paths, printer: &mut Printer) -> Result<Option<Place>, Failure> {
    let Some(name) = &options.worktree else { return Ok(None) };
    let mut repository = Repository::of(&Environment::here()?, paths).map_err(UsageError::from)?;
    let plan = options.workflow.as_deref().filter(|name| plan::is_plan(name)).map(Path::new);
    let mut files = Vec::new();
    if options.resume {
        repository.find(name).map_err(UsageError::from)?;
    } else {
        let stores = workflow::read_stores(paths)?;
        files.extend(plan.map(Path::to_owned));
        for named in options.workflow.as_deref().into_iter().chain(options.plan.review_workflow()) {
            files.extend(stores.files_of(named));
        }
    }
    let consent = if options.yes { Consent::Given } else { Consent::AskIfPossible };
    let Started { worktree, folder, notes } = match worktree::start(&mut repository, name, &files, consent, paths) {
        Ok(started) => started,
        Err(error @ WorktreeError::SetupFailed { .. }) => return Err(error.into()),
        Err(error) => return Err(UsageError::from(error).into()),
    };
    printer.warn_of(notes);
    let is_decided = options.pi_args().has(&["--approve", "-a", "--no-approve", "-na"]);
    if !is_decided && trust::has_untrusted_resources(paths, &folder, &worktree.folder) {
        printer.warn_of([UNTRUSTED.to_owned()]);
    }
    Ok(Some(Place { plan: plan.map(|plan| repository.same_place_in(&worktree, plan)), folder }))
}

/// Moves this process into `place`, if there is one, and returns the steps to run there.
pub fn enter(
    place: Option<Place>,
    program: Option<Program>,
    options: &Options,
    paths: &Paths,
) -> Result<Option<Program>, Failure> {
    let Some(place) = place else { return Ok(program) };
    std::env::set_current_dir(&place.folder)?;
    // A workflow's steps are whole. A plan's steps name its file, and that must be the worktree's.
    let Some(file) = place.plan else { return Ok(program) };
    let loaded = plan::load(&file, &options.plan, options.plan_purpose(), paths).map_err(UsageError::from)?;
    Ok(Some(loaded.program))
}
