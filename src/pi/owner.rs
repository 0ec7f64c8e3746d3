//! A conversation has one live owner, which alone may resume its run or rewind it.

use serde::{Deserialize, Serialize};

/// Another pi-suite, which has this conversation open and was there first.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OtherOwner {
    pub pid: u32,
    /// How it was started, such as `pi-suite run`.
    pub command: String,
}
