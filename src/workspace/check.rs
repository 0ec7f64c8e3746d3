//! Runs a project's check, or another command that has to pass.

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Workspace;
use crate::os::Environment;
use crate::os::output::Output;
use crate::os::timed::{Interrupt, Supervision, TimedProgram, Unfinished};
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

type OutputListener = Box<dyn Fn(&[u8]) + Send>;

/// Follows a check while it runs.
pub struct Onlooker {
    pub on_output: OutputListener,
    pub interrupt: Interrupt,
}

impl Default for Onlooker {
    fn default() -> Self {
        Self { on_output: Box::new(|_| {}), interrupt: Interrupt::default() }
    }
}

impl Check {
    /// Returns `None` if the check passes. Whatever it leaves running ends with it.
    pub fn failure_in(&self, workspace: &Workspace, onlooker: &Onlooker) -> io::Result<Option<CheckFailure>> {
        let (program, args) = self.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.failure_of(workspace.command(&self.folder, program, args)?, onlooker))
    }

    /// The same in the user's own folder, for a project that git does not hold.
    pub fn failure_in_place(&self, environment: &Environment, onlooker: &Onlooker) -> io::Result<Option<CheckFailure>> {
        let (program, args) = self.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut command = environment.command(program);
        command.args(args);
        Ok(self.failure_of(command, onlooker))
    }

    fn failure_of(&self, command: Command, onlooker: &Onlooker) -> Option<CheckFailure> {
        let mut timed = TimedProgram::new(command, self.limit);
        timed.supervision = Supervision::KeeperEndingStrays;
        timed.interrupt = onlooker.interrupt.clone();
        let mut output = Output::default();
        let ending = timed.run_and_relay(&mut |bytes| {
            output.push(bytes);
            (onlooker.on_output)(bytes);
        });
        let what_happened = match ending {
            Ok(ending) if ending.is_success() => return None,
            Ok(ending) => ending.to_string(),
            Err(Unfinished::TimedOut(limit)) => {
                format!("timed out after {}", text::duration(limit.try_into().unwrap_or_default()))
            }
            Err(unfinished) => unfinished.to_string(),
        };
        Some(CheckFailure { what_happened, output: output.last_lines(KEPT_LINES) })
    }
}
