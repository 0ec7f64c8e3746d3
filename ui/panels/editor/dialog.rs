//! What the editor asks in the middle of its panel: a text, a choice, or yes or no.

use std::sync::Arc;

use crossterm::event::{KeyCode, KeyModifiers};
use pi_suite::workflow::{Number, Section, Step, StepKind, Store, save};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::Span;

use super::settings::Setting;
use super::workflow::{Place, Row};
use super::{Editor, Outcome, done};
use crate::keymap::Key;
use crate::panels::{Hint, Request};
use crate::theme;
use crate::widgets::{self, Field, Page, Selection};

/// How much of an entry the picker searches.
const SEARCHED_BYTES: usize = 200;

pub(super) enum Dialog {
    Text {
        store: Store,
        number: Number,
        opened_with: Option<Arc<str>>,
        field: Box<Field>,
        problem: Option<String>,
    },
    Setting {
        step: Option<Place>,
        setting: Setting,
        field: Box<Field>,
        problem: Option<String>,
    },
    Picker(Box<Picker>),
    Confirm(Confirm),
    /// Text to read.
    Page(Page),
}

#[derive(Clone, Copy)]
pub(super) enum Confirm {
    Close,
    Delete(Number),
    Conflict(Number),
}

#[derive(Clone, Copy)]
pub(super) enum Pick {
    Add(Section, usize),
    Replace(Section, usize),
    Find,
    Workflow,
}

/// A step's kind and number, or with no kind a workflow.
type Choice = (Option<StepKind>, Number);

pub(super) struct Picker {
    purpose: Pick,
    kinds: Vec<StepKind>,
    query: Field,
    found: Vec<Choice>,
    selection: Selection,
}

const DISCARD: &str = "Esc again drops what you typed.";

impl Dialog {
    pub fn entry(store: Store, number: Number, text: Option<Arc<str>>) -> Self {
        let field = Box::new(Field::lines(text.as_deref().unwrap_or_default()));
        Self::Text { store, number, opened_with: text, field, problem: None }
    }

    pub fn hints(&self) -> Vec<Hint> {
        match self {
            Self::Text { .. } => {
                vec![("Enter", "ok"), ("Esc", "cancel"), ("Ctrl+J", "new line"), ("Ctrl+G", "$EDITOR")]
            }
            Self::Setting { .. } => vec![("Enter", "ok; empty turns it off"), ("Esc", "cancel")],
            Self::Picker(_) => vec![("Enter", "pick"), ("Esc", "cancel"), ("type", "to search"), ("↑ ↓", "choose")],
            Self::Confirm(Confirm::Close) => vec![("y", "drop them"), ("n", "keep editing")],
            Self::Confirm(Confirm::Delete(_)) => vec![("y", "delete"), ("n", "keep")],
            Self::Confirm(Confirm::Conflict(_)) => vec![("m", "keep mine"), ("t", "take theirs"), ("Esc", "not now")],
            Self::Page(..) => vec![("Esc", "back"), ("j k", "scroll")],
        }
    }

    /// Text that is in no draft yet.
    pub fn unsaved(&self) -> Option<String> {
        let Self::Text { opened_with, field, .. } = self else { return None };
        Some(field.text()).filter(|text| text != opened_with.as_deref().unwrap_or_default())
    }
}

impl Editor {
    pub(super) fn picker(&self, purpose: Pick, kinds: &[StepKind]) -> Dialog {
        let query = Field::line("");
        let mut picker =
            Picker { purpose, kinds: kinds.to_vec(), query, found: Vec::new(), selection: Selection::default() };
        self.search(&mut picker);
        Dialog::Picker(Box::new(picker))
    }

    fn describe(&self, (kind, number): Choice) -> (String, Option<String>) {
        let Some(kind) = kind else {
            return (
                format!("workflow {number}"),
                self.workflows
                    .get(number)
                    .map(|it| it.name.iter().cloned().chain([it.outline()]).collect::<Vec<_>>().join(": ")),
            );
        };
        let text = self.entries(kind.store()).get(number);
        (format!("{kind} {number}"), text.map(|text| text[..text.floor_char_boundary(SEARCHED_BYTES)].to_owned()))
    }

    /// "6" and "msg 6" name their item exactly, whether or not it exists yet. Anything else is a fuzzy search.
    fn search(&self, picker: &mut Picker) {
        let query = picker.query.text();
        let kinds: Vec<Option<StepKind>> = match picker.purpose {
            Pick::Workflow => vec![None],
            _ => picker.kinds.iter().copied().map(Some).collect(),
        };
        let (name, digits) = query.trim().split_at(query.trim().trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let named =
            kinds.iter().filter(|kind| name.is_empty() || kind.is_some_and(|kind| kind.to_string() == name.trim()));
        let exact: Vec<Choice> = named.filter_map(|kind| Some((*kind, digits.parse().ok()?))).collect();
        let numbers = |kind: Option<StepKind>| match kind {
            Some(kind) => self.entries(kind.store()).numbers(),
            None => [self.workflows.numbers(), vec![self.workflows.next_number()]].concat(),
        };
        // A message is far more often sent than gone back to, so a tree step is offered only when it is asked for.
        let offered =
            |kind: &&Option<StepKind>| **kind != Some(StepKind::Tree) || kinds.len() == 1 || query.starts_with("tree");
        let all: Vec<Choice> =
            kinds.iter().filter(offered).flat_map(|&kind| numbers(kind).into_iter().map(move |n| (kind, n))).collect();
        picker.found = if exact.is_empty() {
            let texts = all
                .iter()
                .map(|&choice| self.describe(choice))
                .map(|(name, text)| name + " " + &text.unwrap_or_default());
            widgets::ranked(&query, texts).into_iter().map(|index| all[index]).collect()
        } else {
            exact
        };
        picker.selection = Selection::default();
    }

    pub(super) fn paste_into(&self, mut dialog: Dialog, text: &str) -> Dialog {
        match &mut dialog {
            Dialog::Text { field, .. } | Dialog::Setting { field, .. } => field.paste(text),
            Dialog::Picker(picker) => {
                picker.query.paste(text);
                self.search(picker);
            }
            Dialog::Confirm(_) | Dialog::Page(..) => {}
        }
        dialog
    }

    /// The dialog closes unless it is put back.
    pub(super) fn dialog_key(&mut self, mut dialog: Dialog, key: Key) -> Outcome {
        let cancels = matches!(key, Key(KeyCode::Esc, _) | Key(KeyCode::Char('c'), KeyModifiers::CONTROL));
        let would_lose_text = cancels && dialog.unsaved().is_some();
        let mut requests = Vec::new();
        match (&mut dialog, key) {
            (Dialog::Text { problem, .. }, _) if would_lose_text && problem.as_deref() != Some(DISCARD) => {
                *problem = Some(DISCARD.to_owned());
            }
            _ if cancels => return Ok(requests),
            (Dialog::Text { store, number, opened_with, field, problem }, Key(KeyCode::Enter, KeyModifiers::NONE)) => {
                let text = field.text();
                match save::check_entry(*store, &text) {
                    Ok(()) => return self.put_entry(*store, *number, opened_with.take(), text),
                    Err(why) => *problem = Some(format!("It {why}.")),
                }
            }
            (Dialog::Text { field, .. }, Key(KeyCode::Char('g'), KeyModifiers::CONTROL)) => {
                requests.push(Request::Edit(field.text()));
            }
            (Dialog::Setting { step, setting, field, problem }, Key(KeyCode::Enter, _)) => {
                match self.set(Row::Setting(*step, *setting), *step, *setting, Some(&field.text())) {
                    Ok(requests) => return Ok(requests),
                    Err(why) => *problem = Some(why),
                }
            }
            (Dialog::Text { field, problem, .. } | Dialog::Setting { field, problem, .. }, _) => {
                field.key(key);
                *problem = None;
            }
            (Dialog::Picker(picker), Key(KeyCode::Enter, _)) => {
                if let Some(&choice) = picker.found.get(picker.selection.index) {
                    return self.pick(picker.purpose, choice);
                }
            }
            (Dialog::Picker(picker), Key(KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown, _)) => {
                picker.selection.key(key, picker.found.len());
            }
            (Dialog::Picker(picker), _) => {
                picker.query.key(key);
                self.search(picker);
            }
            (Dialog::Confirm(Confirm::Close), Key(KeyCode::Char('y'), _)) => return Ok(vec![Request::Leave]),
            (Dialog::Confirm(Confirm::Delete(number)), Key(KeyCode::Char('y'), _)) => {
                return self.delete_workflow(*number);
            }
            (Dialog::Confirm(Confirm::Conflict(number)), Key(KeyCode::Char(side @ ('m' | 't')), _)) => {
                match self.store() {
                    Store::Workflows => self.workflows.settle(*number, side == 'm'),
                    store => self.entries_mut(store).settle(*number, side == 'm'),
                }
                return if self.is_dirty(self.store()) {
                    self.save()
                } else {
                    done("Took theirs. u brings yours back.")
                };
            }
            (Dialog::Confirm(_), Key(KeyCode::Char('n'), _))
            | (Dialog::Page(..), Key(KeyCode::Char('q') | KeyCode::Enter, _)) => {
                return Ok(requests);
            }
            (Dialog::Page(page), _) => page.key(key),
            (Dialog::Confirm(_), _) => {}
        }
        self.dialog = Some(dialog);
        Ok(requests)
    }

    fn put_entry(&mut self, store: Store, number: Number, opened_with: Option<Arc<str>>, text: String) -> Outcome {
        // While the dialog was open, someone else may have taken the new number.
        let taken = opened_with.is_none() && self.entries(store).get(number).is_some();
        let number = if taken { self.entries(store).next_number() } else { number };
        let verb = if opened_with.is_some() { "Changed" } else { "Added" };
        self.entries_mut(store).set_from(number, opened_with, Some(text.into()));
        self.go_to(number);
        done(format!("{verb} {} {number}. s saves it.", store.noun().to_lowercase()))
    }

    fn pick(&mut self, purpose: Pick, (kind, number): Choice) -> Outcome {
        match (purpose, kind) {
            (Pick::Add(section, index), Some(kind)) => self.change(|workflow| {
                let index =
                    workflow.insert_step(section, index, Step::new(kind, number)).map_err(|error| error.to_string())?;
                Ok((Row::Step(section, index), format!("Added {kind} {number} to {}.", section.key())))
            }),
            (Pick::Replace(section, index), Some(kind)) => self.change(|workflow| {
                let step = workflow.section_mut(section).get_mut(index).filter(|step| step.kind == kind);
                step.ok_or("That step has just changed on disk.")?.number = number;
                Ok((Row::Step(section, index), format!("The step is now {kind} {number}.")))
            }),
            (Pick::Workflow, _) => {
                (self.number, self.selections[0]) = (Some(number), Selection::default());
                let is_new = self.workflows.get(number).is_none();
                done(if is_new {
                    format!("Workflow {number} is new. s creates it.")
                } else {
                    format!("Workflow {number}.")
                })
            }
            _ => {
                self.go_to(number);
                Ok(Vec::new())
            }
        }
    }

    fn question(&self, confirm: Confirm) -> (&'static str, String) {
        let store = self.store();
        match confirm {
            Confirm::Close => {
                let dirty = super::TABS.into_iter().filter(|&store| self.is_dirty(store)).map(Store::file_name);
                (
                    "Unsaved changes",
                    format!("Close, and drop your changes to {}?", dirty.collect::<Vec<_>>().join(" and ")),
                )
            }
            Confirm::Delete(number) => ("Delete", format!("Delete workflow {number} from workflow.json?")),
            Confirm::Conflict(number) => {
                let theirs = match store {
                    Store::Workflows => {
                        self.workflows.saved().get(&number).map(|theirs| serde_json::json!(theirs).to_string())
                    }
                    _ => self.entries(store).saved().get(&number).map(ToString::to_string),
                };
                let theirs = theirs
                    .map_or("It has been deleted there.".to_owned(), |text| format!("There it is now:\n\n{text}"));
                let noun = store.noun();
                (
                    "Changed on disk",
                    format!("{noun} {number} has changed on disk too. u brings back the one you do not keep. {theirs}"),
                )
            }
        }
    }

    pub(super) fn draw_dialog(&self, dialog: &mut Dialog, within: Rect, buffer: &mut Buffer) -> Option<Position> {
        let width = within.width.saturating_sub(4);
        let mut open = |title: &str, rows: u16| {
            let area = within.centered_vertically(Constraint::Max(rows.saturating_add(2)));
            widgets::frame(title, true, area, buffer)
        };
        let name = match dialog {
            Dialog::Text { store, number, .. } => format!("{} {number}", store.noun()),
            Dialog::Setting { setting, .. } => setting.label.to_owned(),
            _ => String::new(),
        };
        match dialog {
            Dialog::Text { field, problem, .. } | Dialog::Setting { field, problem, .. } => {
                let problem =
                    problem.as_ref().map(|text| widgets::wrap(text, width, "", theme::warning())).unwrap_or_default();
                let rows = field.rows(width).max(3).saturating_add(problem.len() as u16);
                let inside = open(&name, rows);
                let [text, below] =
                    inside.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(problem.len() as u16)]));
                widgets::draw_lines(problem, below, buffer);
                field.draw(text, buffer)
            }
            Dialog::Picker(picker) => {
                let title = match picker.purpose {
                    Pick::Add(section, _) => format!("Add a step to {}", section.key()),
                    Pick::Replace(..) => "Change the step".to_owned(),
                    Pick::Find => "Find".to_owned(),
                    Pick::Workflow => "Switch workflow".to_owned(),
                };
                let inside = open(&title, 14);
                let [query, list] = inside.layout(&Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]));
                let line = |index: usize, selected: usize| {
                    let (name, text) = self.describe(picker.found[index]);
                    let absent = if picker.kinds.is_empty() { "new" } else { "does not exist yet" };
                    let text = text.map_or(Span::styled(absent, theme::warning()), |text| {
                        widgets::fit(&text, width.into()).into()
                    });
                    let line = widgets::ends(
                        vec![Span::styled(format!("{name:<7} "), theme::accent()), text],
                        Span::default(),
                        width,
                    );
                    widgets::selected_if(index == selected, true, line)
                };
                let visible = picker.selection.visible(picker.found.len(), list.height);
                widgets::draw_lines(visible.map(|index| line(index, picker.selection.index)), list, buffer);
                picker.query.draw_prompted(">", query, buffer)
            }
            Dialog::Confirm(confirm) => {
                let (title, text) = self.question(*confirm);
                let lines = widgets::wrap(&text[..text.floor_char_boundary(4096)], width, "", theme::PLAIN);
                let inside = open(title, lines.len() as u16);
                widgets::draw_lines(lines, inside, buffer);
                None
            }
            Dialog::Page(page) => {
                let inside = open("Dry run", u16::MAX);
                page.draw(inside, buffer);

                None
            }
        }
    }
}
