//! Keeps the machine from idle sleep, through the system's own program for that.

use std::io;

use crate::os::Environment;
use crate::os::process::{self, Process};

/// GNOME suspends an idle machine in spite of `systemd-inhibit`.
const OF_GNOME: Inhibitor = Inhibitor {
    program: "gnome-session-inhibit",
    args: &["--inhibit", "suspend", "--app-id", "pi-suite", "--reason", "A run is active", "--inhibit-only"],
};
const OF_SYSTEMD: Inhibitor = Inhibitor {
    program: "systemd-inhibit",
    args: &["--what=idle", "--who=pi-suite", "--why=A run is active", "sleep", "2147483647"],
};
const OF_MACOS: Inhibitor = Inhibitor { program: "caffeinate", args: &["-i"] };

/// A program that holds sleep off for as long as it runs.
pub struct Inhibitor {
    pub program: &'static str,
    args: &'static [&'static str],
}

impl Inhibitor {
    /// The first that is installed and fits the desktop.
    pub fn find() -> Option<Self> {
        let is_gnome = std::env::var("XDG_CURRENT_DESKTOP").is_ok_and(|desktops| desktops.contains("GNOME"));
        let mut fitting = is_gnome.then_some(OF_GNOME).into_iter().chain([OF_SYSTEMD, OF_MACOS]);
        fitting.find(|inhibitor| which::which(inhibitor.program).is_ok())
    }
}

#[derive(Default)]
pub(super) struct KeepAwake {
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
    let Inhibitor { program, args } = Inhibitor::find().ok_or(io::ErrorKind::NotFound)?;
    process::spawn_in_background(environment.command(program).args(args), |reports, output| {
        drop(reports.relay(output, |_| {}));
    })
}
