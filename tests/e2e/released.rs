//! What each released version stored still opens. `tests/data/README.md` says what the files hold.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use pi_suite::config::paths::Paths;
use pi_suite::text::Digest;
use serde_json::{Value, json};

use crate::fixtures::echo;
use crate::harness::{Tui, World, wait_until};
use crate::worktrees;

/// Each copy is written anew, so that no checkpoint is old enough to be pruned.
fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap() {
        let entry = entry.unwrap();
        let copy = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &copy);
        } else {
            fs::write(copy, fs::read(entry.path()).unwrap()).unwrap();
        }
    }
}

/// With a fixed date, the project's one commit is the one that the checkpoints name.
fn with_fixed_date(mut world: World) -> World {
    world.env("GIT_AUTHOR_DATE", "2026-01-01T00:00:00Z").env("GIT_COMMITTER_DATE", "2026-01-01T00:00:00Z");
    world.git(&["commit", "--quiet", "--amend", "--reset-author", "--no-edit"]);
    world
}

fn data(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(relative)
}

/// A stored file, with this world's paths in it.
fn stored_text(world: &World, relative: &str) -> String {
    let text = fs::read_to_string(data(relative)).unwrap();
    text.replace("{PROJECT}", world.project.to_str().unwrap()).replace("{HOME}", world.home.to_str().unwrap())
}

fn put_checkpoints(world: &World, relative: &str) {
    let name = Digest::of(world.project.as_os_str().as_bytes());
    let store = Paths::under(&world.home).data.join("checkpoints").join(name.as_str());
    copy_folder(&data(relative), &store);
    // git keeps no empty folder.
    for folder in ["refs/heads", "refs/tags", "objects/info", "objects/pack"] {
        fs::create_dir_all(store.join("repository").join(folder)).unwrap();
    }
}

fn project(world: World) -> World {
    let world = with_fixed_date(world);
    let steps = json!([{"tree": 4}, {"msg": 5}]);
    world.workflow(json!({"rounds": 5, "start": [{"msg": 4}, {"cmd": 1}], "loop": steps, "stopWhenUnchanged": true}));
    world.commands(&["sh -c 'echo built >> built.txt'"]);
    world
}

/// Opens the stored conversation in the project as that conversation left it.
fn reopened() -> (World, Tui) {
    let world = project(World::new(echo));
    world.write("README.md", "# A project\nfirst\nsecond\n");
    world.write("notes.txt", "notes\n");
    world.write("built.txt", "built\n");
    put_checkpoints(&world, "v1/store");
    world.write_home("released.jsonl", stored_text(&world, "v1/session.jsonl"));
    let tui = world.open(&["--session", world.home.join("released.jsonl").to_str().unwrap()]);
    tui.wait_for("Workflow 1 · paused");
    (world, tui)
}

#[test]
fn its_diffs_show_and_its_turns_are_rewound() {
    let (world, tui) = reopened();
    tui.says("/timeline", "one 2 files +2 -0");
    tui.wait_words("two 2 files +1 -1");
    tui.press("g\r", "+first");
    tui.press("qj\r", "-untracked");
    tui.send("qq");
    tui.wait_gone("Timeline");

    tui.says("/workflow-stop", "stopped");
    tui.says("/timeline", "two 2 files +1 -1");
    tui.press("gjr", "bring back gone.sh");
    tui.press("y", "Rewound. 3 files put back.");
    assert_eq!(world.read("README.md"), "# A project\nfirst\n");
    assert_eq!(world.read("gone.sh"), "untracked\n");
    assert_eq!(world.git(&["status", "--porcelain"]), " M README.md\n?? gone.sh\n?? notes.txt\n");
}

#[test]
fn its_paused_run_resumes_and_stops_when_nothing_changes() {
    let (world, tui) = reopened();
    tui.says("/workflow resume", "✓ Succeeded");
    assert_eq!(world.read("built.txt"), "built\n");
    let contexts = world.contexts();
    assert!(contexts.iter().all(|context| context == "one,two,four,five"), "{contexts:?}");
    // A second round is right where the stored record of the first one's files can no longer be compared.
    assert!((1..=2).contains(&contexts.len()), "{contexts:?}");
}

/// The project, its two conversations and their reports, as version 2 left them.
fn second_version() -> World {
    let world = with_fixed_date(World::new(worktrees::agent));
    world.write("README.md", "# A project\nfirst\n");
    world.write("one.txt", "one\n");
    world.write("PLAN.md", stored_text(&world, "v2/plan.txt"));
    // The commands that were cut off wait for this file.
    world.write("../go", "");
    put_checkpoints(&world, "v2/store");
    for session in ["workflow.jsonl", "plan.jsonl"] {
        world.write_home(session, stored_text(&world, &format!("v2/{session}")));
    }
    let project = Digest::of(world.project.as_os_str().as_bytes());
    for report in fs::read_dir(data("v2/reports")).unwrap() {
        let name = report.unwrap().file_name().into_string().unwrap();
        let file = format!(".local/state/pi-suite/reports/{}/{name}", &project.as_str()[..16]);
        world.write_home(&file, stored_text(&world, &format!("v2/reports/{name}")));
    }
    world
}

#[test]
fn the_reports_of_version_2_are_listed_and_shown() {
    let world = second_version();
    let list = world.run(&["report", "--list"]).out;
    assert!(list.contains("Workflow 1") && list.contains("PLAN.md"), "{list}");
    let report: Value = serde_json::from_str(&world.run(&["report", "--json"]).out).unwrap();
    assert_eq!(report["outcome"], "interrupted");
    let statuses: Vec<&Value> = report["items"].as_array().unwrap().iter().map(|item| &item["status"]).collect();
    assert_eq!(statuses, ["done", "blocked", "unfinished"]);
    assert!(world.run(&["report"]).out.contains("No key."));
}

#[test]
fn the_review_notes_of_version_2_show_and_its_paused_workflow_resumes() {
    let world = second_version();
    let tui = world.open(&["--session", world.home.join("workflow.jsonl").to_str().unwrap()]);
    tui.wait_for("Workflow 1 · paused");
    tui.says("/changes", "Is this needed?");
    tui.send("q");
    tui.wait_gone("Is this needed?");
    tui.says("/workflow resume", "✓ Succeeded");
    assert_eq!(world.prompts(), ["two"]);
}

#[test]
fn the_killed_plan_run_of_version_2_goes_on_and_its_set_aside_item_comes_back() {
    let world = second_version();
    let session = world.home.join("plan.jsonl");
    let session = session.to_str().unwrap();
    let ran = world.run(&["run", "--resume", "--", "--session", session]);
    assert!((ran.out + &ran.err).contains("2 done, 1 blocked"));
    assert_eq!(world.read("PLAN.md").matches("- [x]").count(), 2);
    assert_eq!([world.read("one.txt"), world.read("two.txt")], ["one\n", ""]);

    let tui = world.open(&["--session", session]);
    tui.wait_words("2 done, 1 blocked");
    tui.submit("/plan:restore 2");
    wait_until("the item's file", || world.read("two.txt") == "half\n");
}

#[test]
fn the_worktree_of_version_2_is_listed_merged_and_removed() {
    let world = second_version();
    let git_folder = Digest::of(world.project.join(".git").as_os_str().as_bytes());
    let folder = format!(".local/share/pi-suite/worktrees/project-{}/side", &git_folder.as_str()[..8]);
    world.write_home(&format!("{folder}.json"), stored_text(&world, "v2/worktree.json"));
    world.git(&["worktree", "add", "-b", "side", world.home.join(&folder).to_str().unwrap()]);
    let plan = "- [ ] Side\n  do: echo side > side.txt\n";
    world.write("SIDE.md", plan);
    world.write_home(&format!("{folder}/SIDE.md"), plan.replace("[ ]", "[x]"));
    world.write_home(&format!("{folder}/side.txt"), "side\n");

    assert!(world.run(&["worktree", "list"]).out.contains("side"));
    for line in [&["worktree", "merge", "side", "--yes"][..], &["worktree", "remove", "side"]] {
        let ran = world.run(line);
        assert_eq!(ran.code, 0, "{}", ran.err);
    }
    assert_eq!([world.read("side.txt"), world.read("SIDE.md")], ["side\n".to_owned(), plan.replace("[ ]", "[x]")]);
}

#[test]
fn a_report_of_version_2_gets_its_check_from_its_session() {
    let report: Value = serde_json::from_str(&second_version().run(&["report", "--json"]).out).unwrap();
    assert_eq!(report["check"], "true");
}
