//! The one parser that turns a plan's Markdown into steps and items.
//!
//! A step is what gets ticked: a box, or a task that has no box. An item is a piece of work that can be handed over on
//! its own: a task heading with all that stands under it, or else a top-level box with the boxes nested in it.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::blocks::{Block, BlockKind, Blocks};
use super::checks::{self, CheckLine};
use crate::text::Digest;

/// Names a step by its text and headings, so that it stays the same when the plan is edited around it.
///
/// Steps that read the same under the same headings are told apart by their order. Adding or deleting one of them gives
/// them all new ids, because nothing shows which of them is which.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StepId(Digest);

impl StepId {
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Step {
    pub id: StepId,
    /// The step's first line, without its box or its list marker.
    pub text: String,
    /// The headings that the step stands under, outermost first. The plan's title is not among them.
    pub headings: Vec<String>,
    /// How many list entries the step is nested in.
    pub depth: usize,
    /// The offset of the byte between the box's brackets, if the step has a box.
    pub box_offset: Option<usize>,
    /// Whether the box is ticked in the text.
    pub ticked: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item {
    pub id: StepId,
    pub title: String,
    /// The item's whole Markdown.
    pub source: String,
    /// The offset in the plan of the byte between the brackets, for each of the item's boxes.
    pub box_offsets: Vec<usize>,
    /// Whether the item has boxes, and all of them are ticked.
    pub finished: bool,
    /// The commands of its own `Check:` lines.
    pub checks: Vec<String>,
}

/// A reason to doubt that the steps are the ones that the plan's author meant. Lines count from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Warning {
    #[error("Line {line}: a fence inside a fence of the same length may hide later steps. Make the outer one longer.")]
    NestedFence { line: usize },
    #[error("Line {line}: this code fence is never closed, so no step after it is tracked.")]
    UnclosedFence { line: usize },
    #[error("Line {line}: boxes outside the tasks are not tracked.")]
    BoxOutsideTasks { line: usize },
    #[error("Line {line}: this check is not run. To have it run, give only commands, each in backticks.")]
    CheckIsProse { line: usize },
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Outline {
    pub steps: Vec<Step>,
    pub items: Vec<Item>,
    /// The commands that the plan names as checks outside its items.
    pub checks: Vec<String>,
    pub warnings: Vec<Warning>,
}

impl Outline {
    pub fn parse(plan: &str) -> Self {
        let Blocks { blocks, fence_warning } = Blocks::parse(plan);
        let ids = identify(&blocks);
        let mut outline = Self { warnings: Vec::from_iter(fence_warning), ..Self::default() };
        let roots = item_roots(&blocks);
        for &root in &roots {
            let inside =
                root..root + blocks[root..].partition_point(|block| block.range.start < blocks[root].range.end);
            let boxes: Vec<usize> = inside.filter(|&index| blocks[index].is_box()).collect();
            if boxes.is_empty() {
                outline.steps.push(step(&blocks[root], &ids[root]));
            }
            for &index in &boxes {
                outline.steps.push(step(&blocks[index], &ids[index]));
            }
            outline.items.push(Item {
                id: ids[root].clone(),
                title: blocks[root].text.clone(),
                source: plan[blocks[root].range.clone()].trim_end().to_owned(),
                box_offsets: boxes.iter().filter_map(|&index| blocks[index].box_offset()).collect(),
                finished: !boxes.is_empty() && boxes.iter().all(|&index| blocks[index].is_ticked()),
                checks: Vec::new(),
            });
        }
        for CheckLine { offset, commands } in checks::lines_in(plan) {
            if commands.is_empty() {
                outline.warnings.push(Warning::CheckIsProse { line: super::blocks::line_at(plan, offset) });
            }
            let nearest = roots.partition_point(|&root| blocks[root].range.end <= offset);
            match roots.get(nearest).filter(|&&root| blocks[root].range.contains(&offset)) {
                Some(_) => outline.items[nearest].checks.extend(commands),
                None => outline.checks.extend(commands),
            }
        }
        if let Some(stray) = boxes_outside(&blocks, &roots).find(|block| !block.is_ticked()) {
            outline.warnings.push(Warning::BoxOutsideTasks { line: super::blocks::line_at(plan, stray.range.start) });
        }
        outline
    }

    pub fn step(&self, id: &StepId) -> Option<&Step> {
        self.steps.iter().find(|step| step.id == *id)
    }
}

/// The id of every box in the plan, also of those that are no steps.
pub(super) fn box_ids(plan: &str) -> Vec<StepId> {
    let blocks = Blocks::parse(plan).blocks;
    blocks.iter().zip(identify(&blocks)).filter(|(block, _)| block.is_box()).map(|(_, id)| id).collect()
}

fn step(block: &Block, id: &StepId) -> Step {
    Step {
        id: id.clone(),
        text: block.text.clone(),
        headings: block.headings.clone(),
        depth: block.parents.len(),
        box_offset: block.box_offset(),
        ticked: block.is_ticked(),
    }
}

/// Gives each block its id.
fn identify(blocks: &[Block]) -> Vec<StepId> {
    let name = |block: &Block| {
        let name = [block.headings.join("\n"), block.parents.join("\n"), block.text.clone()].join("\r");
        // In `- - [ ] a` the box is a part of its parent's line, and ticking it must not change its id.
        name.replace("[x]", "[ ]").replace("[X]", "[ ]").replace("[\t]", "[ ]")
    };
    let names: Vec<String> = blocks.iter().map(name).collect();
    let mut totals: HashMap<&str, usize> = HashMap::new();
    let mut places = Vec::new();
    for name in &names {
        let total = totals.entry(name).or_default();
        places.push(*total);
        *total += 1;
    }
    let id = |(name, place): (&String, usize)| StepId(Digest::of(format!("{name}\r{place}/{}", totals[&**name])));
    names.iter().zip(places).map(id).collect()
}

/// The blocks that are the plan's items. The first shape that the plan has decides.
fn item_roots(blocks: &[Block]) -> Vec<usize> {
    let tasks = outermost(blocks, |block| is_numbered_heading(block, "task"));
    if !tasks.is_empty() {
        return tasks;
    }
    let is_numbered = |block: &Block| block.kind == BlockKind::Numbered || is_numbered_heading(block, "");
    let listed_work = |block: &Block| is_numbered(block) && stands_under(block, &["steps", "tasks", "implementation"]);
    let is_criterion = |block: &Block| stands_under(block, &["criteria", "definition of done"]);
    let step_headings = outermost(blocks, |block| is_numbered_heading(block, "step"));
    if !step_headings.is_empty() && boxes_outside(blocks, &step_headings).all(is_criterion) {
        return step_headings;
    }
    let boxes = outermost(blocks, Block::is_box);
    if !boxes.iter().all(|&index| is_criterion(&blocks[index])) {
        return boxes;
    }
    let shapes = [
        outermost(blocks, |block| listed_work(block) && !is_criterion(block)),
        boxes,
        outermost(blocks, |block| is_numbered_heading(block, "phase")),
        outermost(blocks, |block| is_numbered_heading(block, "")),
        outermost(blocks, is_numbered),
    ];
    shapes.into_iter().find(|roots| !roots.is_empty()).unwrap_or_default()
}

/// The indices of the wanted blocks, less those that lie inside another of them.
fn outermost(blocks: &[Block], is_wanted: impl Fn(&Block) -> bool) -> Vec<usize> {
    let mut found = Vec::new();
    let mut covered_to = 0;
    for (index, block) in blocks.iter().enumerate() {
        if block.range.start >= covered_to && is_wanted(block) {
            found.push(index);
            covered_to = block.range.end;
        }
    }
    found
}

fn boxes_outside<'a>(blocks: &'a [Block], roots: &[usize]) -> impl Iterator<Item = &'a Block> {
    let ranges: Vec<Range<usize>> = roots.iter().map(|&root| blocks[root].range.clone()).collect();
    blocks.iter().filter(move |block| {
        let nearest = ranges.get(ranges.partition_point(|range| range.end <= block.range.start));
        block.is_box() && !nearest.is_some_and(|range| range.contains(&block.range.start))
    })
}

/// With the word "task" this accepts `Task 3: Parse` and `**Task #3**`. With no word it accepts `3. Parse` and `3.1 Parse`.
fn is_numbered_heading(block: &Block, word: &str) -> bool {
    if block.kind != BlockKind::Heading {
        return false;
    }
    let text = block.text.trim_start_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    let Some(number) = text.strip_prefix(word).map(|rest| rest.trim_start_matches([' ', '#'])) else { return false };
    let after_number = number.trim_start_matches(|c: char| c.is_ascii_digit());
    after_number.len() < number.len() && (!word.is_empty() || after_number.starts_with(['.', ')', ':']))
}

fn stands_under(block: &Block, words: &[&str]) -> bool {
    block.headings.iter().any(|heading| words.iter().any(|word| heading.to_lowercase().contains(word)))
}
