//! The steps of a plan's items. The `items` feature carries out those that are not a message or a command.

use std::sync::Arc;

use super::{Doing, Purpose, Runner};
use crate::engine::queue::{AfterMove, Job};
use crate::features::Context;
use crate::features::run::{Run, SkipReason, Status};
use crate::features::workflow::{Action, Item, ItemReport, Phase};
use crate::pi::protocol::Ticket;
use crate::pi::session::Answer;

impl Runner {
    /// Tells each beginning of an item's step from the next, for as long as the step waits for the `items` feature.
    pub fn handed_over(&self) -> Option<Ticket> {
        match self.doing {
            Doing::HandedOver(ticket) => Some(ticket),
            _ => None,
        }
    }

    /// `decide` changes the items, and adds the steps that follow. All of that is stored in one record.
    pub fn end_item_step(&mut self, cx: &mut Context, decide: impl FnOnce(&mut Run) -> Status) {
        let status = decide(&mut self.run);
        self.finish_step(cx, status);
    }

    /// The step goes on as this command, and ends with it.
    pub fn continue_as_command(&mut self, cx: &mut Context, line: Arc<str>, argv: Vec<String>) {
        self.start_command(cx, line, argv);
    }

    pub fn item_mut(&mut self, index: usize) -> Option<&mut Item> {
        self.run.items.get_mut(index)
    }

    pub fn current_item_mut(&mut self) -> Option<&mut Item> {
        self.item_mut(self.run.current_item()?)
    }

    /// Stores the agent's report at once. Returns false if no item is waiting for one.
    pub fn take_report(&mut self, cx: &mut Context, report: ItemReport) -> bool {
        let Some(item) = self.item_being_tried().filter(|_| self.run.running().is_some()) else { return false };
        self.run.items[item].report = Some(report);
        self.record(cx);
        true
    }

    /// The index of the item, if the current step is the agent's try at it.
    fn item_being_tried(&self) -> Option<usize> {
        let step = self.run.current_step()?;
        step.item.filter(|_| step.phase == Phase::Items && matches!(step.action, Action::Send(_)))
    }

    /// The status of the current step, if its item has no more need of it.
    pub(super) fn status_settled_by_item(&self) -> Option<Status> {
        let item = &self.run.items[self.run.current_item()?];
        if item.is_skip_asked && self.run.current_item_step().is_none() {
            return Some(Status::Skipped(SkipReason::ByUser));
        }
        (self.item_being_tried().is_some() && item.report.is_some()).then_some(Status::Done)
    }

    /// A turn that the agent has spoilt costs its item a try. A provider's error is not the item's fault, and fails the run.
    pub(super) fn soften_failed_try(&self, cx: &Context, status: Status) -> Status {
        let (Some(item), Status::Failed(why)) = (self.item_being_tried(), &status) else { return status };
        match self.answer(cx) {
            _ if self.run.items[item].report.is_some() => Status::Done,
            None | Some(Answer::Error(_)) => status,
            Some(_) => Status::Tolerated(why.clone()),
        }
    }

    pub(super) fn clear_context(&mut self, cx: &mut Context) {
        let branch = cx.session().branch();
        let has_messages = branch.iter().any(|entry| entry.kind.is_message());
        match branch.first().map(|root| root.id.clone()).filter(|_| has_messages) {
            Some(root) => self.queue(cx, Job::Move(root, AfterMove::CarryState), Purpose::Return),
            None => self.finish_step(cx, Status::Done),
        }
    }
}
