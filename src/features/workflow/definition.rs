//! A workflow as `workflow.json` holds it.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::options::{Budget, StepOptions, ToolTimeout, Until, is_default};
use super::rules::{self, DefinitionError};
use super::{Number, Store};
use crate::text;

pub const MAX_ROUNDS: u8 = 5;
const DEFAULT_ROUNDS: u8 = 2;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, expecting = "a workflow, such as { \"start\": [{ \"msg\": \"1\" }] }")]
pub struct Workflow {
    /// Shown in lists, and accepted wherever the number is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// How often the loop runs.
    #[serde(deserialize_with = "deserialize_rounds")]
    #[schemars(range(min = 1, max = MAX_ROUNDS))]
    pub rounds: u8,
    /// Steps that run once, before the loop.
    pub start: Vec<Step>,
    /// Steps that run in each round. The first is a tree step.
    #[serde(rename = "loop")]
    pub repeated: Vec<Step>,
    /// Steps that run once, after the loop.
    pub finally: Vec<Step>,
    /// Run `finally` even after a step has failed.
    #[serde(skip_serializing_if = "is_default")]
    pub finally_on_error: bool,
    /// Leave the loop once this command passes after a round. If it never does, the run fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Until>,
    /// Leave the loop after a round that changed no file's content.
    #[serde(skip_serializing_if = "is_default")]
    pub stop_when_unchanged: bool,
    /// Pause when one of these is reached.
    #[serde(skip_serializing_if = "is_default")]
    pub budget: Budget,
    /// Wait out a provider's rate limit or outage, then go on with the step. This is on unless it is set to false.
    #[serde(skip_serializing_if = "is_on")]
    pub wait_on_rate_limit: bool,
    /// End a tool call after this many seconds, and tell the model. 0 sets no limit.
    #[serde(skip_serializing_if = "is_default")]
    pub tool_timeout: ToolTimeout,
    /// These models take over in turn while a step's model is limited or down. Each is `provider/id` or `id`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fallback_models: Vec<String>,
    // Keys that pi-suite does not know are the user's own, and are written back as they were.
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

impl Default for Workflow {
    fn default() -> Self {
        Self {
            name: None,
            rounds: DEFAULT_ROUNDS,
            start: Vec::new(),
            repeated: Vec::new(),
            finally: Vec::new(),
            finally_on_error: false,
            until: None,
            stop_when_unchanged: false,
            budget: Budget::default(),
            wait_on_rate_limit: true,
            tool_timeout: ToolTimeout::default(),
            fallback_models: Vec::new(),
            unknown: Map::new(),
        }
    }
}

fn is_on(flag: &bool) -> bool {
    *flag
}

fn deserialize_rounds<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u8, D::Error> {
    Workflow::check_rounds(Number::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

/// One of a workflow's three lists of steps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Start,
    Loop,
    Finally,
}

impl Section {
    pub const ALL: [Self; 3] = [Self::Start, Self::Loop, Self::Finally];

    /// Returns the section's key in `workflow.json`.
    pub fn key(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Loop => "loop",
            Self::Finally => "finally",
        }
    }
}

impl Workflow {
    /// The keys that a workflow may have in the file.
    pub const KEYS: &[&str] = &[
        "rounds",
        "start",
        "loop",
        "finally",
        "finallyOnError",
        "name",
        "until",
        "stopWhenUnchanged",
        "budget",
        "waitOnRateLimit",
        "toolTimeout",
        "fallbackModels",
    ];

    pub fn section(&self, section: Section) -> &Vec<Step> {
        match section {
            Section::Start => &self.start,
            Section::Loop => &self.repeated,
            Section::Finally => &self.finally,
        }
    }

    /// Returns a title such as "Workflow 3 (fix-tests)".
    pub fn title(&self, number: Number) -> String {
        match &self.name {
            Some(name) => format!("Workflow {number} ({name})"),
            None => format!("Workflow {number}"),
        }
    }

    /// Returns the rounds and the step counts in words, such as "2 rounds; 1 start, 3 loop and 0 finally steps".
    pub fn outline(&self) -> String {
        format!(
            "{}; {} start, {} loop and {} finally steps",
            text::count(self.rounds.into(), "round"),
            self.start.len(),
            self.repeated.len(),
            self.finally.len()
        )
    }

    /// Lists the messages and commands that the workflow needs.
    pub fn references(&self) -> impl Iterator<Item = (Store, Number)> {
        let steps = Section::ALL.into_iter().flat_map(|section| self.section(section));
        let until_command = self.until.map(|until| (Store::Commands, until.cmd));
        steps.map(|step| (step.kind.store(), step.number)).chain(until_command)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StepKind {
    Msg,
    Cmd,
    Tree,
}

impl StepKind {
    /// Returns the store that holds the text of such a step.
    pub fn store(self) -> Store {
        match self {
            Self::Msg | Self::Tree => Store::Messages,
            Self::Cmd => Store::Commands,
        }
    }
}

impl Display for StepKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Msg => "msg",
            Self::Cmd => "cmd",
            Self::Tree => "tree",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "StepFields", into = "StepFields")]
pub struct Step {
    pub kind: StepKind,
    pub number: Number,
    pub options: StepOptions,
    pub unknown: Map<String, Value>,
}

impl Step {
    pub fn new(kind: StepKind, number: Number) -> Self {
        Self { kind, number, options: StepOptions::default(), unknown: Map::new() }
    }
}

// This is a step as the file spells it, where the key names the kind: `{ "msg": "1" }`.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, expecting = "a step, such as { \"msg\": \"1\" }")]
#[schemars(extend("oneOf" = [{"required": ["msg"]}, {"required": ["cmd"]}, {"required": ["tree"]}]))]
struct StepFields {
    /// Send this message, and wait for the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    msg: Option<Number>,
    /// Run this command.
    #[serde(skip_serializing_if = "Option::is_none")]
    cmd: Option<Number>,
    /// Go back to the answer to this message.
    #[serde(skip_serializing_if = "Option::is_none")]
    tree: Option<Number>,
    #[serde(flatten)]
    options: StepOptions,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl TryFrom<StepFields> for Step {
    type Error = DefinitionError;

    fn try_from(fields: StepFields) -> Result<Self, DefinitionError> {
        let StepFields { msg, cmd, tree, options, unknown } = fields;
        let known: Vec<&str> = StepOptions::FIELDS.iter().map(|(key, _)| *key).chain(["msg", "cmd", "tree"]).collect();
        rules::check_spelling(&unknown, &known).map_err(|flaw| flaw.cause)?;
        let (kind, number) = match (msg, cmd, tree) {
            (Some(number), None, None) => (StepKind::Msg, number),
            (None, Some(number), None) => (StepKind::Cmd, number),
            (None, None, Some(number)) => (StepKind::Tree, number),
            _ => return Err(DefinitionError::UnclearStepKind),
        };
        options.check(kind)?;
        Ok(Self { kind, number, options, unknown })
    }
}

impl From<Step> for StepFields {
    fn from(Step { kind, number, options, unknown }: Step) -> Self {
        let as_kind = |wanted| (kind == wanted).then_some(number);
        Self {
            msg: as_kind(StepKind::Msg),
            cmd: as_kind(StepKind::Cmd),
            tree: as_kind(StepKind::Tree),
            options,
            unknown,
        }
    }
}
