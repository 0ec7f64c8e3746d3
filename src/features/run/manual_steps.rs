//! Single steps that the user asks for outside a run: `/msg`, `/cmd` and `/tree-jump`.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use crate::engine::queue::{AfterMove, Job, JobError, JobResult, Loss, Owner};
use crate::features::workflow::{Action, Number, StepKind, Stores, anchor};
use crate::features::{Context, Feature, Problem, ProgramEvent};
use crate::os::output::Output;
use crate::pi::protocol::{Level, Ticket};
use crate::text;

const OWNER: Owner = Owner("your step");
/// How many lines of a command's output its report has.
const SHOWN_LINES: usize = 20;

#[derive(Debug, thiserror::Error)]
#[error("A workflow is running, and would lose its place. Stop it first with /workflow-stop.")]
pub struct JumpDuringRun;

#[derive(Default)]
pub struct ManualSteps {
    messages: HashMap<Ticket, Number>,
    commands: Vec<RunningCommand>,
    /// The first of these is the one that is being made.
    jumps: VecDeque<Jump>,
}

struct RunningCommand {
    ticket: Ticket,
    number: Number,
    line: Arc<str>,
    output: Output,
}

struct Jump {
    number: Number,
    message: Arc<str>,
    stage: JumpStage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum JumpStage {
    Due,
    /// The target is looked for only once pi is idle, since the message may be being answered now.
    AwaitingIdle(Ticket),
    Moving(Ticket),
}

impl ManualSteps {
    /// The line of a `/cmd` that is still running.
    pub fn running_command(&self) -> Option<&str> {
        self.commands.first().map(|command| &*command.line)
    }

    pub fn start(&mut self, cx: &mut Context, stores: &Stores, kind: StepKind, number: Number) -> Result<(), Problem> {
        let action = Action::resolve(stores, kind, number)?;
        cx.require_pi()?;
        match action {
            Action::Send(text) => {
                self.messages.insert(cx.queue(OWNER, Job::FollowUp(text)), number);
            }
            Action::Run { line, argv } => {
                let ticket = cx.spawn(OWNER, Arc::clone(&line), argv);
                self.commands.push(RunningCommand { ticket, number, line, output: Output::default() });
            }
            Action::Return(message) => self.jumps.push_back(Jump { number, message, stage: JumpStage::Due }),
            Action::Shell(_) | Action::Tell | Action::Compare | Action::Clear | Action::Reenter(_) => {}
        }
        // The jump takes its place in the queue now, ahead of the commands that were typed after it.
        self.advance(cx);
        Ok(())
    }

    /// Returns whether any command was running.
    pub fn end_commands(&self, cx: &mut Context) -> bool {
        for command in &self.commands {
            cx.kill(command.ticket);
        }
        !self.commands.is_empty()
    }

    fn on_jump_job(&mut self, cx: &mut Context, mut jump: Jump, result: JobResult) {
        let number = jump.number;
        match (jump.stage, result) {
            (_, Err(JobError::Busy)) => jump.stage = JumpStage::Due,
            (_, Err(why)) => return cx.notify(Level::Error, &format!("Could not go back to message {number}: {why}")),
            (JumpStage::Moving(_), Ok(())) => {
                return cx.notify(Level::Info, &format!("Back at the answer to message {number}."));
            }
            (_, Ok(())) => {
                let Some(target) = anchor::of_message(cx.session(), &jump.message) else {
                    let why =
                        format!("Message {number} has no answer in this conversation. Send it with /msg {number}.");
                    return cx.notify(Level::Error, &why);
                };
                jump.stage = JumpStage::Moving(cx.queue(OWNER, Job::Move(target, AfterMove::CarryState)));
            }
        }
        self.jumps.push_front(jump);
    }
}

impl Feature for ManualSteps {
    fn owner(&self) -> Option<Owner> {
        Some(OWNER)
    }

    fn on_job(&mut self, cx: &mut Context, ticket: Ticket, result: JobResult) {
        if let Some(number) = self.messages.remove(&ticket) {
            return cx.report_sending(&format!("Message {number}"), result);
        }
        let is_awaited =
            |jump: &mut Jump| [JumpStage::AwaitingIdle(ticket), JumpStage::Moving(ticket)].contains(&jump.stage);
        if let Some(jump) = self.jumps.pop_front_if(is_awaited) {
            self.on_jump_job(cx, jump, result);
        }
    }

    fn on_program(&mut self, cx: &mut Context, ticket: Ticket, event: ProgramEvent) {
        let Some(place) = self.commands.iter().position(|command| command.ticket == ticket) else { return };
        match event {
            ProgramEvent::Started => {}
            ProgramEvent::Printed(bytes) => self.commands[place].output.push(&bytes),
            ProgramEvent::Ended(ending) => {
                let RunningCommand { number, line, output, .. } = self.commands.remove(place);
                let (level, verdict) = if ending.is_success() {
                    (Level::Info, "is done".to_owned())
                } else {
                    (Level::Error, format!("failed: {ending}"))
                };
                let line = text::preview(&line, 60);
                let report = format!("Command {number} ({line}) {verdict}\n{}", output.last_lines(SHOWN_LINES));
                cx.notify(level, report.trim_end());
            }
        }
    }

    fn on_loss(&mut self, _cx: &mut Context, loss: Loss) {
        // The queue reports the jump that is being made. Those behind it were meant for the same conversation.
        if loss != Loss::Link {
            self.jumps.truncate(1);
        }
    }

    fn advance(&mut self, cx: &mut Context) {
        match self.jumps.front_mut() {
            Some(jump) if jump.stage == JumpStage::Due => {
                jump.stage = JumpStage::AwaitingIdle(cx.queue(OWNER, Job::Claim));
            }
            Some(_) => {}
            None => cx.release(OWNER),
        }
    }
}
