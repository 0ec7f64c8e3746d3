//! Which further tools the agent may use while planning.

use crossterm::event::KeyCode;
use pi_suite::features::plan::Decision;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use super::{decide, leave_unless_planning};
use crate::panels::{Controls, Panel, Request, View};
use crate::theme;
use crate::widgets::{self, KeyTable, ListCursor, Motion};

const ABOUT: &str = "edit and write ask before they change a file that your messages do not name, and for a plan file \
                     they stay limited to Markdown. Any other tool that you switch on is not confined. A tool that \
                     is off in pi is not listed.";

#[derive(Default)]
pub struct ToolSelector(ListCursor);

#[derive(Clone)]
pub enum ToolsAction {
    Switch,
    Move(Motion),
    Close,
}

impl Controls for ToolSelector {
    type Action = ToolsAction;

    fn keys(&self, _view: View) -> KeyTable<ToolsAction> {
        let keys = KeyTable::new().on(' ', ToolsAction::Switch, "on or off, also Enter").also(KeyCode::Enter);
        keys.back(ToolsAction::Close, "close").moves(ToolsAction::Move, "move")
    }

    fn act(&mut self, view: View, action: ToolsAction) -> Vec<Request> {
        let tools = view.features.plan.optional_tools();
        match (action, tools.get(self.0.index)) {
            (ToolsAction::Switch, Some((tool, on))) => {
                return vec![decide(Decision::SelectTool(tool.name.clone(), !on))];
            }
            (ToolsAction::Switch, None) => {}
            (ToolsAction::Move(motion), _) => self.0.go(motion, tools.len()),
            (ToolsAction::Close, _) => return vec![Request::Leave],
        }
        Vec::new()
    }
}

impl Panel for ToolSelector {
    fn title(&self, _view: View) -> String {
        "Tools while planning".to_owned()
    }

    fn draw(&mut self, view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let tools = view.features.plan.optional_tools();
        let (list, detail) = widgets::with_detail(area, tools.len());
        self.0.draw(tools.len(), focused, list, buffer, |index| {
            let (tool, on) = tools[index];
            let name = format!("{} {:<12} ", widgets::tick_mark(on), tool.name);
            widgets::row(vec![name.into(), Span::styled(tool.description.clone(), theme::DIM)], list.width)
        });
        widgets::draw_detail(ABOUT, detail, buffer);
        None
    }

    fn click(&mut self, view: View, at: Position) {
        self.0.click(at.y, view.features.plan.optional_tools().len());
    }

    fn sync(&mut self, view: View) -> Vec<Request> {
        leave_unless_planning(view)
    }
}
