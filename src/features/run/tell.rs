//! Which follow-ups of an `onFail: "tell"` step are called for. The others are neither shown nor counted.

use super::{Progress, Run, Status};

impl Run {
    /// Whether the step is one of the workflow's own, or a follow-up that the step before it calls for.
    pub(super) fn is_called_for(&self, index: usize) -> bool {
        let step = &self.program.steps[index];
        if !step.is_follow_up() {
            return true;
        }
        let Some(before) = index.checked_sub(1) else { return false };
        if step.is_recheck {
            self.steps[before].status != Status::Unneeded && self.is_called_for(before)
        } else {
            matches!(self.steps[before].status, Status::Tolerated(_))
        }
    }

    pub(super) fn drop_unneeded_follow_ups(&mut self) {
        while let Some(index) = self.current()
            && !self.is_called_for(index)
        {
            self.steps[index].status = Status::Unneeded;
        }
    }

    /// If the step that `failed` was a command's last try, makes all its tries due again.
    pub(super) fn grant_tries_again(&mut self, failed: usize) {
        if !self.program.steps[failed].is_recheck {
            return;
        }
        for index in (0..=failed).rev() {
            let step = &mut self.steps[index];
            if !self.program.steps[index].is_follow_up() {
                step.status = Status::Waiting;
                return;
            }
            *step = Progress { waited: step.waited, retries: step.retries, usage: step.usage, ..Progress::default() };
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::features::run::{Outcome, RunState};
    use crate::features::workflow::Action;
    use crate::features::workflow::tell::MAX_ANSWERS;
    use crate::features::workflow::tests::program;

    const THEN_COMMIT: &str = r#"{"start": [{"cmd": 1, "onFail": "tell"}, {"msg": 1}]}"#;

    /// Runs to the end with a command that fails its first `failures` times, and returns the steps that ran.
    fn play(run: &mut Run, mut failures: usize) -> String {
        let mut ran = Vec::new();
        while let Some(step) = run.current_step().cloned() {
            run.begin(Timestamp::UNIX_EPOCH, None);
            let mut status = Status::Done;
            if matches!(step.action, Action::Run { .. }) && failures > 0 {
                failures -= 1;
                status = Status::Failed("exited 1".to_owned());
            }
            run.finish(status, Timestamp::UNIX_EPOCH);
            ran.push(step.label);
        }
        ran.join(", ")
    }

    #[test]
    fn the_command_runs_again_after_each_answer_until_it_passes() {
        for failures in 0..=MAX_ANSWERS {
            let mut run = Run::new(program(THEN_COMMIT).unwrap());
            assert_eq!((0..run.steps.len()).filter(|&index| run.shows(index)).count(), 2);
            assert_eq!(play(&mut run, failures), "cmd 1, tell, ".repeat(failures) + "cmd 1, msg 1");
            assert_eq!(run.state, RunState::Ended(Outcome::Succeeded));
            assert_eq!((0..run.steps.len()).filter(|&index| run.shows(index)).count(), 2 + 2 * failures);
        }
    }

    #[test]
    fn three_answers_that_fix_nothing_fail_the_step_and_a_retry_grants_three_more() {
        let mut run = Run::new(program(THEN_COMMIT).unwrap());
        for _ in 0..2 {
            assert_eq!(play(&mut run, usize::MAX), "cmd 1, tell, cmd 1, tell, cmd 1, tell, cmd 1");
            assert_eq!(run.headline(), "Workflow 1 failed at cmd 1 (start): exited 1");
            assert!(run.resume());
        }
        assert_eq!(play(&mut run, 1), "cmd 1, tell, cmd 1, msg 1");
        assert_eq!(run.state, RunState::Ended(Outcome::Succeeded));
    }

    #[test]
    fn the_until_command_is_told_of_once_a_round_except_in_finally() {
        let told = r#"{"cmd": 1, "onFail": "tell"}"#;
        let workflow =
            format!(r#"{{"rounds": 1, "loop": [{{"tree": 1}}, {told}], "until": {{"cmd": 1}}, "finally": [{told}]}}"#);
        let mut run = Run::new(program(&workflow).unwrap());
        assert_eq!(play(&mut run, 3), "tree 1, cmd 1, tell, until, cmd 1, tell, cmd 1");
    }
}
