//! Runs that are left alone: true outcomes, controls and resuming.

use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::{Signal, kill};
use serde_json::json;

use crate::fixtures::{echo, held_at, messages, pid_in};
use crate::harness::{Gate, Reply, World, is_running, wait_until};

#[test]
fn esc_pauses_and_resuming_sends_the_step_into_a_clean_context() {
    let (world, gate) = held_at("two");
    let tui = world.workflow(json!({"start": messages(1..=3)})).enter("/workflow");
    world.wait_requests(2);
    tui.press("\x1b", "Paused: you interrupted pi");
    gate.open();
    tui.says("/workflow resume", "✓ Succeeded");
    assert_eq!(world.contexts(), ["one", "one,two", "one,two", "one,two,three"]);
    wait_until("the bell", || {
        String::from_utf8_lossy(&tui.raw()).contains("\x07\x1b]9;pi-suite: Workflow 1 succeeded")
    });
}

#[test]
fn cut_off_and_dropped_answers_fail_and_the_panels_keys_retry_and_skip() {
    let tried = AtomicBool::new(false);
    let world = World::new(move |request| match &*request.last_user() {
        "one" if !tried.swap(true, Ordering::SeqCst) => Reply::cut_off("Half"),
        "two" => Reply::dropped("Half"),
        _ => echo(request),
    });
    world.pi_setting("retry", json!({"enabled": false}));
    world.pi_setting("compaction", json!({"enabled": false}));
    let tui = world.workflow(json!({"start": messages(1..=3), "waitOnRateLimit": false})).enter("/workflow");
    tui.wait_words("Failed at msg 1");
    tui.wait_words("cut off");
    tui.press("\x1c\tc", "Failed at msg 2");
    tui.press("n", "3 steps: 2 done, 1 skipped");
    assert_eq!(world.prompts(), ["one", "one", "two", "three"]);
}

#[test]
fn a_template_or_a_skill_expands_and_still_counts_as_its_message_after_a_restart() {
    let world = World::new(echo);
    world.write_home(".pi/agent/prompts/look.md", "Look at $1.");
    world.write_home(".pi/agent/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies\n---\nTidy up.");
    world.workflow(json!({"rounds": 1, "start": messages([1, 2, 3]), "loop": [{"tree": 2}, {"msg": 4}]}));
    world.numbered("messages.json", &["/skill:tidy now", "/look src", "three", "four"]);
    for args in [&[][..], &["-c"]] {
        let tui = world.open(args);
        tui.says("/workflow", "✓ Succeeded");
        assert!(!tui.screen().contains("first answer"));
        tui.submit("/quit");
        tui.wait_exit();
    }
    let prompts = world.prompts();
    assert!(prompts[0].contains("Tidy up.") && prompts[0].ends_with("now"));
    assert_eq!(prompts[1..], ["Look at src.", "three", "four", "three", "four"]);
    assert_eq!(world.requests()[5].user_texts()[1..], ["Look at src.", "four"]);
}

/// A run that stays in its second step, a command, until the file `go` exists.
fn waiting_world(world: World, rest: serde_json::Value) -> World {
    world.workflow(json!({"rounds": 1, "start": [{"msg": 1}, {"cmd": 1}], "loop": rest}));
    world.commands(&["sh -c 'echo $$ > waiting; until [ -e go ]; do sleep 0.05; done; echo ran >> log'"]);
    world
}

#[test]
fn a_tree_step_waits_for_compaction() {
    let gate = Gate::new();
    let held = gate.clone();
    let world = World::new(move |request| {
        if request.tool_names().is_empty() {
            held.wait();
        }
        echo(request)
    });
    let world = waiting_world(world, json!([{"tree": 1}, {"msg": 2}]));
    world.pi_setting("compaction", json!({"keepRecentTokens": 1}));
    let tui = world.enter("/workflow");
    pid_in(&world, "waiting");
    tui.says("mine", "Answer to mine.");
    tui.submit("/compact");
    world.wait_requests(3);
    world.write("go", "");
    tui.wait_for("✓ cmd 1");
    assert!(tui.screen().contains("· tree 1"));
    gate.open();
    tui.wait_for("✓ Succeeded");
    assert_eq!(world.contexts().last().unwrap(), "one,two");
}

#[test]
fn a_reload_does_not_stop_the_run() {
    let world = waiting_world(World::new(echo), json!([{"tree": 1}, {"msg": 2}]));
    let tui = world.enter("/workflow");
    pid_in(&world, "waiting");
    tui.submit("/reload");
    world.write("go", "");
    tui.wait_for("✓ Succeeded");
    assert_eq!(world.contexts(), ["one", "one,two"]);
}

#[test]
fn another_conversation_pauses_the_run_and_gets_nothing_of_it() {
    for (command, keys) in [("/new", ""), ("/fork", "\r")] {
        let world = waiting_world(World::new(echo), json!([{"tree": 1}, {"msg": 2}]));
        let tui = world.enter("/workflow");
        pid_in(&world, "waiting");
        tui.submit(command);
        if !keys.is_empty() {
            tui.wait_for("Fork from");
            tui.send(keys);
        }
        tui.wait_for("Pauses after this step");
        world.write("go", "");
        tui.wait_words("Paused: pi opened another conversation");
        tui.press("\x1c/workflow resume\r", "belongs to another conversation");
        assert_eq!(world.prompts(), ["one"]);
    }
}

#[test]
fn the_answer_to_a_users_message_is_not_taken_for_a_steps() {
    let gate = Gate::new();
    let held = gate.clone();
    let world = World::new(move |request| match &*request.last_user() {
        "one" => {
            held.wait();
            Reply::cut_off("Half")
        }
        _ => echo(request),
    });
    world.pi_setting("compaction", json!({"enabled": false}));
    let tui = world.workflow(json!({"start": messages([1, 2])})).enter("/workflow");
    world.wait_requests(1);
    tui.says("mine", "Steering: mine");
    gate.open();
    tui.wait_for("Answer to mine.");
    tui.wait_for("✗ Failed at msg 1");
    assert_eq!(world.prompts(), ["one", "mine"]);
}

#[test]
fn a_command_that_never_ends_shows_its_output_and_is_stopped_with_its_children() {
    let world = World::new(echo);
    world.workflow(json!({"start": [{"cmd": 1}, {"msg": 1}]}));
    let endless = "sh -c 'trap \"\" TERM; setsid sleep 600 & echo $! > child; cat; yes $((6*7)) more'";
    let tui = world.commands(&[endless]).enter("/workflow");
    tui.wait_for("│ 42 more");
    let child = pid_in(&world, "child");
    tui.press("\x1b", "Pauses after this step");
    tui.says("/workflow-stop now", "■ Stopped");
    assert!(!is_running(child) && world.requests().is_empty());
}

#[test]
fn after_a_kill_at_any_step_resuming_repeats_nothing_finished_and_skips_nothing() {
    let all = ["one", "two", "three", "four", "three", "four", "five"];
    for (victim_is_pi, at) in [(false, 1), (true, 2), (false, 3), (true, 5), (false, 6), (false, 7)] {
        let (count, gate) = (std::sync::atomic::AtomicUsize::new(0), Gate::new());
        let held = gate.clone();
        let world = World::new(move |request| {
            if count.fetch_add(1, Ordering::SeqCst) + 1 == at {
                held.wait();
            }
            echo(request)
        });
        let steps = json!([{"tree": 1}, {"cmd": 1}, {"msg": 3}, {"msg": 4}]);
        world.workflow(json!({"start": messages([1, 2]), "loop": steps, "finally": messages([5])}));
        let tui = world.commands(&["sh -c 'echo ran >> log'"]).enter("/workflow");
        world.wait_requests(at);
        let pi = tui.pi_pid();
        kill(if victim_is_pi { pi } else { tui.pid() }, Signal::SIGKILL).unwrap();
        wait_until("pi to end", || !is_running(pi));
        gate.open();
        drop(tui);

        world.numbered("messages.json", &["one", "two", "three", "four", "edited meanwhile"]);
        let tui = world.open(&["-c"]);
        tui.wait_for("Workflow 1 · paused");
        tui.says("/workflow resume", "✓ Succeeded");

        assert_eq!(world.prompts(), [&all[..at], &all[at - 1..]].concat(), "killed at request {at}");
        assert_eq!((&*world.read("log"), &**world.contexts().last().unwrap()), ("ran\nran\n", "one,three,four,five"));
    }
}

#[test]
fn a_steps_model_is_the_users_again_afterwards_even_after_a_kill() {
    let (world, gate) = held_at("two");
    let start = json!([{"msg": 1, "model": "scripted-2", "thinking": "high"}, {"msg": 3}, {"msg": 2, "model": "scripted/scripted-2"}]);
    world.workflow(json!({"start": start}));
    let settings = || std::fs::read_to_string(world.agent_dir().join("settings.json")).unwrap();
    let before = settings();
    let tui = world.enter("/workflow");
    let requests = world.wait_requests(3);
    assert_eq!(
        requests.iter().map(|request| request.model()).collect::<Vec<_>>(),
        ["scripted-2", "scripted", "scripted-2"]
    );
    assert_eq!(requests[0].json["reasoning_effort"], "high");
    kill(tui.pi_pid(), Signal::SIGKILL).unwrap();
    tui.wait_for("pi was killed");
    drop(tui);
    gate.open();
    let tui = world.open(&["-c"]);
    tui.wait_until("the user's model", |screen| screen.contains("paused") && !screen.contains("scripted-2"));
    tui.says("mine", "Answer to mine.");
    assert_eq!((world.requests()[3].model(), settings()), ("scripted", before));
}
