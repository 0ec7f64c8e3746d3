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
use crate::panels::{Controls, Panel, Request, View};
use crate::theme;
use crate::widgets::{self, KeyTable, ListCursor, Motion};

#[derive(Default)]
pub struct SettingsScreen(ListCursor);

#[derive(Clone)]
pub enum SettingsAction {
    PreviousValue,
    NextValue,
    Move(Motion),
    Close,
}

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

impl Controls for SettingsScreen {
    type Action = SettingsAction;

    fn keys(&self, _view: View) -> KeyTable<SettingsAction> {
        use SettingsAction::*;
        KeyTable::new()
            .on(KeyCode::Left, PreviousValue, "change, also Enter and Space")
            .also('h')
            .and(KeyCode::Right, NextValue)
            .also('l')
            .also(' ')
            .also(KeyCode::Enter)
            .back(Close, "close")
            .moves(Move, "move")
    }

    fn act(&mut self, view: View, action: SettingsAction) -> Vec<Request> {
        let setting = &ALL[self.0.index];
        let step = match action {
            SettingsAction::NextValue => 1,
            SettingsAction::PreviousValue => setting.words.len() - 1,
            SettingsAction::Close => return vec![Request::Leave],
            SettingsAction::Move(motion) => {
                self.0.go(motion, ALL.len());
                return Vec::new();
            }
        };
        let place = (setting.place(view.features.checklist.settings()) + step) % setting.words.len();
        vec![Request::Tell(Event::ChecklistSetting(setting.words[place]))]
    }
}

impl Panel for SettingsScreen {
    fn title(&self, _view: View) -> String {
        "Checklist settings".to_owned()
    }

    fn draw(&mut self, view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let (settings, list) = (view.features.checklist.settings(), example());
        let (choices, below) = widgets::split_top(area, ALL.len());
        self.0.draw(ALL.len(), focused, choices, buffer, |index| {
            let value = Span::styled(format!("‹ {} ›", ALL[index].words[ALL[index].place(settings)]), theme::accent());
            widgets::ends(vec![ALL[index].label.into()], value, area.width)
        });
        let (has_pane, about) = match settings.display_mode {
            DisplayMode::Statusbar => (true, "Preview: live in the side column"),
            DisplayMode::EndOfTurn => (true, "Preview: refreshed after each turn"),
            DisplayMode::StatusMinimal => (false, "Preview: only in the status line"),
            DisplayMode::Hidden => (false, "Nothing shows until /checklist"),
        };
        let mut preview = vec![Line::styled(about, theme::DIM)];
        if settings.display_mode != DisplayMode::Hidden {
            preview.push(list.summary(settings.icon_set).into());
        }
        if has_pane {
            preview.extend(list.tasks.iter().map(|task| rows::task(&list, None, task, settings, false, area.width)));
        }
        widgets::draw_lines(preview, below, buffer);
        None
    }

    fn click(&mut self, _view: View, at: Position) {
        self.0.click(at.y, ALL.len());
    }
}
