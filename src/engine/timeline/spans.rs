//! The life of a span: its first checkpoint, the tools that write during it, and its last checkpoint.

use std::path::PathBuf;

use super::Purpose;
use crate::engine::{Effect, Engine};
use crate::pi::protocol::{Level, Question, Reply, Ticket, ToBridge, ToolCall};
use crate::pi::session::{Entry, Kind};
use crate::text::{self, Digest};
use crate::timeline::{
    self, CheckpointDone, CheckpointJob, NoCheckpoint, Origin, Reach, Scan, Span, SpanEnd, SpanKind, SpanOutcome,
};
use crate::{checklist, plan};

/// These tools change no file, so they need not wait for a checkpoint.
const READING_TOOLS: [&str; 9] = [
    "read",
    "grep",
    "find",
    "ls",
    checklist::tools::CREATE,
    checklist::tools::READ,
    checklist::tools::UPDATE,
    plan::gate::SUBMIT,
    plan::gate::MARK_DONE,
];
/// These tools write the one file that their `path` names.
const FILE_TOOLS: [&str; 2] = ["edit", "write"];
/// How many characters of a command's line its row keeps.
const COMMAND_PREVIEW: usize = 200;

/// A span that is not stored whole yet.
pub(super) struct OpenSpan {
    span: Span,
    /// The checkpoint before it is still being taken.
    is_starting: bool,
    /// This starts the span's command, once that checkpoint is safe.
    start: Option<Effect>,
    /// It is pi that does the work, so the span ends with pi.
    is_in_pi: bool,
    /// A tool that may write has started, and has not ended.
    is_writing: bool,
}

impl Engine {
    /// `start` is carried out once the files as they are now are safe.
    pub(in crate::engine) fn begin_command(
        &mut self,
        ticket: Ticket,
        line: &str,
        origin: Option<Origin>,
        start: Effect,
    ) {
        self.begin_span(ticket, SpanKind::Command(text::preview(line, COMMAND_PREVIEW)), origin, Some(start));
    }

    fn begin_span(&mut self, ticket: Ticket, kind: SpanKind, origin: Option<Origin>, start: Option<Effect>) {
        let scan = if origin.is_some() { Scan::Shared } else { Scan::Fresh };
        let span = Span::begin(ticket.0, kind, origin, &self.session, self.now);
        let job = CheckpointJob::Begin { span: span.id.clone(), scan, is_command: start.is_some() };
        let is_in_pi = !matches!(start, Some(Effect::Spawn(..)));
        self.timeline.open.insert(ticket, OpenSpan { span, is_starting: true, start, is_in_pi, is_writing: false });
        self.checkpoint_job(job, Purpose::Begin(ticket));
    }

    pub(super) fn on_span_began(&mut self, ticket: Ticket, done: Result<CheckpointDone, NoCheckpoint>) {
        let done = self.report_absence(done);
        let Some(open) = self.timeline.open.get_mut(&ticket) else { return };
        open.is_starting = false;
        if let Some(CheckpointDone::Began(before)) = done {
            open.span.before = Some(before);
        }
        let start = open.start.take();
        // The outcome is stored with the last checkpoint. A span with none is closed when its conversation reopens.
        let span = open.span.still_running();
        // The span is stored first, so that the way back survives a crash in what follows.
        self.store_span(span);
        self.effects.extend(start);
        self.on_step_started(ticket);
        self.close_span(ticket);
    }

    /// A failure is reported once for each cause, and holds nothing up.
    fn report_absence(&mut self, done: Result<CheckpointDone, NoCheckpoint>) -> Option<CheckpointDone> {
        let absence = done.as_ref().err().map(ToString::to_string);
        if let Err(why @ NoCheckpoint::Failed(_)) = &done
            && self.timeline.absence != absence
        {
            self.notify(Level::Warning, &format!("{why} So this cannot be rewound."));
        }
        self.timeline.absence = absence;
        done.ok()
    }

    /// Keeps a command that has not started yet from ever starting. Returns whether it was one.
    pub(in crate::engine) fn withhold(&mut self, ticket: Ticket) -> bool {
        let Some(open) = self.timeline.open.get_mut(&ticket) else { return false };
        let was_waiting = open.start.take().is_some();
        if was_waiting {
            self.end_span(ticket, SpanOutcome::Interrupted);
        }
        was_waiting
    }

    /// A command that is being ended counts as interrupted, whatever status it leaves with.
    pub(in crate::engine) fn mark_interrupted(&mut self, ticket: Ticket) {
        if let Some(open) = self.timeline.open.get_mut(&ticket) {
            open.span.outcome = Some(SpanOutcome::Interrupted);
        }
    }

    pub(in crate::engine) fn end_span(&mut self, ticket: Ticket, outcome: SpanOutcome) {
        if let Some(open) = self.timeline.open.get_mut(&ticket).filter(|open| open.span.ended.is_none()) {
            open.span.end(open.span.outcome.unwrap_or(outcome), self.now);
            self.close_span(ticket);
        }
    }

    /// Takes the checkpoint after a span, once the span has ended and the checkpoint before it has come.
    fn close_span(&mut self, ticket: Ticket) {
        let Some(open) = self.timeline.open.get(&ticket) else { return };
        if open.is_starting || open.span.ended.is_none() {
            return;
        }
        match open.span.before.clone() {
            Some(before) => {
                self.checkpoint_job(CheckpointJob::End { span: open.span.id.clone(), before }, Purpose::End(ticket));
            }
            None => self.store_ended_span(ticket, None),
        }
    }

    pub(super) fn on_span_ended(&mut self, ticket: Ticket, done: Result<CheckpointDone, NoCheckpoint>) {
        match self.report_absence(done) {
            Some(CheckpointDone::Ended(end)) => self.store_ended_span(ticket, Some(end)),
            _ => self.store_ended_span(ticket, None),
        }
    }

    fn store_ended_span(&mut self, ticket: Ticket, end: Option<SpanEnd>) {
        let Some(OpenSpan { mut span, .. }) = self.timeline.open.remove(&ticket) else { return };
        if let Some(end) = end {
            span.learn(end);
        }
        self.store_span(span);
    }

    pub(super) fn store_span(&mut self, span: Span) {
        if self.linked {
            self.append(timeline::ENTRY, &span);
        }
        self.timeline.in_transit.insert(span.id.clone(), span);
    }

    /// Stores again what may have been lost with the link.
    pub(in crate::engine) fn store_spans(&mut self) {
        for span in std::mem::take(&mut self.timeline.in_transit).into_values() {
            self.store_span(span);
        }
    }

    /// Closes the spans of a conversation that has just been opened, if a kill left any open.
    pub(in crate::engine) fn recover_spans(&mut self) {
        let turns = timeline::turns(&self.session);
        if timeline::unfinished_rewind(&turns).is_some() {
            self.notify(Level::Warning, "A rewind was cut off. /rewind finishes it or undoes it.");
        }
        for span in turns.into_iter().filter_map(|turn| turn.span).filter(Span::lacks_its_end) {
            let is_ours = self.timeline.in_transit.contains_key(&span.id)
                || self.timeline.open.values().any(|open| open.span.id == span.id);
            if let Some(before) = span.before.clone().filter(|_| !is_ours) {
                let job = CheckpointJob::Recover { span: span.id.clone(), before };
                self.checkpoint_job(job, Purpose::Recover(Box::new(span)));
            }
        }
    }

    pub(super) fn on_span_recovered(&mut self, mut span: Span, done: Result<CheckpointDone, NoCheckpoint>) {
        match done {
            Ok(CheckpointDone::Ended(end)) => {
                span.end(SpanOutcome::Interrupted, end.at.unwrap_or(span.started));
                span.learn(end);
            }
            Ok(_) => return,
            Err(_) => span.end(SpanOutcome::Interrupted, span.started),
        }
        self.store_span(span);
    }

    pub(in crate::engine) fn begin_turn(&mut self) {
        self.end_turn(SpanOutcome::Done);
        self.give_up_rewind("a turn has begun");
        let ticket = self.ticket();
        self.timeline.turn = Some(ticket);
        self.begin_span(ticket, SpanKind::Turn, self.step_origin(true), None);
    }

    pub(in crate::engine) fn end_turn(&mut self, outcome: SpanOutcome) {
        if let Some(ticket) = self.timeline.turn.take() {
            self.end_span(ticket, outcome);
        }
    }

    /// A tool that may write goes on to the gate once the checkpoint worker has noted it. The worker takes its jobs in
    /// order, so by then the turn's first checkpoint is safe.
    pub(in crate::engine) fn before_tool(&mut self, call: ToolCall) {
        let turn = self.timeline.turn.and_then(|ticket| self.timeline.open.get_mut(&ticket));
        let turn = turn.filter(|turn| turn.is_starting || turn.span.before.is_some());
        let Some(turn) = turn.filter(|_| !READING_TOOLS.contains(&&*call.name)) else { return self.gate(call) };
        let reach = match call.input["path"].as_str() {
            Some(path) if FILE_TOOLS.contains(&&*call.name) => Reach::File(path.into()),
            _ => Reach::Anything,
        };
        turn.is_writing = true;
        let job = CheckpointJob::StartWriting { span: turn.span.id.clone(), reach };
        self.checkpoint_job(job, Purpose::Tool(call));
    }

    pub(in crate::engine) fn on_tools_ended(&mut self) {
        let turn = self.timeline.turn.and_then(|ticket| self.timeline.open.get_mut(&ticket));
        if let Some(turn) = turn.filter(|turn| turn.is_writing) {
            turn.is_writing = false;
            let job = CheckpointJob::StopWriting { span: turn.span.id.clone(), at: self.now };
            self.checkpoint_job(job, Purpose::Note);
        }
    }

    /// Counts a file that pi-suite has written for the agent, such as a ticked plan, as the turn's work.
    pub(in crate::engine) fn note_own_write(&mut self, file: PathBuf) {
        if let Some(turn) = self.timeline.turn.and_then(|ticket| self.timeline.open.get(&ticket)) {
            self.checkpoint_job(CheckpointJob::Wrote { span: turn.span.id.clone(), file, at: self.now }, Purpose::Note);
        }
    }

    /// pi is about to run a `!command`, and waits for the reply. A run's own has its span already.
    pub(in crate::engine) fn before_typed_command(&mut self, id: Question, line: &str) {
        if self.run_is_in_shell() {
            return self.reply(id, Reply::Nothing);
        }
        self.end_typed_command(SpanOutcome::Done);
        let ticket = self.ticket();
        self.timeline.typed_command = Some((ticket, Digest::of(line.trim())));
        self.begin_command(ticket, line, None, Effect::Bridge(ToBridge::Reply { id, value: Reply::Nothing }));
    }

    pub(in crate::engine) fn on_timeline_entry(&mut self, entry: &Entry) {
        if !self.timeline.in_transit.is_empty()
            && let Some(span) = Span::stored_in(entry)
            && self.timeline.in_transit.get(&span.id) == Some(&span)
        {
            self.timeline.in_transit.remove(&span.id);
        }
        // No event marks the end of a `!command`, but its entry does.
        if let (Some((_, line)), Kind::Shell { command, status, cancelled, .. }) =
            (&self.timeline.typed_command, &entry.kind)
            && line == command
        {
            self.end_typed_command(SpanOutcome::of_shell(*status, *cancelled));
        }
    }

    fn end_typed_command(&mut self, outcome: SpanOutcome) {
        if let Some((ticket, _)) = self.timeline.typed_command.take() {
            self.end_span(ticket, outcome);
        }
    }

    pub(in crate::engine) fn end_pis_spans(&mut self) {
        self.timeline.turn = None;
        self.timeline.typed_command = None;
        let in_pi = self.timeline.open.iter().filter(|(_, open)| open.is_in_pi).map(|(ticket, _)| *ticket);
        for ticket in in_pi.collect::<Vec<_>>() {
            self.end_span(ticket, SpanOutcome::Interrupted);
        }
    }

    /// Spans belong to their conversation. A command of ours that waited for a checkpoint goes ahead.
    pub(in crate::engine) fn leave_spans(&mut self) {
        for open in std::mem::take(&mut self.timeline.open).into_values() {
            self.effects.extend(open.start.filter(|_| !open.is_in_pi));
            self.checkpoint_job(CheckpointJob::StopWriting { span: open.span.id, at: self.now }, Purpose::Note);
        }
        for purpose in self.timeline.jobs.values_mut().filter(|purpose| matches!(purpose, Purpose::Recover(_))) {
            *purpose = Purpose::Note;
        }
        self.timeline.turn = None;
        self.timeline.typed_command = None;
        self.timeline.offer = None;
        self.timeline.rewind = None;
        self.timeline.deferred = None;
        self.timeline.in_transit.clear();
    }

    /// What was to be said to the bridge is dropped. It asks again for a tool call that was waiting.
    pub(in crate::engine) fn unlink_timeline(&mut self) {
        let in_pi = self.timeline.open.iter().filter(|(_, open)| open.is_in_pi).map(|(ticket, _)| *ticket);
        for ticket in in_pi.collect::<Vec<_>>() {
            self.withhold(ticket);
        }
        for purpose in self.timeline.jobs.values_mut().filter(|purpose| matches!(purpose, Purpose::Tool(_))) {
            *purpose = Purpose::Note;
        }
        self.timeline.finishing = None;
        self.give_up_rewind("the link to pi was lost");
    }
}
