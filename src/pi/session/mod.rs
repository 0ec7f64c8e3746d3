//! A pi conversation as a tree of entries, and the questions that are asked of it.

mod entry;
mod tail;
#[cfg(test)]
pub mod tests;
mod usage;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub use entry::{Entry, EntryId, GO_ON, Kind, Stop};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
pub use tail::{Header, Tail};
pub use usage::Usage;

use super::protocol::Position;
use crate::text::Digest;

/// The bridge appends this entry when a tool has ended the turn with `terminate: true`, which pi does not store.
const ENDED_BY_TOOL: &str = "pi-suite-ended-by-tool";

/// Records that a typed text reached the model as another, so that a template still counts as its message.
/// The entry is written just before that message.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Expansion {
    pub v: u32,
    pub typed: Digest,
    pub sent: Digest,
    /// What was typed. Version 0.1.0 stored only its digest.
    pub text: Option<String>,
}

impl Expansion {
    pub const ENTRY: &str = "pi-suite-expansion";
}

/// How the model answered one user message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    /// With its last entry.
    Complete(EntryId),
    /// There is none, or it stops between tool calls.
    Unfinished,
    CutOff,
    Aborted,
    Error(Box<str>),
}

impl Answer {
    pub fn end(self) -> Option<EntryId> {
        match self {
            Self::Complete(last) => Some(last),
            _ => None,
        }
    }
}

/// A user message and its answer.
#[derive(Debug, Clone)]
pub struct Exchange<'a> {
    pub text: &'a Digest,
    pub answer: Answer,
}

/// What the current branch has told the model about a topic, such as the checklist.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Told<'a> {
    Never,
    /// The model may have only a summary of it.
    BeforeCompaction,
    /// The fingerprint of the state that it was told last.
    InContext(&'a Digest),
}

#[derive(Debug)]
pub struct LastAnswer {
    pub written: Timestamp,
    pub text: Arc<str>,
}

#[derive(Debug, Default)]
pub struct Session {
    /// In the order written.
    entries: Vec<Entry>,
    places: HashMap<EntryId, usize>,
    leaf: Option<usize>,
    usage: Usage,
    /// Pairs of a typed text and what was sent for it.
    expansions: HashSet<(Digest, Digest)>,
    /// The expansion whose message comes next.
    announced: Option<Expansion>,
    last_answer: Option<LastAnswer>,
}

impl Session {
    /// Adds an entry, which becomes the leaf as it does in pi. One that is known already is ignored.
    pub fn push(&mut self, mut entry: Entry) {
        if self.places.contains_key(&entry.id) {
            return;
        }
        self.follow_expansions(&mut entry);
        if let Some(text) = entry.answer.take() {
            self.last_answer = Some(LastAnswer { written: entry.written, text });
        }
        // One copy of each id is enough.
        if let Some((parent, _)) = entry.parent.as_ref().and_then(|parent| self.places.get_key_value(parent)) {
            entry.parent = Some(parent.clone());
        }
        self.usage += entry.usage;
        self.leaf = Some(self.entries.len());
        self.places.insert(entry.id.clone(), self.entries.len());
        self.entries.push(entry);
    }

    /// Has a message that pi expanded show what was typed for it.
    fn follow_expansions(&mut self, entry: &mut Entry) {
        if let Some(expansion) = entry.custom(Expansion::ENTRY).and_then(|data| serde_json::from_str(data.get()).ok()) {
            self.learn(&expansion);
            self.announced = Some(expansion);
        } else if let Kind::User { text, .. } = &entry.kind
            && let Some(Expansion { sent, text: Some(typed), .. }) = self.announced.take()
            && sent == *text
        {
            if typed == GO_ON {
                entry.kind = Kind::GoOn;
            }
            entry.show_as(typed);
        }
    }

    /// Follows a move in the tree, unless an entry written since then has already shown where the leaf is.
    pub fn locate(&mut self, position: &Position) {
        let last = position.last.as_ref().and_then(|id| self.place(id));
        if last.is_none_or(|last| last + 1 == self.entries.len()) {
            self.leaf = position.leaf.as_ref().and_then(|id| self.place(id));
        }
    }

    pub fn position(&self) -> Position {
        let id = |entry: &Entry| entry.id.clone();
        Position { leaf: self.leaf.map(|leaf| id(&self.entries[leaf])), last: self.entries.last().map(id) }
    }

    /// Whether the newest message is a tool's call or its result, after which the model goes on.
    pub fn is_in_mid_turn(&self) -> bool {
        let newest = self.entries().iter().rev().map(|entry| &entry.kind).find(|kind| kind.is_message());
        matches!(newest, Some(Kind::ToolResult(_) | Kind::Assistant(Stop::ToolUse)))
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Of all branches.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// The complete answer that was written last, on any branch.
    pub fn last_answer(&self) -> Option<&LastAnswer> {
        self.last_answer.as_ref()
    }

    pub fn learn(&mut self, expansion: &Expansion) {
        self.expansions.insert((expansion.typed.clone(), expansion.sent.clone()));
    }

    /// Whether a user message with the text `sent` is the message `typed`.
    pub fn is_message(&self, sent: &Digest, typed: &Digest) -> bool {
        sent == typed || self.expansions.contains(&(typed.clone(), sent.clone()))
    }

    /// The current branch, from the root to the leaf. Where a damaged line has taken an entry's parent away, the entry
    /// before it stands in, so that plan mode and the checklist are not lost with it.
    pub fn branch(&self) -> Vec<&Entry> {
        // A parent is always written before its child, which also rules out a cycle in a damaged file.
        let parent = |&child: &usize| {
            self.place(self.entries[child].parent.as_ref()?).or(child.checked_sub(1)).filter(|&place| place < child)
        };
        let mut branch: Vec<_> = std::iter::successors(self.leaf, parent).map(|place| &self.entries[place]).collect();
        branch.reverse();
        branch
    }

    /// The part of the current branch that pi can reach. The model sees nothing from before a damaged line.
    fn unbroken_branch(&self) -> Vec<&Entry> {
        let mut branch = self.branch();
        let gap = branch.iter().rposition(|entry| entry.parent.as_ref().is_some_and(|id| self.place(id).is_none()));
        branch.drain(..gap.unwrap_or(0));
        branch
    }

    pub fn told(&self, topic: &str) -> Told<'_> {
        let mut is_compacted = false;
        for entry in self.unbroken_branch().into_iter().rev() {
            if let Some(fingerprint) = entry.told.get(topic) {
                return if is_compacted { Told::BeforeCompaction } else { Told::InContext(fingerprint) };
            }
            is_compacted |= matches!(entry.kind, Kind::Compaction);
        }
        Told::Never
    }

    /// The user messages of the current branch.
    pub fn exchanges(&self) -> Vec<Exchange<'_>> {
        let branch = self.unbroken_branch();
        let exchanges = branch.iter().enumerate().filter_map(|(index, entry)| match &entry.kind {
            Kind::User { text, .. } => Some(Exchange { text, answer: answer(branch[index..].iter().copied()) }),
            _ => None,
        });
        exchanges.collect()
    }

    /// What was written after `mark`, on any branch.
    pub fn after(&self, mark: Option<&EntryId>) -> &[Entry] {
        mark.map_or(Some(0), |id| Some(self.place(id)? + 1)).map_or(&[], |start| &self.entries[start..])
    }

    /// The answer to the first message `typed` that was written after `mark`, or `None` if there is no such message.
    pub fn answer_after(&self, mark: Option<&EntryId>, typed: &Digest) -> Option<Answer> {
        let later = self.after(mark);
        let turn = &later[later.iter().position(|entry| self.holds_message(entry, typed))?..];
        let unbroken = turn.windows(2).take_while(|pair| pair[1].parent.as_ref() == Some(&pair[0].id)).count();
        Some(answer(turn[..=unbroken].iter()))
    }

    /// If the branch ends with a try at the message `typed`, made after `mark`, to which the model gave nothing but
    /// errors or broken-off answers: the entry before it.
    pub fn before_fruitless_try(&self, mark: Option<&EntryId>, typed: &Digest) -> Option<EntryId> {
        let failed = |kind: &Kind| matches!(kind, Kind::Assistant(Stop::Error(_) | Stop::Aborted | Stop::Length));
        let prompt = *self.branch().iter().rfind(|entry| entry.kind.is_message() && !failed(&entry.kind))?;
        let is_ours = self.holds_message(prompt, typed);
        let parent = &self.entries[self.place(prompt.parent.as_ref()?)?];
        // pi would take a move to a user's or an extension's message as a wish to edit that.
        let can_land =
            !matches!(parent.kind, Kind::User { .. } | Kind::GoOn | Kind::Briefing | Kind::Compaction | Kind::Context);
        (is_ours && can_land && self.place(&prompt.id) > mark.and_then(|id| self.place(id))).then(|| parent.id.clone())
    }

    /// Whether the branch ends in the turn of the message `typed`, sent after `mark`, and the model has called tools in it.
    pub fn ends_in_work_on(&self, mark: Option<&EntryId>, typed: &Digest) -> bool {
        let branch = self.unbroken_branch();
        let mark_place = mark.and_then(|id| self.place(id));
        let is_prompt = |entry: &&Entry| self.place(&entry.id) > mark_place && self.holds_message(entry, typed);
        let Some(start) = branch.iter().position(is_prompt) else { return false };
        let turn: Vec<&Entry> = rest_of_turn(branch[start..].iter().copied()).collect();
        let reaches_the_end = start + 1 + turn.len() == branch.len();
        reaches_the_end && turn.iter().any(|entry| matches!(entry.kind, Kind::Assistant(Stop::ToolUse)))
    }

    fn holds_message(&self, entry: &Entry, typed: &Digest) -> bool {
        match &entry.kind {
            Kind::User { text, .. } => self.is_message(text, typed),
            Kind::GoOn => *typed == Digest::of(GO_ON),
            _ => false,
        }
    }

    fn place(&self, id: &EntryId) -> Option<usize> {
        self.places.get(id).copied()
    }
}

/// The entries that follow the user message with which `path` starts, up to the next one that has an answer of its own.
fn rest_of_turn<'a>(path: impl Iterator<Item = &'a Entry>) -> impl Iterator<Item = &'a Entry> {
    let mut is_calling_tools = false;
    let mut replied = None;
    path.skip(1).take_while(move |entry| {
        match &entry.kind {
            Kind::Assistant(stop) => {
                is_calling_tools = *stop == Stop::ToolUse;
                replied = Some(entry.written);
            }
            Kind::ToolResult(_) => replied = Some(entry.written),
            // A message submitted while tools ran steers the same turn.
            Kind::User { submitted, .. } => return is_calling_tools && replied.is_some_and(|at| *submitted <= at),
            _ => {}
        }
        true
    })
}

/// The answer to the user message with which `path` starts.
fn answer<'a>(path: impl Iterator<Item = &'a Entry>) -> Answer {
    let mut answer = Answer::Unfinished;
    for entry in rest_of_turn(path) {
        answer = match &entry.kind {
            Kind::Assistant(Stop::Finished) => Answer::Complete(entry.id.clone()),
            Kind::Assistant(Stop::Length) => Answer::CutOff,
            Kind::Assistant(Stop::Aborted) => Answer::Aborted,
            Kind::Assistant(Stop::Error(reason)) => Answer::Error(reason.clone()),
            Kind::Assistant(Stop::ToolUse) => Answer::Unfinished,
            _ if entry.custom(ENDED_BY_TOOL).is_some() => Answer::Complete(entry.id.clone()),
            _ => continue,
        };
    }
    answer
}
