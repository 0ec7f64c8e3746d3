//! A run's position as entries in pi's session. The first holds the program, and each later one what has changed.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::progress::Notes;
use super::state::{RUN_ENTRY, Spent};
use super::{Outcome, Progress, Run, RunState};
use crate::features::workflow::Program;
use crate::features::{conductor, timeline};
use crate::pi::session::Session;

pub const ENTRY: &str = RUN_ENTRY;
const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    v: u32,
    /// A fork copies entries, and the run does not belong to the copy.
    conversation: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    program: Option<Program>,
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
    /// No step before this one can have changed since the last update.
    first_to_change: usize,
}

impl Journal {
    /// The entry that brings the session up to date, if one is needed.
    pub fn update(&mut self, conversation: &str, run: &Run) -> Option<Record> {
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
            // These change with each answer, and wait for the step's next record. `restore` counts the usage from the session.
            told.usage = now.usage;
            told.models.clone_from(&now.models);
            if now != told {
                told.clone_from(now);
                steps.push((index, now.clone()));
            }
        }
        let before = self.told.replace((run.state.clone(), run.notes.clone()));
        (before != self.told || !steps.is_empty()).then(|| Record {
            v: VERSION,
            conversation: conversation.to_owned(),
            program: before.is_none().then(|| run.program.clone()),
            state: run.state.clone(),
            spent: run.spent,
            notes: run.notes.clone(),
            steps,
            with_new_status,
        })
    }

    /// The conversation's latest run, if it can be resumed.
    pub fn restore(conversation: &str, session: &Session, now: Timestamp) -> Result<Option<(Run, Self)>, JournalError> {
        if conductor::is_latest_run_in(session) {
            return Ok(None);
        }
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

impl Record {
    fn apply(self, before: Result<Option<Run>, JournalError>) -> Result<Option<Run>, JournalError> {
        let Some(mut run) = self.program.map_or(before, |program| Ok(Some(Run::new(program))))? else {
            return Ok(None);
        };
        run.state = self.state;
        run.spent = self.spent;
        run.notes = self.notes;
        for (index, progress) in self.steps {
            *run.steps.get_mut(index).ok_or(JournalError::UnknownStep)? = progress;
        }
        Ok(Some(run))
    }
}
