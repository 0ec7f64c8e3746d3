//! The command line.

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::{doctor, export, headless, launch};

pub type Failure = Box<dyn Error>;

#[derive(Parser)]
#[command(name = "pi-suite", version, about, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

const EXAMPLES: &str = "Examples:
  pi-suite tui --demo              Try it with a scripted model, in a throwaway project
  pi-suite                         Work in this folder
  pi-suite tui -c                  Continue the last conversation
  pi-suite tui --plan              Agree on a plan before anything is changed
  pi-suite run 2                   Run workflow 2 with no terminal
  pi-suite wal export -o fix.wal   Save the last conversation as a script
  pi-suite doctor                  Find out why something does not work

Inside, Ctrl+\\ or F2 opens the menu of every action.";

const RUN_EXAMPLES: &str = "Examples:
  pi-suite run 1 --dry-run           Show the steps of workflow 1
  pi-suite run 1 --rounds 3          Run it, with three rounds of its loop
  pi-suite run 1 -- --model MODEL    Run it on another model
  pi-suite run fix.wal --yes --json  Replay a script, and write events for a program to read
  pi-suite run --resume              Go on after a pause or a failure

Progress goes to stderr, and the last answer to stdout.
Exit status: 0 succeeded, 1 failed, 2 bad usage, 3 paused, 130 stopped.";

const COMPLETION_EXAMPLES: &str = "Examples:
  source <(pi-suite completions bash)   In ~/.bashrc
  source <(pi-suite completions zsh)    In ~/.zshrc, after compinit
  pi-suite completions fish | source    In ~/.config/fish/config.fish";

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
    #[command(after_help = RUN_EXAMPLES)]
    Run(headless::Options),
    /// Work with WAL scripts
    #[command(subcommand)]
    Wal(Wal),
    /// Install a private pi and Node, if the machine has none that will do
    Setup,
    /// Check pi, Node, git, the sandbox, the terminal and your settings
    #[command(after_help = "Exit status: 1 if there is a fault, else 0. Nothing is installed or repaired.")]
    Doctor,
    /// Print the Tab completion script for a shell
    #[command(after_help = COMPLETION_EXAMPLES)]
    Completions { shell: Shell },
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
        Some(Command::Doctor) => doctor::run(),
        Some(Command::Completions { shell }) => completions(shell),
    }
}

fn completions(shell: Shell) -> Result<ExitCode, Failure> {
    // The generator panics when a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "pi-suite", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
