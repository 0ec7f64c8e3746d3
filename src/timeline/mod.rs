//! What each turn did to the files, and how to go back.

mod checkpoint;

pub use checkpoint::{CheckpointId, Fate, FileChange, Restoration};
