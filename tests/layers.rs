//! Imports point down the layers of `docs/architecture.md`. The compiler keeps the library from importing `ui/`.

use std::fs;
use std::path::{Path, PathBuf};

/// A module may use itself, and those in later rows.
const LAYERS: &[&[&str]] = &[
    &["agent"],
    &["host", "demo"],
    &["engine"],
    &["items"],
    &["workflow", "checklist", "plan", "wal", "timeline", "report", "review"],
    &["feature"],
    &["queue"],
    &["pi"],
    &["config", "diff"],
    &["text", "hostile"],
];

/// A folder or a file of one of these names, at any depth, touches nothing outside and reads no clock.
const PURE: &[&str] = &["engine", "feature", "queue", "runner", "runs"];

fn layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|row| row.contains(&module))
}

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => path.extension().filter(|ext| *ext == "rs").map(|_| path.to_owned()).into_iter().collect(),
    }
}

/// The top modules that `source` names after `root`, which is a way to spell the crate's root.
fn used<'a>(source: &'a str, root: &str) -> Vec<&'a str> {
    let word = |text: &'a str| text.trim_start().split(|c: char| !c.is_alphanumeric()).next().unwrap();
    let paths = source.split(root).skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split(';').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.map(word).filter(|word| layer(word).is_some()).collect()
}

#[test]
fn imports_are_found_in_each_spelling() {
    let source = "use crate::host::Host; use crate::{plan::{Plan, PlanSource},\n wal}; fn f() { crate::pi::g(text) }";
    assert_eq!(used(source, "crate::"), ["host", "plan", "wal", "pi"]);
}

#[test]
fn imports_point_down_and_the_engine_touches_nothing() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in files(&src).into_iter().filter(|file| !file.ends_with("lib.rs")) {
        let (source, path) = (fs::read_to_string(&file).unwrap(), file.strip_prefix(&src).unwrap().with_extension(""));
        let module = path.iter().next().unwrap().to_str().unwrap();
        let own = layer(module).unwrap_or_else(|| panic!("{module} is in no layer"));
        let depth = path.iter().filter(|part| *part != "mod").count();
        for other in [used(&source, "crate::"), used(&source, &"super::".repeat(depth))].concat() {
            assert!(other == module || layer(other) > Some(own), "{} imports {other}", file.display());
        }
        let is_pure = path.iter().any(|part| PURE.iter().any(|name| part == *name));
        for outside in ["std::fs", "std::process", "std::thread", "std::env", "::now()"] {
            assert!(!is_pure || !source.contains(outside), "{} uses {outside}", file.display());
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
