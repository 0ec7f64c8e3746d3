//! What a conversation stores of a plan's run. That is an entry which names the run's journal, and what has landed.
//!
//! Version 2 of pi-suite stored the whole run in the conversation. Such a run is upgraded here, as it is loaded.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::item::{Attempt, Stage};
use super::journal::set_or_push;
use super::run::Project;
use super::{Item, ItemState, PlanRun};
use crate::checkpoint::{AnyChange, Authorship, Change, TreeChange};
use crate::features::run::state::{ListedStep, Progress, RUN_ENTRY, RunState, Spent, Status};
use crate::features::timeline::{self, SpanKind};
use crate::features::workflow::{Action, Phase, Program};
use crate::pi::session::Session;
use crate::text;

const POINTER_VERSION: u32 = 2;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pointer {
    v: u32,
    /// A fork copies entries, and the run does not belong to the copy.
    conversation: String,
    /// When the run began, which names its journal.
    plan_run: Timestamp,
    landed: Vec<LandedChange>,
}

/// What one item has landed, or several that followed directly on each other.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LandedChange {
    pub at: Timestamp,
    pub change: TreeChange,
}

impl Pointer {
    pub fn to(run: &PlanRun, conversation: &str) -> Self {
        Self {
            v: POINTER_VERSION,
            conversation: conversation.to_owned(),
            plan_run: run.began,
            landed: run.landed_changes(None),
        }
    }
}

impl PlanRun {
    /// The oldest comes first. With `since`, only what has landed after that time is given.
    pub fn landed_changes(&self, since: Option<Timestamp>) -> Vec<LandedChange> {
        let mut each = Vec::new();
        for item in &self.items {
            if let (Some(landed), Some(change)) = (&item.landed, item.tree_change())
                && Some(landed.at) > since
            {
                each.push(LandedChange { at: landed.at, change: change.clone() });
            }
        }
        each.sort_by_key(|landed| landed.at);
        let mut joined: Vec<LandedChange> = Vec::new();
        for landed in each {
            match joined.last_mut() {
                Some(last) if last.change.new == landed.change.old && last.change.except == landed.change.except => {
                    last.change.new = landed.change.new;
                }
                _ => joined.push(landed),
            }
        }
        joined
    }
}

/// What the conversation's plans have landed. `latest` is the run in memory, which knows more than its entries.
pub fn landed_in(session: &Session, latest: Option<&PlanRun>, since: Option<Timestamp>) -> Vec<LandedChange> {
    let mut seen = Vec::from_iter(latest.map(|run| run.began));
    let mut landed = latest.map(|run| run.landed_changes(since)).unwrap_or_default();
    for data in session.entries().iter().rev().filter_map(|entry| entry.custom(RUN_ENTRY)) {
        if let Ok(pointer) = serde_json::from_str::<Pointer>(data.get())
            && !seen.contains(&pointer.plan_run)
        {
            seen.push(pointer.plan_run);
            landed.extend(pointer.landed.into_iter().filter(|landed| Some(landed.at) > since));
        }
    }
    landed.sort_by_key(|landed| landed.at);
    landed
}

pub enum StoredRun {
    Journal {
        began: Timestamp,
    },
    /// Its project has yet to be looked at.
    Upgraded(Box<PlanRun>),
}

/// The part of any run's entry that says whether it begins a run, and of which kind.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    conversation: String,
    plan_run: Option<Timestamp>,
    program: Option<ProgramHead>,
}

#[derive(Deserialize)]
struct ProgramHead {
    source: Value,
}

/// If the session's latest run is a plan's, returns the entry that begins it and that entry's place.
fn latest_head(session: &Session) -> Option<(usize, Head)> {
    for (place, entry) in session.entries().iter().enumerate().rev() {
        let Some(Ok(head)) = entry.custom(RUN_ENTRY).map(|data| serde_json::from_str::<Head>(data.get())) else {
            continue;
        };
        match &head.program {
            None if head.plan_run.is_none() => {}
            Some(program) if program.source.get("items").is_none() => return None,
            _ => return Some((place, head)),
        }
    }
    None
}

pub fn is_latest_run_in(session: &Session) -> bool {
    latest_head(session).is_some()
}

pub fn latest_run_in(session: &Session, conversation: &str) -> Option<StoredRun> {
    let (place, head) = latest_head(session).filter(|(_, head)| head.conversation == conversation)?;
    match head.plan_run {
        Some(began) => Some(StoredRun::Journal { began }),
        None => upgrade(session, place).map(|run| StoredRun::Upgraded(Box::new(run))),
    }
}

#[derive(Deserialize)]
struct OldRecord {
    program: Option<Value>,
    #[serde(default)]
    added: Vec<OldStep>,
    #[serde(default)]
    items: Vec<(usize, Item)>,
    state: RunState,
    spent: Spent,
    notes: OldNotes,
    steps: Vec<(usize, Progress)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OldNotes {
    began: Timestamp,
    budget_from: Spent,
}

#[derive(Deserialize)]
struct OldStep {
    phase: Phase,
    label: String,
    action: Value,
    item: Option<usize>,
}

/// Reads the run whose first entry is at `place`.
fn upgrade(session: &Session, place: usize) -> Option<PlanRun> {
    let mut run = None;
    let mut steps: Vec<(OldStep, Progress)> = Vec::new();
    for data in session.entries()[place..].iter().filter_map(|entry| entry.custom(RUN_ENTRY)) {
        let mut record: OldRecord = serde_json::from_str(data.get()).ok()?;
        if let Some(mut program) = record.program {
            record.added = serde_json::from_value(std::mem::replace(program.get_mut("steps")?, json!([]))).ok()?;
            run =
                PlanRun::new(record.notes.began, serde_json::from_value::<Program>(program).ok()?, Project::default());
        }
        let run = run.as_mut()?;
        run.spent = record.spent;
        run.overall.state = record.state;
        run.overall.budget_from = record.notes.budget_from;
        steps.extend(record.added.into_iter().map(|step| (step, Progress::default())));
        for (index, progress) in record.steps {
            steps.get_mut(index)?.1 = progress;
        }
        for (index, item) in record.items {
            set_or_push(&mut run.items, index, item);
        }
    }
    let mut run = run?;
    add_work(&mut run, session, &steps);
    for (step, progress) in steps {
        add_step(&mut run, step, progress);
    }
    run.overall.has_had_first_check = !run.steps.is_empty();
    for item in &mut run.items {
        if item.state == ItemState::Working {
            item.attempt = Some(Attempt::new(Stage::Try(None)));
            item.warn("An earlier pi-suite began it in your own files, and left there what it had done".to_owned());
        }
    }
    Some(run)
}

/// The steps that only kept the books are left out, unless they failed.
fn add_step(run: &mut PlanRun, step: OldStep, progress: Progress) {
    let has_failed = matches!(progress.status, Status::Failed(_));
    let is_shown = !matches!(&*step.label, "plan" | "diff" | "clear") && step.action["item"] != "afterCommit";
    if !has_failed && (!is_shown || progress.started.is_none()) {
        return;
    }
    if has_failed {
        run.overall.failure = Some(run.steps.len());
    }
    let item = step.item.filter(|item| *item < run.items.len());
    let phase = match (item, step.phase) {
        (Some(item), Phase::Items) => run.phase_of(item),
        (Some(item), phase) => format!("{}, {}", run.phase_of(item), run.program.phase_name(phase)),
        (None, phase) => run.program.phase_name(phase),
    };
    let action = serde_json::from_value::<Action>(step.action);
    let text = text::preview(action.as_ref().map_or("the item's changes", Action::text), ListedStep::TEXT_CHARACTERS);
    run.steps.push(ListedStep { item, phase, label: step.label, text, progress });
}

/// An item's work is in the checkpoints of its turns. If it was set aside, a rewind has taken exactly its work back.
fn add_work(run: &mut PlanRun, session: &Session, steps: &[(OldStep, Progress)]) {
    let mut is_set_aside = vec![false; run.items.len()];
    for span in timeline::turns(session).into_iter().filter_map(|turn| turn.span) {
        let step = span.origin.filter(|origin| origin.began == run.began).and_then(|origin| steps.get(origin.index?));
        let index = step.and_then(|(step, _)| step.item).filter(|index| *index < run.items.len());
        let (Some(index), Some(before), Some(after)) = (index, span.before, span.after) else { continue };
        let work = &mut run.items[index].work;
        match span.kind {
            SpanKind::Turn => {
                if std::mem::take(&mut is_set_aside[index]) {
                    work.clear();
                }
                work.push(AnyChange::Span(Change::between(before, after, span.authorship)));
            }
            SpanKind::Rewind { .. } if !is_set_aside[index] => {
                is_set_aside[index] = true;
                *work = vec![AnyChange::Span(Change::between(after, before, Authorship::default()))];
            }
            SpanKind::Rewind { .. } | SpanKind::Command(_) => {}
        }
    }
}
