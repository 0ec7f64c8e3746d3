//! How the checklist is shown and how strongly it is urged, as `pi-checklist.json` holds it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::text;

/// In pi's agent folder.
pub const FILE: &str = "pi-checklist.json";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DisplayMode {
    #[default]
    Statusbar,
    StatusMinimal,
    EndOfTurn,
    Hidden,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StatusStyle {
    Color,
    #[default]
    Pill,
    Icon,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum IconSet {
    #[default]
    Plain,
    NerdFont,
    Emoji,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Usage {
    #[default]
    Moderate,
    Aggressive,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    pub display_mode: DisplayMode,
    pub status_style: StatusStyle,
    pub icon_set: IconSet,
    pub usage: Usage,
    pub subtasks_enabled: bool,
    pub meta_enabled: bool,
}

pub struct Setting {
    pub label: &'static str,
    key: &'static str,
    /// What `/checklist settings` calls each value. A switch has the word for off, then the word for on.
    pub words: &'static [&'static str],
}

pub const ALL: [Setting; 6] = [
    Setting {
        label: "Placement",
        key: "displayMode",
        words: &["statusbar", "status-minimal", "end-of-turn", "hidden"],
    },
    Setting { label: "Status style", key: "statusStyle", words: &["color", "pill", "icon"] },
    Setting { label: "Icons", key: "iconSet", words: &["plain", "nerd-font", "emoji"] },
    Setting { label: "Usage guidance", key: "usage", words: &["moderate", "aggressive"] },
    Setting { label: "Subtasks (preview)", key: "subtasksEnabled", words: &["no-subtasks", "subtasks"] },
    Setting { label: "Task meta (preview)", key: "metaEnabled", words: &["no-meta", "meta"] },
];

impl Setting {
    fn value(&self, place: usize) -> Value {
        if self.key.ends_with("Enabled") { json!(place == 1) } else { json!(self.words[place]) }
    }

    /// The place in `words` of its present value.
    pub fn place(&self, settings: Settings) -> usize {
        (0..self.words.len()).find(|&place| self.value(place) == json!(settings)[self.key]).unwrap_or_default()
    }
}

/// A word that `/checklist settings` does not know.
#[derive(Debug, thiserror::Error)]
#[error("\"{}\" is no setting. They are: {}.", text::preview(.0, 30), all_words().join(", "))]
pub struct UnknownSetting(String);

/// A field of the settings file with a value that the setting cannot have.
#[derive(Debug, thiserror::Error)]
#[error("\"{key}\": {cause}")]
pub struct InvalidSetting {
    key: &'static str,
    cause: serde_json::Error,
}

fn all_words() -> Vec<&'static str> {
    ALL.iter().flat_map(|setting| setting.words.iter().copied()).collect()
}

/// The fields that `words` set.
pub fn from_words<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<Map<String, Value>, UnknownSetting> {
    words.into_iter().map(field_for).collect()
}

fn field_for(word: &str) -> Result<(String, Value), UnknownSetting> {
    for setting in &ALL {
        if let Some(place) = setting.words.iter().position(|known| known.eq_ignore_ascii_case(word)) {
            return Ok((setting.key.to_owned(), setting.value(place)));
        }
    }
    Err(UnknownSetting(word.to_owned()))
}

impl Settings {
    /// Takes the valid ones of `fields`, and says what is wrong with the others.
    pub fn apply(&mut self, fields: &Map<String, Value>) -> Vec<InvalidSetting> {
        let mut invalid = Vec::new();
        for Setting { key, .. } in ALL {
            let Some(value) = fields.get(key) else { continue };
            let mut changed = json!(self);
            changed[key] = value.clone();
            match serde_json::from_value(changed) {
                Ok(changed) => *self = changed,
                Err(cause) => invalid.push(InvalidSetting { key, cause }),
            }
        }
        invalid
    }

    pub fn describe(self) -> String {
        ALL.iter().map(|setting| setting.words[setting.place(self)]).collect::<Vec<_>>().join(", ")
    }
}
