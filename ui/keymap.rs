//! The keys that pi-suite takes for itself. Every other key is pi's.

use std::path::Path;

use crokey::{KeyCombination, KeyCombinationFormat};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use pi_suite::config::file::{self, FileError};
use pi_suite::config::json::Document;
use pi_suite::text;
use serde::Deserialize;

use crate::actions::{self, Action};

pub const FILE: &str = "keys.json";
pub const DEFAULTS: &[(&str, &[&str])] = &[("menu", &["ctrl-\\", "f2"]), ("plan", &["ctrl-alt-p"])];

/// A key in the form in which the input decoder gives it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Key(pub KeyCode, pub KeyModifiers);

impl From<KeyEvent> for Key {
    fn from(event: KeyEvent) -> Self {
        Self(event.code, event.modifiers)
    }
}

impl Key {
    pub const fn plain(character: char) -> Self {
        Self(KeyCode::Char(character), KeyModifiers::NONE)
    }
    /// "ctrl-a", or "ctrl+a" as pi writes it.
    pub fn parse(name: &str) -> Option<Self> {
        let name = ["ctrl", "alt", "shift"]
            .iter()
            .fold(name.to_lowercase(), |name, modifier| name.replace(&format!("{modifier}+"), &format!("{modifier}-")));
        let event: KeyEvent = crokey::parse(&name).ok()?.into();
        let unshifted = event.modifiers - KeyModifiers::SHIFT;
        Some(match event.code {
            KeyCode::Tab if unshifted != event.modifiers => Self(KeyCode::BackTab, unshifted),
            KeyCode::Char(_) | KeyCode::BackTab => Self(event.code, unshifted),
            _ => event.into(),
        })
    }

    pub fn name(self) -> String {
        let format = KeyCombinationFormat::default().with_control("Ctrl+").with_alt("Alt+").with_shift("Shift+");
        format.to_string(KeyCombination::from(KeyEvent::new(self.0, self.1)))
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a key such as \"f5\", or a list of keys")]
enum Keys {
    One(String),
    Many(Vec<String>),
}

#[derive(Debug)]
pub struct Keymap(Vec<(Key, Action)>);

impl Default for Keymap {
    fn default() -> Self {
        let bind = |&(action, keys): &'static (&str, &[&str])| {
            keys.iter().filter_map(move |key| Some((Key::parse(key)?, actions::named(action)?)))
        };
        Self(DEFAULTS.iter().flat_map(bind).collect())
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
        let mut chosen: Vec<(Key, Action)> = Vec::new();
        let mut defaults = Self::default().0;
        for (name, keys) in document.settings() {
            let refuse = |cause: String| document.error(&[name], cause);
            let action = actions::named(name).ok_or_else(|| refuse(unknown_action(name)))?;
            defaults.retain(|(_, default)| *default != action);
            let keys = match document.decode(&[name], keys)? {
                Keys::One(key) => vec![key],
                Keys::Many(keys) => keys,
            };
            for spelt in keys {
                let key = Key::parse(&spelt).ok_or_else(|| refuse(format!("{spelt:?} is not a key")))?;
                if matches!(key, Key(KeyCode::Char(_) | KeyCode::Enter, KeyModifiers::NONE)) {
                    return Err(refuse(format!("{spelt:?} is needed for typing. Add ctrl- or alt-")));
                }
                if chosen.iter().any(|(taken, other)| *taken == key && *other != action) {
                    return Err(refuse(format!("{spelt:?} is given to two actions")));
                }
                chosen.push((key, action.clone()));
            }
        }
        defaults.retain(|(key, _)| chosen.iter().all(|(taken, _)| taken != key));
        let keymap = Self([chosen, defaults].concat());
        match keymap.names(&Action::Menu).is_empty() {
            true => Err(document.error(&["menu"], "the menu needs at least one key")),
            false => Ok(keymap),
        }
    }

    pub fn action(&self, pressed: Key) -> Option<&Action> {
        self.0.iter().find(|(key, _)| *key == pressed).map(|(_, action)| action)
    }

    /// Such as "Ctrl+\ or F2".
    pub fn names(&self, wanted: &Action) -> String {
        let keys = self.0.iter().filter(|(_, action)| action == wanted);
        keys.map(|(key, _)| key.name()).collect::<Vec<_>>().join(" or ")
    }
}

fn unknown_action(name: &str) -> String {
    let all = actions::all();
    match text::nearest(name, all.iter().map(|listed| listed.name.as_str())) {
        Some(meant) => format!("there is no action {name:?}. Did you mean {meant:?}?"),
        None => format!("there is no action {name:?}. The menu shows their names"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Keymap, String> {
        Keymap::parse(Path::new("keys.json"), text).map_err(|error| error.to_string())
    }

    #[test]
    fn only_the_named_actions_change() {
        assert_eq!(parse("").unwrap().names(&Action::Menu), "Ctrl+\\ or F2");
        let keymap = parse(r#"{"focus": "F2", "/workflow 2": ["Alt+w", "shift-tab"],}"#).unwrap();
        assert_eq!(keymap.names(&Action::Menu), "Ctrl+\\");
        assert_eq!(keymap.action(Key(KeyCode::F(2), KeyModifiers::NONE)), Some(&Action::Focus));
        for key in [Key(KeyCode::Char('w'), KeyModifiers::ALT), Key(KeyCode::BackTab, KeyModifiers::NONE)] {
            assert_eq!(keymap.action(key), Some(&Action::Command("workflow 2".into())));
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
            let error = parse(&format!("{{\n{binding}}}")).unwrap_err();
            assert!(error.starts_with("keys.json, line 2: ") && error.contains(cause), "{error}");
        }
    }
}
