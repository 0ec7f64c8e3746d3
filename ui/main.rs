//! The `pi-suite` command.

mod pane;
mod tty;

fn main() {}
