//! Turns the files of one checkpoint into those of another. A path is touched only while it is still as the first
//! checkpoint holds it, so whatever is overwritten can be brought back.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::{index, parents};
use crate::checkpoint::changes::compare::{self, Pair};
use crate::checkpoint::snapshot::listing::{Node, join, on_disk};
use crate::checkpoint::snapshot::take::{self, Content};
use crate::checkpoint::snapshot::{Checkpoints, Store};
use crate::checkpoint::{CheckpointError, SpanId, Written};
use crate::diff::{CheckpointId, FilePath};
use crate::os::process::kill_point;

enum Refusal {
    ChangedMeanwhile,
    Failed(io::Error),
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        use ErrorKind::{AlreadyExists, DirectoryNotEmpty, NotADirectory, NotFound};
        match error.kind() {
            AlreadyExists | DirectoryNotEmpty | NotADirectory | NotFound => Self::ChangedMeanwhile,
            _ => Self::Failed(error),
        }
    }
}

pub fn write(
    checkpoints: &Checkpoints,
    span: &SpanId,
    from: &CheckpointId,
    to: &CheckpointId,
) -> Result<Written, CheckpointError> {
    let store = checkpoints.store()?;
    let (from, mut to) = (store.find(from)?, store.find(to)?);
    let mut pairs = compare::pairs(&store, Some(from.top), Some(to.top))?;
    let writer = Writer { store: &store, top: checkpoints.top(), draft_name: draft_name(span) };
    let mut written = Written::default();

    attempt(&mut pairs, &mut written, |pair| writer.unlock_folder(pair));
    // Removing comes first, since on some file systems "a" and "A" are one name. It works from the inside out.
    pairs.reverse();
    attempt(&mut pairs, &mut written, |pair| writer.remove(pair));
    pairs.reverse();
    attempt(&mut pairs, &mut written, |pair| writer.put(pair));
    pairs.reverse();
    attempt(&mut pairs, &mut written, |pair| writer.set_folder_mode(pair));

    let kept = written.changed_meanwhile.iter().chain(written.failed.iter().map(|(path, _)| path));
    let kept: BTreeSet<Vec<u8>> = kept.map(|path| path.0.clone()).collect();
    for (before, after) in from.repositories.iter().zip(&mut to.repositories).filter(|(before, after)| before != after)
    {
        // The entry of a file that stays as it is stays too.
        after.staged.retain(|path, _| !kept.contains(&join(&before.folder, path)));
        kill_point();
        if let Err(error) = index::write(&checkpoints.git_at(&before.folder), &store, before, after) {
            written.failed.push((FilePath(join(&before.folder, b".git/index")), io::Error::other(error)));
        }
    }
    kill_point();
    Ok(written)
}

/// Drops each pair for which `action` does not succeed, so that nothing more is done to it.
fn attempt(pairs: &mut Vec<Pair>, written: &mut Written, action: impl Fn(&Pair) -> Result<(), Refusal>) {
    pairs.retain(|pair| {
        let Err(refusal) = action(pair) else { return true };
        let path = FilePath(pair.path.clone());
        match refusal {
            Refusal::ChangedMeanwhile => written.changed_meanwhile.push(path),
            Refusal::Failed(error) => written.failed.push((path, error)),
        }
        false
    });
}

/// A file is written under this name in its own folder, and then renamed.
fn draft_name(span: &SpanId) -> String {
    format!(".pi-suite-{}", span.0.replace('/', "-"))
}

/// Removes the draft that a rewind of these files leaves if it is killed in the middle of one.
pub fn remove_drafts(top: &Path, span: &SpanId, files: &BTreeSet<Vec<u8>>) {
    for file in files {
        let _ = fs::remove_file(on_disk(top, file).with_file_name(draft_name(span)));
    }
}

struct Writer<'a> {
    store: &'a Store,
    top: &'a Path,
    draft_name: String,
}

impl Writer<'_> {
    /// The path on disk, if only plain folders lead to it. So nothing is written through a link.
    fn reach(&self, path: &[u8]) -> Result<PathBuf, Refusal> {
        for parent in parents(path) {
            if !fs::symlink_metadata(on_disk(self.top, parent))?.is_dir() {
                return Err(Refusal::ChangedMeanwhile);
            }
        }
        Ok(on_disk(self.top, path))
    }

    /// The path and the mode of what must still be a folder.
    fn reach_folder(&self, path: &[u8]) -> Result<(PathBuf, u32), Refusal> {
        let path = self.reach(path)?;
        let metadata = fs::symlink_metadata(&path)?;
        if metadata.is_dir() { Ok((path, metadata.mode() & 0o7777)) } else { Err(Refusal::ChangedMeanwhile) }
    }

    fn read(&self, node: Node) -> Result<Vec<u8>, Refusal> {
        let Some(id) = node.content() else { return Err(Refusal::ChangedMeanwhile) };
        self.store.read(id).map_err(|error| Refusal::Failed(io::Error::other(error)))
    }

    fn check_unchanged(&self, path: &Path, node: Node) -> Result<(), Refusal> {
        let held = self.read(node)?;
        match (take::read(path, held.len() as u64)?, node) {
            (Content::File(bytes, mode), Node::File(_, held_mode)) if bytes == held && mode == held_mode => Ok(()),
            (Content::Link(target), Node::Link(_)) if target == held => Ok(()),
            _ => Err(Refusal::ChangedMeanwhile),
        }
    }

    /// Opens a read-only folder that is to be removed or to get another mode anyway.
    fn unlock_folder(&self, pair: &Pair) -> Result<(), Refusal> {
        let Some(Node::Folder(_, held_mode)) = pair.from else { return Ok(()) };
        let (path, mode) = self.reach_folder(&pair.path)?;
        if mode != held_mode {
            return Err(Refusal::ChangedMeanwhile);
        }
        if mode & 0o700 != 0o700 {
            fs::set_permissions(path, Permissions::from_mode(mode | 0o700))?;
        }
        Ok(())
    }

    fn remove(&self, pair: &Pair) -> Result<(), Refusal> {
        match (pair.from, pair.to) {
            (None, _) | (Some(Node::Folder(..)), Some(Node::Folder(..))) => {}
            (Some(Node::Folder(_, mode)), _) => {
                let (path, _) = self.reach_folder(&pair.path)?;
                kill_point();
                if let Err(error) = fs::remove_dir(&path) {
                    fs::set_permissions(&path, Permissions::from_mode(mode))?;
                    return Err(error.into());
                }
            }
            (Some(node), None | Some(Node::Folder(..))) => {
                let path = self.reach(&pair.path)?;
                self.check_unchanged(&path, node)?;
                kill_point();
                fs::remove_file(path)?;
            }
            // The new file takes the old one's place in one step.
            (Some(_), Some(_)) => {}
        }
        Ok(())
    }

    fn put(&self, pair: &Pair) -> Result<(), Refusal> {
        match (pair.from, pair.to) {
            (_, None) | (Some(Node::Folder(..)), Some(Node::Folder(..))) => Ok(()),
            (_, Some(Node::Folder(_, mode))) => {
                let path = self.reach(&pair.path)?;
                kill_point();
                Ok(DirBuilder::new().mode(mode | 0o700).create(path)?)
            }
            (old, Some(new)) => self.put_file(&self.reach(&pair.path)?, old.filter(|old| old.content().is_some()), new),
        }
    }

    fn put_file(&self, path: &Path, old: Option<Node>, new: Node) -> Result<(), Refusal> {
        let bytes = self.read(new)?;
        let folder = path.parent().unwrap_or(self.top);
        let mut drafts = tempfile::Builder::new();
        drafts.prefix(&self.draft_name).rand_bytes(0);
        let draft = if let Node::File(_, mode) = new {
            let mut draft = drafts.tempfile_in(folder)?;
            draft.write_all(&bytes)?;
            draft.as_file().set_permissions(Permissions::from_mode(mode))?;
            draft.into_temp_path()
        } else {
            drafts.make_in(folder, |draft| symlink(OsStr::from_bytes(&bytes), draft))?.into_temp_path()
        };
        kill_point();
        let renamed = match old {
            Some(old) => {
                self.check_unchanged(path, old)?;
                draft.persist(path)
            }
            None => draft.persist_noclobber(path),
        };
        renamed.map_err(|failure| failure.error.into())
    }

    fn set_folder_mode(&self, pair: &Pair) -> Result<(), Refusal> {
        let Some(Node::Folder(_, wanted)) = pair.to else { return Ok(()) };
        let (path, mode) = self.reach_folder(&pair.path)?;
        if mode != wanted {
            fs::set_permissions(path, Permissions::from_mode(wanted))?;
        }
        Ok(())
    }
}
