//! `/rewind`: shows what going back would do, records the rewind, writes the files, and moves the conversation last.

use std::sync::Arc;

use super::{Purpose, rewind_text};
use crate::engine::commands::Refusal;
use crate::engine::{Engine, Panel};
use crate::pi::protocol::{Done, Level, Ticket, ToBridge};
use crate::pi::session::{EntryId, Kind};
use crate::text;
use crate::timeline::{
    self, CheckpointDone, CheckpointJob, Included, Method, NoCheckpoint, Preview, Reason, RewindPlan, RewindRequest,
    Scope, Span, SpanKind, SpanOutcome, Turn, Written,
};
use crate::workflow::{Number, Run};

/// What the user asks for in a panel.
#[derive(Debug)]
pub enum RewindAction {
    /// Offer to go back to before the row with this key.
    Offer(String, Method),
    Confirm(Scope, Included),
    FinishCutOff,
    UndoCutOff,
    Cancel,
}

/// The question that is open.
#[derive(Debug)]
pub enum RewindOffer {
    New {
        turn: Box<Turn>,
        method: Method,
        /// The error says why only the conversation can go back.
        files: Result<Preview, String>,
    },
    /// This rewind was cut off, and can be finished or undone.
    CutOff(Box<Turn>),
}

/// A rewind that was asked for while a span's last checkpoint was still being taken.
pub(super) enum Deferred {
    Command(String),
    Action(RewindAction),
}

/// A rewind that is being prepared or carried out.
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
    /// pi's answer proves that it has stored the rewind's span.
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

pub fn command(engine: &mut Engine, args: &str) -> Result<(), Refusal> {
    if engine.is_closing_a_span() {
        engine.timeline.deferred = Some(Deferred::Command(args.to_owned()));
        return Ok(());
    }
    let mut words: Vec<&str> = args.split_whitespace().collect();
    let agreed = words.extract_if(.., |word| *word == "--yes").count() > 0;
    let exact = words.extract_if(.., |word| *word == "--exact").count() > 0;
    let method = if exact { Method::Snapshot } else { Method::Reverse };
    let turns = engine.turns();
    let is_cut_off = timeline::unfinished_rewind(&turns).is_some();
    let place = match words[..] {
        [] if is_cut_off && agreed => return engine.act_on_rewind(RewindAction::FinishCutOff),
        ["undo"] if is_cut_off && agreed => return engine.act_on_rewind(RewindAction::UndoCutOff),
        ["undo"] => {
            let last = turns.iter().rposition(|turn| matches!(turn.kind(), SpanKind::Rewind { .. }));
            last.ok_or("Nothing has been rewound.")?
        }
        [] => numbered(&turns, Number(1))?,
        [word] => numbered(&turns, word.parse()?)?,
        _ => return Err(Refusal::unknown(args)),
    };
    if agreed && !is_cut_off {
        engine.refuse_while_working()?;
        return engine.plan_rewind(&turns[place..], method, Scope::Both, None);
    }
    engine.act_on_rewind(RewindAction::Offer(turns[place].key.clone(), method))
}

fn numbered(turns: &[Turn], Number(back): Number) -> Result<usize, Refusal> {
    turns.iter().position(|turn| turn.number == Some(back as usize)).ok_or_else(|| {
        let standing = text::count(turns.iter().filter(|turn| turn.number.is_some()).count(), "turn");
        format!("There is no turn {back} to go back to: the conversation has {standing}.").into()
    })
}

/// The row with this key, and all after it.
fn from_key<'a>(turns: &'a [Turn], key: &str) -> Result<&'a [Turn], Refusal> {
    let place = turns.iter().rposition(|turn| turn.key == key).ok_or("That turn is not in this conversation.")?;
    Ok(&turns[place..])
}

impl Engine {
    pub fn rewind_offer(&self) -> Option<&Arc<RewindOffer>> {
        self.timeline.offer.as_ref()
    }

    pub(in crate::engine) fn act_on_rewind(&mut self, action: RewindAction) -> Result<(), Refusal> {
        if matches!(action, RewindAction::Cancel) {
            self.timeline.offer = None;
            self.timeline.rewind.take_if(|rewind| matches!(rewind.stage, Stage::Previewing(_)));
            return Ok(());
        }
        if self.is_closing_a_span() {
            self.timeline.deferred = Some(Deferred::Action(action));
            return Ok(());
        }
        self.refuse_while_working()?;
        let turns = self.turns();
        let cut_off = timeline::unfinished_rewind(&turns).map(|place| &turns[place..]);
        let offer = if matches!(action, RewindAction::Offer(..)) { None } else { self.timeline.offer.take() };
        match (action, cut_off, offer.as_deref()) {
            (RewindAction::Offer(..), Some(cut_off), _) => {
                self.offer(RewindOffer::CutOff(Box::new(cut_off[0].clone())))
            }
            (RewindAction::Offer(key, method), None, _) => self.preview_rewind(from_key(&turns, &key)?, method),
            (RewindAction::Confirm(scope, included), _, Some(RewindOffer::New { turn, method, .. })) => {
                self.plan_rewind(from_key(&turns, &turn.key)?, *method, scope, Some(included))
            }
            (RewindAction::FinishCutOff, Some(cut_off), _) => self.finish_rewind(&turns, &cut_off[0]),
            (RewindAction::UndoCutOff, Some(cut_off), _) => {
                let has_files = cut_off[0].span.as_ref().is_some_and(|span| span.before.is_some());
                self.plan_rewind(
                    cut_off,
                    Method::Reverse,
                    if has_files { Scope::Both } else { Scope::Conversation },
                    None,
                )
            }
            _ => Err("The conversation has moved on since that question. Use /rewind again.".into()),
        }
    }

    fn is_closing_a_span(&self) -> bool {
        self.timeline.jobs.values().any(|job| matches!(job, Purpose::Begin(_) | Purpose::End(_) | Purpose::Recover(_)))
    }

    pub(super) fn resume_deferred_rewind(&mut self) {
        let result = match self.timeline.deferred.take() {
            Some(Deferred::Command(args)) => command(self, &args),
            Some(Deferred::Action(action)) => self.act_on_rewind(action),
            None => return,
        };
        self.report(result, "/rewind [turns]");
    }

    /// The rows, with the spans that pi has been given and may not have written yet.
    fn turns(&self) -> Vec<Turn> {
        timeline::turns_with(&self.session, self.timeline.in_transit.values().cloned())
    }

    fn refuse_while_working(&self) -> Result<(), Refusal> {
        self.require_pi()?;
        if self.timeline.turn.is_some() || self.run().is_some_and(Run::is_active) || self.running_command().is_some() {
            return Err("Nothing is rewound while a turn, a command or a workflow runs. Let it end, or stop it.".into());
        }
        match &self.timeline.rewind {
            None | Some(Rewind { stage: Stage::Previewing(_), .. }) => Ok(()),
            Some(_) => Err("A rewind is under way. Let it end first.".into()),
        }
    }

    fn preview_rewind(&mut self, turns: &[Turn], method: Method) -> Result<(), Refusal> {
        let turn = turns[0].clone();
        let Some(request) = RewindRequest::of(turns, method) else {
            let why = self.timeline.absence.clone().unwrap_or_else(|| "It has no checkpoint.".to_owned());
            return self.offer(RewindOffer::New { turn: Box::new(turn), method, files: Err(why) });
        };
        let ticket = self.checkpoint_job(CheckpointJob::Preview(request), Purpose::Rewind);
        self.timeline.rewind = Some(Rewind { turn, ticket, stage: Stage::Previewing(method) });
        Ok(())
    }

    fn offer(&mut self, offer: RewindOffer) -> Result<(), Refusal> {
        if !self.interactive {
            return Err(rewind_text::offer_without_panel(&offer).into());
        }
        self.timeline.offer = Some(Arc::new(offer));
        self.open(Panel::Rewind)
    }

    fn plan_rewind(
        &mut self,
        turns: &[Turn],
        method: Method,
        scope: Scope,
        included: Option<Included>,
    ) -> Result<(), Refusal> {
        let turn = turns[0].clone();
        if !scope.has_files() {
            let span = self.new_rewind_span(&turn, scope);
            self.record_rewind(turn, Begun { scope, span, plan: None });
            return Ok(());
        }
        let request =
            RewindRequest::of(turns, method).ok_or("That turn has no checkpoint, so its files cannot be rewound.")?;
        let ticket = self.checkpoint_job(CheckpointJob::Plan(request, included), Purpose::Rewind);
        self.timeline.rewind = Some(Rewind { turn, ticket, stage: Stage::Planning(scope, None) });
        Ok(())
    }

    fn finish_rewind(&mut self, turns: &[Turn], cut_off: &Turn) -> Result<(), Refusal> {
        let (Some(span), SpanKind::Rewind { to, files, conversation }) = (cut_off.span.clone(), cut_off.kind()) else {
            return Ok(());
        };
        let scope = match (files, conversation) {
            (true, true) => Scope::Both,
            (true, false) => Scope::Files,
            (false, _) => Scope::Conversation,
        };
        let turn = from_key(turns, to)?[0].clone();
        match RewindRequest::finishing(&span) {
            Some(request) => {
                let ticket = self.checkpoint_job(CheckpointJob::Plan(request, None), Purpose::Rewind);
                self.timeline.rewind =
                    Some(Rewind { turn, ticket, stage: Stage::Planning(scope, Some(Box::new(span))) });
            }
            None => self.record_rewind(turn, Begun { scope, span, plan: None }),
        }
        Ok(())
    }

    fn new_rewind_span(&mut self, turn: &Turn, scope: Scope) -> Span {
        let kind =
            SpanKind::Rewind { to: turn.key.clone(), files: scope.has_files(), conversation: scope.has_conversation() };
        Span::begin(self.ticket().0, kind, None, &self.session, self.now)
    }

    /// Stores the way back, and the way on, before anything is changed.
    fn record_rewind(&mut self, turn: Turn, begun: Begun) {
        self.store_span(begun.span.clone());
        let ticket = self.await_idle();
        self.timeline.rewind = Some(Rewind { turn, ticket, stage: Stage::Recording(Box::new(begun)) });
    }

    pub(super) fn on_rewind_job(&mut self, ticket: Ticket, done: Result<CheckpointDone, NoCheckpoint>) {
        let Some(Rewind { turn, stage, .. }) = self.timeline.rewind.take_if(|rewind| rewind.ticket == ticket) else {
            return;
        };
        match (stage, done) {
            (Stage::Previewing(method), done) => {
                let files = match done {
                    Ok(CheckpointDone::Previewed(preview)) => Ok(preview),
                    Ok(_) => return,
                    Err(why) => Err(why.to_string()),
                };
                let offered = self.offer(RewindOffer::New { turn: Box::new(turn), method, files });
                self.report(offered, "");
            }
            (Stage::Planning(scope, unfinished), Ok(CheckpointDone::Planned(plan))) => {
                let span = unfinished.map(|span| *span).unwrap_or_else(|| {
                    let mut span = self.new_rewind_span(&turn, scope);
                    span.before = Some(plan.from.clone());
                    span.after = Some(plan.to.clone());
                    span.tally = Some(plan.tally.clone());
                    span
                });
                self.record_rewind(turn, Begun { scope, span, plan: Some(plan) });
            }
            (Stage::Writing(begun), Ok(CheckpointDone::Written(written))) => self.on_written(turn, *begun, written),
            (Stage::Writing(begun), Err(why)) => self.fail_rewind(*begun, &why.to_string()),
            (_, Err(why)) => self.notify(Level::Error, &format!("Nothing was rewound. {why}")),
            (_, Ok(_)) => {}
        }
    }

    pub(in crate::engine) fn on_rewind_done(&mut self, ticket: Ticket, result: &Done) {
        let Some(Rewind { turn, stage, .. }) = self.timeline.rewind.take_if(|rewind| rewind.ticket == ticket) else {
            return;
        };
        match (stage, result) {
            (Stage::Recording(begun), Done::Ok) => match &begun.plan {
                Some(plan) => {
                    let job = CheckpointJob::Write {
                        span: begun.span.id.clone(),
                        from: plan.from.clone(),
                        to: plan.to.clone(),
                    };
                    let ticket = self.checkpoint_job(job, Purpose::Rewind);
                    self.timeline.rewind = Some(Rewind { turn, ticket, stage: Stage::Writing(begun) });
                }
                None => self.rewind_conversation(turn, *begun),
            },
            (Stage::Moving(begun), Done::Ok) => self.complete_rewind(*begun),
            (Stage::Recording(begun) | Stage::Moving(begun), _) => {
                self.fail_rewind(*begun, "pi was busy, or refused to move the conversation.");
            }
            _ => {}
        }
    }

    fn on_written(&mut self, turn: Turn, mut begun: Begun, written: Written) {
        if !written.failed.is_empty() {
            return self.fail_rewind(begun, &rewind_text::failed_writes(&written.failed));
        }
        if let Some(plan) = &mut begun.plan {
            plan.tally.files = plan.tally.files.saturating_sub(written.changed_meanwhile.len());
            plan.left_alone.extend(written.changed_meanwhile.into_iter().map(|path| (path, Reason::ChangedMeanwhile)));
        }
        self.rewind_conversation(turn, begun);
    }

    fn rewind_conversation(&mut self, turn: Turn, begun: Begun) {
        let target: Option<EntryId> = turn.back_to.clone().filter(|_| begun.scope.has_conversation());
        match target {
            Some(_) if !self.linked => self.fail_rewind(begun, "The link to pi was lost."),
            Some(target) => {
                let ticket = self.request(|ticket| ToBridge::Navigate { ticket, target });
                self.timeline.rewind = Some(Rewind { turn, ticket, stage: Stage::Moving(Box::new(begun)) });
            }
            None => self.complete_rewind(begun),
        }
    }

    /// The span's last entry also makes the move in the tree outlast a restart.
    fn complete_rewind(&mut self, Begun { scope, mut span, plan }: Begun) {
        span.end(SpanOutcome::Done, self.now);
        span.news = rewind_text::news_for_model(scope, plan.as_ref());
        self.store_span(span);
        self.notify(Level::Info, &rewind_text::success(plan.as_ref()));
    }

    fn fail_rewind(&mut self, Begun { mut span, plan, .. }: Begun, why: &str) {
        span.end(SpanOutcome::Failed, self.now);
        span.news = plan.and_then(|plan| rewind_text::news_for_model(Scope::Files, Some(&plan)));
        self.store_span(span);
        let next = "The conversation has not moved. /rewind finishes it or undoes it.";
        self.notify(Level::Error, &format!("The rewind failed. {why}\n{next}"));
    }

    /// Drops a rewind that waits for pi or has not begun. Files that are being written are written to the end.
    pub(super) fn give_up_rewind(&mut self, why: &str) {
        self.timeline.offer = None;
        let Some(rewind) = self.timeline.rewind.take_if(|rewind| !matches!(rewind.stage, Stage::Writing(_))) else {
            return;
        };
        match rewind.stage {
            Stage::Recording(begun) | Stage::Moving(begun) => {
                self.fail_rewind(*begun, &format!("It stopped, as {why}."))
            }
            _ => self.notify(Level::Error, &format!("Nothing was rewound, as {why}.")),
        }
    }

    /// What the model should know of the rewinds since the last prompt.
    pub(in crate::engine) fn rewind_section(&self) -> Option<String> {
        let since_prompt =
            self.session.entries().iter().rev().take_while(|entry| !matches!(entry.kind, Kind::User { .. }));
        let mut news: Vec<String> = since_prompt.filter_map(|entry| Span::stored_in(entry)?.news).collect();
        news.dedup();
        news.reverse();
        (!news.is_empty()).then(|| news.join("\n\n"))
    }
}
