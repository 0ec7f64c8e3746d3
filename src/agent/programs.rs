//! Runs a stored command, and reports its output and its end.

use std::io;
use std::process::Command;

use super::inbox::LoopSender;
use crate::engine::Event;
use crate::os::process::{self, Process};
use crate::pi::protocol::Ticket;
use crate::sandbox::{Blanker, Secrets};

pub fn start(ticket: Ticket, command: &Command, secrets: Secrets, sender: LoopSender) -> io::Result<Process> {
    process::spawn_in_background(command, move |reports, output| {
        let pass_on = |bytes: Vec<u8>| {
            if !bytes.is_empty() {
                sender.event(Event::Output(ticket, bytes));
            }
        };
        let mut blanker = Blanker::new(secrets);
        let ending = reports.relay(output, |bytes| pass_on(blanker.push(bytes)));
        pass_on(blanker.finish());
        sender.event(Event::Exited(ticket, ending));
    })
}
