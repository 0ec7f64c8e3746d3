//! A run's position as entries in pi's session. The first holds the program, and each later one what has changed.

use serde::{Deserialize, Serialize};

use super::run::{Notes, Spent};
use super::{Outcome, Program, Progress, Run, RunState};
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
    state: RunState,
    spent: Spent,
    notes: Notes,
    pub steps: Vec<(usize, Progress)>,
}

/// What the session has been told of a run.
#[derive(Default)]
pub struct Journal {
    told: Option<(RunState, Notes)>,
    steps: Vec<Progress>,
}

impl Journal {
    /// The entry that brings the session up to date, if one is needed.
    pub fn update(&mut self, conversation: &str, run: &Run) -> Option<Record> {
        self.steps.resize_with(run.steps.len(), Progress::default);
        let changed = run.steps.iter().zip(&mut self.steps).enumerate().filter(|(_, (now, told))| now != told);
        let steps: Vec<_> = changed
            .map(|(index, (now, told))| {
                told.clone_from(now);
                (index, now.clone())
            })
            .collect();
        let before = self.told.replace((run.state.clone(), run.notes.clone()));
        (before != self.told || !steps.is_empty()).then(|| Record {
            v: VERSION,
            conversation: conversation.to_owned(),
            program: before.is_none().then(|| run.program.clone()),
            state: run.state.clone(),
            spent: run.spent,
            notes: run.notes.clone(),
            steps,
        })
    }

    /// The conversation's latest run, if it can be resumed. An error says why its record cannot be trusted.
    pub fn restore(conversation: &str, session: &Session) -> Result<Option<(Run, Self)>, String> {
        let mut found: Result<Option<Run>, String> = Ok(None);

        for entry in session.entries() {
            let Some(data) = entry.custom(ENTRY) else {
                // What was used after the last record, by the turn that was cut off.
                found.iter_mut().flatten().filter(|run| run.is_active()).for_each(|run| run.spent.usage += entry.usage);
                continue;
            };

            found = match serde_json::from_str::<Record>(data.get()) {
                Ok(record) if record.conversation != conversation => Ok(None),
                Ok(record) if record.v == VERSION => record.apply(found),
                _ => Err("it is damaged, or from a newer pi-suite".to_owned()),
            };
        }
        let resumable = found?.filter(|run| match run.state {
            RunState::Ended(outcome) => outcome == Outcome::Failed && run.failure().is_some(),
            _ => run.current().is_some(),
        });
        Ok(resumable.map(|run| {
            let mut journal = Self::default();
            journal.update(conversation, &run);
            (run, journal)
        }))
    }
}

impl Record {
    fn apply(self, before: Result<Option<Run>, String>) -> Result<Option<Run>, String> {
        let Some(mut run) = self.program.map_or(before, |program| Ok(Some(Run::new(program, 0))))? else {
            return Ok(None);
        };
        (run.state, run.spent, run.notes) = (self.state, self.spent, self.notes);
        for (index, progress) in self.steps {
            *run.steps.get_mut(index).ok_or("it names a step that the run does not have")? = progress;
        }
        Ok(Some(run))
    }
}
