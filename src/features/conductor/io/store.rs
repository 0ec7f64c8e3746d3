//! A run's own folder, which lasts as long as its report.
//!
//! ```text
//! plan-runs/ID/      in the data folder
//!   journal.jsonl
//!   lock             locked while the run is active
//!   repository       a link to the git folder in which refs/pi-suite/ID/ keeps the items' files
//!   plan/NAME        the plan as it was last read
//!   sessions/        the workers' conversations
//! ```

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{process, thread};

use jiff::Timestamp;

use super::ConductorError;
use crate::config::paths::Paths;
use crate::features::conductor::PlanRun;
use crate::features::conductor::journal::{self, Record};
use crate::features::run::state::run_id;
use crate::features::work::Workplace;
use crate::git::{self, Git};
use crate::os::lock::{self, FileLock};
use crate::os::process::kill_point;
use crate::os::{Environment, folders};
use crate::text::Digest;

/// Whoever only asks whether a lock is held has it for a moment, so taking it is tried this often.
const LOCK_TRIES: u32 = 10;
const LOCK_PAUSE: Duration = Duration::from_millis(20);

pub struct RunStore {
    id: String,
    folder: PathBuf,
}

/// While this lives, no other pi-suite goes on with the run, or starts its plan.
pub(super) struct Claim {
    _locks: Vec<FileLock>,
}

/// The refs below this prefix keep a run's trees from git's garbage collection.
pub(super) fn refs_of(id: &str) -> String {
    format!("refs/pi-suite/{id}")
}

impl RunStore {
    pub fn of(paths: &Paths, began: Timestamp) -> Self {
        Self::named(paths, &run_id(began))
    }

    pub fn named(paths: &Paths, id: &str) -> Self {
        Self { id: id.to_owned(), folder: paths.data.join("plan-runs").join(id) }
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    fn journal(&self) -> PathBuf {
        self.folder.join("journal.jsonl")
    }

    fn not_stored(&self) -> impl Fn(io::Error) -> ConductorError {
        |cause| ConductorError::NotStored { folder: self.folder.clone(), cause }
    }

    /// Whether a live pi-suite is carrying the run out.
    pub fn is_claimed(&self) -> bool {
        File::open(self.folder.join("lock")).and_then(|file| lock::is_held(&file)).unwrap_or(false)
    }

    pub(super) fn claim(&self, place: &Workplace, plan_file: Option<&Path>) -> Result<Claim, ConductorError> {
        let mut locks = Vec::new();
        if let Some(plan) = plan_file {
            let file = place.paths.state.join("plans").join(Digest::of(git::bytes_of(plan)).as_str());
            let name = plan.file_name().unwrap_or_default().to_string_lossy();
            locks.push(self.take_lock(&file.with_extension("lock"), &name, place)?);
        }
        locks.push(self.take_lock(&self.folder.join("lock"), "This plan", place)?);
        if let Ok(Some(location)) = Git::new(&place.environment).locate_shared() {
            // A run that is resumed has this link already.
            let _ = symlink(location.git_folder, self.folder.join("repository"));
        }
        Ok(Claim { _locks: locks })
    }

    /// The file names its holder, for the next who wants it.
    fn take_lock(&self, path: &Path, what: &str, place: &Workplace) -> Result<FileLock, ConductorError> {
        let try_lock = || {
            folders::make_private(&path.with_file_name(""))?;
            let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
            let Some(lock) = FileLock::try_on(&file)? else { return Ok(None) };
            file.set_len(0)?;
            write!(file, "{} (process {})", place.agent_name, process::id())?;
            io::Result::Ok(Some(lock))
        };
        for _ in 0..LOCK_TRIES {
            match try_lock().map_err(self.not_stored())? {
                Some(lock) => return Ok(lock),
                None => thread::sleep(LOCK_PAUSE),
            }
        }
        Err(ConductorError::BeingRun { what: what.to_owned(), by: fs::read_to_string(path)? })
    }

    pub(super) fn journal_bytes(&self) -> u64 {
        fs::metadata(self.journal()).map_or(0, |found| found.len())
    }

    /// Each record begins with a line break, so that one which was torn does not take the next with it.
    pub(super) fn append(&self, record: &Record) -> Result<u64, ConductorError> {
        kill_point();
        let append = || {
            let mut file = File::options().append(true).create(true).open(self.journal())?;
            file.write_all(&[b"\n", &serde_json::to_vec(record)?[..]].concat())?;
            io::Result::Ok(file.metadata()?.len())
        };
        append().map_err(self.not_stored())
    }

    /// The run as its journal has it, if it has one that can be read.
    pub fn run(&self) -> Option<PlanRun> {
        self.read().ok()
    }

    pub(super) fn read(&self) -> Result<PlanRun, ConductorError> {
        let lines = BufReader::new(File::open(self.journal())?).split(b'\n');
        Ok(journal::replay(lines.map_while(Result::ok))?)
    }

    /// Removes all that the run has kept, if it is a plan's. What resists is only disk space.
    pub fn remove(&self) {
        if let Ok(git_folder) = fs::read_link(self.folder.join("repository")) {
            let git = Git::new(&Environment { folder: git_folder.clone(), env: Vec::new() });
            let _ = git.in_git_folder(&git_folder).without_hooks().delete_references(&refs_of(&self.id));
        }
        let _ = folders::remove_all(&self.folder);
    }
}
