//! The review of what has changed: which range is shown, the user's notes and viewed marks, and their commit.

mod actions;
mod feature;
mod io;
mod ranges;
mod record;

use std::fmt::{self, Display};
use std::sync::Arc;

use jiff::Timestamp;

pub use self::actions::{act, advance, command};
pub use self::feature::{Review, ReviewError, Shown};
pub use self::ranges::Ranges;
pub use self::record::{Edit, LastReview, NotedItem, Place, Record, ReviewNote};
use crate::checkpoint::AnyChange;
use crate::diff::{Comparison, Pick};
use crate::features::report::ReportedItem;

/// Which changes are shown.
#[derive(Debug, Clone, Default)]
pub enum Range {
    #[default]
    Conversation,
    SinceReview,
    LastTurn,
    /// The conversation's latest run.
    Run,
    Item(ItemRange),
    Uncommitted,
    /// Some rows of the timeline, by their keys.
    Rows {
        subject: String,
        keys: Vec<String>,
    },
    /// The step at `index` in the list of the report that is open.
    Step {
        subject: String,
        index: usize,
    },
    /// All that the worktree of this name has changed. Its notes go to the agent there.
    Worktree(String),
    /// What a rewind would do. It has not happened, so it can only be read.
    Rewind(Arc<Comparison>),
}

/// What one of a plan's items has done to the files.
#[derive(Debug, Clone)]
pub struct ItemRange {
    pub item: NotedItem,
    subject: String,
    changes: Vec<AnyChange>,
    cautions: Vec<String>,
}

impl Range {
    /// `run` is when the item's run began.
    pub fn of_item(run: Timestamp, item: &ReportedItem) -> Self {
        Self::Item(ItemRange {
            item: NotedItem { run, number: item.number },
            subject: item.name(),
            changes: item.work.clone(),
            cautions: item.cautions.clone(),
        })
    }

    /// The item that notes on this range are for.
    pub fn item(&self) -> Option<NotedItem> {
        if let Self::Item(range) = self { Some(range.item) } else { None }
    }

    pub fn worktree(&self) -> Option<&str> {
        if let Self::Worktree(name) = self { Some(name) } else { None }
    }

    /// Whether the changes are shown as they stand in the present files, and not as they were recorded.
    pub fn is_of_present_files(&self) -> bool {
        matches!(self, Self::Conversation | Self::SinceReview | Self::LastTurn | Self::Uncommitted)
    }

    /// Whether it is a part of the timeline that can be reverted as a whole.
    pub fn is_revertible(&self) -> bool {
        matches!(self, Self::LastTurn | Self::Run | Self::Rows { .. })
    }
}

impl Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Conversation => f.write_str("this conversation"),
            Self::SinceReview => f.write_str("since my last review"),
            Self::LastTurn => f.write_str("the last turn"),
            Self::Run => f.write_str("the latest run"),
            Self::Uncommitted => f.write_str("everything uncommitted"),
            Self::Item(ItemRange { subject, .. }) | Self::Rows { subject, .. } | Self::Step { subject, .. } => {
                f.write_str(subject)
            }
            Self::Worktree(name) => write!(f, "the worktree {name}"),
            Self::Rewind(_) => f.write_str("what the rewind would do"),
        }
    }
}

/// What the user asks for in a panel.
#[derive(Debug)]
pub enum ReviewAction {
    Open(Range),
    Refresh,
    Close,
    Edit(Edit),
    SendNotes,
    /// Another pi-suite has sent this message, with the notes that the user wrote there on this agent's worktree.
    TakeNotes(String),
    /// End the review with no notes, so that "since my last review" starts here.
    MarkReviewed,
    Revert(Box<Pick>),
    /// Revert all the turns of the range that is shown, or drop its item.
    RevertRange,
    UndoRevert,
    Stage(Box<Pick>),
    Commit(String),
}
