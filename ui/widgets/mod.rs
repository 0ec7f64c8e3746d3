//! The pieces that panels are made of.

mod diff;
mod field;
mod list;
mod notepad;
mod page;
mod rows;
mod search;

pub use diff::file_remark;
pub use field::Field;
pub use list::{ListCursor, Viewport};
pub use notepad::{NoteKey, NoteSearch, Notepad, note_lines, row_mark};
pub use page::Page;
pub use rows::{draw_below_rule, draw_detail, draw_lines, ends, fit, frame, selected_if, with_detail, wrap};
pub use search::ranked;
