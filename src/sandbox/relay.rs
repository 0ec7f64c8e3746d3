//! Passes a confined command's output on, watching it for signs of a denial: the kernel reports those to nobody else.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};

use super::denial::{Denial, OVERLAP};

/// The most that a pipe can hold, so one read after the command's end takes all that it wrote.
const PIPE_BYTES: usize = 1 << 20;
/// How soon the end is noticed when a background process keeps the pipes open.
const TICK_MS: u8 = 50;

pub struct Ended {
    pub status: u8,
    pub denial: Option<Denial>,
}

struct Stream {
    from: File,
    to: Box<dyn Write>,
    /// The latest output, if this stream is watched.
    recent: Option<Vec<u8>>,
}

impl Stream {
    fn denial_in(&mut self, bytes: &[u8]) -> Option<Denial> {
        let recent = self.recent.as_mut()?;
        recent.drain(..recent.len().saturating_sub(OVERLAP));
        recent.extend(bytes.to_ascii_lowercase());
        Denial::seen_in(&String::from_utf8_lossy(recent))
    }
}

/// The command stays in this process group, which is what pi kills to abort it.
pub fn run(mut command: Command, watch_stdout: bool) -> io::Result<Ended> {
    let ((out, out_end), (err, err_end)) = (io::pipe()?, io::pipe()?);
    let mut child = command.stdout(out_end).stderr(err_end).spawn()?;
    drop(command);
    let mut streams = vec![
        Stream { from: OwnedFd::from(out).into(), to: Box::new(io::stdout()), recent: watch_stdout.then(Vec::new) },
        Stream { from: OwnedFd::from(err).into(), to: Box::new(io::stderr()), recent: Some(Vec::new()) },
    ];
    let mut buffer = vec![0; PIPE_BYTES];
    let mut denials = BTreeSet::new();
    let mut over = false;
    while !streams.is_empty() && !over {
        over = child.try_wait()?.is_some();
        let mut fds: Vec<_> = streams.iter().map(|it| PollFd::new(it.from.as_fd(), PollFlags::POLLIN)).collect();
        match poll(&mut fds, if over { 0 } else { TICK_MS }) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        let ready: Vec<bool> = fds.iter().map(|fd| fd.any() == Some(true)).collect();
        let mut ready = ready.into_iter();
        streams.retain_mut(|stream| {
            if ready.next() != Some(true) {
                return true;
            }
            let Ok(count @ 1..) = stream.from.read(&mut buffer) else { return false };
            denials.extend(stream.denial_in(&buffer[..count]));
            stream.to.write_all(&buffer[..count]).and_then(|()| stream.to.flush()).is_ok()
        });
    }
    let status = child.wait()?;
    let status = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
    Ok(Ended { status: status as u8, denial: denials.pop_first() })
}
