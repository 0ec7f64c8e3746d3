//! `onFail: "tell"`: the agent is given a command's failure, and the command runs again after its answer.
//!
//! Every possible try is a step of the program: command, tell, command, tell, and so on. The steps after the first are
//! its follow-ups.

use super::{Action, OnFail, PlannedStep};

/// The step fails once this many answers have not fixed the command.
pub const MAX_ANSWERS: usize = 3;

/// Lists the steps that come after `command`. If `until` runs the same command later, that is the only check.
pub(super) fn follow_ups(command: &PlannedStep, is_checked_by_until: bool) -> Vec<PlannedStep> {
    let tell = PlannedStep::new(command.phase, "tell", Action::Tell);
    if is_checked_by_until {
        return vec![tell];
    }
    let mut steps = Vec::new();
    for answer in 1..=MAX_ANSWERS {
        let mut recheck = command.clone();
        recheck.is_recheck = true;
        // A command that has failed must pass, even if the agent has since committed every change.
        recheck.options.only_if_changes = false;
        if answer == MAX_ANSWERS {
            recheck.options.on_fail = OnFail::Stop;
        }
        steps.push(tell.clone());
        steps.push(recheck);
    }
    steps
}

impl PlannedStep {
    /// Whether the step runs only after a command before it has failed.
    pub fn is_follow_up(&self) -> bool {
        self.action == Action::Tell || self.is_recheck
    }
}
