//! Watches the other agents, and acts on them and on worktrees.

mod jobs;
pub mod launch;
pub(super) mod lister;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use self::jobs::Checkout;
use self::lister::Lister;
use super::{AgentAnswer, AgentJob};
use crate::detach;
use crate::features::Problem;
use crate::features::work::{Holds, Lane, Work, Workplace};
use crate::os::worker::Worker;

pub(super) enum ListChange {
    Wanted(bool),
    Shown,
    Hidden,
    WorktreesChanged,
}

/// The lister has a thread of its own, so that a slow git holds up nothing else.
#[derive(Clone)]
struct Listing {
    lister: Worker<Lister>,
    /// A listing is queued, and will see whatever changes before it begins.
    is_due: Arc<AtomicBool>,
}

impl Listing {
    /// The watch is begun once and kept, because its threads wait for the other agents' ends and cannot be called back.
    fn start(place: &Workplace) -> (Self, Option<notify::RecommendedWatcher>) {
        let (here, paths, courier) = (place.environment.clone(), place.paths.clone(), place.courier.clone());
        let lister = Worker::start(move || Lister::new(&here, paths.clone(), courier.clone()));
        let listing = Self { lister, is_due: Arc::default() };
        let on_change = listing.clone();
        // Without a watcher, the list is still made anew each time that it is shown.
        let watcher = place.is_listed.then(|| detach::watch(&place.paths, move || on_change.refresh()).ok());
        (listing, watcher.flatten())
    }

    fn refresh(&self) {
        if self.is_due.swap(true, Ordering::SeqCst) {
            return;
        }
        let is_due = Arc::clone(&self.is_due);
        self.lister.queue(move |lister| {
            is_due.store(false, Ordering::SeqCst);
            lister.publish();
        });
    }
}

/// The new list comes as news.
pub(super) fn change_list(change: ListChange) -> Work<(), Problem> {
    let work = Work::new("list agents", Lane::Files, move |place, kept| {
        let (listing, _watcher) = kept.get_or_insert_with(|| Listing::start(place));
        let here = place.environment.clone();
        listing.lister.queue(move |lister| {
            match change {
                ListChange::Wanted(is_wanted) => lister.set_wanted(is_wanted),
                ListChange::Shown => lister.show(&here),
                ListChange::Hidden => lister.hide(),
                ListChange::WorktreesChanged => lister.forget_worktrees(),
            }
            lister.publish();
        });
        Ok(())
    });
    work.holding(Holds::Nothing)
}

pub(super) fn perform(job: AgentJob) -> Work<AgentAnswer, Problem> {
    Work::new("job of /agents", Lane::Apart, |place, _| Checkout::of(place).perform(job)).holding(Holds::Nothing)
}
