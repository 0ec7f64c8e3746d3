//! Why a command was not carried out. The engine turns it into a message.

use std::error::Error;

use crate::text;

#[derive(Debug)]
pub enum Refusal {
    /// The arguments are wrong. The command's usage is shown after the cause.
    Usage(Box<dyn Error>),
    Because(Box<dyn Error>),
}

impl Refusal {
    pub fn usage(cause: impl Error + 'static) -> Self {
        Self::Usage(Box::new(cause))
    }

    pub fn unknown(argument: &str) -> Self {
        Self::usage(UnknownArgument(text::preview(argument, 40)))
    }

    /// The message for the user, with the `usage` of the command that they gave.
    pub fn message(&self, usage: Option<&str>) -> String {
        match (self, usage) {
            (Self::Usage(cause), Some(usage)) => format!("{cause}. Usage: {usage}"),
            (Self::Usage(cause) | Self::Because(cause), _) => cause.to_string(),
        }
    }
}

impl<E: Error + 'static> From<E> for Refusal {
    fn from(cause: E) -> Self {
        Self::Because(Box::new(cause))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("Unknown argument \"{0}\"")]
struct UnknownArgument(String);

/// What any feature may find missing.
#[derive(Debug, thiserror::Error)]
pub enum Unavailable {
    #[error("pi is not ready.")]
    Pi,
    #[error("That needs the terminal interface: run pi-suite tui.")]
    Panels,
    #[error("{question}\n{hint}")]
    NobodyToAsk { question: String, hint: &'static str },
    #[error("This conversation is in use by {command} (process {pid}). Go on there, or end it first.")]
    OwnedByAnother { command: String, pid: u32 },
    #[error("Another pi-suite has worked in this conversation since it was opened here. Quit, and open it again.")]
    Outdated,
}
