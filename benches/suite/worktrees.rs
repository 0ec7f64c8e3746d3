//! What starting, merging and removing a worktree cost beyond git's own work, and whether an idle `/agents` sleeps.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::fixtures::echo;
use crate::harness::World;
use crate::probe::{Counters, Probe, percentile};

/// A build with debug assertions is only run to see that the benchmark works.
const FILES: usize = if cfg!(debug_assertions) { 50 } else { 5000 };
const ROUNDS: usize = if cfg!(debug_assertions) { 2 } else { 11 };
const AGENTS: usize = if cfg!(debug_assertions) { 2 } else { 8 };

/// Returns once pi has echoed a key.
fn open(command: &Command) -> Probe {
    let probe = Probe::start(command);
    probe.send("Ω");
    probe.wait_for_all(&["───", "Ω"]);
    probe
}

pub fn start() {
    let world = World::new(echo);
    for number in 0..FILES {
        world.write(&format!("src/{}/{number}.txt", number % 100), format!("Line {number}\n").repeat(100));
    }
    world.write(".gitignore", ".env\n");
    world.write(".worktreeinclude", ".env\n");
    world.write(".env", "KEY=1\n");
    world.commit_all();

    let mut by_hand = Vec::new();
    let mut ours = Vec::new();
    for round in 0..ROUNDS {
        let folder = world.home.join(format!("by-hand-{round}"));
        let began = Instant::now();
        world.git(&["worktree", "add", "--quiet", folder.to_str().unwrap()]);
        let probe = open(world.command(&["tui"]).current_dir(&folder));
        by_hand.push(began.elapsed());
        drop(probe);

        let began = Instant::now();
        let probe = open(&world.command(&["tui", "--worktree", &format!("ours-{round}")]));
        ours.push(began.elapsed());
        drop(probe);
    }
    // The first round fills pi's compile caches.
    let [by_hand, ours] = [by_hand, ours].map(|times| percentile(&times[1..], 50));
    println!(
        "start to first echoed key with {FILES} files, median: git worktree add and a plain start {by_hand:.0} ms, \
         --worktree {ours:.0} ms ({:.2}×)",
        ours / by_hand
    );
}

pub fn merge_and_remove() {
    for files in [FILES / 50, FILES * 10] {
        let world = World::new(echo);
        for number in 0..files {
            world.write(&format!("src/{}/{number}.txt", number % 100), format!("Line {number}\n").repeat(100));
        }
        world.git(&["config", "gc.auto", "0"]);
        world.commit_all();
        world.git(&["gc", "--quiet"]);
        let mut times = [const { Vec::new() }; 6];
        for round in 0..ROUNDS.min(3) {
            for (all, time) in times.iter_mut().zip(merge_round(&world, round)) {
                all.push(time);
            }
        }
        let [merge, by_git, checked, checkout, remove, removed_by_git] = times.map(|times| percentile(&times, 50));
        println!("{files} files, median:");
        println!("  worktree merge --no-check {merge:.0} ms, git merge {by_git:.0} ms");
        println!("  worktree merge --check true {checked:.0} ms, git worktree add {checkout:.0} ms");
        println!("  worktree remove {remove:.0} ms, git worktree remove {removed_by_git:.0} ms");
    }
}

/// Each merge lands one new file.
fn merge_round(world: &World, round: usize) -> [Duration; 6] {
    let timed = |mut command: Command| {
        let began = Instant::now();
        assert!(command.output().unwrap().status.success(), "{command:?}");
        began.elapsed()
    };
    let name = &format!("ours-{round}");
    timed(world.command(&["tui", "--worktree", name, "-p", "one"]));
    let listed: Value = serde_json::from_str(&world.run(&["worktree", "list", "--json"]).out).unwrap();
    let folder = listed["folder"].as_str().unwrap();
    let after_a_commit = |file: &str, merge: Command| {
        std::fs::write(format!("{folder}/{file}-{round}"), file).unwrap();
        world.git(&["-C", folder, "add", "."]);
        world.git(&["-C", folder, "commit", "--quiet", "--message", file]);
        timed(merge)
    };
    let by_hand = world.home.join("by-hand");
    let by_hand = by_hand.to_str().unwrap();
    [
        after_a_commit("unchecked", world.command(&["worktree", "merge", name, "--yes", "--no-check"])),
        after_a_commit("by-git", world.program("git", &["merge", name])),
        after_a_commit("checked", world.command(&["worktree", "merge", name, "--yes", "--check", "true"])),
        timed(world.program("git", &["worktree", "add", "--detach", by_hand])),
        timed(world.command(&["worktree", "remove", name])),
        timed(world.program("git", &["worktree", "remove", by_hand])),
    ]
}

pub fn idle_panel() {
    let world = World::new(echo);
    let start_other = |number| open(&world.command(&["tui", "--worktree", &format!("tree-{number}")]));
    let _others: Vec<Probe> = (1..=AGENTS).map(start_other).collect();
    let probe = open(&world.command(&["tui"]));
    probe.send("\x1c/agents\r");
    probe.wait_for(&format!("tree-{AGENTS}"));
    probe.settle(Duration::from_secs(3));
    let counters = Counters::of_pi_suite(probe.pid());
    let before = counters.wakeups();
    let bytes = probe.settle(Duration::from_secs(5));
    println!(
        "/agents with {AGENTS} other agents, idle for 5 s: {bytes} bytes, {} wake-ups",
        counters.wakeups() - before
    );
}
