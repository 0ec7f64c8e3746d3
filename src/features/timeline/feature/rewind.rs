//! `/rewind`: finds the turn to go back to, and shows what going back would do.

use std::sync::Arc;

use super::{RECOVERY, SPANS, Timeline, rewind_text};
use crate::checkpoint::{Included, Method, Preview, Scope};
use crate::engine::queue::{Job, Owner};
use crate::features::timeline::{self, SpanKind, Turn};
use crate::features::{Context, Panel, Problem};
use crate::pi::session::EntryId;
use crate::text;

pub(super) const OWNER: Owner = Owner("the rewind");

#[derive(Debug, thiserror::Error)]
pub enum RewindError {
    #[error("Nothing is rewound while a turn, a command or a workflow runs. Let it end, or stop it.")]
    Working,
    #[error("A rewind is under way. Let it end first.")]
    Rewinding,
    #[error("Nothing has been rewound.")]
    NothingToUndo,
    #[error("\"{0}\" is not a number")]
    NotANumber(String),
    #[error("There is no turn {wanted} to go back to: the conversation has {}.", text::count(*standing, "turn"))]
    NoSuchTurn { wanted: usize, standing: usize },
    #[error("That turn has no checkpoint, so its files cannot be rewound.")]
    NoCheckpoint,
    #[error("The conversation has moved on since that question. Use /rewind again.")]
    Outdated,
    /// This holds the question, and how to answer it.
    #[error("{0}")]
    NobodyToAsk(String),
}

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
        files: OfferedFiles,
    },
    /// This rewind was cut off, and can be finished or undone.
    CutOff(Box<Turn>),
}

#[derive(Debug)]
pub enum OfferedFiles {
    Listed(Preview),
    /// Only the conversation can go back, and this sentence says why.
    None(String),
}

/// A rewind that was asked for while a span's last checkpoint was still being taken.
pub(super) enum Deferred {
    Command(String),
    Action(RewindAction),
}

fn numbered(turns: &[Turn], wanted: usize) -> Result<usize, RewindError> {
    let standing = turns.iter().filter(|turn| turn.number.is_some()).count();
    turns.iter().position(|turn| turn.number == Some(wanted)).ok_or(RewindError::NoSuchTurn { wanted, standing })
}

/// The row with this key, and all after it.
pub(super) fn from_key<'a>(turns: &'a [Turn], key: &str) -> Result<&'a [Turn], RewindError> {
    let place = turns.iter().rposition(|turn| turn.key == key).ok_or(RewindError::Outdated)?;
    Ok(&turns[place..])
}

/// A run holds a rewind up only once it has pi. One that still waits for its turn comes after the rewind.
pub(super) fn is_held_up(cx: &Context) -> bool {
    let underway = cx.underway();
    underway.turn || underway.command || cx.queue_holder().is_some_and(|holder| holder != OWNER)
}

pub(super) fn is_closing_a_span(cx: &Context) -> bool {
    cx.awaits(SPANS) || cx.awaits(RECOVERY)
}

impl Timeline {
    pub fn rewind_offer(&self) -> Option<&Arc<RewindOffer>> {
        self.offer.as_ref()
    }

    /// The rows, with the spans that pi has been given and may not have written yet.
    pub(super) fn turns(&self, cx: &Context) -> Vec<Turn> {
        self.turns_after(cx, None)
    }

    pub fn turns_after(&self, cx: &Context, mark: Option<&EntryId>) -> Vec<Turn> {
        timeline::turns_after(cx.session(), mark, self.in_transit.values().cloned())
    }

    pub fn rewind_command(&mut self, cx: &mut Context, args: &str) -> Result<(), Problem> {
        self.refuse_while_working(cx)?;
        if is_closing_a_span(cx) {
            self.defer(cx, Deferred::Command(args.to_owned()));
            return Ok(());
        }
        let mut words: Vec<&str> = args.split_whitespace().collect();
        let agreed = text::take_flag(&mut words, "--yes");
        let method = if text::take_flag(&mut words, "--exact") { Method::Snapshot } else { Method::Reverse };
        let turns = self.turns(cx);
        let is_cut_off = timeline::unfinished_rewind(&turns).is_some();
        let place = match words[..] {
            [] if is_cut_off && agreed => return self.act(cx, RewindAction::FinishCutOff),
            ["undo"] if is_cut_off && agreed => return self.act(cx, RewindAction::UndoCutOff),
            ["undo"] => {
                let last = turns.iter().rposition(|turn| matches!(turn.kind(), SpanKind::Rewind { .. }));
                last.ok_or(RewindError::NothingToUndo)?
            }
            [] => numbered(&turns, 1)?,
            [word] => {
                let back =
                    word.parse().map_err(|_| Problem::usage(RewindError::NotANumber(text::preview(word, 30))))?;
                numbered(&turns, back)?
            }
            _ => return Err(Problem::unknown(args)),
        };
        if agreed && !is_cut_off {
            return Ok(self.start_rewind(cx, &turns[place..], method, Scope::Both, None)?);
        }
        self.act(cx, RewindAction::Offer(turns[place].key.clone(), method))
    }

    pub fn act(&mut self, cx: &mut Context, action: RewindAction) -> Result<(), Problem> {
        if matches!(action, RewindAction::Cancel) {
            self.offer = None;
            self.rewind.take_if(|rewind| !rewind.is_confirmed());
            return Ok(());
        }
        self.refuse_while_working(cx)?;
        if is_closing_a_span(cx) {
            self.defer(cx, Deferred::Action(action));
            return Ok(());
        }
        let turns = self.turns(cx);
        let cut_off = timeline::unfinished_rewind(&turns).map(|place| &turns[place..]);
        let offer = if matches!(action, RewindAction::Offer(..)) { None } else { self.offer.take() };
        match (action, cut_off, offer.as_deref()) {
            (RewindAction::Offer(..), Some(cut_off), _) => {
                self.offer(cx, RewindOffer::CutOff(Box::new(cut_off[0].clone())))
            }
            (RewindAction::Offer(key, method), None, _) => self.preview_rewind(cx, from_key(&turns, &key)?, method),
            (RewindAction::Confirm(scope, included), _, Some(RewindOffer::New { turn, method, .. })) => {
                Ok(self.start_rewind(cx, from_key(&turns, &turn.key)?, *method, scope, Some(included))?)
            }
            (RewindAction::FinishCutOff, Some(cut_off), _) => Ok(self.finish_cut_off(cx, &turns, &cut_off[0])?),
            (RewindAction::UndoCutOff, Some(cut_off), _) => {
                let has_files = cut_off[0].span.as_ref().is_some_and(|span| span.before.is_some());
                let scope = if has_files { Scope::Both } else { Scope::Conversation };
                Ok(self.start_rewind(cx, cut_off, Method::Reverse, scope, None)?)
            }
            _ => Err(RewindError::Outdated.into()),
        }
    }

    pub(super) fn refuse_while_working(&self, cx: &Context) -> Result<(), Problem> {
        cx.require_pi()?;
        cx.require_ownership()?;
        if is_held_up(cx) {
            return Err(RewindError::Working.into());
        }
        if self.is_rewinding() {
            return Err(RewindError::Rewinding.into());
        }
        Ok(())
    }

    /// The claim keeps the rewind's place ahead of whatever the user asks for next.
    fn defer(&mut self, cx: &mut Context, deferred: Deferred) {
        self.deferred = Some(deferred);
        cx.queue(OWNER, Job::Claim);
    }

    pub(super) fn resume_deferred_rewind(&mut self, cx: &mut Context) {
        if is_closing_a_span(cx) {
            return;
        }
        let result = match self.deferred.take() {
            Some(Deferred::Command(args)) => self.rewind_command(cx, &args),
            Some(Deferred::Action(action)) => self.act(cx, action),
            None => return,
        };
        cx.report(result);
    }

    pub(super) fn offer(&mut self, cx: &mut Context, offer: RewindOffer) -> Result<(), Problem> {
        if !cx.is_interactive() {
            return Err(RewindError::NobodyToAsk(rewind_text::offer_without_panel(&offer)).into());
        }
        self.offer = Some(Arc::new(offer));
        cx.open(Panel::Rewind)
    }
}
