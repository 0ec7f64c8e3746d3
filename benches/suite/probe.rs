//! A terminal that only notes when bytes arrive, so that it adds next to nothing to what it measures.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::BorrowedFd;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use portable_pty::{Child, CommandBuilder, PtySize, native_pty_system};

use crate::harness::timeout;

/// Ends each painting.
pub const PAINTED: &str = "\x1b[?2026l";

pub struct Probe {
    child: Box<dyn Child + Send + Sync>,
    input: File,
    output: Receiver<(Instant, Vec<u8>)>,
}

fn find(bytes: &[u8], text: &str) -> Option<usize> {
    bytes.windows(text.len()).position(|window| window == text.as_bytes())
}

impl Probe {
    pub fn start(command: &Command) -> Self {
        let pair = native_pty_system().openpty(PtySize { rows: 45, cols: 160, ..PtySize::default() }).unwrap();
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.cwd(command.get_current_dir().unwrap());
        builder.env_clear();
        for (name, value) in command.get_envs() {
            builder.env(name, value.unwrap());
        }
        let child = pair.slave.spawn_command(builder).unwrap();
        // SAFETY: the master is open until the end of this function.
        let master = unsafe { BorrowedFd::borrow_raw(pair.master.as_raw_fd().unwrap()) };
        let input = File::from(master.try_clone_to_owned().unwrap());
        let mut terminal = input.try_clone().unwrap();
        let (sender, output) = mpsc::channel();
        thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = terminal.read(&mut buffer) {
                let (at, bytes) = (Instant::now(), &buffer[..length]);
                for (query, answer) in [
                    ("\x1b]10;?", "\x1b]10;rgb:dddd/dddd/dddd\x07"),
                    ("\x1b]11;?", "\x1b]11;rgb:1111/1111/1111\x07"),
                    ("\x1b[c", "\x1b[?62;22c"),
                    ("\x1b[5n", "\x1b[0n"),
                ] {
                    let asked = bytes.windows(query.len()).filter(|window| *window == query.as_bytes()).count();
                    let _ = terminal.write_all(answer.repeat(asked).as_bytes());
                }
                let _ = sender.send((at, bytes.to_vec()));
            }
        });
        Self { child, input, output }
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn send(&self, keys: &str) {
        (&self.input).write_all(keys.as_bytes()).unwrap();
    }

    /// When `text` next arrives.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> Instant {
        self.wait_for_all(&[text])
    }

    /// When the last of `texts` arrives, each after the one before.
    #[track_caller]
    pub fn wait_for_all(&self, mut texts: &[&str]) -> Instant {
        let (mut seen, deadline) = (Vec::new(), Instant::now() + timeout());
        loop {
            let Ok((at, bytes)) = self.output.recv_timeout(deadline.saturating_duration_since(Instant::now())) else {
                panic!("{texts:?} never came");
            };
            seen.drain(..seen.len().saturating_sub(texts[0].len()));
            seen.extend(bytes);
            while let Some(place) = find(&seen, texts[0]) {
                seen.drain(..place);
                texts = &texts[1..];
                if texts.is_empty() {
                    return at;
                }
            }
        }
    }

    /// From sending `keys` until `text` arrives.
    #[track_caller]
    pub fn time(&self, keys: &str, text: &str) -> Duration {
        self.output.try_iter().for_each(drop);
        let sent = Instant::now();
        self.send(keys);
        self.wait_for(text).saturating_duration_since(sent)
    }

    /// Waits until nothing has come for `quiet`, and returns when something last came.
    pub fn last_output(&self, quiet: Duration) -> Option<Instant> {
        std::iter::from_fn(|| self.output.recv_timeout(quiet).ok()).map(|(at, _)| at).last()
    }

    /// Waits until nothing has come for `quiet`, and returns how many bytes came before that.
    pub fn settle(&self, quiet: Duration) -> usize {
        std::iter::from_fn(|| self.output.recv_timeout(quiet).ok()).map(|(_, bytes)| bytes.len()).sum()
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        let _ = kill(Pid::from_raw(self.pid() as i32), Signal::SIGTERM);
        let _ = self.child.wait();
    }
}

/// What the kernel has counted for some processes.
pub struct Counters(pub Vec<u32>);

fn children(pid: u32) -> Vec<u32> {
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    children.split_whitespace().map(|child| child.parse().unwrap()).collect()
}

impl Counters {
    /// The host that this client has started.
    pub fn of_host(client: u32) -> Self {
        Self(children(client))
    }

    /// This client, its host, and the host's keepers.
    pub fn of_pi_suite(client: u32) -> Self {
        let host = children(client)[0];
        Self([vec![client, host], children(host)].concat())
    }

    fn schedstat(&self, column: usize) -> u64 {
        let threads = self.0.iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten());
        let stats = threads.filter_map(|thread| fs::read_to_string(thread.path().join("schedstat")).ok());
        stats.map(|stat| stat.split_whitespace().nth(column).unwrap().parse::<u64>().unwrap()).sum()
    }

    pub fn cpu(&self) -> Duration {
        Duration::from_nanos(self.schedstat(0))
    }

    pub fn wakeups(&self) -> u64 {
        self.schedstat(2)
    }

    /// `task` for threads, or `fd` for descriptors.
    pub fn count(&self, what: &str) -> usize {
        self.0.iter().map(|pid| fs::read_dir(format!("/proc/{pid}/{what}")).unwrap().count()).sum()
    }

    /// `VmRSS`, `VmHWM`, `RssAnon` without the program's own file, or `Pss:`, which counts a shared page once.
    pub fn megabytes(&self, field: &str) -> f64 {
        let kilobytes = |pid: &u32| {
            let file = if field.starts_with("Pss") { "smaps_rollup" } else { "status" };
            let status = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
            let line = status.lines().find(|line| line.starts_with(field)).unwrap();
            line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap()
        };
        self.0.iter().map(kilobytes).sum::<f64>() / 1024.0
    }
}

/// In milliseconds.
pub fn percentile(samples: &[Duration], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort();
    sorted[(sorted.len() - 1) * percent / 100].as_secs_f64() * 1e3
}
