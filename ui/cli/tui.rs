//! `pi-suite tui`: starts pi in the way that its arguments and the streams call for.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use pi_suite::agent::{Agent, PiMode, Setup};
use pi_suite::config::paths::Paths;
use pi_suite::demo::Demo;
use pi_suite::detach::connection::Visitor;
use pi_suite::detach::launch;
use pi_suite::detach::messages::ToClient;
use pi_suite::engine::Engine;
use pi_suite::features::plan::PlanSource;
use pi_suite::os::Environment;
use pi_suite::os::process::Ending;
use pi_suite::pi::args::{Args, Mode};
use pi_suite::pi::install::Pi;
use pi_suite::text;

use super::client::Target;
use super::setup::{self, Install};
use super::{Failure, attach, client, print_mode, worktree};
use crate::app::{App, Role};

const DEMO: &str = "--demo";
const PLAN: &str = "--plan";
const PLAN_FILE: &str = "--revdiff-plan";
pub const WORKTREE: &str = "--worktree";
/// With this, the client has its host show what would be hidden behind the screen if it were printed.
const NOTES: &str = "--worktree-notes";
const DEMO_IS_OVER: &str =
    "The demo's project and conversation have been removed. In a project of your own, run: pi-suite tui";

#[derive(Debug, thiserror::Error)]
enum TuiError {
    #[error("give {PLAN} or {PLAN_FILE}, not both")]
    TwoPlanModes,
    #[error("{DEMO} opens a conversation, and cannot go with these arguments")]
    DemoWithoutConversation,
    #[error("{WORKTREE} opens a conversation in your project, and cannot go with these arguments")]
    WorktreeWithoutConversation,
    #[error("pi {0}")]
    PiNotStarted(Ending),
}

struct Options {
    pi_args: Args,
    is_demo: bool,
    plan_mode: Option<PlanSource>,
    worktree: Option<String>,
    notes: Option<String>,
}

impl Options {
    fn parse(args: impl IntoIterator<Item = OsString>) -> Result<Self, TuiError> {
        let mut pi_args = Args::parse(args, &[DEMO, PLAN, PLAN_FILE]);
        let is_demo = pi_args.take(DEMO);
        let plan_mode = match (pi_args.take(PLAN), pi_args.take(PLAN_FILE)) {
            (true, true) => return Err(TuiError::TwoPlanModes),
            (true, false) => Some(PlanSource::Conversation),
            (false, true) => Some(PlanSource::File),
            (false, false) => None,
        };
        let worktree = pi_args.take_value(WORKTREE);
        let notes = pi_args.take_value(NOTES);
        Ok(Self { pi_args, is_demo, plan_mode, worktree, notes })
    }

    /// The demo, if there is one, must outlive the agent.
    fn create_agent(self, pi: Pi, mode: PiMode) -> Result<(Agent, Option<Demo>), Failure> {
        let demo = if self.is_demo { Some(Demo::create()?) } else { None };
        let (paths, environment) = match &demo {
            Some(demo) => (demo.paths(), Environment { folder: demo.project().to_owned(), env: demo.env() }),
            None => (Paths::of_user()?, Environment::here()?),
        };
        let mut engine = Engine::new(matches!(mode, PiMode::Pty));
        if let Some(plan_mode) = self.plan_mode {
            engine.plan_from_start(plan_mode);
        }
        let setup = Setup { pi, args: self.pi_args, mode, paths, environment, command: "pi-suite tui" };
        Ok((Agent::new(setup, engine)?, demo))
    }
}

pub fn run(args: impl IntoIterator<Item = OsString>) -> Result<ExitCode, Failure> {
    let mut args: Vec<OsString> = args.into_iter().collect();
    let options = Options::parse(args.clone())?;
    let paths = Paths::of_user()?;
    let pi = setup::get_pi(&paths, if options.is_demo { Install::Yes } else { Install::Ask })?;
    let mode = options.pi_args.mode(io::stdin().is_terminal() && io::stdout().is_terminal());
    if let Some(name) = &options.worktree {
        if options.is_demo || mode == Mode::Plain {
            return Err(TuiError::WorktreeWithoutConversation.into());
        }
        let notes = text::inert(&worktree::enter_for_messages(name, &options.pi_args.messages(), &paths)?.join("\n"));
        if !notes.is_empty() {
            eprintln!("{notes}");
            args.insert(0, format!("{NOTES}={notes}").into());
        }
    }
    match mode {
        Mode::Plain if options.is_demo => Err(TuiError::DemoWithoutConversation.into()),
        Mode::Plain => Err(pi.command().args(options.pi_args.iter()).exec().into()),
        Mode::Streams => run_on_streams(options, pi),
        Mode::Interactive => {
            if !options.is_demo
                && let Some(live) = attach::offer(&options.pi_args, &paths)?
            {
                return client::run(Target::Live(live.connect()?), &paths);
            }
            let mut command = launch::host_command(".".as_ref(), ["tui"]);
            command.args(args);
            client::run(Target::New { command: Box::new(command), pi }, &paths)
        }
    }
}

fn run_on_streams(options: Options, pi: Pi) -> Result<ExitCode, Failure> {
    let (agent, demo) = options.create_agent(pi, PiMode::SharedStreams)?;
    let ending = print_mode::run(agent)?;
    let message = if demo.is_some() { DEMO_IS_OVER } else { "" };
    drop(demo);
    if matches!(ending, Ending::NotStarted(_)) {
        return Err(TuiError::PiNotStarted(ending).into());
    }
    Ok(client::exit_as(&ending, message))
}

/// Runs the agent of an interactive `pi-suite tui`, in the host that the client has started for it.
pub fn host(args: impl IntoIterator<Item = OsString>, pi: Pi, starter: Visitor) {
    let mut notes = None;
    let prepare = || -> Result<_, Failure> {
        let mut options = Options::parse(args)?;
        notes = options.notes.take();
        let (mut agent, mut demo) = options.create_agent(pi, PiMode::Pty)?;
        if let Some(demo) = &mut demo {
            agent.use_list_in(Paths::of_user()?);
            demo.remove_later_if_new(&agent.list_folder());
        }
        // With a terminal, an agent is of use even if it cannot be listed. It then refuses to be detached.
        if let Err(error) = agent.join_list()
            && !matches!(starter, Visitor::Attach(_))
        {
            return Err(error.into());
        }
        Ok((agent, demo))
    };
    let (mut agent, demo) = match prepare() {
        Ok(prepared) => prepared,
        Err(error) => {
            let _ = starter.connection().send(&ToClient::failure(error));
            return;
        }
    };
    let mut app = App::new(&mut agent, if demo.is_some() { Role::Demo } else { Role::Conversation });
    match starter {
        Visitor::Attach(terminal) => app.attach(&mut agent, terminal),
        Visitor::Start(starter) => agent.answer_starter(&starter),
        Visitor::Stop(_) | Visitor::Tell(..) | Visitor::Order(..) => return,
    }
    app.clear_pane();
    if let Some(notes) = notes {
        app.warn(notes);
    }

    let last_message = match agent.run(&mut app) {
        Err(error) => ToClient::failure(error),
        Ok(ending @ Ending::NotStarted(_)) => ToClient::failure(TuiError::PiNotStarted(ending)),
        Ok(ending) if demo.is_some() => ToClient::Ended { ending, message: DEMO_IS_OVER.to_owned() },
        Ok(ending) if agent.was_stopped() => {
            ToClient::Ended { ending, message: format!("{} was ended by pi-suite stop.", agent.name()) }
        }
        Ok(ending) => ToClient::Ended { ending, message: String::new() },
    };
    let farewell = app.finish(&agent);
    drop(agent);
    drop(demo);
    farewell.send(&last_message);
}
