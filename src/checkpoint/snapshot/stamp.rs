//! Tells from a file's metadata alone that it has not changed.

use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use crate::os::file_clock::FileClock;

/// A stamp changes whenever its file does.
pub type Stamp = u64;
/// The stamp of a file so fresh that a second write could leave its times as they are. It matches nothing.
pub const UNSETTLED: Stamp = 0;
const NO_FILE: Stamp = 1;

pub fn matches(old: Stamp, new: Stamp) -> bool {
    old == new && new != UNSETTLED
}

pub fn digest(value: impl Hash) -> Stamp {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// One stamp for several files, which is unsettled if any of them is.
pub fn combine(stamps: &[Stamp]) -> Stamp {
    if stamps.contains(&UNSETTLED) { UNSETTLED } else { digest(stamps) }
}

/// The stamp of a file that only we write, and only once, so that it needs no time to settle.
pub fn of_stored(path: &Path) -> Option<Stamp> {
    let file = fs::metadata(path).ok()?;
    Some(digest((file.ino(), file.len(), file.mtime(), file.mtime_nsec())))
}

/// The moment at which a scan began, by the file system's clock. What changed later, or just before, is unsettled.
#[derive(Clone, Copy)]
pub struct Began(Duration);

impl Began {
    pub fn now(clock: FileClock) -> Self {
        Self(clock.now().as_duration().unsigned_abs())
    }

    pub fn stamp(self, file: &Metadata) -> Stamp {
        // A file system that keeps no fractions may tick as rarely as every two seconds.
        let tick = Duration::from_millis(if file.ctime_nsec() == 0 { 3000 } else { 100 });
        if Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32) + tick > self.0 {
            return UNSETTLED;
        }
        let times = [file.ctime(), file.ctime_nsec(), file.mtime(), file.mtime_nsec()];
        digest((times, [file.ino(), file.len(), file.mode().into()]))
    }

    /// One stamp for the files at `paths`, which need not exist.
    pub fn stamp_files(self, paths: &[impl AsRef<Path>]) -> Stamp {
        let mut stamps = Vec::new();
        for path in paths {
            stamps.push(match fs::metadata(path) {
                Ok(file) if file.is_file() => self.stamp(&file),
                _ => NO_FILE,
            });
        }
        combine(&stamps)
    }
}
