//! Starts pi with the bridge, to see that the two connect and which extensions clash. No model is called.

use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use pi_suite::config::paths::Paths;
use pi_suite::engine::{Engine, Show};
use pi_suite::host::process::Report as PiReport;
use pi_suite::host::rpc::Rpc;
use pi_suite::host::{Host, News, Place, Setup};
use pi_suite::pi::args::Args;
use pi_suite::pi::install::Pi;
use pi_suite::pi::protocol::{Level, SessionInfo};

use super::{Finding, Report};
use crate::cli::Failure;

const LIMIT: Duration = Duration::from_secs(30);
const SUSPECT_EXTENSIONS: &str =
    "If `pi-suite tui --no-extensions` starts, one of pi's extensions is the cause. If not, install pi again.";

pub fn check(pi: Option<Pi>, report: &mut Report) {
    let started = Instant::now();
    let connected = pi.ok_or_else(|| Finding::skipped("there is no pi to start")).and_then(|pi| {
        connect(pi).unwrap_or_else(|error| {
            let remedy = "Put right any fault below, and see that TMPDIR is a writable folder with a short path.";
            Err(Finding::fault(format!("pi could not be started with it: {error}"), remedy))
        })
    });
    match connected {
        Ok(info) => {
            report.add("bridge", Finding::ok(format!("pi connected in {:.1}s", started.elapsed().as_secs_f64())));
            clashes(&info, report);
        }
        Err(finding) => {
            report.add("bridge", finding);
            report.add("extensions", Finding::skipped("only a running pi can list them"));
        }
    }
}

fn clashes(info: &SessionInfo, report: &mut Report) {
    if info.rivals.is_empty() {
        report.add("extensions", Finding::ok("none clashes with pi-suite"));
    }
    for rival in &info.rivals {
        let remedy = format!("To remove it: {}", rival.remedy());
        report.add("extensions", Finding::fault(format!("{rival} has commands that pi-suite has too"), remedy));
    }
}

fn connect(pi: Pi) -> Result<Result<SessionInfo, Finding>, Failure> {
    // A host copies the default stores into its folders, so this one is given folders of its own.
    let scratch = tempfile::tempdir()?;
    let mut host = Host::new(Setup::new(pi, Paths::under(scratch.path()), Place::here()?)?, Engine::new(false))?;
    // Offline, pi does not install the packages that its settings name.
    let _rpc = Rpc::start(&mut host, &Args::parse(["--no-session", "--offline"].map(Into::into), &[]))?;
    let outcome = await_session(&mut host);
    while let Some(pi) = host.pi() {
        pi.end();
        host.wait()?;
    }
    Ok(outcome.map_err(|why| Finding::fault(why, SUSPECT_EXTENSIONS)))
}

fn await_session(host: &mut Host) -> Result<SessionInfo, String> {
    let deadline = Instant::now() + LIMIT;
    let mut told = String::new();
    while let Some(left) = deadline.checked_duration_since(Instant::now()) {
        let timeout = PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX);
        let _ = poll(&mut [PollFd::new(host.wakeups(), PollFlags::POLLIN)], timeout);
        for news in host.pump() {
            match news {
                News::Pi(PiReport::Ended(ending)) => return Err(format!("pi {ending} before it connected{told}")),
                News::Show(Show::Notice(Level::Warning | Level::Error, text)) => told = format!(". {text}"),
                _ => {}
            }
        }
        if let Some(info) = host.engine().info() {
            return Ok(info.clone());
        }
    }
    Err(format!("pi did not connect in {} s{told}", LIMIT.as_secs()))
}
