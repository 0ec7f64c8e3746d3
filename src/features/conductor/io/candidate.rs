//! An item's candidate is one tree. That tree is captured, checked, and then committed or kept.

use std::path::Path;

use super::workbench::{ItemWorkspace, Workbench};
use super::{ConductorError, TaskScope, confinement, last_check, plan_file, store};
use crate::checkpoint::{TreeChange, changes};
use crate::features::conductor::task::{Done, Measured};
use crate::features::conductor::{Item, marks};
use crate::git::{self, ObjectId};
use crate::text;
use crate::workspace::Capture;
use crate::workspace::check::{CheckFailure, Supervisor};
use crate::workspace::hooks::HookVerdict;

const SUBJECT_CHARACTERS: usize = 120;

pub(super) fn capture(scope: &TaskScope, bench: &mut Workbench) -> Result<Done, ConductorError> {
    if scope.is_in_place() {
        plan_file::take_ticks_back(scope)?;
        return Ok(Done::Captured { files: None, plan_moves_to: None, objections: Vec::new() });
    }
    let ItemWorkspace { workspace, plan, .. } = bench.prepared()?;
    let plan_moves_to = plan.as_mut().map(|plan| plan.take_back(scope, workspace, true)).transpose()?.flatten();
    let base = scope.base()?;
    let Capture { tree, withheld } = workspace.capture(&base.commit)?;
    let mut objections: Vec<String> = withheld.iter().map(ToString::to_string).collect();
    if scope.attempt()?.had_conflicts {
        let marked = scope.git().files_with_new_markers(&base.tree, &tree)?;
        objections.extend(marked.iter().map(|path| format!("{path} still has the markers of a conflict")));
    }
    Ok(Done::Captured { files: Some(tree), plan_moves_to, objections })
}

pub(super) fn check_first(scope: &TaskScope, bench: &mut Workbench) -> Result<Done, ConductorError> {
    if let (Some(check), Ok(site)) = (scope.check(), bench.prepared())
        && let Some(program) = check.argv.first().filter(|program| program.contains('/') && !program.starts_with('/'))
        && !site.workspace.has(&check.folder.join(program))
    {
        return Err(ConductorError::CheckNotCommitted(text::spelt_out(program)));
    }
    let supervisor = scope.supervisor(bench.workspace());
    let failure =
        confinement::first_check(scope, supervisor, |supervisor| Ok(run_check(scope, bench, supervisor, false)?.0))?;
    Ok(Done::Checked { failure, edited: None })
}

pub(super) fn check(scope: &TaskScope, bench: &mut Workbench, keeps_edits: bool) -> Result<Done, ConductorError> {
    let supervisor = scope.supervisor(bench.workspace());
    let (failure, edited) = run_check(scope, bench, &supervisor, keeps_edits)?;
    Ok(Done::Checked { failure, edited })
}

/// The check finds the candidate committed, as it will be wherever the commit is checked out. This also returns the
/// files, if the check has changed them.
fn run_check(
    scope: &TaskScope,
    bench: &mut Workbench,
    supervisor: &Supervisor,
    keeps_edits: bool,
) -> Result<(Option<CheckFailure>, Option<ObjectId>), ConductorError> {
    let check = scope.check().ok_or(ConductorError::NotPrepared)?;
    if scope.is_in_place() {
        return Ok((check.failure_in_place(&scope.environment(), supervisor)?, None));
    }
    let workspace = &mut bench.prepared()?.workspace;
    let base = scope.base()?;
    let files = scope.attempt()?.files.as_ref().unwrap_or(&base.tree);
    let head =
        if *files == base.tree { base.commit.clone() } else { scope.git().trial_commit(files, &[&base.commit])? };
    workspace.swap_git_folder(&head)?;
    let mut failure = check.failure_in(workspace, supervisor)?;
    // The work is not to blame if the agent has cleaned away the packages that the check needs.
    if failure.is_some() && workspace.has_lost_a_folder() && !scope.brief.interrupt.is_raised() {
        workspace.restore_lost_folders()?;
        failure = check.failure_in(workspace, supervisor)?;
    }

    let keeps_edits = keeps_edits && !scope.brief.interrupt.is_raised();
    let is_wanted = |path: &Path| keeps_edits && last_check::is_lock_file(path);
    let mut edited = workspace.capture_edits(&base.commit, is_wanted)?.filter(|edited| edited != files);
    if edited.take_if(|_| !keeps_edits).is_some() {
        workspace.check_out(files)?;
    }
    Ok((failure, edited))
}

pub(super) fn commit(scope: &TaskScope, bench: &mut Workbench) -> Result<Done, ConductorError> {
    let (attempt, base) = (scope.attempt()?, scope.base()?);
    let Some(files) = attempt.files.as_ref().filter(|_| attempt.has_changes()) else {
        return Ok(Done::Committed(None));
    };
    let ItemWorkspace { workspace, hooks, .. } = bench.prepared()?;
    let message = match attempt.hooked_message.clone() {
        Some(message) => message,
        None => {
            let supervisor = scope.supervisor(Some(workspace));
            match hooks.run_before_commit(workspace, &base.commit, &message_of(scope.item()?), &supervisor)? {
                HookVerdict::Refused(failure) => return Ok(Done::CommitRefused(failure)),
                HookVerdict::Accepted { message, tree: Some(edited) } if edited != *files => {
                    return Ok(Done::HooksEdited { files: edited, message });
                }
                HookVerdict::Accepted { message, .. } => message,
            }
        }
    };
    Ok(Done::Committed(Some(scope.git().commit_tree(files, &Vec::from_iter(base.parent()), &message)?)))
}

fn message_of(item: &Item) -> String {
    let subject = text::preview(&item.title.replace("**", ""), SUBJECT_CHARACTERS);
    let summary = item.report.as_ref().map_or("", |report| &report.summary);
    format!("{}\n\n{summary}", if subject.is_empty() { "Do an item of the plan" } else { &subject })
        .trim_end()
        .to_owned()
}

pub(super) fn keep(scope: &TaskScope, bench: &mut Workbench) -> Result<Done, ConductorError> {
    let Ok(base) = scope.base() else {
        if scope.is_in_place() {
            plan_file::take_ticks_back(scope)?;
        }
        return Ok(Done::Kept(None));
    };
    let ItemWorkspace { workspace, plan, .. } = bench.prepared()?;
    if let Some(plan) = plan {
        plan.take_back(scope, workspace, false)?;
    }
    let files = workspace.capture(&base.commit)?.tree;
    let (measured, _) = measure(scope, &files)?;
    // An earlier attempt keeps its refs until this one has something to take their place.
    pin(scope, &files, if measured.is_some() { "work" } else { "unchanged" })?;
    Ok(Done::Kept(Some((files, measured))))
}

/// Keeps the base's files and these from git's garbage collection, for as long as the run's report.
pub(super) fn pin(scope: &TaskScope, files: &ObjectId, name: &str) -> Result<(), ConductorError> {
    let number = scope.brief.item.as_ref().map_or(0, |(index, _)| index + 1);
    let prefix = format!("{}/{number}/{name}", store::refs_of(&scope.brief.id));
    let git = scope.git().without_hooks();
    git.set_reference(&format!("{prefix}-before"), &scope.base()?.tree)?;
    Ok(git.set_reference(&format!("{prefix}-after"), files)?)
}

/// The item's change. The plan is the user's, so its tick and its move are left out.
pub(super) fn change_to(scope: &TaskScope, files: &ObjectId) -> Result<TreeChange, ConductorError> {
    let plan = plan_file::path_in_project(scope).into_iter().chain(scope.attempt()?.plan_moves_to.as_deref());
    let except = plan.map(|path| git::bytes_of(path).to_string()).collect();
    Ok(TreeChange { old: scope.base()?.tree.clone(), new: files.clone(), except })
}

/// Also returns the paths that have changed.
pub(super) fn measure(scope: &TaskScope, files: &ObjectId) -> Result<(Option<Measured>, Vec<String>), ConductorError> {
    let change = change_to(scope, files)?;
    let diff = changes::diff_of_trees(&scope.git(), &scope.place.scratch, &change)?;
    let paths =
        diff.iter().flat_map(|file| file.renamed_from.iter().chain([&file.path])).map(|path| path.to_text()).collect();
    let changes = marks::measure(&diff, &scope.check().map(|check| check.argv).unwrap_or_default());
    Ok(((!diff.is_empty()).then_some(Measured { change, changes }), paths))
}
