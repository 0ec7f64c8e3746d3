//! The packaged stores, and the user's copies of them.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Store, Stores};
use crate::config::file::{self, FileError};
use crate::config::paths::Paths;
use crate::text::Digest;

pub fn packaged(store: Store) -> &'static str {
    match store {
        Store::Messages => include_str!("../../defaults/messages.json"),
        Store::Commands => include_str!("../../defaults/commands.json"),
        Store::Workflows => include_str!("../../defaults/workflow.json"),
    }
}

/// Reads the user's stores, after copying the default of each that is missing. Also returns what went wrong
/// with a copy; that store is then read from the package.
pub fn load(paths: &Paths) -> (Stores, Vec<String>) {
    let path = |store: Store| paths.stores.join(store.file_name());
    let missing = Store::ALL.into_iter().filter(|&store| !path(store).exists());
    let troubles = missing.filter_map(|store| copy(store, &path(store), paths).err()).map(|error| error.to_string());
    let troubles = troubles.collect();
    let text_of = |store| Ok(file::read(&path(store))?.unwrap_or_else(|| packaged(store).to_owned()));
    (Stores::parse(&paths.stores, text_of), troubles)
}

fn copy(store: Store, path: &Path, paths: &Paths) -> Result<(), FileError> {
    let mut copied = false;
    file::update(path, |present| {
        copied = present.is_none();
        Ok(copied.then(|| packaged(store).to_owned()))
    })?;
    if !copied {
        return Ok(());
    }
    file::update(&paths.config.join("defaults.json"), |record| {
        let mut record: BTreeMap<String, Digest> =
            record.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        record.insert(store.file_name().to_owned(), Digest::of(packaged(store)));
        Ok(serde_json::to_string_pretty(&record).ok())
    })
}
