//! A policy as a profile for `sandbox-exec` of macOS. In a profile the last rule that matches wins.

use super::{Access, Policy};

pub const PROGRAM: &str = "/usr/bin/sandbox-exec";

pub fn profile(policy: &Policy) -> String {
    let mut lines = vec!["(version 1) (allow default) (deny file-write*)".to_owned()];
    for (path, access) in &policy.rules {
        let place = format!("(subpath \"{}\")", path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""));
        lines.push(match access {
            Access::Hidden => {
                format!("(deny file-read* file-write* {place}) (deny network-outbound (remote unix-socket {place}))")
            }
            Access::Read | Access::Lock => format!("(allow file-read* {place}) (deny file-write* {place})"),
            Access::Write => format!("(allow file-read* file-write* {place})"),
        });
    }
    lines.join("\n")
}
