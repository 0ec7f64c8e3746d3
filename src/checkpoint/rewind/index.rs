//! Takes back what the turns did to git's index. This is the only part of a repository that a rewind changes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::history::{History, Step, reason_for};
use super::reverse::{Merged, reverse_all, reverse_anyway};
use crate::checkpoint::snapshot::listing::{Node, join};
use crate::checkpoint::snapshot::{Checkpoint, Checkpoints, RepositoryState, Staged, Store};
use crate::checkpoint::{CheckpointError, Doubt, Reason};
use crate::diff::Staging;
use crate::git::{self, FileMode, Git, GitError, ObjectId, TreeEntry};

/// What a rewind does with the index entry of one path.
pub struct IndexEdit {
    /// The folder of the repository, and the path within it.
    pub repository: Vec<u8>,
    pub path: Vec<u8>,
    pub wanted: Wanted,
    /// This applies if the file itself does not change. With a reason, the entry then starts out left alone.
    pub reason: Option<Reason>,
    /// Whether a commit has changed the path since. Then its entry goes back only together with its file.
    pub was_committed: bool,
}

pub enum Wanted {
    Entry(Staged),
    /// The file's content as it would be in the work tree. git's filters have yet to turn it into a blob.
    Content(Node),
    /// The entry holds the change in a way that cannot be reversed.
    Stuck,
}

/// The edits by their path from the top of the work tree.
pub fn edits(
    checkpoints: &Checkpoints,
    store: &Store,
    history: &History,
    now: &Checkpoint,
) -> Result<BTreeMap<Vec<u8>, IndexEdit>, CheckpointError> {
    let mut edits = BTreeMap::new();
    for repository in &now.repositories {
        let folder = &repository.folder;
        let mut states = Vec::new();
        for interval in &history.intervals {
            if let (Some(before), Some(after)) = (state_in(&interval.before, folder), state_in(&interval.after, folder))
            {
                states.push((before, after, interval.authorship.index));
            }
        }
        let Some(&(first, ..)) = states.first() else { continue };
        if states.iter().all(|(before, after, _)| *before == repository && *after == repository) {
            continue;
        }
        let mut paths: BTreeSet<Vec<u8>> =
            history.steps.keys().filter_map(|path| path_in_repository(now, folder, path)).collect();
        for (before, after, _) in &states {
            paths.extend(differing_paths(before, after).cloned());
        }
        let mut index = IndexHistory { git: checkpoints.git_at(folder), paths: &paths, commits: HashMap::new() };

        for path in &paths {
            let full_path = join(folder, path);
            let steps = history.steps.get(&full_path).map_or(&[][..], Vec::as_slice);
            let (wanted, reason) = match index.reverse(store, path, &states, repository, steps) {
                Ok(Some(found)) => found,
                Ok(None) => continue,
                Err(CheckpointError::Git(error)) if error.is_timeout() => return Err(error.into()),
                // A commit that has been collected as garbage takes its entries with it.
                Err(_) => (Wanted::Stuck, None),
            };
            let was_committed = index.committed(first, path).ok() != index.committed(repository, path).ok();
            let edit = IndexEdit { repository: folder.clone(), path: path.clone(), wanted, reason, was_committed };
            edits.insert(full_path, edit);
        }
    }
    Ok(edits)
}

/// Reverses one step for each path in the index alone. If one of them does not apply, none is written. With `is_whole`,
/// each step stands for a whole file as it is now.
pub fn reverse_now(
    checkpoints: &Checkpoints,
    store: &Store,
    now: &Checkpoint,
    steps: &[(Vec<u8>, Step)],
    is_whole: bool,
) -> Result<Staging, CheckpointError> {
    let mut goals = now.repositories.clone();
    let mut is_in_a_repository = false;
    for (repository, goal) in now.repositories.iter().zip(&mut goals) {
        for (full_path, step) in steps {
            let Some(path) = path_in_repository(now, &repository.folder, full_path) else { continue };
            is_in_a_repository = true;
            let paths = BTreeSet::from([path.clone()]);
            let git = checkpoints.git_at(&repository.folder);
            let mut index = IndexHistory { git, paths: &paths, commits: HashMap::new() };
            let entry = match index.entry(repository, &path)? {
                Staged::Unmerged => return Ok(Staging::Conflict),
                Staged::IntentToAdd => Staged::Removed,
                entry => entry,
            };
            let head = index.committed(repository, &path)?;
            let wanted = match index.stage(store, &path, (&head, &entry), step, is_whole)? {
                Some(Wanted::Stuck) => return Ok(Staging::Conflict),
                Some(wanted) => wanted,
                None => continue,
            };
            let edit = IndexEdit { repository: goal.folder.clone(), path, wanted, reason: None, was_committed: false };
            if let Some(wanted) = edit.entry(checkpoints, store)?.filter(|wanted| !same_entry(wanted, &entry)) {
                goal.staged.insert(edit.path, wanted);
            }
        }
    }
    if !is_in_a_repository {
        return Err(GitError::NotARepository.into());
    }
    let mut staging = Staging::AlreadyStaged;
    for (repository, goal) in now.repositories.iter().zip(&goals).filter(|(repository, goal)| repository != goal) {
        write(&checkpoints.git_at(&repository.folder), store, repository, goal)?;
        staging = Staging::Done;
    }
    Ok(staging)
}

fn state_in<'a>(checkpoint: &'a Checkpoint, folder: &[u8]) -> Option<&'a RepositoryState> {
    checkpoint.repositories.iter().find(|repository| repository.folder == folder)
}

/// The path within the repository at `folder`, if that is the innermost one that holds it.
pub fn path_in_repository(checkpoint: &Checkpoint, folder: &[u8], path: &[u8]) -> Option<Vec<u8>> {
    let within =
        |folder: &[u8]| if folder.is_empty() { Some(path) } else { path.strip_prefix(folder)?.strip_prefix(b"/") };
    let folders = checkpoint.repositories.iter().map(|repository| &repository.folder[..]);
    let innermost = folders.filter(|folder| within(folder).is_some()).max_by_key(|folder| folder.len())?;
    within(folder).filter(|_| innermost == folder).map(Vec::from)
}

fn differing_paths<'a>(one: &'a RepositoryState, other: &'a RepositoryState) -> impl Iterator<Item = &'a Vec<u8>> {
    let paths = one.staged.keys().chain(other.staged.keys());
    paths.filter(|path| one.staged.get(*path) != other.staged.get(*path))
}

fn same_entry(one: &Staged, other: &Staged) -> bool {
    match (one, other) {
        (Staged::Entry { mode, id, .. }, Staged::Entry { mode: other_mode, id: other_id, .. }) => {
            mode == other_mode && id == other_id
        }
        _ => one == other,
    }
}

/// Whether the entry stands for a file, a link or nothing, and not for a submodule, a conflict or a mere intent.
fn is_readable(entry: &Staged) -> bool {
    match entry {
        Staged::Entry { mode, .. } => mode.is_file() || *mode == FileMode::LINK,
        Staged::Removed => true,
        Staged::IntentToAdd | Staged::Unmerged => false,
    }
}

/// Reads the entries that one repository's index had at different times.
struct IndexHistory<'a> {
    git: Git,
    paths: &'a BTreeSet<Vec<u8>>,
    /// The entries of `paths` in each commit that has been read. It is `None` for a commit that git no longer has.
    commits: HashMap<ObjectId, Option<HashMap<Vec<u8>, TreeEntry>>>,
}

impl IndexHistory<'_> {
    /// `states` holds the index before and after each interval, oldest first, with the doubt about who changed it.
    fn reverse(
        &mut self,
        store: &Store,
        path: &[u8],
        states: &[(&RepositoryState, &RepositoryState, Option<Doubt>)],
        now: &RepositoryState,
        steps: &[Step],
    ) -> Result<Option<(Wanted, Option<Reason>)>, CheckpointError> {
        let present = self.entry(now, path)?;
        let mut entry = present.clone();
        let mut reason = None;
        for (before, after, doubt) in states.iter().rev().filter(|(.., doubt)| *doubt != Some(Doubt::ByUser)) {
            let (before, after) = (self.entry(before, path)?, self.entry(after, path)?);
            if !same_entry(&before, &after) && same_entry(&entry, &after) {
                entry = before;
                reason = reason.or(doubt.and_then(reason_for));
            }
        }
        if present == Staged::Unmerged || entry == Staged::Unmerged {
            return Ok((entry != present || !steps.is_empty()).then_some((Wanted::Stuck, None)));
        }
        // The user may have staged the turns' change themselves, perhaps along with one of their own.
        let first = self.entry(states[0].0, path)?;
        if !steps.is_empty()
            && !same_entry(&entry, &first)
            && let Some(wanted) = self.reverse_content(store, path, &entry, &first, steps)?
        {
            return Ok(Some((wanted, reason)));
        }
        Ok((!same_entry(&entry, &present)).then_some((Wanted::Entry(entry), reason)))
    }

    /// Returns `None` if the staged content does not hold the change.
    fn reverse_content(
        &self,
        store: &Store,
        path: &[u8],
        entry: &Staged,
        first: &Staged,
        steps: &[Step],
    ) -> Result<Option<Wanted>, CheckpointError> {
        if *entry == Staged::IntentToAdd && steps.last().is_some_and(|step| step.before.is_none()) {
            return Ok(Some(Wanted::Entry(Staged::Removed)));
        }
        if !is_readable(entry) {
            return Ok(None);
        }
        let staged = self.content(store, path, entry, steps.first().and_then(|step| step.after))?;
        Ok(match reverse_all(store, steps, staged)? {
            Merged::Conflict => Some(Wanted::Stuck),
            Merged::Clean(wanted) if wanted == staged => None,
            Merged::Clean(None | Some(Node::Folder(..))) => staged.map(|_| Wanted::Entry(Staged::Removed)),
            Merged::Clean(Some(node)) => match first {
                Staged::Entry { id, .. } if has_id(node, id) => Some(Wanted::Entry(first.clone())),
                _ => Some(Wanted::Content(node)),
            },
        })
    }

    /// Reverses `step` in the index's entry. An earlier version of the same change may be staged, and gives way.
    fn stage(
        &self,
        store: &Store,
        path: &[u8],
        (head, entry): (&Staged, &Staged),
        step: &Step,
        is_whole: bool,
    ) -> Result<Option<Wanted>, CheckpointError> {
        let steps = std::slice::from_ref(step);
        let merged = self.reverse_content(store, path, entry, entry, steps)?;
        if same_entry(head, entry) || !is_readable(head) || !is_readable(entry) {
            return Ok(merged);
        }
        let committed = self.content(store, path, head, step.after)?;
        let wanted = if is_whole && committed == step.after {
            Merged::Clean(step.before)
        } else if matches!(merged, Some(Wanted::Stuck))
            && let Merged::Clean(on_head) = reverse_all(store, steps, committed)?
        {
            let staged = self.content(store, path, entry, step.before)?;
            reverse_anyway(store, &Step { before: on_head, after: committed, reason: None }, staged)?
        } else {
            return Ok(merged);
        };
        Ok(Some(match wanted {
            Merged::Conflict => Wanted::Stuck,
            Merged::Clean(None | Some(Node::Folder(..))) => Wanted::Entry(Staged::Removed),
            Merged::Clean(Some(node)) => Wanted::Content(node),
        }))
    }

    /// What a readable entry would be in the work tree. `like` is a version that it may well be.
    fn content(
        &self,
        store: &Store,
        path: &[u8],
        entry: &Staged,
        like: Option<Node>,
    ) -> Result<Option<Node>, CheckpointError> {
        let Staged::Entry { mode, id, .. } = entry else { return Ok(None) };
        if like.is_some_and(|node| has_id(node, id)) {
            return Ok(like);
        }
        if *mode == FileMode::LINK {
            return Ok(Some(Node::Link(store.write(&self.git.read_blob(id)?)?)));
        }
        // git keeps only whether a file may be run, so the other bits are taken to be as the turn left them.
        let bits = match like {
            Some(Node::File(_, bits)) if FileMode::of_file(bits) == *mode => bits,
            _ => mode.0 & 0o777,
        };
        Ok(Some(Node::File(store.write(&self.git.read_as_file(id, path)?)?, bits)))
    }

    fn entry(&mut self, state: &RepositoryState, path: &[u8]) -> Result<Staged, CheckpointError> {
        match state.staged.get(path) {
            Some(staged) => Ok(staged.clone()),
            None => self.committed(state, path),
        }
    }

    fn committed(&mut self, state: &RepositoryState, path: &[u8]) -> Result<Staged, CheckpointError> {
        let Some(head) = &state.head else { return Ok(Staged::Removed) };
        if !self.commits.contains_key(head) {
            let entries = match self.git.entries_in(head, self.paths) {
                Err(error) if error.is_timeout() => return Err(error.into()),
                entries => entries.ok(),
            };
            self.commits.insert(head.clone(), entries);
        }
        let entries = self.commits[head].as_ref().ok_or_else(|| CheckpointError::damaged(head))?;
        Ok(entries.get(path).cloned().map_or(Staged::Removed, Staged::from))
    }
}

/// Whether the user's repository calls this content `id`, which shows that no filter changes it.
pub fn has_id(node: Node, id: &ObjectId) -> bool {
    node.content().is_some_and(|content| content.to_string() == id.as_str())
}

impl IndexEdit {
    /// The entry to write. Merged content is stored in the user's repository for it, as `git add` would store it.
    pub fn entry(&self, checkpoints: &Checkpoints, store: &Store) -> Result<Option<Staged>, CheckpointError> {
        let git = checkpoints.git_at(&self.repository);
        let (content, mode, id) = match self.wanted {
            Wanted::Entry(ref entry) => return Ok(Some(entry.clone())),
            Wanted::Content(Node::File(content, bits)) => {
                (content, FileMode::of_file(bits), git.write_as_file(&store.read(content)?, &self.path)?)
            }
            Wanted::Content(Node::Link(content)) => (content, FileMode::LINK, git.write_blob(&store.read(content)?)?),
            Wanted::Content(_) | Wanted::Stuck => return Ok(None),
        };
        let copy = (id.as_str() == content.to_string()).then_some(content);
        Ok(Some(Staged::Entry { mode, id, copy }))
    }
}

/// Gives the repository's index the entries that `to` has and `from` has not.
pub fn write(git: &Git, store: &Store, from: &RepositoryState, to: &RepositoryState) -> Result<(), CheckpointError> {
    let mut removed = Vec::new();
    let mut intended = Vec::new();
    let mut entries = Vec::new();
    let mut copies = BTreeMap::new();
    for (path, staged) in to.staged.iter().filter(|(path, staged)| from.staged.get(*path) != Some(staged)) {
        match staged {
            Staged::Entry { mode, id, copy } => {
                entries.push((path, TreeEntry { mode: *mode, id: id.clone() }));
                copies.extend(copy.map(|copy| (id, copy)));
            }
            Staged::IntentToAdd => {
                removed.push(path);
                if git.folder().join(git::path_of(path)).symlink_metadata().is_ok() {
                    intended.push(path);
                }
            }
            Staged::Removed => removed.push(path),
            Staged::Unmerged => {}
        }
    }

    // What was staged before the turns may have been collected as garbage since.
    let present = git.blob_sizes(&Vec::from_iter(copies.keys().copied()))?;
    for (id, copy) in copies {
        if !present.contains_key(id) {
            git.write_blob(&store.read(copy)?)?;
        }
    }
    git.remove_entries(&removed)?;
    git.set_entries(&entries)?;
    Ok(git.intend_to_add(&intended)?)
}
