//! Imports point down the layers of `docs/architecture.md`. The compiler keeps the library from importing `ui/`.

use std::fs;
use std::path::{Path, PathBuf};

/// A part may use itself, and those in later rows. A module belongs to the longest name that its path begins with.
const LAYERS: &[&[&str]] = &[
    &["agent", "demo"],
    &["engine"],
    &["features::agents"],
    &["worktree"],
    &["detach"],
    &["features::review"],
    &["features::report"],
    &["features::items"],
    &["features::wal", "features::plan"],
    &["features::run"],
    &["features::workflow", "features::checklist", "features::timeline"],
    &["features"],
    &["engine::queue", "checkpoint", "sandbox"],
    &["pi"],
    &["config", "diff"],
    &["git"],
    &["os"],
    &["text", "hostile"],
];

/// These imports point up, and are still to be turned round.
const UPWARD: &[(&str, &str)] = &[
    ("features::report", "engine"),
    ("features::items", "features::report"),
    ("features::workflow", "features::run"),
    ("checkpoint", "features::items"),
    ("checkpoint", "agent"),
    ("checkpoint", "engine"),
];

fn part_of(module: &str) -> Option<&'static str> {
    let is_within = |part: &&str| module == *part || module.starts_with(&format!("{part}::"));
    LAYERS.concat().into_iter().filter(is_within).max_by_key(|part| part.len())
}

fn row_of(part: &str) -> usize {
    LAYERS.iter().position(|row| row.contains(&part)).unwrap()
}

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => path.extension().filter(|ext| *ext == "rs").map(|_| path.to_owned()).into_iter().collect(),
    }
}

/// Each file of the library, as the path of its module and its source.
fn modules() -> Vec<(String, String)> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut modules = Vec::new();
    for file in files(&src).into_iter().filter(|file| !file.ends_with("lib.rs")) {
        let path = file.strip_prefix(&src).unwrap().with_extension("");
        let module = path.to_str().unwrap().trim_end_matches("/mod").replace('/', "::");
        modules.push((module, fs::read_to_string(&file).unwrap()));
    }
    modules
}

/// The paths that `text` begins with: one, or those of a group such as `a::{b, c::d}`. Also returns what follows them.
fn leading_paths(text: &str) -> (Vec<String>, &str) {
    let text = text.trim_start();
    let end = text.find(|c: char| !c.is_alphanumeric() && c != '_' && c != ':').unwrap_or(text.len());
    let (start, rest) = text.split_at(end);
    let Some(mut rest) = rest.strip_prefix('{') else { return (vec![start.to_owned()], rest) };
    let mut paths = Vec::new();
    loop {
        let (inner, after) = leading_paths(rest);
        paths.extend(inner.iter().map(|path| format!("{start}{path}")));
        let separator = after.find([',', '}']).unwrap();
        rest = &after[separator + 1..];
        if after[separator..].starts_with('}') {
            return (paths, rest);
        }
    }
}

/// Every path in the crate that the source of `module` names, spelled from the crate's root.
fn imports(module: &str, source: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for rest in source.split("crate::").skip(1) {
        paths.extend(leading_paths(rest).0);
    }
    // In the tests at the end of a file, `super` is the file itself.
    let source = source.split("\nmod tests {").next().unwrap();
    for (at, _) in source.match_indices("super::").filter(|(at, _)| !source[..*at].ends_with("::")) {
        for path in leading_paths(&source[at..]).0 {
            let mut segments: Vec<&str> = module.split("::").collect();
            segments.truncate(segments.len() - path.matches("super::").count());
            segments.push(path.trim_start_matches("super::"));
            paths.push(segments.join("::"));
        }
    }
    paths
}

#[test]
fn imports_are_found_in_each_spelling() {
    let source = "use crate::os::Lock; use crate::{a::{B, C as D},\n e}; fn f() { super::super::g(super::h) }";
    assert_eq!(imports("x::y::z", source), ["os::Lock", "a::B", "a::C", "e", "x::g", "x::y::h"]);
}

#[test]
fn imports_point_down() {
    let mut upward = Vec::new();
    for (module, source) in modules() {
        let own = part_of(&module).unwrap_or_else(|| panic!("{module} is in no layer"));
        for other in imports(&module, &source).iter().filter_map(|path| part_of(path)) {
            if other != own && row_of(other) <= row_of(own) && !UPWARD.contains(&(own, other)) {
                upward.push(format!("{module} imports {other}"));
            }
        }
    }
    upward.dedup();
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn the_engine_touches_nothing() {
    for (module, source) in modules() {
        let is_pure = module.split("::").any(|part| ["engine", "feature", "runner", "runs"].contains(&part));
        for outside in ["std::fs", "std::process", "std::thread", "std::env", "::now()"] {
            assert!(!is_pure || !source.contains(outside), "{module} uses {outside}");
        }
    }
}

#[test]
fn the_interface_has_no_loop_no_pty_and_no_signal_handler_of_its_own() {
    let waiting = ["sys::select", "poll::", "libc::select", "libc::poll", "event::read", "event::poll"];
    let ptys = ["portable_pty", "nix::pty", "openpty", "posix_openpt"];
    let handlers = ["sigaction", "signal_hook::flag", "signal_hook::iterator", "::register"];
    for file in files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("ui")) {
        let source = fs::read_to_string(&file).unwrap();
        for name in waiting.iter().chain(&ptys).chain(&handlers) {
            assert!(!source.contains(name), "{} uses {name}, which belongs in src/agent/", file.display());
        }
    }
}
