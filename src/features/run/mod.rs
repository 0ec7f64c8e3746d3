//! A run: one program that is carried out a step at a time, and that can be paused and resumed.

mod call_clocks;
pub mod commands;
mod consent;
mod io;
pub mod journal;
mod latest;
mod manual_steps;
mod progress;
mod repeats;
mod runner;
mod runs;
mod start;
pub mod state;
mod summary;
mod tell;
#[cfg(test)]
mod tests;

pub use commands::pause_for_planning;
pub use consent::{Agreed, Consent};
pub use latest::{LatestRun, latest, retries_at};
pub use manual_steps::{JumpDuringRun, ManualSteps};
pub use progress::{Halt, Run};
pub use runner::{OWNER as RUN_OWNER, TurnFault};
pub use runs::{RunError, Runs};
pub use start::{Launch, Launcher, RunStart, require_none_active, resume_amended, start, take_values};
pub use state::{Outcome, PauseReason, Progress, RunState, SkipReason, Status, StatusKind, command_report};
