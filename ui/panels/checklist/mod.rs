//! The checklist: the live side pane, and the dialog that also shows subtasks, notes and meta.

pub mod add;
mod rows;
pub mod settings;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::ops::Range;

use crossterm::event::KeyCode;
use pi_suite::engine::Event;
use pi_suite::features::checklist::settings::DisplayMode;
use pi_suite::features::checklist::{Checklist, HandEdit, Status, Task, TaskId};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;

use super::{Controls, Panel, Request, View};
use crate::theme;
use crate::widgets::{self, Confirmation, Field, KeyTable, ListCursor, Motion, Typed};

/// How many tasks show where there is no room for all.
const TOP: usize = 5;

enum TaskPrompt {
    Title(TaskId, Box<Field>),
    Delete(Confirmation<TasksAction>),
}

#[derive(Clone)]
pub enum TasksAction {
    Add,
    SetStatus(Status),
    AskForTitle,
    AskToDelete,
    Undo,
    ShowSubtasks,
    HideSubtasks,
    Move(Motion),
    Leave,
    Type(Typed),
    Rename,
    Delete(TaskId),
    Cancel,
}

#[derive(Default)]
pub struct Tasks {
    is_dialog: bool,
    /// Rows move when a status changes, and the selection stays with its task.
    selected: Option<TaskId>,
    selection: ListCursor,
    expanded: HashSet<TaskId>,
    prompt: Option<TaskPrompt>,
    /// The task of each line, as last drawn.
    drawn: Vec<TaskId>,
}

impl Tasks {
    pub fn dialog() -> Self {
        Self { is_dialog: true, ..Self::default() }
    }

    fn list<'a>(&self, view: View<'a>) -> &'a Checklist {
        if self.is_dialog { view.features.checklist.list() } else { view.features.checklist.shown_list() }
    }

    /// The selectable rows, each with its parent.
    fn items<'a>(&self, view: View<'a>) -> Vec<(Option<&'a Task>, &'a Task)> {
        let opens =
            |task: &Task| self.expanded.contains(&task.id) && view.features.checklist.settings().subtasks_enabled;
        let with_subtasks = |task: &'a Task| {
            let subtasks = if opens(task) { &task.subtasks[..] } else { &[] };
            [(None, task)].into_iter().chain(subtasks.iter().map(move |sub| (Some(task), sub)))
        };
        self.list(view).by_priority().into_iter().flat_map(with_subtasks).collect()
    }

    fn follow_selection(&mut self, items: &[(Option<&Task>, &Task)]) {
        let place = items.iter().position(|(_, task)| Some(task.id) == self.selected);
        self.selection.select(place.unwrap_or(self.selection.index), items.len());
        self.selected = items.get(self.selection.index).map(|(_, task)| task.id);
    }

    /// Every line, and the range of the selected task's. No task gets more than `height`.
    fn lines(&mut self, view: View, focused: bool, width: u16, height: u16) -> (Vec<Line<'static>>, Range<usize>) {
        let (list, settings, items) = (self.list(view), view.features.checklist.settings(), self.items(view));
        let (mut lines, mut range) = (Vec::new(), 0..0);
        self.drawn.clear();
        for (parent, task) in items {
            let (start, selected) = (lines.len(), Some(task.id) == self.selected);
            let row = rows::task(list, parent, task, settings, self.expanded.contains(&task.id), width);
            lines.push(widgets::selected_if(selected && focused, true, row));
            if self.is_dialog {
                let mut details = rows::details(task, settings, selected, width);
                let room = usize::from(height).saturating_sub(1).max(1);
                if details.len() > room {
                    let more = details.drain(room - 1..).count();
                    details.push(Line::styled(format!("      … +{more} more"), theme::DIM));
                }
                lines.extend(details);
            }
            self.drawn.resize(lines.len(), task.id);
            if selected {
                range = start..lines.len();
            }
        }
        (lines, range)
    }

    /// Closes the prompt and makes the edit. If the rules refuse it, a title that was typed stays.
    fn submit(&mut self, view: View, edit: HandEdit) -> Vec<Request> {
        let checklist = &view.features.checklist;
        if let Err(why) = checklist.list().edit(edit.clone(), checklist.settings(), 0) {
            self.prompt.take_if(|prompt| matches!(prompt, TaskPrompt::Delete(_)));
            return Request::warning(&why.to_string());
        }
        self.prompt = None;
        vec![Request::Tell(Event::Checklist(edit))]
    }
}

impl Controls for Tasks {
    type Action = TasksAction;

    fn keys(&self, _view: View) -> KeyTable<TasksAction> {
        use TasksAction::*;
        match &self.prompt {
            Some(TaskPrompt::Title(..)) => KeyTable::prompt(Rename, "ok", Cancel, Type),
            Some(TaskPrompt::Delete(question)) => question.keys(Cancel, "keep"),
            None => KeyTable::new()
                .on('o', SetStatus(Status::Ongoing), "start")
                .on('d', SetStatus(Status::Done), "done")
                .on('u', Undo, "undo, your last change")
                .on('e', AskForTitle, "edit, the title")
                .on('a', Add, "add")
                .on('c', SetStatus(Status::Cancelled), "cancel")
                .on('p', SetStatus(Status::Planned), "back to planned")
                .on('x', AskToDelete, "delete")
                .also(KeyCode::Delete)
                .on(KeyCode::Right, ShowSubtasks, "subtasks: show or hide them, also l and h")
                .also('l')
                .and(KeyCode::Left, HideSubtasks)
                .also('h')
                .moves(Move, "move")
                .back(Leave, "back"),
        }
    }

    fn act(&mut self, view: View, action: TasksAction) -> Vec<Request> {
        use TasksAction::*;
        let items = self.items(view);
        self.follow_selection(&items);
        match (action, items.get(self.selection.index)) {
            (Leave, _) => return vec![Request::Leave],
            (Undo, _) => return vec![Request::Tell(Event::UndoChecklistEdit)],
            (Add, _) => return vec![Request::Tell(Event::OpenTaskForm)],
            (Type(typed), _) if let Some(TaskPrompt::Title(_, field)) = &mut self.prompt => field.enter(typed),
            (Rename, _) if let Some(TaskPrompt::Title(id, field)) = &self.prompt => {
                return self.submit(view, HandEdit::Rename(*id, field.text()));
            }
            (Delete(id), _) => return self.submit(view, HandEdit::Delete(id)),
            (Cancel | Type(_) | Rename, _) => self.prompt = None,
            (_, None) => {}
            (SetStatus(status), Some((_, task))) => {
                return vec![Request::Tell(Event::Checklist(HandEdit::SetStatus(task.id, status)))];
            }
            (AskForTitle, Some((_, task))) => {
                self.prompt = Some(TaskPrompt::Title(task.id, Box::new(Field::line(&task.title))));
            }
            (AskToDelete, Some((_, task))) => {
                let question = Confirmation::brief(&format!("Delete {}?", task.id));
                self.prompt = Some(TaskPrompt::Delete(question.answer('y', Delete(task.id), "delete")));
            }
            (ShowSubtasks, Some((_, task))) => {
                self.expanded.insert(task.id);
            }
            (HideSubtasks, Some((parent, task))) => {
                self.selected = Some(parent.unwrap_or(task).id);
                self.expanded.remove(&parent.unwrap_or(task).id);
            }
            (Move(motion), _) => {
                self.selection.go(motion, items.len());
                self.selected = items.get(self.selection.index).map(|(_, task)| task.id);
            }
        }
        Vec::new()
    }
}

impl Panel for Tasks {
    fn title(&self, view: View) -> String {
        let list = self.list(view);
        format!(
            "Checklist {}{}",
            list.progress(),
            list.title.as_ref().map(|title| format!(" · {title}")).unwrap_or_default()
        )
    }

    fn rows(&self, view: View, _width: u16) -> u16 {
        match view.features.checklist.settings().display_mode {
            _ if self.is_dialog => u16::MAX,
            DisplayMode::Hidden | DisplayMode::StatusMinimal => 0,
            DisplayMode::Statusbar | DisplayMode::EndOfTurn => {
                self.items(view).len() as u16 + 2 * u16::from(self.prompt.is_some())
            }
        }
    }

    fn draw(&mut self, view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let items = self.items(view);
        if items.is_empty() {
            let empty = "No tasks yet. The agent adds them for longer work, and a adds one of yours.";
            widgets::draw_advice(empty, area, buffer);
            return None;
        }
        self.follow_selection(&items);
        let (area, below) = widgets::split_bottom(area, if self.prompt.is_some() { 2 } else { 0 });
        let (lines, selected) = self.lines(view, focused, area.width, area.height.saturating_sub(1));
        if lines.len() <= area.height.into() || area.height < 2 {
            self.selection.view.top = 0;
            widgets::draw_lines(lines, area, buffer);
        } else if self.is_dialog || focused {
            self.selection.view.reveal(selected, area.height - 1);
            let visible = self.selection.view.visible(lines.len(), area.height - 1);
            let header =
                Line::styled(format!("rows {}–{} of {}", visible.start + 1, visible.end, lines.len()), theme::DIM);
            self.drawn =
                self.drawn[visible.start..=visible.start].iter().chain(&self.drawn[visible.clone()]).copied().collect();
            widgets::draw_lines([header].into_iter().chain(lines[visible].iter().cloned()), area, buffer);
        } else {
            let shown = TOP.min(usize::from(area.height) - 1);
            let hint = Line::styled(format!("… +{} more: /checklist", lines.len() - shown), theme::DIM);
            widgets::draw_lines(lines.into_iter().take(shown).chain([hint]), area, buffer);
        }
        match self.prompt.as_ref()? {
            TaskPrompt::Title(id, field) => field.draw_prompted(&id.to_string(), below, buffer),
            TaskPrompt::Delete(question) => {
                widgets::draw_lines(question.lines(below.width), below, buffer);
                None
            }
        }
    }

    fn click(&mut self, _view: View, at: Position) {
        self.selected = self.drawn.get(usize::from(at.y)).copied().or(self.selected);
    }
}
