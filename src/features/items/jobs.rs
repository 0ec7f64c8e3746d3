//! What the host does for items, apart from its work on checkpoints.

use std::path::PathBuf;
use std::sync::Arc;

use super::setup::Survey;
use crate::features::workflow::{ItemId, TickedBox};

#[derive(Debug)]
pub enum ItemJob {
    /// Look at the project. This fails if the plan cannot be read, or if the check's program cannot be found.
    Survey { file: Option<PathBuf>, check_program: Option<String> },
    /// Change these boxes of the plan, and no other byte, and then read it.
    Plan(PathBuf, BoxEdit),
}

#[derive(Debug)]
pub enum BoxEdit {
    Nothing,
    Tick(ItemId),
    Untick(ItemId),
    UntickAllBut(Vec<TickedBox>),
}

#[derive(Debug)]
pub enum ItemJobDone {
    Surveyed(Survey),
    Read(Arc<str>),
}
