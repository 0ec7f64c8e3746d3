//! Which further tools the agent may use while planning.

use crossterm::event::KeyCode;
use pi_suite::features::plan::Decision;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use super::{decide, leave_unless_planning};
use crate::keymap::Key;
use crate::panels::{Hint, Panel, Request, View};
use crate::theme;
use crate::widgets::{self, ListCursor};

const ABOUT: &str = "edit and write ask before they change a file that your messages do not name, and for a plan file \
                     they stay limited to Markdown. Any other tool that you switch on is not confined. A tool that \
                     is off in pi is not listed.";

#[derive(Default)]
pub struct ToolSelector(ListCursor);

impl Panel for ToolSelector {
    fn title(&self, _view: View) -> String {
        "Tools while planning".to_owned()
    }

    fn hints(&self, _view: View) -> Vec<Hint> {
        vec![("Space", "on or off, also Enter"), ("Esc", "close"), ("j k", "move")]
    }

    fn draw(&mut self, view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let tools = view.features.plan.optional_tools();
        let (list, detail) = widgets::with_detail(area, tools.len());
        let visible = self.0.visible(tools.len(), list.height);
        let row = |index: usize| {
            let (tool, on) = tools[index];
            let left = vec![
                format!("[{}] {:<12} ", if on { 'x' } else { ' ' }, tool.name).into(),
                Span::styled(tool.description.clone(), theme::DIM),
            ];
            widgets::selected_if(index == self.0.index, focused, widgets::ends(left, Span::default(), list.width))
        };
        widgets::draw_lines(visible.map(row), list, buffer);
        widgets::draw_detail(ABOUT, detail, buffer);
        None
    }

    fn key(&mut self, view: View, key: Key) -> Vec<Request> {
        let tools = view.features.plan.optional_tools();
        match (key.0, tools.get(self.0.index)) {
            (KeyCode::Esc | KeyCode::Char('q'), _) => vec![Request::Leave],
            (KeyCode::Char(' ' | 'x') | KeyCode::Enter, Some((tool, on))) => {
                vec![decide(Decision::SelectTool(tool.name.clone(), !on))]
            }
            _ => {
                self.0.key(key, tools.len());
                Vec::new()
            }
        }
    }

    fn click(&mut self, view: View, at: Position) {
        self.0.click(at.y, view.features.plan.optional_tools().len());
    }

    fn sync(&mut self, view: View) -> Vec<Request> {
        leave_unless_planning(view)
    }
}
