//! Tells which of a run's items each entry of the plan is, however the user has edited the plan meanwhile.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::listing::Listed;
use super::{Item, ItemKind, ItemState};
use crate::text::Digest;

const WORDING_DIGITS: usize = 12;

/// A digest of what an entry asks for. Its ticks, its spacing and the number in its title make no difference.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wording(String);

impl Wording {
    pub(super) fn of(title: &str, text: &str) -> Self {
        let label = title[..title.len() - without_label(title).len()].trim_end();
        let mut text = text.replacen(label, "", 1);
        for mark in ["[x]", "[X]", "[~]", "[/]"] {
            text = text.replace(mark, "[ ]");
        }
        let words: Vec<&str> = text.split_whitespace().collect();
        Self(Digest::of(words.join(" ")).as_str()[..WORDING_DIGITS].to_owned())
    }
}

/// Returns the number and the rest of a title that has a label, such as "Task 3: Parse dates".
pub(super) fn split_label(title: &str) -> Option<(usize, &str)> {
    let (word, rest) = title.split_at(title.find(|letter: char| letter.is_ascii_digit())?);
    let (digits, rest) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit())?);
    let word = word.trim_end_matches([' ', '-', '#']).to_lowercase();
    let after_mark = rest.trim_start().strip_prefix([':', '.', ')', '-', '–', '—']).filter(|it| it.starts_with(' '));
    let bare = match &*word {
        "task" | "step" | "item" | "phase" | "story" | "" => after_mark,
        "t" | "us" => after_mark.or(rest.strip_prefix(' ')),
        _ => None,
    };
    Some((digits.parse().ok()?, bare.map(str::trim_start).filter(|bare| !bare.is_empty())?))
}

fn without_label(title: &str) -> &str {
    split_label(title).map_or(title, |(_, bare)| bare)
}

/// Returns the index of the known item that each entry is. The surest sign is tried first, on all entries.
pub(super) fn recognise(entries: &[Listed], items: &[Item]) -> Vec<Option<usize>> {
    let redone: HashSet<usize> = items.iter().filter_map(|item| item.redoes).collect();
    let planned = items.iter().zip(0..).filter(|(item, at)| item.kind == ItemKind::Planned && !redone.contains(at));
    let mut unmatched: Vec<usize> = planned.map(|(_, index)| index).collect();
    let by_id: HashMap<_, usize> = unmatched.iter().map(|&index| (&items[index].id, index)).collect();
    let unchanged = |entry: &Listed| {
        by_id.get(&entry.id).copied().filter(|&index| entry.has_wording(items[index].wording.as_ref()))
    };
    let mut indices: Vec<Option<usize>> = entries.iter().map(unchanged).collect();
    let matched: HashSet<usize> = indices.iter().flatten().copied().collect();
    unmatched.retain(|index| !matched.contains(index));
    unmatched.sort_by_key(|&index| (items[index].state == ItemState::Gone, items[index].position));

    for is_same in [has_moved, has_same_id, has_same_title, is_reworded] {
        for (position, entry) in entries.iter().enumerate() {
            if indices[position].is_none()
                && let Some(found) = unmatched.iter().position(|&index| is_same(&items[index], entry, position))
            {
                indices[position] = Some(unmatched.remove(found));
            }
        }
    }
    indices
}

/// A ticked item takes its tick along, so an open entry elsewhere is other work, even in the same words.
fn may_be_elsewhere(item: &Item, entry: &Listed) -> bool {
    !(item.state == ItemState::Done && item.is_ticked) || entry.is_finished
}

fn has_moved(item: &Item, entry: &Listed, _position: usize) -> bool {
    item.wording.as_ref() == Some(entry.wording()) && may_be_elsewhere(item, entry)
}

/// An id may be no more than a number, which a new entry has taken over.
fn has_same_id(item: &Item, entry: &Listed, _position: usize) -> bool {
    item.id == entry.id
}

fn has_same_title(item: &Item, entry: &Listed, _position: usize) -> bool {
    without_label(&item.title) == without_label(&entry.title) && may_be_elsewhere(item, entry)
}

/// This is only a guess, so it is made only for an item that has been tried and is not done. If the guess is wrong, the
/// entry is still not ticked before it has been worked on in its own words.
fn is_reworded(item: &Item, entry: &Listed, position: usize) -> bool {
    let is_at_work = item.state == ItemState::Working;
    let is_unfinished = is_at_work || item.state.is_set_aside() || (item.state.is_due() && item.tries > 0);
    let number = |title| split_label(title).map(|(number, _)| number);
    let has_same_label = || number(&item.title).is_some_and(|own| number(&entry.title) == Some(own));
    is_unfinished
        && (entry.title.contains(without_label(&item.title))
            || (item.position == position && (is_at_work || has_same_label())))
}
