//! `pi-suite wal export`: a stored pi session as WAL, without starting pi.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use pi_suite::config::paths::Paths;
use pi_suite::features::wal;
use pi_suite::pi::folders;

use super::Failure;

#[derive(clap::Args)]
pub struct Options {
    /// A session's file, or the start of its id. The default is this folder's newest
    session: Option<String>,
    /// Write to this file, and not to stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long, requires = "output")]
    force: bool,
}

#[derive(Debug, thiserror::Error)]
enum ExportError {
    #[error("{} has no prompt and no !command", session.display())]
    NothingToExport { session: PathBuf },
    #[error("{} exists already. --force replaces it", path.display())]
    Exists { path: PathBuf },
}

pub fn run(options: &Options) -> Result<ExitCode, Failure> {
    let project = std::env::current_dir()?;
    let home = Paths::of_user()?.home;
    let session = match &options.session {
        Some(wanted) => folders::find_session(wanted, &project, &home)?,
        None => folders::latest_session(&project, &home)?,
    };
    let (recording, damaged) = wal::io::record(&session, None)?;
    if let Some(line) = damaged.first() {
        eprintln!("{}, line {line}: this is damaged, so steps before it may be missing.", session.display());
    }
    if recording.steps.is_empty() {
        return Err(ExportError::NothingToExport { session }.into());
    }
    if let Some(note) = recording.omission() {
        eprintln!("{note}");
    }
    let Some(path) = &options.output else {
        io::stdout().write_all(wal::write(&recording.steps).as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    };
    if let wal::io::Saved::Exists(path) = wal::io::save(path, &recording.steps, options.force)? {
        return Err(ExportError::Exists { path }.into());
    }
    Ok(ExitCode::SUCCESS)
}
