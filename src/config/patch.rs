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

/// An object's first field, which says what the object is, as `"msg": "3"` does.
fn head(item: &Value) -> Option<(&String, &Value)> {
    item.as_object()?.iter().next()
}

/// For each old item, finds its place in `new`. The surest kind of match is tried first, on all items.
fn new_places(old: &[Value], new: &[Value]) -> Vec<Option<usize>> {
    let (old_heads, new_heads): (Vec<_>, Vec<_>) = (old.iter().map(head).collect(), new.iter().map(head).collect());
    let matchers: [&dyn Fn(usize, usize) -> bool; 4] = [
        &|from, to| from == to && old[from] == new[to],
        &|from, to| old[from] == new[to],
        &|from, to| old_heads[from].is_some() && old_heads[from] == new_heads[to],
        &|from, to| from == to && old_heads[from].unzip().0 == new_heads[to].unzip().0,
    ];
    let mut places = vec![None; old.len()];
    let mut taken = vec![false; new.len()];
    for matches in matchers {
        for (from, place) in places.iter_mut().enumerate() {
            if place.is_none()
                && let Some(to) = (0..new.len()).find(|&to| !taken[to] && matches(from, to))
            {
                *place = Some(to);
                taken[to] = true;
            }
        }
    }
    places
}

/// An item that has moved or changed takes its comments along.
fn change_items(array: &CstArray, old: &[Value], new: &[Value]) {
    // For each item that the array holds, this has its place in `new`.
    let mut order = Vec::new();
    let mut is_present = vec![false; new.len()];
    for ((node, old_item), place) in array.elements().into_iter().zip(old).zip(new_places(old, new)) {
        let Some(to) = place else {
            node.remove();
            continue;
        };
        if let (Some(object), Value::Object(old), Value::Object(new)) = (node.as_object(), old_item, &new[to]) {
            change_fields(&object, old, new);
        } else if new[to] != *old_item {
            node.remove();
            continue;
        }
        order.push(to);
        is_present[to] = true;
    }
    for to in (0..new.len()).filter(|&to| !is_present[to]) {
        array.ensure_multiline();
        array.append(verbatim(on_one_line(&new[to])));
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

fn on_one_line(value: &Value) -> String {
    let Value::Object(fields) = value else { return value.to_string() };
    let fields: Vec<String> = fields.iter().map(|(key, value)| format!("{}: {value}", Value::from(&**key))).collect();
    format!("{{ {} }}", fields.join(", "))
}

/// The library writes a number's text as it is given.
fn verbatim(json: String) -> CstInputValue {
    CstInputValue::Number(json)
}
