//! A question of the engine's, answered with y or n.

use crossterm::event::KeyCode;
use pi_suite::engine::Event;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::{Hint, Panel, Request, View};
use crate::keymap::Key;

use crate::widgets::Page;

#[derive(Default)]
pub struct Question(Option<Page>);

impl Panel for Question {
    fn title(&self, view: View) -> String {
        view.engine.question().map(|ask| ask.title.clone()).unwrap_or_default()
    }

    fn hints(&self, view: View) -> Vec<Hint> {
        vec![("y", view.engine.question().map_or("yes", |ask| ask.yes)), ("n", "cancel"), ("j k", "scroll")]
    }

    fn draw(&mut self, view: View, _focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let ask = view.engine.question()?;
        self.0.get_or_insert_with(|| Page::plain(&ask.text)).draw(area, buffer);

        None
    }

    fn key(&mut self, _view: View, key: Key) -> Vec<Request> {
        match key.0 {
            KeyCode::Char('y' | 'n' | 'q') | KeyCode::Esc => {
                vec![Request::Leave, Request::Tell(Event::Answer(key == Key::plain('y')))]
            }
            _ => {
                self.0.iter_mut().for_each(|page| page.key(key));
                Vec::new()
            }
        }
    }

    fn reveal(&mut self) {
        *self = Self::default();
    }
}
