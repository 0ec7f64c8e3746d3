//! The keys that pi-suite takes for itself. Every other key is pi's.

use std::path::Path;

use crossterm::event::{KeyCode, KeyModifiers};
use pi_suite::config::file::{self, FileError};
use pi_suite::config::json::Document;
use pi_suite::text;
use serde::Deserialize;

use crate::actions::{self, AppAction};
use crate::widgets::{Key, KeyTable};

pub const FILE: &str = "keys.json";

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
}

pub struct Keymap(KeyTable<AppAction>);

impl Default for Keymap {
    fn default() -> Self {
        let plan = Key(KeyCode::Char('p'), KeyModifiers::CONTROL | KeyModifiers::ALT);
        Self(
            KeyTable::new()
                .unlisted(Key::ctrl('\\'), AppAction::Menu)
                .also(KeyCode::F(2))
                .unlisted(plan, AppAction::TogglePlan),
        )
    }
}

impl Keymap {
    pub fn load(folder: &Path) -> Result<Self, FileError> {
        let path = folder.join(FILE);
        Self::parse(&path, &file::read(&path)?.unwrap_or_default())
    }

    /// The file maps actions to keys. An action that it does not name keeps its default.
    fn parse(path: &Path, text: &str) -> Result<Self, FileError> {
        let document = Document::parse(path, text)?;
        let mut keymap = Self(KeyTable::new());
        let mut named_actions = Vec::new();
        for (name, keys) in document.settings() {
            let refuse = |cause: BindingError| document.error(&[name], cause);
            let action = actions::named(name).ok_or_else(|| refuse(unknown_action(name)))?;
            let key_names = match document.decode(&[name], keys)? {
                KeyNames::One(key) => vec![key],
                KeyNames::Many(keys) => keys,
            };
            for key_name in key_names {
                let key = keymap.free_key(key_name, &action).map_err(refuse)?;
                keymap.0 = keymap.0.unless_taken(key, action.clone());
            }
            named_actions.push(action);
        }
        for (key, action) in Self::default().0.bindings() {
            if !named_actions.contains(action) {
                keymap.0 = keymap.0.unless_taken(key, action.clone());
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
        self.0.bindings().find(|(key, _)| *key == pressed).map(|(_, action)| action)
    }

    /// Names the keys of an action, as in "Ctrl+\ or F2".
    pub fn names(&self, wanted: &AppAction) -> String {
        let keys = self.0.bindings().filter(|(_, action)| *action == wanted);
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
        ] {
            let error = parse(&format!("{{\n{binding}}}")).err().unwrap().to_string();
            assert!(error.starts_with("keys.json, line 2: ") && error.contains(cause), "{error}");
        }
    }
}
