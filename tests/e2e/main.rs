//! End-to-end tests: the real pi and a scripted model, in a throwaway home.

mod cache;
mod changes;
mod checklist;
mod delivery;
mod doctor;
mod editor;
mod endings;
mod faults;
mod fixtures;
mod guard;
mod harness;
mod headless;
mod input;
mod launch;
mod plans;
mod released;
mod rewind;
mod runs;
mod screen;
mod setup;
mod switching;
mod timeline;
mod tour;
mod typing;
mod wal;
mod workflows;
