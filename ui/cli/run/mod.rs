//! `pi-suite run`: one run with no terminal. Progress goes to stderr and the last answer to stdout.

mod detached;
mod plan;
mod printer;
mod view;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{Args, FromArgMatches};
use pi_suite::agent::{Agent, PiMode, Setup};
use pi_suite::config::paths::Paths;
use pi_suite::detach::connection::Connection;
use pi_suite::detach::messages::ToClient;
use pi_suite::engine::Engine;
use pi_suite::features::Unavailable;
use pi_suite::features::agents::io::launch::{self, CheckedRun, LaunchError};
use pi_suite::features::agents::{ReadyRun, RunPurpose, RunRequest};
use pi_suite::features::conductor::PlanRun;
use pi_suite::features::report::SelectError;
use pi_suite::features::report::io::store::ReportStore;
use pi_suite::features::run::{Agreed, LatestRun, Outcome, RunState, latest};
use pi_suite::features::workflow::{Amendment, Amount, Budget, Number};
use pi_suite::os::Environment;
use pi_suite::os::process::Ending;
use pi_suite::pi::install::Pi;
use pi_suite::text;
use pi_suite::worktree::{Repository, WorktreeError};
use serde_json::json;

use self::detached::Starter;
use self::plan::{PlanOptions, parse_amount};
use self::printer::Printer;
use self::view::{RunView, Stage};
use super::Failure;
use super::setup::{self, Install};
use super::worktree::{self, Consent};

pub const FAILED: u8 = 1;
pub const BAD_USAGE: u8 = 2;
pub const PAUSED: u8 = 3;
pub const STOPPED: u8 = 130;

pub const EXAMPLES: &str = "Examples:
  pi-suite run PLAN.md --check 'cargo test' --commit
                                     Do a plan item by item, with a commit for each
  pi-suite run 1 --dry-run           Show the steps of workflow 1
  pi-suite run 1 --rounds 3          Run it, with three rounds of its loop
  pi-suite run 1 -- --model MODEL    Run it on another model
  pi-suite run fix issue=412         Run .pi-suite/workflows/fix.json with a value
  pi-suite run fix.wal --yes --json  Replay a script, and write events for a program to read
  pi-suite run 1 --detach            Run it in the background, and print its name
  pi-suite run 1 --worktree NAME     Run it in a git worktree, and leave this checkout alone
  pi-suite run --resume              Go on after a pause or a failure

Progress goes to stderr, and the last answer to stdout.
Exit status: 0 succeeded, 1 failed, 2 refused or failed its evening check, 3 paused, 130 stopped.";

#[derive(clap::Args)]
pub struct Options {
    /// A workflow's number or name, a plan in Markdown or JSON, or a .wal file
    #[arg(required_unless_present = "resume")]
    workflow: Option<String>,
    /// The values for a workflow file's parameters
    #[arg(value_name = "KEY=VALUE", conflicts_with = "resume")]
    values: Vec<String>,
    /// How often the loop runs: 1 to 5, or up to 100 in a workflow file
    #[arg(long, conflicts_with = "resume")]
    rounds: Option<Number>,
    /// Show the steps, and do nothing
    #[arg(long, conflicts_with = "resume")]
    dry_run: bool,
    /// Go on with the paused or failed run of this folder's last conversation
    #[arg(long)]
    resume: bool,
    /// Resume the run of this report instead: a number from `pi-suite report --list`, or the start of an id
    #[arg(long, requires = "resume", conflicts_with = "worktree")]
    report: Option<String>,
    /// Run in the background, and print the agent's name for `pi-suite attach`
    #[arg(long, conflicts_with = "dry_run")]
    detach: bool,
    /// Run in the git worktree of this name, which is made if need be
    #[arg(long, value_name = "NAME")]
    worktree: Option<String>,
    /// Pause once the run has cost this much. With --resume, a budget counts from now
    #[arg(long, value_name = "DOLLARS", value_parser = parse_amount)]
    max_cost: Option<Amount>,
    /// Pause once the run has used this many tokens
    #[arg(long, value_name = "TOKENS", value_parser = parse_amount)]
    max_tokens: Option<Amount>,
    /// Pause once the run has taken this long
    #[arg(long, value_name = "MINUTES", value_parser = parse_amount)]
    max_minutes: Option<Amount>,
    /// This model takes over while the run's is limited or down. Give it again for another
    #[arg(long, value_name = "MODEL")]
    fallback_model: Vec<String>,
    /// Write one JSON event a line to stdout
    #[arg(long)]
    json: bool,
    /// Agree to a workflow file, a WAL file, a plan's own checks, the reading of an ambiguous plan or a set-up command, to dropping a paused run, and to installing a private pi
    #[arg(long)]
    yes: bool,
    /// Options for pi, such as --model or --approve
    #[arg(last = true)]
    pi_args: Vec<OsString>,
    #[command(flatten)]
    plan: PlanOptions,
}

impl Options {
    fn request(&self) -> RunRequest {
        let purpose = match (self.resume, self.dry_run) {
            (true, _) => RunPurpose::Resume,
            (_, true) => RunPurpose::DryRun,
            _ => RunPurpose::Start,
        };
        RunRequest {
            name: self.workflow.clone(),
            values: self.values.clone(),
            rounds: self.rounds,
            plan: self.plan.request(),
            amendment: Amendment {
                budget: Budget { tokens: self.max_tokens, cost: self.max_cost, minutes: self.max_minutes },
                fallback_models: self.fallback_model.clone(),
                allows_red: self.plan.allow_red,
                jobs: self.plan.jobs,
            },
            pi_args: self.pi_args.clone(),
            purpose,
            agreed: Agreed::by_flag(self.yes),
        }
    }
}

/// Reads what the user has typed into the form of `/agents`, as `pi-suite run --detach --worktree NAME` would.
pub fn request_in(worktree: &str, words: Vec<String>) -> Result<RunRequest, clap::Error> {
    let fixed = ["run", "--detach", "--worktree", worktree].map(str::to_owned);
    let matches =
        Options::augment_args(clap::Command::new("run")).try_get_matches_from(fixed.into_iter().chain(words))?;
    Ok(Options::from_arg_matches(&matches)?.request())
}

/// Why nothing is run. The exit status is [`BAD_USAGE`].
#[derive(Debug, thiserror::Error)]
enum UsageError {
    #[error(transparent)]
    Refused(LaunchError),
    #[error("{0}\nTo agree, add --yes.")]
    NeedsConsent(LaunchError),
    #[error(transparent)]
    NotOurs(#[from] Unavailable),
    #[error(transparent)]
    Worktree(#[from] WorktreeError),
    #[error("the run to resume here is of {title}")]
    OtherRunToResume { title: String },
    #[error("this folder's last conversation has no run to resume")]
    NothingToResume,
    #[error(transparent)]
    NoReport(#[from] SelectError),
    #[error("that run cannot go on: {0}")]
    NotResumable(String),
}

impl From<LaunchError> for UsageError {
    fn from(error: LaunchError) -> Self {
        match error {
            LaunchError::NeedsConsent(_) => Self::NeedsConsent(error),
            _ => Self::Refused(error),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("pi {0} before the run could start")]
struct PiEndedEarly(Ending);

pub fn run(options: &Options) -> Result<ExitCode, Failure> {
    match check_and_run(options) {
        Err(error) if error.is::<UsageError>() => {
            eprintln!("pi-suite: {}", text::inert(&error.to_string()));
            Ok(BAD_USAGE.into())
        }
        result => result,
    }
}

fn check_and_run(options: &Options) -> Result<ExitCode, Failure> {
    let paths = Paths::of_user()?;
    let mut printer = Printer::new(options.json)?;
    let (mut request, mut here) = (options.request(), Environment::here()?);
    if let Some(wanted) = &options.report {
        let project = ReportStore::new(&paths).of_project(&here.folder);
        let report = &project.select(wanted).map_err(UsageError::from)?.report;
        let session = report.session_file.as_ref().filter(|_| report.resume_command().is_some());
        let session = session.ok_or_else(|| UsageError::NotResumable(report.summary.clone()))?;
        request.pi_args.extend(["--session".into(), session.into()]);
        here = here.at(&report.project);
    }
    let mut checked = launch::check(&request, &here, &paths).map_err(UsageError::from)?;
    printer.warn_of(std::mem::take(&mut checked.warnings));
    if options.dry_run {
        describe(&checked, &mut printer);
        printer.wait_for_readers();
        return Ok(ExitCode::SUCCESS);
    }
    let pi = setup::get_pi(&paths, if options.yes { Install::Yes } else { Install::No })?;
    if let Some(name) = &options.worktree {
        let consent = if options.yes { Consent::Given } else { Consent::AskIfPossible };
        move_into_worktree(&mut checked, name, consent, &paths)?;
        printer.warn_of(std::mem::take(&mut checked.warnings));
    }
    if options.detach {
        printer.wait_for_readers();
        return detached::start(&checked.ready(), &checked.here, &pi, options.json);
    }
    std::env::set_current_dir(&checked.here.folder)?;
    Ok(carry_out(checked.ready(), pi, paths.clone(), &mut printer, &mut None)?.status().into())
}

fn describe(checked: &CheckedRun, printer: &mut Printer) {
    let (text, event) = match (&checked.program, &checked.plan) {
        (Some(program), Some((work, choices))) => plan::describe(work, choices, program),
        (Some(program), None) => (program.describe(0), json!({"event": "plan", "plan": program})),
        (None, _) => return,
    };
    printer.result(&text, &event);
}

fn move_into_worktree(checked: &mut CheckedRun, name: &str, consent: Consent, paths: &Paths) -> Result<(), Failure> {
    let mut repository = Repository::of(&checked.here, paths).map_err(UsageError::from)?;
    let files = checked.files_for(&repository, name).map_err(UsageError::from)?;
    match worktree::start(&mut repository, name, &files, consent, paths) {
        Ok(started) => Ok(checked.move_into(&repository, started).map_err(UsageError::from)?),
        Err(error @ WorktreeError::SetupFailed { .. }) => Err(error.into()),
        Err(error) => Err(UsageError::from(error).into()),
    }
}

/// Starts an agent in the background that takes a run up for some orders.
pub fn start_ready(ready: &ReadyRun, here: &Environment, paths: &Paths) -> Result<ExitCode, Failure> {
    detached::start(ready, here, &setup::get_pi(paths, Install::No)?, false)
}

/// The same in this process. Returns the exit status if the run has not taken the orders, and has said why.
pub fn carry_out_ready(ready: ReadyRun, paths: &Paths) -> Result<Option<u8>, Failure> {
    let pi = setup::get_pi(paths, Install::No)?;
    Ok(match carry_out(ready, pi, paths.clone(), &mut Printer::new(false)?, &mut None)? {
        Carried::Ran(_) => None,
        Carried::NotBegun(status) => Some(status),
    })
}

/// Each has the exit status.
enum Carried {
    Ran(u8),
    NotBegun(u8),
}

impl Carried {
    fn status(self) -> u8 {
        let (Self::Ran(status) | Self::NotBegun(status)) = self;
        status
    }
}

/// Carries out the run that `file` holds, in a host whose streams lead nowhere.
pub fn host(file: &Path, pi: Pi, starter: Connection) {
    let mut starter = Some(Starter(starter));
    let attempt =
        || carry_out(launch::take_ready_run(file)?, pi, Paths::of_user()?, &mut Printer::new(false)?, &mut starter);
    let result = attempt();
    if let Some(starter) = starter {
        starter.tell_of_refusal(result.map(Carried::status));
    }
}

/// `starter` is answered and taken once the run can be left alone.
fn carry_out(
    ready: ReadyRun,
    pi: Pi,
    paths: Paths,
    printer: &mut Printer,
    starter: &mut Option<Starter>,
) -> Result<Carried, Failure> {
    let (args, is_for_orders) = (ready.pi_args.clone(), ready.orders.is_some());
    let setup =
        Setup { pi, args, mode: PiMode::Rpc, paths, environment: Environment::here()?, command: "pi-suite run" };
    let mut agent = Agent::new(setup, Engine::new(false))?;
    // In the foreground, a run is of use even if it cannot be listed.
    if let Err(error) = agent.join_list()
        && starter.is_some()
    {
        return Err(error.into());
    }
    let mut view = RunView { printer, starter, panel: None, ready, stage: Stage::AwaitingPi, end_pi_at: None };
    let ending = agent.run(&mut view)?;
    let RunView { stage, panel, .. } = view;

    let was_signalled = agent.ending_signal().is_some();
    let mut status = None;
    let mut last_message = ToClient::failure("the run has not begun");
    let features = agent.engine().features();
    if let (Some(run), Some(report)) = (latest(features), features.reports.latest()) {
        // Whoever has given orders says what has come of them.
        if !is_for_orders {
            printer.end(report);
        }
        status = Some(exit_status(run));
        let way_on = report.resume_command().map(|command| format!("\nTo go on: {command}")).unwrap_or_default();
        let message = format!("{}{way_on}", report.summary);
        last_message = ToClient::Ended { ending: Ending::Exit(exit_status(run).into()), message };
    }
    let farewell = panel.map(|panel| panel.finish(&agent));
    // The conversation is free from here on, and a signal ends the wait for a reader.
    drop(agent);
    if let Some(farewell) = farewell {
        farewell.send(&last_message);
    }
    if was_signalled {
        printer.wait_briefly_for_readers();
    } else {
        printer.wait_for_readers();
    }
    match (status, stage) {
        (Some(status), _) => Ok(Carried::Ran(status)),
        (None, Stage::Refused(error)) => Err(error.into()),
        (None, _) if was_signalled => Ok(Carried::NotBegun(STOPPED)),
        // The engine has refused the run, and has said why.
        (None, Stage::Requested) => Ok(Carried::NotBegun(BAD_USAGE)),
        (None, Stage::AwaitingPi) => Err(PiEndedEarly(ending).into()),
    }
}

fn exit_status(run: LatestRun) -> u8 {
    match run.state() {
        RunState::Ended(Outcome::Succeeded) => 0,
        RunState::Ended(Outcome::Failed) if run.plan_run().is_some_and(PlanRun::has_failed_evening_check) => BAD_USAGE,
        RunState::Ended(Outcome::Failed) => FAILED,
        RunState::Paused(_) | RunState::Active => PAUSED,
        RunState::Ended(Outcome::Stopped) => STOPPED,
    }
}
