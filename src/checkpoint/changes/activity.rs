//! When each span could write, and where. Every pi-suite appends this to a log of its own, so that it can tell its
//! agent's changes from the user's and from another pi-suite's, also after it has been killed.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::checkpoint::snapshot::store::make_private;
use crate::checkpoint::{Reach, SpanId};

const FOLDER: &str = "activity";
/// The kernel stamps files from a clock that lags by up to one of its ticks.
pub const CLOCK_LAG: SignedDuration = SignedDuration::from_millis(10);
/// pi-suite notes a write of its own once it is done, and that write began at most this long before.
const OWN_WRITE: SignedDuration = SignedDuration::from_secs(1);

/// Every path in a note is absolute, with its links resolved.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Note {
    Began {
        top: PathBuf,
        folder: PathBuf,
    },
    Started(Reach),
    Stopped,
    Wrote(PathBuf),
    /// A tool is about to write this file, which somebody else has changed since the span began.
    AlreadyChanged(PathBuf),
    Ended,
}

#[derive(Serialize, Deserialize)]
struct Record {
    span: SpanId,
    at: Timestamp,
    note: Note,
}

/// A time during which a tool or a command could write.
#[derive(Debug, Clone)]
pub struct Window {
    pub reach: Reach,
    pub from: Timestamp,
    /// This is `None` while it runs.
    pub until: Option<Timestamp>,
}

impl Window {
    /// A tool that writes one file also makes the folders above it.
    pub fn reaches(&self, path: &Path) -> bool {
        match &self.reach {
            Reach::File(file) => file.starts_with(path),
            Reach::Anything => true,
        }
    }

    /// Whether the window was open at some time between `from` and `until`.
    pub fn overlaps(&self, from: Timestamp, until: Timestamp) -> bool {
        self.from - CLOCK_LAG <= until && self.until.is_none_or(|closed| from <= closed)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Activity {
    /// The top of the work tree.
    pub top: PathBuf,
    /// The folder that pi works in.
    pub folder: PathBuf,
    pub began: Timestamp,
    pub ended: Option<Timestamp>,
    pub windows: Vec<Window>,
    pub already_changed: HashSet<PathBuf>,
}

impl Activity {
    fn add(&mut self, at: Timestamp, note: Note) {
        match note {
            Note::Began { top, folder } => *self = Self { top, folder, began: at, ..Self::default() },
            Note::Started(reach) => self.windows.push(Window { reach, from: at, until: None }),
            Note::Stopped => self.close_windows(at),
            Note::Wrote(file) => {
                self.windows.push(Window { reach: Reach::File(file), from: at - OWN_WRITE, until: Some(at) });
            }
            Note::AlreadyChanged(file) => {
                self.already_changed.insert(file);
            }
            Note::Ended => {
                self.close_windows(at);
                self.ended.get_or_insert(at);
            }
        }
    }

    fn close_windows(&mut self, at: Timestamp) {
        for window in &mut self.windows {
            window.until.get_or_insert(at);
        }
    }
}

pub struct ActivityLog {
    path: PathBuf,
    /// The file is made with the first note, and stays locked while this process lives.
    file: Option<File>,
    open_spans: HashMap<SpanId, Activity>,
}

/// A path for this process's log. pi's keeper touches the file when this process dies, which tells when a killed span stopped.
pub fn new_log_path(data: &Path) -> PathBuf {
    data.join(FOLDER).join(format!("{}-{}.jsonl", Timestamp::now().as_microsecond(), std::process::id()))
}

impl ActivityLog {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: None, open_spans: HashMap::new() }
    }

    pub fn of_span(&self, span: &SpanId) -> Option<&Activity> {
        self.open_spans.get(span)
    }

    /// A note about a span that has not begun, or has ended, is dropped.
    pub fn note(&mut self, span: &SpanId, at: Timestamp, note: Note) {
        if matches!(note, Note::Began { .. }) {
            self.open_spans.insert(span.clone(), Activity::default());
        }
        let Some(activity) = self.open_spans.get_mut(span) else { return };
        activity.add(at, note.clone());
        // This process decides from its memory, so a log that cannot be written must not stop its checkpoints.
        let _ = self.append(&Record { span: span.clone(), at, note });
    }

    pub fn end(&mut self, span: &SpanId, at: Timestamp) -> Option<Activity> {
        self.note(span, at, Note::Ended);
        self.open_spans.remove(span)
    }

    fn append(&mut self, record: &Record) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                make_private(self.folder())?;
                let file = File::options().append(true).create(true).mode(0o600).open(&self.path)?;
                file.lock()?;
                self.file.insert(file)
            }
        };
        file.write_all((serde_json::to_string(record)? + "\n").as_bytes())
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn other_logs(&self) -> impl Iterator<Item = PathBuf> {
        let entries = fs::read_dir(self.folder()).into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).filter(|path| *path != self.path)
    }

    /// The spans of every other pi-suite that is alive, or that was alive at `since` or later.
    pub fn of_others(&self, since: Timestamp) -> HashMap<SpanId, Activity> {
        self.other_logs().filter_map(|path| read_log(&path, since).ok()).flatten().collect()
    }

    pub fn remove_logs_older_than(&self, age: Duration) {
        for path in self.other_logs() {
            let Ok(Some(ended)) = end_of_owner(&path) else { continue };
            if ended.duration_until(Timestamp::now()).unsigned_abs() > age {
                let _ = fs::remove_file(path);
            }
        }
    }
}

/// When the log's pi-suite ended, or `None` if it is alive.
fn end_of_owner(log: &Path) -> io::Result<Option<Timestamp>> {
    let file = File::open(log)?;
    match file.try_lock_shared() {
        Ok(()) => Ok(Some(Timestamp::try_from(file.metadata()?.modified()?).map_err(io::Error::other)?)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

fn read_log(path: &Path, since: Timestamp) -> io::Result<HashMap<SpanId, Activity>> {
    let mut spans = HashMap::<SpanId, Activity>::new();
    let owner_ended = end_of_owner(path)?;
    if owner_ended.is_some_and(|ended| ended + CLOCK_LAG < since) {
        return Ok(spans);
    }
    // A kill may have cut the last line short.
    for line in fs::read(path)?.split(|&byte| byte == b'\n') {
        if let Ok(Record { span, at, note }) = serde_json::from_slice(line) {
            spans.entry(span).or_default().add(at, note);
        }
    }
    if let Some(ended) = owner_ended {
        for activity in spans.values_mut() {
            activity.add(ended, Note::Ended);
        }
    }
    Ok(spans)
}
