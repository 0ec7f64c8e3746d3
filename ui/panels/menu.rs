//! The leader key's menu: every action, found by fuzzy search.

use crossterm::event::{KeyCode, KeyModifiers};
use pi_suite::workflow::named::WorkflowFiles;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::{Line, Span};

use super::hints::hint_line;
use crate::actions::{self, Action, Listed};
use crate::keymap::{Key, Keymap};
use crate::theme;
use crate::widgets::{self, Field, Selection};

const WIDTH: u16 = 92;
const NAME_WIDTH: usize = 31;
const MAX_LISTED: usize = 20;
/// Beside the list, the menu has two borders, the query and the line of hints.
const OTHER_ROWS: u16 = 4;

pub struct Menu {
    all: Vec<Listed>,
    query: Field,
    /// The matches for the query, best first, as indices into `all`.
    found: Vec<usize>,
    selection: Selection,
    /// Where the list was last drawn.
    list: Rect,
}

/// What a key or a click in the menu leads to.
pub enum Verdict {
    Stay,
    Close,
    Do(Action),
    /// The menu stays open, because the action is worth repeating.
    DoAndStay(Action),
}

/// How well an action matches the query, best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    WholeName,
    NameWithoutSlash,
    Fuzzy,
}

impl Menu {
    pub fn new() -> Self {
        let mut all = actions::all();
        all.retain(|listed| listed.action != Action::Menu);
        let found = (0..all.len()).collect();
        Self { all, query: Field::line(""), found, selection: Selection::default(), list: Rect::ZERO }
    }

    /// Lists the workflow files after the fixed actions, in place of those that it listed before.
    pub fn offer_workflows(&mut self, files: &WorkflowFiles) {
        let mut all = Self::new().all;
        for file in files.valid() {
            all.push(Listed::command(format!("workflow {}", file.name), "", &file.about()));
        }
        if !all.iter().map(|listed| &listed.name).eq(self.all.iter().map(|listed| &listed.name)) {
            self.all = all;
            self.search();
        }
    }

    pub fn key(&mut self, key: Key) -> Verdict {
        if let Some(action) = self.shortcut(key) {
            return match action {
                Action::Wider | Action::Narrower => Verdict::DoAndStay(action),
                _ => Verdict::Do(action),
            };
        }
        match key {
            Key(KeyCode::Esc, _) | Key(KeyCode::Char('c'), KeyModifiers::CONTROL) => return Verdict::Close,
            Key(KeyCode::Enter, _) => return self.choose(),
            Key(KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown, _) => {
                self.selection.key(key, self.found.len());
            }
            _ => {
                self.query.key(key);
                self.search();
            }
        }
        Verdict::Stay
    }

    /// Returns the action that has this key in the menu. Such keys work only while nothing has been typed.
    fn shortcut(&self, key: Key) -> Option<Action> {
        if !self.query.text().is_empty() {
            return None;
        }
        let listed = self.all.iter().find(|listed| Key::parse(listed.menu_key) == Some(key))?;
        Some(listed.action.clone())
    }

    pub fn paste(&mut self, text: &str) {
        self.query.paste(text);
        self.search();
    }

    pub fn click(&mut self, at: Position) -> Verdict {
        if !self.list.contains(at) || usize::from(at.y - self.list.y) >= self.found.len() {
            return Verdict::Close;
        }
        self.selection.click(at.y - self.list.y, self.found.len());
        self.choose()
    }

    /// Returns the query as a command if it is one with arguments, such as "/workflow 2".
    fn typed_command(&self) -> Option<Action> {
        let query = self.query.text();
        let line = query.trim_end();
        let lacks_argument = self.all.iter().any(|listed| listed.name == line && listed.needs_argument());
        if line.starts_with('/') && line.contains(' ') && !lacks_argument { actions::named(line) } else { None }
    }

    fn search(&mut self) {
        let typed = self.query.text();
        let is_listed_name = self.all.iter().any(|listed| listed.name == typed.trim_end());
        // A command's arguments are not searched for.
        let query = if self.typed_command().is_some() && !is_listed_name {
            typed.split(' ').next().unwrap_or_default()
        } else {
            &typed
        };
        self.found = widgets::ranked(query, self.all.iter().map(|listed| format!("{} {}", listed.name, listed.help)));

        // A whole name comes first, whatever the others' help says.
        self.found.sort_by_key(|&index| {
            let name = &self.all[index].name;
            if name == query.trim() {
                Match::WholeName
            } else if name.trim_start_matches('/') == query.trim() {
                Match::NameWithoutSlash
            } else {
                Match::Fuzzy
            }
        });
        self.selection = Selection::default();
    }

    fn choose(&mut self) -> Verdict {
        if let Some(action) = self.typed_command() {
            return Verdict::Do(action);
        }
        let Some(&index) = self.found.get(self.selection.index) else { return Verdict::Stay };
        let listed = &self.all[index];
        if !listed.needs_argument() {
            return Verdict::Do(listed.action.clone());
        }
        // The name goes into the query, for the user to type the argument after it.
        self.query = Field::line(&format!("{} ", listed.name));
        self.search();
        Verdict::Stay
    }

    /// Returns the area that it covers, and the cursor's place.
    pub fn draw(&mut self, keymap: &Keymap, within: Rect, buffer: &mut Buffer) -> (Rect, Option<Position>) {
        let height = self.all.len().min(MAX_LISTED) as u16 + OTHER_ROWS;
        let area = within.centered(Constraint::Max(WIDTH), Constraint::Max(height));
        let inside = widgets::frame("pi-suite", true, area, buffer);
        let rows = Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)]);
        let [query, list, hints] = inside.layout(&rows);

        self.list = list;
        let mut lines = Vec::new();
        for row in self.selection.visible(self.found.len(), list.height) {
            let line = action_line(&self.all[self.found[row]], keymap, list.width);
            lines.push(widgets::selected_if(row == self.selection.index, true, line));
        }
        widgets::draw_lines(lines, list, buffer);
        if self.found.is_empty() {
            widgets::draw_lines([Line::styled("Nothing matches.", theme::DIM)], list, buffer);
        }

        let keys = [("type", "to search"), ("↑ ↓", "choose"), ("Enter", "do it"), ("Esc", "close")];
        widgets::draw_lines([hint_line(&keys, false, hints.width)], hints, buffer);
        (area, self.query.draw_prompted(">", query, buffer))
    }
}

fn action_line(listed: &Listed, keymap: &Keymap, width: u16) -> Line<'static> {
    let usage = format!("{} {}", listed.name, listed.args);
    let keys = match Key::parse(listed.menu_key) {
        Some(key) => key.name(),
        None => keymap.names(&listed.action),
    };
    let left = vec![format!("{usage:<NAME_WIDTH$} ").into(), listed.help.clone().into()];
    widgets::ends(left, Span::styled(keys, theme::DIM), width)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workflow_file_is_found_by_its_description() {
        let (mut desk, _) = crate::panels::tests::Desk::with_column();
        desk.add_workflow_file("ship", r#"{"description": "Publish the crate"}"#);
        let mut menu = Menu::new();
        menu.paste("publish the crate");
        menu.offer_workflows(&desk.stores.files);
        assert!(matches!(menu.choose(), Verdict::Do(Action::Command(line)) if line == "workflow ship"));
    }

    #[test]
    fn every_action_is_found_by_its_name_and_by_a_sketch_of_its_help() {
        for listed in Menu::new().all {
            let found = |query: &str| {
                let mut menu = Menu::new();
                menu.paste(query);
                menu.found.iter().map(|&found| menu.all[found].name.clone()).take(3).collect::<Vec<_>>()
            };
            let sketch = listed.help.replace(['a', 'e', 'o', 'u'], "");
            assert_eq!(found(&listed.name)[0], listed.name);
            assert!(found(listed.name.trim_start_matches('/'))[..].contains(&listed.name), "{}", listed.name);
            assert!(found(&sketch).contains(&listed.name), "{sketch}");
        }
    }
}
