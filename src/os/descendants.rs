//! Finds the processes that this one has started, at any remove. Only Linux has the `/proc` that this reads.

use std::collections::HashMap;
use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid};

/// A process may start another just before it is killed, so the search is repeated, but not for ever.
const MAX_SEARCHES: usize = 10;

/// Lists the children of every process that has any.
pub(super) fn children_by_parent() -> HashMap<Pid, Vec<Pid>> {
    let mut children = HashMap::<Pid, Vec<Pid>>::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(pid) = entry.file_name().to_str().and_then(parse_pid) else { continue };
        if let Some(parent) = parent_of(pid) {
            children.entry(parent).or_default().push(pid);
        }
    }
    children
}

fn parse_pid(text: &str) -> Option<Pid> {
    text.parse().ok().map(Pid::from_raw)
}

fn parent_of(pid: Pid) -> Option<Pid> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name, in brackets, may hold anything. The state and the parent follow it.
    let after_name = stat.rsplit(|&byte| byte == b')').next()?;
    parse_pid(str::from_utf8(after_name).ok()?.split(' ').nth(2)?)
}

/// Returns the value that a variable had when the process started.
pub(super) fn variable_of(pid: Pid, name: &str) -> Option<Vec<u8>> {
    let environment = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let prefix = format!("{name}=");
    environment.split(|&byte| byte == 0).find_map(|pair| pair.strip_prefix(prefix.as_bytes())).map(<[u8]>::to_vec)
}

/// Kills each descendant in whose environment `variable` is one of `marks`, with its own descendants. This reaches a
/// daemon that has left its process group and lost its parent, because a keeper adopts such orphans.
pub fn kill_marked(variable: &str, marks: &[impl AsRef<str>]) {
    for _ in 0..MAX_SEARCHES {
        let marked = find_marked(variable, marks);
        if marked.is_empty() {
            return;
        }
        for pid in marked {
            let _ = kill(pid, Signal::SIGKILL);
        }
    }
}

/// Parents come before their children, so that no shell lives to see one command die and start the next.
fn find_marked(variable: &str, marks: &[impl AsRef<str>]) -> Vec<Pid> {
    let has_mark = |pid| {
        let value = variable_of(pid, variable);
        value.is_some_and(|value| marks.iter().any(|mark| mark.as_ref().as_bytes() == value))
    };
    let mut children = children_by_parent();
    let mut marked = Vec::new();
    let mut parents = vec![getpid()];
    while let Some(parent) = parents.pop() {
        let is_parent_marked = marked.contains(&parent);
        for child in children.remove(&parent).unwrap_or_default() {
            if is_parent_marked || has_mark(child) {
                marked.push(child);
            }
            parents.push(child);
        }
    }
    marked
}
