//! Plan mode: what may run while planning, and the plans that come of it.

pub mod file;
pub mod gate;
pub mod markdown;
pub mod prompts;
pub mod shell;
mod state;
#[cfg(test)]
mod tests;

pub use state::{ENTRY, Note, Plan, PlanPhase, PlanState, Way};
