//! Numbered messages, commands and workflows, and the progress of one run.

pub mod anchor;
pub mod command_line;
pub mod defaults;
mod definition;
pub mod draft;
mod editing;
pub mod journal;
mod number;
mod options;
mod program;
pub mod rate_limit;
mod rules;
mod run;
pub mod save;
pub mod schema;
#[cfg(test)]
mod store_tests;
mod stores;
mod summary;
#[cfg(test)]
mod tests;

pub use definition::{MAX_ROUNDS, Section, Step, StepKind, Workflow};
pub use editing::StepEditError;
pub use number::{Number, NumberError};
pub use options::{OnFail, StepOptions};
pub use program::{Action, Phase, PlannedStep, Program, ResolveError, Source};
pub use rules::DefinitionError;
pub use run::{Halt, Outcome, Progress, Run, RunState, Status, command_report};
pub use stores::{Entries, Store, StoreError, Stores, Workflows};
