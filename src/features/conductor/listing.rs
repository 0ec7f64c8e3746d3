//! A plan or a checklist as a list of items, and how a run's items follow the edits to it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Item, ItemKind, ItemState, dependencies};
use crate::features::checklist::{Checklist, Status, Task};
use crate::features::plan::outline::{Outline, Step};
use crate::features::plan::{StepId, progress};
use crate::features::workflow::{ItemId, command_line};

/// How many hexadecimal digits of a digest are kept. A plan has a few thousand boxes at most.
const SHORT_DIGEST: usize = 12;

#[derive(Debug, Clone, Default)]
pub struct Listing {
    /// The whole plan, for the agent to read.
    pub text: Arc<str>,
    pub entries: Vec<Listed>,
    /// The command that the plan names as the check of all its items.
    pub check: Option<String>,
    pub warnings: Vec<String>,
    ticked: Vec<Step>,
}

#[derive(Debug, Clone)]
pub struct Listed {
    pub id: ItemId,
    pub title: String,
    pub text: String,
    pub is_finished: bool,
    /// The positions of the entries that must be done first.
    pub depends_on: Vec<usize>,
    pub boxes: Vec<StepId>,
    /// The command that checks this item alone.
    pub own_check: Option<String>,
}

pub fn id_of(step: &StepId) -> ItemId {
    ItemId(step.as_str()[..SHORT_DIGEST].to_owned())
}

impl Listing {
    pub fn of_plan(text: Arc<str>) -> Self {
        let outline = Outline::parse(&text);
        let step_at: HashMap<usize, &Step> =
            outline.steps.iter().filter_map(|step| Some((step.box_offset?, step))).collect();
        let mut entries = Vec::new();
        for (item, depends_on) in outline.items.iter().zip(dependencies::of_each(&outline.items)) {
            entries.push(Listed {
                id: id_of(&item.id),
                title: item.title.clone(),
                text: item.source.clone(),
                is_finished: item.finished,
                depends_on,
                boxes: item.box_offsets.iter().filter_map(|offset| Some(step_at.get(offset)?.id.clone())).collect(),
                own_check: command_line::all_of(&item.checks),
            });
        }
        let warnings = outline.warnings.iter().map(ToString::to_string).collect();
        let ticked = outline.steps.into_iter().filter(|step| step.ticked).collect();
        Self { text, entries, check: command_line::all_of(&outline.checks), warnings, ticked }
    }

    /// Cancelled tasks are not listed.
    pub fn of_checklist(list: &Checklist) -> Self {
        let tasks: Vec<&Task> = list.tasks.iter().filter(|task| task.status != Status::Cancelled).collect();
        let mut listing = Self::default();
        let mut lines = Vec::from_iter(list.title.clone());
        for task in &tasks {
            let mut depends_on = Vec::new();
            for needed in &task.depends_on {
                // A task that needs a cancelled one can never start, just like one that waits for itself.
                let own_position = listing.entries.len();
                depends_on.push(tasks.iter().position(|other| other.id == *needed).unwrap_or(own_position));
            }
            listing.entries.push(Listed {
                id: ItemId(task.id.to_string()),
                title: task.title.clone(),
                text: task_text(task),
                is_finished: task.status == Status::Done,
                depends_on,
                boxes: Vec::new(),
                own_check: None,
            });
            lines.push(format!("- [{}] {}", if task.status == Status::Done { 'x' } else { ' ' }, task.title));
        }
        listing.text = lines.join("\n").into();
        listing
    }

    pub fn find(&self, id: &ItemId) -> Option<&Listed> {
        self.entries.iter().find(|entry| entry.id == *id)
    }

    /// The boxes that are ticked now and were not `before`. Rewording a heading above a box does not make its tick new.
    pub fn new_ticks(&self, before: &Self) -> Vec<StepId> {
        let ids_now: HashSet<&StepId> = self.ticked.iter().map(|step| &step.id).collect();
        let ids_before: HashSet<&StepId> = before.ticked.iter().map(|step| &step.id).collect();
        let mut vanished: Vec<&Step> = before.ticked.iter().filter(|step| !ids_now.contains(&step.id)).collect();

        let mut new = Vec::new();
        for step in self.ticked.iter().filter(|step| !ids_before.contains(&step.id)) {
            match vanished.iter().position(|earlier| earlier.text == step.text) {
                Some(same) => drop(vanished.swap_remove(same)),
                None => new.push(step.id.clone()),
            }
        }
        new
    }

    /// The plan's text with these items ticked.
    pub fn with_ticks(&self, ids: &[ItemId]) -> String {
        let mut text = self.text.to_string();
        for offset in progress::boxes_to_change(&self.text, &self.boxes_of(ids), true) {
            text.replace_range(offset..=offset, progress::box_mark(true));
        }
        text
    }

    /// Brings `items` up to date with this listing. Returns the index of the item for each entry.
    pub fn update(&self, items: &mut Vec<Item>) -> Vec<usize> {
        let mut indices = self.recognise(items);
        let listed: HashSet<usize> = indices.iter().flatten().copied().collect();
        for (index, item) in items.iter_mut().enumerate() {
            if !listed.contains(&index) && item.kind == ItemKind::Planned && item.state.is_due() {
                item.state = ItemState::Gone;
            }
        }
        for (position, (entry, index)) in self.entries.iter().zip(&mut indices).enumerate() {
            let index = *index.get_or_insert_with(|| {
                items.push(Item::new(entry.id.clone(), entry.title.clone(), position));
                items.len() - 1
            });
            let item = &mut items[index];
            item.id.clone_from(&entry.id);
            item.title.clone_from(&entry.title);
            item.position = position;
            match item.state {
                ItemState::Working | ItemState::Done => {}
                _ if entry.is_finished => item.state = ItemState::AlreadyDone,
                ItemState::AlreadyDone | ItemState::Gone | ItemState::HeldUp(_) | ItemState::Dropped(_) => {
                    item.state = ItemState::Waiting;
                }
                _ => {}
            }
        }
        indices.into_iter().flatten().collect()
    }

    /// The known item that each entry is: by its id, or else by its title. The item that is being worked on is also
    /// known by its place, so that it is ticked although it has been reworded meanwhile.
    fn recognise(&self, items: &[Item]) -> Vec<Option<usize>> {
        let planned = items.iter().zip(0..).filter(|(item, _)| item.kind == ItemKind::Planned);
        let mut unmatched: HashMap<&ItemId, usize> = planned.map(|(item, index)| (&item.id, index)).collect();
        let mut indices: Vec<Option<usize>> = self.entries.iter().map(|entry| unmatched.remove(&entry.id)).collect();
        let mut unmatched: Vec<usize> = unmatched.into_values().collect();
        unmatched.sort_by_key(|&index| (items[index].state == ItemState::Gone, items[index].position));

        for is_same in [has_same_title, is_reworded] {
            for (position, entry) in self.entries.iter().enumerate() {
                if indices[position].is_none()
                    && let Some(found) = unmatched.iter().position(|&index| is_same(&items[index], entry, position))
                {
                    indices[position] = Some(unmatched.remove(found));
                }
            }
        }
        indices
    }

    /// The boxes of those of these items that are still listed.
    pub fn boxes_of(&self, ids: &[ItemId]) -> Vec<StepId> {
        let ids: HashSet<&ItemId> = ids.iter().collect();
        self.entries.iter().filter(|entry| ids.contains(&entry.id)).flat_map(|entry| entry.boxes.clone()).collect()
    }
}

fn has_same_title(item: &Item, entry: &Listed, _position: usize) -> bool {
    item.title == entry.title
}

fn is_reworded(item: &Item, entry: &Listed, position: usize) -> bool {
    item.state == ItemState::Working && (item.position == position || entry.title.contains(&item.title))
}

fn task_text(task: &Task) -> String {
    let mut lines = vec![task.title.clone()];
    lines.extend(task.notes.clone());
    for subtask in task.subtasks.iter().filter(|subtask| subtask.status.is_open()) {
        lines.push(format!("- {}", subtask.title));
        lines.extend(subtask.notes.iter().map(|notes| format!("  {notes}")));
    }
    lines.join("\n")
}
