//! What the conductor asks to have done outside, and how each such task can end.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::evidence::FailedCheck;
use super::item::{Base, Measured, SavedConversation};
use super::listing::Listing;
use super::protocol::Assignment;
use super::{LastCheck, SandboxUse};
use crate::checkpoint::TreeChange;
use crate::features::workflow::ItemId;
use crate::git::ObjectId;
use crate::workspace::check::CheckFailure;
use crate::workspace::test_results::TestCounts;

/// A task is about its worker's item, unless it says otherwise.
#[derive(Debug, Clone, PartialEq, strum::IntoStaticStr)]
pub enum Task {
    /// Tick these items in the user's plan, and read it. This is about no one item.
    ReadPlan {
        ticks: Vec<ItemId>,
        /// The agent has had the plan itself in hand, as it has outside git.
        takes_ticks_back: bool,
    },
    /// Give the workspace the attempt's files, or those of a new base, and have a worker start in it.
    Prepare(Option<SavedConversation>),
    /// Make a commit that nothing points at, to see that git can do so as the user.
    TrialCommit,
    /// Run the check before any work. What it does to the files is taken back.
    FirstCheck,
    /// Run one of these before the item's first try. What it does to the files is taken back.
    CheckBefore(WhichCheck),
    /// Put a change into words for a prompt. With none, that is the candidate's.
    Quote(Option<TreeChange>),
    /// It ends when the worker says so. If the worker has died, another opens this conversation.
    Turn {
        assignment: Box<Assignment>,
        session: Option<PathBuf>,
    },
    /// Make these changes on the item's base, one after the other.
    Apply(Vec<TreeChange>),
    Capture,
    /// Merge the candidate with what other workers have landed.
    Follow,
    Check {
        keeps_edits: bool,
    },
    OldTests,
    Commit,
    /// If the tip has moved and the work may not follow it once more, its commit waits on another branch.
    Land {
        commit: Option<ObjectId>,
        may_follow: bool,
    },
    /// Capture the files, and keep them for as long as the report.
    Keep,
    /// Find out which of these items the branch has lost. This is about no one item.
    Audit {
        landed: Vec<(ItemId, ObjectId)>,
        tip: ObjectId,
    },
    /// End the worker, and remove its workspace.
    Close,
    /// Check what the run has left, in a fresh workspace.
    LastCheck,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WhichCheck {
    Runs,
    ItemsOwn,
}

impl Task {
    /// Whether it runs commands of the user's, which can be interrupted.
    pub fn runs_commands(&self) -> bool {
        matches!(
            self,
            Self::FirstCheck
                | Self::CheckBefore(_)
                | Self::Check { .. }
                | Self::OldTests
                | Self::Commit
                | Self::LastCheck
        )
    }
}

#[derive(Debug, Clone)]
pub enum Done {
    PlanRead {
        listing: Listing,
        file: Option<PathBuf>,
    },
    Prepared {
        base: Option<Base>,
        workspace: Option<String>,
        is_plan_committed: bool,
        /// An earlier workspace has been removed, in which these had changed.
        changed_ignored: BTreeSet<String>,
        sandbox: SandboxUse,
    },
    Captured {
        files: Option<ObjectId>,
        plan_moves_to: Option<PathBuf>,
        /// Each says why the files cannot be taken as they are.
        objections: Vec<String>,
        /// Nothing but the plan differs from the base.
        is_unchanged: bool,
    },
    CanCommit,
    Checked(Checked),
    Quoted(String),
    CommitRefused(CheckFailure),
    /// A hook has changed the files, so there is no commit yet.
    HooksEdited {
        files: ObjectId,
        message: String,
    },
    Committed(Option<ObjectId>),
    Landed(Landing),
    /// The tip had moved, and the work has been merged onto it.
    Moved {
        base: Base,
        files: ObjectId,
        conflicts: Vec<String>,
    },
    /// The candidate is on the present tip already.
    Unmoved,
    /// The work cannot be merged with what the user has not committed in these files.
    Clashed(Vec<String>),
    /// Outside git, nothing is kept.
    Kept(Option<(ObjectId, Option<Measured>)>),
    /// The branch is now at this commit, and no longer has the last tip that the run saw.
    Rewritten(ObjectId),
    Audited {
        dropped: Vec<ItemId>,
        /// The branch has the work of these under another hash.
        rewritten: Vec<ItemId>,
    },
    Closed(BTreeSet<String>),
    LastChecked {
        check: Option<LastCheck>,
        output: String,
        flakes: Vec<FailedCheck>,
        is_waiting: bool,
    },
}

/// How one or more checks have ended. Those after the first that failed were not run.
#[derive(Debug, Clone, Default)]
pub struct Checked {
    pub failure: Option<FailedCheck>,
    pub flakes: Vec<FailedCheck>,
    /// The numbers that the first check printed.
    pub tests: Option<TestCounts>,
    /// The files, if a check has changed them.
    pub edited: Option<ObjectId>,
    /// The files that say what is checked, and that the item has touched. They are looked for once all has passed.
    pub test_files: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Landing {
    pub measured: Option<Measured>,
    /// This is for [`Item::whole`](super::Item::whole).
    pub whole: Option<Measured>,
    pub paths: Vec<String>,
    pub short_id: Option<String>,
    pub place: LandingPlace,
    /// The branch's tip, if the commit had landed before a kill.
    pub later_tip: Option<ObjectId>,
    /// Where the plan is from now on, if the item has moved it.
    pub plan_file: Option<PathBuf>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum LandingPlace {
    /// It is on the user's branch, or in their files.
    #[default]
    Users,
    /// It waits on the run's other branch, for this reason if it is the first to do so.
    Waiting(Option<String>),
}
