//! The life of a span: its first checkpoint, the tools that write during it, and its last checkpoint.

use std::path::PathBuf;

use super::{Cleared, Purpose, Timeline};
use crate::checkpoint::{CheckpointDone, CheckpointJob, NoCheckpoint, Reach, SpanEnd};
use crate::diff::Scan;
use crate::features::Context;
use crate::features::timeline::{self, Origin, Span, SpanKind, SpanOutcome};
use crate::pi::protocol::{Level, Question, Reply, Ticket, ToolCall};
use crate::pi::session::{Entry, Kind};
use crate::text::{self, Digest};

/// These tools of pi's change no file, so they need not wait for a checkpoint.
const READING_TOOLS: [&str; 4] = ["read", "grep", "find", "ls"];
/// These write the one file that their `path` names.
const FILE_TOOLS: [&str; 2] = ["edit", "write"];
/// How many characters of a command's line its row keeps.
const COMMAND_PREVIEW: usize = 200;

/// A span that is not stored whole yet.
pub(super) struct OpenSpan {
    span: Span,
    work: Work,
    /// The checkpoint before it is still being taken.
    is_starting: bool,
}

#[derive(Clone, Copy)]
enum Work {
    /// With `is_writing`, a tool that may write has started and has not ended.
    Turn {
        is_writing: bool,
    },
    /// pi runs the `!command` once it has the reply to this.
    Shell(Question),
    Program,
}

impl Timeline {
    pub fn begin_turn(&mut self, cx: &mut Context, origin: Option<Origin>) {
        self.end_turn(cx, SpanOutcome::Done);
        let ticket = cx.ticket();
        self.turn = Some(ticket);
        self.begin_span(cx, ticket, SpanKind::Turn, origin, Work::Turn { is_writing: false });
    }

    /// The program may start once it has been [`Cleared`].
    pub fn begin_program(&mut self, cx: &mut Context, ticket: Ticket, line: &str, origin: Option<Origin>) {
        self.begin_span(cx, ticket, SpanKind::Command(text::preview(line, COMMAND_PREVIEW)), origin, Work::Program);
    }

    /// pi is about to run a `!command`, and waits for the reply to `id`.
    pub fn begin_shell_command(&mut self, cx: &mut Context, id: Question, line: &str, origin: Option<Origin>) {
        self.end_shell_command(cx, SpanOutcome::Interrupted);
        let ticket = cx.ticket();
        self.shell_command = Some((ticket, Digest::of(line.trim())));
        self.begin_span(cx, ticket, SpanKind::Command(text::preview(line, COMMAND_PREVIEW)), origin, Work::Shell(id));
    }

    fn begin_span(&mut self, cx: &mut Context, ticket: Ticket, kind: SpanKind, origin: Option<Origin>, work: Work) {
        let scan = if origin.is_some() { Scan::Shared } else { Scan::Fresh };
        let span = Span::begin(ticket.0, kind, origin, cx.session(), cx.now());
        let job = CheckpointJob::Begin { span: span.id.clone(), scan, is_command: !matches!(work, Work::Turn { .. }) };
        self.open.insert(ticket, OpenSpan { span, work, is_starting: true });
        self.request(cx, job, Purpose::Begin(ticket));
    }

    pub(super) fn on_span_began(
        &mut self,
        cx: &mut Context,
        ticket: Ticket,
        done: Result<CheckpointDone, NoCheckpoint>,
    ) -> Option<Cleared> {
        let done = self.report_absence(cx, done);
        // A span is dropped when its conversation is left. A program that waited for it still goes ahead.
        let Some(open) = self.open.get_mut(&ticket) else { return Some(Cleared::Program(ticket)) };
        open.is_starting = false;
        if let Some(CheckpointDone::Began(before)) = done {
            open.span.before = Some(before);
        }
        let work = open.work;
        // The span is stored first, so that the way back survives a crash in what follows. Its outcome comes with its
        // last checkpoint, so one that has no outcome is known to need recovering.
        let span = open.span.still_running();
        self.store_span(cx, span);
        self.close_span(cx, ticket);
        match work {
            Work::Program => return Some(Cleared::Program(ticket)),
            Work::Shell(id) => cx.reply(id, Reply::Nothing),
            Work::Turn { .. } => {}
        }
        None
    }

    /// A failure is reported once for each cause, and holds nothing up.
    fn report_absence(
        &mut self,
        cx: &mut Context,
        done: Result<CheckpointDone, NoCheckpoint>,
    ) -> Option<CheckpointDone> {
        let absence = done.as_ref().err().map(ToString::to_string);
        if let Err(why @ NoCheckpoint::Failed(_)) = &done
            && self.absence != absence
        {
            cx.notify(Level::Warning, &format!("{why} So this cannot be rewound."));
        }
        self.absence = absence;
        done.ok()
    }

    pub fn end_span(&mut self, cx: &mut Context, ticket: Ticket, outcome: SpanOutcome) {
        if let Some(open) = self.open.get_mut(&ticket).filter(|open| open.span.ended.is_none()) {
            open.span.end(outcome, cx.now());
            self.close_span(cx, ticket);
        }
    }

    pub(super) fn end_turn(&mut self, cx: &mut Context, outcome: SpanOutcome) {
        if let Some(ticket) = self.turn.take() {
            self.end_span(cx, ticket, outcome);
        }
    }

    pub(super) fn end_shell_command(&mut self, cx: &mut Context, outcome: SpanOutcome) {
        if let Some((ticket, _)) = self.shell_command.take() {
            self.end_span(cx, ticket, outcome);
        }
    }

    /// Takes the checkpoint after a span, once the span has ended and the checkpoint before it has come.
    fn close_span(&mut self, cx: &mut Context, ticket: Ticket) {
        let Some(open) = self.open.get(&ticket) else { return };
        if open.is_starting || open.span.ended.is_none() {
            return;
        }
        match open.span.before.clone() {
            Some(before) => {
                self.request(cx, CheckpointJob::End { span: open.span.id.clone(), before }, Purpose::End(ticket));
            }
            None => self.store_ended_span(cx, ticket, None),
        }
    }

    pub(super) fn on_span_ended(
        &mut self,
        cx: &mut Context,
        ticket: Ticket,
        done: Result<CheckpointDone, NoCheckpoint>,
    ) {
        match self.report_absence(cx, done) {
            Some(CheckpointDone::Ended(end)) => self.store_ended_span(cx, ticket, Some(end)),
            _ => self.store_ended_span(cx, ticket, None),
        }
    }

    fn store_ended_span(&mut self, cx: &mut Context, ticket: Ticket, end: Option<SpanEnd>) {
        let Some(OpenSpan { mut span, .. }) = self.open.remove(&ticket) else { return };
        if let Some(end) = end {
            span.learn(end);
        }
        self.store_span(cx, span);
    }

    pub(super) fn store_span(&mut self, cx: &mut Context, span: Span) {
        if cx.is_linked() {
            cx.store(timeline::ENTRY, &span);
        }
        self.in_transit.insert(span.id.clone(), span);
    }

    pub(super) fn note_stored_span(&mut self, entry: &Entry) {
        if !self.in_transit.is_empty()
            && let Some(span) = Span::stored_in(entry)
            && self.in_transit.get(&span.id) == Some(&span)
        {
            self.in_transit.remove(&span.id);
        }
    }

    /// No event marks the end of a `!command`, but its entry does.
    pub(super) fn note_shell_entry(&mut self, cx: &mut Context, entry: &Entry) {
        if let (Some((_, line)), Kind::Shell { command, status, cancelled, .. }) = (&self.shell_command, &entry.kind)
            && line == command
        {
            self.end_shell_command(cx, SpanOutcome::of_shell(*status, *cancelled));
        }
    }

    /// Whether a turn or a program of ours is running.
    pub(super) fn is_in_span(&self) -> bool {
        self.open.values().any(|open| open.span.ended.is_none() && !matches!(open.work, Work::Shell(_)))
    }

    /// Closes the spans of a conversation that has just been opened, if a kill left any open.
    pub(super) fn recover_spans(&mut self, cx: &mut Context) {
        let turns = self.turns(cx);
        if timeline::unfinished_rewind(&turns).is_some() {
            cx.notify(Level::Warning, "A rewind was cut off. /rewind finishes it or undoes it.");
        }
        for span in turns.into_iter().filter_map(|turn| turn.span).filter(Span::lacks_its_end) {
            let is_ours = self.open.values().any(|open| open.span.id == span.id);
            if let Some(before) = span.before.clone().filter(|_| !is_ours) {
                let job = CheckpointJob::Recover { span: span.id.clone(), before };
                self.request(cx, job, Purpose::Recover(Box::new(span)));
            }
        }
    }

    pub(super) fn on_span_recovered(
        &mut self,
        cx: &mut Context,
        mut span: Span,
        done: Result<CheckpointDone, NoCheckpoint>,
    ) {
        match done {
            Ok(CheckpointDone::Ended(end)) => {
                span.end(SpanOutcome::Interrupted, end.at.unwrap_or(span.started));
                span.learn(end);
            }
            Ok(_) => return,
            Err(_) => span.end(SpanOutcome::Interrupted, span.started),
        }
        self.store_span(cx, span);
    }

    fn open_turn(&mut self) -> Option<&mut OpenSpan> {
        self.open.get_mut(&self.turn?)
    }

    /// Returns the call if it may go ahead at once. One that may write waits until the checkpoint worker has noted it.
    /// The worker takes its jobs in order, so by then the turn's first checkpoint is safe.
    pub fn before_tool(&mut self, cx: &mut Context, call: ToolCall) -> Option<ToolCall> {
        let turn = self.open_turn().filter(|turn| turn.is_starting || turn.span.before.is_some());
        let Some(turn) = turn.filter(|_| !READING_TOOLS.contains(&&*call.name)) else { return Some(call) };
        let reach = match call.input["path"].as_str() {
            Some(path) if FILE_TOOLS.contains(&&*call.name) => Reach::File(path.into()),
            _ => Reach::Anything,
        };
        turn.work = Work::Turn { is_writing: true };
        let job = CheckpointJob::StartWriting { span: turn.span.id.clone(), reach };
        self.request(cx, job, Purpose::Tool(call));
        None
    }

    pub fn on_tools_ended(&mut self, cx: &mut Context) {
        if let Some(turn) = self.open_turn().filter(|turn| matches!(turn.work, Work::Turn { is_writing: true })) {
            turn.work = Work::Turn { is_writing: false };
            let job = CheckpointJob::StopWriting { span: turn.span.id.clone(), at: cx.now() };
            self.request(cx, job, Purpose::Note);
        }
    }

    /// Counts a file that pi-suite has written for the agent, such as a ticked plan, as the turn's work.
    pub fn note_own_write(&mut self, cx: &mut Context, file: PathBuf) {
        if let Some(turn) = self.open_turn() {
            let job = CheckpointJob::Wrote { span: turn.span.id.clone(), file, at: cx.now() };
            self.request(cx, job, Purpose::Note);
        }
    }

    /// Spans and rewinds belong to their conversation.
    pub(super) fn leave_conversation(&mut self, cx: &mut Context) {
        for open in std::mem::take(&mut self.open).into_values() {
            self.request(cx, CheckpointJob::StopWriting { span: open.span.id, at: cx.now() }, Purpose::Note);
        }
        self.abandon_jobs(|purpose| matches!(purpose, Purpose::Recover(_) | Purpose::Revert(_)));
        self.turn = None;
        self.shell_command = None;
        self.offer = None;
        self.deferred = None;
        self.rewind = None;
        self.in_transit.clear();
    }
}
