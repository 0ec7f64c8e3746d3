//! The rules for changing a checklist. Each change gives a new list or a refusal, so none is ever half applied.

use serde_json::{Map, Value};

use super::calls::{Create, Mode, Patch};
use super::error::Ids;
use super::{Checklist, ChecklistError, Settings, Status, Task, TaskId};
use crate::text;

pub(super) const MAX_TASKS: usize = 10;
pub(super) const MAX_SUBTASKS: usize = 3;
pub(super) const MAX_TITLE: usize = 500;
pub(super) const MAX_NOTES: usize = 10_000;
pub(super) const MAX_META_KEYS: usize = 10;
pub(super) const MAX_META_KEY: usize = 40;
pub(super) const MAX_META_VALUE: usize = 200;

type Refused<T = ()> = Result<T, ChecklistError>;

/// What the user can do to the list.
#[derive(Debug, Clone, PartialEq)]
pub enum HandEdit {
    Add { id: Option<String>, title: String, depends_on: Vec<TaskId> },
    SetStatus(TaskId, Status),
    Rename(TaskId, String),
    Delete(TaskId),
    Clear,
}

impl Checklist {
    pub fn create(&self, call: Create, settings: Settings, now: i64) -> Refused<Self> {
        let appends = call.mode == Some(Mode::Append);
        if appends && call.tasks.is_empty() {
            return Err(ChecklistError::NothingToAppend);
        }
        let mut change = Change::of(if appends { self.clone() } else { Self::default() }, settings, now);
        if let Some(title) = call.title.filter(|title| !title.trim().is_empty()) {
            change.list.title = Some(checked_title(&title)?);
        }
        change.add(None, call.tasks)?;
        change.finish()
    }

    /// The updates apply in the order given.
    pub fn update(&self, updates: Vec<Patch>, settings: Settings, now: i64) -> Refused<Self> {
        if updates.is_empty() {
            return Err(ChecklistError::NoUpdates);
        }
        let mut change = Change::of(self.clone(), settings, now);
        for patch in updates {
            let id = patch.id.as_deref().ok_or(ChecklistError::UpdateWithoutId)?;
            change.patch(change.known(id)?, patch)?;
        }
        change.finish()
    }

    pub fn edit(&self, edit: HandEdit, settings: Settings, now: i64) -> Refused<Self> {
        let mut change = Change::of(self.clone(), settings, now);
        match edit {
            HandEdit::Add { id, title, depends_on } => {
                let depends_on = Some(depends_on.iter().map(TaskId::to_string).collect());
                change.add(None, vec![Patch { id, title: Some(title), depends_on, ..Patch::default() }])
            }
            HandEdit::SetStatus(id, status) => change.patch(id, Patch { status: Some(status), ..Patch::default() }),
            HandEdit::Rename(id, title) => change.patch(id, Patch { title: Some(title), ..Patch::default() }),
            HandEdit::Delete(id) => change.delete(id),
            HandEdit::Clear => return Ok(Self::default()),
        }?;
        change.finish()
    }

    /// Takes back the change from `before` to `after`, and keeps what has changed since in other tasks. `None` if one of
    /// the same tasks has changed again, if a task that depends on one has been added or has moved on, or if the list has
    /// been replaced or filled up.
    pub fn without_change(&self, before: &Self, after: &Self) -> Option<Self> {
        let version = |list: &Self, id: TaskId| list.tasks.iter().find(|task| task.id == id).cloned();
        let is_kept = |task: &Task| version(self, task.id).is_some_and(|now| now.created_at == task.created_at);
        if !after.tasks.iter().all(is_kept) || after.tasks.is_empty() != self.tasks.is_empty() {
            return None;
        }
        let is_changed = |task: &&Task| version(before, task.id) != version(after, task.id);
        let mut changed = before.tasks.iter().chain(&after.tasks).filter(is_changed);
        if changed.any(|task| version(self, task.id) != version(after, task.id)) {
            return None;
        }
        let has_moved = |task: &&Task| version(after, task.id).is_none_or(|old| old.status != task.status);
        let mut built_on = self.tasks.iter().filter(has_moved).flat_map(|task| &task.depends_on);
        if built_on.any(|id| version(before, *id) != version(after, *id)) {
            return None;
        }
        let mut list = self.clone();
        list.tasks.retain(|task| !is_changed(&task));
        for (index, task) in before.tasks.iter().enumerate().filter(|(_, task)| is_changed(task)) {
            list.tasks.insert(index.min(list.tasks.len()), task.clone());
        }
        if list.title == after.title {
            list.title.clone_from(&before.title);
        }
        (list.check().is_ok() && list.tasks.len() <= MAX_TASKS.max(before.tasks.len())).then_some(list)
    }

    /// What must hold of every list, a stored one too.
    pub(super) fn check(&self) -> Refused {
        for (index, (_, task)) in self.all().enumerate() {
            if self.all().take(index).any(|(_, other)| other.id == task.id) {
                return Err(ChecklistError::IdUsedTwice(task.id));
            }
        }
        check_order(&self.tasks)?;
        for task in &self.tasks {
            check_order(&task.subtasks)?;
        }
        Ok(())
    }
}

/// Refuses a group that could never be finished, because some of its tasks wait for each other.
fn check_order(group: &[Task]) -> Refused {
    let mut left: Vec<&Task> = group.iter().collect();
    while let Some(free) = left.iter().position(|task| left.iter().all(|other| !task.depends_on.contains(&other.id))) {
        left.remove(free);
    }
    if left.is_empty() { Ok(()) } else { Err(ChecklistError::Cycle(Ids::of(left.iter().map(|task| task.id)))) }
}

fn checked_title(title: &str) -> Refused<String> {
    match title.trim().chars().count() {
        0 => Err(ChecklistError::EmptyTitle),
        1..=MAX_TITLE => Ok(title.trim().to_owned()),
        _ => Err(ChecklistError::TitleTooLong),
    }
}

/// A copy of the list that is being changed. It takes the list's place only if every part of the change is allowed.
struct Change {
    list: Checklist,
    settings: Settings,
    now: i64,
}

impl Change {
    fn of(list: Checklist, settings: Settings, now: i64) -> Self {
        Self { list, settings, now }
    }

    fn finish(mut self) -> Refused<Checklist> {
        self.list.check()?;
        self.list.updated_at = self.now;
        Ok(self.list)
    }

    fn known(&self, id: &str) -> Refused<TaskId> {
        let found = id.parse().ok().and_then(|id| self.list.find(id));
        match found.filter(|(parent, _)| parent.is_none() || self.settings.subtasks_enabled) {
            Some((_, task)) => Ok(task.id),
            None if self.list.tasks.is_empty() => Err(ChecklistError::NoChecklist),
            None => {
                let known = Ids::of(self.list.tasks.iter().map(|task| task.id));
                Err(ChecklistError::UnknownId { given: text::preview(id, 30), known })
            }
        }
    }

    fn lookup(&self, id: TaskId) -> Refused<(Option<&Task>, &Task)> {
        self.list.find(id).ok_or(ChecklistError::NoSuchTask(id))
    }

    fn group_mut(&mut self, parent: Option<TaskId>) -> &mut Vec<Task> {
        match self.list.tasks.iter().position(|task| Some(task.id) == parent) {
            Some(index) => &mut self.list.tasks[index].subtasks,
            None => &mut self.list.tasks,
        }
    }

    /// Changes a task. A done one is frozen, and so is a subtask of one.
    fn alter(&mut self, id: TaskId, alter: impl FnOnce(&mut Task)) -> Refused {
        let (parent, task) = self.lookup(id)?;
        let mut altered = task.clone();
        alter(&mut altered);
        if altered == *task {
            return Ok(());
        }
        if let Some(done) = [Some(task), parent].into_iter().flatten().find(|task| task.status == Status::Done) {
            return Err(ChecklistError::AlreadyDone(done.id));
        }
        altered.updated_at = self.now;
        let group = self.group_mut(parent.map(|parent| parent.id));
        if let Some(task) = group.iter_mut().find(|task| task.id == id) {
            *task = altered;
        }
        Ok(())
    }

    fn add(&mut self, parent: Option<TaskId>, new: Vec<Patch>) -> Refused {
        let total = self.group_mut(parent).len() + new.len();
        match parent {
            None if total > MAX_TASKS => {
                return Err(ChecklistError::TooManyTasks { total });
            }
            Some(parent) if total > MAX_SUBTASKS => {
                return Err(ChecklistError::TooManySubtasks { parent, total });
            }
            _ => {}
        }
        // All are named first, so that a dependency may be on a later one.
        let chosen: Vec<TaskId> = new.iter().filter_map(|patch| patch.id.as_ref()?.parse().ok()).collect();
        let named: Vec<TaskId> = new.iter().map(|patch| self.name(parent, patch, &chosen)).collect::<Refused<_>>()?;
        for (id, patch) in named.into_iter().zip(new) {
            self.patch(id, patch)?;
        }
        Ok(())
    }

    /// Adds a planned task with only its id and title.
    fn name(&mut self, parent: Option<TaskId>, patch: &Patch, chosen: &[TaskId]) -> Refused<TaskId> {
        let title = checked_title(patch.title.as_deref().unwrap_or_default())?;
        if patch.status.is_some_and(|status| status != Status::Planned) {
            return Err(ChecklistError::NewTaskNotPlanned);
        }
        let id = match &patch.id {
            Some(id) => id.parse()?,
            None => {
                let key = parent.map_or_else(|| title.clone(), |parent| format!("{parent} {title}"));
                let taken = |id| self.list.find(id).is_some() || chosen.contains(&id);
                TaskId::for_title(&key, taken).ok_or(ChecklistError::NoFreeId)?
            }
        };
        if self.list.find(id).is_some() {
            return Err(ChecklistError::IdTaken(id));
        }
        let task = Task {
            id,
            title,
            notes: None,
            status: Status::Planned,
            depends_on: Vec::new(),
            subtasks: Vec::new(),
            meta: Map::new(),
            created_at: self.now,
            updated_at: self.now,
        };
        match parent {
            Some(parent) if self.lookup(parent)?.1.status == Status::Cancelled => {
                return Err(ChecklistError::ParentCancelled(parent));
            }
            Some(parent) => self.alter(parent, |parent| parent.subtasks.push(task))?,
            None => self.list.tasks.push(task),
        }
        Ok(id)
    }

    fn patch(&mut self, id: TaskId, patch: Patch) -> Refused {
        if let Some(title) = patch.title.as_deref().map(checked_title).transpose()? {
            self.alter(id, |task| task.title = title)?;
        }
        if let Some(notes) = patch.notes {
            if notes.chars().count() > MAX_NOTES {
                return Err(ChecklistError::NotesTooLong(id));
            }
            self.alter(id, |task| task.notes = Some(notes).filter(|notes| !notes.is_empty()))?;
        }
        if let Some(meta) = patch.meta.filter(|meta| !meta.is_empty()) {
            let merged = self.merged_meta(id, meta)?;
            self.alter(id, |task| task.meta = merged)?;
        }
        if let Some(names) = patch.depends_on {
            let wanted = self.dependencies(id, &names)?;
            self.alter(id, |task| task.depends_on = wanted)?;
        }
        // A task is opened before its subtasks change, and closed after.
        if let Some(opening) = patch.status.filter(|status| status.is_open()) {
            self.set_status(id, opening)?;
        }
        self.patch_subtasks(id, patch.subtasks.unwrap_or_default())?;
        if let Some(closing) = patch.status.filter(|status| !status.is_open()) {
            self.set_status(id, closing)?;
        }
        let (parent, task) = self.lookup(id)?;
        match self.list.blockers(parent, task) {
            blockers if task.status == Status::Ongoing && !blockers.is_empty() => {
                Err(ChecklistError::OngoingCannotWait { id, blockers: Ids::of(blockers) })
            }
            _ => Ok(()),
        }
    }

    fn patch_subtasks(&mut self, id: TaskId, patches: Vec<Patch>) -> Refused {
        if patches.is_empty() {
            return Ok(());
        }
        if !self.settings.subtasks_enabled {
            return Err(ChecklistError::SubtasksOff);
        }
        let (None, task) = self.lookup(id)? else {
            return Err(ChecklistError::NestedSubtasks(id));
        };
        let known = Ids::of(task.subtasks.iter().map(|sub| sub.id));
        let mut changes = Vec::new();
        let mut new = Vec::new();
        for patch in patches {
            let given: Option<TaskId> = patch.id.as_ref().and_then(|given| given.parse().ok());
            if let Some(existing) = task.subtasks.iter().find(|sub| Some(sub.id) == given) {
                changes.push((existing.id, patch));
            } else if let (Some(unknown), None) = (&patch.id, &patch.title) {
                return Err(ChecklistError::UnknownSubtask { parent: id, given: text::preview(unknown, 30), known });
            } else {
                new.push(patch);
            }
        }
        self.add(Some(id), new)?;
        for (sub, patch) in changes {
            self.patch(sub, patch)?;
        }
        Ok(())
    }

    fn dependencies(&self, id: TaskId, names: &[String]) -> Refused<Vec<TaskId>> {
        let siblings = self.lookup(id)?.0.map_or(&self.list.tasks, |parent| &parent.subtasks);
        let mut wanted = Vec::new();
        for name in names {
            let by_id = siblings.iter().find(|task| name.parse() == Ok(task.id));
            match by_id.or_else(|| siblings.iter().rfind(|task| task.title == name.trim())) {
                Some(task) if task.id == id => return Err(ChecklistError::DependsOnItself(id)),
                Some(task) if wanted.contains(&task.id) => {}
                Some(task) => wanted.push(task.id),
                None => {
                    let others = Ids::of(siblings.iter().map(|task| task.id).filter(|other| *other != id));
                    return Err(ChecklistError::UnknownDependency {
                        id,
                        given: text::preview(name, 60),
                        siblings: others,
                    });
                }
            }
        }
        Ok(wanted)
    }

    fn merged_meta(&self, id: TaskId, changes: Map<String, Value>) -> Refused<Map<String, Value>> {
        if !self.settings.meta_enabled {
            return Err(ChecklistError::MetaOff);
        }
        let mut meta = self.lookup(id)?.1.meta.clone();
        for (key, value) in changes {
            let name = text::preview(&key, MAX_META_KEY);
            match value {
                _ if !(1..=MAX_META_KEY).contains(&key.chars().count()) => {
                    return Err(ChecklistError::BadMetaKey { key: name });
                }
                Value::Null => drop(meta.shift_remove(&key)),
                Value::String(text) if text.chars().count() > MAX_META_VALUE => {
                    return Err(ChecklistError::MetaValueTooLong { key: name });
                }
                Value::Array(_) | Value::Object(_) => {
                    return Err(ChecklistError::MetaValueNotFlat { key: name });
                }
                value => drop(meta.insert(key, value)),
            }
        }
        if meta.len() > MAX_META_KEYS {
            return Err(ChecklistError::TooManyMetaKeys { id, total: meta.len() });
        }
        Ok(meta)
    }

    fn set_status(&mut self, id: TaskId, to: Status) -> Refused {
        let (parent, task) = self.lookup(id)?;
        let blockers = self.list.blockers(parent, task);
        let starts = matches!(to, Status::Ongoing | Status::Done);
        let open = Ids::of(task.subtasks.iter().filter(|sub| sub.status.is_open()).map(|sub| sub.id));
        let cancelled =
            [parent, Some(task).filter(|_| starts)].into_iter().flatten().find(|it| it.status == Status::Cancelled);
        match cancelled {
            _ if task.status == to => return Ok(()),
            Some(cancelled) => return Err(ChecklistError::Cancelled(cancelled.id)),
            None if starts && !blockers.is_empty() => {
                return Err(ChecklistError::Blocked { id, blockers: Ids::of(blockers) });
            }
            // With subtasks switched off, nobody could see or close the open ones.
            None if to == Status::Done && !open.is_empty() && self.settings.subtasks_enabled => {
                return Err(ChecklistError::OpenSubtasks { id, open });
            }
            None => {}
        }
        let waking = parent.filter(|parent| starts && parent.status == Status::Planned).map(|parent| parent.id);
        self.alter(id, |task| {
            task.status = to;
            for sub in &mut task.subtasks {
                if !to.is_open() && sub.status.is_open() {
                    sub.status = Status::Cancelled;
                }
            }
        })?;
        if let Some(parent) = waking {
            self.alter(parent, |parent| parent.status = Status::Ongoing)?;
        }
        Ok(())
    }

    fn delete(&mut self, id: TaskId) -> Refused {
        let (parent, _) = self.lookup(id)?;
        let siblings = parent.map_or(&self.list.tasks, |parent| &parent.subtasks);
        let waiting = Ids::of(
            siblings
                .iter()
                .filter(|other| other.status.is_open() && other.blockers(siblings).contains(&id))
                .map(|it| it.id),
        );
        if !waiting.is_empty() {
            return Err(ChecklistError::StillNeeded { id, waiting });
        }
        let remove = |group: &mut Vec<Task>| {
            group.retain(|task| task.id != id);
            for task in group {
                task.depends_on.retain(|other| *other != id);
            }
        };
        match parent.map(|parent| parent.id) {
            Some(parent) => self.alter(parent, |parent| remove(&mut parent.subtasks))?,
            None => remove(&mut self.list.tasks),
        }
        Ok(())
    }
}
