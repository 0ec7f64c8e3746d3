//! What a report says of each item, if its run went through a plan item by item.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::checkpoint::{AnyChange, Tally};
use crate::features::conductor::listing::title_beside;
use crate::features::conductor::{Evidence, Item, ItemCost, ItemKind, ItemState, PlanRun, Verdict, VerdictStatus};
use crate::text;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReportedItem {
    /// The N of `/plan:retry N`.
    pub number: usize,
    pub title: String,
    pub status: ItemStatus,
    pub reason: Option<String>,
    /// The numbers of the items that the plan has it depend on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<usize>,
    /// The number of the later item whose commit has its work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shares_commit_with: Option<usize>,
    /// What the user has said about it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub asked: String,
    /// The user has had it land without the verifier's yes.
    #[serde(default)]
    pub accepted: bool,
    /// The agent's own account of it.
    pub summary: Option<String>,
    /// What the agent has assumed or doubts.
    #[serde(default)]
    pub decisions: Vec<String>,
    #[serde(default)]
    pub evidence: Evidence,
    #[serde(default)]
    pub verdict: Option<Verdict>,
    /// The models that have worked on it, in that order.
    #[serde(default)]
    pub models: Vec<String>,
    pub tries: u8,
    pub seconds: f64,
    pub tokens: u64,
    pub cost: f64,
    /// The verifier's share of the tokens and the cost.
    #[serde(default)]
    pub verifier_tokens: u64,
    #[serde(default)]
    pub verifier_cost: f64,
    pub files: usize,
    pub added: usize,
    pub removed: usize,
    /// The first of the files that it has changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub landed: Option<Timestamp>,
    /// The files that say what is checked, if the check fails with them as they were.
    pub changed_tests: Vec<String>,
    pub commit: Option<String>,
    /// Each is a reason to look at the item before trusting it.
    pub cautions: Vec<String>,
    /// What it and its mends did to the files, from which any conversation shows its diff and brings it back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub work: Vec<AnyChange>,
    /// The oldest comes first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub follow_ups: Vec<FollowUp>,
}

/// A mend or a drop of an item that was done. It is told of as an item is, under that item's number.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FollowUp {
    pub kind: FollowUpKind,
    #[serde(flatten)]
    pub item: ReportedItem,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum FollowUpKind {
    Mend,
    Drop,
}

/// Who says a thing about an item.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Source {
    /// pi-suite has run or counted it.
    Measured,
    /// The verifier has found it.
    Judged,
    /// The agent says so.
    Claimed,
    /// The agent has assumed it, or doubts it.
    #[strum(to_string = "The agent decided")]
    Decided,
    #[strum(to_string = "You")]
    User,
}

impl FollowUpKind {
    pub fn participle(self) -> &'static str {
        match self {
            Self::Mend => "mended",
            Self::Drop => "dropped",
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ItemStatus {
    #[default]
    #[serde(rename = "not begun")]
    #[strum(to_string = "not begun")]
    NotBegun,
    Unfinished,
    Done,
    Failed,
    Blocked,
    Skipped,
    Dropped,
    #[serde(rename = "for a person")]
    #[strum(to_string = "for a person")]
    ForPerson,
}

impl ReportedItem {
    pub fn is_set_aside(&self) -> bool {
        matches!(self.status, ItemStatus::Failed | ItemStatus::Blocked | ItemStatus::Skipped)
    }

    /// Such as "Item 2 (Parse dates)".
    pub fn name(&self) -> String {
        format!("Item {} ({})", self.number, text::preview(self.bare_title(), 60))
    }

    /// Its title, for a place in which its number stands before that.
    pub fn bare_title(&self) -> &str {
        title_beside(self.number, &self.title)
    }

    /// Its last follow-up, if that has failed.
    pub fn failed_follow_up(&self) -> Option<&FollowUp> {
        self.follow_ups.last().filter(|last| last.item.is_set_aside())
    }

    pub fn follow_up_under_way(&self) -> Option<&FollowUp> {
        self.follow_ups.iter().find(|it| matches!(it.item.status, ItemStatus::NotBegun | ItemStatus::Unfinished))
    }

    fn done_follow_ups(&self) -> impl DoubleEndedIterator<Item = &FollowUp> {
        self.follow_ups.iter().filter(|it| it.item.status == ItemStatus::Done)
    }

    /// The item itself if it is set aside, or else its mend if that is.
    pub fn set_aside_part(&self) -> Option<&Self> {
        let mend = self.failed_follow_up().filter(|it| it.kind == FollowUpKind::Mend);
        if self.is_set_aside() { Some(self) } else { mend.map(|mend| &mend.item) }
    }

    /// Its changes that are in no file of the user's. That also holds for an item that was interrupted.
    pub fn restorable(&self) -> Vec<AnyChange> {
        let drop = self.done_follow_ups().find(|it| it.kind == FollowUpKind::Drop);
        match (drop.map(|drop| &drop.item.work[..]), self.set_aside_part()) {
            (Some([AnyChange::Trees(reversal)]), _) => vec![AnyChange::Trees(reversal.opposite())],
            (_, Some(set_aside)) => set_aside.work.clone(),
            _ if self.status == ItemStatus::Done => Vec::new(),
            _ => self.work.clone(),
        }
    }

    /// Such as "done", "mended" or "being dropped".
    pub fn standing(&self) -> String {
        match (self.follow_up_under_way(), self.status) {
            (Some(follow_up), _) => format!("being {}", follow_up.kind.participle()),
            (None, ItemStatus::Done) if self.done_follow_ups().next().is_some() => "mended".to_owned(),
            (None, ItemStatus::Done) if self.accepted => "accepted".to_owned(),
            (None, status) => status.to_string(),
        }
    }

    /// The part whose evidence is about the item as it is now: its latest follow-up that has landed, or the item itself.
    pub fn latest_part(&self) -> &Self {
        self.done_follow_ups().next_back().map_or(self, |follow_up| &follow_up.item)
    }

    /// Its own commit comes first.
    pub fn commits(&self) -> Vec<&str> {
        let parts = [self].into_iter().chain(self.done_follow_ups().map(|follow_up| &follow_up.item));
        parts.filter_map(|part| part.commit.as_deref()).collect()
    }

    pub fn cost_with_follow_ups(&self) -> f64 {
        self.cost + self.follow_ups.iter().map(|follow_up| follow_up.item.cost).sum::<f64>()
    }

    /// The verifier's finding in a few words, and who has overruled it.
    pub fn judged_briefly(&self) -> &'static str {
        match (self.verdict.as_ref().map(|verdict| verdict.status), self.accepted) {
            (Some(VerdictStatus::Met), _) if self.evidence.is_unchanged => "true already",
            (Some(VerdictStatus::Met), _) => "met",
            (Some(VerdictStatus::Unmet), true) => "unmet, overruled by you",
            (Some(VerdictStatus::Unmet), false) => "unmet",
            (None, true) => "accepted by you",
            (None, false) => "",
        }
    }

    /// What the agent says that it has done. A blocked item's account is its question, which is no claim.
    pub fn claim(&self) -> Option<&str> {
        self.summary.as_deref().filter(|_| self.summary != self.reason)
    }

    /// The agent's decisions in the item and in its mends that have landed.
    pub fn all_decisions(&self) -> impl Iterator<Item = &String> {
        self.decisions.iter().chain(self.done_follow_ups().flat_map(|follow_up| &follow_up.item.decisions))
    }

    /// Such as "+12 -3", or nothing if no file changed.
    pub fn counts_text(&self) -> String {
        if self.files == 0 { String::new() } else { format!("+{} -{}", self.added, self.removed) }
    }

    pub fn time_text(&self) -> String {
        if self.tries == 0 { String::new() } else { super::duration_text(self.seconds) }
    }

    /// What is known of the item, apart from its follow-ups.
    pub fn statements(&self) -> Vec<(Source, String)> {
        let check = self.evidence.check_in_words().map(|words| format!("The {words}"));
        let mut statements: Vec<_> =
            check.into_iter().chain(self.evidence.sentences()).map(|fact| (Source::Measured, fact)).collect();
        if !self.models.is_empty() {
            statements.push((Source::Measured, format!("The work is that of {}", self.models.join(", then "))));
        }
        statements.extend(self.verdict.as_ref().map(|Verdict { status, reason }| {
            let is_true_already = self.evidence.is_unchanged && *status == VerdictStatus::Met;
            (
                Source::Judged,
                if is_true_already { format!("true already: {reason}") } else { format!("{status}: {reason}") },
            )
        }));
        statements.extend(self.claim().map(|claim| (Source::Claimed, claim.to_owned())));
        statements.extend(self.decisions.iter().map(|decision| (Source::Decided, decision.clone())));
        if !self.asked.is_empty() {
            statements.push((Source::User, self.asked.clone()));
        }
        if self.accepted {
            statements.push((Source::User, "accepted it without the verifier's yes".to_owned()));
        }
        statements
    }
}

/// The run's items, in the order of the plan.
pub fn reported_items(run: &PlanRun) -> Vec<ReportedItem> {
    let costs = run.item_costs();
    let mut follow_ups: Vec<(usize, &Item)> = run.items.iter().enumerate().collect();
    follow_ups.retain(|(_, item)| item.is_follow_up() && item.state != ItemState::Gone);

    let mut reported = Vec::new();
    for (index, item) in run.listed_items() {
        let mut whole = reported_part(item, index + 1, &costs[index]);
        for &(own_index, follow_up) in follow_ups.iter().filter(|(_, it)| it.kind.follows() == Some(index)) {
            let kind = if follow_up.kind.is_drop() { FollowUpKind::Drop } else { FollowUpKind::Mend };
            whole.follow_ups.push(FollowUp { kind, item: reported_part(follow_up, index + 1, &costs[own_index]) });
            if matches!(follow_up.kind, ItemKind::Mend(_)) && follow_up.landed.is_some() {
                whole.take_in(follow_up);
            }
        }
        reported.push(whole);
    }
    reported
}

impl ReportedItem {
    /// Makes a mend that has landed a part of the item's work.
    fn take_in(&mut self, mend: &Item) {
        match &mend.whole {
            Some(whole) => {
                self.work = vec![AnyChange::Trees(whole.change.clone())];
                self.set_counts(&whole.changes);
            }
            None => self.work.extend(mend.work.clone()),
        }
    }

    fn set_counts(&mut self, changes: &Tally) {
        (self.files, self.added, self.removed) = (changes.files, changes.added, changes.removed);
        self.paths = changes.named.iter().map(|file| file.path.clone()).collect();
    }
}

fn reported_part(item: &Item, number: usize, cost: &ItemCost) -> ReportedItem {
    let mut reported = ReportedItem {
        number,
        title: item.title.clone(),
        status: match item.state {
            ItemState::Waiting | ItemState::HeldUp(_) | ItemState::Lost(_) | ItemState::Gone | ItemState::LeftOut => {
                ItemStatus::NotBegun
            }
            ItemState::Working => ItemStatus::Unfinished,
            ItemState::Done | ItemState::AlreadyDone => ItemStatus::Done,
            ItemState::Failed(_) => ItemStatus::Failed,
            ItemState::Blocked(_) => ItemStatus::Blocked,
            ItemState::Skipped => ItemStatus::Skipped,
            ItemState::Dropped => ItemStatus::Dropped,
            ItemState::ForPerson => ItemStatus::ForPerson,
        },
        reason: item.state.reason(),
        depends_on: item.depends_on.iter().chain(&item.redoes).map(|index| index + 1).collect(),
        shares_commit_with: item.leads_to.map(|index| index + 1),
        asked: item.asked.clone(),
        accepted: item.is_accepted && item.landed.is_some(),
        summary: item.report.as_ref().map(|report| report.summary.clone()),
        decisions: item.decisions.clone(),
        evidence: item.evidence.clone(),
        verdict: item.verdict.clone(),
        models: cost.models.clone(),
        tries: item.tries,
        seconds: cost.time.as_secs_f64(),
        tokens: cost.usage.tokens,
        cost: cost.usage.cost,
        verifier_tokens: cost.verifier.tokens,
        verifier_cost: cost.verifier.cost,
        landed: item.landed.as_ref().map(|landed| landed.at),
        changed_tests: item.evidence.test_files.iter().filter(|_| item.evidence.old_tests.is_some()).cloned().collect(),
        commit: item.commit.clone(),
        cautions: item.warnings.clone(),
        work: item.work.clone(),
        ..ReportedItem::default()
    };
    if let Some(changes) = &item.changes {
        reported.set_counts(changes);
    }
    reported
}
