//! Takes a checkpoint before and after each turn and each command, and holds back whatever could write until the one
//! before it is safe.

mod rewind;
mod rewind_text;
mod spans;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use self::rewind::{Deferred, Rewind};
pub use self::rewind::{RewindAction, RewindOffer, command as rewind};
use self::spans::OpenSpan;
use super::commands::Refusal;
use super::{Effect, Engine, Panel};
use crate::diff::FileDiff;
use crate::pi::protocol::{Question, Reply, Ticket, ToolCall};
use crate::text::Digest;
use crate::timeline::{Change, CheckpointDone, CheckpointJob, NoCheckpoint, Span, SpanId};

/// What a job of the checkpoint worker is for.
enum Purpose {
    /// The tickets are those of open spans.
    Begin(Ticket),
    End(Ticket),
    Recover(Box<Span>),
    /// A tool call waits for it.
    Tool(ToolCall),
    /// Nothing waits for it.
    Note,
    Diff,
    Rewind,
}

#[derive(Default)]
pub(super) struct State {
    jobs: HashMap<Ticket, Purpose>,
    /// A command's span has the command's ticket, and a turn's has one of its own.
    open: HashMap<Ticket, OpenSpan>,
    /// The latest state of each span that the session does not show yet.
    in_transit: BTreeMap<SpanId, Span>,
    turn: Option<Ticket>,
    /// The `!command` that the user typed, with the digest of its line.
    typed_command: Option<(Ticket, Digest)>,
    /// A pi with no terminal waits for this reply before it exits.
    finishing: Option<Question>,
    progress: Option<(usize, usize)>,
    /// Why the last checkpoint was not taken.
    absence: Option<String>,
    diff: Option<Arc<Result<Vec<FileDiff>, NoCheckpoint>>>,
    offer: Option<Arc<RewindOffer>>,
    rewind: Option<Rewind>,
    deferred: Option<Deferred>,
}

pub fn show(engine: &mut Engine, _: &str) -> Result<(), Refusal> {
    engine.open(Panel::Timeline)
}

impl Engine {
    /// The files stored so far, and all that are to be, while a checkpoint takes long.
    pub fn checkpoint_progress(&self) -> Option<(usize, usize)> {
        self.timeline.progress
    }

    /// Why the last checkpoint was not taken.
    pub fn checkpoint_absence(&self) -> Option<&str> {
        self.timeline.absence.as_deref()
    }

    /// The diff that was asked for last, once it has come.
    pub fn diff(&self) -> Option<&Arc<Result<Vec<FileDiff>, NoCheckpoint>>> {
        self.timeline.diff.as_ref()
    }

    pub(super) fn timeline_is_busy(&self) -> bool {
        !self.timeline.jobs.is_empty() || self.timeline.rewind.is_some()
    }

    pub(super) fn ask_diff(&mut self, changes: Vec<Change>) {
        self.timeline.diff = None;
        self.checkpoint_job(CheckpointJob::Diff(changes), Purpose::Diff);
    }

    pub(super) fn on_checkpoint_progress(&mut self, done: usize, all: usize) {
        self.timeline.progress = Some((done, all));
    }

    fn checkpoint_job(&mut self, job: CheckpointJob, purpose: Purpose) -> Ticket {
        let ticket = self.ticket();
        self.timeline.jobs.insert(ticket, purpose);
        self.effects.push(Effect::Checkpoint(ticket, job));
        ticket
    }

    pub(super) fn before_exit(&mut self, id: Question) {
        self.timeline.finishing = Some(id);
        self.release_exit();
    }

    fn release_exit(&mut self) {
        if let Some(id) = self.timeline.finishing.take_if(|_| self.timeline.jobs.is_empty()) {
            self.reply(id, Reply::Nothing);
        }
    }

    pub(super) fn on_checkpoint(&mut self, ticket: Ticket, done: Result<CheckpointDone, NoCheckpoint>) {
        self.timeline.progress = None;
        let Some(purpose) = self.timeline.jobs.remove(&ticket) else { return self.on_look(ticket, done) };
        match (purpose, done) {
            (Purpose::Begin(span), done) => self.on_span_began(span, done),
            (Purpose::End(span), done) => self.on_span_ended(span, done),
            (Purpose::Recover(span), done) => self.on_span_recovered(*span, done),
            (Purpose::Tool(call), _) => self.gate(call),
            (Purpose::Rewind, done) => self.on_rewind_job(ticket, done),
            (Purpose::Diff, Ok(CheckpointDone::Diff(diff))) => self.timeline.diff = Some(Arc::new(Ok(diff))),
            (Purpose::Diff, Err(why)) => self.timeline.diff = Some(Arc::new(Err(why))),
            (Purpose::Diff | Purpose::Note, _) => {}
        }
        self.resume_deferred_rewind();
        self.release_exit();
    }
}
