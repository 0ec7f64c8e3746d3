//! Why something was not done. It keeps its cause and its hint apart until it is shown.

use std::error::Error;
use std::fmt::{self, Display};
use std::sync::Arc;

use crate::text;

#[derive(Debug, Clone)]
pub struct Problem {
    kind: ProblemKind,
    cause: Arc<dyn Error + Send + Sync>,
    /// What the user can do next, if the cause does not say.
    hint: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum ProblemKind {
    /// The arguments are wrong, so the command's usage is the hint.
    Usage,
    Other,
}

impl Problem {
    pub fn usage(cause: impl Error + Send + Sync + 'static) -> Self {
        Self { kind: ProblemKind::Usage, ..cause.into() }
    }

    pub fn unknown(argument: &str) -> Self {
        Self::usage(UnknownArgument(text::preview(argument, 40)))
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Gives a problem with a command's arguments that command's `usage`, such as "/msg <number>".
    pub fn in_command(self, usage: &str) -> Self {
        if self.kind == ProblemKind::Usage { self.with_hint(format!("Usage: {usage}")) } else { self }
    }
}

impl<E: Error + Send + Sync + 'static> From<E> for Problem {
    fn from(cause: E) -> Self {
        Self { kind: ProblemKind::Other, cause: Arc::new(cause), hint: None }
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.hint, self.kind) {
            (None, _) => write!(f, "{}", self.cause),
            (Some(hint), ProblemKind::Usage) => write!(f, "{}. {hint}", self.cause),
            (Some(hint), ProblemKind::Other) => write!(f, "{}\n{hint}", self.cause),
        }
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
    /// This holds the question. The hint says how to answer it with a command.
    #[error("{0}")]
    NobodyToAsk(String),
    #[error("This conversation is in use by {command} (process {pid}). Go on there, or end it first.")]
    OwnedByAnother { command: String, pid: u32 },
    #[error("Another pi-suite has worked in this conversation since it was opened here. Quit, and open it again.")]
    Outdated,
}
