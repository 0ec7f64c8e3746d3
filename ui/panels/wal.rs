//! The conversation's steps as WAL would hold them. Some can be dropped before saving.

use std::collections::HashSet;
use std::sync::Arc;

use crossterm::event::KeyCode;
use pi_suite::engine::Event;
use pi_suite::features::wal::{Recording, Step};
use pi_suite::pi::protocol::Level;
use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::Span;

use super::{Hint, Panel, Request, View};
use crate::keymap::Key;
use crate::theme;
use crate::widgets::{self, Field, ListCursor};

#[derive(Default)]
pub struct WalPreview {
    recording: Arc<Recording>,
    dropped: HashSet<usize>,
    selection: ListCursor,
    path: Option<Field>,
}

impl WalPreview {
    pub fn new(view: View) -> Self {
        Self { recording: Arc::clone(view.features.wal.preview()), ..Self::default() }
    }

    fn save(&self, path: &str) -> Vec<Request> {
        let kept = self.recording.steps.iter().enumerate().filter(|(index, _)| !self.dropped.contains(index));
        let recording =
            Recording { steps: kept.map(|(_, step)| step.clone()).collect(), images: self.recording.images };
        vec![Request::Tell(Event::SaveWal(
            recording,
            Some(path.trim()).filter(|path| !path.is_empty()).map(Into::into),
        ))]
    }
}

impl Panel for WalPreview {
    fn title(&self, _view: View) -> String {
        let all = self.recording.steps.len();
        format!("WAL · {} of {}", all - self.dropped.len(), text::count(all, "step"))
    }

    fn hints(&self, _view: View) -> Vec<Hint> {
        match self.path {
            Some(_) => vec![("Enter", "save; empty is tmp/wal/"), ("Esc", "cancel")],
            None => vec![("Space", "drop or keep, also x"), ("s", "save"), ("q", "close"), ("j k", "move")],
        }
    }

    fn draw(&mut self, _view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let note = self
            .recording
            .omission()
            .map(|note| widgets::wrap(&note, area.width, "", theme::warning()))
            .unwrap_or_default();
        let heights = [
            Constraint::Fill(1),
            Constraint::Length(note.len() as u16),
            Constraint::Length(2 * u16::from(self.path.is_some())),
        ];
        let [body, below, prompt] = area.layout(&Layout::vertical(heights));
        widgets::draw_lines(note, below, buffer);
        let steps = &self.recording.steps;
        let (list, detail) = widgets::with_detail(body, steps.len());
        let visible = self.selection.visible(steps.len(), list.height);
        let row = |index: usize| {
            let (mark, text) = match &steps[index] {
                Step::Prompt(text) => ("", text),
                Step::Shell(text) => ("! ", text),
            };

            let (tick, style) =
                if self.dropped.contains(&index) { ("[ ] ", theme::DIM.crossed_out()) } else { ("[x] ", theme::PLAIN) };
            let left = vec![
                tick.into(),
                Span::styled(mark, theme::accent()),
                Span::styled(widgets::fit(text, list.width.into()), style),
            ];
            widgets::selected_if(
                index == self.selection.index,
                focused,
                widgets::ends(left, Span::default(), list.width),
            )
        };
        widgets::draw_lines(visible.map(row), list, buffer);
        let (Step::Prompt(text) | Step::Shell(text)) = steps.get(self.selection.index)?;
        widgets::draw_detail(text, detail, buffer);
        self.path.as_ref()?.draw_prompted("Save as", prompt, buffer)
    }

    fn key(&mut self, _view: View, key: Key) -> Vec<Request> {
        let (all, index) = (self.recording.steps.len(), self.selection.index);
        match (&mut self.path, key.0) {
            (Some(_), KeyCode::Enter) => {
                return self.path.take().map(|path| self.save(&path.text())).unwrap_or_default();
            }
            (Some(_), KeyCode::Esc) => self.path = None,
            (Some(path), _) => path.key(key),
            (None, KeyCode::Esc | KeyCode::Char('q')) => return vec![Request::Leave],
            (None, KeyCode::Char('s')) if self.dropped.len() == all => {
                return vec![Request::Notice(Level::Warning, "Every step is dropped.".to_owned())];
            }
            (None, KeyCode::Char('s')) => self.path = Some(Field::line("")),
            (None, KeyCode::Char(' ' | 'x')) => self.dropped = &self.dropped ^ &HashSet::from([index]),
            _ => {
                self.selection.key(key, all);
            }
        }
        Vec::new()
    }

    fn is_typing(&self) -> bool {
        self.path.is_some()
    }

    fn paste(&mut self, text: &str) {
        if let Some(path) = &mut self.path {
            path.paste(text);
        }
    }

    fn click(&mut self, _view: View, at: Position) {
        self.selection.click(at.y, self.recording.steps.len());
    }

    fn sync(&mut self, view: View) -> Vec<Request> {
        if !Arc::ptr_eq(&self.recording, view.features.wal.preview()) {
            *self = Self::new(view);
        }
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use pi_suite::engine::{Event, Panel};
    use serde_json::json;

    use crate::panels::tests::Desk;

    #[test]
    fn the_preview_with_a_dropped_step() {
        let (mut desk, mut column) = Desk::with_column();
        let content = json!([{"type": "text", "text": "Why does\nthis fail?"}, {"type": "image", "data": ""}]);
        desk.entry(
            json!({"type": "message", "message": {"role": "bashExecution", "command": "cargo test", "exitCode": 1}}),
        );
        desk.entry(json!({"type": "message", "message": {"role": "user", "content": content}}));
        desk.tell(Event::Command("wal preview".into()));
        column.open(Panel::Recording, desk.view());
        desk.press(&mut column, " jsmy file.wal");
        insta::assert_snapshot!(desk.picture(&mut column));
    }
}
