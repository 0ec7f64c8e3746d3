//! The questions that the editor asks before it drops, deletes or overwrites something.

use crossterm::event::KeyCode;
use pi_suite::features::workflow::{Number, Store};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::dialog::{self, Dialog};
use super::{Editor, EditorResult, TABS, done};
use crate::keymap::Key;
use crate::panels::{Hint, Request};
use crate::{theme, widgets};

/// A question may quote a message of any size, and only this much of it is laid out.
const MAX_SHOWN_BYTES: usize = 4096;

#[derive(Clone, Copy)]
pub(super) enum Confirm {
    /// Close the editor, and drop the unsaved edits?
    Close,
    /// Delete this workflow?
    Delete(Number),
    /// This item of the present tab has changed on disk too. Which version stays?
    Conflict(Number),
}

impl Confirm {
    pub fn hints(self) -> Vec<Hint> {
        match self {
            Self::Close => vec![("y", "drop them"), ("n", "keep editing")],
            Self::Delete(_) => vec![("y", "delete"), ("n", "keep")],
            Self::Conflict(_) => vec![("m", "keep mine"), ("t", "take theirs"), ("Esc", "not now")],
        }
    }

    fn title(self) -> &'static str {
        match self {
            Self::Close => "Unsaved changes",
            Self::Delete(_) => "Delete",
            Self::Conflict(_) => "Changed on disk",
        }
    }
}

impl Editor {
    pub(super) fn ask(&mut self, confirm: Confirm) {
        self.dialog = Some(Dialog::Confirm(confirm));
    }

    pub(super) fn confirm_key(&mut self, confirm: Confirm, key: Key) -> EditorResult {
        match (confirm, key.0) {
            (Confirm::Close, KeyCode::Char('y')) => Ok(vec![Request::Leave]),
            (Confirm::Delete(number), KeyCode::Char('y')) => self.delete_workflow(number),
            (Confirm::Conflict(number), KeyCode::Char(side @ ('m' | 't'))) => self.settle_conflict(number, side == 'm'),
            (_, KeyCode::Char('n')) => Ok(Vec::new()),
            _ => {
                self.ask(confirm);
                Ok(Vec::new())
            }
        }
    }

    /// Settles one conflict, and goes on with the save that found it.
    fn settle_conflict(&mut self, number: Number, keep_mine: bool) -> EditorResult {
        match self.store() {
            Store::Workflows => self.workflows.settle(number, keep_mine),
            store => self.entries_mut(store).settle(number, keep_mine),
        }
        if self.is_dirty(self.store()) { self.save() } else { done("Took theirs. u brings yours back.") }
    }

    fn question(&self, confirm: Confirm) -> String {
        match confirm {
            Confirm::Close => {
                let unsaved_tabs = TABS.into_iter().filter(|&store| self.is_dirty(store));
                let files: Vec<&str> = unsaved_tabs.map(Store::file_name).collect();
                format!("Close, and drop your changes to {}?", files.join(" and "))
            }
            Confirm::Delete(number) => format!("Delete workflow {number} from workflow.json?"),
            Confirm::Conflict(number) => {
                let noun = self.store().noun();
                let theirs = match self.text_on_disk(number) {
                    Some(text) => format!("There it is now:\n\n{text}"),
                    None => "It has been deleted there.".to_owned(),
                };
                format!("{noun} {number} has changed on disk too. u brings back the one you do not keep. {theirs}")
            }
        }
    }

    fn text_on_disk(&self, number: Number) -> Option<String> {
        match self.store() {
            Store::Workflows => self.workflows.saved().get(&number).map(|saved| serde_json::json!(saved).to_string()),
            store => self.entries(store).saved().get(&number).map(ToString::to_string),
        }
    }

    pub(super) fn draw_confirm(&self, confirm: Confirm, within: Rect, buffer: &mut Buffer) {
        let question = self.question(confirm);
        let shown = &question[..question.floor_char_boundary(MAX_SHOWN_BYTES)];
        let lines = widgets::wrap(shown, dialog::text_width(within), "", theme::PLAIN);
        let inside = dialog::draw_frame(confirm.title(), lines.len() as u16, within, buffer);
        widgets::draw_lines(lines, inside, buffer);
    }
}
