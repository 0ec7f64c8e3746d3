//! Single steps that the user asks for outside a run: `/msg`, `/cmd` and `/tree-jump`.

use std::sync::Arc;

use super::Engine;
use super::commands::Refusal;
use super::output::Output;
use crate::pi::protocol::{Done, Level, Ticket, ToBridge};
use crate::text;
use crate::workflow::{Action, Number, Run, StepKind, anchor};

const SHOWN_LINES: usize = 20;

pub(super) enum Errand {
    /// With what to call it.
    Send(String),
    /// Keeps a pi in print mode from exiting before it has answered.
    AwaitAnswer,
    Run {
        number: Number,
        line: Arc<str>,
        output: Output,
    },
    AwaitJump(Number, Arc<str>),
    Jump(Number, Arc<str>),
}

pub fn send_message(engine: &mut Engine, args: &str) -> Result<(), Refusal> {
    engine.start_errand(StepKind::Msg, args)
}

pub fn run_command(engine: &mut Engine, args: &str) -> Result<(), Refusal> {
    engine.start_errand(StepKind::Cmd, args)
}

pub fn jump(engine: &mut Engine, args: &str) -> Result<(), Refusal> {
    if engine.run().is_some_and(Run::is_active) {
        return Err("A workflow is running, and would lose its place. Stop it first with /workflow-stop.".into());
    }
    engine.start_errand(StepKind::Tree, args)
}

pub(super) fn number(args: &str) -> Result<Number, Refusal> {
    if args.is_empty() { Err(Refusal::Usage("A number is missing".to_owned())) } else { Ok(args.parse()?) }
}

impl Engine {
    /// The line of a `/cmd` that is still running.
    pub fn running_command(&self) -> Option<&str> {
        self.errands.iter().find_map(|(_, errand)| match errand {
            Errand::Run { line, .. } => Some(&**line),
            _ => None,
        })
    }

    fn start_errand(&mut self, kind: StepKind, args: &str) -> Result<(), Refusal> {
        let number = number(args)?;
        let action = Action::resolve(self.stores()?, kind, number)?;
        self.require_pi()?;
        let errand = match action {
            Action::Send(text) => {
                self.send(text, &format!("Message {number}"));
                return Ok(());
            }
            Action::Run { line, argv } => {
                (self.spawn(&line, argv, None), Errand::Run { number, line, output: Output::default() })
            }
            Action::Return(text) => (self.await_idle(), Errand::AwaitJump(number, text)),
            Action::Shell(_) | Action::Tell | Action::Compare => return Ok(()),
        };
        self.errands.push(errand);
        Ok(())
    }

    /// As a follow-up, if pi is busy.
    pub(super) fn send(&mut self, text: Arc<str>, name: &str) {
        let ticket = self.request(|ticket| ToBridge::deliver(ticket, text, true));
        self.errands.push((ticket, Errand::Send(name.to_owned())));
    }

    pub(super) fn is_jumping(&self) -> bool {
        self.errands.iter().any(|(_, errand)| matches!(errand, Errand::Jump(..)))
    }

    pub(super) fn require_pi(&self) -> Result<(), Refusal> {
        if self.linked { Ok(()) } else { Err("pi is not ready.".into()) }
    }

    pub(super) fn await_idle(&mut self) -> Ticket {
        self.request(|ticket| ToBridge::AwaitIdle { ticket, shell: false })
    }

    fn take_errand(&mut self, wanted: Ticket) -> Option<Errand> {
        self.errands.extract_if(.., |(ticket, _)| *ticket == wanted).next().map(|(_, errand)| errand)
    }

    pub(super) fn on_errand_done(&mut self, ticket: Ticket, result: &Done) {
        let Some(errand) = self.take_errand(ticket) else { return };
        let next = match (errand, result) {
            (Errand::Send(name), Done::Failed(why)) => {
                return self.notify(Level::Error, &format!("{name} could not be sent: {why}"));
            }
            (Errand::Jump(number, _) | Errand::AwaitJump(number, _), Done::Failed(why)) => {
                return self.notify(Level::Error, &format!("Could not go back to message {number}: {why}"));
            }
            (Errand::Send(_), _) => (self.await_idle(), Errand::AwaitAnswer),
            (Errand::AwaitJump(number, text), _) => {
                let Some(target) = anchor::of_message(&self.session, &text) else {
                    let why =
                        format!("Message {number} has no answer in this conversation. Send it with /msg {number}.");
                    return self.notify(Level::Error, &why);
                };
                (self.request(|ticket| ToBridge::Navigate { ticket, target }), Errand::Jump(number, text))
            }
            (Errand::Jump(number, text), Done::Busy) => (self.await_idle(), Errand::AwaitJump(number, text)),
            (Errand::Jump(number, _), Done::Ok) => {
                return self.notify(Level::Info, &format!("Back at the answer to message {number}."));
            }
            (Errand::AwaitAnswer | Errand::Run { .. }, _) => return,
        };
        self.errands.push(next);
    }

    pub(super) fn on_errand_output(&mut self, wanted: Ticket, bytes: &[u8]) {
        if let Some((_, Errand::Run { output, .. })) = self.errands.iter_mut().find(|(ticket, _)| *ticket == wanted) {
            output.push(bytes);
        }
    }

    pub(super) fn on_errand_exited(&mut self, ticket: Ticket, result: &Result<(), String>) {
        let Some(Errand::Run { number, line, output }) = self.take_errand(ticket) else { return };
        let (level, ending) = match result {
            Ok(()) => (Level::Info, "is done".to_owned()),
            Err(why) => (Level::Error, format!("failed: {why}")),
        };
        let report =
            format!("Command {number} ({}) {ending}\n{}", text::preview(&line, 60), output.last_lines(SHOWN_LINES));
        self.notify(level, report.trim_end());
    }

    /// Returns whether any was running.
    pub(super) fn kill_errands(&mut self) -> bool {
        let running = self.errands.iter().filter(|(_, errand)| matches!(errand, Errand::Run { .. }));
        running.map(|(ticket, _)| *ticket).collect::<Vec<_>>().into_iter().for_each(|ticket| self.kill(ticket));
        self.running_command().is_some()
    }

    pub(super) fn drop_errand_requests(&mut self) {
        let lost: Vec<_> = self.errands.extract_if(.., |(_, errand)| !matches!(errand, Errand::Run { .. })).collect();
        if lost.iter().any(|(_, errand)| !matches!(errand, Errand::AwaitAnswer)) {
            self.notify(Level::Warning, "pi was reloaded or closed before it confirmed a message or a jump.");
        }
    }
}
