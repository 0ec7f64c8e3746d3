//! Changes a JSON file's text in place, so that its comments, layout and unknown keys stay.

use std::path::Path;

use jsonc_parser::cst::{CstArray, CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::{Map, Value};

use super::file::FileError;
use super::json;

/// Gives `edit` the file's top-level object, and returns the new text.
pub fn rewrite(path: &Path, text: &str, edit: impl FnOnce(&CstObject)) -> Result<String, FileError> {
    let root = CstRootNode::parse(text, &json::syntax()).map_err(|error| FileError::new(path, error))?;
    edit(&root.object_value_or_set());
    Ok(root.to_string())
}

/// Changes `key`, which reads as `old`, to read as `new`. What the two share is not touched.
pub fn change(object: &CstObject, key: &str, old: Option<&Value>, new: Option<&Value>) {
    match (object.get(key), new) {
        _ if old == new => {}
        (Some(property), None) => property.remove(),
        (None, Some(new)) => drop(object.append(key, input(new))),
        (Some(property), Some(new)) => change_value(&property, old, new),
        (None, None) => {}
    }
}

fn change_value(property: &CstObjectProp, old: Option<&Value>, new: &Value) {
    match (property.object_value(), property.array_value(), old, new) {
        (Some(object), _, Some(Value::Object(old)), Value::Object(new)) => change_fields(&object, old, new),
        (_, Some(array), Some(Value::Array(old)), Value::Array(new)) => change_items(&array, old, new),
        _ => property.set_value(input(new)),
    }
}

pub fn change_fields(object: &CstObject, old: &Map<String, Value>, new: &Map<String, Value>) {
    for key in new.keys().chain(old.keys().filter(|key| !new.contains_key(*key))) {
        change(object, key, old.get(key), new.get(key));
    }
}

/// An item that has moved or changed takes its comments along.
fn change_items(array: &CstArray, old: &[Value], new: &[Value]) {
    let nodes = array.elements();
    // For each old item, its place in `new`.
    let mut places: Vec<Option<usize>> = vec![None; old.len()];
    let mut placed = vec![false; new.len()];
    let same_first_field = |a: &Value, b: &Value| {
        a.as_object().zip(b.as_object()).is_some_and(|(a, b)| a.iter().next() == b.iter().next())
    };
    let matchers: [&dyn Fn(usize, usize) -> bool; 4] = [
        &|from, to| from == to && old[from] == new[to],
        &|from, to| old[from] == new[to],
        &|from, to| same_first_field(&old[from], &new[to]),
        &|from, to| from == to,
    ];
    for matches in matchers {
        for (from, place) in places.iter_mut().enumerate().filter(|(_, place)| place.is_none()) {
            *place = (0..new.len()).find(|&to| !placed[to] && matches(from, to));
            place.iter().for_each(|&to| placed[to] = true);
        }
    }
    let mut order: Vec<usize> = places.iter().flatten().copied().collect();
    for ((node, old), place) in nodes.into_iter().zip(old).zip(places) {
        match (node.as_object(), old, place.map(|to| &new[to])) {
            (Some(object), Value::Object(old), Some(Value::Object(new))) => change_fields(&object, old, new),
            (_, _, Some(new)) if new == old => {}
            _ => {
                node.remove();
                order.retain(|&to| Some(to) != place);
                place.iter().for_each(|&to| placed[to] = false);
            }
        }
    }
    for to in (0..new.len()).filter(|&to| !placed[to]) {
        array.ensure_multiline();
        array.append(item(&new[to]));
        order.push(to);
    }
    if !order.is_sorted() {
        let mut order = order.into_iter();
        array.sort_elements().by_key(|_| order.next());
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Array(items) if items.iter().any(Value::is_object) => {
            // Only an object among its items makes the library give each a line of its own.
            let lines: Vec<String> = items.iter().map(|item| format!("\n      {}", on_one_line(item))).collect();
            verbatim(format!("[{}\n    ]", lines.join(",")))
        }
        Value::Object(fields) => CstInputValue::Object(fields.iter().map(|(k, v)| (k.clone(), input(v))).collect()),
        other => verbatim(other.to_string()),
    }
}

fn item(value: &Value) -> CstInputValue {
    verbatim(on_one_line(value))
}

fn on_one_line(value: &Value) -> String {
    let Value::Object(fields) = value else { return value.to_string() };
    let fields: Vec<String> = fields.iter().map(|(key, value)| format!("{}: {value}", Value::from(&**key))).collect();
    format!("{{ {} }}", fields.join(", "))
}

/// The library writes a number's text as it is given.
fn verbatim(json: String) -> CstInputValue {
    CstInputValue::Number(json)
}
