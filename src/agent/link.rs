//! The socket that the bridge connects to: in a private folder, one connection at a time.

use std::fs::Permissions;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};
use std::thread;

use tempfile::TempDir;

use super::follower::Follower;
use super::inbox::{LoopMessage, LoopSender};
use crate::engine::Event;
use crate::pi::protocol::{FromBridge, ToBridge};

const SOCKET: &str = "bridge";
/// A longer line ends the connection.
const MAX_LINE: u64 = 256 << 20;

pub struct Link {
    folder: TempDir,
    writer: Option<Sender<ToBridge>>,
}

impl Link {
    pub fn listen(sender: LoopSender) -> Result<Self, SocketError> {
        // A socket's path may be only about 100 bytes long.
        let (folder, listener) = bind(&std::env::temp_dir()).or_else(|error| bind(Path::new("/tmp")).or(Err(error)))?;
        let follower = Follower::new(sender.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if let Err(error) = serve(&stream, &follower, &sender) {
                    sender.event(Event::Trouble(format!("The link to pi failed: {error}")));
                }
                let _ = stream.shutdown(Shutdown::Both);
                follower.catch_up();
                sender.event(Event::Unlinked);
            }
        });
        Ok(Self { folder, writer: None })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn address(&self) -> PathBuf {
        self.folder().join(SOCKET)
    }

    pub fn adopt(&mut self, writer: Sender<ToBridge>) {
        self.writer = Some(writer);
    }

    /// Does not wait. With no bridge the message is dropped, which the engine learns from [`Event::Unlinked`].
    pub fn send(&self, message: ToBridge) {
        if let Some(writer) = &self.writer {
            let _ = writer.send(message);
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("Can't make a socket in {}: {cause}. Set TMPDIR to another folder.", below.display())]
pub struct SocketError {
    below: PathBuf,
    cause: io::Error,
}

fn bind(below: &Path) -> Result<(TempDir, UnixListener), SocketError> {
    let failed = |cause| SocketError { below: below.to_owned(), cause };
    let private = Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("pi-suite-").permissions(private).tempdir_in(below).map_err(failed)?;
    let listener = UnixListener::bind(folder.path().join(SOCKET)).map_err(failed)?;
    Ok((folder, listener))
}

fn serve(stream: &UnixStream, follower: &Follower, sender: &LoopSender) -> io::Result<()> {
    let (writer, messages) = mpsc::channel::<ToBridge>();
    let mut outgoing = stream.try_clone()?;
    thread::spawn(move || -> io::Result<()> {
        for first in &messages {
            // pi is woken once for all that is waiting.
            let mut lines = String::new();
            for message in [first].into_iter().chain(messages.try_iter()) {
                lines += &(serde_json::to_string(&message)? + "\n");
            }
            outgoing.write_all(lines.as_bytes())?;
        }
        Ok(())
    });
    sender.send(LoopMessage::Linked(writer));
    let mut reader = BufReader::new(stream);
    loop {
        let mut line = Vec::new();
        // A pi that dies resets the connection, or stops in the middle of a line.
        if (&mut reader).take(MAX_LINE).read_until(b'\n', &mut line).is_err() || !line.ends_with(b"\n") {
            return Ok(());
        }
        let mut message: FromBridge = serde_json::from_slice(&line)?;
        match &mut message {
            FromBridge::Session(info) => {
                follower.open(&info.id, info.file.as_deref());
                follower.add_unwritten(&std::mem::take(&mut info.lines));
            }
            FromBridge::Entries { lines } => follower.add_unwritten(&std::mem::take(lines)),
            _ => {}
        }
        // pi writes an entry before it tells of it, so the engine never sees an event ahead of its entries.
        follower.catch_up();
        sender.event(Event::Bridge(message));
    }
}
