//! A run's report across the whole window: whether it can be merged, what needs the user, and what was done.

mod lines;
mod steps;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use crossterm::event::KeyCode;
use pi_suite::engine::Event;
use pi_suite::features::RunControl;
use pi_suite::features::report::{MarkdownStyle, Need, Report, ReportedItem, StepReport, StepStatus, Way};
use pi_suite::features::review::{Range, ReviewAction};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;

use super::items::remedies::{self, Remedies, RemedyKey, Selected};
use super::{Controls, Panel, Request, View, items, review};
use crate::theme;
use crate::widgets::{self, KeyTable, ListCursor, Motion, Page, Viewport};

const NO_DIFF: &str = "This has no diff. An item or a step has one once it has run, in a git work tree.";
/// The agent's decisions are listed only in rows that the details can spare.
const LEAST_DETAIL_ROWS: usize = 10;
const NO_ANSWER: &str = "The agent gave no complete answer in this run.";

#[derive(Default)]
pub struct ReportPanel {
    report: Option<Arc<Report>>,
    needs: Vec<Need>,
    /// It goes through the needs, and then through the list.
    cursor: ListCursor,
    needs_view: Viewport,
    list_view: Viewport,
    /// For each row that was last drawn from the top down, the place of the cursor that it stands for.
    drawn: Vec<Option<usize>>,
    /// The list has the run's steps, and not its items.
    lists_steps: bool,
    /// While this is set, it covers all else.
    text: Option<Page>,
    remedies: Remedies,
}

#[derive(Clone)]
pub enum ReportAction {
    ShowDiff,
    Remedy(RemedyKey),
    Resume,
    ShowDetails,
    ShowAnswer,
    ShowWholeReport,
    SwitchList,
    Move(Motion),
    Back,
    Close,
}

/// What the cursor is on.
enum Chosen<'a> {
    Need(&'a Need),
    Item(&'a ReportedItem),
    Step(usize, &'a StepReport),
}

/// Whether a key can resume the run. A workflow goes on only in its own conversation.
fn can_resume(view: View, report: &Report) -> bool {
    let is_at_home = view.engine.info().is_some_and(|info| info.id == report.conversation);
    report.resume_command().is_some() && (is_at_home || !report.items.is_empty())
}

impl ReportPanel {
    pub fn new(view: View) -> Self {
        let mut panel = Self::default();
        panel.sync(view);
        panel
    }

    fn list_length(&self) -> usize {
        self.report.as_ref().map_or(0, |it| if self.lists_steps { it.step_details.len() } else { it.items.len() })
    }

    fn length(&self) -> usize {
        self.needs.len() + self.list_length()
    }

    fn chosen(&self) -> Option<Chosen<'_>> {
        let report = self.report.as_ref()?;
        match self.cursor.index.checked_sub(self.needs.len()) {
            None => Some(Chosen::Need(&self.needs[self.cursor.index])),
            Some(index) if self.lists_steps => Some(Chosen::Step(index, report.step_details.get(index)?)),
            Some(index) => report.items.get(index).map(Chosen::Item),
        }
    }

    fn chosen_item(&self) -> Option<&ReportedItem> {
        match self.chosen()? {
            Chosen::Item(item) => Some(item),
            Chosen::Need(Need { item, .. }) | Chosen::Step(_, StepReport { item, .. }) => {
                self.report.as_ref()?.item((*item)?)
            }
        }
    }

    fn details(&self, view: View, report: &Report) -> String {
        match self.chosen() {
            Some(Chosen::Step(_, step)) => steps::step_detail(step),
            _ if let Some(item) = self.chosen_item() => items::item_detail(item),
            Some(Chosen::Need(need)) => match report.resume_command().filter(|_| !can_resume(view, report)) {
                Some(command) if need.ways == [Way::Resume] => {
                    format!("Go on with /workflow resume in its conversation, or with: {command}")
                }
                _ => need.line(),
            },
            _ => String::new(),
        }
    }

    /// The details, and for an item that is not done the output of what has failed last.
    fn details_with_output(&self, view: View, report: &Report) -> String {
        let number = self.chosen_item().filter(|item| item.is_set_aside() || item.failed_follow_up().is_some());
        let number = number.map(|item| item.number);
        let is_wanted = matches!(self.chosen(), Some(Chosen::Need(Need { item: None, .. }))) || number.is_some();
        let step = report.step_details.iter().rfind(|step| step.item == number && !step.output.is_empty());
        match step.filter(|_| is_wanted && !matches!(self.chosen(), Some(Chosen::Step(..)))) {
            Some(step) => format!("{}\n\nThe output of {}:\n{}", self.details(view, report), step.place(), step.output),
            None => self.details(view, report),
        }
    }

    /// What the chosen row has changed, if it has a diff. The need of a mend that has failed shows that mend's.
    fn chosen_range(&self, view: View, report: &Report) -> Option<Range> {
        let range = match (self.chosen()?, self.chosen_item()) {
            (Chosen::Step(index, step), item) if item.is_none() || !step.checkpoints.is_empty() => {
                Range::Step { subject: step.place(), index }
            }
            (Chosen::Need(_), Some(item)) => Range::of_item(report.began, item.set_aside_part().unwrap_or(item)),
            (_, item) => Range::of_item(report.began, item?),
        };
        Some(range).filter(|range| !view.engine.ranges().changes_of(range).is_empty())
    }

    /// Adds the heading and the needs in view, of which there is room for `most`.
    fn add_needs(&mut self, view: View, report: &Report, most: usize, screen: &mut Screen) {
        let most = most.try_into().unwrap_or(u16::MAX);
        if self.cursor.index < self.needs.len() {
            self.needs_view.reveal(self.cursor.index..self.cursor.index + 1, most);
        }
        let visible = self.needs_view.visible(self.needs.len(), most);
        let heading = match self.needs.len() {
            0 => "Nothing needs you".to_owned(),
            all if visible.len() < all => format!("What needs you: {} to {} of {all}", visible.start + 1, visible.end),
            _ => "What needs you".to_owned(),
        };
        screen.add(Line::styled(heading, theme::STRONG), None);
        for index in visible {
            let need = &self.needs[index];
            let has_keys = need.item.is_some() || can_resume(view, report);
            for line in lines::need_lines(view, need, has_keys, screen.area.width) {
                screen.add(line, Some(index));
            }
        }
    }

    /// Adds the heading and the rows in view.
    fn add_list(&mut self, report: &Report, screen: &mut Screen) {
        let width = screen.area.width;
        screen.add(
            if self.lists_steps { Line::styled("Steps", theme::STRONG) } else { lines::item_headings(width) },
            None,
        );
        let (list, _) = widgets::with_detail(screen.rest(), self.list_length());
        if let Some(index) = self.cursor.index.checked_sub(self.needs.len()) {
            self.list_view.reveal(index..index + 1, list.height);
        }
        // This gives the page keys their step.
        self.cursor.view.visible(self.length(), list.height);
        let digits = report.items.iter().map(|item| item.number).max().unwrap_or_default().to_string().len();
        for index in self.list_view.visible(self.list_length(), list.height) {
            let line = if self.lists_steps {
                steps::step_line(&report.step_details[index], width)
            } else {
                lines::item_row(&report.items[index], digits, width)
            };
            screen.add(line, Some(self.needs.len() + index));
        }
    }

    fn draw_report(&mut self, view: View, report: &Report, focused: bool, area: Rect, buffer: &mut Buffer) {
        let mut screen = Screen { area, rows: Vec::new() };
        for line in
            lines::opening(report, area.width, area.height).into_iter().take(usize::from(area.height / 3).max(1))
        {
            screen.add(line, None);
        }
        screen.add_gap();
        let room = usize::from(screen.rest().height).saturating_sub(2);
        let for_list = self.list_length().min(room / 2);
        self.add_needs(view, report, ((room - for_list).min(room / 2 + 1) / lines::NEED_ROWS).max(1), &mut screen);
        screen.add_gap();
        self.add_list(report, &mut screen);
        let spare_rows = usize::from(screen.rest().height).saturating_sub(LEAST_DETAIL_ROWS);
        if spare_rows > 2 {
            screen
                .rows
                .extend(lines::decisions(report, spare_rows - 2, area.width).into_iter().map(|line| (line, None)));
        }
        let detail = screen.rest();

        self.drawn = screen.rows.iter().map(|(_, place)| *place).collect();
        let mut is_marked = false;
        let rows = screen.rows.into_iter().map(|(line, place)| {
            let is_first_row = place == Some(self.cursor.index) && !std::mem::replace(&mut is_marked, true);
            widgets::selected_if(is_first_row, focused, line)
        });
        widgets::draw_lines(rows, area, buffer);
        widgets::draw_detail(&self.details(view, report), detail, buffer);
    }

    /// The cursor stays with its item when the report changes, since a need goes once it is dealt with.
    fn take_report(&mut self, report: Arc<Report>) {
        let is_same_run = self.report.as_ref().is_some_and(|known| known.id == report.id);
        let (old_needs, number) = (self.needs.len(), self.chosen_item().map(|item| item.number));
        if !is_same_run {
            *self = Self { lists_steps: report.items.is_empty(), ..Self::default() };
        }
        self.needs = report.needs();
        let is_of_note = |step: &StepReport| matches!(step.status, StepStatus::Failed | StepStatus::Interrupted);
        let row_of_item = report.items.iter().position(|item| Some(item.number) == number);
        let index = match self.cursor.index.checked_sub(old_needs) {
            _ if !is_same_run && self.lists_steps => {
                self.needs.len() + report.step_details.iter().position(is_of_note).unwrap_or_default()
            }
            _ if !is_same_run => 0,
            Some(row) => self.needs.len() + row,
            None => match (self.needs.iter().position(|need| need.item == number), row_of_item) {
                _ if self.needs.get(self.cursor.index).is_some_and(|need| need.item == number) => self.cursor.index,
                (Some(need), _) => need,
                (None, Some(row)) if !self.lists_steps => self.needs.len() + row,
                (None, _) => 0,
            },
        };
        self.report = Some(report);
        self.cursor.select(index, self.length());
    }
}

/// The rows of the panel as they are put together, each with the place of the cursor that it stands for.
struct Screen {
    area: Rect,
    rows: Vec<(Line<'static>, Option<usize>)>,
}

impl Screen {
    /// A low panel has no rows to spare.
    const LEAST_HEIGHT_FOR_GAPS: u16 = 26;

    fn add(&mut self, line: Line<'static>, place: Option<usize>) {
        self.rows.push((line, place));
    }

    fn add_gap(&mut self) {
        if self.area.height >= Self::LEAST_HEIGHT_FOR_GAPS {
            self.add(Line::default(), None);
        }
    }

    fn rest(&self) -> Rect {
        widgets::split_top(self.area, self.rows.len()).1
    }
}

impl Controls for ReportPanel {
    type Action = ReportAction;

    fn keys(&self, view: View) -> KeyTable<ReportAction> {
        use ReportAction::*;
        if let Some(keys) = self.remedies.prompt_keys() {
            return keys.map(Remedy);
        }
        if self.text.is_some() {
            return KeyTable::new().back(Back, "back").moves(Move, "scroll");
        }
        let report = self.report.as_deref();
        let mut keys = KeyTable::new().on(KeyCode::Enter, ShowDiff, "diff");
        if report.is_none() || self.chosen_item().is_some() {
            keys = remedies::with_keys(keys, self.chosen_item(), Remedy);
        }
        keys = keys.on('o', ShowDetails, "details, and the output of what failed").close(Close, "close");
        if report.is_none_or(|report| can_resume(view, report)) {
            keys = keys.on(
                remedies::key_of(Way::Resume),
                Resume,
                "resume: go on with the run, and try what has failed again",
            );
        }
        if report.is_none_or(|report| !report.items.is_empty()) {
            keys = keys.on(KeyCode::Tab, SwitchList, "steps or items");
        }
        keys.on('w', ShowWholeReport, "whole report")
            .on('a', ShowAnswer, "last answer, the agent's")
            .moves(Move, "move")
    }

    fn act(&mut self, view: View, action: ReportAction) -> Vec<Request> {
        use ReportAction::*;
        match (action, self.report.clone().as_deref()) {
            (Close, _) => return vec![Request::Leave],
            (Back, _) => self.text = None,
            (_, None) => {}
            (ShowDiff, Some(report)) => match self.chosen_range(view, report) {
                Some(range) => return vec![review::tell(ReviewAction::Open(range))],
                None => return Request::warning(NO_DIFF),
            },
            (Remedy(key), Some(report)) => {
                let item = self.chosen_item().and_then(|item| report.item(item.number));
                return self
                    .remedies
                    .act(key, item.map(|item| Selected { run: report.began, items: &report.items, item }));
            }
            (Resume, Some(report)) if report.items.is_empty() => {
                return vec![Request::Leave, Request::Tell(Event::Run(RunControl::Resume))];
            }
            (Resume, Some(report)) => return remedies::order(report.began, Vec::new()),
            (ShowDetails, Some(report)) => self.text = Some(Page::plain(&self.details_with_output(view, report))),
            (ShowAnswer, Some(report)) => self.text = Some(Page::plain(report.answer.as_deref().unwrap_or(NO_ANSWER))),
            (ShowWholeReport, Some(report)) => {
                let style = MarkdownStyle { is_full: true, home: None, needs_id: true };
                self.text = Some(Page::plain(&report.markdown(style)));
            }
            (SwitchList, _) => {
                self.lists_steps = !self.lists_steps;
                self.cursor.select(self.needs.len(), self.length());
            }
            (Move(motion), _) if let Some(page) = &mut self.text => page.scroll(motion),
            (Move(motion), _) => self.cursor.go(motion, self.length()),
        }
        Vec::new()
    }
}

impl Panel for ReportPanel {
    fn title(&self, _view: View) -> String {
        self.report.as_ref().map_or("Report".to_owned(), |report| format!("Report · {}", report.began_text()))
    }

    fn draw(&mut self, view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let (area, cursor) = self.remedies.draw(area, buffer);
        match (&mut self.text, self.report.clone()) {
            (Some(page), _) => page.draw(area, buffer),
            (None, Some(report)) => self.draw_report(view, &report, focused, area, buffer),
            (None, None) => {}
        }
        cursor
    }

    fn takes_whole_window(&self) -> bool {
        true
    }

    fn click(&mut self, _view: View, at: Position) {
        if let (None, Some(&Some(place))) = (&self.text, self.drawn.get(usize::from(at.y))) {
            self.cursor.select(place, self.length());
        }
    }

    fn sync(&mut self, view: View) -> Vec<Request> {
        let is_new = |shown: &&Arc<Report>| self.report.as_ref().is_none_or(|known| !Arc::ptr_eq(known, shown));
        if let Some(report) = view.features.reports.shown().filter(is_new) {
            self.take_report(Arc::clone(report));
        }
        Vec::new()
    }

    fn unsaved(&self) -> Option<String> {
        self.remedies.unsaved()
    }
}
