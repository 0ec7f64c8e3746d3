//! Everything of pi-suite that needs no terminal. `docs/architecture.md` explains the layers.

pub mod agent;
pub mod checkpoint;
pub mod config;
pub mod demo;
pub mod detach;
pub mod diff;
pub mod engine;
pub mod features;
pub mod git;
#[cfg(test)]
mod hostile;
pub mod os;
pub mod pi;
pub mod sandbox;
pub mod text;
pub mod workspace;
pub mod worktree;
