//! Workflows and the single-step commands, as the manual defines them.

use std::sync::atomic::{AtomicBool, Ordering};

use pi_suite::text::Digest;
use serde_json::{Value, json};

use crate::fixtures::{echo, held_at, messages};
use crate::harness::{Reply, World};

/// Each request's context as the numbers of the stored messages in it.
fn numbered_contexts(world: &World) -> Vec<String> {
    let stored: serde_json::Map<String, Value> = serde_json::from_str(&world.read_store("messages.json")).unwrap();
    let number = |text: &String| stored.iter().find(|(_, stored)| *stored == text).expect("a stored message").0.clone();
    world
        .requests()
        .iter()
        .map(|request| request.user_texts().iter().map(number).collect::<Vec<_>>().join(","))
        .collect()
}

const TWELVE: &str =
    "1 | 1,2 | 1,2,3 | 1,2,3,4 | 1,2,3,4,5 | 1,6 | 1,6,7 | 1,6,7,5 | 1,6 | 1,6,7 | 1,6,7,5 | 1,6,7,5,8";

#[test]
fn workflow_1_gives_the_twelve_contexts_and_copies_the_defaults() {
    let world = World::new(echo);
    world.write("new.txt", "a change");
    let tui = world.enter("/workflow");
    tui.wait_for("✓ Succeeded");
    assert_eq!(numbered_contexts(&world).join(" | "), TWELVE);
    assert_eq!(world.git(&["status", "--porcelain"]), "A  new.txt\n");
    let tokens: u64 =
        world.session_entries().iter().filter_map(|e| e["message"]["usage"]["totalTokens"].as_u64()).sum();
    tui.wait_for(&format!("s · {}k tokens · $", tokens / 1000));
    let record = std::fs::read_to_string(world.home.join(".config/pi-suite/defaults.json")).unwrap();
    for file in ["workflow.json", "messages.json", "commands.json"] {
        assert!(record.contains(Digest::of(world.read_store(file)).as_str()), "{file}");
    }
}

#[test]
fn the_next_step_waits_for_a_retry() {
    let failed = AtomicBool::new(false);
    let world = World::new(move |request| match request.user_texts().len() {
        3 if !failed.swap(true, Ordering::SeqCst) => Reply::error(503, "overloaded"),
        _ => echo(request),
    });
    world.write("new.txt", "a change");
    world.enter("/workflow").wait_for("✓ Succeeded");
    assert_eq!(numbered_contexts(&world).join(" | "), TWELVE.replace("| 1,2,3 |", "| 1,2,3 | 1,2,3 |"));
}

#[test]
fn workflow_2_skips_its_conditional_steps_in_a_clean_tree_on_the_oldest_pi() {
    let world = World::new(echo).on_oldest_pi();
    let tui = world.enter("/workflow 2 1");
    tui.wait_for("✓ Succeeded");
    assert_eq!(numbered_contexts(&world).join(" | "), "1 | 1,9 | 1,9,10 | 1,9,10,11 | 1,12 | 1,12,13 | 1,12,13,15");
    assert!(tui.screen().contains("msg 14 skipped: no changes"), "{}", tui.screen());
}

#[test]
fn a_refusal_fails_the_run_at_that_step_and_a_new_run_skips_only_what_was_answered() {
    let refused = AtomicBool::new(false);
    let world = World::new(move |request| match &*request.last_user() {
        "two" if !refused.swap(true, Ordering::SeqCst) => Reply::error(400, "no such model"),
        _ => echo(request),
    });
    let tui = world.workflow(json!({"start": messages(1..=3), "finally": messages([4])})).enter("/workflow");
    tui.wait_for("✗ Failed at msg 2");
    tui.wait_until("the reason in the panel", |screen| {
        screen.lines().any(|l| l.contains("│   400") && l.contains("no such"))
    });
    assert_eq!(world.prompts(), ["one", "two"]);
    tui.submit("/workflow");
    tui.wait_for("✓ Succeeded");
    assert_eq!(world.prompts(), ["one", "two", "two", "three", "four"]);
    assert!(tui.screen().contains("skipped: already answered"));
}

#[test]
fn a_failed_command_shows_its_output_and_finally_on_error_still_runs() {
    let world = World::new(echo);
    world.workflow(json!({"start": [{"cmd": 1}, {"msg": 1}], "finally": messages([2]), "finallyOnError": true}));
    let tui = world.commands(&["sh -c 'echo 3 tests $((1+1)) broken; exit 1'"]).enter("/workflow");
    tui.wait_for("✗ Failed at cmd 1");
    assert!(tui.screen().contains("│ 3 tests 2 broken"));
    assert_eq!(world.contexts(), ["two"]);
}

#[test]
fn a_missing_anchor_falls_back_to_the_first_answer_with_a_warning() {
    let world = World::new(echo);
    world.workflow(json!({"rounds": 1, "start": messages([1, 2]), "loop": [{"tree": 5}, {"msg": 3}]}));
    let tui = world.open(&["--no-session"]);
    tui.submit("/workflow");
    tui.wait_for("✓ Succeeded");
    assert_eq!(world.contexts(), ["one", "one,two", "one,three"]);
    assert!(tui.screen().contains("! its message is not in"));
}

#[test]
fn a_stop_waits_for_the_step_and_never_runs_finally() {
    let (world, gate) = held_at("one");
    world.workflow(json!({"start": messages([1, 2]), "finally": messages([3]), "finallyOnError": true}));
    let tui = world.enter("/workflow-stop");
    tui.wait_for("No workflow is running");
    tui.submit("/workflow");
    world.wait_requests(1);
    tui.submit("/workflow");
    tui.wait_for("Workflow 1 is running");
    tui.submit("/workflow-stop");
    tui.wait_for("Stops after this step");
    gate.open();
    tui.wait_for("■ Stopped");
    assert_eq!(world.prompts(), ["one"]);
}

#[test]
fn single_steps_send_run_and_jump() {
    let world = World::new(echo);
    let tui = world.workflow(json!({})).commands(&["touch 'a b' \"c\\\"d\""]).enter("/tree-jump 1");
    tui.wait_for("Message 1 has no answer in this conversation");
    for (line, sign) in [
        ("/msg 1", "Answer to one."),
        ("/msg 2", "Answer to two."),
        ("/cmd 1", "is done"),
        ("/tree-jump 1", "Back at the answer"),
        ("/msg 3", "Answer to three."),
    ] {
        tui.submit(line);
        tui.wait_for(sign);
    }
    assert_eq!(world.contexts(), ["one", "one,two", "one,three"]);
    assert!(world.project.join("a b").exists() && world.project.join("c\"d").exists());
}

#[test]
fn dry_runs_lists_and_refusals_send_nothing() {
    let world = World::new(echo);
    world.workflow(json!({"start": messages([1]), "loop": [{"tree": 1}, {"cmd": 1, "onlyIfChanges": true}]}));
    let tui = world.commands(&["touch ran"]).open(&[]);

    tui.says("/workflow dry 1 3", "loop, 3 rounds tree 1 back to the answer to: one cmd 1 touch ran [if changes]");
    tui.says("/workflow list", "Workflow 1: 2 rounds; 1 start, 2 loop and 0 finally steps");
    tui.says("/workflow stop", "Did you mean /workflow-stop?");
    tui.says("/workflow 1 9", "rounds must be 1 to 5, not 9. Usage: /workflow");
    tui.says("/workflow 01x", "No workflow has the number or name \"01x\". Usage:");
    tui.says("/workflow 7", "Workflow 7 does not exist");
    world.commands(&["npm test && git add ."]);
    tui.says("/workflow", "sh -c 'npm test && git add .'");
    world.workflow(json!({"start": messages([1]), "finally": messages([9])}));
    tui.says("/workflow", "Message 9 does not exist");
    world.write_store("workflow.json", "{\n\"1\": {\n\"start\": [");
    tui.says("/workflow", "workflow.json, line 3: ");
    assert_eq!((world.requests().len(), world.project.join("ran").exists()), (0, false));
    assert_eq!(world.read_store("workflow.json"), "{\n\"1\": {\n\"start\": [");
}

#[test]
fn a_pi_with_no_model_fails_the_first_step() {
    let world = World::new(echo);
    std::fs::remove_file(world.agent_dir().join("models.json")).unwrap();
    world.enter("/workflow").wait_for("pi has no model that it is signed in");
}
