//! The conversation's one run, which is either a run of steps or a plan's.

use jiff::Timestamp;

use super::state::{RunState, Spent};
use super::{Run, Runs};
use crate::features::Features;
use crate::features::conductor::{Conducting, Conductor, PlanRun};
use crate::features::workflow::Program;

#[derive(Clone, Copy)]
pub enum LatestRun<'a> {
    Steps(&'a Run),
    Plan(&'a Conductor),
}

/// The latest run, whether or not it is over.
pub fn latest(features: &Features) -> Option<LatestRun<'_>> {
    LatestRun::of(&features.runs, &features.conductor)
}

impl<'a> LatestRun<'a> {
    pub fn of(runs: &'a Runs, conductor: &'a Conducting) -> Option<Self> {
        conductor.get().map(Self::Plan).or(runs.run().map(Self::Steps))
    }

    pub fn step_count(self) -> usize {
        match self {
            Self::Steps(run) => run.steps.len(),
            Self::Plan(conductor) => conductor.run().steps.len(),
        }
    }

    pub fn plan_run(self) -> Option<&'a PlanRun> {
        match self {
            Self::Steps(_) => None,
            Self::Plan(conductor) => Some(conductor.run()),
        }
    }

    pub fn program(self) -> &'a Program {
        match self {
            Self::Steps(run) => &run.program,
            Self::Plan(conductor) => &conductor.run().program,
        }
    }

    pub fn began(self) -> Option<Timestamp> {
        match self {
            Self::Steps(run) => run.notes.began,
            Self::Plan(conductor) => Some(conductor.run().began),
        }
    }

    pub fn state(self) -> &'a RunState {
        match self {
            Self::Steps(run) => &run.state,
            Self::Plan(conductor) => &conductor.run().overall.state,
        }
    }

    pub fn is_active(self) -> bool {
        *self.state() == RunState::Active
    }

    pub fn spent(self) -> Spent {
        match self {
            Self::Steps(run) => run.spent,
            Self::Plan(conductor) => conductor.run().spent,
        }
    }

    /// Whether it has ended at a step that can be tried again.
    pub fn has_failed_step(self) -> bool {
        match self {
            Self::Steps(run) => run.failure().is_some(),
            Self::Plan(conductor) => conductor.run().overall.failure.is_some(),
        }
    }

    /// "round 1/2", "item 3", "paused", "succeeded" and so on.
    pub fn stage(self) -> String {
        match self {
            Self::Steps(run) => run.stage(),
            Self::Plan(conductor) => conductor.run().stage(),
        }
    }

    /// The label of the step that is running or due, such as "msg 6".
    pub fn step_label(self) -> Option<&'a str> {
        match self {
            Self::Steps(run) => Some(&run.current_step()?.label),
            Self::Plan(conductor) => Some(&conductor.run().current_step()?.label),
        }
    }

    /// The same with its phase, as in "msg 6 (round 1/2)".
    pub fn place(self) -> Option<String> {
        match self {
            Self::Steps(run) => Some(run.program.place(run.current()?)),
            Self::Plan(conductor) => Some(conductor.run().current_step()?.place()),
        }
    }

    /// One sentence on how the run stands, with the reason if it did not succeed.
    pub fn headline(self) -> String {
        match self {
            Self::Steps(run) => run.headline(),
            Self::Plan(conductor) => conductor.run().headline(),
        }
    }

    pub fn totals(self) -> Vec<String> {
        match self {
            Self::Steps(run) => run.totals(),
            Self::Plan(conductor) => conductor.run().totals(),
        }
    }
}

/// When a step that waits for its provider will be tried again.
pub fn retries_at(features: &Features) -> Option<Timestamp> {
    features.runs.retries_at().or_else(|| features.conductor.get()?.retries_at())
}
