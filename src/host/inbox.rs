//! How other threads and signals reach the one loop that owns the state.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};

use super::process::Report;
use crate::engine::Event;
use crate::pi::protocol::ToBridge;

/// Senders wait when this many letters are unread, which bounds memory however fast a program prints.
const CAPACITY: usize = 32;

pub enum Letter {
    Event(Event),
    /// The bridge has connected, and this is the way to it.
    Linked(Sender<ToBridge>),
    Pi(Report),
}

/// Never use it on the loop's own thread: a full inbox would wait for ever.
#[derive(Clone)]
pub struct Mail {
    letters: SyncSender<Letter>,
    bell: Arc<UnixStream>,
}

impl Mail {
    pub fn send(&self, letter: Letter) {
        if self.letters.send(letter).is_ok() {
            // A full socket means that the bell is ringing already.
            let _ = (&*self.bell).write(&[0]);
        }
    }

    pub fn event(&self, event: Event) {
        self.send(Letter::Event(event));
    }
}

pub struct Inbox {
    letters: Receiver<Letter>,
    ringing: UnixStream,
    mail: Mail,
}

impl Inbox {
    pub fn new() -> io::Result<Self> {
        let (sender, letters) = mpsc::sync_channel(CAPACITY);
        let (bell, ringing) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        ringing.set_nonblocking(true)?;
        Ok(Self { letters, ringing, mail: Mail { letters: sender, bell: Arc::new(bell) } })
    }

    pub fn mail(&self) -> Mail {
        self.mail.clone()
    }

    pub fn wakeups(&self) -> BorrowedFd<'_> {
        self.ringing.as_fd()
    }

    /// The letters that are here now. Each that comes later rings again.
    pub fn take(&self) -> Vec<Letter> {
        let _ = (&self.ringing).read(&mut [0; 8 * CAPACITY]);
        self.letters.try_iter().take(CAPACITY).collect()
    }

    pub fn watch_signals(&self, signals: &[i32]) -> io::Result<Signals> {
        let watch = |&signal: &i32| {
            let raised = Arc::new(AtomicBool::new(false));
            signal_hook::flag::register(signal, Arc::clone(&raised))?;
            signal_hook::low_level::pipe::register(signal, self.mail.bell.try_clone()?)?;
            Ok((signal, raised))
        };
        signals.iter().map(watch).collect::<io::Result<_>>().map(Signals)
    }
}

pub struct Signals(Vec<(i32, Arc<AtomicBool>)>);

impl Signals {
    /// Those raised since the last call. Call it after the inbox has been emptied.
    pub fn take(&self) -> Vec<i32> {
        self.0.iter().filter(|(_, raised)| raised.swap(false, Ordering::SeqCst)).map(|(signal, _)| *signal).collect()
    }
}
