//! Starting a plan's run, and all that the user can tell it to do.

use super::{CLAIMER, Current, JournalState, OPENER};
use crate::features::conductor::io::{self, Opened};
use crate::features::conductor::journal::Journal;
use crate::features::conductor::listing::Listing;
use crate::features::conductor::machine::ControlError;
use crate::features::conductor::{Conductor, Halting, ItemOrder};
use crate::features::run::state::{Outcome, PauseReason, RunState};
use crate::features::workflow::Program;
use crate::features::{Context, Features, Problem, RunControl};
use crate::pi::protocol::Level;

const UNCOMMITTED: &str =
    "Items start from the last commit, so they do not see your uncommitted work. It stays as it is.";

/// Starts a plan's run, unless the plan is being run already. `on_begun` follows once it has begun.
pub fn start(
    cx: &mut Context,
    program: Program,
    on_begun: impl FnOnce(&mut Features, &mut Context) -> Result<(), Problem> + 'static,
) {
    cx.request(OPENER, io::open(cx.now(), program), |features, cx, opened| {
        let begun = opened.and_then(|Opened { mut run, has_uncommitted_work }| {
            run.overall.model = cx.model().clone();
            features.conductor.adopt(cx, Conductor::new(run), Journal::default(), 0).begin(cx);
            if has_uncommitted_work {
                cx.notify(Level::Warning, UNCOMMITTED);
            }
            on_begun(features, cx)
        });
        cx.report(begun);
    });
}

pub fn control(features: &mut Features, cx: &mut Context, control: &RunControl) -> Result<(), Problem> {
    let Some(Current { conductor, .. }) = &mut features.conductor.current else { return Ok(()) };
    let is_active = conductor.run().is_active();
    let has_ended = matches!(conductor.run().overall.state, RunState::Ended(_));
    match control {
        RunControl::Pause | RunControl::PauseNow if is_active => {
            conductor.halt(Halting::Pause(PauseReason::Asked), *control == RunControl::PauseNow);
        }
        RunControl::Stop | RunControl::StopNow if is_active => {
            conductor.halt(Halting::Stop, *control == RunControl::StopNow);
        }
        RunControl::Stop | RunControl::StopNow if !has_ended => {
            resume_at_home(features, cx, |conductor| conductor.halt(Halting::Stop, true))?;
        }
        RunControl::Resume if is_active => conductor.press_on()?,
        RunControl::Skip if is_active => conductor.skip(None)?,
        RunControl::Resume => resume_at_home(features, cx, Conductor::reopen_failed_items)?,
        // With no item at work, the run goes on with those that it has not reached.
        RunControl::Skip => resume_at_home(features, cx, |conductor| drop(conductor.skip(None)))?,
        _ => return Err(ControlError::NotRunning.into()),
    }
    match control {
        RunControl::Pause => cx.notify(Level::Info, "The run will pause after its current step."),
        RunControl::Stop if is_active => cx.notify(Level::Info, "The run will stop after its current step."),
        _ => {}
    }
    Ok(())
}

/// Sets the item with this index aside, while the run is active.
pub fn skip(features: &mut Features, index: usize) -> Result<(), ControlError> {
    let current = features.conductor.current.as_mut().filter(|current| current.conductor.run().is_active());
    current.ok_or(ControlError::NotRunning)?.conductor.skip(Some(index))
}

/// `then` hears whether the run has taken the orders. With none, it goes on as it does for `/workflow resume`.
pub fn give_orders(
    features: &mut Features,
    cx: &mut Context,
    orders: Vec<ItemOrder>,
    then: impl FnOnce(&mut Features, &mut Context, Result<(), Problem>) + 'static,
) {
    let take = move |current: &mut Current, cx: &mut Context, plan: Option<&Listing>| {
        let conductor = &mut current.conductor;
        for order in &orders {
            conductor.run().permit(order)?;
        }
        match (conductor.run().is_active(), orders.is_empty()) {
            (true, true) => conductor.press_on()?,
            (false, true) => current.resume_if_work_is_left(cx, plan, Conductor::reopen_failed_items)?,
            (true, false) => conductor.take_orders(&orders),
            (false, false) => {
                conductor.take_orders(&orders);
                current.resume(cx);
            }
        }
        Ok(())
    };
    with_claim(features, cx, take, then);
}

/// `prepare` changes the run once the plan has been claimed.
fn resume_at_home(
    features: &mut Features,
    cx: &mut Context,
    prepare: impl FnOnce(&mut Conductor) + 'static,
) -> Result<(), Problem> {
    cx.require_pi()?;
    cx.require_ownership()?;
    if !features.conductor.is_at_home(cx) {
        return Err(ControlError::Elsewhere.into());
    }
    let resume = |current: &mut Current, cx: &mut Context, plan: Option<&Listing>| {
        if current.conductor.run().is_active() { Ok(()) } else { current.resume_if_work_is_left(cx, plan, prepare) }
    };
    with_claim(features, cx, resume, |_, cx, resumed| cx.report(resumed));
    Ok(())
}

/// Claims the plan, and calls `act` with it as its file has it now. The claim stays only if the run is active then.
fn with_claim(
    features: &mut Features,
    cx: &mut Context,
    act: impl FnOnce(&mut Current, &mut Context, Option<&Listing>) -> Result<(), Problem> + 'static,
    then: impl FnOnce(&mut Features, &mut Context, Result<(), Problem>) + 'static,
) {
    let Some(current) = &features.conductor.current else {
        return then(features, cx, Err(ControlError::NotRunning.into()));
    };
    let began = current.conductor.run().began;
    let known_bytes = if let JournalState::Written(bytes) = current.journal_state { Some(bytes) } else { None };
    cx.request(CLAIMER, io::reopen(current.conductor.run(), known_bytes), move |features, cx, plan| {
        let current = features.conductor.current.as_mut().filter(|current| current.conductor.run().began == began);
        let result = plan.and_then(|plan| act(current.ok_or(ControlError::NotRunning)?, cx, plan.as_ref()));
        if !features.conductor.run().is_some_and(|run| run.is_active()) {
            super::unlock(cx);
        }
        then(features, cx, result);
    });
}

impl Current {
    fn resume_if_work_is_left(
        &mut self,
        cx: &mut Context,
        plan: Option<&Listing>,
        prepare: impl FnOnce(&mut Conductor),
    ) -> Result<(), Problem> {
        let has_succeeded = self.conductor.run().overall.state == RunState::Ended(Outcome::Succeeded);
        prepare(&mut self.conductor);
        let has_more = self.conductor.run().undone_items() > 0;
        if has_succeeded && !has_more && !self.conductor.has_unticked_item(plan.unwrap_or(&self.checklist)) {
            return Err(ControlError::NothingLeft.into());
        }
        self.resume(cx);
        Ok(())
    }

    fn resume(&mut self, cx: &mut Context) {
        if self.journal_state == JournalState::Broken {
            self.journal = Journal::default();
            self.journal_state = JournalState::Written(0);
        }
        // The run keeps its model, unless the user has chosen another in its conversation since.
        if self.is_at_home(cx) && self.users_model.as_ref() != Some(cx.model()) {
            self.conductor.choose_model(cx.model().clone());
        }
        self.conductor.resume();
        self.announced = RunState::Active;
        self.begin(cx);
    }
}
