//! The demo's guide: it says what to try next, and moves on when that has been done.
//!
//! It has the window's last rows to itself, so it stays in view whichever panel is open.

use pi_suite::engine::{Engine, Panel};
use pi_suite::features::conductor::{ItemState, PlanRun};
use pi_suite::features::plan::PlanPhase;
use pi_suite::features::run::{Outcome, RunState};
use pi_suite::features::timeline::Span as TimelineSpan;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect, Size};
use ratatui::text::{Line, Span};

use crate::{theme, widgets};

struct TourStop {
    text: &'static str,
    place: StopPlace,
    is_done: fn(&Engine) -> bool,
}

/// Where the focus must be for a stop's keys to do what it says.
enum StopPlace {
    Pi,
    /// The text leads there from pi.
    Panels(&'static [Panel], &'static str),
    Anywhere,
}

const TO_REPORT: &str = "Type /report to get back to the report.";
const STOPS: [TourStop; 9] = [
    TourStop {
        text: "Type \"/plan add a count\" and press Enter. While it plans, the agent can read your files, and cannot write.",
        place: StopPlace::Pi,
        is_done: |engine| engine.features().plan.plan_at_hand().is_some() || run_of_items(engine).is_some(),
    },
    TourStop {
        text: "Approve the plan: go down to \"Implement item by item\" with the arrow keys, and press Enter. Or type /plan:run.",
        place: StopPlace::Panels(
            &[Panel::PlanMenu],
            "Type /plan:run to hand the plan over. Ctrl+U empties the line first.",
        ),
        is_done: |engine| engine.features().items.draft().is_some() || run_of_items(engine).is_some(),
    },
    TourStop {
        text: "An item is committed only if sh test.sh passes. Press Enter: the evening check proves that the run can be left alone.",
        place: StopPlace::Panels(&[Panel::ItemForm], "Type /plan:run to get back to the form."),
        is_done: |engine| run_of_items(engine).is_some(),
    },
    TourStop {
        text: "Go on working beside the run: type \"!echo mine >> README.md\". Item 3 changes that file too, and your line stays yours.",
        place: StopPlace::Pi,
        is_done: |engine| has_run_a_command(engine) || has_opened_report(engine),
    },
    TourStop {
        text: "Watch item 2. The agent says that it is done, and the check says no. After three tries its changes are set aside.",
        place: StopPlace::Anywhere,
        is_done: |engine| run_of_items(engine).is_some_and(has_concluded),
    },
    TourStop {
        text: "Item 2 was reported as done, and the check has caught that. Now it is morning: type /report.",
        place: StopPlace::Pi,
        is_done: has_opened_report,
    },
    TourStop {
        text: "Item 2 needs you, as the test wants cents. With it selected, press t, write \"Change the test too\", and press Enter.",
        place: StopPlace::Panels(&[Panel::Report], TO_REPORT),
        is_done: |engine| is_settled(engine, |run| run.items.get(1).is_none_or(|item| !item.is_undone())),
    },
    TourStop {
        text: "Item 1 has left a DEBUG line. Select it and press Enter. Press ] to get to the line, c to write a note, and s to send it.",
        place: StopPlace::Panels(&[Panel::Report, Panel::Changes], TO_REPORT),
        is_done: |engine| {
            is_settled(engine, |run| run.items[0].state != ItemState::Done || run.follow_ups_of(0).next().is_some())
        },
    },
    TourStop {
        text: "Each mend is a checked commit. Last, type /detach. In your shell, run \"pi-suite ls\" and then \"pi-suite attach\".",
        place: StopPlace::Pi,
        // The engine knows nothing of terminals, so `Tour::on_attach` ends this stop.
        is_done: |_| false,
    },
];
const END: &str =
    "That is the tour. Try /changes, /workflow or /timeline, or press F2 for everything else. /quit removes the demo.";

/// Each of these stands in for the stop's text while the user is not where that would work.
const LEAVE_PANEL: &str = "Press Esc until you are back in pi, and the tour goes on.";
const TAKE_TURN_BACK: &str =
    "That has the plan done in this conversation, unchecked. When the agent has finished, type /rewind and press y.";
const RESUME: &str = "The run is not going on. Type /workflow resume.";
const WAIT_FOR_MEND: &str =
    "The agent works on it with your words. Its result is checked, verified and committed like any other.";

/// The stops before this index lead to the run. The user can take their steps back, so the tour follows them there.
const FIRST_STOP_OF_RUN: usize = 3;
/// From this stop on, an active run is one that mends an item.
const FIRST_STOP_OF_MORNING: usize = 5;
/// This fits " Tour 1/9 " and a space.
const LABEL_WIDTH: u16 = 11;

/// A run that has failed its evening check, as with a slip in the form, is as good as none.
fn run_of_items(engine: &Engine) -> Option<&PlanRun> {
    engine.features().conductor.run().filter(|run| !run.has_failed_evening_check())
}

fn has_concluded(run: &PlanRun) -> bool {
    matches!(run.overall.state, RunState::Ended(Outcome::Succeeded | Outcome::Failed))
}

/// A workflow takes the place of the plan's run, and then nothing of that is left to do.
fn is_settled(engine: &Engine, holds: fn(&PlanRun) -> bool) -> bool {
    run_of_items(engine).is_none_or(|run| has_concluded(run) && holds(run))
}

fn has_opened_report(engine: &Engine) -> bool {
    engine.features().reports.shown().is_some()
}

fn has_run_a_command(engine: &Engine) -> bool {
    engine.session().entries().iter().filter_map(TimelineSpan::stored_in).any(|span| span.is_users_command())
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
        let has_failed_to_start = engine.features().conductor.run().is_some_and(PlanRun::has_failed_evening_check);
        if self.at < FIRST_STOP_OF_RUN || has_failed_to_start {
            self.at = 0;
        } else if run_of_items(engine).is_none() {
            self.at = self.at.max(STOPS.len() - 1);
        }
        while STOPS.get(self.at).is_some_and(|stop| (stop.is_done)(engine)) {
            self.at += 1;
        }
    }

    /// What the user is to do next, from wherever a key has taken them.
    fn text(&self, stop: &TourStop, engine: &Engine, focused: Option<Panel>) -> &'static str {
        let plan = engine.features().plan.state();
        let has_progress = engine.underway().turn || plan.steps().iter().any(|step| !step.is_open());
        let is_executing = plan.phase == PlanPhase::Executing && has_progress;
        let (text, place) = match run_of_items(engine) {
            None if is_executing && self.at < FIRST_STOP_OF_RUN => {
                (TAKE_TURN_BACK, &StopPlace::Panels(&[Panel::Rewind], TAKE_TURN_BACK))
            }
            Some(run) if run.is_active() && self.at >= FIRST_STOP_OF_MORNING => (WAIT_FOR_MEND, &StopPlace::Anywhere),
            Some(run) if !run.is_active() && !has_concluded(run) => (RESUME, &StopPlace::Pi),
            _ => (stop.text, &stop.place),
        };
        match (place, focused) {
            (StopPlace::Anywhere, _) | (StopPlace::Pi, None) => text,
            (StopPlace::Panels(_, way_there), None) => way_there,
            (StopPlace::Panels(panels, _), Some(panel)) if panels.contains(&panel) => text,
            (_, Some(_)) => LEAVE_PANEL,
        }
    }

    pub fn on_attach(&mut self) {
        if self.at + 1 == STOPS.len() {
            self.at += 1;
        }
    }

    pub fn draw(&self, engine: &Engine, focused: Option<Panel>, area: Rect, buffer: &mut Buffer) {
        let (label, text) = match STOPS.get(self.at) {
            Some(stop) => (format!(" Tour {}/{} ", self.at + 1, STOPS.len()), self.text(stop, engine, focused)),
            None => (" The end  ".to_owned(), END),
        };
        let [left, right] = area.layout(&Layout::horizontal([Constraint::Length(LABEL_WIDTH), Constraint::Fill(1)]));
        let label = Span::styled(label, theme::accent().reversed());
        widgets::draw_lines([Line::from(label)], left, buffer);
        widgets::draw_lines(lines(text, area.width), right, buffer);
    }
}
