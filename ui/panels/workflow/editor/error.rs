//! The reasons why a key in the editor changes nothing. The user sees each as a warning.

use pi_suite::config::file::FileError;
use pi_suite::features::workflow::named::editable::BadEntryName;
use pi_suite::features::workflow::named::export::ExportError;
use pi_suite::features::workflow::save::EntryError;
use pi_suite::features::workflow::{DefinitionError, MAX_ROUNDS, ResolveError, StepEditError};

#[derive(Debug, thiserror::Error)]
pub enum EditorError {
    #[error("There is nothing here yet. Press a to add.")]
    NoEntries,
    #[error("Select a step first.")]
    NoStepSelected,
    #[error("There is nothing to undo in this tab.")]
    NothingToUndo,
    #[error("There is nothing to redo in this tab.")]
    NothingToRedo,
    #[error("Save the {tab} tab first.")]
    Unsaved { tab: String },
    #[error("The stores have not been read yet.")]
    StoresNotRead,
    #[error("That step has just changed on disk.")]
    StepChangedOnDisk,
    #[error("A tree step always runs.")]
    TreeStepAlwaysRuns,
    #[error("Rounds go from 1 to {MAX_ROUNDS}.")]
    RoundsOutOfRange,
    #[error("{0:?} is not a number")]
    NotANumber(String),
    #[error("Esc again drops what you typed.")]
    AboutToDiscard,
    #[error("The file has changed on disk too. Enter again replaces it with your text.")]
    FileChangedOnDisk,
    #[error("This message is the file {0}. Edit that.")]
    MessageIsAFile(String),
    #[error(transparent)]
    EntryName(#[from] BadEntryName),
    #[error("It {0}.")]
    Entry(#[from] EntryError),
    /// `workflow.json` could not hold the value that was typed for a setting.
    #[error(transparent)]
    InvalidValue(#[from] serde_json::Error),
    #[error(transparent)]
    Definition(#[from] DefinitionError),
    #[error(transparent)]
    StepEdit(#[from] StepEditError),
    #[error(transparent)]
    Export(#[from] ExportError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Resolve(#[from] ResolveError),
}
