//! The one thread that reads and writes the stores and settings, so that its results arrive in the order of its jobs.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::inbox::LoopSender;
use super::watch::{self, SETTLE};
use crate::config::file::{self, FileError};
use crate::config::paths::Paths;
use crate::engine::Event;
use crate::pi::protocol::{Level, Ticket};
use crate::workflow::StoreJob;
use crate::workflow::{Store, defaults, save};

enum Job {
    Asked(Ticket, StoreJob),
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

    pub fn queue(&self, ticket: Ticket, job: StoreJob) {
        let _ = self.0.send(Job::Asked(ticket, job));
    }
}

fn work(paths: &Paths, jobs: &Receiver<Job>, changes: &Sender<Job>, sender: &LoopSender) {
    // Without a watcher the stores are still read before each use.
    let mut watcher = LazyCell::new(|| watcher(changes.clone()).ok());
    let mut stale = false;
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
            Some(Job::Asked(ticket, job)) => {
                for trouble in defaults::sync_packaged(paths).iter().map(ToString::to_string) {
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
        sender.event(Event::Stores(ticket, Arc::new(defaults::read(paths))));
    }
}

/// Returns what to tell the user.
fn perform(paths: &Paths, job: &StoreJob) -> Result<Option<String>, FileError> {
    match job {
        StoreJob::Load => Ok(None),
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
