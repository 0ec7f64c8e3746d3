//! The timeline at work: it has a checkpoint taken before and after each turn and each command, holds back whatever
//! could write until the one before it is safe, and carries out rewinds.

mod revert;
mod rewind;
mod rewind_steps;
mod rewind_text;
mod spans;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

pub use self::revert::Reverted;
use self::rewind::{Deferred, OWNER};
pub use self::rewind::{OfferedFiles, RewindAction, RewindOffer};
use self::rewind_steps::Rewind;
pub use self::rewind_steps::TakenBack;
use self::spans::OpenSpan;
use super::{Span, SpanOutcome};
use crate::checkpoint::{CheckpointDone, CheckpointJob, NoCheckpoint, SpanId};
use crate::engine::queue::{JobResult, Loss, Owner};
use crate::features::{Context, Feature, Opening, Topic};
use crate::pi::protocol::{Ticket, ToolCall};
use crate::pi::session::Entry;
use crate::text::Digest;

/// Something that waited for a checkpoint, and may now go ahead.
pub enum Cleared {
    Tool(ToolCall),
    Program(Ticket),
}

/// What a job of the checkpoint worker is for.
enum Purpose {
    /// The tickets are those of open spans.
    Begin(Ticket),
    End(Ticket),
    Recover(Box<Span>),
    Tool(ToolCall),
    /// Nothing waits for it.
    Note,
    Revert(Reverted),
    Rewind,
}

#[derive(Default)]
pub struct Timeline {
    jobs: HashMap<Ticket, Purpose>,
    /// The engine takes these, and passes them to the checkpoint worker.
    new_jobs: Vec<(Ticket, CheckpointJob)>,
    /// A program's span has the program's ticket, and any other has one of its own.
    open: HashMap<Ticket, OpenSpan>,
    /// The latest state of each span that the session does not show yet.
    in_transit: BTreeMap<SpanId, Span>,
    turn: Option<Ticket>,
    /// The `!command` that pi is running, with the digest of its line.
    shell_command: Option<(Ticket, Digest)>,
    progress: Option<(usize, usize)>,
    /// Why the last checkpoint was not taken.
    absence: Option<String>,
    offer: Option<Arc<RewindOffer>>,
    deferred: Option<Deferred>,
    rewind: Option<Rewind>,
    /// How a rewind has ended that a run asked for.
    result_for_run: Option<TakenBack>,
}

impl Timeline {
    /// The files stored so far, and all that are to be, while a checkpoint takes long.
    pub fn checkpoint_progress(&self) -> Option<(usize, usize)> {
        self.progress
    }

    /// Why the last checkpoint was not taken.
    pub fn checkpoint_absence(&self) -> Option<&str> {
        self.absence.as_deref()
    }

    /// The spans whose latest state the session does not show yet.
    pub fn unstored_spans(&self) -> impl Iterator<Item = &Span> {
        self.in_transit.values()
    }

    pub fn set_progress(&mut self, progress: Option<(usize, usize)>) {
        self.progress = progress;
    }

    fn request(&mut self, cx: &mut Context, job: CheckpointJob, purpose: Purpose) -> Ticket {
        let ticket = cx.ticket();
        self.jobs.insert(ticket, purpose);
        self.new_jobs.push((ticket, job));
        ticket
    }

    pub fn take_jobs(&mut self) -> Vec<(Ticket, CheckpointJob)> {
        std::mem::take(&mut self.new_jobs)
    }

    /// Whether every span is stored with its changes, and no rewind is under way.
    pub fn is_at_rest(&self) -> bool {
        self.jobs.is_empty() && !self.is_in_span() && !self.rewind.as_ref().is_some_and(Rewind::is_confirmed)
    }

    pub fn awaits(&self, job: Ticket) -> bool {
        self.jobs.contains_key(&job)
    }

    pub fn on_checkpoint(
        &mut self,
        cx: &mut Context,
        ticket: Ticket,
        done: Result<CheckpointDone, NoCheckpoint>,
    ) -> Option<Cleared> {
        match (self.jobs.remove(&ticket)?, done) {
            (Purpose::Begin(span), done) => return self.on_span_began(cx, span, done),
            (Purpose::Tool(call), _) => return Some(Cleared::Tool(call)),
            (Purpose::End(span), done) => self.on_span_ended(cx, span, done),
            (Purpose::Recover(span), done) => self.on_span_recovered(cx, *span, done),
            (Purpose::Rewind, done) => self.on_rewind_checkpoint(cx, ticket, done),
            (Purpose::Revert(reverted), done) => self.on_revert_planned(cx, reverted, done),
            (Purpose::Note, _) => {}
        }
        None
    }

    /// Nothing is to wait for these jobs any more.
    fn abandon_jobs(&mut self, is_abandoned: impl Fn(&Purpose) -> bool) {
        for purpose in self.jobs.values_mut().filter(|purpose| is_abandoned(purpose)) {
            *purpose = Purpose::Note;
        }
    }
}

impl Feature for Timeline {
    fn owner(&self) -> Option<Owner> {
        Some(OWNER)
    }

    fn on_job(&mut self, cx: &mut Context, ticket: Ticket, result: JobResult) {
        self.on_rewind_job(cx, ticket, result);
    }

    fn on_opened(&mut self, cx: &mut Context, opening: &Opening) {
        // These may have been lost with the link.
        for span in std::mem::take(&mut self.in_transit).into_values() {
            self.store_span(cx, span);
        }
        // So may the end of a turn.
        if cx.info().is_some_and(|info| info.idle) {
            self.end_turn(cx, SpanOutcome::Done);
        }
        if *opening == Opening::Anew && cx.require_ownership().is_ok() {
            self.recover_spans(cx);
        }
    }

    fn on_loss(&mut self, cx: &mut Context, loss: Loss) {
        // The bridge asks again for a tool call that was waiting.
        self.abandon_jobs(|purpose| matches!(purpose, Purpose::Tool(_)));
        match loss {
            Loss::Link => {}
            Loss::Pi => {
                self.end_turn(cx, SpanOutcome::Interrupted);
                self.end_shell_command(cx, SpanOutcome::Interrupted);
                self.give_up_rewind(cx, &loss.to_string());
            }
            Loss::Conversation => self.leave_conversation(cx),
        }
    }

    fn on_entry(&mut self, cx: &mut Context, entry: &Entry) {
        self.note_stored_span(entry);
        self.note_shell_entry(cx, entry);
    }

    fn on_turn_began(&mut self, cx: &mut Context) {
        self.give_up_rewind(cx, "a turn has begun");
    }

    fn on_turn_ended(&mut self, cx: &mut Context, aborted: bool) {
        self.end_turn(cx, if aborted { SpanOutcome::Interrupted } else { SpanOutcome::Done });
    }

    fn advance(&mut self, cx: &mut Context) {
        self.resume_deferred_rewind(cx);
        if self.deferred.is_none() && !self.rewind.as_ref().is_some_and(Rewind::is_confirmed) {
            cx.release(OWNER);
        }
    }

    fn is_busy(&self) -> bool {
        !self.jobs.is_empty()
    }

    fn topic(&mut self, cx: &mut Context, _active_tools: &[String]) -> Option<Topic> {
        rewind_text::topic(cx.session())
    }
}
