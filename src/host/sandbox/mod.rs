//! Confines a command in the kernel.
