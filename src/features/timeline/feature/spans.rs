//! The life of a span: its first checkpoint, the tools that write during it, and its last checkpoint.

use std::path::PathBuf;

use super::rewind::OWNER;
use super::{RECOVERY, REVERT, SPANS, TOOL_CALLS, Timeline, UPKEEP};
use crate::checkpoint::{NoCheckpoint, Reach, SpanEnd};
use crate::diff::{CheckpointId, Scan};
use crate::features::timeline::{self, Origin, Span, SpanKind, SpanOutcome, io};
use crate::features::{Context, Order};
use crate::pi::protocol::{Level, Question, Reply, Ticket, ToolCall};
use crate::pi::session::{Entry, Kind};
use crate::text::{self, Digest};

/// These tools of pi's change no file, so they need not wait for a checkpoint.
const READING_TOOLS: [&str; 4] = ["read", "grep", "find", "ls"];
/// These write the one file that their `path` names.
const FILE_TOOLS: [&str; 2] = ["edit", "write"];
/// How many characters of a command's line its row keeps.
const COMMAND_PREVIEW: usize = 200;
/// Old checkpoints are removed after the first span, and then after this many.
const PRUNE_EVERY: usize = 50;

/// A span that is not stored whole yet.
pub(super) struct OpenSpan {
    span: Span,
    work: Spanned,
    /// The checkpoint before it is still being taken.
    is_starting: bool,
}

/// What happens during a span.
#[derive(Clone, Copy)]
enum Spanned {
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
        self.begin_span(cx, ticket, SpanKind::Turn, origin, Spanned::Turn { is_writing: false });
    }

    /// The program is cleared to start once its checkpoint is safe.
    pub fn begin_program(&mut self, cx: &mut Context, ticket: Ticket, line: &str, origin: Option<Origin>) {
        self.begin_span(cx, ticket, SpanKind::Command(text::preview(line, COMMAND_PREVIEW)), origin, Spanned::Program);
    }

    /// pi is about to run a `!command`, and waits for the reply to `id`.
    pub fn begin_shell_command(&mut self, cx: &mut Context, id: Question, line: &str, origin: Option<Origin>) {
        self.end_shell_command(cx, SpanOutcome::Interrupted);
        let ticket = cx.ticket();
        self.shell_command = Some((ticket, Digest::of(line.trim())));
        self.begin_span(
            cx,
            ticket,
            SpanKind::Command(text::preview(line, COMMAND_PREVIEW)),
            origin,
            Spanned::Shell(id),
        );
    }

    fn begin_span(&mut self, cx: &mut Context, ticket: Ticket, kind: SpanKind, origin: Option<Origin>, work: Spanned) {
        let scan = if origin.is_some() { Scan::Shared } else { Scan::Fresh };
        let span = Span::begin(ticket.0, kind, origin, cx.session(), cx.now());
        let checkpoint = io::begin_span(span.id.clone(), scan, !matches!(work, Spanned::Turn { .. }));
        self.open.insert(ticket, OpenSpan { span, work, is_starting: true });
        cx.request(SPANS, checkpoint, move |features, cx, before| features.timeline.on_span_began(cx, ticket, before));
    }

    fn on_span_began(&mut self, cx: &mut Context, ticket: Ticket, before: Result<CheckpointId, NoCheckpoint>) {
        let before = self.report_absence(cx, before);
        // A span is dropped when its conversation is left. A program that waited for it still goes ahead.
        let Some(open) = self.open.get_mut(&ticket) else { return cx.order(Order::ClearProgram(ticket)) };
        open.is_starting = false;
        open.span.before = before;
        let work = open.work;
        // The span is stored first, so that the way back survives a crash in what follows. Its outcome comes with its
        // last checkpoint, so one that has no outcome is known to need recovering.
        let span = open.span.still_running();
        self.store_span(cx, span);
        self.close_span(cx, ticket);
        match work {
            Spanned::Program => cx.order(Order::ClearProgram(ticket)),
            Spanned::Shell(id) => cx.reply(id, Reply::Nothing),
            Spanned::Turn { .. } => {}
        }
    }

    /// A failure is reported once for each cause, and holds nothing up.
    fn report_absence<T>(&mut self, cx: &mut Context, result: Result<T, NoCheckpoint>) -> Option<T> {
        self.progress = None;
        let told = self.absence.take().map(|why| why.to_string());
        let why = match result {
            Ok(taken) => return Some(taken),
            Err(why) => self.absence.insert(why),
        };
        if matches!(why, NoCheckpoint::Failed(_) | NoCheckpoint::Crashed(_)) && told != Some(why.to_string()) {
            cx.notify(Level::Warning, &format!("{why} So this cannot be rewound."));
        }
        None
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
        let Some(before) = open.span.before.clone() else { return self.store_ended_span(cx, ticket, None) };
        cx.request(SPANS, io::end_span(open.span.id.clone(), before), move |features, cx, end| {
            let end = features.timeline.report_absence(cx, end);
            features.timeline.store_ended_span(cx, ticket, end);
        });
        // After a span, no tool is waiting for the checkpoints.
        if self.spans_ended.is_multiple_of(PRUNE_EVERY) {
            cx.request(UPKEEP, io::prune(), |_, cx, pruned| {
                if let Err(NoCheckpoint::Failed(why)) = pruned {
                    cx.notify(Level::Warning, &format!("Old checkpoints could not be removed: {why}"));
                }
            });
        }
        self.spans_ended += 1;
    }

    fn store_ended_span(&mut self, cx: &mut Context, ticket: Ticket, end: Option<SpanEnd>) {
        let Some(OpenSpan { mut span, .. }) = self.open.remove(&ticket) else { return };
        if let Some(end) = end {
            span.learn(end);
            self.revision += 1;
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

    /// Closes the spans of a conversation that has just been opened, if a kill left any open.
    pub(super) fn recover_spans(&mut self, cx: &mut Context) {
        if self.in_transit.is_empty() && !timeline::has_open_span(cx.session()) {
            return;
        }
        let turns = self.turns(cx);
        if timeline::unfinished_rewind(&turns).is_some() {
            cx.notify(Level::Warning, "A rewind was cut off. /rewind finishes it or undoes it.");
        }
        for span in turns.into_iter().filter_map(|turn| turn.span).filter(Span::lacks_its_end) {
            let is_ours = self.open.values().any(|open| open.span.id == span.id);
            if let Some(before) = span.before.clone().filter(|_| !is_ours) {
                cx.request(RECOVERY, io::recover_span(span.id.clone(), before), |features, cx, end| {
                    features.timeline.on_span_recovered(cx, span, end);
                });
            }
        }
    }

    fn on_span_recovered(&mut self, cx: &mut Context, mut span: Span, end: Result<Option<SpanEnd>, NoCheckpoint>) {
        match end {
            Ok(Some(end)) => {
                span.end(SpanOutcome::Interrupted, end.at.unwrap_or(span.started));
                span.learn(end);
                self.revision += 1;
            }
            Ok(None) => return,
            Err(_) => span.end(SpanOutcome::Interrupted, span.started),
        }
        self.store_span(cx, span);
    }

    fn open_turn(&mut self) -> Option<&mut OpenSpan> {
        self.open.get_mut(&self.turn?)
    }

    /// Clears the call. One that may write is noted first, and by then the turn's first checkpoint is safe.
    pub fn before_tool(&mut self, cx: &mut Context, call: ToolCall) {
        let turn = self.open_turn().filter(|turn| turn.is_starting || turn.span.before.is_some());
        let Some(turn) = turn.filter(|_| !READING_TOOLS.contains(&&*call.name)) else {
            return cx.order(Order::ClearTool(call));
        };
        let reach = match call.input["path"].as_str() {
            Some(path) if FILE_TOOLS.contains(&&*call.name) => Reach::File(path.into()),
            _ => Reach::Anything,
        };
        turn.work = Spanned::Turn { is_writing: true };
        cx.request(TOOL_CALLS, io::start_writing(turn.span.id.clone(), reach), |_, cx, _| {
            cx.order(Order::ClearTool(call));
        });
    }

    pub fn on_tools_ended(&mut self, cx: &mut Context) {
        if let Some(turn) = self.open_turn().filter(|turn| matches!(turn.work, Spanned::Turn { is_writing: true })) {
            turn.work = Spanned::Turn { is_writing: false };
            cx.request(UPKEEP, io::stop_writing(turn.span.id.clone(), cx.now()), |_, _, _| {});
        }
    }

    /// Counts a file that pi-suite has written for the agent, such as a ticked plan, as the turn's work.
    pub fn note_own_write(&mut self, cx: &mut Context, file: PathBuf) {
        if let Some(turn) = self.open_turn() {
            cx.request(UPKEEP, io::note_write(turn.span.id.clone(), file, cx.now()), |_, _, _| {});
        }
    }

    /// Spans and rewinds belong to their conversation.
    pub(super) fn leave_conversation(&mut self, cx: &mut Context) {
        for open in std::mem::take(&mut self.open).into_values() {
            cx.request(UPKEEP, io::stop_writing(open.span.id, cx.now()), |_, _, _| {});
        }
        for owner in [RECOVERY, REVERT, OWNER] {
            cx.abandon(owner);
        }
        self.turn = None;
        self.shell_command = None;
        self.offer = None;
        self.deferred = None;
        self.rewind = None;
        self.in_transit.clear();
    }
}
