//! The steps that the user is shown for the run's tasks.

use jiff::Timestamp;

use super::{Conductor, LONG_SILENCE, Order};
use crate::features::Show;
use crate::features::conductor::task::{Task, WhichCheck};
use crate::features::run::state::{ListedStep, Progress, SkipReason, Status};
use crate::pi::protocol::Level;
use crate::text;

impl Conductor {
    /// Adds the step that stands for a task, and returns its index.
    pub(super) fn begin_step(&mut self, number: usize, task: &Task, now: Timestamp) -> usize {
        let own_check = self.item_of(number).and_then(|(_, item)| item.evidence.own_check.as_ref());
        let own_check = own_check.map_or("", |own| &own.command);
        let check = self.run.plan().check.as_ref().map_or(own_check, |check| check.action.text());
        let (label, text) = match task {
            Task::FirstCheck | Task::Check { .. } | Task::LastCheck => ("check", check),
            Task::CheckBefore(WhichCheck::Runs) => ("check before", check),
            Task::CheckBefore(WhichCheck::ItemsOwn) => ("check before", own_check),
            Task::OldTests => ("old tests", check),
            Task::ReadPlan { .. } => ("plan", "read the plan"),
            Task::Prepare(_) | Task::Capture | Task::Quote(_) | Task::Close => ("workspace", "the private copy"),
            Task::Turn { .. } => ("agent", "the worker's pi"),
            Task::TrialCommit => ("commit", "can git commit as you?"),
            Task::Commit => ("commit", "the item's changes"),
            Task::Apply(_) => ("merge", "the item's changes"),
            Task::Follow | Task::Land { .. } | Task::Audit { .. } => ("land", "the item's changes"),
            Task::Keep if self.is_set_aside(number) => ("set aside", "the item's changes"),
            Task::Keep => ("keep", "the item's changes"),
        };
        let item = self.workers[number].item.filter(|_| !matches!(task, Task::TrialCommit | Task::FirstCheck));
        let phase = match (item, task) {
            (Some(index), _) => self.run.phase_of(index),
            (None, Task::TrialCommit | Task::FirstCheck) => "start".to_owned(),
            (None, Task::LastCheck) => "end".to_owned(),
            (None, _) => "items".to_owned(),
        };
        let progress = Progress { status: Status::Running, started: Some(now), ..Progress::default() };
        let text = text::preview(text, ListedStep::TEXT_CHARACTERS);
        self.add_step(ListedStep { item, phase, label: label.to_owned(), text, progress })
    }

    pub(super) fn add_step(&mut self, step: ListedStep) -> usize {
        self.run.steps.push(step);
        self.show_step(self.run.steps.len() - 1);
        self.run.steps.len() - 1
    }

    pub(super) fn end_step(&mut self, index: usize, status: Status, now: Timestamp) {
        let progress = &mut self.run.steps[index].progress;
        progress.took = progress.started.map(|started| now.duration_since(started));
        progress.status = status;
        self.show_step(index);
    }

    pub(super) fn show_step(&mut self, index: usize) {
        self.orders.push(Order::Show(Show::Step(self.run.steps[index].update(index))));
    }

    /// Alerts once for each long silence of a command.
    pub(super) fn alert_about_silence(&mut self, number: usize, now: Timestamp) {
        let live = &mut self.workers[number].live;
        if live.alert_at.take_if(|time| *time <= now).is_some()
            && let Some(step) = live.step
        {
            let (place, minutes) = (self.run.steps[step].place(), LONG_SILENCE.as_mins());
            let text = format!("{}: {place} has printed nothing for {minutes} minutes", self.run.program.title);
            self.notify(Level::Warning, format!("{text}."));
            self.orders.push(Order::Show(Show::Alert(text)));
        }
    }
}

/// A step that is not over will never be, since its worker has gone.
pub(super) fn cut_short(step: &mut ListedStep) {
    if matches!(step.progress.status, Status::Waiting | Status::Running) {
        step.progress.status = Status::Skipped(SkipReason::Interrupted);
    }
}
