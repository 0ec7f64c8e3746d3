//! Runs whose provider fails: what is waited for, what fails at once, and how a step goes on.

use std::sync::Mutex;

use serde_json::{Value, json};

use crate::fixtures::{Ran, echo, messages};
use crate::harness::{Reply, World};

/// The model gives these replies in order, and then echoes. pi's own retries are off, so each error reaches the run.
fn replying(replies: impl IntoIterator<Item = Reply>) -> World {
    let replies = Mutex::new(Vec::from_iter(replies).into_iter());
    let world = World::new(move |request| replies.lock().unwrap().next().unwrap_or_else(|| echo(request)));
    world.pi_setting("retry", json!({"enabled": false}));
    world
}

fn events(ran: &Ran, name: &str) -> Vec<Value> {
    let all = ran.out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    all.filter(|event| event["event"] == name).collect()
}

/// The last stored progress of the run's first step.
fn first_step(world: &World) -> Value {
    let entries = world.session_entries();
    let stored = entries.iter().filter_map(|entry| entry["data"]["steps"].as_array()).flatten();
    stored.rev().find(|step| step[0] == 0).unwrap()[1].clone()
}

fn append_a_line() -> Reply {
    Reply::tool("bash", json!({"command": "echo line >> log.txt"}))
}

fn change_provider(world: &World, change: impl FnOnce(&mut Value)) {
    let file = world.agent_dir().join("models.json");
    let mut models: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    change(&mut models["providers"]["scripted"]);
    std::fs::write(file, models.to_string()).unwrap();
}

#[test]
fn a_step_waits_as_the_headers_say_and_goes_on_after_its_tools_on_both_versions_of_pi() {
    let replies = || {
        [
            Reply::error(529, "busy").header("Retry-After", "1"),
            append_a_line(),
            Reply::error(429, "slow down").header("Retry-After-Ms", "1500"),
            Reply::error(503, "down").header("Retry-After", "2"),
        ]
    };
    for world in [replying(replies()), replying(replies()).on_oldest_pi()] {
        world.workflow(json!({"rounds": 1, "start": messages([1, 2]), "loop": [{"tree": 1}, {"msg": 3}]}));
        let ran = world.run(&["run", "1", "--json"]);
        assert_eq!(ran.code, 0, "{}{}", ran.out, ran.err);
        let waits: Vec<Value> = events(&ran, "wait").iter().map(|event| event["seconds"].clone()).collect();
        assert_eq!(waits, [1.0, 1.5, 2.0]);
        assert_eq!(world.contexts(), ["one", "one", "one", "one", "one", "one,two", "one,three"]);
        let last = world.requests().pop().unwrap();
        assert_eq!(last.briefings().len(), 1, "the try at going on that came to nothing is taken back");
        assert!(last.json.to_string().contains("Answer to one."), "the tree step lands after the whole answer");
        assert_eq!(world.read("log.txt"), "line\n");

        let step = first_step(&world);
        let waited: jiff::SignedDuration = serde_json::from_value(step["waited"].clone()).unwrap();
        assert!(step["retries"] == 3 && waited.as_millis() >= 4500 && step["usage"]["tokens"] != 0, "{step}");
    }
}

#[test]
fn the_countdown_shows_and_a_step_goes_on_after_a_kill_in_its_wait() {
    let limited = || Reply::error(429, "Rate limit reached. Try again in 50 minutes.");
    let world = replying([append_a_line(), Reply::dropped("Half"), limited(), limited()]);
    let tui = world.workflow(json!({"start": messages([1])})).enter("/workflow");
    tui.wait_for("provider failed: again in 49m");
    tui.wait_for("msg 1 · again in 49m");
    tui.submit("/workflow retry");
    world.wait_requests(4);
    tui.wait_for("provider failed: again in 49m");
    drop(tui);
    let ran = world.run(&["run", "--resume"]);
    assert_eq!((ran.code, &*ran.out), (0, "Answer to one.\n"), "{}", ran.err);
    assert_eq!(world.contexts(), ["one"; 5]);
    assert_eq!(world.requests()[4].tool_results().len(), 1);
}

#[test]
fn what_needs_a_person_fails_at_once_with_the_providers_words() {
    let texts = ["Insufficient balance. Please recharge.", "Usage limit reached. It resets in 12 days."];
    let world = replying(texts.map(|text| Reply::error(429, text)));
    world.workflow(json!({"start": messages([1])}));
    for text in texts {
        let ran = world.run(&["run", "1"]);
        assert!(ran.code == 1 && ran.err.contains(text), "{}", ran.err);
    }
}

#[test]
fn a_connection_that_never_worked_is_not_waited_for() {
    let world = replying([Reply::hang_up(), Reply::text("Here."), Reply::hang_up()]);
    world.workflow(json!({"start": messages([1, 2])}));
    let ran = world.run(&["run", "1"]);
    assert!(ran.code == 1 && ran.err.contains("Connection error"), "{}", ran.err);
    let ran = world.run(&["run", "--resume"]);
    assert!(ran.code == 0 && ran.err.contains("msg 2 (start) tries again in 5.0s"), "{}", ran.err);
}

#[test]
fn a_tool_that_ends_the_turn_finishes_the_step_and_its_subagents_count_for_the_budget() {
    let hand_over = || [Reply::tool("hand_over", json!({}))];
    for world in [replying(hand_over()), replying(hand_over()).on_oldest_pi()] {
        world.extension(
            "subagents",
            r#"const details = { results: [{ usage: { input: 9, output: 1, cost: 7 } }] };
            pi.registerTool({ name: "hand_over", label: "Hand over", description: "Hands over",
              parameters: { type: "object", properties: {} },
              execute: async () => ({ content: [{ type: "text", text: "ok" }], details, terminate: true }) });"#,
        );
        let steps = json!([{"tree": 1}, {"msg": 2}]);
        world.workflow(json!({"rounds": 1, "start": messages([1]), "loop": steps, "budget": {"cost": 5}}));
        let ran = world.run(&["run", "1"]);
        assert!(ran.code == 3 && ran.err.contains("budget of $5"), "{}", ran.err);
        assert_eq!(first_step(&world)["status"], "done");
        let ran = world.run(&["run", "--resume"]);
        assert!(ran.code == 0 && ran.err.contains("3 steps: 3 done"), "{}", ran.err);
        assert_eq!(world.contexts(), ["one", "one,two"]);
    }
}

#[test]
fn a_cost_budget_is_refused_on_a_model_with_no_price() {
    let world = replying([]);
    change_provider(&world, |provider| provider["models"][0] = json!({"id": "scripted"}));
    world.workflow(json!({"start": messages([1]), "budget": {"cost": 5}}));
    let ran = world.run(&["run", "1"]);
    assert!(ran.code == 2 && ran.err.contains("scripted/scripted") && ran.err.contains("\"tokens\""), "{}", ran.err);
    assert!(world.requests().is_empty());
}

#[test]
fn a_workflow_runs_beside_an_invalid_one_with_a_warning() {
    let world = replying([]);
    world.workflow(json!({}));
    world.write_store("workflow.json", json!({"1": {"start": messages([1])}, "4": {"rounds": 9}}).to_string());
    let ran = world.run(&["run", "1"]);
    assert!(ran.code == 0 && ran.err.contains("Workflow 4 is invalid"), "{}", ran.err);
    let ran = world.run(&["run", "4"]);
    assert!(ran.code == 2 && ran.err.contains("rounds must be 1 to 5"), "{}", ran.err);
}
