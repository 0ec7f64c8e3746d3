//! A run's position as entries in pi's session. The first holds the program, and each later one what has changed.

use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::progress::{Notes, Spent};
use super::{Outcome, Progress, Run, RunState};
use crate::features::timeline;
use crate::features::workflow::{Item, PlannedStep, Program};
use crate::pi::session::Session;

pub const ENTRY: &str = "pi-suite-run";
const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    v: u32,
    /// A fork copies entries, and the run does not belong to the copy.
    conversation: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    program: Option<Program>,
    /// The steps that a run of items has added to its program.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    added: Vec<PlannedStep>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    items: Vec<(usize, Item)>,
    state: RunState,
    spent: Spent,
    notes: Notes,
    pub steps: Vec<(usize, Progress)>,
    /// The indices of those steps whose status has changed.
    #[serde(skip)]
    pub with_new_status: Vec<usize>,
}

/// Why a stored run cannot be trusted.
#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("it is damaged, or from a newer pi-suite")]
    Unreadable,
    #[error("it names a step that the run does not have")]
    UnknownStep,
}

/// What the session has been told of a run.
#[derive(Default)]
pub struct Journal {
    told: Option<(RunState, Notes)>,
    steps: Vec<Progress>,
    items: Vec<Item>,
    /// No step before this one can have changed since the last update.
    first_to_change: usize,
}

impl Journal {
    /// The entry that brings the session up to date, if one is needed.
    pub fn update(&mut self, conversation: &str, run: &Run) -> Option<Record> {
        let added = if self.told.is_some() { run.program.steps[self.steps.len()..].to_vec() } else { Vec::new() };
        self.steps.resize_with(run.steps.len(), Progress::default);
        let mut steps = Vec::new();
        let mut with_new_status = Vec::new();
        // Only a run that is not active can go back to an earlier step.
        let first =
            std::mem::replace(&mut self.first_to_change, run.current().filter(|_| run.is_active()).unwrap_or(0));
        for (index, (now, told)) in run.steps.iter().zip(&mut self.steps).enumerate().skip(first) {
            if now.status != told.status {
                with_new_status.push(index);
            }
            // Usage alone is not worth a record, because `restore` counts it from the session.
            told.usage = now.usage;
            if now != told {
                told.clone_from(now);
                steps.push((index, now.clone()));
            }
        }
        // While a step runs, only its own item changes in a way that cannot wait for the next record.
        let items = match run.current_item().filter(|_| steps.is_empty() && run.is_active()) {
            Some(item) => self.changed_items(run, item..item + 1),
            None => self.changed_items(run, 0..run.items.len()),
        };
        let before = self.told.replace((run.state.clone(), run.notes.clone()));
        (before != self.told || !steps.is_empty() || !added.is_empty() || !items.is_empty()).then(|| Record {
            v: VERSION,
            conversation: conversation.to_owned(),
            program: before.is_none().then(|| run.program.clone()),
            added,
            items,
            state: run.state.clone(),
            spent: run.spent,
            notes: run.notes.clone(),
            steps,
            with_new_status,
        })
    }

    fn changed_items(&mut self, run: &Run, among: Range<usize>) -> Vec<(usize, Item)> {
        let mut changed = Vec::new();
        for (index, item) in among.clone().zip(&run.items[among]) {
            if self.items.get(index) != Some(item) {
                set_or_push(&mut self.items, index, item.clone());
                changed.push((index, item.clone()));
            }
        }
        changed
    }

    /// The conversation's latest run, if it can be resumed.
    pub fn restore(conversation: &str, session: &Session, now: Timestamp) -> Result<Option<(Run, Self)>, JournalError> {
        let mut found: Result<Option<Run>, JournalError> = Ok(None);

        for entry in session.entries() {
            let Some(data) = entry.custom(ENTRY) else {
                // The turn that was cut off used this after the last record.
                if let Ok(Some(run)) = &mut found
                    && run.is_active()
                {
                    run.count_usage(entry.usage);
                }
                continue;
            };

            found = match serde_json::from_str::<Record>(data.get()) {
                Ok(record) if record.conversation != conversation => Ok(None),
                Ok(record) if record.v == VERSION => record.apply(found),
                _ => Err(JournalError::Unreadable),
            };
        }
        let resumable = found?.filter(|run| match run.state {
            RunState::Ended(_) if run.undone_items() > 0 => true,
            RunState::Ended(outcome) => outcome == Outcome::Failed && run.failure().is_some(),
            _ => run.current().is_some(),
        });
        Ok(resumable.map(|mut run| {
            upgrade(&mut run, session, now);
            let mut journal = Self::default();
            journal.update(conversation, &run);
            (run, journal)
        }))
    }
}

/// The first release stored a run's beginning only with its first step, and its first checkpoint only in that step's span.
fn upgrade(run: &mut Run, session: &Session, now: Timestamp) {
    let began = *run.notes.began.get_or_insert(now);
    if run.notes.files_at_start.is_none() {
        run.notes.files_at_start = timeline::first_checkpoint_of_run(session, began);
    }
}

fn set_or_push(items: &mut Vec<Item>, index: usize, item: Item) {
    match items.get_mut(index) {
        Some(known) => *known = item,
        None => items.push(item),
    }
}

impl Record {
    fn apply(self, before: Result<Option<Run>, JournalError>) -> Result<Option<Run>, JournalError> {
        let Some(mut run) = self.program.map_or(before, |program| Ok(Some(Run::new(program))))? else {
            return Ok(None);
        };
        run.append(self.added);
        for (index, item) in self.items {
            set_or_push(&mut run.items, index, item);
        }
        if run.program.steps.last().and_then(|step| step.item).is_some_and(|item| item >= run.items.len()) {
            return Err(JournalError::UnknownStep);
        }
        run.state = self.state;
        run.spent = self.spent;
        run.notes = self.notes;
        for (index, progress) in self.steps {
            *run.steps.get_mut(index).ok_or(JournalError::UnknownStep)? = progress;
        }
        Ok(Some(run))
    }
}
