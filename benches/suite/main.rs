//! The benchmark. It plays the outer terminal, and measures pi-suite beside a peer in the same run.
//!
//! `cargo bench` runs every part, and `cargo bench -- pane` only those whose names hold that word. It needs Linux,
//! and tmux 3.6 or newer on PATH. `docs/performance.md` has the figures.

mod checkpoints;
mod editor;
#[path = "../../tests/e2e/fixtures.rs"]
#[allow(dead_code)]
mod fixtures;
#[path = "../../tests/e2e/harness/mod.rs"]
mod harness;
mod items;
mod jobs;
mod pane;
mod probe;
mod relay;
mod report;
mod review;
mod runs;
mod sandbox;
mod soak;
mod survey;
mod worktrees;

const PARTS: &[(&str, fn())] = &[
    ("pane-start", pane::start),
    ("pane-echo", pane::echo_and_idle),
    ("pane-attach", pane::attach),
    ("pane-stream", pane::stream),
    ("pane-flood", pane::flood),
    ("editor", editor::large_stores),
    ("run-gap", runs::gap),
    ("run-session", runs::large_session),
    ("items-long", items::long_plan),
    ("items-cache", items::cached_plan),
    ("items-jobs", jobs::twelve_items),
    ("items-large", items::large_project),
    ("items-reading", items::reading),
    ("items-sandbox", sandbox::test_suite),
    ("checkpoints", checkpoints::large_tree),
    ("report", report::thousand_items),
    ("review", review::large_change),
    ("worktree-start", worktrees::start),
    ("worktree-merge", worktrees::merge_and_remove),
    ("worktree-idle", worktrees::idle_panel),
    ("survey", survey::commands_and_panels),
    ("soak", soak::soak),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    if let [first, program] = &wanted[..]
        && first == relay::ARGUMENT
    {
        return relay::relay(program);
    }
    for (name, part) in PARTS {
        if wanted.is_empty() || wanted.iter().any(|word| name.contains(word)) {
            println!("\n## {name}");
            part();
        }
    }
}
