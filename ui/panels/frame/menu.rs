//! The leader key's menu: what is useful now, the recent actions and then all by group, or what a search finds.

use crossterm::event::KeyCode;
use pi_suite::features::workflow::named::WorkflowFiles;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Position, Rect};
use ratatui::text::{Line, Span};

use super::hints::hint_line;
use crate::actions::{self, AppAction, GROUPS, ListedAction};
use crate::keymap::Keymap;
use crate::theme;
use crate::widgets::{self, FilteredList, Key, KeyTable, Motion, Typed};

const WIDTH: u16 = 92;
const NAME_WIDTH: usize = 31;
const MAX_LISTED: usize = 20;
/// Beside the list, the menu has two borders, the query and the line of hints.
const OTHER_ROWS: u16 = 4;

pub struct Menu {
    all: Vec<ListedAction>,
    useful: Vec<&'static str>,
    recent: Vec<String>,
    list: FilteredList<MenuRow>,
    /// Where the list was last drawn.
    list_area: Rect,
}

#[derive(Clone)]
enum MenuAction {
    Type(Typed),
    Move(Motion),
    Choose,
    Close,
    Shortcut(AppAction),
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
enum MenuMatch {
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
        let mut menu =
            Self { all: fixed_actions(), useful, recent, list: FilteredList::default(), list_area: Rect::ZERO };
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
        if let Some(MenuRow::Heading(_)) = self.list.selected() {
            self.list.go(if upwards && self.list.cursor.index > 0 { Motion::Up } else { Motion::Down });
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

    fn keys(&self) -> KeyTable<MenuAction> {
        let mut keys = KeyTable::new();
        // An action's own key works only while nothing has been typed.
        if self.list.query.text().is_empty() {
            for listed in &self.all {
                if let Some(key) = Key::parse(listed.menu_key) {
                    keys = keys.unlisted(key, MenuAction::Shortcut(listed.action.clone()));
                }
            }
        }
        keys.filters(MenuAction::Type, MenuAction::Move)
            .on(KeyCode::Enter, MenuAction::Choose, "do it")
            .cancel(MenuAction::Close, "close")
    }

    pub fn enter(&mut self, typed: Typed) -> MenuVerdict {
        match self.keys().action(typed) {
            Some(MenuAction::Shortcut(action @ (AppAction::Wider | AppAction::Narrower))) => {
                return MenuVerdict::DoAndStay(action);
            }
            Some(MenuAction::Shortcut(action)) => return MenuVerdict::Do(action),
            Some(MenuAction::Close) => return MenuVerdict::Close,
            Some(MenuAction::Choose) => return self.choose(),
            Some(MenuAction::Move(motion)) => {
                self.list.go(motion);
                self.step_off_heading(matches!(motion, Motion::Up | Motion::PageUp));
            }
            Some(MenuAction::Type(typed)) => {
                self.list.query.enter(typed);
                self.search();
            }
            None => {}
        }
        MenuVerdict::Stay
    }

    pub fn click(&mut self, at: Position) -> MenuVerdict {
        let count = self.list.found().len();
        if !self.list_area.contains(at) || usize::from(at.y - self.list_area.y) >= count {
            return MenuVerdict::Close;
        }
        self.list.cursor.click(at.y - self.list_area.y, count);
        let verdict = self.choose();
        self.step_off_heading(false);
        verdict
    }

    /// Returns the query as a command if it is one with arguments, such as "/workflow 2".
    fn typed_command(&self) -> Option<AppAction> {
        let query = self.list.query.text();
        let line = query.trim_end();
        let lacks_argument = self.all.iter().any(|listed| listed.name == line && listed.needs_argument());
        if line.starts_with('/') && line.contains(' ') && !lacks_argument { actions::named(line) } else { None }
    }

    fn search(&mut self) {
        let typed = self.list.query.text();
        let is_listed_name = self.all.iter().any(|listed| listed.name == typed.trim_end());
        // A command's arguments are not searched for.
        let query = if self.typed_command().is_some() && !is_listed_name {
            typed.split(' ').next().unwrap_or_default()
        } else {
            &typed
        };
        let rows = if query.trim().is_empty() { self.opening_rows() } else { self.matches(query) };
        self.list.show(rows);
        self.step_off_heading(false);
    }

    fn matches(&self, query: &str) -> Vec<MenuRow> {
        let word = query.trim();
        let mut found: Vec<usize> = (0..self.all.len()).filter(|&index| self.all[index].is_known_as(word)).collect();
        let text_of = |&index: &usize| format!("{} {}", self.all[index].name, self.all[index].help);
        for index in widgets::ranked(query, 0..self.all.len(), text_of) {
            if !found.contains(&index) {
                found.push(index);
            }
        }
        // A whole name comes first, whatever the others' help says.
        found.sort_by_key(|&index| match &self.all[index] {
            listed if listed.name == word => MenuMatch::WholeName,
            listed if listed.name.trim_start_matches('/') == word => MenuMatch::NameWithoutSlash,
            listed if listed.is_known_as(word) => MenuMatch::EverydayWord,
            _ => MenuMatch::Fuzzy,
        });
        found.into_iter().map(MenuRow::Action).collect()
    }

    fn choose(&mut self) -> MenuVerdict {
        if let Some(action) = self.typed_command() {
            return MenuVerdict::Do(action);
        }
        let Some(&MenuRow::Action(index)) = self.list.selected() else { return MenuVerdict::Stay };
        let listed = &self.all[index];
        if !listed.needs_argument() {
            return MenuVerdict::Do(listed.action.clone());
        }
        // The name goes into the query, for the user to type the argument after it.
        self.list.query.replace(&format!("{} ", listed.name));
        self.search();
        MenuVerdict::Stay
    }

    /// Returns the area that it covers, and the cursor's place.
    pub fn draw(&mut self, keymap: &Keymap, within: Rect, buffer: &mut Buffer) -> (Rect, Option<Position>) {
        let height = self.all.len().min(MAX_LISTED) as u16 + OTHER_ROWS;
        let area = within.centered(Constraint::Max(WIDTH), Constraint::Max(height));
        let inside = widgets::frame("pi-suite", true, area, buffer);
        let (above, hints) = widgets::split_bottom(inside, 1);
        let (cursor, list) = self.list.draw_query(">", above, buffer);
        self.list_area = list;
        self.list.draw(true, list, buffer, |row| match *row {
            MenuRow::Heading(heading) => Line::styled(heading, theme::accent().bold()),
            MenuRow::Action(index) => action_line(&self.all[index], keymap, list.width),
        });
        widgets::draw_lines([hint_line(self.keys().hints(), false, hints.width)], hints, buffer);
        (area, cursor)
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
        menu.list.found().iter().map(name).collect()
    }

    fn found(query: &str) -> Vec<String> {
        let mut menu = Menu::new(Vec::new(), Vec::new());
        menu.enter(Typed::Paste(query.to_owned()));
        names(&menu).into_iter().take(3).collect()
    }

    #[test]
    fn a_workflow_file_is_found_by_its_description() {
        let (mut desk, _) = crate::panels::tests::Desk::with_column();
        desk.add_workflow_file("ship", r#"{"description": "Publish the crate"}"#);
        let mut menu = Menu::new(Vec::new(), Vec::new());
        menu.enter(Typed::Paste("publish the crate".to_owned()));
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
            menu.enter(Typed::Key(code.into()));
            assert_eq!(menu.list.cursor.index, expected);
        }
    }
}
