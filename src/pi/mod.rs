//! What pi-suite knows about pi itself.

pub mod args;
pub mod folders;
pub mod install;
pub mod protocol;
pub mod rivals;
pub mod session;
