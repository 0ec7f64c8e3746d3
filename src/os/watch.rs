//! Tells when files change on disk.

use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

/// An editor's save is several changes, with a missing or half-written file between them.
const SETTLE: Duration = Duration::from_millis(50);

/// Makes a watcher that reports every change but a mere read. It watches nothing until it is given a path.
pub fn watcher(on_change: impl Fn(notify::Event) + Send + 'static) -> notify::Result<RecommendedWatcher> {
    let on_event = move |change: notify::Result<notify::Event>| {
        if let Ok(change) = change {
            on_change(change);
        }
    };
    RecommendedWatcher::new(on_event, Config::default().with_event_kinds(EventKindMask::CORE))
}

/// Makes a watcher that calls `on_settled` once the changes that `matter` have come to rest.
pub fn settled(
    matter: impl Fn(&notify::Event) -> bool + Send + 'static,
    on_settled: impl Fn() + Send + 'static,
) -> notify::Result<RecommendedWatcher> {
    let (sender, changes) = mpsc::channel();
    thread::spawn(move || {
        while changes.recv().is_ok() {
            while changes.recv_timeout(SETTLE).is_ok() {}
            on_settled();
        }
    });
    watcher(move |change| {
        if change.need_rescan() || matter(&change) {
            let _ = sender.send(());
        }
    })
}

/// Calls `on_saved` after each save of `file`, until the watcher is dropped.
///
/// It watches the folder, because an editor that saves by rename leaves a watched file behind.
pub fn saves_of(file: &Path, on_saved: impl Fn() + Send + 'static) -> notify::Result<RecommendedWatcher> {
    let name = file.file_name().map(ToOwned::to_owned);
    let is_of_file = move |change: &notify::Event| change.paths.iter().any(|path| path.file_name() == name.as_deref());
    let mut watcher = settled(is_of_file, on_saved)?;
    watcher.watch(file.parent().unwrap_or(file), RecursiveMode::NonRecursive)?;
    Ok(watcher)
}
