//! End-to-end tests: the real pi and a scripted model, in a throwaway home.

mod harness;
mod setup;
