//! Runs a stored command, and reports its output and its end.

use std::io;
use std::process::Command;

use super::inbox::LoopSender;
use crate::engine::Event;
use crate::os::process::{self, Process};
use crate::pi::protocol::Ticket;

pub fn start(ticket: Ticket, command: &Command, sender: LoopSender) -> io::Result<Process> {
    let output_sender = sender.clone();
    let on_output = move |bytes: &[u8]| output_sender.event(Event::Output(ticket, bytes.to_vec()));
    process::spawn_in_background(command, on_output, move |ending| sender.event(Event::Exited(ticket, ending)))
}
