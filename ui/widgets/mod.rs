//! The pieces that panels are made of.

mod field;
mod list;
mod rows;
mod search;

pub use field::Field;
pub use list::{Selection, Viewport};
pub use rows::{draw_lines, ends, fit, frame, wrap};
pub use search::ranked;
