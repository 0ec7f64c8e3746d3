//! What a feature is. Each is a struct with private state, which hears of what happens through this trait and acts
//! through a [`Context`]. Only its `io` module touches the outside.

pub mod agents;
mod all;
pub mod checklist;
pub mod conductor;
mod context;
mod control;
pub mod io;
pub mod items;
pub mod plan;
mod problem;
pub mod remedies;
pub mod report;
pub mod review;
pub mod run;
mod shared;
mod show;
pub mod timeline;
pub mod topic;
pub mod wal;
pub mod work;
pub mod workflow;

use jiff::Timestamp;
use serde_json::Value;

pub use self::all::Features;
pub use self::context::Context;
pub use self::control::{RunControl, WorkflowId};
pub use self::problem::{Problem, Unavailable};
pub use self::shared::{Link, OpenQuestion, Order, Ownership, Shared, Underway};
pub use self::show::{Ask, Panel, Show, StepUpdate};
pub use self::topic::Topic;
use crate::engine::queue::{JobResult, Loss, Owner};
use crate::os::process::Ending;
use crate::pi::protocol::{Question, Ticket, ToolInfo};
use crate::pi::session::Entry;

/// Every method has a default that does nothing, so a feature implements only those that concern it.
#[allow(unused_variables)]
pub trait Feature {
    /// The name under which it queues jobs and runs programs. Their results come to it alone.
    fn owner(&self) -> Option<Owner> {
        None
    }

    fn on_job(&mut self, cx: &mut Context, ticket: Ticket, result: JobResult) {}

    fn on_program(&mut self, cx: &mut Context, ticket: Ticket, event: ProgramEvent) {}

    /// Takes its state from the session's current branch.
    fn restore_state(&mut self, cx: &mut Context) {}

    /// Stores its present state on the current branch, unless the branch has it.
    fn carry_state(&mut self, cx: &mut Context) {}

    /// pi has opened a conversation, or the bridge has come back to it. The state has been restored or carried.
    fn on_opened(&mut self, cx: &mut Context, opening: &Opening) {}

    /// After a change of conversation, the context still has the one that is being left.
    fn on_loss(&mut self, cx: &mut Context, loss: Loss) {}

    /// pi has written this entry, which is about to be added to the session.
    fn on_entry(&mut self, cx: &mut Context, entry: &Entry) {}

    fn on_turn_began(&mut self, cx: &mut Context) {}

    fn on_turn_ended(&mut self, cx: &mut Context, aborted: bool) {}

    /// Does what its state calls for. It is called at least once after every event, before any job starts.
    fn advance(&mut self, cx: &mut Context) {}

    /// Whether it is in the middle of something that is neither a job nor a request.
    fn is_busy(&self) -> bool {
        false
    }

    /// When it next needs [`Self::advance`], even if nothing happens.
    fn deadline(&self, now: Timestamp) -> Option<Timestamp> {
        None
    }

    /// The tools that it gives the model.
    fn tools(&self) -> Vec<ToolInfo> {
        Vec::new()
    }

    /// The model has called one of those tools, and waits for the reply to `id`.
    fn on_tool(&mut self, cx: &mut Context, id: Question, name: &str, input: &Value) {}

    /// The name and the text of its part of the system prompt. It may change only with a mode or a setting.
    fn section(&self, active_tools: &[String]) -> Option<(&'static str, String)> {
        None
    }

    /// Its moving state, of which the model is told only if its context lacks it.
    fn topic(&mut self, cx: &mut Context, active_tools: &[String]) -> Option<Topic> {
        None
    }
}

#[derive(Debug)]
pub enum ProgramEvent {
    Started,
    Printed(Vec<u8>),
    /// This comes exactly once, also for a program that never started.
    Ended(Ending),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Opening {
    /// The state in memory is newer than the session's, as it is after `/reload` or a restart of pi.
    Again,
    /// The state has been taken from the session.
    Anew,
    /// pi ended before it had written or answered anything in this conversation, and the new one takes its place.
    InPlaceOf(String),
}
