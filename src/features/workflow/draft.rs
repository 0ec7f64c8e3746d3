//! Unsaved edits to one store, with undo. They lie over what the file holds, so that the file may change beneath them.

use std::collections::{BTreeMap, BTreeSet};

use super::Number;

/// One item's change. `None` is an item that does not exist.
#[derive(Debug, Clone, PartialEq)]
pub struct Edit<T> {
    /// What the file held when the edit began.
    pub from: Option<T>,
    pub to: Option<T>,
}

pub type Edits<T> = BTreeMap<Number, Edit<T>>;

#[derive(Debug, Clone)]
pub struct Draft<T> {
    /// What the file held when it was last read.
    saved: BTreeMap<Number, T>,
    /// The file has items under these numbers that cannot be read.
    reserved: BTreeSet<Number>,
    edits: Edits<T>,
    undo: Vec<Version<T>>,
    redo: Vec<Version<T>>,
}

/// A value that an item once had, to which undo or redo can take it back.
#[derive(Debug, Clone)]
struct Version<T> {
    number: Number,
    value: Option<T>,
}

impl<T> Default for Draft<T> {
    fn default() -> Self {
        Self {
            saved: BTreeMap::new(),
            reserved: BTreeSet::new(),
            edits: BTreeMap::new(),
            undo: Vec::new(),
            redo: Vec::new(),
        }
    }
}

impl<T: Clone + PartialEq> Draft<T> {
    /// Returns the item as edited, or as saved if it has no edit.
    pub fn get(&self, number: Number) -> Option<&T> {
        match self.edits.get(&number) {
            Some(edit) => edit.to.as_ref(),
            None => self.saved.get(&number),
        }
    }

    pub fn saved(&self) -> &BTreeMap<Number, T> {
        &self.saved
    }

    pub fn edits(&self) -> &Edits<T> {
        &self.edits
    }

    /// Returns the numbers of the items that exist after the edits, in order.
    pub fn numbers(&self) -> Vec<Number> {
        let kept = self.saved.keys().filter(|number| !self.edits.contains_key(number));
        let edited = self.edits.iter().filter(|(_, edit)| edit.to.is_some()).map(|(number, _)| number);
        let mut numbers: Vec<Number> = kept.chain(edited).copied().collect();
        numbers.sort();
        numbers
    }

    pub fn items(&self) -> BTreeMap<Number, T> {
        self.numbers().into_iter().filter_map(|number| Some((number, self.get(number)?.clone()))).collect()
    }

    /// Returns the number for a new item: one past the highest, counting those whose deletion is not saved yet.
    pub fn next_number(&self) -> Number {
        let highest = self.saved.keys().next_back().max(self.edits.keys().next_back()).max(self.reserved.last());
        if let Some(next) = highest.and_then(|highest| highest.0.checked_add(1)) {
            return Number(next);
        }
        // There is no item yet, or the highest possible number is taken.
        let mut lowest_free = Number(1);
        while self.saved.contains_key(&lowest_free)
            || self.edits.contains_key(&lowest_free)
            || self.reserved.contains(&lowest_free)
        {
            lowest_free.0 += 1;
        }
        lowest_free
    }

    /// Changes an item, or with `None` deletes it, as one step that can be undone.
    pub fn set(&mut self, number: Number, value: Option<T>) {
        if self.get(number) != value.as_ref() {
            let replaced = self.replace(number, value);
            self.undo.push(replaced);
            self.redo.clear();
        }
    }

    /// Like [`Self::set`], for an edit that took a while, such as a text typed into a dialog. If the file no longer
    /// holds `began_with`, the edit is a conflict.
    pub fn set_from(&mut self, number: Number, began_with: Option<T>, value: Option<T>) {
        let was_edited = self.edits.contains_key(&number);
        if began_with != value {
            self.set(number, value);
        }
        if !was_edited && let Some(edit) = self.edits.get_mut(&number) {
            edit.from = began_with;
        }
    }

    /// Returns the item that it changed back. A change that has been saved since becomes an unsaved one.
    pub fn undo(&mut self) -> Option<Number> {
        let Version { number, value } = self.undo.pop()?;
        let replaced = self.replace(number, value);
        self.redo.push(replaced);
        Some(number)
    }

    pub fn redo(&mut self) -> Option<Number> {
        let Version { number, value } = self.redo.pop()?;
        let replaced = self.replace(number, value);
        self.undo.push(replaced);
        Some(number)
    }

    /// Takes in what the file holds now. An edit that the file already has is saved, and the others stay.
    pub fn rebase(&mut self, saved: BTreeMap<Number, T>) {
        self.edits.retain(|number, edit| edit.to.as_ref() != saved.get(number));
        self.saved = saved;
    }

    /// Keeps new items away from these numbers.
    pub fn reserve(&mut self, numbers: impl IntoIterator<Item = Number>) {
        self.reserved = numbers.into_iter().collect();
    }

    /// Returns the edited items that have changed in the file too.
    pub fn conflicts(&self) -> Vec<Number> {
        let stale = self.edits.iter().filter(|(number, edit)| edit.from.as_ref() != self.saved.get(number));
        stale.map(|(number, _)| *number).collect()
    }

    /// Settles a conflict for the edit, or for the file. Undo brings back the side that lost.
    pub fn settle(&mut self, number: Number, keep_edit: bool) {
        let edited = self.get(number).cloned();
        self.set(number, self.saved.get(&number).cloned());
        if keep_edit {
            self.set(number, edited);
        }
    }

    /// Changes an item without touching the history, and returns the version that it had.
    fn replace(&mut self, number: Number, to: Option<T>) -> Version<T> {
        let before = Version { number, value: self.get(number).cloned() };
        let from = match self.edits.remove(&number) {
            Some(earlier_edit) => earlier_edit.from,
            None => self.saved.get(&number).cloned(),
        };
        if to.as_ref() != self.saved.get(&number) {
            self.edits.insert(number, Edit { from, to });
        }
        before
    }
}
