//! What any program needs from the operating system. Nothing here knows of pi or of a feature.

pub mod atomic;
pub mod descendants;
mod ending;
mod environment;
pub mod file_clock;
pub mod folders;
pub mod keeper;
pub mod lock;
#[cfg(target_os = "linux")]
pub mod mounts;
pub mod outlet;
pub mod output;
pub mod parallel;
mod pipes;
pub mod process;
pub mod signals;
pub mod timed;
pub mod wake;
pub mod watch;
pub mod worker;

pub use self::environment::Environment;
