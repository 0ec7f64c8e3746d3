//! The workflow editor: three tabs, each with its own unsaved edits and undo.

mod confirm;
mod dialog;
mod entries;
mod error;
mod files;
mod picker;
mod saving;
mod settings;
#[cfg(test)]
mod tests;
mod text_dialogs;
mod workflow;

use std::collections::VecDeque;
use std::sync::Arc;

use crossterm::event::{KeyCode, KeyModifiers};
use pi_suite::features::workflow::draft::Draft;
use pi_suite::features::workflow::{Number, Store, Stores, Workflow};
use pi_suite::pi::protocol::Level;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::{Line, Span};

use self::confirm::Confirm;
use self::dialog::Dialog;
use self::error::EditorError;
use crate::keymap::Key;
use crate::panels::{Hint, Panel, Request, View};
use crate::theme;
use crate::widgets::{self, ListCursor};

const TABS: [Store; 3] = [Store::Workflows, Store::Messages, Store::Commands];
const WORKFLOW_TAB: usize = 0;
/// Above the list are the line of tabs and a blank line.
const HEADER_ROWS: u16 = 2;

/// What a key led to: requests, or the reason why it did nothing.
type EditorResult = Result<Vec<Request>, EditorError>;

/// Confirms to the user what a key has done.
fn done(text: impl Into<String>) -> EditorResult {
    Ok(vec![Request::Notice(Level::Info, text.into())])
}

enum Typed {
    Key(Key),
    Paste(String),
}

#[derive(Default)]
pub struct Editor {
    /// The present tab, as an index into [`TABS`].
    tab: usize,
    /// The stores that the drafts lie over.
    stores: Option<Arc<Stores>>,
    workflows: Draft<Workflow>,
    messages: Draft<Arc<str>>,
    commands: Draft<Arc<str>>,
    /// The workflow in the first tab.
    shown_workflow: Option<Number>,
    /// The step whose options are listed below it.
    expanded: Option<workflow::StepPlace>,
    /// The selected row of each tab.
    selections: [ListCursor; 3],
    dialog: Option<Dialog>,
    /// What was typed while a save was under way, and must act on its result.
    backlog: VecDeque<Typed>,
    saving: bool,
    /// The last imported workflow that the editor has switched to.
    imported: Option<Number>,
}

impl Editor {
    /// Returns the store that the present tab edits.
    fn store(&self) -> Store {
        TABS[self.tab]
    }

    fn entries(&self, store: Store) -> &Draft<Arc<str>> {
        if store == Store::Commands { &self.commands } else { &self.messages }
    }

    fn entries_mut(&mut self, store: Store) -> &mut Draft<Arc<str>> {
        if store == Store::Commands { &mut self.commands } else { &mut self.messages }
    }

    fn tab_name(&self, store: Store) -> String {
        match store {
            Store::Workflows => format!("Workflow {}", self.workflow_number()),
            _ => format!("{}s", store.noun()),
        }
    }

    fn type_in(&mut self, typed: Typed) -> Vec<Request> {
        if self.saving {
            self.backlog.push_back(typed);
            return Vec::new();
        }
        let outcome = match typed {
            Typed::Paste(text) => {
                self.paste_into_dialog(&text);
                Ok(Vec::new())
            }
            Typed::Key(key) => match self.dialog.take() {
                Some(dialog) => self.dialog_key(dialog, key),
                None => self.list_key(key),
            },
        };
        outcome.unwrap_or_else(|error| vec![Request::Notice(Level::Warning, error.to_string())])
    }

    /// Handles a key while no dialog is open.
    fn list_key(&mut self, key: Key) -> EditorResult {
        match key {
            Key(KeyCode::Tab, _) => self.tab = (self.tab + 1) % TABS.len(),
            Key(KeyCode::BackTab, _) => self.tab = (self.tab + TABS.len() - 1) % TABS.len(),
            Key(KeyCode::Char('q') | KeyCode::Esc, _) | Key(KeyCode::Char('c'), KeyModifiers::CONTROL) => {
                if !self.is_any_tab_dirty() {
                    return Ok(vec![Request::Leave]);
                }
                self.ask(Confirm::Close);
            }
            Key(KeyCode::Char('s'), KeyModifiers::NONE | KeyModifiers::CONTROL) => return self.save(),
            Key(KeyCode::Char('F'), _) => self.dialog = Some(Dialog::Files(ListCursor::default())),
            Key(KeyCode::Char('u'), KeyModifiers::NONE) => return self.undo(),
            Key(KeyCode::Char('U'), _) | Key(KeyCode::Char('r'), KeyModifiers::CONTROL) => return self.redo(),
            Key(_, KeyModifiers::NONE) if self.tab == WORKFLOW_TAB => return self.workflow_key(key),
            Key(_, KeyModifiers::NONE) => return self.entries_key(key),
            _ => {}
        }
        Ok(Vec::new())
    }

    fn undo(&mut self) -> EditorResult {
        let changed = match self.store() {
            Store::Workflows => self.workflows.undo(),
            store => self.entries_mut(store).undo(),
        };
        self.show_changed("Undid", changed.ok_or(EditorError::NothingToUndo)?)
    }

    fn redo(&mut self) -> EditorResult {
        let changed = match self.store() {
            Store::Workflows => self.workflows.redo(),
            store => self.entries_mut(store).redo(),
        };
        self.show_changed("Redid", changed.ok_or(EditorError::NothingToRedo)?)
    }

    fn show_changed(&mut self, verb: &str, number: Number) -> EditorResult {
        self.go_to(number);
        done(format!("{verb} a change to {} {number}.", self.store().noun().to_lowercase()))
    }

    /// Shows an item of the present tab.
    fn go_to(&mut self, number: Number) {
        match self.store() {
            Store::Workflows => self.shown_workflow = Some(number),
            store => self.selections[self.tab].index = self.entries(store).numbers().partition_point(|&n| n < number),
        }
    }

    /// Runs a slash command, which reads the files and so must not be misled by unsaved edits in `needed`.
    fn run_command(&self, line: String, needed: &[Store]) -> EditorResult {
        match needed.iter().find(|&&store| self.is_dirty(store)) {
            Some(&store) => Err(EditorError::Unsaved { tab: self.tab_name(store) }),
            None => Ok(vec![Request::command(line)]),
        }
    }

    fn tab_label(&self, store: Store) -> Span<'static> {
        let name = self.tab_name(store);
        let mark = if self.is_dirty(store) { " ●" } else { "" };
        if store == self.store() {
            Span::styled(format!("[{name}{mark}]"), theme::accent().bold())
        } else {
            Span::styled(format!(" {name}{mark} "), theme::DIM)
        }
    }

    /// Returns the tab whose label is drawn in this column.
    fn tab_at(&self, column: u16) -> Option<usize> {
        let mut label_end = 0;
        for (tab, store) in TABS.into_iter().enumerate() {
            label_end += self.tab_label(store).width();
            if usize::from(column) < label_end {
                return Some(tab);
            }
        }
        None
    }
}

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
        let error = match self.file_error(self.store()) {
            Some(error) => {
                let text = format!("{error}\nThis tab cannot be saved until the file is mended.");
                widgets::wrap(&text, area.width, "", theme::error())
            }
            None => Vec::new(),
        };
        let rows = [Constraint::Length(HEADER_ROWS), Constraint::Fill(1), Constraint::Length(error.len() as u16)];
        let [header, body, footer] = area.layout(&Layout::vertical(rows));
        let tabs: Line = TABS.into_iter().map(|store| self.tab_label(store)).collect();
        widgets::draw_lines([tabs], header, buffer);
        widgets::draw_lines(error, footer, buffer);
        match self.store() {
            Store::Workflows => self.draw_workflow(focused, body, buffer),
            store => self.draw_entries(store, focused, body, buffer),
        }
        self.draw_dialog(area, buffer)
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
        if self.dialog.is_some() {
            return;
        }
        if at.y >= HEADER_ROWS {
            // The selection is brought within the list when that is next drawn.
            self.selections[self.tab].click(at.y - HEADER_ROWS, usize::MAX);
        } else if let Some(tab) = self.tab_at(at.x) {
            self.tab = tab;
        }
    }

    fn sync(&mut self, view: View) -> Vec<Request> {
        let mut requests = Vec::new();
        if let Ok(stores) = view.features.library.stores()
            && !self.stores.as_ref().is_some_and(|known| Arc::ptr_eq(known, stores))
        {
            requests = self.rebase(stores);
            self.close_saved_file();
        }
        let imported = view.features.library.imported();
        if imported != self.imported {
            self.imported = imported;
            self.shown_workflow = imported;
            self.tab = WORKFLOW_TAB;
        }
        if !view.engine.underway().storing {
            self.saving = false;
        }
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
        match &mut self.dialog {
            Some(Dialog::Entry(entry)) => entry.field.replace(&text),
            Some(Dialog::FileText(file)) => file.field.replace(&text),
            _ => {}
        }
    }

    fn unsaved(&self) -> Option<String> {
        self.unsaved_as_json()
    }
}
