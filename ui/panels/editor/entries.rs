//! The Messages and Commands tabs.

use crossterm::event::KeyCode;
use pi_suite::workflow::{Number, StepKind, Store, save};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::dialog::{Dialog, Pick};
use super::{Editor, Outcome, done};
use crate::keymap::Key;
use crate::panels::{Hint, Request};
use crate::{theme, widgets};

pub const HINTS: &[Hint] = &[("R", "send or run, the selected entry"), ("E", "$EDITOR: edit it there"), ("/", "find")];

impl Editor {
    pub(super) fn entries_key(&mut self, key: Key) -> Outcome {
        let store = self.store();
        let numbers = self.entries(store).numbers();
        let selection = &mut self.selections[self.tab];
        selection.select(selection.index, numbers.len());
        if selection.key(key, numbers.len()) {
            return Ok(Vec::new());
        }
        let kind = if store == Store::Commands { StepKind::Cmd } else { StepKind::Msg };
        let selected = numbers.get(selection.index).copied().ok_or("There is nothing here yet. Press a to add.");
        match key.0 {
            KeyCode::Char('a') => self.open_entry(self.entries(store).next_number()),
            KeyCode::Char('e') | KeyCode::Enter => self.open_entry(selected?),
            KeyCode::Char('E') => {
                self.open_entry(selected?);
                return Ok(self
                    .entries(store)
                    .get(selected?)
                    .map(|text| Request::Edit(text.to_string()))
                    .into_iter()
                    .collect());
            }
            KeyCode::Char('x') | KeyCode::Delete => {
                self.entries_mut(store).set(selected?, None);
                return done(format!("Deleted {} {}. u undoes it.", store.noun().to_lowercase(), selected?));
            }
            KeyCode::Char('/') => self.dialog = Some(self.picker(Pick::Find, &[kind])),
            KeyCode::Char('R') => return self.run(format!("{kind} {}", selected?), &[store]),
            _ => {}
        }
        Ok(Vec::new())
    }

    fn open_entry(&mut self, number: Number) {
        self.dialog = Some(Dialog::entry(self.store(), number, self.entries(self.store()).get(number).cloned()));
    }

    pub(super) fn draw_entries(&mut self, store: Store, focused: bool, area: Rect, buffer: &mut Buffer) {
        let numbers = self.entries(store).numbers();
        if numbers.is_empty() {
            return widgets::draw_lines(
                widgets::wrap("There is nothing here yet. Press a to add.", area.width, "", theme::DIM),
                area,
                buffer,
            );
        }
        let (list, detail) = widgets::with_detail(area, numbers.len());
        let visible = self.selections[self.tab].visible(numbers.len(), list.height);
        let (draft, selected) = (self.entries(store), self.selections[self.tab].index);
        let workflows = self.workflows.numbers();
        let row = |index: usize| {
            let number = numbers[index];
            let workflows = workflows.iter().filter_map(|user| Some((user, self.workflows.get(*user)?)));
            let marks: Vec<String> = save::users_of(store, number, workflows).map(|user| format!("*{user}")).collect();
            let edited = if draft.edits().contains_key(&number) { "●" } else { " " };
            let text = widgets::fit(draft.get(number).map_or("", |text| text), list.width.into());
            let left = vec![Span::styled(format!("{number:>3}{edited}"), theme::accent()), text.into()];
            let line = widgets::ends(left, Span::styled(widgets::fit(&marks.join(" "), 14), theme::DIM), list.width);
            widgets::selected_if(index == selected, focused, line)
        };
        widgets::draw_lines(visible.map(row), list, buffer);
        widgets::draw_detail(draft.get(numbers[selected]).map_or("", |text| text), detail, buffer);
    }
}
