//! Plan mode's panels.

mod highlight;
pub mod menu;
pub mod progress;
pub mod review;
#[cfg(test)]
mod tests;
pub mod tools;

use pi_suite::engine::Event;
use pi_suite::features::conductor::listing::Listing;
use pi_suite::features::items::ItemAction;
use pi_suite::features::plan::Decision;
use ratatui::text::Line;

use super::{Request, View};
use crate::{theme, widgets};

fn decide(decision: Decision) -> Request {
    Request::Tell(Event::Plan(decision))
}

fn open_item_form() -> Request {
    Request::Tell(Event::Items(ItemAction::OpenForm))
}

/// The reasons why the plan may not have been read as it was meant.
fn warning_lines(listing: &Listing, width: u16) -> Vec<Line<'static>> {
    let refusal = listing.refusal.iter().map(|refusal| format!("The plan {refusal}."));
    let warnings = refusal.chain(listing.warnings.iter().cloned());
    warnings.flat_map(|warning| widgets::wrap(&warning, width, "! ", theme::warning())).collect()
}

/// A panel about planning goes when planning ends.
fn leave_unless_planning(view: View) -> Vec<Request> {
    view.features.plan.state().source().map_or(vec![Request::Leave], |_| Vec::new())
}
