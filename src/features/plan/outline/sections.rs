//! Makes the items of a Markdown plan from the blocks that its shape has chosen.

use std::collections::HashMap;
use std::ops::Range;

use super::blocks::{Block, BlockKind, Blocks};
use super::lines::{self, ProseLine};
use super::names::Names;
use super::shape::{self, Shape};
use super::tidy::Tidied;
use super::{Doubt, Item, ItemMark, MOST_ITEMS, Mark, Outline, Parent, Refusal, Step, StepId, Warning};
use super::{checks, dependencies, wording};
use crate::features::plan::markdown;
use crate::text;

const QUOTED_CHARACTERS: usize = 50;

/// A heading or a parent's box, and the positions of the items that it gathers.
pub(super) struct Group {
    pub block: usize,
    /// The text from its start to its first item.
    pub opening: Range<usize>,
    pub items: Range<usize>,
}

/// A Markdown plan whose items have been chosen.
pub(super) struct Sections<'a> {
    pub tidied: &'a Tidied<'a>,
    pub blocks: Vec<Block>,
    ids: Vec<StepId>,
    /// The index of each item's block.
    pub roots: Vec<usize>,
    /// They are in the order of the text.
    pub groups: Vec<Group>,
}

pub(super) fn read(tidied: &Tidied) -> Result<Outline, Refusal> {
    let events = markdown::events_from(&tidied.text, tidied.body);
    let Blocks { blocks, fence_warning } = Blocks::parse(tidied, &events)?;
    let shape = shape::choose(&blocks);
    let (roots, parents) =
        if shape.is_of_boxes { leaves(&blocks, &shape.roots) } else { (shape.roots.clone(), Vec::new()) };
    if roots.len() > MOST_ITEMS {
        return Err(Refusal::TooManyItems);
    }
    let groups = groups_of(&blocks, &roots, parents);
    let sections = Sections { tidied, ids: identify(&blocks), blocks, roots, groups };

    let mut outline = Outline { warnings: Vec::from_iter(fence_warning), ..Outline::default() };
    outline.steps = sections.steps(shape.is_of_boxes);
    outline.items = sections.roots.iter().map(|&root| sections.item(root)).collect();
    sections.add_context(&mut outline, &shape);
    sections.warn_of_the_rest(&mut outline, &shape);

    let lines = lines::of(&events);
    for (line, commands) in checks::lines_among(&lines) {
        if commands.is_empty() {
            outline.warnings.push(sections.warning(line.offset, Doubt::CheckIsProse));
        }
        match sections.item_at(line.offset) {
            Some(position) => outline.items[position].checks.extend(commands),
            None => outline.checks.extend(commands),
        }
    }
    sections.join_announced_tests(&mut outline.items, &lines);
    dependencies::read(&sections, &Names::of(&sections), &lines, &mut outline)?;
    Ok(outline)
}

/// The id of every box in the plan, also of those that are no steps.
pub(in crate::features::plan) fn box_ids(plan: &str) -> Vec<StepId> {
    let parse = |tidied: Tidied| Blocks::parse(&tidied, &markdown::events_from(&tidied.text, tidied.body));
    let blocks = Tidied::of(plan).and_then(parse).unwrap_or_default().blocks;
    blocks.iter().zip(identify(&blocks)).filter(|(block, _)| block.is_box()).map(|(_, id)| id).collect()
}

fn identify(blocks: &[Block]) -> Vec<StepId> {
    let name = |block: &Block| {
        let name = [block.headings.join("\n"), block.parents.join("\n"), block.text.clone()].join("\r");
        // In `- - [ ] a` the box is a part of its parent's line, and ticking it must not change its id.
        name.replace("[x]", "[ ]").replace("[X]", "[ ]").replace("[\t]", "[ ]")
    };
    StepId::of_each(&blocks.iter().map(name).collect::<Vec<_>>())
}

/// The indices of a block and of all that stands under it.
fn within(blocks: &[Block], root: usize) -> Range<usize> {
    root..root + blocks[root..].partition_point(|block| block.range.start < blocks[root].range.end)
}

/// A box "1." is no item if boxes such as "1.1" follow it, at any indent. Returns the items, and each such parent with
/// the positions of its items.
fn leaves(blocks: &[Block], outermost: &[usize]) -> (Vec<usize>, Vec<(usize, Range<usize>)>) {
    let label_of = |index: usize| blocks[index].label.as_ref().filter(|label| label.is_firm);
    let is_parent_of =
        |parent, child| label_of(parent).zip(label_of(child)).is_some_and(|(it, other)| it.is_parent_of(other));
    let mut due: Vec<usize> = outermost.iter().rev().copied().collect();
    let (mut roots, mut parents) = (Vec::new(), Vec::<(usize, Range<usize>)>::new());
    let mut open: Vec<usize> = Vec::new();
    while let Some(index) = due.pop() {
        open.retain(|&at| is_parent_of(parents[at].0, index) || blocks[parents[at].0].contains(&blocks[index]));
        let inner = shape::without_inner(blocks, within(blocks, index).skip(1).filter(|&it| blocks[it].is_box()));
        if inner.first().or(due.last()).is_some_and(|&next| is_parent_of(index, next)) {
            due.extend(inner.into_iter().rev());
            open.push(parents.len());
            parents.push((index, roots.len()..roots.len()));
            continue;
        }
        roots.push(index);
        for &at in &open {
            parents[at].1.end = roots.len();
        }
    }
    (roots, parents)
}

fn groups_of(blocks: &[Block], roots: &[usize], mut gathered: Vec<(usize, Range<usize>)>) -> Vec<Group> {
    for (index, heading) in blocks.iter().enumerate().filter(|(_, block)| block.kind == BlockKind::Heading) {
        let start = roots.partition_point(|&root| root <= index);
        gathered.push((index, start..roots.partition_point(|&root| blocks[root].range.start < heading.range.end)));
    }
    gathered.retain(|(_, items)| !items.is_empty());
    gathered.sort_by_key(|(block, _)| *block);
    let group = |(block, items): (usize, Range<usize>)| Group {
        block,
        opening: blocks[block].range.start..blocks[roots[items.start]].range.start,
        items,
    };
    gathered.into_iter().map(group).collect()
}

impl Sections<'_> {
    pub fn item_at(&self, offset: usize) -> Option<usize> {
        shape::root_at(&self.blocks, &self.roots, offset)
    }

    /// The innermost group in whose opening the offset lies.
    pub fn group_opened_at(&self, offset: usize) -> Option<&Group> {
        let latest = self.groups.partition_point(|group| group.opening.start <= offset).checked_sub(1)?;
        Some(&self.groups[latest]).filter(|group| group.opening.contains(&offset))
    }

    pub fn warning(&self, offset: usize, doubt: Doubt) -> Warning {
        Warning { line: self.tidied.line_at(offset), doubt }
    }

    fn source_of(&self, range: Range<usize>) -> &str {
        self.tidied.original[self.tidied.range_in_original(range)].trim_end()
    }

    fn mark_of(&self, index: usize) -> Option<Mark> {
        let offset = self.blocks[index].box_offset()?;
        Some(Mark { range: self.tidied.range_in_original(offset..offset + 1), open: " ", ticked: "x" })
    }

    fn is_cancelled(&self, index: usize) -> bool {
        self.mark_of(index).is_some_and(|mark| self.tidied.original[mark.range].trim() == "-")
    }

    fn boxes_in(&self, root: usize) -> Vec<usize> {
        within(&self.blocks, root).filter(|&index| self.blocks[index].is_box()).collect()
    }

    /// In a plan of boxes, plan mode tracks every box, also those that are no item's.
    fn steps(&self, is_of_boxes: bool) -> Vec<Step> {
        let mut indices = Vec::new();
        if is_of_boxes {
            indices.extend((0..self.blocks.len()).filter(|&index| self.blocks[index].is_box()));
        } else {
            for &root in &self.roots {
                let boxes = self.boxes_in(root);
                indices.extend(if boxes.is_empty() { vec![root] } else { boxes });
            }
        }
        let step = |index: usize| Step {
            id: self.ids[index].clone(),
            text: self.blocks[index].text.clone(),
            headings: self.blocks[index].headings.clone(),
            depth: self.blocks[index].parents.len(),
            mark: self.mark_of(index),
            ticked: self.blocks[index].is_ticked(),
        };
        indices.into_iter().map(step).collect()
    }

    fn item(&self, root: usize) -> Item {
        let (block, all_boxes) = (&self.blocks[root], self.boxes_in(root));
        let boxes: Vec<usize> = all_boxes.iter().copied().filter(|&index| !self.is_cancelled(index)).collect();
        let status = if self.is_cancelled(root) || (boxes.is_empty() && !all_boxes.is_empty()) {
            ItemMark::Cancelled
        } else if !boxes.is_empty() && boxes.iter().all(|&index| self.blocks[index].is_ticked()) {
            ItemMark::Finished
        } else {
            ItemMark::Open
        };
        let (source, line) = (self.source_of(block.range.clone()).to_owned(), self.tidied.line_at(block.range.start));
        Item {
            status,
            boxes: boxes.iter().map(|&index| self.ids[index].clone()).collect(),
            ..Item::new(self.ids[root].clone(), block.text.clone(), source, line)
        }
    }

    /// Gives each item what its parent says, and the section that has its details.
    fn add_context(&self, outline: &mut Outline, shape: &Shape) {
        for group in self.groups.iter().rev().filter(|group| self.blocks[group.block].is_box()) {
            let parent = &self.blocks[group.block];
            let own_text =
                text::preview(self.source_of(parent.range.start..group.opening.end.min(parent.range.end)), 1000);
            for item in &mut outline.items[group.items.clone()] {
                item.source += &format!("\n\nIt is a part of: {own_text}");
                if self.is_cancelled(group.block) && item.status == ItemMark::Open {
                    item.status = ItemMark::Cancelled;
                }
            }
            if !self.is_cancelled(group.block) {
                outline.parents.push(Parent { step: self.ids[group.block].clone(), children: group.items.clone() });
            }
        }
        for (heading, position) in self.detailing_headings(shape) {
            outline.items[position].source += &format!("\n\n{}", self.source_of(self.blocks[heading].range.clone()));
        }
    }

    /// For each heading with the label of a box outside it, such as "Stage B", the position of that item.
    fn detailing_headings(&self, shape: &Shape) -> HashMap<usize, usize> {
        let key_of = |index: usize| self.blocks[index].label.as_ref().map(|label| (&label.noun, &label.id));
        let boxes = self.roots.iter().zip(0..).filter(|_| shape.is_of_boxes);
        let mut position_of: HashMap<_, usize> = boxes.filter_map(|(&root, at)| Some((key_of(root)?, at))).collect();
        let headings = shape.series.iter().flat_map(|series| &series.roots).filter(|&&it| self.is_apart(it));
        headings.filter_map(|&heading| Some((heading, position_of.remove(&key_of(heading)?)?))).collect()
    }

    /// Whether the block is neither in an item nor above one.
    fn is_apart(&self, index: usize) -> bool {
        let is_group = self.groups.binary_search_by_key(&index, |group| group.block).is_ok();
        !is_group && self.item_at(self.blocks[index].range.start).is_none()
    }

    /// Warns of another reading, and of all that looks like a task and is none of the items.
    fn warn_of_the_rest(&self, outline: &mut Outline, shape: &Shape) {
        let quoted = |index: usize| text::preview(&self.blocks[index].text, QUOTED_CHARACTERS);
        let mut warn = |index: usize, doubt| outline.warnings.push(self.warning(self.blocks[index].range.start, doubt));
        if let Some(rival) = &shape.rival {
            let described = |roots: &[usize]| {
                let line = self.tidied.line_at(self.blocks[roots[0]].range.start);
                format!("the {} from “{}” in line {line}", roots.len(), quoted(roots[0]))
            };
            warn(rival[0], Doubt::Ambiguous { taken: described(&self.roots), other: described(rival) });
        }
        let is_left_out = |&index: &usize| {
            self.is_apart(index) && shape.rival.as_ref().is_none_or(|rival| rival.binary_search(&index).is_err())
        };
        let is_open_box = |&index: &usize| self.blocks[index].is_box() && !self.blocks[index].is_ticked();
        let strays: Vec<usize> = (0..self.blocks.len()).filter(is_open_box).filter(is_left_out).collect();
        for under_one_heading in strays.chunk_by(|&one, &next| self.blocks[one].headings == self.blocks[next].headings)
        {
            let first = under_one_heading[0];
            warn(first, Doubt::BoxOutsideTasks { first: quoted(first), more: under_one_heading.len() - 1 });
        }

        let detailing = self.detailing_headings(shape);
        let mut like_tasks: Vec<Vec<usize>> = shape.series.iter().map(|series| series.roots.clone()).collect();
        like_tasks.push(self.headings_without_number());
        for mut headings in like_tasks {
            headings.retain(|index| is_left_out(index) && !detailing.contains_key(index));
            if let Some(&first) = headings.first() {
                warn(first, Doubt::LeftOut { first: quoted(first), more: headings.len() - 1 });
            }
        }
    }

    /// Such as "Task: clean up" among "Task 1" and "Task 2".
    fn headings_without_number(&self) -> Vec<usize> {
        let first = self.roots.first().map(|&root| &self.blocks[root]).filter(|block| block.kind == BlockKind::Heading);
        let Some(noun) = first.and_then(|block| block.label.as_ref()).map(|label| &label.noun) else {
            return Vec::new();
        };
        let begins_with_noun = |block: &Block| {
            let lowered = block.text.to_lowercase();
            let rest = lowered.trim_start_matches(|c: char| !c.is_alphanumeric()).strip_prefix(noun);
            !noun.is_empty() && rest.is_some_and(|rest| rest.trim_start().starts_with(':'))
        };
        shape::outermost(&self.blocks, |block| block.kind == BlockKind::Heading && begins_with_noun(block))
    }

    /// A section may say that its tests are to fail. They pass once the next section is done.
    fn join_announced_tests(&self, items: &mut [Item], lines: &[ProseLine]) {
        let mut latest = None;
        for line in lines.iter().filter(|line| wording::announces_failing_tests(&line.text)) {
            let Some(tests) = self.group_opened_at(line.offset).map(|group| group.items.clone()) else { continue };
            let next = self.groups.partition_point(|group| group.items.start < tests.end);
            let sections = self.groups[next..].iter().take_while(|group| group.items.start == tests.end);
            let last = sections.last().and_then(|group| group.items.clone().rfind(|&at| !items[at].is_for_person));
            if let Some(last) = last.filter(|_| latest.replace(tests.start) != Some(tests.start)) {
                wording::join(items, tests, last);
            }
        }
    }
}
