//! The keys that work right now, each with its action and its label.
//!
//! A key is looked up in this table, and the line of hints, the help and the reference are drawn from it. So no hint
//! can name a key that is not handled, also when `keys.json` has changed it.

use crossterm::event::KeyCode;

use super::{Key, Motion};

/// What the user has entered.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Typed {
    Key(Key),
    Paste(String),
}

/// One line of the help, such as "J K" with "reorder: move the step down or up".
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hint {
    pub keys: String,
    /// The line of hints shows this up to its first colon or comma.
    pub label: &'static str,
}

/// The user wants the action of the key `from` on the key `to`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KeyChange {
    pub from: Key,
    pub to: Key,
}

impl KeyChange {
    /// Returns the key that does what `key` does by default, or `None` if the user has given `key` to another action.
    pub fn apply(changes: &[Self], key: Key) -> Option<Key> {
        match changes.iter().find(|change| change.from == key) {
            Some(change) => Some(change.to),
            None if changes.iter().any(|change| change.to == key) => None,
            None => Some(key),
        }
    }
}

struct Binding<A> {
    key: Key,
    action: A,
}

/// Add the most useful keys first, because the line of hints shows only as many as fit.
pub struct KeyTable<A> {
    bindings: Vec<Binding<A>>,
    hints: Vec<Hint>,
    /// While the user is typing, this makes an action of a paste, and of each key that is not bound.
    typing: Option<Box<dyn Fn(Typed) -> A>>,
    /// If these are the keys of a question, this many of the hints are its answers.
    answers: Option<usize>,
}

impl<A: Clone + 'static> KeyTable<A> {
    pub fn new() -> Self {
        Self { bindings: Vec::new(), hints: Vec::new(), typing: None, answers: None }
    }

    /// Binds a key, and gives it a hint.
    pub fn on(self, key: impl Into<Key>, action: A, label: &'static str) -> Self {
        let key = key.into();
        self.caption(&key.hint_name(), label).unlisted(key, action)
    }

    /// Binds a key that shares the last hint, as `K` does in "J K reorder".
    pub fn and(mut self, key: impl Into<Key>, action: A) -> Self {
        let key = key.into();
        if let Some(hint) = self.hints.last_mut() {
            hint.keys += &format!(" {}", key.hint_name());
        }
        self.unlisted(key, action)
    }

    /// Gives the last action a second key, which has no hint.
    pub fn also(self, key: impl Into<Key>) -> Self {
        match self.bindings.last().map(|last| last.action.clone()) {
            Some(action) => self.unlisted(key, action),
            None => self,
        }
    }

    /// Binds a key that has no hint.
    pub fn unlisted(mut self, key: impl Into<Key>, action: A) -> Self {
        let key = key.into();
        debug_assert!(self.bound_to(key).is_none(), "{} is bound twice", key.name());
        self.bindings.push(Binding { key, action });
        self
    }

    /// Binds a key that has no hint, unless it has an action already.
    pub fn unless_taken(self, key: impl Into<Key>, action: A) -> Self {
        let key = key.into();
        if self.bound_to(key).is_some() { self } else { self.unlisted(key, action) }
    }

    /// Adds a hint that binds nothing, such as "type" with "to search".
    pub fn caption(mut self, keys: &str, label: &'static str) -> Self {
        self.hints.push(Hint { keys: keys.to_owned(), label });
        self
    }

    /// Pastes, and the keys that are not bound, become this action.
    pub fn typing(mut self, action: impl Fn(Typed) -> A + 'static) -> Self {
        self.typing = Some(Box::new(action));
        self
    }

    /// Marks the keys so far as the answers to a question.
    pub(super) fn marked_as_answers(mut self) -> Self {
        self.answers = Some(self.hints.len());
        self
    }

    /// Returns the same keys and hints, with each action wrapped in one of the caller's own.
    pub fn map<B: Clone + 'static>(self, wrap: fn(A) -> B) -> KeyTable<B> {
        let mut table = KeyTable { hints: self.hints, answers: self.answers, ..KeyTable::new() };
        for Binding { key, action } in self.bindings {
            table.bindings.push(Binding { key, action: wrap(action) });
        }
        match self.typing {
            Some(action) => table.typing(move |typed| wrap(action(typed))),
            None => table,
        }
    }

    /// Returns the same keys and hints, while all that is entered becomes this one action.
    pub fn diverted(mut self, action: fn(Typed) -> A) -> Self {
        for binding in &mut self.bindings {
            binding.action = action(Typed::Key(binding.key));
        }
        self.typing(action)
    }

    /// Returns the table with the user's own keys in it, and as each action the key that the panel knows it by. A
    /// question and a place in which the user types keep their keys.
    pub fn rebound(self, changes: &[KeyChange]) -> KeyTable<Typed> {
        let is_bound = |change: &&KeyChange| self.bound_to(change.from).is_some();
        let has_fixed_keys = self.is_typing() || self.is_question();
        let changes: Vec<KeyChange> = changes.iter().filter(is_bound).filter(|_| !has_fixed_keys).copied().collect();
        let new_key = |key: Key| KeyChange::apply(&changes, key);

        let mut table = KeyTable { answers: self.answers, ..KeyTable::new() };
        for (key, _) in self.bindings() {
            table.bindings.extend(new_key(key).map(|new| Binding { key: new, action: Typed::Key(key) }));
        }
        for hint in &self.hints {
            let new_name = |name: &str| match self.bindings().find(|(key, _)| key.hint_name() == name) {
                Some((key, _)) => new_key(key).map(Key::hint_name),
                None => Some(name.to_owned()),
            };
            let names: Vec<String> = hint.keys.split(' ').filter_map(new_name).collect();
            if !names.is_empty() {
                table = table.caption(&names.join(" "), hint.label);
            }
        }
        if self.is_typing() { table.typing(|typed| typed) } else { table }
    }

    pub fn bound_to(&self, key: Key) -> Option<&A> {
        // A terminal sends two quick presses of Esc as it does Alt+Esc.
        let key = if key.0 == KeyCode::Esc { KeyCode::Esc.into() } else { key };
        self.bindings.iter().find(|binding| binding.key == key).map(|binding| &binding.action)
    }

    pub fn action(&self, typed: Typed) -> Option<A> {
        if let Typed::Key(key) = typed
            && let Some(action) = self.bound_to(key)
        {
            return Some(action.clone());
        }
        self.typing.as_ref().map(|action| action(typed))
    }

    pub fn bindings(&self) -> impl Iterator<Item = (Key, &A)> {
        self.bindings.iter().map(|binding| (binding.key, &binding.action))
    }

    pub fn hints(&self) -> &[Hint] {
        &self.hints
    }

    pub fn has_hint_for(&self, key: Key) -> bool {
        let name = key.hint_name();
        self.hints.iter().any(|hint| hint.keys.split(' ').any(|hinted| hinted == name))
    }

    /// While this is true, `?` is a character and not a call for help.
    pub fn is_typing(&self) -> bool {
        self.typing.is_some()
    }

    /// Whether the line of hints ends with "? help". A question with no keys but its answers has that room for them.
    pub fn offers_help(&self) -> bool {
        !self.is_typing() && self.answers != Some(self.hints.len())
    }

    /// Whether these are the keys of a [`Confirmation`](super::Confirmation).
    pub fn is_question(&self) -> bool {
        self.answers.is_some()
    }
}

/// These are the groups of keys that mean the same in every panel.
impl<A: Clone + 'static> KeyTable<A> {
    /// `q` and Esc leave, and the hint names `q`.
    pub fn close(self, action: A, label: &'static str) -> Self {
        self.on('q', action, label).also(KeyCode::Esc)
    }

    /// Esc and `q` leave, and the hint names Esc.
    pub fn back(self, action: A, label: &'static str) -> Self {
        self.on(KeyCode::Esc, action, label).also('q')
    }

    /// Esc and Ctrl+C leave a place in which the user types.
    pub fn cancel(self, action: A, label: &'static str) -> Self {
        self.on(KeyCode::Esc, action, label).also(Key::ctrl('c'))
    }

    /// Returns the keys of a prompt, in which Enter submits what was typed.
    pub fn prompt(submit: A, label: &'static str, cancel: A, typed: fn(Typed) -> A) -> Self {
        Self::new().on(KeyCode::Enter, submit, label).cancel(cancel, "cancel").typing(typed)
    }

    /// Adds the hint for a key that a field of many lines handles by itself.
    pub fn new_line(self) -> Self {
        self.caption("Ctrl+J", "new line")
    }

    /// `j`, `k`, `g`, `G`, the arrows and the page keys move in a list, or scroll a text.
    pub fn moves(self, action: fn(Motion) -> A, label: &'static str) -> Self {
        self.on('j', action(Motion::Down), label)
            .also(KeyCode::Down)
            .and('k', action(Motion::Up))
            .also(KeyCode::Up)
            .unlisted(KeyCode::PageDown, action(Motion::PageDown))
            .unlisted(KeyCode::PageUp, action(Motion::PageUp))
            .unlisted('g', action(Motion::First))
            .also(KeyCode::Home)
            .unlisted('G', action(Motion::Last))
            .also(KeyCode::End)
    }

    /// The letters go into the query of a [`FilteredList`](super::FilteredList), so only the other keys move in it.
    pub fn filters(self, typed: fn(Typed) -> A, moved: fn(Motion) -> A) -> Self {
        self.typing(typed)
            .caption("type", "to search")
            .on(KeyCode::Up, moved(Motion::Up), "choose")
            .and(KeyCode::Down, moved(Motion::Down))
            .unless_taken(KeyCode::PageUp, moved(Motion::PageUp))
            .unless_taken(KeyCode::PageDown, moved(Motion::PageDown))
    }
}

#[cfg(test)]
mod tests {
    use crossterm::event::KeyModifiers;

    use super::*;

    #[derive(Debug, Clone, PartialEq)]
    enum TestAction {
        Raise,
        Lower,
        Leave,
        Type(Typed),
    }
    use TestAction::*;

    fn table() -> KeyTable<TestAction> {
        KeyTable::new().on('K', Raise, "reorder").also('+').and(Key::ctrl('d'), Lower).back(Leave, "back")
    }

    fn press(table: &KeyTable<TestAction>, key: impl Into<Key>) -> Option<TestAction> {
        table.action(Typed::Key(key.into()))
    }

    #[test]
    fn one_row_gives_both_the_action_and_the_hint() {
        let table = table();
        let hints: Vec<_> = table.hints().iter().map(|hint| (&*hint.keys, hint.label)).collect();
        assert_eq!(hints, [("K Ctrl+D", "reorder"), ("Esc", "back")]);
        assert_eq!(press(&table, 'K'), Some(Raise));
        assert_eq!(press(&table, '+'), Some(Raise));
        assert_eq!(press(&table, Key::ctrl('d')), Some(Lower));
        assert!(table.has_hint_for('K'.into()) && !table.has_hint_for('+'.into()));
    }

    #[test]
    fn a_modifier_makes_another_key_except_of_esc() {
        assert_eq!(press(&table(), 'd'), None);
        assert_eq!(press(&table(), Key::ctrl('q')), None);
        assert_eq!(press(&table(), Key(KeyCode::Esc, KeyModifiers::ALT)), Some(Leave));
    }

    #[test]
    fn only_a_table_for_typing_takes_other_keys_and_pastes() {
        let paste = Typed::Paste("K".to_owned());
        assert_eq!(table().action(paste.clone()), None);
        let typing = table().typing(Type);
        assert_eq!(press(&typing, 'K'), Some(Raise));
        assert_eq!(press(&typing, 'z'), Some(Type(Typed::Key('z'.into()))));
        assert_eq!(typing.map(Some).action(paste.clone()), Some(Some(Type(paste))));
    }

    #[test]
    fn a_diverted_table_keeps_its_hints_and_acts_on_none_of_them() {
        let diverted = table().diverted(Type);
        assert_eq!(diverted.hints(), table().hints());
        assert_eq!(press(&diverted, 'K'), Some(Type(Typed::Key('K'.into()))));
    }

    #[test]
    fn a_changed_key_takes_its_action_and_its_hint_along() {
        let change = |from: Key, to: Key| KeyChange { from, to };
        let changed = table().rebound(&[change('K'.into(), Key::ctrl('d')), change('z'.into(), 'q'.into())]);
        let hints: Vec<_> = changed.hints().iter().map(|hint| &*hint.keys).collect();
        assert_eq!(hints, ["Ctrl+D", "Esc"]);
        let known_as = |key: Key| changed.action(Typed::Key(key));
        assert_eq!(known_as(Key::ctrl('d')), Some(Typed::Key('K'.into())));
        assert_eq!(known_as('K'.into()), None);
        assert_eq!(known_as('q'.into()), Some(Typed::Key('q'.into())));
        let typing = table().typing(Type).rebound(&[change('K'.into(), 'z'.into())]);
        assert_eq!(typing.hints(), table().hints());
    }

    #[test]
    #[cfg(debug_assertions)]
    #[should_panic(expected = "q is bound twice")]
    fn a_key_cannot_be_bound_twice() {
        table().on('q', Raise, "raise");
    }
}
