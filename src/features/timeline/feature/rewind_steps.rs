//! A rewind from start to end: it is planned, recorded in the session, and written. The conversation moves last.

use super::rewind::{OWNER, OfferedFiles, RewindError, from_key};
use super::{Purpose, RewindOffer, Timeline, revert, rewind_text};
use crate::checkpoint::{
    Change, CheckpointDone, CheckpointJob, Included, Method, NoCheckpoint, Reason, RewindPlan, RewindRequest, Scope,
    Written,
};
use crate::engine::queue::{AfterMove, Job, JobResult};
use crate::features::timeline::{Origin, Span, SpanKind, SpanOutcome, Turn};
use crate::features::{Context, Refusal, Show};
use crate::pi::protocol::{Level, Ticket};

pub(super) struct Rewind {
    /// The row that it goes back to before.
    turn: Turn,
    /// What the stage waits for.
    ticket: Ticket,
    stage: Stage,
}

enum Stage {
    Previewing(Method),
    /// The span of a rewind that is being finished has its checkpoints already.
    Planning(Box<Begun>),
    /// The result of a claim proves that pi has stored the rewind's span.
    Recording(Box<Begun>),
    Writing(Box<Begun>),
    Moving(Box<Begun>),
}

/// Who wants the rewind.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Asker {
    User,
    /// The run holds the queue itself, and tells the user what happened.
    Run,
}

/// How a rewind has ended that a run asked for.
pub enum TakenBack {
    /// Each line tells of something that did not go back.
    Done(Vec<String>),
    NoCheckpoint,
    Failed(String),
}

struct Begun {
    asker: Asker,
    scope: Scope,
    span: Span,
    /// A rewind of the conversation alone has no plan.
    plan: Option<RewindPlan>,
}

impl Begun {
    fn new(asker: Asker, scope: Scope, span: Span) -> Self {
        Self { asker, scope, span, plan: None }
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
        let begun = Begun::new(Asker::User, scope, new_span(cx, &turn, scope));
        if scope.has_files() {
            let request = RewindRequest::of(turns, method).ok_or(RewindError::NoCheckpoint)?;
            self.plan(cx, turn, CheckpointJob::Plan(request, included), begun);
        } else {
            self.record(cx, turn, begun);
        }
        Ok(())
    }

    /// Undoes what this one rewind did to the files, and leaves all that has happened since.
    pub fn undo_files_of(&mut self, cx: &mut Context, rewind: &Turn) -> Result<(), Refusal> {
        self.refuse_while_working(cx)?;
        let request =
            RewindRequest::of(std::slice::from_ref(rewind), Method::Reverse).ok_or(RewindError::NoCheckpoint)?;
        let mut span = new_span(cx, rewind, Scope::Files);
        span.origin = rewind.origin().cloned();
        self.plan(cx, rewind.clone(), CheckpointJob::Plan(request, None), Begun::new(Asker::User, Scope::Files, span));
        Ok(())
    }

    /// Reverses `changes`, of which `first` made the first. Returns false if that one has no checkpoint.
    pub fn take_back_for_run(
        &mut self,
        cx: &mut Context,
        first: &Turn,
        changes: Vec<Change>,
        origin: Option<Origin>,
    ) -> bool {
        let Some(request) = RewindRequest::of(std::slice::from_ref(first), Method::Reverse) else { return false };
        let mut span = new_span(cx, first, Scope::Files);
        span.origin = origin;
        let job = CheckpointJob::Plan(RewindRequest { changes, ..request }, None);
        self.plan(cx, first.clone(), job, Begun::new(Asker::Run, Scope::Files, span));
        true
    }

    /// Does what is left of a rewind that a run asked for, and that was cut off.
    pub fn finish_for_run(&mut self, cx: &mut Context, first: &Turn, span: Span) {
        self.finish(cx, first.clone(), Begun::new(Asker::Run, Scope::Files, span));
    }

    pub fn take_result_for_run(&mut self) -> Option<TakenBack> {
        self.result_for_run.take()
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
        self.finish(cx, turn, Begun::new(Asker::User, scope, span));
        Ok(())
    }

    fn finish(&mut self, cx: &mut Context, turn: Turn, begun: Begun) {
        match RewindRequest::finishing(&begun.span) {
            Some(request) => self.plan(cx, turn, CheckpointJob::Plan(request, None), begun),
            None => self.record(cx, turn, begun),
        }
    }

    fn plan(&mut self, cx: &mut Context, turn: Turn, job: CheckpointJob, begun: Begun) {
        // The rewind holds the queue from here on, so whatever the user asks for next comes after it.
        if begun.asker == Asker::User {
            cx.queue(OWNER, Job::Claim);
        }
        let ticket = self.request(cx, job, Purpose::Rewind);
        self.rewind = Some(Rewind { turn, ticket, stage: Stage::Planning(Box::new(begun)) });
    }

    /// Stores the way back, and the way on, before anything is changed.
    fn record(&mut self, cx: &mut Context, turn: Turn, begun: Begun) {
        self.store_span(cx, begun.span.clone());
        let ticket = cx.queue(OWNER, if begun.asker == Asker::User { Job::Claim } else { Job::AwaitIdle });
        self.rewind = Some(Rewind { turn, ticket, stage: Stage::Recording(Box::new(begun)) });
    }

    /// A revert goes back to before no row, so its own row stands in for that.
    pub(super) fn record_revert(&mut self, cx: &mut Context, mut span: Span, plan: RewindPlan) {
        span.before = Some(plan.from.clone());
        span.after = Some(plan.to.clone());
        span.tally = Some(plan.tally.clone());
        let mut rows =
            crate::features::timeline::turns_after(cx.session(), span.mark.as_ref(), [span.clone()]).into_iter();
        if let Some(own_row) = rows.rfind(|row| row.key == span.id.0) {
            self.record(cx, own_row, Begun { asker: Asker::User, scope: Scope::Files, span, plan: Some(plan) });
        }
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
            (Stage::Planning(mut begun), Ok(CheckpointDone::Planned(plan))) => {
                if begun.span.before.is_none() {
                    begun.span.before = Some(plan.from.clone());
                    begun.span.after = Some(plan.to.clone());
                    begun.span.tally = Some(plan.tally.clone());
                }
                begun.plan = Some(plan);
                self.record(cx, turn, *begun);
            }
            (Stage::Planning(begun), Err(why)) if begun.asker == Asker::Run => {
                self.result_for_run = Some(TakenBack::Failed(why.to_string()));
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
    fn complete(&mut self, cx: &mut Context, Begun { asker, scope, mut span, plan }: Begun) {
        span.end(SpanOutcome::Done, cx.now());
        if asker == Asker::Run {
            self.result_for_run =
                Some(TakenBack::Done(plan.as_ref().map(rewind_text::what_stayed).unwrap_or_default()));
            return self.store_span(cx, span);
        }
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

    fn fail(&mut self, cx: &mut Context, Begun { asker, mut span, plan, .. }: Begun, why: &str) {
        span.end(SpanOutcome::Failed, cx.now());
        if asker == Asker::Run {
            self.result_for_run = Some(TakenBack::Failed(why.to_owned()));
            return self.store_span(cx, span);
        }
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
        let has_begun = |rewind: &Rewind| matches!(rewind.stage, Stage::Writing(_) | Stage::Moving(_));
        let rewind = self.rewind.take_if(|rewind| !has_begun(rewind));
        match (rewind.map(|rewind| rewind.stage), self.deferred.take()) {
            (Some(Stage::Recording(begun)), _) => self.fail(cx, *begun, &format!("It stopped, as {why}.")),
            (Some(Stage::Planning(begun)), _) if begun.asker == Asker::Run => {
                self.result_for_run = Some(TakenBack::Failed(why.to_owned()));
            }
            (None, None) => {}
            _ => cx.notify(Level::Error, &format!("Nothing was rewound, as {why}.")),
        }
    }
}
