//! Turns a numbered workflow into a file that stands alone.

use serde_json::{Map, Value, json};

use super::parse::{self, NameError, OWN_KEYS};
use super::template;
use crate::config::file::FileError;
use crate::features::workflow::{Store, StoreError, StoreJob, Stores, Workflow};

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("That name cannot be used: {0}.")]
    Name(#[from] NameError),
    #[error("{} exists already. Choose another name.", .0.display())]
    Exists(std::path::PathBuf),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    File(#[from] FileError),
}

/// Returns the job that writes `workflow` into the project, with the entries of `stores` that it uses. Their numbers
/// become their names, and their braces stay text.
pub fn into_project(name: &str, workflow: &Workflow, stores: &Stores) -> Result<StoreJob, ExportError> {
    parse::check_name(name)?;
    let path = stores.files.new_path(name);
    if let Some(entry) = stores.files.get(name).filter(|entry| entry.path.parent() == path.parent()) {
        return Err(ExportError::Exists(entry.path.clone()));
    }
    let mut fields = Map::new();
    if let Some(description) = workflow.unknown.get("description").filter(|value| value.is_string()) {
        fields.insert("description".to_owned(), description.clone());
    }
    for (key, wanted) in [("messages", Store::Messages), ("commands", Store::Commands)] {
        let mut entries = Map::new();
        for (store, number) in workflow.references().filter(|(store, _)| *store == wanted) {
            entries.insert(number.to_string(), template::escape(stores.entry(store, number)?).into());
        }
        fields.insert(key.to_owned(), entries.into());
    }
    if let Value::Object(mut steps) = json!(workflow) {
        steps.retain(|key, _| key != "name" && !OWN_KEYS.contains(&key.as_str()));
        fields.extend(steps);
    }
    let text = format!("{:#}\n", Value::Object(fields));
    parse::check_text(&path, &text).map_err(|error| FileError { line: None, ..error })?;
    Ok(StoreJob::WriteFile { path, from: None, text })
}
