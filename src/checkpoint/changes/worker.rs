//! The thread that takes checkpoints and writes rewinds. It works in order, so each job sees what came before it.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use super::{ChangeTracker, Site};
use crate::agent::inbox::LoopSender;
use crate::checkpoint::{CheckpointDone, CheckpointJob};
use crate::config::settings::CheckpointLimits;
use crate::engine::Event;
use crate::pi::protocol::Ticket;

/// Old checkpoints are removed after the first span, and then after this many.
const PRUNE_EVERY: usize = 50;

pub struct CheckpointWorker(Sender<(Ticket, Site, CheckpointJob)>);

impl CheckpointWorker {
    pub fn start(limits: CheckpointLimits, activity_log: PathBuf, sender: LoopSender) -> Self {
        let (queue, jobs) = mpsc::channel();
        thread::spawn(move || {
            give_way();
            let progress_sender = sender.clone();
            let progress = Box::new(move |done, all| progress_sender.event(Event::CheckpointProgress(done, all)));
            work(ChangeTracker::new(limits, activity_log, progress), jobs, &sender);
        });
        Self(queue)
    }

    pub fn queue(&self, ticket: Ticket, site: Site, job: CheckpointJob) {
        let _ = self.0.send((ticket, site, job));
    }
}

fn work(mut tracker: ChangeTracker, jobs: Receiver<(Ticket, Site, CheckpointJob)>, sender: &LoopSender) {
    let mut spans_ended: usize = 0;
    for (ticket, site, job) in jobs {
        let done = tracker.perform(&site, job);
        let span_has_ended = matches!(done, Ok(CheckpointDone::Ended(_)));
        sender.event(Event::Checkpoint(ticket, done));
        // After a span, no tool is waiting for us.
        if span_has_ended {
            if spans_ended.is_multiple_of(PRUNE_EVERY)
                && let Err(why) = tracker.prune()
            {
                sender.event(Event::Trouble(format!("Old checkpoints could not be removed: {why}")));
            }
            spans_ended += 1;
        }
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
