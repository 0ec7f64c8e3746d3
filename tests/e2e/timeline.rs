//! Checkpoints, the timeline and rewinding, with the agent's shell doing the damage.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::fixtures::{echo, held_at, messages};
use crate::harness::{Reply, Request, World, wait_until};
use crate::rewind::shell_agent;

fn agent(request: &Request) -> Reply {
    let wreck = "echo more >> README.md; echo new > made.txt; rm gone.sh; echo later > build.log";
    match (&*request.last_user(), request.replies_so_far()) {
        ("two", 0) => Reply::tool("bash", json!({"command": wreck}))
            .and_tool("checklist_create", json!({"tasks": [{"title": "Wreck"}]})),
        ("three", 0) => Reply::tool("bash", json!({"command": "echo round >> rounds.txt"})),
        _ => echo(request),
    }
}

fn project() -> World {
    let world = World::new(agent);
    world.write(".gitignore", "*.log\n");
    world.write("gone.sh", "untracked\r\n");
    std::fs::set_permissions(world.project.join("gone.sh"), std::fs::Permissions::from_mode(0o750)).unwrap();
    world
}

fn files(world: &World) -> [String; 4] {
    ["README.md", "made.txt", "gone.sh", "build.log"].map(|file| world.read(file))
}

#[test]
fn a_turn_is_shown_rewound_and_brought_back_and_the_users_own_file_stays() {
    let world = project();
    let index = || std::fs::read(world.project.join(".git/index")).unwrap();
    let (tui, index_before) = (world.enter("one"), index());
    tui.wait_for("Answer to one.");
    tui.says("two", "Checklist 0/1");
    tui.says("/timeline", "3 files +2 -1");
    tui.press("\r", "+more");
    world.write("todo.txt", "by hand");
    tui.press("qr", "[x] bring back gone.sh");
    tui.wait_words("[x] change README.md +0 -1");
    tui.wait_words("[x] delete made.txt");
    tui.press("y", "Rewound. 3 files put back.");
    assert_eq!(files(&world), ["# A project\n", "", "untracked\r\n", "later\n"]);
    assert_eq!(std::fs::metadata(world.project.join("gone.sh")).unwrap().permissions().mode() & 0o777, 0o750);
    tui.wait_gone("Checklist 0/1");
    // pi has put the prompt back into its editor.
    tui.press("q again\r", "Answer to two again.");
    assert_eq!(world.contexts().pop().unwrap(), "one,two again");

    tui.submit("/quit");
    tui.wait_exit();
    let tui = world.open(&["-c"]);
    tui.says("/rewind undo", "y both");
    tui.press("y", "Checklist 0/1");
    assert_eq!(
        (files(&world), index()),
        (["# A project\nmore\n", "new\n", "", "later\n"].map(String::from), index_before)
    );
    assert_eq!(world.read("todo.txt"), "by hand");
}

#[test]
fn files_or_conversation_go_back_alone_and_the_agent_is_told() {
    let world = project();
    let tui = world.enter("two");
    tui.wait_for("Answer to two.");
    world.git(&["commit", "--quiet", "--all", "--message", "Later"]);
    tui.says("/rewind", "still hold");
    world.write("made.txt", "changed while the question was open\n");
    tui.press("f", "Rewound. 2 files put back. left alone: made.txt");
    assert_eq!(world.read("made.txt"), "changed while the question was open\n");
    tui.says("one", "Answer to one.");
    let request = world.requests().pop().unwrap();
    assert_eq!(request.user_texts(), ["two", "one"]);
    assert!(request.briefing().unwrap().contains("rewound the project's files"));
    world.write("kept.txt", "kept");
    tui.says("/rewind 9", "the conversation has 2 turns");
    tui.says("/rewind 2 --exact", "[x] delete kept.txt");
    tui.press("c", "The files stay as they are.");
    assert_eq!((&*world.read("kept.txt"), &*world.read("README.md")), ("kept", "# A project\n"));
}

#[test]
fn a_headless_runs_rounds_and_commands_have_diffs_later() {
    let world = project();
    world.workflow(json!({"start": messages([1]), "loop": [{"tree": 1}, {"cmd": 1}, {"msg": 3}]}));
    assert_eq!(world.commands(&["sh -c 'echo cmd >> rounds.txt'"]).run(&["run", "1"]).code, 0);
    assert_eq!(world.run(&["tui", "-c", "-p", "two"]).code, 0);
    let tui = world.open(&["-c"]);
    tui.says("/timeline", "3↩msg 3 three 1 file +1 -0");
    tui.wait_for("3 files +2 -1");
    tui.press("kkk\r", "Changes · round 2/2");
    tui.wait_words("rounds.txt +2 -0");
    tui.press("qg\r", "1 +cmd 2 +round 3 +cmd 4 +round");
}

#[test]
fn no_rewind_during_a_turn_and_no_diffs_outside_git_or_on_a_failing_disk() {
    let (world, gate) = held_at("one");
    std::fs::remove_dir_all(world.project.join(".git")).unwrap();
    let tui = world.enter("one");
    world.wait_requests(1);
    tui.says("/rewind", "Nothing is rewound while a turn");
    gate.open();
    tui.says("/timeline", "not in a git work tree");

    let world = project();
    world.write_home(".local/share/pi-suite", "a file where the folder should be");
    let tui = world.enter("two");
    tui.wait_for("Answer to two.");
    tui.wait_for("A checkpoint failed");
    assert_eq!(world.read("made.txt"), "new\n");
}

#[test]
fn a_turn_that_an_extension_starts_has_checkpoints_too() {
    let world = project();
    let send = r#"pi.sendMessage({ customType: "x", content: "three", display: true }, { triggerTurn: true })"#;
    world.extension("nudge", &format!("pi.registerCommand('nudge', {{ handler: async () => {send} }});"));
    let tui = world.enter("one");
    tui.wait_for("Answer to one.");
    tui.says("/nudge", "Answer to three.");
    tui.says("/timeline", "1 file +1 -0");
    tui.press("r", "delete rounds.txt");
    tui.press("f", "Rewound. 1 file put back.");
    assert!(!world.project.join("rounds.txt").exists());
}

#[test]
fn an_interrupted_turn_a_failed_command_and_a_typed_command_each_have_a_row_an_outcome_and_a_diff() {
    let world = shell_agent(&[("stall", "echo begun > begun.txt; sleep 600")]);
    world.workflow(json!({"start": [{"cmd": 1}]})).commands(&["sh fail.sh"]);
    world.write("fail.sh", "echo half > half.txt; exit 3\n");
    let tui = world.enter("stall");
    wait_until("the agent's command", || world.read("begun.txt") == "begun\n");
    tui.press("\x1b", "aborted");
    tui.says("/timeline", "stall ✗ interrupted · 1 file +1 -0");
    tui.press("\r", "+begun");
    tui.send("qq");
    tui.wait_gone("Timeline");

    tui.says("/workflow", "Workflow 1 failed");
    tui.submit("!echo typed > typed.txt");
    tui.says("/timeline", "sh fail.sh ✗ failed · 1 file +1 -0");
    tui.wait_words("echo typed > typed.txt 1 file +1 -0");
    tui.press("G\r", "+typed");
    tui.press("qr", "[x] delete typed.txt");
    tui.press("f", "Rewound. 1 file put back.");
    assert_eq!(world.git(&["status", "--porcelain"]), "?? begun.txt\n?? fail.sh\n?? half.txt\n");
}
