//! The files that planning tools write beside a plan, and that say what its items are to achieve.

use std::fs;
use std::path::{Path, PathBuf};

const NAMES: [&str; 10] = [
    "spec.md",
    "requirements.md",
    "proposal.md",
    "design.md",
    "plan.md",
    "prd.md",
    "prd.txt",
    "research.md",
    "data-model.md",
    "quickstart.md",
];
/// GSD puts the number of the phase before these.
const ENDINGS: [&str; 2] = ["-context.md", "-research.md"];
/// spec-kit and OpenSpec have these beside their `tasks.md`.
const FOLDERS: [&str; 2] = ["contracts", "specs"];

pub fn beside(plan: &Path) -> Vec<PathBuf> {
    let name_of = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut folders = vec![plan.with_file_name("")];
    if plan.ends_with(".taskmaster/tasks/tasks.json") {
        folders.extend(plan.ancestors().nth(2).map(|own| own.join("docs")));
    }
    let is_specification = |path: &PathBuf| {
        let name = name_of(path);
        if path.is_dir() {
            return name_of(plan) == "tasks.md" && FOLDERS.contains(&&*name);
        }
        path != plan && (NAMES.contains(&&*name) || ENDINGS.iter().any(|ending| name.ends_with(ending)))
    };
    let entries = folders.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
    let mut found: Vec<PathBuf> = entries.map(|entry| entry.path()).filter(is_specification).collect();
    found.sort();
    found
}
