//! The names by which a Markdown plan speaks of its own items, and finding those names in a sentence.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::label::{Label, plain_id};
use super::sections::Sections;
use super::wording;

/// These words stand for an item, whatever the plan calls its own.
const ANY_ITEM: [&str; 2] = [wording::TASK, "item"];
const JOINTS: [&str; 6] = ["and", "und", "et", "y", "и", "the"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Token {
    /// It is in lower case.
    Word(String),
    /// Such as "014" or "1.2".
    Number(String),
    Dash,
    Colon,
    Open,
    Close,
    /// The end of a sentence, or a semicolon.
    Stop,
}

pub(super) fn tokens_of(text: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let run_of = |belongs: fn(char) -> bool| &rest[..rest.find(|c| !belongs(c)).unwrap_or(rest.len())];
        let mut length = first.len_utf8();
        tokens.extend(match first {
            _ if first.is_numeric() => {
                let number = run_of(|c| c.is_numeric() || c == '.').trim_end_matches('.');
                let is_lettered =
                    matches!(rest.as_bytes()[number.len()..], [b'a'..=b'z'] | [b'a'..=b'z', b' ' | b',' | b')', ..]);
                length = number.len() + usize::from(is_lettered);
                Some(Token::Number(rest[..length].to_owned()))
            }
            _ if first.is_alphabetic() => {
                length = run_of(|c| c.is_alphabetic() && !c.is_numeric()).len();
                Some(Token::Word(rest[..length].to_lowercase()))
            }
            '-' | '–' => Some(Token::Dash),
            ':' | '：' => Some(Token::Colon),
            '(' | '[' | '（' => Some(Token::Open),
            ')' | ']' | '）' => Some(Token::Close),
            ';' | '。' => Some(Token::Stop),
            '.' if !rest[1..].starts_with(|c: char| !c.is_whitespace()) => Some(Token::Stop),
            _ => None,
        });
        rest = &rest[length..];
    }
    tokens
}

/// The items that some words name.
#[derive(Debug, Default)]
pub(super) struct Named {
    /// Their positions.
    pub items: Vec<Range<usize>>,
    /// These have the form of a name, and the plan has no such item.
    pub unknown: Vec<String>,
    /// There are words that are neither names nor joints between names.
    pub has_other_words: bool,
}

/// How freely names are looked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Search {
    /// Only those that come at once, each after a noun.
    Leading,
    /// Anywhere. A bare number counts if it is dotted, or if there is nothing else.
    Anywhere,
    /// The same, and a bare number at the start counts too, as in the entry "2 (the parser)".
    InList,
}

pub(super) struct Names {
    /// The positions for each noun and id, in the order of the text. The empty noun stands for any item.
    positions: HashMap<(String, String), Vec<Range<usize>>>,
    /// Each word that may come before an id, with the noun that it stands for.
    nouns: HashMap<String, String>,
}

impl Names {
    pub fn of(sections: &Sections) -> Self {
        let mut names = Self { positions: HashMap::new(), nouns: HashMap::new() };
        let label_of = |index: usize| sections.blocks[index].label.as_ref();
        let mut counts: HashMap<&str, usize> = HashMap::new();
        for label in sections.roots.iter().filter_map(|&root| label_of(root)) {
            *counts.entry(&label.noun).or_default() += 1;
        }
        let is_of_headings = sections.roots.first().is_some_and(|&root| !sections.blocks[root].is_box());
        let is_name = |label: &&Label| {
            wording::is_noun_of_work(&label.noun) || (counts[&*label.noun] > 1 && (label.is_firm || is_of_headings))
        };
        let labels: Vec<Option<&Label>> = sections.roots.iter().map(|&root| label_of(root).filter(is_name)).collect();
        let is_labelled = labels.iter().flatten().count() * 2 > labels.len();
        let mut has_nouns = false;
        for (position, label) in labels.into_iter().enumerate() {
            if let Some(label) = label {
                names.add(&label.noun, &label.id, position..position + 1);
                has_nouns |= is_labelled && !label.noun.is_empty();
            }
            match label {
                _ if !is_labelled => names.add("", &(position + 1).to_string(), position..position + 1),
                Some(label) if !label.noun.is_empty() => names.add("", &label.id, position..position + 1),
                _ => {}
            }
        }
        let mut headings_words = HashSet::new();
        for group in &sections.groups {
            let block = &sections.blocks[group.block];
            match block.label.as_ref().filter(|label| label.is_firm) {
                // A number in a heading must not be taken for an item's place in the plan.
                Some(label) if is_labelled || !label.noun.is_empty() => {
                    names.add(&label.noun, &label.id, group.items.clone());
                }
                _ => headings_words.extend(block.text.split_whitespace().map(str::to_lowercase)),
            }
        }
        // Among tasks, "step 2" is a part of the same task. Under the heading "Workstreams", "2." is workstream 2.
        let mut any_item: Vec<String> = ANY_ITEM.map(str::to_owned).into();
        if !has_nouns {
            any_item.extend(["step", wording::PHASE].map(str::to_owned));
            any_item.extend(headings_words.iter().filter_map(|word| Some(word.strip_suffix('s')?.to_owned())));
        }
        for word in any_item {
            names.nouns.entry(word).or_default();
        }
        for ranges in names.positions.values_mut() {
            ranges.sort_by_key(|range| range.start);
        }
        names
    }

    fn add(&mut self, noun: &str, id: &str, positions: Range<usize>) {
        self.positions.entry((noun.to_owned(), id.to_owned())).or_default().push(positions);
        if !noun.is_empty() {
            self.nouns.insert(noun.to_owned(), noun.to_owned());
        }
    }

    /// The word may be a plural, as "tasks", "stories" and "Aufgaben" are.
    fn noun_of(&self, word: &str) -> Option<&str> {
        let stems = ["s", "n", "e", "en"].into_iter().filter_map(|ending| word.strip_suffix(ending));
        let singulars = stems.filter(|stem| stem.len() > 3).map(str::to_owned);
        let mut forms =
            [word.to_owned()].into_iter().chain(singulars).chain(word.strip_suffix("ies").map(|it| format!("{it}y")));
        forms.find_map(|form| self.nouns.get(&form)).map(String::as_str)
    }

    /// If several have the name, the last that comes before the position `from` is meant.
    fn find(&self, noun: &str, id: &str, from: usize) -> Option<Range<usize>> {
        let ranges = self.positions.get(&(noun.to_owned(), plain_id(id)))?;
        Some(ranges[ranges.partition_point(|range| range.start < from).saturating_sub(1)].clone())
    }

    /// Reads up to the end of the sentence, and passes over remarks in brackets.
    pub fn named_in(&self, tokens: &[Token], search: Search, from: usize) -> Named {
        let tokens = without_remarks(tokens);
        let is_joint = |word: &str| JOINTS.contains(&word) || matches!(word, "to" | "through");
        let is_only_numbers = tokens.iter().all(|token| !matches!(token, Token::Word(word) if !is_joint(word)));
        let mut named = Named::default();
        // This is the noun of the list that is being read, with the word that the plan has for it.
        let mut list =
            (search == Search::InList || (search == Search::Anywhere && is_only_numbers)).then_some(("", ""));
        let (mut follows_name, mut is_range) = (false, false);
        for token in tokens {
            let id = match token {
                Token::Number(number) => number,
                Token::Word(word)
                    if list.is_some_and(|(noun, _)| !noun.is_empty() && self.find(noun, word, from).is_some()) =>
                {
                    word
                }
                Token::Word(word) if let Some(noun) = self.noun_of(word) => {
                    (list, follows_name) = (Some((noun, word.as_str())), false);
                    continue;
                }
                Token::Word(word) if !is_joint(word) => {
                    named.has_other_words = true;
                    if search == Search::Leading {
                        break;
                    }
                    (list, follows_name, is_range) = (None, false, false);
                    continue;
                }
                Token::Word(word) if JOINTS.contains(&&**word) => continue,
                _ => {
                    is_range |= std::mem::take(&mut follows_name) && *token != Token::Colon;
                    continue;
                }
            };
            let dotted = (search != Search::Leading && id.contains('.') && self.find("", id, from).is_some())
                .then_some(("", ""));
            let Some((noun, word)) = list.or(dotted) else {
                named.has_other_words = true;
                continue;
            };
            match (self.find(noun, id, from), named.items.last_mut().filter(|_| is_range)) {
                (Some(last), Some(first)) if first.start < last.end => first.end = last.end,
                (Some(positions), _) => named.items.push(positions),
                (None, _) => named.unknown.push(format!("{word} {id}").trim().to_owned()),
            }
            (follows_name, is_range) = (named.unknown.is_empty(), false);
        }
        named
    }
}

/// The tokens up to the end of the sentence or of the brackets that they stand in, less those in further brackets.
fn without_remarks(tokens: &[Token]) -> Vec<&Token> {
    let mut kept: Vec<&Token> = Vec::new();
    let mut depth = 0;
    for token in tokens {
        match token {
            Token::Stop | Token::Close if depth == 0 => break,
            // "Depends on: [T001, T002]" has its names inside.
            Token::Open if depth == 0 && kept.iter().all(|token| matches!(token, Token::Colon)) => {}
            Token::Open => depth += 1,
            Token::Close => depth -= 1,
            _ if depth == 0 => kept.push(token),
            _ => {}
        }
    }
    kept
}
