//! Runs the user's `notify` program once, under a keeper.

use std::io;
use std::time::Duration;

use serde_json::Value;

use crate::config::settings::CommandLine;
use crate::os::Environment;
use crate::os::process::Ending;
use crate::os::timed::{ProgramInput, ProgramOutput, TimedProgram, Unfinished};
use crate::text;

const TIME_LIMIT: Duration = Duration::from_secs(10);
/// This much of the program's output is kept, to say why it failed.
const KEPT_BYTES: usize = 2000;

/// Each message continues a sentence about the program.
#[derive(Debug, thiserror::Error)]
pub enum NotifyError {
    #[error("could not be started: {0}.")]
    NotStarted(io::Error),
    #[error("was ended after {} seconds.", TIME_LIMIT.as_secs())]
    TimedOut,
    #[error("{}", format!("{ending}. {output}").trim_end())]
    Failed { ending: Ending, output: String },
}

pub fn run(command_line: &CommandLine, event: &Value, environment: &Environment) -> Result<(), NotifyError> {
    let mut command = environment.command(&command_line.program);
    command.args(&command_line.args);
    let input = ProgramInput::Bytes(format!("{event}\n").into_bytes());
    let program = TimedProgram { input, kept_bytes: KEPT_BYTES, ..TimedProgram::new(command, TIME_LIMIT) };
    match program.run() {
        Ok(output) if output.ending.is_success() => Ok(()),
        Ok(ProgramOutput { ending, stdout, stderr }) => {
            let output = text::preview(&String::from_utf8_lossy(&[stdout, stderr].concat()), 200);
            Err(NotifyError::Failed { ending, output })
        }
        Err(Unfinished::NotStarted(error)) => Err(NotifyError::NotStarted(error)),
        Err(Unfinished::TimedOut(_)) => Err(NotifyError::TimedOut),
    }
}
