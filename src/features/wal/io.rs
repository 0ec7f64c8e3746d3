//! WAL on disk: recording from a session file, saving and loading.

use std::path::{Path, PathBuf};

use super::{Recording, Script, Step};
use crate::config::file::{self, FileError};
use crate::config::paths::Paths;
use crate::config::trust::Subject;
use crate::features::Problem;
use crate::features::work::{Lane, Work, Workplace};
use crate::pi::protocol::Position;
use crate::pi::session::{Session, Tail};
use crate::text::Digest;

#[derive(Debug, PartialEq, Eq)]
pub enum Saved {
    Written(PathBuf),
    /// A file is there already, so nothing was written.
    Exists(PathBuf),
}

pub(super) fn record_branch(session: PathBuf, position: Position) -> Work<Recording, Problem> {
    Work::new("record WAL", Lane::Apart, move |_, _| Ok(record(&session, Some(&position))?.0))
}

pub(super) fn save_script(path: PathBuf, steps: Vec<Step>, overwrite: bool) -> Work<Saved, Problem> {
    Work::new("save WAL", Lane::Apart, move |place, _| Ok(save(&absolute(&path, place), &steps, overwrite)?))
}

pub(super) fn load_script(path: PathBuf) -> Work<Script, Problem> {
    Work::new("load WAL", Lane::Apart, move |place, _| Ok(load(&absolute(&path, place), &place.paths)?))
}

fn absolute(path: &Path, place: &Workplace) -> PathBuf {
    match path.strip_prefix("~") {
        Ok(below) => place.paths.home.join(below),
        Err(_) => place.environment.folder.join(path),
    }
}

/// Records the session file at `path`, and also returns the numbers of its damaged lines.
/// With no position, the branch is that of the last entry.
pub fn record(path: &Path, position: Option<&Position>) -> Result<(Recording, Vec<usize>), FileError> {
    let mut session = Session::default();
    let read = Tail::read_whole(path.to_owned(), |entries| {
        for entry in entries {
            session.push(entry);
        }
    });
    let damaged = read.map_err(|error| FileError::new(path, format_args!("cannot be read: {error}")))?;
    if let Some(position) = position {
        session.locate(position);
    }
    Ok((Recording::of(&session).unwrap_or_default(), damaged))
}

pub fn save(path: &Path, steps: &[Step], overwrite: bool) -> Result<Saved, FileError> {
    let text = super::write(steps);
    super::parse(&text).map_err(|error| FileError::new(path, error.cause))?;
    let mut exists = false;
    file::update(path, |present| {
        exists = (present.is_some() || path.is_symlink()) && !overwrite;
        if exists { Ok(None) } else { Ok(Some(text)) }
    })?;
    Ok(if exists { Saved::Exists(path.to_owned()) } else { Saved::Written(path.to_owned()) })
}

pub fn load(path: &Path, paths: &Paths) -> Result<Script, FileError> {
    let text = file::read(path)?.ok_or_else(|| FileError::new(path, "does not exist"))?;
    let steps = super::parse(&text)
        .map_err(|error| FileError { line: Some(error.line), ..FileError::new(path, error.cause) })?;
    if steps.is_empty() {
        return Err(FileError::new(path, "has no steps"));
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let digest = Digest::of(super::write(&steps));
    let trusted = Subject::new(&path, digest.clone()).is_trusted(paths);
    Ok(Script { path, steps, digest, trusted })
}
