//! Checkpoints of a large tree, beside `git status`.

pub fn large_tree() {}
