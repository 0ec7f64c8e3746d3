//! `pi-suite run`, on the newest and the oldest pi.

use std::fs;
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use pi_suite::config::paths::Paths;
use serde_json::{Value, json};

use crate::fixtures::{Ran, echo, messages, pid_in};
use crate::harness::{Reply, Request, World, comes_true, is_running, wait_until};

fn on_both(script: fn(&Request) -> Reply, test: impl Fn(&World)) {
    test(&World::new(script));
    test(&World::new(script).on_oldest_pi());
}

fn start(world: &World, args: &[&str]) -> Child {
    world.command(args).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

#[test]
fn progress_goes_to_stderr_the_answer_to_stdout_and_no_question_hangs() {
    on_both(echo, |world| {
        world.extension(
            "nosy",
            r#"pi.on("before_agent_start", async (_, ctx) => { await ctx.ui.confirm("Sure?", ""); });"#,
        );
        world.workflow(
            json!({"name": "My review", "start": messages([1]), "loop": [{"tree": 1}, {"cmd": 1}, {"msg": 2}]}),
        );
        let Ran { code, out, err } = world.commands(&["touch made"]).run(&["run", "my review", "--rounds", "3"]);
        assert_eq!((code, &*out), (0, "Answer to two.\n"), "{err}");
        assert_eq!(world.contexts(), ["one", "one,two", "one,two", "one,two"]);
        for line in ["msg 2 (round 3/3) done", "declined", "10 steps: 10 done", "1 file changed: made"] {
            assert!(err.contains(line), "{line}: {err}");
        }
    });
}

#[test]
fn a_refusing_provider_gives_status_1_and_json_events_even_after_finally() {
    let script =
        |request: &Request| if request.last_user() == "two" { Reply::error(400, "no credit") } else { echo(request) };
    on_both(script, |world| {
        world.workflow(json!({"start": messages(1..=3), "finally": messages([4]), "finallyOnError": true}));
        let ran = world.run(&["run", "1", "--json"]);
        let events: Vec<Value> = ran.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let failed = events.iter().find(|event| event["status"] == "failed").unwrap();
        assert!(failed["step"] == "msg 2" && failed["reason"].as_str().unwrap().contains("no credit"));
        let end = events.last().unwrap();
        assert_eq!((ran.code, &end["outcome"], &end["answer"]), (1, &json!("failed"), &json!("Answer to four.")));
        assert_eq!(end["steps"], json!({"done": 2, "skipped": 1, "allowedToFail": 0, "failed": 1}));
    });
}

#[test]
fn a_budget_gives_status_3_and_resume_goes_on() {
    on_both(
        |_| Reply::text("Shall I go on?"),
        |world| {
            world.workflow(json!({"start": messages([1, 2]), "budget": {"tokens": 1}}));
            assert_eq!((world.run(&["run", "1"]).code, world.prompts()), (3, vec!["one".to_owned()]));
            world.workflow(json!({"start": messages([1, 5])}));
            let ran = world.run(&["run", "--resume"]);
            assert!(ran.code == 0 && ran.err.contains("has changed since this run began"), "{}", ran.err);
            assert_eq!(world.contexts(), ["one", "one,two"]);
            assert_eq!(world.run(&["run", "1", "--resume"]).code, 2);
        },
    );
}

#[test]
fn a_budget_also_bounds_a_turn_or_a_command_that_never_ends() {
    let world = World::new(|_| Reply::tool("bash", json!({"command": "true"})));
    world.workflow(json!({"start": messages([1]), "budget": {"tokens": 5000}}));
    assert_eq!(world.run(&["run", "1"]).code, 3);
    world.commands(&["sleep 600"]).workflow(json!({"start": [{"cmd": 1}], "budget": {"minutes": 0.01}}));
    assert_eq!(world.run(&["run", "1"]).code, 3);
}

#[test]
fn an_interrupt_stops_the_run_and_a_termination_leaves_it_resumable() {
    on_both(echo, |world| {
        world.workflow(json!({"start": [{"msg": 1}, {"cmd": 1}, {"msg": 2}]}));
        world.commands(&["sh -c 'test -e go || { echo $$ > waiting; exec sleep 600; }'"]);
        for (signal, code) in [(Signal::SIGINT, 130), (Signal::SIGTERM, 3)] {
            world.write("waiting", "");
            let mut run = start(world, &["run", "1"]);
            let command = pid_in(world, "waiting");
            kill(Pid::from_raw(run.id() as i32), signal).unwrap();
            assert_eq!((run.wait().unwrap().code(), is_running(command)), (Some(code), false));
        }
        world.write("go", "");
        assert_eq!(world.run(&["run", "--resume"]).code, 0);
        assert_eq!(world.contexts(), ["one", "one", "one,two"]);
    });
}

#[test]
fn bad_usage_gives_status_2_and_a_dry_run_shows_every_field() {
    let world = World::new(echo);
    for args in [
        &["run"][..],
        &["run", "9"],
        &["run", "1", "--rounds", "6"],
        &["run", "1", "--", "hello"],
        &["run", "--resume"],
    ] {
        let ran = world.run(args);
        assert!(ran.code == 2 && !ran.err.is_empty() && ran.out.is_empty(), "{args:?}");
    }
    let ran = world.run(&["run", "fix-tests", "--dry-run"]);
    for field in
        ["(fix-tests)", "budget: 120 min", "rate limits", "[timeout 30m00s] [on fail tell]", "until", "no file changed"]
    {
        assert!(ran.out.contains(field), "{field}: {}", ran.out);
    }
    assert!(world.requests().is_empty());
}

/// Each time that it is told of a failure, the agent adds a line to `fixes`.
fn fixer(request: &Request) -> Reply {
    match (request.last_user().starts_with("This command failed"), request.replies_so_far()) {
        (true, 0) => Reply::tool("bash", json!({"command": "echo fix >> fixes; git add ."})),
        _ => echo(request),
    }
}

#[test]
fn the_third_default_workflow_fixes_until_the_tests_pass_and_fails_if_they_never_do() {
    for (needed, code, tally) in
        [(0, 0, "skipped: until passed"), (2, 0, "allowed to fail"), (9, 1, "its until command never passed")]
    {
        let world = World::new(fixer);
        world.write("test.sh", format!("n=$(cat fixes | wc -l); echo \"only $n fixes\"; [ $n -ge {needed} ]"));
        let ran = world.run(&["run", "3"]);
        assert!(ran.code == code && ran.err.contains(tally), "{}", ran.err);
        assert_eq!(world.read("fixes").lines().count(), needed.min(5));
        assert_eq!(world.prompts().iter().any(|prompt| prompt.contains("only 1 fixes")), needed > 1);
    }
}

#[test]
fn only_a_change_of_content_keeps_the_loop_going() {
    // Round 1 changes a file that is modified already. Round 2 only touches, stages and commits.
    let round = "sh -c 'if grep -q again README.md; then touch README.md; git add .; git commit -qm x; else echo again >> README.md; fi'";
    let world = World::new(echo);
    world.write("README.md", "modified before the run\n");
    let steps = json!([{"tree": 1}, {"cmd": 1}, {"msg": 2}]);
    world
        .commands(&[round])
        .workflow(json!({"rounds": 5, "start": messages([1]), "loop": steps, "stopWhenUnchanged": true}));
    let ran = world.run(&["run", "1"]);
    assert!(ran.code == 0 && ran.err.contains("(round 3/5) skipped: nothing changed"), "{}", ran.err);
    assert!(ran.err.contains("1 file changed: README.md"));
    assert_eq!(world.prompts(), ["one", "two", "two"]);
}

#[test]
fn a_time_out_a_signal_or_a_missing_program_fails_the_step() {
    let world = World::new(echo);
    world.commands(&["sh -c 'trap \"exit 0\" TERM; sleep 600 & wait'", "sh -c 'kill -SEGV $$'", "no-such-program"]);
    let start = json!([{"cmd": 1, "timeout": 0.3, "onFail": "continue"}, {"cmd": 2, "onFail": "continue"}, {"cmd": 3}]);
    let ran = world.workflow(json!({"start": start})).run(&["run", "1"]);
    for reason in
        ["timed out after 0.3s", "killed by SIGSEGV", "no-such-program: No such file", "2 allowed to fail, 1 failed"]
    {
        assert!(ran.code == 1 && ran.err.contains(reason), "{reason}: {}", ran.err);
    }
}

#[test]
fn a_termination_ends_a_run_whose_pi_has_died_during_a_command() {
    let mut world = World::new(echo);
    world.extension("pid", r#"fs.writeFileSync("pi-pid", `${process.pid}\n`);"#);
    world.commands(&["sh -c 'test -e go || { echo $$ > waiting; exec sleep 600; }'"]);
    world.workflow(json!({"start": [{"msg": 1}, {"cmd": 1}, {"msg": 2}]}));
    let mut run = start(world.env("PI_SUITE_LOG", "1"), &["run", "1"]);
    let command = pid_in(&world, "waiting");
    kill(pid_in(&world, "pi-pid"), Signal::SIGKILL).unwrap();
    let log = Paths::under(&world.home).state.join("debug.log");
    wait_until("pi's end to be noticed", || fs::read_to_string(&log).unwrap().contains("event PiEnded"));

    kill(Pid::from_raw(run.id() as i32), Signal::SIGTERM).unwrap();
    let has_ended = comes_true(|| run.try_wait().unwrap().is_some());
    run.kill().unwrap();
    assert_eq!((has_ended, run.wait().unwrap().code(), is_running(command)), (true, Some(3), false));
    world.write("go", "");
    assert_eq!(world.run(&["run", "--resume"]).code, 0);
    assert_eq!(world.prompts(), ["one", "two"]);
}
