//! What one worker has to work with: its workspace and its process. Both serve one item after another.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::branch::Tips;
use super::plan_file::PlanInWorkspace;
use super::worker::WorkerProcess;
use super::{ConductorError, TaskScope, last_check};
use crate::config::worktree;
use crate::features::conductor::SandboxUse;
use crate::features::conductor::item::{Base, SavedConversation};
use crate::features::conductor::protocol::{Assignment, Role, ToWorker};
use crate::features::conductor::task::Done;
use crate::git::ObjectId;
use crate::pi::trust;
use crate::workspace::hooks::Hooks;
use crate::workspace::uncommitted::Snapshots;
use crate::workspace::{Original, Workspace};

/// pi keeps a whole conversation in memory, so a worker is replaced after this many items.
const ITEMS_PER_WORKER: usize = 50;

#[derive(Default)]
pub(super) struct Workbench {
    /// This comes before the workspace, so that it has ended when its files are removed.
    worker: Option<WorkerProcess>,
    items_served: usize,
    site: Option<ItemWorkspace>,
    /// The next workspace gets the name of the last. Its path is in the system prompt, which a provider has cached.
    last_name: Option<String>,
    snapshots: Option<Snapshots>,
}

/// A workspace that has been prepared for an item.
pub(super) struct ItemWorkspace {
    pub workspace: Workspace,
    pub hooks: Hooks,
    /// There is none if the plan is no file of the project.
    pub plan: Option<PlanInWorkspace>,
    /// Its ignored folders have the packages that the lock files of this tree name.
    pub installed_for: ObjectId,
}

/// What a workspace is made from.
pub(super) struct Start {
    pub base: Base,
    /// These untracked paths of the user's are in no tree, and are brought as if they were ignored.
    also_brought: Vec<PathBuf>,
}

pub(super) enum Present {
    At(Start),
    /// The branch is at this commit, and no longer has the last tip that the run saw.
    Rewritten(ObjectId),
}

impl Workbench {
    pub fn prepared(&mut self) -> Result<&mut ItemWorkspace, ConductorError> {
        self.site.as_mut().ok_or(ConductorError::NotPrepared)
    }

    /// There is none outside git.
    pub fn workspace(&self) -> Option<&Workspace> {
        self.site.as_ref().map(|site| &site.workspace)
    }

    pub fn prepare(&mut self, scope: &TaskScope, saved: Option<SavedConversation>) -> Result<Done, ConductorError> {
        let attempt = scope.attempt()?;
        let (session, name) = saved.map(|saved| (saved.session, saved.workspace)).unzip();
        if attempt.base.is_none() && session.is_none() {
            self.items_served += 1;
            self.worker.take_if(|_| self.items_served.is_multiple_of(ITEMS_PER_WORKER));
        }
        let mut changed_ignored = BTreeSet::new();
        let sandbox = scope.sandbox_use();
        if scope.is_in_place() {
            self.start_worker(scope, session.as_deref())?;
            return Ok(Done::Prepared {
                base: None,
                workspace: None,
                is_plan_committed: false,
                changed_ignored,
                sandbox,
            });
        }

        let start = match &attempt.base {
            Some(base) => self.start_again(scope, base)?,
            None => match self.present(scope)? {
                Present::At(start) => start,
                Present::Rewritten(tip) => return Ok(Done::Rewritten(tip)),
            },
        };
        // In the middle of an item, the agent's conversation is worth more than a fresh copy of what it has deleted.
        if attempt.base.is_none() && self.site.as_ref().is_some_and(|site| site.workspace.has_lost_a_folder()) {
            changed_ignored = self.close();
        }
        let mut site = match self.site.take() {
            // Most often the item before has landed as it was captured.
            Some(site) if site.workspace.holds(&start.base.tree) => site,
            Some(mut site) => {
                site.workspace.check_out(&start.base.commit)?;
                site
            }
            None => {
                let workspace = create_workspace(scope, &start, name.flatten().or(self.last_name.take()).as_deref())?;
                self.last_name = Some(workspace.name());
                let installed_for = scope.brief.overall.first_tree.clone().unwrap_or_else(|| start.base.tree.clone());
                ItemWorkspace { workspace, hooks: Hooks::of(&scope.git())?, plan: None, installed_for }
            }
        };
        site.plan = PlanInWorkspace::as_checked_out(scope, &site.workspace);
        if let Some(files) = &attempt.files {
            site.workspace.check_out(files)?;
        }
        last_check::catch_up_on_installs(
            scope,
            &mut site,
            &start.base,
            attempt.files.as_ref().unwrap_or(&start.base.tree),
        )?;
        site.workspace.renew_git_folder(&start.base.commit)?;
        let workspace = Some(site.workspace.name());
        let is_plan_committed = scope.brief.plan.commits && site.plan.as_ref().is_some_and(PlanInWorkspace::is_in_base);
        self.site = Some(site);
        self.start_worker(scope, session.as_deref())?;
        Ok(Done::Prepared { base: Some(start.base), workspace, is_plan_committed, changed_ignored, sandbox })
    }

    /// The tip of the run's branch, or in a run with no commits the user's files as they are.
    pub fn present(&mut self, scope: &TaskScope) -> Result<Present, ConductorError> {
        let git = scope.git();
        if scope.brief.plan.commits {
            let tips = Tips::read(scope)?;
            let base = match tips.of_run {
                Some(tip) if tips.is_rewritten(scope)? => return Ok(Present::Rewritten(tip)),
                Some(commit) => Base { tree: git.tree_of(&commit)?, commit, is_made_up: false },
                None => made_up(scope, git.empty_tree()?)?,
            };
            return Ok(Present::At(Start { base, also_brought: needed_files(scope) }));
        }
        let snapshots = match &mut self.snapshots {
            Some(snapshots) => snapshots,
            none => none.insert(Snapshots::of(&git, &scope.place.scratch)?),
        };
        let snapshot = snapshots.take(&own_folders(scope))?;
        Ok(Present::At(Start { base: made_up(scope, snapshot.tree)?, also_brought: snapshot.left_out }))
    }

    /// No ref keeps a commit that was made up, so git may have removed it during a long pause.
    fn start_again(&mut self, scope: &TaskScope, base: &Base) -> Result<Start, ConductorError> {
        let is_gone = base.is_made_up && scope.git().tree_of(&base.commit).is_err();
        let base = if is_gone { made_up(scope, base.tree.clone())? } else { base.clone() };
        Ok(match self.present(scope)? {
            Present::At(present) => Start { base, ..present },
            Present::Rewritten(_) => Start { base, also_brought: needed_files(scope) },
        })
    }

    fn start_worker(&mut self, scope: &TaskScope, session: Option<&Path>) -> Result<(), ConductorError> {
        self.worker.take_if(|worker| worker.has_ended());
        if self.worker.is_none() {
            let workspace = if scope.is_in_place() { None } else { Some(&self.prepared()?.workspace) };
            self.worker = Some(WorkerProcess::start(scope, workspace, session).map_err(ConductorError::NoWorker)?);
        }
        Ok(())
    }

    pub fn assign(
        &mut self,
        scope: &TaskScope,
        assignment: Box<Assignment>,
        session: Option<PathBuf>,
    ) -> Result<(), ConductorError> {
        // The verifier reads the candidate exactly as it will be committed.
        if let Some(ItemWorkspace { workspace, plan, .. }) = &mut self.site
            && assignment.role != Role::Verifier
        {
            workspace.give_git_folder_back()?;
            if let Some(plan) = plan {
                plan.lend(scope, workspace)?;
            }
        }
        self.start_worker(scope, session.as_deref())?;
        self.tell(&ToWorker::Assign(assignment));
        Ok(())
    }

    pub fn tell(&self, message: &ToWorker) {
        if let Some(worker) = &self.worker {
            worker.send(message);
        }
    }

    /// Returns the ignored files and folders that had changed in the workspace.
    pub fn close(&mut self) -> BTreeSet<String> {
        let Self { worker, site, last_name, .. } = std::mem::take(self);
        self.last_name = last_name;
        drop(worker);
        site.and_then(|site| site.workspace.changed_ignored().ok()).into_iter().flatten().collect()
    }
}

/// A base for files that no commit of the user's has. The agent still finds their history behind it.
fn made_up(scope: &TaskScope, tree: ObjectId) -> Result<Base, ConductorError> {
    let git = scope.git();
    let commit = match git.head()? {
        Some(head) if git.tree_of(&head)? == tree => head,
        head => git.trial_commit(&tree, &Vec::from_iter(&head))?,
    };
    Ok(Base { commit, tree, is_made_up: true })
}

pub(super) fn create_workspace(
    scope: &TaskScope,
    start: &Start,
    name: Option<&str>,
) -> Result<Workspace, ConductorError> {
    let TaskScope { brief, place } = scope;
    // A worktree lacks its checkout's ignored files, and a project that is installed there knows that path.
    let origin = worktree::counterpart(&place.paths, scope.top()).map(|top| top.components().collect::<PathBuf>());
    let checkouts =
        [scope.top().to_owned()].into_iter().chain(origin.filter(|top| top.join(".git").exists())).collect();
    let original = Original {
        branch: brief.project.branch.clone(),
        also_brought: start.also_brought.clone(),
        own_folders: own_folders(scope),
        refuses_pushes: matches!(scope.sandbox_use(), SandboxUse::Proven(_)),
        ..Original::new(&place.paths, &scope.environment(), checkouts)
    };
    Ok(Workspace::create(original, &start.base.commit, name)?)
}

fn own_folders(scope: &TaskScope) -> Vec<PathBuf> {
    let (place, paths) = (scope.place, &scope.place.paths);
    let ours = [&paths.data, &paths.state, &paths.cache, &place.scratch];
    ours.into_iter()
        .chain(&place.agent_dir)
        .map(|folder| folder.canonicalize().unwrap_or_else(|_| folder.clone()))
        .collect()
}

/// What the user's pi loads from the project, and the specifications beside the plan, from the top. A worker needs
/// these, committed or not.
fn needed_files(scope: &TaskScope) -> Vec<PathBuf> {
    let folder = &scope.brief.project.folder;
    let mut files = trust::project_resources(folder, scope.top());
    files.extend(scope.place.pi_args.for_worker().iter().map(|word| folder.join(word)).filter(|path| path.is_file()));
    files.extend(scope.brief.plan.specifications.iter().cloned());
    files.iter().filter_map(|file| Some(file.strip_prefix(scope.top()).ok()?.components().collect())).collect()
}
