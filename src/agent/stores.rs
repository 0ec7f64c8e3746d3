//! The one thread that reads and writes the stores and settings, so that its results arrive in the order of its jobs.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::inbox::LoopSender;
use crate::config::file::{self, FileError};
use crate::config::paths::Paths;
use crate::engine::Event;
use crate::features::workflow::{Store, StoreJob, defaults, named, save};
use crate::os::watch::{self, SETTLE};
use crate::pi::protocol::{Level, Ticket};

enum Job {
    /// The path is the folder that pi works in.
    Asked(Ticket, StoreJob, PathBuf),
    Other(Box<dyn FnOnce(&LoopSender) + Send>),
    Changed,
}

pub struct StoreWorker(Sender<Job>);

impl StoreWorker {
    pub fn start(paths: Paths, sender: LoopSender) -> Self {
        let (queue, jobs) = mpsc::channel();
        let changes = queue.clone();
        thread::spawn(move || work(&paths, &jobs, &changes, &sender));
        Self(queue)
    }

    pub fn run(&self, job: impl FnOnce(&LoopSender) + Send + 'static) {
        let _ = self.0.send(Job::Other(Box::new(job)));
    }

    pub fn queue(&self, ticket: Ticket, job: StoreJob, folder: PathBuf) {
        let _ = self.0.send(Job::Asked(ticket, job, folder));
    }
}

fn work(paths: &Paths, jobs: &Receiver<Job>, changes: &Sender<Job>, sender: &LoopSender) {
    // Without a watcher the stores are still read before each use.
    let mut watcher = LazyCell::new(|| watcher(changes.clone()).ok());
    let mut stale = false;
    let mut project = PathBuf::new();
    let mut watched = HashSet::new();
    let mut reported = HashSet::new();
    loop {
        let job = if stale { jobs.recv_timeout(SETTLE).ok() } else { jobs.recv().ok() };
        let ticket = match job {
            Some(Job::Other(job)) => {
                job(sender);
                continue;
            }
            Some(Job::Changed) => {
                stale = true;
                continue;
            }
            Some(Job::Asked(ticket, job, folder)) => {
                project = folder;
                let troubles = if matches!(job, StoreJob::Look) { Vec::new() } else { defaults::sync_packaged(paths) };
                for trouble in troubles.iter().map(ToString::to_string) {
                    if reported.insert(trouble.clone()) {
                        sender.event(Event::Trouble(trouble));
                    }
                }
                match perform(paths, &job) {
                    Ok(None) => {}
                    Ok(Some(done)) => sender.event(Event::Stored(Level::Info, done)),
                    Err(error) => sender.event(Event::Stored(Level::Error, format!("Not saved. {error}"))),
                }
                Some(ticket)
            }
            None => None,
        };
        stale = false;
        if let Some(watcher) = &mut *watcher {
            let targets = Store::ALL.map(|store| file::link_target(&paths.stores.join(store.file_name())));
            for folder in targets.iter().filter_map(|target| target.parent()).chain([&*paths.stores]) {
                let _ = watcher.watch(folder, RecursiveMode::NonRecursive);
            }
        }
        let stores = defaults::read(paths).with_files(paths, &project);
        if let Some(watcher) = &mut *watcher {
            for folder in &stores.files.watched {
                // A file may have changed between its reading and the start of its watch, so it is read once more.
                stale |= watcher.watch(folder, RecursiveMode::NonRecursive).is_ok() && watched.insert(folder.clone());
            }
        }
        sender.event(Event::Stores(ticket, Arc::new(stores)));
    }
}

/// Returns what to tell the user.
fn perform(paths: &Paths, job: &StoreJob) -> Result<Option<String>, FileError> {
    match job {
        StoreJob::Load | StoreJob::Look => Ok(None),
        StoreJob::Trust(subject) => subject.trust(paths).map(|()| None),
        StoreJob::WriteFile { path, from, text } => {
            named::write(path, from.as_deref(), text)?;
            Ok(Some(format!("Saved {}.", path.display())))
        }
        StoreJob::Save { changes, what } => {
            for change in changes {
                save::save(&paths.stores, change)?;
            }
            Ok(Some(format!("Saved {what}.")))
        }
        StoreJob::Reset => {
            let backup = defaults::reset(paths)?;
            Ok(Some(format!("The defaults are back. Your files are in {}", backup.display())))
        }
    }
}

/// It watches folders, because an editor that saves by rename leaves a watched file behind.
fn watcher(changes: Sender<Job>) -> notify::Result<RecommendedWatcher> {
    watch::watcher(move |_| drop(changes.send(Job::Changed)))
}
