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
use super::inbox::{Letter, Mail};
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
    pub fn listen(mail: Mail) -> io::Result<Self> {
        // A socket's path may be only about 100 bytes long.
        let (folder, listener) = bind(&std::env::temp_dir()).or_else(|error| bind(Path::new("/tmp")).or(Err(error)))?;
        let follower = Follower::new(mail.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if let Err(error) = serve(&stream, &follower, &mail) {
                    mail.event(Event::Trouble(format!("The link to pi failed: {error}")));
                }
                let _ = stream.shutdown(Shutdown::Both);
                follower.catch_up();
                mail.event(Event::Unlinked);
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

fn bind(below: &Path) -> io::Result<(TempDir, UnixListener)> {
    let folder =
        tempfile::Builder::new().prefix("pi-suite-").permissions(Permissions::from_mode(0o700)).tempdir_in(below);
    folder.and_then(|folder| UnixListener::bind(folder.path().join(SOCKET)).map(|listener| (folder, listener))).map_err(
        |error| {
            io::Error::new(
                error.kind(),
                format!("Can't make a socket in {}: {error}. Set TMPDIR to another folder.", below.display()),
            )
        },
    )
}

fn serve(stream: &UnixStream, follower: &Follower, mail: &Mail) -> io::Result<()> {
    let (writer, messages) = mpsc::channel::<ToBridge>();
    let mut outgoing = stream.try_clone()?;
    thread::spawn(move || -> io::Result<()> {
        messages
            .into_iter()
            .try_for_each(|message| outgoing.write_all((serde_json::to_string(&message)? + "\n").as_bytes()))
    });
    mail.send(Letter::Linked(writer));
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
        mail.event(Event::Bridge(message));
    }
}
