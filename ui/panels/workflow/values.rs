//! The form that asks for the values of a workflow file's parameters.

use crossterm::event::{KeyCode, KeyModifiers};
use pi_suite::engine::Event;
use pi_suite::features::workflow::named::Values;
use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::Span;

use crate::keymap::Key;
use crate::panels::{Hint, Panel, Request, View};
use crate::theme;
use crate::widgets::{self, Field};

/// A parameter takes a line for its name, two for its value, and a blank one.
const ROW_HEIGHT: u16 = 4;

struct Parameter {
    key: String,
    description: String,
    /// The value that was typed with the command, or else the default.
    given: Option<String>,
    field: Field,
    /// What the field showed at first. A field may tidy its text, so an untouched one stands for `given`.
    shown_at_first: String,
}

impl Parameter {
    fn value(&self) -> Option<String> {
        let text = self.field.text();
        if text == self.shown_at_first { self.given.clone() } else { Some(text) }
    }
}

#[derive(Default)]
pub struct ValuesForm {
    rows: Vec<Parameter>,
    at: usize,
    /// The workflow and the values that the rows were made for.
    made_for: Option<(String, Values)>,
}

impl ValuesForm {
    pub fn new(view: View) -> Self {
        let Some(launch) = view.features.launcher.form() else { return Self::default() };
        let mut rows = Vec::new();
        for (key, param) in &launch.workflow.params {
            let given = launch.run.values.get(key).or(param.default.as_ref()).cloned();
            let field = Field::lines(given.as_deref().unwrap_or_default());
            let description = text::preview(&param.description, 200);
            rows.push(Parameter { key: key.clone(), description, given, shown_at_first: field.text(), field });
        }
        let at = rows.iter().position(|row| row.given.is_none()).unwrap_or_default();
        Self { rows, at, made_for: Some((launch.workflow.name.clone(), launch.run.values.clone())) }
    }

    /// Goes to the first row that still lacks a value, or else starts the run.
    fn submit(&mut self) -> Vec<Request> {
        let mut values = Values::new();
        for (index, row) in self.rows.iter().enumerate() {
            let Some(value) = row.value() else {
                self.at = index;
                return Vec::new();
            };
            values.insert(row.key.clone(), value);
        }
        vec![Request::Tell(Event::Values(Some(values)))]
    }
}

impl Panel for ValuesForm {
    fn title(&self, view: View) -> String {
        view.features.launcher.form().map(|launch| launch.workflow.title()).unwrap_or_default()
    }

    fn hints(&self, _view: View) -> Vec<Hint> {
        vec![("Enter", "start"), ("Tab", "next"), ("Esc", "cancel"), ("Ctrl+J", "new line")]
    }

    fn draw(&mut self, view: View, _focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let launcher = &view.features.launcher;
        let heading = match launcher.problem() {
            Some(problem) => widgets::wrap(&problem.to_string(), area.width, "", theme::error()),
            None => widgets::wrap(&launcher.form()?.workflow.about(), area.width, "", theme::PLAIN),
        };
        let [top, mut rest] =
            area.layout(&Layout::vertical([Constraint::Length(heading.len() as u16 + 1), Constraint::Fill(1)]));
        widgets::draw_lines(heading, top, buffer);

        let fitting = usize::from(rest.height / ROW_HEIGHT).max(1);
        let first = (self.at + 1).saturating_sub(fitting);
        let mut cursor = None;
        for (index, row) in self.rows.iter().enumerate().skip(first).take(fitting) {
            let heights = [Constraint::Length(1), Constraint::Length(2), Constraint::Length(1), Constraint::Fill(1)];
            let [label, value, _, below] = rest.layout(&Layout::vertical(heights));
            let name = vec![Span::styled(format!("{} ", row.key), theme::STRONG), row.description.clone().into()];
            let note = Span::styled(if row.value().is_none() { "needed" } else { "" }, theme::warning());
            widgets::draw_lines([widgets::ends(name, note, label.width)], label, buffer);
            let position = row.field.draw_prompted(">", value, buffer);
            if index == self.at {
                cursor = position;
            }
            rest = below;
        }
        cursor
    }

    fn key(&mut self, _view: View, key: Key) -> Vec<Request> {
        let count = self.rows.len().max(1);
        match key {
            Key(KeyCode::Esc, _) | Key(KeyCode::Char('c'), KeyModifiers::CONTROL) => {
                return vec![Request::Leave, Request::Tell(Event::Values(None))];
            }
            Key(KeyCode::Enter, KeyModifiers::NONE) => return self.submit(),
            Key(KeyCode::Tab | KeyCode::Down, _) => self.at = (self.at + 1) % count,
            Key(KeyCode::BackTab | KeyCode::Up, _) => self.at = (self.at + count - 1) % count,
            _ => {
                if let Some(row) = self.rows.get_mut(self.at) {
                    row.field.key(key);
                }
            }
        }
        Vec::new()
    }

    fn is_typing(&self) -> bool {
        true
    }

    fn paste(&mut self, text: &str) {
        if let Some(row) = self.rows.get_mut(self.at) {
            row.field.paste(text);
        }
    }

    fn sync(&mut self, view: View) -> Vec<Request> {
        let Some(launch) = view.features.launcher.form() else { return vec![Request::Leave] };
        let is_same = |(name, values): &(String, Values)| *name == launch.workflow.name && *values == launch.run.values;
        if !self.made_for.as_ref().is_some_and(is_same) {
            *self = Self::new(view);
        }
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use pi_suite::engine::{Event, Panel};

    use crate::panels::tests::Desk;

    #[test]
    fn the_form_starts_the_run_only_with_every_value() {
        let (mut desk, mut column) = Desk::with_column();
        desk.add_workflow_file(
            "fix",
            r#"{
                "description": "Fix one issue",
                "params": {"issue": {"description": "Its number"}, "tone": {"default": "brief"}, "who": {}},
                "messages": {"fix": "Fix {{issue}} for {{who}}. Be {{tone}}."},
                "start": [{"msg": "fix"}],
            }"#,
        );
        desk.tell(Event::Command("workflow fix --yes".into()));
        column.open(Panel::Values, desk.view());
        desk.press(&mut column, "412\r");
        assert!(desk.view().features.runs.run().is_none());
        insta::assert_snapshot!("form", desk.picture(&mut column));
        desk.press(&mut column, "us\r");
        let run = desk.view().features.runs.run().unwrap();
        assert_eq!(run.program.steps[0].action.text(), "Fix 412 for us. Be brief.");
    }
}
