//! Keeps the editor's drafts in step with the files: taking in changes on disk, and saving.

use std::sync::Arc;

use pi_suite::engine::Event;
use pi_suite::features::workflow::draft::{Draft, Edit, Edits};
use pi_suite::features::workflow::save::Change;
use pi_suite::features::workflow::{Number, Store, StoreError, StoreJob, Stores, Workflow};
use pi_suite::pi::protocol::Level;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::confirm::EditorQuestion;
use super::dialog::Dialog;
use super::{Editor, EditorError, EditorResult, TABS, done};
use crate::panels::Request;

impl Editor {
    pub(super) fn is_dirty(&self, store: Store) -> bool {
        match store {
            Store::Workflows => !self.workflows.edits().is_empty(),
            _ => !self.entries(store).edits().is_empty(),
        }
    }

    pub(super) fn is_any_tab_dirty(&self) -> bool {
        TABS.iter().any(|&store| self.is_dirty(store))
    }

    fn conflicts(&self, store: Store) -> Vec<Number> {
        if store == Store::Workflows { self.workflows.conflicts() } else { self.entries(store).conflicts() }
    }

    /// Returns why the tab's file cannot be used, if it cannot.
    pub(super) fn file_error(&self, store: Store) -> Option<StoreError> {
        let stores = self.stores.as_ref()?;
        if store != Store::Workflows {
            return stores.entries(store).err();
        }
        stores.workflow(self.workflow_number()).err().filter(|error| matches!(error, StoreError::File(_)))
    }

    /// Takes in the stores as they are now. Returns a notice for each newly broken file and each new conflict.
    pub(super) fn rebase(&mut self, stores: &Arc<Stores>) -> Vec<Request> {
        self.library = Some(Arc::clone(stores));
        let stores = &self.file.as_mut().map_or_else(|| Arc::clone(stores), |open| Arc::new(open.as_stores(stores)));
        let old_step = self.step_in_dialog();
        let old_errors = TABS.map(|store| self.file_error(store));
        let old_conflicts = TABS.map(|store| self.conflicts(store));
        let old_warnings = self.stores.as_ref().map(|old| old.warnings()).unwrap_or_default();
        if let Ok(workflows) = &stores.workflows {
            self.workflows.rebase(workflows.clone());
            self.workflows.reserve(stores.invalid_workflows.keys().copied());
        }
        if let Ok(messages) = &stores.messages {
            self.messages.rebase(messages.clone());
        }
        if let Ok(commands) = &stores.commands {
            self.commands.rebase(commands.clone());
        }
        self.stores = Some(Arc::clone(stores));
        if self.shown_workflow.is_none() {
            self.shown_workflow = self.workflows.numbers().first().copied();
        }

        let mut notices = Vec::new();
        // A dialog knows its step only by its place, which may now be another's.
        if self.step_in_dialog() != old_step {
            self.dialog = None;
            notices.push(Request::Notice(Level::Warning, EditorError::StepChangedOnDisk.to_string()));
        }
        for warning in stores.warnings() {
            if !old_warnings.contains(&warning) {
                notices.push(Request::Notice(Level::Warning, warning));
            }
        }
        for (tab, store) in TABS.into_iter().enumerate() {
            if let Some(error) = self.file_error(store)
                && old_errors[tab].as_ref() != Some(&error)
                && (self.file.is_none() || store == Store::Workflows)
            {
                notices.push(Request::Notice(Level::Error, error.to_string()));
            }
            for number in self.conflicts(store) {
                if !old_conflicts[tab].contains(&number) {
                    let (noun, name) = (store.noun(), self.name_of(store, number));
                    let text = format!("{noun} {name} has changed on disk too. Saving will ask which to keep.");
                    notices.push(Request::Notice(Level::Warning, text));
                }
            }
        }
        notices
    }

    /// Saves the present tab or the whole workflow file, or asks about its first conflict.
    pub(super) fn save(&mut self) -> EditorResult {
        if self.file.is_some() {
            match TABS.iter().position(|store| !self.conflicts(*store).is_empty()) {
                Some(tab) => self.tab = tab,
                None if self.is_any_tab_dirty() => return self.save_steps_of_file(),
                None => return done("There is nothing to save."),
            }
        }
        let store = self.store();
        if let Some(&number) = self.conflicts(store).first() {
            self.ask(EditorQuestion::Conflict(number));
            return Ok(Vec::new());
        }
        // Saving creates a new workflow even when nothing has been put into it.
        if store == Store::Workflows && self.workflows.get(self.workflow_number()).is_none() && !self.is_dirty(store) {
            self.workflows.set(self.workflow_number(), Some(Workflow::default()));
        }
        if !self.is_dirty(store) {
            return done("There is nothing to save in this tab.");
        }
        let change = match store {
            Store::Workflows => Change::Workflows(self.workflows.edits().clone()),
            _ => Change::Entries(store, self.entries(store).edits().clone()),
        };
        Ok(self.write(change, format!("the {}s", store.noun().to_lowercase())))
    }

    /// The user has confirmed the deletion, so it is saved at once. Undo brings the workflow back as an unsaved one.
    pub(super) fn delete_workflow(&mut self, number: Number) -> EditorResult {
        self.workflows.set(number, None);
        self.shown_workflow = self.workflows.numbers().first().copied();
        let Some(saved) = self.workflows.saved().get(&number).cloned() else {
            return done(format!("Dropped the new workflow {number}."));
        };
        let edits = Edits::from([(number, Edit { from: Some(saved), to: None })]);
        Ok(self.write(Change::Workflows(edits), format!("the deletion of workflow {number}")))
    }

    fn write(&mut self, change: Change, what: String) -> Vec<Request> {
        self.saving = true;
        vec![Request::Tell(Event::Store(StoreJob::Save { changes: vec![change], what }))]
    }

    /// Returns, as JSON, everything that the user would lose if pi-suite ended now.
    pub(super) fn unsaved_as_json(&self) -> Option<String> {
        let typed = match &self.dialog {
            Some(Dialog::Text(dialog)) => dialog.unsaved(),
            _ => None,
        };
        if typed.is_none() && !self.is_any_tab_dirty() {
            return None;
        }
        let unsaved = match &self.file {
            Some(open) => {
                json!({"file": open.entry.path, "edited": open.file.fields(&self.edited_parts()), "typed": typed})
            }
            None => json!({
                "workflows": edited_items(&self.workflows),
                "messages": edited_items(&self.messages),
                "commands": edited_items(&self.commands),
                "typed": typed,
            }),
        };
        Some(format!("{unsaved:#}\n"))
    }
}

/// Returns each edited item under its number. A deleted one is `null`.
fn edited_items<T: Clone + PartialEq + Serialize>(draft: &Draft<T>) -> Map<String, Value> {
    draft.edits().iter().map(|(number, edit)| (number.to_string(), json!(edit.to))).collect()
}
