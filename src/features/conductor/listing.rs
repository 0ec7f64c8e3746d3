//! A plan or a checklist as a list of items, and how a run's items follow the edits to it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use super::identity::{self, Wording};
use super::{Item, ItemKind, ItemState};
use crate::features::checklist::{Checklist, Status, Task};
use crate::features::plan::StepId;
use crate::features::plan::outline::{self, Doubt, ItemMark, Outline, Parent, Refusal, Step};
use crate::features::workflow::{ItemId, command_line};

/// The user is shown no more of a plan's warnings than this.
const SHOWN_WARNINGS: usize = 20;
/// An item's remarks name no more of its dependencies than this.
const NAMED_DEPENDENCIES: usize = 12;
/// How many hexadecimal digits of a digest are kept. A plan has some thousands of boxes at most.
const SHORT_DIGEST: usize = 12;

#[derive(Debug, Clone, Default)]
pub struct Listing {
    /// The whole plan, for the agent to read.
    pub text: Arc<str>,
    pub entries: Vec<Listed>,
    /// The command that the plan names as the check of all its items.
    pub check: Option<String>,
    pub warnings: Vec<String>,
    /// One of the warnings says that the plan can be read in another way.
    pub is_ambiguous: bool,
    pub refusal: Option<Refusal>,
    pub has_parallel_marks: bool,
    ticked: Vec<Step>,
    parents: Vec<Parent>,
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
    pub is_for_person: bool,
    /// Its tests fail until the entry at this position is done, so the two share a check and a commit.
    pub passes_with: Option<usize>,
    /// It runs only beside entries of the same wave.
    pub wave: usize,
    files: OnceLock<BTreeSet<String>>,
    wording: OnceLock<Wording>,
}

/// An item has landed. Its entry is ticked only if that still asks for the same.
pub struct OwedTick {
    pub id: ItemId,
    pub wording: Option<Wording>,
}

impl Listed {
    /// The files that its text names. Only a run with several jobs asks for them.
    pub fn files(&self) -> &BTreeSet<String> {
        self.files.get_or_init(|| outline::named_files(&self.text))
    }

    pub fn wording(&self) -> &Wording {
        self.wording.get_or_init(|| Wording::of(&self.title, &self.text))
    }

    /// Whether the entry asks for this. An item that does not know what it was asked fits any wording.
    pub fn has_wording(&self, asked: Option<&Wording>) -> bool {
        asked.is_none_or(|asked| asked == self.wording())
    }

    /// What was understood beyond its title, such as "after 1, 2". Other items are named by their numbers.
    fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        if !self.depends_on.is_empty() {
            let numbers: Vec<String> =
                self.depends_on.iter().take(NAMED_DEPENDENCIES).map(|at| (at + 1).to_string()).collect();
            let more = if self.depends_on.len() > NAMED_DEPENDENCIES { ", …" } else { "" };
            remarks.push(format!("after {}{more}", numbers.join(", ")));
        }
        remarks.extend(self.passes_with.map(|last| format!("one commit with {}", last + 1)));
        if self.is_for_person {
            remarks.push("for a person".to_owned());
        }
        remarks
    }

    /// Its remarks, each in brackets and after a space.
    pub fn remarks_in_brackets(&self) -> String {
        self.remarks().iter().map(|remark| format!(" [{remark}]")).collect()
    }
}

/// A title for a place in which the item's number stands before it, so without a label such as "Task 3:" that has the
/// same number. Any other label stays, since the user looks for it in the plan.
pub fn title_beside(number: usize, title: &str) -> &str {
    identity::split_label(title).filter(|(own, _)| *own == number).map_or(title, |(_, bare)| bare)
}

pub fn id_of(step: &StepId) -> ItemId {
    ItemId(step.as_str()[..SHORT_DIGEST].to_owned())
}

impl Listing {
    pub fn of_plan(text: Arc<str>) -> Self {
        let Outline { steps, items, parents, checks, has_parallel_marks, warnings, refusal } = Outline::parse(&text);
        let entry = |item: outline::Item| Listed {
            id: id_of(&item.id),
            title: item.title,
            text: item.source,
            is_finished: item.status != ItemMark::Open,
            depends_on: item.depends_on,
            boxes: item.boxes,
            own_check: command_line::all_of(&item.checks),
            is_for_person: item.is_for_person,
            passes_with: item.passes_with,
            wave: item.wave,
            files: OnceLock::new(),
            wording: OnceLock::new(),
        };
        let (ambiguous, others): (Vec<_>, Vec<_>) =
            warnings.iter().partition(|warning| matches!(warning.doubt, Doubt::Ambiguous { .. }));
        let mut shown: Vec<String> =
            ambiguous.iter().chain(&others).take(SHOWN_WARNINGS).map(ToString::to_string).collect();
        if warnings.len() > SHOWN_WARNINGS {
            shown.push(format!("The plan has {} more warnings.", warnings.len() - SHOWN_WARNINGS));
        }
        Self {
            entries: items.into_iter().map(entry).collect(),
            check: command_line::all_of(&checks),
            warnings: shown,
            is_ambiguous: !ambiguous.is_empty(),
            ticked: steps.into_iter().filter(|step| step.ticked).collect(),
            text,
            refusal,
            has_parallel_marks,
            parents,
        }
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
                is_for_person: false,
                passes_with: None,
                wave: 0,
                files: OnceLock::new(),
                wording: OnceLock::new(),
            });
            lines.push(format!("- {}", task.title));
        }
        listing.text = lines.join("\n").into();
        listing
    }

    /// The ids of the open entries that these items have done.
    pub fn done_by(&self, owed: &[OwedTick]) -> Vec<ItemId> {
        let open: HashMap<_, _> = self.entries.iter().filter(|it| !it.is_finished).map(|it| (&it.id, it)).collect();
        let is_done = |owed: &&OwedTick| open.get(&owed.id).is_some_and(|it| it.has_wording(owed.wording.as_ref()));
        owed.iter().filter(is_done).map(|owed| owed.id.clone()).collect()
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
        outline::with_ticks(&self.text, &self.boxes_of(ids, true), true)
    }

    /// The plan's text with the boxes of these items open.
    pub fn with_open_boxes(&self, ids: &[ItemId]) -> String {
        outline::with_ticks(&self.text, &self.boxes_of(ids, false), false)
    }

    pub fn without_ticks(&self) -> String {
        outline::without_ticks(&self.text, &self.ticked)
    }

    /// Brings `items` up to date with this listing. Returns the index of the item for each entry.
    pub fn update(&self, items: &mut Vec<Item>) -> Vec<usize> {
        let mut indices = identity::recognise(&self.entries, items);
        let listed: HashSet<usize> = indices.iter().flatten().copied().collect();
        for (index, item) in items.iter_mut().enumerate() {
            let is_untouched = item.state.is_due() || item.state.is_left_to_user();
            if !listed.contains(&index) && item.kind == ItemKind::Planned && is_untouched {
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
            item.position = position;
            // Work stands for the words that it began with, until its entry is ticked.
            let is_bound = item.state == ItemState::Working || (item.state == ItemState::Done && !entry.is_finished);
            if !is_bound {
                item.wording = Some(entry.wording().clone());
            }
            if entry.has_wording(item.wording.as_ref()) {
                item.title.clone_from(&entry.title);
            }
            match item.state {
                ItemState::Working | ItemState::Done => {}
                // Its boxes have yet to be opened again.
                ItemState::Dropped if item.is_ticked => {}
                _ if entry.is_finished => item.state = ItemState::AlreadyDone,
                ItemState::AlreadyDone | ItemState::Gone | ItemState::HeldUp(_) | ItemState::Lost(_) => {
                    item.state = ItemState::Waiting;
                }
                _ => {}
            }
        }
        let indices: Vec<usize> = indices.into_iter().flatten().collect();
        for (entry, &index) in self.entries.iter().zip(&indices) {
            items[index].depends_on = entry.depends_on.iter().map(|&position| indices[position]).collect();
        }
        indices
    }

    /// The boxes that change if those of these items that are still listed are `ticked`, or unticked. A parent is ticked
    /// with its last child, and unticked with any.
    pub fn boxes_of(&self, ids: &[ItemId], ticked: bool) -> Vec<StepId> {
        let ids: HashSet<&ItemId> = ids.iter().collect();
        let is_named = |entry: &Listed| ids.contains(&entry.id);
        let mut boxes: Vec<StepId> =
            self.entries.iter().filter(|it| is_named(it)).flat_map(|it| it.boxes.clone()).collect();
        for Parent { step, children } in &self.parents {
            let children = &self.entries[children.clone()];
            if children.iter().any(is_named) && (!ticked || children.iter().all(|it| it.is_finished || is_named(it))) {
                boxes.push(step.clone());
            }
        }
        boxes
    }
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
