//! A workflow as `workflow.json` holds it.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::options::{self, Budget, StepOptions, Until, is_default};
use super::{Number, Store};
use crate::text;

pub const MAX_ROUNDS: u8 = 5;
const DEFAULT_ROUNDS: u8 = 2;
/// In one section.
const MAX_STEPS: usize = 10_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, expecting = "a workflow, such as { \"start\": [{ \"msg\": \"1\" }] }")]
pub struct Workflow {
    /// Shown in lists, and accepted wherever the number is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// How often the loop runs.
    #[serde(deserialize_with = "rounds")]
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
    /// Wait out a provider's rate limit, then try the step again.
    #[serde(skip_serializing_if = "is_default")]
    pub wait_on_rate_limit: bool,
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
            wait_on_rate_limit: false,
            unknown: Map::new(),
        }
    }
}

fn rounds<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u8, D::Error> {
    Workflow::check_rounds(Number::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Start,
    Loop,
    Finally,
}

impl Section {
    pub const ALL: [Self; 3] = [Self::Start, Self::Loop, Self::Finally];

    pub fn key(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Loop => "loop",
            Self::Finally => "finally",
        }
    }
}

/// A rule that a workflow breaks, and the keys that lead to the place.
#[derive(Debug)]
pub struct Flaw {
    pub keys: Vec<String>,
    pub cause: String,
}

impl Workflow {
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
    ];

    pub fn check_rounds(rounds: Number) -> Result<u8, String> {
        let valid = u8::try_from(rounds.0).ok().filter(|rounds| (1..=MAX_ROUNDS).contains(rounds));
        valid.ok_or_else(|| format!("rounds must be 1 to {MAX_ROUNDS}, not {rounds}"))
    }

    pub fn section(&self, section: Section) -> &Vec<Step> {
        match section {
            Section::Start => &self.start,
            Section::Loop => &self.repeated,
            Section::Finally => &self.finally,
        }
    }

    /// "Workflow 3 (fix-tests)".
    pub fn title(&self, number: Number) -> String {
        format!("Workflow {number}{}", self.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default())
    }

    /// Its rounds and step counts, in words.
    pub fn outline(&self) -> String {
        let (rounds, [start, repeated, finally]) =
            (text::count(self.rounds.into(), "round"), Section::ALL.map(|it| self.section(it).len()));
        format!("{rounds}; {start} start, {repeated} loop and {finally} finally steps")
    }

    /// The stored entries that it needs.
    pub fn references(&self) -> impl Iterator<Item = (Store, Number)> {
        let steps = Section::ALL.into_iter().flat_map(|section| self.section(section));
        steps.map(|step| (step.kind.store(), step.number)).chain(self.until.map(|until| (Store::Commands, until.cmd)))
    }

    /// The rules that span several fields.
    pub fn check(&self) -> Result<(), Flaw> {
        if let Some((key, cause)) = misspelt(&self.unknown, Self::KEYS) {
            return Err(Flaw { keys: vec![key.to_owned()], cause });
        }
        let flaw = |key: &str, cause: String| Flaw { keys: vec![key.to_owned()], cause };
        self.name.as_deref().map_or(Ok(()), options::check_name).map_err(|cause| flaw("name", cause))?;
        if self.until.is_some() && self.repeated.is_empty() {
            return Err(flaw("until", "\"until\" needs a loop with steps".to_owned()));
        }
        for section in Section::ALL {
            for (index, step) in self.section(section).iter().enumerate() {
                let cause = match (section, step.kind) {
                    _ if index == MAX_STEPS => format!("a section holds at most {MAX_STEPS} steps"),
                    (Section::Loop, StepKind::Msg | StepKind::Cmd) if index == 0 => {
                        "the loop must begin with a tree step, such as { \"tree\": \"1\" }".to_owned()
                    }
                    (Section::Start | Section::Finally, StepKind::Tree) => "a tree step belongs in the loop".to_owned(),
                    _ => continue,
                };
                return Err(Flaw { keys: vec![section.key().to_owned(), index.to_string()], cause });
            }
        }
        Ok(())
    }
}

/// Unknown keys are kept for the user. One that is nearly a known key is a slip, and ignoring it would drop steps.
fn misspelt<'a>(unknown: &'a Map<String, Value>, known: &[&str]) -> Option<(&'a str, String)> {
    unknown.keys().find_map(|key| {
        let meant = text::nearest(key, known.iter().copied())?;
        Some((key.as_str(), format!("unknown key {key:?}. Did you mean {meant:?}?")))
    })
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StepKind {
    Msg,
    Cmd,
    Tree,
}

impl StepKind {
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
    type Error = String;

    fn try_from(fields: StepFields) -> Result<Self, String> {
        let StepFields { msg, cmd, tree, options, unknown } = fields;
        let known: Vec<&str> = StepOptions::FIELDS.iter().map(|(key, _)| *key).chain(["msg", "cmd", "tree"]).collect();
        if let Some((_, cause)) = misspelt(&unknown, &known) {
            return Err(cause);
        }
        let (kind, number) = match (msg, cmd, tree) {
            (Some(number), None, None) => (StepKind::Msg, number),
            (None, Some(number), None) => (StepKind::Cmd, number),
            (None, None, Some(number)) => (StepKind::Tree, number),
            _ => return Err("a step needs exactly one of \"msg\", \"cmd\" and \"tree\"".to_owned()),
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
