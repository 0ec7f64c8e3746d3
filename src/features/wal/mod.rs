//! A conversation's own side, as a WAL script: recording it, writing it, and reading it back.

mod convert;
mod feature;
pub mod io;
mod syntax;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;

pub use feature::{Wal, command, notice_resumed_replay};
pub use syntax::{SyntaxError, parse, write};

use crate::pi::session::{Kind, Session};
use crate::text::{self, Digest};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    Prompt(Arc<str>),
    Shell(Arc<str>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Script {
    /// This path is absolute.
    pub path: PathBuf,
    pub steps: Vec<Step>,
    /// The digest covers only the steps, so a comment may change.
    pub digest: Digest,
    /// The user has agreed to these very steps at this path.
    pub trusted: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Recording {
    pub steps: Vec<Step>,
    /// How many images the prompts had. WAL cannot hold them.
    pub images: usize,
}

impl Recording {
    /// The prompts and `!commands` of the current branch, or `None` if the session was read without its texts.
    pub fn of(session: &Session) -> Option<Self> {
        let mut recording = Self::default();
        for entry in session.branch() {
            let step = match entry.kind {
                Kind::User { .. } => Step::Prompt,
                Kind::Shell { hidden: false, .. } => Step::Shell,
                _ => continue,
            };
            let said = entry.said.as_ref()?;
            recording.images += said.images;
            if !said.text.trim().is_empty() {
                recording.steps.push(step(said.text.as_str().into()));
            }
        }
        Some(recording)
    }

    /// A sentence that tells the user what the recording lacks, if anything.
    pub fn omission(&self) -> Option<String> {
        (self.images > 0).then(|| format!("{} left out: WAL holds only text.", text::count(self.images, "image")))
    }
}
