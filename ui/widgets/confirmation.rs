//! A question whose answer changes or destroys something.
//!
//! Only its own letters agree. `n`, `q`, Esc and Ctrl+C refuse, and any other key leaves it open. The app gives it no
//! letter before it is drawn, and none from a burst of typing.

use crossterm::event::KeyCode;
use ratatui::text::Line;

use super::{Key, KeyTable, Page};
use crate::theme;

#[derive(Clone)]
struct Agreement<A> {
    letter: char,
    action: A,
    label: &'static str,
}

pub struct Confirmation<A> {
    pub text: Page,
    agreements: Vec<Agreement<A>>,
}

impl<A: Clone + 'static> Confirmation<A> {
    pub fn new(text: Page) -> Self {
        Self { text, agreements: Vec::new() }
    }

    /// Returns a question of a line or two, which stands out below what it is about.
    pub fn brief(question: &str) -> Self {
        Self::new(Page::styled(question, theme::warning().bold()))
    }

    /// Adds a way to agree.
    pub fn answer(mut self, letter: char, action: A, label: &'static str) -> Self {
        self.agreements.push(Agreement { letter, action, label });
        self
    }

    pub fn keys(&self, refusal: A, label: &'static str) -> KeyTable<A> {
        let mut keys = KeyTable::new();
        for Agreement { letter, action, label } in self.agreements.iter().cloned() {
            keys = keys.on(letter, action, label);
        }
        keys.on('n', refusal, label).also('q').also(KeyCode::Esc).also(Key::ctrl('c')).marked_as_answers()
    }

    pub fn lines(&self, width: u16) -> Vec<Line<'static>> {
        self.text.wrapped(width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::widgets::Typed;

    #[test]
    fn only_its_letters_agree_and_other_keys_leave_it_open() {
        let keys = Confirmation::brief("Delete it?").answer('y', true, "delete").keys(false, "keep");
        let answer = |key: Key| keys.action(Typed::Key(key));
        assert!(keys.is_question());
        assert_eq!(answer('y'.into()), Some(true));
        for key in ['n'.into(), 'q'.into(), KeyCode::Esc.into(), Key::ctrl('c')] {
            assert_eq!(answer(key), Some(false), "{key:?}");
        }
        for key in ['Y'.into(), ' '.into(), KeyCode::Enter.into(), Key::ctrl('y')] {
            assert_eq!(answer(key), None, "{key:?}");
        }
        assert_eq!(keys.action(Typed::Paste("y".to_owned())), None);
    }
}
