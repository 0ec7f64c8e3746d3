//! pi's screen, emulated.
