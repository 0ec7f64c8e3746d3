//! A thread that does its jobs in the order given, and outlives a job that panics.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, Sender};
use std::thread;

/// A job has panicked with this message.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("pi-suite met a fault of its own ({0})")]
pub struct Crash(pub String);

thread_local! {
    static IS_CONTAINED: Cell<bool> = const { Cell::new(false) };
}

/// Turns a panic of `job` into an error. Whatever the job was changing may be half done.
pub fn contain<T>(job: impl FnOnce() -> T) -> Result<T, Crash> {
    let was_contained = IS_CONTAINED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(job));
    IS_CONTAINED.set(was_contained);
    result.map_err(|panic| match (panic.downcast_ref::<String>(), panic.downcast_ref::<&str>()) {
        (Some(message), _) => Crash(message.clone()),
        (_, Some(message)) => Crash((*message).to_owned()),
        (None, None) => Crash("no cause was given".to_owned()),
    })
}

/// Tells a panic hook whether [`contain`] is going to catch the panic of this thread.
pub fn panic_is_contained() -> bool {
    IS_CONTAINED.get()
}

type WorkerJob<State> = Box<dyn FnOnce(&mut State) + Send>;

/// The thread ends once every clone has been dropped and its jobs are done.
pub struct Worker<State>(Sender<WorkerJob<State>>);

impl<State: 'static> Worker<State> {
    /// `new_state` makes what the jobs share. It is called on the thread, and again after a job has panicked.
    pub fn start(new_state: impl Fn() -> State + Send + 'static) -> Self {
        let (sender, jobs) = mpsc::channel::<WorkerJob<State>>();
        thread::spawn(move || {
            let mut state = new_state();
            for job in jobs {
                if contain(|| job(&mut state)).is_err() {
                    state = new_state();
                }
            }
        });
        Self(sender)
    }

    pub fn queue(&self, job: impl FnOnce(&mut State) + Send + 'static) {
        // The thread takes jobs for as long as there is a sender.
        let _ = self.0.send(Box::new(job));
    }

    /// Blocks until the jobs that have been queued so far are done.
    pub fn wait_until_idle(&self) {
        let (sender, done) = mpsc::channel::<()>();
        self.queue(move |_| drop(sender));
        let _ = done.recv();
    }
}

impl<State> Clone for Worker<State> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_are_done_in_order_and_one_that_panics_costs_only_the_state() {
        let worker = Worker::start(Vec::new);
        let (sender, seen) = mpsc::channel();
        for number in 1..=5 {
            let sender = sender.clone();
            worker.queue(move |numbers| {
                assert_ne!(number, 3);
                numbers.push(number);
                sender.send(numbers.clone()).unwrap();
            });
        }
        drop(sender);
        assert_eq!(Vec::from_iter(seen), [vec![1], vec![1, 2], vec![4], vec![4, 5]]);
    }
}
