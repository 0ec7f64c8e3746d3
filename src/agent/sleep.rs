//! Notices that the machine has slept: the wall clock then runs on, and the monotonic one stands still.

use std::time::Instant;

use jiff::{SignedDuration, Timestamp};

/// The two clocks are read one after the other, so they always differ a little.
const LEAST_SLEEP: SignedDuration = SignedDuration::from_secs(1);

pub struct SleepWatch {
    wall: Timestamp,
    monotonic: Instant,
}

impl SleepWatch {
    pub fn new() -> Self {
        Self { wall: Timestamp::now(), monotonic: Instant::now() }
    }

    /// Returns the time, and how long the machine has slept since the last call. A clock that was set counts too.
    pub fn look(&mut self) -> (Timestamp, Option<SignedDuration>) {
        let before = std::mem::replace(self, Self::new());
        let awake = SignedDuration::try_from(self.monotonic - before.monotonic).unwrap_or_default();
        let slept = self.wall.duration_since(before.wall) - awake;
        (self.wall, (slept.abs() >= LEAST_SLEEP).then_some(slept))
    }
}
