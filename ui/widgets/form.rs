//! A form: rows to fill in, of which one has the focus.
//!
//! Enter submits it from any row, Esc and Ctrl+C cancel it, and Tab and the arrows go round the rows. The panel that
//! owns it says where each row is drawn, and what the values must be.

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::{Field, KeyTable, ListCursor, Motion, Typed, draw_lines, row, selected_if, split_top, wrap};
use crate::theme;

#[derive(Debug, Clone, PartialEq)]
pub enum FormAction {
    Submit,
    Cancel,
    Edit(FormEdit),
}

/// An action that the form carries out by itself.
#[derive(Debug, Clone, PartialEq)]
pub enum FormEdit {
    NextRow,
    PreviousRow,
    /// Move among a row's boxes. Past their ends, and in any other row, the focus goes to the neighbouring row.
    Move(Motion),
    /// Tick or untick a box, or take the next option.
    Change,
    PreviousOption,
    Type(Typed),
}

/// One of the boxes in a [`Control::Boxes`].
pub struct TickBox {
    pub id: String,
    pub text: String,
}

/// What a row of a form holds.
pub enum Control {
    Text(Box<Field>),
    Switch { is_on: bool, text: &'static str },
    OneOf { options: Vec<String>, chosen: usize },
    Boxes { boxes: Vec<TickBox>, ticked: Vec<String>, cursor: ListCursor, if_none: &'static str },
}

impl Control {
    /// While there are no boxes, the row says `if_none`.
    pub fn boxes(boxes: Vec<TickBox>, if_none: &'static str) -> Self {
        Self::ticked_boxes(boxes, Vec::new(), if_none)
    }

    /// The same with the boxes of these ids ticked.
    pub fn ticked_boxes(boxes: Vec<TickBox>, ticked: Vec<String>, if_none: &'static str) -> Self {
        Self::Boxes { boxes, ticked, cursor: ListCursor::default(), if_none }
    }
}

impl From<Field> for Control {
    fn from(field: Field) -> Self {
        Self::Text(Box::new(field))
    }
}

struct FormRow<Id> {
    id: Id,
    label: &'static str,
    control: Control,
}

/// `Id` is how the panel names the rows.
pub struct Form<Id> {
    rows: Vec<FormRow<Id>>,
    focused: usize,
    /// Why the form was last refused.
    problem: Option<String>,
}

impl<Id> Default for Form<Id> {
    fn default() -> Self {
        Self { rows: Vec::new(), focused: 0, problem: None }
    }
}

impl<Id: Copy + PartialEq> Form<Id> {
    pub fn with(mut self, id: Id, label: &'static str, control: impl Into<Control>) -> Self {
        self.rows.push(FormRow { id, label, control: control.into() });
        self
    }

    pub fn focused(&self) -> Option<Id> {
        self.rows.get(self.focused).map(|row| row.id)
    }

    pub fn focus(&mut self, id: Id) {
        self.focused = self.rows.iter().position(|row| row.id == id).unwrap_or(self.focused);
    }

    fn control(&self, id: Id) -> Option<&Control> {
        self.rows.iter().find(|row| row.id == id).map(|row| &row.control)
    }

    fn control_mut(&mut self, id: Id) -> Option<&mut Control> {
        self.rows.iter_mut().find(|row| row.id == id).map(|row| &mut row.control)
    }

    pub fn text(&self, id: Id) -> String {
        if let Some(Control::Text(field)) = self.control(id) { field.text() } else { String::new() }
    }

    pub fn set_text(&mut self, id: Id, text: &str) {
        if let Some(Control::Text(field)) = self.control_mut(id) {
            field.replace(text);
        }
    }

    /// A box that is still among the new ones keeps its tick.
    pub fn set_boxes(&mut self, id: Id, new_boxes: Vec<TickBox>) {
        if let Some(Control::Boxes { boxes, ticked, .. }) = self.control_mut(id) {
            ticked.retain(|id| new_boxes.iter().any(|new| new.id == *id));
            *boxes = new_boxes;
        }
    }

    pub fn is_on(&self, id: Id) -> bool {
        matches!(self.control(id), Some(Control::Switch { is_on: true, .. }))
    }

    pub fn chosen(&self, id: Id) -> usize {
        if let Some(Control::OneOf { chosen, .. }) = self.control(id) { *chosen } else { 0 }
    }

    /// Returns the ids of the ticked boxes, in the order in which they were ticked.
    pub fn ticked(&self, id: Id) -> &[String] {
        if let Some(Control::Boxes { ticked, .. }) = self.control(id) { ticked } else { &[] }
    }

    /// About how many rows of this width show all of a text.
    pub fn text_rows(&self, id: Id, width: u16) -> u16 {
        if let Some(Control::Text(field)) = self.control(id) { field.rows(width) } else { 1 }
    }

    /// Says why the form stays open, or with `None` takes that back.
    pub fn set_problem(&mut self, problem: Option<impl ToString>) {
        self.problem = problem.map(|problem| problem.to_string());
    }

    pub fn problem_lines(&self, width: u16) -> Vec<Line<'static>> {
        self.problem.iter().flat_map(|problem| wrap(problem, width, "", theme::error())).collect()
    }

    /// `submit` is the label of Enter.
    pub fn keys(&self, submit: &'static str) -> KeyTable<FormAction> {
        let edit = FormAction::Edit;
        let keys = KeyTable::new()
            .typing(move |typed| edit(FormEdit::Type(typed)))
            .on(KeyCode::Enter, FormAction::Submit, submit)
            .on(KeyCode::Tab, edit(FormEdit::NextRow), "next")
            .unlisted(KeyCode::BackTab, edit(FormEdit::PreviousRow));
        let keys = match self.rows.get(self.focused).map(|row| &row.control) {
            Some(Control::Switch { .. }) => keys.on(' ', edit(FormEdit::Change), "change"),
            Some(Control::OneOf { .. }) => keys
                .on(' ', edit(FormEdit::Change), "change")
                .also(KeyCode::Right)
                .unlisted(KeyCode::Left, edit(FormEdit::PreviousOption)),
            Some(Control::Boxes { .. }) => keys
                .on(' ', edit(FormEdit::Change), "toggle")
                .also('x')
                .moves(|motion| FormAction::Edit(FormEdit::Move(motion)), "move"),
            Some(Control::Text(_)) | None => keys,
        };
        keys.unless_taken(KeyCode::Down, edit(FormEdit::NextRow))
            .unless_taken(KeyCode::Up, edit(FormEdit::PreviousRow))
            .cancel(FormAction::Cancel, "cancel")
    }

    pub fn edit(&mut self, edit: FormEdit) {
        let count = self.rows.len();
        let Some(row) = self.rows.get_mut(self.focused) else { return };
        match (edit, &mut row.control) {
            (FormEdit::NextRow, _) => self.step_focus(1),
            (FormEdit::PreviousRow, _) => self.step_focus(count - 1),
            (FormEdit::Type(typed), Control::Text(field)) => field.enter(typed),
            (FormEdit::Change, Control::Switch { is_on, .. }) => *is_on = !*is_on,
            (FormEdit::Change, Control::OneOf { options, chosen }) => *chosen = (*chosen + 1) % options.len(),
            (FormEdit::PreviousOption, Control::OneOf { options, chosen }) => {
                *chosen = (*chosen + options.len() - 1) % options.len();
            }
            (FormEdit::Change, Control::Boxes { boxes, ticked, cursor, .. }) => {
                let Some(TickBox { id, .. }) = boxes.get(cursor.index) else { return };
                if ticked.contains(id) {
                    ticked.retain(|other| other != id);
                } else {
                    ticked.push(id.clone());
                }
            }
            (FormEdit::Move(motion), Control::Boxes { boxes, cursor, .. }) => match motion {
                Motion::Up if cursor.index == 0 => self.step_focus(count - 1),
                Motion::Down if cursor.index + 1 >= boxes.len() => self.step_focus(1),
                _ => cursor.go(motion, boxes.len()),
            },
            _ => {}
        }
    }

    /// Moves the focus this many rows on, round the end, and past a row that has no boxes.
    fn step_focus(&mut self, step: usize) {
        self.focused = (self.focused + step) % self.rows.len();
        if matches!(&self.rows[self.focused].control, Control::Boxes { boxes, .. } if boxes.is_empty()) {
            self.focused = (self.focused + step) % self.rows.len();
        }
    }

    /// Draws each of these rows in its area, and returns where the cursor goes.
    pub fn draw(&mut self, areas: &[(Id, Rect)], buffer: &mut Buffer) -> Option<Position> {
        let mut cursor = None;
        for (index, row) in self.rows.iter_mut().enumerate() {
            let Some(&(_, area)) = areas.iter().find(|(id, _)| *id == row.id) else { continue };
            let position = row.draw(index == self.focused, area, buffer);
            if index == self.focused {
                cursor = position;
            }
        }
        cursor
    }
}

impl<Id> FormRow<Id> {
    fn draw(&mut self, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let label = Span::styled(format!("{} ", self.label), theme::accent());
        let value = match &mut self.control {
            Control::Text(field) => return field.draw_prompted(self.label, area, buffer),
            Control::Switch { is_on, text } => format!("{} {text}", tick_mark(*is_on)),
            Control::OneOf { options, chosen } => format!("‹ {} ›", options[*chosen]),
            Control::Boxes { boxes, ticked, cursor, if_none } => {
                let (heading, list) = split_top(area, 1);
                let remark = if boxes.is_empty() { format!(": {if_none}") } else { String::new() };
                draw_lines([Line::styled(format!("{}{remark}", self.label), theme::accent())], heading, buffer);
                let mut lines = Vec::new();
                for index in cursor.visible(boxes.len(), list.height) {
                    let TickBox { id, text } = &boxes[index];
                    let line = row(vec![format!("{} {id}  {text}", tick_mark(ticked.contains(id))).into()], list.width);
                    lines.push(selected_if(focused && index == cursor.index, true, line));
                }
                draw_lines(lines, list, buffer);
                return None;
            }
        };
        draw_lines([selected_if(focused, true, row(vec![label, value.into()], area.width))], area, buffer);
        None
    }
}

pub fn tick_mark(is_ticked: bool) -> &'static str {
    if is_ticked { "[x]" } else { "[ ]" }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::widgets::Key;

    fn form(box_ids: &[&str]) -> Form<char> {
        let boxes = box_ids.iter().map(|&id| TickBox { id: id.to_owned(), text: String::new() }).collect();
        Form::default()
            .with('t', "Text", Field::line(""))
            .with('s', "Switch", Control::Switch { is_on: false, text: "" })
            .with('o', "One of", Control::OneOf { options: ["a", "b", "c"].map(String::from).into(), chosen: 0 })
            .with('b', "Boxes", Control::boxes(boxes, ""))
    }

    fn press(form: &mut Form<char>, names: &str) {
        for name in names.split(' ') {
            match form.keys("ok").action(Typed::Key(Key::parse(name).unwrap())) {
                Some(FormAction::Edit(edit)) => form.edit(edit),
                other => panic!("{name} gave {other:?}"),
            }
        }
    }

    #[test]
    fn each_kind_of_row_takes_its_own_keys() {
        let mut form = form(&["one", "two", "three"]);
        press(&mut form, "j space x tab space down left tab j j x k k space j x x");
        assert_eq!(form.text('t'), "j x");
        assert!(form.is_on('s'));
        assert_eq!(form.chosen('o'), 2);
        assert_eq!(form.ticked('b'), ["three", "one"]);
        form.set_boxes('b', vec![TickBox { id: "one".to_owned(), text: String::new() }]);
        assert_eq!(form.ticked('b'), ["one"]);
    }

    #[test]
    fn the_focus_goes_round_the_rows_and_through_the_boxes() {
        let mut form = form(&["one", "two"]);
        for (keys, row) in [("up", 'b'), ("down", 'b'), ("down", 't'), ("shift-tab up up", 'o')] {
            press(&mut form, keys);
            assert_eq!(form.focused(), Some(row), "{keys}");
        }
    }

    #[test]
    fn a_row_without_boxes_is_passed_over() {
        let mut form = form(&[]);
        press(&mut form, "up");
        assert_eq!(form.focused(), Some('o'));
        press(&mut form, "tab");
        assert_eq!(form.focused(), Some('t'));
    }
}
