//! A rewind from start to end: it is planned, recorded in the session, and written. The conversation moves last.

use super::rewind::{OWNER, OfferedFiles, RewindError, from_key};
use super::{Purpose, RewindOffer, Timeline, rewind_text};
use crate::feature::{Context, Refusal};
use crate::pi::protocol::{Level, Ticket};
use crate::queue::{AfterMove, Job, JobResult};
use crate::timeline::{
    CheckpointDone, CheckpointJob, Included, Method, NoCheckpoint, Reason, RewindPlan, RewindRequest, Scope, Span,
    SpanKind, SpanOutcome, Turn, Written,
};

pub(super) struct Rewind {
    /// The row that it goes back to before.
    turn: Turn,
    /// What the stage waits for.
    ticket: Ticket,
    stage: Stage,
}

enum Stage {
    Previewing(Method),
    /// A rewind that is being finished has its span already.
    Planning(Scope, Option<Box<Span>>),
    /// The result of a claim proves that pi has stored the rewind's span.
    Recording(Box<Begun>),
    Writing(Box<Begun>),
    Moving(Box<Begun>),
}

struct Begun {
    scope: Scope,
    span: Span,
    /// A rewind of the conversation alone has no plan.
    plan: Option<RewindPlan>,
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
    pub(super) fn preview_rewind(&mut self, cx: &mut Context, turns: &[Turn], method: Method) -> Result<(), Refusal> {
        let turn = turns[0].clone();
        let Some(request) = RewindRequest::of(turns, method) else {
            let why = self.absence.clone().unwrap_or_else(|| "It has no checkpoint.".to_owned());
            return self.offer(cx, RewindOffer::New { turn: Box::new(turn), method, files: OfferedFiles::None(why) });
        };
        let ticket = self.request(cx, CheckpointJob::Preview(request), Purpose::Rewind);
        self.rewind = Some(Rewind { turn, ticket, stage: Stage::Previewing(method) });
        Ok(())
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
        if scope.has_files() {
            let request = RewindRequest::of(turns, method).ok_or(RewindError::NoCheckpoint)?;
            self.plan(cx, turn, CheckpointJob::Plan(request, included), Stage::Planning(scope, None));
        } else {
            let span = new_span(cx, &turn, scope);
            self.record(cx, turn, Begun { scope, span, plan: None });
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
        match RewindRequest::finishing(&span) {
            Some(request) => {
                self.plan(cx, turn, CheckpointJob::Plan(request, None), Stage::Planning(scope, Some(Box::new(span))));
            }
            None => self.record(cx, turn, Begun { scope, span, plan: None }),
        }
        Ok(())
    }

    fn plan(&mut self, cx: &mut Context, turn: Turn, job: CheckpointJob, stage: Stage) {
        // The rewind holds the queue from here on, so whatever the user asks for next comes after it.
        cx.queue(OWNER, Job::Claim);
        let ticket = self.request(cx, job, Purpose::Rewind);
        self.rewind = Some(Rewind { turn, ticket, stage });
    }

    /// Stores the way back, and the way on, before anything is changed.
    fn record(&mut self, cx: &mut Context, turn: Turn, begun: Begun) {
        self.store_span(cx, begun.span.clone());
        let ticket = cx.queue(OWNER, Job::Claim);
        self.rewind = Some(Rewind { turn, ticket, stage: Stage::Recording(Box::new(begun)) });
    }

    pub(super) fn on_rewind_checkpoint(
        &mut self,
        cx: &mut Context,
        ticket: Ticket,
        done: Result<CheckpointDone, NoCheckpoint>,
    ) {
        let Some(Rewind { turn, stage, .. }) = self.rewind.take_if(|rewind| rewind.ticket == ticket) else { return };
        match (stage, done) {
            (Stage::Previewing(method), done) => {
                let files = match done {
                    Ok(CheckpointDone::Previewed(preview)) => OfferedFiles::Listed(preview),
                    Ok(_) => return,
                    Err(why) => OfferedFiles::None(why.to_string()),
                };
                let offered = self.offer(cx, RewindOffer::New { turn: Box::new(turn), method, files });
                cx.report(offered);
            }
            (Stage::Planning(scope, Some(span)), Ok(CheckpointDone::Planned(plan))) => {
                self.record(cx, turn, Begun { scope, span: *span, plan: Some(plan) });
            }
            (Stage::Planning(scope, None), Ok(CheckpointDone::Planned(plan))) => {
                let mut span = new_span(cx, &turn, scope);
                span.before = Some(plan.from.clone());
                span.after = Some(plan.to.clone());
                span.tally = Some(plan.tally.clone());
                self.record(cx, turn, Begun { scope, span, plan: Some(plan) });
            }
            (Stage::Writing(begun), Ok(CheckpointDone::Written(written))) => self.on_written(cx, turn, *begun, written),
            (Stage::Writing(begun), Err(why)) => self.fail(cx, *begun, &why.to_string()),
            (_, Err(why)) => cx.notify(Level::Error, &format!("Nothing was rewound. {why}")),
            (_, Ok(_)) => {}
        }
    }

    pub(super) fn on_rewind_job(&mut self, cx: &mut Context, ticket: Ticket, result: JobResult) {
        let Some(Rewind { turn, stage, .. }) = self.rewind.take_if(|rewind| rewind.ticket == ticket) else { return };
        match (stage, result) {
            (Stage::Recording(begun), Ok(())) => match &begun.plan {
                Some(plan) => {
                    let job = CheckpointJob::Write {
                        span: begun.span.id.clone(),
                        from: plan.from.clone(),
                        to: plan.to.clone(),
                    };
                    let ticket = self.request(cx, job, Purpose::Rewind);
                    self.rewind = Some(Rewind { turn, ticket, stage: Stage::Writing(begun) });
                }
                None => self.move_conversation(cx, turn, *begun),
            },
            (Stage::Moving(begun), Ok(())) => self.complete(cx, *begun),
            (Stage::Recording(begun) | Stage::Moving(begun), Err(why)) => {
                self.fail(cx, *begun, &format!("It stopped: {why}."));
            }
            _ => {}
        }
    }

    fn on_written(&mut self, cx: &mut Context, turn: Turn, mut begun: Begun, written: Written) {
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
                self.rewind = Some(Rewind { turn, ticket, stage: Stage::Moving(Box::new(begun)) });
            }
            None => self.complete(cx, begun),
        }
    }

    /// The span's last entry also makes the move in the tree outlast a restart.
    fn complete(&mut self, cx: &mut Context, Begun { scope, mut span, plan }: Begun) {
        span.end(SpanOutcome::Done, cx.now());
        span.news = rewind_text::news_for_model(scope, plan.as_ref());
        self.store_span(cx, span);
        cx.notify(Level::Info, &rewind_text::success(plan.as_ref()));
    }

    fn fail(&mut self, cx: &mut Context, Begun { mut span, plan, .. }: Begun, why: &str) {
        span.end(SpanOutcome::Failed, cx.now());
        span.news = plan.and_then(|plan| rewind_text::news_for_model(Scope::Files, Some(&plan)));
        self.store_span(cx, span);
        cx.notify(Level::Error, &format!("The rewind failed. {why}\n/rewind finishes it or undoes it."));
    }

    /// Drops a rewind that has not begun to write. One that has gets the result of its own job.
    pub(super) fn give_up_rewind(&mut self, cx: &mut Context, why: &str) {
        self.offer = None;
        let has_begun = |rewind: &Rewind| matches!(rewind.stage, Stage::Writing(_) | Stage::Moving(_));
        let rewind = self.rewind.take_if(|rewind| !has_begun(rewind));
        match (rewind.map(|rewind| rewind.stage), self.deferred.take()) {
            (Some(Stage::Recording(begun)), _) => self.fail(cx, *begun, &format!("It stopped, as {why}.")),
            (None, None) => {}
            _ => cx.notify(Level::Error, &format!("Nothing was rewound, as {why}.")),
        }
    }
}
