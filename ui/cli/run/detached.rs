//! `pi-suite run --detach`: the same run in a host of its own.

use std::io::{self, Write};
use std::process::ExitCode;

use pi_suite::detach::connection::Connection;
use pi_suite::detach::launch::DetachedStartError;
use pi_suite::detach::messages::ToClient;
use pi_suite::features::agents::ReadyRun;
use pi_suite::features::agents::io::launch;
use pi_suite::os::Environment;
use pi_suite::os::process::Ending;
use pi_suite::pi::install::Pi;
use pi_suite::text;
use serde_json::json;

use super::{BAD_USAGE, FAILED, UsageError};
use crate::cli::{Failure, client, print};

/// One piece of progress is cut to this length.
const MOST_CHARACTERS: usize = 4000;

/// Starts a host for the run, and prints the agent's name once its run can be left alone.
pub fn start(ready: &ReadyRun, here: &Environment, pi: &Pi, json: bool) -> Result<ExitCode, Failure> {
    match launch::start_detached(ready, here, pi, |text| drop(writeln!(io::stderr(), "{}", text::inert(text)))) {
        Ok(name) if json => print(&format!("{}\n", json!({"event": "detached", "name": name})))?,
        Ok(name) => print(&format!("{}\n", text::inert(&name)))?,
        Err(DetachedStartError::Ended { ending, message }) => return Ok(client::exit_as(&ending, &message)),
        Err(error) => return Err(error.into()),
    }
    Ok(ExitCode::SUCCESS)
}

/// The process that has started this host. It waits until the run can be left alone, or has been refused. If it goes
/// away sooner, the run goes on.
pub struct Starter(pub Connection);

impl Starter {
    /// Passes on what would have gone to stderr.
    pub fn tell(&self, text: &str) {
        let text: String = text.trim_end().chars().take(MOST_CHARACTERS).collect();
        if !text.is_empty() {
            let _ = self.0.send(&ToClient::Progress { text });
        }
    }

    /// `result` is how the host's `pi-suite run` ended, before its run could be left alone.
    pub fn tell_of_refusal(self, result: Result<u8, Failure>) {
        let (status, message) = match result {
            Ok(status) => (status, String::new()),
            Err(error) => (if error.is::<UsageError>() { BAD_USAGE } else { FAILED }, format!("pi-suite: {error}")),
        };
        let _ = self.0.send(&ToClient::Ended { ending: Ending::Exit(status.into()), message });
    }
}
