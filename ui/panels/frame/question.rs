//! A question of the engine's, answered with one key.

use pi_suite::engine::Event;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use crate::panels::{Controls, Panel, Request, View};
use crate::widgets::{Confirmation, KeyTable, Motion, Page};

#[derive(Clone)]
pub enum QuestionAction {
    Answer(char),
    Scroll(Motion),
}

pub struct EngineQuestion(Confirmation<QuestionAction>);

impl EngineQuestion {
    pub fn new(view: View) -> Self {
        let Some(ask) = view.engine.question() else { return Self(Confirmation::brief("")) };
        let mut confirmation = Confirmation::new(Page::plain(&ask.text));
        for &(key, label) in ask.answers {
            if let Ok(letter) = key.parse() {
                confirmation = confirmation.answer(letter, QuestionAction::Answer(letter), label);
            }
        }
        Self(confirmation)
    }
}

impl Controls for EngineQuestion {
    type Action = QuestionAction;

    fn keys(&self, _view: View) -> KeyTable<QuestionAction> {
        self.0.keys(QuestionAction::Answer('n'), "cancel").moves(QuestionAction::Scroll, "scroll")
    }

    fn act(&mut self, _view: View, action: QuestionAction) -> Vec<Request> {
        match action {
            QuestionAction::Answer(letter) => return vec![Request::Leave, Request::Tell(Event::Answer(letter))],
            QuestionAction::Scroll(motion) => self.0.text.scroll(motion),
        }
        Vec::new()
    }
}

impl Panel for EngineQuestion {
    fn title(&self, view: View) -> String {
        view.engine.question().map(|ask| ask.title.clone()).unwrap_or_default()
    }

    fn draw(&mut self, _view: View, _focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        self.0.text.draw(area, buffer);
        None
    }

    fn sync(&mut self, view: View) -> Vec<Request> {
        if view.engine.question().is_some() { Vec::new() } else { vec![Request::Leave] }
    }

    fn reveal(&mut self, view: View) {
        *self = Self::new(view);
    }
}
