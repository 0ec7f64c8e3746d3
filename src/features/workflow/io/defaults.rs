//! The packaged stores, and the user's copies of them.
//!
//! A record holds the SHA-256 of each copy as pi-suite wrote it. A file that still has that hash follows new
//! defaults. No other file is ever replaced, except by a reset, which keeps a backup.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::saving;
use crate::config::file::{self, FileError};
use crate::config::paths::Paths;
use crate::features::workflow::draft::{Edit, Edits};
use crate::features::workflow::stores::{parse_entries, parse_workflows};
use crate::features::workflow::{Entries, Number, Store, Stores};
use crate::text::Digest;

/// The messages whose roles pi-msg-workflow's manual fixes. A user's own wording of them is still that message.
const SHARED_MESSAGES: std::ops::RangeInclusive<u32> = 1..=15;

/// The hash of each copy as pi-suite wrote it, by file name.
type Record = BTreeMap<String, Digest>;
/// Gives the default text of each store. Tests pass their own, to stand for another release.
type Package<'a> = &'a dyn Fn(Store) -> &'a str;

pub fn packaged(store: Store) -> &'static str {
    match store {
        Store::Messages => include_str!("../../../../defaults/messages.json"),
        Store::Commands => include_str!("../../../../defaults/commands.json"),
        Store::Workflows => include_str!("../../../../defaults/workflow.json"),
    }
}

/// Copies the defaults that are missing, and updates those that are untouched. Returns what could not be written.
pub fn sync_packaged(paths: &Paths) -> Vec<FileError> {
    sync(paths, &|store| packaged(store))
}

/// Reads the stores as they are. One that is missing reads as the default that it would be given.
pub fn read(paths: &Paths) -> Stores {
    let text_of = |store: Store| match file::read(&paths.stores.join(store.file_name()))? {
        Some(text) => Ok(text),
        None => safe_default(store, None, &paths.stores, &|store| packaged(store)),
    };
    Stores::parse(&paths.stores, text_of)
}

pub fn sync(paths: &Paths, package: Package) -> Vec<FileError> {
    Store::ALL.into_iter().filter_map(|store| sync_one(store, paths, package).err()).collect()
}

fn sync_one(store: Store, paths: &Paths, package: Package) -> Result<(), FileError> {
    let path = paths.stores.join(store.file_name());
    let recorded = parse_record(file::read(&record_path(paths))?).remove(store.file_name());
    // A file that cannot be read is reported when it is used.
    let Ok(present) = file::read(&path) else { return Ok(()) };
    let user_changed_it = present.as_ref().is_some_and(|text| Some(Digest::of(text)) != recorded);
    if user_changed_it {
        return Ok(());
    }
    let fresh = safe_default(store, present.as_deref(), &paths.stores, package)?;
    if present.as_ref() == Some(&fresh) {
        return Ok(());
    }
    let mut written = false;
    file::update(&path, |under_lock| {
        if under_lock != present {
            return Ok(None);
        }
        written = true;
        Ok(Some(fresh.clone()))
    })?;
    if written {
        record_copy(paths, store, &fresh)?;
    }
    Ok(())
}

/// Returns the default that may stand in place of `present`. A packaged workflow that would newly run one of the
/// user's own entries is left as it was, or left out.
fn safe_default(store: Store, present: Option<&str>, folder: &Path, package: Package) -> Result<String, FileError> {
    if store != Store::Workflows {
        return Ok(package(store).to_owned());
    }
    let path = folder.join(store.file_name());
    let old_workflows = parse_workflows(&path, present.unwrap_or_default())?;
    let messages = EntryVersions::read(Store::Messages, folder, package);
    let commands = EntryVersions::read(Store::Commands, folder, package);

    let mut held_back = Edits::new();
    for (number, workflow) in parse_workflows(&path, package(store))? {
        let old = old_workflows.get(&number);
        let is_safe = workflow.references().all(|(store, entry)| {
            let versions = if store == Store::Messages { &messages } else { &commands };
            let was_used_before = old.is_some_and(|old| old.references().any(|used| used == (store, entry)));
            let has_fixed_role = present.is_none() && store == Store::Messages && SHARED_MESSAGES.contains(&entry.0);
            versions.agree_on(entry) || was_used_before || has_fixed_role
        });
        if !is_safe {
            held_back.insert(number, Edit { from: Some(workflow), to: old.cloned() });
        }
    }
    saving::apply(&path, store, package(store), &held_back, parse_workflows)
}

/// The messages or the commands, as the user has them and as they are packaged.
struct EntryVersions {
    users: Entries,
    packaged: Entries,
}

impl EntryVersions {
    fn read(store: Store, folder: &Path, package: Package) -> Self {
        let path = folder.join(store.file_name());
        let users = file::read(&path).and_then(|text| parse_entries(&path, text.as_deref().unwrap_or(package(store))));
        Self { users: users.unwrap_or_default(), packaged: parse_entries(&path, package(store)).unwrap_or_default() }
    }

    fn agree_on(&self, entry: Number) -> bool {
        self.users.get(&entry) == self.packaged.get(&entry)
    }
}

/// Puts the defaults back. Returns the folder that holds the files as they were.
pub fn reset(paths: &Paths) -> Result<PathBuf, FileError> {
    let prefix = Timestamp::now().strftime("backup-%Y%m%d-%H%M%S-").to_string();
    let backup = fs::create_dir_all(&paths.stores)
        .and_then(|()| tempfile::Builder::new().prefix(&prefix).rand_bytes(3).tempdir_in(&paths.stores))
        .map_err(|error| FileError::new(&paths.stores, format_args!("cannot hold a backup: {error}")))?
        .keep();
    for store in Store::ALL {
        file::update(&paths.stores.join(store.file_name()), |present| {
            if present.is_some() {
                file::update(&backup.join(store.file_name()), |_| Ok(present))?;
            }
            Ok(Some(packaged(store).to_owned()))
        })?;
        record_copy(paths, store, packaged(store))?;
    }
    Ok(backup)
}

fn record_path(paths: &Paths) -> PathBuf {
    paths.config.join("defaults.json")
}

/// With a damaged record, every file counts as changed by the user.
fn parse_record(text: Option<String>) -> Record {
    text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

/// Records that pi-suite wrote `text` as the user's copy of `store`.
fn record_copy(paths: &Paths, store: Store, text: &str) -> Result<(), FileError> {
    file::update(&record_path(paths), |present| {
        let mut record = parse_record(present);
        record.insert(store.file_name().to_owned(), Digest::of(text));
        Ok(serde_json::to_string_pretty(&record).ok())
    })
}
