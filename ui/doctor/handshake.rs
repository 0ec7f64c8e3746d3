//! Starts pi with the bridge, to see that the two connect and which extensions clash. No model is called.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use nix::libc::SIGTERM;
use pi_suite::agent::{Agent, PiMode, PiState, Setup, View, ViewEvent, Watched};
use pi_suite::config::paths::Paths;
use pi_suite::engine::{Engine, Show};
use pi_suite::os::Environment;
use pi_suite::pi::args::Args;
use pi_suite::pi::install::Pi;
use pi_suite::pi::protocol::{Level, SessionInfo};

use super::{Finding, Report};
use crate::cli::Failure;

const LIMIT: Duration = Duration::from_secs(30);
const SUSPECT_EXTENSIONS: &str =
    "If `pi-suite tui --no-extensions` starts, one of pi's extensions is the cause. If not, install pi again.";

pub fn check(pi: Option<Pi>, report: &mut Report) {
    let Some(pi) = pi else {
        return not_connected(Finding::skipped("there is no pi to start"), report);
    };
    match connect(pi) {
        Ok(Outcome::Connected { info, after }) => {
            report.add("bridge", Finding::ok(format!("pi connected in {:.1}s", after.as_secs_f64())));
            clashes(&info, report);
        }
        Ok(Outcome::Failed(fault)) => not_connected(fault, report),
        Err(error) => {
            let remedy = "Put right any fault below, and see that TMPDIR is a writable folder with a short path.";
            not_connected(Finding::fault(format!("pi could not be started with it: {error}"), remedy), report);
        }
    }
}

fn not_connected(finding: Finding, report: &mut Report) {
    report.add("bridge", finding);
    report.add("extensions", Finding::skipped("only a running pi can list them"));
}

fn clashes(info: &SessionInfo, report: &mut Report) {
    if info.replaced_extensions.is_empty() {
        report.add("extensions", Finding::ok("none clashes with pi-suite"));
    }
    for extension in &info.replaced_extensions {
        let remedy = format!("To remove it: {}", extension.remedy());
        report.add("extensions", Finding::fault(format!("{extension} has commands that pi-suite has too"), remedy));
    }
}

enum Outcome {
    Connected { info: Box<SessionInfo>, after: Duration },
    Failed(Finding),
}

fn connect(pi: Pi) -> Result<Outcome, Failure> {
    // An agent copies the default stores into its folders, so this one is given folders of its own.
    let scratch = tempfile::tempdir()?;
    let setup = Setup {
        pi,
        // Offline, pi does not install the packages that its settings name.
        args: Args::parse(["--no-session", "--offline"].map(Into::into), &[]),
        mode: PiMode::Rpc,
        paths: Paths::under(scratch.path()),
        environment: Environment::here()?,
        command: "pi-suite doctor",
    };
    let mut agent = Agent::new(setup, Engine::new(false))?;
    let mut handshake = Handshake { started: Instant::now(), last_warning: None, outcome: None };
    let ending = agent.run(&mut handshake)?;
    if let Some(signal) = agent.ending_signal() {
        drop(agent);
        scratch.close()?;
        signal_hook::low_level::emulate_default_handler(signal)?;
    }
    Ok(handshake.outcome.take().unwrap_or_else(|| handshake.failure(format!("pi {ending} before it connected"))))
}

/// The view that ends pi as soon as it has connected, or has had its time.
struct Handshake {
    started: Instant,
    last_warning: Option<String>,
    outcome: Option<Outcome>,
}

impl Handshake {
    fn failure(&self, what: String) -> Outcome {
        let text = match &self.last_warning {
            Some(warning) => format!("{what}. {warning}"),
            None => what,
        };
        Outcome::Failed(Finding::fault(text, SUSPECT_EXTENSIONS))
    }
}

impl View for Handshake {
    fn handle(&mut self, agent: &mut Agent, event: ViewEvent) {
        match event {
            // doctor waits for its reader everywhere, and has no run that this could hold up.
            ViewEvent::PiStderr(bytes) => drop(io::stderr().write_all(bytes)),
            ViewEvent::Show(Show::Notice(Level::Warning | Level::Error, text)) => self.last_warning = Some(text),
            _ if *agent.state() != PiState::Running => {}
            ViewEvent::EngineChanged => {
                if let Some(info) = agent.engine().info() {
                    let info = Box::new(info.clone());
                    self.outcome = Some(Outcome::Connected { info, after: self.started.elapsed() });
                    agent.quit(SIGTERM);
                }
            }
            ViewEvent::DeadlinePassed => {
                self.outcome = Some(self.failure(format!("pi did not connect in {} s", LIMIT.as_secs())));
                agent.quit(SIGTERM);
            }
            _ => {}
        }
    }

    fn watched(&self, agent: &Agent) -> Watched<'_> {
        let is_waiting = *agent.state() == PiState::Running;
        Watched { deadline: is_waiting.then(|| self.started + LIMIT), ..Watched::default() }
    }
}
