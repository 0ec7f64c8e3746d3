//! A question of the engine's, answered with one key.

use crossterm::event::KeyCode;
use pi_suite::engine::Event;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use crate::keymap::Key;
use crate::panels::{Hint, Panel, Request, View};
use crate::widgets::Page;

#[derive(Default)]
pub struct EngineQuestion(Option<Page>);

impl Panel for EngineQuestion {
    fn title(&self, view: View) -> String {
        view.engine.question().map(|ask| ask.title.clone()).unwrap_or_default()
    }

    fn hints(&self, view: View) -> Vec<Hint> {
        [view.engine.question().map_or(&[][..], |ask| ask.answers), &[("n", "cancel"), ("j k", "scroll")]].concat()
    }

    fn draw(&mut self, view: View, _focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let ask = view.engine.question()?;
        self.0.get_or_insert_with(|| Page::plain(&ask.text)).draw(area, buffer);

        None
    }

    fn key(&mut self, view: View, key: Key) -> Vec<Request> {
        let is_answer = |letter| {
            key == Key::plain(letter)
                && view.engine.question().is_some_and(|ask| ask.answers.iter().any(|(it, _)| it.starts_with(letter)))
        };
        match key.0 {
            KeyCode::Char(letter) if is_answer(letter) => vec![Request::Leave, Request::Tell(Event::Answer(letter))],
            KeyCode::Char('n' | 'q') | KeyCode::Esc => vec![Request::Leave, Request::Tell(Event::Answer('n'))],

            _ => {
                if let Some(page) = &mut self.0 {
                    page.key(key);
                }
                Vec::new()
            }
        }
    }

    fn sync(&mut self, view: View) -> Vec<Request> {
        if view.engine.question().is_some() { Vec::new() } else { vec![Request::Leave] }
    }

    fn is_asking(&self, _view: View) -> bool {
        true
    }

    fn reveal(&mut self) {
        *self = Self::default();
    }
}
