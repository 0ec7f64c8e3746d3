//! `pi-suite tui`: starts pi in the way that its arguments and the streams call for.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use pi_suite::agent::{Agent, PiMode, Setup};
use pi_suite::config::paths::Paths;
use pi_suite::demo::Demo;
use pi_suite::engine::Engine;
use pi_suite::host::Environment;
use pi_suite::host::process::Ending;
use pi_suite::pi::args::{Args, Mode};
use pi_suite::plan::PlanSource;

use super::setup::{self, Install};
use super::{Failure, print_mode};
use crate::app;

const DEMO: &str = "--demo";
const PLAN: &str = "--plan";
const PLAN_FILE: &str = "--revdiff-plan";

#[derive(Debug, thiserror::Error)]
enum TuiError {
    #[error("give {PLAN} or {PLAN_FILE}, not both")]
    TwoPlanModes,
    #[error("{DEMO} opens a conversation, and cannot go with these arguments")]
    DemoWithoutConversation,
    #[error("pi {0}")]
    PiNotStarted(Ending),
}

pub fn run(args: impl IntoIterator<Item = OsString>) -> Result<ExitCode, Failure> {
    let mut args = Args::parse(args, &[DEMO, PLAN, PLAN_FILE]);
    let is_demo = args.take(DEMO);
    let plan_mode = match (args.take(PLAN), args.take(PLAN_FILE)) {
        (true, true) => return Err(TuiError::TwoPlanModes.into()),
        (true, false) => Some(PlanSource::Conversation),
        (false, true) => Some(PlanSource::File),
        (false, false) => None,
    };
    let users_paths = Paths::of_user()?;
    let pi = setup::get_pi(&users_paths, if is_demo { Install::Yes } else { Install::Ask })?;
    let is_interactive = match args.mode(io::stdin().is_terminal() && io::stdout().is_terminal()) {
        Mode::Plain if is_demo => return Err(TuiError::DemoWithoutConversation.into()),
        Mode::Plain => return Err(pi.command().args(args.iter()).exec().into()),
        Mode::Streams => false,
        Mode::Interactive => true,
    };

    let demo = if is_demo { Some(Demo::create()?) } else { None };
    let (paths, environment) = match &demo {
        Some(demo) => (demo.paths(), Environment { folder: demo.project().to_owned(), env: demo.env() }),
        None => (users_paths, Environment::here()?),
    };
    let mut engine = Engine::new(is_interactive);
    if let Some(plan_mode) = plan_mode {
        engine.plan_from_start(plan_mode);
    }
    let mode = if is_interactive { app::pi_mode() } else { PiMode::SharedStreams };
    let agent = Agent::new(Setup { pi, args, mode, paths, environment, command: "pi-suite tui" }, engine)?;
    let ending = if is_interactive { app::run(agent, is_demo)? } else { print_mode::run(agent)? };
    if let Some(demo) = demo {
        drop(demo);
        eprintln!("The demo's project and conversation have been removed. In a project of your own, run: pi-suite tui");
    }
    match ending {
        Ending::NotStarted(_) => return Err(TuiError::PiNotStarted(ending).into()),
        // Ending as pi did lets a shell tell an interrupt from an exit, and stop the script around it.
        Ending::Signal(signal) => signal_hook::low_level::emulate_default_handler(signal).unwrap_or_default(),
        Ending::Exit(_) => {}
    }
    Ok(ending.code().into())
}
