//! Runs a stored command, and reports its output and its end.

use std::io::{self, PipeReader, Read};
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::thread;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::inbox::Mail;
use super::process::{self, Attach, Chores, Ending, Kept, Report, Reports};
use crate::engine::Event;
use crate::pi::protocol::Ticket;

/// At least what a pipe holds, so that one read after the end gets all that is left.
const READ_BYTES: usize = 64 << 10;

pub fn start(ticket: Ticket, command: &Command, mail: Mail) -> io::Result<Kept> {
    let (output, writer) = io::pipe()?;
    let attach = Attach::Pipes { stdin: Stdio::null(), stderr: writer.try_clone()?.into(), stdout: writer.into() };
    let (kept, reports) = process::spawn(command, attach, Chores::default())?;
    thread::spawn(move || relay(ticket, output, reports, &mail));
    Ok(kept)
}

/// The program is over when it exits, not when the pipe closes: a daemon that it started may keep that open.
fn relay(ticket: Ticket, mut output: PipeReader, mut reports: Reports, mail: &Mail) {
    let mut buffer = vec![0; READ_BYTES];
    loop {
        let mut ready = [reports.as_fd(), output.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        if poll(&mut ready, PollTimeout::NONE).is_err() {
            continue;
        }
        let [ended, printed] = ready.map(|fd| fd.any() == Some(true));
        if printed {
            match output.read(&mut buffer) {
                Ok(0) | Err(_) => break,
                Ok(length) => mail.event(Event::Output(ticket, buffer[..length].to_vec())),
            }
        }
        if ended {
            break;
        }
    }
    let ending = match reports.next() {
        Some(Report::Ended(ending)) => ending,
        // Only SIGKILL silences a keeper.
        _ => Ending::Signal(nix::libc::SIGKILL),
    };
    mail.event(Event::Exited(ticket, ending));
    // Such a daemon would die of SIGPIPE if nobody read on.
    let _ = io::copy(&mut output, &mut io::sink());
}
