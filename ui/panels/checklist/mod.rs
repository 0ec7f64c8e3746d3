//! The checklist: the live side pane, and the dialog that also shows subtasks, notes and meta.

pub mod add;
mod rows;
pub mod settings;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::ops::Range;

use crossterm::event::{KeyCode, KeyModifiers};
use pi_suite::engine::Event;
use pi_suite::features::checklist::settings::DisplayMode;
use pi_suite::features::checklist::{Checklist, HandEdit, Status, Task, TaskId};
use pi_suite::pi::protocol::Level;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;

use super::{Hint, Panel, Request, View};
use crate::keymap::Key;
use crate::theme;
use crate::widgets::{self, Field, ListCursor};

/// How many tasks show where there is no room for all.
const TOP: usize = 5;

enum TaskPrompt {
    Title(TaskId, Box<Field>),
    Delete(TaskId),
}

#[derive(Default)]
pub struct Tasks {
    is_dialog: bool,
    /// Rows move when a status changes, and the selection stays with its task.
    selected: Option<TaskId>,
    selection: ListCursor,
    expanded: HashSet<TaskId>,
    asking: Option<TaskPrompt>,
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

    fn answer(&mut self, view: View, mut asking: TaskPrompt, key: Key) -> Vec<Request> {
        let edit = match (&mut asking, key) {
            (TaskPrompt::Delete(id), _) if key == Key::plain('y') => HandEdit::Delete(*id),
            (TaskPrompt::Delete(_), _) | (_, Key(KeyCode::Esc, _)) => return Vec::new(),
            (TaskPrompt::Title(id, field), Key(KeyCode::Enter, _)) => HandEdit::Rename(*id, field.text()),
            (TaskPrompt::Title(_, field), _) => {
                field.key(key);
                self.asking = Some(asking);
                return Vec::new();
            }
        };
        match view.features.checklist.list().edit(edit.clone(), view.features.checklist.settings(), 0) {
            Ok(_) => vec![Request::Tell(Event::Checklist(edit))],
            Err(why) => {
                // What was typed stays.
                self.asking = Some(asking).filter(|asking| matches!(asking, TaskPrompt::Title(..)));
                vec![Request::Notice(Level::Warning, why.to_string())]
            }
        }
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
                self.items(view).len() as u16 + 2 * u16::from(self.asking.is_some())
            }
        }
    }

    fn hints(&self, _view: View) -> Vec<Hint> {
        match self.asking {
            Some(TaskPrompt::Title(..)) => vec![("Enter", "ok"), ("Esc", "cancel")],
            Some(TaskPrompt::Delete(_)) => vec![("y", "delete"), ("n", "keep")],
            None => vec![
                ("o", "start"),
                ("d", "done, which is final"),
                ("e", "edit, the title"),
                ("a", "add"),
                ("c", "cancel"),
                ("p", "back to planned"),
                ("x", "delete"),
                ("→ ←", "subtasks: show or hide them, also l and h"),
                ("j k", "move"),
                ("Esc", "back"),
            ],
        }
    }

    fn draw(&mut self, view: View, focused: bool, mut area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let items = self.items(view);
        if items.is_empty() {
            let empty = "No tasks yet. The agent adds them for longer work, and a adds one of yours.";
            widgets::draw_lines(widgets::wrap(empty, area.width, "", theme::DIM), area, buffer);
            return None;
        }
        self.follow_selection(&items);
        let prompt_rows = if self.asking.is_some() { area.height.min(2) } else { 0 };
        area.height -= prompt_rows;
        let below = Rect { y: area.bottom(), height: prompt_rows, ..area };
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
        match self.asking.as_ref()? {
            TaskPrompt::Title(id, field) => field.draw_prompted(&id.to_string(), below, buffer),
            TaskPrompt::Delete(id) => {
                widgets::draw_lines([Line::styled(format!("Delete {id}?"), theme::warning())], below, buffer);
                None
            }
        }
    }

    fn key(&mut self, view: View, key: Key) -> Vec<Request> {
        if let Some(asking) = self.asking.take() {
            return self.answer(view, asking, key);
        }
        let items = self.items(view);
        self.follow_selection(&items);
        let set = |id, status| vec![Request::Tell(Event::Checklist(HandEdit::SetStatus(id, status)))];
        match (key.0, items.get(self.selection.index).filter(|_| key.1 == KeyModifiers::NONE)) {
            (KeyCode::Esc | KeyCode::Char('q'), _) => return vec![Request::Leave],
            (KeyCode::Char('a'), _) => return vec![Request::command("checklist add")],
            (KeyCode::Char('o'), Some((_, task))) => return set(task.id, Status::Ongoing),
            (KeyCode::Char('d'), Some((_, task))) => return set(task.id, Status::Done),
            (KeyCode::Char('c'), Some((_, task))) => return set(task.id, Status::Cancelled),
            (KeyCode::Char('p'), Some((_, task))) => return set(task.id, Status::Planned),
            (KeyCode::Char('e'), Some((_, task))) => {
                self.asking = Some(TaskPrompt::Title(task.id, Box::new(Field::line(&task.title))));
            }
            (KeyCode::Char('x') | KeyCode::Delete, Some((_, task))) => self.asking = Some(TaskPrompt::Delete(task.id)),
            (KeyCode::Right | KeyCode::Char('l'), Some((_, task))) => drop(self.expanded.insert(task.id)),
            (KeyCode::Left | KeyCode::Char('h'), Some((parent, task))) => {
                self.selected = Some(parent.unwrap_or(task).id);
                self.expanded.remove(&parent.unwrap_or(task).id);
            }
            _ if self.selection.key(key, items.len()) => {
                self.selected = items.get(self.selection.index).map(|(_, task)| task.id);
            }
            _ => {}
        }
        Vec::new()
    }

    fn is_asking(&self, _view: View) -> bool {
        matches!(self.asking, Some(TaskPrompt::Delete(_)))
    }

    fn is_typing(&self) -> bool {
        self.asking.is_some()
    }

    fn paste(&mut self, text: &str) {
        if let Some(TaskPrompt::Title(_, field)) = &mut self.asking {
            field.paste(text);
        }
    }

    fn click(&mut self, _view: View, at: Position) {
        self.selected = self.drawn.get(usize::from(at.y)).copied().or(self.selected);
    }
}
