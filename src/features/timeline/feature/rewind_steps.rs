//! A rewind from start to end: it is planned, recorded in the session, and written. The conversation moves last.

use super::rewind::{OWNER, OfferedFiles, RewindError, from_key};
use super::{RewindOffer, Timeline, revert, rewind_text};
use crate::checkpoint::{Included, Method, NoCheckpoint, Preview, Reason, RewindPlan, RewindRequest, Scope, Written};
use crate::engine::queue::{AfterMove, Job, JobResult};
use crate::features::timeline::{Span, SpanKind, SpanOutcome, Turn, io};
use crate::features::{Context, Problem, Show};
use crate::pi::protocol::{Level, Ticket};

pub(super) struct Rewind {
    /// The row that it goes back to before.
    turn: Turn,
    stage: Stage,
}

enum Stage {
    Previewing(Method),
    /// The span of a rewind that is being finished has its checkpoints already.
    Planning(Box<Begun>),
    /// The result of this claim proves that pi has stored the rewind's span.
    Recording(Ticket, Box<Begun>),
    Writing(Box<Begun>),
    Moving(Ticket, Box<Begun>),
}

struct Begun {
    scope: Scope,
    span: Span,
    /// A rewind of the conversation alone has no plan.
    plan: Option<RewindPlan>,
}

impl Begun {
    fn new(scope: Scope, span: Span) -> Self {
        Self { scope, span, plan: None }
    }
}

impl Rewind {
    pub fn is_confirmed(&self) -> bool {
        !matches!(self.stage, Stage::Previewing(_))
    }
}

fn new_span(cx: &mut Context, turn: &Turn, scope: Scope) -> Span {
    let kind =
        SpanKind::Rewind { to: turn.key.clone(), files: scope.has_files(), conversation: scope.has_conversation() };
    Span::begin(cx.ticket().0, kind, None, cx.session(), cx.now())
}

impl Timeline {
    /// `turns` begins with the row to go back to before.
    pub(super) fn preview_rewind(&mut self, cx: &mut Context, turns: &[Turn], method: Method) -> Result<(), Problem> {
        let turn = turns[0].clone();
        let Some(request) = RewindRequest::of(turns, method) else {
            let why = self.absence.as_ref().map_or("It has no checkpoint.".to_owned(), ToString::to_string);
            return self.offer(cx, RewindOffer::New { turn: Box::new(turn), method, files: OfferedFiles::None(why) });
        };
        cx.abandon(OWNER);
        cx.request(OWNER, io::preview_rewind(request), |features, cx, preview| {
            features.timeline.on_previewed(cx, preview);
        });
        self.rewind = Some(Rewind { turn, stage: Stage::Previewing(method) });
        Ok(())
    }

    fn on_previewed(&mut self, cx: &mut Context, preview: Result<Preview, NoCheckpoint>) {
        let previewing = self.rewind.take_if(|rewind| !rewind.is_confirmed());
        let Some(Rewind { turn, stage: Stage::Previewing(method) }) = previewing else { return };
        let files = preview.map_or_else(|why| OfferedFiles::None(why.to_string()), OfferedFiles::Listed);
        let offered = self.offer(cx, RewindOffer::New { turn: Box::new(turn), method, files });
        cx.report(offered);
    }

    /// With no list of files, those go back that are included by default.
    pub(super) fn start_rewind(
        &mut self,
        cx: &mut Context,
        turns: &[Turn],
        method: Method,
        scope: Scope,
        included: Option<Included>,
    ) -> Result<(), RewindError> {
        let turn = turns[0].clone();
        let begun = Begun::new(scope, new_span(cx, &turn, scope));
        if scope.has_files() {
            let request = RewindRequest::of(turns, method).ok_or(RewindError::NoCheckpoint)?;
            self.plan(cx, turn, request, included, begun);
        } else {
            self.record(cx, turn, begun);
        }
        Ok(())
    }

    pub(super) fn finish_cut_off(
        &mut self,
        cx: &mut Context,
        turns: &[Turn],
        cut_off: &Turn,
    ) -> Result<(), RewindError> {
        let (Some(span), SpanKind::Rewind { to, files, conversation }) = (cut_off.span.clone(), cut_off.kind()) else {
            return Err(RewindError::Outdated);
        };
        let scope = match (files, conversation) {
            (true, true) => Scope::Both,
            (true, false) => Scope::Files,
            (false, _) => Scope::Conversation,
        };
        let turn = from_key(turns, to)?[0].clone();
        self.finish(cx, turn, Begun::new(scope, span));
        Ok(())
    }

    fn finish(&mut self, cx: &mut Context, turn: Turn, begun: Begun) {
        match RewindRequest::finishing(&begun.span) {
            Some(request) => self.plan(cx, turn, request, None, begun),
            None => self.record(cx, turn, begun),
        }
    }

    fn plan(&mut self, cx: &mut Context, turn: Turn, request: RewindRequest, included: Option<Included>, begun: Begun) {
        // The rewind holds the queue from here on, so whatever the user asks for next comes after it.
        cx.queue(OWNER, Job::Claim);
        cx.abandon(OWNER);
        cx.request(OWNER, io::plan_rewind(request, included), |features, cx, plan| {
            features.timeline.on_planned(cx, plan);
        });
        self.rewind = Some(Rewind { turn, stage: Stage::Planning(Box::new(begun)) });
    }

    fn on_planned(&mut self, cx: &mut Context, plan: Result<RewindPlan, NoCheckpoint>) {
        let planning = self.rewind.take_if(|rewind| matches!(rewind.stage, Stage::Planning(_)));
        let Some(Rewind { turn, stage: Stage::Planning(mut begun) }) = planning else { return };
        match plan {
            Ok(plan) => {
                if begun.span.before.is_none() {
                    begun.span.before = Some(plan.from.clone());
                    begun.span.after = Some(plan.to.clone());
                    begun.span.tally = Some(plan.tally.clone());
                }
                begun.plan = Some(plan);
                self.record(cx, turn, *begun);
            }
            Err(why) => cx.notify(Level::Error, &format!("Nothing was rewound. {why}")),
        }
    }

    /// Stores the way back, and the way on, before anything is changed.
    fn record(&mut self, cx: &mut Context, turn: Turn, begun: Begun) {
        self.store_span(cx, begun.span.clone());
        let ticket = cx.queue(OWNER, Job::Claim);
        self.rewind = Some(Rewind { turn, stage: Stage::Recording(ticket, Box::new(begun)) });
    }

    /// A revert goes back to before no row, so its own row stands in for that.
    pub(super) fn record_revert(&mut self, cx: &mut Context, mut span: Span, plan: RewindPlan) {
        span.before = Some(plan.from.clone());
        span.after = Some(plan.to.clone());
        span.tally = Some(plan.tally.clone());
        let mut rows =
            crate::features::timeline::turns_after(cx.session(), span.mark.as_ref(), [span.clone()]).into_iter();
        if let Some(own_row) = rows.rfind(|row| row.key == span.id.0) {
            self.record(cx, own_row, Begun { scope: Scope::Files, span, plan: Some(plan) });
        }
    }

    pub(super) fn on_rewind_job(&mut self, cx: &mut Context, ticket: Ticket, result: JobResult) {
        let awaits_it = |rewind: &mut Rewind| matches!(rewind.stage, Stage::Recording(awaited, _) | Stage::Moving(awaited, _) if awaited == ticket);
        let Some(Rewind { turn, stage }) = self.rewind.take_if(awaits_it) else { return };
        match (stage, result) {
            (Stage::Recording(_, begun), Ok(())) => match &begun.plan {
                Some(plan) => {
                    let writing = io::write_rewind(begun.span.id.clone(), plan.from.clone(), plan.to.clone());
                    cx.request(OWNER, writing, |features, cx, written| features.timeline.on_written(cx, written));
                    self.rewind = Some(Rewind { turn, stage: Stage::Writing(begun) });
                }
                None => self.move_conversation(cx, turn, *begun),
            },
            (Stage::Moving(_, begun), Ok(())) => self.complete(cx, *begun),
            (Stage::Recording(_, begun) | Stage::Moving(_, begun), Err(why)) => {
                self.fail(cx, *begun, &format!("It stopped: {why}."));
            }
            _ => {}
        }
    }

    fn on_written(&mut self, cx: &mut Context, written: Result<Written, NoCheckpoint>) {
        self.revision += 1;
        let writing = self.rewind.take_if(|rewind| matches!(rewind.stage, Stage::Writing(_)));
        let Some(Rewind { turn, stage: Stage::Writing(begun) }) = writing else { return };
        let mut begun = *begun;
        let written = match written {
            Ok(written) => written,
            Err(why) => return self.fail(cx, begun, &why.to_string()),
        };
        if !written.failed.is_empty() {
            return self.fail(cx, begun, &rewind_text::failed_writes(&written.failed));
        }
        if let Some(plan) = &mut begun.plan {
            plan.tally.files = plan.tally.files.saturating_sub(written.changed_meanwhile.len());
            plan.left_alone.extend(written.changed_meanwhile.into_iter().map(|path| (path, Reason::ChangedMeanwhile)));
        }
        self.move_conversation(cx, turn, begun);
    }

    fn move_conversation(&mut self, cx: &mut Context, turn: Turn, begun: Begun) {
        match turn.back_to.clone().filter(|_| begun.scope.has_conversation()) {
            Some(_) if cx.queue_holder() != Some(OWNER) => self.fail(cx, begun, "pi ended."),
            Some(target) => {
                let ticket = cx.queue(OWNER, Job::Move(target, AfterMove::RestoreState));
                self.rewind = Some(Rewind { turn, stage: Stage::Moving(ticket, Box::new(begun)) });
            }
            None => self.complete(cx, begun),
        }
    }

    /// The span's last entry also makes the move in the tree outlast a restart.
    fn complete(&mut self, cx: &mut Context, Begun { scope, mut span, plan }: Begun) {
        span.end(SpanOutcome::Done, cx.now());
        if let (Some(reverted), Some(plan)) = (&span.reverted, &plan) {
            let (level, outcome) = revert::outcome(reverted, plan);
            cx.show(Show::Notice(level, outcome));
            span.news = Some(revert::news_for_model(reverted, plan));
            return self.store_span(cx, span);
        }
        span.news = rewind_text::news_for_model(scope, plan.as_ref());
        self.store_span(cx, span);
        cx.notify(Level::Info, &rewind_text::success(plan.as_ref()));
    }

    fn fail(&mut self, cx: &mut Context, Begun { mut span, plan, .. }: Begun, why: &str) {
        span.end(SpanOutcome::Failed, cx.now());
        span.news = plan.and_then(|plan| rewind_text::news_for_model(Scope::Files, Some(&plan)));
        let text = format!("The rewind failed. {why}\n/rewind finishes it or undoes it.");
        // The review covers pi's transcript.
        if span.reverted.is_some() {
            cx.show(Show::Notice(Level::Error, text.clone()));
        }
        self.store_span(cx, span);
        cx.notify(Level::Error, &text);
    }

    /// Drops a rewind that has not begun to write. One that has gets the result of its own job.
    pub(super) fn give_up_rewind(&mut self, cx: &mut Context, why: &str) {
        self.offer = None;
        let has_begun = |rewind: &Rewind| matches!(rewind.stage, Stage::Writing(_) | Stage::Moving(..));
        let rewind = self.rewind.take_if(|rewind| !has_begun(rewind));
        let was_deferred = self.deferred.take().is_some();
        match rewind.map(|rewind| rewind.stage) {
            Some(Stage::Recording(_, begun)) => return self.fail(cx, *begun, &format!("It stopped, as {why}.")),
            None if !was_deferred => return,
            _ => {}
        }
        cx.notify(Level::Error, &format!("Nothing was rewound, as {why}."));
    }
}
