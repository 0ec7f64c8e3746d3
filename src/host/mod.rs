//! The outside world, one module for each thing: processes, the bridge's socket, checkpoints, git, the sandbox, files.

pub mod agents;
pub mod bridge;
pub(crate) mod changes;
pub mod checkpoints;
mod commit;
pub mod descendants;
pub(crate) mod drafts;
mod environment;
mod follower;
pub mod git;
pub mod inbox;
pub mod items;
pub mod keep_awake;
pub mod keeper;
pub(crate) mod link;
pub mod log;
pub mod outlet;
pub(crate) mod ownership;
pub mod process;
pub(crate) mod programs;
pub mod reports;
mod rewind;
pub(crate) mod rpc;
pub mod sandbox;
pub(crate) mod stores;
pub(crate) mod watch;
pub mod worktrees;

pub use self::environment::Environment;
