//! Gets a commit ready that holds some spans' changes and nothing else, whatever else is in the work tree or staged.
//!
//! The changes are merged onto HEAD in an index of our own, from which `git commit` then makes the commit. Afterwards
//! the user's index is told of it. Each half does nothing if it has been done already.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::thread;
use std::time::Duration;

use crate::checkpoint::changes::compare::{has_content, not_held};
use crate::checkpoint::rewind::history::{History, Step};
use crate::checkpoint::rewind::index;
use crate::checkpoint::rewind::reverse::{Merged, reverse_all};
use crate::checkpoint::snapshot::listing::Node;
use crate::checkpoint::snapshot::{Checkpoint, Checkpoints, RepositoryState, Store};
use crate::checkpoint::{CheckpointError, NotHeld, Reason};
use crate::diff::{self, CheckpointId, FilePath, OnConflict};
use crate::features::items::commit::{CommitRequest, Committed, PlanTicks, PreparedCommit};
use crate::features::items::listing::Listing;
use crate::features::plan::progress;
use crate::features::workflow::ItemId;
use crate::git::{FileMode, Git, GitError, IntentToAdd, ObjectId, RawDifference, TreeEntry};

/// Editors hold git's index for a moment now and then.
const INDEX_TRIES: u32 = 10;
const INDEX_PAUSE: Duration = Duration::from_millis(200);

enum Applied {
    AlreadyThere,
    As(TreeEntry),
    Conflict,
}

pub fn prepare(
    checkpoints: &Checkpoints,
    request: &CommitRequest,
    now: &CheckpointId,
    index_file: &Path,
) -> Result<PreparedCommit, CheckpointError> {
    let git = checkpoints.git_at(b"");
    git.require_nothing_unfinished()?;
    let store = checkpoints.store()?;
    let history = History::of_changes(&store, &request.changes, &store.find(now)?)?;
    let mut paths: BTreeSet<Vec<u8>> = history.steps.keys().cloned().collect();
    paths.extend(request.ticks.iter().map(|ticks| ticks.path.clone().into_bytes()));
    let head = git.head()?;
    let committed = match &head {
        Some(head) => git.entries_in(head, &paths)?,
        None => HashMap::new(),
    };

    let mut entries = BTreeMap::new();
    let mut left_out = Vec::new();
    let mut is_partly_committed = false;
    for (path, steps) in &history.steps {
        let is_in_own_repository = history.intervals.iter().all(|interval| is_own(&interval.after, path));
        let applied = match own_steps(steps) {
            Err(Reason::IsNotHeld(NotHeld::Ignored | NotHeld::Special)) => continue,
            Ok(steps) if steps.is_empty() => continue,
            Ok(_) if !is_in_own_repository => Err(Reason::IsNotHeld(NotHeld::Repository)),
            Ok(steps) => Ok(apply(&git, &store, path, &steps, committed.get(path))?),
            Err(reason) => Err(reason),
        };
        match applied {
            Ok(Applied::AlreadyThere) => is_partly_committed = true,
            Ok(Applied::As(entry)) => drop(entries.insert(path.clone(), entry)),
            Ok(Applied::Conflict) => left_out.push((FilePath(path.clone()), Reason::Conflict)),
            Err(reason) => left_out.push((FilePath(path.clone()), reason)),
        }
    }
    // If the agent has committed its work, the tick alone gets no second commit, and goes with the next item's.
    if let Some(ticks) = request.ticks.as_ref().filter(|_| !is_partly_committed || !entries.is_empty())
        && let Some(plan) = committed.get(ticks.path.as_bytes())
        && let Some(ticked) = with_ticks(&git, plan, ticks)?
    {
        entries.insert(ticks.path.clone().into_bytes(), ticked);
    }
    if entries.is_empty() {
        return Ok(PreparedCommit { index: None, left_out });
    }

    let ours = git.with_copy_of_index(index_file)?;
    ours.read_tree(&tree_of(&git, head)?)?;
    ours.set_entries(&Vec::from_iter(entries))?;
    Ok(PreparedCommit { index: Some(index_file.to_owned()), left_out })
}

/// Makes the user's index follow the commits that have been made since the last of the changes. What they have staged
/// stays staged.
pub fn conclude(checkpoints: &Checkpoints, request: &CommitRequest) -> Result<Committed, CheckpointError> {
    let git = checkpoints.git_at(b"");
    let store = checkpoints.store()?;
    let own_changes: Vec<_> = request.changes.iter().filter(|change| !change.is_incidental).collect();
    let mut states = Vec::new();
    for change in &own_changes {
        let after = change.after.as_ref().unwrap_or(&change.before);
        states.push((own_state(store.find(&change.before)?), own_state(store.find(after)?), change.authorship.index));
    }
    let (Some((first, ..)), Some((_, last, _)), Some(head)) = (states.first(), states.last(), git.head()?) else {
        return Ok(Committed::default());
    };
    let short_hash = git.short_id(&head)?;
    if last.head.as_ref() == Some(&head) {
        return Ok(Committed { by_agent: (first.head != last.head).then_some(short_hash), ..Committed::default() });
    }
    let base = tree_of(&git, last.head.clone())?;

    let staged = git.diff_index(&head, IntentToAdd::AsEmptyFile)?;
    let staged: HashMap<_, _> = staged.into_iter().map(|difference| (difference.path, difference.new)).collect();
    let mut entries = Vec::new();
    let mut index_kept = Vec::new();
    for RawDifference { path, old, new, .. } in git.diff_trees(&base, &head)? {
        let Some(in_index) = staged.get(&path) else { continue };
        let path = Vec::from(path);
        let agent_staged_it = !first.staged.contains_key(&path)
            && states
                .iter()
                .any(|(before, after, doubt)| doubt.is_none() && before.staged.get(&path) != after.staged.get(&path));
        if *in_index == old || agent_staged_it {
            entries.push((path, new));
        } else if let Some(merged) = merge_entries(&git, &old, &new, in_index)? {
            entries.push((path, merged));
        } else {
            index_kept.push(FilePath(path));
        }
    }
    let mut result = git.set_entries(&entries);
    for _ in 1..INDEX_TRIES {
        if matches!(result, Err(GitError::Failed(_))) {
            thread::sleep(INDEX_PAUSE);
            result = git.set_entries(&entries);
        }
    }
    result?;
    Ok(Committed { new: Some(short_hash), by_agent: None, index_kept })
}

/// Before the first commit, the empty tree stands for HEAD.
fn tree_of(git: &Git, head: Option<ObjectId>) -> Result<ObjectId, GitError> {
    head.map_or_else(|| git.empty_tree(), Ok)
}

fn own_state(checkpoint: Checkpoint) -> RepositoryState {
    checkpoint.repositories.into_iter().find(|repository| repository.folder.is_empty()).unwrap_or_default()
}

fn is_own(checkpoint: &Checkpoint, path: &[u8]) -> bool {
    index::path_in_repository(checkpoint, b"", path).is_some()
}

/// Turns the steps that changed a file's content around, so that reversing them applies them, oldest first.
fn own_steps(steps: &[Step]) -> Result<Vec<Step>, Reason> {
    let as_file = |node: Option<Node>| node.filter(|_| has_content(node));
    let mut turned = Vec::new();
    for step in steps.iter().rev() {
        if let Some(why) = not_held(step.after).or(not_held(step.before)) {
            return Err(Reason::IsNotHeld(why));
        }
        if as_file(step.before) == as_file(step.after) {
            continue;
        }
        // A file that may be the only copy of something is still the agent's work. Any other doubt is about whose it is.
        if let Some(reason) = step.reason.clone().filter(|_| !step.may_lose_content()) {
            return Err(reason);
        }
        turned.push(Step { before: as_file(step.after), after: as_file(step.before), reason: None });
    }
    Ok(turned)
}

/// `turned` comes from [`own_steps`], so the file was its first `after`, and has become its last `before`.
fn apply(
    git: &Git,
    store: &Store,
    path: &[u8],
    turned: &[Step],
    committed: Option<&TreeEntry>,
) -> Result<Applied, CheckpointError> {
    let (original, newest) = (turned[0].after, turned[turned.len() - 1].before);
    if original == newest {
        return Ok(Applied::AlreadyThere);
    }
    let is_committed = |node: Option<Node>| match (node, committed) {
        (Some(node), Some(entry)) => is_stored_as(git, store, path, node, entry),
        (node, entry) => Ok(node.is_none() && entry.is_none()),
    };
    let has_same_content = original.and_then(Node::content) == newest.and_then(Node::content);
    let present = match committed {
        _ if is_committed(original)? => original,
        _ if !has_same_content && is_committed(newest)? => return Ok(Applied::AlreadyThere),
        None => None,
        Some(TreeEntry { mode, id }) if mode.is_file() => {
            let Some(Node::File(_, bits)) = original else { return Ok(Applied::Conflict) };
            Some(Node::File(store.write(&git.read_as_file(id, path)?)?, bits))
        }
        Some(_) => return Ok(Applied::Conflict),
    };

    let Merged::Clean(merged) = reverse_all(store, turned, present)? else { return Ok(Applied::Conflict) };
    let entry = match (merged, present, committed) {
        (None, _, None) => return Ok(Applied::AlreadyThere),
        (None, _, Some(old)) => TreeEntry { mode: FileMode::ABSENT, id: old.id.clone() },
        (Some(node @ Node::File(_, bits)), Some(Node::File(_, old_bits)), Some(old)) if bits == old_bits => {
            TreeEntry { mode: old.mode, id: git.write_as_file(&content_of(store, node)?, path)? }
        }
        (Some(node @ Node::File(_, bits)), ..) => {
            TreeEntry { mode: FileMode::of_file(bits), id: git.write_as_file(&content_of(store, node)?, path)? }
        }
        (Some(link), ..) => write_blob(git, FileMode::LINK, &content_of(store, link)?)?,
    };
    Ok(if Some(&entry) == committed { Applied::AlreadyThere } else { Applied::As(entry) })
}

fn content_of(store: &Store, node: Node) -> Result<Vec<u8>, CheckpointError> {
    Ok(node.content().map(|content| store.read(content)).transpose()?.unwrap_or_default())
}

/// Whether `git add` would give this content at `path` the entry's id.
fn is_stored_as(git: &Git, store: &Store, path: &[u8], node: Node, entry: &TreeEntry) -> Result<bool, CheckpointError> {
    if index::has_id(node, &entry.id) {
        return Ok(true);
    }
    let content = content_of(store, node)?;
    Ok(match node {
        Node::Link(_) => entry.mode == FileMode::LINK && git.read_blob(&entry.id)? == content,
        _ => git.id_as_file(&content, path)? == entry.id,
    })
}

fn write_blob(git: &Git, mode: FileMode, bytes: &[u8]) -> Result<TreeEntry, GitError> {
    Ok(TreeEntry { mode, id: git.write_blob(bytes)? })
}

/// The committed plan with these items ticked, if that changes it.
fn with_ticks(git: &Git, plan: &TreeEntry, ticks: &PlanTicks) -> Result<Option<TreeEntry>, GitError> {
    let Ok(mut text) = String::from_utf8(git.read_blob(&plan.id)?) else { return Ok(None) };
    let items: Vec<ItemId> = ticks.items.iter().cloned().map(ItemId).collect();
    let offsets = progress::boxes_to_change(&text, &Listing::of_plan(text.as_str().into()).boxes_of(&items), true);
    for &offset in &offsets {
        text.replace_range(offset..=offset, progress::box_mark(true));
    }
    if offsets.is_empty() { Ok(None) } else { write_blob(git, plan.mode, text.as_bytes()).map(Some) }
}

fn merge_entries(
    git: &Git,
    old: &TreeEntry,
    new: &TreeEntry,
    staged: &TreeEntry,
) -> Result<Option<TreeEntry>, GitError> {
    if [old, new, staged].iter().any(|entry| !entry.mode.is_file()) {
        return Ok(None);
    }
    let merged = diff::merge(
        &git.read_blob(&old.id)?,
        &git.read_blob(&new.id)?,
        &git.read_blob(&staged.id)?,
        OnConflict::Refuse,
    );
    let mode = if staged.mode == old.mode { new.mode } else { staged.mode };
    merged.map(|bytes| write_blob(git, mode, &bytes)).transpose()
}
