//! Runs a program to its end, or to a time limit. Every program that a thread waits for is run this way.

use std::fs::File;
use std::io::{self, PipeReader, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::keeper;
use super::pipes::{self, OutputPipe};
use super::process::{self, Attach, Cleanup, Ending, Process, Streams};
use super::signals::has_controlling_terminal;
use crate::text;

type Relay<'a> = &'a mut dyn FnMut(&[u8]);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Supervision {
    /// The program runs under a keeper, and has no terminal.
    Keeper,
    /// The same, and whatever the program leaves running ends with it.
    KeeperEndingStrays,
    /// The program runs under a keeper, and may ask for a passphrase on pi-suite's terminal, if there is one.
    KeeperAndTerminal,
    /// The program has no keeper, which saves a process. If pi-suite is killed, it runs on to its own end.
    Direct,
}

pub enum ProgramInput {
    Bytes(Vec<u8>),
    File(File),
}

/// A program to run. Change the fields that [`TimedProgram::new`] does not set as you need them.
pub struct TimedProgram {
    pub command: Command,
    pub limit: Duration,
    pub supervision: Supervision,
    pub input: ProgramInput,
    /// Both streams of output lead here. With `None`, they are collected.
    pub prints_to: Option<OwnedFd>,
    /// At most this much of each stream is collected.
    pub kept_bytes: usize,
    pub interrupt: Interrupt,
}

/// With this, another thread ends a program before its limit, or as soon as it has started.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<Mutex<InterruptState>>);

#[derive(Default)]
struct InterruptState {
    is_raised: bool,
    program: Weak<Handle>,
}

impl Interrupt {
    pub fn raise(&self) {
        self.change(|state| state.is_raised = true);
    }

    pub fn is_raised(&self) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).is_raised
    }

    fn change(&self, change: impl FnOnce(&mut InterruptState)) {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut state);
        if let Some(program) = state.program.upgrade().filter(|_| state.is_raised) {
            program.end();
        }
    }
}

pub struct ProgramOutput {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// Each message continues a sentence that has named the program.
#[derive(Debug, thiserror::Error)]
pub enum Unfinished {
    #[error("could not be started: {0}")]
    NotStarted(#[from] io::Error),
    #[error("was ended at its time limit of {}", text::duration((*.0).try_into().unwrap_or_default()))]
    TimedOut(Duration),
}

impl TimedProgram {
    pub fn new(command: Command, limit: Duration) -> Self {
        Self {
            command,
            limit,
            supervision: Supervision::Keeper,
            input: ProgramInput::Bytes(Vec::new()),
            prints_to: None,
            kept_bytes: usize::MAX,
            interrupt: Interrupt::default(),
        }
    }

    /// At the time limit, the program is ended with all that it started.
    pub fn run(self) -> Result<ProgramOutput, Unfinished> {
        self.run_with(None)
    }

    /// The same, but all that the program prints is passed on in the order of printing, and none of it is collected.
    pub fn run_and_relay(self, on_output: Relay) -> Result<Ending, Unfinished> {
        Ok(self.run_with(Some(on_output))?.ending)
    }

    fn run_with(self, mut relay: Option<Relay>) -> Result<ProgramOutput, Unfinished> {
        let (stdout_reader, stdout_writer) = io::pipe()?;
        let (stderr_reader, stderr_writer) = io::pipe()?;
        let (stdout, stderr) = match self.prints_to {
            Some(target) => (target.try_clone()?.into(), target.into()),
            None if relay.is_some() => (stdout_writer.try_clone()?.into(), stdout_writer.into()),
            None => (stdout_writer.into(), stderr_writer.into()),
        };
        let streams = Streams { stdin: self.input.into_stdin()?, stdout, stderr };
        let child = Awaited::start(self.command, streams, self.supervision)?;
        self.interrupt.change(|state| state.program = Arc::downgrade(&child.handle));

        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        let keep = |kept: &mut Vec<u8>, bytes: &[u8]| {
            kept.extend_from_slice(bytes);
            kept.truncate(self.kept_bytes);
        };
        let mut on_stdout = |bytes: &[u8]| match &mut relay {
            Some(relay) => relay(bytes),
            None => keep(&mut stdout, bytes),
        };
        let outputs = [
            OutputPipe { reader: stdout_reader, on_output: &mut on_stdout },
            OutputPipe { reader: stderr_reader, on_output: &mut |bytes| keep(&mut stderr, bytes) },
        ];
        if !pipes::read_until(child.end.as_fd(), outputs.into(), Instant::now().checked_add(self.limit)) {
            child.end_now();
            return Err(Unfinished::TimedOut(self.limit));
        }
        match serde_json::from_reader(io::BufReader::new(child.end)).map_err(io::Error::from)? {
            Ending::NotStarted(why) => Err(io::Error::other(why).into()),
            ending => Ok(ProgramOutput { ending, stdout, stderr }),
        }
    }
}

impl ProgramInput {
    fn into_stdin(self) -> io::Result<Stdio> {
        match self {
            Self::File(file) => Ok(file.into()),
            Self::Bytes(bytes) if bytes.is_empty() => Ok(Stdio::null()),
            Self::Bytes(bytes) => {
                let (reader, mut writer) = io::pipe()?;
                // If the program stops reading, its ending says why.
                thread::spawn(move || writer.write_all(&bytes));
                Ok(reader.into())
            }
        }
    }
}

/// A program for whose end a thread is waiting.
struct Awaited {
    handle: Arc<Handle>,
    /// The thread writes the program's ending into this pipe.
    end: PipeReader,
}

enum Handle {
    Keeper(Process),
    ProcessGroup(Pid),
}

impl Handle {
    fn end(&self) {
        match self {
            Self::Keeper(process) => process.end(),
            Self::ProcessGroup(group) => drop(killpg(*group, Signal::SIGKILL)),
        }
    }
}

impl Awaited {
    fn start(mut command: Command, streams: Streams, supervision: Supervision) -> io::Result<Self> {
        let (end, writer) = io::pipe()?;
        let announce = move |ending: Ending| (&writer).write_all(&serde_json::to_vec(&ending)?);
        if supervision == Supervision::Direct || !keeper::is_available() {
            streams.connect(&mut command);
            let mut child = command.process_group(0).spawn()?;
            let group = Pid::from_raw(child.id() as i32);
            thread::spawn(move || announce(child.wait()?.into()));
            return Ok(Self { handle: Arc::new(Handle::ProcessGroup(group)), end });
        }
        let shares_terminal = supervision == Supervision::KeeperAndTerminal && has_controlling_terminal();
        let attach = if shares_terminal { Attach::Terminal(streams) } else { Attach::Pipes(streams) };
        let cleanup = Cleanup { ends_strays: supervision == Supervision::KeeperEndingStrays, ..Cleanup::default() };
        let (process, reports) = process::spawn(&command, attach, cleanup)?;
        thread::spawn(move || announce(reports.ending()));
        Ok(Self { handle: Arc::new(Handle::Keeper(process)), end })
    }

    /// The wait is limited, because no signal ends a process that is stuck in the kernel, as on a lost network share.
    fn end_now(&self) {
        self.handle.end();
        pipes::read_until(self.end.as_fd(), Vec::new(), Some(Instant::now() + keeper::GRACE * 2));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, limit: Duration) -> TimedProgram {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        TimedProgram::new(command, limit)
    }

    #[test]
    fn input_and_output_larger_than_a_pipe_arrive_whole() {
        let bytes: Vec<u8> = (0..=255).cycle().take(3 << 20).collect();
        let mut program = shell("cat; echo complaint >&2; exit 3", Duration::MAX);
        program.input = ProgramInput::Bytes(bytes.clone());
        let output = program.run().unwrap();
        assert!(output.stdout == bytes);
        assert_eq!((output.ending, &output.stderr[..]), (Ending::Exit(3), &b"complaint\n"[..]));
    }

    #[test]
    fn a_program_is_over_when_it_exits_though_its_daemon_keeps_the_pipes() {
        let (hold, _release) = io::pipe().unwrap();
        let mut program = shell("exec 3<&0; cat <&3 & echo done", Duration::MAX);
        program.input = ProgramInput::File(OwnedFd::from(hold).into());
        assert_eq!(program.run().unwrap().stdout, b"done\n");
    }

    #[test]
    fn the_limit_ends_a_program_that_never_stops_printing_with_its_children() {
        let (mut printed, writer) = io::pipe().unwrap();
        let limit = Duration::from_millis(100);
        let mut with_child = shell("tail -f /dev/null & wait", limit);
        with_child.prints_to = Some(writer.into());
        for program in [with_child, TimedProgram { kept_bytes: 10, ..shell("yes", limit) }] {
            assert_eq!(program.run().err().unwrap().to_string(), "was ended at its time limit of 0.1s");
        }
        // The pipe closes only when the child has ended too.
        assert_eq!(io::copy(&mut printed, &mut io::sink()).unwrap(), 0);
    }
}
