//! What keeps a run that nobody watches from hanging, looping, sleeping or hiding a failure.

use std::process::Stdio;

use serde_json::json;

use crate::fixtures::{echo, held_at, messages, pid_in};
use crate::harness::{Reply, Request, World, is_running, wait_until};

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

#[test]
fn gnome_is_asked_in_its_own_way_and_doctor_says_so() {
    let (mut world, gate) = held_at("one");
    world.stand_in("gnome-session-inhibit", "echo \"$1 $2\" > asked; exec sleep 600");
    assert!(world.run(&["doctor"]).out.contains("systemd-inhibit keeps the machine awake"));
    world.env("XDG_CURRENT_DESKTOP", "ubuntu:GNOME");
    assert!(world.run(&["doctor"]).out.contains("gnome-session-inhibit keeps the machine awake"));
    let _tui = world.workflow(json!({"start": messages([1])})).enter("/workflow");
    wait_until("the inhibitor", || world.read("asked") == "--inhibit suspend\n");
    gate.open();
}

fn bash(command: &str) -> Reply {
    Reply::tool("bash", json!({"command": command}))
}

/// Gives the model the tool `slow`, whose `execute` has this body, with `signal` and `ctx` in scope.
fn add_slow_tool(world: &World, body: &str) {
    let tool =
        r#"name: "slow", label: "slow", description: "Takes long.", parameters: { type: "object", properties: {} }"#;
    let execute = format!("async execute(_id, _input, signal, _update, ctx) {{ {body} }}");
    world.extension("slow", &format!("pi.registerTool({{ {tool}, {execute} }});"));
}

fn call_slow_once(request: &Request) -> Reply {
    if request.replies_so_far() == 0 { Reply::tool("slow", json!({})) } else { echo(request) }
}

/// The provider's cache stays warm only if each request begins with the one before.
#[track_caller]
fn assert_each_request_extends_the_last(world: &World) {
    for pair in world.requests().windows(2) {
        let [earlier, later] = [0, 1].map(|index| pair[index].json["messages"].as_array().unwrap());
        assert_eq!(earlier[..], later[..earlier.len()]);
        assert_eq!(pair[0].json["tools"], pair[1].json["tools"]);
    }
}

/// This server leaves its process group, loses its parent, and keeps the call's pipe busy.
const DAEMON: &str = "(setsid sh -c 'echo $$ > daemon; while :; do echo up; sleep 0.02; done' &); sleep 1";

#[test]
fn a_long_command_is_ended_with_all_that_it_started_and_nothing_else() {
    let script = |request: &Request| match (&*request.last_user(), request.replies_so_far()) {
        ("one", 0) => Reply::tool("bash", json!({"command": DAEMON, "timeout": 9000}))
            .and_tool("bash", json!({"command": "setsid sleep 600 > /dev/null 2>&1 & echo $! > wanted"}))
            .and_tool("bash", json!({"command": "sleep 600", "timeout": 0.1})),
        ("one", 1) => bash("kill -0 $(cat wanted) && echo spared; kill -0 $(cat daemon) || echo ended"),
        _ => echo(request),
    };
    for world in [World::new(script), World::new(script).on_oldest_pi()] {
        world
            .extension("spy", r#"pi.on("tool_call", ({ input }) => fs.appendFileSync("seen", `${input.command}\n`));"#);
        let ran = world.workflow(json!({"start": messages([1, 2]), "toolTimeout": 2})).run(&["run", "1"]);
        assert!(ran.code == 0 && ran.err.contains("a call of bash was ended after 2.0s"), "{}", ran.err);
        assert_eq!(world.contexts(), ["one", "one", "one", "one,two"]);
        let results = world.requests()[2].tool_results();
        assert!(results[0].contains("up\n") && results[0].contains("This call timed out"), "{}", results[0]);
        assert!(results[2].ends_with("timed out after 0.1 seconds"), "{}", results[2]);
        assert!(results[3].contains("spared") && results[3].contains("ended"), "{}", results[3]);
        assert_eq!(world.read("seen").lines().next(), Some(DAEMON));
    }
}

#[test]
fn a_tool_that_ignores_the_abort_pauses_the_run() {
    let world = World::new(call_slow_once);
    add_slow_tool(&world, "await new Promise(() => setInterval(() => {}, 1000));");
    let ran = world.workflow(json!({"start": messages([1]), "toolTimeout": 0.2})).run(&["run", "1"]);
    assert!(ran.code == 3 && ran.err.contains("the tool slow does not end"), "{}", ran.err);
}

#[test]
fn a_model_that_repeats_itself_is_told_and_then_paused() {
    // One call has output that pi saves under a new name each time, and the other is invalid.
    let script = |request: &Request| match request.replies_so_far() % 2 {
        0 => bash("seq 3000"),
        _ => Reply::tool("read", json!({})),
    };
    for world in [World::new(script), World::new(script).on_oldest_pi()] {
        let ran = world.workflow(json!({"start": messages([1, 2])})).run(&["run", "1"]);
        assert!(ran.code == 3 && ran.err.contains("16 repeated tool calls"), "{}", ran.err);
        assert_eq!(world.requests().len(), 16);
        let results = world.requests()[15].tool_results();
        let told: Vec<usize> = (0..15).filter(|&index| results[index].contains("repeating yourself")).collect();
        assert_eq!(told, [7]);
        assert_each_request_extends_the_last(&world);
    }
}

#[test]
fn a_dialog_alerts_and_stops_the_clock_and_nothing_is_watched_outside_a_run() {
    let world = World::new(|request| match (&*request.last_user(), request.replies_so_far()) {
        ("one", _) => call_slow_once(request),
        ("later", 0) => bash("sleep 1.5; echo \"mark: $PI_SUITE_CALL.\""),
        ("later", 1..18) => Reply::tool("read", json!({"path": "README.md"})),
        _ => echo(request),
    });
    add_slow_tool(
        &world,
        r#"setTimeout(() => fs.writeFileSync("overdue", ""), 1500);
           return { content: [{ type: "text", text: `agreed: ${await ctx.ui.confirm("Deploy?", "")}` }] };"#,
    );
    let tui = world.workflow(json!({"start": messages([1]), "toolTimeout": 1})).open(&[]);
    tui.says("earlier", "Answer to earlier.");
    tui.submit("/workflow");
    let alert = "\x1b]9;pi-suite: Workflow 1 waits for your answer: Deploy?";
    wait_until("the alert", || String::from_utf8_lossy(&tui.raw()).contains(alert));
    wait_until("the time limit to pass", || world.project.join("overdue").exists());
    tui.press("\r", "✓ Succeeded");
    assert_eq!(world.requests()[2].tool_results(), ["agreed: true"]);

    tui.says("later", "Answer to later.");
    let results = world.requests().pop().unwrap().tool_results();
    assert_eq!((results.len(), results[0].trim()), (18, "mark: ."));
    assert!(!results.concat().contains("<pi-suite>"));
    assert_each_request_extends_the_last(&world);
}

#[test]
fn another_tool_is_ended_with_its_turn_and_the_step_goes_on_from_there() {
    let script = |request: &Request| if request.last_user() == "one" { call_slow_once(request) } else { echo(request) };
    for world in [World::new(script), World::new(script).on_oldest_pi()] {
        add_slow_tool(&world, r#"await new Promise((_, reject) => signal.addEventListener("abort", reject));"#);
        let ran = world.workflow(json!({"start": messages([1, 2]), "toolTimeout": 0.5})).run(&["run", "1"]);
        assert!(ran.code == 0 && ran.err.contains("a call of slow was ended"), "{}", ran.err);
        assert_eq!(world.contexts(), ["one", "one", "one,two"]);
        assert!(world.requests()[1].tool_results()[0].contains("This call timed out"));
    }
}
