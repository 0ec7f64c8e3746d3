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
    Setting { label: "Icons", key: "iconSet", words: &["nerd-font", "emoji"] },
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

/// The fields that `words` set.
pub fn from_words<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<Map<String, Value>, String> {
    let known = || ALL.iter().flat_map(|setting| setting.words.iter().copied());
    let field = |word: &str| {
        let place_in = |setting: &Setting| setting.words.iter().position(|known| known.eq_ignore_ascii_case(word));
        let found = ALL.iter().find_map(|setting| Some((setting.key.to_owned(), setting.value(place_in(setting)?))));
        found.ok_or_else(|| {
            format!(
                "\"{}\" is no setting. They are: {}.",
                text::preview(word, 30),
                known().collect::<Vec<_>>().join(", ")
            )
        })
    };
    words.into_iter().map(field).collect()
}

impl Settings {
    /// Takes the valid ones of `fields`, and says what is wrong with the others.
    pub fn apply(&mut self, fields: &Map<String, Value>) -> Vec<String> {
        let apply = |setting: &Setting| {
            let mut changed = json!(self);
            changed[setting.key] = fields.get(setting.key)?.clone();
            serde_json::from_value(changed)
                .map(|changed| *self = changed)
                .err()
                .map(|error| format!("\"{}\": {error}", setting.key))
        };
        ALL.iter().filter_map(apply).collect()
    }

    pub fn describe(self) -> String {
        ALL.iter().map(|setting| setting.words[setting.place(self)]).collect::<Vec<_>>().join(", ")
    }
}
