//! A plan's run in words.

use std::fmt::{self, Display};

use super::listing::title_beside;
use super::run::AGENT;
use super::{Item, ItemKind, ItemState, LastCheck, PlanRun, SandboxUse};
use crate::features::run::state::{ListedStep, Outcome, RunState, describe_changed_files};
use crate::features::workflow::VerifierChoice;
use crate::pi::protocol::Level;
use crate::text;

const NAMED_IGNORED: usize = 12;
const MODEL_REMEDY: &str = ". See that pi itself gets an answer from this model, as with /login or /model, and resume";

impl Display for SandboxUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Proven(mechanism) => write!(f, "in a sandbox ({mechanism})"),
            Self::None(why) => write!(f, "There is no sandbox, so the agent has all of your rights: {why}"),
        }
    }
}

impl LastCheck {
    /// Such as "9f3a1c2 passes the check in a fresh workspace".
    pub fn describe(&self) -> String {
        let subject = self.commit.as_deref().unwrap_or("the result");
        match &self.failure {
            None => format!("{subject} passes the check in a fresh workspace"),
            Some(why) => format!("{subject} does not pass in a fresh workspace: {why}"),
        }
    }
}

impl PlanRun {
    /// The phase of an item's steps, such as "item 3".
    pub(super) fn phase_of(&self, index: usize) -> String {
        match self.items[index].kind {
            ItemKind::Planned => format!("item {}", index + 1),
            ItemKind::WholeReview => "review".to_owned(),
            ItemKind::Mend(mended) => format!("item {}, mend", mended + 1),
            ItemKind::Drop(dropped) => format!("item {}, drop", dropped + 1),
        }
    }

    /// What the user is told once an item has ended.
    pub(super) fn news_of(&self, index: usize) -> (Level, String) {
        let (item, number) = (&self.items[index], self.number_of(index));
        let ending = match (item.kind, item.state.is_done()) {
            (ItemKind::Mend(_), true) => "mended",
            (ItemKind::Mend(_), false) => "not mended",
            (ItemKind::Drop(_), true) => "dropped",
            (ItemKind::Drop(_), false) => "not dropped",
            _ => item.state.name(),
        };
        let mut headline = format!("Item {number} {ending}: {}", text::preview(title_beside(number, &item.title), 80));
        if let Some(commit) = &item.commit {
            headline += &format!(" ({commit})");
        }
        let details: Vec<String> =
            item.state.reason().into_iter().chain(item.warnings.clone()).chain(item.remarks()).collect();
        let level = if details.is_empty() { Level::Info } else { Level::Warning };
        (level, [headline].into_iter().chain(details).collect::<Vec<_>>().join("\n  "))
    }

    /// The latest step, until the run has ended.
    pub fn current_step(&self) -> Option<&ListedStep> {
        self.steps.last().filter(|_| !matches!(self.overall.state, RunState::Ended(_)))
    }

    /// The step whose failure ended the run, and why it failed.
    pub fn failure(&self) -> Option<(&ListedStep, String)> {
        let step = self.steps.get(self.overall.failure?)?;
        Some((step, step.progress.status.reason().unwrap_or_default()))
    }

    pub fn failed_last_check(&self) -> Option<&LastCheck> {
        self.overall.last_check.as_ref().filter(|check| check.failure.is_some())
    }

    /// "item 3", "paused", "succeeded" and so on.
    pub fn stage(&self) -> String {
        let at_work = self.items.iter().filter(|item| item.attempt.is_some()).count();
        match self.current_step() {
            Some(_) if self.is_active() && at_work > 1 => format!("{at_work} items at work"),
            Some(step) if self.is_active() => step.phase.clone(),
            _ if self.has_only_items_left() => self.done_of_all(),
            _ => self.overall.state.name().to_owned(),
        }
    }

    /// Whether the run has come to its end with nothing wrong but that some items are not done.
    fn has_only_items_left(&self) -> bool {
        let has_failed = self.overall.state == RunState::Ended(Outcome::Failed);
        has_failed && self.overall.failure.is_none() && self.failed_last_check().is_none()
    }

    fn done_of_all(&self) -> String {
        let listed = self.listed_items();
        format!("{} of {} done", listed.iter().filter(|(_, item)| item.state.is_done()).count(), listed.len())
    }

    /// One sentence on how the run stands, with the reason if it did not succeed.
    pub fn headline(&self) -> String {
        let title = &self.program.title;
        match (&self.overall.state, self.failure(), self.failed_last_check()) {
            (RunState::Paused(why), ..) => {
                let place = self.current_step().map(|step| format!(" at {}", step.place())).unwrap_or_default();
                format!("{title} paused{place}: {why}")
            }
            (RunState::Ended(_), Some((step, why)), _) if self.has_failed_evening_check() => {
                let remedy = if step.label == AGENT { MODEL_REMEDY } else { "" };
                format!("{title} failed its evening check at {}: {why}{remedy}", step.place())
            }
            (RunState::Ended(_), Some((step, why)), _) => format!("{title} failed at {}: {why}", step.place()),
            (RunState::Ended(Outcome::Failed), _, Some(check)) => format!("{title} failed: {}", check.describe()),
            (RunState::Ended(Outcome::Failed), ..) => format!("{title} ended with {}", self.done_of_all()),
            (RunState::Ended(Outcome::Succeeded), ..) if self.overall.why_waiting.is_some() => {
                format!("{title} succeeded, and its commits wait on the branch {}", self.waiting_branch())
            }
            _ => format!("{title} {}", self.stage()),
        }
    }

    fn has_unchecked_items(&self) -> bool {
        let lacks_own_check = |item: &Item| item.tries > 0 && item.evidence.own_check.is_none() && !item.kind.is_drop();
        self.plan().check.is_none() && (!self.plan().runs_own_checks || self.items.iter().any(lacks_own_check))
    }

    /// Such as "5 items: 3 done, 1 failed, 1 blocked".
    fn item_tally(&self) -> String {
        let listed = self.listed_items();
        let nothing = String::new;
        let mut tallies = Vec::new();
        for state in [
            ItemState::Done,
            ItemState::Failed(nothing()),
            ItemState::Blocked(nothing()),
            ItemState::Skipped,
            ItemState::Dropped,
            ItemState::Working,
            ItemState::Waiting,
            ItemState::ForPerson,
        ] {
            let count = listed.iter().filter(|(_, item)| item.state.name() == state.name()).count();
            if count > 0 || state == ItemState::Done {
                tallies.push(format!("{count} {}", state.name()));
            }
        }
        let left_out = self.items.iter().filter(|item| item.state == ItemState::LeftOut).count();
        let left_out = if left_out > 0 { format!(" · {left_out} more left out") } else { String::new() };
        let unchecked = if self.has_unchecked_items() { " · no check was run" } else { "" };
        format!("{}: {}{left_out}{unchecked}", text::count(listed.len(), "item"), tallies.join(", "))
    }

    /// The items, the last check, what was spent, and what has changed.
    pub fn totals(&self) -> Vec<String> {
        let mut totals = vec![self.item_tally()];
        totals
            .extend(self.overall.last_check.as_ref().filter(|check| check.failure.is_none()).map(LastCheck::describe));
        totals.push(self.spent.describe());
        let verifier = self.verifier_usage();
        if verifier.tokens > 0 {
            totals.push(format!("of that, the verifier: {verifier}"));
        }
        if !self.is_active() {
            let flake = self.items.iter().find_map(|item| item.evidence.flakes.first());
            totals.extend(flake.map(|flake| flake.as_flake()));
            totals.extend(self.overall.sandbox.as_ref().map(ToString::to_string));
            totals.extend(self.changed_files().as_deref().map(describe_changed_files));
            totals.extend(
                self.changed_ignored().map(|names| format!("ignored, and changed only in the workspace: {names}")),
            );
        }
        totals
    }

    fn changed_ignored(&self) -> Option<String> {
        let changed = &self.overall.changed_ignored;
        let names: Vec<&str> = changed.iter().take(NAMED_IGNORED).map(String::as_str).collect();
        let more = if changed.len() > NAMED_IGNORED { ", …" } else { "" };
        (!names.is_empty()).then(|| format!("{}{more}", names.join(", ")))
    }

    /// What the user should look at, apart from the items.
    pub fn needs(&self) -> Vec<String> {
        let mut needs = Vec::from_iter(self.failure().map(|(step, why)| format!("{} failed: {why}", step.place())));
        if let Some(check) = self.failed_last_check() {
            let differences = self.changed_ignored().map(|names| {
                format!(". The items were checked with their own changes to these ignored files, which you do not have: {names}")
            });
            needs.push(format!("The last check: {}{}", check.describe(), differences.unwrap_or_default()));
        }
        needs.extend(self.waiting_advice());
        needs.extend(self.overall.given_up.as_ref().map(|why| format!("The run ended early, as {why}")));
        if self.has_unchecked_items() {
            let whose = if self.plan().verifier == VerifierChoice::Off { "agent's" } else { "verifier's" };
            needs.push(format!("No check was run, so each item is done by the {whose} word alone"));
        }
        needs.extend(self.overall.plan_warnings.iter().map(|it| format!("{}: {it}", self.program.title)));
        needs.extend(self.overall.refused.iter().map(|refused| format!("The sandbox refused {refused}")));
        needs
    }

    pub(super) fn waiting_advice(&self) -> Option<String> {
        let (why, branch) = (self.overall.why_waiting.as_ref()?, self.waiting_branch());
        Some(format!(
            "The commits wait on the branch {branch}, as {why}. Once your own work is committed or stashed, and any ignored \
             file in their way is moved, since git would overwrite that, take them with: git merge {branch}"
        ))
    }
}
