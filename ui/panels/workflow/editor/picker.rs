//! The dialog in which the user picks a message, a command or a workflow, by its number or by searching.

use pi_suite::features::workflow::{Number, Section, Step, StepKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::dialog::{self, Dialog};
use super::workflow::{StepPlace, WorkflowRow};
use super::{Editor, EditorResult, WORKFLOW_TAB, done};
use crate::theme;
use crate::widgets::{self, FilteredList, ListCursor};

/// The picker searches only this much of each entry.
const SEARCHED_BYTES: usize = 200;
const ROWS: u16 = 14;

/// What the picked item is for.
#[derive(Clone, Copy)]
pub(super) enum PickFor {
    AddStep(StepPlace),
    /// The step at this place keeps its kind, and gets another number.
    ReplaceStep(StepPlace, StepKind),
    FindEntry(StepKind),
    SwitchWorkflow,
}

impl PickFor {
    fn step_kinds(self) -> Vec<StepKind> {
        match self {
            Self::AddStep(StepPlace { section: Section::Loop, .. }) => {
                vec![StepKind::Msg, StepKind::Cmd, StepKind::Tree]
            }
            Self::AddStep(_) => vec![StepKind::Msg, StepKind::Cmd],
            Self::ReplaceStep(_, kind) | Self::FindEntry(kind) => vec![kind],
            Self::SwitchWorkflow => Vec::new(),
        }
    }

    fn title(self) -> String {
        match self {
            Self::AddStep(place) => format!("Add a step to {}", place.section.key()),
            Self::ReplaceStep(..) => "Change the step".to_owned(),
            Self::FindEntry(_) => "Find".to_owned(),
            Self::SwitchWorkflow => "Switch workflow".to_owned(),
        }
    }
}

/// One row of the picker's list.
#[derive(Clone, Copy)]
pub(super) enum Pickable {
    Step(StepKind, Number),
    Workflow(Number),
}

pub(super) struct Picker {
    pub purpose: PickFor,
    pub list: FilteredList<Pickable>,
}

/// Returns the items that a query such as "6" or "msg 6" names, whether or not they exist yet.
fn exact_choices(purpose: PickFor, query: &str) -> Vec<Pickable> {
    let query = query.trim();
    let prefix = query.trim_end_matches(|c: char| c.is_ascii_digit());
    let Ok(number) = query[prefix.len()..].parse() else { return Vec::new() };
    if matches!(purpose, PickFor::SwitchWorkflow) && prefix.is_empty() {
        return vec![Pickable::Workflow(number)];
    }
    let mut choices = Vec::new();
    for kind in purpose.step_kinds() {
        if prefix.is_empty() || prefix.trim() == kind.to_string() {
            choices.push(Pickable::Step(kind, number));
        }
    }
    choices
}

impl Editor {
    fn choice_name(&self, choice: Pickable) -> String {
        match choice {
            Pickable::Step(kind, number) => self.step_name(kind, number),
            Pickable::Workflow(number) => format!("workflow {number}"),
        }
    }

    pub(super) fn open_picker(&mut self, purpose: PickFor) {
        self.search(Box::new(Picker { purpose, list: FilteredList::default() }));
    }

    /// Shows the picker with the list for its query. A query that names no item exactly is a fuzzy search.
    pub(super) fn search(&mut self, mut picker: Box<Picker>) {
        let query = picker.list.query.text();
        let exact = if self.file.is_some() { Vec::new() } else { exact_choices(picker.purpose, &query) };
        if exact.is_empty() {
            let text_of = |&choice: &Pickable| {
                format!("{} {}", self.choice_name(choice), self.summary(choice).unwrap_or_default())
            };
            picker.list.filter(self.offered_choices(picker.purpose, &query), text_of);
        } else {
            picker.list.show(exact);
        }
        self.dialog = Some(Dialog::Picker(picker));
    }

    fn offered_choices(&self, purpose: PickFor, query: &str) -> Vec<Pickable> {
        let mut choices = Vec::new();
        if matches!(purpose, PickFor::SwitchWorkflow) {
            choices.extend(self.workflows.numbers().into_iter().map(Pickable::Workflow));
            choices.push(Pickable::Workflow(self.workflows.next_number()));
        }
        for kind in purpose.step_kinds() {
            // A message is far more often sent than gone back to, so a new tree step is offered only when asked for.
            if kind == StepKind::Tree && matches!(purpose, PickFor::AddStep(_)) && !query.starts_with("tree") {
                continue;
            }
            for number in self.entries(kind.store()).numbers() {
                choices.push(Pickable::Step(kind, number));
            }
        }
        choices
    }

    /// Returns the text that is shown beside an item and searched, or `None` if the item does not exist.
    fn summary(&self, choice: Pickable) -> Option<String> {
        match choice {
            Pickable::Step(kind, number) => {
                let text = self.entries(kind.store()).get(number)?;
                Some(text[..text.floor_char_boundary(SEARCHED_BYTES)].to_owned())
            }
            Pickable::Workflow(number) => {
                let workflow = self.workflows.get(number)?;
                match &workflow.name {
                    Some(name) => Some(format!("{name}: {}", workflow.outline())),
                    None => Some(workflow.outline()),
                }
            }
        }
    }

    pub(super) fn pick(&mut self, picker: Box<Picker>) -> EditorResult {
        let Some(&choice) = picker.list.selected() else {
            self.dialog = Some(Dialog::Picker(picker));
            return Ok(Vec::new());
        };
        match (picker.purpose, choice) {
            (_, Pickable::Workflow(number)) => self.switch_workflow(number),
            (PickFor::AddStep(place), Pickable::Step(kind, number)) => self.add_step(place, kind, number),
            (PickFor::ReplaceStep(place, _), Pickable::Step(kind, number)) => self.replace_step(place, kind, number),
            (_, Pickable::Step(_, number)) => {
                self.go_to(number);
                Ok(Vec::new())
            }
        }
    }

    fn switch_workflow(&mut self, number: Number) -> EditorResult {
        self.shown_workflow = Some(number);
        self.selections[WORKFLOW_TAB] = ListCursor::default();
        match self.workflows.get(number) {
            Some(_) => done(format!("Workflow {number}.")),
            None => done(format!("Workflow {number} is new. s creates it.")),
        }
    }

    fn add_step(&mut self, StepPlace { section, index }: StepPlace, kind: StepKind, number: Number) -> EditorResult {
        let mut workflow = self.workflow();
        let index = workflow.insert_step(section, index, Step::new(kind, number))?;
        self.put_workflow(workflow, WorkflowRow::Step(StepPlace { section, index }));
        done(format!("Added {} to {}.", self.step_name(kind, number), section.key()))
    }

    fn replace_step(&mut self, place: StepPlace, kind: StepKind, number: Number) -> EditorResult {
        let mut workflow = self.workflow();
        place.step_mut(&mut workflow)?.number = number;
        self.put_workflow(workflow, WorkflowRow::Step(place));
        done(format!("The step is now {}.", self.step_name(kind, number)))
    }

    pub(super) fn draw_picker(&self, picker: &mut Picker, within: Rect, buffer: &mut Buffer) -> Option<Position> {
        let inside = dialog::draw_frame(&picker.purpose.title(), ROWS, within, buffer);
        let (cursor, list) = picker.list.draw_query(">", inside, buffer);
        picker.list.draw(true, list, buffer, |&choice| self.choice_line(choice, list.width));
        cursor
    }

    fn choice_line(&self, choice: Pickable, width: u16) -> Line<'static> {
        let name = Span::styled(format!("{:<7} ", self.choice_name(choice)), theme::accent());
        let summary = match (self.summary(choice), choice) {
            (Some(text), _) => Span::from(widgets::fit(&text, width.into())),
            (None, Pickable::Workflow(_)) => Span::styled("new", theme::warning()),
            (None, Pickable::Step(..)) => Span::styled("does not exist yet", theme::warning()),
        };
        widgets::row(vec![name, summary], width)
    }
}
