//! The `pi-suite` command.

mod actions;
mod app;
mod cli;
mod doctor;
#[cfg(test)]
#[path = "../src/hostile.rs"]
mod hostile;
mod keymap;
mod layout;
mod pane;
mod panels;
mod theme;
mod tty;
mod widgets;

use std::process::ExitCode;

use pi_suite::detach::{client, launch};
use pi_suite::features::conductor::protocol;
use pi_suite::os::keeper;
use pi_suite::sandbox;
use pi_suite::workspace::mount;

fn main() -> ExitCode {
    let mut args = std::env::args_os().skip(1).peekable();
    if args.next_if(|arg| arg == keeper::ARGUMENT).is_some() {
        return if keeper::keep(args).is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    keeper::make_available();
    if args.next_if(|arg| arg == sandbox::ARGUMENT).is_some() {
        return sandbox::confine(args);
    }
    if args.next_if(|arg| arg == mount::ARGUMENT).is_some() {
        return mount::serve(&args.collect::<Vec<_>>());
    }
    if args.next_if(|arg| arg == launch::ARGUMENT).is_some() {
        return cli::run_host(args.collect());
    }
    if args.next_if(|arg| arg == protocol::ARGUMENT).is_some() {
        return cli::run_worker();
    }
    // SAFETY: nothing above has started a thread.
    unsafe { client::take_resume_token() };
    cli::run(args.collect()).unwrap_or_else(|error| {
        eprintln!("pi-suite: {}", pi_suite::text::inert(&error.to_string()));
        ExitCode::FAILURE
    })
}
