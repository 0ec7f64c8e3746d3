//! Tells shell commands that only read from those that may write.
