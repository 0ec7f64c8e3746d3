//! The three tools as the model sees them, and the guidance in the system prompt.

use serde_json::{Value, json};

use super::calls::{self, Read, Update};
use super::settings::Usage;
use super::{Checklist, ChecklistError, Settings};
use crate::pi::protocol::ToolInfo;
use crate::text;

pub const CREATE: &str = "checklist_create";
pub const READ: &str = "checklist_read";
pub const UPDATE: &str = "checklist_update";
pub const NAMES: [&str; 3] = [CREATE, READ, UPDATE];

/// The caps are left out of the schemas, so that a refusal comes from the rules and says what to do instead.
pub fn definitions() -> Vec<ToolInfo> {
    let string = |about: &str| json!({"type": "string", "description": about});
    let object = |properties: Value, required: &[&str]| json!({"type": "object", "properties": properties, "required": required});
    let task = |id: &str, with_status: bool, required: &[&str], subtask_required: &[&str]| {
        let mut fields = json!({
            "id": string(id),
            "title": string("One short line"),
            "notes": {"type": "string"},
            "dependsOn": {
                "type": "array",
                "items": {"type": "string"},
                "description": "The ids or exact titles of the sibling tasks that must be done first",
            },
            "meta": {"type": "object", "description": "Only when the system prompt says that meta is on"},
        });
        if with_status {
            fields["status"] = json!({"type": "string", "enum": ["planned", "ongoing", "done", "cancelled"]});
        }
        let subtask = object(fields.clone(), subtask_required);
        fields["subtasks"] = json!({"type": "array", "items": subtask, "description": "Only when the system prompt says that subtasks are on"});
        json!({"type": "array", "items": object(fields, required)})
    };
    let create = json!({
        "title": string("A name for the whole list"),
        "mode": {"type": "string", "enum": ["replace", "append"], "description": "The default is replace"},
        "tasks": task("Leave out to have one made. Otherwise 3 characters from a-z and 0-9", false, &["title"], &["title"]),
    });
    let read = json!({
        "status": {"type": "string", "enum": ["planned", "ready", "blocked", "ongoing", "done", "cancelled"]},
        "includeDone": {"type": "boolean", "description": "The default is true"},
    });
    let update = json!({"updates": task("The task to change", true, &["id"], &[])});
    vec![
        ToolInfo {
            name: CREATE,
            description: "Make this conversation's task list, or append to it. It holds at most 10 tasks. The result gives their ids.",
            parameters: object(create, &["tasks"]),
            active: true,
        },
        ToolInfo {
            name: READ,
            description: "Show the task list, with each task's id, its status and what blocks it.",
            parameters: object(read, &[]),
            active: true,
        },
        ToolInfo {
            name: UPDATE,
            description: "Change tasks by id, in the order given, all or none. A task can become ongoing or done only once its \
                          dependencies are done. Done is final, and a cancelled task can only go back to planned.",
            parameters: object(update, &["updates"]),
            active: true,
        },
    ]
}

pub struct Called {
    pub list: Checklist,
    pub listing: String,
    /// One line for pi's transcript.
    pub summary: String,
}

pub fn call(
    name: &str,
    input: &Value,
    list: &Checklist,
    settings: Settings,
    now: i64,
) -> Result<Called, ChecklistError> {
    let (changed, read) = match name {
        CREATE => (list.create(calls::parse(input)?, settings, now)?, Read::default()),
        UPDATE => (list.update(calls::parse::<Update>(input)?.updates, settings, now)?, Read::default()),
        _ => (list.clone(), calls::parse(input)?),
    };
    let moved = changed.all().filter(|(_, task)| list.find(task.id).is_some_and(|(_, old)| old.status != task.status));
    let moves: String =
        moved.filter(|_| name == UPDATE).map(|(_, task)| format!("{} {} · ", task.id, task.status.name())).collect();
    let summary = format!("{moves}{}, {} done", text::count(changed.tasks.len(), "task"), changed.progress());
    Ok(Called { listing: changed.listing(&read, settings), list: changed, summary })
}

/// The system prompt's section. It depends on the settings alone, and never on the list.
pub fn guidance(settings: Settings) -> String {
    let parts = [
        Some(match settings.usage {
            Usage::Moderate => include_str!("../../../assets/prompts/checklist-moderate.md"),
            Usage::Aggressive => include_str!("../../../assets/prompts/checklist-aggressive.md"),
        }),
        Some(include_str!("../../../assets/prompts/checklist-use.md")),
        settings.subtasks_enabled.then_some(include_str!("../../../assets/prompts/checklist-subtasks.md")),
        settings.meta_enabled.then_some(include_str!("../../../assets/prompts/checklist-meta.md")),
    ];
    parts.into_iter().flatten().map(str::trim).collect::<Vec<_>>().join("\n")
}
