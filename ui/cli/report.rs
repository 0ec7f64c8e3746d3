//! `pi-suite report`: what a run of this project left, without starting pi.

use std::process::ExitCode;

use pi_suite::config::paths::Paths;
use pi_suite::features::report::io::store::ReportStore;
use pi_suite::features::report::{MarkdownStyle, StoredReport};
use pi_suite::text;

use super::{Failure, print};

pub const EXAMPLES: &str = "Examples:
  pi-suite report                              Print the latest report as Markdown
  pi-suite report --full                       The same with all the evidence, and every step
  pi-suite report --list                       List this project's reports
  pi-suite report 2 --json                     Print the one before the latest as JSON
  pi-suite report | gh pr comment --body-file -";

#[derive(clap::Args)]
pub struct Options {
    /// A number from --list, or the start of a report's id
    #[arg(conflicts_with = "list")]
    report: Option<String>,
    /// List the reports of this project and its worktrees, the latest first
    #[arg(long)]
    list: bool,
    /// Add all the evidence, every step, and the output of what failed
    #[arg(long, conflicts_with_all = ["list", "json"])]
    full: bool,
    /// Print JSON, one line for each report
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options) -> Result<ExitCode, Failure> {
    let paths = Paths::of_user()?;
    let store = ReportStore::new(&paths);
    let project = store.of_project(&std::env::current_dir()?);
    for error in &project.unreadable {
        eprintln!("pi-suite: {}", text::inert(&error.to_string()));
    }
    if options.list {
        for (index, stored) in project.reports.iter().enumerate() {
            print(&if options.json { json_line(stored)? } else { list_line(index + 1, stored) })?;
        }
        return Ok(ExitCode::SUCCESS);
    }
    let stored = match &options.report {
        Some(wanted) => project.select(wanted)?,
        None => project.latest()?,
    };
    let is_default = project.latest_with_items().is_ok_and(|latest| latest.report.id == stored.report.id);
    let style = MarkdownStyle { is_full: options.full, home: Some(&paths.home), needs_id: !is_default };
    print(&if options.json { json_line(stored)? } else { stored.report.markdown(style) })?;
    // Without its mark, the report is only mentioned again at the next start.
    let _ = store.mark_read(&stored.report);
    Ok(ExitCode::SUCCESS)
}

fn json_line(stored: &StoredReport) -> serde_json::Result<String> {
    Ok(serde_json::to_string(stored)? + "\n")
}

fn list_line(place: usize, stored: &StoredReport) -> String {
    let report = &stored.report;
    let id = text::preview(&report.id, 20);
    let mark = if stored.read { "" } else { "unread" };
    let worktree = stored.worktree.as_ref().map(|name| format!("in {name}: ")).unwrap_or_default();
    let summary = text::preview(&format!("{worktree}{}", report.summary), 100);
    format!("{place:>2}  {id}  {}  {mark:<6}  {summary}\n", report.began_text())
}
