//! The clock from which a file system takes the times of its files. On a network share, that is another machine's.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};

/// The kernel stamps files from a clock that lags by up to one of its ticks.
pub const CLOCK_LAG: SignedDuration = SignedDuration::from_millis(10);
/// A file system that keeps no fractions of a second may tick as rarely as this.
const COARSE_TICK: SignedDuration = SignedDuration::from_secs(2);

/// How far a file system's clock is ahead of ours, as exactly as that can be measured.
#[derive(Debug, Clone, Copy, Default)]
pub struct FileClock {
    least_ahead: SignedDuration,
    most_ahead: SignedDuration,
}

/// The times by our clock between which something happened to a file.
#[derive(Debug, Clone, Copy)]
pub struct Moment {
    pub earliest: Timestamp,
    pub latest: Timestamp,
}

impl FileClock {
    /// A folder that cannot be written is taken to keep our time.
    pub fn of(folder: &Path) -> Self {
        let before = Timestamp::now();
        match time_in(folder) {
            Ok(stamp) => Self::from_sample(before, stamp, Timestamp::now()),
            Err(_) => Self::default(),
        }
    }

    /// A file that was made between `before` and `after` got the time `stamp`.
    fn from_sample(before: Timestamp, stamp: Timestamp, after: Timestamp) -> Self {
        let least_ahead = stamp.duration_since(after);
        let most_ahead = stamp.duration_since(before) + tick_of(stamp) + CLOCK_LAG;
        let may_be_ours = !least_ahead.is_positive() && !most_ahead.is_negative();
        if may_be_ours { Self::default() } else { Self { least_ahead, most_ahead } }
    }

    /// The earliest time that the file system may be showing now.
    pub fn now(self) -> Timestamp {
        Timestamp::now() + self.least_ahead
    }

    pub fn moment_of(self, stamp: Timestamp) -> Moment {
        let shifted = |by: SignedDuration| stamp.checked_add(by).unwrap_or(stamp);
        Moment { earliest: shifted(-self.most_ahead), latest: shifted(tick_of(stamp) - self.least_ahead) }
    }
}

fn tick_of(stamp: Timestamp) -> SignedDuration {
    if stamp.subsec_nanosecond() == 0 { COARSE_TICK } else { SignedDuration::ZERO }
}

/// The time that a file gets which is written in `folder` now.
pub fn time_in(folder: &Path) -> io::Result<Timestamp> {
    Ok(changed_at(&tempfile::tempfile_in(folder)?.metadata()?))
}

/// When the file was last written, renamed or given another mode. No program can set this time.
pub fn changed_at(file: &Metadata) -> Timestamp {
    Timestamp::new(file.ctime(), file.ctime_nsec() as i32).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_write_is_dated_by_our_clock_whatever_the_offset(
            offset in prop_oneof![-5000..-30i64, 30..5000i64],
            round_trip in 0..10i64,
            lags in [0..10i64, 0..10],
        ) {
            let at = |millis: i64| Timestamp::new(1_000_000, 1).unwrap() + SignedDuration::from_millis(millis);
            let clock = FileClock::from_sample(at(0), at(round_trip / 2 + offset - lags[0]), at(round_trip));
            let written = clock.moment_of(at(60_000 + offset - lags[1]));
            prop_assert!(written.earliest <= at(60_000) && at(60_000) <= written.latest + CLOCK_LAG);
            prop_assert!(written.latest.duration_since(written.earliest) < CLOCK_LAG * 2);
        }
    }
}
