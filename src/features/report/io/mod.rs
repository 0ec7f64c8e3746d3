//! Stores and loads reports, in order, and starts the user's `notify` program.

mod notify;
pub mod store;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use self::store::ReportStore;
use super::{ProjectReports, Report};
use crate::features::Problem;
use crate::features::work::{Holds, Lane, Work};
use crate::os::watch;

#[derive(Debug, thiserror::Error)]
#[error("The report cannot be stored in {}: {cause}.", folder.display())]
struct NotStored {
    folder: PathBuf,
    cause: io::Error,
}

#[derive(Debug, thiserror::Error)]
#[error("The notify program of settings.json {0}")]
struct NotNotified(notify::NotifyError);

/// pi may exit before this is done. pi-suite waits for it apart, at the very end.
fn in_store<T: Send + 'static>(
    name: &'static str,
    perform: impl FnOnce(&ReportStore, &Path) -> io::Result<T> + Send + 'static,
) -> Work<T, Problem> {
    let work = Work::new(name, Lane::Reports, |place, _| {
        let store = ReportStore::new(&place.paths);
        Ok(perform(&store, &place.environment.folder).map_err(|cause| NotStored { folder: store.folder(), cause })?)
    });
    work.holding(Holds::Nothing)
}

/// Old reports are removed when a run's report is saved for the first time.
pub(super) fn save(report: Arc<Report>, is_first: bool) -> Work<(), Problem> {
    in_store("save report", move |store, _| {
        let saved = store.save(&report);
        if is_first {
            store.prune();
        }
        saved
    })
}

#[derive(Default)]
struct ReportWatch(Option<::notify::RecommendedWatcher>);

/// Marks the report as read, and watches its file in place of the one before.
pub(super) fn follow(report: Arc<Report>) -> Work<(), Problem> {
    let work = Work::new("follow report", Lane::Reports, move |place, kept| {
        let (store, courier) = (ReportStore::new(&place.paths), place.courier.clone());
        let on_stored = move || courier.send(|features, cx| features.reports.on_stored(cx));
        // Without a watcher, `/report` still reads it anew.
        kept.get_or_insert_with(ReportWatch::default).0 = watch::saves_of(&store.path_of(&report), on_stored).ok();
        Ok(store.mark_read(&report).map_err(|cause| NotStored { folder: store.folder(), cause })?)
    });
    work.holding(Holds::Nothing)
}

pub(super) fn reload(report: Arc<Report>) -> Work<Option<Report>, Problem> {
    in_store("reload report", move |store, _| Ok(store.reload(&report)))
}

pub(super) fn load() -> Work<ProjectReports, Problem> {
    in_store("load reports", |store, project| Ok(store.of_project(project)))
}

pub(super) fn notify(event: Value) -> Work<(), Problem> {
    let work = Work::new("notify", Lane::Apart, move |place, _| match &place.settings.notify {
        Some(command_line) => Ok(notify::run(command_line, &event, &place.environment).map_err(NotNotified)?),
        None => Ok(()),
    });
    work.holding(Holds::Nothing)
}
