//! Which models are limited or down, and when each is asked again.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

/// One step waits at most this long in all. It outlasts the five-hour windows of subscriptions.
pub const MAX_WAIT: SignedDuration = SignedDuration::from_hours(6);
const FIRST_GUESS: SignedDuration = SignedDuration::from_secs(5);
const LONGEST_GUESS: SignedDuration = SignedDuration::from_mins(5);

/// A model as a run names it. `None` is the user's own.
pub type ModelName = Option<String>;

/// The models that have failed since they last gave a whole answer.
#[derive(Debug, Default)]
pub struct Outages(HashMap<ModelName, Outage>);

#[derive(Debug, Default)]
struct Outage {
    failures: u16,
    until: Timestamp,
}

impl Outages {
    /// `named` is the time that the provider asks for. It is [`SignedDuration::MAX`] if no wait would help.
    pub fn note(&mut self, model: ModelName, named: Option<SignedDuration>, now: Timestamp) {
        let outage = self.0.entry(model).or_default();
        let wait = match named {
            // A provider that keeps saying "in one second" is asked less and less often.
            Some(named) => named.max(SignedDuration::from_secs(outage.failures.max(1).into())),
            None => (FIRST_GUESS * (1 << outage.failures.min(8))).min(LONGEST_GUESS),
        };
        outage.failures = outage.failures.saturating_add(1);
        outage.until = now.checked_add(wait).unwrap_or(Timestamp::MAX);
    }

    /// Another worker has met the limit.
    pub fn share(&mut self, model: ModelName, until: Timestamp) {
        let outage = self.0.entry(model).or_default();
        outage.until = outage.until.max(until);
    }

    /// Each model that is waited for may be asked now. One that fails again still waits longer than before.
    pub fn end_waits(&mut self, now: Timestamp) {
        for outage in self.0.values_mut().filter(|outage| now.duration_until(outage.until) <= MAX_WAIT) {
            outage.until = now;
        }
    }

    /// When the model is expected back, unless that is now, or too late to wait for.
    pub fn until(&self, model: &ModelName, now: Timestamp) -> Option<Timestamp> {
        Some(self.0.get(model)?.until).filter(|until| *until > now && now.duration_until(*until) <= MAX_WAIT)
    }

    pub fn end(&mut self, model: &ModelName) {
        self.0.remove(model);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The first of the models that can be asked now, or else the one that is back first, with the time until then.
    pub fn soonest(&self, first: ModelName, fallbacks: &[String], now: Timestamp) -> (ModelName, SignedDuration) {
        let with_wait = |model: ModelName| {
            let until = self.0.get(&model).map_or(now, |outage| outage.until.max(now));
            (model, now.duration_until(until))
        };
        let others = fallbacks.iter().cloned().map(Some).map(with_wait);
        others.fold(with_wait(first), |best, other| if other.1 < best.1 { other } else { best })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn first_waits(named: Option<SignedDuration>) -> [i64; 8] {
        let mut outages = Outages::default();
        [(); 8].map(|()| {
            outages.note(None, named, NOW);
            outages.soonest(None, &[], NOW).1.as_secs()
        })
    }

    #[test]
    fn a_guess_doubles_from_five_seconds_to_five_minutes_and_a_named_time_grows_too() {
        assert_eq!(first_waits(None), [5, 10, 20, 40, 80, 160, 300, 300]);
        assert_eq!(first_waits(Some(SignedDuration::ZERO)), [1, 1, 2, 3, 4, 5, 6, 7]);
        assert!(first_waits(Some(SignedDuration::MAX))[0] > MAX_WAIT.as_secs());
    }

    #[test]
    fn the_next_model_takes_over_until_the_first_is_back() {
        let (fallbacks, minutes) = (["b".to_owned(), "c".to_owned()], SignedDuration::from_mins);
        let mut outages = Outages::default();
        let mut chosen = Vec::new();
        for (model, wait) in [(None, 30), (Some("b"), 10), (Some("c"), 20)] {
            outages.note(model.map(str::to_owned), Some(minutes(wait)), NOW);
            chosen.push(outages.soonest(None, &fallbacks, NOW));
        }
        let named = |name: &str, wait| (Some(name.to_owned()), minutes(wait));
        assert_eq!(chosen, [named("b", 0), named("c", 0), named("b", 10)]);
        assert_eq!(outages.soonest(None, &fallbacks, NOW + minutes(31)), (None, minutes(0)));
    }
}
