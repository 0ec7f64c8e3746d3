//! What each turn did to the files, and how to go back.

mod checkpoint;
#[cfg(test)]
mod tests;
mod turns;

pub use checkpoint::{CheckpointId, Fate, FileChange, Restoration};
pub use turns::{Deed, ENTRY, Origin, Span, Tally, Turn, turns};
