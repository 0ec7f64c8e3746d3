//! What the run panel shows in place of the steps, when the run goes item by item.

use std::ops::Range;

use pi_suite::features::report::{ReportedItem, reported_items};
use pi_suite::features::run::Run;
use ratatui::text::Line;

use super::{item_detail, item_row};
use crate::panels::{View, run};
use crate::theme;
use crate::widgets::{self, ListCursor, Motion};

const DETAIL_LINES: usize = 8;

#[derive(Default)]
pub struct ItemList {
    /// Until the user moves it, the selection follows the run.
    selection: Option<ListCursor>,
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

    pub fn selected_item(&self, run: &Run) -> Option<ReportedItem> {
        let items = reported_items(run);
        items.get(self.selected(run, &items)).cloned()
    }

    pub fn go(&mut self, run: &Run, motion: Motion) {
        let items = reported_items(run);
        let mut selection = ListCursor::default();
        selection.select(self.selected(run, &items), items.len());
        selection.go(motion, items.len());
        self.selection = Some(selection);
    }
}
