//! Tells a terminal that resumes programs (OSC 7577) how to bring this conversation back.
//!
//! pi knows the session and the options that belong in that command. It signs them with a token of the agent's, and
//! never sees the terminal's. We put pi-suite in pi's place, and sign the command anew.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pi_suite::agent::{Agent, bridge};
use pi_suite::detach::messages::ResumeKey;
use pi_suite::os::process;
use pi_suite::text::Digest;

use super::{App, Role};

/// A terminal may ignore a longer report, and would then keep an older command.
const MAX_REPORT: usize = 2048;
const MAX_WORDS: usize = 64;
const CLEAR: &str = "clear=1";

#[derive(Default)]
pub(super) struct Resume {
    /// The fields of the present command, if there is one.
    command: Option<String>,
    /// The attached terminal's, if it resumes programs.
    key: Option<ResumeKey>,
    is_told: bool,
}

impl Resume {
    /// A terminal that ends us is about to need the command, so it is told nothing more.
    pub fn leave_in_terminal(&mut self) {
        self.key = None;
    }

    /// Returns what to write to the terminal.
    fn report(&mut self, command: Option<&str>) -> Option<String> {
        let key = self.key.as_ref()?;
        let sign = |fields: &str| {
            let body = format!("pid={}:time={}:{fields}", key.pid, jiff::Timestamp::now().as_second());
            format!("\x1b]7577;{body}:mac={}\x1b\\", mac(&body, &key.token).as_str())
        };
        let report = command.map(sign).filter(|report| report.len() <= MAX_REPORT);
        let was_told = std::mem::replace(&mut self.is_told, report.is_some());
        report.or_else(|| was_told.then(|| sign(CLEAR)))
    }
}

impl App {
    /// `report` is the body of pi's OSC 7577. One that pi has not signed is only text that passed through it.
    pub(super) fn on_resume_report(&mut self, agent: &Agent, report: &str) {
        let Some((body, given)) = report.rsplit_once(":mac=") else { return };
        if self.role == Role::Conversation && mac(body, agent.resume_token()).as_str() == given {
            self.resume.command = own_command(body, &own_program());
            self.tell_resume_command();
        }
    }

    pub(super) fn adopt_resume_key(&mut self, key: Option<ResumeKey>) {
        self.resume = Resume { command: self.resume.command.take(), key, is_told: false };
        self.tell_resume_command();
    }

    /// For when the user leaves the agent, or ends it.
    pub(super) fn withdraw_resume_command(&mut self) {
        let report = self.resume.report(None);
        self.write_aside(report);
    }

    fn tell_resume_command(&mut self) {
        let report = self.resume.report(self.resume.command.clone().as_deref());
        self.write_aside(report);
    }

    fn write_aside(&self, report: Option<String>) {
        if let (Some(terminal), Some(report)) = (&self.terminal, report) {
            let _ = terminal.write(report.as_bytes());
        }
    }
}

fn mac(body: &str, token: &str) -> Digest {
    Digest::of(format!("{body}:{token}"))
}

/// A terminal's rules of trust name a program as its user types it, so the path is given only if it is needed.
fn own_program() -> String {
    let this = process::this_program();
    let is_on_path = which::which("pi-suite").is_ok_and(|found| found.canonicalize().ok() == this.canonicalize().ok());
    if is_on_path { "pi-suite".to_owned() } else { this.to_string_lossy().into_owned() }
}

/// Turns the fields of pi's command into ours. `None` if pi has cleared its own.
fn own_command(body: &str, program: &str) -> Option<String> {
    let field = |name: &str| body.split(':').find_map(|field| field.strip_prefix(name)?.strip_prefix('='));
    let decode = |word: &str| String::from_utf8(BASE64_STANDARD.decode(word).ok()?).ok();
    let mut words: Vec<String> = field("argv")?.split(',').map(decode).collect::<Option<_>>()?;
    if let Some(at) = words.windows(2).position(|pair| pair[0] == "-e" && bridge::is_entry_point(Path::new(&pair[1]))) {
        words.drain(at..at + 2);
    }
    words.splice(..1, [program.to_owned(), "tui".to_owned()]);
    let argv: Vec<String> = words.iter().map(|word| BASE64_STANDARD.encode(word)).collect();
    let folder = field("cwd").map(|folder| format!(":cwd={folder}")).unwrap_or_default();
    (argv.len() <= MAX_WORDS).then(|| format!("argv={}{folder}", argv.join(",")))
}
