//! One call of git: its arguments, its input, its time limit, and what its status means.

use std::ffi::OsStr;
use std::process::Command;
use std::time::Duration;

use bstr::{BString, ByteSlice};

use super::{Git, GitError, ObjectId, fields};
use crate::os::process::Ending;
use crate::os::timed::{ProgramInput, ProgramOutput, Supervision, TimedProgram, Unfinished};
use crate::text;

/// This leaves room for listing millions of files from a cold network share.
const QUICK_LIMIT: Duration = Duration::from_mins(5);
/// A hook may run a whole test suite, and a filter may download large files.
const SLOW_LIMIT: Duration = Duration::from_hours(1);
/// A number of seconds in this variable replaces both limits.
const LIMIT_VARIABLE: &str = "PI_SUITE_GIT_TIMEOUT";
/// This is enough for git's refusal of a folder, whose advice repeats the folder's path.
const QUOTED_CHARACTERS: usize = 600;

pub(super) struct GitCall {
    name: &'static str,
    command: Command,
    input: Vec<u8>,
    limit: Duration,
    supervision: Supervision,
}

impl Git {
    /// A command that runs no hook or filter and reads no file of the work tree. Checkpoints are taken with these
    /// between every two steps of a run, so they get no keeper, which would cost more than the command itself.
    pub(super) fn quick(&self, name: &'static str) -> GitCall {
        self.call(name, QUICK_LIMIT, Supervision::Direct)
    }

    /// A command that may take long, or may run the user's hooks, filters or signing program. It runs under a keeper.
    pub(super) fn slow(&self, name: &'static str) -> GitCall {
        self.call(name, SLOW_LIMIT, Supervision::KeeperAndTerminal)
    }

    fn call(&self, name: &'static str, default_limit: Duration, supervision: Supervision) -> GitCall {
        let mut command = self.environment.command("git");
        command.arg("--no-optional-locks");
        for setting in &self.settings {
            command.args(["-c", setting]);
        }
        command.arg(name);
        // Errors must be in English, since one is told apart by its words.
        command.env("LC_ALL", "C").env("GIT_FLUSH", "0");
        // A partial clone would otherwise fetch the objects that it lacks.
        command.env("GIT_NO_LAZY_FETCH", "1");
        // These change what a path means, and check-ignore refuses to run with any of them.
        for kind in ["LITERAL", "GLOB", "NOGLOB", "ICASE"] {
            command.env_remove(format!("GIT_{kind}_PATHSPECS"));
        }
        let limit = self.chosen_limit().unwrap_or(default_limit);
        GitCall { name, command, input: Vec::new(), limit, supervision }
    }

    fn chosen_limit(&self) -> Option<Duration> {
        let seconds: u32 = self.variable(LIMIT_VARIABLE)?.to_str()?.parse().ok()?;
        (seconds > 0).then(|| Duration::from_secs(seconds.into()))
    }
}

impl GitCall {
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(mut self, bytes: &[u8]) -> Self {
        self.input.extend(bytes);
        self
    }

    /// Gives git each of `records`, followed by the byte `end`.
    pub fn records(mut self, records: impl IntoIterator<Item = impl AsRef<[u8]>>, end: u8) -> Self {
        for record in records {
            self.input.extend(record.as_ref());
            self.input.push(end);
        }
        self
    }

    pub fn run(self) -> Result<(), GitError> {
        self.bytes().map(drop)
    }

    /// For a command that works through its input, and so has nothing to do without any.
    pub fn run_if_given_input(self) -> Result<(), GitError> {
        if self.input.is_empty() { Ok(()) } else { self.run() }
    }

    pub fn bytes(self) -> Result<Vec<u8>, GitError> {
        Ok(self.finish(&[0])?.stdout)
    }

    /// What git printed, without the last line break.
    pub fn text(self) -> Result<String, GitError> {
        Ok(self.bytes()?.to_str_lossy().trim_end_matches('\n').to_owned())
    }

    pub fn id(self) -> Result<ObjectId, GitError> {
        ObjectId::parse(&self.bytes()?)
    }

    /// For a command that closes each path with a zero byte.
    pub fn paths(self) -> Result<Vec<BString>, GitError> {
        Ok(fields(&self.bytes()?).map(BString::from).collect())
    }

    /// For a command that says "no" or "none" with status 1.
    pub fn answer(self) -> Result<Option<Vec<u8>>, GitError> {
        let output = self.finish(&[0, 1])?;
        Ok(output.ending.is_success().then_some(output.stdout))
    }

    /// Any status that is not among `expected` is a failure.
    pub fn finish(self, expected: &[i32]) -> Result<ProgramOutput, GitError> {
        let Self { name, command, input, limit, supervision } = self;
        let program =
            TimedProgram { input: ProgramInput::Bytes(input), supervision, ..TimedProgram::new(command, limit) };
        let output = program.run().map_err(|unfinished| match unfinished {
            Unfinished::NotStarted(error) => GitError::NotRun(error),
            Unfinished::TimedOut(_) => {
                GitError::TimedOut { command: name, limit: limit.try_into().unwrap_or_default() }
            }
        })?;
        if matches!(output.ending, Ending::Exit(status) if expected.contains(&status)) {
            return Ok(output);
        }
        if output.stderr.contains_str("not a git repository") {
            return Err(GitError::NotARepository);
        }
        let words = text::preview(&output.stderr.to_str_lossy(), QUOTED_CHARACTERS);
        Err(GitError::Failed(if words.is_empty() { format!("{name} {}", output.ending) } else { words }))
    }
}
