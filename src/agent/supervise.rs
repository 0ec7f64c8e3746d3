//! pi's process: its start, its crash and restart, and its end.

use std::process::Command;
use std::{io, thread};

use nix::libc::{SIGCONT, SIGTERM};

use super::{Agent, Leaving, Pty, READ_BUDGET, View, ViewEvent};
use crate::agent::bridge;
use crate::agent::inbox::LoopMessage;
use crate::agent::rpc::Rpc;
use crate::os::process::{self, Attach, Cleanup, Ending, Process, Report};
use crate::pi::args::Args;
use crate::pi::terminal::RESUME_TOKEN_VARIABLE;
use crate::pi::{protocol, trust};
use crate::sandbox::Policy;

/// Where pi's standard streams lead.
#[derive(Clone)]
pub enum PiMode {
    /// pi has a PTY of its own.
    Pty,
    /// pi keeps pi-suite's own streams, as in print mode.
    SharedStreams,
    /// pi is in RPC mode, on pipes of ours.
    Rpc,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PiState {
    Running,
    /// pi has ended, and the agent stays until the user restarts pi or quits.
    Crashed(Ending),
    /// pi has been told to end, because of this signal.
    Quitting {
        signal: i32,
    },
    /// pi has ended in RPC mode, and the engine finishes what it was doing, such as a step's command.
    Finishing(Ending),
    /// pi has ended in RPC mode, and the commands that still run are being ended.
    EndingCommands(Ending),
    Over(Ending),
}

impl Agent {
    pub fn state(&self) -> &PiState {
        &self.state
    }

    /// Starts a crashed pi again, on the conversation that it had.
    pub fn restart_pi(&mut self) -> io::Result<()> {
        let args = &self.setup.args;
        let file = self.engine.info().and_then(|info| info.file.clone());
        // With no file to name, an option such as -c would open an older conversation.
        let file = file.filter(|file| file.exists() || args.chooses_conversation());
        self.start_pi(&args.continuing(file.map(Into::into)))
    }

    /// Ends the agent as `signal` would. pi is ended by a signal and never by a key, so that a draft cannot be
    /// submitted on the way out.
    pub fn quit(&mut self, signal: i32) {
        self.leaving = Leaving::No;
        self.listing.withdraw();
        self.state = match &self.state {
            PiState::Running => {
                if let Some(pi) = &self.pi {
                    pi.end();
                }
                PiState::Quitting { signal }
            }
            PiState::Crashed(ending) if signal == SIGTERM => PiState::Over(Ending::Exit(ending.code().into())),
            PiState::Crashed(_) => PiState::Over(Ending::Signal(signal)),
            PiState::Finishing(ending) => PiState::EndingCommands(ending.clone()),
            PiState::Quitting { .. } | PiState::EndingCommands(_) | PiState::Over(_) => return,
        };
    }

    /// Lets pi go on, if it has stopped itself.
    pub fn continue_pi(&mut self) {
        if std::mem::take(&mut self.is_pi_suspended)
            && let Some(pi) = &self.pi
        {
            pi.signal(SIGCONT);
        }
    }

    /// Has a pi in RPC mode exit in its own time.
    pub fn close_pi_input(&self) {
        if let Some(rpc) = &self.rpc {
            rpc.close();
        }
    }

    pub(super) fn start_pi(&mut self, args: &Args) -> io::Result<()> {
        let pi = match self.setup.mode.clone() {
            PiMode::Pty => {
                let (pty, device) = Pty::open(self.pty_size)?;
                let mut command = self.pi_command(args)?;
                command.env(RESUME_TOKEN_VARIABLE, &self.resume_token);
                let pi = self.spawn_pi(&command, Attach::Pty { device })?;
                self.pty = Some(pty);
                pi
            }
            PiMode::SharedStreams => self.spawn_pi(&self.pi_command(args)?, Attach::Shared)?,
            PiMode::Rpc => {
                let command = self.pi_command(&args.clone().after(&["--mode", "rpc"]))?;
                let (pi, rpc) = Rpc::start(&command, self.cleanup(), self.inbox.sender())?;
                self.rpc = Some(rpc);
                pi
            }
        };
        self.pi = Some(pi);
        self.state = PiState::Running;
        Ok(())
    }

    fn pi_command(&self, args: &Args) -> io::Result<Command> {
        let bridge = bridge::unpack(&self.setup.paths.cache).or_else(|_| bridge::unpack(self.link.folder()))?;
        let mut command = self.setup.pi.command();
        self.setup.environment.apply_to(&mut command);
        command.arg("-e").arg(bridge).args(args.iter());
        command.env(protocol::ADDRESS_VARIABLE, self.link.address());
        if let Some(answer) = trust::for_bridge(&self.setup.paths, &self.setup.environment.folder, args) {
            command.env(trust::VARIABLE, answer);
        }
        let policy = self.sandbox.as_ref().and_then(|sandbox| sandbox.for_pi.as_ref());
        Ok(process::behind(&policy.map(Policy::launcher).unwrap_or_default(), &command))
    }

    fn cleanup(&self) -> Cleanup {
        Cleanup {
            scratch: Some(self.link.folder().to_owned()),
            stamp: Some(self.activity_log.clone()),
            ends_strays: false,
        }
    }

    fn spawn_pi(&self, command: &Command, attach: Attach) -> io::Result<Process> {
        let (pi, reports) = process::spawn(command, attach, self.cleanup())?;
        let sender = self.inbox.sender();
        thread::spawn(move || {
            for report in reports {
                sender.send(LoopMessage::PiReport(report));
            }
        });
        Ok(pi)
    }

    pub(super) fn on_pi_report(&mut self, report: Report, view: &mut dyn View) {
        let mut buffer = vec![0; READ_BUDGET];
        while self.read_pty(view, &mut buffer) {}
        match report {
            Report::Suspended => {
                self.is_pi_suspended = true;
                view.handle(self, ViewEvent::PiSuspended);
            }
            Report::Ended(ending) => {
                self.pty = None;
                self.state = self.state_after(ending, view);
                view.handle(self, ViewEvent::PiEnded);
            }
        }
    }

    fn state_after(&self, ending: Ending, view: &dyn View) -> PiState {
        match (&self.setup.mode, &self.state) {
            (PiMode::SharedStreams, _) => PiState::Over(ending),
            (PiMode::Rpc, PiState::Quitting { .. }) => PiState::EndingCommands(ending),
            (PiMode::Rpc, _) => PiState::Finishing(ending),
            (PiMode::Pty, PiState::Quitting { signal }) => PiState::Over(Ending::Signal(*signal)),
            (PiMode::Pty, _) => {
                // pi exits with status 0 on a signal that it handles.
                let ending = self.engine.pi_signal().map_or(ending, Ending::Signal);
                // Before its first conversation, pi has only an error to show, and nothing to restart on.
                let is_final = ending == Ending::Exit(0) || self.engine.info().is_none();
                // A user who is writing elsewhere has not asked pi to quit, and must find their text again.
                if is_final && !view.user_activity().is_writing {
                    PiState::Over(ending)
                } else {
                    PiState::Crashed(ending)
                }
            }
        }
    }

    /// Ends the agent once nothing that outlived pi is left to wait for.
    pub(super) fn end_when_finished(&mut self) {
        match &self.state {
            PiState::Finishing(ending) if !self.engine.underway().holds_exit() => {
                self.state = PiState::Over(ending.clone());
            }
            PiState::EndingCommands(ending) if self.programs.is_empty() => self.state = PiState::Over(ending.clone()),
            PiState::EndingCommands(_) => {
                for program in self.programs.values() {
                    program.end();
                }
            }
            _ => {}
        }
    }
}
