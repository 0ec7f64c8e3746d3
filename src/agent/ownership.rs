//! The lock that gives a conversation one live owner. It is an `flock`, so a kill releases it.
//!
//! A lock file is written and locked under another name and then moved into place, so nobody finds it empty. Only a
//! process that holds a file's lock may remove that file.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{process, thread};

use tempfile::NamedTempFile;

use super::inbox::{LoopMessage, LoopSender};
use crate::os::lock::FileLock;
use crate::pi::owner::{self, OtherOwner};

/// An attempt is repeated only after a dead owner's file was removed, or when an owner left in that very moment.
const MAX_ATTEMPTS: usize = 20;

pub struct Ownership {
    folder: PathBuf,
    /// What other pi-suites are told about this one.
    us: OtherOwner,
    sender: LoopSender,
    /// The id of the conversation that pi has open.
    current: Option<String>,
    lock: Option<OwnerFile>,
    /// The conversations for whose owner a thread is waiting. That thread stays when the conversation is left.
    awaited: HashSet<String>,
}

impl Ownership {
    pub fn new(state_folder: &Path, command: &str, sender: LoopSender) -> Self {
        Self {
            folder: owner::folder(state_folder),
            us: OtherOwner { pid: process::id(), command: command.to_owned() },
            sender,
            current: None,
            lock: None,
            awaited: HashSet::new(),
        }
    }

    /// Leaves any other conversation, and tries to own this one. If another pi-suite owns it, that one is returned,
    /// and [`LoopMessage::OwnerLeft`] follows when it lets go.
    pub fn enter(&mut self, conversation: &str) -> Option<OtherOwner> {
        if self.current.as_deref() != Some(conversation) {
            self.current = Some(conversation.to_owned());
            self.lock = None;
        }
        if self.lock.is_some() {
            return None;
        }
        let path = owner::lock_path(&self.folder, conversation);
        match claim(&self.folder, &path, &self.us) {
            Ok(Claim::Ours(lock)) => {
                self.lock = Some(lock);
                None
            }
            Ok(Claim::Theirs { file, owner }) => {
                self.await_release(conversation, file, path);
                Some(owner)
            }
            // A state folder that cannot be written must not keep the user from their own conversation.
            Err(_) => None,
        }
    }

    /// Takes note of [`LoopMessage::OwnerLeft`]. Returns whether the conversation should be entered again.
    pub fn end_wait(&mut self, conversation: &str) -> bool {
        self.awaited.remove(conversation);
        self.current.as_deref() == Some(conversation) && self.lock.is_none()
    }

    fn await_release(&mut self, conversation: &str, file: File, path: PathBuf) {
        if !self.awaited.insert(conversation.to_owned()) {
            return;
        }
        let conversation = conversation.to_owned();
        let sender = self.sender.clone();
        thread::spawn(move || {
            if let Ok(lock) = FileLock::on(file) {
                drop(OwnerFile { lock, path });
                sender.send(LoopMessage::OwnerLeft { conversation });
            }
        });
    }
}

/// A conversation's locked file. Dropping this removes it, unless another file has taken its place.
struct OwnerFile {
    lock: FileLock,
    path: PathBuf,
}

impl Drop for OwnerFile {
    fn drop(&mut self) {
        if let (Ok(ours), Ok(in_place)) = (self.lock.file().metadata(), fs::metadata(&self.path))
            && ours.ino() == in_place.ino()
        {
            let _ = fs::remove_file(&self.path);
        }
    }
}

enum Claim {
    Ours(OwnerFile),
    Theirs { file: File, owner: OtherOwner },
}

fn claim(folder: &Path, path: &Path, us: &OtherOwner) -> io::Result<Claim> {
    fs::create_dir_all(folder)?;
    let mut ours = NamedTempFile::new_in(folder)?;
    let lock = FileLock::on(ours.as_file().try_clone()?)?;
    serde_json::to_writer(&mut ours, us)?;
    for _ in 0..MAX_ATTEMPTS {
        match ours.persist_noclobber(path) {
            Ok(_) => return Ok(Claim::Ours(OwnerFile { lock, path: path.to_owned() })),
            Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => ours = refused.file,
            Err(refused) => return Err(refused.error),
        }
        // Over NFS, only a file that is open for writing can be locked.
        let file = match File::options().read(true).write(true).open(path) {
            Ok(file) => file,
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            Err(error) => return Err(error),
        };
        let Some(abandoned) = FileLock::try_on(&file)? else {
            let owner = serde_json::from_reader(&file)?;
            return Ok(Claim::Theirs { file, owner });
        };
        // Its owner is gone, so the file is removed.
        drop(OwnerFile { lock: abandoned, path: path.to_owned() });
    }
    Err(ErrorKind::ResourceBusy.into())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use nix::poll::{PollFd, PollFlags, poll};

    use super::*;
    use crate::agent::inbox::Inbox;

    fn instance(state: &Path, command: &str) -> (Ownership, Inbox) {
        let inbox = Inbox::new().unwrap();
        (Ownership::new(state, command, inbox.sender()), inbox)
    }

    fn next_freed(inbox: &Inbox) -> String {
        poll(&mut [PollFd::new(inbox.wakeups(), PollFlags::POLLIN)], 30_000u16).unwrap();
        match std::iter::from_fn(|| inbox.try_take()).last() {
            Some(LoopMessage::OwnerLeft { conversation }) => conversation,
            _ => panic!("no owner has left"),
        }
    }

    fn lock_files(state: &Path) -> Vec<PathBuf> {
        fs::read_dir(state.join("owners")).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    #[test]
    fn the_second_is_told_the_owner_and_takes_over_when_that_one_leaves() {
        let state = tempfile::tempdir().unwrap();
        let (mut first, _inbox) = instance(state.path(), "pi-suite run");
        let (mut second, inbox) = instance(state.path(), "pi-suite tui");
        assert_eq!(first.enter("../a"), None);
        assert_eq!(first.enter("../a"), None);
        assert_eq!(second.enter("../a"), Some(OtherOwner { pid: process::id(), command: "pi-suite run".into() }));

        assert_eq!(first.enter("b"), None);
        assert!(second.end_wait(&next_freed(&inbox)));
        assert_eq!(second.enter("../a"), None);
        assert_eq!(first.enter("../a").unwrap().command, "pi-suite tui");
        drop(first);
        drop(second);
        assert!(lock_files(state.path()).is_empty());
    }

    #[test]
    fn a_conversation_that_was_left_is_not_taken_over() {
        let state = tempfile::tempdir().unwrap();
        let (mut first, _inbox) = instance(state.path(), "pi-suite run");
        let (mut second, inbox) = instance(state.path(), "pi-suite tui");
        assert_eq!(first.enter("a"), None);
        assert!(second.enter("a").is_some());
        assert_eq!(second.enter("b"), None);
        assert_eq!(first.enter("c"), None);
        assert!(!second.end_wait(&next_freed(&inbox)));
        assert_eq!(first.enter("a"), None);
    }

    #[test]
    fn a_dead_owners_file_or_a_folder_that_cannot_be_made_keeps_nobody_out() {
        let state = tempfile::tempdir().unwrap();
        let (mut first, _inbox) = instance(state.path(), "pi-suite run");
        first.enter("a");
        let file = lock_files(state.path()).remove(0);
        drop(first);
        fs::write(&file, r#"{"pid": 1, "command": "pi-suite run"}"#).unwrap();
        let (mut second, _inbox) = instance(state.path(), "pi-suite tui");
        assert_eq!(second.enter("a"), None);
        assert!(fs::read_to_string(&file).unwrap().contains("pi-suite tui"));

        let (mut below_a_file, _inbox) = instance(&file, "pi-suite tui");
        assert_eq!(below_a_file.enter("a"), None);
    }

    #[test]
    fn claims_that_race_with_releases_never_make_two_owners() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.lock");
        let us = OtherOwner { pid: 1, command: "pi-suite run".into() };
        let is_owned = AtomicBool::new(false);
        let contend = || {
            let mut wins = 0;
            while wins < 100 {
                if let Ok(Claim::Ours(_lock)) = claim(folder.path(), &path, &us) {
                    assert!(!is_owned.swap(true, Ordering::SeqCst));
                    thread::yield_now();
                    is_owned.store(false, Ordering::SeqCst);
                    wins += 1;
                }
            }
        };
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(contend);
            }
        });
    }
}
