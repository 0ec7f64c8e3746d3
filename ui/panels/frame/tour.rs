//! The demo's guide: it says what to try next, and moves on when that has been done.
//!
//! It has the window's last rows to itself, so it stays in view whichever panel is open.

use pi_suite::engine::Engine;
use pi_suite::features::conductor::PlanRun;
use pi_suite::features::plan::PlanPhase;
use pi_suite::features::review::{Range, Shown};
use pi_suite::features::timeline::{self, SpanKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect, Size};
use ratatui::text::{Line, Span};

use crate::{theme, widgets};

struct TourStop {
    text: &'static str,
    is_done: fn(&Engine) -> bool,
}

const STOPS: [TourStop; 9] = [
    TourStop {
        text: "Type \"/plan add a count\" and press Enter. While it plans, the agent can read your files, and cannot write.",
        is_done: |engine| engine.features().plan.state().plan.is_some(),
    },
    TourStop {
        text: "Approve the plan: go down to \"Implement item by item\" with the arrow keys, and press Enter. Or type /plan:run.",
        is_done: |engine| engine.features().items.draft().is_some(),
    },
    TourStop {
        text: "An item counts as done only once the check, sh test.sh, has passed. Press Enter to start.",
        is_done: |engine| run_of_items(engine).is_some(),
    },
    TourStop {
        text: "Watch item 2. The agent says that it is done, and the check says no. After three tries its changes are set aside.",
        is_done: |engine| {
            run_of_items(engine).is_some_and(|run| !run.is_active()) || is_implemented_in_one_turn(engine)
        },
    },
    TourStop {
        text: "This is what you would find in the morning. Type /report to read what was done, and what needs you.",
        is_done: |engine| engine.features().reports.shown().is_some() || is_implemented_in_one_turn(engine),
    },
    TourStop {
        text: "When you have read it, press Esc. Then type /changes to review what the agent has changed.",
        is_done: is_reviewing_changes,
    },
    TourStop {
        text: "The agent has left a DEBUG line behind. Press ] until you are on it. Then press r and y to revert that hunk.",
        is_done: has_reverted,
    },
    TourStop {
        text: "Press ] to go to count(). Press c, write \"Add a test\", and press Enter. Then s sends your note to the agent.",
        is_done: |engine| engine.features().review.record().last_review.is_some(),
    },
    TourStop {
        text: "Type /detach. The agent goes on without you. In your shell, run \"pi-suite ls\" and then \"pi-suite attach\".",
        // The engine knows nothing of terminals, so `Tour::on_attach` ends this stop.
        is_done: |_| false,
    },
];
const END: &str =
    "That is the tour. Try /workflow or /timeline, or press F2 for everything else. /quit removes the demo.";
/// The stops from this index on are about what the plan has changed, so nobody gets to them before it is implemented.
const FIRST_STOP_AFTER_RUN: usize = 4;
/// This fits " Tour 1/9 " and a space.
const LABEL_WIDTH: u16 = 11;

fn run_of_items(engine: &Engine) -> Option<&PlanRun> {
    engine.features().conductor.run()
}

/// Whether the user has chosen "Implement this plan", which leaves no report, and the agent has finished.
fn is_implemented_in_one_turn(engine: &Engine) -> bool {
    let plan = engine.features().plan.state();
    let has_progress = plan.phase == PlanPhase::Executing && plan.steps().iter().any(|step| !step.is_open());
    has_progress && run_of_items(engine).is_none() && !engine.underway().turn
}

fn is_reviewing_changes(engine: &Engine) -> bool {
    let review = &engine.features().review;
    matches!(review.range(), Range::Conversation) && matches!(review.shown(), Shown::Files(_))
}

/// A revert is a rewind that points at its own row.
fn has_reverted(engine: &Engine) -> bool {
    let turns = timeline::turns(engine.session());
    turns.iter().any(|turn| matches!(turn.kind(), SpanKind::Rewind { to, .. } if *to == turn.key))
}

fn lines(text: &str, window_width: u16) -> Vec<Line<'static>> {
    widgets::wrap(text, window_width.saturating_sub(LABEL_WIDTH), "", theme::STRONG)
}

#[derive(Default)]
pub struct Tour {
    /// The index of the stop that is shown. After the last stop, it is their number.
    at: usize,
}

impl Tour {
    /// Every stop gets the rows that the longest needs, so that pi keeps its size.
    pub fn rows(window: Size) -> u16 {
        let longest = STOPS.iter().map(|stop| lines(stop.text, window.width).len()).max().unwrap_or_default();
        (longest as u16).min(window.height / 4)
    }

    /// A user who runs ahead skips the stops in between.
    pub fn sync(&mut self, engine: &Engine) {
        for (index, stop) in STOPS.iter().enumerate().skip(self.at) {
            if index == FIRST_STOP_AFTER_RUN && self.at < index {
                break;
            }
            if (stop.is_done)(engine) {
                self.at = index + 1;
            }
        }
    }

    pub fn on_attach(&mut self) {
        if self.at + 1 == STOPS.len() {
            self.at += 1;
        }
    }

    pub fn draw(&self, area: Rect, buffer: &mut Buffer) {
        let (label, text) = match STOPS.get(self.at) {
            Some(stop) => (format!(" Tour {}/{} ", self.at + 1, STOPS.len()), stop.text),
            None => (" The end  ".to_owned(), END),
        };
        let [left, right] = area.layout(&Layout::horizontal([Constraint::Length(LABEL_WIDTH), Constraint::Fill(1)]));
        let label = Span::styled(label, theme::accent().reversed());
        widgets::draw_lines([Line::from(label)], left, buffer);
        widgets::draw_lines(lines(text, area.width), right, buffer);
    }
}
