//! The edits to a store that are to be saved, and what they must keep to.

use std::sync::Arc;

use super::command_line::{self, SplitError};
use super::draft::Edits;
use super::{Number, Store, Workflow};

/// The edits to one store.
#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    /// Edits to the messages or the commands.
    Entries(Store, Edits<Arc<str>>),
    Workflows(Edits<Workflow>),
}

/// Why a text cannot be stored. The message continues a sentence that begins with the entry's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum EntryError {
    #[error("is empty")]
    Empty,
    #[error("cannot run: {0}")]
    CannotRun(SplitError),
}

/// Checks that `text` can be stored as a message or a command.
pub fn check_entry(store: Store, text: &str) -> Result<(), EntryError> {
    if text.trim().is_empty() {
        return Err(EntryError::Empty);
    }
    if store == Store::Commands {
        command_line::split(text).map_err(EntryError::CannotRun)?;
    }
    Ok(())
}

/// Lists the workflows that refer to an entry.
pub fn users_of<'a>(
    store: Store,
    number: Number,
    workflows: impl IntoIterator<Item = (&'a Number, &'a Workflow)>,
) -> impl Iterator<Item = Number> {
    let users =
        workflows.into_iter().filter(move |(_, workflow)| workflow.references().any(|to| to == (store, number)));
    users.map(|(user, _)| *user)
}
