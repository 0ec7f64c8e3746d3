//! pi's life in the pane: its start, suspension, crash and end.

use std::io::{self, Write};

use nix::libc::{SIGCONT, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};
use nix::sys::signal::{self, SigHandler, Signal};
use nix::unistd::{self, Pid};
use pi_suite::config::file;
use pi_suite::host::process::{Attach, Ending, Report};
use pi_suite::pi::args::Args;
use pi_suite::pi::protocol::Level;
use pi_suite::text;

use super::{App, READ_BUDGET};
use crate::pane::{self, Pane};
use crate::pty::Pty;
use crate::tty;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Life {
    Running,
    /// Its last screen stays until the user restarts it or quits.
    Crashed(Ending),
    /// pi-suite got this signal, and waits for pi to go.
    Ending(i32),
    Over(Ending),
}

/// The message of a panic is printed to a restored terminal, and the keepers end what was running.
pub(super) fn restore_terminal_on_panic() {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !pane::panic_is_contained() {
            let _ = io::stderr().write_all(tty::RESET.as_bytes());
            let _ = crossterm::terminal::disable_raw_mode();
            print(panic);
            std::process::exit(101);
        }
    }));
}

impl App {
    pub(super) fn start_pi(&mut self, args: &Args) -> io::Result<()> {
        let size = self.layout.pty_size();
        let (pty, device) = Pty::open(size)?;
        let mut command = self.host.pi_command(args)?;
        // The pane cannot show images, and a terminal must not be told to bring back a pi without its host.
        command.env("PI_IMAGE_PROTOCOL", "none").env_remove("OSC7577_TOKEN");
        let outer = unistd::ttyname(&self.stdin).ok();
        self.host.start_pi(&command, Attach::Pty { device, outer, reset: tty::RESET })?;
        self.pty = Some(pty);
        self.life = Life::Running;
        self.pane = Pane::new(size.width, size.height);
        self.screen.invalidate();
        Ok(())
    }

    pub(super) fn restart_pi(&mut self) {
        // With no file to name, an option such as -c would open an older conversation.
        let file = self.host.engine().info().and_then(|info| info.file.clone());
        let file = file.filter(|file| file.exists() || self.args.chooses_conversation());
        if let Err(error) = self.start_pi(&self.args.continuing(file.map(Into::into))) {
            self.toasts.push(Level::Error, format!("pi could not be started: {error}"));
        }
    }

    pub(super) fn on_report(&mut self, report: Report) {
        let mut buffer = vec![0; READ_BUDGET];
        while self.read_pi(&mut buffer) > 0 {}
        let Report::Ended(ending) = report else { return self.suspend() };
        self.pane.abandon_frame();
        self.pty = None;
        let engine = self.host.engine();
        self.life = match (&self.life, engine.pi_signal().map_or(ending, Ending::Signal)) {
            (&Life::Ending(signal), _) => Life::Over(Ending::Signal(signal)),
            // A user who is writing elsewhere has not asked pi to quit, and must find their text again.
            (_, ending) if self.loan.is_some() || self.column.is_being_written_in() => Life::Crashed(ending),
            // Before its first conversation, pi has only an error to show, and nothing to restart on.
            (_, ending) if ending == Ending::Exit(0) || engine.info().is_none() => Life::Over(ending),
            (_, ending) => Life::Crashed(ending),
        };
        self.undo_pis_modes();

        self.screen.touch();
    }

    pub(super) fn on_signal(&mut self, signal: i32) {
        match signal {
            // How the tests see what a panic leaves behind.
            #[cfg(debug_assertions)]
            SIGWINCH if std::env::var_os("PI_SUITE_PANIC_ON_RESIZE").is_some() => panic!("asked to"),
            SIGWINCH | SIGCONT => self.measure_window(),
            SIGTSTP => self.suspend(),
            // These keys were meant for the program that has the terminal.
            SIGINT | SIGQUIT if self.loan.is_some() => {}
            signal => self.quit(signal),
        }
    }

    /// pi is ended by a signal and never by a key, so a draft cannot be submitted on the way out.
    pub(super) fn quit(&mut self, signal: i32) {
        self.life = match (&self.life, self.host.pi()) {
            (Life::Running, Some(pi)) => {
                pi.end();
                Life::Ending(signal)
            }
            (Life::Crashed(ending), _) if signal == SIGTERM => Life::Over(Ending::Exit(ending.code().into())),
            (Life::Crashed(_), _) => Life::Over(Ending::Signal(signal)),
            _ => return,
        };
    }

    /// Returns when the shell continues us.
    fn suspend(&mut self) {
        self.give_terminal_back();
        // SAFETY: the default action, and then the handler that was there, are both sound for this signal.
        unsafe {
            if let Ok(ours) = signal::sigaction(Signal::SIGTSTP, &default_action()) {
                // The whole job must stop, or the shell goes on waiting for a wrapper such as `cargo run`.
                let _ = signal::kill(Pid::from_raw(0), Signal::SIGTSTP);
                let _ = signal::sigaction(Signal::SIGTSTP, &ours);
            }
        }
        self.take_terminal();
        if let Some(pi) = self.host.pi() {
            pi.signal(SIGCONT);
        }
    }

    fn undo_pis_modes(&mut self) {
        let undo = [self.pane.take_passthrough(), self.pane.modes_off()].concat();
        if self.loan.is_none() {
            let _ = self.terminal.write(&undo);
        }
    }

    pub(super) fn give_terminal_back(&mut self) {
        self.undo_pis_modes();
        self.terminal.leave();
    }

    pub(super) fn take_terminal(&mut self) {
        if self.loan.is_some() {
            return;
        }
        let _ = self.terminal.resume();

        if self.pty.is_some() {
            let _ = self.terminal.write(&self.pane.modes_on());
        }
        self.measure_window();
    }

    /// Leaves what pi printed outside its full screen, which is its transcript or its error, in the scrollback.
    pub(super) fn finish(&mut self, ending: Ending) -> Ending {
        self.terminal.leave();
        let _ = self.terminal.write(with_own_resume_hint(&self.pane.transcript()).as_bytes());
        let in_editor = self.loan.as_ref().and_then(|loan| loan.unsaved());
        let unsaved =
            self.column.unsaved().chain(in_editor).chain(self.host.engine().features().plan.unstored_review());
        for (index, text) in unsaved.enumerate() {
            let name = format!("unsaved-{}-{index}.txt", jiff::Timestamp::now().as_millisecond());
            let path = self.host.setup().paths.state.join(name);
            let told = match file::update(&path, |_| Ok(Some(text.clone()))) {
                Ok(()) => format!("Your unsaved edits are in {}\n", path.display()),
                Err(_) => format!("These edits were not saved:\n{}\n", text::inert(&text)),
            };
            let _ = self.terminal.write(told.as_bytes());
        }
        ending
    }
}

/// Makes pi's parting hint name pi-suite. Bare pi would resume a planning conversation with no guard.
fn with_own_resume_hint(transcript: &[u8]) -> String {
    let mut text = String::from_utf8_lossy(transcript).into_owned();
    if let Some(hint) = text.rfind("To resume this session:")
        && let Some(command) = text[hint..].find("pi --")
    {
        text.insert_str(hint + command + "pi".len(), "-suite");
    }
    text
}

fn default_action() -> signal::SigAction {
    signal::SigAction::new(SigHandler::SigDfl, signal::SaFlags::empty(), signal::SigSet::empty())
}
