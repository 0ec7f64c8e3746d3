//! Numbered messages, commands and workflows, and the progress of one run.

pub mod anchor;
pub mod command_line;
pub mod defaults;
mod definition;
pub mod draft;
mod editing;
mod number;
mod program;
mod run;
pub mod save;
pub mod schema;
#[cfg(test)]
mod store_tests;
mod stores;
#[cfg(test)]
mod tests;

pub use definition::{MAX_ROUNDS, Section, Step, StepKind, StepOptions, Workflow};
pub use number::Number;
pub use program::{Action, Phase, PlannedStep, Program};
pub use run::{Halt, Outcome, Progress, Run, RunState, Status};
pub use stores::{Entries, Store, Stores, Workflows};
