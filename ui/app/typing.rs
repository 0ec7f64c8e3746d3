//! Keeps words that were meant for pi from answering a question.
//!
//! With the timeline focused, `try again` holds `r`, which asks whether to rewind, and `y`, which agrees. The `t` before
//! them means nothing to the timeline, so the burst of keys is typing, and the question ignores the rest of it.

use std::time::{Duration, Instant};

use crate::panels::frame::column::QuestionState;

/// A pause of this length ends a burst of keys.
const PAUSE: Duration = Duration::from_millis(500);

/// What a key says about the burst that it belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stroke {
    /// A character for pi or for a text field, or one that the focused panel does not know.
    Text,
    /// A key that may be meant for the focused panel or the menu.
    Command,
    /// A key that ends the typing, such as Esc, the menu key, or Enter after a line of text.
    End,
}

#[derive(Default)]
pub(super) struct TypingGuard {
    /// When the last key came, if its burst has shown itself to be typing.
    last_typed: Option<Instant>,
}

impl TypingGuard {
    pub fn note(&mut self, stroke: Stroke, now: Instant) {
        let is_typing = match stroke {
            Stroke::Text => true,
            Stroke::Command => self.is_typing(now),
            Stroke::End => false,
        };
        self.last_typed = is_typing.then_some(now);
    }

    /// Whether a character key may reach the focused panel. One that may not counts as typing.
    pub fn admits_character(&mut self, asking: QuestionState, now: Instant) -> bool {
        let admitted = match asking {
            QuestionState::Nothing => true,
            QuestionState::NotYetDrawn => false,
            QuestionState::OnScreen => !self.is_typing(now),
        };
        if !admitted {
            self.note(Stroke::Text, now);
        }
        admitted
    }

    fn is_typing(&self, now: Instant) -> bool {
        self.last_typed.is_some_and(|last| now.duration_since(last) < PAUSE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Types `keys` at a timeline in which `r` asks a question, which takes `delay` to come and is drawn at the next
    /// pause between keys. Returns the answer that the question got. Times are in milliseconds.
    fn answer_to(keys: &str, gap: u64, delay: u64) -> Option<char> {
        let start = Instant::now();
        let mut guard = TypingGuard::default();
        let mut comes_at = None;
        for (index, key) in keys.chars().enumerate() {
            let now = start + Duration::from_millis(gap * index as u64);
            let asking = match comes_at {
                Some(time) if time < now => QuestionState::OnScreen,
                Some(time) if time == now => QuestionState::NotYetDrawn,
                _ => QuestionState::Nothing,
            };
            if !guard.admits_character(asking, now) {
                continue;
            }
            let known = if asking == QuestionState::Nothing { "rjk" } else { "yfcjk" };
            guard.note(if known.contains(key) { Stroke::Command } else { Stroke::Text }, now);
            if asking == QuestionState::Nothing && key == 'r' {
                comes_at.get_or_insert(now + Duration::from_millis(delay));
            } else if asking != QuestionState::Nothing && "yfc".contains(key) {
                return Some(key);
            }
        }
        None
    }

    #[test]
    fn words_answer_nothing_however_fast_they_or_the_question_come() {
        for words in ["try again", "retry now", "dry run", "rerun it carefully"] {
            for gap in (0..500).step_by(7) {
                for delay in (0..3000).step_by(49) {
                    assert_eq!(answer_to(words, gap, delay), None, "{words:?}, gap {gap}, delay {delay}");
                }
            }
        }
    }

    #[test]
    fn a_panels_own_keys_answer_as_soon_as_the_question_is_drawn() {
        assert_eq!(answer_to("kry", 1, 0), Some('y'));
        assert_eq!(answer_to("krjf", 1, 0), Some('f'));
        assert_eq!(answer_to("kry", 0, 0), None);
    }

    #[test]
    fn an_ignored_key_makes_its_burst_typing_until_a_pause() {
        let start = Instant::now();
        let mut guard = TypingGuard::default();
        assert!(!guard.admits_character(QuestionState::NotYetDrawn, start));
        assert!(!guard.admits_character(QuestionState::OnScreen, start + PAUSE / 2));
        assert!(!guard.admits_character(QuestionState::OnScreen, start + PAUSE));
        assert!(guard.admits_character(QuestionState::OnScreen, start + PAUSE * 2));
    }

    #[test]
    fn text_for_pi_is_typing_until_it_is_sent() {
        let now = Instant::now();
        let mut guard = TypingGuard::default();
        guard.note(Stroke::Text, now);
        assert!(!guard.admits_character(QuestionState::OnScreen, now));
        guard.note(Stroke::End, now);
        assert!(guard.admits_character(QuestionState::OnScreen, now));
    }
}
