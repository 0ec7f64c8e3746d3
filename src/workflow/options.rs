//! The optional fields of workflows and steps.

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Number, StepKind};
use crate::pi::protocol::Thinking;
use crate::pi::session::Usage;
use crate::text;

/// Words that `/workflow` and `pi-suite run` would not take for a name.
const RESERVED: &[&str] = &["dry", "list", "pause", "resume", "retry", "skip", "stop", "edit", "reset"];
const MAX_NAME: usize = 60;

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(super) fn check_name(name: &str) -> Result<(), String> {
    let words: Vec<String> = name.split(' ').map(str::to_lowercase).collect();
    let is_number = |word: &String| word.bytes().all(|byte| byte.is_ascii_digit());
    if name.chars().count() > MAX_NAME || name.contains(char::is_control) || words.iter().any(String::is_empty) {
        Err(format!("a name is up to {MAX_NAME} characters of words with single spaces between them"))
    } else if RESERVED.contains(&words.join(" ").as_str())
        || words[0] == "dry"
        || name.starts_with('-')
        || name.ends_with(".wal")
    {
        Err(format!("the name {name:?} is reserved"))
    } else if words.last().is_some_and(is_number) {
        Err(format!("the name {name:?} ends in a number, which would be taken for the rounds"))
    } else {
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "{ \"cmd\": \"n\" }")]
pub struct Until {
    pub cmd: Number,
}

/// An amount above zero. It is written without a fraction when it has none.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64", into = "serde_json::Number")]
#[schemars(with = "f64", extend("exclusiveMinimum" = 0))]
pub struct Amount(f64);

impl TryFrom<f64> for Amount {
    type Error = String;

    fn try_from(amount: f64) -> Result<Self, String> {
        if amount > 0.0 && amount <= 1e10 {
            Ok(Self(amount))
        } else {
            Err(format!("{amount} is not between 0 and 10 billion"))
        }
    }
}

impl From<Amount> for serde_json::Number {
    fn from(Amount(amount): Amount) -> Self {
        Self::from_f64(amount).filter(|_| amount.fract() != 0.0).unwrap_or((amount as u64).into())
    }
}

impl Amount {
    pub fn seconds(self) -> SignedDuration {
        SignedDuration::from_secs_f64(self.0)
    }

    pub fn minutes(self) -> SignedDuration {
        self.seconds() * 60
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a budget, such as { \"cost\": 5 }")]
pub struct Budget {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Amount>,
    /// In US dollars.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minutes: Option<Amount>,
}

impl Budget {
    /// The limit that has been reached, in words.
    pub fn reached(&self, usage: Usage, time: SignedDuration) -> Option<String> {
        let spent = [usage.tokens as f64, usage.cost, time.as_secs_f64() / 60.0];
        self.limits()
            .zip(spent)
            .find_map(|(limit, spent)| limit.filter(|(most, _)| spent >= *most))
            .map(|(_, words)| words)
    }

    pub fn describe(&self) -> String {
        self.limits().flatten().map(|(_, words)| words).collect::<Vec<_>>().join(", ")
    }

    fn limits(&self) -> impl Iterator<Item = Option<(f64, String)>> {
        let limits = [(self.tokens, "", " tokens"), (self.cost, "$", ""), (self.minutes, "", " min")];
        limits.into_iter().map(|(limit, sign, unit)| limit.map(|Amount(most)| (most, format!("{sign}{most}{unit}"))))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnFail {
    /// Fail the run.
    #[default]
    Stop,
    /// Go on with the next step.
    Continue,
    /// Send the agent the failure and its output, wait for its answer, and go on.
    Tell,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct StepOptions {
    /// Skip the step when `git status --porcelain` shows nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub only_if_changes: bool,
    /// For a msg step: the model, as `provider/id` or `id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// For a msg step: the thinking level.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking: Option<Thinking>,
    /// For a cmd step: fail it after this many seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Amount>,
    /// For a cmd step: what its failure leads to.
    #[serde(skip_serializing_if = "is_default")]
    pub on_fail: OnFail,
    /// For a cmd step: give its output to the model, as a `!command` does.
    #[serde(skip_serializing_if = "is_default")]
    pub share: bool,
}

impl StepOptions {
    /// Each field, and the kinds of step that it is for.
    pub const FIELDS: &[(&str, &[StepKind])] = &[
        ("onlyIfChanges", &[StepKind::Msg, StepKind::Cmd]),
        ("model", &[StepKind::Msg]),
        ("thinking", &[StepKind::Msg]),
        ("timeout", &[StepKind::Cmd]),
        ("onFail", &[StepKind::Cmd]),
        ("share", &[StepKind::Cmd]),
    ];

    pub(super) fn check(&self, kind: StepKind) -> Result<(), String> {
        let set = serde_json::json!(self);
        match Self::FIELDS.iter().find(|(key, kinds)| set.get(key).is_some() && !kinds.contains(&kind)) {
            Some((key, _)) => Err(format!("{key:?} does not apply to a {kind} step")),
            None => Ok(()),
        }
    }

    pub fn changes_model(&self) -> bool {
        self.model.is_some() || self.thinking.is_some()
    }

    /// What is set, in words.
    pub fn notes(&self) -> Vec<String> {
        let notes = [
            self.only_if_changes.then(|| "if changes".to_owned()),
            self.model.as_ref().map(|model| format!("model {model}")),
            self.thinking.map(|level| format!("thinking {level:?}").to_lowercase()),
            self.share.then(|| "shared".to_owned()),
            self.timeout.map(|limit| format!("timeout {}", text::duration(limit.seconds()))),
            (self.on_fail != OnFail::Stop).then(|| format!("on fail {:?}", self.on_fail).to_lowercase()),
        ];
        notes.into_iter().flatten().collect()
    }
}
