//! Chooses the blocks of a Markdown plan that are its items.
//!
//! The structure decides: numbered headings with one noun are a series in any language. English words only break ties.

use std::collections::{BTreeMap, HashSet};

use super::blocks::{Block, BlockKind};
use super::wording;

/// A plan with more series than this has only its longest ones compared.
const MOST_SERIES: usize = 30;

/// The indices of blocks that are numbered alike. None of them lies inside another.
#[derive(Debug, Clone, Default)]
pub(super) struct Series {
    pub roots: Vec<usize>,
    /// A list and a series of bare numbers have none.
    pub noun: String,
    is_list: bool,
}

#[derive(Debug, Default)]
pub(super) struct Shape {
    pub roots: Vec<usize>,
    /// The roots are boxes, and not headings or the entries of a numbered list.
    pub is_of_boxes: bool,
    /// These blocks could as well be the items.
    pub rival: Option<Vec<usize>>,
    /// Every series of headings, whether or not it was chosen.
    pub series: Vec<Series>,
}

/// How sure it is that a series lists the work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Certainty {
    PlainList,
    Numbered,
    /// It has boxes, or stands under a heading such as "Steps".
    Marked,
    NounOfWork,
    Tasks,
}

pub(super) fn choose(blocks: &[Block]) -> Shape {
    let series = series_of_headings(blocks);
    let is_work = |block: &Block| block.is_box() && !is_criterion(block);
    let boxes = outermost(blocks, is_work);
    let (best, rival) = best_series(blocks, &series, boxes.is_empty());
    let shape = match best {
        Some(best) if boxes.is_empty() => Shape { roots: best.roots, rival, ..Shape::default() },
        Some(best) => series_or_boxes(blocks, best, rival, boxes),
        None if boxes.is_empty() => {
            Shape { roots: outermost(blocks, Block::is_box), is_of_boxes: true, ..Shape::default() }
        }
        None => Shape { roots: boxes, is_of_boxes: true, ..Shape::default() },
    };
    Shape { series, ..shape }
}

/// A box with an id of its own is a task, whatever it stands under.
fn is_criterion(block: &Block) -> bool {
    let has_id = block.is_box() && block.label.as_ref().is_some_and(|label| label.is_firm && label.id.contains('.'));
    !has_id && block.headings.iter().any(|heading| wording::heads_criteria(heading))
}

fn stands_under_work(block: &Block) -> bool {
    block.headings.iter().any(|heading| wording::heads_work(heading))
}

/// The indices of the wanted blocks, less those that lie inside another of them.
pub(super) fn outermost(blocks: &[Block], is_wanted: impl Fn(&Block) -> bool) -> Vec<usize> {
    without_inner(blocks, (0..blocks.len()).filter(|&index| is_wanted(&blocks[index])))
}

pub(super) fn without_inner(blocks: &[Block], indices: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let mut found: Vec<usize> = Vec::new();
    for index in indices {
        if found.last().is_none_or(|&last| !blocks[last].contains(&blocks[index])) {
            found.push(index);
        }
    }
    found
}

/// The position among `roots` of the one that holds this offset.
pub(super) fn root_at(blocks: &[Block], roots: &[usize], offset: usize) -> Option<usize> {
    let nearest = roots.partition_point(|&root| blocks[root].range.end <= offset);
    roots.get(nearest).filter(|&&root| blocks[root].range.contains(&offset)).map(|_| nearest)
}

/// The positions among `outer` of those that hold one of `inner`.
fn holders(blocks: &[Block], outer: &[usize], inner: &[usize]) -> HashSet<usize> {
    inner.iter().filter_map(|&index| root_at(blocks, outer, blocks[index].range.start)).collect()
}

fn lies_inside(blocks: &[Block], inner: &[usize], outer: &[usize]) -> bool {
    inner.iter().all(|&index| root_at(blocks, outer, blocks[index].range.start).is_some())
}

fn has_unique_ids(blocks: &[Block], indices: &[usize]) -> bool {
    let labels = indices.iter().filter_map(|&index| blocks[index].label.as_ref());
    let mut seen = HashSet::new();
    labels.into_iter().all(|label| seen.insert((&label.noun, &label.id)))
}

fn series_of_headings(blocks: &[Block]) -> Vec<Series> {
    let mut by_noun: BTreeMap<(&str, usize), Vec<usize>> = BTreeMap::new();
    for (index, block) in blocks.iter().enumerate() {
        if let Some(label) = block.label.as_ref().filter(|_| block.kind == BlockKind::Heading) {
            let level = if label.noun.is_empty() { label.id.matches('.').count() } else { 0 };
            by_noun.entry((&label.noun, level)).or_default().push(index);
        }
    }
    let mut all = Vec::new();
    for ((noun, _), indices) in by_noun {
        let roots = without_inner(blocks, indices);
        let labels: Vec<_> = roots.iter().filter_map(|&root| blocks[root].label.as_ref()).collect();
        // "Python 2 support" and "Python 3 support" are no series, and nor are "1. Context" and "2. Approach".
        let is_counted = labels[0].is_first() || labels.iter().all(|label| label.is_firm);
        let are_chapters = noun.is_empty() && roots.iter().any(|&root| wording::heads_chapter(&blocks[root].text));
        let is_series = wording::is_noun_of_work(noun) || (roots.len() > 1 && is_counted);
        if is_series && !are_chapters {
            all.push(Series { roots, noun: noun.to_owned(), is_list: false });
        }
    }
    all.sort_by_key(|series| std::cmp::Reverse(series.roots.len()));
    all.truncate(MOST_SERIES);
    all
}

impl Series {
    fn certainty(&self, blocks: &[Block]) -> Certainty {
        let has_box =
            |&root: &usize| blocks[root + 1..].iter().take_while(|it| blocks[root].contains(it)).any(Block::is_box);
        let first = &blocks[self.roots[0]];
        if self.noun == wording::TASK {
            Certainty::Tasks
        } else if wording::is_noun_of_work(&self.noun) && self.roots.len() > 1 {
            Certainty::NounOfWork
        } else if stands_under_work(first) || self.roots.iter().any(has_box) {
            Certainty::Marked
        } else if self.is_list && first.label.as_ref().is_none_or(|label| !label.is_firm) {
            Certainty::PlainList
        } else {
            Certainty::Numbered
        }
    }

    /// Its headings may only gather the real tasks.
    fn may_be_groups(&self) -> bool {
        self.noun.is_empty() || self.noun == wording::PHASE
    }
}

/// The series that lists the work, and one that might as well. With boxes in the plan, no numbered list is the work.
fn best_series(blocks: &[Block], series: &[Series], takes_lists: bool) -> (Option<Series>, Option<Vec<usize>>) {
    if let Some(tasks) = series.iter().find(|series| series.noun == wording::TASK) {
        return (Some(tasks.clone()), None);
    }
    let is_inner = |inner: &Series| {
        series.iter().any(|outer| outer.roots != inner.roots && lies_inside(blocks, &inner.roots, &outer.roots))
    };
    let mut candidates: Vec<Series> = series.iter().filter(|series| !is_inner(series)).cloned().collect();
    if takes_lists {
        candidates.extend(numbered_lists(blocks, &candidates));
    }
    candidates.sort_by_cached_key(|series| (series.certainty(blocks), !series.is_list, series.roots.len()));
    let Some(best) = candidates.pop() else { return (None, None) };
    let is_rival =
        |other: &Series| other.certainty(blocks) == best.certainty(blocks) || (best.is_list && !other.is_list);
    let mut rival = candidates.into_iter().rfind(is_rival).map(|other| other.roots);
    if best.certainty(blocks) == Certainty::PlainList {
        let first_headings = &blocks[best.roots[0]].headings;
        let first_list = best.roots.iter().copied().filter(|&root| blocks[root].headings == *first_headings);
        rival = rival.or(Some(first_list.collect())).filter(|rival| *rival != best.roots);
    }
    (Some(innermost_tasks(blocks, series, best)), rival)
}

/// The entries outside those series: the ones under a heading such as "Steps", or else all.
fn numbered_lists(blocks: &[Block], series: &[Series]) -> Option<Series> {
    let is_outside = |block: &Block| series.iter().all(|it| root_at(blocks, &it.roots, block.range.start).is_none());
    let is_entry = |block: &Block| block.kind == BlockKind::Numbered && !is_criterion(block) && is_outside(block);
    let marked = outermost(blocks, |block| is_entry(block) && stands_under_work(block));
    let roots = if marked.is_empty() { outermost(blocks, is_entry) } else { marked };
    (!roots.is_empty()).then(|| Series { roots, noun: String::new(), is_list: true })
}

/// Headings that are counted through the whole plan are its tasks, and those above them only gather them. Headings that
/// begin anew under each outer one are parts of that.
fn innermost_tasks(blocks: &[Block], series: &[Series], mut chosen: Series) -> Series {
    while let Some(inner) = series.iter().find(|inner| {
        let is_in_each = holders(blocks, &chosen.roots, &inner.roots).len() == chosen.roots.len();
        inner.roots != chosen.roots
            && lies_inside(blocks, &inner.roots, &chosen.roots)
            && has_unique_ids(blocks, &inner.roots)
            && (is_in_each || (chosen.may_be_groups() && wording::is_noun_of_work(&inner.noun)))
    }) {
        chosen = inner.clone();
    }
    chosen
}

fn series_or_boxes(blocks: &[Block], series: Series, rival: Option<Vec<usize>>, boxes: Vec<usize>) -> Shape {
    let is_inside = |&index: &usize| root_at(blocks, &series.roots, blocks[index].range.start).is_some();
    let inside: Vec<usize> = boxes.iter().copied().filter(is_inside).collect();
    let certainty = series.certainty(blocks);
    let label_of = |&index: &usize| blocks[index].label.as_ref().filter(|label| label.is_firm);
    let of_boxes = |rival| Shape { roots: boxes.clone(), is_of_boxes: true, rival, ..Shape::default() };
    let of_series = |rival| Shape { roots: series.roots.clone(), rival, ..Shape::default() };
    if certainty == Certainty::Tasks {
        return of_series(None);
    }
    if !inside.is_empty() {
        let have_ids = inside.iter().filter_map(label_of).count() * 2 > inside.len() && has_unique_ids(blocks, &inside);
        let is_lone = series.roots.len() == 1 && inside.len() < boxes.len();
        return if have_ids || is_lone || series.may_be_groups() { of_boxes(None) } else { of_series(rival) };
    }
    // The headings may only give the details of a list of boxes.
    let repeat_series = boxes.iter().filter_map(label_of).any(|label| label.noun == series.noun);
    if repeat_series || series.roots.len() == 1 || boxes.iter().any(|&index| stands_under_work(&blocks[index])) {
        of_boxes(None)
    } else if boxes[0] < series.roots[0] && certainty < Certainty::Marked {
        of_boxes(Some(series.roots.clone()))
    } else if series.noun.is_empty() && certainty < Certainty::Marked {
        of_series(Some(boxes.clone()))
    } else {
        of_series(rival)
    }
}
