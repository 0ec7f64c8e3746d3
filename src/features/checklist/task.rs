//! Tasks as pi-checklist stores them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::TaskId;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Planned,
    Ongoing,
    Done,
    Cancelled,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Planned => "planned",
            Self::Ongoing => "ongoing",
            Self::Done => "done",
            Self::Cancelled => "cancelled",
        }
    }

    pub fn is_open(self) -> bool {
        matches!(self, Self::Planned | Self::Ongoing)
    }
}

/// A status in which planned tasks are told apart by whether they can start. Rows are in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Ongoing,
    Ready,
    Blocked,
    Done,
    Cancelled,
}

impl Standing {
    pub fn name(self) -> &'static str {
        ["ongoing", "ready", "blocked", "done", "cancelled"][self as usize]
    }
}

/// A task, or a subtask.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: TaskId,
    pub title: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notes: Option<String>,
    pub status: Status,
    /// Its siblings that must be done before it can start.
    #[serde(default)]
    pub depends_on: Vec<TaskId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subtasks: Vec<Task>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub meta: Map<String, Value>,
    /// In milliseconds since 1970.
    #[serde(default)]
    pub created_at: i64,
    #[serde(default)]
    pub updated_at: i64,
}

impl Task {
    /// Those of its dependencies that are not done.
    pub fn blockers(&self, siblings: &[Self]) -> Vec<TaskId> {
        let is_done = |id: &TaskId| siblings.iter().any(|other| other.id == *id && other.status == Status::Done);
        self.depends_on.iter().copied().filter(|id| !is_done(id)).collect()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checklist {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub tasks: Vec<Task>,
    #[serde(default)]
    pub updated_at: i64,
}

impl Checklist {
    /// Tasks and subtasks, each with its parent.
    pub fn all(&self) -> impl Iterator<Item = (Option<&Task>, &Task)> {
        self.tasks
            .iter()
            .flat_map(|task| [(None, task)].into_iter().chain(task.subtasks.iter().map(move |sub| (Some(task), sub))))
    }

    pub fn find(&self, id: TaskId) -> Option<(Option<&Task>, &Task)> {
        self.all().find(|(_, task)| task.id == id)
    }

    /// What keeps it from starting. A subtask inherits what blocks its parent.
    pub fn blockers(&self, parent: Option<&Task>, task: &Task) -> Vec<TaskId> {
        match parent {
            Some(parent) => [parent.blockers(&self.tasks), task.blockers(&parent.subtasks)].concat(),
            None => task.blockers(&self.tasks),
        }
    }

    pub fn standing(&self, parent: Option<&Task>, task: &Task) -> Standing {
        match task.status {
            Status::Planned if self.blockers(parent, task).is_empty() => Standing::Ready,
            Status::Planned => Standing::Blocked,
            Status::Ongoing => Standing::Ongoing,
            Status::Done => Standing::Done,
            Status::Cancelled => Standing::Cancelled,
        }
    }

    /// The tasks in the order in which they are shown.
    pub fn by_priority(&self) -> Vec<&Task> {
        let mut tasks: Vec<&Task> = self.tasks.iter().collect();
        tasks.sort_by_key(|task| self.standing(None, task));
        tasks
    }
}
