//! What the end-to-end tests and the benchmark run in.

// Each binary that includes the harness uses only a part of it.
#![allow(dead_code, unused_imports)]

mod outer;
mod pi;
mod tui;
mod world;

use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

pub use pi::installed;
pub use pi_suite::demo::model::{Reply, Request, Wire};
pub use tui::{Tui, family_of, is_running};
pub use world::World;

/// Long enough for a loaded machine: only a failing test waits it out. `E2E_TIMEOUT` gives other seconds.
pub fn timeout() -> Duration {
    Duration::from_secs(std::env::var("E2E_TIMEOUT").map_or(60, |seconds| seconds.parse().unwrap()))
}

/// Waits for a condition, and panics when it does not come.
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(comes_true(condition), "timed out waiting for {what}");
}

pub fn comes_true(mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + timeout();
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(Duration::from_millis(5));
    }
    true
}

/// Holds a script's answer back until the test lets it go. Once open, it stays open.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn wait(&self) {
        let (open, changed) = &*self.0;
        drop(changed.wait_while(open.lock().unwrap(), |open| !*open).unwrap());
    }

    pub fn open(&self) {
        let (open, changed) = &*self.0;
        *open.lock().unwrap() = true;
        changed.notify_all();
    }
}
