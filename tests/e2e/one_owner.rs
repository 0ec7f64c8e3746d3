//! One thing at a time decides what pi does next, and one process at a time owns a conversation.

use std::process::Stdio;

use serde_json::json;

use crate::fixtures::{echo, held_at, messages};
use crate::harness::World;

#[test]
fn a_second_pi_suite_cannot_resume_a_live_run_and_is_told_who_has_it() {
    let (world, gate) = held_at("two");
    world.workflow(json!({"start": messages(1..=3)}));
    let mut first = world.command(&["run", "1"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    world.wait_requests(2);
    let owner = format!("in use by pi-suite run (process {})", first.id());

    let second = world.run(&["run", "--resume"]);
    assert!(second.code == 2 && second.err.contains(&owner), "{}", second.err);
    let tui = world.tui(&["--continue"]);
    tui.wait_for("Attach to it?");
    tui.send("n\r");
    tui.ready().says("/workflow resume", &format!("{owner}. Go on there"));

    gate.open();
    assert!(first.wait().unwrap().success());
    assert_eq!(world.prompts(), ["one", "two", "three"]);
}

#[test]
fn a_paused_run_is_dropped_only_after_a_yes() {
    let world = World::new(echo);
    world.workflow(json!({"start": messages([1, 2]), "budget": {"tokens": 1}}));
    let tui = world.enter("/workflow");
    tui.wait_words("is used up");
    world.workflow(json!({"start": messages([3])}));

    tui.says("/workflow", "Drop the paused run?");
    tui.send("n");
    tui.wait_gone("Drop the paused run?");
    assert_eq!(world.prompts(), ["one"]);
    tui.says("/workflow", "Drop the paused run?");
    tui.press("y", "Succeeded");
    assert_eq!(world.prompts(), ["one", "three"]);
}

#[test]
fn a_run_starts_after_a_jump_that_was_waiting() {
    let (world, gate) = held_at("two");
    world.workflow(json!({"start": messages(1..=3)}));
    let tui = world.enter("one");
    tui.wait_for("Answer to one.");
    tui.submit("two");
    world.wait_requests(2);
    tui.submit("/tree-jump 1");
    tui.says("/workflow", "Workflow 1");
    gate.open();
    tui.wait_for("Succeeded");
    assert_eq!(world.contexts(), ["one", "one,two", "one,two", "one,two,three"]);
}
