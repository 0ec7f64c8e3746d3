//! What the run panel shows in place of the steps, when the run goes item by item.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyModifiers};
use pi_suite::features::report::{ReportedItem, reported_items};
use pi_suite::features::run::Run;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;

use super::{item_detail, item_row};
use crate::keymap::Key;
use crate::panels::{Hint, Request, View, run};
use crate::theme;
use crate::widgets::{self, Field, ListCursor};

const DETAIL_LINES: usize = 8;

#[derive(Default)]
pub struct ItemList {
    /// Until the user moves it, the selection follows the run.
    selection: Option<ListCursor>,
    screen: ItemsScreen,
}

#[derive(Default)]
enum ItemsScreen {
    #[default]
    List,
    /// The hint for another attempt at the item with this number is being typed.
    Hint(usize, Box<Field>),
}

impl ItemList {
    fn selected(&self, run: &Run, items: &[ReportedItem]) -> usize {
        if let Some(selection) = &self.selection {
            return selection.index.min(items.len().saturating_sub(1));
        }
        let current = items.iter().position(|item| Some(item.number - 1) == run.current_item());
        let of_note = || items.iter().position(|item| item.is_set_aside() || !item.cautions.is_empty());
        current.or_else(of_note).unwrap_or_default()
    }

    /// The lines, and the range of those of the selected item.
    pub fn lines(&self, view: View, run: &Run, focused: bool, width: u16) -> (Vec<Line<'static>>, Range<usize>) {
        let items = reported_items(run);
        let selected = self.selected(run, &items);
        let step = run.current().or(run.failure().map(|(index, _)| index)).filter(|&index| run.shows(index));
        let step_of = |item: Option<usize>| step.filter(|&index| run.program.steps[index].item == item);
        let mut lines = Vec::new();
        let mut range = 0..0;
        for (place, item) in items.iter().enumerate() {
            let start = lines.len();
            lines.push(widgets::selected_if(focused && place == selected, focused, item_row(item, width)));
            if let Some(index) = step_of(Some(item.number - 1)) {
                for mut line in run::lines_of_step(view, run, index, width.saturating_sub(2)) {
                    line.spans.insert(0, "  ".into());
                    lines.push(line);
                }
            } else if place == selected && (focused || !run.is_active()) {
                let detail = widgets::wrap(&item_detail(item), width, "  ", theme::DIM);
                lines.extend(detail.into_iter().take(DETAIL_LINES));
            }
            if place == selected {
                range = start..lines.len();
            }
        }
        // The first check and the review of the whole belong to no item.
        if let Some(index) = step_of(None) {
            let start = lines.len();
            lines.extend(run::lines_of_step(view, run, index, width));
            if self.selection.is_none() {
                range = start..lines.len();
            }
        }
        (lines, range)
    }

    pub fn title(&self) -> Option<String> {
        match &self.screen {
            ItemsScreen::Hint(number, _) => Some(format!("Try item {number} again")),
            ItemsScreen::List => None,
        }
    }

    /// Whether it shows something other than the list, and then has all the keys.
    pub fn covers_list(&self) -> bool {
        !matches!(self.screen, ItemsScreen::List)
    }

    pub fn is_typing(&self) -> bool {
        matches!(self.screen, ItemsScreen::Hint(..))
    }

    pub fn hints(&self, run: &Run) -> Vec<Hint> {
        let items = reported_items(run);
        match (&self.screen, items.get(self.selected(run, &items))) {
            (ItemsScreen::Hint(..), _) => vec![("Enter", "try again"), ("Esc", "cancel")],
            (ItemsScreen::List, Some(item)) if item.is_set_aside() => {
                vec![("Enter", "diff"), ("t", "try again, with a hint"), ("b", "bring back, its changes")]
            }
            (ItemsScreen::List, _) => vec![("Enter", "diff")],
        }
    }

    pub fn draw_cover(&mut self, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        match &mut self.screen {
            ItemsScreen::Hint(_, field) => field.draw_prompted("Hint, if any:", area, buffer),
            ItemsScreen::List => None,
        }
    }

    /// Returns `None` for a key that is the run panel's own.
    pub fn key(&mut self, run: &Run, key: Key) -> Option<Vec<Request>> {
        let mut requests = Vec::new();
        match (&mut self.screen, key.0) {
            (ItemsScreen::List, _) => return self.key_in_list(run, key),
            (_, KeyCode::Esc) => self.screen = ItemsScreen::List,
            (ItemsScreen::Hint(number, field), KeyCode::Enter) => {
                requests.push(Request::command(format!("plan:retry {number} {}", field.text())));
                *self = Self::default();
            }
            (ItemsScreen::Hint(_, field), _) => field.key(key),
        }
        Some(requests)
    }

    fn key_in_list(&mut self, run: &Run, key: Key) -> Option<Vec<Request>> {
        let items = reported_items(run);
        let selected = self.selected(run, &items);
        let item = items.get(selected)?;
        match key {
            Key(KeyCode::Enter, _) => Some(vec![Request::command(format!("changes item {}", item.number))]),
            Key(KeyCode::Char('t'), KeyModifiers::NONE) if item.is_set_aside() => {
                self.screen = ItemsScreen::Hint(item.number, Box::new(Field::line("")));
                Some(Vec::new())
            }
            Key(KeyCode::Char('b'), KeyModifiers::NONE) if item.is_set_aside() => {
                Some(vec![Request::command(format!("plan:restore {}", item.number))])
            }
            _ => {
                let mut selection = ListCursor::default();
                selection.select(selected, items.len());
                let has_moved = selection.key(key, items.len());
                self.selection = has_moved.then_some(selection).or(self.selection.take());
                has_moved.then(Vec::new)
            }
        }
    }

    pub fn paste(&mut self, text: &str) {
        if let ItemsScreen::Hint(_, field) = &mut self.screen {
            field.paste(text);
        }
    }
}
