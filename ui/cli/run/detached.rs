//! `pi-suite run --detach`: the same run in a host of its own.

use std::process::ExitCode;

use pi_suite::detach::connection::Connection;
use pi_suite::detach::launch::DetachedStartError;
use pi_suite::detach::messages::ToClient;
use pi_suite::features::agents::io::launch::CheckedRun;
use pi_suite::os::process::Ending;
use pi_suite::pi::install::Pi;
use pi_suite::text;
use serde_json::json;

use super::{BAD_USAGE, FAILED, UsageError};
use crate::cli::{Failure, client, print};

/// Of what is said before the run begins, this much is kept for the starter.
const MAX_KEPT_BYTES: usize = 16 << 10;

/// Starts a host for the run, and prints the agent's name once its run has begun.
pub fn start(run: &CheckedRun, pi: &Pi, json: bool) -> Result<ExitCode, Failure> {
    match run.start_detached(pi) {
        Ok(name) if json => print(&format!("{}\n", json!({"event": "detached", "name": name})))?,
        Ok(name) => print(&format!("{}\n", text::inert(&name)))?,
        Err(DetachedStartError::Ended { ending, message }) => return Ok(client::exit_as(&ending, &message)),
        Err(error) => return Err(error.into()),
    }
    Ok(ExitCode::SUCCESS)
}

/// The process that has started this host. It waits until the run has begun, or has been refused.
pub struct Starter {
    pub connection: Connection,
    /// What would have gone to stderr so far.
    said: String,
}

impl Starter {
    pub fn new(connection: Connection) -> Self {
        Self { connection, said: String::new() }
    }

    pub fn keep(&mut self, text: &str) {
        if self.said.len() < MAX_KEPT_BYTES {
            self.said.extend(text.trim_end().chars().take(MAX_KEPT_BYTES));
            self.said.push('\n');
        }
    }

    /// `result` is how the host's `pi-suite run` ended, without having begun its run.
    pub fn tell_of_refusal(mut self, result: Result<u8, Failure>) {
        let status = result.unwrap_or_else(|error| {
            self.said += &format!("pi-suite: {error}");
            if error.is::<UsageError>() { BAD_USAGE } else { FAILED }
        });
        let message = self.said.trim_end().to_owned();
        let _ = self.connection.send(&ToClient::Ended { ending: Ending::Exit(status.into()), message });
    }
}
