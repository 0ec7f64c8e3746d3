//! Lets threads and signals wake a loop that waits in `select`.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

/// Wakes the loop, and never waits.
#[derive(Clone)]
pub struct Waker(Arc<UnixStream>);

impl Waker {
    pub fn wake(&self) {
        // A full socket means that the loop is being woken already.
        let _ = (&*self.0).write(&[0]);
    }

    pub fn wake_on_signal(&self, signal: i32) -> io::Result<()> {
        signal_hook::low_level::pipe::register(signal, self.0.try_clone()?)?;
        Ok(())
    }
}

/// The loop's end. Its descriptor is readable when the loop has been woken.
pub struct Wakeups {
    socket: UnixStream,
    waker: Waker,
}

impl Wakeups {
    pub fn new() -> io::Result<Self> {
        let (waking, socket) = UnixStream::pair()?;
        waking.set_nonblocking(true)?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket, waker: Waker(Arc::new(waking)) })
    }

    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }

    /// Call this before looking for what has come, so that whatever comes later wakes the loop again.
    pub fn clear(&self) {
        let _ = (&self.socket).read(&mut [0; 256]);
    }
}

impl AsFd for Wakeups {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
