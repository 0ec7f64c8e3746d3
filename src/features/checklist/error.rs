//! Why a change to the checklist is refused. The model and the user read the same words, which say what to do instead.

use std::fmt::{self, Display};

use super::TaskId;
use super::id::IdError;
use super::rules::{MAX_META_KEY, MAX_META_KEYS, MAX_META_VALUE, MAX_NOTES, MAX_SUBTASKS, MAX_TASKS, MAX_TITLE};

/// Texts that came from the caller are held already shortened and inert.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ChecklistError {
    #[error("Invalid arguments at {path}: {cause}.")]
    InvalidArguments { path: String, cause: String },
    #[error("Give at least one task to append.")]
    NothingToAppend,
    #[error("Give at least one update.")]
    NoUpdates,
    #[error("Each update needs an id. To add a task, use checklist_create with mode \"append\".")]
    UpdateWithoutId,

    #[error("There is no checklist yet. Make one with checklist_create.")]
    NoChecklist,
    #[error("No task has the id \"{given}\". The ids are {known}.")]
    UnknownId { given: String, known: Ids },
    #[error("No task has the id {0}.")]
    NoSuchTask(TaskId),
    #[error("Choose another id: {0}.")]
    BadId(#[from] IdError),
    #[error("The id {0} is taken. Choose another.")]
    IdTaken(TaskId),
    #[error("The id {0} is used twice.")]
    IdUsedTwice(TaskId),
    #[error("No id is free for this title. Reword it.")]
    NoFreeId,

    #[error("A task needs a title that is not empty.")]
    EmptyTitle,
    #[error("A title has at most {MAX_TITLE} characters. Put the details in notes.")]
    TitleTooLong,
    #[error("Notes have at most {MAX_NOTES} characters. Shorten those of {0}.")]
    NotesTooLong(TaskId),
    #[error(
        "A checklist holds at most {MAX_TASKS} tasks, and this would make {total}. Merge some, or start a new list."
    )]
    TooManyTasks { total: usize },

    #[error("A new task is planned. Create it first, then move it with checklist_update.")]
    NewTaskNotPlanned,
    #[error("{0} is done, which is final. Add a new task for further work.")]
    AlreadyDone(TaskId),
    #[error("{0} is cancelled. Set it to planned first.")]
    Cancelled(TaskId),

    #[error("{id} is blocked by {blockers}. Finish that first, or change the dependency.")]
    Blocked { id: TaskId, blockers: Ids },
    #[error("{id} is ongoing, so it cannot wait for {blockers}. Set it to planned in the same update.")]
    OngoingCannotWait { id: TaskId, blockers: Ids },
    #[error("{0} cannot depend on itself: that is a cycle.")]
    DependsOnItself(TaskId),
    #[error("{id} cannot depend on \"{given}\". Give the id or the exact title of one of its siblings: {siblings}.")]
    UnknownDependency { id: TaskId, given: String, siblings: Ids },
    #[error("These tasks would wait on a cycle: {0}. Remove a dependency.")]
    Cycle(Ids),
    #[error("{id} is needed by {waiting}. Cancel or delete that first.")]
    StillNeeded { id: TaskId, waiting: Ids },

    #[error("Subtasks are switched off. Use plain tasks, or ask the user for /checklist settings subtasks.")]
    SubtasksOff,
    #[error("A task holds at most {MAX_SUBTASKS} subtasks, and {parent} would have {total}. Merge some.")]
    TooManySubtasks { parent: TaskId, total: usize },
    #[error("{0} is a subtask, and cannot have subtasks.")]
    NestedSubtasks(TaskId),
    #[error("{parent} has no subtask \"{given}\". It has: {known}. Give a title to add one.")]
    UnknownSubtask { parent: TaskId, given: String, known: Ids },
    #[error("{0} is cancelled. Set it to planned before adding subtasks.")]
    ParentCancelled(TaskId),
    #[error("{id} still has open subtasks: {open}. Finish or cancel them, which the same update can do.")]
    OpenSubtasks { id: TaskId, open: Ids },

    #[error("Task meta is switched off. Use notes, or ask the user for /checklist settings meta.")]
    MetaOff,
    #[error("A meta key has 1 to {MAX_META_KEY} characters, and \"{key}\" has not.")]
    BadMetaKey { key: String },
    #[error("The meta value of \"{key}\" is longer than {MAX_META_VALUE} characters. Shorten it.")]
    MetaValueTooLong { key: String },
    #[error("The meta value of \"{key}\" must be a string, a number or a boolean.")]
    MetaValueNotFlat { key: String },
    #[error("A task has at most {MAX_META_KEYS} meta keys, and {id} would have {total}. Set some to null.")]
    TooManyMetaKeys { id: TaskId, total: usize },
}

/// Task ids, shown as "q1q, 4g6".
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ids(Vec<TaskId>);

impl Ids {
    pub fn of(ids: impl IntoIterator<Item = TaskId>) -> Self {
        Self(ids.into_iter().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Display for Ids {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ids: Vec<String> = self.0.iter().map(TaskId::to_string).collect();
        f.write_str(&ids.join(", "))
    }
}
