//! A bare byte relay through one more PTY: the least that any host between a terminal and pi can cost.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};

use nix::sys::select::{FdSet, select};
use portable_pty::{CommandBuilder, PtySize, native_pty_system};

/// With this first argument, the benchmark's own program is the relay for the program that follows.
pub const ARGUMENT: &str = "__relay";

pub fn relay(program: &str) {
    let (cols, rows) = crossterm::terminal::size().unwrap();
    let pair = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
    let mut command = CommandBuilder::new(program);
    command.cwd(std::env::current_dir().unwrap());
    let _child = pair.slave.spawn_command(command).unwrap();
    drop(pair.slave);
    crossterm::terminal::enable_raw_mode().unwrap();

    // SAFETY: the master is open until the end of this function.
    let master = unsafe { BorrowedFd::borrow_raw(pair.master.as_raw_fd().unwrap()) };
    let inner = File::from(master.try_clone_to_owned().unwrap());
    let outer = File::from(io::stdin().as_fd().try_clone_to_owned().unwrap());
    let mut buffer = vec![0; 1 << 16];
    loop {
        let mut readable = FdSet::new();
        readable.insert(outer.as_fd());
        readable.insert(inner.as_fd());
        select(None, &mut readable, None, None, None).unwrap();
        for (mut from, mut to) in [(&outer, &inner), (&inner, &outer)] {
            if readable.contains(from.as_fd()) {
                let Ok(length @ 1..) = from.read(&mut buffer) else { return };
                to.write_all(&buffer[..length]).unwrap();
            }
        }
    }
}
