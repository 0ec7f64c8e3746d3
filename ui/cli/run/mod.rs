//! `pi-suite run`: one run with no terminal. Progress goes to stderr and the last answer to stdout.

mod plan;
mod printer;
mod workflow;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use nix::libc::SIGTERM;
use pi_suite::agent::{Agent, PiMode, PiState, Setup, View, ViewEvent, Watched};
use pi_suite::config::file::FileError;
use pi_suite::config::paths::Paths;
use pi_suite::engine::{Engine, Event, wal};
use pi_suite::feature::Unavailable;
use pi_suite::host::Environment;
use pi_suite::host::process::Ending;
use pi_suite::pi::args::Args;
use pi_suite::text;
use pi_suite::wal::files;
use pi_suite::workflow::{IfPaused, Number, Outcome, Program, Run, RunState};
use serde_json::json;

use self::plan::{PlanError, PlanOptions, Purpose};
use self::printer::Printer;
use self::workflow::WorkflowError;
use super::Failure;
use super::setup::{self, Install};

const FAILED: u8 = 1;
const BAD_USAGE: u8 = 2;
const PAUSED: u8 = 3;
const STOPPED: u8 = 130;
/// pi does not exit while a tool ignores the abort of its turn, so such a turn is waited for only this long.
const EXIT_GRACE: Duration = Duration::from_secs(3);

pub const EXAMPLES: &str = "Examples:
  pi-suite run PLAN.md --check 'cargo test' --commit
                                     Do a plan item by item, with a commit for each
  pi-suite run 1 --dry-run           Show the steps of workflow 1
  pi-suite run 1 --rounds 3          Run it, with three rounds of its loop
  pi-suite run 1 -- --model MODEL    Run it on another model
  pi-suite run fix issue=412         Run .pi-suite/workflows/fix.json with a value
  pi-suite run fix.wal --yes --json  Replay a script, and write events for a program to read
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
    /// Write one JSON event a line to stdout
    #[arg(long)]
    json: bool,
    /// Agree to a workflow file, a WAL file or a plan's own check, to dropping a paused run, and to installing a private pi
    #[arg(long)]
    yes: bool,
    /// Options for pi, such as --model or --approve
    #[arg(last = true)]
    pi_args: Vec<OsString>,
    #[command(flatten)]
    plan: PlanOptions,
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

pub fn run(options: Options) -> Result<ExitCode, Failure> {
    let paths = Paths::of_user()?;
    let mut args = Args::parse(options.pi_args.clone(), &[]);
    let mut printer = Printer::new(options.json)?;
    // What would be refused is refused before pi is started.
    let program = match check(&options, &args, &paths, &mut printer) {
        Ok(program) => program,
        Err(error) => return Ok(refuse(&error)),
    };
    if options.dry_run {
        printer.wait_for_readers();
        return Ok(ExitCode::SUCCESS);
    }
    if options.resume && !args.chooses_conversation() {
        args = args.after(&["--continue"]);
    }
    let pi = setup::get_pi(&paths, if options.yes { Install::Yes } else { Install::No })?;
    let setup =
        Setup { pi, args, mode: PiMode::Rpc, paths, environment: Environment::here()?, command: "pi-suite run" };
    let mut agent = Agent::new(setup, Engine::new(false))?;
    let if_paused = if options.yes { IfPaused::Replace } else { IfPaused::Ask };
    let mut view = RunView {
        printer: &mut printer,
        program,
        resume: options.resume,
        if_paused,
        stage: Stage::AwaitingPi,
        end_pi_at: None,
    };
    let ending = agent.run(&mut view)?;
    let stage = view.stage;

    let was_signalled = agent.ending_signal().is_some();
    let mut status = None;
    let features = agent.engine().features();
    if let (Some(run), Some(report)) = (features.runs.run(), features.reports.latest()) {
        printer.end(report);
        status = Some(exit_status(run));
    }
    // The conversation is free from here on, and a signal ends the wait for a reader.
    drop(agent);
    if was_signalled {
        printer.wait_briefly_for_readers();
    } else {
        printer.wait_for_readers();
    }
    match (status, stage) {
        (Some(status), _) => Ok(status.into()),
        (None, Stage::Refused(error)) => Ok(refuse(&error)),
        (None, _) if was_signalled => Ok(STOPPED.into()),
        // The engine has refused the run, and has said why.
        (None, Stage::Requested) => Ok(BAD_USAGE.into()),
        (None, Stage::AwaitingPi) => Err(PiEndedEarly(ending).into()),
    }
}

fn refuse(error: &UsageError) -> ExitCode {
    eprintln!("pi-suite: {}", text::inert(&error.to_string()));
    BAD_USAGE.into()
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
fn check(
    options: &Options,
    pi_args: &Args,
    paths: &Paths,
    printer: &mut Printer,
) -> Result<Option<Program>, UsageError> {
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
    let purpose =
        if options.dry_run || options.resume { Purpose::Look } else { Purpose::Run { is_agreed: options.yes } };
    let loaded = plan::load(file, &options.plan, purpose, paths)?;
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
        Err(UsageError::NeedsConsent { question: pi_suite::wal::consent_text(&script) })
    }
}

enum Stage {
    /// pi has not opened its conversation yet.
    AwaitingPi,
    /// The engine has been asked to start or resume the run.
    Requested,
    Refused(UsageError),
}

/// Asks for the run once pi is ready, prints its progress, and has pi exit when it is over.
struct RunView<'a> {
    printer: &'a mut Printer,
    program: Option<Program>,
    resume: bool,
    if_paused: IfPaused,
    stage: Stage,
    /// pi has been asked to exit, and is ended at this time if a turn still holds it up.
    end_pi_at: Option<Instant>,
}

impl View for RunView<'_> {
    fn handle(&mut self, agent: &mut Agent, event: ViewEvent) {
        match (event, &self.stage) {
            (ViewEvent::PiStderr(bytes), _) => self.printer.pi_stderr(bytes),
            // Until we ask for a run, the engine speaks only of the one that it found in the conversation.
            (ViewEvent::Show(show), Stage::Requested) => self.printer.show(show),
            (ViewEvent::EngineChanged, Stage::AwaitingPi) => self.request_when_ready(agent),
            (ViewEvent::EngineChanged, Stage::Requested) if !agent.engine().is_working() => {
                agent.close_pi_input();
                self.end_pi_at.get_or_insert_with(|| Instant::now() + EXIT_GRACE);
            }
            (ViewEvent::DeadlinePassed, _) => {
                self.end_pi_at = None;
                if agent.engine().is_turn_running() {
                    agent.quit(SIGTERM);
                }
            }
            _ => {}
        }
    }

    fn watched(&self, _agent: &Agent) -> Watched<'_> {
        Watched { deadline: self.end_pi_at, ..Watched::default() }
    }
}

impl RunView<'_> {
    fn request_when_ready(&mut self, agent: &mut Agent) {
        if agent.engine().info().is_none() || *agent.state() != PiState::Running {
            return;
        }
        match self.request(agent.engine()) {
            Ok(event) => {
                self.stage = Stage::Requested;
                agent.tell(event);
                agent.update_view(self);
            }
            Err(error) => {
                self.stage = Stage::Refused(error);
                agent.quit(SIGTERM);
            }
        }
    }

    fn request(&mut self, engine: &Engine) -> Result<Event, UsageError> {
        engine.require_ownership()?;
        match (self.program.take(), engine.features().runs.run()) {
            // These are the very steps that were checked, and agreed to.
            (Some(program), _) if !self.resume => Ok(Event::Start(Box::new(program), self.if_paused)),
            (_, None) => Err(UsageError::NothingToResume),
            (Some(named), Some(found)) if !named.source.is_same_as(&found.program.source) => {
                Err(UsageError::OtherRunToResume { title: found.program.title.clone() })
            }
            (_, Some(_)) => Ok(Event::Command("workflow resume".to_owned())),
        }
    }
}
