//! What each turn did to the files, and how to go back.

mod checkpoint;
mod error;
#[cfg(test)]
mod tests;
mod turns;

pub use checkpoint::{CheckpointId, Fate, FileChange, Restoration};
pub use error::{CheckpointError, GitError};
pub use turns::{Deed, ENTRY, Origin, Span, Tally, Turn, turns};
