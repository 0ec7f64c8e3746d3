//! Terminals come and go: a client attaches, speaks, detaches, hangs up or is killed.

use nix::libc::{SIGHUP, SIGTERM};
use pi_suite::agent::Agent;
use pi_suite::detach::connection::ClientTerminal;
use pi_suite::detach::messages::{ToClient, ToHost};
use pi_suite::detach::{self, ListedAgent};
use pi_suite::engine::Panel;
use pi_suite::pi::protocol::Level;
use pi_suite::pi::terminal::ImageProtocol;

use super::input::Keyboard;
use super::new_terminal::Acquaintance;
use super::{App, Role, view};
use crate::pane::images::ImageSupport;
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
        self.came_from = facts.came_from;
        self.is_in_tmux = facts.is_in_tmux;
        self.screen.painter.images.support = match facts.images {
            images if images == ImageProtocol::of_this_terminal() => ImageSupport::AsPiSends,
            images => images.map_or(ImageSupport::None, ImageSupport::Only),
        };
        self.adopt_resume_key(facts.resume_key);
        self.keyboard = Keyboard::new(facts.is_remote);
        self.acquaintance = Acquaintance::Unknown;
        self.keep_run_in_view(agent);
        if let Some(tour) = &mut self.tour {
            tour.on_attach();
        }
        agent.stay();
        agent.set_attached(true);
        self.take_terminal(agent);
        self.obey_client(agent);
    }

    pub fn is_attached(&self) -> bool {
        self.terminal.is_some()
    }

    /// With no pane, the focus has nowhere else to go.
    pub(super) fn keep_run_in_view(&mut self, agent: &Agent) {
        if self.role == Role::RunPanel && !self.column.is_focused() {
            self.column.open(Panel::Run, view(agent));
        }
    }

    /// Restores the terminal, if there is one, and lets it go. The agent goes on.
    fn release_terminal(&mut self, agent: &mut Agent, farewell: &ToClient) {
        if self.terminal.is_none() {
            return;
        }
        self.flush_input(agent);
        self.withdraw_resume_command();
        self.give_terminal_back();
        agent.set_attached(false);
        agent.publish();
        if let Some(terminal) = self.terminal.take() {
            terminal.tell_client(farewell);
        }
        self.abandon_external_program(agent);
        agent.continue_pi();
    }

    fn release_to_shell(&mut self, agent: &mut Agent) {
        let conductor = self.came_from.clone().filter(|_| self.role == Role::Worker);
        let message = format!("Detached. To return: pi-suite attach {}", conductor.unwrap_or_else(|| agent.name()));
        self.release_terminal(agent, &ToClient::Detached { message });
    }

    /// Returns to the shell. The agent stays until it is stopped.
    pub(super) fn detach(&mut self, agent: &mut Agent) {
        if self.may_be_left(agent) {
            self.release_to_shell(agent);
        }
    }

    /// Gives the terminal to `other`, which is reopened if it has exited. This agent stays, as after [`Self::detach`].
    /// `other` finds our name in its own `came_from`, and can hand the terminal back in the same way.
    pub(super) fn hand_over(&mut self, agent: &mut Agent, other: &ListedAgent) {
        let from = agent.name();
        if other.name == from {
            self.toasts.push(Level::Info, format!("This is {from}."));
        } else if self.role == Role::Demo {
            self.toasts.push(Level::Error, "The demo knows none of your other agents. Type /detach first.".to_owned());
        } else if self.may_be_left(agent) {
            self.release_terminal(agent, &ToClient::SwitchTo { to: other.name.clone(), from });
            // A second copy of the other's conversation is of no further use.
            if agent.other_owner().is_some_and(|owner| Some(owner.pid) == other.pid) {
                agent.leave_after_run();
            }
        }
    }

    /// Gives the terminal to a worker of this agent's run.
    pub(super) fn watch_worker(&mut self, agent: &mut Agent, name: String) {
        if self.may_be_left(agent) {
            self.release_terminal(agent, &ToClient::SwitchTo { to: name, from: agent.name() });
        }
    }

    /// Gives a worker's terminal back to the agent that it came from.
    pub fn leave_worker(&mut self, agent: &mut Agent) {
        match self.came_from.clone() {
            Some(to) => self.release_terminal(agent, &ToClient::SwitchTo { to, from: agent.name() }),
            None => self.release_to_shell(agent),
        }
    }

    /// With no name, it is the agent that owns this conversation, or else the one that the terminal came from.
    pub(super) fn hand_over_by_name(&mut self, agent: &mut Agent, name: &str) {
        let name = match name {
            "" => owner_of_conversation(agent).map(|owner| owner.name).or(self.came_from.clone()),
            _ => Some(name.to_owned()),
        };
        match name.map(|name| detach::find(agent.paths(), &name)) {
            Some(Ok(other)) => self.hand_over(agent, &other),
            Some(Err(error)) => self.toasts.push(Level::Error, format!("Not attached: {error}")),
            None => self.toasts.push(Level::Error, "Name an agent. pi-suite ls lists them.".to_owned()),
        }
    }

    /// Says once that the conversation which pi has opened is live in another agent.
    pub(super) fn offer_to_attach(&mut self, agent: &Agent) {
        let owner = agent.other_owner().map(|owner| owner.pid);
        if std::mem::replace(&mut self.offered_owner, owner) != owner
            && let Some(owner) = owner_of_conversation(agent)
        {
            let offer = format!("This conversation is open in {}. /attach-agent takes you there.", owner.name);
            self.toasts.push(Level::Warning, offer);
        }
    }

    /// Tells the user if nobody could come back to this agent.
    fn may_be_left(&mut self, agent: &Agent) -> bool {
        if !agent.is_listed() {
            let folder = agent.list_folder();
            let reason = format!("Not detached: {} cannot be written, so you could not return.", folder.display());
            self.toasts.push(Level::Error, reason);
        }
        agent.is_listed()
    }

    pub(super) fn on_terminal_lost(&mut self, agent: &mut Agent) {
        self.resume.leave_in_terminal();
        if self.role == Role::Conversation && agent.engine().underway().has_run() {
            self.release_to_shell(agent);
            agent.leave_after_run();
        } else {
            self.on_client_ending(agent, SIGHUP);
        }
    }

    fn on_client_ending(&mut self, agent: &mut Agent, signal: i32) {
        self.resume.leave_in_terminal();
        match self.role {
            Role::Conversation | Role::Demo => agent.quit(signal),
            // The run was started elsewhere, and this client has only looked on.
            Role::RunPanel | Role::Worker => self.release_to_shell(agent),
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
                ToHost::Signalled(signal) => self.on_client_ending(agent, signal),
            }
        }
    }

    fn on_client_killed(&mut self, agent: &mut Agent) {
        // A window that closes may kill what ran in it, and that is still a lost terminal.
        if self.terminal.as_ref().is_some_and(Terminal::is_gone) {
            self.on_terminal_lost(agent);
        }
        self.undo_pis_modes();
        if let Some(terminal) = self.terminal.take() {
            terminal.restore_without_client();
            agent.set_attached(false);
            self.on_client_ending(agent, SIGTERM);
        }
    }
}

fn owner_of_conversation(agent: &Agent) -> Option<ListedAgent> {
    let pid = agent.other_owner()?.pid;
    detach::live(agent.paths()).agents.into_iter().find(|listed| listed.pid == Some(pid))
}
