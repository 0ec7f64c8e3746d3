//! The run panel: each step with its state and time, and the summary.

use crossterm::event::KeyCode;
use jiff::Timestamp;
use pi_suite::engine::Event;
use pi_suite::features::RunControl::{self, Pause, Resume, Skip, Stop, StopNow};
use pi_suite::features::conductor::{Halting, ItemState, PlanRun};
use pi_suite::features::items::ItemAction;
use pi_suite::features::report::{ItemStatus, reported_items};
use pi_suite::features::review::{Range, ReviewAction};
use pi_suite::features::run::state::ListedStep;
use pi_suite::features::run::{Halt, LatestRun, Outcome, Run, RunState, Status, latest, retries_at};
use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::items::remedies::{self, Remedies, RemedyKey, Selected};
use super::items::run::ItemList;
use super::{Controls, Panel, Request, View, review};
use crate::theme;
use crate::widgets::{self, KeyTable, Motion, Viewport};

pub const LIVE_LINES: usize = 6;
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
    remedies: Remedies,
}

/// An item is given by its number.
#[derive(Clone)]
pub enum RunPanelAction {
    Control(RunControl),
    Hide,
    Leave,
    Move(Motion),
    ShowDiff(Range),
    SkipItem(usize),
    WatchWorker(String),
    Remedy(RemedyKey),
}

/// What a step that is under way shows besides its row.
#[derive(Default)]
pub struct Happening {
    pub lines: String,
    pub retries_at: Option<Timestamp>,
}

fn run_of_items(view: View<'_>) -> Option<&PlanRun> {
    view.features.conductor.run()
}

/// Adds the keys that suit the run's state, with their hints.
fn with_controls(keys: KeyTable<RunPanelAction>, view: View, skip: RunPanelAction) -> KeyTable<RunPanelAction> {
    use RunPanelAction::*;
    let Some(run) = latest(view.features) else { return keys };
    let keys = match run.state() {
        RunState::Active if retries_at(view.features).is_some() => keys
            .on('c', Control(Resume), "retry now")
            .on('p', Control(Pause), "pause")
            .on('n', skip, "skip")
            .on('h', Control(Stop), "stop"),
        RunState::Active => keys
            .on('p', Control(Pause), "pause, after this step")
            .on('h', Control(Stop), "stop, after this step")
            .on('H', Control(StopNow), "stop now")
            .on('n', skip, "skip, this step"),
        RunState::Paused(_) => keys.on('c', Control(Resume), "resume").on('n', Control(Skip), "skip, and resume").on(
            'h',
            Control(Stop),
            "stop",
        ),
        RunState::Ended(_) if run.has_failed_step() => {
            keys.on('c', Control(Resume), "retry").on('n', Control(Skip), "skip, and go on")
        }
        RunState::Ended(_) if run.plan_run().is_some_and(|run| run.undone_items() > 0) => {
            keys.on('c', Control(Resume), "retry, all that is not done")
        }
        RunState::Ended(_) => keys,
    };
    if run.is_active() { keys } else { keys.on('x', Hide, "hide") }
}

/// The mark and the colour of how a run stands.
pub fn badge(state: &RunState) -> (&'static str, Style) {
    match state {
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
        let mut happening = Happening::default();
        if Some(index) == run.current() {
            happening.lines = view.features.runs.live_output(LIVE_LINES).unwrap_or_default();
            happening.retries_at = view.features.runs.retries_at();
        }
        lines.extend(lines_of_step(view, &run.listed_step(index), &happening, width));
        if index == focus {
            range = start..lines.len();
        }
    }
    (lines, range)
}

/// A step's row, with its warning, its failure or its live output.
pub fn lines_of_step(view: View, step: &ListedStep, happening: &Happening, width: u16) -> Vec<Line<'static>> {
    let progress = &step.progress;
    let mut lines = vec![step_row(view, step, width)];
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
        Status::Waiting => {
            let left = happening.retries_at.map(|at| text::duration(view.now.duration_until(at)));
            lines.extend(left.iter().flat_map(|left| {
                widgets::wrap(&format!("provider failed: again in {left}"), width, INDENT, theme::warning())
            }));
        }
        Status::Running => {
            let room = usize::from(width).saturating_sub(4);
            lines.extend(
                happening
                    .lines
                    .lines()
                    .map(|line| Line::styled(format!("  │ {}", widgets::fit(line, room)), theme::DIM)),
            );
        }
        _ => {}
    }
    lines
}

fn step_row(view: View, step: &ListedStep, width: u16) -> Line<'static> {
    let status = &step.progress.status;
    let (mark, colour, body) = match status {
        Status::Waiting => ("·", theme::DIM, theme::DIM),
        Status::Running => ("▶", theme::accent(), theme::STRONG),
        Status::Done => ("✓", theme::success(), theme::PLAIN),
        Status::Tolerated(_) => ("!", theme::warning(), theme::PLAIN),
        Status::Skipped(_) | Status::Unneeded => ("–", theme::DIM, theme::DIM),
        Status::Failed(_) => ("✗", theme::error(), theme::PLAIN),
    };
    let about = match status {
        Status::Skipped(why) => format!("skipped: {why}"),
        _ => widgets::fit(&step.text, width.into()),
    };
    let time = match (status, step.progress.time(view.now)) {
        (Status::Running, Some(time)) if time.as_secs() < 10 => format!("{}s", time.as_secs()),
        (Status::Running | Status::Done | Status::Failed(_) | Status::Tolerated(_), Some(time)) => text::duration(time),
        _ => String::new(),
    };
    let left = vec![Span::styled(mark, colour), Span::styled(format!(" {:<6} {about}", step.label), body)];
    widgets::ends(left, Span::styled(time, theme::DIM), width)
}

/// What an active run is coming to, if the user has asked for anything.
fn halt_in_words(run: LatestRun) -> Option<&'static str> {
    let stops = match run {
        LatestRun::Steps(run) => *run.halt.as_ref().filter(|halt| **halt != Halt::Skip)? == Halt::Stop,
        LatestRun::Plan(conductor) => matches!(conductor.halting()?, Halting::Stop | Halting::Fail),
    };
    Some(if stops { "Stops after this step" } else { "Pauses after this step" })
}

fn failure_in_words(run: LatestRun) -> String {
    match run {
        LatestRun::Steps(run) => match run.failure() {
            Some((index, _)) => format!("Failed at {}", run.program.steps[index].label),
            None => "Failed: until never passed".to_owned(),
        },
        LatestRun::Plan(conductor) => match (conductor.run().failure(), conductor.run().failed_last_check()) {
            (Some((step, _)), _) => format!("Failed at {}", step.label),
            (None, Some(_)) => "The last check failed".to_owned(),
            (None, None) => "Not every item is done: /report".to_owned(),
        },
    }
}

/// Until the first item is over, this says whether the user can leave.
fn evening_lines(run: &PlanRun, width: u16) -> Vec<Line<'static>> {
    if run.items.iter().any(|item| item.tries > 0 && item.state != ItemState::Working) {
        Vec::new()
    } else if run.overall.is_in_evening_check {
        widgets::wrap("The evening check is under way.", width, "", theme::warning())
    } else {
        widgets::wrap("Evening check passed: you can leave.", width, "", theme::success())
    }
}

fn summary(view: View, run: LatestRun, width: u16) -> Vec<Line<'static>> {
    let (mark, colour) = badge(run.state());
    let waiting = run.plan_run().filter(|run| run.overall.why_waiting.is_some()).map(PlanRun::waiting_branch);
    let headline = match run.state() {
        RunState::Active if let Some(words) = halt_in_words(run) => words.to_owned(),
        RunState::Active => {
            let time = text::duration(run.spent().time + view.now.duration_since(view.engine.now()));
            let mut lines = vec![Line::default()];
            lines.extend(run.plan_run().into_iter().flat_map(|run| evening_lines(run, width)));
            lines.push(Line::styled(format!("{time} · {}", run.spent().usage), theme::DIM));
            return lines;
        }
        RunState::Paused(why) => format!("Paused: {why}"),
        RunState::Ended(Outcome::Succeeded) if let Some(branch) = waiting => {
            format!("Succeeded. Take it with: git merge {branch}")
        }
        RunState::Ended(Outcome::Succeeded) => "Succeeded".to_owned(),
        RunState::Ended(Outcome::Failed) => failure_in_words(run),
        RunState::Ended(Outcome::Stopped) => "Stopped".to_owned(),
    };
    let totals = run.totals();
    let mut lines = vec![Line::default()];
    lines.extend(widgets::wrap(&format!("{mark} {headline}"), width, "", colour.bold()));
    lines.extend(widgets::wrap(&totals.join("\n"), width, "", theme::DIM));
    lines
}

impl RunPanel {
    fn lines(
        &self,
        view: View,
        run: LatestRun,
        focused: bool,
        width: u16,
    ) -> (Vec<Line<'static>>, std::ops::Range<usize>) {
        match run {
            LatestRun::Plan(conductor) => self.items.lines(view, conductor, focused, width),
            LatestRun::Steps(run) => step_lines(view, run, width, if self.scrolled { usize::MAX / 2 } else { 100 }),
        }
    }
}

impl Controls for RunPanel {
    type Action = RunPanelAction;

    fn keys(&self, view: View) -> KeyTable<RunPanelAction> {
        use RunPanelAction::*;
        if let Some(keys) = self.remedies.prompt_keys() {
            return keys.map(Remedy);
        }
        let (mut keys, mut skip) = (KeyTable::new(), Control(Skip));
        let items = run_of_items(view).map(reported_items).unwrap_or_default();
        let selected = self.items.selected_item(&items);
        if let Some(worker) = view.features.conductor.worker_to_watch(selected.map(|item| item.number)) {
            keys = keys.on('w', WatchWorker(worker), "watch, or steer the worker's pi");
        }
        if let Some((run, item)) = run_of_items(view).zip(selected) {
            keys = keys.on(KeyCode::Enter, ShowDiff(Range::of_item(run.began, item)), "diff");
            if run.is_active() && run.plan().jobs() > 1 && item.status == ItemStatus::Unfinished {
                skip = SkipItem(item.number);
            }
            if !run.is_active() || !matches!(item.status, ItemStatus::Unfinished | ItemStatus::NotBegun) {
                keys = remedies::with_keys(keys, Some(item), Remedy);
            }
        }
        // The panel of a `pi-suite run` has no pi beside it.
        let way_out = if view.engine.is_interactive() { "back, to pi" } else { "detach" };
        keys = with_controls(keys, view, skip).back(Leave, way_out).moves(Move, "scroll");
        // A control that does not suit the run's state still reaches the engine, which says why it cannot obey.
        for (key, control) in [('c', Resume), ('p', Pause), ('n', Skip), ('h', Stop), ('H', StopNow)] {
            keys = keys.unless_taken(key, Control(control));
        }
        keys.unless_taken('x', Hide)
    }

    fn act(&mut self, view: View, action: RunPanelAction) -> Vec<Request> {
        use RunPanelAction::*;
        match action {
            Control(control) => return vec![Request::Tell(Event::Run(control))],
            Hide | Leave => {
                *self = Self { revealed: matches!(action, Leave), viewport: self.viewport, ..Self::default() };
                return vec![Request::Leave];
            }
            Move(motion) if let Some(run) = run_of_items(view) => self.items.go(run, motion),
            Move(motion) => {
                self.viewport.scroll(motion);
                self.scrolled = true;
            }
            ShowDiff(range) => return vec![review::tell(ReviewAction::Open(range))],
            SkipItem(item) => return vec![Request::Tell(Event::Items(ItemAction::Skip { item }))],
            WatchWorker(name) => return vec![Request::WatchWorker(name)],
            Remedy(key) => {
                let Some(run) = run_of_items(view) else { return self.remedies.act(RemedyKey::Cancel, None) };
                let items = &reported_items(run);
                let selected = self.items.selected_item(items).map(|item| Selected { run: run.began, items, item });
                return self.remedies.act(key, selected);
            }
        }
        Vec::new()
    }
}

impl Panel for RunPanel {
    fn title(&self, view: View) -> String {
        latest(view.features).map_or("Run".to_owned(), |run| format!("{} · {}", run.program().title, run.stage()))
    }

    fn rows(&self, view: View, width: u16) -> u16 {
        let Some(run) = latest(view.features).filter(|run| run.is_active() || self.revealed) else { return 0 };
        if self.remedies.is_open() {
            return u16::MAX;
        }
        let lines = self.lines(view, run, true, width).0.len() + summary(view, run, width).len();
        lines.try_into().unwrap_or(u16::MAX)
    }

    fn draw(&mut self, view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let (area, cursor) = self.remedies.draw(area, buffer);
        let Some(run) = latest(view.features) else {
            widgets::draw_advice("Nothing has run yet. Type /workflow in pi to start one.", area, buffer);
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
        cursor
    }

    fn reveal(&mut self, _view: View) {
        *self = Self { revealed: true, remedies: std::mem::take(&mut self.remedies), ..Self::default() };
    }

    fn unsaved(&self) -> Option<String> {
        self.remedies.unsaved()
    }
}
