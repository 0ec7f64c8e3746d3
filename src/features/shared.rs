//! The state that the engine keeps for all features.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::work::{Errand, Finished, Holds, Lane, Then};
use super::{Ask, Context, RunControl, Show, Unavailable};
use crate::engine::queue::{Owner, Queue};
use crate::pi::catalog::Catalog;
use crate::pi::owner::OtherOwner;
use crate::pi::protocol::{ModelChoice, ProcessMark, SessionInfo, Ticket, ToBridge, ToolCall};
use crate::pi::session::Session;

#[derive(Default)]
pub struct Shared {
    pub now: Timestamp,
    /// pi has a terminal of ours, so there are panels, and notices go into its transcript.
    pub interactive: bool,
    pub link: Link,
    /// The id of the conversation that pi has open, or had when it ended.
    pub conversation: String,
    pub ownership: Ownership,
    pub session: Session,
    pub model: ModelChoice,
    pub catalog: Catalog,
    /// Those of pi's options that hold again when a run is resumed.
    pub pi_options: Vec<String>,
    pub queue: Queue,
    /// The work outside that has not finished.
    pub requests: HashMap<Ticket, OpenRequest>,
    pub question: Option<OpenQuestion>,
    pub underway: Underway,
    /// What features have asked for, which the engine has yet to carry out.
    pub orders: Vec<Order>,
    /// A command was refused, or something failed.
    pub troubled: bool,
    pub(super) last_ticket: u64,
}

/// What is going on. The engine takes stock after each thing that happens, and everyone else asks this.
#[derive(Debug, Clone, Copy, Default)]
pub struct Underway {
    pub turn: bool,
    /// A run of steps is active, and has pi.
    pub run: bool,
    /// A plan's run is active. Its workers have pis of their own.
    pub plan_run: bool,
    /// A program of ours runs in the project, or is about to.
    pub command: bool,
    /// The stores or a settings file are being read or written, and the user's commands wait for that.
    pub storing: bool,
    /// Something else is unfinished, such as a job for pi or a checkpoint.
    pub chores: bool,
}

impl Underway {
    pub fn has_run(self) -> bool {
        self.run || self.plan_run
    }

    /// Whether the project's files may change at any moment.
    pub fn is_at_work(self) -> bool {
        self.turn || self.has_run() || self.command
    }

    /// Whether pi-suite has something to finish before it may end. A turn alone is pi's affair.
    pub fn holds_exit(self) -> bool {
        self.has_run() || self.command || self.storing || self.chores
    }

    pub fn is_nothing(self) -> bool {
        !self.turn && !self.holds_exit()
    }
}

pub struct OpenRequest {
    pub owner: Owner,
    pub lane: Lane,
    pub holds: Holds,
    /// This is `None` once the owner has abandoned the request.
    pub then: Option<Then<Finished>>,
}

/// A question that the user has yet to answer.
pub struct OpenQuestion {
    pub ask: Ask,
    /// The agent caused it, and not a command of the user's.
    pub is_offered: bool,
    /// This is told whether the user agrees.
    pub then: Then<bool>,
}

#[derive(Default)]
pub enum Link {
    /// pi has not opened a conversation yet.
    #[default]
    Awaited,
    Open(SessionInfo),
    Lost(SessionInfo),
}

/// Only a conversation's one owner may run or rewind it.
#[derive(Default)]
pub enum Ownership {
    #[default]
    Ours,
    /// With whether that owner has stored anything since our pi read the conversation.
    Others { owner: OtherOwner, has_written: bool },
    /// The other owner has gone, but our pi does not know what it did.
    Outdated,
}

pub enum Order {
    Bridge(ToBridge),
    Show(Show),
    /// Run a program in the project, with no shell and no input, once the checkpoint before it is safe.
    Spawn {
        owner: Owner,
        ticket: Ticket,
        line: Arc<str>,
        argv: Vec<String>,
    },
    /// End that program and all that it started.
    Kill(Ticket),
    /// Kill the processes that the tool calls with these marks have started.
    KillMarked(Vec<ProcessMark>),
    /// The checkpoint before this program is safe, so it may start.
    ClearProgram(Ticket),
    /// The same for a tool call, which has still to pass plan mode's gate.
    ClearTool(ToolCall),
    Work(Ticket, Errand),
    Control(RunControl),
    /// Go on with this, as soon as the feature that is at work has returned.
    Then(Then<()>),
}

impl Shared {
    pub fn new(interactive: bool) -> Self {
        Self { interactive, ..Self::default() }
    }

    pub fn context(&mut self) -> Context<'_> {
        Context(self)
    }

    pub fn info(&self) -> Option<&SessionInfo> {
        match &self.link {
            Link::Awaited => None,
            Link::Open(info) | Link::Lost(info) => Some(info),
        }
    }

    pub fn is_linked(&self) -> bool {
        matches!(self.link, Link::Open(_))
    }

    pub fn require_ownership(&self) -> Result<(), Unavailable> {
        match &self.ownership {
            Ownership::Ours => Ok(()),
            Ownership::Others { owner, .. } => {
                Err(Unavailable::OwnedByAnother { command: owner.command.clone(), pid: owner.pid })
            }
            Ownership::Outdated => Err(Unavailable::Outdated),
        }
    }
}
