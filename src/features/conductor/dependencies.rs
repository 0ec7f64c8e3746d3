//! Finds where a plan says that one item needs another, as in "Depends on: Task 2, Task 3" or "after task 2".

use std::collections::HashMap;

use crate::features::plan::outline::Item;

/// Every item that the rest of the sentence names is needed.
const STATEMENTS: [&[&str]; 5] =
    [&["depends", "on"], &["blocked", "by"], &["dependencies"], &["prerequisites"], &["prerequisite"]];
/// These are everyday words, so only the items that follow at once are needed.
const HINTS: [&[&str]; 4] = [&["requires"], &["needs"], &["after"], &["builds", "on"]];
const NOUNS: [&str; 4] = ["task", "step", "item", "phase"];

/// For each item, the positions of those that it depends on.
pub fn of_each(items: &[Item]) -> Vec<Vec<usize>> {
    let mut position_of = HashMap::new();
    let mut nouns = NOUNS.to_vec();
    for (position, item) in items.iter().enumerate() {
        let mut number = position + 1;
        if let [noun, own, ..] = &words(&item.title)[..]
            && let (Some(noun), Ok(own)) = (NOUNS.into_iter().find(|known| known == noun), own.parse())
        {
            // Among tasks, "step 2" is a part of the same task.
            nouns = vec![noun];
            number = own;
        }
        position_of.entry(number).or_insert(position);
    }

    let mut all = Vec::new();
    for (position, item) in items.iter().enumerate() {
        let mut needed = Vec::new();
        for sentence in item.source.lines().flat_map(|line| line.split(". ")).flat_map(|part| part.split(';')) {
            for (first, last) in needed_in(&words(sentence), &nouns) {
                let numbers = (first..=last).take(items.len());
                needed.extend(numbers.filter_map(|number| position_of.get(&number)));
            }
        }
        needed.retain(|&other| other != position);
        needed.sort_unstable();
        needed.dedup();
        all.push(needed);
    }
    all
}

fn words(text: &str) -> Vec<String> {
    let parts = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '–'));
    parts.map(|word| word.trim_matches('-').to_lowercase()).filter(|word| !word.is_empty()).collect()
}

/// The ranges of numbers that the sentence says are needed.
fn needed_in(words: &[String], nouns: &[&str]) -> Vec<(usize, usize)> {
    let is_noun = |word: &String| nouns.contains(&word.strip_suffix('s').unwrap_or(word));
    let mut needed = Vec::new();
    for at in 0..words.len() {
        let after = |phrase: &&[&str]| {
            let (start, rest) = words[at..].split_at_checked(phrase.len())?;
            (start == *phrase).then_some(rest)
        };
        if at > 0 && words[at - 1] == "no" {
            continue;
        }
        if let Some(rest) = STATEMENTS.iter().find_map(after) {
            if rest.iter().all(|word| word == "and" || range(word).is_some()) {
                needed.extend(numbers_at(rest));
            }
            for noun in (0..rest.len()).filter(|&index| is_noun(&rest[index])) {
                needed.extend(numbers_at(&rest[noun + 1..]));
            }
        } else if let Some(rest) = HINTS.iter().find_map(after).filter(|rest| rest.first().is_some_and(is_noun)) {
            let list = rest.iter().filter(|word| !is_noun(word)).cloned().collect::<Vec<_>>();
            needed.extend(numbers_at(&list));
        }
    }
    needed
}

/// The list of numbers that `words` begin with, as in "1, 2 and 4-6".
fn numbers_at(words: &[String]) -> Vec<(usize, usize)> {
    words.iter().filter(|word| *word != "and").map_while(|word| range(word)).collect()
}

fn range(word: &str) -> Option<(usize, usize)> {
    let (first, last) = word.split_once(['-', '–']).unwrap_or((word, word));
    Some((first.parse().ok()?, last.parse().ok()?))
}
