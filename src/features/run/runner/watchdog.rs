//! Watches the turns of an active run for a tool call or an answer that does not end, a model that repeats itself, and a dialog.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};

use super::stalls::StallClock;
use super::{Doing, Runner};
use crate::features::run::call_clocks::{CallClocks, Overdue, Remedy};
use crate::features::run::repeats::{CALLS_UNTIL_PAUSE, CALLS_UNTIL_TOLD, Repeats, Verdict};
use crate::features::run::{Halt, PauseReason, Status};
use crate::features::{Context, Show};
use crate::pi::protocol::{Activity, CallId, CallResult, Level, ToBridge};
use crate::text::{self, Digest};

#[derive(Default)]
pub(super) struct Watchdog {
    clocks: CallClocks,
    /// The results of these calls are yet to say that they took too long.
    timed_out: HashSet<CallId>,
    /// The latest turn was aborted to end a call or a stall, or to spare a provider, and not by the user.
    has_aborted_turn: bool,
    stall_clock: StallClock,
    /// The latest turn was aborted, since its answer had not grown for this long.
    stalled_for: Option<SignedDuration>,
    repeats: Repeats<Digest>,
    /// The step whose calls `repeats` has seen. Many steps may each make the same call once.
    step: Option<usize>,
    /// The open calls of pi-suite's own tools, which answer at once or wait for the user, as a plan's review does.
    own_calls: HashSet<CallId>,
    is_dialog_open: bool,
    is_question_open: bool,
}

impl Watchdog {
    pub fn deadline(&self) -> Option<Timestamp> {
        self.clocks.deadline().into_iter().chain(self.stall_clock.deadline()).min()
    }

    pub fn postpone(&mut self, time: SignedDuration) {
        self.clocks.postpone(time);
        self.stall_clock.postpone(time);
    }

    pub fn has_aborted_turn(&self) -> bool {
        self.has_aborted_turn
    }

    pub fn on_link_lost(&mut self) {
        // The news of the dialog's end may be lost too.
        self.is_dialog_open = false;
        self.stall_clock.stop();
    }
}

impl Runner {
    pub fn on_turn_began(&mut self) {
        self.watchdog.has_aborted_turn = false;
        self.watchdog.stalled_for = None;
        self.on_tools_ended();
    }

    pub fn on_tools_ended(&mut self) {
        self.watchdog.clocks.end_all();
        self.watchdog.stall_clock.stop();
        self.watchdog.own_calls.clear();
    }

    /// `is_own_tool` is whether a call that has begun is of one of pi-suite's tools.
    pub fn on_activity(&mut self, cx: &mut Context, activity: Activity, is_own_tool: bool) {
        if !self.run.is_active() {
            return;
        }
        let watchdog = &mut self.watchdog;
        match activity {
            Activity::CallBegan { call, .. } if is_own_tool => {
                watchdog.own_calls.insert(call);
            }
            Activity::CallBegan { call, tool, mark } => {
                if let Some(limit) = self.run.program.tool_timeout.limit() {
                    watchdog.clocks.start(call, tool, mark, cx.now(), limit);
                }
            }
            Activity::CallEnded { call } => {
                watchdog.own_calls.remove(&call);
                watchdog.clocks.end(&call);
            }
            Activity::RequestBegan { idle_seconds } => watchdog.stall_clock.start(idle_seconds, cx.now()),
            Activity::AnswerGrew { model } => {
                watchdog.stall_clock.on_growth(cx.now());
                let progress = self.run.progress_mut().filter(|progress| progress.status == Status::Running);
                if let Some(progress) = progress.filter(|progress| !progress.models.contains(&model)) {
                    progress.models.push(model);
                }
            }
            Activity::RequestEnded => watchdog.stall_clock.stop(),
            Activity::DialogOpened { title } => {
                watchdog.is_dialog_open = true;
                // With no terminal, every dialog is declined at once.
                if cx.is_interactive() {
                    self.alert_about_dialog(cx, title.as_deref().unwrap_or("an extension has opened a dialog"));
                }
            }
            Activity::DialogClosed => watchdog.is_dialog_open = false,
        }
    }

    fn alert_about_dialog(&self, cx: &mut Context, title: &str) {
        cx.show(Show::Alert(format!("{} waits for your answer: {}", self.run.program.title, text::preview(title, 80))));
    }

    /// Returns what is to be added to the result for the model.
    pub fn on_call_result(&mut self, cx: &mut Context, result: CallResult, is_own_tool: bool) -> Vec<String> {
        if !self.run.is_active() {
            return Vec::new();
        }
        // One of our own tools may have ended the turn, which then asks the model nothing more.
        if !is_own_tool && matches!(self.doing, Doing::AwaitingAnswer) && self.yields_until(cx.now()).is_some() {
            self.watchdog.has_aborted_turn = true;
            cx.tell_bridge(ToBridge::Abort);
        }
        let mut notes = Vec::new();
        if self.watchdog.timed_out.remove(&result.call) {
            notes.extend(self.run.program.tool_timeout.limit().map(timeout_note));
        }
        match self.watchdog.repeats.note(fingerprint(result)) {
            Verdict::GoOn => {}
            Verdict::Tell => {
                cx.notify(Level::Warning, "The model keeps repeating its tool calls, and has been told so.");
                notes.push(repetition_note());
            }
            Verdict::Pause => {
                let reason = format!("the model made {CALLS_UNTIL_PAUSE} repeated tool calls with the same results");
                self.pause_in_mid_turn(cx, PauseReason::Other(reason));
            }
        }
        notes
    }

    fn pause_in_mid_turn(&mut self, cx: &mut Context, reason: PauseReason) {
        if matches!(self.doing, Doing::Aborting) {
            return;
        }
        let halt = self.run.halt.take().filter(|halt| *halt == Halt::Stop).unwrap_or(Halt::Pause(reason));
        self.halt(cx, halt, true);
        // The turn may be one that the run only waits behind, which a halt leaves alone.
        if !matches!(self.doing, Doing::Aborting) {
            cx.tell_bridge(ToBridge::Abort);
        }
    }

    /// Does what is due. It is called after every event.
    pub(super) fn watch(&mut self, cx: &mut Context) {
        if !self.run.is_active() {
            self.watchdog = Watchdog::default();
            return;
        }
        if self.watchdog.step != self.run.current() {
            self.watchdog.step = self.run.current();
            self.watchdog.repeats = Repeats::default();
            self.watchdog.stall_clock = StallClock::default();
        }
        if let Some(limit) = self.watchdog.stall_clock.take_stall(cx.now())
            && matches!(self.doing, Doing::AwaitingAnswer)
        {
            (self.watchdog.has_aborted_turn, self.watchdog.stalled_for) = (true, Some(limit));
            cx.tell_bridge(ToBridge::Abort);
        }
        self.alert_about_silence(cx);
        let question = cx.question().map(|ask| ask.title.clone());
        if let Some(title) = question.as_ref().filter(|_| !self.watchdog.is_question_open) {
            self.alert_about_dialog(cx, title);
        }
        let watchdog = &mut self.watchdog;
        watchdog.is_question_open = question.is_some();
        let is_user_awaited = watchdog.is_dialog_open || watchdog.is_question_open || !watchdog.own_calls.is_empty();
        watchdog.clocks.set_user_awaited(is_user_awaited, cx.now());

        let Some(limit) = self.run.program.tool_timeout.limit() else { return };
        while let Some(overdue) = self.watchdog.clocks.take_overdue(cx.now(), limit) {
            self.apply_remedy(cx, overdue, limit);
        }
    }

    /// The step is due again. If it has called tools, the model is told to go on, and is not sent the step anew.
    pub(super) fn go_on_after_abort(&mut self, cx: &mut Context) {
        if let Some(limit) = self.watchdog.stalled_for.take() {
            return self.on_outage(
                cx,
                None,
                &format!("the provider sent nothing of an answer for {}", text::duration(limit)),
            );
        }
        self.run.put_back();
        self.doing = Doing::Nothing;
    }

    fn apply_remedy(&mut self, cx: &mut Context, Overdue { call, tool, remedy }: Overdue, limit: SignedDuration) {
        let tool = text::preview(&tool, 40);
        match remedy {
            Remedy::EndCall => {
                cx.kill_marked(self.watchdog.clocks.mark_of(&call).into_iter().collect());
                cx.tell_bridge(ToBridge::EndCall { call: call.clone() });
            }
            Remedy::AbortTurn => {
                cx.kill_marked(self.watchdog.clocks.marks());
                cx.tell_bridge(ToBridge::Abort);
                self.watchdog.has_aborted_turn = true;
            }
            Remedy::GiveUp => {
                let reason = format!("a call of the tool {tool} does not end, even when aborted. Restart pi");
                return self.interrupt(cx, PauseReason::Other(reason));
            }
        }
        if self.watchdog.timed_out.insert(call) && matches!(self.doing, Doing::AwaitingAnswer) {
            self.warn(&format!("a call of {tool} was ended after {}", text::duration(limit)));
        }
    }
}

/// The order of the input's keys makes no difference.
fn fingerprint(CallResult { tool, mut input, digest, .. }: CallResult) -> Digest {
    input.sort_all_objects();
    Digest::of(format!("{tool}\n{input}\n{digest}"))
}

fn timeout_note(limit: SignedDuration) -> String {
    format!(
        "This call timed out: it was ended, with all that it started, at this run's limit of {} for a tool call. Go on \
         another way. Split up long work, and start a server in the background with its output sent to a file.",
        text::duration(limit)
    )
}

fn repetition_note() -> String {
    format!(
        "You are repeating yourself: your last {CALLS_UNTIL_TOLD} tool calls were the same call, or the same few in turn, \
         with the same results. Try something else, or say what blocks you. If you are waiting for something, wait \
         within one call. After {CALLS_UNTIL_PAUSE} such calls the run is paused."
    )
}
