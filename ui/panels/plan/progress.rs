//! The steps of the plan that is being carried out.

use crossterm::event::KeyCode;
use pi_suite::plan::PlanPhase;
use pi_suite::plan::markdown::{self, Item};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use crate::keymap::Key;
use crate::panels::{Hint, Panel, Request, View};
use crate::theme;
use crate::widgets::{self, Viewport};

#[derive(Default)]
pub struct PlanProgress(Viewport);

/// "2/5".
pub fn fraction(items: &[Item]) -> String {
    format!("{}/{}", items.iter().filter(|item| item.done).count(), items.len())
}

impl Panel for PlanProgress {
    fn title(&self, view: View) -> String {
        let state = view.engine.plan_state();
        format!(
            "Plan {} · {}",
            fraction(&state.items()),
            state.plan.as_ref().map_or("", |plan| markdown::title(&plan.text))
        )
    }

    fn rows(&self, view: View, _width: u16) -> u16 {
        let state = view.engine.plan_state();
        if state.phase == PlanPhase::Executing { state.items().len().max(2).try_into().unwrap_or(u16::MAX) } else { 0 }
    }

    fn hints(&self, _view: View) -> Vec<Hint> {
        vec![("Esc", "back, to pi"), ("j k", "scroll"), ("X", "stop tracking")]
    }

    fn draw(&mut self, view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let items = view.engine.plan_state().items();
        if items.is_empty() {
            let empty = "The plan has no steps to tick. /revdiff-plan-abort ends it.";
            widgets::draw_lines(widgets::wrap(empty, area.width, "", theme::DIM), area, buffer);
        }
        let next = items.iter().position(|item| !item.done);
        if let Some(next) = next.filter(|_| !focused) {
            self.0.top = next.saturating_sub(usize::from(area.height) / 3);
        }
        let row = |index: usize| {
            let (mark, colour, body) = match &items[index] {
                item if item.done => ("✓", theme::success(), theme::DIM),
                _ if next == Some(index) => ("▶", theme::accent(), theme::STRONG),
                _ => ("·", theme::DIM, theme::PLAIN),
            };
            let text = Span::styled(format!(" {index} {}", widgets::fit(&items[index].text, area.width.into())), body);
            widgets::ends(vec![Span::styled(mark, colour), text], Span::default(), area.width)
        };
        widgets::draw_lines(self.0.visible(items.len(), area.height).map(row), area, buffer);
        None
    }

    fn key(&mut self, _view: View, key: Key) -> Vec<Request> {
        match key.0 {
            KeyCode::Esc | KeyCode::Char('q') => vec![Request::Leave],
            KeyCode::Char('X') => vec![Request::Leave, Request::command("revdiff-plan-abort")],
            _ => {
                self.0.key(key);
                Vec::new()
            }
        }
    }
}
