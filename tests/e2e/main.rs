//! End-to-end tests: the real pi and a scripted model, in a throwaway home.

mod delivery;
mod fixtures;
mod harness;
mod launch;
mod setup;
mod workflows;
