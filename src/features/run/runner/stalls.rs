//! Times a request whose answer does not grow. A provider's keep-alives would hold it open for ever.

use jiff::{SignedDuration, Timestamp};

/// The limit doubles with each stall of one step, up to this many times, since a model may just think for that long.
const MOST_DOUBLINGS: u32 = 4;

#[derive(Default)]
pub(super) struct StallClock {
    /// The limit of the open request, and when that is reached.
    open: Option<(SignedDuration, Timestamp)>,
    stalls: u32,
}

impl StallClock {
    /// The limit begins at twice pi's own for a request that sends no bytes at all.
    pub fn start(&mut self, idle_seconds: Option<f64>, now: Timestamp) {
        let factor = f64::from(2 << self.stalls.min(MOST_DOUBLINGS));
        let limit = idle_seconds.and_then(|seconds| SignedDuration::try_from_secs_f64(seconds * factor).ok());
        self.open = limit.and_then(|limit| Some((limit, now.checked_add(limit).ok()?)));
    }

    pub fn on_growth(&mut self, now: Timestamp) {
        self.open = self.open.and_then(|(limit, _)| Some((limit, now.checked_add(limit).ok()?)));
    }

    pub fn stop(&mut self) {
        self.open = None;
    }

    pub fn postpone(&mut self, time: SignedDuration) {
        self.open = self.open.and_then(|(limit, due)| Some((limit, due.checked_add(time).ok()?)));
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        self.open.map(|(_, due)| due)
    }

    /// Returns the limit, once that has been reached.
    pub fn take_stall(&mut self, now: Timestamp) -> Option<SignedDuration> {
        let (limit, _) = self.open.take_if(|(_, due)| *due <= now)?;
        self.stalls += 1;
        Some(limit)
    }
}
