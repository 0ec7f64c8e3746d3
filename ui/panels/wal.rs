//! The conversation's steps as WAL would hold them. Some can be dropped before saving.

use std::collections::HashSet;
use std::sync::Arc;

use pi_suite::engine::Event;
use pi_suite::features::wal::{Recording, Step};
use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::{Controls, Panel, Request, View};
use crate::theme;
use crate::widgets::{self, Field, KeyTable, ListCursor, Motion, Typed};

#[derive(Default)]
pub struct WalPreview {
    recording: Arc<Recording>,
    dropped: HashSet<usize>,
    selection: ListCursor,
    path: Option<Field>,
}

#[derive(Clone)]
pub enum WalAction {
    DropOrKeep,
    AskForPath,
    Move(Motion),
    Close,
    Type(Typed),
    Save,
    Cancel,
}

fn step_line(step: &Step, is_dropped: bool, width: u16) -> Line<'static> {
    let (mark, text) = match step {
        Step::Prompt(text) => ("", text),
        Step::Shell(text) => ("! ", text),
    };
    let style = if is_dropped { theme::DIM.crossed_out() } else { theme::PLAIN };
    let tick = format!("{} ", widgets::tick_mark(!is_dropped));
    let text = Span::styled(widgets::fit(text, width.into()), style);
    widgets::row(vec![tick.into(), Span::styled(mark, theme::accent()), text], width)
}

impl WalPreview {
    pub fn new(view: View) -> Self {
        Self { recording: Arc::clone(view.features.wal.preview()), ..Self::default() }
    }

    fn save(&mut self) -> Vec<Request> {
        let Some(typed) = self.path.take().map(|field| field.text()) else { return Vec::new() };
        let path = if typed.trim().is_empty() { None } else { Some(typed.trim().into()) };
        let kept = self.recording.steps.iter().enumerate().filter(|(index, _)| !self.dropped.contains(index));
        let steps = kept.map(|(_, step)| step.clone()).collect();
        vec![Request::Tell(Event::SaveWal(Recording { steps, images: self.recording.images }, path))]
    }
}

impl Controls for WalPreview {
    type Action = WalAction;

    fn keys(&self, _view: View) -> KeyTable<WalAction> {
        use WalAction::*;
        if self.path.is_some() {
            return KeyTable::prompt(Save, "save; empty is tmp/wal/", Cancel, Type);
        }
        KeyTable::new()
            .on(' ', DropOrKeep, "drop or keep, also x")
            .also('x')
            .on('s', AskForPath, "save")
            .close(Close, "close")
            .moves(Move, "move")
    }

    fn act(&mut self, _view: View, action: WalAction) -> Vec<Request> {
        let count = self.recording.steps.len();
        match action {
            WalAction::DropOrKeep => self.dropped = &self.dropped ^ &HashSet::from([self.selection.index]),
            WalAction::AskForPath if self.dropped.len() == count => return Request::warning("Every step is dropped."),
            WalAction::AskForPath => self.path = Some(Field::line("")),
            WalAction::Move(motion) => self.selection.go(motion, count),
            WalAction::Close => return vec![Request::Leave],
            WalAction::Type(typed) if let Some(path) = &mut self.path => path.enter(typed),
            WalAction::Type(_) => {}
            WalAction::Save => return self.save(),
            WalAction::Cancel => self.path = None,
        }
        Vec::new()
    }
}

impl Panel for WalPreview {
    fn title(&self, _view: View) -> String {
        let all = self.recording.steps.len();
        format!("WAL · {} of {}", all - self.dropped.len(), text::count(all, "step"))
    }

    fn draw(&mut self, _view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let (mut body, prompt) = widgets::split_bottom(area, if self.path.is_some() { 2 } else { 0 });
        if let Some(omission) = self.recording.omission() {
            body = widgets::draw_footer(widgets::wrap(&omission, area.width, "", theme::warning()), body, buffer);
        }
        let steps = &self.recording.steps;
        let (list, detail) = widgets::with_detail(body, steps.len());
        self.selection.draw(steps.len(), focused, list, buffer, |index| {
            step_line(&steps[index], self.dropped.contains(&index), list.width)
        });
        let (Step::Prompt(text) | Step::Shell(text)) = steps.get(self.selection.index)?;
        widgets::draw_detail(text, detail, buffer);
        self.path.as_ref()?.draw_prompted("Save as", prompt, buffer)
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
