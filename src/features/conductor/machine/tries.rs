//! What costs an item a try, and when it has had enough of them.

use super::{Conductor, PiContext};
use crate::features::conductor::item::{Attempt, Stage, Verification};
use crate::features::conductor::{Item, ItemState, Verdict, VerdictStatus, prompts};
use crate::text;

/// A verifier that gives no finding is asked this often in all.
const MOST_SILENCES: u8 = 3;
const FINDING_CHARACTERS: usize = 600;

impl Conductor {
    /// `problem` is for the agent, and `reason` for the user.
    pub(super) fn try_again(&mut self, number: usize, problem: &str, reason: String) {
        let most = self.run.plan().tries.most;
        let Some(item) = self.item(number).filter(|item| !matches!(item.stage(), Some(Stage::SetAside(_)))) else {
            return;
        };
        item.setbacks.push(reason.clone());
        item.last_problem = Some(problem.to_owned());
        // An agent would make the check pass by doing something else than the user has ordered.
        if item.tries >= most || item.attempt.as_ref().is_some_and(Attempt::is_as_ordered) {
            return self.set_stage(number, Stage::SetAside(ItemState::Failed(reason)));
        }
        item.tries += 1;
        let message = prompts::next_try(problem, item.tries, most);
        self.set_stage(number, Stage::Try(Some(message)));
        if self.escalated_model(number).is_some() {
            self.workers[number].context = PiContext::Other;
        }
    }

    /// The model for the item's present try, if that is not the run's.
    pub(super) fn escalated_model(&self, number: usize) -> Option<String> {
        let tries = &self.run.plan().tries;
        tries.escalate_model.clone().filter(|_| self.item_of(number).is_some_and(|(_, item)| item.tries >= tries.most))
    }

    /// Has the item set aside if it has cost all that it may. Returns whether it has.
    pub(super) fn set_aside_for_cost(&mut self, number: usize) -> bool {
        let Some(most) = self.run.plan().tries.max_cost else { return false };
        let asks_model = |stage: &Stage| matches!(stage, Stage::Try(_) | Stage::Review | Stage::Verify);
        let Some(attempt) =
            self.attempt(number).filter(|attempt| attempt.cost >= most.get() && asks_model(&attempt.stage))
        else {
            return false;
        };
        let why = format!("it has cost ${:.2}, and the limit for an item is ${}", attempt.cost, most.get());
        attempt.stage = Stage::SetAside(ItemState::Failed(why));
        true
    }

    /// The verifier's turn is over. With no verdict, the item is never done.
    pub(super) fn on_verified(&mut self, number: usize) {
        let Some(Item { verdict, evidence, attempt: Some(attempt), .. }) = self.item(number) else { return };
        attempt.silences = if verdict.is_some() { 0 } else { attempt.silences + 1 };
        match verdict.clone() {
            Some(Verdict { status: VerdictStatus::Met, .. }) => {
                attempt.verification =
                    if evidence.doubt().is_some() { Verification::PassedDespiteDoubt } else { Verification::Passed };
                self.pass_on(number);
            }
            Some(Verdict { status: VerdictStatus::Unmet, reason }) => {
                attempt.finding = Some(reason.clone());
                let mut problem = prompts::finding(&reason);
                if let Some(failed) = &evidence.old_tests {
                    problem += &format!("\n\nThese are the old tests on your code. {}", failed.in_full());
                }
                let finding = text::preview(&reason, FINDING_CHARACTERS);
                self.try_again(number, &problem, format!("the verifier found it unmet: {finding}"));
            }
            None if attempt.silences < MOST_SILENCES => {}
            None => {
                let why = format!("the verifier was asked {MOST_SILENCES} times, and gave no finding");
                attempt.stage = Stage::SetAside(ItemState::Blocked(why));
            }
        }
    }
}
