//! What each turn did to the files, and how to go back.

mod checkpoint;
mod error;
mod rewind;
mod span;
#[cfg(test)]
mod tests;
mod turns;

pub use crate::diff::CheckpointId;
pub use checkpoint::{Change, CheckpointDone, CheckpointJob, Look, NoCheckpoint, Reach, Scan, SpanEnd};
pub use error::{CheckpointError, GitError};
pub use rewind::{
    FileAction, FileVersion, Included, Method, NotHeld, Preview, Reason, Remark, RewindFile, RewindPlan, RewindRequest,
    Scope, Written, changes,
};
pub use span::{Authorship, ChangedFile, Doubt, ENTRY, FileChange, Origin, Span, SpanId, SpanKind, SpanOutcome, Tally};
pub use turns::{Turn, turns, turns_with, unfinished_rewind};
