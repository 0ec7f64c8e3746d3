//! The Messages and Commands tabs.

use crossterm::event::KeyCode;
use pi_suite::features::workflow::{Number, StepKind, Store, save};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::dialog::Dialog;
use super::picker::PickFor;
use super::text_dialogs::EntryDialog;
use super::{Editor, EditorError, EditorResult, done};
use crate::keymap::Key;
use crate::panels::{Hint, Request};
use crate::{theme, widgets};

pub const HINTS: &[Hint] = &[("R", "send or run, the selected entry"), ("E", "$EDITOR: edit it there"), ("/", "find")];

/// The end of a row names the workflows that use the entry, as in "*1 *3", in at most this many columns.
const USERS_WIDTH: usize = 14;

impl Editor {
    pub(super) fn entries_key(&mut self, key: Key) -> EditorResult {
        let store = self.store();
        let numbers = self.entries(store).numbers();
        let selection = &mut self.selections[self.tab];
        selection.select(selection.index, numbers.len());
        if selection.key(key, numbers.len()) {
            return Ok(Vec::new());
        }
        let kind = if store == Store::Commands { StepKind::Cmd } else { StepKind::Msg };
        let selected = numbers.get(selection.index).copied().ok_or(EditorError::NoEntries);
        match key.0 {
            KeyCode::Char('a') => self.open_entry(self.entries(store).next_number()),
            KeyCode::Char('e') | KeyCode::Enter => self.open_entry(selected?),
            KeyCode::Char('E') => {
                let number = selected?;
                self.open_entry(number);
                if let Some(text) = self.entries(store).get(number) {
                    return Ok(vec![Request::Edit(text.to_string())]);
                }
            }
            KeyCode::Char('x') | KeyCode::Delete => {
                let number = selected?;
                self.entries_mut(store).set(number, None);
                return done(format!("Deleted {} {number}. u undoes it.", store.noun().to_lowercase()));
            }
            KeyCode::Char('/') => self.open_picker(PickFor::FindEntry(kind)),
            KeyCode::Char('R') => return self.run_command(format!("{kind} {}", selected?), &[store]),
            _ => {}
        }
        Ok(Vec::new())
    }

    fn open_entry(&mut self, number: Number) {
        let store = self.store();
        let text = self.entries(store).get(number).cloned();
        self.dialog = Some(Dialog::Entry(Box::new(EntryDialog::new(store, number, text))));
    }

    pub(super) fn draw_entries(&mut self, store: Store, focused: bool, area: Rect, buffer: &mut Buffer) {
        let numbers = self.entries(store).numbers();
        if numbers.is_empty() {
            let advice = widgets::wrap(&EditorError::NoEntries.to_string(), area.width, "", theme::DIM);
            widgets::draw_lines(advice, area, buffer);
            return;
        }
        let (list, detail) = widgets::with_detail(area, numbers.len());
        let visible = self.selections[self.tab].visible(numbers.len(), list.height);
        let selected = self.selections[self.tab].index;
        let workflow_numbers = self.workflows.numbers();
        let mut lines = Vec::new();
        for index in visible {
            let line = self.entry_line(store, numbers[index], &workflow_numbers, list.width);
            lines.push(widgets::selected_if(index == selected, focused, line));
        }
        widgets::draw_lines(lines, list, buffer);
        widgets::draw_detail(self.entry_text(store, numbers[selected]).unwrap_or_default(), detail, buffer);
    }

    pub(super) fn entry_text(&self, store: Store, number: Number) -> Option<&str> {
        self.entries(store).get(number).map(AsRef::as_ref)
    }

    fn entry_line(&self, store: Store, number: Number, workflow_numbers: &[Number], width: u16) -> Line<'static> {
        let mark = if self.entries(store).edits().contains_key(&number) { "●" } else { " " };
        let label = Span::styled(format!("{number:>3}{mark}"), theme::accent());
        let text = widgets::fit(self.entry_text(store, number).unwrap_or_default(), width.into());
        let workflows = workflow_numbers.iter().filter_map(|user| Some((user, self.workflows.get(*user)?)));
        let users: Vec<String> = save::users_of(store, number, workflows).map(|user| format!("*{user}")).collect();
        let users = Span::styled(widgets::fit(&users.join(" "), USERS_WIDTH), theme::DIM);
        widgets::ends(vec![label, text.into()], users, width)
    }
}
