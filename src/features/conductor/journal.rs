//! A plan's run as lines of JSON. The first holds the program, and each later one what has changed.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::run::{Overall, Project};
use super::{Item, PlanRun};
use crate::features::run::state::{ListedStep, Spent};
use crate::features::workflow::Program;

const VERSION: u32 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    /// A record with this begins the run anew, and holds all of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    start: Option<Start>,
    #[serde(skip_serializing_if = "Option::is_none")]
    overall: Option<Overall>,
    spent: Spent,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    items: Vec<(usize, Item)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    steps: Vec<(usize, ListedStep)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    landed_paths: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Start {
    v: u32,
    began: Timestamp,
    program: Program,
    project: Project,
}

#[derive(Debug, thiserror::Error)]
#[error("its journal is damaged, or from a newer pi-suite")]
pub struct Unreadable;

/// What the journal has been told of a run.
#[derive(Default)]
pub struct Journal(Option<PlanRun>);

impl Journal {
    pub fn knowing(run: &PlanRun) -> Self {
        Self(Some(run.clone()))
    }

    /// The record that brings the journal up to date, if one is needed. Time alone is not worth one.
    pub fn update(&mut self, run: &PlanRun) -> Option<Record> {
        let mut record = Record { spent: run.spent, ..Record::default() };
        if self.0.is_none() {
            self.0 = PlanRun::new(run.began, run.program.clone(), run.project.clone());
            let (program, project) = (run.program.clone(), run.project.clone());
            record.start = Some(Start { v: VERSION, began: run.began, program, project });
        }
        let told = self.0.as_mut()?;
        if told.overall != run.overall {
            told.overall.clone_from(&run.overall);
            record.overall = Some(run.overall.clone());
        }
        record.items = changed(&mut told.items, &run.items);
        record.steps = changed(&mut told.steps, &run.steps);
        record.landed_paths = run.landed_paths[told.landed_paths.len()..].to_vec();
        told.landed_paths.extend(record.landed_paths.iter().cloned());
        let has_used_more = std::mem::replace(&mut told.spent, run.spent).usage != run.spent.usage;
        let has_news =
            record.start.is_some() || record.overall.is_some() || !record.items.is_empty() || !record.steps.is_empty();
        (has_news || has_used_more).then_some(record)
    }
}

/// Makes `told` equal to `now`, and returns what that has changed.
fn changed<T: Clone + PartialEq>(told: &mut Vec<T>, now: &[T]) -> Vec<(usize, T)> {
    let mut changed = Vec::new();
    for (index, value) in now.iter().enumerate() {
        if told.get(index) != Some(value) {
            set_or_push(told, index, value.clone());
            changed.push((index, value.clone()));
        }
    }
    changed
}

pub(super) fn set_or_push<T>(list: &mut Vec<T>, index: usize, value: T) {
    match list.get_mut(index) {
        Some(known) => *known = value,
        None => list.push(value),
    }
}

/// A line that a kill or a full disk has torn is passed over, since nothing was done that it announced.
pub fn replay(lines: impl Iterator<Item = Vec<u8>>) -> Result<PlanRun, Unreadable> {
    let mut run = None;
    for record in lines.filter_map(|line| serde_json::from_slice::<Record>(&line).ok()) {
        if let Some(Start { v, began, program, project }) = record.start {
            run = PlanRun::new(began, program, project).filter(|_| v == VERSION);
        }
        let run = run.as_mut().ok_or(Unreadable)?;
        if let Some(overall) = record.overall {
            run.overall = overall;
        }
        run.spent = record.spent;
        run.landed_paths.extend(record.landed_paths);
        for (index, item) in record.items {
            set_or_push(&mut run.items, index, item);
        }
        for (index, step) in record.steps {
            set_or_push(&mut run.steps, index, step);
        }
    }
    run.ok_or(Unreadable)
}
