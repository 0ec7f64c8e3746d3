//! The Workflow tab.

use pi_suite::engine::Event;
use pi_suite::features::workflow::{
    MAX_ROUNDS, Number, Program, Section, Step, StepKind, Store, Stores, Workflow, Workflows,
};
use pi_suite::features::{RunControl, WorkflowId};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::confirm::EditorQuestion;
use super::dialog::Dialog;
use super::files::WorkflowFileAction;
use super::picker::PickFor;
use super::settings::{self, SettingInput, WorkflowSetting};
use super::text_dialog::{TextDialog, TextFor};
use super::{Editor, EditorAction, EditorError, EditorResult, TABS, WORKFLOW_TAB, done};
use crate::panels::Request;
use crate::theme;
use crate::widgets::{self, Field, KeyTable, Page};

#[derive(Clone, Copy)]
pub enum WorkflowAction {
    AddStep,
    Edit,
    DeleteStep,
    MoveStepDown,
    MoveStepUp,
    ToggleOnlyIfChanges,
    ToggleOptions,
    FewerRounds,
    MoreRounds,
    ToggleFinallyOnError,
    Run,
    DryRun,
    Switch,
    DeleteWorkflow,
    SaveIntoProject,
}

pub fn keys(is_file: bool) -> KeyTable<EditorAction> {
    use EditorAction::{ListFiles, Workflow};
    use WorkflowAction::*;
    let keys = super::first_keys(Workflow(AddStep), Workflow(Edit), Workflow(DeleteStep), is_file)
        .on('R', Workflow(Run), "run, this workflow")
        .on('D', Workflow(DryRun), "dry run")
        .on('J', Workflow(MoveStepDown), "reorder: move the step down or up")
        .and('K', Workflow(MoveStepUp))
        .on('t', Workflow(ToggleOnlyIfChanges), "if changes: run the step only then")
        .on('o', Workflow(ToggleOptions), "options: show or hide the step's")
        .on('[', Workflow(FewerRounds), "rounds: fewer or more")
        .and(']', Workflow(MoreRounds))
        .on('f', Workflow(ToggleFinallyOnError), "finally on error: on or off");
    if is_file {
        return keys;
    }
    keys.on('w', Workflow(Switch), "switch, to another or a new workflow")
        .on('d', Workflow(DeleteWorkflow), "delete workflow")
        .on('P', Workflow(SaveIntoProject), "save into the project, as a file")
        .on('F', ListFiles, "workflow files: list, edit or run them")
}

/// Where a step is in its workflow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StepPlace {
    pub section: Section,
    pub index: usize,
}

impl StepPlace {
    /// The place must come from the [`rows`] of this same workflow.
    fn step(self, workflow: &Workflow) -> &Step {
        &workflow.section(self.section)[self.index]
    }

    /// A dialog keeps its place while the file may change, so the step can be gone.
    pub fn step_mut(self, workflow: &mut Workflow) -> Result<&mut Step, EditorError> {
        workflow.section_mut(self.section).get_mut(self.index).ok_or(EditorError::StepChangedOnDisk)
    }
}

/// One line of the tab's list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum WorkflowRow {
    /// A setting of the step at this place, or with `None` of the workflow itself.
    Setting(Option<StepPlace>, WorkflowSetting),
    Heading(Section),
    Step(StepPlace),
    OptionsHeading,
}

impl WorkflowRow {
    /// Returns where a step goes that is added while this row is selected.
    fn place_for_new_step(self) -> StepPlace {
        const END: usize = usize::MAX;
        match self {
            Self::Step(StepPlace { section, index }) => StepPlace { section, index: index + 1 },
            Self::Heading(section) => StepPlace { section, index: END },
            Self::Setting(..) | Self::OptionsHeading => StepPlace { section: Section::Start, index: END },
        }
    }
}

/// `title` is the setting that heads the options.
fn rows(workflow: &Workflow, expanded: Option<StepPlace>, title: WorkflowSetting) -> Vec<WorkflowRow> {
    let mut rows =
        vec![WorkflowRow::Setting(None, settings::ROUNDS), WorkflowRow::Setting(None, settings::FINALLY_ON_ERROR)];
    for section in Section::ALL {
        rows.push(WorkflowRow::Heading(section));
        for (index, step) in workflow.section(section).iter().enumerate() {
            let place = StepPlace { section, index };
            rows.push(WorkflowRow::Step(place));
            if expanded == Some(place) {
                rows.extend(settings::of_step(step).map(|setting| WorkflowRow::Setting(Some(place), setting)));
            }
        }
    }
    rows.push(WorkflowRow::OptionsHeading);
    rows.extend([title].iter().chain(settings::OPTIONS).map(|setting| WorkflowRow::Setting(None, *setting)));
    rows
}

impl Editor {
    /// Returns a name such as "msg 6".
    pub(super) fn step_name(&self, kind: StepKind, number: Number) -> String {
        format!("{kind} {}", self.name_of(kind.store(), number))
    }

    fn name_of_step(&self, step: &Step) -> String {
        self.step_name(step.kind, step.number)
    }

    fn rows_of(&self, workflow: &Workflow) -> Vec<WorkflowRow> {
        rows(workflow, self.expanded, if self.file.is_some() { settings::DESCRIPTION } else { settings::NAME })
    }

    /// The value of `setting`, if it refers to a command and is set.
    fn command_named_by(&self, workflow: &Workflow, setting: WorkflowSetting) -> Option<String> {
        workflow.until.filter(|_| setting == settings::UNTIL).map(|until| self.name_of(Store::Commands, until.cmd))
    }

    pub(super) fn workflow_number(&self) -> Number {
        self.shown_workflow.unwrap_or(Number(1))
    }

    /// Returns a copy of the shown workflow. A number that is not in use stands for a new, empty one.
    pub(super) fn workflow(&self) -> Workflow {
        self.workflows.get(self.workflow_number()).cloned().unwrap_or_default()
    }

    /// Replaces the shown workflow as one edit that can be undone, and selects `row` in it.
    pub(super) fn put_workflow(&mut self, workflow: Workflow, row: WorkflowRow) {
        if !matches!(row, WorkflowRow::Setting(..)) {
            self.expanded = None;
        }
        self.select(&workflow, row);
        self.workflows.set(self.workflow_number(), Some(workflow));
    }

    fn select(&mut self, workflow: &Workflow, row: WorkflowRow) {
        if let Some(index) = self.rows_of(workflow).iter().position(|other| *other == row) {
            self.selections[WORKFLOW_TAB].index = index;
        }
    }

    pub(super) fn workflow_rows(&self) -> Vec<WorkflowRow> {
        self.rows_of(&self.workflow())
    }

    pub(super) fn act_on_workflow(&mut self, action: WorkflowAction) -> EditorResult {
        use WorkflowAction::*;
        let workflow = self.workflow();
        let number = self.workflow_number();
        let row = self.workflow_rows()[self.selections[WORKFLOW_TAB].index];
        let rounds = u32::from(workflow.rounds);
        match (action, row) {
            (FewerRounds, _) => return self.set_rounds(Number(rounds - 1), row),
            (MoreRounds, _) => return self.set_rounds(Number(rounds + 1), row),
            (ToggleFinallyOnError, _) => return self.change_setting(row, None, settings::FINALLY_ON_ERROR, None),
            (Run | DryRun, _) if let Some(open) = &self.file => {
                self.check_saved(&TABS)?;
                let action = if matches!(action, Run) { WorkflowFileAction::Run } else { WorkflowFileAction::DryRun };
                return self.act_on_entry_of_file(open.entry.clone(), action);
            }
            (Run, _) => {
                self.check_saved(&TABS)?;
                return Ok(vec![Request::Tell(Event::Run(RunControl::Start(WorkflowId::Numbered(number.0))))]);
            }
            (DryRun, _) => self.open_dry_run()?,
            (SaveIntoProject, _) => {
                let name = workflow.name.unwrap_or_default().replace(' ', "-");
                self.dialog = TextDialog::open(TextFor::FileName, Field::line(&name));
            }
            (Switch, _) => self.open_picker(PickFor::SwitchWorkflow),
            (DeleteWorkflow, _) => self.ask(EditorQuestion::Delete(number)),
            (AddStep, _) => self.open_picker(PickFor::AddStep(row.place_for_new_step())),
            // A file may have too many rounds to step through, so there the number is typed.
            (Edit, WorkflowRow::Setting(None, settings::ROUNDS)) if self.file.is_none() => {
                return self.set_rounds(Number(rounds % u32::from(MAX_ROUNDS) + 1), row);
            }
            (Edit, WorkflowRow::Setting(step, setting)) => return self.edit_setting(&workflow, step, setting),
            (Edit, WorkflowRow::Step(place)) => {
                self.open_picker(PickFor::ReplaceStep(place, place.step(&workflow).kind));
            }
            (ToggleOptions, WorkflowRow::Step(place) | WorkflowRow::Setting(Some(place), _)) => {
                self.expanded = if self.expanded == Some(place) { None } else { Some(place) };
                self.select(&workflow, WorkflowRow::Step(place));
            }
            (DeleteStep, WorkflowRow::Step(place)) => return self.remove_step(place),
            (MoveStepDown, WorkflowRow::Step(place)) => return self.move_step(place, true),
            (MoveStepUp, WorkflowRow::Step(place)) => return self.move_step(place, false),
            (ToggleOnlyIfChanges, WorkflowRow::Step(place)) => return self.toggle_only_if_changes(place),
            _ => return Err(EditorError::NoStepSelected),
        }
        Ok(Vec::new())
    }

    fn remove_step(&mut self, place: StepPlace) -> EditorResult {
        let mut workflow = self.workflow();
        let name = self.name_of_step(place.step(&workflow));
        workflow.remove_step(place.section, place.index)?;
        self.put_workflow(workflow, WorkflowRow::Step(place));
        done(format!("Deleted {name}. u undoes it."))
    }

    fn move_step(&mut self, place: StepPlace, down: bool) -> EditorResult {
        let mut workflow = self.workflow();
        let name = self.name_of_step(place.step(&workflow));
        let index = workflow.move_step(place.section, place.index, down)?;
        self.put_workflow(workflow, WorkflowRow::Step(StepPlace { index, ..place }));
        done(format!("Moved {name}."))
    }

    fn toggle_only_if_changes(&mut self, place: StepPlace) -> EditorResult {
        let mut workflow = self.workflow();
        let step = place.step_mut(&mut workflow)?;
        if step.kind == StepKind::Tree {
            return Err(EditorError::TreeStepAlwaysRuns);
        }
        let is_on = !step.options.only_if_changes;
        step.options.only_if_changes = is_on;
        self.put_workflow(workflow, WorkflowRow::Step(place));
        done(format!("Only if changes: {}.", settings::on_off(is_on)))
    }

    fn set_rounds(&mut self, wanted: Number, selected: WorkflowRow) -> EditorResult {
        let mut workflow = self.workflow();
        workflow.rounds = match self.file {
            Some(_) => workflow.check_rounds_in_file(wanted)?,
            None => Workflow::check_rounds(wanted).map_err(|_| EditorError::RoundsOutOfRange)?,
        };
        self.put_workflow(workflow, selected);
        done(format!("Rounds: {wanted}."))
    }

    /// A setting with a few fixed values goes to its next one. Any other opens a dialog to type in.
    fn edit_setting(&mut self, workflow: &Workflow, step: Option<StepPlace>, setting: WorkflowSetting) -> EditorResult {
        if matches!(setting.input, SettingInput::Cycle(_)) {
            return self.change_setting(WorkflowRow::Setting(step, setting), step, setting, None);
        }
        let text = match step {
            Some(place) => setting.text(place.step(workflow)),
            None => self.command_named_by(workflow, setting).unwrap_or_else(|| setting.text(workflow)),
        };
        self.dialog = TextDialog::open(TextFor::Setting { step, setting }, Field::line(&text));
        Ok(Vec::new())
    }

    /// Changes a setting to what was typed, or with `None` to its next value.
    pub(super) fn change_setting(
        &mut self,
        selected: WorkflowRow,
        step: Option<StepPlace>,
        setting: WorkflowSetting,
        typed: Option<&str>,
    ) -> EditorResult {
        if setting == settings::ROUNDS {
            let typed = typed.unwrap_or_default().trim();
            return self.set_rounds(typed.parse().map_err(|_| EditorError::NotANumber(typed.to_owned()))?, selected);
        }
        let mut workflow = self.workflow();
        let reference = typed.filter(|_| setting == settings::UNTIL);
        let number = reference.map(|typed| self.typed_reference(Store::Commands, typed)).transpose()?;
        let shown = settings::change(&mut workflow, step, setting, number.as_deref().or(typed))?;
        let shown = self.command_named_by(&workflow, setting).unwrap_or(shown);
        self.put_workflow(workflow, selected);
        done(format!("{}: {shown}.", setting.label))
    }

    /// Returns the stores with the shown workflow and the entries as they are edited, saved or not.
    pub(super) fn edited_stores(&self) -> Result<Stores, EditorError> {
        let number = self.workflow_number();
        let on_disk = self.stores.as_ref().ok_or(EditorError::StoresNotRead)?;
        Ok(Stores {
            folder: on_disk.folder.clone(),
            messages: Ok(self.messages.items()),
            commands: Ok(self.commands.items()),
            workflows: Ok(Workflows::from([(number, self.workflow())])),
            invalid_workflows: Default::default(),
            files: on_disk.files.clone(),
        })
    }

    fn open_dry_run(&mut self) -> Result<(), EditorError> {
        let program = Program::resolve(&self.edited_stores()?, self.workflow_number(), None)?;
        self.dialog = Some(Dialog::DryRun(Page::plain(&program.describe(0)), None));
        Ok(())
    }

    pub(super) fn draw_workflow(&mut self, focused: bool, area: Rect, buffer: &mut Buffer) {
        let workflow = self.workflow();
        let rows = self.rows_of(&workflow);
        let (list, detail) = widgets::with_detail(area, rows.len());
        let mut cursor = self.selections[WORKFLOW_TAB];
        cursor.draw(rows.len(), focused, list, buffer, |index| self.row_line(&workflow, rows[index], list.width));
        self.selections[WORKFLOW_TAB] = cursor;
        let about = match rows[cursor.index] {
            WorkflowRow::Step(place) => self.step_text(place.step(&workflow)).unwrap_or_default(),
            WorkflowRow::Setting(_, setting) => setting.help,
            WorkflowRow::Heading(_) | WorkflowRow::OptionsHeading => return,
        };
        widgets::draw_detail(about, detail, buffer);
    }

    fn row_line(&self, workflow: &Workflow, row: WorkflowRow, width: u16) -> Line<'static> {
        let labelled = |label: &str, style, value: String| {
            widgets::row(vec![Span::styled(format!("{label:<20}"), style), value.into()], width)
        };
        match row {
            WorkflowRow::Setting(None, setting) => {
                let value = self.command_named_by(workflow, setting).unwrap_or_else(|| setting.shown(workflow));
                labelled(setting.label, theme::DIM, value)
            }
            WorkflowRow::Setting(Some(place), setting) => {
                labelled(&format!("    {}", setting.label), theme::DIM, setting.shown(place.step(workflow)))
            }
            WorkflowRow::Heading(section) => {
                let advice = if workflow.section(section).is_empty() { "empty: a adds a step" } else { "" };
                labelled(section.key(), theme::STRONG, advice.to_owned())
            }
            WorkflowRow::Step(place) => self.step_line(place.step(workflow), width),
            WorkflowRow::OptionsHeading => labelled("options", theme::STRONG, String::new()),
        }
    }

    fn step_text(&self, step: &Step) -> Option<&str> {
        self.entry_text(step.kind.store(), step.number)
    }

    fn step_line(&self, step: &Step, width: u16) -> Line<'static> {
        let about = match (self.step_text(step), step.kind) {
            (None, _) => Span::styled("does not exist", theme::error()),
            (Some(text), StepKind::Tree) => format!("back to: {}", widgets::fit(text, width.into())).into(),
            (Some(text), _) => widgets::fit(text, width.into()).into(),
        };
        let label = Span::styled(format!("  {:<7} ", self.name_of_step(step)), theme::accent());
        let notes = widgets::fit(&step.options.notes().join(", "), usize::from(width) / 2);
        widgets::ends(vec![label, about], Span::styled(notes, theme::warning()), width)
    }
}
