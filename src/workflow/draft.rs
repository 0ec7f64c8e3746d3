//! Unsaved edits to one store, with undo. They lie over what the file holds, so that the file may change beneath them.

use std::collections::BTreeMap;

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
    saved: BTreeMap<Number, T>,
    edits: Edits<T>,
    undo: Vec<(Number, Option<T>)>,
    redo: Vec<(Number, Option<T>)>,
}

impl<T> Default for Draft<T> {
    fn default() -> Self {
        Self { saved: BTreeMap::new(), edits: BTreeMap::new(), undo: Vec::new(), redo: Vec::new() }
    }
}

impl<T: Clone + PartialEq> Draft<T> {
    pub fn get(&self, number: Number) -> Option<&T> {
        self.edits.get(&number).map_or(self.saved.get(&number), |edit| edit.to.as_ref())
    }

    pub fn saved(&self) -> &BTreeMap<Number, T> {
        &self.saved
    }

    pub fn edits(&self) -> &Edits<T> {
        &self.edits
    }

    /// In order.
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

    /// One past the highest, counting those whose deletion is not saved yet.
    pub fn next_number(&self) -> Number {
        let highest = self.saved.keys().next_back().max(self.edits.keys().next_back());
        let taken = |number: &Number| self.saved.contains_key(number) || self.edits.contains_key(number);
        let lowest_free = || (1..).map(Number).find(|number| !taken(number));
        highest.and_then(|highest| highest.0.checked_add(1)).map(Number).or_else(lowest_free).unwrap_or(Number(1))
    }

    pub fn set(&mut self, number: Number, value: Option<T>) {
        if self.get(number) != value.as_ref() {
            let replaced = self.replace(number, value);
            self.undo.push(replaced);
            self.redo.clear();
        }
    }

    /// For an edit that took a while: if the item is no longer what it was when that began, they conflict.
    pub fn set_from(&mut self, number: Number, began_with: Option<T>, value: Option<T>) {
        let was_edited = self.edits.contains_key(&number);
        if began_with != value {
            self.set(number, value);
        }
        if let Some(edit) = self.edits.get_mut(&number).filter(|_| !was_edited) {
            edit.from = began_with;
        }
    }

    /// Returns the item that it changed back. A change that has been saved since becomes an unsaved one.
    pub fn undo(&mut self) -> Option<Number> {
        let (number, value) = self.undo.pop()?;
        let replaced = self.replace(number, value);
        self.redo.push(replaced);
        Some(number)
    }

    pub fn redo(&mut self) -> Option<Number> {
        let (number, value) = self.redo.pop()?;
        let replaced = self.replace(number, value);
        self.undo.push(replaced);
        Some(number)
    }

    /// Takes in what the file holds now. An edit that the file already has is saved, and the others stay.
    pub fn rebase(&mut self, saved: BTreeMap<Number, T>) {
        self.edits.retain(|number, edit| edit.to.as_ref() != saved.get(number));
        self.saved = saved;
    }

    /// The edited items that the file has changed too.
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

    fn replace(&mut self, number: Number, to: Option<T>) -> (Number, Option<T>) {
        let before = self.get(number).cloned();
        let from = self.edits.remove(&number).map_or_else(|| self.saved.get(&number).cloned(), |edit| edit.from);
        if to.as_ref() != self.saved.get(&number) {
            self.edits.insert(number, Edit { from, to });
        }
        (number, before)
    }
}
