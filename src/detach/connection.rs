//! The socket between a client and a host. It carries JSON lines, and the terminal's descriptors with the hello.

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, IsTerminal, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::socket::{self, ControlMessage, ControlMessageOwned, MsgFlags};
use nix::unistd::{self, Uid};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::messages::{Hello, Request, TerminalFacts, ToClient, VERSION};
use crate::features::conductor::RunOrders;

/// A longer line ends the connection.
const MAX_LINE: usize = 1 << 20;
/// Messages are few and small, so the socket is full only if the other side has long stopped reading.
const SEND_PATIENCE: Duration = Duration::from_secs(1);

#[cfg(target_os = "linux")]
const RECEIVE_FLAGS: MsgFlags = MsgFlags::MSG_CMSG_CLOEXEC;
#[cfg(not(target_os = "linux"))]
const RECEIVE_FLAGS: MsgFlags = MsgFlags::empty();

#[derive(Debug)]
pub struct Connection {
    stream: UnixStream,
    unread: Vec<u8>,
    descriptors: Vec<OwnedFd>,
}

/// A client whose hello has been accepted.
#[derive(Debug)]
pub enum Visitor {
    Attach(ClientTerminal),
    Start(Connection),
    Stop(Connection),
    Tell(Connection, String),
    Order(Connection, RunOrders),
}

/// A terminal that a client has handed over.
#[derive(Debug)]
pub struct ClientTerminal {
    pub client: Connection,
    pub input: File,
    pub output: File,
    pub facts: TerminalFacts,
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error(
        "this agent is run by pi-suite {}, which cannot talk with this version. It goes on unharmed. Attach when its \
         run has ended, or end it now with `pi-suite stop`, which pauses the run, and attach then.",
        env!("CARGO_PKG_VERSION")
    )]
    OtherVersion,
    #[error("the agent cannot read this request: {0}")]
    Unreadable(#[from] serde_json::Error),
    #[error("only a terminal can be attached to an agent")]
    NoTerminal,
}

impl Connection {
    /// Fails if the other end belongs to another user.
    pub fn new(stream: UnixStream) -> io::Result<Self> {
        Self::with_user(stream, unistd::geteuid())
    }

    fn with_user(stream: UnixStream, user: Uid) -> io::Result<Self> {
        if peer_user(&stream)? != user {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "the other end belongs to another user"));
        }
        Ok(Self::of_pair(stream))
    }

    /// For one end of a pair that a client has made for its host. Nobody else can have the other end.
    pub fn of_pair(stream: UnixStream) -> Self {
        // macOS refuses this once the other end has closed, and then no write waits.
        let _ = stream.set_write_timeout(Some(SEND_PATIENCE));
        Self { stream, unread: Vec::new(), descriptors: Vec::new() }
    }

    /// Another handle, to send with.
    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self::of_pair(self.stream.try_clone()?))
    }

    /// From now on, a read that gets nothing for this long fails with [`ErrorKind::WouldBlock`].
    pub fn set_patience(&self, patience: Duration) {
        let _ = self.stream.set_read_timeout(Some(patience));
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        (&self.stream).write_all(&line_of(message)?)
    }

    pub fn send_with_terminal(&self, hello: &Hello, input: BorrowedFd, output: BorrowedFd) -> io::Result<()> {
        let line = line_of(hello)?;
        let descriptors = [input.as_raw_fd(), output.as_raw_fd()];
        let rights = [ControlMessage::ScmRights(&descriptors)];
        let socket = self.stream.as_raw_fd();
        let sent = socket::sendmsg::<()>(socket, &[IoSlice::new(&line)], &rights, MsgFlags::empty(), None)?;
        (&self.stream).write_all(&line[sent..])
    }

    /// Reads once, which does not wait if the socket is readable. Fails when the other end has closed.
    pub fn read_more(&mut self) -> io::Result<()> {
        let mut bytes = [0; 4096];
        let mut space = nix::cmsg_space!([RawFd; 2]);
        let mut slices = [IoSliceMut::new(&mut bytes)];
        let received =
            match socket::recvmsg::<()>(self.stream.as_raw_fd(), &mut slices, Some(&mut space), RECEIVE_FLAGS) {
                Err(Errno::EINTR) => return Ok(()),
                result => result?,
            };
        for message in received.cmsgs()? {
            let ControlMessageOwned::ScmRights(descriptors) = message else { continue };
            for descriptor in descriptors {
                // SAFETY: the kernel has just opened this descriptor for us, and nothing else refers to it.
                let descriptor = unsafe { OwnedFd::from_raw_fd(descriptor) };
                fcntl(&descriptor, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
                self.descriptors.push(descriptor);
            }
        }
        let length = received.bytes;
        if length == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        self.unread.extend_from_slice(&bytes[..length]);
        if self.unread.len() > MAX_LINE { Err(ErrorKind::InvalidData.into()) } else { Ok(()) }
    }

    /// The next message that has been read whole. A line that is no such message is passed over.
    pub fn next_message<T: DeserializeOwned>(&mut self) -> Option<T> {
        loop {
            let end = self.unread.iter().position(|&byte| byte == b'\n')?;
            let line: Vec<u8> = self.unread.drain(..=end).collect();
            if let Ok(message) = serde_json::from_slice(&line) {
                return Some(message);
            }
        }
    }

    pub fn wait_for_message<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        loop {
            if let Some(message) = self.next_message() {
                return Ok(message);
            }
            self.read_more()?;
        }
    }

    /// Waits for the client's hello. A client that is refused has been told why.
    pub fn into_visitor(mut self) -> Option<Visitor> {
        let hello: Value = self.wait_for_message().ok()?;
        let refusal = match (read_request(hello), self.take_terminal()) {
            (Ok(Request::Attach(facts)), Some([input, output])) => {
                return Some(Visitor::Attach(ClientTerminal { client: self, input, output, facts }));
            }
            (Ok(Request::Start), _) => return Some(Visitor::Start(self)),
            (Ok(Request::Stop), _) => return Some(Visitor::Stop(self)),
            (Ok(Request::Tell(message)), _) => return Some(Visitor::Tell(self, message)),
            (Ok(Request::Order(orders)), _) => return Some(Visitor::Order(self, orders)),
            (Ok(Request::Attach(_)), None) => Refusal::NoTerminal,
            (Err(refusal), _) => refusal,
        };
        let _ = self.send(&ToClient::failure(refusal));
        None
    }

    fn take_terminal(&mut self) -> Option<[File; 2]> {
        let descriptors: [OwnedFd; 2] = std::mem::take(&mut self.descriptors).try_into().ok()?;
        descriptors.iter().all(IsTerminal::is_terminal).then(|| descriptors.map(File::from))
    }
}

impl Visitor {
    pub fn connection(&self) -> &Connection {
        match self {
            Self::Attach(terminal) => &terminal.client,
            Self::Start(connection)
            | Self::Stop(connection)
            | Self::Tell(connection, _)
            | Self::Order(connection, _) => connection,
        }
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}

fn read_request(hello: Value) -> Result<Request, Refusal> {
    if hello["request"] == "stop" {
        return Ok(Request::Stop);
    }
    if hello["version"] != VERSION {
        return Err(Refusal::OtherVersion);
    }
    Ok(serde_json::from_value::<Hello>(hello)?.request)
}

fn line_of(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

#[cfg(target_os = "linux")]
fn peer_user(stream: &UnixStream) -> io::Result<Uid> {
    Ok(Uid::from_raw(socket::getsockopt(stream, socket::sockopt::PeerCredentials)?.uid()))
}

#[cfg(not(target_os = "linux"))]
fn peer_user(stream: &UnixStream) -> io::Result<Uid> {
    let (user, _group) = unistd::getpeereid(stream)?;
    Ok(user)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn pair() -> (Connection, Connection) {
        let (client, host) = UnixStream::pair().unwrap();
        (Connection::new(client).unwrap(), Connection::new(host).unwrap())
    }

    fn refusal_of(hello: &Value) -> String {
        let (mut client, host) = pair();
        client.send(hello).unwrap();
        assert!(host.into_visitor().is_none());
        let answer: Value = client.wait_for_message().unwrap();
        assert_eq!(answer["ended"]["ending"], json!({"Exit": 1}));
        answer["ended"]["message"].as_str().unwrap().to_owned()
    }

    #[test]
    fn a_peer_of_another_user_is_refused() {
        let (_client, host) = UnixStream::pair().unwrap();
        let other_user = Uid::from_raw(unistd::geteuid().as_raw() + 1);
        assert_eq!(Connection::with_user(host, other_user).unwrap_err().kind(), ErrorKind::PermissionDenied);
    }

    #[test]
    fn another_version_is_told_what_to_do_and_can_still_stop_the_host() {
        assert!(refusal_of(&json!({"version": 2, "request": {"attach": 1}})).contains("pi-suite stop"));
        let (client, host) = pair();
        client.send(&json!({"version": 2, "request": "stop", "more": true})).unwrap();
        assert!(matches!(host.into_visitor(), Some(Visitor::Stop(_))));
    }

    #[test]
    fn a_hello_with_no_terminal_or_no_known_request_is_refused() {
        let attach = serde_json::to_value(Hello::new(Request::Attach(TerminalFacts::default()))).unwrap();
        assert!(refusal_of(&attach).contains("only a terminal"));
        assert!(refusal_of(&json!({"version": VERSION, "request": "dance"})).contains("cannot read"));
    }

    proptest! {
        #[test]
        fn messages_arrive_whole_however_they_are_cut(texts: Vec<String>, piece in 1..40usize) {
            let (client, mut host) = pair();
            let bytes: Vec<u8> = texts.iter().flat_map(|text| line_of(text).unwrap()).collect();
            let mut received = Vec::new();
            for chunk in bytes.chunks(piece) {
                (&client.stream).write_all(chunk).unwrap();
                host.read_more().unwrap();
                received.extend(std::iter::from_fn(|| host.next_message::<String>()));
            }
            prop_assert_eq!(received, texts);
        }
    }
}
