//! The one reader of plans. Whatever tool a plan comes from, it becomes the same steps and items.
//!
//! A step is what gets ticked: a box, a status, or a task that has neither. An item is a piece of work that can be handed
//! over on its own.
//!
//! | The plan is | Its items are found by |
//! |---|---|
//! | JSON, or Markdown with `todos` in its front matter | `records` |
//! | Markdown with `<task>` elements | `elements` |
//! | Any other Markdown | `sections`, among the `blocks` that `shape` chooses |

mod blocks;
mod checks;
mod dependencies;
mod elements;
mod label;
mod lines;
mod names;
mod problems;
mod records;
mod sections;
mod shape;
#[cfg(test)]
mod tests;
mod tidy;
mod together;
mod tree;
mod wording;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::problems::{Doubt, Refusal, SHAPES, Warning};
pub(super) use self::sections::box_ids;
use self::tidy::Tidied;
pub(super) use self::tidy::is_nested_too_deeply;
pub use self::together::{is_same_file, named_files};
use crate::text::Digest;

pub const MOST_ITEMS: usize = 20_000;
pub const MOST_DEPENDENCIES: usize = 200_000;
/// Lists, quotes, and the values of JSON and YAML may be nested this deeply.
pub const MOST_NESTING: usize = 64;

/// Names a step by its text and headings, or by the plan's own id, so that it stays the same when the plan is edited.
///
/// Steps that read the same under the same headings are told apart by their order. Adding or deleting one of them gives
/// them all new ids, because nothing shows which of them is which.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StepId(Digest);

impl StepId {
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// One id for each name.
    fn of_each(names: &[String]) -> Vec<Self> {
        let mut totals: HashMap<&str, usize> = HashMap::new();
        let mut places = Vec::new();
        for name in names {
            let total = totals.entry(name).or_default();
            places.push(*total);
            *total += 1;
        }
        let id = |(name, place): (&String, usize)| Self(Digest::of(format!("{name}\r{place}/{}", totals[&**name])));
        names.iter().zip(places).map(id).collect()
    }
}

/// The bytes of a plan that hold a step's status, such as those between a box's brackets.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mark {
    pub range: Range<usize>,
    open: &'static str,
    ticked: &'static str,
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
    pub mark: Option<Mark>,
    /// Whether the text has it as finished, or as cancelled.
    pub ticked: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item {
    pub id: StepId,
    pub title: String,
    /// All that the plan says of the item.
    pub source: String,
    /// The number of its first line, counted from 1.
    pub line: usize,
    /// The steps that are ticked with it, apart from those that are cancelled.
    pub boxes: Vec<StepId>,
    pub status: ItemMark,
    /// The commands of its own `Check:` lines.
    pub checks: Vec<String>,
    /// The positions of the items that must be done first.
    pub depends_on: Vec<usize>,
    pub is_for_person: bool,
    /// It writes tests that fail until the item at this position is done.
    pub passes_with: Option<usize>,
    /// Where a plan marks items as parallel, only those of one wave may run together. Otherwise all are of the first.
    pub wave: usize,
}

/// How an item stands in the plan's text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ItemMark {
    Open,
    Finished,
    Cancelled,
}

/// A box that only gathers the items at these positions, as "1." does "1.1" and "1.2".
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Parent {
    pub step: StepId,
    pub children: Range<usize>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Outline {
    pub steps: Vec<Step>,
    pub items: Vec<Item>,
    pub parents: Vec<Parent>,
    /// The commands that the plan names as checks outside its items.
    pub checks: Vec<String>,
    pub has_parallel_marks: bool,
    /// They are in the order of their lines.
    pub warnings: Vec<Warning>,
    /// A plan that is refused has nothing else.
    pub refusal: Option<Refusal>,
}

impl Item {
    fn new(id: StepId, title: String, source: String, line: usize) -> Self {
        Self {
            id,
            is_for_person: wording::is_for_person(&title),
            title,
            source,
            line,
            boxes: Vec::new(),
            status: ItemMark::Open,
            checks: Vec::new(),
            depends_on: Vec::new(),
            passes_with: None,
            wave: 0,
        }
    }
}

impl Outline {
    pub fn parse(plan: &str) -> Self {
        Self::read(plan).unwrap_or_else(|refusal| Self { refusal: Some(refusal), ..Self::default() })
    }

    fn read(plan: &str) -> Result<Self, Refusal> {
        let mut outline = if records::is_json(plan) {
            records::of_json(plan)?
        } else {
            let tidied = Tidied::of(plan)?;
            match records::of_front_matter(&tidied)?.or_else(|| elements::read(&tidied)) {
                Some(outline) => outline,
                None => sections::read(&tidied)?,
            }
        };
        if outline.items.len() > MOST_ITEMS {
            return Err(Refusal::TooManyItems);
        }
        wording::join_failing_tests(&mut outline.items);
        dependencies::finish(&mut outline);
        together::number_waves(&mut outline);
        outline.warnings.sort_by_key(|warning| warning.line);
        outline.warnings.dedup();
        Ok(outline)
    }

    pub fn step(&self, id: &StepId) -> Option<&Step> {
        self.steps.iter().find(|step| step.id == *id)
    }

    /// What must be written, and where, for these steps to be ticked or unticked.
    pub fn edits(&self, ids: &[StepId], ticked: bool) -> Vec<(Range<usize>, &'static str)> {
        let ids: HashSet<&StepId> = ids.iter().collect();
        edits_of(self.steps.iter().filter(|step| step.ticked != ticked && ids.contains(&step.id)), ticked)
    }
}

fn edits_of<'a>(steps: impl Iterator<Item = &'a Step>, ticked: bool) -> Vec<(Range<usize>, &'static str)> {
    let marks = steps.filter_map(|step| step.mark.clone());
    let mut edits: Vec<_> = marks.map(|mark| (mark.range, if ticked { mark.ticked } else { mark.open })).collect();
    edits.sort_by_key(|(range, _)| range.start);
    edits
}

fn edited(plan: &str, edits: Vec<(Range<usize>, &str)>) -> String {
    let (mut changed, mut copied) = (String::new(), 0);
    for (range, word) in edits {
        changed.extend([&plan[copied..range.start], word]);
        copied = range.end;
    }
    changed + &plan[copied..]
}

/// The plan with these steps ticked or unticked. No other byte changes.
pub fn with_ticks(plan: &str, ids: &[StepId], ticked: bool) -> String {
    edited(plan, Outline::parse(plan).edits(ids, ticked))
}

/// The plan with these steps unticked, which must have been read from this very text.
pub fn without_ticks(plan: &str, steps: &[Step]) -> String {
    edited(plan, edits_of(steps.iter(), false))
}
