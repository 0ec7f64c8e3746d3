//! Text with `{{placeholders}}`. It is taken apart once, so nothing in a value is ever read as a placeholder.

use std::fmt::{self, Display};

use super::Values;

const MAX_KEY_BYTES: usize = 60;

#[derive(Debug, Clone, PartialEq)]
enum Piece {
    Text(String),
    Placeholder(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Template(Vec<Piece>);

/// Whether `word` can be the name of a parameter.
pub fn is_key(word: &str) -> bool {
    word.len() <= MAX_KEY_BYTES && word.starts_with(char::is_alphabetic) && word.chars().all(is_name_character)
}

pub fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '-' | '_')
}

/// Returns the template that gives exactly `text`.
pub fn escape(text: &str) -> String {
    text.replace("{{", "{{{{")
}

/// Returns the key of the placeholder that `text` begins with, and the text after it.
fn leading_placeholder(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix("{{")?;
    let (key, after) = inside.split_at(inside.find(|c| !is_name_character(c))?);
    Some((key, after.strip_prefix("}}")?)).filter(|_| is_key(key))
}

impl Template {
    /// `{{{{` stands for `{{`. Braces around anything but a key, as in `{{.Id}}`, are text.
    pub fn parse(mut rest: &str) -> Self {
        let mut pieces = Vec::new();
        let mut text = String::new();
        while let Some(character) = rest.chars().next() {
            if let Some(after) = rest.strip_prefix("{{{{") {
                text.push_str("{{");
                rest = after;
            } else if let Some((key, after)) = leading_placeholder(rest) {
                pieces.push(Piece::Text(std::mem::take(&mut text)));
                pieces.push(Piece::Placeholder(key.to_owned()));
                rest = after;
            } else {
                text.push(character);
                rest = &rest[character.len_utf8()..];
            }
        }
        pieces.push(Piece::Text(text));
        Self(pieces)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Placeholder(key) => Some(key.as_str()),
            Piece::Text(_) => None,
        })
    }

    pub fn has_placeholder(&self) -> bool {
        self.keys().next().is_some()
    }

    /// Whether no value can change the first word, which is what pi takes for a slash command.
    pub fn has_fixed_first_word(&self) -> bool {
        match &self.0[..] {
            [Piece::Text(text), _, ..] => text.trim_start().contains(char::is_whitespace),
            _ => true,
        }
    }

    /// Returns the parts of the filled text in order, so that its size can be known before it is built.
    pub fn parts<'a>(&'a self, values: &'a Values) -> impl Iterator<Item = &'a str> {
        self.0.iter().map(|piece| match piece {
            Piece::Text(text) => text.as_str(),
            Piece::Placeholder(key) => values.get(key).map_or("", String::as_str),
        })
    }
}

impl Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => f.write_str(text)?,
                Piece::Placeholder(key) => write!(f, "{{{{{key}}}}}")?,
            }
        }
        Ok(())
    }
}
