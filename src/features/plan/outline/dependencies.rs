//! Finds where a plan says that one item needs another, as in "Depends on: Task 2, Task 3" or "(after T001)".

use std::ops::Range;

use super::lines::{LineKind, ProseLine};
use super::names::{Named, Names, Search, Token, tokens_of};
use super::sections::Sections;
use super::{Doubt, ItemMark, MOST_DEPENDENCIES, Outline, Refusal, Warning};
use crate::text;

const QUOTED_CHARACTERS: usize = 50;
/// A line with more phrases than this is no statement that a person wrote.
const MOST_PHRASES: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phrase {
    /// Every item that the rest of the sentence names is needed.
    Statement,
    /// These are everyday words, so only the items that follow at once are needed, unless a colon follows.
    Hint,
    /// The items that follow need this one.
    Reverse,
}

/// A phrase comes before those that it begins with.
const PHRASES: [(&str, Phrase); 24] = [
    ("depends on", Phrase::Statement),
    ("depend on", Phrase::Statement),
    ("dependent on", Phrase::Statement),
    ("dependson", Phrase::Statement),
    ("depends", Phrase::Statement),
    ("deps", Phrase::Statement),
    ("blocked by", Phrase::Statement),
    ("dependencies", Phrase::Statement),
    ("dependency", Phrase::Statement),
    ("prerequisites", Phrase::Statement),
    ("prerequisite", Phrase::Statement),
    ("abhängig von", Phrase::Statement),
    ("abhängigkeiten", Phrase::Statement),
    ("dépend de", Phrase::Statement),
    ("depende de", Phrase::Statement),
    ("зависит от", Phrase::Statement),
    ("依赖", Phrase::Statement),
    ("依存", Phrase::Statement),
    ("requires", Phrase::Hint),
    ("needs", Phrase::Hint),
    ("after", Phrase::Hint),
    ("builds on", Phrase::Hint),
    ("blocks", Phrase::Reverse),
    ("unblocks", Phrase::Reverse),
];
const NOTHING: [&str; 8] = ["none", "no", "nothing", "n", "keine", "aucune", "无", "なし"];

struct Reader<'a> {
    sections: &'a Sections<'a>,
    names: &'a Names,
    outline: &'a mut Outline,
    /// How many dependencies have been stated so far.
    total: usize,
}

pub(super) fn read(
    sections: &Sections,
    names: &Names,
    lines: &[ProseLine],
    outline: &mut Outline,
) -> Result<(), Refusal> {
    let mut reader = Reader { sections, names, outline, total: 0 };
    // This is the line, such as "Dependencies:", to which the list that is being read belongs.
    let mut opener: Option<&ProseLine> = None;
    let mut is_in_own_section = false;
    for line in lines {
        let tokens = tokens_of(&line.text);
        let owner = reader.owner_at(line.offset);
        opener.take_if(|opener| line.kind != LineKind::Entry || line.depth <= opener.depth || owner.is_none());
        if line.kind == LineKind::Heading {
            is_in_own_section = owner.is_none() && line.text.to_lowercase().contains("dependenc");
        }
        match (phrase_at(&tokens), &owner) {
            (Some((Phrase::Statement, [] | [Token::Colon])), _) => opener = Some(line),
            _ if reader.read_statements(line, &tokens, owner.clone())? => {}
            (_, Some(owner)) if opener.is_some() => {
                let needed = names.named_in(&tokens, Search::InList, owner.start);
                reader.warn_if_nothing(line, &tokens, &needed);
                reader.add(line, std::slice::from_ref(owner), &needed.items, &needed.unknown)?;
            }
            _ => reader.warn_if_unread(line, &tokens, is_in_own_section),
        }
    }
    Ok(())
}

/// The phrase that the tokens begin with, and the tokens after it.
fn phrase_at(tokens: &[Token]) -> Option<(Phrase, &[Token])> {
    let Token::Word(first) = tokens.first()? else { return None };
    PHRASES.iter().filter(|(words, _)| words.starts_with(&**first)).find_map(|&(words, phrase)| {
        let (start, rest) = tokens.split_at_checked(words.split(' ').count())?;
        let is_word = |(word, token): (&str, &Token)| matches!(token, Token::Word(it) if it == word);
        words.split(' ').zip(start).all(is_word).then_some((phrase, rest))
    })
}

impl Reader<'_> {
    /// The items that a line is about: its own, or those of the group that it opens.
    fn owner_at(&self, offset: usize) -> Option<Range<usize>> {
        let own = self.sections.item_at(offset).map(|position| position..position + 1);
        own.or_else(|| Some(self.sections.group_opened_at(offset)?.items.clone()))
    }

    /// Returns whether the line has any statement.
    fn read_statements(
        &mut self,
        line: &ProseLine,
        tokens: &[Token],
        owner: Option<Range<usize>>,
    ) -> Result<bool, Refusal> {
        let from = owner.as_ref().map_or(usize::MAX, |owner| owner.start);
        let mut has_any = false;
        let phrases = (0..tokens.len()).filter_map(|at| Some((at, phrase_at(&tokens[at..])?)));
        for (at, (phrase, rest)) in phrases.take(MOST_PHRASES) {
            let before = tokens[..at].rsplit(|token| *token == Token::Stop).next().unwrap_or_default();
            if matches!(before.last(), Some(Token::Word(word)) if word == "no" || word == "not") {
                continue;
            }
            let is_field = rest.first() == Some(&Token::Colon);
            let search = if phrase == Phrase::Statement || is_field { Search::Anywhere } else { Search::Leading };
            let named = self.names.named_in(rest, search, from);
            let subject = Some(self.names.named_in(before, Search::Anywhere, from)).filter(|it| !it.has_other_words);
            let subject = subject.map(|it| it.items).filter(|items| !items.is_empty());
            let is_set_apart =
                is_field || before.last() == Some(&Token::Open) || (before.is_empty() && line.kind != LineKind::Box);
            if phrase == Phrase::Reverse && !is_set_apart && subject.is_none() {
                continue;
            }
            let Some(subject) = subject.or_else(|| Some(vec![owner.clone()?])) else { continue };
            if phrase == Phrase::Statement && (is_field || (is_set_apart && line.kind != LineKind::Heading)) {
                self.warn_if_nothing(line, rest, &named);
                has_any = true;
            }
            has_any |= !named.items.is_empty() || !named.unknown.is_empty();
            let (waiting, needed) =
                if phrase == Phrase::Reverse { (&named.items, &subject) } else { (&subject, &named.items) };
            self.add(line, waiting, needed, &named.unknown)?;
        }
        Ok(has_any)
    }

    fn add(
        &mut self,
        line: &ProseLine,
        waiting: &[Range<usize>],
        needed: &[Range<usize>],
        unknown: &[String],
    ) -> Result<(), Refusal> {
        let count = |ranges: &[Range<usize>]| ranges.iter().map(Range::len).sum::<usize>();
        self.total += count(waiting).saturating_mul(count(needed));
        if self.total > MOST_DEPENDENCIES {
            return Err(Refusal::TooManyDependencies);
        }
        for group in waiting.iter().filter(|_| !needed.is_empty()) {
            for item in &mut self.outline.items[group.clone()] {
                // The items of a group that speaks of itself do not wait for each other.
                item.depends_on.extend(needed.iter().cloned().flatten().filter(|other| !group.contains(other)));
            }
        }
        if !unknown.is_empty() {
            self.warn(line, Doubt::UnknownDependency(text::preview(&unknown.join(", "), QUOTED_CHARACTERS)));
        }
        Ok(())
    }

    fn warn(&mut self, line: &ProseLine, doubt: Doubt) {
        self.outline.warnings.push(self.sections.warning(line.offset, doubt));
    }

    /// `tokens` are all that a statement of dependencies has, and `named` is what was found in them.
    fn warn_if_nothing(&mut self, line: &ProseLine, tokens: &[Token], named: &Named) {
        let first = tokens.iter().find(|token| matches!(token, Token::Word(_) | Token::Number(_)));
        let says_none = first.is_none_or(|token| matches!(token, Token::Word(word) if NOTHING.contains(&&**word)));
        if named.items.is_empty() && named.unknown.is_empty() && !says_none {
            let stated = line.text.rsplit([':', '(']).next().unwrap_or_default().trim_end_matches(')');
            self.warn(line, Doubt::UnknownDependency(text::preview(stated, QUOTED_CHARACTERS)));
        }
    }

    /// A section on dependencies may have any prose. Elsewhere, a line such as "Setzt voraus: Aufgabe 1" gives cause.
    fn warn_if_unread(&mut self, line: &ProseLine, tokens: &[Token], is_in_own_section: bool) {
        let colon = tokens.iter().take(4).position(|token| *token == Token::Colon).filter(|&at| at > 0);
        let named = colon.map(|at| self.names.named_in(&tokens[at..], Search::Leading, usize::MAX)).unwrap_or_default();
        let is_field =
            !named.items.is_empty() && !named.has_other_words && self.sections.item_at(line.offset).is_some();
        if matches!(line.kind, LineKind::Prose | LineKind::Entry) && (is_in_own_section || is_field) {
            self.warn(line, Doubt::UnreadDependency(text::preview(&line.text, QUOTED_CHARACTERS)));
        }
    }
}

/// Puts each item's dependencies in order, and warns of those that cannot be kept.
pub(super) fn finish(outline: &mut Outline) {
    let Outline { items, warnings, .. } = outline;
    let mut waiting_for: Vec<Vec<usize>> = vec![Vec::new(); items.len()];
    let mut unmet = vec![0; items.len()];
    for position in 0..items.len() {
        let needed = &mut items[position].depends_on;
        needed.retain(|&other| other != position);
        needed.sort_unstable();
        needed.dedup();
        let item = &items[position];
        for &other in item.depends_on.iter().filter(|_| item.status == ItemMark::Open) {
            match items[other].status {
                ItemMark::Cancelled => {
                    let doubt = Doubt::CancelledDependency(text::preview(&items[other].title, QUOTED_CHARACTERS));
                    warnings.push(Warning { line: item.line, doubt });
                }
                ItemMark::Open => {
                    waiting_for[other].push(position);
                    unmet[position] += 1;
                }
                ItemMark::Finished => {}
            }
        }
    }
    let mut ready: Vec<usize> = (0..items.len()).filter(|&position| unmet[position] == 0).collect();
    while let Some(done) = ready.pop() {
        for &position in &waiting_for[done] {
            unmet[position] -= 1;
            ready.extend((unmet[position] == 0).then_some(position));
        }
    }
    let stuck = items.iter().zip(unmet).find(|(_, unmet)| *unmet > 0);
    warnings.extend(stuck.map(|(item, _)| Warning { line: item.line, doubt: Doubt::Circle }));
}
