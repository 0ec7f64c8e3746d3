//! One item of a plan, and how far the work on it has come. All of this is in the journal.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::identity::Wording;
use super::{Evidence, Verdict, VerdictStatus};
use crate::checkpoint::{AnyChange, Tally, TreeChange};
use crate::features::workflow::ItemId;
use crate::git::ObjectId;
use crate::text;

/// An item keeps no more of the agent's decisions than this.
const KEPT_DECISIONS: usize = 20;

/// An item keeps its index in the run for good, and the user knows it by that index plus one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    pub id: ItemId,
    pub title: String,
    /// Where it stood in the plan when that was last read.
    pub position: usize,
    /// What the plan asked of it when it was begun. Until then, and while it is ticked, this follows the plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wording: Option<Wording>,
    /// The index of the done item whose entry of the plan this one does again. That item keeps its commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redoes: Option<usize>,
    #[serde(default)]
    pub kind: ItemKind,
    /// The indices of the items that the plan has it depend on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<usize>,
    pub state: ItemState,
    pub tries: u8,
    /// What the agent has reported in the latest try.
    pub report: Option<ItemReport>,
    /// The subject that the agent has last proposed for the commit, and what it has assumed or doubted in any try.
    #[serde(default)]
    pub subject: Option<String>,
    #[serde(default)]
    pub decisions: Vec<String>,
    #[serde(default)]
    pub evidence: Evidence,
    /// What the verifier has found since the agent last worked.
    #[serde(default)]
    pub verdict: Option<Verdict>,
    /// Why each try has failed, in one sentence.
    #[serde(default)]
    pub setbacks: Vec<String>,
    /// All that there is to say about the last of those, such as the check's output.
    #[serde(default)]
    pub last_problem: Option<String>,
    /// What the next attempt is told about the one before, with the user's words.
    pub hint: Option<String>,
    /// All that the user has said about it, the latest last.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub asked: String,
    /// The user has had it land without the verifier's yes.
    #[serde(default)]
    pub is_accepted: bool,
    /// An item has this for as long as it is [`ItemState::Working`], unless it is a lead.
    pub attempt: Option<Attempt>,
    /// It is a lead: its tests fail until the item with this index is done, whose attempt does the work of both.
    #[serde(default)]
    pub leads_to: Option<usize>,
    pub changes: Option<Tally>,
    /// What its latest attempt did to the files, whether that has landed or has been set aside.
    #[serde(default)]
    pub work: Vec<AnyChange>,
    pub landed: Option<Landed>,
    /// For a mend that has landed, this is the work of its item and of all its mends as one change, if they make one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub whole: Option<Measured>,
    /// The short hash of its commit.
    pub commit: Option<String>,
    /// The user's plan has shown it as finished, so an open box there means that they want it done again.
    #[serde(default)]
    pub is_ticked: bool,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ItemKind {
    #[default]
    Planned,
    /// The review of the whole plan. It is not in the plan, and its fixes take the same way as an item's work.
    WholeReview,
    /// The user wants changes to the done item with this index. That item stays done, whatever comes of this.
    Mend(usize),
    /// The user wants the work of the done item with this index taken out again.
    Drop(usize),
}

/// What an item has done to the files, if it has done anything.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Measured {
    pub change: TreeChange,
    pub changes: Tally,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ItemState {
    Waiting,
    Working,
    Done,
    /// It was ticked without this run.
    AlreadyDone,
    Failed(String),
    Blocked(String),
    Skipped,
    /// It was not begun, because the item with this title is not done.
    HeldUp(String),
    /// It was done, and the branch no longer has its commit. It is due again.
    #[serde(rename = "dropped")]
    Lost(String),
    /// The user does not want it. If it was done, a later commit has taken its work out.
    #[serde(rename = "droppedByUser")]
    Dropped,
    /// It left the plan before it was begun.
    Gone,
    /// The plan has it for a person, and the user has not said otherwise.
    ForPerson,
    /// The user has chosen other items for this run.
    LeftOut,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub stage: Stage,
    /// The indices of the item's leads, and how many of them have had their turn. The item's own turn comes last.
    #[serde(default)]
    pub leads: Vec<usize>,
    #[serde(default)]
    pub leads_done: usize,
    /// There is none until the workspace has been prepared, and none outside git.
    pub base: Option<Base>,
    /// The tree of the last capture.
    pub files: Option<ObjectId>,
    /// That very tree has passed the check.
    pub is_checked: bool,
    pub is_reviewed: bool,
    /// The checks that come before the item have been run.
    #[serde(default)]
    pub is_measured: bool,
    #[serde(default)]
    pub verification: Verification,
    /// The verifier's last objection, which the agent may have answered.
    #[serde(default)]
    pub finding: Option<String>,
    /// How many verifiers in a row have ended without a verdict.
    #[serde(default)]
    pub silences: u8,
    /// In US dollars, with the verifier's share.
    #[serde(default)]
    pub cost: f64,
    /// The user's hooks have had that very tree, and have left this message for its commit.
    pub hooked_message: Option<String>,
    /// The files are a clean merge of those that the verifier last had, and have not been captured since.
    #[serde(default)]
    pub is_just_merged: bool,
    /// The work has been merged with others' since the agent's last turn.
    #[serde(default)]
    pub has_unseen_merge: bool,
    /// It has had the one clash with other items that costs no try.
    #[serde(default)]
    pub has_clashed: bool,
    /// How often the work has been merged onto a tip that the user had moved.
    pub moves: u8,
    /// The files may still have the markers of a conflict.
    pub had_conflicts: bool,
    /// It began with [`Stage::Apply`].
    #[serde(default)]
    pub is_applied: bool,
    /// Where the agent has moved the plan, from the top of the project.
    pub plan_moves_to: Option<PathBuf>,
    /// This is set only while the files are exactly as that conversation left them.
    pub saved: Option<SavedConversation>,
}

/// Whether the verifier has accepted the attempt's present files.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verification {
    #[default]
    Due,
    Passed,
    /// The verifier knew of [`Evidence::doubt`].
    PassedDespiteDoubt,
}

/// What is due next. Doing it twice is harmless, so a run that was killed simply does it again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    /// The files are made without the agent, from work that the user has accepted or by taking an item's work out.
    Apply,
    /// The agent works. After its first turn, this holds what it is told.
    Try(Option<String>),
    Review,
    Capture,
    /// A check may change files, such as a lock file. That is taken over once, and then checked again.
    Check {
        is_repeat: bool,
    },
    /// The check is run with the files that say what is checked as they were before the item.
    OldTests,
    Verify,
    Commit,
    /// There is no commit if the run makes none, or if nothing has changed.
    Land(Option<ObjectId>),
    Tick,
    SetAside(ItemState),
}

/// The commit that an attempt begins at.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Base {
    pub commit: ObjectId,
    pub tree: ObjectId,
    /// No branch has it. It stands for the user's uncommitted files, or for a branch with no commit.
    pub is_made_up: bool,
}

/// A worker's conversation about an item, in which a later worker can go on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedConversation {
    pub session: PathBuf,
    /// pi opens a conversation only in the folder that it began in.
    pub workspace: Option<String>,
    pub has_open_turn: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Landed {
    pub at: Timestamp,
    pub commit: Option<ObjectId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ItemReport {
    pub status: ReportedStatus,
    pub summary: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ReportedStatus {
    Done,
    Blocked,
}

impl Attempt {
    pub fn new(stage: Stage) -> Self {
        Self {
            stage,
            leads: Vec::new(),
            leads_done: 0,
            base: None,
            files: None,
            is_checked: false,
            is_reviewed: false,
            is_measured: false,
            verification: Verification::Due,
            finding: None,
            silences: 0,
            cost: 0.0,
            hooked_message: None,
            is_just_merged: false,
            has_unseen_merge: false,
            has_clashed: false,
            moves: 0,
            had_conflicts: false,
            is_applied: false,
            plan_moves_to: None,
            saved: None,
        }
    }

    pub fn of_order() -> Self {
        Self { is_applied: true, is_measured: true, ..Self::new(Stage::Apply) }
    }

    /// Whether the files are exactly what the user has ordered, so that no model has a say in them.
    pub fn is_as_ordered(&self) -> bool {
        self.is_applied && !self.had_conflicts
    }

    pub fn has_changes(&self) -> bool {
        self.files.as_ref().zip(self.base.as_ref()).is_some_and(|(files, base)| *files != base.tree)
    }

    /// Whatever was known about other files is forgotten. Outside git, nobody can tell whether they are the same.
    pub fn set_files(&mut self, files: Option<ObjectId>) {
        if files.is_none() || files != self.files {
            self.is_checked = false;
            self.verification = Verification::Due;
            self.hooked_message = None;
        }
        self.files = files;
    }
}

impl ItemKind {
    /// A mend and a drop are follow-ups. This is the index of the item that they follow.
    pub fn follows(self) -> Option<usize> {
        match self {
            Self::Mend(index) | Self::Drop(index) => Some(index),
            Self::Planned | Self::WholeReview => None,
        }
    }

    pub fn is_drop(self) -> bool {
        matches!(self, Self::Drop(_))
    }
}

impl Base {
    /// The parent of the item's commit.
    pub fn parent(&self) -> Option<&ObjectId> {
        (!self.is_made_up).then_some(&self.commit)
    }
}

impl Item {
    pub fn new(id: ItemId, title: String, position: usize) -> Self {
        Self {
            id,
            title,
            position,
            wording: None,
            redoes: None,
            kind: ItemKind::Planned,
            depends_on: Vec::new(),
            state: ItemState::Waiting,
            tries: 0,
            report: None,
            subject: None,
            decisions: Vec::new(),
            evidence: Evidence::default(),
            verdict: None,
            setbacks: Vec::new(),
            last_problem: None,
            hint: None,
            asked: String::new(),
            is_accepted: false,
            attempt: None,
            leads_to: None,
            changes: None,
            work: Vec::new(),
            landed: None,
            whole: None,
            commit: None,
            is_ticked: false,
            warnings: Vec::new(),
        }
    }

    pub fn stage(&self) -> Option<&Stage> {
        self.attempt.as_ref().map(|attempt| &attempt.stage)
    }

    pub fn is_follow_up(&self) -> bool {
        self.kind.follows().is_some()
    }

    /// Whether the run has yet to do it. A follow-up that is set aside leaves the branch as good as it was.
    pub fn is_undone(&self) -> bool {
        self.state.is_undone() && !(self.is_follow_up() && self.state.is_set_aside())
    }

    /// Its work as a change between two trees. Version 2 of pi-suite kept that in checkpoints instead.
    pub fn tree_change(&self) -> Option<&TreeChange> {
        if let [AnyChange::Trees(change)] = &self.work[..] { Some(change) } else { None }
    }

    /// The subject and the decisions outlast the try in which they were reported.
    pub fn take_report(&mut self, mut report: ItemReport) {
        self.subject = report.subject.take().or(self.subject.take());
        for decision in std::mem::take(&mut report.decisions) {
            if !self.decisions.contains(&decision) {
                self.decisions.push(decision);
            }
        }
        self.decisions.drain(..self.decisions.len().saturating_sub(KEPT_DECISIONS));
        self.report = Some(report);
    }

    /// What the user should know about an item that is done, although nothing is wrong with it.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks: Vec<String> = self.evidence.flakes.iter().map(|flake| flake.as_flake()).collect();
        if let Some(Verdict { status: VerdictStatus::Met, reason }) = &self.verdict
            && self.evidence.is_unchanged
        {
            remarks.push(format!("It changed nothing. The verifier found it true already: {reason}"));
        }
        remarks
    }

    /// The index of the lead whose turn it is, if there is one.
    pub fn lead_at_work(&self) -> Option<usize> {
        self.attempt.as_ref().and_then(|attempt| attempt.leads.get(attempt.leads_done).copied())
    }

    /// Makes the item due for another attempt, which is told how this one ended.
    pub fn reopen(&mut self, users_words: &str) {
        if !self.asked.ends_with(users_words) {
            self.asked = format!("{}\n\n{users_words}", self.asked).trim().to_owned();
        }
        let mut told = Vec::new();
        match self.state {
            _ if self.tries == 0 => {}
            ItemState::Dropped => told.push("The user has dropped an earlier attempt at it.".to_owned()),
            _ => told.push("An earlier attempt at it did not succeed.".to_owned()),
        }
        told.extend(self.state.reason().map(|why| format!("The reason: {why}")));
        if let [earlier @ .., _] = &self.setbacks[..] {
            told.extend(earlier.iter().map(|why| format!("Before that: {why}")));
        }
        told.extend(self.last_problem.clone());
        if !self.asked.is_empty() {
            told.push(format!("The user says: {}", self.asked));
        }
        self.hint = (!told.is_empty()).then(|| told.join("\n\n"));
        self.state = ItemState::Waiting;
        self.attempt = None;
    }

    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

impl ItemState {
    pub fn is_done(&self) -> bool {
        matches!(self, Self::Done | Self::AlreadyDone)
    }

    /// Whether the item is still to be begun.
    pub fn is_due(&self) -> bool {
        matches!(self, Self::Waiting | Self::HeldUp(_) | Self::Lost(_))
    }

    pub fn is_set_aside(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Blocked(_) | Self::Skipped)
    }

    pub fn is_left_to_user(&self) -> bool {
        matches!(self, Self::ForPerson | Self::LeftOut)
    }

    /// Whether the run's report lists the item.
    pub fn counts(&self) -> bool {
        !matches!(self, Self::AlreadyDone | Self::Gone | Self::LeftOut)
    }

    /// Whether the run has failed at its work if it ends with the item like this.
    pub fn is_undone(&self) -> bool {
        self.counts() && !self.is_done() && !matches!(self, Self::ForPerson | Self::Dropped)
    }

    /// Its name in `--json` and in a summary.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Waiting | Self::HeldUp(_) | Self::Lost(_) => "not begun",
            Self::Working => "unfinished",
            Self::Done => "done",
            Self::AlreadyDone => "already done",
            Self::Failed(_) => "failed",
            Self::Blocked(_) => "blocked",
            Self::Skipped => "skipped",
            Self::Dropped => "dropped",
            Self::Gone => "removed",
            Self::ForPerson => "for a person",
            Self::LeftOut => "left out",
        }
    }

    pub fn reason(&self) -> Option<String> {
        match self {
            Self::Failed(why) | Self::Blocked(why) | Self::Lost(why) => Some(why.clone()),
            Self::HeldUp(title) => Some(format!("it depends on “{}”", text::preview(title, 60))),
            _ => None,
        }
    }
}
