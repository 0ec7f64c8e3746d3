//! The checklist's settings, with a live preview.

use crossterm::event::KeyCode;
use pi_suite::engine::Event;
use pi_suite::features::checklist::Checklist;
use pi_suite::features::checklist::settings::{ALL, DisplayMode};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};
use serde_json::json;

use super::rows;
use crate::keymap::Key;
use crate::panels::{Hint, Panel, Request, View};
use crate::theme;
use crate::widgets::{self, ListCursor};

#[derive(Default)]
pub struct SettingsScreen(ListCursor);

/// One task in each standing.
fn example() -> Checklist {
    let tasks = json!([
        {"id": "q1q", "title": "Add parser tests", "status": "ongoing"},
        {"id": "z56", "title": "Refactor state restoration", "status": "planned"},
        {"id": "4g6", "title": "Update README", "status": "planned", "dependsOn": ["q1q"]},
        {"id": "nho", "title": "Fix bug #42!", "status": "done"},
        {"id": "old", "title": "Keep the old format", "status": "cancelled"},
    ]);
    serde_json::from_value(json!({"tasks": tasks})).unwrap_or_default()
}

impl Panel for SettingsScreen {
    fn title(&self, _view: View) -> String {
        "Checklist settings".to_owned()
    }

    fn hints(&self, _view: View) -> Vec<Hint> {
        vec![("← →", "change, also Enter and Space"), ("Esc", "close"), ("j k", "move")]
    }

    fn draw(&mut self, view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let (settings, list) = (view.features.checklist.settings(), example());
        let visible = self.0.visible(ALL.len(), area.height);
        let choices = visible.map(|index| {
            let value = Span::styled(format!("‹ {} ›", ALL[index].words[ALL[index].place(settings)]), theme::accent());
            widgets::selected_if(
                index == self.0.index,
                focused,
                widgets::ends(vec![ALL[index].label.into()], value, area.width),
            )
        });
        let (has_pane, about) = match settings.display_mode {
            DisplayMode::Statusbar => (true, "Preview: live in the side column"),
            DisplayMode::EndOfTurn => (true, "Preview: refreshed after each turn"),
            DisplayMode::StatusMinimal => (false, "Preview: only in the status line"),
            DisplayMode::Hidden => (false, "Nothing shows until /checklist"),
        };
        let pane = list
            .tasks
            .iter()
            .filter(|_| has_pane)
            .map(|task| rows::task(&list, None, task, settings, false, area.width));
        let summary = (settings.display_mode != DisplayMode::Hidden).then(|| list.summary(settings.icon_set).into());
        widgets::draw_lines(choices.chain([Line::styled(about, theme::DIM)]).chain(summary).chain(pane), area, buffer);
        None
    }

    fn key(&mut self, view: View, key: Key) -> Vec<Request> {
        let setting = &ALL[self.0.index.min(ALL.len() - 1)];
        let step = match key.0 {
            KeyCode::Esc | KeyCode::Char('q') => return vec![Request::Leave],
            KeyCode::Right | KeyCode::Enter | KeyCode::Char('l' | ' ') => 1,
            KeyCode::Left | KeyCode::Char('h') => setting.words.len() - 1,
            _ => {
                self.0.key(key, ALL.len());
                return Vec::new();
            }
        };
        let place = (setting.place(view.features.checklist.settings()) + step) % setting.words.len();
        vec![Request::Tell(Event::ChecklistSetting(setting.words[place]))]
    }

    fn click(&mut self, _view: View, at: Position) {
        self.0.click(at.y, ALL.len());
    }
}
