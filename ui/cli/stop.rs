//! `pi-suite stop`: ends a live agent, or takes one that has exited off the list.

use std::process::ExitCode;

use pi_suite::config::paths::Paths;
use pi_suite::detach::{self, State};
use pi_suite::text;

use super::{Failure, print};

#[derive(Debug, thiserror::Error)]
#[error("{0} is ending already, or runs in print mode, where only a signal ends it")]
struct NotStoppable(String);

pub fn run(name: &str) -> Result<ExitCode, Failure> {
    let paths = Paths::of_user()?;
    let agent = detach::find(&paths, name)?;
    let name = &agent.name;
    let message = if agent.is_live() {
        agent.stop()?;
        match detach::find(&paths, name).ok().and_then(|exited| exited.resume) {
            Some(command) => format!("Stopped {name}. To go on with its run:\n  {command}\n"),
            None => format!("Stopped {name}.\n"),
        }
    } else if agent.state == State::Working {
        return Err(NotStoppable(agent.name).into());
    } else {
        agent.dismiss(&paths)?;
        format!("{name} had exited, and is now off the list. Its report and its conversation are kept.\n")
    };
    print(&text::inert(&message))?;
    Ok(ExitCode::SUCCESS)
}
