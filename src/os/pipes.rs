//! Reads what a program prints, until the program ends.
//!
//! A program is over when it exits, and not when its pipes close, because a daemon that it started may keep them open.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::thread;
use std::time::Instant;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

const READ_BYTES: usize = 64 << 10;
/// After the program's end, this many reads empty even a pipe of 1 MB. Any further output is a daemon's.
const READS_AFTER_END: usize = 16;

/// A pipe from a program, and what to do with each piece that comes out of it.
pub(super) struct OutputPipe<'a> {
    pub reader: PipeReader,
    pub on_output: &'a mut dyn FnMut(&[u8]),
}

/// Reads until `end` becomes readable, and returns true. Returns false if the deadline comes first.
pub(super) fn read_until(end: BorrowedFd, mut pipes: Vec<OutputPipe>, deadline: Option<Instant>) -> bool {
    let mut buffer = vec![0; READ_BYTES];
    let mut reads_after_end = 0;
    let has_ended = loop {
        let mut watched = vec![PollFd::new(end, PollFlags::POLLIN)];
        watched.extend(pipes.iter().map(|pipe| PollFd::new(pipe.reader.as_fd(), PollFlags::POLLIN)));
        if poll(&mut watched, time_until(deadline)).is_err() {
            continue;
        }
        let ready: Vec<bool> = watched.iter().map(|fd| fd.any() == Some(true)).collect();
        let (has_ended, has_printed) = (ready[0], &ready[1..]);

        for index in (0..pipes.len()).rev().filter(|&index| has_printed[index]) {
            match pipes[index].reader.read(&mut buffer) {
                Ok(0) | Err(_) => drop(pipes.remove(index)),
                Ok(length) => (pipes[index].on_output)(&buffer[..length]),
            }
        }
        if has_ended {
            reads_after_end += 1;
            if !has_printed.contains(&true) || reads_after_end == READS_AFTER_END {
                break true;
            }
        } else if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            break false;
        }
    };
    // Whoever still has a pipe open would die of SIGPIPE if nobody read on.
    for OutputPipe { mut reader, .. } in pipes {
        thread::spawn(move || io::copy(&mut reader, &mut io::sink()));
    }
    has_ended
}

fn time_until(deadline: Option<Instant>) -> PollTimeout {
    let Some(deadline) = deadline else { return PollTimeout::NONE };
    PollTimeout::try_from(deadline.saturating_duration_since(Instant::now())).unwrap_or(PollTimeout::MAX)
}
