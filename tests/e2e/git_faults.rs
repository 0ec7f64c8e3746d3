//! git hangs, or refuses the folder, or is at work when pi-suite is killed.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::json;

use crate::fixtures::{echo, pid_in};
use crate::harness::{World, is_running, wait_until};

/// A shell script that waits for a child which never ends, and whose process id is in the project's file `pid`.
fn hanging_script(world: &World) -> String {
    format!("tail -f /dev/null & echo $! > '{}/pid'; wait", world.project.display())
}

/// From now on, one of git's commands hangs, and each gets two seconds.
fn hang_at(world: &mut World, command: &str) {
    let real = which::which("git").unwrap();
    let hang = hanging_script(world);
    world
        .stand_in("git", &format!("case \" $* \" in *' {command} '*) {hang};; esac; exec '{}' \"$@\"", real.display()));
    world.env("PI_SUITE_GIT_TIMEOUT", "2");
}

#[test]
fn a_git_that_hangs_in_a_checkpoint_is_ended_and_named_and_the_turn_goes_on() {
    let mut world = World::new(echo);
    hang_at(&mut world, "diff-index");
    let tui = world.open(&[]);
    tui.says("one", "git diff-index was ended at its time limit of 2.0s");
    tui.wait_for("Answer to one.");
    let child = pid_in(&world, "pid");
    wait_until("the end of git's child", || !is_running(child));
}

#[test]
fn a_git_that_hangs_before_a_step_fails_the_run_with_the_cause() {
    let mut world = World::new(echo);
    world.workflow(json!({"start": [{"msg": "1", "onlyIfChanges": true}]}));
    hang_at(&mut world, "status");
    let ran = world.run(&["run", "1"]);
    let said = ran.out + &ran.err;
    assert!(ran.code == 1 && said.contains("git status was ended at its time limit of 2.0s"), "{said}");
    assert!(!is_running(pid_in(&world, "pid")));
}

#[test]
fn a_hook_does_not_outlive_a_killed_pi_suite() {
    let world = World::new(echo);
    let hook = ".git/hooks/post-checkout";
    world.write(hook, format!("#!/bin/sh\n{}\n", hanging_script(&world)));
    fs::set_permissions(world.project.join(hook), fs::Permissions::from_mode(0o755)).unwrap();
    let mut pi_suite = world.command(&["run", "1", "--worktree", "a"]).stderr(Stdio::null()).spawn().unwrap();
    let child = pid_in(&world, "pid");
    pi_suite.kill().unwrap();
    pi_suite.wait().unwrap();
    wait_until("the end of the hook's child", || !is_running(child));
}

#[test]
fn a_folder_that_git_refuses_is_refused_in_gits_own_words() {
    let mut world = World::new(echo);
    world.write("PLAN.md", "- [ ] A\n");
    world.env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1");
    let advice = format!("git config --global --add safe.directory {}", world.project.display());
    for line in ["run PLAN.md --no-check --commit", "run 1 --worktree a", "worktree list", "doctor"] {
        let ran = world.run(&line.split(' ').collect::<Vec<_>>());
        let said = (ran.out + &ran.err).split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(ran.code != 0 && said.contains(&advice), "{line}: {said}");
    }
    for line in ["one", "/changes"] {
        world.open(&[]).says(line, "dubious ownership");
    }
}
