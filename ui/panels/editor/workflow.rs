//! The Workflow tab.

use crossterm::event::KeyCode;
use pi_suite::workflow::draft::Edit;
use pi_suite::workflow::save::Change;
use pi_suite::workflow::{MAX_ROUNDS, Number, Section, Step, StepKind, Store, Workflow};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::dialog::{Confirm, Dialog, Pick};
use super::settings::{self, Input, Setting};
use super::{Editor, Outcome, done};
use crate::keymap::Key;
use crate::panels::Hint;
use crate::theme;
use crate::widgets::{self, Field};

pub const HINTS: &[Hint] = &[
    ("R", "run, this workflow"),
    ("D", "dry run"),
    ("J K", "reorder: move the step down or up"),
    ("t", "if changes: run the step only then"),
    ("o", "options: show or hide the step's"),
    ("[ ]", "rounds: fewer or more"),
    ("f", "finally on error: on or off"),
    ("w", "switch, to another or a new workflow"),
    ("d", "delete workflow"),
];

/// A step's section and index.
pub type Place = (Section, usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Row {
    /// Of a step, or of the workflow.
    Setting(Option<Place>, Setting),
    Heading(Section),
    Step(Section, usize),
    Options,
}

fn rows(workflow: &Workflow, expanded: Option<Place>) -> Vec<Row> {
    let mut rows = [settings::ROUNDS, settings::FINALLY_ON_ERROR].map(|setting| Row::Setting(None, setting)).to_vec();
    for section in Section::ALL {
        rows.push(Row::Heading(section));
        for (index, step) in workflow.section(section).iter().enumerate() {
            rows.push(Row::Step(section, index));
            if expanded == Some((section, index)) {
                rows.extend(settings::of_step(step).map(|setting| Row::Setting(expanded, setting)));
            }
        }
    }
    rows.push(Row::Options);
    rows.extend(settings::OPTIONS.iter().map(|setting| Row::Setting(None, *setting)));
    rows
}

fn on_off(flag: bool) -> &'static str {
    if flag { "on" } else { "off" }
}

impl Editor {
    pub(super) fn number(&self) -> Number {
        self.number.unwrap_or(Number(1))
    }

    /// A number that is not in use stands for a new, empty workflow.
    pub(super) fn workflow(&self) -> Workflow {
        self.workflows.get(self.number()).cloned().unwrap_or_default()
    }

    /// Applies `change` as one undoable edit. It returns the row to select, and what to tell the user.
    pub(super) fn change(&mut self, change: impl FnOnce(&mut Workflow) -> Result<(Row, String), String>) -> Outcome {
        let mut workflow = self.workflow();
        let (row, told) = change(&mut workflow)?;
        self.expanded = self.expanded.filter(|_| matches!(row, Row::Setting(..)));
        self.select(&workflow, row);

        self.workflows.set(self.number(), Some(workflow));
        done(told)
    }

    fn select(&mut self, workflow: &Workflow, row: Row) {
        if let Some(index) = rows(workflow, self.expanded).iter().position(|other| *other == row) {
            self.selections[0].index = index;
        }
    }

    pub(super) fn workflow_key(&mut self, key: Key) -> Outcome {
        let (workflow, number) = (self.workflow(), self.number());
        let rows = rows(&workflow, self.expanded);
        let selection = &mut self.selections[0];
        selection.select(selection.index, rows.len());
        if selection.key(key, rows.len()) {
            return Ok(Vec::new());
        }
        let row = rows[selection.index];
        let edits = matches!(key.0, KeyCode::Char('e') | KeyCode::Enter);
        self.dialog = Some(match (key.0, row) {
            (KeyCode::Char('['), _) => return self.set_rounds(workflow.rounds - 1, row),
            (KeyCode::Char(']'), _) => return self.set_rounds(workflow.rounds + 1, row),
            (KeyCode::Char('f'), _) => return self.set(row, None, settings::FINALLY_ON_ERROR, None),
            (_, Row::Setting(step, setting @ Setting { input: Input::Cycle(_), .. })) if edits => {
                return self.set(row, step, setting, None);
            }
            (_, Row::Setting(step, setting)) if edits => {
                let text = step.map_or_else(
                    || setting.text(&workflow),
                    |(section, index)| setting.text(&workflow.section(section)[index]),
                );
                Dialog::Setting { step, setting, field: Box::new(Field::line(&text)), problem: None }
            }
            (KeyCode::Char('o'), Row::Step(section, index) | Row::Setting(Some((section, index)), _)) => {
                self.expanded = Some((section, index)).filter(|place| self.expanded != Some(*place));
                self.select(&workflow, Row::Step(section, index));
                return Ok(Vec::new());
            }

            (KeyCode::Char('R'), _) => return self.run(format!("workflow {number}"), &super::TABS),
            (KeyCode::Char('D'), _) => return self.dry_run(),
            (KeyCode::Char('w'), _) => self.picker(Pick::Workflow, &[]),
            (KeyCode::Char('d'), _) => Dialog::Confirm(Confirm::Delete(number)),
            (KeyCode::Char('a'), Row::Step(section, index)) => self.step_picker(section, index + 1),
            (KeyCode::Char('a'), Row::Heading(section)) => self.step_picker(section, usize::MAX),
            (KeyCode::Char('a'), _) => self.step_picker(Section::Start, usize::MAX),
            (_, Row::Step(section, index)) if edits => {
                self.picker(Pick::Replace(section, index), &[workflow.section(section)[index].kind])
            }
            (KeyCode::Char(letter @ ('x' | 'J' | 'K' | 't')), Row::Step(section, index)) => {
                return self.change(|workflow| change_step(workflow, letter, section, index));
            }
            (KeyCode::Char('x' | 'J' | 'K' | 't' | 'e' | 'o'), _) => return Err("Select a step first.".to_owned()),
            _ => return Ok(Vec::new()),
        });
        Ok(Vec::new())
    }

    fn step_picker(&self, section: Section, index: usize) -> Dialog {
        let kinds = [StepKind::Msg, StepKind::Cmd, StepKind::Tree];
        self.picker(Pick::Add(section, index), if section == Section::Loop { &kinds } else { &kinds[..2] })
    }

    fn set_rounds(&mut self, rounds: u8, row: Row) -> Outcome {
        self.change(|workflow| {
            workflow.rounds = Workflow::check_rounds(Number(rounds.into()))
                .map_err(|_| format!("Rounds go from 1 to {MAX_ROUNDS}."))?;
            Ok((row, format!("Rounds: {rounds}.")))
        })
    }

    /// To what was typed, or with `None` to its next value.
    pub(super) fn set(&mut self, selected: Row, step: Option<Place>, setting: Setting, typed: Option<&str>) -> Outcome {
        self.change(|workflow| Ok((selected, settings::change(workflow, step, setting, typed)?)))
    }

    /// Of the workflow as edited, saved or not.
    fn dry_run(&mut self) -> Outcome {
        let mut stores = (**self.stores.as_ref().ok_or("The stores have not been read yet.")?).clone();
        stores.workflows = Ok([(self.number(), self.workflow())].into());
        [stores.messages, stores.commands] =
            [Store::Messages, Store::Commands].map(|store| Ok(self.entries(store).items()));
        let program =
            pi_suite::workflow::Program::resolve(&stores, self.number(), None).map_err(|error| error.to_string())?;
        self.dialog = Some(Dialog::Page(widgets::Page::plain(&program.describe(0))));
        Ok(Vec::new())
    }

    /// Confirmed, so it is saved at once. Undo brings the workflow back as an unsaved one.
    pub(super) fn delete_workflow(&mut self, number: Number) -> Outcome {
        self.workflows.set(number, None);
        self.number = self.workflows.numbers().first().copied();
        match self.workflows.saved().get(&number).cloned() {
            from @ Some(_) => {
                let change = Change::Workflows([(number, Edit { from, to: None })].into());
                Ok(self.write(change, format!("the deletion of workflow {number}")))
            }
            None => done(format!("Dropped the new workflow {number}.")),
        }
    }

    fn step_text(&self, step: &Step) -> Option<&str> {
        self.entries(step.kind.store()).get(step.number).map(|text| &**text)
    }

    fn step_line(&self, step: &Step, width: u16) -> Line<'static> {
        let about = match (self.step_text(step), step.kind) {
            (None, _) => Span::styled("does not exist", theme::error()),
            (Some(text), StepKind::Tree) => format!("back to: {}", widgets::fit(text, width.into())).into(),
            (Some(text), _) => widgets::fit(text, width.into()).into(),
        };
        let label = Span::styled(format!("  {:<8}", format!("{} {} ", step.kind, step.number)), theme::accent());
        let notes = widgets::fit(&step.options.notes().join(", "), usize::from(width) / 2);
        widgets::ends(vec![label, about], Span::styled(notes, theme::warning()), width)
    }

    pub(super) fn draw_workflow(&mut self, focused: bool, area: Rect, buffer: &mut Buffer) {
        let workflow = self.workflow();
        let rows = rows(&workflow, self.expanded);
        let (list, detail) = widgets::with_detail(area, rows.len());
        let visible = self.selections[0].visible(rows.len(), list.height);
        let selected = self.selections[0].index;
        let pair = |name: &str, style, value: String| {
            widgets::ends(vec![Span::styled(format!("{name:<20}"), style), value.into()], Span::default(), list.width)
        };
        let line = |index: usize| {
            let line = match rows[index] {
                Row::Setting(None, setting) => pair(setting.label, theme::DIM, setting.shown(&workflow)),
                Row::Setting(Some((section, index)), setting) => pair(
                    &format!("    {}", setting.label),
                    theme::DIM,
                    setting.shown(&workflow.section(section)[index]),
                ),
                Row::Options => pair("options", theme::STRONG, String::new()),

                Row::Heading(section) => {
                    let empty = workflow.section(section).is_empty();
                    pair(section.key(), theme::STRONG, if empty { "empty: a adds a step" } else { "" }.to_owned())
                }
                Row::Step(section, index) => self.step_line(&workflow.section(section)[index], list.width),
            };
            widgets::selected_if(index == selected, focused, line)
        };
        widgets::draw_lines(visible.map(line), list, buffer);
        let about = match rows[selected] {
            Row::Step(section, index) => self.step_text(&workflow.section(section)[index]).unwrap_or_default(),
            Row::Setting(_, setting) => setting.help,
            Row::Heading(_) | Row::Options => return,
        };
        widgets::draw_detail(about, detail, buffer);
    }
}

fn change_step(workflow: &mut Workflow, letter: char, section: Section, index: usize) -> Result<(Row, String), String> {
    let step = &mut workflow.section_mut(section)[index];
    let name = format!("{} {}", step.kind, step.number);
    match letter {
        't' if step.kind == StepKind::Tree => Err("A tree step always runs.".to_owned()),
        't' => {
            step.options.only_if_changes ^= true;
            Ok((Row::Step(section, index), format!("Only if changes: {}.", on_off(step.options.only_if_changes))))
        }
        'x' => {
            workflow.remove_step(section, index).map_err(|error| error.to_string())?;
            Ok((Row::Step(section, index), format!("Deleted {name}. u undoes it.")))
        }
        _ => Ok((
            Row::Step(section, workflow.move_step(section, index, letter == 'J').map_err(|error| error.to_string())?),
            format!("Moved {name}."),
        )),
    }
}
