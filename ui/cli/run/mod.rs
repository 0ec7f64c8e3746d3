//! `pi-suite run`: one run with no terminal. Progress goes to stderr and the last answer to stdout.

mod detached;
mod in_worktree;
mod plan;
mod printer;
mod view;
mod workflow;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use pi_suite::agent::{Agent, PiMode, Setup};
use pi_suite::config::file::FileError;
use pi_suite::config::paths::Paths;
use pi_suite::detach::connection::Connection;
use pi_suite::detach::messages::ToClient;
use pi_suite::engine::{Engine, wal};
use pi_suite::features::Unavailable;
use pi_suite::features::run::{IfPaused, Outcome, Run, RunState};
use pi_suite::features::wal::files;
use pi_suite::features::workflow::{Number, Program};
use pi_suite::os::Environment;
use pi_suite::os::process::Ending;
use pi_suite::pi::args::Args;
use pi_suite::pi::install::Pi;
use pi_suite::text;
use pi_suite::worktree::WorktreeError;
use serde_json::json;

use self::detached::Starter;
pub use self::plan::is_plan;
use self::plan::{PlanError, PlanOptions, Purpose};
use self::printer::Printer;
use self::view::{RunView, Stage};
use self::workflow::WorkflowError;
pub use self::workflow::read_stores;
use super::Failure;
use super::setup::{self, Install};

const FAILED: u8 = 1;
const BAD_USAGE: u8 = 2;
const PAUSED: u8 = 3;
const STOPPED: u8 = 130;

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
Exit status: 0 succeeded, 1 failed, 2 bad usage, 3 paused, 130 stopped.";

#[derive(clap::Args)]
pub struct Options {
    /// A workflow's number or name, a plan in Markdown, or a .wal file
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
    /// Run in the background, and print the agent's name for `pi-suite attach`
    #[arg(long, conflicts_with = "dry_run")]
    detach: bool,
    /// Run in the git worktree of this name, which is made if need be
    #[arg(long, value_name = "NAME")]
    worktree: Option<String>,
    /// Write one JSON event a line to stdout
    #[arg(long)]
    json: bool,
    /// Agree to a workflow file, a WAL file, a plan's own check or a set-up command, to dropping a paused run, and to installing a private pi
    #[arg(long)]
    yes: bool,
    /// Options for pi, such as --model or --approve
    #[arg(last = true)]
    pi_args: Vec<OsString>,
    #[command(flatten)]
    plan: PlanOptions,
}

impl Options {
    fn plan_purpose(&self) -> Purpose {
        if self.dry_run || self.resume { Purpose::Look } else { Purpose::Run { is_agreed: self.yes } }
    }

    fn pi_args(&self) -> Args {
        Args::parse(self.pi_args.clone(), &[])
    }
}

/// Why nothing is run. The exit status is [`BAD_USAGE`].
#[derive(Debug, thiserror::Error)]
enum UsageError {
    #[error("after --, give pi only options: no message, subcommand or mode")]
    NotOnlyOptions,
    #[error(transparent)]
    Workflow(#[from] WorkflowError),
    #[error(transparent)]
    WalFile(#[from] FileError),
    #[error(transparent)]
    NotOurs(#[from] Unavailable),
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Worktree(#[from] WorktreeError),
    #[error("only a workflow has rounds")]
    NoRounds,
    #[error("--check, --commit and their like go with a plan in Markdown")]
    NotAPlan,
    #[error("{question}\nTo agree, add --yes.")]
    NeedsConsent { question: String },
    #[error("the run to resume here is of {title}")]
    OtherRunToResume { title: String },
    #[error("this folder's last conversation has no run to resume")]
    NothingToResume,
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
    // What would be refused is refused before pi is started.
    let program = check(options, &paths, &mut printer)?;
    if options.dry_run {
        printer.wait_for_readers();
        return Ok(ExitCode::SUCCESS);
    }
    let pi = setup::get_pi(&paths, if options.yes { Install::Yes } else { Install::No })?;
    let place = in_worktree::prepare(options, &paths, &mut printer)?;
    if options.detach {
        printer.wait_for_readers();
        return detached::start(&pi, options.json);
    }
    let program = in_worktree::enter(place, program, options, &paths)?;
    Ok(carry_out(options, program, pi, paths, &mut printer, &mut None)?.into())
}

/// Carries the run out in a host, whose streams lead nowhere.
pub fn host(options: &Options, pi: Pi, starter: Connection) {
    let mut starter = Some(Starter::new(starter));
    let attempt = || {
        let paths = Paths::of_user()?;
        let mut printer = Printer::new(false)?;
        let program = check(options, &paths, &mut printer)?;
        // The starter has made the worktree ready, so this only finds it.
        let place = in_worktree::prepare(options, &paths, &mut printer)?;
        let program = in_worktree::enter(place, program, options, &paths)?;
        carry_out(options, program, pi, paths, &mut printer, &mut starter)
    };
    let result = attempt();
    if let Some(starter) = starter {
        starter.tell_of_refusal(result);
    }
}

/// Returns the exit status. `starter` is answered and taken when the run begins.
fn carry_out(
    options: &Options,
    program: Option<Program>,
    pi: Pi,
    paths: Paths,
    printer: &mut Printer,
    starter: &mut Option<Starter>,
) -> Result<u8, Failure> {
    let mut args = options.pi_args();
    if options.resume && !args.chooses_conversation() {
        args = args.after(&["--continue"]);
    }
    let setup =
        Setup { pi, args, mode: PiMode::Rpc, paths, environment: Environment::here()?, command: "pi-suite run" };
    let mut agent = Agent::new(setup, Engine::new(false))?;
    // In the foreground, a run is of use even if it cannot be listed.
    if let Err(error) = agent.join_list()
        && starter.is_some()
    {
        return Err(error.into());
    }
    let if_paused = if options.yes { IfPaused::Replace } else { IfPaused::Ask };
    let mut view = RunView {
        printer,
        starter,
        panel: None,
        program,
        resume: options.resume,
        if_paused,
        stage: Stage::AwaitingPi,
        end_pi_at: None,
    };
    let ending = agent.run(&mut view)?;
    let RunView { stage, panel, .. } = view;

    let was_signalled = agent.ending_signal().is_some();
    let mut status = None;
    let mut last_message = ToClient::failure("the run has not begun");
    let features = agent.engine().features();
    if let (Some(run), Some(report)) = (features.runs.run(), features.reports.latest()) {
        printer.end(report);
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
        (Some(status), _) => Ok(status),
        (None, Stage::Refused(error)) => Err(error.into()),
        (None, _) if was_signalled => Ok(STOPPED),
        // The engine has refused the run, and has said why.
        (None, Stage::Requested) => Ok(BAD_USAGE),
        (None, Stage::AwaitingPi) => Err(PiEndedEarly(ending).into()),
    }
}

fn exit_status(run: &Run) -> u8 {
    match run.state {
        RunState::Ended(Outcome::Succeeded) => 0,
        RunState::Ended(Outcome::Failed) => FAILED,
        RunState::Paused(_) | RunState::Active => PAUSED,
        RunState::Ended(Outcome::Stopped) => STOPPED,
    }
}

/// Returns the steps that the command line names, and prints them for a dry run. `--resume` alone names none.
fn check(options: &Options, paths: &Paths, printer: &mut Printer) -> Result<Option<Program>, UsageError> {
    let pi_args = options.pi_args();
    if !pi_args.are_only_options() || pi_args.has(&["--plan", "--revdiff-plan"]) {
        return Err(UsageError::NotOnlyOptions);
    }
    let name = options.workflow.as_deref();
    if options.plan != PlanOptions::default() && !name.is_some_and(plan::is_plan) {
        return Err(UsageError::NotAPlan);
    }
    let Some(name) = name else { return Ok(None) };
    let is_wal = name.to_lowercase().ends_with(".wal");
    if options.rounds.is_some() && (is_wal || plan::is_plan(name)) {
        return Err(UsageError::NoRounds);
    }
    if !options.values.is_empty() && (is_wal || plan::is_plan(name)) {
        return Err(WorkflowError::TakesNoValues.into());
    }
    if plan::is_plan(name) {
        return load_plan(Path::new(name), options, paths, printer).map(Some);
    }
    let program = if is_wal {
        load_wal(Path::new(name), options, paths)?
    } else {
        let stores = workflow::read_stores(paths).map_err(WorkflowError::from)?;
        let program = workflow::load(name, options, &stores)?;
        printer.warn_of(stores.warnings());
        program
    };
    if options.dry_run {
        printer.result(&program.describe(0), &json!({"event": "plan", "plan": program}));
    }
    Ok(Some(program))
}

fn load_plan(file: &Path, options: &Options, paths: &Paths, printer: &mut Printer) -> Result<Program, UsageError> {
    let loaded = plan::load(file, &options.plan, options.plan_purpose(), paths)?;
    printer.warn_of(loaded.warnings.clone());
    if options.dry_run {
        let (text, event) = loaded.describe();
        printer.result(&text, &event);
    }
    Ok(loaded.program)
}

fn load_wal(file: &Path, options: &Options, paths: &Paths) -> Result<Program, UsageError> {
    let script = files::load(file, paths)?;
    if options.yes || options.dry_run || options.resume || script.trusted {
        Ok(wal::program_of(&script))
    } else {
        Err(UsageError::NeedsConsent { question: pi_suite::features::wal::consent_text(&script) })
    }
}
