//! The form that starts a run of items: it shows them, and asks for the check, the commits, a review and a budget.

use crossterm::event::{KeyCode, KeyModifiers};
use pi_suite::engine::Event;
use pi_suite::features::WorkflowId;
use pi_suite::features::items::setup::{CANNOT_UNDO, Choices};
use pi_suite::features::items::{Draft, ItemAction};
use pi_suite::features::run::RunState;
use pi_suite::features::workflow::{Amount, Budget, ReviewAfter};
use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::{Line, Span};

use crate::keymap::Key;
use crate::panels::plan::menu::reviews;
use crate::panels::{Hint, Panel, Request, View};
use crate::theme;
use crate::widgets::{self, Field, Viewport};

#[derive(Clone, Copy, PartialEq, Eq)]
enum FormPlace {
    Check,
    Commit,
    Review,
    Budget,
}

const ROWS: [FormPlace; 4] = [FormPlace::Check, FormPlace::Commit, FormPlace::Review, FormPlace::Budget];

pub struct ItemForm {
    at: usize,
    check: Field,
    commits: bool,
    review: Option<(WorkflowId, ReviewAfter)>,
    dollars: Field,
    problem: Option<&'static str>,
    items: Viewport,
}

fn review_choices(view: View) -> Vec<(Option<(WorkflowId, ReviewAfter)>, String)> {
    let mut choices = vec![(None, "none".to_owned())];
    for (workflow, title) in reviews(view) {
        choices.push((Some((workflow.clone(), ReviewAfter::EachItem)), format!("each item, by {title}")));
        choices.push((Some((workflow, ReviewAfter::WholePlan)), format!("the whole, by {title}")));
    }
    choices
}

impl ItemForm {
    pub fn new(view: View) -> Self {
        let choices = view.features.items.draft().map(|draft| draft.choices.clone()).unwrap_or_default();
        let dollars = choices.budget.cost.map(|cost| serde_json::Number::from(cost).to_string());
        Self {
            at: 0,
            check: Field::line(&choices.check.unwrap_or_default()),
            commits: choices.commits,
            review: choices
                .review
                .filter(|review| review_choices(view).iter().any(|(it, _)| it.as_ref() == Some(review))),
            dollars: Field::line(&dollars.unwrap_or_default()),
            problem: None,
            items: Viewport::default(),
        }
    }

    fn submit(&mut self) -> Vec<Request> {
        let dollars = self.dollars.text();
        let dollars = dollars.trim().trim_start_matches('$');
        let cost = dollars.parse::<f64>().ok().and_then(|dollars| Amount::try_from(dollars).ok());
        self.problem =
            (cost.is_none() && !dollars.is_empty()).then_some("The budget must be a number above 0, or empty.");
        if self.problem.is_some() {
            return Vec::new();
        }
        let choices = Choices {
            check: Some(self.check.text()).filter(|check| !check.trim().is_empty()),
            check_timeout: None,
            commits: self.commits,
            review: self.review.clone(),
            budget: Budget { cost, ..Budget::default() },
        };
        vec![Request::Tell(Event::Items(ItemAction::Start(choices)))]
    }

    fn turn_review(&mut self, view: View, backwards: bool) {
        let choices = review_choices(view);
        let now = choices.iter().position(|(review, _)| *review == self.review).unwrap_or_default();
        let step = if backwards { choices.len() - 1 } else { 1 };
        self.review = choices[(now + step) % choices.len()].0.clone();
    }

    fn notes(&self, view: View, draft: &Draft, width: u16) -> Vec<Line<'static>> {
        let mut warnings = draft.work.listing.warnings.clone();
        if self.check.text().trim().is_empty() {
            warnings.push("With no check, an item is done when the agent says so.".to_owned());
        }
        if !draft.survey.can_undo() {
            warnings.push(CANNOT_UNDO.to_owned());
        }
        if let Some(run) = view.features.runs.run().filter(|run| matches!(run.state, RunState::Paused(_))) {
            warnings.push(format!("Starting drops the paused run of {}.", run.program.title));
        }
        let mut lines = Vec::new();
        if let Some(problem) = self.problem.map(str::to_owned).or(draft.problem.as_ref().map(ToString::to_string)) {
            let problem = &problem;
            lines.extend(widgets::wrap(problem, width, "", theme::error()));
        }
        for warning in warnings {
            lines.extend(widgets::wrap(&warning, width, "", theme::warning()));
        }
        lines
    }

    fn choice_row(&self, row: FormPlace, label: &'static str, value: String, width: u16) -> Line<'static> {
        let line = widgets::ends(vec![Span::styled(label, theme::accent()), value.into()], Span::default(), width);
        widgets::selected_if(ROWS[self.at] == row, true, line)
    }
}

impl Panel for ItemForm {
    fn title(&self, view: View) -> String {
        format!("Item by item · {}", view.features.items.draft().map(|draft| draft.work.title()).unwrap_or_default())
    }

    fn hints(&self, _view: View) -> Vec<Hint> {
        let mut hints = vec![("Enter", "start"), ("Tab", "next")];
        if matches!(ROWS[self.at], FormPlace::Commit | FormPlace::Review) {
            hints.push(("Space", "change"));
        }
        hints.extend([("Esc", "cancel"), ("PgUp PgDn", "scroll, the items")]);
        hints
    }

    fn draw(&mut self, view: View, _focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let draft = view.features.items.draft()?;
        let notes = self.notes(view, draft, area.width);
        let is_proposed = draft.choices.check.as_deref() == Some(&self.check.text());
        // The whole check must be in view, since a plan's author may have written it.
        let check_rows = self.check.rows(area.width.saturating_sub(7));
        let heights = [check_rows, u16::from(is_proposed), 1, 1, 1, notes.len() as u16, 2].map(Constraint::Length);
        let [check, origin, commit, review, budget, below, heading, list] =
            area.layout(&Layout::vertical(heights.into_iter().chain([Constraint::Fill(1)])));

        let check_cursor = self.check.draw_prompted("Check ", check, buffer);
        widgets::draw_lines([Line::styled(format!("       {}", draft.check_origin), theme::DIM)], origin, buffer);
        let commits = format!("[{}] each done item", if self.commits { 'x' } else { ' ' });
        widgets::draw_lines([self.choice_row(FormPlace::Commit, "Commit ", commits, area.width)], commit, buffer);
        let chosen = review_choices(view).into_iter().find(|(review, _)| *review == self.review).unwrap_or_default().1;
        widgets::draw_lines(
            [self.choice_row(FormPlace::Review, "Review ", format!("‹ {chosen} ›"), area.width)],
            review,
            buffer,
        );
        let budget_cursor = self.dollars.draw_prompted("Budget $", budget, buffer);
        widgets::draw_lines(notes, below, buffer);

        let items = draft.work.open_items();
        let count = Line::styled(format!("{} to do", text::count(items.len(), "item")), theme::STRONG);
        widgets::draw_lines([Line::default(), count], heading, buffer);
        let rows = items[self.items.visible(items.len(), list.height)].iter().map(|(number, title)| {
            let left =
                vec![Span::styled(format!("{number} "), theme::DIM), widgets::fit(title, list.width.into()).into()];
            widgets::ends(left, Span::default(), list.width)
        });
        widgets::draw_lines(rows, list, buffer);
        match ROWS[self.at] {
            FormPlace::Check => check_cursor,
            FormPlace::Budget => budget_cursor,
            FormPlace::Commit | FormPlace::Review => None,
        }
    }

    fn key(&mut self, view: View, key: Key) -> Vec<Request> {
        match (key, ROWS[self.at]) {
            (Key(KeyCode::Esc, _) | Key(KeyCode::Char('c'), KeyModifiers::CONTROL), _) => {
                return vec![Request::Leave, Request::Tell(Event::Items(ItemAction::Cancel))];
            }
            (Key(KeyCode::Enter, _), _) => return self.submit(),
            (Key(KeyCode::Tab | KeyCode::Down, _), _) => self.at = (self.at + 1) % ROWS.len(),
            (Key(KeyCode::BackTab | KeyCode::Up, _), _) => self.at = (self.at + ROWS.len() - 1) % ROWS.len(),
            (Key(KeyCode::PageUp | KeyCode::PageDown, _), _) => drop(self.items.key(key)),
            (Key(KeyCode::Char(' '), _), FormPlace::Commit) => self.commits = !self.commits,
            (Key(KeyCode::Char(' ') | KeyCode::Right, _), FormPlace::Review) => self.turn_review(view, false),
            (Key(KeyCode::Left, _), FormPlace::Review) => self.turn_review(view, true),
            (_, FormPlace::Check) => self.check.key(key),
            (_, FormPlace::Budget) => self.dollars.key(key),
            (_, FormPlace::Commit | FormPlace::Review) => {}
        }
        Vec::new()
    }

    fn is_typing(&self) -> bool {
        true
    }

    fn paste(&mut self, text: &str) {
        match ROWS[self.at] {
            FormPlace::Check => self.check.paste(text),
            FormPlace::Budget => self.dollars.paste(text),
            FormPlace::Commit | FormPlace::Review => {}
        }
    }

    fn sync(&mut self, view: View) -> Vec<Request> {
        if view.features.items.draft().is_none() { vec![Request::Leave] } else { Vec::new() }
    }
}
