//! The answers with which a report opens: can I merge this, and what needs me?

use std::collections::HashSet;

use super::{FollowUpKind, ItemStatus, Outcome, Report, ReportedItem};
use crate::text;

/// A sentence names no more items than this.
const NAMED_ITEMS: usize = 8;

/// Something that the user should look at.
#[derive(Debug, Clone, PartialEq)]
pub struct Need {
    /// The number of the item that it is about, if it is about one.
    pub item: Option<usize>,
    /// Such as "Item 2 (Parse dates) failed".
    pub headline: String,
    /// Such as the failing test, the agent's question or the verifier's finding.
    pub cause: Option<String>,
    /// The likeliest comes first.
    pub ways: Vec<Way>,
}

/// A way to deal with a need.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Way {
    Mend,
    Answer,
    Accept,
    Drop,
    Restore,
    Resume,
}

/// Whether the run's result can be merged.
#[derive(Debug, Clone, PartialEq)]
pub enum Mergeable<'a> {
    Passes {
        commit: Option<&'a str>,
    },
    Fails {
        commit: Option<&'a str>,
        why: &'a str,
    },
    NothingLanded,
    /// The run has no check, or its result was not checked as a whole.
    Unchecked(&'static str),
}

impl Need {
    fn of_run(headline: String, ways: Vec<Way>) -> Self {
        Self { item: None, headline, cause: None, ways }
    }

    /// Its line in the JSON.
    pub fn line(&self) -> String {
        match &self.cause {
            Some(cause) => format!("{}: {cause}", self.headline),
            None => self.headline.clone(),
        }
    }
}

impl Mergeable<'_> {
    /// One sentence, in which `quote` marks what is not our own text.
    pub fn sentence(&self, check: Option<&str>, quote: impl Fn(&str) -> String) -> String {
        let subject = |commit: &Option<&str>| match commit {
            Some(commit) => format!("The last commit, {},", quote(commit)),
            None => "The result".to_owned(),
        };
        match self {
            Self::Passes { commit } => {
                let check = check.map_or("the check".to_owned(), |check| quote(&text::preview(check, 80)));
                format!("{} passes {check} in a fresh workspace.", subject(commit))
            }
            Self::Fails { commit, why } => {
                format!("Do not merge yet. {} fails in a fresh workspace: {}", subject(commit), quote(why))
            }
            Self::NothingLanded => "Nothing has landed, so there is nothing to merge.".to_owned(),
            Self::Unchecked(why) => (*why).to_owned(),
        }
    }
}

impl Report {
    /// Such as "7 of 8 done". Only a plan's run has that.
    pub fn done_of_all(&self) -> Option<String> {
        (!self.items.is_empty()).then(|| format!("{} of {} done", self.count(ItemStatus::Done), self.items.len()))
    }

    fn count(&self, status: ItemStatus) -> usize {
        self.items.iter().filter(|item| item.status == status).count()
    }

    /// Such as "PLAN.md: 6 of 8 done, 1 failed, 1 blocked". Any other run has its summary.
    pub fn heading(&self) -> String {
        use ItemStatus::*;
        let Some(done) = self.done_of_all() else { return self.summary.clone() };
        let mut parts = vec![done];
        for status in [Failed, Blocked, Skipped, Dropped, Unfinished, NotBegun, ForPerson] {
            parts.extend(Some(self.count(status)).filter(|count| *count > 0).map(|count| format!("{count} {status}")));
        }
        let halt = match self.outcome {
            Outcome::Succeeded | Outcome::Failed => String::new(),
            other => format!(" ({other})"),
        };
        format!("{}: {}{halt}", self.title, parts.join(", "))
    }

    /// How a run that has ended stands, in a few words.
    pub fn ending_in_brief(&self) -> String {
        match (self.done_of_all(), self.outcome) {
            (Some(done), _) if matches!(self.mergeable(), Some(Mergeable::Fails { .. })) => {
                format!("{done}, last check failed")
            }
            (Some(done), Outcome::Failed) if self.steps.failed > 0 => format!("{done}, failed"),
            (Some(done), Outcome::Succeeded | Outcome::Failed) => done,
            (Some(done), outcome) => format!("{done}, {outcome}"),
            (None, Outcome::Succeeded) => "finished".to_owned(),
            (None, outcome) => outcome.to_string(),
        }
    }

    pub fn mergeable(&self) -> Option<Mergeable<'_>> {
        self.items.first()?;
        let has_landed = self.count(ItemStatus::Done) > 0 || self.items.iter().any(|item| item.landed.is_some());
        Some(match &self.last_check {
            Some(check) => match &check.failure {
                Some(why) => Mergeable::Fails { commit: check.commit.as_deref(), why },
                None => Mergeable::Passes { commit: check.commit.as_deref() },
            },
            None if !has_landed => Mergeable::NothingLanded,
            None if self.check.is_none() => Mergeable::Unchecked("The run has no check for its result as a whole."),
            None if self.outcome == Outcome::Running => {
                Mergeable::Unchecked("The result is checked in a fresh workspace once the run is through.")
            }
            None => Mergeable::Unchecked(
                "Each done item passed the check by itself. The result has not been checked in a fresh workspace.",
            ),
        })
    }

    /// The items come first, then all else, and last the way to go on with the run.
    pub fn needs(&self) -> Vec<Need> {
        let mut needs = needs_of_items(&self.items);
        needs.extend(self.run_needs.iter().map(|line| Need::of_run(line.clone(), Vec::new())));
        needs.extend(self.reason_to_resume().map(|why| Need::of_run(why, vec![Way::Resume])));
        needs
    }

    /// An item that is set aside is no such reason, since it has ways of its own.
    fn reason_to_resume(&self) -> Option<String> {
        self.resume_command()?;
        let is_not_reached = |item: &ReportedItem| item.status == ItemStatus::NotBegun && item.reason.is_none();
        let is_cut_off =
            |item: &ReportedItem| item.status == ItemStatus::Unfinished || item.follow_up_under_way().is_some();
        let why = match self.outcome {
            Outcome::Interrupted if !self.items.is_empty() => "The run was cut off, and can go on",
            _ if self.items.iter().any(|item| is_not_reached(item) || is_cut_off(item)) => "The run can go on",
            _ if matches!(self.mergeable(), Some(Mergeable::Fails { .. })) => {
                "Mend the item at fault. Or commit a fix of your own, and have the result checked again"
            }
            Outcome::Failed if !self.items.is_empty() && self.steps.failed == 0 => return None,
            _ => "The run can go on",
        };
        Some(why.to_owned())
    }
}

/// An item that only waits for one of these is left out.
pub fn needs_of_items(items: &[ReportedItem]) -> Vec<Need> {
    let numbers = |is_wanted: fn(ItemStatus) -> bool| -> HashSet<usize> {
        items.iter().filter(|item| is_wanted(item.status)).map(|item| item.number).collect()
    };
    let dropped = numbers(|status| status == ItemStatus::Dropped);
    let awaited = numbers(|status| !matches!(status, ItemStatus::Done | ItemStatus::Dropped));

    let mut needs = Vec::new();
    for item in items.iter().filter(|item| item.status != ItemStatus::Dropped) {
        let need = |what: &str, cause: Option<String>, ways: Vec<Way>| Need {
            item: Some(item.number),
            headline: format!("{}{what}", item.name()),
            cause,
            ways,
        };
        let reason = item.reason.clone();
        match item.status {
            ItemStatus::Failed => needs.push(need(" failed", reason, ways_for(item))),
            ItemStatus::Blocked => needs.push(need(" is blocked", reason, ways_for(item))),
            ItemStatus::Skipped => needs.push(need(" was skipped", None, ways_for(item))),
            ItemStatus::ForPerson => needs.push(need(" is for a person, and was left to you", None, Vec::new())),
            ItemStatus::NotBegun if reason.is_some() && item.depends_on.iter().all(|it| !awaited.contains(it)) => {
                needs.push(need(" is not begun", reason, vec![Way::Drop]));
            }
            ItemStatus::Done if let Some(gone) = item.depends_on.iter().find(|it| dropped.contains(it)) => {
                let cause = format!("the plan has it depend on item {gone}");
                needs.push(need(" builds on an item that you have dropped", Some(cause), vec![Way::Mend, Way::Drop]));
            }
            _ => {}
        }
        if let Some(failed) = item.failed_follow_up() {
            let ways = if failed.kind == FollowUpKind::Mend { ways_for(&failed.item) } else { vec![Way::Mend] };
            let ways = ways.into_iter().filter(|way| *way != Way::Drop).collect();
            let mut cause = failed.item.reason.clone();
            if failed.kind == FollowUpKind::Drop {
                cause = cause
                    .map(|why| [why].into_iter().chain(builders_in_words(items, item)).collect::<Vec<_>>().join(". "));
            }
            needs.push(need(&format!(" was not {}", failed.kind.participle()), cause, ways));
        }
        needs.extend(item.cautions.iter().map(|caution| need("", Some(caution.clone()), Vec::new())));
    }
    needs
}

fn ways_for(set_aside: &ReportedItem) -> Vec<Way> {
    let mut ways = vec![if set_aside.status == ItemStatus::Blocked { Way::Answer } else { Way::Mend }];
    ways.extend((set_aside.evidence.check_passes == Some(true)).then_some(Way::Accept));
    ways.push(Way::Drop);
    ways.extend((!set_aside.work.is_empty()).then_some(Way::Restore));
    ways
}

/// What the user should know before they drop `dropped`: which items go with it, and which build on it.
pub fn builders_in_words(items: &[ReportedItem], dropped: &ReportedItem) -> Vec<String> {
    let carrier_of = |item: &ReportedItem| item.shares_commit_with.unwrap_or(item.number);
    let (group, others): (Vec<_>, Vec<_>) = items.iter().partition(|item| carrier_of(item) == carrier_of(dropped));
    let paths: HashSet<&String> = group.iter().flat_map(|item| &item.paths).collect();
    let depends = |item: &ReportedItem| group.iter().any(|member| item.depends_on.contains(&member.number));
    let has_edited_later = |item: &ReportedItem| {
        dropped.landed.is_some() && item.landed > dropped.landed && item.paths.iter().any(|path| paths.contains(path))
    };
    let others = || others.iter().copied().filter(|item| item.status != ItemStatus::Dropped);
    let sentences = [
        (
            "It shares its commit, and so its end, with",
            list(group.iter().copied().filter(|it| it.number != dropped.number)),
        ),
        ("The plan builds on it in", list(others().filter(|item| depends(item)))),
        ("Its files were changed later by", list(others().filter(|item| !depends(item) && has_edited_later(item)))),
    ];
    sentences.into_iter().filter_map(|(start, items)| Some(format!("{start} {}", items?))).collect()
}

/// Such as "items 3, 5".
fn list<'a>(items: impl Iterator<Item = &'a ReportedItem>) -> Option<String> {
    let numbers: Vec<String> = items.map(|item| item.number.to_string()).collect();
    Some(match numbers.len() {
        0 => return None,
        1 => format!("item {}", numbers[0]),
        2..=NAMED_ITEMS => format!("items {}", numbers.join(", ")),
        all => format!("items {} and {} more", numbers[..NAMED_ITEMS].join(", "), all - NAMED_ITEMS),
    })
}
