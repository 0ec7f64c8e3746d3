//! The form that asks for the values of a workflow file's parameters.

use pi_suite::engine::Event;
use pi_suite::features::workflow::named::Values;
use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use crate::panels::{Controls, Panel, Request, View};
use crate::theme;
use crate::widgets::{self, Field, Form, FormAction, KeyTable};

/// A parameter takes a line for its name, two for its value, and a blank one.
const ROW_HEIGHT: usize = 4;

struct Parameter {
    key: String,
    description: String,
    /// The value that was typed with the command, or else the default.
    given: Option<String>,
    /// What the field showed at first. A field may tidy its text, so an untouched one stands for `given`.
    shown_at_first: String,
}

#[derive(Default)]
pub struct ValuesForm {
    parameters: Vec<Parameter>,
    /// A row is named by the index of its parameter.
    form: Form<usize>,
    /// The workflow and the values that the rows were made for.
    made_for: Option<(String, Values)>,
}

impl ValuesForm {
    pub fn new(view: View) -> Self {
        let Some(launch) = view.features.launcher.form() else { return Self::default() };
        let mut parameters = Vec::new();
        let mut form = Form::default();
        for (key, param) in &launch.workflow.params {
            let given = launch.run.values.get(key).or(param.default.as_ref()).cloned();
            let field = Field::lines(given.as_deref().unwrap_or_default());
            let description = text::preview(&param.description, 200);
            parameters.push(Parameter { key: key.clone(), description, given, shown_at_first: field.text() });
            form = form.with(parameters.len() - 1, ">", field);
        }
        form.focus(parameters.iter().position(|parameter| parameter.given.is_none()).unwrap_or_default());
        Self { parameters, form, made_for: Some((launch.workflow.name.clone(), launch.run.values.clone())) }
    }

    fn value(&self, index: usize) -> Option<String> {
        let parameter = &self.parameters[index];
        let text = self.form.text(index);
        if text == parameter.shown_at_first { parameter.given.clone() } else { Some(text) }
    }

    /// Goes to the first row that still lacks a value, or else starts the run.
    fn submit(&mut self) -> Vec<Request> {
        let mut values = Values::new();
        for (index, parameter) in self.parameters.iter().enumerate() {
            let Some(value) = self.value(index) else {
                self.form.focus(index);
                return Vec::new();
            };
            values.insert(parameter.key.clone(), value);
        }
        vec![Request::Tell(Event::Values(Some(values)))]
    }
}

impl Controls for ValuesForm {
    type Action = FormAction;

    fn keys(&self, _view: View) -> KeyTable<FormAction> {
        self.form.keys("start").new_line()
    }

    fn act(&mut self, _view: View, action: FormAction) -> Vec<Request> {
        match action {
            FormAction::Submit => return self.submit(),
            FormAction::Cancel => return vec![Request::Leave, Request::Tell(Event::Values(None))],
            FormAction::Edit(edit) => self.form.edit(edit),
        }
        Vec::new()
    }
}

impl Panel for ValuesForm {
    fn title(&self, view: View) -> String {
        view.features.launcher.form().map(|launch| launch.workflow.title()).unwrap_or_default()
    }

    fn draw(&mut self, view: View, _focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let launcher = &view.features.launcher;
        let heading = match launcher.problem() {
            Some(problem) => widgets::wrap(&problem.to_string(), area.width, "", theme::error()),
            None => widgets::wrap(&launcher.form()?.workflow.about(), area.width, "", theme::PLAIN),
        };
        let (top, mut rest) = widgets::split_top(area, heading.len() + 1);
        widgets::draw_lines(heading, top, buffer);

        let fitting = (usize::from(rest.height) / ROW_HEIGHT).max(1);
        let first = (self.form.focused()? + 1).saturating_sub(fitting);
        let mut fields = Vec::new();
        for (index, parameter) in self.parameters.iter().enumerate().skip(first).take(fitting) {
            let (label, below) = widgets::split_top(rest, 1);
            let name = Span::styled(format!("{} ", parameter.key), theme::STRONG);
            let note = Span::styled(if self.value(index).is_none() { "needed" } else { "" }, theme::warning());
            let line = widgets::ends(vec![name, parameter.description.clone().into()], note, label.width);
            widgets::draw_lines([line], label, buffer);
            fields.push((index, widgets::split_top(below, 2).0));
            rest = widgets::split_top(rest, ROW_HEIGHT).1;
        }
        self.form.draw(&fields, buffer)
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
