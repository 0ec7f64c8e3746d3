//! Workflows, numbered or in files of their own, with their messages and commands. Each resolves to a program.

mod amendment;
pub mod anchor;
pub mod command_line;
pub mod commands;
mod definition;
pub mod draft;
mod editing;
pub mod io;
mod items;
mod library;
pub mod named;
mod number;
mod options;
mod program;
mod rules;
pub mod save;
pub mod schema;
#[cfg(test)]
mod store_tests;
mod stores;
pub mod tell;
#[cfg(test)]
pub(super) mod tests;
pub mod waiting;

pub use amendment::Amendment;
pub use definition::{MAX_ROUNDS, Section, Step, StepKind, Workflow};
pub use editing::StepEditError;
pub use items::{
    ItemId, ItemPlan, ItemReview, ItemSource, ReviewAfter, SandboxChoice, Selection, Tries, VerifierChoice,
};
pub use library::{Library, StoreJob};
pub use number::{Number, NumberError};
pub use options::{Amount, Budget, OnFail, StepOptions, ToolTimeout};
pub use program::{Action, Phase, PlannedStep, Program, ResolveError, Source};
pub use rules::DefinitionError;
pub use stores::{Entries, Store, StoreError, Stores, Workflows};
