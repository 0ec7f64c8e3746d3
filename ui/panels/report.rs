//! A run's report: the outcome and what needs the user, then the steps, each with its diff.

use crossterm::event::KeyCode;
use pi_suite::features::report::{Outcome, Report, ReportedItem, StepReport, StepStatus};
use pi_suite::features::review::{Range, ReviewAction};
use pi_suite::pi::session::Usage;
use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::{Controls, Panel, Request, View, items, review};
use crate::theme;
use crate::widgets::{self, KeyTable, ListCursor, Motion, Page};

#[derive(Default)]
pub struct ReportPanel {
    /// The id of the report that the selection belongs to.
    report_id: String,
    selection: ListCursor,
    /// The row at which the list of steps was last drawn.
    list_top: u16,
    /// While this is set, it covers the list.
    text: Option<Page>,
    /// The list has the run's items, and not its steps.
    lists_items: bool,
}

#[derive(Clone)]
pub enum ReportAction {
    ShowDiff,
    Restore,
    ShowOutput,
    ShowAnswer,
    ShowWholeReport,
    SwitchList,
    Move(Motion),
    Back,
    Close,
}

const NO_DIFF: &str = "This has no diff. A message or a command has one once it has run, in a git work tree.";
const NO_ANSWER: &str = "The agent gave no complete answer in this run.";

fn head_lines(view: View, report: &Report, width: u16) -> Vec<Line<'static>> {
    let colour = match report.outcome {
        Outcome::Running => theme::accent(),
        Outcome::Succeeded => theme::success(),
        Outcome::Failed => theme::error(),
        Outcome::Paused | Outcome::Interrupted | Outcome::Stopped => theme::warning(),
    };
    let mut lines = widgets::wrap(&report.summary, width, "", colour.bold());
    for need in &report.needs_you {
        lines.extend(widgets::wrap(&format!("! {need}"), width, "", theme::warning()));
    }
    if let Some(command) = report.resume_command() {
        let advice = if view.engine.info().is_some_and(|info| info.id == report.conversation) {
            "Go on with /workflow resume.".to_owned()
        } else {
            format!("Go on with /workflow resume in its conversation, or with: {command}")
        };
        lines.extend(widgets::wrap(&advice, width, "", theme::PLAIN));
    }
    lines.extend(widgets::wrap(&report.totals.join("\n"), width, "", theme::DIM));
    lines
}

fn step_line(step: &StepReport, width: u16) -> Line<'static> {
    let (mark, colour) = match step.status {
        StepStatus::Waiting => ("·", theme::DIM),
        StepStatus::Running => ("▶", theme::accent()),
        StepStatus::Interrupted => ("‖", theme::warning()),
        StepStatus::Done => ("✓", theme::success()),
        StepStatus::Skipped => ("–", theme::DIM),
        StepStatus::AllowedToFail => ("!", theme::warning()),
        StepStatus::Failed => ("✗", theme::error()),
    };
    let mut figures = Vec::new();
    if step.file_count() > 0 {
        figures.push(text::count(step.file_count(), "file"));
    }
    figures.extend(step.time_text());
    let left = vec![Span::styled(mark, colour), Span::raw(format!(" {:<6} {}", step.step, step.text))];
    widgets::ends(left, Span::styled(figures.join(" · "), theme::DIM), width)
}

fn step_detail(step: &StepReport) -> String {
    let mut figures = vec![format!("{} {}", step.place(), step.status)];
    figures.extend(step.time_text());
    if step.tokens > 0 {
        figures.push(Usage { tokens: step.tokens, cost: step.cost, ..Usage::default() }.to_string());
    }
    if let Some(waited) = step.waited_text() {
        figures.push(format!("waited {waited}"));
    }
    if step.retries > 0 {
        figures.push(format!("retried {}", text::count(step.retries as usize, "time")));
    }
    let mut lines = vec![figures.join(" · ")];
    lines.extend(step.reason.clone());
    lines.extend(step.warning.clone());
    for file in &step.files {
        lines.push(format!("{:<12} {}", format!("+{} -{}", file.added, file.removed), file.path));
    }
    if step.more_files > 0 {
        lines.push(format!("and {} more", step.more_files));
    }
    if !step.output.is_empty() {
        lines.push(step.output.clone());
    }
    lines.join("\n")
}

impl ReportPanel {
    pub fn new(view: View) -> Self {
        let mut panel = Self::default();
        panel.sync(view);
        panel
    }

    fn draw_steps(&mut self, view: View, report: &Report, focused: bool, area: Rect, buffer: &mut Buffer) {
        let mut head = head_lines(view, report, area.width);
        let room = usize::from(area.height / 2).max(1);
        if head.len() > room {
            head.truncate(room - 1);
            head.push(Line::styled("… w shows the whole report", theme::warning()));
        }
        head.push(Line::default());
        let (top, below) = widgets::split_top(area, head.len());
        self.list_top = top.height;
        widgets::draw_lines(head, top, buffer);

        let rows = self.rows_in(report);
        let (list, detail) = widgets::with_detail(below, rows);
        self.selection.draw(rows, focused, list, buffer, |index| {
            if self.lists_items {
                items::item_row(&report.items[index], list.width)
            } else {
                step_line(&report.step_details[index], list.width)
            }
        });
        widgets::draw_detail(&self.detail(report).unwrap_or_default(), detail, buffer);
    }

    fn rows_in(&self, report: &Report) -> usize {
        if self.lists_items { report.items.len() } else { report.step_details.len() }
    }

    fn detail(&self, report: &Report) -> Option<String> {
        if self.lists_items {
            report.items.get(self.selection.index).map(items::item_detail)
        } else {
            report.step_details.get(self.selection.index).map(step_detail)
        }
    }

    /// What the selected row changed, if it has a diff.
    fn selected_range(&self, view: View, report: &Report) -> Option<Range> {
        let index = self.selection.index;
        let range = if self.lists_items {
            let item = report.items.get(index)?;
            Range::ReportedItem { subject: item.name(), number: item.number }
        } else {
            Range::Step { subject: report.step_details.get(index)?.place(), index }
        };
        Some(range).filter(|range| !view.engine.ranges().changes_of(range).is_empty())
    }
}

impl Controls for ReportPanel {
    type Action = ReportAction;

    fn keys(&self, _view: View) -> KeyTable<ReportAction> {
        use ReportAction::*;
        if self.text.is_some() {
            return KeyTable::new().back(Back, "back").moves(Move, "scroll");
        }
        KeyTable::new()
            .on(KeyCode::Enter, ShowDiff, "diff")
            .on('o', ShowOutput, "output, and the step's details")
            .on('a', ShowAnswer, "answer, the agent's last")
            .close(Close, "close")
            .on('w', ShowWholeReport, "whole report")
            .on(KeyCode::Tab, SwitchList, "items or steps, if the run had items")
            .on('b', Restore, "bring back the changes of an item that was set aside")
            .moves(Move, "move")
    }

    fn act(&mut self, view: View, action: ReportAction) -> Vec<Request> {
        use ReportAction::*;
        match (action, view.features.reports.shown()) {
            (Close, _) => return vec![Request::Leave],
            (Back, _) => self.text = None,
            (_, None) => {}
            (ShowDiff, Some(report)) => match self.selected_range(view, report) {
                Some(range) => return vec![review::tell(ReviewAction::Open(range))],
                None => return Request::warning(NO_DIFF),
            },
            (Restore, Some(report)) => {
                let is_set_aside = report.items.get(self.selection.index).is_some_and(ReportedItem::is_set_aside);
                return match self.selected_range(view, report) {
                    Some(range) if self.lists_items && is_set_aside => vec![review::tell(ReviewAction::Restore(range))],
                    _ => Request::warning("This is no item with changes that are set aside."),
                };
            }
            (ShowOutput, Some(report)) => self.text = Some(Page::plain(&self.detail(report).unwrap_or_default())),
            (ShowAnswer, Some(report)) => self.text = Some(Page::plain(report.answer.as_deref().unwrap_or(NO_ANSWER))),
            (ShowWholeReport, Some(report)) => self.text = Some(Page::plain(&report.markdown())),
            (SwitchList, Some(report)) if report.items.is_empty() => {}
            (SwitchList, _) => {
                self.lists_items = !self.lists_items;
                self.selection = ListCursor::default();
            }
            (Move(motion), _) if let Some(page) = &mut self.text => page.scroll(motion),
            (Move(motion), Some(report)) => self.selection.go(motion, self.rows_in(report)),
        }
        Vec::new()
    }
}

impl Panel for ReportPanel {
    fn title(&self, view: View) -> String {
        match view.features.reports.shown() {
            Some(report) => format!("Report · {}", report.began_text()),
            None => "Report".to_owned(),
        }
    }

    fn draw(&mut self, view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        match &mut self.text {
            None => self.draw_steps(view, view.features.reports.shown()?, focused, area, buffer),
            Some(page) => page.draw(area, buffer),
        }
        None
    }

    fn click(&mut self, view: View, at: Position) {
        if let (None, Some(report)) = (&self.text, view.features.reports.shown())
            && let Some(row) = at.y.checked_sub(self.list_top)
        {
            self.selection.click(row, self.rows_in(report));
        }
    }

    fn sync(&mut self, view: View) -> Vec<Request> {
        if let Some(report) = view.features.reports.shown().filter(|report| report.id != self.report_id) {
            *self = Self { report_id: report.id.clone(), ..Self::default() };
            let is_of_note = |step: &StepReport| matches!(step.status, StepStatus::Failed | StepStatus::Interrupted);
            self.selection.index = report.step_details.iter().position(is_of_note).unwrap_or_default();
            if !report.items.is_empty() {
                self.lists_items = true;
                self.selection.index =
                    report.items.iter().position(|item| !item.needs().is_empty()).unwrap_or_default();
            }
        }
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use pi_suite::engine::{Event, Panel};

    use crate::panels::tests::Desk;

    #[test]
    fn a_failed_runs_report_and_a_steps_diff() {
        let (mut desk, mut column) = Desk::with_column();
        desk.tell(Event::Command("workflow".into()));
        desk.answer();
        desk.end_command(1);
        let began = desk.engine.features().reports.latest().unwrap().began_text();
        desk.tell(Event::OpenReport);
        column.open(Panel::Report, desk.view());
        let picture = desk.picture(&mut column);
        for part in [&*began, "! cmd 2 (round 1/2) failed: exited with status 1", "+1 -1        src/main.rs"] {
            assert!(picture.contains(part), "{part}:\n{picture}");
        }
        desk.press(&mut column, "\r");
        column.open(Panel::Changes, desk.view());
        let picture = desk.picture(&mut column);
        assert!(picture.contains("Changes · cmd 2 (round 1/2)") && picture.contains("+new"), "{picture}");
    }
}
