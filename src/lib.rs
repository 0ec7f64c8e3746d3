//! Everything of pi-suite that needs no terminal. `docs/architecture.md` explains the layers.

pub mod agent;
pub mod checklist;
pub mod config;
pub mod demo;
pub mod diff;
pub mod engine;
pub mod feature;
pub mod host;
#[cfg(test)]
mod hostile;
pub mod items;
pub mod pi;
pub mod plan;
pub mod queue;
pub mod report;
pub mod review;
pub mod text;
pub mod timeline;
pub mod wal;
pub mod workflow;
