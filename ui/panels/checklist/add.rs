//! The form that adds a task by hand.

use std::hash::{BuildHasher, RandomState};

use crossterm::event::{KeyCode, KeyModifiers};
use pi_suite::engine::Event;
use pi_suite::features::checklist::{HandEdit, TaskId};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::{Line, Span};

use crate::keymap::Key;
use crate::panels::{Hint, Panel, Request, View};
use crate::theme;
use crate::widgets::{self, Field, ListCursor};

const ID: usize = 0;
const TASK: usize = 1;
const DEPENDS: usize = 2;

pub struct AddTask {
    /// The id and the task.
    fields: [Field; 2],
    at: usize,
    depends_on: Vec<TaskId>,
    selection: ListCursor,
    problem: Option<String>,
}

fn free_id(view: View) -> Field {
    let random = RandomState::new().hash_one(0).to_string();
    let id = TaskId::for_title(&random, |id| view.features.checklist.list().find(id).is_some());
    Field::line(&id.map(String::from).unwrap_or_default())
}

impl AddTask {
    pub fn new(view: View) -> Self {
        let fields = [free_id(view), Field::line(view.features.checklist.new_task_text())];
        Self { fields, at: TASK, depends_on: Vec::new(), selection: ListCursor::default(), problem: None }
    }

    fn submit(&mut self, view: View) -> Vec<Request> {
        let list = view.features.checklist.list();
        self.depends_on.retain(|id| list.find(*id).is_some());
        let edit = HandEdit::Add {
            id: Some(self.fields[ID].text()),
            title: self.fields[TASK].text(),
            depends_on: self.depends_on.clone(),
        };
        self.problem = list.edit(edit.clone(), view.features.checklist.settings(), 0).err().map(|why| why.to_string());
        if self.problem.is_some() { Vec::new() } else { vec![Request::Leave, Request::Tell(Event::Checklist(edit))] }
    }
}

impl Panel for AddTask {
    fn title(&self, _view: View) -> String {
        "Add a task".to_owned()
    }

    fn hints(&self, _view: View) -> Vec<Hint> {
        let own = if self.at == DEPENDS { ("Space", "toggle") } else { ("Ctrl+R", "new id") };
        vec![("Enter", "add"), ("Tab", "next"), own, ("Esc", "cancel")]
    }

    fn draw(&mut self, view: View, _focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let tasks = &view.features.checklist.list().tasks;
        let problem = widgets::wrap(self.problem.as_deref().unwrap_or_default(), area.width, "", theme::error());
        let heights = [1, 3, problem.len() as u16, 1].map(Constraint::Length);
        let [id, task, error, heading, list] =
            area.layout(&Layout::vertical(heights.into_iter().chain([Constraint::Fill(1)])));
        let cursors = [
            self.fields[ID].draw_prompted("ID  ", id, buffer),
            self.fields[TASK].draw_prompted("Task", task, buffer),
            None,
        ];
        widgets::draw_lines(problem, error, buffer);
        let name = if tasks.is_empty() { "Depends on: there are no tasks yet" } else { "Depends on" };
        widgets::draw_lines([Line::styled(name, theme::accent())], heading, buffer);
        let rows = self.selection.visible(tasks.len(), list.height).map(|index| {
            let (task, ticked) = (&tasks[index], self.depends_on.contains(&tasks[index].id));
            let row = format!("[{}] {}  {}", if ticked { 'x' } else { ' ' }, task.id, task.title);
            let selected = self.at == DEPENDS && index == self.selection.index;
            widgets::selected_if(selected, true, widgets::ends(vec![row.into()], Span::default(), list.width))
        });
        widgets::draw_lines(rows, list, buffer);
        cursors[self.at]
    }

    fn key(&mut self, view: View, key: Key) -> Vec<Request> {
        let tasks = &view.features.checklist.list().tasks;
        let places = if tasks.is_empty() { 2 } else { 3 };
        let (picking, index) = (self.at == DEPENDS, self.selection.index);
        match key {
            Key(KeyCode::Esc, _) | Key(KeyCode::Char('c'), KeyModifiers::CONTROL) => return vec![Request::Leave],
            Key(KeyCode::Enter, _) => return self.submit(view),
            Key(KeyCode::Char('r'), KeyModifiers::CONTROL) => self.fields[ID] = free_id(view),
            Key(code @ (KeyCode::Tab | KeyCode::Down), _)
                if code == KeyCode::Tab || !picking || index + 1 >= tasks.len() =>
            {
                self.at = (self.at + 1) % places;
            }
            Key(code @ (KeyCode::BackTab | KeyCode::Up), _) if code == KeyCode::BackTab || !picking || index == 0 => {
                self.at = (self.at + places - 1) % places;
            }
            Key(KeyCode::Char(' ' | 'x'), _) if picking => {
                let id = tasks.get(index).map(|task| task.id);
                if self.depends_on.extract_if(.., |other| Some(*other) == id).count() == 0 {
                    self.depends_on.extend(id);
                }
            }
            _ if picking => drop(self.selection.key(key, tasks.len())),
            _ => self.fields[self.at].key(key),
        }
        Vec::new()
    }

    fn is_typing(&self) -> bool {
        true
    }

    fn paste(&mut self, text: &str) {
        if let Some(field) = self.fields.get_mut(self.at) {
            field.paste(text);
        }
    }

    fn unsaved(&self) -> Option<String> {
        Some(self.fields[TASK].text()).filter(|text| !text.is_empty())
    }
}
