//! What the run panel shows in place of the steps, when the run goes item by item.

use std::ops::Range;

use pi_suite::features::conductor::{Conductor, Live, PlanRun};
use pi_suite::features::report::{ItemStatus, ReportedItem, reported_items};
use pi_suite::features::run::state::ListedStep;
use pi_suite::text;
use ratatui::text::Line;

use super::{item_detail, item_row};
use crate::panels::View;
use crate::panels::run::{self, Happening};
use crate::theme;
use crate::widgets::{self, ListCursor, Motion};

const DETAIL_LINES: usize = 8;

#[derive(Default)]
pub struct ItemList {
    /// Until the user moves it, the selection follows the run.
    selection: Option<ListCursor>,
}

impl ItemList {
    fn selected(&self, items: &[ReportedItem]) -> usize {
        if let Some(selection) = &self.selection {
            return selection.index.min(items.len().saturating_sub(1));
        }
        let is_at_work =
            |item: &ReportedItem| item.status == ItemStatus::Unfinished || item.follow_up_under_way().is_some();
        let current = items.iter().position(is_at_work);
        let of_note = || items.iter().position(|item| item.is_set_aside() || !item.cautions.is_empty());
        current.or_else(of_note).unwrap_or_default()
    }

    /// The lines, and the range of those of the selected item.
    pub fn lines(
        &self,
        view: View,
        conductor: &Conductor,
        focused: bool,
        width: u16,
    ) -> (Vec<Line<'static>>, Range<usize>) {
        let run = conductor.run();
        let items = reported_items(run);
        let selected = self.selected(&items);
        let waits = conductor.waits();
        let mut lines = Vec::new();
        let mut range = 0..0;
        for (place, item) in items.iter().enumerate() {
            let start = lines.len();
            lines.push(widgets::selected_if(focused && place == selected, focused, item_row(item, width)));
            let mut steps = step_lines(view, conductor, Some(item.number), width.saturating_sub(2));
            if let Some(wait) = waits.get(&(item.number - 1)) {
                steps.push(Line::styled(widgets::fit(wait, usize::from(width).saturating_sub(2)), theme::DIM));
            }
            if steps.is_empty() && place == selected && (focused || !run.is_active()) {
                let detail = widgets::wrap(&item_detail(item), width, "  ", theme::DIM);
                lines.extend(detail.into_iter().take(DETAIL_LINES));
            }
            for mut line in steps {
                line.spans.insert(0, "  ".into());
                lines.push(line);
            }
            if place == selected {
                range = start..lines.len();
            }
        }
        // The first check and the last belong to no item.
        let start = lines.len();
        lines.extend(step_lines(view, conductor, None, width));
        if self.selection.is_none() && lines.len() > start {
            range = start..lines.len();
        }
        (lines, range)
    }

    pub fn selected_item<'a>(&self, items: &'a [ReportedItem]) -> Option<&'a ReportedItem> {
        items.get(self.selected(items))
    }

    pub fn go(&mut self, run: &PlanRun, motion: Motion) {
        let items = reported_items(run);
        let mut selection = ListCursor::default();
        selection.select(self.selected(&items), items.len());
        selection.go(motion, items.len());
        self.selection = Some(selection);
    }
}

/// What is being done for the item with this number, or else the step of its that has ended the run.
fn step_lines(view: View, conductor: &Conductor, item: Option<usize>, width: u16) -> Vec<Line<'static>> {
    let run = conductor.run();
    let is_its = |step: &&ListedStep| step.item.map(|index| run.number_of(index)) == item;
    // Several items at work must all stay in view.
    let shown_lines = if run.plan().jobs() > 1 { 1 } else { run::LIVE_LINES };
    for (.., live) in conductor.workers() {
        if let Some(step) = live.step.map(|index| &run.steps[index]).filter(is_its) {
            let mut lines = run::lines_of_step(view, step, &happening(live, shown_lines), width);
            if let Some(title) = &live.dialog {
                lines.extend(widgets::wrap(&format!("waits for your answer: {title}"), width, "  ", theme::warning()));
            }
            return lines;
        }
    }
    let last_check = run.failed_last_check().and(run.steps.last());
    let failed = run.failure().map(|(step, _)| step).or(last_check).filter(is_its);
    failed.map(|step| run::lines_of_step(view, step, &Happening::default(), width)).unwrap_or_default()
}

/// A command shows its output, and the agent its latest tool calls.
fn happening(live: &Live, most_lines: usize) -> Happening {
    let (output, doings) = (live.output.last_lines(most_lines), live.doings.join("\n"));
    let lines = if output.is_empty() { text::last_lines(&doings, most_lines).to_owned() } else { output };
    Happening { lines, retries_at: live.retries_at }
}
