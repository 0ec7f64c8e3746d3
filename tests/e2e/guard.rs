//! The plan guard against real commands.
