//! What any program needs from the operating system. Nothing here knows of pi or of a feature.

pub mod descendants;
mod environment;
pub mod keeper;
pub mod outlet;
pub mod process;
pub mod signals;
pub mod wake;
pub mod watch;

pub use self::environment::Environment;
