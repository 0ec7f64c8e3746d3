//! The Messages and Commands tabs.

use crossterm::event::KeyCode;
use pi_suite::engine::Event;
use pi_suite::features::workflow::{Number, StepKind, Store, save};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::picker::PickFor;
use super::text_dialog::{TextDialog, TextFor};
use super::{Editor, EditorAction, EditorError, EditorResult, done};
use crate::panels::Request;
use crate::theme;
use crate::widgets::{self, Field, KeyTable};

/// The end of a row names the workflows that use the entry, as in "*1 *3", in at most this many columns.
const USERS_WIDTH: usize = 14;

#[derive(Clone, Copy)]
pub enum EntryAction {
    Add,
    Edit,
    EditOutside,
    Delete,
    Find,
    Run,
}

pub fn keys(is_file: bool) -> KeyTable<EditorAction> {
    use EditorAction::{Entries, ListFiles};
    use EntryAction::*;
    let keys = super::first_keys(Entries(Add), Entries(Edit), Entries(Delete), is_file)
        .unlisted(KeyCode::Delete, Entries(Delete));
    let keys = if is_file {
        keys
    } else {
        keys.on('R', Entries(Run), "send or run, the selected entry").unlisted('F', ListFiles)
    };
    keys.on('E', Entries(EditOutside), "$EDITOR: edit it there").on('/', Entries(Find), "find")
}

impl Editor {
    pub(super) fn act_on_entries(&mut self, action: EntryAction) -> EditorResult {
        let store = self.store();
        let numbers = self.entries(store).numbers();
        let kind = if store == Store::Commands { StepKind::Cmd } else { StepKind::Msg };
        let selected = numbers.get(self.selections[self.tab].index).copied().ok_or(EditorError::NoEntries);
        match action {
            EntryAction::Add if self.file.is_some() => {
                self.dialog = TextDialog::open(TextFor::EntryName, Field::line(""));
            }
            EntryAction::Add => self.open_entry(self.entries(store).next_number())?,
            EntryAction::Edit => self.open_entry(selected?)?,
            EntryAction::EditOutside => {
                let number = selected?;
                self.open_entry(number)?;
                return Ok(vec![Request::Edit(self.entry_text(store, number).unwrap_or_default().to_owned())]);
            }
            EntryAction::Delete => {
                let number = selected?;
                self.entries_mut(store).set(number, None);
                return done(format!("Deleted {}. u undoes it.", self.noun_and_name(store, number)));
            }
            EntryAction::Find => self.open_picker(PickFor::FindEntry(kind)),
            EntryAction::Run => {
                let start = Event::ManualStep(kind, selected?);
                self.check_saved(&[store])?;
                return Ok(vec![Request::Tell(start)]);
            }
        }
        Ok(Vec::new())
    }

    pub(super) fn open_entry(&mut self, number: Number) -> Result<(), EditorError> {
        let store = self.store();
        let opened_with = self.entries(store).get(number).cloned();
        if let (Some(open), Some(text)) = (&self.file, &opened_with)
            && let Some(path) = open.file.message_file(number, text)
        {
            return Err(EditorError::MessageIsAFile(path.to_owned()));
        }
        let name = self.name_of(store, number);
        let field = Field::lines(opened_with.as_deref().unwrap_or_default());
        self.dialog = TextDialog::open(TextFor::Entry { store, number, name, opened_with }, field);
        Ok(())
    }

    pub(super) fn draw_entries(&mut self, store: Store, focused: bool, area: Rect, buffer: &mut Buffer) {
        let numbers = self.entries(store).numbers();
        if numbers.is_empty() {
            return widgets::draw_advice(&EditorError::NoEntries.to_string(), area, buffer);
        }
        let (list, detail) = widgets::with_detail(area, numbers.len());
        let workflow_numbers = self.workflows.numbers();
        let line = |index: usize| self.entry_line(store, numbers[index], &workflow_numbers, list.width);
        let mut cursor = self.selections[self.tab];
        cursor.draw(numbers.len(), focused, list, buffer, line);
        self.selections[self.tab] = cursor;
        widgets::draw_detail(self.entry_text(store, numbers[cursor.index]).unwrap_or_default(), detail, buffer);
    }

    pub(super) fn entry_text(&self, store: Store, number: Number) -> Option<&str> {
        self.entries(store).get(number).map(AsRef::as_ref)
    }

    fn entry_line(&self, store: Store, number: Number, workflow_numbers: &[Number], width: u16) -> Line<'static> {
        let mark = if self.entries(store).edits().contains_key(&number) { "●" } else { " " };
        let label = Span::styled(format!("{:>3}{mark}", self.name_of(store, number)), theme::accent());
        let text = widgets::fit(self.entry_text(store, number).unwrap_or_default(), width.into());
        let workflows = workflow_numbers.iter().filter_map(|user| Some((user, self.workflows.get(*user)?)));
        let user = |user: Number| if self.file.is_some() { "*".to_owned() } else { format!("*{user}") };
        let users: Vec<String> = save::users_of(store, number, workflows).map(user).collect();
        let users = Span::styled(widgets::fit(&users.join(" "), USERS_WIDTH), theme::DIM);
        widgets::ends(vec![label, text.into()], users, width)
    }
}
