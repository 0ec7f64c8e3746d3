//! The run panel: each step with its state and time, and the summary.

use crossterm::event::{KeyCode, KeyModifiers};
use pi_suite::features::run::{Halt, Outcome, Run, RunState, Status};
use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::items::run::ItemList;
use super::{Hint, Panel, Request, View};
use crate::keymap::Key;
use crate::theme;
use crate::widgets::{self, Viewport};

const LIVE_LINES: usize = 6;
const TOLERATED_LINES: usize = 3;
/// How many lines of a failed step stay in view with it, when its output is longer than the panel.
const REASON_LINES: usize = 3;
const INDENT: &str = "  ";

#[derive(Default)]
pub struct RunPanel {
    viewport: Viewport,
    /// The user has scrolled. Otherwise the view follows the current step.
    scrolled: bool,
    /// A run that is not active shows from when it is revealed until it is hidden.
    revealed: bool,
    items: ItemList,
}

/// The mark and the colour of how a run stands.
pub fn badge(run: &Run) -> (&'static str, Style) {
    match run.state {
        RunState::Active => ("▶", theme::accent()),
        RunState::Paused(_) => ("‖", theme::warning()),
        RunState::Ended(Outcome::Succeeded) => ("✓", theme::success()),
        RunState::Ended(Outcome::Failed) => ("✗", theme::error()),
        RunState::Ended(Outcome::Stopped) => ("■", theme::warning()),
    }
}

/// The lines of the steps near the one that matters, and the range of that one's own.
/// Steps further than `reach` from it are left out, so a long run costs no more to draw than a short one.
fn step_lines(view: View, run: &Run, width: u16, reach: usize) -> (Vec<Line<'static>>, std::ops::Range<usize>) {
    let focus = run.current().or(run.failure().map(|(index, _)| index)).unwrap_or(run.steps.len() - 1);
    let (mut lines, mut range, mut phase) = (Vec::new(), 0..0, None);
    for index in focus.saturating_sub(reach)..run.steps.len().min(focus.saturating_add(reach) + 1) {
        if !run.shows(index) {
            continue;
        }
        let step = &run.program.steps[index];
        if phase.replace(step.phase) != Some(step.phase) {
            lines.push(Line::styled(run.program.phase_name(step.phase), theme::STRONG));
        }
        let start = lines.len();
        lines.extend(lines_of_step(view, run, index, width));
        if index == focus {
            range = start..lines.len();
        }
    }
    (lines, range)
}

/// A step's row, with its warning, its failure or its live output.
pub fn lines_of_step(view: View, run: &Run, index: usize, width: u16) -> Vec<Line<'static>> {
    let progress = &run.steps[index];
    let mut lines = vec![step_row(view, run, index, width)];
    if let Some(warning) = &progress.warning {
        lines.extend(widgets::wrap(&format!("! {warning}"), width, INDENT, theme::warning()));
    }
    match &progress.status {
        Status::Failed(why) | Status::Tolerated(why) => {
            let failed = matches!(progress.status, Status::Failed(_));
            lines.extend(widgets::wrap(why, width, INDENT, if failed { theme::error() } else { theme::warning() }));
            let output: Vec<&str> = progress.output.lines().collect();
            let shown = if failed { &output[..] } else { &output[output.len().saturating_sub(TOLERATED_LINES)..] };
            lines.extend(shown.iter().flat_map(|line| widgets::wrap(line, width, "  │ ", theme::PLAIN)));
        }
        Status::Waiting if Some(index) == run.current() => {
            let left = view.features.runs.retries_at().map(|at| text::duration(view.now.duration_until(at)));
            lines.extend(left.iter().flat_map(|left| {
                widgets::wrap(&format!("provider failed: again in {left}"), width, INDENT, theme::warning())
            }));
        }
        Status::Running => {
            let output = view.features.runs.live_output(LIVE_LINES).unwrap_or_default();
            let room = usize::from(width).saturating_sub(4);
            lines.extend(
                output.lines().map(|line| Line::styled(format!("  │ {}", widgets::fit(line, room)), theme::DIM)),
            );
        }
        _ => {}
    }
    lines
}

fn step_row(view: View, run: &Run, index: usize, width: u16) -> Line<'static> {
    let (step, status) = (&run.program.steps[index], &run.steps[index].status);
    let (mark, colour, body) = match status {
        Status::Waiting => ("·", theme::DIM, theme::DIM),
        Status::Running => ("▶", theme::accent(), theme::STRONG),
        Status::Done => ("✓", theme::success(), theme::PLAIN),
        Status::Tolerated(_) => ("!", theme::warning(), theme::PLAIN),
        Status::Skipped(_) | Status::Unneeded => ("–", theme::DIM, theme::DIM),
        Status::Failed(_) => ("✗", theme::error(), theme::PLAIN),
    };
    let about = match (status, &step.action) {
        (Status::Skipped(why), _) => format!("skipped: {why}"),

        (_, action) => widgets::fit(action.text(), width.into()),
    };
    let time = match (status, run.time_of(index, view.now)) {
        (Status::Running, Some(time)) if time.as_secs() < 10 => format!("{}s", time.as_secs()),
        (Status::Running | Status::Done | Status::Failed(_) | Status::Tolerated(_), Some(time)) => text::duration(time),
        _ => String::new(),
    };
    let left = vec![Span::styled(mark, colour), Span::styled(format!(" {:<6} {about}", step.label), body)];
    widgets::ends(left, Span::styled(time, theme::DIM), width)
}

fn summary(view: View, run: &Run, width: u16) -> Vec<Line<'static>> {
    let (mark, colour) = badge(run);
    let totals = run.totals();
    let headline = match (&run.state, &run.halt, run.failure()) {
        (RunState::Active, Some(Halt::Stop), _) => "Stops after this step".to_owned(),
        (RunState::Active, Some(Halt::Pause(_)), _) => "Pauses after this step".to_owned(),
        (RunState::Active, ..) => {
            let time = text::duration(run.spent.time + view.now.duration_since(view.engine.now()));
            return [Line::default(), Line::styled(format!("{time} · {}", run.spent.usage), theme::DIM)].into();
        }
        (RunState::Paused(why), ..) => format!("Paused: {why}"),
        (_, _, Some((index, _))) => format!("Failed at {}", run.program.steps[index].label),
        (RunState::Ended(Outcome::Succeeded), ..) => "Succeeded".to_owned(),
        (RunState::Ended(Outcome::Failed), ..) if run.undone_items() > 0 => "Not every item is done".to_owned(),
        (RunState::Ended(Outcome::Failed), ..) => "Failed: until never passed".to_owned(),
        (RunState::Ended(Outcome::Stopped), ..) => "Stopped".to_owned(),
    };
    let mut lines = vec![Line::default()];
    lines.extend(widgets::wrap(&format!("{mark} {headline}"), width, "", colour.bold()));
    lines.extend(widgets::wrap(&totals.join("\n"), width, "", theme::DIM));
    lines
}

impl RunPanel {
    fn lines(&self, view: View, run: &Run, focused: bool, width: u16) -> (Vec<Line<'static>>, std::ops::Range<usize>) {
        if run.item_plan().is_some() {
            return self.items.lines(view, run, focused, width);
        }
        step_lines(view, run, width, if self.scrolled { usize::MAX / 2 } else { 100 })
    }
}

impl Panel for RunPanel {
    fn title(&self, view: View) -> String {
        if let Some(title) = self.items.title() {
            return title;
        }
        view.features.runs.run().map_or("Run".to_owned(), |run| format!("{} · {}", run.program.title, run.stage()))
    }

    fn rows(&self, view: View, width: u16) -> u16 {
        let Some(run) = view.features.runs.run().filter(|run| run.is_active() || self.revealed) else { return 0 };
        if self.items.covers_list() {
            return u16::MAX;
        }
        let lines = self.lines(view, run, true, width).0.len() + summary(view, run, width).len();
        lines.try_into().unwrap_or(u16::MAX)
    }

    fn hints(&self, view: View) -> Vec<Hint> {
        let item_run = view.features.runs.run().filter(|run| run.item_plan().is_some());
        let of_item = item_run.map(|run| self.items.hints(run)).unwrap_or_default();
        if self.items.covers_list() {
            return of_item;
        }
        let controls: &[Hint] = match view.features.runs.run().map(|run| (&run.state, run.failure())) {
            Some((RunState::Active, _)) if view.features.runs.retries_at().is_some() => {
                &[("r", "retry now"), ("p", "pause"), ("n", "skip"), ("s", "stop")]
            }
            Some((RunState::Active, _)) => &[
                ("p", "pause, after this step"),
                ("s", "stop, after this step"),
                ("S", "stop now"),
                ("n", "skip, this step"),
            ],
            Some((RunState::Paused(_), _)) => {
                &[("r", "resume"), ("n", "skip, and resume"), ("s", "stop"), ("x", "hide")]
            }
            Some((RunState::Ended(_), Some(_))) => &[("r", "retry"), ("n", "skip, and go on"), ("x", "hide")],
            Some((RunState::Ended(_), None)) if item_run.is_some_and(|run| run.undone_items() > 0) => {
                &[("r", "retry, all that is not done"), ("x", "hide")]
            }
            Some((RunState::Ended(_), None)) => &[("x", "hide")],
            None => &[],
        };

        // The panel of a `pi-suite run` has no pi beside it.
        let way_out = if view.engine.is_interactive() { "back, to pi" } else { "detach" };
        [&of_item, controls, &[("Esc", way_out), ("j k", "scroll")]].concat()
    }

    fn draw(&mut self, view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        if self.items.covers_list() {
            return self.items.draw_cover(area, buffer);
        }
        let Some(run) = view.features.runs.run() else {
            let empty =
                widgets::wrap("Nothing has run yet. Type /workflow in pi to start one.", area.width, "", theme::DIM);
            widgets::draw_lines(empty, area, buffer);
            return None;
        };
        let mut summary = summary(view, run, area.width);
        if area.height < 12 {
            summary.remove(0);
        }
        summary.truncate(usize::from(area.height) / 2);
        let height = area.height - summary.len() as u16;
        let (mut lines, mut current) = self.lines(view, run, focused, area.width);
        if !self.scrolled {
            // The end of a command's output says most, so its middle gives way.
            let excess = current.len().saturating_sub(usize::from(height).max(REASON_LINES + 2));
            if excess > 0 {
                let middle = current.start + REASON_LINES;
                lines.splice(middle..=middle + excess, [Line::styled("  │ …", theme::DIM)]);
                current.end -= excess;
            }
            // With the next step in view, too.
            self.viewport.reveal(current.start..current.end + 1, height);
        }

        let visible = lines[self.viewport.visible(lines.len(), height)].iter().cloned();
        widgets::draw_lines(visible.chain(summary), area, buffer);
        None
    }

    fn key(&mut self, view: View, key: Key) -> Vec<Request> {
        let item_run = view.features.runs.run().filter(|run| run.item_plan().is_some());
        if let Some(requests) = item_run.and_then(|run| self.items.key(run, key)) {
            return requests;
        }
        let line = match key {
            Key(KeyCode::Char('r'), KeyModifiers::NONE) => "workflow resume",
            Key(KeyCode::Char('p'), KeyModifiers::NONE) => "workflow pause",
            Key(KeyCode::Char('n'), KeyModifiers::NONE) => "workflow skip",
            Key(KeyCode::Char('s'), KeyModifiers::NONE) => "workflow-stop",
            Key(KeyCode::Char('S'), KeyModifiers::NONE) => "workflow-stop now",
            Key(KeyCode::Esc | KeyCode::Char('q' | 'x'), KeyModifiers::NONE) => {
                self.scrolled = false;
                self.items = ItemList::default();
                self.revealed = key.0 != KeyCode::Char('x');
                return vec![Request::Leave];
            }
            _ => {
                self.scrolled |= self.viewport.key(key);
                return Vec::new();
            }
        };
        vec![Request::command(line)]
    }

    fn is_typing(&self) -> bool {
        self.items.is_typing()
    }

    fn paste(&mut self, text: &str) {
        self.items.paste(text);
    }

    fn reveal(&mut self) {
        *self = Self { revealed: true, ..Self::default() };
    }
}
