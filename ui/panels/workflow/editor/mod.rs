//! The workflow editor: three tabs, each with its own unsaved edits and undo.

mod confirm;
mod dialog;
mod entries;
mod error;
mod file_steps;
mod files;
mod picker;
mod saving;
mod settings;
#[cfg(test)]
mod tests;
mod text_dialog;
mod workflow;

use std::collections::VecDeque;
use std::sync::Arc;

use crossterm::event::KeyCode;
use pi_suite::features::workflow::draft::Draft;
use pi_suite::features::workflow::{Number, Store, Stores, Workflow};
use pi_suite::pi::protocol::Level;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::{Line, Span};

use self::confirm::EditorQuestion;
use self::dialog::{Dialog, DialogAction};
use self::entries::EntryAction;
use self::error::EditorError;
use self::file_steps::FileInEditor;
use self::workflow::WorkflowAction;
use crate::panels::{AnyControls, Controls, Panel, Request, View};
use crate::theme;
use crate::widgets::{self, Key, KeyTable, ListCursor, Motion, Typed};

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

#[derive(Clone)]
pub enum EditorAction {
    Workflow(WorkflowAction),
    Entries(EntryAction),
    Dialog(DialogAction),
    NextTab,
    PreviousTab,
    Move(Motion),
    Save,
    Undo,
    Redo,
    ListFiles,
    Close,
    /// Keep this until the save that is under way has ended.
    Postpone(Typed),
}

/// Returns the keys with which the hints of every tab begin.
fn first_keys(add: EditorAction, edit: EditorAction, delete: EditorAction, is_file: bool) -> KeyTable<EditorAction> {
    KeyTable::new()
        .on('a', add, "add")
        .on('e', edit, "edit, also Enter")
        .also(KeyCode::Enter)
        .on('x', delete, "delete")
        .on('s', EditorAction::Save, if is_file { "save, the whole file" } else { "save, this tab" })
        .also(Key::ctrl('s'))
        .on(KeyCode::Tab, EditorAction::NextTab, "next tab")
        .unlisted(KeyCode::BackTab, EditorAction::PreviousTab)
}

#[derive(Default)]
pub struct Editor {
    /// The present tab, as an index into [`TABS`].
    tab: usize,
    /// The stores and the workflow files, as they were last read.
    library: Option<Arc<Stores>>,
    /// The workflow file that is edited in place of the stores.
    file: Option<Box<FileInEditor>>,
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
            Store::Workflows => format!("Workflow {}", self.name_of(store, self.workflow_number())),
            _ => format!("{}s", store.noun()),
        }
    }

    fn tab_keys(&self) -> KeyTable<EditorAction> {
        let is_file = self.file.is_some();
        let keys = if self.tab == WORKFLOW_TAB { workflow::keys(is_file) } else { entries::keys(is_file) };
        keys.on('u', EditorAction::Undo, "undo")
            .on('U', EditorAction::Redo, "redo, also Ctrl+R")
            .also(Key::ctrl('r'))
            .moves(EditorAction::Move, "move, also the arrows")
            .close(EditorAction::Close, "close, also Esc")
            .also(Key::ctrl('c'))
    }

    fn carry_out(&mut self, action: EditorAction) -> EditorResult {
        let rows = match self.store() {
            Store::Workflows => self.workflow_rows().len(),
            store => self.entries(store).numbers().len(),
        };
        // The list may have become shorter since it was drawn.
        let cursor = &mut self.selections[self.tab];
        cursor.select(cursor.index, rows);
        match action {
            EditorAction::Workflow(action) => return self.act_on_workflow(action),
            EditorAction::Entries(action) => return self.act_on_entries(action),
            EditorAction::Dialog(action) => return self.act_in_dialog(action),
            EditorAction::NextTab => self.tab = (self.tab + 1) % TABS.len(),
            EditorAction::PreviousTab => self.tab = (self.tab + TABS.len() - 1) % TABS.len(),
            EditorAction::Move(motion) => cursor.go(motion, rows),
            EditorAction::Save => return self.save(),
            EditorAction::Undo => return self.undo(),
            EditorAction::Redo => return self.redo(),
            EditorAction::ListFiles => self.dialog = Some(Dialog::files()),
            EditorAction::Close if self.is_any_tab_dirty() => self.ask(EditorQuestion::Close),
            EditorAction::Close => return Ok(self.close()),
            EditorAction::Postpone(typed) => self.backlog.push_back(typed),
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
        done(format!("{verb} a change to {}.", self.noun_and_name(self.store(), number)))
    }

    /// Such as "message 6".
    fn noun_and_name(&self, store: Store, number: Number) -> String {
        format!("{} {}", store.noun().to_lowercase(), self.name_of(store, number))
    }

    /// Shows an item of the present tab.
    fn go_to(&mut self, number: Number) {
        match self.store() {
            Store::Workflows => self.shown_workflow = Some(number),
            store => self.selections[self.tab].index = self.entries(store).numbers().partition_point(|&n| n < number),
        }
    }

    /// The engine runs what the files hold, so unsaved edits in `needed` hold the start back.
    fn check_saved(&self, needed: &[Store]) -> Result<(), EditorError> {
        match needed.iter().find(|&&store| self.is_dirty(store)) {
            Some(&store) => Err(EditorError::Unsaved { tab: self.tab_name(store) }),
            None => Ok(()),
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

impl Controls for Editor {
    type Action = EditorAction;

    fn keys(&self, _view: View) -> KeyTable<EditorAction> {
        let keys = match &self.dialog {
            Some(dialog) => self.dialog_keys(dialog).map(EditorAction::Dialog),
            None => self.tab_keys(),
        };
        if self.saving { keys.diverted(EditorAction::Postpone) } else { keys }
    }

    fn act(&mut self, _view: View, action: EditorAction) -> Vec<Request> {
        self.carry_out(action).unwrap_or_else(|error| Request::warning(&error.to_string()))
    }
}

impl Panel for Editor {
    fn title(&self, _view: View) -> String {
        self.file
            .as_ref()
            .map_or("Workflow editor".to_owned(), |open| format!("Workflow editor: {}.json", open.file.name))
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
            && !self.library.as_ref().is_some_and(|known| Arc::ptr_eq(known, stores))
        {
            requests = self.rebase(stores);
            self.close_saved_file();
        }
        let imported = view.features.library.imported();
        if imported != self.imported && self.file.is_none() {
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
            if self.keys(view).is_question() {
                self.backlog.clear();
                break;
            }
            requests.extend(self.enter(view, typed));
        }
        requests
    }

    fn edited(&mut self, text: String) {
        if let Some(Dialog::Text(dialog)) = &mut self.dialog
            && dialog.is_long()
        {
            dialog.field.replace(&text);
        }
    }

    fn unsaved(&self) -> Option<String> {
        let outer = self.file.as_ref().and_then(|open| open.outer.unsaved_as_json());
        self.unsaved_as_json().into_iter().chain(outer).reduce(|own, outer| own + &outer)
    }
}
