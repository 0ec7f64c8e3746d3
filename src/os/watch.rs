//! Tells when files change on disk.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

/// An editor's save is several changes, with a missing or half-written file between them.
pub const SETTLE: Duration = Duration::from_millis(50);

/// Makes a watcher that reports every change but a mere read. It watches nothing until it is given a path.
pub fn watcher(on_change: impl Fn(notify::Event) + Send + 'static) -> notify::Result<RecommendedWatcher> {
    notify::recommended_watcher(move |change: notify::Result<notify::Event>| match change {
        Ok(change) if !change.kind.is_access() => on_change(change),
        _ => {}
    })
}

/// Calls `on_saved` once the watch has begun, and then after each save of `file`, until the watcher is dropped.
///
/// It watches the folder, because an editor that saves by rename leaves a watched file behind.
pub fn saves_of(file: &Path, on_saved: impl Fn() + Send + 'static) -> notify::Result<RecommendedWatcher> {
    let (sender, changes) = mpsc::channel();
    let name = file.file_name().map(ToOwned::to_owned);
    let mut watcher = watcher(move |change| {
        if change.need_rescan() || change.paths.iter().any(|path| path.file_name() == name.as_deref()) {
            let _ = sender.send(());
        }
    })?;
    watcher.watch(file.parent().unwrap_or(file), RecursiveMode::NonRecursive)?;
    thread::spawn(move || {
        loop {
            match changes.recv_timeout(SETTLE) {
                Ok(()) => continue,
                Err(RecvTimeoutError::Timeout) => on_saved(),
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if changes.recv().is_err() {
                return;
            }
        }
    });
    Ok(watcher)
}
