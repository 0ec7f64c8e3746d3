//! Takes a checkpoint before and after each turn and each command, and holds back whatever could write until the one
//! before it is safe.

mod rewind;

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::commands::Refusal;
use super::{Effect, Engine, Panel};
use crate::pi::protocol::{Level, Question, Reply, Ticket};
use crate::timeline::{self, CheckpointId, Deed, FileChange, Origin, Restoration, Span, Tally};
pub use rewind::{Rewind, command as rewind};

/// These cannot write, so they need not wait for a checkpoint.
const READING_TOOLS: [&str; 4] = ["read", "grep", "find", "ls"];

#[derive(Debug)]
pub enum CheckpointJob {
    /// With what has changed since an earlier one.
    Take {
        since: Option<CheckpointId>,
    },
    Diff(CheckpointId, CheckpointId),
    /// Take one, and find what going back from it to this one would do.
    Preview(CheckpointId),
    Restore {
        now: CheckpointId,
        target: CheckpointId,
    },
}

#[derive(Debug)]
pub enum CheckpointDone {
    Taken(CheckpointId, Vec<FileChange>),
    Diff(String),
    Previewed(Restoration, CheckpointId),
    Restored(Restoration),
    /// There are no checkpoints here, for this reason.
    Unavailable(&'static str),
}

/// What a job is for.
enum After {
    Began(Ticket),
    Ended(Ticket),
    Diff,
    Rewind(Rewind),
}

/// A span that is not stored whole yet.
struct Open {
    span: Span,
    /// The checkpoint before it is still being taken.
    unsafe_yet: bool,
    /// What waits for that.
    held: Vec<Effect>,
    /// It is pi that does it, so it ends with pi.
    in_pi: bool,
}

#[derive(Default)]
pub(super) struct State {
    jobs: HashMap<Ticket, After>,
    /// By the ticket of their command, or one of their own.
    open: HashMap<Ticket, Open>,
    /// They wait for the link.
    unstored: Vec<Span>,
    turn: Option<Ticket>,
    calls: Vec<(Question, String, Value)>,
    /// A pi with no terminal that waits to exit.
    finishing: Option<Question>,
    progress: Option<(usize, usize)>,
    /// Why the last checkpoint was not taken.
    absence: Option<String>,
    diff: Option<Arc<Result<String, String>>>,
    /// The move that a rewind is making, and its report so far.
    moving: Option<(Ticket, String)>,
    /// For the model's next turn.
    news: Option<&'static str>,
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
    pub fn diff(&self) -> Option<&Arc<Result<String, String>>> {
        self.timeline.diff.as_ref()
    }

    pub(super) fn timeline_is_busy(&self) -> bool {
        !self.timeline.jobs.is_empty() || self.timeline.moving.is_some()
    }

    pub(super) fn ask_diff(&mut self, from: CheckpointId, to: CheckpointId) {
        self.timeline.diff = None;
        self.checkpoint_job(CheckpointJob::Diff(from, to), After::Diff);
    }

    pub(super) fn on_checkpoint_progress(&mut self, done: usize, all: usize) {
        self.timeline.progress = Some((done, all));
    }

    fn checkpoint_job(&mut self, job: CheckpointJob, after: After) {
        let ticket = self.ticket();
        self.timeline.jobs.insert(ticket, after);
        self.effects.push(Effect::Checkpoint(ticket, job));
    }

    /// `effect` is carried out once the state before it is safe.
    pub(super) fn begin_span(&mut self, ticket: Ticket, deed: Deed, origin: Option<Origin>, effect: Option<Effect>) {
        let span = Span::begin(ticket.0, deed, origin, &self.session, self.now);
        let in_pi = !matches!(effect, Some(Effect::Spawn(..)));
        self.timeline.open.insert(ticket, Open { span, unsafe_yet: true, held: effect.into_iter().collect(), in_pi });
        self.checkpoint_job(CheckpointJob::Take { since: None }, After::Began(ticket));
    }

    /// Keeps a command that has not started yet from ever starting. Returns whether it was one.
    pub(super) fn withhold(&mut self, ticket: Ticket) -> bool {
        self.timeline.open.extract_if(|its, open| *its == ticket && !open.held.is_empty()).count() > 0
    }

    pub(super) fn end_span(&mut self, ticket: Ticket) {
        if let Some(open) = self.timeline.open.get_mut(&ticket).filter(|open| open.span.ended.is_none()) {
            open.span.ended = Some(self.now);
            self.close_span(ticket);
        }
    }

    /// Takes the checkpoint after a span, once that has ended and the one before it has come.
    fn close_span(&mut self, ticket: Ticket) {
        let Some(open) = self.timeline.open.get(&ticket).filter(|open| open.span.ended.is_some() && !open.unsafe_yet)
        else {
            return;
        };
        match open.span.before.clone() {
            since @ Some(_) => self.checkpoint_job(CheckpointJob::Take { since }, After::Ended(ticket)),
            None => self.store_span(ticket, true),
        }
    }

    fn store_span(&mut self, ticket: Ticket, for_good: bool) {
        self.timeline.unstored.extend(self.timeline.open.get(&ticket).map(|open| open.span.clone()));
        self.store_spans();
        if for_good {
            self.timeline.open.remove(&ticket);
        }
    }

    pub(super) fn store_spans(&mut self) {
        if self.linked {
            std::mem::take(&mut self.timeline.unstored).iter().for_each(|span| self.append(timeline::ENTRY, span));
        }
    }

    pub(super) fn end_pis_spans(&mut self) {
        self.timeline.turn = None;
        let in_pi = self.timeline.open.iter().filter(|(_, open)| open.in_pi).map(|(ticket, _)| *ticket);
        in_pi.collect::<Vec<_>>().into_iter().for_each(|ticket| self.end_span(ticket));
    }

    pub(super) fn begin_turn(&mut self) {
        self.end_turn();
        let ticket = self.ticket();
        self.timeline.turn = Some(ticket);
        self.begin_span(ticket, Deed::Turn, self.step_origin(true), None);
    }

    pub(super) fn end_turn(&mut self) {
        self.timeline.turn.take().into_iter().for_each(|ticket| self.end_span(ticket));
    }

    /// Spans belong to their conversation. A command of ours that waited for one goes ahead.
    pub(super) fn leave_spans(&mut self) {
        let held = self.timeline.open.drain().flat_map(|(_, open)| open.held);
        self.effects.extend(held.filter(|effect| matches!(effect, Effect::Spawn(..))));
        (self.timeline.turn, self.timeline.news, self.timeline.moving, self.timeline.unstored) = Default::default();
    }

    pub(super) fn unlink_timeline(&mut self) {
        self.timeline.open.retain(|_, open| !open.held.iter().any(|effect| matches!(effect, Effect::Bridge(_))));
        (self.timeline.calls, self.timeline.moving, self.timeline.finishing) = Default::default();
    }

    pub(super) fn before_tool(&mut self, id: Question, tool: String, input: Value) {
        match self.timeline.turn.and_then(|ticket| self.timeline.open.get(&ticket)) {
            Some(open) if open.unsafe_yet && !READING_TOOLS.contains(&&*tool) => {
                self.timeline.calls.push((id, tool, input))
            }
            _ => self.gate(id, tool, input),
        }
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

    pub(super) fn on_checkpoint(&mut self, ticket: Ticket, done: Result<CheckpointDone, String>) {
        self.timeline.progress = None;
        match (self.timeline.jobs.remove(&ticket), done) {
            (Some(After::Began(span)), done) => self.on_span_checkpoint(span, true, done),
            (Some(After::Ended(span)), done) => self.on_span_checkpoint(span, false, done),
            (Some(After::Rewind(rewind)), done) => {
                let result = self.on_rewind_job(rewind, done);
                self.report(result, "");
            }
            (Some(After::Diff), Ok(CheckpointDone::Diff(diff))) => self.timeline.diff = Some(Arc::new(Ok(diff))),
            (Some(After::Diff), Ok(CheckpointDone::Unavailable(why))) => {
                self.timeline.diff = Some(Arc::new(Err(why.to_owned())))
            }
            (Some(After::Diff), Err(why)) => self.timeline.diff = Some(Arc::new(Err(why))),
            _ => {}
        }
        for (id, tool, input) in std::mem::take(&mut self.timeline.calls) {
            self.before_tool(id, tool, input);
        }
        self.release_exit();
    }

    /// A failure is reported, once for each cause, and holds nothing up.
    fn on_span_checkpoint(&mut self, ticket: Ticket, is_before: bool, done: Result<CheckpointDone, String>) {
        let (taken, absence) = match done {
            Ok(CheckpointDone::Taken(id, changes)) => (Some((id, changes)), None),
            Ok(CheckpointDone::Unavailable(why)) => (None, Some(why.to_owned())),
            Ok(_) => (None, None),
            Err(why) => {
                let told = format!("A checkpoint failed, so this cannot be rewound: {why}");
                if self.timeline.absence.as_ref() != Some(&told) {
                    self.notify(Level::Warning, &told);
                }
                (None, Some(told))
            }
        };
        self.timeline.absence = absence;
        let Some(open) = self.timeline.open.get_mut(&ticket) else { return };
        if !is_before {
            (open.span.after, open.span.tally) = taken.map(|(id, changes)| (id, Tally::of(changes))).unzip();
            return self.store_span(ticket, true);
        }
        (open.span.before, open.unsafe_yet) = (taken.map(|(id, _)| id), false);
        let held = std::mem::take(&mut open.held);
        // Stored first, so that the way back survives a crash in what follows.
        self.store_span(ticket, false);
        self.effects.extend(held);
        self.on_step_started(ticket);
        self.close_span(ticket);
    }

    pub(super) fn rewind_section(&mut self) -> Option<String> {
        self.timeline.news.take().map(str::to_owned)
    }
}
