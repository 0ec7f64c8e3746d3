//! `pi-suite setup`, and how the other subcommands get a pi.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use pi_suite::config::paths::Paths;
use pi_suite::pi::install::{self, InstallError, Missing, Pi};

use super::Failure;

/// Whether a missing pi may be installed.
#[derive(PartialEq, Eq)]
pub enum Install {
    Yes,
    Ask,
    No,
}

#[derive(Debug, thiserror::Error)]
pub enum NoPi {
    #[error(transparent)]
    NotInstallable(Missing),
    #[error("{0}\nNothing was installed, since there is nobody to ask.")]
    NobodyToAsk(Missing),
    #[error("nothing was installed")]
    Declined,
    #[error(transparent)]
    AnswerUnreadable(#[from] io::Error),
    #[error(transparent)]
    InstallFailed(#[from] Box<InstallError>),
}

pub fn run() -> Result<ExitCode, Failure> {
    let pi = get_pi(&Paths::of_user()?, Install::Yes)?;
    println!("pi {} is ready. Start it with: pi-suite tui", pi.version);
    Ok(ExitCode::SUCCESS)
}

pub fn get_pi(paths: &Paths, install: Install) -> Result<Pi, NoPi> {
    let missing = match install::find(paths) {
        Ok(pi) => return Ok(pi),
        Err(missing) if missing.installable() => missing,
        Err(missing) => return Err(NoPi::NotInstallable(missing)),
    };
    let can_ask = io::stdin().is_terminal() && io::stderr().is_terminal();
    if install == Install::No || (install == Install::Ask && !can_ask) {
        return Err(NoPi::NobodyToAsk(missing));
    }
    eprintln!("{missing}");
    if install == Install::Ask && !user_agrees("Install now?")? {
        return Err(NoPi::Declined);
    }
    Ok(install::install(paths, &mut |line| eprintln!("{line}")).map_err(Box::new)?)
}

pub fn user_agrees(question: &str) -> io::Result<bool> {
    eprint!("{question} [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
