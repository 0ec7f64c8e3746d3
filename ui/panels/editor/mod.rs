//! The workflow editor: three tabs, each with its own unsaved edits and undo.

mod dialog;
mod entries;
mod settings;
#[cfg(test)]
mod tests;
mod workflow;

use std::collections::VecDeque;
use std::sync::Arc;

use crossterm::event::{KeyCode, KeyModifiers};
use pi_suite::engine::{Event, StoreJob};
use pi_suite::pi::protocol::Level;
use pi_suite::workflow::draft::Draft;
use pi_suite::workflow::save::Change;
use pi_suite::workflow::{Number, Store, Stores, Workflow};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::{Line, Span};
use serde_json::json;

use self::dialog::{Confirm, Dialog};
use super::{Hint, Panel, Request, View};
use crate::keymap::Key;
use crate::theme;
use crate::widgets::{self, Selection};

const TABS: [Store; 3] = [Store::Workflows, Store::Messages, Store::Commands];

/// What a key led to: requests, or the reason why it did nothing.
type Outcome = Result<Vec<Request>, String>;

fn done(text: impl Into<String>) -> Outcome {
    Ok(vec![Request::Notice(Level::Info, text.into())])
}

enum Typed {
    Key(Key),
    Paste(String),
}

#[derive(Default)]
pub struct Editor {
    tab: usize,
    /// The stores that the drafts lie over.
    stores: Option<Arc<Stores>>,
    workflows: Draft<Workflow>,
    messages: Draft<Arc<str>>,
    commands: Draft<Arc<str>>,
    /// The workflow in the first tab.
    number: Option<Number>,
    /// The selected step shows its options.
    expanded: Option<workflow::Place>,
    selections: [Selection; 3],
    dialog: Option<Dialog>,
    /// What was typed while a save was under way, and must act on its result.
    backlog: VecDeque<Typed>,
    saving: bool,
    /// The last import that it has shown.
    imported: Option<Number>,
}

impl Editor {
    fn store(&self) -> Store {
        TABS[self.tab]
    }

    fn entries(&self, store: Store) -> &Draft<Arc<str>> {
        if store == Store::Commands { &self.commands } else { &self.messages }
    }

    fn entries_mut(&mut self, store: Store) -> &mut Draft<Arc<str>> {
        if store == Store::Commands { &mut self.commands } else { &mut self.messages }
    }

    fn is_dirty(&self, store: Store) -> bool {
        match store {
            Store::Workflows => !self.workflows.edits().is_empty(),
            _ => !self.entries(store).edits().is_empty(),
        }
    }

    fn conflicts(&self, store: Store) -> Vec<Number> {
        if store == Store::Workflows { self.workflows.conflicts() } else { self.entries(store).conflicts() }
    }

    /// Why the tab's file cannot be used.
    fn file_error(&self, store: Store) -> Option<String> {
        let stores = self.stores.as_ref()?;
        let error = if store == Store::Workflows { stores.all_workflows().err() } else { stores.entries(store).err() };
        error.map(|error| error.to_string())
    }

    fn tab_name(&self, store: Store) -> String {
        let name = if store == Store::Workflows {
            format!("Workflow {}", self.number())
        } else {
            format!("{}s", store.noun())
        };
        if self.is_dirty(store) { name + " ●" } else { name }
    }

    /// Takes in the stores as they are now, and tells of what that means for the edits.
    fn rebase(&mut self, stores: &Arc<Stores>) -> Vec<Request> {
        let before = TABS.map(|store| (self.file_error(store), self.conflicts(store)));
        stores.workflows.iter().for_each(|workflows| self.workflows.rebase(workflows.clone()));
        stores.messages.iter().for_each(|messages| self.messages.rebase(messages.clone()));
        stores.commands.iter().for_each(|commands| self.commands.rebase(commands.clone()));
        self.stores = Some(Arc::clone(stores));
        self.number = self.number.or(self.workflows.numbers().first().copied());
        let mut notices = Vec::new();
        for (store, (error, conflicts)) in TABS.into_iter().zip(before) {
            let broken = self.file_error(store).filter(|now| error.as_ref() != Some(now));
            notices.extend(broken.map(|error| Request::Notice(Level::Error, error)));
            for number in self.conflicts(store).into_iter().filter(|number| !conflicts.contains(number)) {
                let text = format!("{} {number} has changed on disk too. Saving will ask which to keep.", store.noun());
                notices.push(Request::Notice(Level::Warning, text));
            }
        }
        notices
    }

    fn type_in(&mut self, typed: Typed) -> Vec<Request> {
        if self.saving {
            self.backlog.push_back(typed);
            return Vec::new();
        }
        let outcome = match (typed, self.dialog.take()) {
            (Typed::Paste(text), dialog) => {
                self.dialog = dialog.map(|dialog| self.paste_into(dialog, &text));
                Ok(Vec::new())
            }
            (Typed::Key(key), Some(dialog)) => self.dialog_key(dialog, key),
            (Typed::Key(key), None) => self.list_key(key),
        };
        outcome.unwrap_or_else(|why| vec![Request::Notice(Level::Warning, why)])
    }

    fn list_key(&mut self, key: Key) -> Outcome {
        let store = self.store();
        match key {
            Key(KeyCode::Tab, _) => self.tab = (self.tab + 1) % TABS.len(),
            Key(KeyCode::BackTab, _) => self.tab = (self.tab + TABS.len() - 1) % TABS.len(),
            Key(KeyCode::Char('q') | KeyCode::Esc, _) | Key(KeyCode::Char('c'), KeyModifiers::CONTROL) => {
                if !TABS.iter().any(|&store| self.is_dirty(store)) {
                    return Ok(vec![Request::Leave]);
                }
                self.dialog = Some(Dialog::Confirm(Confirm::Close));
            }
            Key(KeyCode::Char('s'), KeyModifiers::NONE | KeyModifiers::CONTROL) => return self.save(),
            Key(KeyCode::Char('u'), KeyModifiers::NONE) => return self.step_history(false),
            Key(KeyCode::Char('U'), _) | Key(KeyCode::Char('r'), KeyModifiers::CONTROL) => {
                return self.step_history(true);
            }
            Key(_, KeyModifiers::NONE) if store == Store::Workflows => return self.workflow_key(key),
            Key(_, KeyModifiers::NONE) => return self.entries_key(key),
            _ => {}
        }
        Ok(Vec::new())
    }

    fn step_history(&mut self, forward: bool) -> Outcome {
        let store = self.store();
        let changed = match (store, forward) {
            (Store::Workflows, false) => self.workflows.undo(),
            (Store::Workflows, true) => self.workflows.redo(),
            (_, false) => self.entries_mut(store).undo(),
            (_, true) => self.entries_mut(store).redo(),
        };
        let (verb, past) = if forward { ("redo", "Redid") } else { ("undo", "Undid") };
        let number = changed.ok_or_else(|| format!("There is nothing to {verb} in this tab."))?;
        self.go_to(number);
        done(format!("{past} a change to {} {number}.", store.noun().to_lowercase()))
    }

    /// Shows an item of the present tab.
    fn go_to(&mut self, number: Number) {
        match self.store() {
            Store::Workflows => self.number = Some(number),
            store => self.selections[self.tab].index = self.entries(store).numbers().partition_point(|&n| n < number),
        }
    }

    fn save(&mut self) -> Outcome {
        let store = self.store();
        if let Some(&number) = self.conflicts(store).first() {
            self.dialog = Some(Dialog::Confirm(Confirm::Conflict(number)));
            return Ok(Vec::new());
        }
        if store == Store::Workflows && self.workflows.get(self.number()).is_none() && !self.is_dirty(store) {
            self.workflows.set(self.number(), Some(Workflow::default()));
        }
        let change = match store {
            _ if !self.is_dirty(store) => return done("There is nothing to save in this tab."),
            Store::Workflows => Change::Workflows(self.workflows.edits().clone()),
            _ => Change::Entries(store, self.entries(store).edits().clone()),
        };
        Ok(self.write(change, format!("the {}s", store.noun().to_lowercase())))
    }

    fn write(&mut self, change: Change, what: String) -> Vec<Request> {
        self.saving = true;
        vec![Request::Tell(Event::Store(StoreJob::Save { changes: vec![change], what }))]
    }

    /// Runs a slash command, which reads the files and so must not be misled by unsaved edits in `needed`.
    fn run(&self, line: String, needed: &[Store]) -> Outcome {
        match needed.iter().find(|&&store| self.is_dirty(store)) {
            Some(&store) => Err(format!("Save the {} tab first.", self.tab_name(store).trim_end_matches(" ●"))),
            None => Ok(vec![Request::command(line)]),
        }
    }

    fn tab_labels(&self) -> impl Iterator<Item = Span<'static>> {
        TABS.into_iter().map(|store| match store == self.store() {
            true => Span::styled(format!("[{}]", self.tab_name(store)), theme::accent().bold()),
            false => Span::styled(format!(" {} ", self.tab_name(store)), theme::DIM),
        })
    }
}

/// The lines above the list: the tabs, and a blank one.
const HEADER_ROWS: u16 = 2;

impl Panel for Editor {
    fn title(&self, _view: View) -> String {
        "Workflow editor".to_owned()
    }

    fn hints(&self, _view: View) -> Vec<Hint> {
        if let Some(dialog) = &self.dialog {
            return dialog.hints();
        }
        let own = if self.store() == Store::Workflows { workflow::HINTS } else { entries::HINTS };
        let first =
            [("a", "add"), ("e", "edit, also Enter"), ("x", "delete"), ("s", "save, this tab"), ("Tab", "next tab")];
        let last =
            [("u", "undo"), ("U", "redo, also Ctrl+R"), ("j k", "move, also the arrows"), ("q", "close, also Esc")];
        [&first, own, &last].concat()
    }

    fn draw(&mut self, _view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let error = self.file_error(self.store()).map(|error| {
            widgets::wrap(
                &format!("{error}\nThis tab cannot be saved until the file is mended."),
                area.width,
                "",
                theme::error(),
            )
        });
        let error = error.unwrap_or_default();
        let rows = [Constraint::Length(HEADER_ROWS), Constraint::Fill(1), Constraint::Length(error.len() as u16)];
        let [header, body, footer] = area.layout(&Layout::vertical(rows));
        widgets::draw_lines([self.tab_labels().collect::<Line>()], header, buffer);
        widgets::draw_lines(error, footer, buffer);
        match self.store() {
            Store::Workflows => self.draw_workflow(focused, body, buffer),
            store => self.draw_entries(store, focused, body, buffer),
        }
        let mut dialog = self.dialog.take()?;
        let cursor = self.draw_dialog(&mut dialog, area, buffer);
        self.dialog = Some(dialog);
        cursor
    }

    fn key(&mut self, _view: View, key: Key) -> Vec<Request> {
        self.type_in(Typed::Key(key))
    }

    fn is_asking(&self, _view: View) -> bool {
        matches!(self.dialog, Some(Dialog::Confirm(_)))
    }

    fn is_typing(&self) -> bool {
        self.dialog.is_some() || self.saving
    }

    fn paste(&mut self, text: &str) {
        self.type_in(Typed::Paste(text.to_owned()));
    }

    fn click(&mut self, _view: View, at: Position) {
        match at.y.checked_sub(HEADER_ROWS) {
            _ if self.dialog.is_some() => {}
            Some(row) => self.selections[self.tab].click(row, usize::MAX),
            None => {
                let mut ends = self.tab_labels().scan(0, |end, label| {
                    *end += label.width();
                    Some(*end)
                });
                let clicked = ends.position(|end| usize::from(at.x) < end);
                drop(ends);
                self.tab = clicked.unwrap_or(self.tab);
            }
        }
    }

    fn sync(&mut self, view: View) -> Vec<Request> {
        let fresh =
            view.engine.stores().ok().filter(|now| self.stores.as_ref().is_none_or(|old| !Arc::ptr_eq(old, now)));
        let mut requests = fresh.map(|stores| self.rebase(stores)).unwrap_or_default();
        if std::mem::replace(&mut self.imported, view.engine.imported()) != self.imported {
            (self.tab, self.number) = (0, self.imported);
        }
        self.saving &= view.engine.is_storing();
        while !self.saving
            && let Some(typed) = self.backlog.pop_front()
        {
            // What was typed during the save cannot answer a question that has only just come up.
            if self.is_asking(view) {
                self.backlog.clear();
                break;
            }
            requests.extend(self.type_in(typed));
        }
        requests
    }

    fn edited(&mut self, text: String) {
        if let Some(Dialog::Text { field, .. }) = &mut self.dialog {
            field.replace(&text);
        }
    }

    fn unsaved(&self) -> Option<String> {
        let edits =
            |store| self.entries(store).edits().iter().map(|(n, edit)| (n.to_string(), json!(edit.to))).collect();
        let workflows = self.workflows.edits().iter().map(|(n, edit)| (n.to_string(), json!(edit.to))).collect();
        let typed = self.dialog.as_ref().and_then(Dialog::unsaved);
        let [workflows, messages, commands]: [serde_json::Map<_, _>; 3] =
            [workflows, edits(Store::Messages), edits(Store::Commands)];
        let all = json!({"workflows": workflows, "messages": messages, "commands": commands, "typed": typed});
        (typed.is_some() || TABS.iter().any(|&store| self.is_dirty(store))).then(|| format!("{all:#}\n"))
    }
}
