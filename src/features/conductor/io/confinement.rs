//! The sandbox of a task, and finding out what a first check lacks in it.

use std::path::{Path, PathBuf};
use std::sync::mpsc;

use nix::unistd::{AccessFlags, access};

use super::checks::{self, CheckRun};
use super::{ConductorError, TaskScope};
use crate::config::sandbox::{Allowances, WholePath};
use crate::config::settings::{self, Settings};
use crate::features::conductor::SandboxUse;
use crate::features::conductor::protocol::FromWorker;
use crate::features::conductor::task::Checked;
use crate::features::workflow::SandboxChoice;
use crate::pi::folders;
use crate::sandbox::{self, ItemSandbox, ItemSurroundings, Policy, Refusal, Secrets};
use crate::workspace::Workspace;
use crate::workspace::check::{Check, Supervisor};

impl TaskScope<'_> {
    pub(super) fn sandbox_use(&self) -> SandboxUse {
        if self.brief.plan.sandbox == SandboxChoice::Off {
            return SandboxUse::None("the run was started with --no-sandbox".to_owned());
        }
        sandbox::mechanism_for_items().map_or_else(|why| SandboxUse::None(why.to_string()), SandboxUse::Proven)
    }

    fn agent_dir(&self) -> PathBuf {
        self.place.agent_dir.clone().unwrap_or_else(|| folders::agent(&self.place.paths.home))
    }

    fn secrets(&self) -> Secrets {
        Secrets::find(&self.place.environment, &self.agent_dir())
    }

    /// With no workspace, the item works in the user's own folder.
    pub(super) fn sandbox(&self, workspace: Option<&Workspace>) -> Option<ItemSandbox> {
        let TaskScope { brief, place } = self;
        let SandboxUse::Proven(mechanism) = self.sandbox_use() else { return None };
        // The user may just have added the line that the first check gave them.
        let mut allowed = vec![Settings::load(&place.paths.config).unwrap_or_else(|_| place.settings.clone()).sandbox];
        if let SandboxChoice::Widened(projects) = &brief.plan.sandbox {
            allowed.push(projects.clone());
        }
        let surroundings = ItemSurroundings {
            mechanism,
            environment: &place.environment,
            paths: &place.paths,
            agent_dir: &self.agent_dir(),
            scratch: &place.scratch,
            secrets: &self.secrets(),
            checkouts: workspace.map(|workspace| workspace.checkouts().to_vec()).unwrap_or_default(),
            workspace: workspace.map_or_else(|| vec![brief.project.folder.clone()], Workspace::tops),
            sessions: brief.project.sessions(),
            models: brief.models.iter().map(String::as_str).collect(),
            allowed,
        };
        Some(surroundings.sandbox())
    }

    /// Confines a command, passes on to the conductor what it prints and is refused, and lets that interrupt it.
    pub(super) fn supervisor(&self, workspace: Option<&Workspace>) -> Supervisor {
        let (courier, began, worker) = (self.place.courier.clone(), self.brief.began, self.brief.worker);
        let tell = move |message| courier.send(move |features, cx| features.conductor.hear(cx, began, worker, message));
        let tell_too = tell.clone();
        Supervisor {
            policy: self.sandbox(workspace).map(|sandbox| sandbox.for_commands),
            secrets: self.secrets(),
            on_output: Box::new(move |bytes| tell(FromWorker::Output(bytes))),
            on_refusal: Box::new(move |refusal| tell_too(FromWorker::Refused(refusal))),
            interrupt: self.brief.interrupt.clone(),
        }
    }
}

/// Runs the first check with `run`. If it fails only in the sandbox, that is an error which says what to allow.
pub(super) fn first_check(
    scope: &TaskScope,
    check: &Check,
    mut supervisor: Supervisor,
    mut run: impl FnMut(&Supervisor) -> Result<CheckRun, ConductorError>,
) -> Result<Checked, ConductorError> {
    let (sender, refused) = mpsc::channel();
    let tell = std::mem::replace(&mut supervisor.on_refusal, Box::new(drop));
    supervisor.on_refusal = Box::new(move |refusal| {
        let _ = sender.send(refusal.clone());
        tell(refusal);
    });
    let checked = checks::run_each(scope, std::slice::from_ref(check), |_| run(&supervisor))?;
    let Some(policy) = supervisor.policy.clone().filter(|_| checked.failure.is_some()) else { return Ok(checked) };

    // A write that was refused is not tried outside, where it would be done.
    let mut lacking = Vec::new();
    for refusal in refused.try_iter().filter(is_sandboxs_doing) {
        if !lacking.contains(&refusal) {
            lacking.push(refusal);
        }
    }
    if lacking.is_empty() {
        let mut passes = |policy: Option<Policy>| {
            let interrupt = supervisor.interrupt.clone();
            let quiet = Supervisor { policy, interrupt, ..Supervisor::default() };
            Ok::<_, ConductorError>(!quiet.interrupt.is_raised() && run(&quiet)?.outcome.failure.is_none())
        };
        // A check that passes at a later try, wherever that is, lacks nothing.
        if !passes(None)? || passes(Some(policy.clone()))? {
            return Ok(checked);
        }
        lacking = hidden_needs(&policy, |policy| passes(Some(policy)))?;
    }
    Err(ConductorError::CheckNeedsMore(advice(scope, &lacking)))
}

/// Landlock's error is also the one for a file that the user may not write anyway.
fn is_sandboxs_doing(refusal: &Refusal) -> bool {
    match refusal {
        Refusal::Write(path) => path
            .ancestors()
            .find(|above| above.exists())
            .is_some_and(|nearest| access(nearest, AccessFlags::W_OK).is_ok()),
        Refusal::Read(_) | Refusal::UnplacedWrite(_) => true,
        Refusal::Variable(_) | Refusal::Push | Refusal::Control => false,
    }
}

/// The fewest hidden variables and paths with which the check passes. There are none if it fails with them all.
fn hidden_needs(
    policy: &Policy,
    mut passes: impl FnMut(Policy) -> Result<bool, ConductorError>,
) -> Result<Vec<Refusal>, ConductorError> {
    let variables = policy.hidden_variables.iter().cloned().map(Refusal::Variable);
    let mut needs: Vec<Refusal> = variables.chain(policy.hidden_paths().cloned().map(Refusal::Read)).collect();
    let mut passes_with = |needs: &[Refusal]| passes(policy.revealing(needs));
    if !passes_with(&needs)? {
        return Ok(Vec::new());
    }
    // A check that fails is mostly quick, and most often only one thing is lacking.
    for need in needs.chunks(1) {
        if passes_with(need)? {
            return Ok(need.to_vec());
        }
    }
    for index in (0..needs.len()).rev() {
        let need = needs.remove(index);
        if !passes_with(&needs)? {
            needs.insert(index, need);
        }
    }
    Ok(needs)
}

fn advice(scope: &TaskScope, lacking: &[Refusal]) -> String {
    let paths = &scope.place.paths;
    let shortened = |path: &Path| {
        WholePath(path.strip_prefix(&paths.home).map_or(path.to_owned(), |below| Path::new("~").join(below)))
    };
    let mut allowed = Allowances::default();
    for refusal in lacking {
        match refusal {
            Refusal::Write(path) => allowed.write.push(shortened(place_to_allow(path, &paths.home))),
            Refusal::Read(path) => allowed.read.push(shortened(path)),
            Refusal::Variable(name) => allowed.env.push(name.clone()),
            Refusal::UnplacedWrite(_) | Refusal::Push | Refusal::Control => {}
        }
    }
    allowed.write.dedup();
    let mut named = lacking.iter().map(ToString::to_string).collect::<Vec<_>>().join(", and ");
    if named.is_empty() {
        "something that the check does not name, most likely a write outside the project".clone_into(&mut named);
    }
    if allowed == Allowances::default() {
        allowed.write.push(WholePath("/the/folder".into()));
    }
    let file = shortened(&paths.config.join(settings::FILE)).0;
    format!(
        "{named}. To allow that, add {} to {}, and resume. Or start again with --no-sandbox",
        allowed.line(),
        file.display()
    )
}

/// Programs seldom write only one file, so this is the file's folder, unless that is the whole home folder or above it.
fn place_to_allow<'a>(path: &'a Path, home: &Path) -> &'a Path {
    let outermost_missing = path.ancestors().take_while(|above| !above.exists()).last();
    match (outermost_missing, path.parent()) {
        (Some(missing), _) if missing != path => missing,
        (_, Some(folder)) if !path.is_dir() && !home.starts_with(folder) => folder,
        _ => path,
    }
}
