//! A kill or a full disk between any two things that an item needs.

use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{CHECK, assert_ends, changed_in, project, projects, run, status, subjects, user};
use crate::fixtures::{pid_in, workspaces};
use crate::harness::{World, family_of, is_running, wait_until};

#[track_caller]
fn assert_done_once(world: &World) {
    assert_eq!((subjects(world), changed_in(world, "HEAD")), (vec!["A".into()], "M PLAN.md, A a.txt".into()));
    assert_eq!((world.read("a.txt"), world.read("PLAN.md").matches("[x]").count()), ("first\nlast\n".into(), 1));
    assert_eq!((status(world), workspaces(world)), (String::new(), 0));
}

/// Cuts the run off before each of its writes in turn, in both kinds of workspace by turns.
fn kill_at_each_write(options: &[&str], verify: impl Fn(&World)) {
    let line = [&["run", "PLAN.md", "--check", CHECK], options].concat();
    for write in 1.. {
        let mut world = project("- [ ] A\n  try1: echo first >> a.txt; echo last >> a.txt\n");
        if write % 2 == 0 {
            world.env("PI_SUITE_NO_SANDBOX", "1");
        }
        let cut = world.command(&line).env("PI_SUITE_KILL_AT_WRITE", write.to_string()).output().unwrap();
        if cut.status.success() {
            return assert!(write > 10, "only {write} writes");
        }
        println!("Killed at write {write}.");
        let mut ran = world.run(&["run", "--resume"]);
        if ran.code == 2 && world.requests().is_empty() {
            ran = world.run(&line);
        }
        assert_eq!(ran.code, 0, "{}", ran.err);
        verify(&world);
    }
}

#[test]
fn an_item_is_committed_once_whichever_write_a_kill_cuts_off() {
    kill_at_each_write(&["--commit"], assert_done_once);
}

#[test]
fn an_item_reaches_the_users_files_once_whichever_write_a_kill_cuts_off() {
    kill_at_each_write(&[], |world| {
        assert_eq!([world.read("a.txt"), status(world)], ["first\nlast\n", " M PLAN.md\n?? a.txt\n"]);
    });
}

#[test]
fn an_item_is_done_once_and_whole_after_a_kill_inside_a_tool_call() {
    let plan = "- [ ] A\n  try1: echo first >> a.txt; test -e ~/.cache/tool || { echo $$ > ~/.cache/tool; sleep 600; }; echo last >> a.txt\n";
    for kills_everything in [true, false] {
        for world in projects(plan) {
            let mut command = world.command(&["run", "PLAN.md", "--check", CHECK, "--commit"]);
            let mut run = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            pid_in(&world, "../home/.cache/tool");
            let conductor = Pid::from_raw(run.id() as i32);
            let family = family_of(conductor);
            for signal in [Signal::SIGSTOP, Signal::SIGKILL].into_iter().filter(|_| kills_everything) {
                for &process in &family {
                    let _ = kill(process, signal);
                }
            }
            run.kill().unwrap();
            run.wait().unwrap();
            wait_until("every process to end", || !family.iter().any(|&process| is_running(process)));
            if !kills_everything {
                wait_until("the workspace to go", || workspaces(&world) == 0);
            }
            assert_eq!(status(&world), "");
            assert_ends(&world.run(&["run", "--resume", "--json"]), 0, &["done 1"]);
            assert_done_once(&world);
        }
    }
}

#[test]
fn an_item_is_done_once_and_whole_after_the_disk_was_full() {
    let git = which::which("git").unwrap();
    for command in ["write-tree", "commit-tree", "update-ref"] {
        for world in projects(
            "- [ ] A\n  try1: echo first > a.txt; echo last >> a.txt; test -e ~/.cache/freed || touch ~/.cache/full\n",
        ) {
            let fail = "test -e ~/.cache/full && { echo 'fatal: No space left on device' >&2; exit 128; }";
            world.stand_in(
                "git",
                &format!("case \"$*\" in *{command}*) {fail};; esac; exec '{}' \"$@\"", git.display()),
            );
            let ran = run(&world, &["--commit"]);
            assert_ends(&ran, 3, &["unfinished 1"]);
            assert!(ran.out.contains("No space left on device") && status(&world).is_empty(), "{}", ran.out);
            user(&world, "mv ~/.cache/full ~/.cache/freed");
            assert_ends(&world.run(&["run", "--resume", "--json"]), 0, &["done 1"]);
            assert_done_once(&world);
        }
    }
}

#[test]
fn an_interrupted_item_goes_on_with_its_files_and_the_users_plan_never_has_its_tick() {
    let plan = "- [ ] A\n  try1: test -e ~/.cache/waiting || { sed -i '1s/ ]/x]/' PLAN.md; echo first > a.txt; echo last >> a.txt; echo $$ > ~/.cache/waiting; sleep 600; }\n";
    for world in projects(plan) {
        let mut run =
            world.command(&["run", "PLAN.md", "--no-check", "--commit"]).stderr(Stdio::null()).spawn().unwrap();
        pid_in(&world, "../home/.cache/waiting");
        kill(Pid::from_raw(run.id() as i32), Signal::SIGINT).unwrap();
        assert_eq!((run.wait().unwrap().code(), world.read("PLAN.md")), (Some(130), plan.to_owned()));
        assert_eq!((status(&world), workspaces(&world)), (String::new(), 0));
        assert_eq!(world.run(&["run", "--resume"]).code, 0);
        assert_done_once(&world);
    }
}

#[test]
fn a_run_ends_although_its_workers_keeper_was_killed() {
    use nix::sys::signal::{Signal, kill};

    use crate::harness::{family_of, is_running, wait_until};

    let world = super::project(&format!("- [ ] A\n  try1: {}; touch a\n", super::WAIT));
    let mut run =
        world.command(&["run", "PLAN.md", "--check", "true"]).stdout(std::process::Stdio::null()).spawn().unwrap();
    wait_until("the agent's command", || world.home.join(".cache/begun").exists());
    let family = family_of(nix::unistd::Pid::from_raw(run.id() as i32));
    let words = |pid| std::fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let keeper = family.iter().find(|&&pid| words(pid).contains("__keep") && words(pid).contains("__worker"));
    kill(*keeper.unwrap(), Signal::SIGKILL).unwrap();
    world.write_home(".cache/go", "");
    wait_until("all to end", || run.try_wait().unwrap().is_some() && !family.iter().any(|&pid| is_running(pid)));
    assert!(run.wait().unwrap().success() && world.project.join("a").exists());
}
