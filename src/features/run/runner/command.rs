//! A step that runs a command: a program of ours, or a `!command` in pi.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{Doing, OWNER, Purpose, Runner};
use crate::features::run::{PauseReason, Status, command_report};
use crate::features::workflow::Action;
use crate::features::{Context, ProgramEvent, Show};
use crate::os::output::Output;
use crate::os::process::Ending;
use crate::pi::protocol::{Level, Ticket};
use crate::pi::session::Kind;
use crate::text::{self, Digest};

/// How many lines of a failed command's output the run keeps.
const KEPT_LINES: usize = 200;
/// How many lines `share` gives the model.
const SHARED_LINES: usize = 2000;
/// A command that prints nothing for this long may be stuck, so the user is alerted.
const LONG_SILENCE: SignedDuration = SignedDuration::from_mins(10);

pub struct RunningCommand {
    ticket: Ticket,
    output: Output,
    times_out_at: Option<Timestamp>,
    /// The user is alerted at this time, unless the command prints something first.
    alert_at: Option<Timestamp>,
    cut: Option<Cut>,
}

/// Why a command was ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cut {
    Halted,
    TimedOut,
}

impl RunningCommand {
    pub fn deadline(&self) -> Option<Timestamp> {
        self.times_out_at.into_iter().chain(self.alert_at).min().filter(|_| !self.is_cut())
    }

    pub fn postpone(&mut self, time: SignedDuration) {
        for due in [&mut self.times_out_at, &mut self.alert_at] {
            *due = due.and_then(|due| due.checked_add(time).ok());
        }
    }

    pub fn is_cut(&self) -> bool {
        self.cut.is_some()
    }

    pub fn enforce_timeout(&mut self, cx: &mut Context) {
        if self.times_out_at.is_some_and(|deadline| deadline <= cx.now()) {
            self.end(cx, Cut::TimedOut);
        }
    }

    pub fn halt(&mut self, cx: &mut Context) {
        self.end(cx, Cut::Halted);
    }

    fn end(&mut self, cx: &mut Context, why: Cut) {
        if !self.is_cut() {
            self.cut = Some(why);
            cx.kill(self.ticket);
        }
    }
}

/// How a `!command` ended, by its entry in the session.
enum ShellEnding {
    Ended(Status),
    Cancelled,
}

impl Runner {
    /// The last lines of the command that is running.
    pub fn live_output(&self, lines: usize) -> Option<String> {
        match &self.doing {
            Doing::Running(command) => Some(command.output.last_lines(lines)),
            _ => None,
        }
    }

    pub(super) fn start_command(&mut self, cx: &mut Context, line: Arc<str>, argv: Vec<String>) {
        let ticket = cx.spawn(OWNER, line, argv);
        self.doing = Doing::Running(RunningCommand {
            ticket,
            output: Output::default(),
            times_out_at: None,
            alert_at: None,
            cut: None,
        });
    }

    pub fn on_program(&mut self, cx: &mut Context, ticket: Ticket, event: ProgramEvent) {
        let command = match &mut self.doing {
            Doing::Running(command) if command.ticket == ticket => Some(command),
            Doing::Job(job, Purpose::Shell { .. }) if *job == ticket => None,
            _ => return,
        };
        match (event, command) {
            (ProgramEvent::Printed(bytes), command) => {
                if let Some(command) = command {
                    command.output.push(&bytes);
                    command.alert_at = cx.now().checked_add(LONG_SILENCE).ok();
                }
                if !cx.is_interactive() {
                    cx.show(Show::Output(bytes));
                }
            }
            // The checkpoint before a command does not count against its time-out.
            (ProgramEvent::Started, Some(command)) => {
                command.alert_at = cx.now().checked_add(LONG_SILENCE).ok();
                let timeout = self.run.current_step().and_then(|step| step.options.timeout);
                command.times_out_at = timeout.and_then(|timeout| cx.now().checked_add(timeout.seconds()).ok());
            }
            (ProgramEvent::Ended(ending), Some(_)) => {
                if let Doing::Running(command) = std::mem::replace(&mut self.doing, Doing::Nothing) {
                    self.on_command_ended(cx, &command, &ending);
                }
            }
            (_, None) => {}
        }
    }

    /// Alerts once for each long silence of a command.
    pub(super) fn alert_about_silence(&mut self, cx: &mut Context) {
        if let Doing::Running(command) = &mut self.doing
            && command.alert_at.take_if(|time| *time <= cx.now()).is_some()
            && let Some(index) = self.run.current()
        {
            let program = &self.run.program;
            let silence = LONG_SILENCE.as_mins();
            let text = format!("{}: {} has printed nothing for {silence} minutes", program.title, program.place(index));
            cx.notify(Level::Warning, &format!("{text}."));
            cx.show(Show::Alert(text));
        }
    }

    fn on_command_ended(&mut self, cx: &mut Context, command: &RunningCommand, ending: &Ending) {
        let Some(step) = self.run.current_step() else { return };
        // A command that was ended has not done its work, whatever status it chose to leave with.
        let failure = match command.cut {
            Some(Cut::Halted) => return self.cut_step_short(cx, PauseReason::Escape),
            Some(Cut::TimedOut) => {
                let limit = step.options.timeout.map(|limit| limit.seconds()).unwrap_or_default();
                Some(format!("timed out after {}", text::duration(limit)))
            }
            None if ending.is_success() => None,
            None => Some(ending.to_string()),
        };
        if step.options.share {
            let output = command.output.last_lines(SHARED_LINES);
            self.to_share = Some(command_report(step.action.text(), failure.as_deref(), &output));
        }
        let Some(why) = failure else { return self.finish_step(cx, Status::Done) };
        if let Some(progress) = self.run.progress_mut() {
            progress.output = command.output.last_lines(KEPT_LINES);
        }
        self.finish_step(cx, Status::Failed(why));
    }

    pub(super) fn confirm_shell(&mut self, cx: &mut Context) {
        match self.shell_ending(cx) {
            Some(ShellEnding::Ended(status)) => self.finish_step(cx, status),
            Some(ShellEnding::Cancelled) => self.cut_step_short(cx, PauseReason::Escape),
            // This must not count as a failure that is allowed, since the command may not have run at all.
            None => self.cut_step_short(cx, PauseReason::CommandUnrecorded),
        }
    }

    /// The status of the current step, if it is a `!command` that has run to its end.
    pub(super) fn shell_status(&self, cx: &Context) -> Option<Status> {
        match self.shell_ending(cx)? {
            ShellEnding::Ended(status) => Some(status),
            ShellEnding::Cancelled => None,
        }
    }

    fn shell_ending(&self, cx: &Context) -> Option<ShellEnding> {
        let Action::Shell(line) = &self.run.current_step()?.action else { return None };
        let progress = &self.run.steps[self.run.current()?];
        progress.started?;
        let wanted = Digest::of(line.trim());
        cx.session().after(progress.mark.as_ref()).iter().find_map(|entry| match &entry.kind {
            Kind::Shell { command, status, cancelled, .. } if *command == wanted => Some(match status {
                _ if *cancelled => ShellEnding::Cancelled,
                Some(0) => ShellEnding::Ended(Status::Done),
                Some(code) => ShellEnding::Ended(Status::Failed(Ending::Exit(*code).to_string())),
                None => ShellEnding::Ended(Status::Failed("was killed".to_owned())),
            }),
            _ => None,
        })
    }
}
