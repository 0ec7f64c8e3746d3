//! The conductor works through a plan item by item. It alone reads and ticks the plan.
//!
//! ```text
//! the branch's tip → workspace → agent → capture → check → old tests → review → verifier → commit → land → tick
//!                                  ↑_________|________|_____________________________|_________|
//!                                                   another try, and after the last: set aside
//! ```
//!
//! [`Conductor`] is a pure state machine. It hands out [`Task`](task::Task)s, which `io` does on each worker's lane, and
//! hears how they ended. A worker is a pi-suite of its own, with its own pi, that runs in the workspace.

mod evidence;
mod feature;
mod identity;
pub mod io;
mod item;
mod journal;
pub mod listing;
mod machine;
pub mod prompts;
pub mod protocol;
mod remedy;
mod run;
pub mod schedule;
mod stored;
mod summary;
mod task;
mod test_files;
#[cfg(test)]
mod tests;

pub use self::evidence::{Evidence, Verdict, VerdictStatus};
pub use self::feature::{Conducting, advance, control, give_orders, skip, start, visit};
pub use self::item::{Item, ItemKind, ItemReport, ItemState, ReportedStatus};
pub use self::machine::{Conductor, Halting, Live};
pub use self::remedy::{ItemOrder, Remedy, RemedyError, RunOrders};
pub use self::run::{ItemCost, LastCheck, PlanRun, SandboxUse};
pub use self::stored::{LandedChange, is_latest_run_in, landed_in};
