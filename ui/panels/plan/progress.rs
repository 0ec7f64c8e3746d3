//! The steps of the plan that is being carried out, under their headings. The user can tick, untick and skip them.

use pi_suite::features::conductor::listing::Listing;
use pi_suite::features::plan::{Decision, PlanPhase, StepId, StepStatus, TrackedStep, markdown};
use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::{decide, warning_lines};
use crate::panels::{Controls, Panel, Request, View};
use crate::theme;
use crate::widgets::{self, KeyTable, ListCursor, Motion, Viewport};

#[derive(Default)]
pub struct PlanProgress {
    cursor: ListCursor,
    /// The step that the cursor stays on when the plan is edited. With none, the cursor goes to the first open step.
    selected: Option<StepId>,
    viewport: Viewport,
}

#[derive(Clone)]
pub enum ProgressAction {
    Toggle(StepStatus),
    StopTracking,
    Move(Motion),
    Leave,
}

#[derive(PartialEq)]
enum ProgressRow<'a> {
    Heading(&'a str),
    /// The step at this position in the plan.
    Step(usize),
}

/// A heading that all the steps share says nothing, and gets no row.
fn rows_of(steps: &[TrackedStep]) -> Vec<ProgressRow<'_>> {
    let Some(first) = steps.first() else { return Vec::new() };
    let all_share_headings = steps.iter().all(|tracked| tracked.step.headings == first.step.headings);
    let mut above: &[String] = if all_share_headings { &first.step.headings } else { &[] };
    let mut rows = Vec::new();
    for (position, tracked) in steps.iter().enumerate() {
        let headings = &tracked.step.headings;
        let shared = headings.iter().zip(above).take_while(|(new, old)| new == old).count();
        rows.extend(headings[shared..].iter().map(|heading| ProgressRow::Heading(heading)));
        rows.push(ProgressRow::Step(position));
        above = headings;
    }
    rows
}

fn step_line(tracked: &TrackedStep, position: usize, is_next: bool, width: u16) -> Line<'static> {
    let (mark, colour, body) = match tracked.status {
        StepStatus::Done => ("✓", theme::success(), theme::DIM),
        StepStatus::Skipped => ("–", theme::warning(), theme::DIM),
        StepStatus::Open if is_next => ("▶", theme::accent(), theme::STRONG),
        StepStatus::Open => ("·", theme::DIM, theme::PLAIN),
    };
    let indent = "  ".repeat(tracked.step.depth);
    let label = format!(" {} {indent}{}", position + 1, widgets::fit(&tracked.step.text, width.into()));
    let note =
        if tracked.status == StepStatus::Skipped { Span::styled("skipped", theme::DIM) } else { Span::default() };
    widgets::ends(vec![Span::styled(mark, colour), Span::styled(label, body)], note, width)
}

/// The lines below the steps: what may be wrong with the plan, and what waits for it.
fn footer(view: View, steps: &[TrackedStep], width: u16) -> Vec<Line<'static>> {
    let state = view.features.plan.state();
    let mut lines = warning_lines(&Listing::of_plan(state.text()), width);
    let open = steps.iter().filter(|step| step.is_open()).count();
    if steps.is_empty() {
        lines.extend(widgets::wrap("The plan has no steps, so it ends with the turn.", width, "", theme::DIM));
    } else if state.then_review.is_some() {
        let waits = format!("The review waits for {}.", text::count(open, "open step"));
        lines.extend(widgets::wrap(&waits, width, "", theme::DIM));
    }
    lines
}

impl PlanProgress {
    fn select(&mut self, position: usize, steps: &[TrackedStep]) {
        self.cursor.select(position, steps.len());
        self.selected = steps.get(self.cursor.index).map(|tracked| tracked.step.id.clone());
    }

    fn follow_selected(&mut self, steps: &[TrackedStep]) {
        let position = match &self.selected {
            Some(id) => steps.iter().position(|tracked| tracked.step.id == *id),
            None => steps.iter().position(TrackedStep::is_open),
        };
        self.select(position.unwrap_or(self.cursor.index), steps);
    }

    /// Gives the selected step this status, or reopens it if it has it already.
    fn toggle(&self, steps: &[TrackedStep], status: StepStatus) -> Vec<Request> {
        let Some(tracked) = steps.get(self.cursor.index) else { return Vec::new() };
        let status = if tracked.status == status { StepStatus::Open } else { status };
        vec![decide(Decision::Mark(tracked.step.id.clone(), status))]
    }
}

impl Controls for PlanProgress {
    type Action = ProgressAction;

    fn keys(&self, _view: View) -> KeyTable<ProgressAction> {
        use ProgressAction::*;
        KeyTable::new()
            .on(' ', Toggle(StepStatus::Done), "tick, or untick")
            .on('n', Toggle(StepStatus::Skipped), "skip, or take the skip back")
            .back(Leave, "back, to pi")
            .moves(Move, "move")
            .on('X', StopTracking, "stop tracking")
    }

    fn act(&mut self, view: View, action: ProgressAction) -> Vec<Request> {
        let steps = view.features.plan.state().steps();
        self.follow_selected(&steps);
        match action {
            ProgressAction::Toggle(status) => self.toggle(&steps, status),
            ProgressAction::StopTracking => vec![Request::Leave, decide(Decision::Abort)],
            ProgressAction::Leave => vec![Request::Leave],
            ProgressAction::Move(motion) => {
                self.cursor.go(motion, steps.len());
                self.select(self.cursor.index, &steps);
                Vec::new()
            }
        }
    }
}

impl Panel for PlanProgress {
    fn title(&self, view: View) -> String {
        let state = view.features.plan.state();
        format!("Plan {} · {}", state.fraction(), markdown::title(&state.text()))
    }

    fn rows(&self, view: View, width: u16) -> u16 {
        let state = view.features.plan.state();
        if state.phase != PlanPhase::Executing {
            return 0;
        }
        let steps = state.steps();
        let rows = rows_of(&steps).len() + footer(view, &steps, width).len();
        rows.max(2).try_into().unwrap_or(u16::MAX)
    }

    fn draw(&mut self, view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let steps = view.features.plan.state().steps();
        let footer = footer(view, &steps, area.width);
        let list = widgets::draw_footer(footer, area, buffer);

        let next = steps.iter().position(TrackedStep::is_open);
        if focused {
            self.follow_selected(&steps);
        } else {
            self.selected = None;
            self.cursor.index = next.unwrap_or_default();
        }
        let rows = rows_of(&steps);
        let cursor_row = rows.iter().position(|row| *row == ProgressRow::Step(self.cursor.index)).unwrap_or_default();
        if !focused {
            self.viewport.top = cursor_row.saturating_sub(usize::from(list.height) / 3);
        }
        // The row above may be the step's heading.
        self.viewport.reveal(cursor_row.saturating_sub(1)..cursor_row, list.height);
        self.viewport.reveal(cursor_row..cursor_row + 1, list.height);
        // This tells the cursor how far a page is.
        self.cursor.visible(steps.len(), list.height);
        let line = |index: usize| match rows[index] {
            ProgressRow::Heading(heading) => Line::styled(widgets::fit(heading, list.width.into()), theme::accent()),
            ProgressRow::Step(position) => {
                let line = step_line(&steps[position], position, next == Some(position), list.width);
                widgets::selected_if(focused && position == self.cursor.index, focused, line)
            }
        };
        widgets::draw_lines(self.viewport.visible(rows.len(), list.height).map(line), list, buffer);
        None
    }

    fn click(&mut self, view: View, at: Position) {
        let steps = view.features.plan.state().steps();
        if let Some(&ProgressRow::Step(position)) = rows_of(&steps).get(self.viewport.top + usize::from(at.y)) {
            self.select(position, &steps);
        }
    }

    /// When the plan ends, the keys go back to pi.
    fn sync(&mut self, view: View) -> Vec<Request> {
        if view.features.plan.state().phase != PlanPhase::Executing && self.selected.take().is_some() {
            return vec![Request::Leave];
        }
        Vec::new()
    }
}
