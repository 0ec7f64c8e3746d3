//! The user's uncommitted work: taking a snapshot of it, and merging a change into it so that it stays as it is.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use bstr::BString;
use tempfile::TempDir;

use super::capture::Differing;
use super::landing::{self, CarriedFile, StagedVersions};
use super::{WorkspaceError, has_folders_above};
use crate::config::paths::Paths;
use crate::diff::{self, OnConflict};
use crate::git::{self, FileMode, Git, GitError, IntentToAdd, ObjectId, PathState, RawDifference, TreeEntry};
use crate::os::atomic::{Durability, FileDraft};
use crate::os::folders::make_private;
use crate::os::process::kill_point;

/// A larger untracked file is not put among git's objects, which it would swell for weeks.
const LARGEST_UNTRACKED: u64 = 50 << 20;

/// Takes snapshots of one checkout. Its index remembers which files it has read.
pub struct Snapshots {
    git: Git,
    _scratch: TempDir,
}

pub struct Snapshot {
    pub tree: ObjectId,
    /// The tree lacks these large files and nested repositories.
    pub left_out: Vec<PathBuf>,
}

impl Snapshots {
    /// `git` is at the top of the checkout.
    pub fn of(git: &Git, scratch: &Path) -> Result<Self, WorkspaceError> {
        let scratch = tempfile::tempdir_in(scratch)?;
        Ok(Self { git: git.without_hooks().with_copy_of_index(&scratch.path().join("index"))?, _scratch: scratch })
    }

    /// The tree has every file that is not ignored, apart from those in `own_folders`.
    pub fn take(&self, own_folders: &[PathBuf]) -> Result<Snapshot, GitError> {
        let top = self.git.folder();
        let is_ours = |path: &Path| own_folders.iter().any(|own| top.join(path).starts_with(own));
        let mut differing = Differing::find(&self.git, is_ours)?;
        differing.untracked.retain(|path| !is_ours(&git::path_of(path)));
        let is_unfit = |path: &mut BString| {
            let found = top.join(git::path_of(&*path)).symlink_metadata();
            found.is_ok_and(|found| found.is_dir() || found.len() > LARGEST_UNTRACKED)
        };
        let unfit = differing.untracked.extract_if(.., is_unfit);
        let left_out = unfit.map(|path| git::path_of(path).components().collect()).collect();
        differing.stage(&self.git)?;
        Ok(Snapshot { tree: self.git.write_tree()?, left_out })
    }
}

/// The files in which a change cannot be merged with the user's own.
pub type Clashes = Vec<PathBuf>;

/// Makes these changes in the user's files, and leaves their index alone. Returns how many files were written. With a
/// clash, none is. Doing it again changes nothing, and completes it if it was cut off.
pub fn merge_into_files(
    paths: &Paths,
    git: &Git,
    mut differences: Vec<RawDifference>,
) -> Result<Result<usize, Clashes>, WorkspaceError> {
    differences.retain(|found| found.old.mode != FileMode::SUBMODULE && found.new.mode != FileMode::SUBMODULE);
    let top = git.folder();
    let scratch = scratch_folder(paths)?;
    let index = git.with_scratch_index(&scratch.path().join("index"));
    let stamps: Vec<_> = differences.iter().map(|found| stamp_of(&top.join(git::path_of(&found.path)))).collect();
    let present = present_entries(&index, &differences.iter().collect::<Vec<_>>())?;
    let removed: BTreeSet<PathBuf> =
        differences.iter().filter(|found| !found.new.is_present()).map(|found| git::path_of(&found.path)).collect();

    let mut writes = Vec::new();
    let mut clashes = Vec::new();
    for (difference, stamp) in differences.iter().zip(stamps) {
        let (path, users) = (git::path_of(&difference.path), &present[&difference.path]);
        match merge_entries(git, difference, users)? {
            Some(merged) if is_same(&merged, users) => {}
            Some(merged) if !merged.is_present() || has_room(top, &path, &removed) => {
                writes.push((difference.path.clone(), merged, stamp));
            }
            _ => clashes.push(path),
        }
    }
    if !clashes.is_empty() {
        return Ok(Err(clashes));
    }

    // Removals come first, since a file may take a folder's place.
    writes.sort_by_key(|(_, merged, _)| merged.is_present());
    let exported = scratch.path().join("files");
    index.set_entries(&writes.iter().map(|(path, merged, _)| (path, merged.clone())).collect::<Vec<_>>())?;
    let kept: Vec<&BString> =
        writes.iter().filter(|(_, merged, _)| merged.is_present()).map(|(path, ..)| path).collect();
    index.export_files(&kept, &exported)?;
    let _notice = landing::post_notice(paths, top, &differences);
    for (path, merged, stamp) in &writes {
        let path = git::path_of(path);
        let file = top.join(&path);
        kill_point();
        if stamp_of(&file) != *stamp {
            return Err(WorkspaceError::SavedMeanwhile(path));
        }
        write(top, &file, merged, &exported.join(&path)).map_err(WorkspaceError::unwritable(&file))?;
    }
    Ok(Ok(writes.len()))
}

/// Works out what becomes of the user's uncommitted files if their branch moves. `own_merge` is asked first, with a
/// file's path and bytes, and may give the bytes that it is to have.
pub fn carry(
    paths: &Paths,
    git: &Git,
    (from, to): (&ObjectId, &ObjectId),
    own_merge: impl Fn(&Path, &[u8]) -> Option<Vec<u8>>,
) -> Result<Result<Vec<CarriedFile>, Clashes>, WorkspaceError> {
    let mut in_the_way = landing::clashes(git, from, to)?;
    let differences: BTreeMap<BString, RawDifference> = if in_the_way.is_empty() {
        return Ok(Ok(Vec::new()));
    } else {
        git.diff_trees(from, to)?.into_iter().map(|found| (found.path.clone(), found)).collect()
    };
    // A submodule's own files stay as they are when its entry moves, as they do in `git merge`.
    in_the_way.retain(|entry| entry.mode_in_head != FileMode::SUBMODULE || entry.state == PathState::Staged);
    let scratch = scratch_folder(paths)?;
    let touched: Vec<&RawDifference> = in_the_way.iter().filter_map(|entry| differences.get(&entry.path)).collect();
    let present = present_entries(&git.with_scratch_index(&scratch.path().join("index")), &touched)?;
    let staged = git.diff_index(from, IntentToAdd::AsEmptyFile)?;

    let mut carried = Vec::new();
    let mut clashes = Vec::new();
    for entry in in_the_way {
        let path = git::path_of(&entry.path);
        let file = match differences.get(&entry.path) {
            Some(difference) if entry.state != PathState::Conflicted => {
                let staged = staged.iter().find(|found| found.path == entry.path).map(|found| &found.new);
                carry_file(git, difference, &present[&entry.path], staged, &own_merge)?
            }
            _ => None,
        };
        match file {
            Some(file) => carried.push(file),
            None => clashes.push(path),
        }
    }
    Ok(if clashes.is_empty() { Ok(carried) } else { Err(clashes) })
}

/// Returns `None` if the change clashes with the user's file, or with what they have staged for it.
fn carry_file(
    git: &Git,
    difference: &RawDifference,
    present: &TreeEntry,
    staged: Option<&TreeEntry>,
    own_merge: impl Fn(&Path, &[u8]) -> Option<Vec<u8>>,
) -> Result<Option<CarriedFile>, WorkspaceError> {
    let path = git::path_of(&difference.path);
    let users = if present.mode.is_file() { fs::read(git.folder().join(&path))? } else { Vec::new() };
    let merged = match own_merge(&path, &users) {
        Some(bytes) => bytes,
        None => match merge_entries(git, difference, present)? {
            Some(merged) if is_same(&merged, present) => users.clone(),
            Some(merged) if merged.mode.is_file() && merged.mode == present.mode => {
                git.read_as_file(&merged.id, &difference.path)?
            }
            _ => return Ok(None),
        },
    };
    let staged = match staged {
        Some(users) => match merge_entries(git, difference, users)? {
            Some(merged) => Some(StagedVersions { users: users.clone(), merged }),
            None => return Ok(None),
        },
        None => None,
    };
    Ok(Some(CarriedFile { path: difference.path.to_vec(), users, merged, staged }))
}

fn scratch_folder(paths: &Paths) -> io::Result<TempDir> {
    make_private(&paths.cache.join("merges"))?;
    tempfile::tempdir_in(paths.cache.join("merges"))
}

/// What `git add` would make of the user's file at each of these paths, even an ignored one. `index` is a scratch index.
fn present_entries(index: &Git, differences: &[&RawDifference]) -> Result<BTreeMap<BString, TreeEntry>, GitError> {
    let top = index.folder();
    let is_file = |found: &&RawDifference| {
        let path = git::path_of(&found.path);
        has_folders_above(top, &path) && top.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir())
    };
    let files: Vec<&RawDifference> = differences.iter().copied().filter(is_file).collect();
    // Where the file system keeps no modes, git takes a file's mode from the index.
    index.set_entries(&files.iter().map(|found| (&found.path, found.old.clone())).collect::<Vec<_>>())?;
    index.stage(&files.iter().map(|found| &found.path).collect::<Vec<_>>())?;
    let mut staged = index.entries_where(&index.write_tree()?, |_, _| true)?;
    let mut entry_of = |found: &RawDifference| {
        let absent = || TreeEntry { mode: FileMode::ABSENT, id: found.old.id.clone() };
        staged.remove(found.path.as_slice()).unwrap_or_else(absent)
    };
    Ok(differences.iter().map(|found| (found.path.clone(), entry_of(found))).collect())
}

fn is_same(one: &TreeEntry, other: &TreeEntry) -> bool {
    one == other || (!one.is_present() && !other.is_present())
}

/// Makes a change in the user's version of a file. Returns `None` if the two clash.
fn merge_entries(git: &Git, change: &RawDifference, users: &TreeEntry) -> Result<Option<TreeEntry>, GitError> {
    let RawDifference { old, new, .. } = change;
    if is_same(users, old) || is_same(users, new) {
        return Ok(Some(new.clone()));
    }
    if [old, new, users].iter().any(|entry| !entry.mode.is_file()) {
        return Ok(None);
    }
    let mode = if users.mode == old.mode { new.mode } else { users.mode };
    let read = |entry: &TreeEntry| git.read_blob(&entry.id);
    match diff::merge(&read(old)?, &read(new)?, &read(users)?, OnConflict::Refuse) {
        Some(bytes) => Ok(Some(TreeEntry { mode, id: git.write_blob(&bytes)? })),
        None => Ok(None),
    }
}

/// Whether a file can be written at `path` once the `removed` files are gone.
fn has_room(top: &Path, path: &Path, removed: &BTreeSet<PathBuf>) -> bool {
    let stays =
        |path: &Path| top.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir()) && !removed.contains(path);
    let below = walkdir::WalkDir::new(top.join(path)).follow_root_links(false).min_depth(1).into_iter().flatten();
    let mut below = below.filter_map(|entry| Some(entry.path().strip_prefix(top).ok()?.to_owned()));
    !path.ancestors().skip(1).any(stays) && !below.any(|inner| stays(&inner))
}

/// This differs once a file has been saved again.
fn stamp_of(file: &Path) -> Option<(u64, std::time::SystemTime)> {
    let found = file.symlink_metadata().ok().filter(|found| !found.is_dir())?;
    Some((found.len(), found.modified().ok()?))
}

/// A file is replaced in one step, so a kill leaves all of its old bytes or all of the new.
fn write(top: &Path, file: &Path, entry: &TreeEntry, exported: &Path) -> io::Result<()> {
    let folder = file.with_file_name("");
    if !entry.is_present() {
        fs::remove_file(file)?;
        landing::remove_empty_folders_above(top, file);
        return Ok(());
    }
    fs::create_dir_all(&folder)?;
    let is_link = file.symlink_metadata().is_ok_and(|found| found.is_symlink());
    if file.is_dir() && !is_link {
        fs::remove_dir_all(file)?;
    }
    if let Ok(target) = fs::read_link(exported) {
        let draft = tempfile::Builder::new().prefix(".pi-suite-").make_in(&folder, |draft| symlink(&target, draft))?;
        return Ok(draft.persist(file).map(drop)?);
    }
    let mut draft = FileDraft::like(if is_link { exported } else { file }, &folder)?;
    io::copy(&mut File::open(exported)?, draft.file())?;
    let mode = draft.file().metadata()?.permissions().mode();
    if FileMode::of_file(mode) != entry.mode && entry.mode.is_file() {
        let runnable = if entry.mode == FileMode::PROGRAM { (mode & 0o444) >> 2 } else { 0 };
        draft.file().set_permissions(Permissions::from_mode((mode & !0o111) | runnable))?;
    }
    draft.put_at(file, Durability::Flushed)
}
