//! Runs the user's `notify` program once, under a keeper.

use std::cell::RefCell;
use std::io::{self, Seek, Write};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use serde_json::Value;

use crate::config::settings::CommandLine;
use crate::os::Environment;
use crate::os::process::{self, Attach, Cleanup, Ending};
use crate::text;

const TIME_LIMIT: Duration = Duration::from_secs(10);
/// This much of the program's output is kept, to say why it failed.
const KEPT_BYTES: usize = 2000;

/// Each message continues a sentence about the program.
#[derive(Debug, thiserror::Error)]
pub enum NotifyError {
    #[error("could not be started: {0}.")]
    NotStarted(#[from] io::Error),
    #[error("was ended after {} seconds.", TIME_LIMIT.as_secs())]
    TimedOut,
    #[error("{}", format!("{ending}. {output}").trim_end())]
    Failed { ending: Ending, output: String },
}

pub fn run(command_line: &CommandLine, event: &Value, environment: &Environment) -> Result<(), NotifyError> {
    // With a file for its input, a program that does not read holds nothing up.
    let mut input = tempfile::tempfile()?;
    input.write_all(format!("{event}\n").as_bytes())?;
    input.rewind()?;

    let mut command = environment.command(&command_line.program);
    command.args(&command_line.args);
    let (output, writer) = io::pipe()?;
    let attach = Attach::Pipes { stdin: input.into(), stderr: writer.try_clone()?.into(), stdout: writer.into() };
    let (program, reports) = process::spawn(&command, attach, Cleanup::default())?;

    let (sender, ended) = mpsc::channel();
    thread::spawn(move || {
        let printed = RefCell::new(Vec::new());
        let on_output = |bytes: Vec<u8>| {
            let mut printed = printed.borrow_mut();
            printed.extend(bytes);
            printed.truncate(KEPT_BYTES);
        };
        let on_end = |ending| drop(sender.send((ending, printed.take())));
        reports.relay(output, on_output, on_end);
    });
    match ended.recv_timeout(TIME_LIMIT) {
        Ok((ending, _)) if ending.is_success() => Ok(()),
        Ok((ending, printed)) => {
            Err(NotifyError::Failed { ending, output: text::preview(&String::from_utf8_lossy(&printed), 200) })
        }
        Err(_) => {
            program.end();
            Err(NotifyError::TimedOut)
        }
    }
}
