//! Plan mode: what may run while planning, and the plans that come of it.

pub mod shell;
