//! Small files of settings: one flat JSON object each.

use std::path::Path;

use serde_json::{Map, Value};

use super::file::{self, FileError};
use super::json::Document;
use super::patch;

pub type Prefs = Map<String, Value>;

/// A missing file has no fields.
pub fn read(path: &Path) -> Result<Prefs, FileError> {
    Ok(Document::parse(path, &file::read(path)?.unwrap_or_default())?.fields)
}

/// Sets these fields, and leaves the rest of the file as it is.
pub fn set(path: &Path, fields: &Prefs) -> Result<(), FileError> {
    file::update(path, |text| {
        let text = text.unwrap_or_default();
        let old = Document::parse(path, &text)?.fields;
        let changed = patch::rewrite(path, &text, |object| {
            for (key, value) in fields {
                patch::change(object, key, old.get(key), Some(value));
            }
        })?;
        Ok(Some(changed))
    })
}
