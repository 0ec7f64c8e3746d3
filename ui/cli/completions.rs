//! `pi-suite completions`: the Tab completion script for a shell.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Failure};

pub const EXAMPLES: &str = "Examples:
  source <(pi-suite completions bash)   In ~/.bashrc
  source <(pi-suite completions zsh)    In ~/.zshrc, after compinit
  pi-suite completions fish | source    In ~/.config/fish/config.fish";

pub fn run(shell: Shell) -> Result<ExitCode, Failure> {
    // The generator panics when a write fails, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "pi-suite", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
