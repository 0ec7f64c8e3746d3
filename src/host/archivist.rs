//! The thread that takes and restores checkpoints. It works in order, so each checkpoint sees what came before it.

use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::thread;

use super::Place;
use super::checkpoints::{Checkpoints, Folders};
use super::inbox::Mail;
use crate::config::settings::CheckpointLimits;
use crate::engine::{CheckpointDone, CheckpointJob, Event};
use crate::pi::protocol::Ticket;

const PRUNE_EVERY: usize = 50;

pub struct Archivist(Sender<(Ticket, Place, CheckpointJob)>);

struct Desk {
    data: PathBuf,
    limits: CheckpointLimits,
    mail: Mail,
    /// With the folder that it is for.
    store: Option<(PathBuf, Checkpoints)>,
    taken: usize,
}

impl Archivist {
    pub fn start(data: PathBuf, limits: CheckpointLimits, mail: Mail) -> Self {
        let (sender, jobs) = mpsc::channel();
        thread::spawn(move || {
            give_way();
            let mut desk = Desk { data, limits, mail, store: None, taken: 0 };
            jobs.into_iter().for_each(|(ticket, place, job)| desk.work(ticket, &place, job));
        });
        Self(sender)
    }

    pub fn take_on(&self, ticket: Ticket, place: Place, job: CheckpointJob) {
        let _ = self.0.send((ticket, place, job));
    }
}

/// Checkpoints fall due just as pi sends the next step, and pi should get the CPU first. Only Linux has a priority for
/// each thread. git inherits it.
fn give_way() {
    #[cfg(target_os = "linux")]
    // SAFETY: it takes a number and touches no memory.
    unsafe {
        nix::libc::nice(10);
    }
}

impl Desk {
    fn work(&mut self, ticket: Ticket, place: &Place, job: CheckpointJob) {
        // After a turn, when no tool is waiting for us.
        let may_prune = matches!(job, CheckpointJob::Take { since: Some(_) });
        let done = self.perform(place, job);
        self.mail.event(Event::Checkpoint(ticket, done));
        if let Some((_, store)) = self.store.as_mut().filter(|_| may_prune) {
            if let Some(Err(why)) = self.taken.is_multiple_of(PRUNE_EVERY).then(|| store.prune()) {
                self.mail.event(Event::Trouble(format!("Old checkpoints could not be removed: {why}")));
            }
            self.taken += 1;
        }
    }

    fn perform(&mut self, place: &Place, job: CheckpointJob) -> Result<CheckpointDone, String> {
        if !self.limits.enabled {
            return Ok(CheckpointDone::Unavailable("Checkpoints are switched off in settings.json."));
        }
        // Asked each time outside git, since the agent may run `git init`.
        if self.store.as_ref().is_none_or(|(folder, _)| *folder != place.folder) {
            let home = std::env::home_dir().unwrap_or_default();
            let folders = Folders { data: self.data.clone(), home, left_out: Vec::new() };
            self.store = Checkpoints::open(place, &folders, self.limits)
                .map_err(|e| e.to_string())?
                .map(|store| (place.folder.clone(), store));
        }
        let Some((_, store)) = &mut self.store else {
            return Ok(CheckpointDone::Unavailable(
                "This folder is not in a git work tree, so no checkpoints are taken.",
            ));
        };
        let mut progress = |done, all| self.mail.event(Event::CheckpointProgress(done, all));
        Ok(match job {
            CheckpointJob::Take { since } => {
                let id = store.take(&Default::default(), &mut progress).map_err(|e| e.to_string())?;
                let changes = since.map(|since| store.changes(&since, &id)).transpose()?;
                CheckpointDone::Taken(id, changes.unwrap_or_default())
            }
            CheckpointJob::Diff(from, to) => CheckpointDone::Diff(store.diff(&from, &to)?),
            CheckpointJob::Preview(target) => {
                let now = store.take(&Default::default(), &mut progress).map_err(|e| e.to_string())?;
                CheckpointDone::Previewed(store.preview(&now, &target)?, now)
            }
            CheckpointJob::Restore { now, target } => CheckpointDone::Restored(store.restore(&now, &target)?),
        })
    }
}
