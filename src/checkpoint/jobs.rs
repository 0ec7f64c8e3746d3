//! What is known about checkpoints outside their store, and the work that can be asked of it.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Authorship, Included, Preview, RewindPlan, RewindRequest, SpanId, Tally, Written};
use crate::diff::notes::Anchor;
use crate::diff::{CheckpointId, Comparison, FileDiff, Look, Pick, Scan, Staging};
use crate::features::items::commit::{CommitRequest, Committed, PreparedCommit};

/// What one span did to the files.
#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    pub before: CheckpointId,
    /// `None` stands for the files as they are now.
    pub after: Option<CheckpointId>,
    pub authorship: Authorship,
    /// A finished rewind has already reversed the changes from this place in the same list up to itself.
    pub reversed_from: Option<usize>,
    /// It counts only for the files that some change in the same list has touched which is not incidental.
    pub is_incidental: bool,
}

impl Change {
    pub fn between(before: CheckpointId, after: CheckpointId, authorship: Authorship) -> Self {
        Self { before, after: Some(after), authorship, reversed_from: None, is_incidental: false }
    }
}

/// What a review compares.
#[derive(Debug)]
pub enum Compared {
    /// What the present files still have of these changes.
    Standing(Vec<Change>),
    /// The files before the first of these changes and after the last.
    Recorded(Vec<Change>),
    /// HEAD and the present files.
    Uncommitted,
}

/// What a tool or a command may write.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reach {
    /// One file. The model may give its path from the folder that pi works in.
    File(PathBuf),
    Anything,
}

/// Jobs are done in the order given, so each sees what came before it.
#[derive(Debug)]
pub enum CheckpointJob {
    /// Take the checkpoint before a span. A command starts to write at once, and a turn with its first tool.
    Begin {
        span: SpanId,
        scan: Scan,
        is_command: bool,
    },
    /// A tool is about to run, and waits for the answer.
    StartWriting {
        span: SpanId,
        reach: Reach,
    },
    /// All the tools that had started have ended.
    StopWriting {
        span: SpanId,
        at: Timestamp,
    },
    /// pi-suite has just written this file on the agent's behalf.
    Wrote {
        span: SpanId,
        file: PathBuf,
        at: Timestamp,
    },
    /// Take the checkpoint after a span, and find out whose each change is.
    End {
        span: SpanId,
        before: CheckpointId,
    },
    /// The same for a span whose pi-suite was killed.
    Recover {
        span: SpanId,
        before: CheckpointId,
    },
    /// Look at the files for a run. This works with checkpoints off too, and keeps no content then.
    Look {
        since: Option<CheckpointId>,
        scan: Scan,
    },
    Diff(Vec<Change>),
    /// Compare for a review, and follow the lines of its notes.
    Compare(Compared, Vec<Anchor>),
    Stage(Box<Pick>),
    /// Plan the rewind that takes back just this.
    PlanRevert(Box<Pick>),
    Preview(RewindRequest),
    /// Work out the files after a rewind, and make safe what it will overwrite. With no list, the defaults apply.
    Plan(RewindRequest, Option<Included>),
    /// Carry out a plan that the session has recorded as this span.
    Write {
        span: SpanId,
        from: CheckpointId,
        to: CheckpointId,
    },
    PrepareCommit(CommitRequest),
    /// `git commit` has run, so the user's index must follow.
    ConcludeCommit(CommitRequest),
}

#[derive(Debug)]
pub enum CheckpointDone {
    Began(CheckpointId),
    Noted,
    Ended(SpanEnd),
    /// The span belongs to another pi-suite, which is still at work.
    StillRunning,
    Looked(Look),
    Diff(Vec<FileDiff>),
    Compared(Box<Comparison>),
    Staged(Staging),
    Previewed(Preview),
    Planned(RewindPlan),
    Written(Written),
    CommitPrepared(PreparedCommit),
    Committed(Committed),
}

#[derive(Debug)]
pub struct SpanEnd {
    pub after: CheckpointId,
    pub tally: Tally,
    pub authorship: Authorship,
    /// When the span was last known to be running.
    pub at: Option<Timestamp>,
}

/// Why a job was not done.
#[derive(Debug, thiserror::Error)]
pub enum NoCheckpoint {
    #[error("Checkpoints are switched off in settings.json.")]
    SwitchedOff,
    #[error("This folder is not in a git work tree, so no checkpoints are taken.")]
    OutsideGit,
    #[error("A checkpoint failed: {0}.")]
    Failed(#[from] super::CheckpointError),
}
