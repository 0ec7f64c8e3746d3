//! WAL on disk: recording from a session file, saving, loading, and remembering which files the user has agreed to run.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Recording, Step};
use crate::config::file::{self, FileError};
use crate::config::paths::Paths;
use crate::config::trust::Subject;
use crate::pi::protocol::Position;
use crate::pi::session::{Session, Tail};
use crate::text::Digest;

#[derive(Debug, Clone, PartialEq)]
pub struct Script {
    /// This path is absolute.
    pub path: PathBuf,
    pub steps: Vec<Step>,
    /// The digest covers only the steps, so a comment may change.
    pub digest: Digest,
    /// The user has agreed to these very steps at this path.
    pub trusted: bool,
}

#[derive(Debug)]
pub enum Job {
    Record(PathBuf, Position),
    Save { path: PathBuf, steps: Vec<Step>, overwrite: bool },
    Load(PathBuf),
    Trust(Script),
}

#[derive(Debug)]
pub enum Done {
    Recorded(Recording),
    Saved(PathBuf),
    /// A file is there already, so nothing was written.
    Exists(PathBuf),
    Loaded(Script),
    Trusted,
}

pub fn perform(job: Job, project: &Path, paths: &Paths) -> Result<Done, FileError> {
    let absolute =
        |path: &Path| path.strip_prefix("~").map_or_else(|_| project.join(path), |below| paths.home.join(below));
    match job {
        Job::Record(session, position) => {
            record(&session, Some(&position)).map(|(recording, _)| Done::Recorded(recording))
        }
        Job::Save { path, steps, overwrite } => save(&absolute(&path), &steps, overwrite),
        Job::Load(path) => load(&absolute(&path), paths).map(Done::Loaded),
        Job::Trust(script) => Subject::new(&script.path, script.digest).trust(paths).map(|()| Done::Trusted),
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

/// Returns `tmp/wal/<session>-<time>.wal`.
pub fn default_path(session: Option<&Path>, now: Timestamp) -> PathBuf {
    let stem = session.and_then(Path::file_stem).map_or("session".into(), |stem| stem.to_string_lossy());
    format!("tmp/wal/{stem}-{}.wal", now.to_zoned_datetime(TimeZone::system()).strftime("%Y%m%dT%H%M%S")).into()
}

pub fn save(path: &Path, steps: &[Step], overwrite: bool) -> Result<Done, FileError> {
    let text = super::write(steps);
    super::parse(&text).map_err(|error| FileError::new(path, error.cause))?;
    let mut exists = false;
    file::update(path, |present| {
        exists = (present.is_some() || path.is_symlink()) && !overwrite;
        if exists { Ok(None) } else { Ok(Some(text)) }
    })?;
    Ok(if exists { Done::Exists(path.to_owned()) } else { Done::Saved(path.to_owned()) })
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
