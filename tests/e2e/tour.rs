//! The demo: its tour from the first stop to the last, and the features that the tour only names.

use std::fs;
use std::path::{Path, PathBuf};

use nix::unistd::Pid;
use serde_json::Value;

use crate::fixtures::echo;
use crate::harness::{Tui, World, family_of, is_running, wait_until};

const PI_SUITE: &str = env!("CARGO_BIN_EXE_pi-suite");
const DOWN_KEY: &str = "\x1b[B";

/// A running demo, as the user's `pi-suite ls` shows it.
struct Listed {
    name: String,
    project: PathBuf,
    host: Pid,
}

impl Listed {
    fn in_world(world: &World) -> Self {
        let agent: Value = serde_json::from_str(&world.run(&["ls", "--json"]).out).unwrap();
        Self {
            name: agent["name"].as_str().unwrap().to_owned(),
            project: agent["project"].as_str().unwrap().into(),
            host: Pid::from_raw(agent["pid"].as_i64().unwrap() as i32),
        }
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.project.join(file)).unwrap()
    }
}

fn quick_world() -> World {
    let mut world = World::new(echo);
    world.env("PI_SUITE_DEMO_PACE", "0");
    // Other tests write to the cache that this links to, which would hide what the demo leaves there.
    fs::remove_file(world.home.with_file_name("tmp").join("jiti")).unwrap();
    world
}

fn start_demo(world: &World, columns: u16, rows: u16) -> Tui {
    let tui = world.spawn(PI_SUITE, &["tui", "--demo"], columns, rows);
    tui.ready().wait_for("Tour 1/9");
    tui
}

fn paths_under(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            paths.extend(paths_under(&path));
        }
        // Finding pi leaves this note for the next start, before there is a demo.
        if !path.ends_with(".cache/pi-suite/node-version.json") {
            paths.push(path);
        }
    }
    paths
}

/// Lists all that is in the user's home and temporary folder.
fn users_files(world: &World) -> Vec<PathBuf> {
    [paths_under(&world.home), paths_under(&world.home.with_file_name("tmp"))].concat()
}

/// Ends the demo with `end`, and checks that no process, file or entry of it is left.
fn assert_nothing_is_left(world: &World, files_before: &[PathBuf], end: impl FnOnce(&Listed)) {
    let demo = Listed::in_world(world);
    let family = family_of(demo.host);
    end(&demo);
    wait_until("every process to end", || !family.iter().any(|&pid| is_running(pid)));
    assert_eq!(world.run(&["ls", "--json"]).out, "");
    let mut new_files = users_files(world);
    new_files.retain(|file| !files_before.contains(file));
    assert_eq!(new_files, Vec::<PathBuf>::new());
}

fn follow_the_tour(columns: u16, rows: u16) {
    let world = quick_world();
    let files_before = users_files(&world);
    let tui = start_demo(&world, columns, rows);
    let demo = Listed::in_world(&world);
    let original = demo.read("tally.sh");

    tui.says("/plan add a count", "Implement this plan");
    tui.wait_for("Tour 2/9");
    tui.press(&format!("{}\r", DOWN_KEY.repeat(2)), "Tour 3/9");
    tui.wait_for("3 items to do");
    assert_eq!(demo.read("tally.sh"), original);

    tui.press("\r", "Tour 4/9");
    tui.says("!echo mine >> README.md", "Tour 6/9");
    assert!(demo.read("README.md").contains("`count`") && demo.read("README.md").ends_with("\nmine\n"));
    assert!(demo.read("tally.sh").contains("count() {"));
    assert!(!demo.read("tally.sh").contains("printf"), "the failed item is set aside");

    tui.says("/report", "Tour 7/9");
    tui.wait_words("2 of 3 done, 1 failed");
    tui.wait_words("FAIL total expenses.csv");
    tui.press("tChange the test too\r", "Tour 8/9");
    tui.wait_words("3 of 3 done");
    tui.press("g\r", "+echo \"DEBUG");
    tui.press("]cRemove this\r", "✎ Remove this");
    tui.press("s", "Tour 9/9");
    tui.wait_words("mended");
    assert!(!demo.read("tally.sh").contains("DEBUG"));
    let git = |args: &[&str]| world.git(&[&["-C", demo.project.to_str().unwrap()], args].concat());
    assert_eq!(git(&["log", "--format=%s"]).lines().count(), 5);
    assert_eq!(git(&["status", "--porcelain"]), " M README.md\n");

    tui.press("\x1b", "Last, type /detach");
    tui.submit("/detach");
    assert!(tui.wait_exit().success());
    let tui = world.spawn(PI_SUITE, &["attach"], columns, rows);
    tui.wait_for("That is the tour");
    assert_nothing_is_left(&world, &files_before, |_| {
        tui.submit("/quit");
        assert!(tui.wait_exit().success());
    });
}

#[test]
fn the_tour_can_be_followed_in_a_large_window() {
    follow_the_tour(160, 45);
}

#[test]
fn the_tour_can_be_followed_in_a_small_window() {
    follow_the_tour(80, 24);
}

#[test]
fn the_tour_leads_back_from_each_wrong_key() {
    let world = quick_world();
    let tui = start_demo(&world, 160, 45);
    tui.says("/plan add a count", "Implement this plan");
    tui.press("\r", "type /rewind and press y");
    tui.wait_for("count is in");
    tui.says("/rewind", "y both");
    tui.press("y", "Rewound.");
    tui.wait_for("Type /plan:run to hand the plan over.");
    tui.press("\x15/plan:run\r", "Tour 3/9");
    tui.press("\x1b", "Type /plan:run to hand the plan over.");
    tui.says("/timeline", "Press Esc until you are back in pi");
    tui.press("\x1b", "Type /plan:run to hand the plan over.");
    tui.says("/plan:run", "3 items to do");
    tui.press("x\r", "failed its evening check");
    tui.wait_for("Tour 1/9");
    tui.says("/plan add a count", "Implement this plan");
    tui.says("/plan:run", "3 items to do");
    tui.press("\r", "2 of 3 done");
    tui.says("/report", "Tour 7/9");
    tui.press("\x1b", "Type /report to get back");
    tui.says("/report", "press t, write");
    tui.press("d", "Drop Item 2");
    tui.press("y", "Tour 8/9");
    tui.press("\x1b", "Type /report to get back");
    tui.says("/workflow", "18 steps: 18 done");
    tui.wait_for("Tour 9/9");
}

#[test]
fn a_detached_demo_that_is_stopped_leaves_nothing_behind() {
    let world = quick_world();
    let files_before = users_files(&world);
    let tui = start_demo(&world, 160, 45);
    tui.submit("/detach");
    assert!(tui.wait_exit().success());
    assert_nothing_is_left(&world, &files_before, |demo| {
        assert_eq!(world.run(&["stop", &demo.name]).out, format!("Stopped {}.\n", demo.name));
    });
}

#[test]
fn plan_review_checklist_workflow_timeline_rewind_and_wal() {
    let world = quick_world();
    let tui = start_demo(&world, 160, 45);
    let demo = Listed::in_world(&world);
    let original = demo.read("tally.sh");

    tui.says("/plan add a count", "Implement this plan");
    tui.press(&format!("{}\r", DOWN_KEY.repeat(4)), "A approve");
    tui.press("cSkip blank lines\r", "✎ Skip blank lines");
    assert_eq!(demo.read("tally.sh"), original);

    tui.press("A", "Approve the plan, with 1 note?");
    tui.press("y", "count is in");
    tui.wait_for("Checklist 4/4");
    tui.says("/workflow", "18 steps: 18 done");
    assert!(demo.read("tally.sh").contains("sort -n | head"));

    tui.says("/timeline", "Timeline");
    tui.press("gj\r", "+count() {");
    tui.send("q");
    tui.wait_gone("Changes ·");
    tui.press("r", "y both");
    tui.send("y");
    tui.wait_words("Rewound. 3 files put back.");
    assert_eq!(demo.read("tally.sh"), original);
    tui.wait_gone("Checklist 4/4");

    tui.send("\x1bOQwal save\r");
    let saved_script = || {
        let file = fs::read_dir(demo.project.join("tmp/wal")).ok()?.next()?.ok()?;
        fs::read_to_string(file.path()).ok()
    };
    wait_until("the saved script", || saved_script().is_some_and(|text| text.ends_with("\n- add a count\n")));
}
