//! The one thread that reads and writes the stores and settings, so that its results arrive in the order of its jobs.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::inbox::Mail;
use super::watch::{self, SETTLE};
use crate::config::file::{self, FileError};
use crate::config::paths::Paths;
use crate::engine::Event;
use crate::pi::protocol::{Level, Ticket};
use crate::workflow::StoreJob;
use crate::workflow::{Store, defaults, save};

enum Job {
    Asked(Ticket, StoreJob),
    Other(Box<dyn FnOnce(&Mail) + Send>),
    Changed,
}

pub struct Clerk(Sender<Job>);

impl Clerk {
    pub fn start(paths: Paths, mail: Mail) -> Self {
        let (sender, jobs) = mpsc::channel();
        let changes = sender.clone();
        thread::spawn(move || work(&paths, &jobs, &changes, &mail));
        Self(sender)
    }

    pub fn run(&self, job: impl FnOnce(&Mail) + Send + 'static) {
        let _ = self.0.send(Job::Other(Box::new(job)));
    }

    pub fn take_on(&self, ticket: Ticket, job: StoreJob) {
        let _ = self.0.send(Job::Asked(ticket, job));
    }
}

fn work(paths: &Paths, jobs: &Receiver<Job>, changes: &Sender<Job>, mail: &Mail) {
    // Without a watcher the stores are still read before each use.
    let mut watcher = LazyCell::new(|| watcher(changes.clone()).ok());
    let (mut stale, mut reported) = (false, HashSet::new());
    loop {
        let job = if stale { jobs.recv_timeout(SETTLE).ok() } else { jobs.recv().ok() };
        let ticket = match job {
            Some(Job::Other(job)) => {
                job(mail);
                continue;
            }
            Some(Job::Changed) => {
                stale = true;
                continue;
            }
            Some(Job::Asked(ticket, job)) => {
                for trouble in defaults::sync_packaged(paths).iter().map(ToString::to_string) {
                    if reported.insert(trouble.clone()) {
                        mail.event(Event::Trouble(trouble));
                    }
                }
                match perform(paths, &job) {
                    Ok(None) => {}
                    Ok(Some(done)) => mail.event(Event::Stored(Level::Info, done)),
                    Err(error) => mail.event(Event::Stored(Level::Error, format!("Not saved. {error}"))),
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
        mail.event(Event::Stores(ticket, Arc::new(defaults::read(paths))));
    }
}

/// Returns what to tell the user.
fn perform(paths: &Paths, job: &StoreJob) -> Result<Option<String>, FileError> {
    Ok(match job {
        StoreJob::Load => None,
        StoreJob::Save { changes, what } => changes
            .iter()
            .try_for_each(|change| save::save(&paths.stores, change))
            .map(|()| Some(format!("Saved {what}.")))?,
        StoreJob::Reset => {
            Some(format!("The defaults are back. Your files are in {}", defaults::reset(paths)?.display()))
        }
    })
}

/// It watches folders, because an editor that saves by rename leaves a watched file behind.
fn watcher(changes: Sender<Job>) -> notify::Result<RecommendedWatcher> {
    watch::watcher(move |_| drop(changes.send(Job::Changed)))
}
