//! What keeps a run that nobody watches from hanging, looping, sleeping or hiding a failure.

use std::process::Stdio;

use serde_json::json;

use crate::fixtures::{echo, held_at, messages, pid_in};
use crate::harness::{Reply, World, is_running, wait_until};

#[test]
fn a_command_that_three_answers_do_not_fix_fails_the_run_and_a_retry_tries_again() {
    let world = World::new(|request| {
        let is_fifth_telling = request.user_texts().len() == 5 && request.replies_so_far() == 0;
        if is_fifth_telling { Reply::tool("bash", json!({"command": "touch fixed"})) } else { echo(request) }
    });
    world.workflow(json!({"start": [{"cmd": 1, "onFail": "tell"}, {"cmd": 2}]}));
    world.commands(&["sh -c 'echo try >> tries; test -e fixed'", "touch committed"]);
    let ran = world.run(&["run", "1"]);
    assert_eq!((ran.code, world.requests().len(), world.read("tries").lines().count()), (1, 3, 4), "{}", ran.err);
    assert!(!world.project.join("committed").exists());

    let ran = world.run(&["run", "--resume"]);
    assert_eq!((ran.code, world.read("tries").lines().count()), (0, 7), "{}", ran.err);
    assert!(world.project.join("committed").exists());
}

#[test]
fn only_its_last_shell_step_can_fail_a_replay() {
    let world = World::new(echo);
    world.write("check.wal", "- ! false\n- ! touch reached\n- ! false\n");
    let ran = world.run(&["run", "check.wal", "--yes"]);
    assert!(ran.code == 1 && ran.err.contains("failed at sh 3"), "{}", ran.err);
    assert!(world.project.join("reached").exists());
}

#[test]
fn the_machine_is_kept_awake_during_a_run_and_no_longer() {
    let (world, gate) = held_at("one");
    world.stand_in("systemd-inhibit", "echo \"$1\" > asked; echo $$ > inhibitor; exec sleep 600");
    world.workflow(json!({"start": messages([1])}));
    let mut killed = world.command(&["run", "1"]).stdin(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let inhibitor = pid_in(&world, "inhibitor");
    assert_eq!(world.read("asked"), "--what=idle\n");
    killed.kill().unwrap();
    killed.wait().unwrap();
    wait_until("the inhibitor to end with pi-suite", || !is_running(inhibitor));

    world.write("inhibitor", "");
    let tui = world.enter("/workflow");
    let inhibitor = pid_in(&world, "inhibitor");
    assert!(is_running(inhibitor));
    gate.open();
    tui.wait_for("✓ Succeeded");
    wait_until("the inhibitor to end with the run", || !is_running(inhibitor));
}
