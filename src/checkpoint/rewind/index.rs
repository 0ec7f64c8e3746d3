//! Takes back what the turns did to git's index. This is the only part of a repository that a rewind changes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use super::history::{History, Step, reason_for};
use super::reverse::{Merged, reverse_all};
use crate::checkpoint::snapshot::listing::{Node, join};
use crate::checkpoint::snapshot::{Checkpoint, Checkpoints, RepositoryState, Staged, Store};
use crate::checkpoint::{CheckpointError, Doubt, Reason};
use crate::diff::Staging;
use crate::git::{self, GitError};
use crate::os::Environment;

pub const FILE: u32 = 0o100644;
pub const PROGRAM: u32 = 0o100755;
pub const LINK: u32 = 0o120000;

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
        let mut index = Index { environment: checkpoints.git_at(folder), paths: &paths, commits: HashMap::new() };

        for path in &paths {
            let full_path = join(folder, path);
            let steps = history.steps.get(&full_path).map_or(&[][..], Vec::as_slice);
            let (wanted, reason) = match index.reverse(store, path, &states, repository, steps) {
                Ok(Some(found)) => found,
                Ok(None) => continue,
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

/// Reverses one step for each path in the index alone. If one of them does not apply, none is written.
pub fn reverse_now(
    checkpoints: &Checkpoints,
    store: &Store,
    now: &Checkpoint,
    steps: &[(Vec<u8>, Step)],
) -> Result<Staging, CheckpointError> {
    let mut goals = now.repositories.clone();
    let mut is_in_a_repository = false;
    for (repository, goal) in now.repositories.iter().zip(&mut goals) {
        for (full_path, step) in steps {
            let Some(path) = path_in_repository(now, &repository.folder, full_path) else { continue };
            is_in_a_repository = true;
            let paths = BTreeSet::from([path.clone()]);
            let environment = checkpoints.git_at(&repository.folder);
            let mut index = Index { environment, paths: &paths, commits: HashMap::new() };
            let entry = match index.entry(repository, &path)? {
                Staged::Unmerged => return Ok(Staging::Conflict),
                Staged::IntentToAdd => Staged::Removed,
                entry => entry,
            };
            let wanted = match index.reverse_content(store, &path, &entry, &entry, std::slice::from_ref(step))? {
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

/// Reads the entries that one repository's index had at different times.
struct Index<'a> {
    environment: Environment,
    paths: &'a BTreeSet<Vec<u8>>,
    /// The entries of `paths` in each commit that has been read. It is `None` for a commit that git no longer has.
    commits: HashMap<String, Option<HashMap<Vec<u8>, Staged>>>,
}

impl Index<'_> {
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
        let newest = steps.first().and_then(|step| step.after);
        let staged = match (entry, newest) {
            (Staged::Removed, _) => None,
            (Staged::IntentToAdd, _) if steps.last().is_some_and(|step| step.before.is_none()) => {
                return Ok(Some(Wanted::Entry(Staged::Removed)));
            }
            (Staged::Entry { id, .. }, Some(node)) if has_id(node, id) => newest,
            (Staged::Entry { mode: LINK, id, .. }, _) => {
                Some(Node::Link(store.write(&git::ask(&self.environment, &["cat-file", "blob", id], b"")?)?))
            }
            (Staged::Entry { mode: mode @ (FILE | PROGRAM), id, .. }, _) => {
                let args = [OsStr::new("cat-file"), OsStr::new("--filters"), &path_option(path), OsStr::new(id)];
                // git keeps only whether a file may be run, so the other bits are taken to be as the turn left them.
                let bits = match newest {
                    Some(Node::File(_, bits)) if git_mode(bits) == *mode => bits,
                    _ => mode & 0o777,
                };
                Some(Node::File(store.write(&git::ask(&self.environment, &args, b"")?)?, bits))
            }
            _ => return Ok(None),
        };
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

    fn entry(&mut self, state: &RepositoryState, path: &[u8]) -> Result<Staged, CheckpointError> {
        match state.staged.get(path) {
            Some(staged) => Ok(staged.clone()),
            None => self.committed(state, path),
        }
    }

    fn committed(&mut self, state: &RepositoryState, path: &[u8]) -> Result<Staged, CheckpointError> {
        let Some(head) = &state.head else { return Ok(Staged::Removed) };
        if !self.commits.contains_key(head) {
            self.commits.insert(head.clone(), entries_in(&self.environment, head, self.paths).ok());
        }
        let entries = self.commits[head].as_ref().ok_or_else(|| CheckpointError::damaged(head))?;
        Ok(entries.get(path).cloned().unwrap_or(Staged::Removed))
    }
}

/// The entries that the commit has for these paths.
pub fn entries_in(
    environment: &Environment,
    commit: &str,
    paths: &BTreeSet<Vec<u8>>,
) -> Result<HashMap<Vec<u8>, Staged>, GitError> {
    let output = git::ask(environment, &["ls-tree", "-r", "-z", "--full-tree", commit], b"")?;
    // A line reads "100644 blob 4b825d…", a tab, and the path.
    let parse = |line: &[u8]| {
        let (fields, path) = line.split_at(line.iter().position(|&byte| byte == b'\t')?);
        let path = paths.get(&path[1..])?.clone();
        let mut fields = str::from_utf8(fields).ok()?.split(' ');
        let mode = u32::from_str_radix(fields.next()?, 8).ok()?;
        Some((path, Staged::Entry { mode, id: fields.nth(1)?.to_owned(), copy: None }))
    };
    Ok(output.split(|&byte| byte == 0).filter_map(parse).collect())
}

/// Whether the user's repository calls this content `id`, which shows that no filter changes it.
pub fn has_id(node: Node, id: &str) -> bool {
    node.content().is_some_and(|content| content.to_string() == id)
}

pub fn git_mode(bits: u32) -> u32 {
    if bits & 0o100 == 0 { FILE } else { PROGRAM }
}

pub fn path_option(path: &[u8]) -> OsString {
    OsString::from_vec([b"--path=", path].concat())
}

impl IndexEdit {
    /// The entry to write. Merged content is stored in the user's repository for it, as `git add` would store it.
    pub fn entry(&self, checkpoints: &Checkpoints, store: &Store) -> Result<Option<Staged>, CheckpointError> {
        let (content, mode, filters) = match self.wanted {
            Wanted::Entry(ref entry) => return Ok(Some(entry.clone())),
            Wanted::Content(Node::File(content, bits)) => (content, git_mode(bits), path_option(&self.path)),
            Wanted::Content(Node::Link(content)) => (content, LINK, "--no-filters".into()),
            Wanted::Content(_) | Wanted::Stuck => return Ok(None),
        };
        let id = store_blob(&checkpoints.git_at(&self.repository), &filters, &store.read(content)?)?;
        let copy = (id == content.to_string()).then_some(content);
        Ok(Some(Staged::Entry { mode, id, copy }))
    }
}

pub fn store_blob(environment: &Environment, filters: &OsStr, bytes: &[u8]) -> Result<String, GitError> {
    let args = [OsStr::new("hash-object"), OsStr::new("-w"), OsStr::new("--stdin"), filters];
    git::ask_for_id(environment, &args, bytes)
}

/// Gives the repository's index the entries that `to` has and `from` has not.
pub fn write(
    environment: &Environment,
    store: &Store,
    from: &RepositoryState,
    to: &RepositoryState,
) -> Result<(), CheckpointError> {
    let mut removed = Vec::new();
    let mut intended = Vec::new();
    let mut entries = Vec::new();
    let mut blobs = Vec::new();
    for (path, staged) in to.staged.iter().filter(|(path, staged)| from.staged.get(*path) != Some(staged)) {
        let closed_path = [path, &b"\0"[..]].concat();
        match staged {
            Staged::Entry { mode, id, copy } => {
                entries.extend(format!("{mode:o} {id}\t").bytes().chain(closed_path));
                blobs.extend(copy.map(|copy| (id, copy)));
            }
            Staged::IntentToAdd => {
                removed.extend(&closed_path);
                if environment.folder.join(OsStr::from_bytes(path)).symlink_metadata().is_ok() {
                    intended.extend(closed_path);
                }
            }
            Staged::Removed => removed.extend(closed_path),
            Staged::Unmerged => {}
        }
    }

    // What was staged before the turns may have been collected as garbage since.
    let ids: String = blobs.iter().map(|(id, _)| format!("{id}\n")).collect();
    let answers = git::ask(environment, &["cat-file", "--batch-check"], ids.as_bytes())?;
    for ((_, copy), answer) in blobs.iter().zip(answers.split(|&byte| byte == b'\n')) {
        if answer.ends_with(b" missing") {
            store_blob(environment, OsStr::new("--no-filters"), &store.read(*copy)?)?;
        }
    }

    let intend = ["--literal-pathspecs", "add", "-N", "-f", "--pathspec-from-file=-", "--pathspec-file-nul"];
    let commands: [(&[&str], Vec<u8>); 3] = [
        (&["update-index", "--force-remove", "-z", "--stdin"], removed),
        (&["update-index", "--add", "--replace", "-z", "--index-info"], entries),
        (&intend, intended),
    ];
    for (args, input) in commands.iter().filter(|(_, input)| !input.is_empty()) {
        git::ask(environment, args, input)?;
    }
    Ok(())
}
