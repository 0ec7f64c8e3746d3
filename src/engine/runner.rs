//! Carries out a run's steps, one at a time.
//!
//! Each step first waits until pi is idle. A message's outcome is read from the session, never from an event
//! alone, so a step that was under way when the link dropped is judged and not sent again.

use super::commands::Refusal;
use super::output::Output;
use super::{Effect, Engine, Panel, WorkTree};
use crate::pi::protocol::{Done, Level, Ticket, ToBridge};
use crate::pi::session::{Answer, Usage};
use crate::text::Digest;
use crate::workflow::{Action, Halt, Outcome, Progress, Run, RunState, Status, anchor};

/// Of a failed command's output.
const KEPT_LINES: usize = 200;
const INTERRUPTED: &str = "you interrupted pi";

pub(super) struct Runner {
    pub run: Run,
    /// The conversation that the run belongs to. Nothing of it goes to another.
    conversation: String,
    doing: Doing,
    /// The state that the user was last told of.
    announced: RunState,
}

enum Doing {
    Nothing,
    AwaitingIdle(Ticket),
    CheckingChanges(Ticket),
    Delivering { ticket: Ticket, stopped: bool },
    AwaitingAnswer,
    Running { ticket: Ticket, output: Output, stopped: bool },
    Moving(Ticket),
}

impl Runner {
    fn progress(&mut self) -> Option<&mut Progress> {
        self.run.current().map(|index| &mut self.run.steps[index])
    }
}

impl Engine {
    /// The last lines of the command that a step is running.
    pub fn live_output(&self, lines: usize) -> Option<String> {
        match &self.runner.as_ref()?.doing {
            Doing::Running { output, .. } => Some(output.last_lines(lines)),
            _ => None,
        }
    }

    pub(super) fn start_run(&mut self, run: Run) -> Result<(), Refusal> {
        if let Some(other) = self.run().filter(|run| run.is_active()) {
            return Err(format!("{} is running. Stop it first with /workflow-stop.", other.program.title).into());
        }
        self.require_pi()?;
        let conversation = self.conversation.clone();
        self.runner = Some(Runner { run, conversation, doing: Doing::Nothing, announced: RunState::Active });
        self.reveal(Panel::Run);
        Ok(())
    }

    pub(super) fn resume_run(&mut self) -> Result<(), Refusal> {
        self.require_pi()?;
        let paused = self.runner.as_mut().filter(|runner| matches!(runner.run.state, RunState::Paused(_)));
        let runner = paused.ok_or("No run is paused.")?;
        if runner.conversation != self.conversation {
            return Err("The paused run belongs to another conversation. Open that one with pi's /resume first.".into());
        }
        runner.run.resume();
        self.reveal(Panel::Run);
        Ok(())
    }

    /// Pauses or stops after the current step, or `at_once` by ending it.
    pub(super) fn halt_run(&mut self, halt: Halt, at_once: bool) -> Result<(), Refusal> {
        let unfinished = self.runner.as_mut().filter(|runner| !matches!(runner.run.state, RunState::Ended(_)));
        let runner = unfinished.ok_or("No workflow is running.")?;
        let under_way = runner.run.running().is_some();
        runner.run.halt = Some(halt);
        match &mut runner.doing {
            Doing::Running { ticket, stopped, .. } if at_once => {
                *stopped = true;
                self.effects.push(Effect::Kill(*ticket));
            }
            Doing::AwaitingAnswer if at_once => self.effects.push(Effect::Bridge(ToBridge::Abort)),
            // Aborting now could come too early to catch the turn.
            Doing::Delivering { stopped, .. } if at_once => *stopped = true,
            _ if under_way => self.notify(Level::Info, "The run will halt once its current step is over."),
            _ => self.pause_run(INTERRUPTED),
        }
        Ok(())
    }

    /// Something has taken the conversation away from the run. A command is left to finish.
    pub(super) fn interrupt_run(&mut self, why: &str) {
        match self.runner.as_mut().filter(|runner| runner.run.is_active()) {
            Some(Runner { run, doing: Doing::Running { .. }, .. }) => {
                run.halt.get_or_insert(Halt::Pause(why.to_owned()));
            }
            Some(_) => self.pause_run(why),
            None => {}
        }
    }

    fn pause_run(&mut self, why: &str) {
        if let Some(runner) = &mut self.runner {
            runner.doing = Doing::Nothing;
            runner.run.pause(why);
        }
    }

    pub(super) fn charge_run(&mut self, usage: Usage) {
        if let Some(runner) = self.runner.as_mut().filter(|runner| runner.run.is_active()) {
            runner.run.usage += usage;
        }
    }

    pub(super) fn forget_step_request(&mut self) {
        if !matches!(self.doing(), Doing::Running { .. }) {
            self.set_doing(Doing::Nothing);
        }
    }

    /// Called after every event: tells the user of a new state, and takes up the step that is due.
    pub(super) fn advance_run(&mut self) {
        let Some(runner) = &mut self.runner else { return };
        if runner.announced != runner.run.state {
            runner.announced = runner.run.state.clone();
            return self.announce_run();
        }
        if runner.run.is_active() && matches!(runner.doing, Doing::Nothing) && self.linked {
            let ticket = self.await_idle();
            self.set_doing(Doing::AwaitingIdle(ticket));
        }
    }

    fn announce_run(&mut self) {
        let Some(run) = self.run() else { return };
        let (headline, totals) = (run.headline(), run.totals(self.now).join(" · "));
        match run.state {
            RunState::Active => self.advance_run(),
            RunState::Paused(_) => self.notify(Level::Warning, &format!("{headline}. Go on with /workflow resume.")),
            RunState::Ended(Outcome::Failed) => self.notify(Level::Error, &format!("{headline}\n{totals}")),
            RunState::Ended(_) => self.notify(Level::Info, &format!("{headline}. {totals}")),
        }
    }

    pub(super) fn on_step_done(&mut self, ticket: Ticket, result: &Done) {
        let (Doing::AwaitingIdle(ours) | Doing::Delivering { ticket: ours, .. } | Doing::Moving(ours)) = self.doing()
        else {
            return;
        };
        match (self.doing(), result) {
            _ if *ours != ticket => {}
            (_, Done::Failed(why)) => self.finish_step(Status::Failed(why.clone())),
            (_, Done::Busy) => self.set_doing(Doing::Nothing),
            (&Doing::Delivering { stopped, .. }, Done::Ok) => {
                self.set_doing(Doing::AwaitingAnswer);
                self.effects.extend(stopped.then_some(Effect::Bridge(ToBridge::Abort)));
            }
            (Doing::Moving(_), Done::Ok) => {
                self.keep_move();
                self.finish_step(Status::Done);
            }
            (_, Done::Ok) => self.on_idle(),
        }
    }

    fn on_idle(&mut self) {
        let Some(run) = self.run() else { return };
        let Some(index) = run.current() else { return };
        let (step, progress) = (&run.program.steps[index], &run.steps[index]);
        match self.step_answer() {
            Some(answer) if progress.status == Status::Running => self.judge(Some(answer), false),
            Some(Answer::Complete(_)) => self.finish_step(Status::Done),
            _ if run.halt.is_some() => self.pause_run(INTERRUPTED),
            _ if step.options.only_if_changes && progress.started.is_none() => {
                let ticket = self.ticket();
                self.effects.push(Effect::CheckChanges(ticket));
                self.set_doing(Doing::CheckingChanges(ticket));
            }
            _ => self.begin_step(),
        }
    }

    pub(super) fn on_changes(&mut self, ticket: Ticket, result: Result<WorkTree, String>) {
        if !matches!(self.doing(), Doing::CheckingChanges(ours) if *ours == ticket) {
            return;
        }
        match result {
            Ok(WorkTree::Changed) => self.begin_step(),
            Ok(WorkTree::Clean) => self.finish_step(Status::Skipped("no changes".to_owned())),
            Ok(WorkTree::NotGit) => self.finish_step(Status::Skipped("not a git repository".to_owned())),
            Err(why) => self.finish_step(Status::Failed(why)),
        }
    }

    fn begin_step(&mut self) {
        let Some(runner) = &mut self.runner else { return };
        let Some(action) = runner.run.current_step().map(|step| step.action.clone()) else { return };
        runner.run.begin(self.now, self.session.entries().last().map(|entry| entry.id.clone()));
        let doing = match action {
            Action::Send(text) => Doing::Delivering {
                ticket: self.request(|ticket| ToBridge::deliver(ticket, text, false)),
                stopped: false,
            },
            Action::Run { argv, .. } => {
                Doing::Running { ticket: self.spawn(argv), output: Output::default(), stopped: false }
            }
            Action::Return(message) => {
                let exact = anchor::of_message(&self.session, &message);
                let Some(target) = exact.clone().or_else(|| anchor::first(&self.session)) else {
                    return self.finish_step(Status::Skipped("nothing has been answered yet".to_owned()));
                };
                if let Some(progress) = runner.progress().filter(|_| exact.is_none()) {
                    progress.warning =
                        Some("its message is not in this conversation: used the first answer".to_owned());
                }
                Doing::Moving(self.request(|ticket| ToBridge::Navigate { ticket, target }))
            }
        };
        self.set_doing(doing);
    }

    /// The answer to the current step, if it is a message that has reached the conversation.
    fn step_answer(&self) -> Option<Answer> {
        let run = self.run()?;
        let progress = &run.steps[run.current()?];
        match &run.current_step()?.action {
            Action::Send(text) if progress.started.is_some() => {
                self.session.answer_after(progress.mark.as_ref(), &Digest::of(&**text))
            }
            _ => None,
        }
    }

    pub(super) fn on_settled(&mut self, aborted: bool) {
        if matches!(self.doing(), Doing::AwaitingAnswer) {
            self.judge(self.step_answer(), aborted);
        }
        if aborted {
            self.interrupt_run(INTERRUPTED);
        }
    }

    fn judge(&mut self, answer: Option<Answer>, aborted: bool) {
        let why = match answer {
            Some(Answer::Complete(_)) => return self.finish_step(Status::Done),
            Some(Answer::Aborted) => return self.pause_run(INTERRUPTED),
            _ if aborted => return self.pause_run(INTERRUPTED),
            Some(Answer::Error(reason)) => reason.into(),
            Some(Answer::CutOff) => "the answer was cut off at the model's output limit".to_owned(),
            Some(Answer::Unfinished) => "the turn ended without an answer".to_owned(),
            None => "the message did not reach the model".to_owned(),
        };
        self.finish_step(Status::Failed(why));
    }

    pub(super) fn on_moved(&mut self) {
        if !matches!(self.doing(), Doing::Moving(_)) {
            self.interrupt_run("you moved in the conversation's tree");
        }
    }

    pub(super) fn on_step_output(&mut self, wanted: Ticket, bytes: &[u8]) {
        if let Some(Runner { doing: Doing::Running { ticket, output, .. }, .. }) = &mut self.runner
            && *ticket == wanted
        {
            output.push(bytes);
        }
    }

    pub(super) fn on_step_exited(&mut self, wanted: Ticket, result: &Result<(), String>) {
        let Doing::Running { ticket, output, stopped } = self.doing() else { return };
        match result {
            _ if *ticket != wanted => {}
            Ok(()) => self.finish_step(Status::Done),
            Err(_) if *stopped => self.pause_run(INTERRUPTED),
            Err(why) => {
                let output = output.last_lines(KEPT_LINES);
                if let Some(progress) = self.runner.as_mut().and_then(Runner::progress) {
                    progress.output = output;
                }
                self.finish_step(Status::Failed(why.clone()));
            }
        }
    }

    fn finish_step(&mut self, status: Status) {
        let Some(runner) = &mut self.runner else { return };
        let warning = runner.progress().and_then(|progress| progress.warning.clone());
        let label = runner.run.current_step().map(|step| step.label.clone()).unwrap_or_default();
        runner.doing = Doing::Nothing;
        runner.run.finish(status, self.now);
        if let Some(warning) = warning {
            self.notify(Level::Warning, &format!("{label}: {warning}."));
        }
    }

    fn doing(&self) -> &Doing {
        self.runner.as_ref().map_or(&Doing::Nothing, |runner| &runner.doing)
    }

    fn set_doing(&mut self, doing: Doing) {
        if let Some(runner) = &mut self.runner {
            runner.doing = doing;
        }
    }
}
