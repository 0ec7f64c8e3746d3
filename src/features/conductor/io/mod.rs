//! The conductor's work outside. The journal and the locks have one lane, and each worker's [`Workbench`] has another.

mod branch;
mod candidate;
mod checks;
mod confinement;
mod error;
mod landing;
mod last_check;
mod merging;
mod old_tests;
mod plan_file;
pub mod store;
mod workbench;
mod worker;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use self::checks::Edits;
use self::error::ConductorError;
use self::store::{Claim, RunStore};
use self::workbench::Workbench;
use super::item::{Attempt, Base};
use super::journal::Record;
use super::listing::{Listing, OwedTick};
use super::protocol::ToWorker;
use super::run::{Overall, Project};
use super::stored::StoredRun;
use super::task::{Done, Task};
use super::{Conductor, Item, ItemKind, PlanRun, prompts};
use crate::checkpoint::TreeChange;
use crate::features::work::{Holds, Kept, Lane, Work, Workplace};
use crate::features::workflow::{Amount, ItemId, ItemPlan, Program, command_line};
use crate::features::{Context, Problem, Unavailable, plan};
use crate::git::{self, Git, GitError, ObjectId, StatusScope};
use crate::os::Environment;
use crate::os::timed::Interrupt;
use crate::workspace::check::{Check, DEFAULT_LIMIT};

/// It has the worker's number, counted from 1, by which tests can choose a port.
const JOB_VARIABLE: &str = "PI_SUITE_JOB";

/// What a task may know of its run, as that was when the task was given.
pub(super) struct Brief {
    began: Timestamp,
    id: String,
    plan: Arc<ItemPlan>,
    project: Project,
    overall: Overall,
    plan_copy: Option<PathBuf>,
    waiting_branch: String,
    owed_ticks: Vec<OwedTick>,
    owed_unticks: Vec<ItemId>,
    worker: usize,
    worker_name: String,
    /// The worker's item, with its index.
    item: Option<(usize, Item)>,
    /// The items before it that share its commit.
    leads: Vec<Item>,
    commit_message: String,
    /// If the item is a drop, these are the items that it takes out.
    dropped: Vec<ItemId>,
    /// If it is a mend, these changes would take out all that has landed for its item so far.
    reversal_of_mended: Option<Vec<TreeChange>>,
    interrupt: Interrupt,
    /// The user's pi loads the project's own extensions and settings.
    is_trusted: bool,
    declines_dialogs: bool,
    /// All that the run may use, each after its provider's name.
    models: Vec<String>,
}

impl Brief {
    pub fn of(cx: &Context, conductor: &Conductor, worker: usize, interrupt: Interrupt, is_trusted: bool) -> Self {
        let run = conductor.run();
        let item = conductor.item_of(worker).map(|(_, item)| item);
        let (dropped, reversal_of_mended) = match item.map(|item| item.kind) {
            Some(ItemKind::Drop(index)) => (run.sharing_commit_with(index), None),
            Some(ItemKind::Mend(index)) => (Vec::new(), Some(run.reversal_of(index))),
            _ => (Vec::new(), None),
        };
        Self {
            began: run.began,
            id: run.id(),
            plan: Arc::clone(run.plan()),
            project: run.project.clone(),
            overall: run.overall.clone(),
            plan_copy: run.plan_copy(),
            waiting_branch: run.waiting_branch(),
            owed_ticks: conductor.owed_ticks(),
            owed_unticks: conductor.owed_unticks(),
            worker,
            worker_name: run.worker_name(worker),
            item: conductor.item_of(worker).map(|(index, item)| (index, item.clone())),
            leads: item.into_iter().flat_map(|item| run.leads_of(item)).cloned().collect(),
            commit_message: item.map(|item| prompts::commit::message(run, item)).unwrap_or_default(),
            dropped: dropped.into_iter().map(|index| run.items[index].id.clone()).collect(),
            reversal_of_mended,
            interrupt,
            is_trusted,
            declines_dialogs: !cx.is_interactive(),
            models: run.models(cx.catalog()).iter().map(|model| model.name.clone()).collect(),
        }
    }
}

/// One task's surroundings.
struct TaskScope<'a> {
    brief: &'a Brief,
    place: &'a Workplace,
}

impl TaskScope<'_> {
    fn item(&self) -> Result<&Item, ConductorError> {
        Ok(&self.brief.item.as_ref().ok_or(ConductorError::NotPrepared)?.1)
    }

    fn attempt(&self) -> Result<&Attempt, ConductorError> {
        self.item()?.attempt.as_ref().ok_or(ConductorError::NotPrepared)
    }

    fn base(&self) -> Result<&Base, ConductorError> {
        self.attempt()?.base.as_ref().ok_or(ConductorError::NotPrepared)
    }

    /// The tree of the last capture, or before any the base's.
    fn files(&self) -> Result<&ObjectId, ConductorError> {
        Ok(self.attempt()?.files.as_ref().unwrap_or(&self.base()?.tree))
    }

    fn is_in_place(&self) -> bool {
        self.brief.project.top.is_none()
    }

    /// Outside git, the project's folder stands for it.
    fn top(&self) -> &Path {
        self.brief.project.top.as_ref().unwrap_or(&self.brief.project.folder)
    }

    /// The folder of the user's pi, from the top.
    fn folder(&self) -> &Path {
        self.brief.project.folder.strip_prefix(self.top()).unwrap_or(Path::new(""))
    }

    /// The environment of the worker and of its checks.
    fn environment(&self) -> Environment {
        let mut environment = self.place.environment.at(&self.brief.project.folder);
        environment.env.push((JOB_VARIABLE.into(), Some((self.brief.worker + 1).to_string().into())));
        environment
    }

    /// git at the top of the user's checkout.
    fn git(&self) -> Git {
        Git::new(&self.place.environment).at(self.top())
    }

    fn check(&self) -> Option<Check> {
        let step = self.brief.plan.check.as_ref()?;
        Some(self.command(step.action.text(), step.options.timeout))
    }

    fn own_check(&self) -> Option<Check> {
        let own = self.item().ok()?.evidence.own_check.as_ref()?;
        Some(self.command(&own.command, self.brief.plan.own_check_timeout))
    }

    /// A line that cannot be split has no program, and running it is an error.
    fn command(&self, line: &str, timeout: Option<Amount>) -> Check {
        let limit = timeout.and_then(|limit| Duration::try_from(limit.seconds()).ok()).unwrap_or(DEFAULT_LIMIT);
        let argv = command_line::split(line).unwrap_or_default();
        Check { line: line.to_owned(), argv, folder: self.folder().to_owned(), limit }
    }
}

/// The top of the work tree whose commits can hold this folder's files, if there is one.
pub fn top_of(environment: &Environment) -> Result<Option<PathBuf>, GitError> {
    let folder = environment.folder.canonicalize().unwrap_or_else(|_| environment.folder.clone());
    let git = Git::new(environment);
    let top = match git.locate() {
        Ok(Some(location)) => location.top.canonicalize().unwrap_or(location.top),
        Ok(None) => return Ok(None),
        Err(GitError::NotRun(_)) if !folder.ancestors().any(|above| above.join(".git").exists()) => return Ok(None),
        Err(error) => return Err(error),
    };
    // A repository of dotfiles in the home folder often ignores all else.
    let is_ignored = match folder.strip_prefix(&top) {
        Ok(below) if top != folder => !git.at(&top).ignored(&[git::bytes_of(below)])?.is_empty(),
        _ => false,
    };
    Ok((!is_ignored).then_some(top))
}

fn look_at_project(place: &Workplace, began: Timestamp) -> Result<Project, ConductorError> {
    let top = top_of(&place.environment)?;
    let branch = if top.is_some() { Git::new(&place.environment).branch()? } else { None };
    let store = RunStore::of(&place.paths, began).folder().to_owned();
    Ok(Project { folder: place.environment.folder.canonicalize()?, top, branch, store })
}

fn in_journal<T: Send + 'static>(
    name: &'static str,
    perform: impl FnOnce(&Workplace, &mut Option<Claim>) -> Result<T, ConductorError> + Send + 'static,
) -> Work<T, Problem> {
    Work::new(name, Lane::Journal, |place, kept| Ok(perform(place, kept.get_or_insert_with(|| None))?))
}

pub(super) struct Opened {
    pub run: PlanRun,
    /// The items will not see it.
    pub has_uncommitted_work: bool,
}

/// Claims the plan for a new run.
pub(super) fn open(began: Timestamp, program: Program) -> Work<Opened, Problem> {
    let work = in_journal("open run", move |place, claim| {
        let run = PlanRun::new(began, program, look_at_project(place, began)?).ok_or(ConductorError::NotPrepared)?;
        let mut has_uncommitted_work = false;
        if let Some(top) = run.project.top.as_ref().filter(|_| run.plan().commits) {
            let changed = Git::new(&place.environment).at(top).status(StatusScope::OwnFiles)?;
            let is_plan = |path: &[u8]| run.overall.plan_file.as_ref() == Some(&top.join(git::path_of(path)));
            has_uncommitted_work = changed.iter().any(|entry| !is_plan(&entry.path));
        }
        *claim = Some(RunStore::of(&place.paths, began).claim(place, run.overall.plan_file.as_deref())?);
        Ok(Opened { run, has_uncommitted_work })
    });
    work.holding(Holds::Commands)
}

/// Claims the plan again, and gives it as its file has it now. The journal must still have `known_bytes`.
pub(super) fn reopen(run: &PlanRun, known_bytes: Option<u64>) -> Work<Option<Listing>, Problem> {
    let (began, plan_file) = (run.began, run.overall.plan_file.clone());
    let work = in_journal("reopen run", move |place, claim| {
        let store = RunStore::of(&place.paths, began);
        if claim.is_none() {
            let fresh = store.claim(place, plan_file.as_deref())?;
            if known_bytes.is_some_and(|known| known != store.journal_bytes()) {
                return Err(Unavailable::Outdated.into());
            }
            *claim = Some(fresh);
        }
        Ok(plan_file.and_then(|file| plan::io::read(&file).ok()).map(|plan| Listing::of_plan(plan.text)))
    });
    work.holding(Holds::Commands)
}

pub(super) struct Found {
    pub run: PlanRun,
    /// A run that has just been upgraded has none.
    pub journal_bytes: u64,
    /// pi's command line names a model, which then holds for the run too.
    pub is_model_chosen: bool,
}

/// Gives nothing if the run has been pruned, or if another pi-suite is at it.
pub(super) fn find(stored: StoredRun) -> Work<Option<Found>, Problem> {
    let work = in_journal("find run", move |place, _| {
        let (began, upgraded) = match stored {
            StoredRun::Journal { began } => (began, None),
            StoredRun::Upgraded(run) => (run.began, Some(*run)),
        };
        let store = RunStore::of(&place.paths, began);
        let journal_bytes = store.journal_bytes();
        let run = match upgraded {
            _ if store.is_claimed() => return Ok(None),
            _ if journal_bytes > 0 => store.read()?,
            Some(mut run) => {
                run.project = look_at_project(place, began)?;
                run
            }
            None => return Ok(None),
        };
        let is_model_chosen = place.pi_args.has(&["--model", "--provider", "--thinking"]);
        Ok(Some(Found { run, journal_bytes, is_model_chosen }))
    });
    work.holding(Holds::Commands)
}

/// Gives the journal's new length.
pub(super) fn append(run: &PlanRun, record: Record) -> Work<u64, Problem> {
    let began = run.began;
    in_journal("write journal", move |place, _| RunStore::of(&place.paths, began).append(&record))
}

pub(super) fn unlock() -> Work<(), Problem> {
    in_journal("unlock run", |_, claim| {
        *claim = None;
        Ok(())
    })
}

fn workbench(kept: &mut Kept) -> &mut Workbench {
    kept.get_or_insert_with(Workbench::default)
}

pub(super) fn tell(worker: usize, message: ToWorker) -> Work<(), Problem> {
    Work::new("tell worker", Lane::Worker(worker), move |_, kept| {
        workbench(kept).tell(&message);
        Ok(())
    })
}

/// The worker's own lane is busy with the command that is to be ended.
pub(super) fn interrupt(interrupt: Interrupt) -> Work<(), Problem> {
    Work::new("interrupt", Lane::Apart, move |_, _| {
        interrupt.raise();
        Ok(())
    })
}

/// Ends the worker, and removes its workspace.
pub(super) fn dismiss(worker: usize) -> Work<(), Problem> {
    Work::new("dismiss worker", Lane::Worker(worker), |_, kept| {
        workbench(kept).close();
        Ok(())
    })
}

/// A turn gives nothing, since its worker says when it has ended.
pub(super) fn perform(brief: Brief, task: Task) -> Work<Option<Done>, Problem> {
    Work::new((&task).into(), Lane::Worker(brief.worker), move |place, kept| {
        let (scope, bench) = (&TaskScope { brief: &brief, place }, workbench(kept));
        Ok(Some(match task {
            Task::ReadPlan { takes_ticks_back, .. } => plan_file::read(scope, takes_ticks_back)?,
            Task::Prepare(saved) => bench.prepare(scope, saved)?,
            Task::TrialCommit => candidate::try_committing(scope)?,
            Task::FirstCheck => checks::first(scope, bench)?,
            Task::CheckBefore(which) => checks::before(scope, bench, which)?,
            Task::Quote(change) => candidate::quote(scope, change)?,
            Task::Turn { assignment, session } => {
                bench.assign(scope, assignment, session)?;
                return Ok(None);
            }
            Task::Apply(changes) => merging::apply_to_base(scope, &changes)?,
            Task::Capture => candidate::capture(scope, bench)?,
            Task::Follow => landing::catch_up(scope, bench)?,
            Task::Check { keeps_edits } => {
                checks::after(scope, bench, if keeps_edits { Edits::Kept } else { Edits::TakenBack })?
            }
            Task::OldTests => old_tests::run(scope, bench)?,
            Task::Commit => candidate::commit(scope, bench)?,
            Task::Land { commit, may_follow } => landing::land(scope, bench, commit, may_follow)?,
            Task::Keep => candidate::keep(scope, bench)?,
            Task::Audit { landed, tip } => branch::audit(scope, &landed, &tip)?,
            Task::Close => Done::Closed(bench.close()),
            Task::LastCheck => last_check::check(scope, bench)?,
        }))
    })
}
