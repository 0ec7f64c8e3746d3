//! Why a plan may not have been read as its author meant it, and why one cannot be read at all.

use super::{MOST_DEPENDENCIES, MOST_ITEMS, MOST_NESTING};

pub const SHAPES: &str = "pi-suite reads Markdown with numbered headings such as \"### Task 1: …\", with boxes such as \
                          \"- [ ] …\", with <task> elements or with todos in its front matter, and JSON with a list \
                          \"userStories\" (Ralph) or \"tasks\" (task-master)";

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("Line {line}: {doubt}.")]
pub struct Warning {
    /// Lines count from 1.
    pub line: usize,
    pub doubt: Doubt,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Doubt {
    #[error("a fence inside a fence of the same length may hide later steps. Make the outer one longer")]
    NestedFence,
    #[error("this code fence is never closed, so nothing after it is read or run")]
    UnclosedFence,
    #[error("“{first}” is a box outside the tasks, and is not run{}", nor(*.more))]
    BoxOutsideTasks { first: String, more: usize },
    #[error("“{first}” looks like a task, and is not run{}", nor(*.more))]
    LeftOut { first: String, more: usize },
    #[error("the plan can be read in two ways. Its items are taken to be {taken}, and not {other}")]
    Ambiguous { taken: String, other: String },
    #[error("this check is not run. To have it run, give only commands, each in backticks")]
    CheckIsProse,
    #[error("the dependency “{0}” names no item of the plan, and is ignored")]
    UnknownDependency(String),
    #[error("“{0}” may state a dependency, and is ignored. To have it count, write “Depends on:” in the item")]
    UnreadDependency(String),
    #[error("this item depends on “{0}”, which is cancelled, and so runs without it")]
    CancelledDependency(String),
    #[error("this item waits for a circle of dependencies, and can never begin")]
    Circle,
    #[error("this element is never closed, and is not run")]
    UnclosedElement,
}

fn nor(more: usize) -> String {
    match more {
        0 => String::new(),
        1 => ". Nor is one more like it".to_owned(),
        _ => format!(". Nor are {more} more like it"),
    }
}

/// Each continues a sentence that begins with the plan's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("is nested more than {MOST_NESTING} levels deep at line {0}, which is the limit")]
    TooDeep(usize),
    #[error("has more than {MOST_ITEMS} items, which is the limit")]
    TooManyItems,
    #[error("has more than {MOST_DEPENDENCIES} dependencies, which is the limit")]
    TooManyDependencies,
    #[error("cannot be read at line {line}: {cause}")]
    Syntax { line: usize, cause: String },
    #[error("is no plan. {SHAPES}")]
    NoPlan,
}
