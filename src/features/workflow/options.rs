//! The optional fields of workflows and steps.

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DefinitionError, Number, StepKind};
use crate::pi::catalog::Catalog;
use crate::pi::protocol::Thinking;
use crate::pi::session::Usage;
use crate::text;

const MAX_AMOUNT: f64 = 1e10;
const DEFAULT_TOOL_SECONDS: f64 = 1800.0;

/// A field that has its default value is left out of the file.
pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Returns the word by which `workflow.json` spells an enum's variant, such as "xhigh".
fn word_in_file(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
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
    type Error = DefinitionError;

    fn try_from(amount: f64) -> Result<Self, DefinitionError> {
        if amount > 0.0 && amount <= MAX_AMOUNT {
            Ok(Self(amount))
        } else {
            Err(DefinitionError::AmountOutOfRange(amount))
        }
    }
}

impl From<Amount> for serde_json::Number {
    fn from(Amount(amount): Amount) -> Self {
        match Self::from_f64(amount) {
            Some(number) if amount.fract() != 0.0 => number,
            _ => Self::from(amount as u64),
        }
    }
}

impl Amount {
    pub const fn whole(amount: u32) -> Self {
        Self(amount as f64)
    }

    pub fn get(self) -> f64 {
        self.0
    }

    pub fn seconds(self) -> SignedDuration {
        SignedDuration::from_secs_f64(self.0)
    }

    pub fn minutes(self) -> SignedDuration {
        self.seconds() * 60
    }
}

/// A number of seconds, where 0 stands for no limit.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64", into = "serde_json::Number")]
#[schemars(with = "f64", extend("minimum" = 0, "default" = ToolTimeout::default()))]
pub struct ToolTimeout(Option<Amount>);

impl ToolTimeout {
    pub fn limit(self) -> Option<SignedDuration> {
        self.0.map(Amount::seconds)
    }
}

impl Default for ToolTimeout {
    fn default() -> Self {
        Self(Some(Amount(DEFAULT_TOOL_SECONDS)))
    }
}

impl TryFrom<f64> for ToolTimeout {
    type Error = DefinitionError;

    fn try_from(seconds: f64) -> Result<Self, DefinitionError> {
        if seconds == 0.0 { Ok(Self(None)) } else { Ok(Self(Some(seconds.try_into()?))) }
    }
}

impl From<ToolTimeout> for serde_json::Number {
    fn from(ToolTimeout(seconds): ToolTimeout) -> Self {
        seconds.map_or(Self::from(0), Self::from)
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

/// One of a budget's limits.
#[derive(Clone, Copy)]
enum Limit {
    Tokens(f64),
    Dollars(f64),
    Minutes(f64),
}

impl Limit {
    fn is_reached(self, usage: Usage, time: SignedDuration) -> bool {
        match self {
            Self::Tokens(most) => usage.tokens as f64 >= most,
            Self::Dollars(most) => usage.cost >= most,
            Self::Minutes(most) => time.as_secs_f64() / 60.0 >= most,
        }
    }

    fn describe(self) -> String {
        match self {
            Self::Tokens(most) => format!("{most} tokens"),
            Self::Dollars(most) => format!("${most}"),
            Self::Minutes(most) => format!("{most} min"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "pi knows no price for {model}, so the budget's \"cost\" would never be reached. Give the budget \"tokens\" too, \
     as with --max-tokens"
)]
pub struct UnpricedModel {
    model: String,
}

impl Budget {
    /// Refuses a limit on cost that a model with no price would slip through. `None` stands for pi's current model.
    pub fn check_price(&self, catalog: &Catalog, model: Option<&str>) -> Result<(), UnpricedModel> {
        match catalog.unpriced(model) {
            Some(model) if self.cost.is_some() && self.tokens.is_none() => {
                Err(UnpricedModel { model: model.to_owned() })
            }
            _ => Ok(()),
        }
    }

    /// Says why a run that has spent this must pause, if it must.
    pub fn reached(&self, usage: Usage, time: SignedDuration) -> Option<String> {
        // Only its answers show whether a router's models have a price.
        if self.cost.is_some() && self.tokens.is_none() && usage.tokens > 0 && usage.cost == 0.0 {
            return Some("its answers have no price, so its budget needs a limit on tokens".to_owned());
        }
        let limit = self.limits().find(|limit| limit.is_reached(usage, time))?;
        Some(format!("its budget of {} is used up", limit.describe()))
    }

    /// Returns every limit in words, such as "500 tokens, $1.5".
    pub fn describe(&self) -> String {
        self.limits().map(Limit::describe).collect::<Vec<_>>().join(", ")
    }

    fn limits(&self) -> impl Iterator<Item = Limit> {
        let tokens = self.tokens.map(|Amount(most)| Limit::Tokens(most));
        let cost = self.cost.map(|Amount(most)| Limit::Dollars(most));
        let minutes = self.minutes.map(|Amount(most)| Limit::Minutes(most));
        [tokens, cost, minutes].into_iter().flatten()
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
    /// Send the agent the failure and its output, and run the command again. After three such answers, fail the run.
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
    /// This table gives each field's key in the file, and the kinds of step that it is for.
    pub const FIELDS: &[(&str, &[StepKind])] = &[
        ("onlyIfChanges", &[StepKind::Msg, StepKind::Cmd]),
        ("model", &[StepKind::Msg]),
        ("thinking", &[StepKind::Msg]),
        ("timeout", &[StepKind::Cmd]),
        ("onFail", &[StepKind::Cmd]),
        ("share", &[StepKind::Cmd]),
    ];

    /// Refuses an option that is set but is for another kind of step, such as a timeout on a message.
    pub(super) fn check(&self, kind: StepKind) -> Result<(), DefinitionError> {
        let written = serde_json::json!(self);
        for &(key, kinds) in Self::FIELDS {
            if written.get(key).is_some() && !kinds.contains(&kind) {
                return Err(DefinitionError::OptionOfOtherKind { key, kind });
            }
        }
        Ok(())
    }

    pub fn changes_model(&self) -> bool {
        self.model.is_some() || self.thinking.is_some()
    }

    /// Returns a few words for each option that is set, such as "if changes" and "on fail tell".
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.only_if_changes {
            notes.push("if changes".to_owned());
        }
        if let Some(model) = &self.model {
            notes.push(format!("model {model}"));
        }
        if let Some(level) = self.thinking {
            notes.push(format!("thinking {}", word_in_file(level)));
        }
        if self.share {
            notes.push("shared".to_owned());
        }
        if let Some(limit) = self.timeout {
            notes.push(format!("timeout {}", text::duration(limit.seconds())));
        }
        if self.on_fail != OnFail::Stop {
            notes.push(format!("on fail {}", word_in_file(self.on_fail)));
        }
        notes
    }
}
