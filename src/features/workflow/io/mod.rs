//! Reads, writes and watches the stores and the workflow files.

pub mod defaults;
pub mod folders;
pub mod saving;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::named::WorkflowFiles;
use super::{Library, Store, StoreJob, Stores};
use crate::config::file::{self, FileError};
use crate::config::paths::Paths;
use crate::features::Problem;
use crate::features::work::{Courier, Holds, Lane, Work, Workplace};
use crate::os::watch;

/// The stores after a job.
pub struct Reading {
    pub stores: Arc<Stores>,
    /// What was saved, in a sentence for the user. A job that only reads has none.
    pub saved: Result<Option<String>, FileError>,
    /// The defaults that could not be put in place.
    pub troubles: Vec<FileError>,
}

impl Stores {
    /// Adds the workflow files that are found from `folder`.
    pub fn with_files(mut self, paths: &Paths, folder: &Path) -> Self {
        self.files = WorkflowFiles::read(paths, folder);
        self
    }
}

/// Reads the stores, with the workflow files that are found from `folder`.
pub fn read(paths: &Paths, folder: &Path) -> Stores {
    defaults::read(paths).with_files(paths, folder)
}

pub fn use_stores(job: StoreJob) -> Work<Reading, Problem> {
    let work = Work::new("use stores", Lane::Files, move |place, kept| {
        let troubles = if matches!(job, StoreJob::Look) { Vec::new() } else { defaults::sync_packaged(&place.paths) };
        let saved = perform(&place.paths, &job);
        let stores = kept.get_or_insert_with(|| StoreWatch::new(place.courier.clone())).read(place);
        Ok(Reading { stores: Arc::new(stores), saved, troubles })
    });
    work.holding(Holds::Commands)
}

fn perform(paths: &Paths, job: &StoreJob) -> Result<Option<String>, FileError> {
    match job {
        StoreJob::Load | StoreJob::Look => Ok(None),
        StoreJob::WriteFile { path, from, text } => {
            folders::write(path, from.as_deref(), text)?;
            Ok(Some(format!("Saved {}.", path.display())))
        }
        StoreJob::Save { changes, what } => {
            for change in changes {
                saving::save(&paths.stores, change)?;
            }
            Ok(Some(format!("Saved {what}.")))
        }
        StoreJob::Reset => {
            let backup = defaults::reset(paths)?;
            Ok(Some(format!("The defaults are back. Your files are in {}", backup.display())))
        }
    }
}

/// It watches folders, because an editor that saves by rename leaves a watched file behind.
struct StoreWatch {
    /// Without a watcher, the stores are still read before each use.
    watcher: Option<RecommendedWatcher>,
    folders: HashSet<PathBuf>,
}

impl StoreWatch {
    fn new(courier: Courier) -> Self {
        let on_settled = move || courier.send(|_, cx| Library::request(cx, StoreJob::Look));
        Self { watcher: watch::settled(|_| true, on_settled).ok(), folders: HashSet::new() }
    }

    /// A file may change between its reading and the start of its watch, so a new watch leads to another reading.
    fn read(&mut self, place: &Workplace) -> Stores {
        let paths = &place.paths;
        let targets = Store::ALL.map(|store| file::link_target(&paths.stores.join(store.file_name())));
        self.watch(targets.iter().filter_map(|target| target.parent()).chain([&*paths.stores]));
        loop {
            let stores = read(paths, &place.environment.folder);
            if !self.watch(stores.files.watched.iter().map(PathBuf::as_path)) {
                return stores;
            }
        }
    }

    /// Returns whether any of the folders is watched for the first time.
    fn watch<'a>(&mut self, folders: impl Iterator<Item = &'a Path>) -> bool {
        let Some(watcher) = &mut self.watcher else { return false };
        let mut is_any_new = false;
        for folder in folders {
            if watcher.watch(folder, RecursiveMode::NonRecursive).is_ok() {
                is_any_new |= self.folders.insert(folder.to_owned());
            }
        }
        is_any_new
    }
}
