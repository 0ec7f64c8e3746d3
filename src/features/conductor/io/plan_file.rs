//! The plan's file. The user's is read and ticked here, and nothing that an agent does to a workspace's copy counts.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io, thread};

use super::{ConductorError, TaskScope};
use crate::features::conductor::Item;
use crate::features::conductor::listing::{Listed, Listing, OwedTick};
use crate::features::conductor::task::Done;
use crate::features::plan::io::{self as plans, PlanFileError};
use crate::features::plan::{Plan, StepId};
use crate::features::workflow::ItemId;
use crate::os::atomic::{self, Durability};
use crate::workspace::Workspace;

/// An editor or git may have emptied or removed the file for this long, as it writes it anew.
const SAVING_TIME: Duration = Duration::from_millis(300);

fn copy(scope: &TaskScope) -> Option<Arc<str>> {
    fs::read_to_string(scope.brief.plan_copy.as_ref()?).ok().map(Arc::from)
}

/// The plan's path from the top, if it is a file of the project.
pub(super) fn path_in_project<'a>(scope: &'a TaskScope) -> Option<&'a Path> {
    scope.brief.overall.plan_file.as_ref()?.strip_prefix(scope.top()).ok()
}

/// Whether the user's checkout shows another branch than the run's, or one that git is in the middle of changing.
fn is_checkout_elsewhere(scope: &TaskScope) -> Result<bool, ConductorError> {
    let git = scope.git();
    Ok(!scope.is_in_place() && (git.branch()? != scope.brief.project.branch || git.unfinished_operation()?.is_some()))
}

pub(super) fn read(scope: &TaskScope, takes_ticks_back: bool) -> Result<Done, ConductorError> {
    let overall = &scope.brief.overall;
    let mut file = overall.plan_file.clone().ok_or(ConductorError::NotPrepared)?;
    if (overall.is_plan_committed || !file.exists())
        && is_checkout_elsewhere(scope)?
        && let Some(text) = copy(scope)
    {
        return Ok(Done::PlanRead { listing: Listing::of_plan(text), file: Some(file) });
    }
    if takes_ticks_back {
        take_ticks_back(scope)?;
    }
    let plan = find(scope, &file)?;
    file = plan.path.unwrap_or(file);
    let mut listing = Listing::of_plan(plan.text);
    // The ticks of commits that wait come with them. In the user's file, they would stand in the way of that merge.
    let are_in_commits = overall.is_plan_committed && overall.why_waiting.is_some();
    let open = listing.done_by(&scope.brief.owed_ticks);
    let unticks = &scope.brief.owed_unticks;
    if !are_in_commits && (!open.is_empty() || !unticks.is_empty()) {
        set_boxes(&file, &listing.boxes_of(&open, true), true)?;
        set_boxes(&file, &listing.boxes_of(unticks, false), false)?;
        listing = Listing::of_plan(find(scope, &file)?.text);
    }
    if let Some(copy) = &scope.brief.plan_copy {
        atomic::replace(copy, listing.text.as_bytes(), Durability::Cached)?;
    }
    Ok(Done::PlanRead { listing, file: Some(file) })
}

/// Follows a plan that has been moved to a folder such as `done/`.
fn find(scope: &TaskScope, file: &Path) -> Result<Plan, PlanFileError> {
    plans::read(file).or_else(|_| {
        let archived =
            copy(scope).and_then(|known| plans::find_archived(file, &known, scope.top(), &scope.place.paths.home));
        if archived.is_none() {
            thread::sleep(SAVING_TIME);
        }
        plans::read(archived.as_deref().filter(|_| !file.exists()).unwrap_or(file))
    })
}

fn set_boxes(file: &Path, boxes: &[StepId], ticked: bool) -> Result<(), PlanFileError> {
    if boxes.is_empty() {
        return Ok(());
    }
    plans::set_boxes(file, boxes, ticked).map_err(|error| PlanFileError::unwritable(file, &error))
}

/// Outside git the agent has the user's own plan in hand, so each tick since the last reading is taken back.
pub(super) fn take_ticks_back(scope: &TaskScope) -> Result<(), PlanFileError> {
    let (Some(file), Some(before)) = (&scope.brief.overall.plan_file, copy(scope)) else { return Ok(()) };
    let Ok(Plan { path: Some(file), text }) = find(scope, file) else { return Ok(()) };
    set_boxes(&file, &Listing::of_plan(text).new_ticks(&Listing::of_plan(before)), false)
}

pub(super) fn untick(scope: &TaskScope, items: &[ItemId]) -> Result<(), ConductorError> {
    let mut files = Vec::from_iter(scope.brief.plan_copy.clone());
    if !(scope.brief.overall.is_plan_committed && is_checkout_elsewhere(scope)?) {
        files.extend(scope.brief.overall.plan_file.clone());
    }
    for file in files {
        if let Ok(plan) = plans::read(&file) {
            set_boxes(&file, &Listing::of_plan(plan.text).boxes_of(items, false), false)?;
        }
    }
    Ok(())
}

/// A version of the plan with the task's items ticked, and the others that are owed a tick. A drop opens the boxes
/// of its items.
pub(super) fn with_ticks(scope: &TaskScope, plan: &[u8], owed: &[OwedTick]) -> Vec<u8> {
    let Ok(text) = str::from_utf8(plan) else { return plan.to_vec() };
    let listing = Listing::of_plan(text.into());
    let mut ids = listing.done_by(owed);
    for item in scope.brief.leads.iter().chain(scope.item()).filter(|item| !item.is_follow_up()) {
        ids.extend(entry_done_by(scope, &listing, item).map(|entry| entry.id.clone()));
    }
    let ticked = listing.with_ticks(&ids);
    match &scope.brief.dropped[..] {
        [] => ticked.into_bytes(),
        dropped => Listing::of_plan(ticked.into()).with_open_boxes(dropped).into_bytes(),
    }
}

/// The entry of this version of the plan that the item's work finishes, if it finishes any.
fn entry_done_by<'a>(scope: &TaskScope, listing: &'a Listing, item: &Item) -> Option<&'a Listed> {
    let is_as_asked = |entry: &&Listed| entry.has_wording(item.wording.as_ref());
    let open = || listing.entries.iter().filter(|entry| !entry.is_finished);
    let named = listing.find(&item.id).or_else(|| open().find(|entry| entry.title == item.title));
    if let Some(entry) = named.filter(is_as_asked) {
        return Some(entry);
    }
    let asked = item.wording.as_ref()?;
    // This version may be older than the user's own, in which they had reworded the item before it began.
    let is_asked_by_user = |_: &&Listed| {
        let users = scope.brief.overall.plan_file.as_ref().and_then(|file| plans::read(file).ok());
        users.is_some_and(|plan| Listing::of_plan(plan.text).find(&item.id).is_some_and(|it| it.wording() == asked))
    };
    open().find(|entry| entry.wording() == asked).or_else(|| named.filter(is_asked_by_user))
}

/// Moves the user's plan to where an item has moved it, and returns its path if it is there.
pub(super) fn follow_move(scope: &TaskScope, to: &Path) -> io::Result<Option<PathBuf>> {
    let (Some(from), to) = (&scope.brief.overall.plan_file, scope.top().join(to)) else { return Ok(None) };
    // A committed plan has just landed there, and the user's has their uncommitted edits too.
    if from.exists() && (!to.exists() || scope.brief.overall.is_plan_committed) {
        fs::create_dir_all(to.with_file_name(""))?;
        fs::rename(from, &to)?;
    }
    Ok((!from.exists() && to.exists()).then_some(to))
}

/// The plan's place in a workspace. During a turn it has the user's text, and otherwise the base's with the tick.
pub(super) struct PlanInWorkspace {
    home: PathBuf,
    in_base: Option<Vec<u8>>,
    /// The user's text is lent at this path.
    lent: Option<(PathBuf, Arc<str>)>,
}

impl PlanInWorkspace {
    /// The workspace must have exactly the base's files.
    pub fn as_checked_out(scope: &TaskScope, workspace: &Workspace) -> Option<Self> {
        let home = path_in_project(scope)?.to_owned();
        Some(Self { in_base: workspace.read_file(&home), home, lent: None })
    }

    pub fn is_in_base(&self) -> bool {
        self.in_base.is_some()
    }

    pub fn lend(&mut self, scope: &TaskScope, workspace: &Workspace) -> Result<(), ConductorError> {
        let Some(text) = copy(scope).filter(|_| self.lent.is_none()) else { return Ok(()) };
        let place = scope.attempt()?.plan_moves_to.clone().unwrap_or_else(|| self.home.clone());
        workspace.put_file(&place, Some(text.as_bytes()))?;
        self.lent = Some((place, text));
        Ok(())
    }

    /// Returns where the plan is to move. Unless it `may_move`, it stays where the last capture had it.
    pub fn take_back(
        &mut self,
        scope: &TaskScope,
        workspace: &Workspace,
        may_move: bool,
    ) -> Result<Option<PathBuf>, ConductorError> {
        let mut place = scope.attempt()?.plan_moves_to.clone().unwrap_or_else(|| self.home.clone());
        if let Some((lent_at, text)) = self.lent.take()
            && workspace.read_file(&lent_at).is_none()
            && let Some(found) = find_moved(workspace, &lent_at, text)?
        {
            workspace.put_file(&found, None)?;
            if may_move {
                place = found;
            }
        }
        let ticked = self.in_base.as_ref().map(|plan| with_ticks(scope, plan, &[]));
        if place != self.home {
            workspace.put_file(&self.home, None)?;
        }
        workspace.put_file(&place, ticked.as_deref())?;
        Ok((place != self.home).then_some(place))
    }
}

/// A new file of the same kind is the plan if it has the plan's first item, or its name.
fn find_moved(workspace: &Workspace, lent_at: &Path, text: Arc<str>) -> Result<Option<PathBuf>, ConductorError> {
    let first = Listing::of_plan(text).entries.into_iter().next().map(|entry| entry.title);
    let is_the_plan = |path: &PathBuf| {
        let Some(text) = workspace.read_file(path).and_then(|bytes| String::from_utf8(bytes).ok()) else {
            return false;
        };
        let listing = Listing::of_plan(text.into());
        listing
            .entries
            .first()
            .is_some_and(|entry| Some(&entry.title) == first.as_ref() || path.file_name() == lent_at.file_name())
    };
    Ok(workspace.new_files()?.into_iter().filter(|path| path.extension() == lent_at.extension()).find(is_the_plan))
}
