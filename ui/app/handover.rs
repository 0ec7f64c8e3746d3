//! Gives the terminal back and takes it again: for Ctrl+Z, for another program, on a panic and at the end.

use std::io::{self, Write};
use std::time::Duration;

use pi_suite::agent::Agent;
use pi_suite::config::file;
use pi_suite::text;

use super::App;
use super::external::ExternalProgram;
use crate::{pane, tty};

/// Before the shell or another program writes, a terminal that takes nothing is waited for no longer than this.
const HANDOVER_PATIENCE: Duration = Duration::from_secs(1);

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
    /// Returns when the shell continues us.
    pub(super) fn suspend(&mut self, agent: &mut Agent) {
        self.give_terminal_back();
        agent.suspend();
        self.take_terminal(agent);
        agent.continue_pi();
    }

    /// Takes pi's modes off the terminal. The next drawing sets those again that a running pi has by then.
    pub(super) fn undo_pis_modes(&mut self) {
        let passthrough = self.pane.take_passthrough();
        if self.mirrors_pi {
            self.mirrors_pi = false;
            let _ = self.terminal.write(&[passthrough, self.pane.modes_off()].concat());
        }
    }

    pub(super) fn give_terminal_back(&mut self) {
        self.undo_pis_modes();
        self.terminal.leave();
        self.terminal.drain(HANDOVER_PATIENCE);
    }

    pub(super) fn take_terminal(&mut self, agent: &mut Agent) {
        if self.external.is_none() {
            let _ = self.terminal.resume();
            self.measure_window(agent);
        }
    }

    /// Leaves what pi printed outside its full screen, which is its transcript or its error, in the scrollback.
    pub(super) fn finish(&mut self, agent: &Agent) {
        self.terminal.leave();
        let _ = self.terminal.write(with_own_resume_hint(&self.pane.transcript()).as_bytes());
        let in_editor = self.external.as_ref().and_then(ExternalProgram::unsaved);
        let unsaved = self.column.unsaved().chain(in_editor).chain(agent.engine().features().plan.unstored_review());
        for (index, text) in unsaved.enumerate() {
            let name = format!("unsaved-{}-{index}.txt", jiff::Timestamp::now().as_millisecond());
            let path = agent.paths().state.join(name);
            let message = match file::update(&path, |_| Ok(Some(text.clone()))) {
                Ok(()) => format!("Your unsaved edits are in {}\n", path.display()),
                Err(_) => format!("These edits were not saved:\n{}\n", text::inert(&text)),
            };
            let _ = self.terminal.write(message.as_bytes());
        }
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
