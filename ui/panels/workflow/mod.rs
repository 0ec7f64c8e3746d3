//! The workflows' panels: the editor, and the form for a workflow file's values.

pub mod editor;
pub mod values;
