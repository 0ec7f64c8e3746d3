//! Finds the parts of a plan's Markdown that may be steps: headings, boxes and the entries of numbered lists.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Tag, TagEnd};

use super::label::Label;
use super::tidy::Tidied;
use super::{Doubt, MOST_NESTING, Refusal, Warning};
use crate::features::plan::markdown::{Fence, first_line};

/// Only this many of the list entries around a block are a part of its identity, so deep nesting stays cheap.
const MOST_PARENTS: usize = 8;
/// A heading or a list entry is cut to this many characters where it is the context of other blocks.
const LONGEST_CONTEXT: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum BlockKind {
    Heading,
    /// An entry of a top-level numbered list that has no box.
    Numbered,
    /// `offset` is that of the byte between the brackets.
    Box {
        offset: usize,
        ticked: bool,
    },
}

#[derive(Debug)]
pub(super) struct Block {
    pub kind: BlockKind,
    pub text: String,
    pub label: Option<Label>,
    /// The block with all that stands under it.
    pub range: Range<usize>,
    pub headings: Vec<String>,
    /// The first line of each list entry that the block is nested in.
    pub parents: Vec<String>,
}

impl Block {
    pub fn box_offset(&self) -> Option<usize> {
        match self.kind {
            BlockKind::Box { offset, .. } => Some(offset),
            _ => None,
        }
    }

    pub fn is_box(&self) -> bool {
        self.box_offset().is_some()
    }

    pub fn contains(&self, other: &Self) -> bool {
        self.range.contains(&other.range.start)
    }

    pub fn is_ticked(&self) -> bool {
        matches!(self.kind, BlockKind::Box { ticked: true, .. })
    }
}

#[derive(Default)]
pub(super) struct Blocks {
    /// They are in the order of the text.
    pub blocks: Vec<Block>,
    /// One wrong fence upsets all that follow it, so only the first is named.
    pub fence_warning: Option<Warning>,
}

impl Blocks {
    pub fn parse(tidied: &Tidied, events: &[(Event, Range<usize>)]) -> Result<Self, Refusal> {
        let plan = &*tidied.text;
        let title = title_offset(events);
        let mut found = Self::default();
        // These say what surrounds the present event: headings with their block's index, lists, and lists' entries.
        let mut headings: Vec<(HeadingLevel, usize)> = Vec::new();
        let mut lists_are_numbered: Vec<bool> = Vec::new();
        let mut entries: Vec<String> = Vec::new();
        for (index, (event, range)) in events.iter().enumerate() {
            match event {
                Event::Start(Tag::Heading { level, .. }) if entries.is_empty() && Some(range.start) != title => {
                    while let Some((_, ended)) = headings.pop_if(|(open, _)| *open >= *level) {
                        found.blocks[ended].range.end = range.start;
                    }
                    let text = first_line(&plan[range.clone()]).trim_matches(['#', ' ', '\t']);
                    found.add(BlockKind::Heading, text, range.start..plan.len(), &headings, &[]);
                    headings.push((*level, found.blocks.len() - 1));
                }
                Event::Start(Tag::List(first_number)) => lists_are_numbered.push(first_number.is_some()),
                Event::End(TagEnd::List(_)) => drop(lists_are_numbered.pop()),
                Event::Start(Tag::Item) if entries.len() == MOST_NESTING => {
                    return Err(Refusal::TooDeep(tidied.line_at(range.start)));
                }
                Event::Start(Tag::Item) => {
                    let kind = box_of_entry(plan, &events[index + 1..]);
                    let text = match kind {
                        Some(BlockKind::Box { offset, .. }) => plan.get(offset + 2..).unwrap_or_default(),
                        _ => without_list_marker(&plan[range.clone()]),
                    };
                    let text = first_line(text).trim();
                    if let Some(kind) = kind {
                        found.add(kind, text, range.clone(), &headings, &entries);
                    } else if lists_are_numbered == [true] {
                        found.add(BlockKind::Numbered, text, range.clone(), &headings, &entries);
                    }
                    entries.push(as_context(text));
                }
                Event::End(TagEnd::Item) => drop(entries.pop()),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) if found.fence_warning.is_none() => {
                    let flaw = check_fence(plan, range.clone());
                    found.fence_warning = flaw.map(|(offset, doubt)| Warning { line: tidied.line_at(offset), doubt });
                }
                _ => {}
            }
        }
        Ok(found)
    }

    fn add(
        &mut self,
        kind: BlockKind,
        text: &str,
        range: Range<usize>,
        headings: &[(HeadingLevel, usize)],
        entries: &[String],
    ) {
        let headings = headings.iter().map(|&(_, index)| as_context(&self.blocks[index].text)).collect();
        let parents = entries.iter().take(MOST_PARENTS).cloned().collect();
        self.blocks.push(Block { kind, text: text.to_owned(), label: Label::of(text), range, headings, parents });
    }
}

fn as_context(text: &str) -> String {
    text.chars().take(LONGEST_CONTEXT).collect()
}

/// The plan's title is its first heading, if that is the only one of level 1.
fn title_offset(events: &[(Event, Range<usize>)]) -> Option<usize> {
    let mut headings = events.iter().filter_map(|(event, range)| match event {
        Event::Start(Tag::Heading { level, .. }) => Some((*level, range.start)),
        _ => None,
    });
    let (level, offset) = headings.next()?;
    (level == HeadingLevel::H1 && headings.all(|(other, _)| other != level)).then_some(offset)
}

/// `events` are those that follow the start of a list's entry.
fn box_of_entry(plan: &str, events: &[(Event, Range<usize>)]) -> Option<BlockKind> {
    let (event, range) =
        events.iter().find(|(event, _)| !matches!(event, Event::Start(Tag::Paragraph | Tag::Heading { .. })))?;
    let Event::TaskListMarker(ticked) = *event else { return None };
    let offset = range.start + plan[range.start..].find('[')? + 1;
    Some(BlockKind::Box { offset, ticked })
}

fn without_list_marker(entry: &str) -> &str {
    let after_number = entry.trim_start().trim_start_matches(|c: char| c.is_ascii_digit());
    after_number.strip_prefix(['.', ')', '-', '*', '+']).unwrap_or(after_number)
}

/// Looks for signs that the fenced block at `range` does not end where its author meant it to.
fn check_fence(plan: &str, range: Range<usize>) -> Option<(usize, Doubt)> {
    let mut lines = plan[range.clone()].split_inclusive(['\n', '\r']);
    let opening_line = lines.next()?;
    let opening = Fence::on(opening_line)?;
    let mut offset = range.start + opening_line.len();
    let mut has_text = false;
    for line in lines {
        match Fence::on(line) {
            Some(fence) if fence.closes(opening) => return None,
            Some(fence) if fence.is_as_strong_as(opening) => {
                return Some((offset, Doubt::NestedFence));
            }
            _ => has_text |= !line.trim().is_empty(),
        }
        offset += line.len();
    }
    has_text.then_some((range.start, Doubt::UnclosedFence))
}
