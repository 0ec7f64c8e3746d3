//! Reverts a hunk, a file, or some rows from the middle of the timeline. A revert is a rewind of the files alone whose
//! span points at its own row. So later rewinds take it for a change like any other, and it can be finished or undone.

use jiff::Timestamp;

use super::rewind::{RewindError, is_closing_a_span, is_held_up};
use super::{REVERT, Timeline, rewind_text};
use crate::checkpoint::{AnyChange, Change, Method, NoCheckpoint, Reason, RewindPlan, RewindRequest};
use crate::diff::Pick;
use crate::features::timeline::io::CheckpointWork;
use crate::features::timeline::{self, Span, SpanKind, Turn, io};
use crate::features::{Context, Problem};
use crate::pi::protocol::Level;
use crate::text;

#[derive(Debug, thiserror::Error)]
enum RevertError {
    #[error("Nothing is reverted while a turn, a command or a workflow runs. Let it end, or stop it.")]
    Working,
    #[error("A rewind was cut off. /rewind finishes it or undoes it.")]
    CutOff,
    #[error("No revert is left to undo.")]
    NothingToUndo,
    #[error("Nothing was reverted: the files no longer have that change.")]
    AlreadyGone,
    #[error("Nothing was reverted.\n{0}")]
    DoesNotApply(String),
    #[error("Nothing was reverted.\n{0}")]
    NotPlanned(NoCheckpoint),
}

/// What a revert's span says about it.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Reverted {
    /// Such as "the hunk at src/main.rs:12".
    pub what: String,
    /// The key of the revert that this one undoes.
    pub undoes: Option<String>,
    /// It makes a change again, instead of taking one back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restores: bool,
}

impl Reverted {
    /// Such as "reverted the hunk at src/main.rs:12".
    pub fn describe(&self) -> String {
        format!("{} {}", if self.undoes.is_some() != self.restores { "brought back" } else { "reverted" }, self.what)
    }
}

fn reverted(turn: &Turn) -> Option<&Reverted> {
    turn.span.as_ref()?.reverted.as_ref()
}

/// A revert goes through whole or not at all. Only what is not the turn's own to take back may stay.
fn check_applies(plan: &RewindPlan) -> Result<(), RevertError> {
    let is_obstacle = |reason: &Reason| matches!(reason, Reason::Conflict | Reason::InTheWay | Reason::Damaged);
    let changes_nothing = plan.from == plan.to;
    if changes_nothing && plan.left_alone.is_empty() {
        return Err(RevertError::AlreadyGone);
    }
    if changes_nothing || plan.left_alone.iter().any(|(_, reason)| is_obstacle(reason)) {
        return Err(RevertError::DoesNotApply(rewind_text::what_stayed(plan).join("\n")));
    }
    Ok(())
}

fn planning_for(rows: &[Turn]) -> Option<CheckpointWork<RewindPlan>> {
    RewindRequest::of(rows, Method::Reverse).map(|request| io::plan_rewind(request, None))
}

fn revert(cx: &mut Context, planning: CheckpointWork<RewindPlan>, reverted: Reverted) {
    cx.request(REVERT, planning, |features, cx, plan| {
        let result = match plan {
            Ok(plan) => features.timeline.begin_revert(cx, reverted, plan),
            Err(why) => Err(RevertError::NotPlanned(why).into()),
        };
        cx.report_in_panel(result);
    });
}

impl Timeline {
    pub fn revert_pick(&mut self, cx: &mut Context, pick: Box<Pick>) -> Result<(), Problem> {
        self.permit_revert(cx)?;
        let reverted = Reverted { what: pick.to_string(), undoes: None, restores: false };
        revert(cx, io::plan_revert(pick), reverted);
        Ok(())
    }

    /// Reverses what these rows did, and keeps what later ones did.
    pub fn revert_rows(&mut self, cx: &mut Context, rows: &[Turn]) -> Result<(), Problem> {
        let first = rows.first().ok_or(RewindError::NoCheckpoint)?;
        let mut what = format!("the changes of “{}”", text::preview(&first.about, 80));
        if rows.len() > 1 {
            what += &format!(" and of {} after it", text::count(rows.len() - 1, "step"));
        }
        self.plan_reversal(cx, planning_for(rows), Reverted { what, undoes: None, restores: false })
    }

    /// The same for the changes of a plan's items, which `name` names and which began no earlier than `since`.
    pub fn revert_items(
        &mut self,
        cx: &mut Context,
        name: &str,
        changes: Vec<AnyChange>,
        since: Timestamp,
    ) -> Result<(), Problem> {
        let reverted = Reverted { what: format!("the changes of {name}"), undoes: None, restores: false };
        self.plan_reversal(cx, (!changes.is_empty()).then(|| io::plan_reversal(changes, since)), reverted)
    }

    /// Makes changes again that checkpoints hold, also if they were made in another folder.
    pub fn restore_item(&mut self, cx: &mut Context, name: &str, changes: &[Change]) -> Result<(), Problem> {
        let opposites: Vec<AnyChange> =
            changes.iter().rev().filter_map(Change::opposite).map(AnyChange::Span).collect();
        let restoring = Reverted { what: format!("the changes of {name}"), undoes: None, restores: true };
        let planning = (!opposites.is_empty()).then(|| io::plan_reversal(opposites, cx.now()));
        self.plan_reversal(cx, planning, restoring)
    }

    /// Undoes the latest revert that has not been undone.
    pub fn undo_revert(&mut self, cx: &mut Context) -> Result<(), Problem> {
        let turns = self.turns(cx);
        let mut undone = Vec::new();
        for turn in turns.iter().rev() {
            match (reverted(turn), turn.kind()) {
                (Some(Reverted { undoes: Some(key), .. }), _) | (None, SpanKind::Rewind { to: key, .. }) => {
                    undone.push(key);
                }
                (Some(Reverted { what, restores, .. }), _) if !undone.contains(&&turn.key) => {
                    let undoing = Reverted { what: what.clone(), undoes: Some(turn.key.clone()), restores: *restores };
                    return self.plan_reversal(cx, planning_for(std::slice::from_ref(turn)), undoing);
                }
                _ => {}
            }
        }
        Err(RevertError::NothingToUndo.into())
    }

    fn plan_reversal(
        &mut self,
        cx: &mut Context,
        planning: Option<CheckpointWork<RewindPlan>>,
        reverted: Reverted,
    ) -> Result<(), Problem> {
        self.permit_revert(cx)?;
        if is_closing_a_span(cx) {
            return Err(RevertError::Working.into());
        }
        revert(cx, planning.ok_or(RewindError::NoCheckpoint)?, reverted);
        Ok(())
    }

    fn permit_revert(&self, cx: &Context) -> Result<(), Problem> {
        if is_held_up(cx) {
            return Err(RevertError::Working.into());
        }
        self.refuse_while_working(cx)?;
        if timeline::unfinished_rewind(&self.turns(cx)).is_some() {
            return Err(RevertError::CutOff.into());
        }
        Ok(())
    }

    fn begin_revert(&mut self, cx: &mut Context, reverted: Reverted, plan: RewindPlan) -> Result<(), Problem> {
        // A revert that is refused has met files that the review does not show yet.
        self.revision += 1;
        // A turn may have begun while the plan was being made.
        self.permit_revert(cx)?;
        check_applies(&plan)?;
        let mut span = Span::begin(cx.ticket().0, SpanKind::Turn, None, cx.session(), cx.now());
        span.kind = SpanKind::Rewind { to: span.id.to_string(), files: true, conversation: false };
        span.reverted = Some(reverted);
        self.record_revert(cx, span, plan);
        Ok(())
    }
}

/// What the user is told when a revert has been written, and the level for it.
pub(super) fn outcome(reverted: &Reverted, plan: &RewindPlan) -> (Level, String) {
    let stayed = rewind_text::what_stayed(plan);
    let headline = match (&reverted.undoes, reverted.restores) {
        _ if plan.tally.files + plan.unstaged == 0 => "Nothing was reverted.".to_owned(),
        (Some(_), false) | (None, true) => format!("Brought back {}.", reverted.what),
        (Some(_), true) => format!("Reverted {}.", reverted.what),
        (None, false) => format!("Reverted {}. u undoes that.", reverted.what),
    };
    let level = if stayed.is_empty() { Level::Info } else { Level::Warning };
    (level, [vec![headline], stayed].concat().join("\n"))
}

pub(super) fn news_for_model(reverted: &Reverted, plan: &RewindPlan) -> String {
    let headline =
        format!("In their review, the user has {}. Read files again before you rely on them.", reverted.describe());
    [vec![headline], rewind_text::what_stayed(plan)].concat().join("\n")
}
