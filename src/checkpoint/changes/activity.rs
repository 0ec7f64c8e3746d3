//! When each span could write, and where. Every pi-suite appends this to a log of its own, so that it can tell its
//! agent's changes from the user's and from another pi-suite's, also after it has been killed.
//!
//! An empty line in a log is a pause: every span before it has ended. So a reader starts at the log's end, and goes back
//! only to the last pause before the time that concerns it.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::checkpoint::{Reach, SpanId};
use crate::os::file_clock::CLOCK_LAG;
use crate::os::folders::make_private;
use crate::os::lock::{self, FileLock};

const FOLDER: &str = "activity";
/// This much of a log's end is read first, and then twice as much each time.
const FIRST_READ_BYTES: u64 = 8 << 10;
/// The line with the keeper's time is shorter than this.
const STAMP_BYTES: u64 = 64;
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
    /// The span is a landing, which is about to write these files on the user's behalf.
    Landing(Vec<PathBuf>),
    Ended,
}

#[derive(Serialize, Deserialize)]
struct LogLine {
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
    pub landed: HashSet<PathBuf>,
    /// A tool was running when pi-suite and its keeper were both killed, so it may have gone on long after `ended`.
    pub is_end_unseen: bool,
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
            Note::Landing(files) => self.landed.extend(files),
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
    file: Option<FileLock>,
    open_spans: HashMap<SpanId, Activity>,
}

/// A path for this process's log. pi's keeper adds the time when this process dies, which tells when a killed span stopped.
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
        let _ = self.append(&LogLine { span: span.clone(), at, note });
    }

    pub fn end(&mut self, span: &SpanId, at: Timestamp) -> Option<Activity> {
        self.note(span, at, Note::Ended);
        self.open_spans.remove(span)
    }

    fn append(&mut self, record: &LogLine) -> io::Result<()> {
        let is_pause = matches!(record.note, Note::Ended) && self.open_spans.len() == 1;
        let line = serde_json::to_string(record)? + if is_pause { "\n\n" } else { "\n" };
        let locked = match &mut self.file {
            Some(locked) => locked,
            None => {
                make_private(self.folder())?;
                let file = File::options().append(true).create(true).mode(0o600).open(&self.path)?;
                self.file.insert(FileLock::on(file)?)
            }
        };
        locked.file().write_all(line.as_bytes())
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn other_logs(&self) -> impl Iterator<Item = PathBuf> {
        let entries = fs::read_dir(self.folder()).into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).filter(|path| *path != self.path)
    }

    /// The spans of every other pi-suite that were open at `since` or later. A few earlier ones may be among them.
    pub fn of_others(&self, since: Timestamp) -> HashMap<SpanId, Activity> {
        self.other_logs().filter_map(|path| read_log(&path, since).ok()).flatten().collect()
    }

    pub fn remove_logs_older_than(&self, age: Duration) {
        for path in self.other_logs() {
            let Ok(Some(ended)) = File::open(&path).and_then(|log| end_of_owner(&log)) else { continue };
            if ended.duration_until(Timestamp::now()).unsigned_abs() > age {
                let _ = fs::remove_file(path);
            }
        }
    }
}

/// When the log's pi-suite ended, or `None` if it is alive.
fn end_of_owner(log: &File) -> io::Result<Option<Timestamp>> {
    if lock::is_held(log)? {
        return Ok(None);
    }
    Timestamp::try_from(log.metadata()?.modified()?).map(Some).map_err(io::Error::other)
}

fn read_log(path: &Path, since: Timestamp) -> io::Result<HashMap<SpanId, Activity>> {
    let mut spans = HashMap::<SpanId, Activity>::new();
    let log = File::open(path)?;
    let owner_ended = end_of_owner(&log)?;
    if owner_ended.is_some_and(|ended| ended + CLOCK_LAG < since) {
        return Ok(spans);
    }
    for LogLine { span, at, note } in records_since(&log, since)? {
        spans.entry(span).or_default().add(at, note);
    }
    if let Some(last_written) = owner_ended {
        let stamp = keepers_stamp(&log)?;
        for activity in spans.values_mut() {
            activity.is_end_unseen = stamp.is_none() && activity.windows.iter().any(|window| window.until.is_none());
            activity.add(stamp.unwrap_or(last_written), Note::Ended);
        }
    }
    Ok(spans)
}

/// The time on the log's last line, if the keeper lived to write it.
fn keepers_stamp(log: &File) -> io::Result<Option<Timestamp>> {
    let tail = read_tail(log, log.metadata()?.len(), STAMP_BYTES)?;
    Ok(tail.lines().next_back().and_then(|line| line.to_str().ok()?.parse().ok()))
}

fn read_tail(log: &File, length: u64, most: u64) -> io::Result<Vec<u8>> {
    let wanted = most.min(length);
    let mut tail = vec![0; wanted as usize];
    log.read_exact_at(&mut tail, length - wanted)?;
    Ok(tail)
}

/// Tells every agent in a checkout that some files are being written by a landing, and so are not its own work.
pub struct LandingNotice {
    log: ActivityLog,
    span: SpanId,
}

impl LandingNotice {
    /// The landing lasts until this is dropped. All paths are absolute.
    pub fn post(data: &Path, top: &Path, files: Vec<PathBuf>) -> Self {
        let now = Timestamp::now();
        let span = SpanId(format!("landing-{}", now.as_nanosecond()));
        let mut log = ActivityLog::new(new_log_path(data));
        log.note(&span, now, Note::Began { top: top.to_owned(), folder: top.to_owned() });
        log.note(&span, now, Note::Landing(files));
        Self { log, span }
    }
}

impl Drop for LandingNotice {
    fn drop(&mut self) {
        self.log.end(&self.span, Timestamp::now());
    }
}

/// The records that follow the last pause before `since`, the oldest first.
fn records_since(log: &File, since: Timestamp) -> io::Result<Vec<LogLine>> {
    let length = log.metadata()?.len();
    let mut wanted = FIRST_READ_BYTES.min(length);
    loop {
        let tail = read_tail(log, length, wanted)?;
        let mut records = Vec::new();
        let mut is_before_pause = false;
        for line in tail.lines().rev() {
            // A kill may have cut the last line short, and the first may begin before the tail does.
            match serde_json::from_slice::<LogLine>(line) {
                Ok(record) if is_before_pause && record.at + CLOCK_LAG < since => {
                    records.reverse();
                    return Ok(records);
                }
                Ok(record) => records.push(record),
                Err(_) => {}
            }
            is_before_pause = line.is_empty();
        }
        if wanted == length {
            records.reverse();
            return Ok(records);
        }
        wanted = (wanted * 2).min(length);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn second(number: usize) -> Timestamp {
        Timestamp::from_second(number as i64).unwrap()
    }

    fn begin(log: &mut ActivityLog, span: &SpanId, at: Timestamp) {
        log.note(span, at, Note::Began { top: "/project".into(), folder: "/project".into() });
        log.note(span, at, Note::Started(Reach::Anything));
    }

    #[cfg(target_os = "linux")]
    fn bytes_read_by_this_thread() -> u64 {
        let counters = fs::read_to_string("/proc/thread-self/io").unwrap();
        counters.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse().unwrap()
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_turns_end_reads_no_more_as_another_agents_log_grows() {
        let data = tempfile::tempdir().unwrap();
        let mut other = ActivityLog::new(data.path().join("other.jsonl"));
        for turn in 0..5000 {
            let span = SpanId(turn.to_string());
            begin(&mut other, &span, second(turn));
            other.end(&span, second(turn));
        }
        let before = bytes_read_by_this_thread();
        let spans = ActivityLog::new(data.path().join("own.jsonl")).of_others(second(4998));
        let read = bytes_read_by_this_thread() - before;
        assert!(read < 2 * FIRST_READ_BYTES, "{read} bytes were read");
        assert_eq!(spans.len(), 2);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        /// Each second, one of three lanes begins a span or ends the one that it has.
        #[test]
        fn every_span_that_was_open_since_then_is_read_whole(
            lanes in prop::collection::vec(0..3usize, 0..400),
            since in 0..400usize,
        ) {
            let data = tempfile::tempdir().unwrap();
            let mut other = ActivityLog::new(data.path().join("other.jsonl"));
            let mut open = HashMap::new();
            let mut expected = HashMap::new();
            for (now, lane) in lanes.into_iter().enumerate() {
                if let Some(span) = open.remove(&lane) {
                    let activity = other.end(&span, second(now)).unwrap();
                    expected.insert(span, (activity.began, activity.ended));
                } else {
                    let span = SpanId(now.to_string());
                    begin(&mut other, &span, second(now));
                    expected.insert(span.clone(), (second(now), None));
                    open.insert(lane, span);
                }
            }
            expected.retain(|_, (_, ended)| ended.is_none_or(|ended| ended >= second(since)));
            let found = ActivityLog::new(data.path().join("own.jsonl")).of_others(second(since));
            for (span, times) in expected {
                prop_assert_eq!(found.get(&span).map(|activity| (activity.began, activity.ended)), Some(times));
            }
        }
    }
}
