//! The leader key's menu: what is useful now, the recent actions and then all by group, or what a search finds.

use crossterm::event::{KeyCode, KeyModifiers};
use pi_suite::features::workflow::named::WorkflowFiles;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::{Line, Span};

use super::hints::hint_line;
use crate::actions::{self, AppAction, GROUPS, ListedAction};
use crate::keymap::{Key, Keymap};
use crate::theme;
use crate::widgets::{self, Field, ListCursor};

const WIDTH: u16 = 92;
const NAME_WIDTH: usize = 31;
const MAX_LISTED: usize = 20;
/// Beside the list, the menu has two borders, the query and the line of hints.
const OTHER_ROWS: u16 = 4;

pub struct Menu {
    all: Vec<ListedAction>,
    query: Field,
    useful: Vec<&'static str>,
    recent: Vec<String>,
    /// With a query, these are its matches, best first.
    rows: Vec<MenuRow>,
    selection: ListCursor,
    /// Where the list was last drawn.
    list: Rect,
}

#[derive(Clone, Copy, PartialEq)]
enum MenuRow {
    Heading(&'static str),
    /// The index in [`Menu::all`].
    Action(usize),
}

/// What a key or a click in the menu leads to.
pub enum MenuVerdict {
    Stay,
    Close,
    Do(AppAction),
    /// The menu stays open, because the action is worth repeating.
    DoAndStay(AppAction),
}

/// How well an action matches the query, best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    WholeName,
    NameWithoutSlash,
    EverydayWord,
    Fuzzy,
}

fn fixed_actions() -> Vec<ListedAction> {
    actions::all().into_iter().filter(|listed| listed.action != AppAction::Menu).collect()
}

impl Menu {
    /// `useful` and `recent` are names of actions, in the order in which they are to be listed.
    pub fn new(useful: Vec<&'static str>, recent: Vec<String>) -> Self {
        let (all, query, selection) = (fixed_actions(), Field::line(""), ListCursor::default());
        let mut menu = Self { all, useful, recent, query, rows: Vec::new(), selection, list: Rect::ZERO };
        menu.search();
        menu
    }

    /// The rows while nothing is typed.
    fn opening_rows(&self) -> Vec<MenuRow> {
        let named = |name: &str| self.all.iter().position(|listed| listed.name == name);
        let recent = self.recent.iter().filter(|name| !self.useful.contains(&name.as_str()));
        let mut sections: Vec<(&str, Vec<usize>)> = vec![
            ("Now", self.useful.iter().filter_map(|name| named(name)).collect()),
            ("Recent", recent.filter_map(|name| named(name)).collect()),
        ];
        for (group, (heading, _)) in GROUPS.into_iter().enumerate() {
            let mut members: Vec<usize> = (0..self.all.len()).filter(|&at| self.all[at].place().0 == group).collect();
            members.sort_by_key(|&index| self.all[index].place());
            sections.push((heading, members));
        }
        let mut rows = Vec::new();
        for (heading, members) in sections.into_iter().filter(|(_, members)| !members.is_empty()) {
            rows.push(MenuRow::Heading(heading));
            rows.extend(members.into_iter().map(MenuRow::Action));
        }
        rows
    }

    /// A heading cannot be selected, so the selection goes on past it.
    fn step_off_heading(&mut self, upwards: bool) {
        let index = self.selection.index;
        if let Some(MenuRow::Heading(_)) = self.rows.get(index) {
            self.selection.select(if upwards && index > 0 { index - 1 } else { index + 1 }, self.rows.len());
        }
    }

    /// Lists the workflow files after the fixed actions, in place of those that it listed before.
    pub fn offer_workflows(&mut self, files: &WorkflowFiles) {
        let mut all = fixed_actions();
        for file in files.valid() {
            all.push(ListedAction::command(format!("workflow {}", file.name), "", &file.about()));
        }
        if !all.iter().map(|listed| &listed.name).eq(self.all.iter().map(|listed| &listed.name)) {
            self.all = all;
            self.search();
        }
    }

    pub fn key(&mut self, key: Key) -> MenuVerdict {
        if let Some(action) = self.shortcut(key) {
            return match action {
                AppAction::Wider | AppAction::Narrower => MenuVerdict::DoAndStay(action),
                _ => MenuVerdict::Do(action),
            };
        }
        match key {
            Key(KeyCode::Esc, _) | Key(KeyCode::Char('c'), KeyModifiers::CONTROL) => return MenuVerdict::Close,
            Key(KeyCode::Enter, _) => return self.choose(),
            Key(KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown, _) => {
                self.selection.key(key, self.rows.len());
                self.step_off_heading(matches!(key.0, KeyCode::Up | KeyCode::PageUp));
            }
            _ => {
                self.query.key(key);
                self.search();
            }
        }
        MenuVerdict::Stay
    }

    /// Returns the action that has this key in the menu. Such keys work only while nothing has been typed.
    fn shortcut(&self, key: Key) -> Option<AppAction> {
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

    pub fn click(&mut self, at: Position) -> MenuVerdict {
        if !self.list.contains(at) || usize::from(at.y - self.list.y) >= self.rows.len() {
            return MenuVerdict::Close;
        }
        self.selection.click(at.y - self.list.y, self.rows.len());
        let verdict = self.choose();
        self.step_off_heading(false);
        verdict
    }

    /// Returns the query as a command if it is one with arguments, such as "/workflow 2".
    fn typed_command(&self) -> Option<AppAction> {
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
        self.rows = if query.trim().is_empty() { self.opening_rows() } else { self.matches(query) };
        self.selection = ListCursor::default();
        self.step_off_heading(false);
    }

    fn matches(&self, query: &str) -> Vec<MenuRow> {
        let word = query.trim();
        let mut found: Vec<usize> = (0..self.all.len()).filter(|&index| self.all[index].is_known_as(word)).collect();
        for index in widgets::ranked(query, self.all.iter().map(|listed| format!("{} {}", listed.name, listed.help))) {
            if !found.contains(&index) {
                found.push(index);
            }
        }
        // A whole name comes first, whatever the others' help says.
        found.sort_by_key(|&index| match &self.all[index] {
            listed if listed.name == word => Match::WholeName,
            listed if listed.name.trim_start_matches('/') == word => Match::NameWithoutSlash,
            listed if listed.is_known_as(word) => Match::EverydayWord,
            _ => Match::Fuzzy,
        });
        found.into_iter().map(MenuRow::Action).collect()
    }

    fn choose(&mut self) -> MenuVerdict {
        if let Some(action) = self.typed_command() {
            return MenuVerdict::Do(action);
        }
        let Some(&MenuRow::Action(index)) = self.rows.get(self.selection.index) else { return MenuVerdict::Stay };
        let listed = &self.all[index];
        if !listed.needs_argument() {
            return MenuVerdict::Do(listed.action.clone());
        }
        // The name goes into the query, for the user to type the argument after it.
        self.query = Field::line(&format!("{} ", listed.name));
        self.search();
        MenuVerdict::Stay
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
        for row in self.selection.visible(self.rows.len(), list.height) {
            let line = match self.rows[row] {
                MenuRow::Heading(heading) => Line::styled(heading, theme::accent().bold()),
                MenuRow::Action(index) => action_line(&self.all[index], keymap, list.width),
            };
            lines.push(widgets::selected_if(row == self.selection.index, true, line));
        }
        widgets::draw_lines(lines, list, buffer);
        if self.rows.is_empty() {
            widgets::draw_lines([Line::styled("Nothing matches.", theme::DIM)], list, buffer);
        }

        let keys = [("type", "to search"), ("↑ ↓", "choose"), ("Enter", "do it"), ("Esc", "close")];
        widgets::draw_lines([hint_line(&keys, false, hints.width)], hints, buffer);
        (area, self.query.draw_prompted(">", query, buffer))
    }
}

fn action_line(listed: &ListedAction, keymap: &Keymap, width: u16) -> Line<'static> {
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

    fn names(menu: &Menu) -> Vec<String> {
        let name = |row: &MenuRow| match *row {
            MenuRow::Heading(heading) => heading.to_owned(),
            MenuRow::Action(index) => menu.all[index].name.clone(),
        };
        menu.rows.iter().map(name).collect()
    }

    fn found(query: &str) -> Vec<String> {
        let mut menu = Menu::new(Vec::new(), Vec::new());
        menu.paste(query);
        names(&menu).into_iter().take(3).collect()
    }

    #[test]
    fn a_workflow_file_is_found_by_its_description() {
        let (mut desk, _) = crate::panels::tests::Desk::with_column();
        desk.add_workflow_file("ship", r#"{"description": "Publish the crate"}"#);
        let mut menu = Menu::new(Vec::new(), Vec::new());
        menu.paste("publish the crate");
        menu.offer_workflows(&desk.stores.files);
        assert!(matches!(menu.choose(), MenuVerdict::Do(AppAction::Command(line)) if line == "workflow ship"));
    }

    #[test]
    fn every_action_is_found_by_its_name_and_by_a_sketch_of_its_help() {
        for listed in Menu::new(Vec::new(), Vec::new()).all {
            let sketch = listed.help.replace(['a', 'e', 'o', 'u'], "");
            assert_eq!(found(&listed.name)[0], listed.name);
            assert!(found(listed.name.trim_start_matches('/'))[..].contains(&listed.name), "{}", listed.name);
            assert!(found(&sketch).contains(&listed.name), "{sketch}");
        }
    }

    #[test]
    fn everyday_words_find_things() {
        for (word, name) in
            [("diff", "/changes"), ("undo", "/rewind"), ("todo", "/checklist"), ("background", "/detach")]
        {
            assert_eq!(found(word)[0], name);
        }
        assert!(found("commit").contains(&"/changes".to_owned()));
    }

    #[test]
    fn it_opens_on_what_is_useful_then_what_is_recent_and_never_selects_a_heading() {
        let mut menu =
            Menu::new(vec!["/workflow resume"], vec!["zoom".into(), "/workflow resume".into(), "gone".into()]);
        assert_eq!(names(&menu)[..5], ["Now", "/workflow resume", "Recent", "zoom", "Plan"]);
        for (code, expected) in [(KeyCode::Up, 1), (KeyCode::Down, 3), (KeyCode::Up, 1)] {
            menu.key(Key(code, KeyModifiers::NONE));
            assert_eq!(menu.selection.index, expected);
        }
    }
}
