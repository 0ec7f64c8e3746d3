//! Imports point down the layers of `docs/architecture.md`. The compiler keeps the library from importing `ui/`.

use std::fs;
use std::path::{Path, PathBuf};

/// A part may use itself, and those in later rows. A module belongs to the longest name that its path begins with.
const LAYERS: &[&[&str]] = &[
    &["agent", "demo"],
    &["engine"],
    &["features::review"],
    &["features::remedies"],
    &["features::agents"],
    &["worktree"],
    &["detach"],
    &["features::report"],
    &["features::items"],
    &["features::wal"],
    &["features::run"],
    &["features::conductor"],
    &["features::run::state"],
    &["features::plan"],
    &["features::workflow", "features::checklist", "features::timeline"],
    &["features"],
    &["workspace"],
    &["engine::queue", "checkpoint", "sandbox"],
    &["pi"],
    &["config", "diff"],
    &["git"],
    &["os"],
    &["text", "hostile"],
];

/// This module puts all features into one struct, which a feature gets along with the result of its request.
const ALL_FEATURES: &str = "features::all";

/// The fields of that struct which are not named for their feature's folder.
const FIELDS: &[(&str, &str)] = &[
    ("library", "workflow"),
    ("launcher", "run"),
    ("runs", "run"),
    ("manual_steps", "run"),
    ("reports", "report"),
    ("serving", "items"),
];

/// The parts whose functions touch the outside.
const OUTSIDE: &[&str] = &[
    "os",
    "git",
    "sandbox",
    "checkpoint",
    "detach",
    "workspace",
    "worktree",
    "config::file",
    "config::prefs",
    "pi::install",
];

/// Of the types in those parts, these stand for something outside. The others are plain values.
const HANDLES: &[&str] =
    &["Git", "TimedProgram", "FileLock", "Worker", "ChangeTracker", "Repository", "Registration", "Workspace"];

/// These functions in those parts are pure.
const PURE_FUNCTIONS: &[&str] = &["commit_argv", "contain"];

fn part_of(module: &str) -> Option<&'static str> {
    LAYERS.concat().into_iter().filter(|part| is_within(module, part)).max_by_key(|part| part.len())
}

fn is_within(path: &str, part: &str) -> bool {
    path == part || path.starts_with(&format!("{part}::"))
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

/// Every path in the crate that the source of `module` names, spelled from the crate's root. A field of `features`
/// counts as its feature's folder.
fn imports(module: &str, source: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for rest in source.split("crate::").skip(1) {
        paths.extend(leading_paths(rest).0);
    }
    for rest in source.split("features.").skip(1) {
        let field = leading_paths(rest).0.remove(0);
        let folder = FIELDS.iter().find(|(name, _)| *name == field).map_or(&*field, |(_, folder)| folder);
        paths.push(format!("features::{folder}"));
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
    let source =
        "use crate::os::Lock; use crate::{a::{B, C as D},\n e}; fn f() { super::super::g(super::h, features.runs) }";
    assert_eq!(imports("x::y::z", source), ["os::Lock", "a::B", "a::C", "e", "features::run", "x::g", "x::y::h"]);
}

#[test]
fn imports_point_down() {
    let mut upward = Vec::new();
    for (module, source) in modules() {
        let own = part_of(&module).unwrap_or_else(|| panic!("{module} is in no layer"));
        for other in imports(&module, &source).iter().filter_map(|path| part_of(path)) {
            if other != own && row_of(other) <= row_of(own) && module != ALL_FEATURES {
                upward.push(format!("{module} imports {other}"));
            }
        }
    }
    upward.dedup();
    assert!(upward.is_empty(), "{upward:#?}");
}

/// The engine and the features, without their `io` modules and their tests.
fn pure_modules() -> Vec<(String, String)> {
    let mut pure = Vec::new();
    for (module, source) in modules() {
        let is_exempt = module.split("::").any(|name| name == "io" || name.ends_with("tests"));
        if (is_within(&module, "engine") || is_within(&module, "features")) && !is_exempt {
            pure.push((module, source.split("\nmod tests {").next().unwrap().to_owned()));
        }
    }
    pure
}

#[test]
fn only_the_io_module_of_a_feature_touches_the_outside() {
    let modules = ["std::fs", "std::process", "std::thread", "std::env", "std::net", "::now()"];
    let methods = [".exists()", ".is_file()", ".is_dir()", ".canonicalize()", ".metadata()", ".read_dir()"];
    let mut uses = Vec::new();
    for (module, source) in pure_modules() {
        for name in modules.iter().chain(&methods).filter(|name| source.contains(*name)) {
            uses.push(format!("{module} uses {name}"));
        }
        for path in imports(&module, &source) {
            let name = path.rsplit("::").next().unwrap();
            let is_function_or_module = name.starts_with(char::is_lowercase) && !PURE_FUNCTIONS.contains(&name);
            if OUTSIDE.iter().any(|part| is_within(&path, part)) && (is_function_or_module || HANDLES.contains(&name)) {
                uses.push(format!("{module} uses {path}"));
            }
        }
    }
    assert!(uses.is_empty(), "{uses:#?}");
}

#[test]
fn a_feature_calls_its_io_module_only_to_describe_work() {
    let mut describing_work = Vec::new();
    for (_, source) in modules() {
        for function in source.split("fn ").skip(1) {
            let signature = function.split('{').next().unwrap();
            if signature.rsplit("->").next().unwrap().contains("Work<") {
                describing_work.push(leading_paths(signature).0.remove(0));
            }
        }
    }
    let mut calls = Vec::new();
    for (module, source) in pure_modules() {
        for rest in source.split("io::").skip(1) {
            let (paths, after) = leading_paths(rest);
            if after.starts_with('(') && !describing_work.contains(&paths[0]) {
                calls.push(format!("{module} calls io::{}", paths[0]));
            }
        }
    }
    assert!(calls.is_empty(), "{calls:#?}");
}

#[test]
fn only_the_git_module_starts_git() {
    for (module, source) in modules() {
        let is_exempt = is_within(&module, "git") || module.ends_with("tests") || module.ends_with("testing");
        let starts_git = source.contains("command(\"git\")") || source.contains("new(\"git\")");
        assert!(is_exempt || !starts_git, "{module} starts git");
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
