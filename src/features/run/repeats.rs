//! Notices a model that is stuck: it makes the same call, or the same few in turn, and gets the same results.

use std::collections::VecDeque;

/// A cycle has at most this many calls. One call that is repeated is a cycle of one.
const LONGEST_CYCLE: usize = 4;
pub const CALLS_UNTIL_TOLD: usize = 8;
pub const CALLS_UNTIL_PAUSE: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    GoOn,
    Tell,
    Pause,
}

/// `Call` stands for a call together with its result.
pub struct Repeats<Call> {
    /// The latest calls, newest first.
    recent: VecDeque<Call>,
    /// For each length of cycle from 1 up, how many of the latest calls fit a cycle of that length.
    streaks: [usize; LONGEST_CYCLE],
}

impl<Call> Default for Repeats<Call> {
    fn default() -> Self {
        Self { recent: VecDeque::new(), streaks: [0; LONGEST_CYCLE] }
    }
}

impl<Call: PartialEq> Repeats<Call> {
    pub fn note(&mut self, call: Call) -> Verdict {
        for (index, streak) in self.streaks.iter_mut().enumerate() {
            let cycle_length = index + 1;
            let breaks_cycle = self.recent.get(index).is_some_and(|one_cycle_ago| *one_cycle_ago != call);
            *streak = if breaks_cycle { cycle_length } else { *streak + 1 };
        }
        self.recent.push_front(call);
        self.recent.truncate(LONGEST_CYCLE);
        match self.streaks.into_iter().max().unwrap_or_default() {
            CALLS_UNTIL_PAUSE.. => Verdict::Pause,
            CALLS_UNTIL_TOLD => Verdict::Tell,
            _ => Verdict::GoOn,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::pi::session::tests::seeded;

    /// Each letter is a call. Returns `.`, `T` or `P` for the verdict on each.
    fn verdicts(calls: &str) -> String {
        let mut repeats = Repeats::default();
        let letter = |call| match repeats.note(call) {
            Verdict::GoOn => '.',
            Verdict::Tell => 'T',
            Verdict::Pause => 'P',
        };
        calls.chars().map(letter).collect()
    }

    #[test]
    fn the_eighth_call_is_told_and_the_sixteenth_pauses() {
        for cycle in ["a", "ab", "aab", "abcd"] {
            assert_eq!(verdicts(&cycle.repeat(16)[..16]), ".......T.......P", "{cycle}");
        }
        assert_eq!(verdicts("aaaaaaaaaxaaaaaaaa"), ".......T.........T");
        assert_eq!(verdicts(&"abcde".repeat(10)), ".".repeat(50));
    }

    fn ends_in_cycle(calls: &[u8], count: usize) -> bool {
        let Some(start) = calls.len().checked_sub(count) else { return false };
        let last = &calls[start..];
        (1..=LONGEST_CYCLE).any(|length| last[length..] == last[..count - length])
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn verdicts_match_a_search_of_all_calls_and_no_pause_comes_untold(
            stretches in prop::collection::vec(("[abc]{1,6}", 1..12usize), 0..8),
        ) {
            let calls: String = stretches.iter().map(|(cycle, times)| cycle.repeat(*times)).collect();
            let verdicts = verdicts(&calls);
            for (index, verdict) in verdicts.char_indices() {
                let so_far = &calls.as_bytes()[..=index];
                prop_assert_eq!(verdict == 'P', ends_in_cycle(so_far, CALLS_UNTIL_PAUSE));
                let has_just_reached = ends_in_cycle(so_far, CALLS_UNTIL_TOLD) && !ends_in_cycle(so_far, CALLS_UNTIL_TOLD + 1);
                prop_assert_eq!(verdict == 'T', has_just_reached);
                prop_assert!(verdict != 'P' || verdicts[..index].contains('T'));
            }
        }
    }
}
