//! An item's candidate is one tree. That tree is captured, checked, and then committed or kept.

use super::workbench::{ItemWorkspace, Workbench};
use super::{ConductorError, TaskScope, plan_file, store};
use crate::checkpoint::{Tally, TreeChange, changes};
use crate::features::conductor::item::Measured;
use crate::features::conductor::prompts;
use crate::features::conductor::task::Done;
use crate::git::{self, ObjectId};
use crate::os::atomic::{self, Durability};
use crate::text;
use crate::workspace::Capture;
use crate::workspace::hooks::HookVerdict;

const CAUSE_CHARACTERS: usize = 400;

pub(super) fn capture(scope: &TaskScope, bench: &mut Workbench) -> Result<Done, ConductorError> {
    if scope.is_in_place() {
        plan_file::take_ticks_back(scope)?;
        return Ok(Done::Captured { files: None, plan_moves_to: None, objections: Vec::new(), is_unchanged: false });
    }
    let ItemWorkspace { workspace, plan, installed_for, .. } = bench.prepared()?;
    let plan_moves_to = plan.as_mut().map(|plan| plan.take_back(scope, workspace, true)).transpose()?.flatten();
    let base = scope.base()?;
    let Capture { tree, withheld } = workspace.capture(&base.commit)?;
    // An agent that changes a lock file installs what it adds.
    installed_for.clone_from(&tree);
    let mut objections: Vec<String> = withheld.iter().map(ToString::to_string).collect();
    if scope.attempt()?.had_conflicts {
        let marked = scope.git().files_with_new_markers(&base.tree, &tree)?;
        objections.extend(marked.iter().map(|path| format!("{path} still has the markers of a conflict")));
    }
    let is_unchanged = change_to(scope, &tree)?.differences(&scope.git())?.is_empty();
    Ok(Done::Captured { files: Some(tree), plan_moves_to, objections, is_unchanged })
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
            match hooks.run_before_commit(workspace, &base.commit, &scope.brief.commit_message, &supervisor)? {
                HookVerdict::Refused(failure) => return Ok(Done::CommitRefused(failure)),
                HookVerdict::Accepted { message, tree: Some(edited) } if edited != *files => {
                    return Ok(Done::HooksEdited { files: edited, message });
                }
                HookVerdict::Accepted { message, .. } => message,
            }
        }
    };
    Ok(Done::Committed(Some(commit_as_user(scope, files, &message)?)))
}

pub(super) fn try_committing(scope: &TaskScope) -> Result<Done, ConductorError> {
    commit_as_user(scope, &scope.base()?.tree, "Try whether git can commit")?;
    Ok(Done::CanCommit)
}

fn commit_as_user(scope: &TaskScope, files: &ObjectId, message: &str) -> Result<ObjectId, ConductorError> {
    let made = scope.git().commit_tree(files, &Vec::from_iter(scope.base()?.parent()), message);
    made.map_err(|why| ConductorError::NoCommit(text::preview(why.to_string().trim_end_matches('.'), CAUSE_CHARACTERS)))
}

/// Puts a change into words for a prompt. With none, that is the candidate's.
pub(super) fn quote(scope: &TaskScope, change: Option<TreeChange>) -> Result<Done, ConductorError> {
    let change = match change {
        Some(change) => change,
        None => change_to(scope, scope.files()?)?,
    };
    let diff = changes::diff_of_trees(&scope.git(), &scope.place.scratch, &change)?;
    let patch = prompts::diff::unified(&diff);
    if patch.len() <= scope.brief.overall.quotable(prompts::diff::QUOTED_BYTES) {
        return Ok(Done::Quoted(prompts::diff::quoted(&patch)));
    }
    let file = scope.brief.project.store.join(format!("worker-{}.diff", scope.brief.worker + 1));
    atomic::replace(&file, patch.as_bytes(), Durability::Cached)?;
    Ok(Done::Quoted(prompts::diff::listed(&diff, &file)))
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
    let change = change_to(scope, &files)?;
    let (measured, _) = measure(scope, change.clone())?;
    // An earlier attempt keeps its refs until this one has something to take their place.
    pin(scope, &change, if measured.is_some() { "work" } else { "unchanged" })?;
    Ok(Done::Kept(Some((files, measured))))
}

/// Keeps both trees from git's garbage collection, for as long as the run's report.
pub(super) fn pin(scope: &TaskScope, change: &TreeChange, name: &str) -> Result<(), ConductorError> {
    let number = scope.brief.item.as_ref().map_or(0, |(index, _)| index + 1);
    let prefix = format!("{}/{number}/{name}", store::refs_of(&scope.brief.id));
    let git = scope.git().without_hooks();
    git.set_reference(&format!("{prefix}-before"), &change.old)?;
    Ok(git.set_reference(&format!("{prefix}-after"), &change.new)?)
}

/// The item's change. The plan is the user's, so its tick and its move are left out.
pub(super) fn change_to(scope: &TaskScope, files: &ObjectId) -> Result<TreeChange, ConductorError> {
    let plan = plan_file::path_in_project(scope).into_iter().chain(scope.attempt()?.plan_moves_to.as_deref());
    let except = plan.map(|path| git::bytes_of(path).to_string()).collect();
    Ok(TreeChange { old: scope.base()?.tree.clone(), new: files.clone(), except })
}

/// Also returns the paths that have changed.
pub(super) fn measure(
    scope: &TaskScope,
    change: TreeChange,
) -> Result<(Option<Measured>, Vec<String>), ConductorError> {
    let diff = changes::diff_of_trees(&scope.git(), &scope.place.scratch, &change)?;
    let paths =
        diff.iter().flat_map(|file| file.renamed_from.iter().chain([&file.path])).map(|path| path.to_text()).collect();
    let changes = Tally::of(&diff);
    Ok(((!diff.is_empty()).then_some(Measured { change, changes }), paths))
}
