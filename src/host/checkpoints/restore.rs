//! Puts a checkpoint's files back, touching only what a later checkpoint holds.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::compare::{self, Pair, Wanted};
use super::listing::{Node, on_disk};
use super::store::Store;
use super::take::{self, Content};
use crate::timeline::{CheckpointId, FileChange, Restoration};

const CHANGED_SINCE: &str = "it changed after the last checkpoint";

pub struct Plan {
    /// A folder comes before what is in it.
    steps: Vec<Step>,
    head_moved: bool,
}

struct Step {
    pair: Pair,
    change: Option<FileChange>,
    /// Why it is left alone.
    refusal: Option<String>,
}

/// The folders that lead to `path`, from the top down.
fn parents(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    (0..path.len()).filter(|&at| path[at] == b'/').map(|at| &path[..at])
}

impl Plan {
    pub fn new(store: &Store, now: &CheckpointId, target: &CheckpointId) -> Result<Self, String> {
        let (now, target) =
            (store.find(now).map_err(|e| e.to_string())?, store.find(target).map_err(|e| e.to_string())?);
        let pairs = compare::pairs(store, now.top, target.top, Wanted::AlsoSkipped)?;
        let staying: HashSet<Vec<u8>> =
            pairs.iter().filter(|pair| pair.is_skipped()).flat_map(|pair| parents(&pair.path)).map(Vec::from).collect();
        let step = |pair: Pair| {
            let stays = pair.from.and_then(Node::listing).is_some() && staying.contains(&pair.path);
            let change = match (pair.from, pair.to) {
                (Some(Node::Skipped(why)), _) => Err(format!("it is {}", why.words())),
                (_, Some(Node::Skipped(why))) => Err(format!("it was {} then", why.words())),
                (_, None) if stays => return None,
                (_, Some(Node::File(..) | Node::Link(_))) if stays => {
                    Err("it is now a folder, with something in it that no checkpoint holds".to_owned())
                }
                // This reads both versions, so nothing is touched whose copy is damaged.
                _ => pair.change(store),
            };
            Some(Step { pair, refusal: change.as_ref().err().cloned(), change: change.unwrap_or_default() })
        };
        Ok(Self {
            steps: pairs.into_iter().filter_map(step).collect(),
            head_moved: now.repositories.first().map(|own| &own.head)
                != target.repositories.first().map(|own| &own.head),
        })
    }

    /// What was skipped both then and now is the least surprising, and comes last.
    pub fn outcome(mut self) -> Restoration {
        self.steps.sort_by_key(|step| step.pair.from == step.pair.to);
        let mut outcome = Restoration { head_moved: self.head_moved, ..Restoration::default() };
        for step in self.steps {
            match step.refusal {
                Some(why) => outcome.left_alone.push((step.pair.shown(), why)),
                None => outcome.changes.extend(step.change),
            }
        }
        outcome
    }

    pub fn carry_out(&mut self, store: &Store, top: &Path) {
        attempt(self.steps.iter_mut(), |pair| unlock(top, pair));
        // Removing comes first, since on some file systems "a" and "A" are one name.
        attempt(self.steps.iter_mut().rev(), |pair| remove(store, top, pair));
        attempt(self.steps.iter_mut(), |pair| put(store, top, pair));
        attempt(self.steps.iter_mut().rev(), |pair| set_folder_mode(top, pair));
    }
}

fn attempt<'a>(steps: impl Iterator<Item = &'a mut Step>, action: impl Fn(&Pair) -> io::Result<()>) {
    for step in steps.filter(|step| step.refusal.is_none()) {
        step.refusal = action(&step.pair).err().map(|error| error.to_string());
    }
}

/// The path on disk, if only plain folders of this work tree lead to it.
fn reach(top: &Path, path: &[u8]) -> io::Result<PathBuf> {
    for parent in parents(path) {
        let folder = on_disk(top, parent);
        let obstacle = if !fs::symlink_metadata(&folder)?.is_dir() {
            "is not a folder"
        } else if folder.join(".git").symlink_metadata().is_ok() {
            "is a nested repository"
        } else {
            continue;
        };
        return Err(io::Error::other(format!("{} {obstacle}", String::from_utf8_lossy(parent))));
    }
    Ok(on_disk(top, path))
}

/// The path and mode of what must still be a folder.
fn reach_folder(top: &Path, path: &[u8]) -> io::Result<(PathBuf, u32)> {
    let path = reach(top, path)?;
    let metadata = fs::symlink_metadata(&path)?;
    if metadata.is_dir() { Ok((path, metadata.mode() & 0o7777)) } else { Err(io::Error::other(CHANGED_SINCE)) }
}

fn check_held(store: &Store, path: &Path, node: Node) -> io::Result<()> {
    let held = node.content().map(|id| store.read(id)).transpose().map_err(io::Error::other)?.unwrap_or_default();
    match (take::read(path, held.len() as u64), node) {
        (Ok(Content::File(bytes, mode)), Node::File(_, held_mode)) if bytes == held && mode == held_mode => Ok(()),
        (Ok(Content::Link(target)), Node::Link(_)) if target == held => Ok(()),
        (Err(error), _) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Err(io::Error::other(CHANGED_SINCE)),
    }
}

/// Opens a read-only folder that is to be removed or to get another mode anyway.
fn unlock(top: &Path, pair: &Pair) -> io::Result<()> {
    match (pair.from, pair.to) {
        (Some(Node::Folder(_, old)), Some(Node::Folder(_, new))) if old == new => Ok(()),
        (Some(Node::Folder(_, held)), _) => match reach_folder(top, &pair.path)? {
            (_, mode) if mode != held => Err(io::Error::other(CHANGED_SINCE)),
            (_, mode) if mode & 0o700 == 0o700 => Ok(()),
            (path, mode) => fs::set_permissions(path, Permissions::from_mode(mode | 0o700)),
        },
        _ => Ok(()),
    }
}

fn remove(store: &Store, top: &Path, pair: &Pair) -> io::Result<()> {
    match (pair.from, pair.to) {
        (None, _) | (Some(Node::Folder(..)), Some(Node::Folder(..))) => Ok(()),
        (Some(Node::Folder(_, mode)), _) => {
            let (path, _) = reach_folder(top, &pair.path)?;
            fs::remove_dir(&path).inspect_err(|_| drop(fs::set_permissions(&path, Permissions::from_mode(mode))))
        }
        (Some(node), None | Some(Node::Folder(..))) => {
            let path = reach(top, &pair.path)?;
            check_held(store, &path, node)?;
            fs::remove_file(path)
        }
        _ => Ok(()),
    }
}

fn put(store: &Store, top: &Path, pair: &Pair) -> io::Result<()> {
    let Some(node) = pair.to else { return Ok(()) };
    let Some(id) = node.content() else {
        return match pair.from {
            Some(Node::Folder(..)) => Ok(()),
            _ => DirBuilder::new().mode(0o700).create(reach(top, &pair.path)?),
        };
    };
    let bytes = store.read(id).map_err(io::Error::other)?;
    let path = reach(top, &pair.path)?;
    let (mut drafts, folder) = (tempfile::Builder::new(), path.parent().unwrap_or(top));
    drafts.prefix(".pi-suite-");
    let draft = if let Node::File(_, mode) = node {
        let mut draft = drafts.tempfile_in(folder)?;
        draft.write_all(&bytes)?;
        draft.as_file().set_permissions(Permissions::from_mode(mode))?;
        draft.into_temp_path()
    } else {
        drafts.make_in(folder, |draft| symlink(OsStr::from_bytes(&bytes), draft))?.into_temp_path()
    };
    match pair.from.filter(|node| node.content().is_some()) {
        Some(old) => check_held(store, &path, old).and_then(|()| Ok(draft.persist(&path)?)),
        None => draft.persist_noclobber(&path).map_err(|failure| match failure.error.kind() {
            io::ErrorKind::AlreadyExists => io::Error::other(CHANGED_SINCE),
            _ => failure.error,
        }),
    }
}

fn set_folder_mode(top: &Path, pair: &Pair) -> io::Result<()> {
    match (pair.from, pair.to) {
        (Some(Node::Folder(_, old)), Some(Node::Folder(_, new))) if old == new => Ok(()),
        (_, Some(Node::Folder(_, mode))) => {
            fs::set_permissions(reach_folder(top, &pair.path)?.0, Permissions::from_mode(mode))
        }
        _ => Ok(()),
    }
}
