//! What pi-suite knows about pi itself.

pub mod args;
pub mod catalog;
pub mod folders;
pub mod install;
pub mod owner;
pub mod protocol;
pub mod provider;
pub mod replaced_extensions;
pub mod session;
pub mod terminal;
pub mod trust;
