//! Works through a plan item by item. Each item gets a fresh context and a check, and then a tick or is set aside.
//!
//! It is a run like any other. Its steps are not known beforehand, so each [`ItemStep`](crate::features::workflow::ItemStep) ends
//! by adding those that follow.

pub mod check;
pub mod commit;
mod dependencies;
mod feature;
pub mod io;
pub mod listing;
mod marks;
mod prompts;
mod sequence;
pub mod setup;
#[cfg(test)]
mod tests;

pub use feature::{Draft, ItemAction, Items, act, advance, changes_of_item, commands};
