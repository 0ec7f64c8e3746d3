//! The agent's task list: its tasks, the rules for changing them, and how it is stored and shown.

pub mod calls;
pub mod display;
mod error;
mod feature;
mod id;
mod rules;
pub mod settings;
pub mod snapshot;
mod task;
#[cfg(test)]
mod tests;
pub mod tools;

pub use error::ChecklistError;
pub use feature::ChecklistFeature;
pub use id::TaskId;
pub use rules::HandEdit;
pub use settings::Settings;
pub use task::{Checklist, Standing, Status, Task};
