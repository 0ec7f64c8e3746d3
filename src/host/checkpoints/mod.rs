//! Snapshots of the work tree, in a repository of our own.
