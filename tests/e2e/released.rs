//! A conversation and its checkpoints, as the first release stored them. `tests/data/README.md` says what they hold.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use pi_suite::config::paths::Paths;
use pi_suite::text::Digest;
use serde_json::json;

use crate::fixtures::echo;
use crate::harness::{Tui, World};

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
fn project(mut world: World) -> World {
    world.env("GIT_AUTHOR_DATE", "2026-01-01T00:00:00Z").env("GIT_COMMITTER_DATE", "2026-01-01T00:00:00Z");
    world.git(&["commit", "--quiet", "--amend", "--reset-author", "--no-edit"]);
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

    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/v1");
    let name = Digest::of(world.project.as_os_str().as_bytes());
    let store = Paths::under(&world.home).data.join("checkpoints").join(name.as_str());
    copy_folder(&data.join("store"), &store);
    // git keeps no empty folder.
    for folder in ["refs/heads", "refs/tags", "objects/info", "objects/pack"] {
        fs::create_dir_all(store.join("repository").join(folder)).unwrap();
    }

    let session = fs::read_to_string(data.join("session.jsonl")).unwrap();
    world.write_home("released.jsonl", session.replace("{PROJECT}", world.project.to_str().unwrap()));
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
