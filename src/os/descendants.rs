//! Finds the processes that this one has started, at any remove. Only Linux has the `/proc` that this reads.

use std::collections::{HashMap, HashSet};
use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid, getppid};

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
fn variable_of(pid: Pid, name: &str) -> Option<Vec<u8>> {
    let environment = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let prefix = format!("{name}=");
    environment.split(|&byte| byte == 0).find_map(|pair| pair.strip_prefix(prefix.as_bytes())).map(<[u8]>::to_vec)
}

/// pi gives this variable to its shell tools only. Under another pi's tool we have it too, with another value.
pub(super) fn is_from_a_tool(pid: Pid) -> bool {
    let inherited = std::env::var("PI_SESSION_ID").unwrap_or_default();
    variable_of(pid, "PI_SESSION_ID").is_some_and(|value| value != inherited.as_bytes())
}

/// Kills each descendant in whose environment `variable` is one of `marks`, with its own descendants. This reaches a
/// daemon that has left its process group and lost its parent, because a keeper adopts such orphans.
pub fn kill_marked(variable: &str, marks: &[impl AsRef<str>]) {
    kill_below(getpid(), |pid| {
        let value = variable_of(pid, variable);
        value.is_some_and(|value| marks.iter().any(|mark| mark.as_ref().as_bytes() == value))
    });
}

/// The processes that belong to an agent before it has done any work: pi, its keeper, and its extensions' servers.
pub struct Residents {
    all: HashSet<Pid>,
    /// These adopt whatever loses its parent. The first is the keeper of this very process.
    keepers: Vec<Pid>,
}

impl Residents {
    /// This process must itself run under a keeper.
    pub fn now() -> Self {
        let mut keepers = vec![getppid()];
        keepers.extend(children_by_parent().remove(&getpid()).unwrap_or_default());
        Self { all: find_below(getppid(), |_| true).into_iter().collect(), keepers }
    }

    /// Kills what tools and commands have left running since, such as a server.
    pub fn kill_strays(&self) {
        let is_orphan = |pid| parent_of(pid).is_some_and(|parent| self.keepers.contains(&parent));
        kill_below(self.keepers[0], |pid| !self.all.contains(&pid) && (is_from_a_tool(pid) || is_orphan(pid)));
    }
}

fn kill_below(root: Pid, is_chosen: impl Fn(Pid) -> bool) {
    for _ in 0..MAX_SEARCHES {
        let chosen = find_below(root, &is_chosen);
        if chosen.is_empty() {
            return;
        }
        for pid in chosen {
            let _ = kill(pid, Signal::SIGKILL);
        }
    }
}

/// Finds the chosen descendants of `root`, with all of theirs. Parents come before their children, so that no shell
/// lives to see one command die and start the next.
fn find_below(root: Pid, is_chosen: impl Fn(Pid) -> bool) -> Vec<Pid> {
    let mut children = children_by_parent();
    let mut chosen = Vec::new();
    let mut parents = vec![root];
    while let Some(parent) = parents.pop() {
        let is_parent_chosen = chosen.contains(&parent);
        for child in children.remove(&parent).unwrap_or_default() {
            if is_parent_chosen || is_chosen(child) {
                chosen.push(child);
            }
            parents.push(child);
        }
    }
    chosen
}
