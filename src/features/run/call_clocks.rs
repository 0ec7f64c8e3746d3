//! Times the tool calls that are under way, and says what to do about one that is overdue.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::pi::protocol::{CallId, ProcessMark};

/// A call that has been told to end gets this long before its whole turn is aborted.
const GRACE: SignedDuration = SignedDuration::from_secs(10);

/// What to do about an overdue call. Each is tried only if the one before is impossible or has not worked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    EndCall,
    AbortTurn,
    GiveUp,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Overdue {
    pub call: CallId,
    pub tool: String,
    pub remedy: Remedy,
}

#[derive(Clone, Copy)]
enum Clock {
    Running { due: Timestamp },
    Stopped { left: SignedDuration },
}

impl Clock {
    fn start(now: Timestamp, time: SignedDuration) -> Self {
        Self::Running { due: now.checked_add(time).unwrap_or(Timestamp::MAX) }
    }
}

struct OpenCall {
    tool: String,
    /// Only a call that can be ended by itself has a mark.
    mark: Option<ProcessMark>,
    clock: Clock,
    tried: Option<Remedy>,
}

#[derive(Default)]
pub struct CallClocks {
    open: BTreeMap<CallId, OpenCall>,
    is_user_awaited: bool,
}

impl CallClocks {
    pub fn start(
        &mut self,
        call: CallId,
        tool: String,
        mark: Option<ProcessMark>,
        now: Timestamp,
        limit: SignedDuration,
    ) {
        self.open.insert(call, OpenCall { tool, mark, clock: Clock::start(now, limit), tried: None });
    }

    pub fn end(&mut self, call: &CallId) {
        self.open.remove(call);
    }

    pub fn end_all(&mut self) {
        self.open.clear();
    }

    /// pi does not say which call a dialog belongs to, so the clock of each call that may have opened it is stopped.
    /// That is no shell command that is running, and no call that begins later.
    pub fn set_user_awaited(&mut self, is_awaited: bool, now: Timestamp) {
        if is_awaited == self.is_user_awaited {
            return;
        }
        self.is_user_awaited = is_awaited;
        for call in self.open.values_mut() {
            match call.clock {
                Clock::Running { due } if is_awaited && call.mark.is_none() => {
                    call.clock = Clock::Stopped { left: now.duration_until(due) };
                }
                Clock::Stopped { left } if !is_awaited => call.clock = Clock::start(now, left),
                _ => {}
            }
        }
    }

    pub fn postpone(&mut self, time: SignedDuration) {
        for call in self.open.values_mut() {
            if let Clock::Running { due } = call.clock {
                call.clock = Clock::start(due, time);
            }
        }
    }

    pub fn mark_of(&self, call: &CallId) -> Option<ProcessMark> {
        self.open.get(call)?.mark.clone()
    }

    pub fn marks(&self) -> Vec<ProcessMark> {
        self.open.values().filter_map(|call| call.mark.clone()).collect()
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        let due_at = |call: &OpenCall| match call.clock {
            Clock::Running { due } => Some(due),
            Clock::Stopped { .. } => None,
        };
        self.open.values().filter_map(due_at).min()
    }

    /// Returns a call that is overdue, and gives its remedy time to work.
    pub fn take_overdue(&mut self, now: Timestamp, limit: SignedDuration) -> Option<Overdue> {
        let is_due = |call: &OpenCall| matches!(call.clock, Clock::Running { due } if due <= now);
        let (id, call) = self.open.iter_mut().find(|(_, call)| is_due(call))?;
        let remedy = match call.tried {
            None if call.mark.is_some() => Remedy::EndCall,
            None | Some(Remedy::EndCall) => Remedy::AbortTurn,
            Some(Remedy::AbortTurn | Remedy::GiveUp) => Remedy::GiveUp,
        };
        call.tried = Some(remedy);
        let overdue = Overdue { call: id.clone(), tool: call.tool.clone(), remedy };
        match remedy {
            Remedy::EndCall => call.clock = Clock::start(now, GRACE),
            // A tool that ignores the abort may still finish by itself, and then the run can go on.
            Remedy::AbortTurn => call.clock = Clock::start(now, limit.max(GRACE)),
            Remedy::GiveUp => self.end(&overdue.call),
        }
        Some(overdue)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::pi::session::tests::seeded;

    const LIMIT: SignedDuration = SignedDuration::from_secs(60);

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn with_one_call(is_shell: bool) -> CallClocks {
        let mut clocks = CallClocks::default();
        let mark = is_shell.then(|| ProcessMark("mark".to_owned()));
        clocks.start(CallId("call".to_owned()), "tool".to_owned(), mark, at(0), LIMIT);
        clocks
    }

    fn remedies(mut clocks: CallClocks) -> Vec<(i64, Remedy)> {
        let mut remedies = Vec::new();
        while let Some(due) = clocks.deadline() {
            remedies.push((due.as_second(), clocks.take_overdue(due, LIMIT).unwrap().remedy));
        }
        remedies
    }

    #[test]
    fn each_remedy_follows_the_one_that_did_not_work() {
        assert_eq!(
            remedies(with_one_call(true)),
            [(60, Remedy::EndCall), (70, Remedy::AbortTurn), (130, Remedy::GiveUp)]
        );
        assert_eq!(remedies(with_one_call(false)), [(60, Remedy::AbortTurn), (120, Remedy::GiveUp)]);
    }

    #[test]
    fn a_dialog_that_never_closes_does_not_shield_later_calls() {
        let mut clocks = CallClocks::default();
        clocks.set_user_awaited(true, at(0));
        clocks.start(CallId("call".to_owned()), "tool".to_owned(), None, at(5), LIMIT);
        clocks.set_user_awaited(true, at(6));
        assert_eq!(clocks.deadline(), Some(at(65)));
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn a_call_is_overdue_once_it_has_worked_for_the_limit(
            is_shell: bool,
            dialog_in_second in prop::collection::vec(any::<bool>(), 200),
        ) {
            let mut clocks = with_one_call(is_shell);
            let mut worked = 0;
            for (is_open, second) in dialog_in_second.into_iter().zip(0..) {
                clocks.set_user_awaited(is_open, at(second));
                worked += i64::from(is_shell || !is_open);
                let is_overdue = clocks.take_overdue(at(second + 1), LIMIT).is_some();
                prop_assert_eq!(is_overdue, worked == LIMIT.as_secs());
                if is_overdue {
                    break;
                }
            }
        }
    }
}
