//! A project's stored reports, and which of them is meant.

use serde::Serialize;

use super::{Outcome, Report};
use crate::config::file::FileError;
use crate::text;

/// A number with more digits than this is the start of an id, which begins with the year.
const PLACE_DIGITS: usize = 3;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct StoredReport {
    #[serde(flatten)]
    pub report: Report,
    /// The user has seen the report as it stands now.
    pub read: bool,
    /// The worktree in which the run worked, if the report was found from that worktree's checkout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worktree: Option<String>,
}

#[derive(Debug, Default)]
pub struct ProjectReports {
    /// The one that was written last comes first.
    pub reports: Vec<StoredReport>,
    pub unreadable: Vec<FileError>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SelectError {
    #[error("No run has left a report in this project.")]
    NoReports,
    #[error("None of this project's reports can be read.")]
    NoneReadable,
    #[error("No plan has been run item by item in this project.")]
    NoPlanRun,
    #[error("This project has no report \"{0}\". pi-suite report --list shows those that it has.")]
    Unknown(String),
    #[error("The ids of several reports start with \"{0}\". pi-suite report --list shows them.")]
    Ambiguous(String),
}

impl ProjectReports {
    /// Puts the reports in order, and corrects those whose run another has replaced.
    pub fn new(mut reports: Vec<StoredReport>, unreadable: Vec<FileError>) -> Self {
        reports.sort_by_key(|stored| std::cmp::Reverse(stored.report.updated));
        for index in 0..reports.len() {
            let report = &reports[index].report;
            let replaces_it = |other: &StoredReport| {
                other.report.conversation == report.conversation && other.report.began > report.began
            };
            if reports.iter().any(replaces_it) {
                reports[index].report.mark_replaced();
            }
        }
        Self { reports, unreadable }
    }

    /// `wanted` is a place in the list, where 1 is the latest, or the start of an id.
    pub fn select(&self, wanted: &str) -> Result<&StoredReport, SelectError> {
        if self.reports.is_empty() {
            return Err(if self.unreadable.is_empty() { SelectError::NoReports } else { SelectError::NoneReadable });
        }
        let shown = text::preview(wanted, 40);
        if wanted.len() <= PLACE_DIGITS {
            let index = wanted.parse::<usize>().ok().and_then(|place| place.checked_sub(1));
            return index.and_then(|index| self.reports.get(index)).ok_or(SelectError::Unknown(shown));
        }
        let mut matching = self.reports.iter().filter(|stored| stored.report.id.starts_with(wanted));
        match (matching.next(), matching.next()) {
            (Some(only), None) => Ok(only),
            (Some(_), Some(_)) => Err(SelectError::Ambiguous(shown)),
            (None, _) => Err(SelectError::Unknown(shown)),
        }
    }

    /// The latest run in this very checkout, or else in one of its worktrees.
    pub fn latest(&self) -> Result<&StoredReport, SelectError> {
        self.reports.iter().find(|stored| stored.worktree.is_none()).map_or_else(|| self.select("1"), Ok)
    }

    /// The same among the runs of plans.
    pub fn latest_with_items(&self) -> Result<&StoredReport, SelectError> {
        let mut with_items = self.reports.iter().filter(|stored| !stored.report.items.is_empty());
        with_items.clone().find(|stored| stored.worktree.is_none()).or(with_items.next()).ok_or(SelectError::NoPlanRun)
    }

    pub fn latest_of(&self, conversation: &str) -> Option<&StoredReport> {
        self.reports.iter().find(|stored| stored.report.conversation == conversation)
    }

    /// The one line for a user who has just opened `conversation`: of a paused run, or of the latest report if it is
    /// unread. A run that can go on in this very conversation announces itself.
    pub fn greeting(&self, conversation: &str) -> Option<String> {
        let latest = self.reports.iter().position(|stored| stored.worktree.is_none());
        for (index, StoredReport { report, read, worktree }) in self.reports.iter().enumerate() {
            // The status line tells of the runs in worktrees.
            if worktree.is_some() {
                continue;
            }
            let is_latest = latest == Some(index);
            let can_go_on = report.resume_command().is_some();
            if can_go_on && report.conversation == conversation {
                continue;
            }
            let title = text::preview(&report.title, 60);
            let is_default = is_latest && self.latest_of(conversation).is_none_or(|own| own.report.id == report.id);
            let command = if is_default { "/report".to_owned() } else { format!("/report {}", index + 1) };
            if can_go_on && matches!(report.outcome, Outcome::Paused | Outcome::Interrupted) {
                return Some(format!("{title} is paused in another conversation. {command} says how to go on."));
            }
            if is_latest && !read && report.outcome != Outcome::Running {
                let ending =
                    if report.items.is_empty() { report.outcome.to_string() } else { report.ending_in_brief() };
                return Some(format!("{title} has an unread report ({ending}). {command} shows it."));
            }
        }
        None
    }
}
