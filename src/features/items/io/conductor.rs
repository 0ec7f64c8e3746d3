//! A worker's end of the socket to its conductor, which is its standard input.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::thread;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::features::Problem;
use crate::features::conductor::protocol::{FromWorker, WorkerSetup};
use crate::features::work::{Lane, Work};
use crate::os::descendants::Residents;

/// Reads the conductor's first message.
pub fn read_setup() -> io::Result<WorkerSetup> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

/// Whatever runs at this moment belongs to pi, and is never taken for a stray.
pub fn listen_to_conductor() -> Work<(), Problem> {
    Work::new("listen to conductor", Lane::Journal, |place, kept| {
        kept.get_or_insert_with(Residents::now);
        let courier = place.courier.clone();
        thread::spawn(move || {
            for order in io::stdin().lines().map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok()) {
                courier.send(|features, _| features.serving.take_order(order));
            }
            // The keeper does this too, unless it has been killed.
            let _ = kill(Pid::this(), Signal::SIGTERM);
        });
        Ok(())
    })
}

pub fn tell_conductor(message: FromWorker) -> Work<(), Problem> {
    Work::new("tell conductor", Lane::Journal, move |_, _| {
        // `io::stdin` itself is locked by the thread that reads it, and has no way to write.
        let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        Ok(socket.write_all((serde_json::to_string(&message)? + "\n").as_bytes())?)
    })
}

pub fn kill_strays() -> Work<(), Problem> {
    Work::new("kill strays", Lane::Journal, |_, kept| {
        kept.get_or_insert_with(Residents::now).kill_strays();
        Ok(())
    })
}
