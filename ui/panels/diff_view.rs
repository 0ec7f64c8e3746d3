//! The diff that a panel opens in place of its list: it asks the engine for it, and shows it once it has come.

use std::sync::Arc;

use pi_suite::diff::FileDiff;
use pi_suite::engine::Event;
use pi_suite::timeline::{Change, NoCheckpoint};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{Hint, Request, View};
use crate::keymap::Key;
use crate::widgets::Page;

pub struct DiffView {
    /// What the diff is of, such as a turn's prompt.
    subject: String,
    /// The engine's diff from which the page was made.
    diff: Option<Arc<Result<Vec<FileDiff>, NoCheckpoint>>>,
    page: Page,
}

impl DiffView {
    pub const HINTS: [Hint; 2] = [("Esc", "back"), ("j k", "scroll")];

    /// The panel passes the request on, and calls [`Self::sync`] from then on.
    pub fn open(subject: String, changes: Vec<Change>) -> (Self, Request) {
        (Self { subject, diff: None, page: Page::plain("Comparing…") }, Request::Tell(Event::Diff(changes)))
    }

    pub fn title(&self) -> String {
        format!("Diff · {}", self.subject)
    }

    pub fn sync(&mut self, view: View) {
        let Some(diff) = view.features.timeline.diff() else { return };
        if self.diff.as_ref().is_some_and(|shown| Arc::ptr_eq(shown, diff)) {
            return;
        }
        self.page = match &**diff {
            Ok(files) if files.is_empty() => Page::plain("No file changed."),
            Ok(files) => Page::diff(files),
            Err(why) => Page::plain(&why.to_string()),
        };
        self.diff = Some(Arc::clone(diff));
    }

    pub fn key(&mut self, key: Key) {
        self.page.key(key);
    }

    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer) {
        self.page.draw(area, buffer);
    }
}
