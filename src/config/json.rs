//! JSON as people save it, with errors that name the line.

use std::collections::HashSet;
use std::fmt::Display;
use std::path::Path;

use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use serde_path_to_error::Segment;

use super::file::FileError;

/// A parsed file whose top level is an object. A file with no value in it counts as `{}`.
pub struct Document<'a> {
    path: &'a Path,
    text: &'a str,
    pub fields: Map<String, Value>,
}

/// Comments and trailing commas are fine. A missing comma is not: it may be a stray quote inside a prompt.
pub fn syntax() -> ParseOptions {
    ParseOptions { allow_missing_commas: false, ..ParseOptions::default() }
}

impl<'a> Document<'a> {
    pub fn parse(path: &'a Path, text: &'a str) -> Result<Self, FileError> {
        let mut document = Self { path, text, fields: Map::new() };
        let Some(tree) = document.tree()? else { return Ok(document) };
        if let Some(key) = repeated_key(&tree) {
            return Err(document.error_at_byte(key.start(), format_args!("the key {:?} appears twice", key.as_str())));
        }
        let start = tree.start();
        match Value::from(tree) {
            Value::Object(fields) => document.fields = fields,
            _ => return Err(document.error_at_byte(start, "the file must hold one object, { … }")),
        }
        Ok(document)
    }

    /// The document's fields, without those that stand in for comments: `//`, `_note`, `$schema`.
    pub fn settings(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.fields.iter().filter(|(name, _)| !name.starts_with("//") && !name.starts_with(['$', '_']))
    }

    /// Reads `value`, which stands at the keys `at`, as a `T`.
    pub fn decode<T: DeserializeOwned>(&self, at: &[&str], value: &Value) -> Result<T, FileError> {
        serde_path_to_error::deserialize(value).map_err(|error| {
            let below = error.path().iter().filter_map(|segment| match segment {
                Segment::Seq { index } => Some(index.to_string()),
                Segment::Map { key } => Some(key.clone()),
                Segment::Enum { .. } | Segment::Unknown => None,
            });
            let keys: Vec<String> = at.iter().map(|&key| key.to_owned()).chain(below).collect();
            match error.path().iter().next_back() {
                Some(Segment::Map { key }) => self.error(&keys, format_args!("\"{key}\": {}", error.inner())),
                _ => self.error(&keys, error.inner()),
            }
        })
    }

    /// An error on the line that `keys` (names, or indices into arrays) lead to.
    pub fn error(&self, keys: &[impl AsRef<str>], cause: impl Display) -> FileError {
        let Ok(Some(tree)) = self.tree() else { return FileError::new(self.path, cause) };
        let mut node = &tree;
        for key in keys.iter().map(AsRef::as_ref) {
            let child = match node {
                ast::Value::Object(object) => object.get(key).map(|property| &property.value),
                ast::Value::Array(array) => key.parse().ok().and_then(|index: usize| array.elements.get(index)),
                _ => None,
            };
            let Some(child) = child else { break };
            node = child;
        }
        self.error_at_byte(node.start(), cause)
    }

    fn tree(&self) -> Result<Option<ast::Value<'a>>, FileError> {
        match jsonc_parser::parse_to_ast(self.text, &CollectOptions::default(), &syntax()) {
            Ok(parsed) => Ok(parsed.value),
            Err(error) => Err(self.error_at_byte(error.range().start, error.kind())),
        }
    }

    fn error_at_byte(&self, offset: usize, cause: impl Display) -> FileError {
        let line = self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        FileError { line: Some(line), ..FileError::new(self.path, cause) }
    }
}

fn repeated_key<'t, 'a>(node: &'t ast::Value<'a>) -> Option<&'t ast::ObjectPropName<'a>> {
    match node {
        ast::Value::Array(array) => array.elements.iter().find_map(repeated_key),
        ast::Value::Object(object) => {
            let mut seen = HashSet::new();
            for property in &object.properties {
                let name = property.name.as_str();
                // A repeated "//" is how comments are written in strict JSON.
                if !name.starts_with("//") && !seen.insert(name) {
                    return Some(&property.name);
                }
                if let Some(key) = repeated_key(&property.value) {
                    return Some(key);
                }
            }
            None
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Value, FileError> {
        Document::parse(Path::new("f"), text).map(|doc| Value::Object(doc.fields))
    }

    #[test]
    fn files_as_people_save_them_read_like_clean_ones() {
        let messy = "\u{feff}// mine\r\n{\r\n\r\n  \"1\": \"a\", /* too */\r\n}\r\n";
        assert_eq!(parse(messy), parse(r#"{"1":"a"}"#));
        assert_eq!(parse(" \n"), parse("{}"));
    }

    #[test]
    fn errors_name_the_line() {
        assert!(parse("{\n\"1\": \"a\",\n\"2\": \"cut").unwrap_err().to_string().starts_with("f, line 3: "));
        assert_eq!(
            parse("{\"1\": \"a\",\n\"1\": \"b\"}").unwrap_err().to_string(),
            "f, line 2: the key \"1\" appears twice"
        );
        assert_eq!(parse("\n[]").unwrap_err().to_string(), "f, line 2: the file must hold one object, { … }");
    }

    #[test]
    fn deep_nesting_is_refused() {
        assert!(parse(&"[".repeat(100_000)).unwrap_err().cause.to_lowercase().contains("nesting"));
    }
}
