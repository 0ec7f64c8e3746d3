//! Follows the session file as pi writes it.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::inbox::LoopSender;
use crate::engine::Event;
use crate::os::watch;
use crate::pi::session::{Entry, Tail};

#[derive(Clone)]
struct Reader {
    /// Held while entries are sent, so that they arrive in the file's order whichever thread reads them.
    tail: Arc<Mutex<Option<Tail>>>,
    sender: LoopSender,
}

pub struct Follower {
    reader: Reader,
    watcher: Mutex<Option<RecommendedWatcher>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Follower {
    pub fn new(sender: LoopSender) -> Self {
        Self { reader: Reader { tail: Arc::default(), sender }, watcher: Mutex::default() }
    }

    pub fn open(&self, conversation: &str, file: Option<&Path>) {
        let mut tail = lock(&self.reader.tail);
        let same = tail.as_ref().map(Tail::path) == file;
        if !same {
            *tail = file.map(|file| Tail::new(file.to_owned()));
        }
        self.reader.sender.event(Event::Conversation(conversation.to_owned()));
        drop(tail);
        if !same {
            *lock(&self.watcher) = None;
        }
    }

    pub fn add_unwritten(&self, lines: &[String]) {
        let entries: Vec<_> =
            lines.iter().filter_map(|line| Entry::parse(line.as_bytes(), true).ok().flatten()).collect();
        if !entries.is_empty() {
            self.reader.sender.event(Event::Entries(entries));
        }
    }

    /// Reads to the end of the file, and watches it from the moment it exists.
    pub fn catch_up(&self) {
        self.reader.read();
        let mut watcher = lock(&self.watcher);
        if watcher.is_none() {
            let path = lock(&self.reader.tail).as_ref().map(|tail| tail.path().to_owned());
            // Without a watcher, entries still arrive with each message from the bridge.
            *watcher = path.filter(|path| path.exists()).and_then(|path| self.watch(&path).ok());
        }
    }

    fn watch(&self, path: &Path) -> notify::Result<RecommendedWatcher> {
        let reader = self.reader.clone();
        let mut watcher = watch::watcher(move |change| {
            if change.kind.is_modify() {
                reader.read();
            }
        })?;
        watcher.watch(path, RecursiveMode::NonRecursive)?;
        Ok(watcher)
    }
}

impl Reader {
    fn read(&self) {
        let mut tail = lock(&self.tail);
        let Some(tail) = &mut *tail else { return };
        let trouble = match tail.read(|entries| self.sender.event(Event::Entries(entries))).as_deref() {
            Ok([]) => return,
            Err(error) if error.kind() == ErrorKind::NotFound => return,
            Ok([line]) => format!("line {line} is damaged and was passed over"),
            Ok(lines) => format!("{} lines are damaged and were passed over, first line {}", lines.len(), lines[0]),
            Err(error) => format!("cannot be read: {error}"),
        };
        self.sender.event(Event::Trouble(format!("{}: {trouble}.", tail.path().display())));
    }
}
