//! The rules for changing a checklist. Each change gives a new list or a refusal, so none is ever half applied.

use serde_json::{Map, Value};

use super::calls::{Create, Mode, Patch};
use super::{Checklist, Settings, Status, Task, TaskId};
use crate::text;

const MAX_TASKS: usize = 10;
const MAX_SUBTASKS: usize = 3;
const MAX_TITLE: usize = 500;
const MAX_NOTES: usize = 10_000;
const MAX_META_KEYS: usize = 10;
const MAX_META_KEY: usize = 40;
const MAX_META_VALUE: usize = 200;

type Refused<T = ()> = Result<T, String>;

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
            return Err("Give at least one task to append.".to_owned());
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
            return Err("Give at least one update.".to_owned());
        }
        let mut change = Change::of(self.clone(), settings, now);
        for patch in updates {
            let id = patch
                .id
                .as_deref()
                .ok_or("Each update needs an id. To add a task, use checklist_create with mode \"append\".")?;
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

    /// What must hold of every list, a stored one too.
    pub(super) fn check(&self) -> Refused {
        for (index, (_, task)) in self.all().enumerate() {
            if self.all().take(index).any(|(_, other)| other.id == task.id) {
                return Err(format!("The id {} is used twice.", task.id));
            }
        }
        [&self.tasks]
            .into_iter()
            .chain(self.tasks.iter().map(|task| &task.subtasks))
            .try_for_each(|group| check_order(group))
    }
}

/// Refuses a group that could never be finished, because some of its tasks wait for each other.
fn check_order(group: &[Task]) -> Refused {
    let mut left: Vec<&Task> = group.iter().collect();
    while let Some(free) = left.iter().position(|task| left.iter().all(|other| !task.depends_on.contains(&other.id))) {
        left.remove(free);
    }
    match left.is_empty() {
        true => Ok(()),
        false => Err(format!(
            "These tasks would wait on a cycle: {}. Remove a dependency.",
            ids(left.iter().map(|task| task.id))
        )),
    }
}

fn ids(ids: impl IntoIterator<Item = TaskId>) -> String {
    ids.into_iter().map(String::from).collect::<Vec<_>>().join(", ")
}

fn checked_title(title: &str) -> Refused<String> {
    match title.trim().chars().count() {
        0 => Err("A task needs a title that is not empty.".to_owned()),
        1..=MAX_TITLE => Ok(title.trim().to_owned()),
        _ => Err(format!("A title has at most {MAX_TITLE} characters. Put the details in notes.")),
    }
}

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
            None if self.list.tasks.is_empty() => {
                Err("There is no checklist yet. Make one with checklist_create.".to_owned())
            }
            None => {
                let known = ids(self.list.tasks.iter().map(|task| task.id));
                Err(format!("No task has the id \"{}\". The ids are {known}.", text::preview(id, 30)))
            }
        }
    }

    fn lookup(&self, id: TaskId) -> Refused<(Option<&Task>, &Task)> {
        self.list.find(id).ok_or_else(|| format!("No task has the id {id}."))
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
            return Err(format!("{} is done, which is final. Add a new task for further work.", done.id));
        }
        altered.updated_at = self.now;
        let group = self.group_mut(parent.map(|parent| parent.id));
        group.iter_mut().filter(|task| task.id == id).for_each(|task| task.clone_from(&altered));
        Ok(())
    }

    fn add(&mut self, parent: Option<TaskId>, new: Vec<Patch>) -> Refused {
        let total = self.group_mut(parent).len() + new.len();
        match parent {
            None if total > MAX_TASKS => {
                return Err(format!(
                    "A checklist holds at most {MAX_TASKS} tasks, and this would make {total}. Merge some, or start a new list."
                ));
            }
            Some(parent) if total > MAX_SUBTASKS => {
                return Err(format!(
                    "A task holds at most {MAX_SUBTASKS} subtasks, and {parent} would have {total}. Merge some."
                ));
            }
            _ => {}
        }
        // All are named first, so that a dependency may be on a later one.
        let chosen: Vec<TaskId> = new.iter().filter_map(|patch| patch.id.as_ref()?.parse().ok()).collect();
        let named: Vec<TaskId> = new.iter().map(|patch| self.name(parent, patch, &chosen)).collect::<Refused<_>>()?;
        named.into_iter().zip(new).try_for_each(|(id, patch)| self.patch(id, patch))
    }

    /// Adds a planned task with only its id and title.
    fn name(&mut self, parent: Option<TaskId>, patch: &Patch, chosen: &[TaskId]) -> Refused<TaskId> {
        let title = checked_title(patch.title.as_deref().unwrap_or_default())?;
        if patch.status.is_some_and(|status| status != Status::Planned) {
            return Err("A new task is planned. Create it first, then move it with checklist_update.".to_owned());
        }
        let id = match &patch.id {
            Some(id) => id.parse().map_err(|why| format!("Choose another id: {why}."))?,
            None => {
                let key = parent.map_or_else(|| title.clone(), |parent| format!("{parent} {title}"));
                let taken = |id| self.list.find(id).is_some() || chosen.contains(&id);
                TaskId::for_title(&key, taken).ok_or("No id is free for this title. Reword it.")?
            }
        };
        if self.list.find(id).is_some() {
            return Err(format!("The id {id} is taken. Choose another."));
        }
        let (notes, status, depends_on, subtasks, meta) = Default::default();
        let task =
            Task { id, title, notes, status, depends_on, subtasks, meta, created_at: self.now, updated_at: self.now };
        match parent {
            Some(parent) if self.lookup(parent)?.1.status == Status::Cancelled => {
                return Err(format!("{parent} is cancelled. Set it to planned before adding subtasks."));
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
                return Err(format!("Notes have at most {MAX_NOTES} characters. Shorten those of {id}."));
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
        let (opening, closing) =
            (patch.status.filter(|status| status.is_open()), patch.status.filter(|status| !status.is_open()));
        opening.map_or(Ok(()), |status| self.set_status(id, status))?;
        self.patch_subtasks(id, patch.subtasks.unwrap_or_default())?;
        closing.map_or(Ok(()), |status| self.set_status(id, status))?;
        let (parent, task) = self.lookup(id)?;
        match self.list.blockers(parent, task) {
            blockers if task.status == Status::Ongoing && !blockers.is_empty() => Err(format!(
                "{id} is ongoing, so it cannot wait for {}. Set it to planned in the same update.",
                ids(blockers)
            )),
            _ => Ok(()),
        }
    }

    fn patch_subtasks(&mut self, id: TaskId, patches: Vec<Patch>) -> Refused {
        if patches.is_empty() {
            return Ok(());
        }
        if !self.settings.subtasks_enabled {
            return Err(
                "Subtasks are switched off. Use plain tasks, or ask the user for /checklist settings subtasks."
                    .to_owned(),
            );
        }
        let (None, task) = self.lookup(id)? else {
            return Err(format!("{id} is a subtask, and cannot have subtasks."));
        };
        let existing = |patch: &Patch| {
            task.subtasks
                .iter()
                .map(|sub| sub.id)
                .find(|sub| patch.id.as_ref().is_some_and(|id| id.parse() == Ok(*sub)))
        };
        let targets: Vec<Option<TaskId>> = patches.iter().map(existing).collect();
        let (changes, new): (Vec<_>, Vec<_>) =
            targets.into_iter().zip(patches).partition(|(target, _)| target.is_some());
        if let Some(unknown) = new.iter().find_map(|(_, patch)| patch.id.as_ref().filter(|_| patch.title.is_none())) {
            let known = ids(task.subtasks.iter().map(|sub| sub.id));
            return Err(format!(
                "{id} has no subtask \"{}\". It has: {known}. Give a title to add one.",
                text::preview(unknown, 30)
            ));
        }
        self.add(Some(id), new.into_iter().map(|(_, patch)| patch).collect())?;
        changes.into_iter().try_for_each(|(target, patch)| target.map_or(Ok(()), |sub| self.patch(sub, patch)))
    }

    fn dependencies(&self, id: TaskId, names: &[String]) -> Refused<Vec<TaskId>> {
        let siblings = self.lookup(id)?.0.map_or(&self.list.tasks, |parent| &parent.subtasks);
        let mut wanted = Vec::new();
        for name in names {
            let by_id = siblings.iter().find(|task| name.parse() == Ok(task.id));
            match by_id.or_else(|| siblings.iter().rfind(|task| task.title == name.trim())) {
                Some(task) if task.id == id => return Err(format!("{id} cannot depend on itself: that is a cycle.")),
                Some(task) => wanted.extend((!wanted.contains(&task.id)).then_some(task.id)),
                None => {
                    let others = ids(siblings.iter().map(|task| task.id).filter(|other| *other != id));
                    let name = text::preview(name, 60);
                    return Err(format!(
                        "{id} cannot depend on \"{name}\". Give the id or the exact title of one of its siblings: {others}."
                    ));
                }
            }
        }
        Ok(wanted)
    }

    fn merged_meta(&self, id: TaskId, changes: Map<String, Value>) -> Refused<Map<String, Value>> {
        if !self.settings.meta_enabled {
            return Err(
                "Task meta is switched off. Use notes, or ask the user for /checklist settings meta.".to_owned()
            );
        }
        let mut meta = self.lookup(id)?.1.meta.clone();
        for (key, value) in changes {
            let name = text::preview(&key, MAX_META_KEY);
            match value {
                _ if !(1..=MAX_META_KEY).contains(&key.chars().count()) => {
                    return Err(format!("A meta key has 1 to {MAX_META_KEY} characters, and \"{name}\" has not."));
                }
                Value::Null => drop(meta.shift_remove(&key)),
                Value::String(text) if text.chars().count() > MAX_META_VALUE => {
                    return Err(format!(
                        "The meta value of \"{name}\" is longer than {MAX_META_VALUE} characters. Shorten it."
                    ));
                }
                Value::Array(_) | Value::Object(_) => {
                    return Err(format!("The meta value of \"{name}\" must be a string, a number or a boolean."));
                }
                value => drop(meta.insert(key, value)),
            }
        }
        if meta.len() > MAX_META_KEYS {
            return Err(format!(
                "A task has at most {MAX_META_KEYS} meta keys, and {id} would have {}. Set some to null.",
                meta.len()
            ));
        }
        Ok(meta)
    }

    fn set_status(&mut self, id: TaskId, to: Status) -> Refused {
        let (parent, task) = self.lookup(id)?;
        let (blockers, starts) = (self.list.blockers(parent, task), matches!(to, Status::Ongoing | Status::Done));
        let open = ids(task.subtasks.iter().filter(|sub| sub.status.is_open()).map(|sub| sub.id));
        let cancelled =
            [parent, Some(task).filter(|_| starts)].into_iter().flatten().find(|it| it.status == Status::Cancelled);
        match cancelled {
            _ if task.status == to => return Ok(()),
            Some(cancelled) => return Err(format!("{} is cancelled. Set it to planned first.", cancelled.id)),
            None if starts && !blockers.is_empty() => {
                return Err(format!(
                    "{id} is blocked by {}. Finish that first, or change the dependency.",
                    ids(blockers)
                ));
            }
            // With subtasks switched off, nobody could see or close the open ones.
            None if to == Status::Done && !open.is_empty() && self.settings.subtasks_enabled => {
                return Err(format!(
                    "{id} still has open subtasks: {open}. Finish or cancel them, which the same update can do."
                ));
            }
            None => {}
        }
        let waking = parent.filter(|parent| starts && parent.status == Status::Planned).map(|parent| parent.id);
        self.alter(id, |task| {
            task.status = to;
            task.subtasks
                .iter_mut()
                .filter(|sub| !to.is_open() && sub.status.is_open())
                .for_each(|sub| sub.status = Status::Cancelled);
        })?;
        waking.map_or(Ok(()), |parent| self.alter(parent, |parent| parent.status = Status::Ongoing))
    }

    fn delete(&mut self, id: TaskId) -> Refused {
        let (parent, task) = self.lookup(id)?;
        let siblings = parent.map_or(&self.list.tasks, |parent| &parent.subtasks);
        let waiting = ids(siblings
            .iter()
            .filter(|other| other.status.is_open() && other.blockers(siblings).contains(&id))
            .map(|it| it.id));
        if !waiting.is_empty() {
            return Err(format!("{} is needed by {waiting}. Cancel or delete that first.", task.id));
        }
        let remove = |group: &mut Vec<Task>| {
            group.retain(|task| task.id != id);
            group.iter_mut().for_each(|task| task.depends_on.retain(|other| *other != id));
        };
        match parent.map(|parent| parent.id) {
            Some(parent) => self.alter(parent, |parent| remove(&mut parent.subtasks))?,
            None => remove(&mut self.list.tasks),
        }
        Ok(())
    }
}
