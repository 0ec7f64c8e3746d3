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
use self::spans::OpenSpan;
use super::{Span, SpanOutcome};
use crate::checkpoint::{NoCheckpoint, SpanId};
use crate::engine::queue::{JobResult, Loss, Owner};
use crate::features::{Context, Feature, Opening, Topic};
use crate::pi::protocol::Ticket;
use crate::pi::session::Entry;
use crate::text::Digest;

/// The owners of the timeline's requests, besides the rewind. They are told apart so that each can be abandoned.
const SPANS: Owner = Owner("the span");
const RECOVERY: Owner = Owner("the span that a kill left open");
const TOOL_CALLS: Owner = Owner("the tool call");
const REVERT: Owner = Owner("the revert");
const UPKEEP: Owner = Owner("the checkpoints");

#[derive(Default)]
pub struct Timeline {
    /// A program's span has the program's ticket, and any other has one of its own.
    open: HashMap<Ticket, OpenSpan>,
    /// The latest state of each span that the session does not show yet.
    in_transit: BTreeMap<SpanId, Span>,
    turn: Option<Ticket>,
    /// The `!command` that pi is running, with the digest of its line.
    shell_command: Option<(Ticket, Digest)>,
    progress: Option<(usize, usize)>,
    /// Why the last checkpoint was not taken.
    absence: Option<NoCheckpoint>,
    offer: Option<Arc<RewindOffer>>,
    deferred: Option<Deferred>,
    rewind: Option<Rewind>,
    spans_ended: usize,
    revision: u64,
}

impl Timeline {
    /// The files stored so far, and all that are to be, while a checkpoint takes long.
    pub fn checkpoint_progress(&self) -> Option<(usize, usize)> {
        self.progress
    }

    /// Why the last checkpoint was not taken.
    pub fn checkpoint_absence(&self) -> Option<&NoCheckpoint> {
        self.absence.as_ref()
    }

    /// The spans whose latest state the session does not show yet.
    pub fn unstored_spans(&self) -> impl Iterator<Item = &Span> {
        self.in_transit.values()
    }

    pub(super) fn set_progress(&mut self, done: usize, all: usize) {
        self.progress = Some((done, all));
    }

    /// This grows whenever the timeline learns that the files may differ from what a view last compared.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    fn is_rewinding(&self) -> bool {
        self.rewind.as_ref().is_some_and(Rewind::is_confirmed)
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
        cx.abandon(TOOL_CALLS);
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
        if !cx.awaits_checkpoints() {
            self.progress = None;
        }
        self.resume_deferred_rewind(cx);
        if self.deferred.is_none() && !self.is_rewinding() {
            cx.release(OWNER);
        }
    }

    fn topic(&mut self, cx: &mut Context, _active_tools: &[String]) -> Option<Topic> {
        rewind_text::topic(cx.session())
    }
}
