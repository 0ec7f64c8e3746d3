//! A conversation has one live owner, which alone may resume its run or rewind it.

use std::fs::File;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::os::lock;
use crate::text::Digest;

/// Another pi-suite, which has this conversation open and was there first.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OtherOwner {
    pub pid: u32,
    /// How it was started, such as `pi-suite run`.
    pub command: String,
}

/// The folder in which each owner holds a locked file that names it.
pub fn folder(state_folder: &Path) -> PathBuf {
    state_folder.join("owners")
}

/// An id can be any text, so it cannot name a file.
pub fn lock_path(folder: &Path, conversation: &str) -> PathBuf {
    folder.join(format!("{}.lock", Digest::of(conversation).as_str()))
}

/// Whether the pi-suite with this process id is alive, and owns the conversation.
pub fn is_owned_by(state_folder: &Path, conversation: &str, pid: u32) -> bool {
    let Ok(file) = File::open(lock_path(&folder(state_folder), conversation)) else { return false };
    let names_it = serde_json::from_reader(&file).is_ok_and(|owner: OtherOwner| owner.pid == pid);
    names_it && lock::is_held(&file).unwrap_or(false)
}
