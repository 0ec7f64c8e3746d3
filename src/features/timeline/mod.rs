//! What each turn did to the files, and how to go back.

mod changes;
mod feature;
pub mod io;
mod span;
#[cfg(test)]
mod tests;
mod turns;

pub use changes::changes;
pub use feature::{OfferedFiles, Reverted, RewindAction, RewindOffer, Timeline};
pub use span::{ENTRY, Origin, Span, SpanKind, SpanOutcome};
pub use turns::{Turn, first_checkpoint_of_run, has_open_span, turns, turns_after, unfinished_rewind};
