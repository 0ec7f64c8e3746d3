//! A list that narrows as the user types. Its keys are [`KeyTable::filters`](super::KeyTable::filters).

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;

use super::{Field, ListCursor, Motion, draw_advice, split_top};

pub struct FilteredList<T> {
    pub query: Field,
    pub cursor: ListCursor,
    found: Vec<T>,
}

impl<T> Default for FilteredList<T> {
    fn default() -> Self {
        Self { query: Field::line(""), cursor: ListCursor::default(), found: Vec::new() }
    }
}

impl<T> FilteredList<T> {
    /// Lists those of `all` whose text matches the query, and selects the best.
    pub fn filter(&mut self, all: impl IntoIterator<Item = T>, text_of: impl Fn(&T) -> String) {
        self.show(ranked(&self.query.text(), all, text_of));
    }

    /// Lists what the caller has found for the query, and selects the first.
    pub fn show(&mut self, found: Vec<T>) {
        self.found = found;
        self.cursor.index = 0;
    }

    pub fn found(&self) -> &[T] {
        &self.found
    }

    pub fn selected(&self) -> Option<&T> {
        self.found.get(self.cursor.index)
    }

    pub fn go(&mut self, motion: Motion) {
        self.cursor.go(motion, self.found.len());
    }

    /// Draws the query after `prompt` in the first row. Returns where the cursor goes, and the rest of `area`.
    pub fn draw_query(&self, prompt: &str, area: Rect, buffer: &mut Buffer) -> (Option<Position>, Rect) {
        let (first_row, rest) = split_top(area, 1);
        (self.query.draw_prompted(prompt, first_row, buffer), rest)
    }

    pub fn draw(&mut self, focused: bool, area: Rect, buffer: &mut Buffer, line_of: impl Fn(&T) -> Line<'static>) {
        if self.found.is_empty() {
            draw_advice("Nothing matches.", area, buffer);
        }
        self.cursor.draw(self.found.len(), focused, area, buffer, |index| line_of(&self.found[index]));
    }
}

/// Returns the items whose text matches `query` fuzzily, best first. An empty query keeps them all, in order.
pub fn ranked<T>(query: &str, items: impl IntoIterator<Item = T>, text_of: impl Fn(&T) -> String) -> Vec<T> {
    let pattern = Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
    let mut config = Config::DEFAULT;
    config.prefer_prefix = true;
    let mut matcher = Matcher::new(config);
    let mut chars = Vec::new();
    let mut found = Vec::new();
    for item in items {
        if let Some(score) = pattern.score(Utf32Str::new(&text_of(&item), &mut chars), &mut matcher) {
            found.push((item, score));
        }
    }
    found.sort_by_key(|&(_, score)| std::cmp::Reverse(score));
    found.into_iter().map(|(item, _)| item).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_narrows_the_list_and_selects_the_best_match() {
        let all = ["prewind", "report", "rewind"];
        let mut list = FilteredList::default();
        list.filter(all, ToString::to_string);
        list.go(Motion::Last);
        assert_eq!((list.found(), list.selected()), (&all[..], Some(&"rewind")));

        list.query.replace("REW");
        list.filter(all, ToString::to_string);
        assert_eq!((list.found(), list.selected()), (&["rewind", "prewind"][..], Some(&"rewind")));

        list.query.replace("zoom");
        list.filter(all, ToString::to_string);
        list.go(Motion::Down);
        assert_eq!(list.selected(), None);
    }
}
