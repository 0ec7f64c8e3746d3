//! What to do with a plan. It may open by itself, so no character chooses anything: typing goes on to pi.

use crossterm::event::KeyCode;
use pi_suite::engine::Event;
use pi_suite::features::conductor::listing::Listing;
use pi_suite::features::plan::{Decision, markdown};
use pi_suite::features::{RunControl, WorkflowId};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;

use super::{decide, highlight, leave_unless_planning, open_item_form, warning_lines};
use crate::panels::{Controls, Panel, Request, View};
use crate::widgets::{self, KeyTable, ListCursor, Motion};

#[derive(Default)]
pub struct PlanMenu {
    selection: ListCursor,
    /// Which of the workflows with a loop is on offer.
    workflow: usize,
}

#[derive(Clone)]
pub enum PlanMenuAction {
    Move(Motion),
    Choose,
    PreviousWorkflow,
    NextWorkflow,
    Stay,
    PassToPi,
}

/// The workflows that have a loop, and so can review something.
pub fn reviews(view: View) -> Vec<(WorkflowId, String)> {
    let mut reviews = Vec::new();
    let Ok(stores) = view.features.library.stores() else { return reviews };
    for (number, workflow) in stores.all_workflows().into_iter().flatten() {
        if !workflow.repeated.is_empty() {
            reviews.push((WorkflowId::Numbered(number.0), workflow.title(*number)));
        }
    }
    for file in stores.files.valid().filter(|file| file.can_review()) {
        reviews.push((WorkflowId::File(file.name.clone()), file.title()));
    }
    reviews
}

/// The user agrees to a workflow file now, since they may be away when the review is due.
fn review_choice(view: View, workflow: &WorkflowId, title: &str) -> (String, Option<Request>) {
    if let (WorkflowId::File(name), Ok(stores)) = (workflow, view.features.library.stores())
        && stores.file(name).is_ok_and(|file| !file.is_trusted)
    {
        let agree = Request::Tell(Event::Run(RunControl::AskConsent(name.clone())));
        return (format!("To review with it, first agree to: ‹ {title} ›"), Some(agree));
    }
    let approve = decide(Decision::Approve { fresh: false, then_review: Some(workflow.clone()) });
    (format!("Implement, then review: ‹ {title} ›"), Some(approve))
}

impl PlanMenu {
    fn choices(&self, view: View) -> Vec<(String, Option<Request>)> {
        let approve = |fresh, then_review| Some(decide(Decision::Approve { fresh, then_review }));
        let (has_plan, reviews) = (view.features.plan.state().plan.is_some(), reviews(view));
        let review = reviews.get(self.workflow % reviews.len().max(1));
        let review = review.map(|(workflow, title)| review_choice(view, workflow, title));
        let choice = |label: &str, request| (label.to_owned(), request);
        let mut choices = Vec::new();
        if has_plan {
            choices.push(choice("Implement this plan", approve(false, None)));
            choices.push(choice("Implement in a fresh context", approve(true, None)));
            choices.push(choice("Implement item by item", Some(open_item_form())));
            choices.extend(review);
            choices.push(choice("Show latest proposed plan, to review it", Some(decide(Decision::Review))));
            choices.push(choice("Save plan", Some(decide(Decision::Save))));
        }
        choices.push(choice("Stay in Plan mode", None));
        choices.push(choice("Exit Plan mode", Some(decide(Decision::Exit))));
        choices.push(choice("Configure tools", Some(decide(Decision::ChooseTools))));
        choices
    }
}

impl Controls for PlanMenu {
    type Action = PlanMenuAction;

    fn keys(&self, _view: View) -> KeyTable<PlanMenuAction> {
        use PlanMenuAction::*;
        KeyTable::new()
            .on(KeyCode::Up, Move(Motion::Up), "choose")
            .and(KeyCode::Down, Move(Motion::Down))
            .unlisted(KeyCode::Home, Move(Motion::First))
            .unlisted(KeyCode::End, Move(Motion::Last))
            .on(KeyCode::Enter, Choose, "do it")
            .on(KeyCode::Esc, Stay, "stay")
            .on(KeyCode::Left, PreviousWorkflow, "workflow")
            .and(KeyCode::Right, NextWorkflow)
            .caption("type", "to answer pi")
            .typing(|_| PassToPi)
    }

    fn act(&mut self, view: View, action: PlanMenuAction) -> Vec<Request> {
        let mut choices = self.choices(view);
        match action {
            PlanMenuAction::Move(motion) => self.selection.go(motion, choices.len()),
            PlanMenuAction::Choose => {
                let (_, request) = choices.swap_remove(self.selection.index.min(choices.len() - 1));
                return [Request::Leave].into_iter().chain(request).collect();
            }
            PlanMenuAction::PreviousWorkflow => self.workflow += reviews(view).len().saturating_sub(1),
            PlanMenuAction::NextWorkflow => self.workflow += 1,
            PlanMenuAction::Stay => return vec![Request::Leave],
            PlanMenuAction::PassToPi => return vec![Request::Leave, Request::PassToPi],
        }
        Vec::new()
    }
}

impl Panel for PlanMenu {
    fn title(&self, view: View) -> String {
        view.features
            .plan
            .state()
            .plan
            .as_ref()
            .map_or("Plan mode".to_owned(), |plan| format!("Plan: {}", markdown::title(&plan.text)))
    }

    fn draw(&mut self, view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let choices = self.choices(view);
        let listing = Listing::of_plan(view.features.plan.state().text());
        let mut warnings = warning_lines(&listing, area.width);
        warnings.truncate(usize::from(area.height).saturating_sub(choices.len()));
        let area = widgets::draw_footer(warnings, area, buffer);
        let (list, detail) = widgets::with_detail(area, choices.len());
        let line = |index: usize| widgets::row(vec![choices[index].0.clone().into()], list.width);
        self.selection.draw(choices.len(), focused, list, buffer, line);
        let plan = view.features.plan.state().plan.as_ref();
        let text = plan.map_or("There is no plan yet. Tell the agent what to plan.", |plan| &plan.text);
        let head = &text[..text.floor_char_boundary(detail.area() as usize * 4)];
        widgets::draw_below_rule(
            highlight::rows(head, detail.width).into_iter().flatten().map(Line::from),
            detail,
            buffer,
        );
        None
    }

    fn yields_to_typing(&self) -> bool {
        true
    }

    fn click(&mut self, view: View, at: Position) {
        self.selection.click(at.y, self.choices(view).len());
    }

    fn sync(&mut self, view: View) -> Vec<Request> {
        leave_unless_planning(view)
    }
}
