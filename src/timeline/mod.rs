//! What each turn did to the files, and how to go back.

mod checkpoint;
mod commit;
mod error;
mod feature;
mod rewind;
mod span;
#[cfg(test)]
mod tests;
mod turns;

pub use crate::diff::{CheckpointId, Look, Scan};
pub use checkpoint::{Change, CheckpointDone, CheckpointJob, Compared, NoCheckpoint, Reach, SpanEnd};
pub use commit::{CommitRequest, Committed, PlanTicks, PreparedCommit};
pub use error::{CheckpointError, GitError};
pub use feature::{Cleared, OfferedFiles, Reverted, RewindAction, RewindOffer, TakenBack, Timeline};
pub use rewind::{
    FileAction, FileVersion, Included, Method, NotHeld, Preview, Reason, Remark, RewindFile, RewindPlan, RewindRequest,
    Scope, Written, changes, changes_of_agent,
};
pub use span::{Authorship, ChangedFile, Doubt, ENTRY, FileChange, Origin, Span, SpanId, SpanKind, SpanOutcome, Tally};
pub use turns::{Turn, first_checkpoint_of_run, turns, turns_after, unfinished_rewind};
