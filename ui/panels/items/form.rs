//! The form that starts a run of items. It shows the plan as it was understood, and takes the choices for the run.

use std::collections::BTreeSet;

use crossterm::event::KeyCode;
use pi_suite::engine::Event;
use pi_suite::features::WorkflowId;
use pi_suite::features::conductor::listing::title_beside;
use pi_suite::features::items::setup::{CANNOT_UNDO, Choices};
use pi_suite::features::items::{Draft, ItemAction};
use pi_suite::features::run::{self, RunState};
use pi_suite::features::workflow::{Amendment, Amount, Budget, ItemPlan, ReviewAfter, Tries, VerifierChoice};
use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::Line;

use crate::panels::{Controls, Panel, Request, View, plan};
use crate::theme;
use crate::widgets::{self, Control, Field, Form, FormAction, KeyTable, Motion, TickBox, Viewport};

/// A title is cut to this length where it would push the item's remarks out of the panel.
const TITLE_BESIDE_REMARKS: usize = 30;

#[derive(Clone, Copy, PartialEq, Eq)]
enum ItemFormRow {
    Check,
    Commit,
    Review,
    Budget,
    Verify,
    Tries,
    Jobs,
    Red,
    Fallback,
    Items,
}

#[derive(Clone)]
pub enum ItemFormAction {
    Form(FormAction),
    ScrollNotes(Motion),
}

pub struct ItemForm {
    form: Form<ItemFormRow>,
    /// What each option of the review's row stands for.
    reviews: Vec<Option<(WorkflowId, ReviewAfter)>>,
    notes: Viewport,
}

/// A box for each open item. Those for a person are not ticked.
fn item_boxes(draft: Option<&Draft>) -> Control {
    let (mut boxes, mut ticked) = (Vec::new(), Vec::new());
    for (number, entry) in draft.map(|draft| draft.work.open_items()).unwrap_or_default() {
        let remarks = entry.remarks_in_brackets();
        let title = text::preview(
            title_beside(number, &entry.title),
            if remarks.is_empty() { 200 } else { TITLE_BESIDE_REMARKS },
        );
        boxes.push(TickBox { id: number.to_string(), text: title + &remarks });
        ticked.extend((!entry.is_for_person).then(|| number.to_string()));
    }
    Control::ticked_boxes(boxes, ticked, "none")
}

impl ItemForm {
    pub fn new(view: View) -> Self {
        let choices = view.features.items.draft().map(|draft| draft.choices.clone()).unwrap_or_default();
        let mut reviews = vec![None];
        let mut options = vec!["none".to_owned()];
        for (workflow, title) in plan::menu::reviews(view) {
            reviews.extend([Some((workflow.clone(), ReviewAfter::EachItem)), Some((workflow, ReviewAfter::WholePlan))]);
            options.extend([format!("each item, by {title}"), format!("the whole, by {title}")]);
        }
        let chosen = reviews.iter().position(|review| *review == choices.review).unwrap_or_default();
        let dollars = choices.amendment.budget.cost.map(|cost| serde_json::Number::from(cost).to_string());
        let verifies = choices.verifier != VerifierChoice::Off;
        let form = Form::default()
            .with(ItemFormRow::Check, "Check ", Field::line(&choices.check.unwrap_or_default()))
            .with(ItemFormRow::Commit, "Commit", Control::Switch { is_on: choices.commits, text: "each done item" })
            .with(ItemFormRow::Review, "Review", Control::OneOf { options, chosen })
            .with(ItemFormRow::Budget, "Budget $", Field::line(&dollars.unwrap_or_default()))
            .with(ItemFormRow::Verify, "Verify", Control::Switch { is_on: verifies, text: "with a second reader" })
            .with(ItemFormRow::Tries, "Tries ", Field::line(&choices.tries.most.to_string()))
            .with(ItemFormRow::Jobs, "Jobs  ", Field::line(&choices.amendment.jobs.unwrap_or(1).to_string()))
            .with(ItemFormRow::Red, "Red   ", Control::Switch { is_on: false, text: "the check may fail at first" })
            .with(ItemFormRow::Fallback, "Fallback", Field::line(&choices.amendment.fallback_models.join(" ")))
            .with(ItemFormRow::Items, "Items", item_boxes(view.features.items.draft()));
        Self { form, reviews, notes: Viewport::default() }
    }

    fn chosen(&self) -> BTreeSet<usize> {
        self.form.ticked(ItemFormRow::Items).iter().filter_map(|number| number.parse().ok()).collect()
    }

    /// If the row has no number from 1 to `most`, the form says so.
    fn number(&mut self, row: ItemFormRow, name: &str, most: u8) -> Option<u8> {
        let number = self.form.text(row).trim().parse().ok().filter(|number| (1..=most).contains(number));
        if number.is_none() {
            self.form.set_problem(Some(format!("The {name} must be a number from 1 to {most}.")));
        }
        number
    }

    fn submit(&mut self) -> Vec<Request> {
        let dollars = self.form.text(ItemFormRow::Budget);
        let dollars = dollars.trim().trim_start_matches('$');
        let cost = dollars.parse::<f64>().ok().and_then(|dollars| Amount::try_from(dollars).ok());
        if cost.is_none() && !dollars.is_empty() {
            self.form.set_problem(Some("The budget must be a number above 0, or empty."));
            return Vec::new();
        }
        let Some(most) = self.number(ItemFormRow::Tries, "tries", Tries::LIMIT) else { return Vec::new() };
        let Some(jobs) = self.number(ItemFormRow::Jobs, "jobs", ItemPlan::MOST_JOBS) else { return Vec::new() };
        self.form.set_problem(None::<String>);
        let fallbacks = self.form.text(ItemFormRow::Fallback);
        let choices = Choices {
            check: Some(self.form.text(ItemFormRow::Check)).filter(|check| !check.trim().is_empty()),
            check_timeout: None,
            commits: self.form.is_on(ItemFormRow::Commit),
            review: self.reviews[self.form.chosen(ItemFormRow::Review)].clone(),
            amendment: Amendment {
                budget: Budget { cost, ..Budget::default() },
                fallback_models: fallbacks
                    .split([' ', ','])
                    .filter(|name| !name.is_empty())
                    .map(str::to_owned)
                    .collect(),
                allows_red: self.form.is_on(ItemFormRow::Red),
                jobs: Some(jobs),
            },
            agrees_to_set_up: true,
            is_unconfined: false,
            runs_own_checks: true,
            only: Some(self.chosen()),
            verifier: if self.form.is_on(ItemFormRow::Verify) {
                VerifierChoice::RunsModel
            } else {
                VerifierChoice::Off
            },
            tries: Tries { most, ..Tries::default() },
        };
        vec![Request::Tell(Event::Items(ItemAction::Start(Box::new(choices))))]
    }

    fn notes(&self, view: View, draft: &Draft, width: u16) -> Vec<Line<'static>> {
        let mut warnings = draft.work.listing.warnings.clone();
        let own_checks = draft.work.own_checks(Some(&self.chosen()));
        if !own_checks.is_empty() {
            warnings.insert(0, format!("These items have checks of their own:\n{}", own_checks.join("\n")));
        }
        if self.form.text(ItemFormRow::Check).trim().is_empty() {
            warnings.push("With no check, nothing shows that the project still works.".to_owned());
        }
        if !draft.survey.can_undo() {
            warnings.push(CANNOT_UNDO.to_owned());
        }
        warnings.extend(draft.survey.sandbox_warning());
        warnings.extend(
            draft.survey.new_sandbox_wish().map(|wish| format!("{} Starting agrees to that.", wish.consent_text())),
        );
        if let Some(set_up) = draft.survey.set_up.as_ref().filter(|set_up| !set_up.is_trusted) {
            warnings.push(format!(
                "The project's set-up command runs before the last check: {}",
                text::spelt_out(&set_up.line)
            ));
        }
        if let Some(run) = run::latest(view.features).filter(|run| matches!(run.state(), RunState::Paused(_))) {
            warnings.push(format!("Starting drops the paused run of {}.", run.program().title));
        }
        let mut lines = self.form.problem_lines(width);
        if let Some(problem) = &draft.problem
            && lines.is_empty()
        {
            lines.extend(widgets::wrap(&problem.to_string(), width, "", theme::error()));
        }
        for warning in warnings {
            lines.extend(widgets::wrap(&warning, width, "", theme::warning()));
        }
        lines
    }
}

impl Controls for ItemForm {
    type Action = ItemFormAction;

    fn keys(&self, _view: View) -> KeyTable<ItemFormAction> {
        let keys = self.form.keys("start").map(ItemFormAction::Form);
        if self.form.focused() == Some(ItemFormRow::Items) {
            return keys;
        }
        keys.on(KeyCode::PageUp, ItemFormAction::ScrollNotes(Motion::PageUp), "scroll, the notes")
            .and(KeyCode::PageDown, ItemFormAction::ScrollNotes(Motion::PageDown))
    }

    fn act(&mut self, _view: View, action: ItemFormAction) -> Vec<Request> {
        match action {
            ItemFormAction::Form(FormAction::Submit) => return self.submit(),
            ItemFormAction::Form(FormAction::Cancel) => {
                return vec![Request::Leave, Request::Tell(Event::Items(ItemAction::Cancel))];
            }
            ItemFormAction::Form(FormAction::Edit(edit)) => self.form.edit(edit),
            ItemFormAction::ScrollNotes(motion) => self.notes.scroll(motion),
        }
        Vec::new()
    }
}

impl Panel for ItemForm {
    fn title(&self, view: View) -> String {
        format!("Item by item · {}", view.features.items.draft().map(|draft| draft.work.title()).unwrap_or_default())
    }

    fn draw(&mut self, view: View, _focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let draft = view.features.items.draft()?;
        let notes = self.notes(view, draft, area.width);
        let is_proposed = draft.choices.check.as_deref() == Some(&self.form.text(ItemFormRow::Check));
        // The whole check must be in view, since a plan's author may have written it.
        let check_rows = self.form.text_rows(ItemFormRow::Check, area.width.saturating_sub(7));
        let room = usize::from(area.height.saturating_sub(check_rows + 10) * 2 / 3).max(1);
        let shown = self.notes.visible(notes.len(), notes.len().min(room) as u16);
        let heights =
            [check_rows, u16::from(is_proposed), 1, 1, 1, 1, 1, 1, 1, 1, shown.len() as u16, 1].map(Constraint::Length);
        let [check, origin, commit, review, budget, verify, tries, jobs, red, fallback, below, count, list] =
            area.layout(&Layout::vertical(heights.into_iter().chain([Constraint::Fill(1)])));

        widgets::draw_lines([Line::styled(format!("       {}", draft.check_origin), theme::DIM)], origin, buffer);
        let more = if shown.end < notes.len() { " · PgDn shows more notes" } else { "" };
        widgets::draw_lines(notes[shown].to_vec(), below, buffer);
        let to_do = text::count(self.form.ticked(ItemFormRow::Items).len(), "item");
        widgets::draw_lines([Line::styled(format!("{to_do} to do{more}"), theme::STRONG)], count, buffer);
        use ItemFormRow::*;
        let rows = [
            (Check, check),
            (Commit, commit),
            (Review, review),
            (Budget, budget),
            (Verify, verify),
            (Tries, tries),
            (Jobs, jobs),
            (Red, red),
            (Fallback, fallback),
            (Items, list),
        ];
        self.form.draw(&rows, buffer)
    }

    fn sync(&mut self, view: View) -> Vec<Request> {
        if view.features.items.draft().is_none() { vec![Request::Leave] } else { Vec::new() }
    }
}
