//! The fields of a workflow and of a step that are edited as rows. The file's own types decide what is valid.

use pi_suite::features::workflow::{Step, StepOptions, Workflow};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::EditorError;
use super::workflow::StepPlace;

/// How the user gives a setting its value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SettingInput {
    Text,
    /// Several texts, with commas between them.
    List,
    Number,
    /// Enter steps through these values, written as JSON.
    Cycle(&'static [&'static str]),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WorkflowSetting {
    pub label: &'static str,
    /// The keys that lead to the setting in the file, such as `["budget", "cost"]`.
    keys: &'static [&'static str],
    pub input: SettingInput,
    pub help: &'static str,
    /// The row shows this while the file has no value.
    unset: &'static str,
}

const fn setting(
    label: &'static str,
    keys: &'static [&'static str],
    input: SettingInput,
    help: &'static str,
) -> WorkflowSetting {
    WorkflowSetting { label, keys, input, help, unset: "–" }
}

const FLAG: SettingInput = SettingInput::Cycle(&["null", "true"]);
const FLAG_ON_BY_DEFAULT: SettingInput = SettingInput::Cycle(&["null", "false"]);
const THINKING: &[&str] =
    &["null", "\"off\"", "\"minimal\"", "\"low\"", "\"medium\"", "\"high\"", "\"xhigh\"", "\"max\""];

pub const ROUNDS: WorkflowSetting = setting("rounds", &["rounds"], SettingInput::Number, "How often the loop runs.");
pub const FINALLY_ON_ERROR: WorkflowSetting =
    setting("finally on error", &["finallyOnError"], FLAG, "Run the finally steps after a failure too.");

pub const NAME: WorkflowSetting =
    setting("name", &["name"], SettingInput::Text, "Shown in lists, and accepted wherever the number is.");
/// A workflow file has this in place of a name.
pub const DESCRIPTION: WorkflowSetting =
    setting("description", &["description"], SettingInput::Text, "Shown in lists.");
pub const UNTIL: WorkflowSetting = setting(
    "until command",
    &["until", "cmd"],
    SettingInput::Number,
    "Leave the loop once this command passes after a round. If it never does, the run fails.",
);

/// These settings of the workflow are listed below its steps and its name.
pub const OPTIONS: &[WorkflowSetting] = &[
    UNTIL,
    setting(
        "stop if unchanged",
        &["stopWhenUnchanged"],
        FLAG,
        "Leave the loop after a round that changed no file's content.",
    ),
    setting("budget: tokens", &["budget", "tokens"], SettingInput::Number, "Pause after this many tokens."),
    setting("budget: dollars", &["budget", "cost"], SettingInput::Number, "Pause at this cost."),
    setting("budget: minutes", &["budget", "minutes"], SettingInput::Number, "Pause after this many minutes."),
    setting(
        "wait on rate limit",
        &["waitOnRateLimit"],
        FLAG_ON_BY_DEFAULT,
        "Wait out a provider's rate limit or outage, then go on with the step.",
    ),
    WorkflowSetting {
        unset: "1800",
        ..setting(
            "tool timeout",
            &["toolTimeout"],
            SettingInput::Number,
            "End a tool call after this many seconds. 0 sets no limit.",
        )
    },
    setting(
        "fallback models",
        &["fallbackModels"],
        SettingInput::List,
        "These take over in turn while a step's model is limited or down. Put commas between them.",
    ),
];

const STEP: &[WorkflowSetting] = &[
    setting("only if changes", &["onlyIfChanges"], FLAG, "Skip the step when git shows no changes."),
    setting("model", &["model"], SettingInput::Text, "The model for this step alone, as provider/id or id."),
    setting("thinking", &["thinking"], SettingInput::Cycle(THINKING), "The thinking level for this step alone."),
    setting("timeout", &["timeout"], SettingInput::Number, "Fail the command after this many seconds."),
    setting(
        "on fail",
        &["onFail"],
        SettingInput::Cycle(&["null", "\"continue\"", "\"tell\""]),
        "By default a failure fails the run. continue goes on, and tell gives the agent three tries to fix it.",
    ),
    setting("share", &["share"], FLAG, "Give the command's output to the model."),
];

/// Lists the settings that apply to this kind of step.
pub fn of_step(step: &Step) -> impl Iterator<Item = WorkflowSetting> {
    let applies =
        |key: &str| StepOptions::FIELDS.iter().any(|(field, kinds)| *field == key && kinds.contains(&step.kind));
    STEP.iter().copied().filter(move |setting| applies(setting.keys[0]))
}

// In these methods, `owner` is the workflow or the step that has the setting.
impl WorkflowSetting {
    fn get(self, owner: &impl Serialize) -> Value {
        let fields = json!(owner);
        let mut value = &fields;
        for key in self.keys {
            value = &value[key];
        }
        value.clone()
    }

    /// Returns the value as the user would type it, which is empty when it is not set.
    pub fn text(self, owner: &impl Serialize) -> String {
        match self.get(owner) {
            Value::Null => String::new(),
            Value::String(text) => text,
            Value::Array(texts) => texts.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", "),
            other => other.to_string(),
        }
    }

    /// Returns the value as its row shows it.
    pub fn shown(self, owner: &impl Serialize) -> String {
        let text = self.text(owner);
        if self.input == FLAG {
            on_off(!text.is_empty()).to_owned()
        } else if self.input == FLAG_ON_BY_DEFAULT {
            on_off(text.is_empty()).to_owned()
        } else if text.is_empty() {
            self.unset.to_owned()
        } else {
            text
        }
    }

    /// Returns the value that `typed` stands for, or with `None` the next value of a cycle.
    fn new_value(self, owner: &impl Serialize, typed: Option<&str>) -> Result<Value, EditorError> {
        let json = match (self.input, typed.map(str::trim)) {
            (SettingInput::Cycle(values), None) => {
                let present = self.get(owner).to_string();
                let position = values.iter().position(|value| *value == present);
                values[position.map_or(0, |position| (position + 1) % values.len())]
            }
            (_, None | Some("")) => "null",
            (SettingInput::Text, Some(text)) => return Ok(text.into()),
            (SettingInput::List, Some(texts)) => {
                return Ok(texts.split(',').map(str::trim).filter(|text| !text.is_empty()).collect());
            }
            (_, Some(number)) => number,
        };
        serde_json::from_str(json).map_err(|_| EditorError::NotANumber(json.to_owned()))
    }

    /// Changes the owner's JSON and reads it back, so that a value is refused here exactly as it is in the file.
    fn set<T: Serialize + DeserializeOwned>(self, owner: &mut T, typed: Option<&str>) -> Result<(), EditorError> {
        let mut fields = json!(owner);
        let mut slot = &mut fields;
        for key in self.keys {
            slot = &mut slot[key];
        }
        *slot = self.new_value(owner, typed)?;

        // What is not set is left out, and so is a group with nothing in it, such as an empty budget.
        let top_key = self.keys[0];
        if let Some(group) = fields[top_key].as_object_mut() {
            group.retain(|_, value| !value.is_null());
        }
        let is_unset = fields[top_key].is_null() || fields[top_key] == json!({});
        if is_unset && let Some(object) = fields.as_object_mut() {
            object.shift_remove(top_key);
        }
        *owner = serde_json::from_value(fields)?;
        Ok(())
    }
}

pub fn on_off(flag: bool) -> &'static str {
    if flag { "on" } else { "off" }
}

/// Sets a field of the workflow, or of one of its steps, and returns the value as its row shows it.
pub fn change(
    workflow: &mut Workflow,
    step: Option<StepPlace>,
    setting: WorkflowSetting,
    typed: Option<&str>,
) -> Result<String, EditorError> {
    let shown = if let Some(place) = step {
        let step = place.step_mut(workflow)?;
        setting.set(step, typed)?;
        setting.shown(step)
    } else {
        // A workflow file may have more rounds than could be read back here.
        let rounds = std::mem::replace(&mut workflow.rounds, 1);
        setting.set(workflow, typed)?;
        workflow.rounds = rounds;
        setting.shown(workflow)
    };
    workflow.check().map_err(|flaw| flaw.cause)?;
    Ok(shown)
}
