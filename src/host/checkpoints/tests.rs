//! Checkpoints of real work trees.
