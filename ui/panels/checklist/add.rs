//! The form that adds a task by hand.

use std::hash::{BuildHasher, RandomState};

use pi_suite::engine::Event;
use pi_suite::features::checklist::{HandEdit, TaskId};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};

use crate::panels::{Controls, Panel, Request, View};
use crate::widgets::{self, Control, Field, Form, FormAction, Key, KeyTable, TickBox};

#[derive(Clone, Copy, PartialEq, Eq)]
enum AddTaskRow {
    Id,
    Title,
    DependsOn,
}

#[derive(Clone)]
pub enum AddTaskAction {
    Form(FormAction),
    NewId,
}

pub struct AddTask(Form<AddTaskRow>);

fn free_id(view: View) -> String {
    let random = RandomState::new().hash_one(0).to_string();
    let id = TaskId::for_title(&random, |id| view.features.checklist.list().find(id).is_some());
    id.map(String::from).unwrap_or_default()
}

fn task_boxes(view: View) -> Vec<TickBox> {
    let tasks = &view.features.checklist.list().tasks;
    tasks.iter().map(|task| TickBox { id: task.id.to_string(), text: task.title.clone() }).collect()
}

impl AddTask {
    pub fn new(view: View) -> Self {
        let mut form = Form::default()
            .with(AddTaskRow::Id, "ID  ", Field::line(&free_id(view)))
            .with(AddTaskRow::Title, "Task", Field::line(view.features.checklist.new_task_text()))
            .with(AddTaskRow::DependsOn, "Depends on", Control::boxes(task_boxes(view), "there are no tasks yet"));
        form.focus(AddTaskRow::Title);
        Self(form)
    }

    fn submit(&mut self, view: View) -> Vec<Request> {
        let checklist = &view.features.checklist;
        let edit = HandEdit::Add {
            id: Some(self.0.text(AddTaskRow::Id)),
            title: self.0.text(AddTaskRow::Title),
            depends_on: self.0.ticked(AddTaskRow::DependsOn).iter().filter_map(|id| id.parse().ok()).collect(),
        };
        if let Err(problem) = checklist.list().edit(edit.clone(), checklist.settings(), 0) {
            self.0.set_problem(Some(problem));
            return Vec::new();
        }
        vec![Request::Leave, Request::Tell(Event::Checklist(edit))]
    }
}

impl Controls for AddTask {
    type Action = AddTaskAction;

    fn keys(&self, _view: View) -> KeyTable<AddTaskAction> {
        self.0.keys("add").map(AddTaskAction::Form).on(Key::ctrl('r'), AddTaskAction::NewId, "new id")
    }

    fn act(&mut self, view: View, action: AddTaskAction) -> Vec<Request> {
        match action {
            AddTaskAction::Form(FormAction::Submit) => return self.submit(view),
            AddTaskAction::Form(FormAction::Cancel) => return vec![Request::Leave],
            AddTaskAction::Form(FormAction::Edit(edit)) => self.0.edit(edit),
            AddTaskAction::NewId => self.0.set_text(AddTaskRow::Id, &free_id(view)),
        }
        Vec::new()
    }
}

impl Panel for AddTask {
    fn title(&self, _view: View) -> String {
        "Add a task".to_owned()
    }

    fn draw(&mut self, _view: View, _focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let problem = self.0.problem_lines(area.width);
        let heights = [1, 3, problem.len() as u16].map(Constraint::Length);
        let [id, title, error, list] = area.layout(&Layout::vertical(heights.into_iter().chain([Constraint::Fill(1)])));
        widgets::draw_lines(problem, error, buffer);
        self.0.draw(&[(AddTaskRow::Id, id), (AddTaskRow::Title, title), (AddTaskRow::DependsOn, list)], buffer)
    }

    /// The agent may add and delete tasks while the form is open.
    fn sync(&mut self, view: View) -> Vec<Request> {
        self.0.set_boxes(AddTaskRow::DependsOn, task_boxes(view));
        Vec::new()
    }

    fn unsaved(&self) -> Option<String> {
        Some(self.0.text(AddTaskRow::Title)).filter(|text| !text.is_empty())
    }
}
