//! The pieces that panels are made of.

mod confirmation;
mod diff;
mod field;
mod filtered_list;
mod form;
mod key;
mod key_table;
mod list;
mod notepad;
mod page;
mod rows;

pub use confirmation::Confirmation;
pub use diff::file_remark;
pub use field::Field;
pub use filtered_list::{FilteredList, ranked};
pub use form::{Control, Form, FormAction, TickBox, tick_mark};
pub use key::Key;
pub use key_table::{Hint, KeyChange, KeyTable, Typed};
pub use list::{ListCursor, Motion, Viewport};
pub use notepad::{NoteAction, NoteRequest, NoteSearch, Notepad, note_lines, row_mark};
pub use page::Page;
pub use rows::{
    draw_advice, draw_below_rule, draw_detail, draw_footer, draw_lines, ends, fit, frame, row, selected_if,
    split_bottom, split_top, with_detail, wrap,
};
