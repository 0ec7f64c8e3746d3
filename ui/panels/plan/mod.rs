//! Plan mode's panels.

mod highlight;
pub mod menu;
pub mod progress;
pub mod review;
#[cfg(test)]
mod tests;
pub mod tools;

use pi_suite::engine::{Decision, Event};

use super::{Request, View};

fn decide(decision: Decision) -> Request {
    Request::Tell(Event::Plan(decision))
}

/// A panel about planning goes when planning ends.
fn leave_unless_planning(view: View) -> Vec<Request> {
    view.engine.plan_state().way().map_or(vec![Request::Leave], |_| Vec::new())
}
