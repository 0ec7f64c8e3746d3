//! How other threads and signals reach the one loop that owns the state.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::time::Instant;

use crate::detach::connection::Visitor;
use crate::engine::Event;
use crate::os::process::Report;
use crate::os::wake::{Waker, Wakeups};
use crate::pi::protocol::ToBridge;

/// Senders wait when this many messages are unread, which bounds memory however fast a program prints.
const CAPACITY: usize = 32;

pub enum LoopMessage {
    Event(Event),
    /// The bridge has connected, and this is the way to it.
    Linked(Sender<ToBridge>),
    PiReport(Report),
    PiStderr(Vec<u8>),
    /// A client has connected to the agent's socket.
    Visitor(Visitor),
    /// The pi-suite that owned this conversation has let go of it.
    OwnerLeft {
        conversation: String,
    },
}

/// Never use this on the loop's own thread, where a full inbox would make it wait for ever.
#[derive(Clone)]
pub struct LoopSender {
    messages: SyncSender<LoopMessage>,
    waker: Waker,
}

impl LoopSender {
    pub fn send(&self, message: LoopMessage) {
        if self.messages.send(message).is_ok() {
            self.waker.wake();
        }
    }

    pub fn event(&self, event: Event) {
        self.send(LoopMessage::Event(event));
    }
}

pub struct Inbox {
    messages: Receiver<LoopMessage>,
    wakeups: Wakeups,
    sender: LoopSender,
}

impl Inbox {
    pub fn new() -> io::Result<Self> {
        let (sender, messages) = mpsc::sync_channel(CAPACITY);
        let wakeups = Wakeups::new()?;
        Ok(Self { messages, sender: LoopSender { messages: sender, waker: wakeups.waker() }, wakeups })
    }

    pub fn sender(&self) -> LoopSender {
        self.sender.clone()
    }

    pub fn waker(&self) -> Waker {
        self.sender.waker.clone()
    }

    /// This is readable when the loop has been woken.
    pub fn wakeups(&self) -> BorrowedFd<'_> {
        self.wakeups.as_fd()
    }

    pub fn wait(&self) -> LoopMessage {
        self.messages.recv().expect("the inbox has a sender of its own")
    }

    pub fn wait_until(&self, deadline: Instant) -> Option<LoopMessage> {
        self.messages.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()
    }

    /// Each message that comes after this wakes the loop again.
    pub fn clear_wakeups(&self) {
        self.wakeups.clear();
    }

    pub fn try_take(&self) -> Option<LoopMessage> {
        self.messages.try_recv().ok()
    }
}
