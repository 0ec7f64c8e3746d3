//! What the bridge and the host say to each other, one JSON object a line. The bridge's own types for it, in
//! `assets/bridge/protocol.ts`, are generated from these.

mod calls;
mod from_bridge;
mod gate;
#[cfg(test)]
pub(crate) mod reference;
mod replies;
mod to_bridge;

pub use calls::*;
pub use from_bridge::*;
pub use gate::*;
pub use replies::*;
use serde::{Deserialize, Serialize};
pub use to_bridge::*;

pub const VERSION: u32 = 1;
/// Holds the socket's path until the bridge has read it.
pub const ADDRESS_VARIABLE: &str = "PI_SUITE_SOCKET";

/// Pairs something that the host asked for with its result.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Ticket(pub u64);

/// Pairs a question of the bridge's with its reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Question(pub u64);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema, strum::IntoStaticStr)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Thinking {
    Off,
    Minimal,
    Low,
    Medium,
    High,
    XHigh,
    Max,
}
