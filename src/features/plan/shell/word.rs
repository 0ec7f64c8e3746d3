//! What can be known about an argument before the shell expands it.

/// The worst that a value can be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    /// Digits, or a value from the user's own environment.
    #[default]
    Number,
    /// Does not start with a dash, and stays one word without quotes.
    Plain,
    /// Does not start with a dash.
    Operand,
    Any,
}

#[derive(Clone, Debug, Default)]
pub struct Word {
    /// The whole word, or its part before anything computed.
    pub text: String,
    pub computed: bool,
    /// May become no word or several.
    pub many: bool,
    /// May be split into words that `text` does not begin.
    pub splits: bool,
    pub trust: Trust,
    /// Its first character is known not to come from what follows.
    begun: bool,
}

impl Word {
    pub fn literal(text: &str) -> Self {
        let mut word = Self::default();
        for letter in text.chars() {
            word.push(letter);
        }
        word
    }

    pub fn computed(trust: Trust, many: bool) -> Self {
        Self { computed: true, many, trust, splits: many && trust == Trust::Any, ..Self::default() }
    }

    pub fn push(&mut self, letter: char) {
        self.trust = self.trust.max(match letter {
            '-' if !self.begun => Trust::Any,
            '0'..='9' => Trust::Number,
            _ if letter.is_alphanumeric() || "-_./:,=@%^~".contains(letter) => Trust::Plain,
            _ => Trust::Operand,
        });
        self.begun = true;
        if !self.computed {
            self.text.push(letter);
        }
    }

    /// Adds a value that may be empty.
    pub fn push_value(&mut self, trust: Trust, quoted: bool) {
        self.splits |= !quoted && trust >= Trust::Operand;
        self.trust = self.trust.max(if self.begun { trust.min(Trust::Operand) } else { trust });
        if self.splits {
            self.trust = Trust::Any;
        }
        self.many |= !quoted;
        self.computed = true;
    }

    /// Adds a glob or braces, whose every result begins with what came before.
    pub fn push_pattern(&mut self) {
        self.push_value(Trust::Any, true);
        self.many = true;
    }

    pub fn known(&self) -> Option<&str> {
        (!self.computed).then_some(&self.text)
    }

    pub fn is(&self, names: &str) -> bool {
        self.known().is_some_and(|text| super::among(text, names))
    }

    pub fn may_be_option(&self) -> bool {
        self.trust == Trust::Any && self.known() != Some("-")
    }

    /// The word after `find` or `xargs` has put a value wherever `mark` stands.
    pub fn filled(&self, mark: &str, trust: Trust) -> Self {
        match self.text.split_once(mark) {
            Some((before, _)) if !self.computed => {
                let mut word = Self::literal(before);
                word.push_value(trust.max(self.trust), true);
                word
            }
            _ if self.computed => Self::computed(trust.max(self.trust), self.many),
            _ => self.clone(),
        }
    }
}
