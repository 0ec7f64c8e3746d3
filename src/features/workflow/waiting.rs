//! How long a step waits for its provider before each new try.

use jiff::SignedDuration;

/// One step waits at most this long in all. It outlasts the five-hour windows of subscriptions.
pub const MAX_WAIT: SignedDuration = SignedDuration::from_hours(6);
const FIRST_GUESS: SignedDuration = SignedDuration::from_secs(5);
const LONGEST_GUESS: SignedDuration = SignedDuration::from_mins(5);

/// The waits of one step since it began, or since the user last resumed the run.
#[derive(Debug, Default, Clone, Copy)]
pub struct Backoff {
    waits: u16,
    total: SignedDuration,
}

impl Backoff {
    /// Returns the next wait, or `None` if it would go beyond [`MAX_WAIT`]. `named` is what the provider asks for.
    pub fn next_wait(&mut self, named: Option<SignedDuration>) -> Option<SignedDuration> {
        let wait = match named {
            // A provider that keeps saying "in one second" is asked less and less often.
            Some(named) => named.max(SignedDuration::from_secs(self.waits.max(1).into())),
            None => (FIRST_GUESS * (1 << self.waits.min(8))).min(LONGEST_GUESS),
        };
        if wait > MAX_WAIT - self.total {
            return None;
        }
        self.waits += 1;
        self.total += wait;
        Some(wait)
    }

    pub fn has_waited(&self) -> bool {
        self.waits > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all_waits(named: Option<SignedDuration>) -> Vec<i64> {
        let mut backoff = Backoff::default();
        std::iter::from_fn(|| backoff.next_wait(named)).map(|wait| wait.as_secs()).collect()
    }

    #[test]
    fn a_guess_doubles_from_five_seconds_to_five_minutes() {
        assert_eq!(all_waits(None)[..8], [5, 10, 20, 40, 80, 160, 300, 300]);
    }

    #[test]
    fn waiting_ends_near_the_bound_and_never_beyond_it() {
        for named in [None, Some(SignedDuration::ZERO), Some(SignedDuration::from_hours(2))] {
            let waits = all_waits(named);
            let unused = MAX_WAIT.as_secs() - waits.iter().sum::<i64>();
            assert!(waits.len() < 250 && (0..300).contains(&unused), "{named:?}: {waits:?}");
        }
        assert!(all_waits(Some(SignedDuration::MAX)).is_empty());
    }
}
