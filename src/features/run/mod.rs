//! A run: one program that is carried out a step at a time, and that can be paused and resumed.

mod call_clocks;
mod items;
pub mod journal;
mod manual_steps;
mod output;
mod progress;
mod reasons;
mod repeats;
mod runner;
mod runs;
mod summary;
mod tell;
#[cfg(test)]
mod tests;

pub use items::ItemCost;
pub use manual_steps::{JumpDuringRun, ManualSteps};
pub use progress::{Halt, Outcome, Progress, Run, RunState, Status, StatusKind, command_report};
pub use reasons::{PauseReason, SkipReason};
pub use runner::{FileQuery, FilesSeen, OWNER as RUN_OWNER};
pub use runs::{IfPaused, RunError, Runs};
