//! Gets a commit ready that holds some spans' changes and nothing else, whatever else is in the work tree or staged.
//!
//! The changes are merged onto HEAD in an index of our own, from which `git commit` then makes the commit. Afterwards
//! the user's index is told of it. Each half does nothing if it has been done already.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use crate::checkpoint::changes::compare::{has_content, not_held};
use crate::checkpoint::rewind::history::{History, Step};
use crate::checkpoint::rewind::index::{self, FILE, LINK, PROGRAM};
use crate::checkpoint::rewind::reverse::{Merged, reverse_all};
use crate::checkpoint::snapshot::listing::Node;
use crate::checkpoint::snapshot::{Checkpoint, Checkpoints, RepositoryState, Staged, Store};
use crate::checkpoint::{CheckpointError, NotHeld, Reason};
use crate::diff::{self, CheckpointId, FilePath, OnConflict};
use crate::features::items::commit::{CommitRequest, Committed, PlanTicks, PreparedCommit};
use crate::features::items::listing::Listing;
use crate::features::plan::progress;
use crate::features::workflow::ItemId;
use crate::git::{self, GitError};
use crate::os::Environment;

/// While one of these files exists, a commit would conclude what the user has begun.
const UNFINISHED_OPERATIONS: [(&str, &str); 5] = [
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
];
/// Editors hold git's index for a moment now and then.
const INDEX_TRIES: u32 = 10;
const INDEX_PAUSE: Duration = Duration::from_millis(200);

/// An entry of a commit or of an index. A mode of 0 says that there is none.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Entry {
    mode: u32,
    id: String,
}

enum Applied {
    AlreadyThere,
    As(Entry),
    Conflict,
}

pub fn prepare(
    checkpoints: &Checkpoints,
    request: &CommitRequest,
    now: &CheckpointId,
    index_file: &Path,
) -> Result<PreparedCommit, CheckpointError> {
    let git = checkpoints.git_at(b"");
    let users_index = find_index_unless_busy(&git)?;
    let store = checkpoints.store()?;
    let history = History::of_changes(&store, &request.changes, &store.find(now)?)?;
    let mut paths: BTreeSet<Vec<u8>> = history.steps.keys().cloned().collect();
    paths.extend(request.ticks.iter().map(|ticks| ticks.path.clone().into_bytes()));
    let head = head_of(&git)?;
    let mut committed = BTreeMap::new();
    if let Some(head) = &head {
        for (path, staged) in index::entries_in(&git, head, &paths)? {
            if let Staged::Entry { mode, id, .. } = staged {
                committed.insert(path, Entry { mode, id });
            }
        }
    }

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

    // A copy of the user's index knows which files are unchanged, which spares git and the hooks reading them all.
    let _ = fs::remove_file(index_file.with_extension("lock"));
    let _ = fs::remove_file(index_file);
    if users_index.exists() {
        fs::copy(&users_index, index_file).map_err(CheckpointError::io("copy", &users_index))?;
    }
    let mut ours = git.clone();
    ours.env.push(("GIT_INDEX_FILE".into(), Some(index_file.into())));
    match &head {
        Some(head) => git::ask(&ours, &["read-tree", "--reset", "-i", head], b"")?,
        None => git::ask(&ours, &["read-tree", "--empty"], b"")?,
    };
    set_entries(&ours, &entries)?;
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
    let (Some((first, ..)), Some((_, last, _)), Some(head)) = (states.first(), states.last(), head_of(&git)?) else {
        return Ok(Committed::default());
    };
    let short_hash = git::ask_for_id(&git, &["rev-parse", "--short", &head], b"")?;
    if last.head.as_ref() == Some(&head) {
        return Ok(Committed { by_agent: (first.head != last.head).then_some(short_hash), ..Committed::default() });
    }
    let base = match &last.head {
        Some(base) => base.clone(),
        None => git::ask_for_id(&git, &["hash-object", "-t", "tree", "--stdin"], b"")?,
    };

    let staged = differences(&git, &["diff-index", "--cached", &head])?;
    let mut entries = BTreeMap::new();
    let mut index_kept = Vec::new();
    for (path, (old, new)) in differences(&git, &["diff-tree", "-r", &base, &head])? {
        let Some((_, in_index)) = staged.get(&path) else { continue };
        let agent_staged_it = !first.staged.contains_key(&path)
            && states
                .iter()
                .any(|(before, after, doubt)| doubt.is_none() && before.staged.get(&path) != after.staged.get(&path));
        if *in_index == old || agent_staged_it {
            entries.insert(path, new);
        } else if let Some(merged) = merge_entries(&git, &old, &new, in_index)? {
            entries.insert(path, merged);
        } else {
            index_kept.push(FilePath(path));
        }
    }
    let mut result = set_entries(&git, &entries);
    for _ in 1..INDEX_TRIES {
        if result.is_err() {
            thread::sleep(INDEX_PAUSE);
            result = set_entries(&git, &entries);
        }
    }
    result?;
    Ok(Committed { new: Some(short_hash), by_agent: None, index_kept })
}

fn head_of(git: &Environment) -> Result<Option<String>, GitError> {
    let output = git::ask_allowing_none(git, &["rev-parse", "--quiet", "--verify", "HEAD"], b"")?;
    let head = String::from_utf8_lossy(&output).trim_end().to_owned();
    Ok((!head.is_empty()).then_some(head))
}

fn find_index_unless_busy(git: &Environment) -> Result<std::path::PathBuf, GitError> {
    let layout = crate::checkpoint::snapshot::Layout::of(git)?;
    match UNFINISHED_OPERATIONS.iter().find(|(file, _)| layout.git_folder.join(file).exists()) {
        Some((_, operation)) => Err(GitError::InTheMiddleOf(operation)),
        None => Ok(layout.index),
    }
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
    git: &Environment,
    store: &Store,
    path: &[u8],
    turned: &[Step],
    committed: Option<&Entry>,
) -> Result<Applied, CheckpointError> {
    let (original, newest) = (turned[0].after, turned[turned.len() - 1].before);
    if original == newest {
        return Ok(Applied::AlreadyThere);
    }
    let is_committed = |node: Option<Node>| match (node, committed) {
        (Some(node), Some(entry)) if index::has_id(node, &entry.id) => Ok(true),
        (Some(node), Some(entry)) => Ok::<_, CheckpointError>(blob_id(git, store, path, node, false)? == entry.id),
        (node, entry) => Ok(node.is_none() && entry.is_none()),
    };
    let has_same_content = original.and_then(Node::content) == newest.and_then(Node::content);
    let present = match committed {
        _ if is_committed(original)? => original,
        _ if !has_same_content && is_committed(newest)? => return Ok(Applied::AlreadyThere),
        None => None,
        Some(Entry { mode: FILE | PROGRAM, id }) => {
            let args = [OsStr::new("cat-file"), OsStr::new("--filters"), &index::path_option(path), OsStr::new(id)];
            let Some(Node::File(_, bits)) = original else { return Ok(Applied::Conflict) };
            Some(Node::File(store.write(&git::ask(git, &args, b"")?)?, bits))
        }
        Some(_) => return Ok(Applied::Conflict),
    };

    let Merged::Clean(merged) = reverse_all(store, turned, present)? else { return Ok(Applied::Conflict) };
    let entry = match (merged, present, committed) {
        (None, _, None) => return Ok(Applied::AlreadyThere),
        (None, _, Some(old)) => Entry { mode: 0, id: old.id.clone() },
        (Some(node @ Node::File(_, bits)), Some(Node::File(_, old_bits)), Some(old)) if bits == old_bits => {
            Entry { mode: old.mode, id: blob_id(git, store, path, node, true)? }
        }
        (Some(node @ Node::File(_, bits)), ..) => {
            Entry { mode: index::git_mode(bits), id: blob_id(git, store, path, node, true)? }
        }
        (Some(link), ..) => Entry { mode: LINK, id: blob_id(git, store, path, link, true)? },
    };
    Ok(if Some(&entry) == committed { Applied::AlreadyThere } else { Applied::As(entry) })
}

/// The id that `git add` would give this content at `path`. With `keep`, the repository gets the blob.
fn blob_id(git: &Environment, store: &Store, path: &[u8], node: Node, keep: bool) -> Result<String, CheckpointError> {
    let bytes = node.content().map(|content| store.read(content)).transpose()?.unwrap_or_default();
    let filters = if matches!(node, Node::Link(_)) { "--no-filters".into() } else { index::path_option(path) };
    if keep {
        return Ok(index::store_blob(git, &filters, &bytes)?);
    }
    Ok(git::ask_for_id(git, &[OsStr::new("hash-object"), OsStr::new("--stdin"), &filters], &bytes)?)
}

fn read_blob(git: &Environment, entry: &Entry) -> Result<Vec<u8>, GitError> {
    git::ask(git, &["cat-file", "blob", &entry.id], b"")
}

fn write_blob(git: &Environment, mode: u32, bytes: &[u8]) -> Result<Entry, GitError> {
    Ok(Entry { mode, id: index::store_blob(git, OsStr::new("--no-filters"), bytes)? })
}

/// The committed plan with these items ticked, if that changes it.
fn with_ticks(git: &Environment, plan: &Entry, ticks: &PlanTicks) -> Result<Option<Entry>, GitError> {
    let Ok(mut text) = String::from_utf8(read_blob(git, plan)?) else { return Ok(None) };
    let items: Vec<ItemId> = ticks.items.iter().cloned().map(ItemId).collect();
    let offsets = progress::boxes_to_change(&text, &Listing::of_plan(text.as_str().into()).boxes_of(&items), true);
    for &offset in &offsets {
        text.replace_range(offset..=offset, progress::box_mark(true));
    }
    if offsets.is_empty() { Ok(None) } else { write_blob(git, plan.mode, text.as_bytes()).map(Some) }
}

fn merge_entries(git: &Environment, old: &Entry, new: &Entry, staged: &Entry) -> Result<Option<Entry>, GitError> {
    if [old, new, staged].iter().any(|entry| !matches!(entry.mode, FILE | PROGRAM)) {
        return Ok(None);
    }
    let merged =
        diff::merge(&read_blob(git, old)?, &read_blob(git, new)?, &read_blob(git, staged)?, OnConflict::Refuse);
    let mode = if staged.mode == old.mode { new.mode } else { staged.mode };
    merged.map(|bytes| write_blob(git, mode, &bytes)).transpose()
}

/// Runs one of git's raw diffs, and returns both sides of each path.
fn differences(git: &Environment, command: &[&str]) -> Result<BTreeMap<Vec<u8>, (Entry, Entry)>, GitError> {
    let output = git::ask(git, &[&command[..1], &["-z", "--no-renames", "--no-abbrev"], &command[1..]].concat(), b"")?;
    let fields: Vec<&[u8]> = output.split(|&byte| byte == 0).collect();
    let mut found = BTreeMap::new();
    // Each path comes after a field such as ":100644 100644 bcd1234… 0123456… M".
    for [header, path] in fields.as_chunks().0 {
        let header = String::from_utf8_lossy(header);
        if let [old_mode, new_mode, old_id, new_id, _] =
            header.trim_start_matches(':').split(' ').collect::<Vec<_>>()[..]
        {
            let entry = |mode, id: &str| Entry { mode: u32::from_str_radix(mode, 8).unwrap_or(0), id: id.to_owned() };
            found.insert(path.to_vec(), (entry(old_mode, old_id), entry(new_mode, new_id)));
        }
    }
    Ok(found)
}

fn set_entries(git: &Environment, entries: &BTreeMap<Vec<u8>, Entry>) -> Result<(), GitError> {
    let mut lines = Vec::new();
    for (path, Entry { mode, id }) in entries {
        lines.extend(format!("{mode:o} {id}\t").bytes());
        lines.extend(path);
        lines.push(0);
    }
    if !lines.is_empty() {
        git::ask(git, &["update-index", "--add", "--replace", "-z", "--index-info"], &lines)?;
    }
    Ok(())
}
