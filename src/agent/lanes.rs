//! The threads that do the features' work. Each starts with its first piece of work.

use std::collections::HashMap;
use std::thread;

use crate::features::work::{Errand, Finished, Kept, Lane, Workplace};
use crate::os::worker::Worker;

#[derive(Default)]
pub(super) struct Lanes(HashMap<Lane, Worker<Kept>>);

impl Lanes {
    pub fn queue(&mut self, errand: Errand, place: Workplace, on_finished: impl FnOnce(Finished) + Send + 'static) {
        let lane = errand.lane;
        let job = move |kept: &mut Kept| on_finished((errand.perform)(&place, kept));
        if lane == Lane::Apart {
            thread::spawn(|| job(&mut Kept::default()));
            return;
        }
        let new_state = move || {
            if lane == Lane::Checkpoints {
                give_way();
            }
            Kept::default()
        };
        self.0.entry(lane).or_insert_with(|| Worker::start(new_state)).queue(job);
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
