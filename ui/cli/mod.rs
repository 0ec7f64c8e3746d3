//! The command line. Each subcommand has its own module; that of `doctor` is [`crate::doctor`].

mod attach;
mod client;
mod completions;
mod help;
mod item;
mod ls;
mod print_mode;
mod report;
mod run;
mod setup;
mod stop;
mod tui;
mod wal_export;
mod worker;
mod worktree;

use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;
use pi_suite::config::paths::Paths;
use pi_suite::detach::connection::Visitor;
use pi_suite::detach::launch;
use pi_suite::pi::args as pi_args;
use pi_suite::sandbox;
use pi_suite::{text, workspace};

pub use self::run::request_in as run_request_in;
pub use self::worker::run as run_worker;
use crate::doctor;

/// Any subcommand's error, on its way to being printed.
pub type Failure = Box<dyn Error>;

#[derive(Parser)]
#[command(name = "pi-suite", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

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
        /// Work in the git worktree of this name, which is made if need be
        #[arg(long, value_name = "NAME")]
        worktree: Option<String>,
        /// Everything else goes to pi. `pi-suite tui --help` shows pi's help
        pi_args: Vec<OsString>,
    },
    /// Run a plan, a workflow or a WAL script with no terminal
    #[command(after_help = run::EXAMPLES)]
    Run(Box<run::Options>),
    /// List your agents in all projects
    Ls {
        /// Print JSON, one line for each agent
        #[arg(long)]
        json: bool,
    },
    /// Come back to an agent, or reopen its conversation if it has exited
    Attach {
        /// A name from `pi-suite ls`, or its start. By default, this project's agent or the only one
        name: Option<String>,
    },
    /// End an agent, pausing its run. One that has exited is taken off the list
    Stop {
        /// A name from `pi-suite ls`, or its start
        name: String,
    },
    /// Print the report of this project's latest run, or of an older one
    #[command(after_help = report::EXAMPLES)]
    Report(report::Options),
    /// Mend, drop, accept or restore an item of a plan's run
    #[command(after_help = item::EXAMPLES)]
    Item(item::Options),
    /// List, merge or remove the worktrees that --worktree has made
    #[command(subcommand, after_help = worktree::EXAMPLES)]
    Worktree(worktree::Command),
    /// Work with WAL scripts
    #[command(subcommand)]
    Wal(Wal),
    /// Install a private pi and Node, if the machine has none that will do
    Setup,
    /// Check pi, Node, git, the sandbox, the terminal and your settings
    #[command(after_help = "Exit status: 1 if there is a fault, else 0. Nothing is installed or repaired.")]
    Doctor,
    /// Print the Tab completion script for a shell
    #[command(after_help = completions::EXAMPLES)]
    Completions { shell: Shell },
}

#[derive(Subcommand)]
enum Wal {
    /// Write a stored pi session as WAL
    Export(wal_export::Options),
}

/// The main function of a host. Its client says how it has ended, so its own status matters to nobody.
pub fn run_host(args: Vec<OsString>) -> ExitCode {
    let Ok((pi, starter)) = launch::become_host() else { return ExitCode::FAILURE };
    crate::app::tell_client_of_panics();
    if args.first().is_some_and(|first| first == "tui") {
        tui::host(args.into_iter().skip(1), pi, starter);
        return ExitCode::SUCCESS;
    }
    let (Visitor::Start(starter), [_, file]) = (starter, &args[..]) else { return ExitCode::FAILURE };
    run::host(file.as_ref(), pi, starter);
    ExitCode::SUCCESS
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode, Failure> {
    let is_kept_out =
        |paths: Paths| std::env::var_os(sandbox::STATE_VARIABLE).is_some_and(|state| state == paths.state);
    if Paths::of_user().is_ok_and(is_kept_out) {
        eprintln!("pi-suite: {}", sandbox::NO_CONTROL);
        return Ok(ExitCode::from(2));
    }
    for error in Paths::of_user().iter().flat_map(workspace::recover) {
        eprintln!("pi-suite: {}", text::inert(&error.to_string()));
    }
    // clap would reorder or swallow some of pi's arguments, `--` and `--help` among them.
    if args.first().is_some_and(|first| first == "tui") {
        return tui::run(args.into_iter().skip(1));
    }
    if args.first().is_some_and(|first| is_for_pi(first)) {
        return tui::run(args);
    }
    match parse_or_exit(&args).command {
        None | Some(Command::Tui { .. }) => tui::run([]),
        Some(Command::Run(options)) => run::run(&options),
        Some(Command::Ls { json }) => ls::run(json),
        Some(Command::Attach { name }) => attach::run(name.as_deref()),
        Some(Command::Stop { name }) => stop::run(&name),
        Some(Command::Report(options)) => report::run(&options),
        Some(Command::Item(options)) => item::run(&options),
        Some(Command::Wal(Wal::Export(options))) => wal_export::run(&options),
        Some(Command::Worktree(command)) => worktree::run(&command),
        Some(Command::Setup) => setup::run(),
        Some(Command::Doctor) => doctor::run(),
        Some(Command::Completions { shell }) => completions::run(shell),
    }
}

/// Whether a first argument is an option, a prompt or a subcommand of pi's. Any other lone word could be a mistyped
/// subcommand of ours, which must not reach the model.
fn is_for_pi(first: &OsStr) -> bool {
    let word = first.to_string_lossy();
    if ["-h", "--help", "-V", "--version"].contains(&&*word) {
        return false;
    }
    let is_lone_word = !word.starts_with('-') && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    !is_lone_word || pi_args::SUBCOMMANDS.contains(&&*word)
}

fn parse_or_exit(args: &[OsString]) -> Cli {
    let parsed =
        help::with_grouped_help(Cli::command()).try_get_matches().and_then(|found| Cli::from_arg_matches(&found));
    parsed.unwrap_or_else(|mut error| {
        let first = args.first().map(|word| word.to_string_lossy()).unwrap_or_default();
        if error.kind() == clap::error::ErrorKind::InvalidSubcommand
            && Cli::command().find_subcommand(&*first).is_none()
        {
            let tip = format!("to send it to the agent as a prompt, use 'pi-suite tui {first}'");
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
        }
        error.exit()
    })
}

/// A reader that has seen enough, such as `head`, is no failure.
fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
