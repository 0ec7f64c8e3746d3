//! How far an approved plan has come, and which number the agent knows each step by.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::outline::{self, Outline, Step, StepId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StepStatus {
    Open,
    Done,
    /// The user has decided that the plan can end without this step. Its box stays empty.
    Skipped,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TrackedStep {
    pub step: Step,
    /// The number that the agent ticks the step with.
    pub number: usize,
    pub status: StepStatus,
}

impl TrackedStep {
    pub fn is_open(&self) -> bool {
        self.status == StepStatus::Open
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// A step's number is its index here. The list only grows, so a number never comes to mean another step.
    numbered: Vec<StepId>,
    /// What the plan's text cannot hold: skips, and the ticks of steps that have no box.
    marks: HashMap<StepId, StepStatus>,
}

impl Progress {
    /// Gives the next free numbers to the steps of `plan` that have none.
    pub fn number_new_steps(&mut self, plan: &str) {
        let known: HashSet<StepId> = self.numbered.iter().cloned().collect();
        let ids = Outline::parse(plan).steps.into_iter().map(|step| step.id);
        self.numbered.extend(ids.filter(|id| !known.contains(id)));
    }

    /// A state that was stored without numbers is from a version that numbered every box by its position.
    pub(super) fn adopt_positions(&mut self, plan: &str) {
        if self.numbered.is_empty() {
            self.numbered = outline::box_ids(plan);
        }
        self.number_new_steps(plan);
    }

    /// The step that the agent means by `number`. It may have left the plan since.
    pub fn step_numbered(&self, number: usize) -> Option<&StepId> {
        self.numbered.get(number)
    }

    pub fn mark(&mut self, id: &StepId, status: StepStatus) {
        if status == StepStatus::Open {
            self.marks.remove(id);
        } else {
            self.marks.insert(id.clone(), status);
        }
    }

    /// The steps of `plan` in its order. Before the approval, a step's number is its position.
    pub fn steps(&self, plan: &str) -> Vec<TrackedStep> {
        let numbers: HashMap<&StepId, usize> = self.numbered.iter().zip(0..).collect();
        let mut tracked = Vec::new();
        for (position, step) in Outline::parse(plan).steps.into_iter().enumerate() {
            let marked = self.marks.get(&step.id).copied().unwrap_or(StepStatus::Open);
            let status = if step.ticked { StepStatus::Done } else { marked };
            let number = numbers.get(&step.id).copied().unwrap_or(position);
            tracked.push(TrackedStep { step, number, status });
        }
        tracked
    }
}
