//! The fields of a workflow and of a step that are edited as rows. The file's own types decide what is valid.

use pi_suite::workflow::{Step, StepOptions, Workflow};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Input {
    Text,
    Number,
    /// Enter steps through these values, written as JSON.
    Cycle(&'static [&'static str]),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Setting {
    pub label: &'static str,
    /// The keys that lead to it in the file.
    keys: &'static [&'static str],
    pub input: Input,
    pub help: &'static str,
}

const fn setting(label: &'static str, keys: &'static [&'static str], input: Input, help: &'static str) -> Setting {
    Setting { label, keys, input, help }
}

const FLAG: Input = Input::Cycle(&["null", "true"]);
const THINKING: &[&str] =
    &["null", "\"off\"", "\"minimal\"", "\"low\"", "\"medium\"", "\"high\"", "\"xhigh\"", "\"max\""];

pub const ROUNDS: Setting =
    setting("rounds", &["rounds"], Input::Cycle(&["1", "2", "3", "4", "5"]), "How often the loop runs.");
pub const FINALLY_ON_ERROR: Setting =
    setting("finally on error", &["finallyOnError"], FLAG, "Run the finally steps after a failure too.");

/// Those below the steps.
pub const OPTIONS: &[Setting] = &[
    setting("name", &["name"], Input::Text, "Shown in lists, and accepted wherever the number is."),
    setting(
        "until command",
        &["until", "cmd"],
        Input::Number,
        "Leave the loop once this command passes after a round. If it never does, the run fails.",
    ),
    setting(
        "stop if unchanged",
        &["stopWhenUnchanged"],
        FLAG,
        "Leave the loop after a round that changed no file's content.",
    ),
    setting("budget: tokens", &["budget", "tokens"], Input::Number, "Pause after this many tokens."),
    setting("budget: dollars", &["budget", "cost"], Input::Number, "Pause at this cost."),
    setting("budget: minutes", &["budget", "minutes"], Input::Number, "Pause after this many minutes."),
    setting(
        "wait on rate limit",
        &["waitOnRateLimit"],
        FLAG,
        "Wait out a provider's rate limit, then try the step again.",
    ),
];

const STEP: &[Setting] = &[
    setting("only if changes", &["onlyIfChanges"], FLAG, "Skip the step when git shows no changes."),
    setting("model", &["model"], Input::Text, "The model for this step alone, as provider/id or id."),
    setting("thinking", &["thinking"], Input::Cycle(THINKING), "The thinking level for this step alone."),
    setting("timeout", &["timeout"], Input::Number, "Fail the command after this many seconds."),
    setting(
        "on fail",
        &["onFail"],
        Input::Cycle(&["null", "\"continue\"", "\"tell\""]),
        "By default a failure fails the run. continue goes on, and tell first gives the failure to the agent.",
    ),
    setting("share", &["share"], FLAG, "Give the command's output to the model."),
];

pub fn of_step(step: &Step) -> impl Iterator<Item = Setting> {
    let applies =
        |key: &str| StepOptions::FIELDS.iter().any(|(field, kinds)| *field == key && kinds.contains(&step.kind));
    STEP.iter().copied().filter(move |setting| applies(setting.keys[0]))
}

impl Setting {
    fn get(self, owner: &impl Serialize) -> Value {
        self.keys.iter().fold(json!(owner), |mut value, key| value.get_mut(key).map(Value::take).unwrap_or_default())
    }

    /// As it is typed. Empty when it is not set.
    pub fn text(self, owner: &impl Serialize) -> String {
        match self.get(owner) {
            Value::Null => String::new(),
            Value::String(text) => text,
            other => other.to_string(),
        }
    }

    pub fn shown(self, owner: &impl Serialize) -> String {
        match self.text(owner) {
            text if self.input == FLAG => if text.is_empty() { "off" } else { "on" }.to_owned(),
            text if text.is_empty() => "–".to_owned(),
            text => text,
        }
    }

    /// What `typed` stands for, or with `None` the next value of a cycle.
    fn value(self, owner: &impl Serialize, typed: Option<&str>) -> Result<Value, String> {
        let json = match (self.input, typed.map(str::trim)) {
            (Input::Cycle(values), None) => {
                let present = self.get(owner).to_string();
                let now = values.iter().position(|value| *value == present);
                values[now.map_or(0, |now| (now + 1) % values.len())]
            }
            (_, None | Some("")) => "null",
            (Input::Text, Some(text)) => return Ok(text.into()),
            (_, Some(number)) => number,
        };
        serde_json::from_str(json).map_err(|_| format!("{json:?} is not a number"))
    }

    pub fn set<T: Serialize + DeserializeOwned>(self, owner: &mut T, typed: Option<&str>) -> Result<(), String> {
        let mut fields = json!(owner);
        *self.keys.iter().fold(&mut fields, |value, key| &mut value[key]) = self.value(owner, typed)?;
        // What is not set is left out, and so is a group with nothing in it.
        if let Some(group) = fields[self.keys[0]].as_object_mut() {
            group.retain(|_, value| !value.is_null());
        }
        let is_unset = |value: &Value| value.is_null() || *value == json!({});
        fields
            .as_object_mut()
            .into_iter()
            .for_each(|all| all.retain(|key, value| key != self.keys[0] || !is_unset(value)));
        *owner = serde_json::from_value(fields).map_err(|error| error.to_string())?;
        Ok(())
    }
}

/// Sets a field of the workflow, or of one of its steps, and returns the confirmation.
pub fn change(
    workflow: &mut Workflow,
    step: Option<super::workflow::Place>,
    setting: Setting,
    typed: Option<&str>,
) -> Result<String, String> {
    let shown = match step {
        None => setting.set(workflow, typed).map(|()| setting.shown(workflow)),
        Some((section, index)) => {
            let step = workflow.section_mut(section).get_mut(index).ok_or("That step has just changed on disk.")?;
            setting.set(step, typed).map(|()| setting.shown(step))
        }
    }?;
    workflow.check().map_err(|flaw| flaw.cause.to_string())?;
    Ok(format!("{}: {shown}.", setting.label))
}
