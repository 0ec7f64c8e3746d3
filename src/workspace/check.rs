//! Runs a project's check in a workspace.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::Duration;

use super::Workspace;
use crate::os::output::Output;
use crate::os::timed::TimedProgram;

/// A check gets this long, unless the user has chosen a limit.
pub const DEFAULT_LIMIT: Duration = Duration::from_hours(1);
const SHOWN_LINES: usize = 60;
const READ_BYTES: u64 = 64 << 10;

#[derive(Debug, Clone, PartialEq)]
pub struct Check {
    /// The command as the user wrote it.
    pub line: String,
    pub argv: Vec<String>,
    /// Where it runs, from the top of the project.
    pub folder: PathBuf,
    pub limit: Duration,
}

#[derive(Debug)]
pub struct CheckFailure {
    /// Such as "exited with status 1".
    pub what_happened: String,
    /// The end of what it printed, as inert text.
    pub output: String,
}

impl Check {
    /// Returns `None` if the check passes.
    pub fn failure_in(&self, workspace: &Workspace) -> io::Result<Option<CheckFailure>> {
        let (program, args) = self.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut log = tempfile::tempfile_in(&workspace.folder.path)?;
        let mut timed = TimedProgram::new(workspace.command(&self.folder, program, args), self.limit);
        timed.prints_to = Some(log.try_clone()?.into());
        let what_happened = match timed.run() {
            Ok(output) if output.ending.is_success() => return Ok(None),
            Ok(output) => output.ending.to_string(),
            Err(unfinished) => unfinished.to_string(),
        };
        Ok(Some(CheckFailure { what_happened, output: last_lines(&mut log)? }))
    }
}

fn last_lines(log: &mut File) -> io::Result<String> {
    log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(READ_BYTES)))?;
    let mut bytes = Vec::new();
    log.take(READ_BYTES).read_to_end(&mut bytes)?;
    let mut output = Output::default();
    output.push(&bytes);
    Ok(output.last_lines(SHOWN_LINES))
}
