//! The debug log: what happened and when. It holds what was said only if the user asks for that.

use std::fmt::Debug;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, process};

use jiff::Timestamp;

use crate::config::paths::Paths;
use crate::engine::{Effect, Event, Show};
use crate::os::process::{Ending, Report};
use crate::pi::install::Pi;
use crate::pi::protocol::{FromBridge, Question, Ticket, ToBridge, ToolCall};
use crate::text;

pub const VARIABLE: &str = "PI_SUITE_LOG";
/// A file that would grow past this replaces the one older file that is kept.
pub const MAX_BYTES: u64 = 8 << 20;
/// Of one line's content.
const MAX_CHARACTERS: usize = 16_000;

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("{VARIABLE} is {value:?}, and must be 0, 1 or full")]
    UnknownSetting { value: String },
    #[error("{VARIABLE} is set, but {} cannot be written: {cause}", file.display())]
    Unwritable { file: PathBuf, cause: io::Error },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Kinds,
    Full,
}

impl Detail {
    /// What the environment asks for. `None` is no log.
    pub fn wanted() -> Result<Option<Self>, LogError> {
        match &*env::var_os(VARIABLE).unwrap_or_default().to_string_lossy() {
            "" | "0" => Ok(None),
            "1" => Ok(Some(Self::Kinds)),
            "full" => Ok(Some(Self::Full)),
            other => Err(LogError::UnknownSetting { value: other.to_owned() }),
        }
    }

    /// Each has its own, so that the file which is safe to share never holds lines of an earlier full log.
    pub fn file(self, paths: &Paths) -> PathBuf {
        paths.state.join(if self == Self::Full { "debug-full.log" } else { "debug.log" })
    }
}

pub(crate) struct Log(Option<(Detail, PathBuf)>);

impl Log {
    /// Failing at the start is better than a user finding no log after an hour.
    pub fn start(paths: &Paths, pi: &Pi) -> Result<Self, LogError> {
        let Some(detail) = Detail::wanted()? else { return Ok(Self(None)) };
        let file = detail.file(paths);
        let ours = env!("CARGO_PKG_VERSION");
        let line = format!("start pi-suite {ours}, pi {}, {} {}", pi.version, env::consts::OS, env::consts::ARCH);
        let unwritable = |cause| LogError::Unwritable { file: file.clone(), cause };
        fs::create_dir_all(&paths.state).map_err(unwritable)?;
        append(&file, &line, MAX_BYTES).map_err(unwritable)?;
        fs::set_permissions(&file, Permissions::from_mode(0o600)).map_err(unwritable)?;
        Ok(Self(Some((detail, file))))
    }

    pub fn event(&self, event: &Event) {
        let outline = || format!("event {} {}", kind(event), event_outline(event));
        match event {
            Event::Output(_, bytes) if self.0.is_some() => self.write(outline, &String::from_utf8_lossy(bytes)),
            _ => self.write(outline, event),
        }
    }

    pub fn effect(&self, effect: &Effect) {
        self.write(|| format!("effect {} {}", kind(effect), effect_outline(effect)), effect);
    }

    pub fn pi(&self, report: &Report) {
        let outline = || match report {
            Report::Suspended => "pi was suspended".to_owned(),
            Report::Ended(ending) => format!("pi {}", without_cause(&ending.to_string())),
        };
        self.write(outline, report);
    }

    fn write(&self, outline: impl FnOnce() -> String, content: &dyn Debug) {
        let Some((detail, file)) = &self.0 else { return };
        let mut line = outline().trim_end().to_owned();
        if *detail == Detail::Full {
            line += &format!(" | {}", text::preview(&format!("{content:?}"), MAX_CHARACTERS));
        }
        // A full disk must not end a run.
        let _ = append(file, &line, MAX_BYTES);
    }
}

/// The file is opened for each line, because another pi-suite may have set it aside in the meantime.
fn append(file: &Path, line: &str, most: u64) -> io::Result<()> {
    let line = format!("{:.3} [{}] {line}\n", Timestamp::now(), process::id());
    if fs::metadata(file).is_ok_and(|meta| meta.len() + line.len() as u64 > most) {
        fs::rename(file, file.with_added_extension("old"))?;
    }
    File::options().create(true).append(true).mode(0o600).open(file)?.write_all(line.as_bytes())
}

/// The variant's name. Being static, it cannot be anyone's text.
fn kind(variant: impl Into<&'static str>) -> &'static str {
    variant.into()
}

fn ticket(Ticket(number): &Ticket) -> String {
    format!("ticket={number}")
}

/// How a process ended. The cause of a failed start, after the colon, names the command.
fn without_cause(ending: &str) -> &str {
    ending.split(':').next().unwrap_or_default()
}

fn event_outline(event: &Event) -> String {
    match event {
        Event::Bridge(message) => format!("{} {}", kind(message), incoming_outline(message)),
        Event::Ownership(None) => "ours".to_owned(),
        Event::Ownership(Some(owner)) => format!("pid={}", owner.pid),
        Event::Entries(entries) => format!("count={}", entries.len()),
        Event::Output(id, bytes) => format!("{} bytes={}", ticket(id), bytes.len()),
        // The cause of a failed start names the command.
        Event::Exited(id, Ending::NotStarted(_)) => format!("{} could not be started", ticket(id)),
        Event::Exited(id, ending) => format!("{} {ending}", ticket(id)),
        Event::Finished(id, finished) => format!("{} {}", ticket(id), if finished.is_ok { "ok" } else { "failed" }),
        _ => String::new(),
    }
}

fn incoming_outline(message: &FromBridge) -> String {
    match message {
        FromBridge::Done { ticket: id, result } => format!("{} {}", ticket(id), kind(result)),
        FromBridge::Settled { aborted } => format!("aborted={aborted}"),
        FromBridge::Signalled { signal } => format!("signal={signal}"),
        FromBridge::Hello { id, .. }
        | FromBridge::Ping { id }
        | FromBridge::Finish { id }
        | FromBridge::Prompt { id, .. }
        | FromBridge::Compacted { id, .. }
        | FromBridge::QueuedPrompt { id, .. }
        | FromBridge::Gate(ToolCall { id, .. })
        | FromBridge::Tool { id, .. }
        | FromBridge::Command { id, .. }
        | FromBridge::Complete { id, .. } => question(id),
        _ => String::new(),
    }
}

fn question(Question(number): &Question) -> String {
    format!("question={number}")
}

fn effect_outline(effect: &Effect) -> String {
    match effect {
        Effect::Bridge(message) => format!("{} {}", kind(message), outgoing_outline(message)),
        Effect::Show(Show::Step(step)) => format!("Step {} {}", step.index, step.status),
        Effect::Show(show) => kind(show).to_owned(),
        Effect::Work(id, errand) => format!("{} {}", ticket(id), errand.name),
        Effect::Spawn(id, _) | Effect::Kill(id) => ticket(id),
        _ => String::new(),
    }
}

fn outgoing_outline(message: &ToBridge) -> String {
    match message {
        ToBridge::Reply { id, .. } => question(id),
        ToBridge::AwaitIdle { ticket: id, .. }
        | ToBridge::Shell { ticket: id, .. }
        | ToBridge::Deliver { ticket: id, .. }
        | ToBridge::Navigate { ticket: id, .. }
        | ToBridge::Choose { ticket: id, .. } => ticket(id),
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_stays_within_two_private_files_and_keeps_the_newest_lines() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("debug.log");
        for number in 0..200 {
            append(&file, &format!("line {number}"), 1000).unwrap();
        }
        let files: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().metadata().unwrap()).collect();
        assert_eq!(files.len(), 2);
        assert!(files.iter().all(|meta| meta.len() <= 1000 && meta.permissions().mode() & 0o777 == 0o600));
        assert!(fs::read_to_string(&file).unwrap().ends_with("] line 199\n"));
    }
}
