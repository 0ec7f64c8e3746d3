//! Keeps the machine from idle sleep, through the system's own program for that.

use std::io;

use crate::os::Environment;
use crate::os::process::{self, Process};

/// Each of these holds sleep off for as long as it runs. The first that is installed is used.
const INHIBITORS: &[(&str, &[&str])] = &[
    ("systemd-inhibit", &["--what=idle", "--who=pi-suite", "--why=A run is active", "sleep", "2147483647"]),
    ("caffeinate", &["-i"]),
];

#[derive(Default)]
pub struct KeepAwake {
    is_wanted: bool,
    /// It runs under a keeper, so it ends when it is dropped, and when pi-suite is killed.
    inhibitor: Option<Process>,
}

impl KeepAwake {
    pub fn set(&mut self, is_wanted: bool, environment: &Environment) {
        if is_wanted == self.is_wanted {
            return;
        }
        self.is_wanted = is_wanted;
        // A run does not depend on the inhibitor, so one that is missing or fails is not tried again or reported.
        self.inhibitor = if is_wanted { start_inhibitor(environment).ok() } else { None };
    }
}

fn start_inhibitor(environment: &Environment) -> io::Result<Process> {
    let installed = INHIBITORS.iter().find(|(name, _)| which::which(name).is_ok());
    let (name, args) = installed.ok_or(io::ErrorKind::NotFound)?;
    process::spawn_in_background(environment.command(name).args(*args), |reports, output| {
        drop(reports.relay(output, |_| {}));
    })
}
