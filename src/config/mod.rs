//! Where files live, and how they are read and written.

pub mod file;
pub mod json;
pub mod patch;
pub mod paths;
pub mod prefs;
pub mod sandbox;
pub mod settings;
pub mod setup;
pub mod trust;
pub mod worktree;
