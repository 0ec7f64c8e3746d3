//! How an agent is shown and steered: by the terminal, by `pi-suite run`, by print mode or by `doctor`.

use std::os::fd::BorrowedFd;
use std::time::Instant;

use super::Agent;
use crate::detach::connection::ClientTerminal;
use crate::engine::Show;

/// The agent's loop calls these methods, so none of them may wait. A view writes through an
/// [`Outlet`](crate::os::outlet::Outlet), and leaves out what its reader has no room for.
pub trait View {
    fn handle(&mut self, agent: &mut Agent, event: ViewEvent);

    /// Brings the display up to date. The loop calls it each time before it sleeps.
    fn draw(&mut self, _agent: &mut Agent) {}

    /// Says what else should wake the loop.
    fn watched(&self, _agent: &Agent) -> Watched<'_> {
        Watched::default()
    }

    fn user_activity(&self) -> UserActivity {
        UserActivity::default()
    }
}

#[derive(Debug)]
pub enum ViewEvent<'a> {
    /// [`Watched::input`] can be read.
    InputReady,
    /// [`Watched::client`] can be read.
    ClientReady,
    /// A client hands over its terminal. This comes only after [`Agent::join_list`].
    Attach(ClientTerminal),
    /// [`Watched::deadline`] has passed, and no input is waiting.
    DeadlinePassed,
    /// The engine has something for the user.
    Show(Show),
    /// The engine may have changed. Everything that it asked to show has been passed on.
    EngineChanged,
    /// pi has written this to its PTY.
    PiOutput(&'a [u8]),
    /// pi, in RPC mode, has written this to its stderr.
    PiStderr(&'a [u8]),
    /// pi has ended, and all of its output has been passed on. [`Agent::state`] says what follows.
    PiEnded,
    /// pi has stopped itself on Ctrl+Z, and stays so until [`Agent::continue_pi`].
    PiSuspended,
}

#[derive(Default)]
pub struct Watched<'a> {
    /// The user's keys come from here.
    pub input: Option<BorrowedFd<'a>>,
    /// The messages of the attached client come from here.
    pub client: Option<BorrowedFd<'a>>,
    pub deadline: Option<Instant>,
}

/// What the agent must know of the user before it acts. The default stands for a view with no user.
#[derive(Default, Clone, Copy)]
pub struct UserActivity {
    /// pi takes pastes and the user is not in the middle of one, so a step may be typed.
    pub allows_typing: bool,
    /// The user is writing outside pi's editor, and would lose the text if pi's exit ended pi-suite.
    pub is_writing: bool,
}
