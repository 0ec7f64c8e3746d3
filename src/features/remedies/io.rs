//! Finds the pi-suite that is to carry orders out, and brings an item's work into the user's files.

use std::fmt::{self, Debug};

use crate::checkpoint::TreeChange;
use crate::config::paths::Paths;
use crate::detach;
use crate::detach::connection::Connection;
use crate::detach::launch::DetachedStartError;
use crate::detach::messages::{OrderAnswer, ToClient};
use crate::features::Problem;
use crate::features::agents::ReadyRun;
use crate::features::agents::io::launch;
use crate::features::conductor::io::store::RunStore;
use crate::features::conductor::{self, RunOrders};
use crate::features::items::setup::NoCommits;
use crate::features::report::io::store::ReportStore;
use crate::features::report::{Report, SelectError};
use crate::features::run::Agreed;
use crate::features::run::state::run_id;
use crate::features::work::{Holds, Lane, Work};
use crate::features::workflow::{Amendment, ItemSource};
use crate::git::Git;
use crate::os::Environment;
use crate::pi::args::Args;
use crate::text;
use crate::workspace::uncommitted;

#[derive(Debug, thiserror::Error)]
enum OrderError {
    /// These are the words of the pi-suite that has refused.
    #[error("{0}")]
    Refused(String),
    #[error("The folder in which the run worked is gone.")]
    FolderGone,
    #[error("The run cannot be taken up, as its conversation is gone.")]
    ConversationGone,
    #[error("Nothing was brought back, as the item's changes clash with yours in {}.", .0.join(", "))]
    Clash(Vec<String>),
}

/// Another pi-suite, which waits to hear what has come of its orders.
pub struct Orderer(pub Connection);

impl Debug for Orderer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Orderer")
    }
}

pub enum Route {
    /// The live agent of this name has the run, and has taken the orders.
    Taken(String),
    /// No agent has the run. One that is started with this, in the report's project, takes it up.
    ToNewAgent(Box<ReadyRun>),
}

/// `list_paths` are the folders that hold the list of agents.
pub fn route(orders: &RunOrders, report: &Report, paths: &Paths, list_paths: &Paths) -> Result<Route, Problem> {
    if !report.project.is_dir() {
        return Err(OrderError::FolderGone.into());
    }
    for agent in detach::live(list_paths).agents.iter().filter(|agent| agent.is_in_project_of(&report.project)) {
        match agent.order(orders)? {
            OrderAnswer::Taken => return Ok(Route::Taken(agent.name.clone())),
            OrderAnswer::Refused(why) => return Err(OrderError::Refused(why).into()),
            OrderAnswer::NotHere => {}
        }
    }
    let run = RunStore::of(paths, orders.run).run();
    let args = Args::default().with_earlier(&report.pi_options);
    // A checklist is in its conversation, and so is a whole run of version 2.
    let pi_args = if run.is_some_and(|run| run.plan().source != ItemSource::Checklist) {
        args.after(&["--no-session"])
    } else {
        let session = report.session_file.as_deref().filter(|file| file.exists());
        args.after(&["--session".as_ref(), session.ok_or(OrderError::ConversationGone)?])
    };
    Ok(Route::ToNewAgent(Box::new(ReadyRun {
        program: None,
        resumes: true,
        agreed: Agreed::by_flag(false),
        amendment: Amendment::default(),
        pi_args,
        orders: Some((orders.clone(), report.home())),
    })))
}

/// Gives the name of the agent that has taken the orders.
pub(super) fn hand_over(orders: RunOrders) -> Work<String, Problem> {
    Work::new("hand orders over", Lane::Apart, move |place, _| {
        let reports = ReportStore::new(&place.paths).of_project(&place.environment.folder).reports;
        let report = reports.into_iter().map(|stored| stored.report).find(|report| report.began == orders.run);
        let report = report.ok_or_else(|| SelectError::Unknown(run_id(orders.run)))?;
        let ready = match route(&orders, &report, &place.paths, &place.list_paths)? {
            Route::Taken(name) => return Ok(name),
            Route::ToNewAgent(ready) => ready,
        };
        let mut said = String::new();
        let here = place.environment.at(&report.project);
        match launch::start_detached(&ready, &here, &place.pi, |text| text.clone_into(&mut said)) {
            Err(DetachedStartError::Ended { message, .. }) if message.is_empty() => {
                Err(OrderError::Refused(said).into())
            }
            started => Ok(started?),
        }
    })
}

pub(super) fn answer(orderer: Orderer, answer: OrderAnswer) -> Work<(), Problem> {
    Work::new("answer orders", Lane::Apart, move |_, _| Ok(orderer.0.send(&ToClient::Ordered(answer))?))
}

pub(super) fn restore(name: String, change: TreeChange) -> Work<String, Problem> {
    let work = Work::new("restore item", Lane::Files, move |place, _| {
        restore_into(&place.environment, &place.paths, &name, &change)
    });
    work.holding(Holds::Commands)
}

/// Merges the work of the item with this name into the files at `here`. Returns what the user is to be told.
pub fn restore_into(here: &Environment, paths: &Paths, name: &str, change: &TreeChange) -> Result<String, Problem> {
    let top = conductor::io::top_of(here)?.ok_or(NoCommits::OutsideGit)?;
    let git = Git::new(here).at(&top);
    match uncommitted::merge_into_files(paths, &git, change.differences(&git)?)? {
        Ok(0) => Ok(format!("Your files have the changes of {name} already.")),
        Ok(files) => Ok(format!("Brought back the changes of {name}: {} put back.", text::count(files, "file"))),
        Err(clashes) => {
            let TreeChange { old, new, .. } = change;
            let hint = format!(
                "To merge them by hand, commit yours, and then: git diff --binary {old} {new} | git apply --3way"
            );
            let clash = OrderError::Clash(clashes.iter().map(|path| path.display().to_string()).collect());
            Err(Problem::from(clash).with_hint(hint))
        }
    }
}
