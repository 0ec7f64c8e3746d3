//! How a process ended: with a status, by a signal, or before it began.

use std::fmt::{self, Display};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Exit(i32),
    Signal(i32),
    /// It never ran, for this reason.
    NotStarted(String),
}

impl Ending {
    pub fn is_success(&self) -> bool {
        *self == Self::Exit(0)
    }

    /// As a shell would report it.
    pub fn code(&self) -> u8 {
        match self {
            Self::Exit(code) => *code as u8,
            Self::Signal(signal) => 128 + *signal as u8,
            Self::NotStarted(_) => 127,
        }
    }
}

impl From<ExitStatus> for Ending {
    fn from(status: ExitStatus) -> Self {
        match status.code() {
            Some(code) => Self::Exit(code),
            None => Self::Signal(status.signal().unwrap_or_default()),
        }
    }
}

impl Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exit(code) => write!(f, "exited with status {code}"),
            Self::Signal(number) => match Signal::try_from(*number) {
                Ok(signal) => write!(f, "was killed by {signal}"),
                Err(_) => write!(f, "was killed by signal {number}"),
            },
            Self::NotStarted(why) => write!(f, "could not be started: {why}"),
        }
    }
}
