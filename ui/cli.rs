//! The command line.

use std::error::Error;
use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::{export, headless, launch};

pub type Failure = Box<dyn Error>;

/// The pi coding agent in a supervised pane, with its workflows beside it.
#[derive(Parser)]
#[command(name = "pi-suite", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

const EXAMPLES: &str = "Examples:
  pi-suite tui --demo    Try it with a scripted model, in a throwaway project
  pi-suite               Work in this folder
  pi-suite tui -c        Continue the last conversation
  pi-suite run 2         Run workflow 2 with no terminal";

#[derive(Subcommand)]
enum Command {
    /// Run pi with the side panels (the default)
    Tui {
        /// Use a throwaway project and a scripted model. Needs no key
        #[arg(long)]
        demo: bool,
        /// Start in plan mode
        #[arg(long)]
        plan: bool,
        /// Start in plan mode, with the plan as a Markdown file
        #[arg(long)]
        revdiff_plan: bool,
        /// Everything else goes to pi. `pi-suite tui --help` shows pi's help
        pi_args: Vec<OsString>,
    },
    /// Run a workflow or a WAL script with no terminal, for CI, cron and ssh
    #[command(after_help = "Exit status: 0 succeeded, 1 failed, 2 bad usage, 3 paused, 130 stopped.")]
    Run(headless::Options),
    /// Work with WAL scripts
    #[command(subcommand)]
    Wal(Wal),
    /// Install a private pi and Node, if the machine has none that will do
    Setup,
}

#[derive(Subcommand)]
enum Wal {
    /// Write a stored pi session as WAL
    Export(export::Options),
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode, Failure> {
    // clap would reorder or swallow some of pi's arguments, `--` and `--help` among them.
    if args.first().is_some_and(|first| first == "tui") {
        return launch::tui(args.into_iter().skip(1));
    }
    match Cli::parse().command {
        None | Some(Command::Tui { .. }) => launch::tui([]),
        Some(Command::Run(options)) => headless::run(options),
        Some(Command::Wal(Wal::Export(options))) => export::run(&options),
        Some(Command::Setup) => launch::setup(),
    }
}
