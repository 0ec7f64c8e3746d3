//! Snapshots of the work tree: storing them, comparing them, and rewinding to them.

mod change;
pub mod changes;
mod error;
pub(crate) mod rewind;
pub mod snapshot;
mod tally;
mod whose;

pub use self::change::{AnyChange, Change, Compared, NoCheckpoint, Reach, SpanEnd, TreeChange};
pub use self::error::CheckpointError;
pub use self::rewind::plan::{
    FileAction, FileVersion, Included, Method, NotHeld, Preview, Reason, Remark, RewindFile, RewindPlan, RewindRequest,
    Scope, Written,
};
pub use self::tally::{ChangedFile, FileChange, Tally};
pub use self::whose::{Authorship, Doubt, SpanId};
