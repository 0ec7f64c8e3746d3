//! `pi-suite item`: mends, drops, accepts or restores an item of a plan's run, and waits for the result.

use std::process::ExitCode;
use std::sync::mpsc;

use pi_suite::checkpoint::AnyChange;
use pi_suite::config::paths::Paths;
use pi_suite::detach;
use pi_suite::features::Problem;
use pi_suite::features::conductor::{ItemOrder, Remedy, RemedyError, RunOrders};
use pi_suite::features::remedies::NothingToRestore;
use pi_suite::features::remedies::io::{self as remedies, Route};
use pi_suite::features::report::io::store::ReportStore;
use pi_suite::features::report::{ItemStatus, Mergeable, Outcome, Report, ReportedItem, builders_in_words};
use pi_suite::os::Environment;
use pi_suite::text;

use super::run::{self, BAD_USAGE, FAILED, PAUSED, STOPPED};
use super::{Failure, print};

pub const EXAMPLES: &str = "Examples:
  pi-suite item retry 4 'The port is 8080'   Answer its question, or have it mended
  pi-suite item drop 2                       Revert it in a checked commit
  pi-suite item accept 5 --report 2          Land it, in the run before the latest

Exit status: 0 done, 1 not done or the last check fails, 2 refused, 3 paused, 130 stopped.";

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    action: Action,
    /// A number from `pi-suite report --list`, or the start of a report's id. By default, the latest run of a plan
    #[arg(long, global = true)]
    report: Option<String>,
    /// Leave the work to an agent in the background, and print its name
    #[arg(long, global = true)]
    detach: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Have the item worked on again with your words, also if it is done
    Retry { number: usize, words: Vec<String> },
    /// Revert the item in a checked commit, and untick it
    Drop { number: usize },
    /// Land a set-aside item over the verifier's objection, if the check passes
    Accept { number: usize },
    /// Bring a set-aside item's changes into your files
    Restore { number: usize },
}

#[derive(Debug, thiserror::Error)]
enum ItemCommandError {
    #[error("{0} is no plan's run, so it has no items.")]
    NoPlanRun(String),
    #[error("An earlier pi-suite kept these changes in checkpoints. In pi-suite tui, type /plan:restore {0}.")]
    InCheckpoints(usize),
    #[error("the run's report can no longer be read")]
    ReportGone,
}

pub fn run(options: &Options) -> Result<ExitCode, Failure> {
    Ok(act(options).unwrap_or_else(|refusal| {
        eprintln!("pi-suite: {}", text::inert(&refusal.to_string()));
        BAD_USAGE.into()
    }))
}

fn act(options: &Options) -> Result<ExitCode, Failure> {
    let (paths, here) = (Paths::of_user()?, Environment::here()?);
    let store = ReportStore::new(&paths);
    let project = store.of_project(&here.folder);
    for error in &project.unreadable {
        eprintln!("pi-suite: {}", text::inert(&error.to_string()));
    }
    let report = &options.report.as_ref().map_or(project.latest_with_items(), |wanted| project.select(wanted))?.report;
    if report.items.is_empty() {
        return Err(ItemCommandError::NoPlanRun(report.title.clone()).into());
    }
    let (number, remedy) = match &options.action {
        Action::Retry { number, words } => (*number, Remedy::Mend(words.join(" ").trim().to_owned())),
        Action::Drop { number } => (*number, Remedy::Drop),
        Action::Accept { number } => (*number, Remedy::Accept),
        Action::Restore { number } => {
            return restore(report.item(*number).ok_or(RemedyError::NoSuchItem(*number))?, &here, &paths);
        }
    };
    let is_drop = remedy == Remedy::Drop;
    for warning in
        report.item(number).filter(|_| is_drop).iter().flat_map(|item| builders_in_words(&report.items, item))
    {
        eprintln!("{warning}.");
    }

    let orders = RunOrders { run: report.began, orders: vec![ItemOrder { number, remedy }] };
    match remedies::route(&orders, report, &paths, &paths).map_err(as_failure)? {
        Route::Taken(name) if options.detach => {
            return Ok(print(&format!("{}\n", text::inert(&name))).map(|()| ExitCode::SUCCESS)?);
        }
        Route::Taken(name) => {
            eprintln!("{} has this run, and is at it. It goes on if you end this wait.", text::inert(&name));
        }
        Route::ToNewAgent(ready) if options.detach => {
            return run::start_ready(&ready, &here.at(&report.project), &paths);
        }
        Route::ToNewAgent(ready) => {
            std::env::set_current_dir(&report.project)?;
            if let Some(refusal) = run::carry_out_ready(*ready, &paths)? {
                return Ok(refusal.into());
            }
        }
    }
    let after = wait_for_end(&store, report, &paths)?;
    // Without its mark, the report is only mentioned again at the next start.
    let _ = store.mark_read(&after);
    tell_result(&after, number, is_drop)
}

fn as_failure(problem: Problem) -> Failure {
    problem.to_string().into()
}

fn restore(item: &ReportedItem, here: &Environment, paths: &Paths) -> Result<ExitCode, Failure> {
    let told = match &item.restorable()[..] {
        [] => return Err(NothingToRestore(item.number).into()),
        [AnyChange::Trees(change)] => remedies::restore_into(here, paths, &item.name(), change).map_err(as_failure)?,
        _ => return Err(ItemCommandError::InCheckpoints(item.number).into()),
    };
    print(&text::inert(&format!("{told}\n")))?;
    Ok(ExitCode::SUCCESS)
}

/// Returns the report once its run has taken the order and is no longer at work.
fn wait_for_end(store: &ReportStore, before: &Report, paths: &Paths) -> Result<Report, Failure> {
    let (sender, changes) = mpsc::channel();
    let _watcher = detach::watch(paths, move || {
        let _ = sender.send(());
    })?;
    loop {
        let report = store.reload(before).ok_or(ItemCommandError::ReportGone)?;
        if report.updated > before.updated && report.outcome != Outcome::Running {
            return Ok(report);
        }
        changes.recv()?;
        changes.try_iter().count();
    }
}

fn tell_result(report: &Report, number: usize, is_drop: bool) -> Result<ExitCode, Failure> {
    let Some(item) = report.item(number) else {
        print(&text::inert(&format!("Item {number} has left the plan, or is ticked there.\n{}.\n", report.heading())))?;
        return Ok(FAILED.into());
    };
    let wanted = if is_drop { ItemStatus::Dropped } else { ItemStatus::Done };
    let is_done = item.status == wanted && item.failed_follow_up().is_none() && item.follow_up_under_way().is_none();
    let mut lines = Vec::new();
    if is_done {
        let commit = item.latest_part().commit.as_ref().map(|commit| format!(", in {commit}")).unwrap_or_default();
        lines.push(format!("{} is {}{commit}.", item.name(), item.standing()));
    }
    let needs = report.needs().into_iter().filter(|need| need.item == Some(number) || need.item.is_none());
    lines.extend(
        needs.filter(|need| need.item.is_some() || !is_done || report.waiting_branch.is_some()).map(|it| it.line()),
    );
    lines.push(format!("{}.", report.heading()));
    lines.extend(report.mergeable().map(|it| it.sentence(report.check.as_deref(), str::to_owned)));
    print(&text::inert(&(lines.join("\n") + "\n")))?;

    let status = match report.outcome {
        _ if matches!(report.mergeable(), Some(Mergeable::Fails { .. })) => FAILED,
        _ if is_done => 0,
        _ if item.is_set_aside() || item.failed_follow_up().is_some() => FAILED,
        Outcome::Paused | Outcome::Interrupted => PAUSED,
        Outcome::Stopped => STOPPED,
        _ => FAILED,
    };
    Ok(status.into())
}
