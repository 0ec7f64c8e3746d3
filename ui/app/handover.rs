//! Gives the terminal back and takes it again: for Ctrl+Z, for another program, on a panic and at the end.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::time::Duration;

use pi_suite::agent::Agent;
use pi_suite::config::file;
use pi_suite::detach::messages::ToClient;
use pi_suite::os::outlet::EXIT_PATIENCE;
use pi_suite::os::worker;
use pi_suite::text;

use super::external::ExternalProgram;
use super::{App, Role};
use crate::tty::{self, Terminal};

/// Before the shell or another program writes, a terminal that takes nothing is waited for no longer than this.
const HANDOVER_PATIENCE: Duration = Duration::from_secs(1);

/// The client prints the message of a panic to a restored terminal, and the keepers end what was running. A panic
/// that [`worker::contain`] catches ends nothing, so the terminal stays as it is.
pub fn tell_client_of_panics() {
    std::panic::set_hook(Box::new(|panic| {
        if !worker::panic_is_contained() {
            let mut message = format!("pi-suite {panic}");
            let backtrace = Backtrace::capture();
            if backtrace.status() == BacktraceStatus::Captured {
                message += &format!("\n{backtrace}");
            }
            tty::tell_client_of_panic(message);
            std::process::exit(101);
        }
    }));
}

/// The terminal, if any, of an agent that has ended.
pub struct Farewell(Option<Terminal>);

impl Farewell {
    /// Waits for the terminal, so the conversation is let go first.
    pub fn send(self, message: &ToClient) {
        if let Some(terminal) = self.0 {
            terminal.drain(EXIT_PATIENCE);
            terminal.tell_client(message);
        }
    }
}

impl App {
    /// Has the client return to the shell. A pi that has stopped itself stays stopped, unless a run needs it.
    pub(super) fn suspend(&mut self, agent: &mut Agent) {
        let has_screen = self.entered_terminal().is_some();
        if has_screen {
            self.give_terminal_back();
            self.tell_client(&ToClient::Suspend);
        }
        if !has_screen || agent.engine().underway().run || self.role == Role::Worker {
            agent.continue_pi();
        }
    }

    pub(super) fn tell_client(&self, message: &ToClient) {
        if let Some(terminal) = &self.terminal {
            terminal.tell_client(message);
        }
    }

    /// Takes pi's modes off the terminal. The next drawing sets those again that a running pi has by then.
    pub(super) fn undo_pis_modes(&mut self) {
        if std::mem::take(&mut self.mirrors_pi)
            && let Some(terminal) = &self.terminal
        {
            let _ = terminal.write(&[self.pane.take_passthrough(), self.pane.modes_off()].concat());
        }
    }

    pub(super) fn give_terminal_back(&mut self) {
        self.undo_pis_modes();
        self.leave_screen();
        if let Some(terminal) = &self.terminal {
            terminal.drain(HANDOVER_PATIENCE);
        }
    }

    fn leave_screen(&mut self) {
        if let Some(terminal) = &mut self.terminal {
            let mut removals = Vec::new();
            self.screen.painter.images.clear(&mut removals);
            let _ = terminal.write(&removals);
            terminal.leave();
        }
    }

    /// Keeps off a terminal that the shell has taken back, until the client runs again.
    pub(super) fn yield_if_taken(&mut self) {
        if self.entered_terminal().is_some_and(Terminal::is_taken) {
            self.give_terminal_back();
            self.tell_client(&ToClient::Reclaim);
        }
    }

    pub(super) fn take_terminal(&mut self, agent: &mut Agent) {
        if self.external.is_none()
            && let Some(terminal) = &mut self.terminal
        {
            terminal.enter();
            self.measure_window(agent);
            agent.continue_pi();
        }
    }

    /// Leaves what pi printed outside its full screen, which is its transcript or its error, in the scrollback.
    pub fn finish(mut self, agent: &Agent) -> Farewell {
        let mut last_words = with_own_resume_hint(&self.pane.transcript(self.screen.painter.images.support));
        let in_editor = self.external.as_ref().and_then(ExternalProgram::unsaved);
        let unsaved = self.column.unsaved().chain(in_editor).chain(agent.engine().features().plan.unstored_review());
        for (index, text) in unsaved.enumerate() {
            let name = format!("unsaved-{}-{index}.txt", jiff::Timestamp::now().as_millisecond());
            let path = agent.paths().state.join(name);
            let message = match file::update(&path, |_| Ok(Some(text.clone()))) {
                Ok(()) => format!("Your unsaved edits are in {}\n", path.display()),
                Err(_) => format!("These edits were not saved:\n{}\n", text::inert(&text)),
            };
            // The terminal is in raw mode until the client exits.
            last_words += &message.replace('\n', "\r\n");
        }
        self.withdraw_resume_command();
        self.leave_screen();
        if let Some(terminal) = &self.terminal {
            let _ = terminal.write(last_words.as_bytes());
        }
        Farewell(self.terminal.take())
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
