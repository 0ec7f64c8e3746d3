//! What a merge learns from the last run of a plan in a worktree: its check, and whether it is in mid-item.

use std::path::Path;
use std::time::Duration;

use super::{Repository, Worktree, WorktreeError};
use crate::features::report::io::store::ReportStore;
use crate::features::report::{ItemStatus, Outcome, Report};
use crate::features::workflow::command_line;
use crate::workspace::check::{Check, DEFAULT_LIMIT};

/// The check that the merged files must pass.
#[derive(Debug, Clone, PartialEq)]
pub enum MergeCheck {
    /// There is none if the worktree has run no plan, or if its last one had no check.
    OfLastRun,
    Given(String),
    NoCheck,
}

impl Repository {
    pub(super) fn last_plan_run(&self, worktree: &Worktree) -> Option<Report> {
        let reports =
            ReportStore::new(&self.paths).of_top(&worktree.folder).reports.into_iter().map(|stored| stored.report);
        let own = reports.filter(|report| worktree.record.made_at.is_none_or(|made_at| report.began >= made_at));
        own.filter(|report| report.check.is_some() || !report.items.is_empty()).max_by_key(|report| report.began)
    }

    pub(super) fn check_for(
        &self,
        choice: &MergeCheck,
        worktree: &Worktree,
        last_run: Option<&Report>,
    ) -> Result<Option<Check>, WorktreeError> {
        let (line, folder, seconds) = match (choice, last_run) {
            (MergeCheck::Given(line), _) => (line, self.path_from_top(Path::new(".")), None),
            (MergeCheck::OfLastRun, Some(run @ Report { check: Some(line), .. })) => {
                (line, run.project.strip_prefix(&worktree.folder).ok().map(Path::to_owned), run.check_seconds)
            }
            (MergeCheck::OfLastRun, Some(run)) if run.step_details.iter().any(|step| step.step == "check") => {
                return Err(WorktreeError::CheckForgotten);
            }
            (MergeCheck::OfLastRun | MergeCheck::NoCheck, _) => return Ok(None),
        };
        let limit = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or(DEFAULT_LIMIT);
        Ok(Some(Check {
            line: line.clone(),
            argv: command_line::split(line)?,
            folder: folder.unwrap_or_default(),
            limit,
        }))
    }
}

/// A run that has ended for good leaves its item to the user, who may have finished it and committed that.
pub(super) fn require_no_open_item(name: &str, run: &Report, has_uncommitted_work: bool) -> Result<(), WorktreeError> {
    let is_to_go_on = matches!(run.outcome, Outcome::Paused | Outcome::Interrupted | Outcome::Running);
    match run.items.iter().find(|item| item.status == ItemStatus::Unfinished) {
        Some(item) if is_to_go_on || has_uncommitted_work => {
            Err(WorktreeError::InMidItem { name: name.to_owned(), item: item.name() })
        }
        _ => Ok(()),
    }
}
