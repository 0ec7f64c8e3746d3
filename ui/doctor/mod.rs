//! `pi-suite doctor`: one line for each thing that pi-suite depends on, and a remedy for each fault.

mod files;
mod handshake;
mod logout;
mod machine;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use pi_suite::config::paths::Paths;
use pi_suite::pi::install;
use pi_suite::text;

use crate::cli::Failure;

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Verdict {
    Ok,
    /// It could not be checked, because of another line's fault.
    Skipped,
    /// pi-suite works, without something.
    Warning,
    #[strum(serialize = "FAULT")]
    Fault,
}

struct Finding {
    verdict: Verdict,
    text: String,
    remedy: Option<String>,
}

impl Finding {
    fn ok(text: impl Display) -> Self {
        Self { verdict: Verdict::Ok, text: text.to_string(), remedy: None }
    }

    fn skipped(text: impl Display) -> Self {
        Self { verdict: Verdict::Skipped, ..Self::ok(text) }
    }

    fn warning(text: impl Display, remedy: impl Display) -> Self {
        Self { verdict: Verdict::Warning, remedy: Some(remedy.to_string()), ..Self::ok(text) }
    }

    fn fault(text: impl Display, remedy: impl Display) -> Self {
        Self { verdict: Verdict::Fault, ..Self::warning(text, remedy) }
    }
}

/// Prints each finding as it comes, so that a slow check shows where it is.
#[derive(Default)]
struct Report(Vec<Verdict>);

impl Report {
    fn add(&mut self, subject: &str, Finding { verdict, text, remedy }: Finding) {
        self.0.push(verdict);
        say(&format!("{verdict:<8}{subject:<19}{}", text.replace('\n', " ")));
        if let Some(remedy) = remedy {
            say(&format!("{:27}-> {remedy}", ""));
        }
    }

    fn count(&self, verdict: Verdict) -> usize {
        self.0.iter().filter(|found| **found == verdict).count()
    }
}

/// The exit status holds even if the reader has gone away.
fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{}", text::inert(line));
}

pub fn run() -> Result<ExitCode, Failure> {
    let paths = Paths::of_user()?;
    let mut report = Report::default();
    say(&format!("pi-suite {} on {} {}\n", env!("CARGO_PKG_VERSION"), std::env::consts::OS, std::env::consts::ARCH));

    let pi = install::find(&paths);
    report.add("pi", machine::pi(&pi, &paths));
    report.add("Node", machine::node(&pi));
    handshake::check(pi.ok(), &mut report);
    report.add("git", machine::git());
    report.add("sandbox", machine::sandbox());
    report.add("workspaces", machine::workspaces(&paths));
    report.add("terminal", machine::terminal());
    if let Some(finding) = machine::tmux() {
        report.add("tmux", finding);
    }
    report.add("sleep", machine::sleep());
    report.add("logout", logout::processes());
    if let Some(finding) = logout::ssh_agent() {
        report.add("ssh keys", finding);
    }
    files::check(&paths, &mut report);

    let [faults, warnings] = [Verdict::Fault, Verdict::Warning].map(|verdict| report.count(verdict));
    say(&format!("\n{}, {}.", text::count(faults, "fault"), text::count(warnings, "warning")));
    Ok(if faults == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
