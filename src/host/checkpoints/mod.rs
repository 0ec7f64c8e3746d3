//! Snapshots of the work tree, in a repository of our own. Every call blocks.

mod cache;
mod compare;
mod listing;
mod prune;
mod restore;
mod scan;
mod store;
mod take;
#[cfg(test)]
mod tests;
mod users_git;

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use self::cache::Cache;
use self::restore::Plan;
use self::store::Store;
use super::Place;
use crate::config::settings::CheckpointLimits;
use crate::text::Digest;
use crate::timeline::{CheckpointId, FileChange, Restoration};

const MEGABYTE: u64 = 1 << 20;

pub struct Checkpoints {
    /// At the top of the work tree.
    place: Place,
    /// The data folder and the user's repository, either of which may lie in the work tree.
    left_out: Vec<PathBuf>,
    store: PathBuf,
    limits: CheckpointLimits,
    cache: Option<Cache>,
}

impl Checkpoints {
    /// `None` outside a git work tree.
    pub fn open(place: &Place, data: &Path, limits: CheckpointLimits) -> Result<Option<Self>, String> {
        let Some((top, repository)) = users_git::locate(place)? else { return Ok(None) };
        let stores = data.join("checkpoints");
        store::make_private(&stores).map_err(failed("create", &stores))?;
        let real = |path: &Path| fs::canonicalize(path).map_err(failed("find", path));
        let (top, stores) = (real(&top)?, real(&stores)?);
        Ok(Some(Self {
            store: stores.join(Digest::of(top.as_os_str().as_bytes()).as_str()),
            left_out: vec![real(data)?, stores, real(&repository)?],
            place: users_git::at_top(place, &top, &repository),
            limits,
            cache: None,
        }))
    }

    /// `progress` hears of the files done and the files to store, each tenth of a second that storing lasts.
    pub fn take(&mut self, progress: &mut dyn FnMut(usize, usize)) -> Result<CheckpointId, String> {
        let store = Store::share(&self.store)?;
        let scan = scan::scan(&self.place, &self.left_out)?;
        let cache = self.cache.get_or_insert_with(|| Cache::load(&self.store));
        let largest = u64::from(self.limits.max_file_megabytes) * MEGABYTE;
        let id = take::take(&store, &self.place.folder, scan, cache, largest, progress)?;
        cache.save_if_worthwhile(&self.store);
        Ok(CheckpointId(id.to_string()))
    }

    /// A folder is listed, with a closing slash, only when it is empty or its mode changed.
    pub fn changes(&self, from: &CheckpointId, to: &CheckpointId) -> Result<Vec<FileChange>, String> {
        compare::changes(&Store::share(&self.store)?, from, to)
    }

    /// Unified text of at most 2 MB, and then a line that says so.
    pub fn diff(&self, from: &CheckpointId, to: &CheckpointId) -> Result<String, String> {
        compare::diff(&Store::share(&self.store)?, from, to)
    }

    pub fn preview(&self, now: &CheckpointId, target: &CheckpointId) -> Result<Restoration, String> {
        let store = Store::share(&self.store)?;
        Ok(Plan::new(&store, now, target)?.outcome())
    }

    /// Touches only what is still as `now` holds it, so that going back to `now` undoes it.
    pub fn restore(&mut self, now: &CheckpointId, target: &CheckpointId) -> Result<Restoration, String> {
        let store = Store::share(&self.store)?;
        let mut plan = Plan::new(&store, now, target)?;
        plan.carry_out(&store, &self.place.folder);
        Ok(plan.outcome())
    }

    pub fn prune(&mut self) -> Result<(), String> {
        prune::drop_abandoned(&self.store, self.limits);
        prune::prune(&self.store, self.limits)
    }
}

fn failed(verb: &str, path: &Path) -> impl Fn(std::io::Error) -> String {
    move |error| format!("cannot {verb} {}: {error}", path.display())
}
