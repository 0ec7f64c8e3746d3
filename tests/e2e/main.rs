//! End-to-end tests: the real pi and a scripted model, in a throwaway home.

mod delivery;
mod docs;
mod editor;
mod endings;
mod fixtures;
mod harness;
mod input;
mod launch;
mod screen;
mod setup;
mod workflows;
