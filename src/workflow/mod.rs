//! Workflows, numbered or in files of their own, their messages and commands, and the progress of one run.

pub mod anchor;
mod call_clocks;
pub mod command_line;
pub mod commands;
pub mod defaults;
mod definition;
pub mod draft;
mod editing;
mod items;
pub mod journal;
mod library;
mod manual_steps;
pub mod named;
mod number;
mod options;
mod output;
mod program;
mod reasons;
mod repeats;
mod rules;
mod run;
mod runner;
mod runs;
pub mod save;
pub mod schema;
#[cfg(test)]
mod store_tests;
mod stores;
mod summary;
mod tell;
#[cfg(test)]
mod tests;
mod waiting;

pub use definition::{MAX_ROUNDS, Section, Step, StepKind, Workflow};
pub use editing::StepEditError;
pub use items::{
    Item, ItemChanges, ItemCost, ItemId, ItemPlan, ItemReport, ItemReview, ItemSource, ItemState, ItemStep,
    ReportedStatus, ReviewAfter, SET_ASIDE, TickedBox,
};
pub use library::{Library, StoreJob};
pub use manual_steps::{JumpDuringRun, ManualSteps};
pub use number::{Number, NumberError};
pub use options::{Amount, Budget, OnFail, StepOptions, ToolTimeout};
pub use program::{Action, Phase, PlannedStep, Program, ResolveError, Source};
pub use reasons::{PauseReason, SkipReason};
pub use rules::DefinitionError;
pub use run::{Halt, Outcome, Progress, Run, RunState, Status, StatusKind, command_report};
pub use runner::{FileQuery, FilesSeen, OWNER as RUN_OWNER, WorkTree};
pub use runs::{IfPaused, RunError, Runs};
pub use stores::{Entries, Store, StoreError, Stores, Workflows};
