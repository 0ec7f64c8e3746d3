//! The leader key's menu: every action, found by fuzzy search.

use crossterm::event::{KeyCode, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::{Line, Span};

use super::column::hint_line;
use crate::actions::{self, Action, Listed};
use crate::keymap::{Key, Keymap};
use crate::theme;
use crate::widgets::{self, Field, Selection};

const WIDTH: u16 = 92;
const NAME_WIDTH: usize = 31;

pub struct Menu {
    all: Vec<Listed>,
    query: Field,
    found: Vec<usize>,
    selection: Selection,
    list: Rect,
}

pub enum Verdict {
    Stay,
    Close,
    Do(Action),
    /// An action that is worth repeating.
    DoAndStay(Action),
}

impl Menu {
    pub fn new() -> Self {
        let mut all = actions::all();
        all.retain(|listed| listed.action != Action::Menu);
        let found = (0..all.len()).collect();
        Self { all, query: Field::line(""), found, selection: Selection::default(), list: Rect::ZERO }
    }

    pub fn key(&mut self, key: Key) -> Verdict {
        let shortcut = self.all.iter().find(|listed| Key::parse(listed.menu_key) == Some(key));
        match (key, shortcut.filter(|_| self.query.text().is_empty()).map(|listed| listed.action.clone())) {
            (_, Some(action @ (Action::Wider | Action::Narrower))) => return Verdict::DoAndStay(action),
            (_, Some(action)) => return Verdict::Do(action),
            (Key(KeyCode::Esc, _) | Key(KeyCode::Char('c'), KeyModifiers::CONTROL), _) => return Verdict::Close,
            (Key(KeyCode::Enter, _), _) => return self.choose(),
            (Key(KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown, _), _) => {
                self.selection.key(key, self.found.len());
            }
            _ => {
                self.query.key(key);
                self.search();
            }
        }
        Verdict::Stay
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

    /// The query as a command with arguments, if it is one.
    fn typed_command(&self) -> Option<Action> {
        let query = self.query.text();
        let lacks_argument =
            self.all.iter().any(|listed| listed.name == query.trim_end() && listed.args.starts_with('<'));
        actions::named(query.trim_end())
            .filter(|_| query.starts_with('/') && query.trim_end().contains(' ') && !lacks_argument)
    }

    fn search(&mut self) {
        let query = self.query.text();
        let is_name = self.all.iter().any(|listed| listed.name == query.trim_end());
        let query = if self.typed_command().is_some() && !is_name {
            query.split(' ').next().unwrap_or_default()
        } else {
            &query
        };

        self.found = widgets::ranked(query, self.all.iter().map(|listed| format!("{} {}", listed.name, listed.help)));

        // A whole name comes first, whatever the others' help says.
        self.found.sort_by_key(|&index| {
            let name = &self.all[index].name;
            (name != query.trim(), name.trim_start_matches('/') != query.trim())
        });
        self.selection = Selection::default();
    }

    fn choose(&mut self) -> Verdict {
        match (self.typed_command(), self.found.get(self.selection.index).map(|&index| &self.all[index])) {
            (Some(action), _) => Verdict::Do(action),
            (None, Some(listed)) if listed.args.starts_with('<') => {
                self.query = Field::line(&format!("{} ", listed.name));
                self.search();
                Verdict::Stay
            }
            (None, Some(listed)) => Verdict::Do(listed.action.clone()),
            (None, None) => Verdict::Stay,
        }
    }

    /// Returns the area that it covers, and the cursor's place.
    pub fn draw(&mut self, keymap: &Keymap, within: Rect, buffer: &mut Buffer) -> (Rect, Option<Position>) {
        let area = within.centered(Constraint::Max(WIDTH), Constraint::Max(self.all.len().min(20) as u16 + 4));
        let inside = widgets::frame("pi-suite", true, area, buffer);
        let rows = Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)]);
        let [query, list, hints] = inside.layout(&rows);

        self.list = list;
        let lines = self.selection.visible(self.found.len(), list.height).map(|place| {
            let listed = &self.all[self.found[place]];
            let name = format!("{:<NAME_WIDTH$} ", format!("{} {}", listed.name, listed.args));
            let keys = Key::parse(listed.menu_key).map_or_else(|| keymap.names(&listed.action), Key::name);
            let line = widgets::ends(vec![name.into(), listed.help.into()], Span::styled(keys, theme::DIM), list.width);
            widgets::selected_if(place == self.selection.index, true, line)
        });
        widgets::draw_lines(lines.collect::<Vec<_>>(), list, buffer);
        if self.found.is_empty() {
            widgets::draw_lines([Line::styled("Nothing matches.", theme::DIM)], list, buffer);
        }

        let keys = [("type", "to search"), ("↑ ↓", "choose"), ("Enter", "do it"), ("Esc", "close")];
        widgets::draw_lines([hint_line(&keys, false, hints.width)], hints, buffer);
        (area, self.query.draw_prompted(">", query, buffer))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
