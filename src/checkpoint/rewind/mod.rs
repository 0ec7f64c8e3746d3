//! Takes changes back. A rewind first becomes a checkpoint of the files as they are to be, and only then is that
//! written. So one that is cut off can be finished or undone by the same three-way merge that made it.

mod commits;
pub mod graft;
pub mod history;
pub mod index;
#[cfg(test)]
mod pick_tests;
pub mod picks;
pub mod plan;
#[cfg(test)]
mod property_tests;
pub mod reverse;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use self::graft::{Edits, graft};
use self::history::History;
use self::index::{IndexEdit, Wanted};
use self::reverse::Reversal;
pub use self::write::{remove_drafts, write};
use super::changes::compare::{self, Lookup, Pair, has_content};
use super::snapshot::listing::Node;
use super::snapshot::{Checkpoint, Checkpoints, Store};
use crate::checkpoint::{
    CheckpointError, FileAction, FileVersion, Included, Method, NotHeld, Preview, Reason, Remark, RewindFile,
    RewindPlan, RewindRequest, Tally,
};
use crate::diff::{Body, CheckpointId, FilePath};

/// The files that the request's changes made, edited or deleted.
pub fn changed_files(checkpoints: &Checkpoints, request: &RewindRequest) -> Result<BTreeSet<Vec<u8>>, CheckpointError> {
    let store = checkpoints.store()?;
    let mut files = BTreeSet::new();
    for change in &request.changes {
        let Some(after) = &change.after else { continue };
        let pairs = compare::pairs(&store, Some(store.find(&change.before)?.top), Some(store.find(after)?.top))?;
        files.extend(pairs.into_iter().filter(|pair| pair.is_held() && pair.is_file_change()).map(|pair| pair.path));
    }
    Ok(files)
}

/// What going back would do to the files as `now` holds them.
pub fn preview(
    checkpoints: &Checkpoints,
    request: &RewindRequest,
    now: &CheckpointId,
) -> Result<Preview, CheckpointError> {
    let store = checkpoints.store()?;
    let proposal = Proposal::make(checkpoints, &store, request, now, compare::DIFF_ROOM)?;
    Ok(Preview { files: proposal.rows, remarks: proposal.remarks })
}

/// Works out the files after going back, and makes sure that both they and what they replace are safe on the disk.
pub fn plan(
    checkpoints: &Checkpoints,
    request: &RewindRequest,
    now: &CheckpointId,
    included: Option<&Included>,
) -> Result<RewindPlan, CheckpointError> {
    let store = checkpoints.store()?;
    let proposal = Proposal::make(checkpoints, &store, request, now, 0)?;
    let mut left_alone = Vec::new();
    let mut chosen = Vec::new();
    for file in &proposal.rows {
        match reason_to_leave(file, included, request.method) {
            Some(reason) => left_alone.push((file.path.clone(), reason)),
            None => chosen.push(file),
        }
    }
    let grafted = graft(&store, proposal.now.top, &proposal.edits_of(&chosen))?;
    for blocked in chosen.extract_if(.., |file| grafted.blocked.contains(&file.path.0)) {
        left_alone.push((blocked.path.clone(), Reason::InTheWay));
    }

    let mut goal = Checkpoint { top: grafted.top, repositories: proposal.now.repositories.clone() };
    for edit in chosen.iter().filter_map(|file| proposal.index_edits.get(&file.path.0)) {
        let repository = goal.repositories.iter_mut().find(|repository| repository.folder == edit.repository);
        if let (Some(repository), Some(entry)) = (repository, edit.entry(checkpoints, &store)?) {
            repository.staged.insert(edit.path.clone(), entry);
        }
    }
    let to = store.record(&goal)?;

    let pairs = compare::pairs(&store, Some(proposal.now.top), Some(goal.top))?;
    let mut overwritten: Vec<_> = pairs.iter().filter_map(|pair| pair.from?.content()).collect();
    overwritten.extend(proposal.now.repositories.iter().flat_map(|repository| repository.copies()));
    store.secure(now, &overwritten)?;
    store.secure(&to, &pairs.iter().filter_map(|pair| pair.to?.content()).collect::<Vec<_>>())?;

    let diffs = chosen.iter().filter_map(|file| match &file.action {
        Some(FileAction::Write(diff)) => Some(diff),
        _ => None,
    });
    let tally = Tally::of(diffs);
    let unstaged = chosen.len() - tally.files;
    Ok(RewindPlan { from: now.clone(), to, tally, unstaged, left_alone, remarks: proposal.remarks })
}

/// A file may have changed while the question was open. It still goes back if that merges cleanly, but nothing is
/// overwritten that the user has not seen.
fn reason_to_leave(file: &RewindFile, included: Option<&Included>, method: Method) -> Option<Reason> {
    let (Some(included), Some(_)) = (included, &file.action) else { return file.reason.clone() };
    match included.get(&file.path) {
        None => file.reason.clone().or(Some(Reason::LeftOut)),
        Some(seen) if *seen == file.version => None,
        Some(_) if method == Method::Snapshot => Some(Reason::ChangedMeanwhile),
        Some(_) => file.reason.clone(),
    }
}

/// All that a rewind could do, before the user has chosen.
struct Proposal {
    now: Checkpoint,
    rows: Vec<RewindFile>,
    /// These include the folders that have no row, and are made or removed along with their files.
    edits: Edits,
    index_edits: BTreeMap<Vec<u8>, IndexEdit>,
    remarks: Vec<Remark>,
}

impl Proposal {
    /// `room` is the memory for the lines of the rows' diffs.
    fn make(
        checkpoints: &Checkpoints,
        store: &Store,
        request: &RewindRequest,
        now: &CheckpointId,
        mut room: usize,
    ) -> Result<Self, CheckpointError> {
        let now = store.find(now)?;
        let mut history = History::read(store, request, &now)?;
        // An old checkpoint may hold what is no longer covered, such as pi's own session file.
        history.steps.retain(|path, _| checkpoints.covers(path));
        let mut index_edits = index::edits(checkpoints, store, &history, &now)?;
        index_edits.retain(|path, _| checkpoints.covers(path));
        let remarks = commits::remarks(checkpoints, &history, &now, request.since);
        let mut lookup = Lookup::new(store, now.top);
        let mut proposal = Self { now, rows: Vec::new(), edits: Edits::new(), index_edits, remarks };

        for (path, steps) in &history.steps {
            let present = lookup.node(path)?;
            let (wanted, reason) = match reverse::reverse(store, steps, present) {
                Reversal::Nothing => continue,
                Reversal::Impossible(reason) => {
                    proposal.add_row(path, None, Some(reason), present);
                    continue;
                }
                Reversal::Partly { wanted, reason } => {
                    proposal.remarks.push(Remark::CopyKept(FilePath(path.clone()), reason));
                    (wanted, None)
                }
                Reversal::To { wanted, reason } => (wanted, reason),
            };
            let is_made_or_removed_folder =
                !has_content(present) && !has_content(wanted) && present.xor(wanted).is_some();
            if is_made_or_removed_folder && history.has_steps_below(path) {
                proposal.edits.insert(path.clone(), wanted);
                continue;
            }
            // The diff reads both versions, so nothing is touched whose copy is damaged.
            let diff = Pair { path: path.clone(), from: present, to: wanted }.diff(store, &mut room);
            if diff.body == Body::Unknown {
                proposal.add_row(path, None, Some(Reason::Damaged), present);
            } else {
                proposal.edits.insert(path.clone(), wanted);
                proposal.add_row(path, Some(FileAction::Write(diff)), reason, present);
            }
        }
        proposal.mark_blocked_rows(store)?;
        proposal.add_index_rows();
        proposal.add_ignored_rows(request);
        proposal.rows.sort_by_key(|file| (file.reason.is_none(), file.action.is_none()));
        Ok(proposal)
    }

    fn add_row(&mut self, path: &[u8], action: Option<FileAction>, reason: Option<Reason>, present: Option<Node>) {
        self.rows.push(RewindFile { path: FilePath(path.to_vec()), action, reason, version: version_of(present) });
    }

    fn mark_blocked_rows(&mut self, store: &Store) -> Result<(), CheckpointError> {
        let by_default: Vec<_> = self.rows.iter().filter(|row| row.reason.is_none()).collect();
        let blocked = graft(store, self.now.top, &self.edits_of(&by_default))?.blocked;
        for row in self.rows.iter_mut().filter(|row| blocked.contains(&row.path.0)) {
            row.reason = Some(Reason::InTheWay);
        }
        Ok(())
    }

    fn add_ignored_rows(&mut self, request: &RewindRequest) {
        let edited: BTreeSet<&String> =
            request.changes.iter().flat_map(|change| change.authorship.ignored_edits()).collect();
        for path in edited {
            if self.rows.iter().all(|row| row.path.0 != path.as_bytes()) {
                self.add_row(path.as_bytes(), None, Some(Reason::IsNotHeld(NotHeld::Ignored)), None);
            }
        }
    }

    fn add_index_rows(&mut self) {
        let listed: BTreeSet<Vec<u8>> = self.rows.iter().map(|row| row.path.0.clone()).collect();
        for (path, edit) in &self.index_edits {
            let is_listed = listed.contains(path);
            let path = FilePath(path.clone());
            match edit.wanted {
                Wanted::Stuck if is_listed && !edit.was_committed => self.remarks.push(Remark::IndexKept(path)),
                Wanted::Stuck => {}
                _ if is_listed || edit.was_committed => {}
                _ => self.rows.push(RewindFile {
                    path,
                    action: Some(FileAction::Unstage),
                    reason: edit.reason.clone(),
                    version: version_of(None),
                }),
            }
        }
    }

    /// The edits of these rows, and of the folders that lead to them.
    fn edits_of(&self, rows: &[&RewindFile]) -> Edits {
        let file_rows = self.rows.iter().filter(|row| row.action != Some(FileAction::Unstage));
        let with_own_row: BTreeSet<&[u8]> = file_rows.map(|row| &row.path.0[..]).collect();
        let mut edits = Edits::new();
        for row in rows.iter().filter(|row| matches!(row.action, Some(FileAction::Write(_)))) {
            let folders = parents(&row.path.0).filter(|folder| !with_own_row.contains(folder));
            for path in folders.chain([&row.path.0[..]]) {
                if let Some(wanted) = self.edits.get(path) {
                    edits.insert(path.to_vec(), *wanted);
                }
            }
        }
        edits
    }
}

/// The folders that lead to `path`, from the top down.
fn parents(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    (0..path.len()).filter(|&at| path[at] == b'/').map(|at| &path[..at])
}

fn version_of(node: Option<Node>) -> FileVersion {
    let mut hasher = DefaultHasher::new();
    node.and_then(Node::content).hash(&mut hasher);
    FileVersion(hasher.finish())
}
