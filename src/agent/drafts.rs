//! Keeps what was in pi's editor when an agent ended with nobody there, until its conversation is opened again.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::os::atomic::{self, Durability};
use crate::text::Digest;

fn path_of(state_folder: &Path, conversation: &str) -> PathBuf {
    state_folder.join("drafts").join(format!("{}.txt", &Digest::of(conversation).as_str()[..16]))
}

pub fn store(state_folder: &Path, conversation: &str, text: &str) -> io::Result<()> {
    atomic::replace(&path_of(state_folder, conversation), text.as_bytes(), Durability::Flushed)
}

/// Returns the conversation's draft, if it has one, and removes it.
pub fn take(state_folder: &Path, conversation: &str) -> Option<String> {
    let path = path_of(state_folder, conversation);
    let text = fs::read_to_string(&path).ok()?;
    let _ = fs::remove_file(path);
    Some(text)
}
