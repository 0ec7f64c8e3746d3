//! Terminals come and go: a client attaches, speaks, detaches, hangs up or is killed.

use nix::libc::{SIGHUP, SIGTERM};
use pi_suite::agent::Agent;
use pi_suite::host::agents::connection::ClientTerminal;
use pi_suite::host::agents::messages::{ToClient, ToHost};

use super::App;
use super::input::Keyboard;
use super::new_terminal::Acquaintance;
use crate::tty::Terminal;

impl App {
    /// A terminal that was attached before is told why it ends.
    pub fn attach(&mut self, agent: &mut Agent, mut handed: ClientTerminal) {
        let facts = std::mem::take(&mut handed.facts);
        let Ok(terminal) = Terminal::new(handed, agent.waker()) else { return };
        let message = format!("Another terminal has attached to {}, so this one was detached.", agent.name());
        self.release_terminal(agent, &ToClient::Detached { message });

        terminal.receive_panics();
        self.terminal = Some(terminal);
        self.keyboard = Keyboard::new(facts.is_remote);
        self.acquaintance = Acquaintance::Unknown;
        agent.stay();
        agent.set_attached(true);
        self.take_terminal(agent);
        self.obey_client(agent);
    }

    /// Restores the terminal, if there is one, and lets it go. The agent goes on.
    fn release_terminal(&mut self, agent: &mut Agent, farewell: &ToClient) {
        if self.terminal.is_none() {
            return;
        }
        self.flush_input(agent);
        self.give_terminal_back();
        agent.set_attached(false);
        agent.publish();
        if let Some(terminal) = self.terminal.take() {
            terminal.tell_client(farewell);
        }
        self.abandon_external_program(agent);
        agent.continue_pi();
    }

    fn detach(&mut self, agent: &mut Agent) {
        let name = agent.name();
        let message = format!("Detached. To return: pi-suite attach {name}");
        self.release_terminal(agent, &ToClient::Detached { message });
    }

    pub(super) fn on_terminal_lost(&mut self, agent: &mut Agent) {
        if agent.engine().features().runs.active_run().is_some() && !self.demo {
            self.detach(agent);
            agent.leave_after_run();
        } else {
            agent.quit(SIGHUP);
        }
    }

    pub(super) fn read_client(&mut self, agent: &mut Agent) {
        let Some(terminal) = &mut self.terminal else { return };
        if terminal.client.read_more().is_ok() {
            self.obey_client(agent);
        } else {
            self.on_client_killed(agent);
        }
    }

    fn obey_client(&mut self, agent: &mut Agent) {
        while let Some(message) = self.terminal.as_mut().and_then(|terminal| terminal.client.next_message()) {
            match message {
                // This is how the tests see what a panic leaves behind.
                #[cfg(debug_assertions)]
                ToHost::Resized if std::env::var_os("PI_SUITE_PANIC_ON_RESIZE").is_some() => panic!("asked to"),
                ToHost::Resized => self.measure_window(agent),
                ToHost::SuspendRequested => self.suspend(agent),
                ToHost::Resumed => self.take_terminal(agent),
                ToHost::ProgramEnded(ending) => self.on_external_program_ended(agent, ending),
                ToHost::HungUp => self.on_terminal_lost(agent),
                ToHost::Signalled(signal) => agent.quit(signal),
            }
        }
    }

    fn on_client_killed(&mut self, agent: &mut Agent) {
        // A window that closes may kill what ran in it, and that is still a lost terminal.
        if self.terminal.as_ref().is_some_and(Terminal::is_gone) {
            self.on_terminal_lost(agent);
        } else {
            agent.quit(SIGTERM);
        }
        self.undo_pis_modes();
        if let Some(terminal) = self.terminal.take() {
            terminal.restore_without_client();
        }
    }
}
