//! What the user changes by hand stays.

use std::fs::OpenOptions;
use std::io::Write;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde_json::json;

use super::{answer, ask, shell_agent, status, turn, wait_for_diff};
use crate::fixtures::echo;
use crate::harness::{Gate, Reply, World, wait_until};

const EDIT_LINE_3: &[(&str, &str)] =
    &[("edit", "sed 's/^line 3$/the agent/' lines.txt > new; mv new lines.txt; echo more >> README.md")];

/// Forty numbered lines, of which some are replaced.
fn lines(replaced: &[(usize, &str)]) -> String {
    let mut lines: Vec<String> = (1..=40).map(|number| format!("line {number}\n")).collect();
    for (number, text) in replaced {
        lines[number - 1] = format!("{text}\n");
    }
    lines.concat()
}

fn project() -> World {
    let world = shell_agent(EDIT_LINE_3);
    world.write("lines.txt", lines(&[]));
    world.commit_all();
    world
}

#[test]
fn edits_by_hand_stay_also_in_the_same_file() {
    let world = project();
    let tui = world.open(&[]);
    turn(&tui, "edit");
    world.write("lines.txt", lines(&[(3, "the agent"), (30, "mine")]));
    world.write("todo.txt", "mine\n");

    ask(&tui, "/rewind");
    tui.wait_words("[x] change lines.txt +1 -1");
    assert!(!tui.screen().contains("todo.txt"), "{}", tui.screen());
    tui.press("y", "Rewound. 2 files put back.");
    assert_eq!(world.read("lines.txt"), lines(&[(30, "mine")]));
    assert_eq!(world.read("todo.txt"), "mine\n");
    assert_eq!(status(&world), " M lines.txt\n?? todo.txt\n");
}

#[test]
fn the_exact_snapshot_takes_edits_by_hand_back_too_and_undo_returns_them() {
    let world = project();
    let tui = world.open(&[]);
    turn(&tui, "edit");
    let mine = lines(&[(3, "the agent"), (30, "mine")]);
    world.write("lines.txt", &mine);
    world.write("todo.txt", "mine\n");

    ask(&tui, "/rewind");
    tui.press("e", "[x] delete todo.txt");
    tui.wait_words("exact snapshot");
    answer(&tui, "y");
    assert_eq!(status(&world), "");

    ask(&tui, "/rewind undo");
    tui.send("y");
    wait_until("the edits by hand", || world.read("lines.txt") == mine && world.read("todo.txt") == "mine\n");
}

#[test]
fn with_no_terminal_edits_by_hand_stay_unless_the_rewind_is_exact() {
    for (line, left) in [("/rewind --yes", "?? todo.txt\n"), ("/rewind 1 --exact --yes", "")] {
        let world = project();
        assert_eq!(world.run(&["tui", "-p", "edit"]).code, 0);
        world.write("todo.txt", "mine\n");
        let ran = world.run(&["tui", "-c", "-p", line]);
        assert_eq!(ran.code, 0, "{line}: {}", ran.err);
        assert_eq!(status(&world), left, "{line}");
    }
}

#[test]
fn a_file_that_both_changed_in_one_place_is_left_alone_unless_it_is_included() {
    let world = project();
    let tui = world.open(&[]);
    turn(&tui, "edit");
    let mine = lines(&[(3, "mine")]);
    world.write("lines.txt", &mine);

    ask(&tui, "/rewind");
    tui.wait_words("[ ] left alone: lines.txt (changed since in the same place)");
    tui.press("f", "Rewound. 1 file put back. left alone: lines.txt");
    assert_eq!(world.read("lines.txt"), mine);
    assert_eq!(status(&world), " M lines.txt\n");

    ask(&tui, "/rewind");
    tui.wait_words("[ ] left alone: lines.txt");
    tui.press(" ", "[x]");
    tui.send("f");
    wait_until("the file to go back", || world.read("lines.txt") == lines(&[]));
}

#[test]
fn a_file_shows_its_diff_and_can_be_left_out() {
    let world = project();
    let tui = world.open(&[]);
    turn(&tui, "edit");
    ask(&tui, "/rewind");
    tui.wait_words("[x] change README.md +0 -1");
    tui.press("\r", "what the rewind would do");
    tui.wait_for("-more");
    tui.press("q", "[x] change README.md");
    tui.press(" ", "[ ]");
    tui.press("y", "Rewound. 1 file put back.");
    assert_eq!(status(&world), " M README.md\n");
}

#[test]
fn a_file_saved_during_a_turn_with_no_shell_and_a_typed_commands_file_are_the_users() {
    let gate = Gate::new();
    let held = gate.clone();
    let world = World::new(move |request| match request.replies_so_far() {
        0 => Reply::tool("read", json!({"path": "README.md"})),
        1 => {
            held.wait();
            let edits = json!([{"oldText": "A project", "newText": "The agent's project"}]);
            Reply::tool("edit", json!({"path": "README.md", "edits": edits}))
        }
        _ => echo(request),
    });
    let tui = world.enter("edit");
    world.wait_requests(2);
    world.write("saved.txt", "mine\n");
    gate.open();
    tui.wait_for("Answer to edit.");
    tui.says("/timeline", "edit 1 file +1 -1");
    tui.send("q");
    tui.wait_gone("Timeline");
    tui.submit("!echo mine > typed.txt");
    wait_for_diff(&tui, "typed.txt");

    ask(&tui, "/rewind");
    tui.wait_words("[x] change README.md +1 -1");
    assert!(!tui.screen().contains("saved.txt"), "{}", tui.screen());
    tui.press("y", "Rewound. 1 file put back.");
    assert_eq!(status(&world), "?? saved.txt\n?? typed.txt\n");
}

#[test]
fn a_log_that_keeps_growing_neither_holds_the_rewind_up_nor_loses_a_line() {
    let world = project();
    let mut log = OpenOptions::new().create(true).append(true).open(world.project.join("server.log")).unwrap();
    // The server stops when the test lets go of this, also by failing.
    let running = Arc::new(());
    let is_running = Arc::downgrade(&running);
    let server = thread::spawn(move || {
        let mut written = String::new();
        while is_running.strong_count() > 0 {
            let line = format!("request at byte {}\n", written.len());
            log.write_all(line.as_bytes()).unwrap();
            written += &line;
            thread::sleep(Duration::from_millis(5));
        }
        written
    });
    let tui = world.open(&[]);
    turn(&tui, "edit");
    ask(&tui, "/rewind");
    answer(&tui, "y");
    drop(running);
    let written = server.join().unwrap();
    assert_eq!(world.read("server.log"), written);
    assert_eq!(status(&world), "?? server.log\n");
}
