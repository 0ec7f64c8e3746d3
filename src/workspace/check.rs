//! Runs a project's check, or another command that has to pass.

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Workspace;
use super::test_results::{TestReader, TestResults};
use crate::os::Environment;
use crate::os::output::Output;
use crate::os::process;
use crate::os::timed::{Interrupt, Supervision, TimedProgram, Unfinished};
use crate::sandbox::{Blanker, Policy, Refusal, Secrets};
use crate::text;

/// A check gets this long, unless the user has chosen a limit.
pub const DEFAULT_LIMIT: Duration = Duration::from_hours(1);
const KEPT_LINES: usize = 200;

#[derive(Debug, Clone, PartialEq)]
pub struct Check {
    /// The command as the user wrote it.
    pub line: String,
    pub argv: Vec<String>,
    /// Where it runs, from the top of the project.
    pub folder: PathBuf,
    pub limit: Duration,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckFailure {
    /// Such as "exited with status 1".
    pub what_happened: String,
    /// The end of what it printed, as inert text.
    pub output: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct CheckOutcome {
    /// There is none if the check has passed.
    pub failure: Option<CheckFailure>,
    pub tests: TestResults,
}

type Listener<T> = Box<dyn Fn(T) + Send>;

/// Confines a check, and follows it while it runs.
pub struct Supervisor {
    pub policy: Option<Policy>,
    pub secrets: Secrets,
    pub on_output: Listener<Vec<u8>>,
    pub on_refusal: Listener<Refusal>,
    pub interrupt: Interrupt,
}

impl Default for Supervisor {
    fn default() -> Self {
        let (secrets, interrupt) = Default::default();
        Self { policy: None, secrets, on_output: Box::new(drop), on_refusal: Box::new(drop), interrupt }
    }
}

impl Supervisor {
    fn launcher(&self) -> Vec<String> {
        self.policy.as_ref().map(Policy::launcher).unwrap_or_default()
    }
}

impl Check {
    /// Whatever it leaves running ends with it.
    pub fn run_in(&self, workspace: &Workspace, supervisor: &Supervisor) -> io::Result<CheckOutcome> {
        let (program, args) = self.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.run(workspace.command(&supervisor.launcher(), &self.folder, program, args)?, supervisor))
    }

    /// The same in the user's own folder, for a project that git does not hold.
    pub fn run_in_place(&self, environment: &Environment, supervisor: &Supervisor) -> io::Result<CheckOutcome> {
        let (program, args) = self.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let command = process::behind(&supervisor.launcher(), environment.command(program).args(args));
        Ok(self.run(command, supervisor))
    }

    fn run(&self, command: Command, supervisor: &Supervisor) -> CheckOutcome {
        let mut timed = TimedProgram::new(command, self.limit);
        timed.supervision = Supervision::KeeperEndingStrays;
        timed.interrupt = supervisor.interrupt.clone();
        let mut output = Output::default();
        let mut tests = TestReader::default();
        let mut pass_on = |bytes: Vec<u8>| {
            tests.push(&bytes);
            output.push(&bytes);
            (supervisor.on_output)(bytes);
        };
        let mut blanker = Blanker::new(supervisor.secrets.clone());
        let ending = timed.run_and_relay(&mut |bytes| pass_on(blanker.push(bytes)));
        pass_on(blanker.finish());

        let mut output = output.last_lines(KEPT_LINES);
        let refusals = supervisor.policy.as_ref().map(|policy| policy.refusals_in_output(&output)).unwrap_or_default();
        output.extend(Policy::explain(&refusals).map(|note| format!("\n\n{note}")));
        refusals.into_iter().for_each(&supervisor.on_refusal);
        let tests = tests.finish();
        let what_happened = match ending {
            Ok(ending) if ending.is_success() => return CheckOutcome { failure: None, tests },
            Ok(ending) => ending.to_string(),
            Err(Unfinished::TimedOut(limit)) => {
                format!("timed out after {}", text::duration(limit.try_into().unwrap_or_default()))
            }
            Err(unfinished) => unfinished.to_string(),
        };
        CheckOutcome { failure: Some(CheckFailure { what_happened, output }), tests }
    }
}
