//! Plan mode: what may run while planning, and the plans that come of it.

mod feature;
pub mod gate;
pub mod io;
pub mod markdown;
pub mod outline;
pub mod progress;
pub mod prompts;
pub mod shell;
mod state;
#[cfg(test)]
mod step_tests;
#[cfg(test)]
mod tests;
pub mod tool_choice;

pub use feature::{Decision, Planner, ShellGuard};
pub use outline::StepId;
pub use progress::{StepStatus, TrackedStep};
pub use state::{ENTRY, Note, Plan, PlanPhase, PlanSource, PlanState};
