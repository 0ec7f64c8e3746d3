//! The questions that the editor asks before it drops, deletes or overwrites something.

use pi_suite::features::workflow::{Number, Store};

use super::dialog::{Dialog, DialogAction};
use super::{Editor, EditorResult, TABS, done};
use crate::widgets::{Confirmation, Page};

/// A question may quote a message of any size, and only this much of it is laid out.
const MAX_SHOWN_BYTES: usize = 4096;

#[derive(Clone, Copy)]
pub(super) enum EditorQuestion {
    /// Close the editor, and drop the unsaved edits?
    Close,
    /// Delete this workflow?
    Delete(Number),
    /// This item of the present tab has changed on disk too. Which version stays?
    Conflict(Number),
}

impl EditorQuestion {
    /// Returns the label of the answer no.
    pub fn refusal(self) -> &'static str {
        match self {
            Self::Close => "keep editing",
            Self::Delete(_) => "keep",
            Self::Conflict(_) => "not now",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Close => "Unsaved changes",
            Self::Delete(_) => "Delete",
            Self::Conflict(_) => "Changed on disk",
        }
    }
}

impl Editor {
    pub(super) fn ask(&mut self, question: EditorQuestion) {
        self.dialog = Some(Dialog::Question(question));
    }

    pub(super) fn agree(&mut self, question: EditorQuestion) -> EditorResult {
        match question {
            EditorQuestion::Close => Ok(self.close()),
            EditorQuestion::Delete(number) => self.delete_workflow(number),
            EditorQuestion::Conflict(number) => self.settle_conflict(number, true),
        }
    }

    /// Settles one conflict, and goes on with the save that found it.
    pub(super) fn settle_conflict(&mut self, number: Number, keep_mine: bool) -> EditorResult {
        match self.store() {
            Store::Workflows => self.workflows.settle(number, keep_mine),
            store => self.entries_mut(store).settle(number, keep_mine),
        }
        let has_more = if self.file.is_some() { self.is_any_tab_dirty() } else { self.is_dirty(self.store()) };
        if has_more { self.save() } else { done("Took theirs. u brings yours back.") }
    }

    pub(super) fn confirmation(&self, question: EditorQuestion) -> Confirmation<DialogAction> {
        match question {
            EditorQuestion::Close => {
                let unsaved_tabs = TABS.into_iter().filter(|&store| self.is_dirty(store));
                let files: Vec<&str> = unsaved_tabs.map(Store::file_name).collect();
                let files =
                    self.file.as_ref().map_or_else(|| files.join(" and "), |open| format!("{}.json", open.file.name));
                let text = format!("Close, and drop your changes to {files}?");
                Confirmation::new(Page::plain(&text)).answer('y', DialogAction::Submit, "drop them")
            }
            EditorQuestion::Delete(number) => {
                let text = format!("Delete workflow {number} from workflow.json?");
                Confirmation::new(Page::plain(&text)).answer('y', DialogAction::Submit, "delete")
            }
            EditorQuestion::Conflict(number) => {
                let (noun, name) = (self.store().noun(), self.name_of(self.store(), number));
                let theirs = match self.text_on_disk(number) {
                    Some(text) => format!("There it is now:\n\n{}", &text[..text.floor_char_boundary(MAX_SHOWN_BYTES)]),
                    None => "It has been deleted there.".to_owned(),
                };
                let text =
                    format!("{noun} {name} has changed on disk too. u brings back the one you do not keep. {theirs}");
                Confirmation::new(Page::plain(&text)).answer('m', DialogAction::Submit, "keep mine").answer(
                    't',
                    DialogAction::TakeTheirs,
                    "take theirs",
                )
            }
        }
    }

    fn text_on_disk(&self, number: Number) -> Option<String> {
        match self.store() {
            Store::Workflows if let Some(open) = &self.file => open.entry.text.as_deref().map(str::to_owned),
            Store::Workflows => self.workflows.saved().get(&number).map(|saved| serde_json::json!(saved).to_string()),
            store => self.entries(store).saved().get(&number).map(ToString::to_string),
        }
    }
}
