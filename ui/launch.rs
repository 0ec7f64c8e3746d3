//! Gets pi, and starts it in the way that its arguments and the streams call for.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use pi_suite::config::paths::Paths;
use pi_suite::demo::Demo;
use pi_suite::engine::Engine;
use pi_suite::host::process::Ending;
use pi_suite::host::{Host, Place, Setup, streams};
use pi_suite::pi::args::{Args, Mode};
use pi_suite::pi::install::{self, Pi};
use pi_suite::plan::PlanSource;

use crate::app;
use crate::cli::Failure;

const DEMO: &str = "--demo";
const PLAN: &str = "--plan";
const PLAN_FILE: &str = "--revdiff-plan";

pub fn tui(args: impl IntoIterator<Item = OsString>) -> Result<ExitCode, Failure> {
    let mut args = Args::parse(args, &[DEMO, PLAN, PLAN_FILE]);
    let is_demo = args.take(DEMO);
    let way = match [PLAN, PLAN_FILE].map(|flag| args.take(flag)) {
        [true, true] => return Err(format!("give {PLAN} or {PLAN_FILE}, not both").into()),
        [talk, file] => talk.then_some(PlanSource::Conversation).or(file.then_some(PlanSource::File)),
    };
    let paths = Paths::of_user()?;
    let pi = get_pi(&paths, if is_demo { Install::Yes } else { Install::Ask })?;
    let mut demo = is_demo.then(Demo::create).transpose()?;
    let (paths, place) = match &demo {
        Some(demo) => (demo.paths(), Place { folder: demo.project().to_owned(), env: demo.env() }),
        None => (paths, Place::here()?),
    };
    let mode = args.mode(io::stdin().is_terminal() && io::stdout().is_terminal());
    let mut engine = Engine::new(mode == Mode::Interactive);
    way.into_iter().for_each(|way| engine.plan_from_start(way));
    let ending = match mode {
        Mode::Plain if demo.is_none() => return Err(pi.command().args(args.iter()).exec().into()),
        Mode::Plain => return Err("--demo opens a conversation, and cannot go with these arguments".into()),
        Mode::Streams => {
            streams::run(&mut Host::new(Setup::new(pi, paths, place)?, engine)?, &args, |notice| eprintln!("{notice}"))?
        }
        Mode::Interactive => app::run(Host::new(Setup::new(pi, paths, place)?, engine)?, args, is_demo)?,
    };
    if demo.take().is_some() {
        eprintln!("The demo's project and conversation have been removed. In a project of your own, run: pi-suite tui");
    }
    match ending {
        Ending::NotStarted(_) => return Err(format!("pi {ending}").into()),
        // Ending as pi did lets a shell tell an interrupt from an exit, and stop the script around it.
        Ending::Signal(signal) => signal_hook::low_level::emulate_default_handler(signal).unwrap_or_default(),
        Ending::Exit(_) => {}
    }
    Ok(ending.code().into())
}

pub fn setup() -> Result<ExitCode, Failure> {
    let pi = get_pi(&Paths::of_user()?, Install::Yes)?;
    println!("pi {} is ready. Start it with: pi-suite tui", pi.version);
    Ok(ExitCode::SUCCESS)
}

/// Whether a missing pi may be installed.
#[derive(PartialEq, Eq)]
pub enum Install {
    Yes,
    Ask,
    No,
}

pub fn get_pi(paths: &Paths, install: Install) -> Result<Pi, Failure> {
    let missing = match install::find(paths) {
        Ok(pi) => return Ok(pi),
        Err(missing) if missing.installable() => missing,
        Err(missing) => return Err(missing.to_string().into()),
    };
    if install == Install::No || (install == Install::Ask && !(io::stdin().is_terminal() && io::stderr().is_terminal()))
    {
        return Err(format!("{missing}\nNothing was installed, since there is nobody to ask.").into());
    }
    eprintln!("{missing}");
    if install == Install::Ask {
        eprint!("Install now? [y/N] ");
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
        if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
            return Err("nothing was installed".into());
        }
    }
    Ok(install::install(paths, &mut |line| eprintln!("{line}"))?)
}
