//! The demo's guide: says what to try next, and moves on when it has been done.

use crossterm::event::KeyCode;
use pi_suite::engine::Engine;
use pi_suite::plan::PlanPhase;
use pi_suite::timeline::{self, SpanKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;

use super::{Hint, Panel, Request, View};
use crate::keymap::Key;
use crate::{theme, widgets};

/// What to do, and how to tell that it is done.
type Stop = (&'static str, fn(&Engine) -> bool);

const STOPS: [Stop; 8] = [
    ("Type /plan add a count. The agent can then read, and cannot write.", |engine| {
        engine.features().plan.state().plan.is_some()
    }),
    ("Choose Show latest proposed plan. Press c, write a note, and Enter.", |engine| {
        !engine.features().plan.state().notes.is_empty()
    }),
    ("Press A, then y, to approve the plan with your note.", |engine| {
        engine.features().plan.state().phase == PlanPhase::Executing
    }),
    ("Watch the plan and the checklist fill.", |engine| engine.features().plan.state().is_complete()),
    ("Type /workflow, and watch two rounds of review.", |engine| {
        engine.features().runs.run().is_some_and(|run| run.current().is_none())
    }),
    ("Type /timeline. Enter on a turn shows what it changed, and q comes back.", |engine| {
        matches!(engine.features().review.shown(), pi_suite::review::Shown::Files(_))
    }),
    ("Press r and y, to rewind to before that turn.", |engine| {
        timeline::turns(engine.session()).iter().any(|turn| matches!(turn.kind(), SpanKind::Rewind { .. }))
    }),
    ("Press F2, type wal save, and Enter, to keep this conversation as a script.", |engine| {
        engine.features().wal.has_saved()
    }),
];
const END: &str = "That is the tour. F2 finds everything else, and /quit leaves.";

#[derive(Default)]
pub struct Tour {
    /// The stop that is shown, once the tour has begun. A user who runs ahead skips those between.
    at: Option<usize>,
}

impl Tour {
    fn lines(&self, width: u16) -> Vec<Line<'static>> {
        let text = |at: usize| STOPS.get(at).map_or(END, |stop| stop.0);
        self.at.iter().flat_map(|&at| widgets::wrap(text(at), width, "", theme::warning())).collect()
    }
}

impl Panel for Tour {
    fn title(&self, _view: View) -> String {
        format!("Tour {}/{}", STOPS.len().min(self.at.unwrap_or_default() + 1), STOPS.len())
    }

    fn rows(&self, _view: View, width: u16) -> u16 {
        self.lines(width).len().try_into().unwrap_or(u16::MAX)
    }

    fn hints(&self, _view: View) -> Vec<Hint> {
        vec![("Esc", "back, to pi"), ("X", "end the tour")]
    }

    fn draw(&mut self, _view: View, _focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        widgets::draw_lines(self.lines(area.width), area, buffer);
        None
    }

    fn key(&mut self, _view: View, key: Key) -> Vec<Request> {
        match key.0 {
            KeyCode::Char('X') => self.at = None,
            KeyCode::Esc | KeyCode::Char('q') => {}
            _ => return Vec::new(),
        }
        vec![Request::Leave]
    }

    fn reveal(&mut self) {
        self.at = Some(0);
    }

    fn sync(&mut self, view: View) -> Vec<Request> {
        if let Some(at) = &mut self.at {
            *at += STOPS[*at..].iter().rposition(|(_, is_done)| is_done(view.engine)).map_or(0, |done| done + 1);
        }
        Vec::new()
    }
}
