//! How a live agent makes itself known: three files in `agents/` in the state folder, which only the user can enter.
//!
//! `KEY.json` says how the agent stands, `KEY.sock` takes clients, and `KEY.lock` is locked for as long as the agent
//! lives. The lock alone tells a live entry from a stale one. The process id is only ever shown.
//!
//! The folder is not in `$XDG_RUNTIME_DIR`, which is removed at the last logout, or in `/tmp`, which is cleaned by age.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use nix::unistd;
use serde::{Deserialize, Serialize};

use super::State;
use super::connection::{Connection, Visitor};
use crate::config::file::FileError;
use crate::config::paths::Paths;
use crate::os::atomic::{self, Durability};
use crate::os::lock::{self, FileLock};
use crate::os::worker::Worker;
use crate::text::Digest;

/// A client that has connected gets this long for its hello.
const HELLO_PATIENCE: Duration = Duration::from_secs(2);
/// Accepting fails at once for as long as the process has no descriptor to spare.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(200);

/// What an agent says about itself. Newer versions read it too, so a field is never removed or changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub name: String,
    pub project: PathBuf,
    pub conversation: Option<String>,
    pub session_file: Option<PathBuf>,
    pub state: State,
    pub step: Option<String>,
    pub cost: f64,
    pub is_attached: bool,
    /// It works for a plan's run, and is listed only as a part of that.
    #[serde(default)]
    pub is_worker: bool,
}

/// The agent's time, in a form that stays true without being written again.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Clock {
    pub seconds: f64,
    /// If the clock runs, it showed `seconds` at this time.
    pub running_since: Option<Timestamp>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    pub pid: u32,
    pub socket: PathBuf,
    /// The name that the agent had before pi opened a conversation. It stays valid.
    pub first_name: String,
    pub status: Status,
    pub clock: Clock,
}

/// An agent's place in the list. Dropping this removes it.
pub struct Registration {
    entry: Entry,
    file: PathBuf,
    writer: Worker<()>,
    _lock: FileLock,
}

impl Registration {
    /// A thread calls `on_visitor` with each client. The socket is made in `spare_folder`, which must be private,
    /// if the state folder's path is too long for a socket, or its file system has no sockets.
    pub fn new(
        paths: &Paths,
        spare_folder: &Path,
        status: Status,
        clock: Clock,
        on_visitor: impl Fn(Visitor) + Send + 'static,
    ) -> io::Result<Self> {
        let pid = std::process::id();
        let key = Digest::of(format!("{pid} {}", Timestamp::now().as_nanosecond()));
        let file = private_folder(paths)?.join(&key.as_str()[..12]).with_extension("json");
        let lock = FileLock::on(File::create_new(file.with_extension("lock"))?)?;

        let mut socket = file.with_extension("sock");
        let listener = UnixListener::bind(&socket).or_else(|_| {
            socket = spare_folder.join("agent");
            UnixListener::bind(&socket)
        });
        let entry = Entry { pid, socket, first_name: status.name.clone(), status, clock };
        let registration = Self { entry, file, writer: Worker::start(|| ()), _lock: lock };

        let listener = listener?;
        write_entry(&registration.entry, &registration.file)?;
        thread::spawn(move || accept_clients(&listener, on_visitor));
        Ok(registration)
    }

    /// Does not wait for the disk, and writes nothing if the status is as it was.
    pub fn update(&mut self, status: Status, clock: Clock) {
        if status != self.entry.status {
            self.entry.status = status;
            self.entry.clock = clock;
            let (entry, file) = (self.entry.clone(), self.file.clone());
            self.writer.queue(move |()| {
                // On a full disk, the list goes on showing the last status.
                let _ = write_entry(&entry, &file);
            });
        }
    }

    /// Waits until other processes can see the last update.
    pub fn wait_until_written(&self) {
        self.writer.wait_until_idle();
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.wait_until_written();
        remove(&self.file);
    }
}

fn write_entry(entry: &Entry, file: &Path) -> io::Result<()> {
    atomic::replace(file, &serde_json::to_vec(entry)?, Durability::Cached)
}

fn accept_clients(listener: &UnixListener, on_visitor: impl Fn(Visitor)) {
    for stream in listener.incoming() {
        let Ok(stream) = stream else {
            thread::sleep(PAUSE_AFTER_FAILURE);
            continue;
        };
        let Ok(connection) = Connection::new(stream) else { continue };
        connection.set_patience(HELLO_PATIENCE);
        if let Some(visitor) = connection.into_visitor() {
            on_visitor(visitor);
        }
    }
}

pub fn folder(paths: &Paths) -> PathBuf {
    paths.state.join("agents")
}

pub(super) fn private_folder(paths: &Paths) -> io::Result<PathBuf> {
    let folder = folder(paths);
    fs::create_dir_all(&paths.state)?;
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    let found = fs::metadata(&folder)?;
    if found.uid() != unistd::geteuid().as_raw() {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it belongs to another user"));
    }
    if found.mode() & 0o777 != 0o700 {
        fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
    }
    Ok(folder)
}

/// The entry files of the live agents. The files of any other are removed.
pub(super) fn live_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for found in fs::read_dir(folder).into_iter().flatten().flatten() {
        let file = found.path();
        if file.extension().is_none_or(|extension| extension != "json") {
            continue;
        }
        match File::open(file.with_extension("lock")).and_then(|lock_file| lock::is_held(&lock_file)) {
            Ok(true) => files.push(file),
            Ok(false) => remove(&file),
            Err(error) if error.kind() == ErrorKind::NotFound => remove(&file),
            // Nothing is known about this agent, so its files stay.
            Err(_) => {}
        }
    }
    files
}

/// Returns `None` if the agent has just ended.
pub(super) fn read(file: &Path) -> Result<Option<Entry>, FileError> {
    let Ok(bytes) = fs::read(file) else { return Ok(None) };
    let unreadable = |error| FileError::new(file, format_args!("this agent may be of a newer pi-suite: {error}"));
    serde_json::from_slice(&bytes).map(Some).map_err(unreadable)
}

/// Returns when the agent of this entry file has ended, in whatever way.
pub(super) fn wait_for_end(file: &Path) {
    let _ = File::open(file.with_extension("lock")).and_then(|lock_file| lock::wait_for_release(&lock_file));
}

fn remove(file: &Path) {
    for extension in ["json", "sock", "lock"] {
        let _ = fs::remove_file(file.with_extension(extension));
    }
}
