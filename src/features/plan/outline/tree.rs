//! JSON and YAML as one kind of tree, in which each value knows its bytes.

use std::ops::Range;

use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ast};
use saphyr_parser::{Event, Parser, ScalarStyle};

use super::MOST_NESTING;
use crate::config::json;

#[derive(Debug)]
pub(super) struct Node {
    /// A string's quotes are not a part of this.
    pub range: Range<usize>,
    pub value: NodeValue,
}

#[derive(Debug)]
pub(super) enum NodeValue {
    /// A string, a number or a boolean. `null` is the empty text.
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

/// Each has the offset of the fault.
pub(super) enum TreeError {
    Syntax(usize, String),
    TooDeep(usize),
}

impl Node {
    pub fn fields(&self) -> &[(String, Self)] {
        if let NodeValue::Map(fields) = &self.value { fields } else { &[] }
    }

    /// As in JavaScript, the last of two equal keys counts.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.fields().iter().rfind(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub fn list(&self) -> Option<&[Self]> {
        if let NodeValue::List(entries) = &self.value { Some(entries) } else { None }
    }

    /// There is none if the text is empty.
    pub fn text(&self) -> Option<&str> {
        if let NodeValue::Text(text) = &self.value { Some(text.trim()).filter(|text| !text.is_empty()) } else { None }
    }

    /// The JSON begins at the offset `start`.
    pub fn of_json(text: &str, start: usize) -> Result<Option<Self>, TreeError> {
        let parsed = jsonc_parser::parse_to_ast(&text[start..], &CollectOptions::default(), &json::syntax())
            .map_err(|error| TreeError::Syntax(start + error.range().start, error.kind().to_string()))?;
        parsed.value.map(|value| Self::of_value(value, start, 0)).transpose()
    }

    fn of_value(value: ast::Value, start: usize, depth: usize) -> Result<Self, TreeError> {
        let mut range = start + value.start()..start + value.end();
        if depth > MOST_NESTING {
            return Err(TreeError::TooDeep(range.start));
        }
        let inner = |value| Self::of_value(value, start, depth + 1);
        let value = match value {
            ast::Value::StringLit(string) => {
                range = range.start + 1..range.end - 1;
                NodeValue::Text(string.value.into_owned())
            }
            ast::Value::NumberLit(number) => NodeValue::Text(number.value.to_owned()),
            ast::Value::BooleanLit(boolean) => NodeValue::Text(boolean.value.to_string()),
            ast::Value::NullKeyword(_) => NodeValue::Text(String::new()),
            ast::Value::Array(array) => {
                NodeValue::List(array.elements.into_iter().map(inner).collect::<Result<_, _>>()?)
            }
            ast::Value::Object(object) => {
                let field = |property| {
                    let ast::ObjectProp { name, value, .. } = property;
                    Ok((name.into_string(), inner(value)?))
                };
                NodeValue::Map(object.properties.into_iter().map(field).collect::<Result<_, _>>()?)
            }
        };
        Ok(Self { range, value })
    }

    /// The YAML is this part of the text. An alias counts as empty, so that no file can blow itself up.
    pub fn of_yaml(text: &str, part: Range<usize>) -> Result<Option<Self>, TreeError> {
        let yaml = &text[part.clone()];
        // The parser counts characters, and not bytes.
        let offsets: Vec<usize> = yaml.char_indices().map(|(offset, _)| part.start + offset).collect();
        let offset_of = |marker: &saphyr_parser::Marker| offsets.get(marker.index()).copied().unwrap_or(part.end);
        let mut open: Vec<(usize, Vec<Self>)> = Vec::new();
        for event in Parser::new_from_str(yaml) {
            let (event, span) =
                event.map_err(|error| TreeError::Syntax(offset_of(error.marker()), error.info().to_owned()))?;
            let (start, end) = (offset_of(&span.start), offset_of(&span.end));
            let node = match event {
                Event::SequenceStart(..) | Event::MappingStart(..) if open.len() == MOST_NESTING => {
                    return Err(TreeError::TooDeep(start));
                }
                Event::SequenceStart(..) | Event::MappingStart(..) => {
                    open.push((start, Vec::new()));
                    continue;
                }
                Event::Scalar(value, style, ..) => {
                    let start =
                        start + usize::from(matches!(style, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted));
                    let is_literal = text.get(start..).is_some_and(|rest| rest.starts_with(&*value));
                    let range = start..if is_literal { start + value.len() } else { end.max(start) };
                    let is_null = style == ScalarStyle::Plain && matches!(&*value, "~" | "null");
                    Self { range, value: NodeValue::Text(if is_null { String::new() } else { value.into_owned() }) }
                }
                Event::Alias(_) => Self { range: start..start, value: NodeValue::Text(String::new()) },
                Event::SequenceEnd | Event::MappingEnd if let Some((start, entries)) = open.pop() => {
                    let value = if event == Event::SequenceEnd { NodeValue::List(entries) } else { paired(entries) };
                    Self { range: start..end, value }
                }
                _ => continue,
            };
            match open.last_mut() {
                Some((_, entries)) => entries.push(node),
                None => return Ok(Some(node)),
            }
        }
        Ok(None)
    }
}

/// In a mapping's events, keys and values take turns.
fn paired(entries: Vec<Node>) -> NodeValue {
    let mut entries = entries.into_iter();
    let fields = std::iter::from_fn(|| Some((entries.next()?.text().unwrap_or_default().to_owned(), entries.next()?)));
    NodeValue::Map(fields.collect())
}
