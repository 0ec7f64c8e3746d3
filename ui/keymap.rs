//! The keys that pi-suite takes for itself, and the user's changes to those of the panels. Every other key is pi's.

use std::collections::BTreeMap;
use std::path::Path;

use crossterm::event::{KeyCode, KeyModifiers};
use pi_suite::config::file::{self, FileError};
use pi_suite::config::json::Document;
use pi_suite::engine::Panel;
use pi_suite::text;
use serde::Deserialize;

use crate::actions::{self, AppAction};
use crate::widgets::{Key, KeyChange, KeyTable};

pub const FILE: &str = "keys.json";
const PANELS_FIELD: &str = "panels";

/// The panels whose keys can be changed, each with its name in the file.
pub const PANEL_NAMES: [(&str, Panel); 13] = [
    ("run", Panel::Run),
    ("editor", Panel::Editor),
    ("checklist", Panel::Checklist),
    ("checklist", Panel::Tasks),
    ("checklist-settings", Panel::ChecklistSettings),
    ("plan-tools", Panel::PlanTools),
    ("plan-reviewer", Panel::Review),
    ("plan-steps", Panel::Plan),
    ("report", Panel::Report),
    ("agents", Panel::Agents),
    ("timeline", Panel::Timeline),
    ("changes", Panel::Changes),
    ("wal", Panel::Recording),
];

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a key such as \"f5\", or a list of keys")]
enum KeyNames {
    One(String),
    Many(Vec<String>),
}

/// Why a line of `keys.json` is refused.
#[derive(Debug, thiserror::Error)]
enum BindingError {
    #[error("there is no action {name:?}. Did you mean {meant:?}?")]
    MisspeltAction { name: String, meant: String },
    #[error("there is no action {0:?}. The menu shows their names")]
    UnknownAction(String),
    #[error("{0:?} is not a key")]
    NotAKey(String),
    #[error("{0:?} is needed for typing. Add ctrl- or alt-")]
    NeededForTyping(String),
    #[error("{0:?} is given to two actions")]
    GivenTwice(String),
    #[error("the menu needs at least one key")]
    MenuWithoutKey,
    #[error("there is no panel {name:?}. These have keys to change: {known}")]
    UnknownPanel { name: String, known: String },
    #[error("{0:?} means the same in every panel, and cannot be changed")]
    FixedKey(String),
}

pub struct Keymap {
    own: KeyTable<AppAction>,
    pub panels: PanelKeys,
}

/// The user's changes to the keys of the panels.
#[derive(Clone, Default)]
pub struct PanelKeys(Vec<(Panel, Vec<KeyChange>)>);

impl PanelKeys {
    pub fn of(&self, wanted: Panel) -> &[KeyChange] {
        self.0.iter().find(|(panel, _)| *panel == wanted).map_or(&[], |(_, changes)| changes)
    }

    /// Each panel maps keys from its help to the keys that the user wants in their place.
    fn parse(document: &Document) -> Result<Self, FileError> {
        let Some(value) = document.fields.get(PANELS_FIELD) else { return Ok(Self::default()) };
        let sections: BTreeMap<String, BTreeMap<String, String>> = document.decode(&[PANELS_FIELD], value)?;
        let mut panels = Vec::new();
        for (name, section) in sections {
            if PANEL_NAMES.iter().all(|(known, _)| *known != name) {
                let mut known = PANEL_NAMES.map(|(known, _)| known).to_vec();
                known.dedup();
                let cause = BindingError::UnknownPanel { name: name.clone(), known: known.join(", ") };
                return Err(document.error(&[PANELS_FIELD, &name], cause));
            }
            let mut changes: Vec<KeyChange> = Vec::new();
            for (from, to) in section {
                let refuse = |cause: BindingError| document.error(&[PANELS_FIELD, &name, &from], cause);
                let change = KeyChange { from: panel_key(&from).map_err(refuse)?, to: panel_key(&to).map_err(refuse)? };
                if changes.iter().any(|earlier| earlier.to == change.to) {
                    return Err(refuse(BindingError::GivenTwice(to)));
                }
                changes.push(change);
            }
            let named = PANEL_NAMES.iter().filter(|(known, _)| *known == name);
            panels.extend(named.map(|&(_, panel)| (panel, changes.clone())));
        }
        Ok(Self(panels))
    }
}

fn panel_key(name: &str) -> Result<Key, BindingError> {
    match Key::parse(name) {
        Some(Key(KeyCode::Esc | KeyCode::Char('?'), _)) => Err(BindingError::FixedKey(name.to_owned())),
        Some(key) => Ok(key),
        None => Err(BindingError::NotAKey(name.to_owned())),
    }
}

impl Default for Keymap {
    fn default() -> Self {
        let plan = Key(KeyCode::Char('p'), KeyModifiers::CONTROL | KeyModifiers::ALT);
        let menu = KeyTable::new().unlisted(Key::ctrl('\\'), AppAction::Menu).also(KeyCode::F(2));
        Self { own: menu.unlisted(plan, AppAction::TogglePlan), panels: PanelKeys::default() }
    }
}

impl Keymap {
    pub fn load(folder: &Path) -> Result<Self, FileError> {
        let path = folder.join(FILE);
        Self::parse(&path, &file::read(&path)?.unwrap_or_default())
    }

    /// The file maps actions to keys. An action that it does not name keeps its default.
    pub fn parse(path: &Path, text: &str) -> Result<Self, FileError> {
        let document = Document::parse(path, text)?;
        let mut keymap = Self { own: KeyTable::new(), panels: PanelKeys::parse(&document)? };
        let mut named_actions = Vec::new();
        for (name, keys) in document.settings().filter(|(name, _)| *name != PANELS_FIELD) {
            let refuse = |cause: BindingError| document.error(&[name], cause);
            let action = actions::named(name).ok_or_else(|| refuse(unknown_action(name)))?;
            let key_names = match document.decode(&[name], keys)? {
                KeyNames::One(key) => vec![key],
                KeyNames::Many(keys) => keys,
            };
            for key_name in key_names {
                let key = keymap.free_key(key_name, &action).map_err(refuse)?;
                keymap.own = keymap.own.unless_taken(key, action.clone());
            }
            named_actions.push(action);
        }
        for (key, action) in Self::default().own.bindings() {
            if !named_actions.contains(action) {
                keymap.own = keymap.own.unless_taken(key, action.clone());
            }
        }
        if keymap.names(&AppAction::Menu).is_empty() {
            return Err(document.error(&["menu"], BindingError::MenuWithoutKey));
        }
        Ok(keymap)
    }

    /// Returns the key of this name, if it can be given to `action`.
    fn free_key(&self, key_name: String, action: &AppAction) -> Result<Key, BindingError> {
        let Some(key) = Key::parse(&key_name) else { return Err(BindingError::NotAKey(key_name)) };
        if matches!(key, Key(KeyCode::Char(_) | KeyCode::Enter, KeyModifiers::NONE)) {
            return Err(BindingError::NeededForTyping(key_name));
        }
        if self.action(key).is_some_and(|bound| bound != action) {
            return Err(BindingError::GivenTwice(key_name));
        }
        Ok(key)
    }

    pub fn action(&self, pressed: Key) -> Option<&AppAction> {
        self.own.bindings().find(|(key, _)| *key == pressed).map(|(_, action)| action)
    }

    /// Names the keys of an action, as in "Ctrl+\ or F2".
    pub fn names(&self, wanted: &AppAction) -> String {
        let keys = self.own.bindings().filter(|(_, action)| *action == wanted);
        keys.map(|(key, _)| key.name()).collect::<Vec<_>>().join(" or ")
    }
}

fn unknown_action(name: &str) -> BindingError {
    let all = actions::all();
    match text::nearest(name, all.iter().map(|listed| listed.name.as_str())) {
        Some(meant) => BindingError::MisspeltAction { name: name.to_owned(), meant: meant.to_owned() },
        None => BindingError::UnknownAction(name.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Keymap, FileError> {
        Keymap::parse(Path::new("keys.json"), text)
    }

    #[test]
    fn only_the_named_actions_change() {
        assert_eq!(parse("").unwrap().names(&AppAction::Menu), "Ctrl+\\ or F2");
        let keymap = parse(r#"{"focus": "F2", "/workflow 2": ["Alt+w", "shift-tab"],}"#).unwrap();
        assert_eq!(keymap.names(&AppAction::Menu), "Ctrl+\\");
        assert_eq!(keymap.action(Key(KeyCode::F(2), KeyModifiers::NONE)), Some(&AppAction::Focus));
        for key in [Key(KeyCode::Char('w'), KeyModifiers::ALT), Key(KeyCode::BackTab, KeyModifiers::NONE)] {
            assert_eq!(keymap.action(key), Some(&AppAction::Command("workflow 2".into())));
        }
    }

    #[test]
    fn bad_bindings_are_refused_with_their_line() {
        for (binding, cause) in [
            (r#""zom": "f3""#, "Did you mean \"zoom\"?"),
            (r#""zoom": "hyper-z""#, "is not a key"),
            (r#""zoom": "z""#, "needed for typing"),
            (r#""zoom": "f3", "focus": "f3""#, "two actions"),
            (r#""zoom": 3"#, "a list of keys"),
            (r#""menu": []"#, "at least one key"),
            (r#""panels": {"change": {}}"#, "no panel \"change\""),
            (r#""panels": {"changes": {"send": "z"}}"#, "\"send\" is not a key"),
            (r#""panels": {"changes": {"s": "z", "r": "z"}}"#, "two actions"),
            (r#""panels": {"changes": {"s": "esc"}}"#, "cannot be changed"),
            (r#""panels": {"changes": ["s"]}"#, "expected a map"),
        ] {
            let error = parse(&format!("{{\n{binding}}}")).err().unwrap().to_string();
            assert!(error.starts_with("keys.json, line 2: ") && error.contains(cause), "{error}");
        }
    }
}
