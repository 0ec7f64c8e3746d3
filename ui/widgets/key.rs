//! A key, and the names by which users know it.

use crokey::{KeyCombination, KeyCombinationFormat};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

const ARROWS: [(char, KeyCode); 4] =
    [('↑', KeyCode::Up), ('↓', KeyCode::Down), ('←', KeyCode::Left), ('→', KeyCode::Right)];

/// A key in the form in which the input decoder gives it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Key(pub KeyCode, pub KeyModifiers);

impl From<KeyEvent> for Key {
    fn from(event: KeyEvent) -> Self {
        Self(event.code, event.modifiers)
    }
}

impl From<KeyCode> for Key {
    fn from(code: KeyCode) -> Self {
        Self(code, KeyModifiers::NONE)
    }
}

impl From<char> for Key {
    fn from(character: char) -> Self {
        KeyCode::Char(character).into()
    }
}

impl Key {
    pub fn ctrl(character: char) -> Self {
        Self(KeyCode::Char(character), KeyModifiers::CONTROL)
    }

    /// Reads a name such as "ctrl-a", or "ctrl+a" as pi writes it. A letter by itself keeps its case.
    pub fn parse(name: &str) -> Option<Self> {
        if let Ok(character) = name.parse::<char>() {
            let arrow = ARROWS.iter().find(|(arrow, _)| *arrow == character);
            return Some(arrow.map_or(character.into(), |&(_, code)| code.into()));
        }
        let name = name.to_lowercase().replace("ctrl+", "ctrl-").replace("alt+", "alt-").replace("shift+", "shift-");
        let event: KeyEvent = crokey::parse(&name).ok()?.into();
        // The decoder gives Shift as part of the key: as a capital letter, or as BackTab.
        let unshifted = event.modifiers - KeyModifiers::SHIFT;
        Some(match event.code {
            KeyCode::Tab if event.modifiers.contains(KeyModifiers::SHIFT) => Self(KeyCode::BackTab, unshifted),
            KeyCode::Char(_) | KeyCode::BackTab => Self(event.code, unshifted),
            _ => event.into(),
        })
    }

    /// Returns a name that `keys.json` accepts, such as "Ctrl+r" or "Left".
    pub fn name(self) -> String {
        let format = KeyCombinationFormat::default().with_control("Ctrl+").with_alt("Alt+").with_shift("Shift+");
        format.to_string(KeyCombination::from(KeyEvent::new(self.0, self.1)))
    }

    /// Returns the name in a line of hints, such as "Ctrl+R" or "←".
    pub fn hint_name(self) -> String {
        match self {
            Self(KeyCode::Char(' '), _) => "Space".to_owned(),
            Self(KeyCode::Char(letter), KeyModifiers::NONE) => letter.to_string(),
            Self(KeyCode::Char(letter), KeyModifiers::CONTROL) => format!("Ctrl+{}", letter.to_ascii_uppercase()),
            Self(code, _) if let Some((arrow, _)) = ARROWS.iter().find(|(_, of)| *of == code) => arrow.to_string(),
            Self(KeyCode::PageUp, _) => "PgUp".to_owned(),
            Self(KeyCode::PageDown, _) => "PgDn".to_owned(),
            _ => self.name(),
        }
    }
}
