//! Numbered messages, commands and workflows, and the progress of one run.

pub mod anchor;
pub mod command_line;
pub mod defaults;
mod definition;
mod number;
mod program;
mod run;
mod stores;
#[cfg(test)]
mod tests;

pub use definition::{MAX_ROUNDS, Section, Step, StepKind, Workflow};
pub use number::Number;
pub use program::{Action, Phase, PlannedStep, Program};
pub use run::{Halt, Outcome, Progress, Run, RunState, Status};
pub use stores::{Entries, Store, Stores, Workflows};
