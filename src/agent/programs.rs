//! Runs a stored command, and reports its output and its end.

use std::process::{Command, Stdio};
use std::{io, thread};

use super::inbox::LoopSender;
use crate::engine::Event;
use crate::os::process::{self, Attach, Cleanup, Process};
use crate::pi::protocol::Ticket;

pub fn start(ticket: Ticket, command: &Command, sender: LoopSender) -> io::Result<Process> {
    let (output, writer) = io::pipe()?;
    let attach = Attach::Pipes { stdin: Stdio::null(), stderr: writer.try_clone()?.into(), stdout: writer.into() };
    let (program, reports) = process::spawn(command, attach, Cleanup::default())?;
    thread::spawn(move || {
        let on_output = |bytes| sender.event(Event::Output(ticket, bytes));
        let on_end = |ending| sender.event(Event::Exited(ticket, ending));
        reports.relay(output, on_output, on_end);
    });
    Ok(program)
}
