//! A run: one program that is carried out a step at a time, and that can be paused and resumed.

mod call_clocks;
pub mod commands;
mod consent;
mod io;
mod items;
pub mod journal;
mod manual_steps;
mod progress;
mod reasons;
mod repeats;
mod runner;
mod runs;
mod start;
mod summary;
mod tell;
#[cfg(test)]
mod tests;

pub use commands::pause_for_planning;
pub use consent::{Agreed, Consent};
pub use items::{ItemCost, origin_at};
pub use manual_steps::{JumpDuringRun, ManualSteps};
pub use progress::{Halt, Outcome, Progress, Run, RunState, Status, StatusKind, command_report};
pub use reasons::{PauseReason, SkipReason};
pub use runner::OWNER as RUN_OWNER;
pub use runs::{RunError, Runs};
pub use start::{Launch, Launcher, RunStart, start, take_values};
