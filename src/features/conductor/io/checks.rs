//! Runs the checks of a run and of its items. A check that fails is run once more, since it may be flaky.

use std::path::Path;

use super::workbench::Workbench;
use super::{ConductorError, TaskScope, confinement, last_check, old_tests};
use crate::features::conductor::evidence::FailedCheck;
use crate::features::conductor::task::{Checked, Done, WhichCheck};
use crate::git::ObjectId;
use crate::text;
use crate::workspace::Workspace;
use crate::workspace::check::{Check, CheckOutcome, Supervisor};

/// What becomes of a check's changes to tracked files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Edits {
    Kept,
    TakenBack,
}

/// One run of a check, with the files if it has changed them.
pub(super) struct CheckRun {
    pub outcome: CheckOutcome,
    pub edited: Option<ObjectId>,
}

/// Runs each check with `run`, up to the first that fails twice or changes the files.
pub(super) fn run_each(
    scope: &TaskScope,
    checks: &[Check],
    mut run: impl FnMut(&Check) -> Result<CheckRun, ConductorError>,
) -> Result<Checked, ConductorError> {
    let mut checked = Checked::default();
    for (index, check) in checks.iter().enumerate() {
        let mut latest = run(check)?;
        if let Some(failed) = FailedCheck::of(&check.line, &latest.outcome)
            && latest.edited.is_none()
            && !scope.brief.interrupt.is_raised()
        {
            latest = run(check)?;
            checked.flakes.extend(latest.outcome.failure.is_none().then_some(failed));
        }
        if index == 0 {
            checked.tests = latest.outcome.tests.counts;
        }
        checked.failure = FailedCheck::of(&check.line, &latest.outcome);
        checked.edited = latest.edited;
        if checked.failure.is_some() || checked.edited.is_some() {
            break;
        }
    }
    Ok(checked)
}

pub(super) fn first(scope: &TaskScope, bench: &mut Workbench) -> Result<Done, ConductorError> {
    let check = scope.check().ok_or(ConductorError::NotPrepared)?;
    if let Some(workspace) = bench.workspace()
        && let Some(program) = check.argv.first().filter(|program| program.contains('/') && !program.starts_with('/'))
        && !workspace.has(&check.folder.join(program))
    {
        return Err(ConductorError::CheckNotCommitted(text::spelt_out(program)));
    }
    let supervisor = scope.supervisor(bench.workspace());
    let run = |supervisor: &Supervisor| run_once(scope, bench, &check, supervisor, Edits::TakenBack);
    Ok(Done::Checked(confinement::first_check(scope, &check, supervisor, run)?))
}

/// An item's own check is expected to fail before the item, so it is not run a second time.
pub(super) fn before(scope: &TaskScope, bench: &mut Workbench, which: WhichCheck) -> Result<Done, ConductorError> {
    let supervisor = scope.supervisor(bench.workspace());
    let mut run = |check: &Check| run_once(scope, bench, check, &supervisor, Edits::TakenBack);
    Ok(Done::Checked(match (which, scope.own_check()) {
        (WhichCheck::ItemsOwn, Some(own)) => {
            Checked { failure: FailedCheck::of(&own.line, &run(&own)?.outcome), ..Checked::default() }
        }
        _ => run_each(scope, scope.check().as_slice(), run)?,
    }))
}

/// Runs the run's check on the candidate, and then the item's own.
pub(super) fn after(scope: &TaskScope, bench: &mut Workbench, edits: Edits) -> Result<Done, ConductorError> {
    let supervisor = scope.supervisor(bench.workspace());
    let checks: Vec<Check> = scope.check().into_iter().chain(scope.own_check()).collect();
    let mut checked = run_each(scope, &checks, |check| run_once(scope, bench, check, &supervisor, edits))?;
    if checked.failure.is_none() && checked.edited.is_none() && !scope.is_in_place() {
        checked.test_files = old_tests::touched_files(scope)?;
    }
    Ok(Done::Checked(checked))
}

fn run_once(
    scope: &TaskScope,
    bench: &mut Workbench,
    check: &Check,
    supervisor: &Supervisor,
    edits: Edits,
) -> Result<CheckRun, ConductorError> {
    if scope.is_in_place() {
        return Ok(CheckRun { outcome: check.run_in_place(&scope.environment(), supervisor)?, edited: None });
    }
    run_on(scope, &mut bench.prepared()?.workspace, scope.files()?, check, supervisor, edits)
}

/// The workspace must have exactly `files`. The check finds them committed, as they will be wherever the commit is
/// checked out.
pub(super) fn run_on(
    scope: &TaskScope,
    workspace: &mut Workspace,
    files: &ObjectId,
    check: &Check,
    supervisor: &Supervisor,
    edits: Edits,
) -> Result<CheckRun, ConductorError> {
    let base = scope.base()?;
    let head =
        if *files == base.tree { base.commit.clone() } else { scope.git().trial_commit(files, &[&base.commit])? };
    workspace.swap_git_folder(&head)?;
    let mut outcome = check.run_in(workspace, supervisor)?;
    // The work is not to blame if the agent has cleaned away the packages that the check needs.
    if outcome.failure.is_some() && workspace.has_lost_a_folder() && !scope.brief.interrupt.is_raised() {
        workspace.restore_lost_folders()?;
        outcome = check.run_in(workspace, supervisor)?;
    }

    let keeps_edits = edits == Edits::Kept && !scope.brief.interrupt.is_raised();
    let is_wanted = |path: &Path| keeps_edits && last_check::is_lock_file(path);
    let mut edited = workspace.capture_edits(&base.commit, is_wanted)?.filter(|edited| edited != files);
    if edited.take_if(|_| !keeps_edits).is_some() {
        workspace.check_out(files)?;
    }
    Ok(CheckRun { outcome, edited })
}
