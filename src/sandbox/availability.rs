//! Whether plan mode can use the sandbox here. The agent and `doctor` both go by this.

use std::env;
use std::path::Path;

use super::NoSandbox;
use crate::os::process;

/// Waits for the probe, which makes its files below `scratch`.
pub fn check(scratch: &Path) -> Result<(), NoSandbox> {
    // Only allowlisted commands run then, so this is the stricter choice.
    if env::var_os("PI_SUITE_NO_SANDBOX").is_some() {
        return Err(NoSandbox::SwitchedOff);
    }
    super::probe(process::this_program(), scratch)
}
