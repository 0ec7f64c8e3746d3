//! What pi-suite knows about pi itself.

pub mod install;
